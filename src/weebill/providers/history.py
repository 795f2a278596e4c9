"""Encoding the conversation for a request.

A message's encoding never depends on later messages, so that the server's prompt cache stays valid.
"""

import re
import zlib
from collections import deque
from collections.abc import Callable
from typing import Any

from weebill.core.messages import Block, Image, Message, Text, Thinking, ToolCall, ToolResult
from weebill.core.provider import Request, ToolSpec

ApiMessages = list[dict[str, Any]]
IMAGE_TOKENS = 1600  # Of a large image.
IMAGE_LEFT_OUT = "[An image was left out: this model cannot see images.]"


class HistoryEncoder:
    """Keeps the encoded conversation between requests, so that each step encodes only its new messages."""

    def __init__(
        self,
        encode_message: Callable[[ApiMessages, Message], None],
        origin: str,
        images: bool,
        accepts_call_id: Callable[[str, bool], bool],
    ) -> None:
        self._encode_message, self._accepts_call_id = encode_message, accepts_call_id
        self._origin, self._images = origin, images
        self._tools: list[ToolSpec] = []
        self._tool_characters = 0
        self._reset()

    def _reset(self) -> None:
        self.encoded: ApiMessages = []
        self._messages: list[Message] = []
        self._characters = 0
        self.image_tokens = 0  # The part of the estimate that stands for images, whatever their size.
        self._used_ids: dict[str, int] = {}  # Each id in use, and how often it had to be replaced.
        self._unanswered: deque[str] = deque()

    def update(self, request: Request) -> int:
        """Bring `encoded` up to date with the request. Returns an estimate of the prompt's tokens.

        Expects what `repair` gives: results straight after their calls, in the same order.
        """
        if request.messages[: len(self._messages)] != self._messages:
            self._reset()
        for message in request.messages[len(self._messages) :]:
            own = message.origin == self._origin
            blocks = list(filter(None, (self._portable(block, own) for block in message.content)))
            while blocks and isinstance(blocks[-1], Thinking):  # Servers refuse thinking that led to nothing.
                blocks.pop()
            if blocks:
                self._encode_message(self.encoded, Message(message.role, blocks))
                self._characters += sum(map(_characters, blocks))
                self.image_tokens += IMAGE_TOKENS * sum(map(_count_images, blocks))
            self._messages.append(message)
        if request.tools != self._tools:
            self._tools = list(request.tools)
            self._tool_characters = sum(len(t.description) + len(str(t.parameters)) for t in request.tools)
        return (len(request.system) + self._tool_characters + self._characters) // 4 + self.image_tokens

    def _portable(self, block: Block, own: bool) -> Block | None:
        """Drop blank text and other models' private fields, and make call ids valid and unique.

        `own` is whether the present model wrote the block.
        """
        match block:
            case Text():
                if not block.text.strip():
                    return None
                return block if own else Text(block.text)
            case ToolCall():
                id = self._unique_id(block.id, own)
                self._unanswered.append(id)
                name = re.sub(r"[^a-zA-Z0-9_-]", "_", block.name)[:64] or "_"
                return ToolCall(id, name, block.arguments, opaque=block.opaque if own else {})
            case ToolResult():
                text, images = block.text if block.text.strip() else "(no output)", block.images
                if images and not self._images:
                    text, images = f"{text}\n{IMAGE_LEFT_OUT}", []
                id = self._unanswered.popleft() if self._unanswered else block.call_id
                return ToolResult(text, block.status, images, call_id=id, name=block.name)
            case Image():
                return block if self._images else Text(IMAGE_LEFT_OUT)
            case Thinking():
                return block if own else None

    def _unique_id(self, id: str, own: bool) -> str:
        new, valid = id, bool(id) and self._accepts_call_id(id, own)
        while new in self._used_ids or (new == id and not valid):
            self._used_ids[id] = times = self._used_ids.get(id, 0) + 1
            new = f"c{zlib.crc32(f'{id}/{times}'.encode(errors='replace')):08x}"
        self._used_ids[new] = 0
        return new


def _characters(block: Block) -> int:
    match block:
        case ToolCall():
            return 40 + sum(len(str(value)) for value in block.arguments.values())
        case Image():
            return 0
    return 16 + len(block.text)


def _count_images(block: Block) -> int:
    return len(block.images) if isinstance(block, ToolResult) else int(isinstance(block, Image))


def labelled_images(result: ToolResult) -> list[Text | Image]:
    """A result's images as user content, for where the API allows none in the result itself."""
    return [Text(f"Images from {result.name} ({result.call_id}):"), *result.images]


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"
