"""Ollama's native API. Unlike its compatible routes, it can set the window and turn truncation off."""

import itertools
import re
from typing import Any

from weebill.core.errors import CHOOSE_MODEL
from weebill.core.events import Notice
from weebill.core.messages import Image, Message, Text, Thinking, ToolCall, ToolResult, Usage
from weebill.core.provider import Emit, ModelError, Request
from weebill.providers.failures import NO_MODEL, RequestFailure
from weebill.providers.history import ApiMessages
from weebill.providers.http_provider import HttpProvider
from weebill.providers.ollama_listing import loaded_window, model_entries, modelfile_window, read_details
from weebill.providers.reply import ARGUMENTS_CUT_OFF, ReplyReader, read_count

DEFAULT_WINDOW = 32_768  # Ollama allocates the memory for the whole window at once.
MAX_CANDIDATES = 50


class OllamaProvider(HttpProvider):
    route = "/api/chat"
    optional_fields = ("think",)
    effort_field = "think"
    num_ctx = DEFAULT_WINDOW  # Fixed once known: any change makes Ollama load the model again.

    async def discover(self, emit: Emit) -> None:
        for attempt in itertools.count(1):
            try:
                details = await (self._show(self.model) if self.model else self._pick_model(emit))
                break
            except RequestFailure as failure:
                await self.back_off(failure, attempt, emit)
        self.from_server, self.may_truncate = read_details(details), True
        if not details.get("remote_host") and self.address.host != "ollama.com":
            trained = self.from_server.window
            self.from_server.window = await self._choose_window(details, trained)
            self.refresh_limits()
            if trained and self.limits.window > trained:  # Ollama would quietly use the smaller one.
                self.from_errors.window = trained
        self.refresh_limits()
        self.num_ctx = self.limits.window

    async def _choose_window(self, details: dict[str, Any], trained: int | None) -> int:
        """The Modelfile's, else the variable's, else ours or a larger one that it is loaded with."""
        given = self.config.settings.env.get("OLLAMA_CONTEXT_LENGTH", "").strip()
        window = modelfile_window(details)
        if not window and re.fullmatch(r"[1-9]\d{2,8}", given):
            window = int(given)
        if not window and (trained or 0) > DEFAULT_WINDOW:
            window = max(DEFAULT_WINDOW, await loaded_window(self.fetch, self.address.path, self.model))
        window = window or DEFAULT_WINDOW
        return min(window, trained or window)

    async def _show(self, model: str) -> dict[str, Any]:
        try:
            return await self.fetch(f"{self.address.path}/api/show", {"model": model})
        except RequestFailure as failure:
            if failure.cause in ("not_found", "invalid") and not failure.matches(NO_MODEL):
                return {}  # A gateway that passes on /api/chat alone.
            raise

    async def _pick_model(self, emit: Emit) -> dict[str, Any]:
        """The newest model on the server's own disk that can call tools, or else the newest chat model."""
        found = []
        for name in (await self.models())[:MAX_CANDIDATES]:
            details = await self._show(name)
            capabilities = details.get("capabilities") or ["completion"]
            if "completion" in capabilities and not details.get("remote_host"):
                found.append((name, details))
                if "tools" in capabilities:
                    found.reverse()
                    break
        if not found:
            raise ModelError("Ollama has no model yet. Get one with `ollama pull NAME`.", "not_found")
        self.model, details = found[0]
        emit(Notice(f"Using {self.model} from Ollama. Name another with --model.", remedies=[CHOOSE_MODEL]))
        return details

    async def models(self) -> list[str]:
        return [each["name"] for each in model_entries(await self.fetch(f"{self.address.path}/api/tags"))]

    def encode_message(self, messages: ApiMessages, message: Message) -> None:
        messages += _encode(message)

    def build_body(self, request: Request, messages: ApiMessages, output: int) -> dict[str, Any]:
        system = [{"role": "system", "content": request.system}] if request.system.strip() else []
        tools = request.tools if request.tool_choice == "auto" else []  # There is no tool_choice here.
        options: dict[str, Any] = {"num_ctx": self.num_ctx, "num_predict": output}
        if request.temperature is not None:  # The default penalty on repeats garbles code that is copied.
            options |= {"temperature": request.temperature, "repeat_penalty": 1.0}
        if request.stop:
            options["stop"] = [request.stop]
        return {
            "model": self.model,
            "stream": True,
            "truncate": False,
            "shift": False,
            "options": options,
            "think": self._think("none" if request.schema else self.options.effort),
            "format": request.schema if self.limits.schemas else None,
            "tools": [{"type": "function", "function": tool} for tool in tools] or None,
            "messages": system + messages,
        }

    @property
    def effort(self) -> str | None:
        return None if self.info.thinking in (None, "none") else super().effort

    def _think(self, effort: str | None) -> bool | str | None:
        if effort is None or self.info.thinking in (None, "none"):
            return None
        if "gpt-oss" in self.model:  # It takes a level, and cannot stop thinking.
            return {"none": "low", "minimal": "low", "xhigh": "high", "max": "high"}.get(effort, effort)
        return effort not in ("none", "minimal")

    async def send(self, body: bytes, reader: ReplyReader) -> None:
        try:
            await super().send(body, reader)
        except RequestFailure as failure:
            if not failure.matches("pars(e|ing) tool call"):
                raise
            # A retry would get the same bad call, so the model gets an error result instead.
            part = reader.start("call", name="unreadable")
            part.error = "Not run: the server could not parse this call. Send it again, with valid JSON."
            # "unexpected end of JSON input" ends the error, and is lost where a long one is shortened.
            if failure.matches("unexpected e") or len(str(failure)) > 1900:
                part.error = ARGUMENTS_CUT_OFF
            reader.stop = "tool_use"

    def new_reader(self, emit: Emit) -> ReplyReader:
        return OllamaReader(emit)


def _encode(message: Message) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    entry: dict[str, Any] = {"role": message.role, "content": ""}
    for block in message.content:
        match block:
            case ToolResult(text=text, images=images):
                messages.append(
                    {"role": "tool", "content": text, "tool_name": block.name, "tool_call_id": block.call_id}
                )
                if images:
                    messages[-1]["images"] = [image.data for image in images]
            case Text(text=text):
                entry["content"] += f"\n\n{text}" if entry["content"] else text
            case ToolCall(id=id, name=name, arguments=arguments):
                call = {"id": id, "function": {"name": name, "arguments": arguments}}
                entry.setdefault("tool_calls", []).append(call)
            case Image(data=data):
                entry.setdefault("images", []).append(data)
            case Thinking(text=text):
                entry["thinking"] = text
    return messages or [entry]


class OllamaReader(ReplyReader):
    def feed(self, event: dict[str, Any]) -> None:
        message = event.get("message") or {}
        for kind, key in (("thinking", "thinking"), ("text", "content")):
            if message.get(key):
                self.append(self.single_block(kind), message[key])
        for call in message.get("tool_calls") or ():
            function = call["function"]
            part = self.start("call", str(call.get("id") or ""), str(function.get("name") or ""))
            self.append(part, function.get("arguments") or "{}")
        if event.get("done"):
            self.usage = Usage(read_count(event, "prompt_eval_count"), read_count(event, "eval_count"))
            # Ollama sends a call only once it is whole.
            cut = event.get("done_reason") == "length" and not any(p.kind == "call" for p in self.parts)
            self.stop, self.ended = "max_tokens" if cut else "end", True
            self.progress += 1
