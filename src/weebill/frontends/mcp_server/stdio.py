"""Standard input and output, in place of the SDK's own.

Those cannot be cancelled, so a signal would not end the server; and when the input ends they drop the
answers that are still due, so `cat requests | weebill mcp` would write a file and report a failure.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import BinaryIO

import msgspec

from weebill.system import stdin

MAX_MESSAGE = 128_000_000  # Bytes: the largest file that can be allowed, with every byte escaped.
LAST_ANSWER_SECONDS = 10  # A request that the client cancelled never gets one.


class _Envelope(msgspec.Struct):
    """The JSON-RPC fields that pair a response with its request."""

    id: int | str | None = None
    method: str = ""


def _envelope(line: str) -> _Envelope:
    try:
        return msgspec.json.decode(line, type=_Envelope)
    except (ValueError, RecursionError):  # The SDK says what is wrong with it.
        return _Envelope()


class StdioTransport:
    """Yields the client's lines and writes ours. When the input ends, it waits for the open requests."""

    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._unanswered: set[int | str | None] = set()
        self._answered = asyncio.Event()

    async def __aiter__(self) -> AsyncIterator[str]:
        async for data in stdin.lines(MAX_MESSAGE):
            line = data.decode("utf-8-sig", errors="replace")
            if (message := _envelope(line)).method and message.id is not None:
                self._unanswered.add(message.id)
            yield line
        with suppress(TimeoutError):
            while self._unanswered:
                self._answered.clear()
                await asyncio.wait_for(self._answered.wait(), LAST_ANSWER_SECONDS)

    async def write(self, line: str) -> None:
        await asyncio.to_thread(self._output.write, line.encode())
        self._unanswered.discard(_envelope(line).id)
        self._answered.set()

    async def flush(self) -> None:
        await asyncio.to_thread(self._output.flush)
