"""One /tmp in auto mode, for sandboxed commands, the file tools and commands that run outside.

On Linux the sandbox's /tmp is a folder of its own, so that commands cannot harm other programs' files. A name
under /tmp means the file in there, unless only the machine's /tmp has it.
"""

import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from weebill.features.safety.sandbox.backend import Confinement
from weebill.features.safety.sandbox.places import resolved
from weebill.features.safety.sandbox.run_folder import PREFIX
from weebill.workspace.launch import Launch

TMP = Path("/tmp")
MAX_COPIED = 20_000_000  # Bytes. A larger file is shown read-only.
_NAMED = re.compile(r"(?<![\w./-])/tmp/([\w+@%-][\w.+@%-]*|\.[\w+@%-][\w.+@%-]*)")


class SharedTemp:
    """`folder` is what sandboxed commands have as /tmp. The names in `foreign` are other programs'."""

    def __init__(self, folder: Path, foreign: frozenset[str] = frozenset()) -> None:
        self.folder = folder
        self.foreign = foreign
        self.mounted: set[str] = set()  # Names where the machine's entry shows through.
        self._is_private = folder != resolved(TMP)

    def locate(self, path: Path) -> Path:
        """Where the file is that a sandboxed command knows by this absolute path."""
        if not self._is_private or path.parts[:2] != TMP.parts or ".." in path.parts:
            return path
        if len(path.parts) > 2 and os.path.lexists(TMP / path.parts[2]) and not self._is_own(path.parts[2]):
            return path
        return self.folder.joinpath(*path.parts[2:])

    def shown(self, path: Path) -> Path:
        return TMP / path.relative_to(self.folder) if self.holds(path) else path

    def holds(self, path: Path) -> bool:
        """Whether this resolved path is among the run's own temporary files."""
        if not path.is_relative_to(self.folder):
            return False
        return self.foreign.isdisjoint(path.relative_to(self.folder).parts[:1])

    def _is_own(self, name: str) -> bool:
        """Whether the sandbox has its own entry of this name, and the machine no newer one."""
        own, machines = self.folder / name, TMP / name
        if name in self.mounted or not os.path.lexists(own):
            return False
        return not os.path.isfile(machines) or own.lstat().st_mtime_ns >= machines.lstat().st_mtime_ns

    def bring_in(self, command: str, confinement: Confinement, may_read: Callable[[Path], bool]) -> None:
        """Show a sandboxed command what it names of the machine's /tmp: a copy of a file, or a folder."""
        if not self._is_private:
            return
        # Once a folder has been shown it stays, or later commands would find its empty mount point.
        confinement.keep_readable += [TMP / name for name in self.mounted]
        for name in set(_NAMED.findall(command)) - self.mounted:
            path = TMP / name
            if path.is_symlink() or self._is_own(name) or name.startswith(PREFIX) or not may_read(path):
                continue
            with suppress(OSError):
                if path.is_file() and path.stat().st_size <= MAX_COPIED:
                    # By a rename, since a command may have put a link at that name.
                    os.replace(shutil.copy2(path, self.folder.parent / "incoming"), self.folder / name)
                elif path.is_file() or path.is_dir():
                    confinement.keep_readable.append(path)

    def take_out(self, launch: Launch) -> None:
        """For a command that runs outside, spell out where the sandbox's temporary files really are."""

        def located(match: re.Match[str]) -> str:
            return str(self.folder / match[1]) if self._is_own(match[1]) else match[0]

        if self._is_private and re.fullmatch(r"[\w./-]+", str(self.folder)):
            moved = _NAMED.sub(located, launch.command)
            launch.argv = [moved if word == launch.command else word for word in launch.argv]
