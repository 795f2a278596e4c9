"""Which files git tracks. Ignore rules do not apply to those."""

import os
import subprocess
from bisect import bisect_left
from contextlib import suppress

from weebill.system.file_status import stamp
from weebill.system.programs import git_program

_SEP = os.sep.encode()


class _Index:
    """The file names in one repository's index."""

    def __init__(self, top: bytes) -> None:
        self._top, self._file = top, _index_file(top)
        self._version = stamp(self._file)
        self._names = self._list()
        self._answers: dict[bytes, bool] = {}

    def _list(self) -> list[bytes]:
        if self._version is None:
            return []
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env["GIT_NO_LAZY_FETCH"] = "1"
        # A repository's config may name a monitor for git to run.
        arguments = ["-C", os.fsdecode(self._top), "-c", "core.fsmonitor=", "ls-files", "-z"]
        with suppress(OSError, subprocess.TimeoutExpired):
            command = [git_program(env), *arguments]
            done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
            return sorted(done.stdout.split(b"\0"))
        return []

    def _has(self, name: bytes) -> bool:
        at = bisect_left(self._names, name)
        if self._names[at : at + 1] == [name]:
            return True
        at = bisect_left(self._names, name + b"/")
        return at < len(self._names) and self._names[at].startswith(name + b"/")

    def holds(self, path: bytes) -> bool:
        name = path[len(self._top) :].lstrip(_SEP).replace(_SEP, b"/")
        self._answers[name] = self._has(name)
        return self._answers[name]

    def refresh(self) -> bool:
        version = stamp(self._file)
        if version == self._version:
            return False
        self._version = version
        self._names = self._list()
        outdated = [name for name, answer in self._answers.items() if self._has(name) != answer]
        for name in outdated:
            del self._answers[name]
        return bool(outdated)


class Tracked:
    """Asks git once for each version of an index. Without git, nothing counts as tracked."""

    def __init__(self) -> None:
        self._indexes: dict[bytes, _Index] = {}

    def holds(self, top: bytes, path: bytes) -> bool:
        """Whether the repository at `top` tracks this file, or any file in this folder."""
        if top not in self._indexes:
            self._indexes[top] = _Index(top)
        return self._indexes[top].holds(path)

    def refresh(self) -> bool:
        """Read the indexes that have changed. True if an earlier answer no longer holds."""
        outdated = [index.refresh() for index in self._indexes.values()]
        return any(outdated)


def _index_file(top: bytes) -> bytes:
    folder = os.path.join(top, b".git")
    with suppress(OSError):
        if os.path.isfile(folder):  # A worktree or a submodule.
            with open(folder, "rb") as file:
                folder = os.path.join(top, file.read(4096).removeprefix(b"gitdir:").strip())
    return os.path.join(folder, b"index")
