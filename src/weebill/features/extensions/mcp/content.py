"""What a server sends, as text and images for the model."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from weebill.core.messages import Block, Image, Text, ToolResult

if TYPE_CHECKING:
    from mcp import types


def tool_result(result: types.CallToolResult) -> ToolResult:
    """Cutting it to size and checking its images is left to `result_limits`, as for any tool."""
    texts, images = _texts_and_images(result.content)
    if result.structured_content is not None and not _says_the_same(texts, result.structured_content):
        structured = json.dumps(result.structured_content, ensure_ascii=False)
        for image in (image for image in images if len(image.data) > 20):
            structured = structured.replace(image.data, "(the attached image)")
        texts.append(structured)
    return ToolResult("\n".join(texts), "error" if result.is_error else "ok", images)


def _says_the_same(texts: list[str], data: Any) -> bool:
    """Servers should repeat structured content as text, but many write only a line about it."""
    if not texts:
        return False
    values = [*map(_json_in, texts)]
    forms = [*texts, *values, texts, values, "\n".join(texts), [{"type": "text", "text": t} for t in texts]]
    # The SDKs wrap a value that is no object, as in {"result": 3}.
    wrapped = isinstance(data, dict) and data.keys() in ({"result"}, {"content"})
    return data == {} or data in forms or (wrapped and next(iter(data.values())) in forms)


def _json_in(text: str) -> Any:
    """The JSON value that the text is, or the object that it holds after a heading. Else the text."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    return text


def attachment(parts: Iterable[Any], limit: int, topic: str) -> list[Block]:
    """A prompt's or a resource's parts, fit to be kept in the conversation. It blocks."""
    from weebill.formats.images import prepare_all
    from weebill.workspace.output import clean

    texts, images = _texts_and_images(parts)
    prepared, problems = prepare_all(images)
    text = clean("\n\n".join([*texts, *problems]))
    if len(text) > limit:
        text = f"{text[:limit]}\n[These are the first {limit:,} of {len(text):,} characters.]"
    return [Text(text or "(no text)", topic), *prepared]


def _texts_and_images(parts: Iterable[Any]) -> tuple[list[str], list[Image]]:
    texts, images = [], []
    for part in parts:
        part = getattr(part, "resource", part)
        data = getattr(part, "data", None) or getattr(part, "blob", None)
        mime_type = getattr(part, "mime_type", "")
        if hasattr(part, "text"):
            texts.append(part.text)
        elif data and (mime_type or "").startswith("image/"):
            images.append(Image(mime_type, data))
        elif data:
            texts.append(f"({len(data) * 3 // 4:,} bytes of {mime_type or 'binary data'} cannot be shown.)")
        elif hasattr(part, "uri"):
            texts.append(f"Resource: {part.uri} {getattr(part, 'description', None) or ''}".strip())
    return texts, images
