"""OpenAI Responses, with nothing stored on the server."""

import re
from functools import cached_property
from typing import Any

from weebill.core.messages import Image, Message, Text, Thinking, ToolCall, ToolResult
from weebill.core.provider import Emit, Request
from weebill.core.session import encode
from weebill.providers.apis import responses_patch
from weebill.providers.apis.chat_reader import read_usage
from weebill.providers.catalog import plain_name
from weebill.providers.failures import RequestFailure, from_error
from weebill.providers.history import ApiMessages, data_url
from weebill.providers.http_provider import HttpProvider
from weebill.providers.reply import ARGUMENTS_CUT_OFF, PartialBlock, ReplyReader

ITEM_KINDS = {
    "message": "text",
    "reasoning": "thinking",
    "function_call": "call",
    responses_patch.CALL: "call",
}
DELTA_KINDS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "thinking",
    "response.reasoning_text.delta": "thinking",
    "response.function_call_arguments.delta": "call",
}


class ResponsesProvider(HttpProvider):
    route = "/responses"
    optional_fields = ("reasoning", "include", "max_output_tokens", "prompt_cache_key")
    effort_field = "reasoning"

    @cached_property
    def _native_calls(self) -> dict[str, list[str]]:
        """For each encoded apply_patch call that still lacks its result, the ids of its items."""
        return {}

    def encode_message(self, messages: ApiMessages, message: Message) -> None:
        messages += _items(message, None if "native_patch" in self.rejected_fields else self._native_calls)

    def build_body(self, request: Request, messages: ApiMessages, output: int) -> dict[str, Any]:
        is_reasoning_model = bool(
            re.match(r"gpt-([5-9]|\d\d)|o\d", plain_name(self.base_model)) or self.info.efforts
        )
        reasoning = {"effort": self.effort} if self.effort else {}
        if is_reasoning_model and "summary" not in self.rejected_fields:
            reasoning["summary"] = "auto"
        native_patch = (
            responses_patch.MODELS.search(self.model) and "native_patch" not in self.rejected_fields
        )
        tools = [
            {"type": t.name}
            if native_patch and t.name == responses_patch.NAME and t.parameters.get("required") == ["patch"]
            # Strict is the default here, and would make every argument required.
            else {
                "type": "function",
                "name": t.name,
                "description": t.description,
                "parameters": t.parameters,
                "strict": False,
            }
            for t in request.tools
        ]
        json_schema = {"type": "json_schema", "name": "reply", "schema": request.schema, "strict": False}
        return {
            "model": self.model,
            "stream": True,
            "store": False,
            "prompt_cache_key": request.cache_key or None,
            "max_output_tokens": max(output, 16) if self.needs_output_limit(request) else None,
            "reasoning": reasoning or None,
            "include": ["reasoning.encrypted_content"] if is_reasoning_model else None,
            "text": {"format": json_schema} if request.schema and self.limits.schemas else None,
            "tools": tools or None,
            "tool_choice": "none" if tools and request.tool_choice == "none" else None,
            "instructions": request.system if request.system.strip() else None,
            "input": messages,
        }

    def adapt(self, failure: RequestFailure, body: dict[str, Any], output: int) -> bool:
        # Summaries are only for organisations that OpenAI has verified.
        if failure.matches(r"reasoning[. ]summar") and "summary" not in self.rejected_fields:
            self.rejected_fields.add("summary")
            return True
        # A gateway may know only function tools.
        if {"type": responses_patch.NAME} in body.get("tools", ()) and failure.matches(
            r"apply_patch|tools?\W+\d+\W+(type|function|name)|tool type|type.? of tool"
        ):
            self.rejected_fields.add("native_patch")
            return True
        return super().adapt(failure, body, output)

    def new_reader(self, emit: Emit) -> ReplyReader:
        return ResponsesReader(emit)


def _items(message: Message, native_calls: dict[str, list[str]] | None) -> list[dict[str, Any]]:
    if message.role == "user":
        return [
            {"role": "user", "content": [_part(b) for b in message.content if isinstance(b, Text | Image)]}
        ]
    items: list[dict[str, Any]] = []
    has_reasoning = False  # An item's id ties it to its reasoning, so it goes back only with that.
    for block in message.content:
        if isinstance(block, ToolCall) and "items" in block.opaque and native_calls is not None:
            patches = responses_patch.call_items(block, has_reasoning)
            native_calls[block.id] = [item["call_id"] for item in patches]
            items += patches
        elif isinstance(block, ToolResult) and native_calls and block.call_id in native_calls:
            items += responses_patch.output_items(block, native_calls.pop(block.call_id))
        elif isinstance(block, ToolResult):
            output = [_part(Text(block.text)), *map(_part, block.images)] if block.images else block.text
            items.append({"type": "function_call_output", "call_id": block.call_id, "output": output})
        elif isinstance(block, Thinking):
            if block.opaque.get("encrypted_content") or block.opaque.get("content"):
                items.append({"type": "reasoning", "summary": [], **block.opaque})
                has_reasoning = True
        elif isinstance(block, Text | ToolCall):
            item = {key: value for key, value in block.opaque.items() if has_reasoning or key != "id"}
            if isinstance(block, ToolCall):
                item.pop("items", None)
                item |= {"type": "function_call", "call_id": block.id, "name": block.name}
                item["arguments"] = encode(block.arguments).decode()
            else:
                item |= {"type": "message", "role": "assistant", "content": block.text}
                if "id" in item:
                    content = [{"type": "output_text", "text": block.text, "annotations": []}]
                    item |= {"content": content, "status": "completed"}
            items.append(item)
    return items


def _part(block: Text | Image) -> dict[str, Any]:
    if isinstance(block, Text):
        return {"type": "input_text", "text": block.text}
    return {"type": "input_image", "image_url": data_url(block), "detail": "auto"}


def _call_id_and_name(item: dict[str, Any]) -> tuple[str, str]:
    name = responses_patch.NAME if item["type"] == responses_patch.CALL else item.get("name")
    return str(item.get("call_id") or ""), str(name or "")


class ResponsesReader(ReplyReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        # By kind and id, since llama.cpp sends no index.
        self.known: dict[tuple[str, str], PartialBlock] = {}
        self.open: dict[str, PartialBlock] = {}  # The newest of each kind that is not done.
        self.closed: set[PartialBlock] = set()
        self.refused = False

    def feed(self, event: dict[str, Any]) -> None:
        name = event.get("type", "")
        if kind := DELTA_KINDS.get(name):
            self.append(self._find(kind, event.get("item_id")), event["delta"])
        elif name == "response.reasoning_summary_part.added" and event.get("summary_index"):
            self.append(self._find("thinking", event.get("item_id")), "\n\n")
        elif name == "response.output_item.added" and (kind := ITEM_KINDS.get(event["item"]["type"])):
            self.open.pop(kind, None)
            item = event["item"]
            part = self.open[kind] = self.start(kind, *_call_id_and_name(item))
            self.known[kind, item.get("id") or part.id] = part
        elif name == "response.output_item.done":
            item = event["item"]
            if kind := ITEM_KINDS.get(item["type"]):
                self._close_item(self._find(kind, item.get("id") or item.get("call_id")), item)
        elif name in ("response.completed", "response.incomplete", "response.failed"):
            self._finish({"status": name.removeprefix("response.")} | (event.get("response") or {}))
        elif not name and "output" in event:  # From a server that does not stream.
            self._finish(event)

    def message(self, origin: str) -> Message:
        message = super().message(origin)
        message.content = responses_patch.merged(message.content)
        return message

    def _find(self, kind: str, id: str | None) -> PartialBlock:
        part = (self.known.get((kind, id)) if id else None) or self.open.get(kind)
        if part is None:
            part = self.open[kind] = self.known[kind, id or ""] = self.start(kind)
        return part

    def _close_item(self, part: PartialBlock, item: dict[str, Any]) -> None:
        kind = part.kind
        self.closed.add(part)
        if self.open.get(kind) is part:
            del self.open[kind]
        pieces = item.get("summary") or item.get("content") or ()
        self.refused |= any(each.get("type") == "refusal" for each in pieces)
        text = "\n\n".join(each.get("text") or each.get("refusal") or "" for each in pieces)
        keep: tuple[str, ...] = (
            ("id", "phase") if kind == "text" else ("id", "summary", "content", "encrypted_content")
        )
        if kind == "call":
            id, name = _call_id_and_name(item)
            part.id, part.name = id or part.id, name or part.name
            text = item.get("arguments") or ""
            part.error = ARGUMENTS_CUT_OFF if item.get("status") == "incomplete" else ""
            if isinstance(item.get("operation"), dict):
                keep += ("operation",)
        if not part.pieces:
            self.append(part, text)
        elif text and isinstance(text, str):
            part.pieces = [text]
        part.opaque = {key: item[key] for key in keep if item.get(key)}
        self.progress += 1

    def _finish(self, response: dict[str, Any]) -> None:
        if response.get("status") == "failed":
            raise from_error(response.get("error") or "the response failed")
        streamed = {
            kind: iter([part for part in self.parts if part.kind == kind]) for kind in ITEM_KINDS.values()
        }
        for item in response.get("output") or ():  # For what the stream left out, or did not close.
            if kind := ITEM_KINDS.get(item["type"]):
                part = next(streamed[kind], None) or self.start(kind)
                if part not in self.closed:
                    self._close_item(part, item)
                elif item.get("encrypted_content"):  # Some gateways give it only here.
                    part.opaque.setdefault("encrypted_content", item["encrypted_content"])
        if response.get("usage"):
            self.usage = read_usage(response["usage"], "input_tokens", "output_tokens")
        reason = (response.get("incomplete_details") or {}).get("reason")
        if self.refused or reason == "content_filter":
            self.stop, self.stop_detail = "refusal", str(reason or "")
        elif reason or response.get("status") == "incomplete":
            self.stop = "max_tokens"
        else:
            self.stop = "end"
        self.ended = True
        self.progress += 1
