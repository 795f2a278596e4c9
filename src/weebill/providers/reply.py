"""Assembling a reply from its streamed deltas, in the same way for every API format."""

import json
import os
import re
from collections.abc import Callable
from typing import Any

from weebill.core.events import CallDelta, TextDelta, ThinkingDelta
from weebill.core.messages import Block, Message, StopReason, Text, Thinking, ToolCall, Usage
from weebill.core.provider import Emit
from weebill.providers import inline_thinking
from weebill.providers.partial_json import CallPreview

MAX_NESTING = 100
MAX_EARLY_SIZE = 4000  # Characters. Longer arguments are parsed only once, at the reply's end.
ARGUMENTS_CUT_OFF = (
    "Not run: your reply was cut off inside this call's arguments, most likely at the output limit. "
    "Send less at once: write a large file in several smaller parts."
)


class PartialBlock:
    """Text, thinking or a tool call that is still being streamed."""

    def __init__(self, kind: str, id: str = "", name: str = "") -> None:
        self.kind, self.id, self.name = kind, id, name  # The kind is "text", "thinking" or "call".
        self.pieces: list[str] = []
        self.size = 0
        self.opaque: dict[str, Any] = {}
        self.error = ""
        self.preview = CallPreview()


class ReplyReader:
    """Builds the assistant message from one response, and emits deltas on the way.

    A subclass implements `feed`: it calls `start` and `append`, adds to `progress` for any other real event,
    and sets `usage`, `stop` and `ended`.
    """

    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        self.parts: list[PartialBlock] = []
        self.usage = Usage()
        self.stop: StopReason | None = None  # Set once the reply is known to be whole.
        self.ended = False  # Nothing more is to come, not even the usage.
        self.progress = 0  # Counts events other than pings, for the stall timeout.
        self.stop_detail = ""  # Why the model refused.
        self.on_calls: Callable[[list[ToolCall]], None] | None = None  # See `Request.on_calls`.
        self._call_parts: list[PartialBlock] = []
        self._whole_calls: list[ToolCall] = []  # The first of those, up to one that is still streaming.
        self._opening: PartialBlock | None = None  # The first text, which may begin with reasoning.
        self._splitter = inline_thinking.StreamSplitter()

    def feed(self, event: dict[str, Any]) -> None:
        raise NotImplementedError

    def done(self) -> None:
        """The stream said `[DONE]`."""

    def start(self, kind: str, id: str = "", name: str = "") -> PartialBlock:
        self.parts.append(PartialBlock(kind, id, name))
        self.progress += 1
        if kind == "call":
            self._call_parts.append(self.parts[-1])
            self._release_held_text()
            self.emit(CallDelta(fix_surrogates(name), 0))
        elif kind == "text":
            self._opening = self._opening or self.parts[-1]
        return self.parts[-1]

    def single_block(self, kind: str) -> PartialBlock:
        """The block of this kind, for API formats that have at most one in a reply."""
        return next((part for part in self.parts if part.kind == kind), None) or self.start(kind)

    def append(self, part: PartialBlock, piece: Any) -> None:
        if not piece:
            return
        piece = piece if isinstance(piece, str) else json.dumps(piece)
        part.pieces.append(piece)
        part.size += len(piece)
        self.progress += 1
        if part.kind == "call":
            part.preview.add(fix_surrogates(piece))
            self.emit(part.preview.event(fix_surrogates(part.name), part.size))
            if "}" in piece:
                self._report_whole_calls()
        elif part is self._opening:
            self._show(*self._splitter.feed(piece))
        elif part.kind == "text":
            self._show("", piece)
        else:
            self._show(piece, "")

    def _report_whole_calls(self) -> None:
        """Goes by the JSON, since not every API format says where a call ends."""
        while self.on_calls and len(self._whole_calls) < len(self._call_parts):
            part = self._call_parts[len(self._whole_calls)]
            if not 0 < part.size <= MAX_EARLY_SIZE or part.preview.in_string:
                return
            arguments, error = parse_arguments(fix_surrogates("".join(part.pieces)))
            if error:
                return
            part.id = part.id or _new_call_id()
            self._whole_calls.append(ToolCall(part.id, part.name, arguments))
            self.on_calls(self._whole_calls)

    def _show(self, reasoning: str, text: str) -> None:
        if reasoning:
            self.emit(ThinkingDelta(fix_surrogates(reasoning)))
        if text:
            self.emit(TextDelta(fix_surrogates(text)))

    def _release_held_text(self) -> None:
        """Show what looked like the start of a tag and was none."""
        if not self._splitter.closer and self._splitter.held.strip():
            self._show("", self._splitter.held)
            self._splitter.held = ""

    def _take_out_reasoning(self, text: str, blocks: list[Block]) -> str:
        """Add any reasoning that opens `text` to `blocks`, and return the rest."""
        self._release_held_text()
        cut_off = self.stop == "max_tokens" or any(part.kind == "call" for part in self.parts)
        tag, reasoning, answer = inline_thinking.split(text, cut_off)
        if reasoning:
            blocks.append(Thinking(reasoning, {"tag": tag}))
        elif self._splitter.closer:  # It was shown as reasoning, and turned out to be the answer.
            self._show("", answer)
        return answer

    def message(self, origin: str) -> Message:
        blocks: list[Block] = []
        ids = {""}
        for part in self.parts:
            text = fix_surrogates("".join(part.pieces))
            if part is self._opening:
                text = self._take_out_reasoning(text, blocks)
            if part.kind == "thinking":
                blocks.append(Thinking(text, part.opaque))
            elif part.kind == "text" and text.strip():
                blocks.append(
                    Text(text, opaque=part.opaque, commentary=part.opaque.get("phase") == "commentary")
                )
            elif part.kind == "call" and self.stop != "refusal":
                id = _new_call_id() if part.id in ids else part.id  # Missing or repeated.
                ids.add(id)
                arguments, error = parse_arguments(text)
                if self.stop == "max_tokens" and part is self.parts[-1]:  # A server may have closed the JSON.
                    arguments, error = {}, ARGUMENTS_CUT_OFF
                blocks.append(
                    ToolCall(id, fix_surrogates(part.name), arguments, part.error or error, part.opaque)
                )
        message = Message("assistant", blocks, origin, self.stop, self.usage, stop_detail=self.stop_detail)
        if self.stop in ("end", "tool_use"):  # Servers disagree on which of the two a call ends with.
            message.stop_reason = "tool_use" if message.calls else "end"
        return message


def _new_call_id() -> str:
    return "c" + os.urandom(4).hex()  # Every server accepts nine letters and digits.


def fix_surrogates(text: str) -> str:
    """Join surrogate pairs that were split between deltas, and replace lone surrogates."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse_arguments(text: str) -> tuple[dict[str, Any], str]:
    """The arguments, or why there are none. Nothing is repaired: half a file must not be written."""
    try:
        # Python's parser, since msgspec's refuses a lone surrogate and a raw line break in a string.
        value = json.loads(text.strip() or "{}", strict=False)
        if isinstance(value, str):  # Some models encode them twice.
            value = json.loads(value, strict=False)
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or re.fullmatch(r"[\w\\.-]{0,6}", error.doc[error.pos :]):
            return {}, ARGUMENTS_CUT_OFF
        return {}, f"Not run: the arguments are not valid JSON ({error}). Send the call again."
    except (ValueError, RecursionError):
        return {}, "Not run: the arguments are nested too deeply, or hold too long a number."
    if value is not None and not isinstance(value, dict):
        return {}, "Not run: the arguments must be a JSON object. Send the call again."
    level: list[Any] = [value]
    for _ in range(MAX_NESTING):
        inner = (each.values() if isinstance(each, dict) else each for each in level if each)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
        if not level:
            return value or {}, ""
    return {}, f"Not run: the arguments are nested more than {MAX_NESTING} deep."


def read_count(fields: Any, *path: str) -> int:
    """A number from a server's JSON, where anything on the way may be missing or null."""
    for key in path:
        fields = fields.get(key) if isinstance(fields, dict) else None
    return int(fields) if isinstance(fields, int | float) and 0 < fields < 1e15 else 0
