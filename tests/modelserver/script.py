"""What a test tells the model to say, and the defaults that are filled in before it is sent."""

import json
import os
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

STOPS = {
    "end_turn": "end",
    "stop": "end",
    "tool_use": "tool",
    "tool_calls": "tool",
    "max_tokens": "length",
    "max_output_tokens": "length",
    "content_filter": "refusal",
}


@dataclass
class Call:
    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str | None = None
    operation: dict | None = None  # Makes it an item of the native apply_patch tool, on Responses.

    @property
    def json(self):
        if isinstance(self.arguments, str):
            return self.arguments
        return json.dumps(self.arguments, ensure_ascii=False)


def call(name, /, **arguments):
    return Call(name, arguments)


def patch_call(type, path, diff=None):
    """A native apply_patch item: `type` is create_file, update_file or delete_file."""
    operation = {"type": type, "path": path} | ({} if diff is None else {"diff": diff})
    return Call("apply_patch", operation, operation=operation)


@dataclass
class Usage:
    input: int | None = None
    output: int | None = None
    cache_read: int = 0
    cache_write: int = 0

    @property
    def prompt(self):
        return self.input + self.cache_read + self.cache_write


@dataclass
class Reply:
    """One answer. The package's docstring explains the fields."""

    text: str = ""
    thinking: str | None = None
    calls: Sequence[Call] = ()
    usage: Usage | dict | None = None
    stop: str | None = None
    redacted: bool = False

    chunk: int | None = None
    delay: float = 0
    wait: float = 0
    hold: threading.Event | None = None
    hold_end: threading.Event | None = None

    status: int = 200
    headers: dict = field(default_factory=dict)
    error: str | None = None
    code: str | None = None
    body: object = None
    quota: bool = False
    raw: bytes | None = None

    stream_error: bool | str = False
    stall: bool = False
    close: bool = False
    drop: bool = False
    after: int | None = None
    cut_signature: bool = False
    cut_arguments: bool = False
    blank: bool = False
    index: str | None = None
    ids: bool = True

    def __post_init__(self):
        if self.index not in (None, "zero", "none"):
            raise ValueError('index is "zero" or "none"')
        if self.cut_signature and self.thinking is None:
            raise ValueError("cut_signature needs thinking")
        if self.cut_arguments and not self.calls:
            raise ValueError("cut_arguments needs a call")
        if isinstance(self.usage, dict):
            self.usage = Usage(**{key.removesuffix("_tokens"): n for key, n in self.usage.items()})

    @classmethod
    def captured(cls, response):
        """Replay a saved HTTP response whose body was de-chunked, or whose line ends were changed."""
        head, body = re.split(rb"\r?\n\r?\n", response, maxsplit=1)
        first, *lines = head.decode("latin-1").splitlines()
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        for name in ("transfer-encoding", "content-length"):
            headers.pop(name, None)
        return cls(status=int(first.split()[1]), headers=headers, body=body)

    def pieces(self, text):
        """Small deltas, but a bounded number of them unless the test chose a size."""
        size = self.chunk or max(8, len(text) // 32)
        return [text[start : start + size] for start in range(0, len(text), size)]


def as_reply(item):
    if isinstance(item, Reply):
        return item
    if isinstance(item, str):
        return Reply(item)
    if isinstance(item, Call):
        return Reply(calls=[item])
    if isinstance(item, list | tuple) and all(isinstance(each, Call) for each in item):
        return Reply(calls=item)
    raise TypeError(f"a scripted item is a string, a call, a list of calls or a Reply, not {item!r}")


def new_id(prefix):
    return prefix + os.urandom(10).hex()


def count_tokens(text):
    return (len(text.encode(errors="replace")) + 3) // 4


def new_call_id(seen, dialect):
    if dialect == "mistral":
        return new_id("")[:9]
    return new_id("toolu_" if seen.api == "anthropic" else "call_")


def with_defaults(reply, seen, dialect=None):
    """A copy with call ids, the stop reason and usage filled in, so that one Reply can be used many times."""
    calls = [
        replace(each, id=new_call_id(seen, dialect) if each.id is None else each.id) for each in reply.calls
    ]
    stop = "tool" if calls else "end"
    if reply.cut_arguments:
        calls[-1].arguments = cut_in_string(calls[-1].json)
        stop = "length"
    text = reply.text or ("\n\n" if reply.blank else "")
    usage = replace(reply.usage or Usage())
    if usage.input is None:
        usage.input = max(0, seen.tokens - usage.cache_read - usage.cache_write)
    if usage.output is None:
        usage.output = count_tokens(text + (reply.thinking or "") + "".join(c.name + c.json for c in calls))
    return replace(reply, text=text, calls=calls, usage=usage, stop=STOPS.get(reply.stop, reply.stop) or stop)


def cut_in_string(text):
    """Cut JSON just inside its last string, where a repairing parser would happily close it."""
    end = text.rfind('"')
    return text[: end - 1 if end > 0 and text[end - 1] != '"' else end]
