"""HTTP/1.1 with keep-alive, TLS and proxies: h11 over asyncio's streams.

Not httpx2, nor httpcore2 beneath it, because every run pays for the import: about 150 and 55 ms of CPU
with bytecode cached. h11, the parser that both of them use, takes 10 ms, while the server is at work.
"""

import asyncio
import contextlib
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from weebill.providers.address import Address
from weebill.providers.network_error import NetworkError, describe
from weebill.providers.proxies import Proxy, ProxyError, basic_auth, proxy_for, tunnel
from weebill.providers.tls import tls_context

if TYPE_CHECKING:
    from weebill.providers.response import Response

MAX_IDLE_SECONDS = 90  # A router may forget an older connection without telling either end.
MAX_IDLE_CONNECTIONS = 8


class Connection:
    """One socket."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        self.loop, self.last_used = asyncio.get_running_loop(), 0.0

    async def exchange(self, request: bytes) -> "Response":
        """Send the request, and read the response as far as its headers."""
        # No drain: the loop sends while we read, and so an early refusal of a large body is seen.
        self.writer.write(request)
        from weebill.providers.response import Response

        return await Response.begin(self.reader)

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

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return tls_context(self.env, self.warnings.append)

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
        idle = self._take_idle()
        while True:
            connection, response = idle or await self._connect(proxy), None
            try:
                try:
                    response = await connection.exchange(request)
                except NetworkError:
                    if not idle:
                        raise
                    idle = None  # The server closed it while it was idle.
                    continue
                self.reached = True
                yield response
                return
            finally:
                self._release(connection, response)

    def _take_idle(self) -> Connection | None:
        while self._idle:
            idle = self._idle.pop()
            fresh = time.time() - idle.last_used < MAX_IDLE_SECONDS  # The wall clock, since laptops sleep.
            if fresh and idle.loop is asyncio.get_running_loop() and not idle.reader.at_eof():
                return idle
            idle.close()
        return None

    def _release(self, connection: Connection, response: "Response | None") -> None:
        if response and response.leaves_connection_usable and len(self._idle) < MAX_IDLE_CONNECTIONS:
            connection.last_used = time.time()
            self._idle.append(connection)
        else:
            connection.close()

    async def _connect(self, proxy: Proxy | None) -> Connection:
        first = proxy or self.address
        via = f" (through the proxy {proxy.origin})" if proxy else ""
        try:
            async with asyncio.timeout(self.connect_timeout):
                tls = self._tls if first.tls else None
                reader, writer = await asyncio.open_connection(
                    first.host, first.port, ssl=tls, happy_eyeballs_delay=None if first.is_loopback else 0.25
                )
                try:
                    if proxy and (proxy.socks or self.address.tls):
                        await tunnel(reader, writer, proxy, self.address)
                    if proxy and self.address.tls:
                        await writer.start_tls(self._tls, server_hostname=self.address.host)
                except BaseException:
                    writer.transport.abort()
                    raise
                return Connection(reader, writer)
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
        # What a warning names may be the cause.
        raise NetworkError(". ".join([reason + via, *self.warnings]), permanent)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def _request_head(method: str, target: str, headers: Mapping[str, str]) -> bytes:
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    for line in lines:
        if not (line.isascii() and line.replace("\t", " ").isprintable()):
            name = line.partition(" ")[0].rstrip(":")  # The value may be a key.
            raise NetworkError(f"{name!r} of the request has a line break, or a character beyond ASCII", True)
    return "\r\n".join([*lines, "", ""]).encode()
