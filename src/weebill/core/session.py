"""The append-only log of a conversation, and the present state that follows from it."""

import bisect
import json
import os
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from weebill.core.entries import (
    VERSION,
    CallStartedEntry,
    Entry,
    Header,
    MessageEntry,
    PrefixEntry,
    ReplacementEntry,
    RewindEntry,
    StateEntry,
    UsageEntry,
)
from weebill.core.messages import Message, Text, Usage

_decode = msgspec.json.Decoder(Entry | Header).decode


class _Link(msgspec.Struct):
    id: int
    parent: int = 2**62  # If it is lost, the entry before stands in.


class Log:
    """Where the lines go. This one keeps them in memory."""

    path: str | None = None

    def __init__(self) -> None:
        self._lines: list[bytes] = []

    def write(self, lines: list[bytes]) -> None:
        self._lines += lines

    def read(self) -> Iterator[bytes]:
        return iter(self._lines)

    def scrub(self, line: bytes) -> bytes:
        """The line without what must not be stored."""
        return line

    def close(self) -> None:
        pass


def new_header(workspace: str) -> Header:
    # An id starts with a letter so that no prefix of it reads as a number in a list.
    return Header(VERSION, "abcdef"[os.urandom(1)[0] % 6] + os.urandom(6).hex()[1:], workspace, time.time())


def as_title(text: str) -> str:
    return " ".join(text[:1000].split())[:100]


def encode(value: object) -> bytes:
    """JSON in valid UTF-8, even if a file name or a model brought half a character."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value), ensure_ascii=False).encode(errors="replace")


class Session:
    """One conversation: its log, and the messages and state that replaying the log gives."""

    def __init__(self, header: Header, log: Log | None = None) -> None:
        self.header, self.id, self.log = header, header.id, log or Log()
        self._unwritten: list[bytes] = []
        self._replay()

    def _replay(self) -> None:
        self.prefix: PrefixEntry | None = None
        self.messages: list[Message] = []  # Only what the model still sees.
        self.state: dict[str, Any] = {}
        self.spent: dict[str, Usage] = {}
        self.told: dict[str, str] = {}  # The newest note on each topic among `messages`.
        self.started: set[str] = set()  # Calls of the newest reply that passed the gate.
        self.damaged: list[int] = []  # Numbers of the lines that could not be read.
        branch, self.head = self._branch()
        self._last = self.head
        self.stored = next(self.log.read(), None) is not None
        for entry in self._entries(self.damaged):
            if entry.id in branch or isinstance(entry, UsageEntry):
                self._apply(entry)

    def _lines(self) -> Iterator[bytes]:
        yield from self.log.read()
        yield from self._unwritten

    def _entries(self, damaged: list[int]) -> Iterator[Entry]:
        for number, line in enumerate(self._lines(), 1):
            # A crash can leave a run of NULs with a good entry right behind it.
            _, hole, line = line.rpartition(b"\0")
            try:
                if line.strip() and not isinstance(entry := _decode(line), Header):
                    yield entry
            except (ValueError, RecursionError):
                hole = line
            if hole:
                damaged.append(number)

    def _branch(self) -> tuple[set[int], int]:
        """The ids from the newest entry back to the start, bridging lost ones, and the newest id."""
        parents, decode = {0: 0}, msgspec.json.Decoder(_Link).decode
        for line in self._lines():
            try:
                link = decode(line.rpartition(b"\0")[2])
            except (ValueError, RecursionError):
                continue
            parents[max(link.id, 0)] = max(0, min(link.parent, link.id - 1))
        ids, branch = sorted(parents), set()
        at = ids[-1]
        while at:
            branch.add(at)
            at = ids[bisect.bisect_right(ids, parents[at]) - 1]
        return branch, ids[-1]

    @property
    def last_workspace(self) -> str:
        """The folder in which it last ran. A resume elsewhere records that in `state`."""
        first = self.header.origins[-1] if self.header.origins else self.header
        return str(self.state.get("workspace") or first.workspace)

    def history(self) -> Iterator[Entry]:
        """Every entry of the present branch, oldest first, read from the log."""
        branch, _ = self._branch()
        return (entry for entry in self._entries([]) if entry.id in branch)

    def append(self, entry: Entry) -> Any:
        """Record the entry and return it as a resumed session would read it."""
        entry.id, entry.parent, entry.time = self._last + 1, self.head, round(time.time(), 3)
        line = self.log.scrub(encode(entry))
        entry = _decode(line)
        if self.stored:
            self.log.write([line])
        elif isinstance(entry, MessageEntry) and (entry.message.text or entry.message.role != "user"):
            # Nothing is stored before the first prompt, so that there are no empty sessions.
            self.header.title = self.header.title or as_title(entry.message.text)
            self.log.write([encode(self.header), *self._unwritten, line])
            self.stored, self._unwritten = True, []
        else:
            self._unwritten.append(line)
        self.head = self._last = entry.id
        self._apply(entry)
        return entry

    def set(self, key: str, value: Any) -> None:
        """Keep a JSON value in `state`."""
        if self.state.get(key) != value:
            self.append(StateEntry(key, value))

    def rewind(self, entry_id: int) -> None:
        """Go on from that entry. What followed it stays in the log."""
        self.head = entry_id
        try:
            self.append(RewindEntry())
        finally:
            self._replay()

    def _apply(self, entry: Entry) -> None:
        match entry:
            case MessageEntry(message=message):
                self._see(message)
            case ReplacementEntry(messages=messages):
                self.messages, self.told = [], {}
                for message in messages:
                    self._see(message)
            case PrefixEntry():
                self.prefix = entry
            case CallStartedEntry(call_id=call_id):
                self.started.add(call_id)
            case StateEntry(key=key, value=value):
                self.state[key] = value
            case UsageEntry(model=model, usage=usage):
                self.spent[model] = self.spent[model] + usage if model in self.spent else usage

    def _see(self, message: Message) -> None:
        self.messages.append(message)
        if message.role == "assistant":
            self.started.clear()
        elif message.role == "user":
            self.told.update((b.topic, b.text) for b in message.content if isinstance(b, Text) and b.topic)
