"""The status of files: of many at once, and the part that shows a change."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

Status = os.stat_result | OSError


class Stamp(NamedTuple):
    """It changes when a file does, or a name in a folder."""

    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int


def stamp(path: Path | str | bytes, follow_links: bool = True) -> Stamp | None:
    """None if nothing is there."""
    try:
        found = os.stat(path, follow_symlinks=follow_links)
    except (OSError, ValueError):
        return None
    return Stamp(found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino)


def list_folder(folder: bytes) -> tuple[list[bytes], Iterator[Status]]:
    """Its names, and the status of each, which is looked up only when it is taken."""
    if os.name == "nt":  # The listing holds the statuses there, and a look-up opens the file.
        entries = list(os.scandir(folder))
        return [entry.name for entry in entries], (entry.stat(follow_symlinks=False) for entry in entries)
    names = os.listdir(folder)
    return names, statuses(folder, names)


def statuses(folder: bytes, names: Iterable[bytes]) -> Iterator[Status]:
    """For each name in the folder or below it, what `os.lstat` returns or raises."""
    prefix, descriptor = os.path.join(folder, b""), None
    if os.stat in os.supports_dir_fd:  # Spares the kernel the walk down to the folder, for each name.
        with suppress(OSError):
            prefix, descriptor = b"", os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in names:
            try:
                yield os.lstat(prefix + name, dir_fd=descriptor)
            except OSError as error:
                yield error
    finally:
        if descriptor is not None:
            os.close(descriptor)
