"""The event loop of the command."""

import asyncio
import socket
import sys
import threading
from concurrent.futures import Future
from typing import Any

if sys.platform == "win32":
    from asyncio import ProactorEventLoop as _UsualLoop
else:
    from asyncio import SelectorEventLoop as _UsualLoop


class EventLoop(_UsualLoop):
    """The usual one, but the exit does not wait for a name look-up, which hangs when the network is down."""

    async def getaddrinfo(self, host: Any, port: Any, **options: int) -> Any:
        found: Future[Any] = Future()
        found.set_running_or_notify_cancel()  # So that it still takes a result once nobody waits.

        def look_up() -> None:
            try:
                found.set_result(socket.getaddrinfo(host, port, **options))
            except Exception as error:
                found.set_exception(error)

        threading.Thread(target=look_up, daemon=True).start()
        return await asyncio.wrap_future(found)
