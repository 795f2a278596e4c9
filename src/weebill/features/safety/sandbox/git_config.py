"""Lets git keep branches and remotes in its config, and nothing that would make it run a program.

Git replaces its config by a rename, which a mount cannot allow in part. So the file is writable only for a
command that needs it, and is watched for as long as anything runs that could write it.
"""

import asyncio
import os
import re
import stat
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from weebill.features.safety.sandbox import git

POLL_SECONDS = 0.05
MAX_BYTES = 1_000_000
MAX_CHANGES = 100  # Harmless settings that are kept from a config that is refused.
HARMLESS = re.compile(
    r"branch\..+\.(remote|pushremote|merge|rebase|description|gh-merge-base|vscode-merge-base)"
    r"|remote\..+\.(url|pushurl|fetch|tagopt|prune|gh-resolved)|submodule\..+\.(url|active|branch)"
    r"|user\.(name|email)|(advice|color)\.[\w.]+|pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune"
    r"|merge\.(ff|conflictstyle)|rebase\.auto(stash|squash)|rerere\.enabled|init\.defaultbranch|gc\.auto"
    r"|core\.(autocrlf|eol|filemode|ignorecase|quotepath|symlinks|precomposeunicode|logallrefupdates)"
    r"|submodule\.active",
    re.IGNORECASE,
)
_IN_A_NEW_ONE = re.compile(
    r"core\.(repositoryformatversion|bare|worktree)|extensions\.(objectformat|refstorage)"
)
_ADDRESS = re.compile(r"(remote|submodule)\..+url|branch\..+remote")
_NAMES_A_PROGRAM = re.compile(r"-|[\w+.-]+::")  # An option, or a remote helper such as `ext::sh`.

Entries = dict[str, list[str]]


class ConfigGuard:
    """Takes back each change to a repository's config that is not known to be harmless."""

    def __init__(self, program: str, scratch: Path, report: Callable[[Path, str], None]) -> None:
        self.remotes_changed = False  # Since the user last approved a push.
        self.running_outside = 0  # Such commands were approved, and may set anything.
        self._program, self._scratch, self._report = program, scratch, report
        self._accepted: dict[Path, bytes] = {}
        self._running: set[object] = set()
        self._exposed: set[object] = set()  # Those that can write a config.
        self._timer: asyncio.TimerHandle | None = None

    def watches(self, file: Path) -> bool:
        return file in self._accepted

    def started(self, repositories: list[Path]) -> Callable[[], None]:
        """Note a sandboxed command that may write these repositories' config. Call the result at its end."""
        self._running.add(command := object())
        known = _git_folders(repositories)
        if repositories:
            # Replacing a file ends the read-only mounts on it, those of commands that run already too.
            self._exposed |= self._running
            for file in (folder / "config" for folder in known):
                if file not in self._accepted and (content := _plain_content(file)) is not None:
                    self._accepted[file] = content
            self._poll()

        def ended() -> None:
            for folder in _git_folders(repositories) - known:
                self._check_new(folder)
            self.check()
            self._running.discard(command)
            self._exposed.discard(command)
            if not self._exposed:
                self._accepted.clear()

        return ended

    def _poll(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.check()
        if self._exposed:
            self._timer = asyncio.get_running_loop().call_later(POLL_SECONDS, self._poll)

    def check(self) -> None:
        for file, before in self._accepted.items():
            if (now := _plain_content(file)) == before:
                continue
            if self.running_outside and now is not None:
                self._accepted[file] = now
            elif os.path.isdir(file.parent):
                self._accepted[file] = self._review(file, before, now)

    def _check_new(self, folder: Path) -> None:
        """A repository or a submodule that the command has made."""
        if os.path.lexists(file := folder / "config"):
            self._review(file, b"", _plain_content(file))
        with suppress(OSError):
            hooks = folder / "hooks"
            if hooks.is_symlink() or any(not name.endswith(".sample") for name in os.listdir(hooks)):
                hooks.replace(hooks.with_suffix(".refused"))
                self._report(hooks, "hooks")

    def _review(self, file: Path, before: bytes, now: bytes | None) -> bytes:
        """Leave the file with only the harmless changes. Returns what it then holds."""
        old, new = self._entries(before) or {}, None if now is None else self._entries(now)
        changed = [] if new is None else [key for key in old | new if old.get(key) != new.get(key)]
        values = new or {}
        refused = [key for key in changed if not _is_harmless(key, values.get(key, []), is_new=not before)]
        kept = [key for key in changed if key not in refused]
        self.remotes_changed |= any(
            _ADDRESS.fullmatch(key) and (key.startswith("remote") or re.search("[/:]", "".join(values[key])))
            for key in kept
            if key in values
        )
        if now is not None and new is not None and not refused:
            return now
        try:
            content = self._with_values(before, {key: values.get(key, []) for key in kept[:MAX_CHANGES]})
            _replace(file, content)
        except OSError as error:
            self._report(file, f"settings that could not be taken back ({error})")
            return before if now is None else now
        self._report(file, ", ".join(refused[:5]) or "something that is not a plain config file")
        return content

    def _git(self, *arguments: str, data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        argv = [self._program, "config", "--no-includes", *arguments]
        return subprocess.run(argv, input=data, capture_output=True, cwd="/", env={}, check=False)

    def _entries(self, content: bytes) -> Entries | None:
        listed = self._git("--file", "-", "--list", "--null", data=content)
        entries: Entries = {}
        for entry in os.fsdecode(listed.stdout).split("\0")[:-1]:
            key, has_value, value = entry.partition("\n")
            entries.setdefault(key, []).append(value if has_value else "true")
        return None if listed.returncode else entries

    def _with_values(self, content: bytes, entries: Entries) -> bytes:
        draft = self._scratch / "git-config"
        draft.write_bytes(content)
        for key, values in entries.items():
            self._git("--file", str(draft), "--unset-all", key)
            for value in values[:MAX_CHANGES]:
                self._git("--file", str(draft), "--add", "--", key, value)
        return draft.read_bytes()


def _git_folders(repositories: list[Path]) -> set[Path]:
    present = (folder for folder in repositories if os.path.isdir(folder) and not folder.is_symlink())
    return {folder for repository in present for folder in git.git_folders(repository)}


def _is_harmless(key: str, values: list[str], is_new: bool) -> bool:
    if _ADDRESS.fullmatch(key) and any(map(_NAMES_A_PROGRAM.match, values)):
        return False
    return bool(HARMLESS.fullmatch(key) or (is_new and _IN_A_NEW_ONE.fullmatch(key)))


def _plain_content(file: Path) -> bytes | None:
    """None unless it is a plain file with one name. Through a second name it could be changed later."""
    try:
        with open(
            file, "rb", opener=lambda p, flags: os.open(p, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        ) as opened:
            found = os.fstat(opened.fileno())
            plain = stat.S_ISREG(found.st_mode) and found.st_nlink == 1 and found.st_size <= MAX_BYTES
            return opened.read(MAX_BYTES) if plain else None
    except OSError:
        return None


def _replace(file: Path, content: bytes) -> None:
    """What was there is kept beside it, in case the change was the user's own."""
    file.parent.chmod(file.parent.stat().st_mode | stat.S_IRWXU)
    draft = file.with_name(f"config.{os.urandom(6).hex()}")
    with open(draft, "xb") as opened:
        opened.write(content)
    if os.path.lexists(file):
        try:
            file.replace(file.with_suffix(".refused"))
        except OSError:  # A folder has that name.
            file.replace(f"{draft}.refused")
    draft.replace(file)
