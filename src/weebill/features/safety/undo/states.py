"""What is at a path, and how one such state became another. Paths are absolute bytes; None is "nothing"."""

import hashlib
import os
import re
import stat
from collections.abc import Collection
from contextlib import suppress
from io import BufferedReader
from typing import Literal

from msgspec import Struct

LARGE_FILE = 20_000_000  # The content of a larger one is never held in memory.
_READ = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
TEMPORARY = re.compile(rb"\.weebill-[0-9a-f]{12}\.tmp")  # The name of a file that is still being written.


class State(Struct, frozen=True, array_like=True):
    """What is at a path."""

    # "other" is what the snapshot leaves out, a socket, a pipe... For "history", see `Change.is_history`.
    kind: Literal["file", "link", "dir", "other", "history"]
    mode: int = 0
    size: int = 0
    digest: bytes = b""  # Of the content, or of a link's target. Empty if that is not in the store.
    mtime: int = 0
    inode: int = 0  # Only for a file with several names.


# Why a change may not be its step's. "in use": another program was writing to the file. "late": it changed
# after the command was killed. "shared": several commands were running, and it is filed under each.
Doubt = Literal["", "in use", "late", "shared"]


class Change(Struct):
    """One path's way from one state to another."""

    path: bytes
    before: State | None
    after: State | None
    # Content older than the command and new to the store, so perhaps the only copy; or a repository's move.
    moved_in: bool = False
    doubt: Doubt = ""
    step: int = 0
    ids: tuple[int, ...] = ()  # Its rows in the store, newest first.
    undone_by: int = 0  # The step of the undo that took it back; negative if that undo skipped it.

    @property
    def is_history(self) -> bool:
        """Whether the path is a git folder that lost history. `before` then names a record of git_history."""
        return self.before is not None and self.before.kind == "history"

    @property
    def by_another(self) -> bool:
        """Whether it is likelier another program's work than its step's."""
        return self.doubt in ("in use", "late")

    @property
    def status(self) -> Literal["made", "undone", "skipped"]:
        if not self.undone_by:
            return "made"
        return "undone" if self.undone_by > 0 else "skipped"


class Targets(Struct):
    """The paths that a call says it will write."""

    paths: set[bytes] = set()
    complete: bool = False  # It can write nothing else.


class ConversationMark(Struct):
    """Where a conversation stood before a rewind."""

    session: str
    entry: int


# "write" is known exactly. The next three were found by comparing: around a call, between calls while a
# background command ran, and after a kill. An "undo" holds what /redo reverses.
StepKind = Literal["write", "command", "background", "recovered", "undo"]


class Step(Struct, omit_defaults=True):
    """One call, and so one thing to undo. Its changes to files are rows of their own in the store."""

    kind: StepKind
    author: str
    title: str
    session: str = ""
    turn: int = 0  # 0 outside a turn.
    time: float = 0.0
    roots: list[bytes] = []  # The folders that were compared.
    id: int = 0
    imported: bool = False  # It came with its session from another workspace's store, so its id is no order.
    written: set[bytes] = set()  # Paths that it is known to have written, although it was compared.
    # These matter only while it is open.
    targets: Targets | None = None
    folder: bytes = b""  # Its agent's workspace, which may be a worktree.
    inside: int = 0  # The step that is waiting for this one.
    part_of: int = 0  # For one write of a call: the call's step, which takes its changes when it is closed.
    reversing: int = 0  # For an undo or redo that has not finished: the newest row that it takes back.
    conversation: ConversationMark | None = None  # A rewind's. It is kept even if no file changed.

    @property
    def compared(self) -> bool:
        return self.kind not in ("write", "undo")

    def may_be_users(self, path: bytes) -> bool:
        """Whether its change to this path could as well be a save that came while it ran."""
        return self.compared and path not in self.written

    @property
    def is_reversal(self) -> bool:
        """Whether its rows are the moves of an undo or redo, and not changes to be undone."""
        return self.kind == "undo" or self.reversing != 0


def is_below(path: bytes, folders: Collection[bytes]) -> bool:
    """Whether the path is one of these, or inside one."""
    while path not in folders:
        parent = os.path.dirname(path)
        if parent == path:
            return False
        path = parent
    return True


def is_loss(change: Change) -> bool:
    """Whether the step destroyed something of which there is no copy."""
    if change.by_another:
        return False
    return not kept(change.before) and not same_content(change.before, change.after)


def kept(state: State | None) -> bool:
    """Whether this state can be brought back."""
    return state is None or state.kind == "dir" or bool(state.digest)


def is_dir(state: State | None) -> bool:
    return state is not None and state.kind == "dir"


def same_content(a: State | None, b: State | None) -> bool:
    if a is None or b is None:
        return a is b
    if a.digest and b.digest:
        return (a.kind, a.digest) == (b.kind, b.digest)
    return (a.kind, a.size, a.mtime) == (b.kind, b.size, b.mtime)


def same(a: State | None, b: State | None) -> bool:
    return same_content(a, b) and (a is None or b is None or a.mode == b.mode)


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def is_large(state: State) -> bool:
    return state.kind == "file" and state.size > LARGE_FILE


def open_file(path: bytes) -> BufferedReader:
    return open(os.open(path, _READ), "rb")


def digest_of_file(path: bytes) -> bytes:
    with open_file(path) as file:
        return hashlib.file_digest(file, "sha256").digest()


def status(path: bytes) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def read(path: bytes, found: os.stat_result | None, limit: int) -> tuple[State | None, bytes]:
    """The state that `status` found, and its content unless that is large. Links are not followed.

    A file of more than `limit` bytes gets no digest.
    """
    if found is None:
        return None, b""
    mode, mtime = stat.S_IMODE(found.st_mode), found.st_mtime_ns
    link = stat.S_ISLNK(found.st_mode)
    if stat.S_ISDIR(found.st_mode):
        return State("dir", mode), b""
    if not link and not stat.S_ISREG(found.st_mode):
        return State("other"), b""
    inode = found.st_ino if found.st_nlink > 1 else 0
    try:
        if link:
            data = os.readlink(path)
            return State("link", 0, len(data), digest_of(data), mtime), data
        if LARGE_FILE < found.st_size <= limit:
            return State("file", mode, found.st_size, digest_of_file(path), mtime, inode), b""
        limit = min(limit, LARGE_FILE)
        if found.st_size <= limit:
            with open_file(path) as file:
                data = file.read(found.st_size + 1)
                if len(data) > found.st_size:  # It is growing.
                    data += file.read(limit)
            if len(data) <= limit:
                return State("file", mode, len(data), digest_of(data), mtime, inode), data
    except FileNotFoundError:
        return None, b""
    except OSError:
        pass
    return State("file", mode, found.st_size, b"", mtime, inode), b""


def remove_temporary_files(folders: Collection[bytes]) -> None:
    """Clear up after writes in these folders that a kill cut short."""
    for folder in folders:
        with suppress(OSError):
            for name in filter(TEMPORARY.fullmatch, os.listdir(folder)):
                os.unlink(os.path.join(folder, name))
