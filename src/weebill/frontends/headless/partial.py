"""A reply that is being written, as the streaming events of Anthropic's API, whichever model writes it."""

import os
from typing import Any

from weebill.core.events import TextDelta, ThinkingDelta
from weebill.core.messages import Message, Usage
from weebill.core.session import encode
from weebill.frontends.headless import claude_json

StreamEvents = list[dict[str, Any]]


class PartialMessages:
    """The events of one reply. A tool call comes whole, at the end."""

    def __init__(self, model: str) -> None:
        self.id = f"msg_{os.urandom(12).hex()}"
        self.model = model
        self._index = -1
        self._open = ""  # The type of the block that deltas are going to.
        self._streamed: set[str] = set()
        empty = {"id": self.id, "type": "message", "role": "assistant", "model": model, "content": []}
        empty_usage = {"stop_reason": None, "usage": claude_json.usage(Usage())}
        self._unsent: StreamEvents = [{"type": "message_start", "message": empty | empty_usage}]

    def delta(self, event: TextDelta | ThinkingDelta) -> StreamEvents:
        kind = "text" if isinstance(event, TextDelta) else "thinking"
        self._streamed.add(kind)
        self._add_text(kind, event.text)
        return self._take()

    def end(self, message: Message) -> StreamEvents:
        for block in map(claude_json.block_of, message.content):
            kind = block["type"]
            if kind == "tool_use":
                self._start_block(block | {"input": {}})
                self._add_delta(type="input_json_delta", partial_json=encode(block["input"]).decode())
            elif kind in ("text", "thinking") and kind not in self._streamed:
                self._add_text(kind, block[kind])
        self._stop_block()
        delta = {"stop_reason": claude_json.stop_reason(message.stop_reason), "stop_sequence": None}
        usage = claude_json.usage(message.usage or Usage())
        self._unsent += [{"type": "message_delta", "delta": delta, "usage": usage}, {"type": "message_stop"}]
        return self._take()

    def _add_text(self, kind: str, text: str) -> None:
        if self._open != kind:
            self._start_block({"type": kind, kind: ""} | ({"signature": ""} if kind == "thinking" else {}))
        self._add_delta(type=f"{kind}_delta", **{kind: text})

    def _start_block(self, block: dict[str, Any]) -> None:
        self._stop_block()
        self._index, self._open = self._index + 1, block["type"]
        self._unsent.append({"type": "content_block_start", "index": self._index, "content_block": block})

    def _add_delta(self, **delta: str) -> None:
        self._unsent.append({"type": "content_block_delta", "index": self._index, "delta": delta})

    def _stop_block(self) -> None:
        if self._open:
            self._unsent.append({"type": "content_block_stop", "index": self._index})
        self._open = ""

    def _take(self) -> StreamEvents:
        taken, self._unsent = self._unsent, []
        return taken
