"""Reading one HTTP response, with h11."""

import asyncio

import h11

from weebill.providers.network_error import NetworkError, describe

# h11 reads a response only after it has seen a request. GET and POST are answered in the same form.
_REQUEST = (h11.Request(method="GET", target="/", headers=[("host", "server")]), h11.EndOfMessage())


class Response:
    """The status and headers, and the body as it arrives. Make one with `begin`."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self._parser = reader, h11.Connection(h11.CLIENT)
        self.status = 0
        self.headers: dict[str, str] = {}
        for event in _REQUEST:
            self._parser.send(event)

    @classmethod
    async def begin(cls, reader: asyncio.StreamReader) -> "Response":
        self = cls(reader)
        while not isinstance(event := await self._next(), h11.Response):
            pass
        self.status = event.status_code
        self.headers = {name.decode(): value.decode("latin-1") for name, value in event.headers}
        return self

    async def _next(self) -> object:
        try:
            while (event := self._parser.next_event()) is h11.NEED_DATA:
                self._parser.receive_data(await self._reader.read(1 << 16))
        except OSError as error:
            raise NetworkError(describe(error)) from None
        except h11.RemoteProtocolError:
            closed = self._parser.trailing_data[1]
            raise NetworkError("the connection was cut" if closed else "the answer is not HTTP") from None
        if isinstance(event, h11.ConnectionClosed):
            raise NetworkError("the connection was cut")
        return event

    async def chunk(self) -> bytes:
        """The next part of the body; empty at its end."""
        event = await self._next()
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    async def read(self, limit: int) -> bytes:
        body = bytearray()
        while len(body) < limit and (chunk := await self.chunk()):
            body += chunk
        return bytes(body)

    @property
    def leaves_connection_usable(self) -> bool:
        """Whether it was read to its end, nothing followed it, and the server keeps the connection."""
        return self._parser.their_state is h11.DONE and not self._parser.trailing_data[0]
