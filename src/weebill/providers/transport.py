"""HTTP/1.1 with keep-alive, TLS and proxies: h11 over asyncio's streams.

Not httpx2, nor httpcore2 beneath it, because every run pays for the import: about 150 and 55 ms of CPU
with bytecode cached. h11, the parser that both of them use, takes 10 ms, while the server is at work.
"""

import asyncio
import contextlib
import math
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from weebill.providers.address import Address
from weebill.providers.network_error import NetworkError, describe
from weebill.providers.proxies import ProxyError, basic_auth, proxy_for, tunnel
from weebill.providers.tls import tls_context

if TYPE_CHECKING:
    from weebill.providers.response import Response

MAX_IDLE_SECONDS = 90  # A router may forget an older connection without telling either end.
MAX_IDLE_CONNECTIONS = 8
AHEAD_GAP_SECONDS = 1  # Between two connections that no request has asked for yet.


class Connection:
    """One socket."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.loop, self.last_used = asyncio.get_running_loop(), time.time()
        self.was_idle = False

    async def exchange(self, request: bytes) -> "Response":
        """Send the request, and read the response as far as its headers."""
        # No drain: the loop sends while we read, and so an early refusal of a large body is seen.
        self.writer.write(request)
        from weebill.providers.response import Response

        try:
            return await Response.begin(self.reader)
        except BaseException:
            self.close()
            raise

    @property
    def reusable(self) -> bool:
        fresh = time.time() - self.last_used < MAX_IDLE_SECONDS  # The wall clock, since laptops sleep.
        closed = self.reader.at_eof() or self.writer.is_closing()
        return fresh and not closed and self.loop is asyncio.get_running_loop()

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):  # Its loop is gone.
            self.writer.transport.abort()


class Client:
    """An HTTP client with a connection pool for one address. It follows no redirect, so keys stay there."""

    def __init__(self, address: Address, env: Mapping[str, str], connect_timeout: float) -> None:
        self.address, self.env, self.connect_timeout = address, env, connect_timeout
        self.proxy = proxy_for(address, env)
        self.reached = False  # Whether the server has ever answered.
        self._idle: list[Connection] = []
        self.warnings: list[str] = []  # For the user. Whoever shows one removes it.
        self._longest_connect = 2 * connect_timeout
        self._requests = 0  # Under way.
        self._opening: asyncio.Task[None] | None = None  # See `connect_ahead`.
        self._next_ahead = 0.0

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return tls_context(self.env, self.warnings.append)

    def connect_ahead(self) -> bool:
        """Begin to open a connection for the next request, unless there is one. True if it began."""
        opening = self._opening and not self._opening.done()
        if opening or self._requests or time.monotonic() < self._next_ahead:
            return False
        if any(idle.reusable for idle in self._idle):
            return False
        self.close()
        self._opening = asyncio.create_task(self._open_ahead())
        return True

    async def _open_ahead(self) -> None:
        try:
            async with asyncio.timeout(self.connect_timeout):
                self._idle.append(await self._open())
            self._next_ahead = time.monotonic() + AHEAD_GAP_SECONDS
        except (OSError, UnicodeError):  # The request will meet the fault itself, and report it.
            self._next_ahead = math.inf  # Until one succeeds: a proxy may count failed logins.

    @contextlib.asynccontextmanager
    async def request(
        self, path: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> AsyncIterator["Response"]:
        """GET, or POST with a body. The connection is kept if the response is read to its end."""
        address, proxy = self.address, self.proxy
        target = path
        if address.query:
            target += ("&" if "?" in path else "?") + address.query
        headers = {"host": address.netloc, **basic_auth("authorization", address), **headers}
        if body is not None:
            headers |= {"content-type": "application/json", "content-length": str(len(body))}
        if proxy and not proxy.socks and not address.tls:
            target, headers = address.origin + target, headers | basic_auth("proxy-authorization", proxy)
        request = _request_head("GET" if body is None else "POST", target, headers) + (body or b"")
        self._requests += 1
        try:
            connection, response = await self._send(request)
            self.reached, self._next_ahead = True, 0.0
            try:
                yield response
            finally:
                self._release(connection, response)
        finally:
            self._requests -= 1

    async def _send(self, request: bytes) -> tuple[Connection, "Response"]:
        connection = await self._connect(reuse=True)
        if connection.was_idle:
            with contextlib.suppress(NetworkError):  # The server closed it meanwhile. Some say so with a 408.
                if (response := await connection.exchange(request)).status != 408:
                    return connection, response
            connection.close()
            connection = await self._connect(reuse=False)
        return connection, await connection.exchange(request)

    def _take_idle(self) -> Connection | None:
        while self._idle:
            idle = self._idle.pop()
            if idle.reusable:
                idle.was_idle = True
                return idle
            idle.close()
        return None

    def _release(self, connection: Connection, response: "Response") -> None:
        if response.leaves_connection_usable and len(self._idle) < MAX_IDLE_CONNECTIONS:
            connection.last_used = time.time()
            self._idle.append(connection)
        else:
            connection.close()

    async def _open(self) -> Connection:
        address, proxy = self.address, self.proxy
        first = proxy or address
        if first.tls or address.tls:  # The authorities load while TCP's handshake is under way.
            tls = asyncio.create_task(asyncio.to_thread(lambda: self._tls))
        reader, writer = await asyncio.open_connection(
            first.host, first.port, happy_eyeballs_delay=None if first.is_loopback else 0.25
        )
        try:
            if proxy and proxy.tls:
                await writer.start_tls(await tls, server_hostname=proxy.host)
            if proxy and (proxy.socks or address.tls):
                await tunnel(reader, writer, proxy, address)
            if address.tls:
                await writer.start_tls(await tls, server_hostname=address.host)
        except BaseException:
            writer.transport.abort()
            raise
        return Connection(reader, writer)

    async def _connect(self, reuse: bool) -> Connection:
        try:
            async with asyncio.timeout(self.connect_timeout):
                if reuse and self._opening and not self._opening.done():  # It has a head start.
                    await asyncio.wait([self._opening])
                return (self._take_idle() if reuse else None) or await self._open()
        except TimeoutError:
            reason, permanent = f"no connection within {self.connect_timeout:g} s", False
            self.connect_timeout = self._longest_connect  # The network may be slow rather than down.
        except ProxyError as error:
            raise NetworkError(str(error), error.permanent) from None
        except ssl.SSLCertVerificationError as error:
            detail = getattr(error, "verify_message", "") or error
            reason = f"its certificate is not trusted ({detail}); SSL_CERT_FILE names a private authority"
            permanent = True
        except ssl.SSLError as error:
            reason, permanent = f"TLS failed ({error.reason}); it may speak plain http", not self.reached
        except (OSError, UnicodeError) as error:
            reason, permanent = describe(error), False
        via = f" (through the proxy {self.proxy.origin})" if self.proxy else ""
        # What a warning names may be the cause.
        raise NetworkError(". ".join([reason + via, *self.warnings]), permanent)

    def close(self) -> None:
        if self._opening:
            with contextlib.suppress(RuntimeError):  # Its loop is gone.
                self._opening.cancel()
        while self._idle:
            self._idle.pop().close()


def _request_head(method: str, target: str, headers: Mapping[str, str]) -> bytes:
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    for line in lines:
        if not (line.isascii() and line.replace("\t", " ").isprintable()):
            name = line.partition(" ")[0].rstrip(":")  # The value may be a key.
            raise NetworkError(f"{name!r} of the request has a line break, or a character beyond ASCII", True)
    return "\r\n".join([*lines, "", ""]).encode()
