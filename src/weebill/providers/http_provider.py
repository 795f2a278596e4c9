"""What the HTTP API formats share: headers, sending, retries and cost."""

import asyncio
import contextlib
import itertools
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from weebill.core.errors import ConfigError
from weebill.core.events import Notice, Retrying
from weebill.core.messages import Message
from weebill.core.provider import Emit, ModelError, Request
from weebill.core.session import encode
from weebill.providers import catalog, error_messages
from weebill.providers.failures import RequestFailure
from weebill.providers.history import ApiMessages, HistoryEncoder
from weebill.providers.remote_model import MIN_OUTPUT, RemoteModel
from weebill.providers.reply import ReplyReader
from weebill.providers.resolution import ProviderConfig

if TYPE_CHECKING:  # HTTP is loaded at the first request, which commands and the first prompt do not wait for.
    from weebill.providers.transport import Client

STALL_SECONDS, PRIVATE_STALL_SECONDS = 300, 900
FEW_RETRIES = 2  # For what a retry seldom fixes: silence, an empty reply, a server that has never answered.
MAX_DELAY = 30
PLAIN_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")
T = TypeVar("T")
Attempt = Callable[[str, Mapping[str, str]], Awaitable[T]]


class HttpProvider(RemoteModel):
    """The base class of providers that stream replies over HTTP.

    A subclass for an API format sets `route` and implements `encode_message`, `build_body` and `new_reader`.
    It may override `default_headers`, `key_headers`, `accepts_call_id`, `discover`, `models` and `adapt`.
    """

    route = ""  # Appended to the base URL.

    def __init__(self, config: ProviderConfig) -> None:
        super().__init__(config)
        self.headers = {"user-agent": "weebill", "accept-encoding": "identity"}
        own = (self.key_headers(config.key) if config.key else {}) | self.default_headers()
        for name, value in (own | config.endpoint.headers).items():
            if not re.fullmatch(r"[\w-]+:[ -~]*", f"{name}:{value.strip()}", re.ASCII):
                raise ConfigError(
                    f"The header {name!r} has a character that HTTP does not allow. Correct it."
                )
            self.headers[name.lower()] = value.strip()
        self.may_truncate = False  # Whether the server may cut a long prompt silently.
        self.prepared = False

    @cached_property
    def client(self) -> "Client":
        from weebill.providers.transport import Client

        return Client(self.address, self.config.settings.env, self.options.connect_timeout)

    def connect_ahead(self) -> bool:
        """Open a connection for the next request, and send nothing on it. True if one began to open."""
        if self.address.is_loopback and not self.address.tls:  # No wait to save, and it may serve one client.
            return False
        with contextlib.suppress(ConfigError):  # A bad proxy variable, which the request will report.
            return self.client.connect_ahead()
        return False

    @property
    def origin(self) -> str:
        """Stored with each reply, so that thinking and signatures go back only to their own model."""
        return f"{self.config.api_format}:{self.model}"

    def default_headers(self) -> dict[str, str]:
        return {}

    def key_headers(self, key: str) -> dict[str, str]:
        # Azure takes a key in a header of its own, and an Entra token, which is a JWT, as a bearer.
        is_token = (
            self.config.sign_in or key.startswith("eyJ") or key == self.config.endpoint.auth_token.strip()
        )
        if self.name == "azure" and not is_token:
            return {"api-key": key} | ({"x-api-key": key} if self.config.api_format == "anthropic" else {})
        return {"authorization": f"Bearer {key}"}

    async def authorized(self, path: str, body: bytes | None, attempt: Attempt[T]) -> T:
        """Call `attempt(path, headers)` with a current key. If that is refused, once more with a new one."""
        if not self.config.sign_in and "{project}" not in path:
            return await attempt(path, self.headers)
        from weebill.providers import credentials

        return await credentials.authorized(self.config, path, body, self.headers, self.key_headers, attempt)

    def encode_message(self, messages: ApiMessages, message: Message) -> None:
        """Append `message` to `messages` in this API's form."""
        raise NotImplementedError

    def build_body(self, request: Request, messages: ApiMessages, output: int) -> dict[str, Any]:
        """The request's JSON; None fields are dropped. Later requests reuse `messages`: do not edit it."""
        raise NotImplementedError

    def new_reader(self, emit: Emit) -> ReplyReader:
        """The parser for one streamed reply."""
        raise NotImplementedError

    def accepts_call_id(self, id: str, own: bool) -> bool:
        """Whether a tool call's id can be sent as it is. `own` means that this model generated it."""
        return own or bool(PLAIN_ID.fullmatch(id))

    def refresh_limits(self) -> None:
        """Also has the history encoded again, under what is now known."""
        super().refresh_limits()
        self.history = HistoryEncoder(
            self.encode_message, self.origin, self.limits.images, self.accepts_call_id
        )

    async def prepare(self, emit: Emit) -> None:
        if not self.prepared:
            await self.discover(emit)
            self.prepared = True
            self.refresh_limits()
        self._tell_of_effort(emit)

    async def discover(self, emit: Emit) -> None:
        """Fill `from_server` from the server's model listing, unless the catalog knows the model."""
        is_known = catalog.knows(self.base_model, self.name) and not self.config.server_picks_model
        if is_known or self.config.service.cloud:
            return
        from weebill.providers import listing

        for attempt in itertools.count(1):
            try:
                entries = await listing.fetch_entries(self.fetch, self.config, self.address)
                break
            except RequestFailure as failure:
                unreachable = failure.cause == "network" and not failure.retryable
                if not unreachable and not failure.matches("loading model|no connection within"):
                    return  # Many servers have no listing, and any other fault shows at the real request.
                await self.back_off(failure, attempt, emit)
        found = await listing.identify(self.fetch, self.config, self.model, entries, emit)
        self.model, self.from_server, self.may_truncate = found.model, found.info, found.may_truncate
        if not self.model and len(entries) > 1:
            some = ", ".join(entry["id"] for entry in entries[:5])
            raise ModelError(
                f"{self.name} has several models, such as {some}. Name one with --model.", "not_found"
            )

    async def models(self) -> list[str]:
        """The names of the server's models. Raises ModelError."""
        from weebill.providers import listing

        if self.config.service.cloud:
            return []
        return [entry["id"] for entry in await listing.fetch_entries(self.fetch, self.config, self.address)]

    async def fetch(self, path: str, body: Any = None) -> dict[str, Any]:
        """GET a small JSON document, or POST `body` for one. Tried once; raises RequestFailure."""
        from weebill.providers.stream import fetch_json

        data = None if body is None else encode(body)
        return await self.authorized(
            path, data, lambda to, headers: fetch_json(self.client, to, headers, data)
        )

    async def complete(self, request: Request, emit: Emit) -> Message:
        """Send the request. Retry at once if an error showed what to change, or else after a wait."""
        estimate = self.history.update(request)
        size, attempt, empty_replies_cost = estimate + estimate // 8, 0, 0.0
        while True:
            output, reader = self._output_limit(request, size), self.new_reader(emit)
            reader.on_calls = request.on_calls
            fields = self.build_body(request, self.history.encoded, output).items()
            body = {
                key: value for key, value in fields if value is not None and key not in self.rejected_fields
            }
            try:
                if request.tools and not self.limits.tools:
                    raise RequestFailure("it has no tool support", "no_tools")
                await self.send(encode(body), reader)
                reply = self._finish_reply(reader, estimate, emit)
                if reply.stop_reason == "max_tokens":
                    self.affordable = None  # Find out again, as the balance may have been topped up.
                if reply.text or reply.calls or reply.stop_reason != "end" or request.may_be_empty:
                    if reader.usage.cost is not None:
                        reader.usage.cost += empty_replies_cost
                    return reply
                empty_replies_cost += reader.usage.cost or 0
                raise RequestFailure("the reply was empty", "empty", retryable=True)
            except RequestFailure as failure:
                if failure.cause == "overflow":
                    size = max(size, self._learn_window(failure, estimate) + 64)
                    room = self.limits.window - size
                    adjusted = room >= MIN_OUTPUT and self._output_limit(request, size) < output
                elif failure.cause == "quota":
                    adjusted = self._learn_balance(failure, emit)
                else:
                    adjusted = self._learn_capabilities(failure, emit) or (
                        not failure.retryable and self.adapt(failure, body, output)
                    )
                self.refresh_limits()
                self._tell_of_effort(emit)
                if not adjusted:
                    attempt += 1
                    await self.back_off(failure, attempt, emit)
                elif reader.parts:  # The interface must drop what it has shown of this reply.
                    emit(self._retry_event(failure, 1, 1, 0))
            self.history.update(request)

    async def send(self, body: bytes, reader: ReplyReader) -> None:
        from weebill.providers.stream import stream_reply

        usual = PRIVATE_STALL_SECONDS if self.address.is_private else STALL_SECONDS
        address, stall_timeout = self.address, self.options.stall_timeout or usual

        async def attempt(path: str, headers: Mapping[str, str]) -> None:
            await stream_reply(self.client, path, headers, body, reader, stall_timeout)

        try:
            await self.authorized(address.path + self.route, body, attempt)
        except RequestFailure as failure:
            if address.path_as_given is None or failure.status != 404 or failure.matches("model"):
                raise
            # We added the `/v1`, and a few servers have none.
            try:
                await self.authorized(address.path_as_given + self.route, body, attempt)
            except RequestFailure as second:
                raise (failure if second.cause == "not_found" or second.status == 405 else second) from None
            self.address = replace(address, path=address.path_as_given, path_as_given=None)

    def _finish_reply(self, reader: ReplyReader, estimate: int, emit: Emit) -> Message:
        usage = reader.usage
        if not usage.prompt and not usage.output:  # The server reported none, and budgets need a number.
            usage.input, usage.output = estimate, sum(part.size for part in reader.parts) // 4
        if usage.cost is None:
            usage.cost = self.info.cost(usage, "ttl" in (self.cache_mark or ()))
        of_text = estimate - self.history.image_tokens  # A small image takes only a few tokens.
        if self.may_truncate and of_text > 3000 and usage.prompt < of_text / 2:
            self.may_truncate = False
            text = (
                f"Ollama read {usage.prompt:,} tokens of a prompt of about {of_text:,}, and may have cut it."
            )
            emit(Notice(f"{text} Update Ollama, or give --context-window its real window.", "warning"))
        return reader.message(self.origin)

    async def back_off(self, failure: RequestFailure, attempt: int, emit: Emit) -> None:
        """Announce retry number `attempt` and wait for it, or raise if there will be none."""
        retries = self.options.retries
        if failure.cause in ("stalled", "empty") or not self.client.reached:
            retries = min(retries, FEW_RETRIES)
        if not failure.retryable or attempt > retries:
            raise await self.explain(failure) from None
        delay = failure.retry_after
        if delay is None:
            jitter = 1 - os.urandom(1)[0] / 1024
            delay = min(self.options.retry_delay * 2 ** (attempt - 1), MAX_DELAY) * jitter
        emit(self._retry_event(failure, attempt, retries, delay))
        await asyncio.sleep(delay)

    def _retry_event(self, failure: RequestFailure, attempt: int, retries: int, delay: float) -> Retrying:
        text = error_messages.quote(failure, self.config)
        return Retrying(attempt, retries, round(delay, 2), f"{text[:1].upper()}{text[1:]}.", failure.status)

    async def explain(self, failure: RequestFailure) -> ModelError:
        """The error to show to the user for a failure that will not be retried."""
        if failure.cause == "not_found":
            offered = []
            with contextlib.suppress(ModelError):
                offered = await self.models()
            text = error_messages.not_found(failure, self.config, self.address, self.model, offered)
        else:
            text = error_messages.explain(failure, self.config, self.model, self.client.reached)
        return ModelError(text, failure.cause, failure.status)

    async def close(self) -> None:
        if "client" in vars(self):
            self.client.close()
