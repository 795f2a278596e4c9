"""An HTTP server on loopback, inside the host's own event loop."""

import asyncio
import os
import socket
from contextlib import AbstractContextManager, nullcontext, suppress

import uvicorn

from weebill import app
from weebill.core.errors import ConfigError
from weebill.frontends.web import routes
from weebill.frontends.web.guard import Guard
from weebill.frontends.web.sessions import OpenSessions
from weebill.host import Host
from weebill.stages import Close
from weebill.system.browser import open_browser

ADDRESS = "127.0.0.1"
USUAL_PORT = 7433  # A browser keeps the page's theme and layout by port.


class _Uvicorn(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # The command line handles them.


class Server:
    """Listens from the start, answers after `start`, and ends with the host. `options` make more hosts."""

    def __init__(self, host: Host, options: app.Options, port: int | None) -> None:
        self._host = host
        self._socket = _listen(port)
        # Its connections inherit this. Without it, each response's body waits 40 ms behind its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._serving: asyncio.Task[None] | None = None
        self.sessions = OpenSessions(host, options)
        port = self._socket.getsockname()[1]
        self.guard = Guard(routes.build(self.sessions), port)
        self.url = f"http://{ADDRESS}:{port}"
        self.link = f"{self.url}/?token={self.guard.token}"
        config = uvicorn.Config(
            self.guard,
            ws="websockets-sansio",
            ws_max_size=65_536,
            ws_per_message_deflate=False,
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        self._uvicorn = _Uvicorn(config)
        host.on_close.add(self._close, Close.SERVERS)

    async def start(self) -> None:
        self._serving = asyncio.create_task(self._uvicorn.serve([self._socket]))

    def open_browser(self) -> None:
        # Other users can read a command line, so this link works only once.
        open_browser(f"{self.url}/?token={self.guard.one_time_token()}", self._host.settings.child_env())

    async def _close(self) -> None:
        self._uvicorn.should_exit = True
        if self._serving:
            await self._serving
        self._socket.close()
        await self.sessions.shut_down()


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(OSError):
            return socket.create_server((ADDRESS, USUAL_PORT))
    try:
        return socket.create_server((ADDRESS, port or 0))
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise ConfigError(f"Cannot listen on port {port or 0}: {why}. Choose another with --port.") from None
