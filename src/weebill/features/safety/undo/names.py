"""Paths and times in messages."""

import os
import time
from collections.abc import Iterable

from weebill.features.safety.undo.journal import Journal
from weebill.formats.printable import visible
from weebill.formats.wording import listed


def name(journal: Journal, path: bytes) -> str:
    """For programs: exact, but for bytes that are no UTF-8."""
    relative = path.removeprefix(os.path.join(journal.workspace, b"")).replace(os.sep.encode(), b"/")
    return relative.decode(errors="backslashreplace")


def label(journal: Journal, path: bytes, folder: bool = False) -> str:
    """For people: on one line, and without control characters."""
    text = visible(name(journal, path)).replace("\n", "\\n").replace("\t", "\\t")
    return f"{text}/" if folder else text


def listed_paths(journal: Journal, paths: Iterable[bytes]) -> str:
    return listed(label(journal, path) for path in sorted(set(paths)))


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def short_time(moment: float) -> str:
    """The time of day for today, and the date for earlier days."""
    date, clock = when(moment).split()
    return clock[:5] if date == time.strftime("%Y-%m-%d") else date
