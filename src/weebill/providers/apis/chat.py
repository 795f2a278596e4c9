"""OpenAI Chat Completions, and the dialects of compatible servers."""

import re
from typing import Any

from weebill.core.messages import Image, Message, Text, Thinking, ToolCall, ToolResult
from weebill.core.provider import Emit, Request
from weebill.core.session import encode
from weebill.providers.apis.chat_reader import ChatReader
from weebill.providers.failures import RequestFailure
from weebill.providers.history import ApiMessages, data_url, labelled_images
from weebill.providers.http_provider import HttpProvider
from weebill.providers.inline_thinking import TAGS
from weebill.providers.reply import ReplyReader
from weebill.providers.resolution import ProviderConfig

PLACEHOLDER_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
UNKNOWN_FIELD = r"unsupported|not supported|unknown|unrecognized|not permitted|not allowed|extra_forbidden"
# What some servers require of the history, and the error that reveals each requirement.
QUIRKS = {
    "reasoning_content": r"reasoning_content.*(passed back|missing|required)|missing.*reasoning_content",
    "thought_signature": r"missing.*thought.signature",
    "alternation": r"must alternate|successive (user|assistant)",
    "assistant_after_tool": r"role \W?user\W? after role \W?tool|must alternate",
    "short_ids": r"tool call id.*length of 9",
}
MISTRAL = r"(mis|mix|magis|minis|codes|devs|pix|vox)tral"
# For a service that is reached as `openai` with a base URL.
OWN_HOSTS = {
    "api.mistral.ai": "mistral",
    "api.z.ai": "zai",
    "open.bigmodel.cn": "zai",
    "api.deepseek.com": "deepseek",
    "api.moonshot.ai": "moonshot",
}
# These services have no effort `none`, but a switch of their own.
THINKING_OFF: dict[str, dict[str, Any]] = {
    **{name: {"thinking": {"type": "disabled"}} for name in ("deepseek", "moonshot", "zai")},
    "together": {"reasoning": {"enabled": False}},
}
# Goes between a tool's result and a user message, for servers that allow only the assistant there.
ACKNOWLEDGEMENT = "I have the tool results."


class ChatProvider(HttpProvider):
    route = "/chat/completions"
    optional_fields = (
        "stream_options",
        "reasoning_effort",
        "temperature",
        "prompt_cache_key",
        "tool_stream",
        "thinking",
        "reasoning",
    )
    effort_field = "reasoning_effort"

    def __init__(self, config: ProviderConfig) -> None:
        super().__init__(config)
        host, model = f"{self.name} {self.address.host}", self.base_model.lower()
        self.quirks: set[str] = set()
        wants_reasoning = re.search("deepseek|moonshot", host) or model.startswith(("deepseek-", "kimi-"))
        if wants_reasoning and "mistral" not in host:  # Mistral hosts them too, in its own dialect.
            self.quirks.add("reasoning_content")
        if self.name == "gemini" or host.endswith("googleapis.com") or model.startswith("gemini-"):
            self.quirks.add("thought_signature")
        if re.search(MISTRAL, f"{host} {model}"):
            self.quirks |= {"assistant_after_tool", "short_ids"}
        is_openai = self.address.official or re.match(r"gpt-\d|o\d", model)
        # The names to try for the output limit. The first is in use.
        self.limit_fields = ["max_tokens", "max_completion_tokens"]
        if is_openai:
            self.limit_fields.reverse()

    def encode_message(self, messages: ApiMessages, message: Message) -> None:
        for entry in self._encode(message):
            previous, role = messages[-1]["role"] if messages else None, entry["role"]
            if "assistant_after_tool" in self.quirks and (previous, role) == ("tool", "user"):
                messages.append({"role": "assistant", "content": ACKNOWLEDGEMENT})
            elif "alternation" in self.quirks and previous == role != "tool":
                entry["content"] = _join(messages.pop()["content"], entry["content"])
            messages.append(entry)

    def accepts_call_id(self, id: str, own: bool) -> bool:
        if "short_ids" in self.quirks and not own:
            return bool(re.fullmatch(r"[a-zA-Z0-9]{9}", id))
        return super().accepts_call_id(id, own)

    def takes_cache_marks(self) -> bool:
        return "claude" in self.base_model.lower() or self.info.thinking == "adaptive"

    def build_body(self, request: Request, messages: ApiMessages, output: int) -> dict[str, Any]:
        system = [{"role": "system", "content": request.system}] if request.system.strip() else []
        if mark := self.cache_mark:
            system = [_marked(entry, mark) for entry in system]
            if request.tool_choice == "auto":  # As in the Messages API, nothing would read what "none" wrote.
                messages = _with_cache_marks(messages, mark)
        has_key = self.config.key or self.config.sign_in
        json_schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
        return {
            "model": self.model,
            "stream": True,
            "stream_options": {"include_usage": True},
            self.limit_fields[0]: output if self.needs_output_limit(request) else None,
            "reasoning_effort": self.effort,
            "temperature": request.temperature if self.address.is_private or not has_key else None,
            "stop": [request.stop] if request.stop and self.address.is_private else None,
            "response_format": json_schema if request.schema and self.limits.schemas else None,
            **self._service_fields(request),
            "tools": [{"type": "function", "function": tool} for tool in request.tools] or None,
            "tool_choice": "none" if request.tools and request.tool_choice == "none" else None,
            "messages": system + messages,
        }

    def _service_fields(self, request: Request) -> dict[str, Any]:
        """What one service needs in the body, or refuses there. None leaves a field out."""
        service = OWN_HOSTS.get(self.address.host, self.name)
        fields: dict[str, Any] = {}
        if service == "mistral":  # It reports usage unasked, and refuses fields that it does not know.
            fields = {"stream_options": None, "prompt_cache_key": request.cache_key or None}
        elif service == "zai":  # By default it holds arguments back, and forgets earlier reasoning.
            thinking = {"type": "enabled", "clear_thinking": False}
            fields = {"tool_stream": bool(request.tools) or None, "thinking": thinking}
        elif service == "openai" and self.address.official:
            fields = {"prompt_cache_key": request.cache_key or None}
        if self.effort == "none" and service in THINKING_OFF:
            fields |= {"reasoning_effort": None, **THINKING_OFF[service]}
        return fields

    def _encode(self, message: Message) -> list[dict[str, Any]]:
        if message.role == "assistant":
            return [self._encode_assistant(message)]
        messages: list[dict[str, Any]] = []
        user_blocks: list[Text | Image] = []
        for block in message.content:
            if isinstance(block, ToolResult):
                messages.append({"role": "tool", "tool_call_id": block.call_id, "content": block.text})
                if block.images:  # Only a user's message can hold them.
                    user_blocks += labelled_images(block)
            elif isinstance(block, Text | Image):
                user_blocks.append(block)
        if any(isinstance(block, Image) for block in user_blocks):
            messages.append({"role": "user", "content": [_part(block) for block in user_blocks]})
        elif user_blocks:
            text = "\n\n".join(block.text for block in user_blocks if isinstance(block, Text))
            messages.append({"role": "user", "content": text})
        return messages

    def _encode_assistant(self, message: Message) -> dict[str, Any]:
        entry: dict[str, Any] = {"role": "assistant"}
        texts, calls, thinking_parts = [], list[dict[str, Any]](), []
        for block in message.content:
            if isinstance(block, Text):
                texts.append(block.text)
            elif isinstance(block, ToolCall):
                function = {"name": block.name, "arguments": encode(block.arguments).decode()}
                calls.append({"id": block.id, "type": "function", "function": function, **block.opaque})
            elif isinstance(block, Thinking) and "past_reasoning" not in self.rejected_fields:
                entry |= dict.fromkeys(block.opaque.get("names", ()), block.text)
                entry |= block.opaque.get("fields", {})
                if "part" in block.opaque:  # Mistral's.
                    thinking_parts.append(block.opaque["part"] | {"thinking": [_part(Text(block.text))]})
                elif (tag := block.opaque.get("tag")) and message.calls:  # The model builds on it.
                    texts.append(f"{tag}\n{block.text}\n{TAGS[tag]}")
        entry["content"] = "\n".join(texts) or None
        if thinking_parts:
            entry["content"] = thinking_parts + [_part(Text(text)) for text in texts]
        if "reasoning_content" in self.quirks and "past_reasoning" not in self.rejected_fields:
            entry.setdefault("reasoning_content", "")
        if calls:
            entry["tool_calls"] = calls
            if "thought_signature" in self.quirks:
                calls[0].setdefault("extra_content", PLACEHOLDER_SIGNATURE)
        return entry

    def adapt(self, failure: RequestFailure, body: dict[str, Any], output: int) -> bool:
        if new := {name for name, pattern in QUIRKS.items() if failure.matches(pattern)} - self.quirks:
            self.quirks |= new
            return True
        if failure.cause == "invalid" and failure.matches(UNKNOWN_FIELD):
            if failure.matches("/v1/responses"):
                return False
            if (
                self.limit_fields[1:]
                and self.limit_fields[0] in body
                and failure.matches(self.limit_fields[0])
            ):
                del self.limit_fields[0]
                return True
            if (
                failure.matches(r"messages.*\b(reasoning(_content|_details)?|thinking(_blocks)?)\b")
                and "past_reasoning" not in self.rejected_fields
            ):
                self.rejected_fields.add("past_reasoning")
                return True
        return super().adapt(failure, body, output)

    def new_reader(self, emit: Emit) -> ReplyReader:
        return ChatReader(emit)


def _part(block: Text | Image) -> dict[str, Any]:
    if isinstance(block, Text):
        return {"type": "text", "text": block.text}
    return {"type": "image_url", "image_url": {"url": data_url(block)}}


def _with_cache_marks(messages: ApiMessages, mark: dict[str, str]) -> ApiMessages:
    """Mark the end of this request and of the one before, since a mark looks back only 20 blocks."""
    marked = list(messages)
    replies = (at for at in reversed(range(len(marked))) if marked[at]["role"] == "assistant")
    for at in {len(marked) - 1, next(replies, 0) - 1} - {-1}:
        if marked[at]["role"] != "assistant":
            marked[at] = _marked(marked[at], mark)
    return marked


def _marked(entry: dict[str, Any], mark: dict[str, str]) -> dict[str, Any]:
    content = entry["content"]
    *parts, last = content if isinstance(content, list) else [_part(Text(content))]
    return entry | {"content": [*parts, last | {"cache_control": mark}]}


def _join(*contents: Any) -> Any:
    if not any(isinstance(content, list) for content in contents):
        return "\n\n".join(filter(None, contents))
    return [part for each in contents for part in (each if isinstance(each, list) else [_part(Text(each))])]
