"""One attempt at a request, with a stall timeout that keep-alive pings extend, but not for ever."""

import asyncio
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from weebill.core.events import Notice
from weebill.providers.event_parser import MAX_EVENT_BYTES, EventParser
from weebill.providers.failures import RequestFailure, from_response
from weebill.providers.network_error import NetworkError
from weebill.providers.reply import ReplyReader
from weebill.providers.transport import Client

if TYPE_CHECKING:
    from weebill.providers.response import Response

MAX_ERROR_BYTES = 64_000
USAGE_SECONDS = 5  # How long to wait for the usage event once the reply is complete.
DRAIN_SECONDS = 0.2  # How long to wait for the end of the body, so that the connection can be reused.
FETCH_SECONDS = 10
BURST_SECONDS = 0.01  # Chunks that come closer together than this move the timers only once.
PING_FACTOR = 4  # While only pings come, the wait is this many times the stall timeout.


async def fetch_json(
    client: Client, path: str, headers: Mapping[str, str], body: bytes | None, seconds: float = FETCH_SECONDS
) -> dict[str, Any]:
    """A small JSON answer, such as a list of models. Raises RequestFailure."""
    seconds = max(seconds, client.connect_timeout + 1)
    try:
        async with asyncio.timeout(seconds), client.request(path, headers, body) as response:
            await _raise_for_status(response)
            answer = json.loads(await response.read(MAX_EVENT_BYTES))
    except NetworkError as error:
        raise RequestFailure(str(error), "network", retryable=not error.permanent) from None
    except TimeoutError:
        raise RequestFailure(f"no answer within {seconds:g} s", "network", retryable=True) from None
    except (ValueError, RecursionError):
        raise RequestFailure("its answer is not JSON", "not_found") from None
    return answer if isinstance(answer, dict) else {"data": answer}


class _StallWatch:
    """Times out when the server is silent, or when it sends nothing but pings for much longer."""

    def __init__(self, reader: ReplyReader, seconds: float) -> None:
        self._reader, self._seconds, self._loop = reader, seconds, asyncio.get_running_loop()
        self._progress, self._progressed_at = reader.progress, self._loop.time()
        self.waited = seconds  # How long the model will have been silent when the timer runs out.
        self.timer = asyncio.timeout(seconds)
        self._patience = min(seconds / 2, max(30, seconds / 10))
        self.reminder = self._loop.call_later(self._patience, self._remind, self._patience, seconds)
        self._pinged = False  # Since the last progress.

    def _remind(self, waited: float, limit: float) -> None:
        self._reader.emit(Notice(f"Nothing from the model for {waited:g} s. Waiting up to {limit:g} s."))

    def heard(self) -> None:
        """Call after each chunk has been fed to the reader."""
        now, seconds, reader = self._loop.time(), self._seconds, self._reader
        if now - self._progressed_at < BURST_SECONDS and not (reader.stop or self._pinged):
            self._progress = reader.progress
        elif reader.progress != self._progress:
            self._progress, self._progressed_at, self._pinged = reader.progress, now, False
            self.waited = seconds
            self.reminder.cancel()
            if reader.stop:
                self.timer.reschedule(now + (DRAIN_SECONDS if reader.ended else USAGE_SECONDS))
            else:
                self.timer.reschedule(now + seconds)
                self.reminder = self._loop.call_later(self._patience, self._remind, self._patience, seconds)
        elif not reader.stop:
            longest = seconds * PING_FACTOR
            self.waited = round(min(now - self._progressed_at + seconds, longest), 1)
            self.timer.reschedule(min(now + seconds, self._progressed_at + longest))
            if not self._pinged:  # The server is there, so there is no cause for worry yet.
                self._pinged = True
                self.reminder.cancel()
                self.reminder = self._loop.call_at(
                    self._progressed_at + seconds, self._remind, seconds, longest
                )


async def stream_reply(
    client: Client,
    path: str,
    headers: Mapping[str, str],
    body: bytes,
    reader: ReplyReader,
    stall_timeout: float,
) -> None:
    """Returns once `reader` holds a whole reply. Raises RequestFailure."""
    watch = _StallWatch(reader, stall_timeout)
    try:
        async with watch.timer, client.request(path, headers, body) as response:
            await _raise_for_status(response)
            events = EventParser(reader)
            while chunk := await response.chunk():
                events.add(chunk)
                watch.heard()
            events.end()
        failure = RequestFailure("the reply broke off", "network", retryable=True)
        if "html" in response.headers.get("content-type", "") and not reader.progress:
            failure = RequestFailure("it sent a web page", "not_found")
    except TimeoutError:
        failure = RequestFailure(f"the model sent nothing for {watch.waited:g} s", "stalled", retryable=True)
    except NetworkError as error:
        failure = RequestFailure(str(error), "network", retryable=not error.permanent)
    finally:
        watch.reminder.cancel()
        while client.warnings:
            reader.emit(Notice(client.warnings.pop(0), "warning"))
    if not reader.stop:
        raise failure


async def _raise_for_status(response: "Response") -> None:
    if response.status >= 300:
        raise from_response(response.status, response.headers, await response.read(MAX_ERROR_BYTES))
