"""A model server behind TLS and a relay that delays its traffic, as if it were far away.

The relay holds each direction's bytes for half a round trip, so TLS's handshake and each request pay for
themselves. It cannot delay the kernel's own handshake. Instead it passes nothing on until a round trip after
the client connected, which is when a real client could first have sent. There is no DNS, loss or slow start.
"""

import asyncio
import contextlib
import ssl
import subprocess
import threading
import time


def make_certificate(path, name="localhost"):
    """Write a key and a self-signed certificate for the name and for 127.0.0.1 into one file."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    names = f"subjectAltName=DNS:{name},IP:127.0.0.1"
    made = subprocess.run([*command.split(), names, "-keyout", "-"], check=True, capture_output=True)
    path.write_bytes(made.stdout)
    return path


class Distant:
    """Use it in a `with`. `history` lists "opened" for each TLS handshake, and "sent" for its first bytes."""

    def __init__(self, server, certificate, round_trip=0.0):
        self.server, self.round_trip = server, round_trip
        self.history = []
        self.accepted = 0  # TCP connections.
        self.refusing = False  # Close each new connection before its handshake.
        self._clients = set()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate)

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()

    def hang_up(self, last_words=b""):
        """Give up the open connections as idle. After `last_words`, they close when the client sends."""

        async def each():
            while self._clients:
                writer = self._clients.pop()
                writer.write(last_words)
                if not last_words:
                    writer.close()

        asyncio.run_coroutine_threadsafe(each(), self._loop).result()

    async def _serve(self, ready):
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        self._loop.set_exception_handler(lambda *_: None)  # Clients leave in the middle of things.
        front = await asyncio.start_server(self._decrypt, "127.0.0.1", ssl=self._tls)
        relay = await asyncio.start_server(self._delay, "127.0.0.1")
        self._front_port = front.sockets[0].getsockname()[1]
        self.url = f"https://127.0.0.1:{relay.sockets[0].getsockname()[1]}"
        ready.set()
        await self._stopped.wait()
        front.close()
        relay.close()

    async def _delay(self, reader, writer):
        self.accepted += 1
        with contextlib.closing(writer):
            if not self.refusing:
                connected = time.monotonic() + self.round_trip
                back, forth = await asyncio.open_connection("127.0.0.1", self._front_port)
                half = self.round_trip / 2
                await asyncio.gather(_copy(reader, forth, half, connected), _copy(back, writer, half))

    async def _decrypt(self, reader, writer):
        self.history.append("opened")
        self._clients.add(writer)
        with contextlib.closing(writer):
            if (first := await reader.read(65_536)) and writer in self._clients:
                self.history.append("sent")
                back, forth = await asyncio.open_connection("127.0.0.1", self.server.port)
                forth.write(first)
                await asyncio.gather(_copy(reader, forth), _copy(back, writer))
        self._clients.discard(writer)


async def _copy(reader, writer, delay=0.0, not_before=0.0):
    """Each piece leaves `delay` after it came, however many are on their way."""
    pieces = asyncio.Queue()

    async def receive():
        with contextlib.suppress(OSError):
            while data := await reader.read(65_536):
                pieces.put_nowait((max(time.monotonic(), not_before) + delay, data))
        pieces.put_nowait((time.monotonic() + delay, b""))

    async def send():
        with contextlib.closing(writer):
            while True:
                due, data = await pieces.get()
                await asyncio.sleep(due - time.monotonic())
                if not data:
                    return
                writer.write(data)

    await asyncio.gather(receive(), send())
