"""httpx2 with the proxies and certificates that requests to models use. Import it on first use."""

import os
from collections.abc import Callable, Mapping
from typing import Any
from urllib.request import getproxies

import httpx2

from weebill.core.errors import ConfigError
from weebill.providers.address import Address
from weebill.providers.proxies import Proxy, proxy_for
from weebill.providers.tls import tls_context


def web_client(env: Mapping[str, str], warn: Callable[[str], None], **options: Any) -> httpx2.AsyncClient:
    """`options` are those of httpx2.AsyncClient. `warn` hears of a certificate file that cannot be used."""
    if not any(name.lower().endswith("_proxy") for name in (*env, *os.environ)):
        # The proxy in the system's settings, on macOS and Windows.
        env = {**env, **{f"{scheme}_proxy": url for scheme, url in getproxies().items()}}
    return httpx2.AsyncClient(transport=_Router(env, warn), trust_env=False, **options)


async def read_body(response: httpx2.Response, limit: Callable[[bytearray], int] | int) -> bytes:
    """A streamed body, which stops just over the limit if there is more. A function gets the body so far."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > (limit(body) if callable(limit) else limit):
            break
    return bytes(body)


class _Router(httpx2.AsyncBaseTransport):
    """Chooses the proxy for each request, since a redirect or a sign-in may lead to another host."""

    def __init__(self, env: Mapping[str, str], warn: Callable[[str], None]) -> None:
        self._env, self._warn = env, warn
        self._transports: dict[tuple[Proxy | None, bool], httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url, tls = request.url, request.url.scheme == "https"
        address = Address(tls, url.raw_host.decode(), url.port or (443 if tls else 80))
        try:
            proxy = proxy_for(address, self._env)
        except ConfigError as error:
            raise httpx2.ConnectError(str(error)) from None
        if (proxy, tls) not in self._transports:
            self._transports[proxy, tls] = self._new_transport(proxy, tls)
        try:
            return await self._transports[proxy, tls].handle_async_request(request)
        except Exception as error:
            # httpx2 lets the SOCKS library's own errors through.
            if proxy and (isinstance(error, httpx2.ProxyError) or "socksio" in type(error).__module__):
                raise httpx2.ConnectError(f"the proxy {proxy.origin} failed: {error}") from None
            raise

    def _new_transport(self, proxy: Proxy | None, tls: bool) -> httpx2.AsyncHTTPTransport:
        context = tls_context(self._env if tls or (proxy and proxy.tls) else {}, self._warn)
        if proxy is None:
            return httpx2.AsyncHTTPTransport(verify=context)
        user, _, password = proxy.login.partition(":")
        login = (user, password) if proxy.login else None
        through = httpx2.Proxy(proxy.origin, auth=login, ssl_context=context if proxy.tls else None)
        return httpx2.AsyncHTTPTransport(verify=context, proxy=through)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()
