"""The status of many files at once."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

Status = os.stat_result | OSError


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
