"""Reading standard input so that the wait can be cancelled, whatever kind of file it is."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import suppress

from weebill.core.errors import WeebillError


async def chunk(size: int = 65536) -> bytes:
    """What one read gives: a line from a terminal, and nothing at the end."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[bytes] = loop.create_future()

    def arrive(data: bytes) -> None:
        if not future.done():
            future.set_result(data)

    def wait() -> None:
        data = b""
        with suppress(OSError):
            data = os.read(0, size)
        with suppress(RuntimeError):  # The program is already ending.
            loop.call_soon_threadsafe(arrive, data)

    # A daemon, since a read that never ends must not hold up the exit.
    threading.Thread(target=wait, daemon=True).start()
    return await future


async def read(limit: int) -> bytes:
    """All of it, or its first `limit` bytes."""
    data = bytearray()
    while len(data) < limit and (more := await chunk(min(1 << 20, limit - len(data)))):
        data += more
    return bytes(data)


async def lines(limit: int) -> AsyncIterator[bytes]:
    """Each line as it arrives, without its end. One of over `limit` bytes is an error."""
    unfinished = bytearray()
    while data := await chunk(1 << 20):
        *ends, rest = data.split(b"\n")
        for end in ends:
            yield bytes(unfinished + end)
            unfinished.clear()
        unfinished += rest
        if len(unfinished) > limit:
            raise WeebillError(f"A line of input is over the limit of {limit:,} bytes.")
    if unfinished:
        yield bytes(unfinished)
