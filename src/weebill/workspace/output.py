"""Output of any size in bounded memory: its head and tail for the model, and the rest in a capped file."""

from __future__ import annotations

import codecs
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from weebill.formats.printable import printable
from weebill.system.paths import Paths
from weebill.system.storage import owner_only

MAX_KEPT = 30_000  # Characters held in memory from each end.
FOLDER_FACTOR = 20  # All of one run's files together hold this many times the cap of one.
ABANDONED_SECONDS = 2 * 24 * 3600
_TO_LINE_START = re.compile(r"\x1b\[[01]?G")
_ERASED = re.compile("[^\n\x08]\x08")
_PLAIN = bytes([9, 10, *range(32, 127)])


def clean(text: str) -> str:
    """The text as a terminal would leave it: each redrawn line in its final state, and no control codes."""
    if text.isascii() and not text.encode().translate(None, _PLAIN):
        return text
    text = _TO_LINE_START.sub("\r", text).replace("\r\n", "\n")
    if "\r" in text:
        text = "\n".join(map(_final_state, text.split("\n")))
    return printable(_ERASED.sub("", text) if "\x08" in text else text)


def _final_state(line: str) -> str:
    return next((state for state in reversed(line.split("\r")) if printable(state).strip()), "")


class OverflowFiles:
    """The files that hold one run's long outputs. They go when the run ends."""

    def __init__(self, paths: Paths, cap: int) -> None:
        self.cap = cap
        self.folder = Path(os.path.realpath(paths.data / "output")) / os.urandom(4).hex()
        self._paths = paths
        self._files: list[Path] = []
        self._count = 0

    def create(self) -> tuple[Path, BinaryIO]:
        if not self._count:
            self._remove_abandoned()
        self._paths.private("output", self.folder.name)
        self._trim()
        self._count += 1
        self._files.append(path := self.folder / f"{self._count}.txt")
        return path, open(path, "xb", buffering=0, opener=owner_only)

    def close(self) -> None:
        if self._count:
            shutil.rmtree(self.folder, ignore_errors=True)

    def _trim(self) -> None:
        total = 0
        for age, path in enumerate(self._files[::-1]):
            with suppress(OSError):
                total += path.stat().st_size
                if total > (FOLDER_FACTOR - 1) * self.cap or age >= 200:
                    self._files.remove(path)
                    path.unlink()

    def _remove_abandoned(self) -> None:
        """What runs that were killed left behind."""
        with suppress(OSError):
            for folder in self.folder.parent.iterdir():
                if time.time() - folder.stat().st_mtime > ABANDONED_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)


class BoundedOutput:
    """Collects a stream of output. Both ends stay in memory, and all of a long one goes to a file."""

    def __init__(self, overflow_files: OverflowFiles) -> None:
        self._overflow_files = overflow_files
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._head = self._tail = ""
        self._line = ""  # The unfinished line, which may yet be redrawn.
        self._size = self._lines = 0  # Of the finished text.
        self._taken = 0  # How much of it `take` has given out.
        self._path: Path | None = None
        self._file: BinaryIO | None = None
        self._written = 0
        self._file_complete = True  # Whether the file holds everything.
        self._closed = False

    def feed(self, data: bytes) -> str:
        """Add bytes, and return them as text."""
        self.add(text := self._decode(data))
        return text

    def add(self, text: str) -> None:
        done, newline, self._line = (self._line + text).rpartition("\n")
        self._append(clean(done + newline))
        if len(self._line) > MAX_KEPT:
            if "\r" in self._line[:-1]:
                earlier, _, last = self._line[:-1].rpartition("\r")
                self._line = f"{_final_state(earlier)[-1000:]}\r{last}{self._line[-1]}"
            if len(self._line) > MAX_KEPT:
                self._append(clean(self._line))
                self._line = ""

    def close(self) -> None:
        if self._closed:
            return
        self._append(clean(self._line + self._decode(b"", True)))
        self._line = ""
        self._closed = True
        if self._file:
            self._file.close()

    def _append(self, text: str) -> None:
        if self._size + len(text) > MAX_KEPT:
            self._open_file()
        self._write(text)
        self._size += len(text)
        self._lines += text.count("\n")
        self._head += text[: MAX_KEPT - len(self._head)]
        self._tail = (self._tail + text[-MAX_KEPT:])[-MAX_KEPT:]

    def _open_file(self) -> None:
        """Begin the file. Until then, the head holds all the text."""
        if self._path is None and self._file_complete:
            try:
                self._path, self._file = self._overflow_files.create()
            except OSError:
                self._file_complete = False
            self._write(self._head)

    def _write(self, text: str) -> None:
        if self._file and self._file_complete:
            data = text.encode()
            try:
                written = self._file.write(data[: self._overflow_files.cap - self._written])
            except OSError:  # A full disk costs the file, not the command.
                written = 0
            self._written += written
            self._file_complete = written == len(data)

    def take(self, limit: int) -> str:
        """What has come since the last call, in at most `limit` characters."""
        new = self._size - self._taken
        self._taken = self._size
        if new == self._size:
            return self.text(limit)
        text = (self._tail[-new:] if new else "") + clean(self._line)
        if max(new, len(text)) <= min(limit, MAX_KEPT):
            return text
        return f"{self._cut_line()}\n{_from_line_start(text[300 - limit :])}"

    def text(self, limit: int) -> str:
        """All of it, or its two ends and where to find the rest, in about `limit` characters."""
        line = clean(self._line)
        limit = min(limit, MAX_KEPT)
        if self._size + len(line) <= limit:
            return self._head + line
        cut_line = self._cut_line()
        room = max(limit - len(cut_line) - 2, 200)
        head = (self._head + line)[: room * 2 // 5]
        tail = (self._tail + line)[-(room * 3 // 5) :]
        end = head.rfind("\n", len(head) // 2)
        return f"{head[:end] if end > 0 else head}\n{cut_line}\n{_from_line_start(tail)}"

    def _cut_line(self) -> str:
        """The line that stands for what was cut out, with the name of the file that has it."""
        self._open_file()
        if self._file and self._closed:
            self._file.close()
        total = f"[... cut here: {self._lines:,} lines, {self._size:,} characters in all."
        if not (self._path and self._path.exists()):  # Newer files push out old ones.
            return f"{total} The rest could not be saved. ...]"
        part = "all of it" if self._file_complete else f"the first {self._written:,} bytes"
        return f"{total} Read or Grep {self._path} for {part}. ...]"


def _from_line_start(text: str) -> str:
    return text[text.find("\n", 0, len(text) // 2) + 1 :]


def bounded(text: str, limit: int, overflow_files: OverflowFiles) -> str:
    """The text cleaned, and if it is longer than `limit`, cut in the middle and saved to a file."""
    text = clean(text)
    if len(text) <= limit:
        return text
    output = BoundedOutput(overflow_files)
    output.add(text)
    output.close()
    return output.text(limit)
