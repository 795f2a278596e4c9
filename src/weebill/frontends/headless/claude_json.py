"""Messages as Anthropic's API spells them, and JSON lines."""

import os
from typing import Any, BinaryIO

from weebill.core.messages import Block, Image, Text, Thinking, ToolCall, ToolResult, Usage
from weebill.core.session import encode


def write_line(out: BinaryIO, record: dict[str, Any]) -> None:
    line = encode(record)
    # Readers that split lines the Unicode way would cut a record at these.
    for separator in ("\x85", "\u2028", "\u2029"):
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    out.write(line + b"\n")
    out.flush()


def new_uuid() -> str:
    """Without the uuid module, which is slow to import."""
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def stop_reason(reason: str | None) -> str | None:
    return "end_turn" if reason == "end" else reason


def usage(tokens: Usage) -> dict[str, int]:
    return {
        "input_tokens": tokens.input,
        "output_tokens": tokens.output,
        "cache_read_input_tokens": tokens.cache_read,
        "cache_creation_input_tokens": tokens.cache_write,
    }


def block_of(block: Block) -> dict[str, Any]:
    match block:
        case Text():
            return {"type": "text", "text": block.text}
        case Thinking():
            signature = block.opaque.get("signature") or ""  # Only Anthropic's API has one.
            return {"type": "thinking", "thinking": block.text, "signature": signature}
        case Image():
            return {
                "type": "image",
                "source": {"type": "base64", "media_type": block.media_type, "data": block.data},
            }
        case ToolCall():
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
        case ToolResult():
            content = (
                [block_of(Text(block.text)), *map(block_of, block.images)] if block.images else block.text
            )
            return {
                "type": "tool_result",
                "tool_use_id": block.call_id,
                "content": content,
                "is_error": block.status != "ok",
            }
