"""Writes that a kill or a second process cannot leave half done."""

import asyncio
import os
import stat
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, TypeVar

from weebill.core.errors import WeebillError
from weebill.core.shields import Shield, shields

LOCK_SECONDS = 30
RETRY_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.6, 1)
_PIECE_BYTES = 1_000_000
T = TypeVar("T")


def owner_only(name: str, flags: int) -> int:
    """An `opener` for `open`: nobody else can read a file that it creates."""
    return os.open(name, flags, 0o600)


async def uninterrupted(work: Awaitable[T]) -> T:
    """Await work that must not be cut short.

    A cancellation dismisses the work's questions, and is raised once the work is done.
    """
    shield = Shield()
    token = shields.set((*shields.get(), shield))
    task = asyncio.ensure_future(work)
    shields.reset(token)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        shield.interrupt()
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        shield.is_interrupted = False  # A task that the work has started may outlive it.
        if not task.cancelled():
            task.exception()  # The cancellation is what the caller gets.
        raise


def write_atomic(path: Path, data: bytes | BinaryIO, mode: int = 0o666, *, keep_newer: bool = False) -> None:
    """Give the file this content, whole or not at all. Links, owner, mode and attributes stay.

    `mode`, less the umask, is for a new file. With `keep_newer`, it raises OSError if someone else saves the
    file meanwhile, for which a sync to a busy disk leaves ample time.
    """
    path = Path(os.path.realpath(path))
    source = BytesIO(data) if isinstance(data, bytes | bytearray) else data
    try:
        old = path.stat()
    except FileNotFoundError:
        old = None
        path.parent.mkdir(parents=True, exist_ok=True)
    if old and old.st_nlink > 1:
        return _write_in_place(path, source)
    temporary = path.with_name(f".weebill-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb", opener=lambda p, flags: os.open(p, flags, 0o600 if old else mode)) as file:
            _copy(source, file)
            file.flush()
            os.fsync(file.fileno())
        if old:
            _copy_attributes(path, old, temporary)
        if keep_newer and _version(path.stat() if path.exists() else None) != _version(old):
            raise OSError("it changed just now")
        replace_file(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def _version(status: os.stat_result | None) -> tuple[int, int, int] | None:
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else None


def _copy(source: BinaryIO, target: BinaryIO) -> None:
    """From where `target` stands to the end of `source`, a piece at a time."""
    while True:
        source.seek(target.tell())  # An unbuffered write may have been short.
        if not (piece := source.read(_PIECE_BYTES)):
            return
        target.write(piece)


def replace_file(source: Path | str | bytes, target: Path | str | bytes) -> None:
    """`os.replace`, which on Windows fails while a virus scanner or an indexer has either file open."""
    retry_while_in_use(partial(os.replace, source, target), sys.platform)


def retry_while_in_use(action: Callable[[], object], platform: str) -> None:
    for delay in RETRY_SECONDS if platform == "win32" else ():
        with suppress(PermissionError):
            action()
            return
        time.sleep(delay)
    action()


def change_time_ns(status: os.stat_result, platform: str = sys.platform) -> int:
    """When a file or its attributes last changed. On Windows, `st_ctime` is only when it was made."""
    return max(status.st_mtime_ns, status.st_ctime_ns) if platform == "win32" else status.st_ctime_ns


def _write_in_place(path: Path, source: BinaryIO) -> None:
    """For a file with hard links, which a rename would break."""
    with open(path, "r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        try:  # Grow it first, so that a full disk stops us before any old byte is gone.
            _copy(source, file)
        except OSError:
            file.truncate(size)
            raise
    with open(path, "r+b") as file:
        _copy(source, file)
        file.truncate()


def _copy_attributes(source: Path, old: os.stat_result, target: Path) -> None:
    if hasattr(os, "chown"):
        for owner in (old.st_uid, -1):
            with suppress(OSError):
                os.chown(target, owner, old.st_gid)
                break
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            for name in os.listxattr(source):
                with suppress(OSError):
                    os.setxattr(target, name, os.getxattr(source, name))
    os.chmod(target, stat.S_IMODE(old.st_mode))


def remove_tree(folder: Path) -> None:
    """As much of it as can be removed, also where its folders are read-only, as Go makes them."""
    import shutil

    if os.path.islink(folder):  # The walk would follow it, and change the rights of what is not ours.
        return
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            with suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def locked(lock: Path) -> Iterator[None]:
    """Hold the lock file, against other processes and threads. It is released if its holder dies."""
    import filelock

    try:
        with filelock.FileLock(lock, timeout=LOCK_SECONDS, mode=0o600):
            yield
    except filelock.Timeout:
        raise WeebillError(f"Another Weebill has held {lock} for {LOCK_SECONDS} s. Try again.") from None


def try_lock(lock: Path) -> Callable[[], None] | None:
    """Take the lock file without waiting. Returns the way to release it, or None if someone holds it.

    A session takes its lock before the first request, where importing filelock costs a tenth of the start.
    """
    fd = os.open(lock, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(fd, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        os.close(fd)
        return None
    except OSError:  # A file system that has no locks must not keep a session from being saved.
        pass
    return partial(os.close, fd)
