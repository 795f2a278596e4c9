"""What the loop needs from a model."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from msgspec import Struct

from weebill.core.errors import CHOOSE_MODEL, COMPACT, OPEN_SETTINGS, RETRY, WeebillError
from weebill.core.events import Event
from weebill.core.messages import Message, ToolCall

Emit = Callable[[Event], None]
Cause = Literal[
    "auth", "not_found", "quota", "busy", "network", "stalled", "empty",
    "overflow", "signature", "image", "no_tools", "bad_call", "invalid",
]  # fmt: skip
_REMEDIES = {
    "auth": (OPEN_SETTINGS, RETRY),
    "not_found": (CHOOSE_MODEL, OPEN_SETTINGS, RETRY),
    "network": (RETRY, OPEN_SETTINGS),
    "invalid": (RETRY, OPEN_SETTINGS),
    "overflow": (COMPACT, CHOOSE_MODEL),
}


class ModelError(WeebillError):
    """A request failed, after whatever retries the provider makes."""

    def __init__(self, message: str, cause: Cause = "invalid", status: int | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.status = status
        self.remedies = _REMEDIES.get(cause, (RETRY, CHOOSE_MODEL))


class ToolSpec(Struct, frozen=True):
    """A tool as the model is told of it. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class Request(Struct):
    """One request to a model, in a form that belongs to no provider."""

    system: str
    messages: list[Message]
    tools: list[ToolSpec] = []
    tool_choice: Literal["auto", "none"] = "auto"
    max_tokens: int | None = None
    schema: dict[str, Any] | None = None  # Hold the reply's text to this, if `Limits.schemas`.
    temperature: float | None = None  # For small models on local servers; hosted APIs ignore it.
    relay: Callable[[Emit], Emit] | None = None  # Changes what the screen sees of the stream.
    may_be_empty: bool = False  # An empty reply is returned, and not asked for again.
    cache_key: str = ""  # The same for all requests of a session, so that they reach the same cache.
    stop: str = ""  # A local model ends its reply at this text; hosted APIs ignore it.
    # Gets the reply's calls so far, each time that the arguments of one more have streamed.
    on_calls: Callable[[list[ToolCall]], None] | None = None


class Limits(Struct):
    """What a model can take and do."""

    window: int  # Tokens, prompt and reply together.
    output: int
    tools: bool = True
    images: bool = True
    schemas: bool = False
    parameters: float | None = None  # The model's size in billions, where the server tells.
    window_known: bool = True  # False while `window` is only a default.


class Provider(Protocol):
    """A model behind some API."""

    name: str
    model: str
    limits: Limits

    async def prepare(self, emit: Emit) -> None:
        """Learn `limits` from the server, or load the model. Cheap after the first time."""

    async def complete(self, request: Request, emit: Emit) -> Message:
        """Stream deltas to `emit` and return the whole reply, or raise ModelError."""

    async def close(self) -> None: ...
