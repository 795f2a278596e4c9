"""Telling from a file's status that it has not changed, without reading it."""

import os
import time
from operator import attrgetter

from weebill.features.safety.undo.states import LARGE_FILE
from weebill.system.file_status import Status

_RACY_NS = 3_000_000_000  # A file this fresh could change again and keep its timestamps.
_FINE_RACY_NS = 20_000_000  # The same where timestamps have fractions of a second.
_stamp = attrgetter("st_mtime_ns", "st_ctime_ns", "st_size", "st_ino", "st_mode")


def of_file(found: os.stat_result) -> int:
    return hash(_stamp(found))


def of_folder(names: list[bytes], found: list[Status]) -> int:
    """Of its names and the status of each. Unlike a file's, it holds only within this process."""
    try:
        return hash((*names, *map(_stamp, found)))
    except AttributeError:  # One of them is an error.
        return 0


def is_racy(found: os.stat_result) -> bool:
    changed = max(found.st_mtime_ns, found.st_ctime_ns)
    # To read a large file again costs too much for the wider margin.
    fine = found.st_size > LARGE_FILE and changed % 1_000_000_000
    return time.time_ns() - changed < (_FINE_RACY_NS if fine else _RACY_NS)
