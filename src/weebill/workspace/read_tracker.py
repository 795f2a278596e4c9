"""Which version of each file a model knows, so that it never overwrites what it has not seen."""

from __future__ import annotations

import asyncio
import hashlib
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from weebill.core.errors import ToolError
from weebill.formats.printable import visible
from weebill.formats.text_file import MAX_BYTES, decode
from weebill.system.file_status import Stamp, stamp

if TYPE_CHECKING:
    from weebill.workspace.context import Context

PREFIX = "seen:"  # Of the keys in the session's state; the rest is the resolved path.
MAX_WATCHED = 200  # How many files, the most recently first seen, are looked at for changes.


class ReadRecord(msgspec.Struct, omit_defaults=True):
    """What an agent's model knows of one file. It is stored in the session."""

    hash: str
    # Runs of lines [first, last] of that version that were not shown. A last of 0 stands for the end.
    unseen: list[tuple[int, int]] = []
    aware: str = ""  # The hash of a later version, if the model knows that the file changed.


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


class ContentCache:
    """Recent contents by hash, to show what has changed since. They stay in memory: files hold secrets."""

    MAX_FILE, MAX_TOTAL = 500_000, 4_000_000

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}
        self._size = 0
        self.stamps: dict[str, tuple[Stamp | None, str]] = {}  # A path's last stamp and hash.

    def get(self, hash: str) -> bytes | None:
        return self._contents.get(hash)

    def put(self, hash: str, data: bytes) -> None:
        if len(data) <= self.MAX_FILE:
            self._size += len(data) - len(self._contents.pop(hash, b""))
            self._contents[hash] = data
            while self._size > self.MAX_TOTAL:
                self._size -= len(self._contents.pop(next(iter(self._contents))))


class ReadTracker:
    """Records which version of each file an agent's model has seen, and finds later changes."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._session = ctx.agent.session
        self._cache = ctx.workspace.snapshots

    def get(self, file: Path) -> ReadRecord | None:
        try:
            return msgspec.convert(self._session.state.get(_key(file)), ReadRecord)
        except msgspec.ValidationError:
            return None

    def put(self, file: Path, record: ReadRecord | None) -> None:
        self._session.set(_key(file), msgspec.json.decode(msgspec.json.encode(record)))

    def stamps(self) -> dict[str, Stamp | None]:
        """A cheap look at the watched files, to compare with a later one."""
        keys = (
            key for key, value in reversed(self._session.state.items()) if value and key.startswith(PREFIX)
        )
        paths = [key.removeprefix(PREFIX) for key in islice(keys, MAX_WATCHED)]
        return {path: stamp(path) for path in paths}

    async def notice_changes(self, stamps: dict[str, Stamp | None]) -> list[tuple[Path, bytes | None]]:
        """Which of these files have changed unknown to the model, and their content, or None if gone.

        The caller tells the model. From then on it may Edit them, but must Read one again to Write it.
        """
        changed: list[tuple[Path, bytes | None]] = []
        for path, now in stamps.items():
            file = Path(path)
            record = self.get(file)
            if not record or self._ctx.files.resolve(file) != file:
                continue
            if now is None:
                self.put(file, None)
                changed.append((file, None))
            elif self._cache.stamps.get(path) != (now, record.aware or record.hash):
                with suppress(ToolError, OSError):  # Denied by a rule since, or grown too large.
                    data = await self._ctx.files.read_unasked(file, MAX_BYTES)
                    hash = content_hash(data)
                    self._cache.stamps[path] = now, hash
                    if hash != (record.aware or record.hash):
                        self.put(file, ReadRecord(record.hash, record.unseen, hash))
                        changed.append((file, data))
        return changed

    async def changed_since(self, before: dict[str, Stamp | None]) -> list[str]:
        """A line on what a command has changed since `stamps`, if anything, which the model must be told.

        That keeps its next Edit from being refused as stale, over what its own formatter did.
        """
        touched = {path: now for path, now in self.stamps().items() if now != before.get(path)}
        changed = await self.notice_changes(touched)
        names = [self._ctx.files.shown(file) for file, data in changed if data is not None]
        more = f" and {len(names) - 10} more" if len(names) > 10 else ""
        return [f"Changed since you read them: {', '.join(names[:10])}{more}."] if names else []

    async def diff(self, record: ReadRecord, data: bytes, limit: int, file: Path | None = None) -> str | None:
        """From the version that the model saw to this one, if that is still in memory.

        With `file`, a notebook is compared by its cells.
        """
        from weebill.formats.diffs import unified
        from weebill.formats.notebook import Notebook, opened

        def compare(seen: bytes) -> str | None:
            old, new = decode(seen), decode(data)
            if not (old and new):
                return None
            if file:
                old, new = opened(file, old), opened(file, new)
            if isinstance(new, Notebook) and old.text == new.text:
                return "(Only outputs or metadata differ.)\n"
            return (
                visible(unified(old.plain, new.plain, limit)) or "(Only line ends or the encoding differ.)\n"
            )

        seen = self._cache.get(record.hash)
        return None if seen is None else await asyncio.to_thread(compare, seen)

    def mark(self, file: Path, data: bytes, unseen: list[tuple[int, int]] | None = None) -> None:
        """The model has been given this content of the resolved path, but for the `unseen` runs of lines."""
        self._ctx.once_logged(lambda: self._mark(file, data, unseen or []))

    def _mark(self, file: Path, data: bytes, unseen: list[tuple[int, int]]) -> None:
        record = ReadRecord(content_hash(data), unseen)
        before = self.get(file)
        if before and before.hash == record.hash:
            record.unseen = _intersection(before.unseen, record.unseen)
        self._cache.put(record.hash, data)
        self.put(file, record)


def _intersection(runs: list[tuple[int, int]], others: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The runs of lines that are in both lists."""
    common = []
    for first, last in runs:
        for other_first, other_last in others:
            start = max(first, other_first)
            end = min(last, other_last) if last and other_last else last or other_last
            if not end or start <= end:
                common.append((start, end))
    return common


def _key(file: Path) -> str:
    return PREFIX + str(file).encode(errors="replace").decode()  # As the log would store it.
