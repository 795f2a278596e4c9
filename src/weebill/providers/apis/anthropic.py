"""Anthropic Messages."""

from typing import Any

from weebill.core.messages import Block, Image, Message, StopReason, Text, Thinking, ToolCall
from weebill.core.provider import Emit, Request
from weebill.providers.failures import RequestFailure
from weebill.providers.history import ApiMessages, labelled_images
from weebill.providers.http_provider import HttpProvider
from weebill.providers.reply import PartialBlock, ReplyReader, read_count

VERSION, COMPATIBLE_VERSION = "2026-10-21", "2023-06-01"
THINKING_BUDGETS = {
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16_384,
    "xhigh": 24_576,
    "max": 32_000,
}
EAGER = "eager_input_streaming"
STOP_REASONS: dict[str, StopReason] = {
    "max_tokens": "max_tokens",
    "model_context_window_exceeded": "max_tokens",
    "refusal": "refusal",
}
USAGE_FIELDS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}


class AnthropicProvider(HttpProvider):
    route = "/messages"
    optional_fields = ("thinking", "output_config")
    effort_field = "output_config"

    def default_headers(self) -> dict[str, str]:
        # Anthropic gets the headers that its SDK sends. Compatible servers get older ones, which all know.
        is_own = self.address.official or self.config.service.cloud
        headers = {
            "anthropic-version": self.config.endpoint.api_version
            or (VERSION if is_own else COMPATIBLE_VERSION)
        }
        if self.name != "anthropic":  # The variable may hold a key.
            return headers
        for line in self.config.settings.env.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines():
            name, colon, value = line.partition(":")
            if colon:
                headers[name.strip()] = value
        return headers

    def key_headers(self, key: str) -> dict[str, str]:
        config = self.config
        if config.service.cloud and not config.endpoint.auth:  # Bedrock refuses a key in two headers.
            return super().key_headers(key)
        is_token = self.address.official or (
            key == config.endpoint.auth_token.strip() != config.endpoint.api_key
        )
        style = config.endpoint.auth or ("bearer" if is_token else "both")
        headers = {} if style == "bearer" else {"x-api-key": key}
        if style != "x-api-key" and not (style == "both" and self.address.login):
            headers["authorization"] = f"Bearer {key}"
        return headers

    def encode_message(self, messages: ApiMessages, message: Message) -> None:
        role = "assistant" if message.role == "assistant" else "user"
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        blocks = list(message.content)
        for result in message.results:
            if result.status != "ok" and result.images:  # An error result may hold only text.
                blocks += labelled_images(result)
        messages[-1]["content"] += filter(None, map(_encode_block, blocks))

    def accepts_call_id(self, id: str, own: bool) -> bool:
        # Some gateways generate ids that the API behind them rejects.
        return super().accepts_call_id(id, own=False)

    def build_body(self, request: Request, messages: ApiMessages, output: int) -> dict[str, Any]:
        system = (
            self._with_cache_mark([{"type": "text", "text": request.system}])
            if request.system.strip()
            else None
        )
        # `tool_choice` is part of the cache's key for messages, so nothing would read what "none" wrote.
        if request.tool_choice == "auto":
            # A cache mark looks back only 20 blocks, so the end of the previous request gets one too.
            messages = messages[:-3] + [
                entry | {"content": self._with_cache_mark(entry["content"])}
                if entry["role"] == "user"
                else entry
                for entry in messages[-3:]
            ]
        eager = {EAGER: True} if self._streams_arguments(request) else {}
        tools = [
            {"name": t.name, "description": t.description, "input_schema": t.parameters, **eager}
            for t in request.tools
        ]
        has_level = self.info.efforts and self.effort not in (None, "none")
        config: dict[str, Any] = {"effort": self.effort} if has_level else {}
        if request.schema and self.limits.schemas:
            config["format"] = {"type": "json_schema", "schema": request.schema}
        return {
            "model": self.model,
            "max_tokens": output,
            "stream": True,
            "thinking": self._thinking(output),
            "output_config": config or None,
            "tools": tools or None,
            "tool_choice": {"type": "none"} if tools and request.tool_choice == "none" else None,
            "system": system,
            "messages": messages,
        }

    def _streams_arguments(self, request: Request) -> bool:
        """Otherwise a long argument is held back until it is whole, which can take minutes.

        A signature covers the tools, so a conversation whose thinking was signed without the flag stays so.
        """
        own = (message for message in reversed(request.messages) if message.origin == self.origin)
        newest = next((b for message in own for b in message.content if isinstance(b, Thinking)), None)
        return EAGER not in self.rejected_fields and (newest is None or EAGER in newest.opaque)

    async def complete(self, request: Request, emit: Emit) -> Message:
        reply = await super().complete(request, emit)
        if self._streams_arguments(request):
            for block in reply.content:
                if isinstance(block, Thinking):
                    block.opaque[EAGER] = True
        return reply

    @property
    def effort(self) -> str | None:
        if self.info.efforts:
            return super().effort
        has_budget = self.info.thinking == "budget" and "thinking" not in self.rejected_fields
        return self.options.effort if has_budget else None

    def takes_cache_marks(self) -> bool:
        return True

    def _with_cache_mark(self, blocks: ApiMessages) -> ApiMessages:
        mark = self.cache_mark
        return [*blocks[:-1], blocks[-1] | {"cache_control": mark}] if mark else blocks

    def _thinking(self, output: int) -> dict[str, Any] | None:
        if self.info.efforts and self.effort == "none":  # Another maker's model, which thinks by default.
            return {"type": "disabled"}
        if self.info.thinking == "adaptive":
            # Without a summary, even the remarks between tool calls would be hidden.
            return {"type": "adaptive", "display": "summarized"}
        budget = min(THINKING_BUDGETS.get(self.options.effort or "", 0), output // 2)
        if self.info.thinking == "budget" and budget >= 1024:
            return {"type": "enabled", "budget_tokens": budget}
        return None

    def adapt(self, failure: RequestFailure, body: dict[str, Any], output: int) -> bool:
        if failure.matches(EAGER) and EAGER not in self.rejected_fields:
            self.rejected_fields.add(EAGER)
            return True
        # A model with a thinking budget cannot start to think in a turn that began without.
        if failure.matches("expected `thinking`") and "thinking" in body:
            self.rejected_fields.add("thinking")
            return True
        return super().adapt(failure, body, output)

    def new_reader(self, emit: Emit) -> ReplyReader:
        return AnthropicReader(emit)


def _encode_block(block: Block) -> dict[str, Any] | None:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    if isinstance(block, ToolCall):
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": block.arguments}
    if isinstance(block, Image):
        return {
            "type": "image",
            "source": {"type": "base64", "media_type": block.media_type, "data": block.data},
        }
    if isinstance(block, Thinking):
        if "data" in block.opaque:
            return {"type": "redacted_thinking", "data": block.opaque["data"]}
        signature = block.opaque.get("signature")
        return {"type": "thinking", "thinking": block.text, "signature": signature} if signature else None
    result: dict[str, Any] = {"type": "tool_result", "tool_use_id": block.call_id, "content": block.text}
    if block.status != "ok":
        result["is_error"] = True
    elif block.images:
        result["content"] = [_encode_block(Text(block.text)), *map(_encode_block, block.images)]
    return result


class AnthropicReader(ReplyReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__(emit)
        self.open: dict[int, PartialBlock] = {}
        # Some compatible servers put the arguments in the block's start.
        self.inputs: dict[PartialBlock, Any] = {}

    def feed(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "content_block_delta":
                index, delta = event.get("index", 0), event["delta"]
                if index not in self.open and delta.get("text"):  # Its start was left out.
                    self.open[index] = self.start("text")
                if not (part := self.open.get(index)):
                    return
                self.append(part, delta.get("text") or delta.get("partial_json") or delta.get("thinking"))
                if delta.get("signature"):
                    part.opaque["signature"] = part.opaque.get("signature", "") + delta["signature"]
                    self.progress += 1
            case "content_block_start":
                self._start_block(event.get("index", 0), event["content_block"])
            case "message_start":
                self._read_usage((event.get("message") or {}).get("usage"))
            case "message_delta":
                self._read_usage(event.get("usage"))
                if reason := (event.get("delta") or {}).get("stop_reason"):
                    self._finish(reason, event["delta"].get("stop_details"))
            case "message_stop":
                self._finish("end_turn")
                self.ended = True
            case "message" | None if "content" in event:  # From a server that does not stream.
                for index, block in enumerate(event["content"]):
                    self._start_block(index, block)
                self._read_usage(event.get("usage"))
                self._finish(event.get("stop_reason") or "end_turn", event.get("stop_details"))

    def _start_block(self, index: int, block: dict[str, Any]) -> None:
        self.open.pop(index, None)
        if (kind := block["type"]) == "tool_use":
            self.open[index] = self.start("call", str(block.get("id") or ""), str(block.get("name") or ""))
            self.inputs[self.open[index]] = block.get("input")
        elif kind in ("text", "thinking", "redacted_thinking"):
            part = self.open[index] = self.start(kind.removeprefix("redacted_"))
            part.opaque = {key: block[key] for key in ("signature", "data") if block.get(key)}
            self.append(part, block.get(kind))

    def _read_usage(self, usage: Any) -> None:
        self.progress += 1
        if read_count(usage, "cache_read_input_tokens") and "input_tokens" in usage:
            self.usage.input = 0  # All of the prompt may have been cached.
        for ours, theirs in USAGE_FIELDS.items():  # The later count is the right one.
            setattr(self.usage, ours, read_count(usage, theirs) or getattr(self.usage, ours))

    def _finish(self, reason: str, details: Any = None) -> None:
        if isinstance(details, dict):
            said = (details.get(key) for key in ("category", "explanation"))
            self.stop_detail = ": ".join(str(each) for each in said if each)
        if reason in ("schema_enforcement_failed", "server_timeout"):
            raise RequestFailure(f"the reply ended with {reason}", "busy", retryable=True)
        for part, arguments in self.inputs.items():
            if not part.pieces:
                self.append(part, arguments)
        self.stop = self.stop or STOP_REASONS.get(reason, "end")
        self.progress += 1
