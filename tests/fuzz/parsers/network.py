"""What sandboxed commands send to the proxy. Both of its sides are buffers here: nothing is connected."""

import asyncio
import re
from contextlib import suppress

from tests.fuzz.mutate import chunks
from tests.fuzz.target import as_bytes, target
from weebill.features.safety.sandbox.network import proxy
from weebill.features.safety.sandbox.network.hosts import HostPattern, destination
from weebill.features.safety.sandbox.network.streams import Stream
from weebill.features.safety.sandbox.network.upstream import Route

THEN = "\n--answer--\n"  # Between the client's bytes and the server's.
OK = THEN + "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nKeep-Alive: 5\r\n\r\nhi"
CHUNKED = "Transfer-Encoding: chunked\r\n\r\n2;a=b\r\nhi\r\n0\r\nTrailer: x\r\n\r\n"
REQUESTS = [
    "GET http://allowed.test/a?b=c#d HTTP/1.1\r\nHost: other.test\r\nProxy-Connection: close\r\n\r\n" + OK,
    "HEAD https://user:pw@ALLOWED.test.:8443 HTTP/1.0\r\n\r\n" + OK,
    "GET http://other.test/ HTTP/1.1\r\nHost: allowed.test\r\n\r\n" + OK,
    f"POST http://allowed.test/ HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n{CHUNKED}{OK}",
    "PUT http://allowed.test:81/ HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\nhi"
    f"{THEN}HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 Made\r\n{CHUNKED}",
    "GET http://allowed.test/ HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"
    f"{THEN}HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\n\r\n",
    f"CONNECT allowed.test:443 HTTP/1.1\r\nHost: allowed.test:443\r\n\r\nhello{THEN}hello",
    f"\x05\x01\x00\x05\x01\x00\x03\x0callowed.test\x01\x10hello{THEN}hello",
    f"\x05\x02\x02\x00\x05\x02\x00\x03\x0aother.test\x00\x50{THEN}",
]


class Sent(bytearray):
    """Stands in for a connection's writer."""

    write = bytearray.extend

    async def drain(self):
        pass

    def can_write_eof(self):
        return True

    def close(self):
        pass

    write_eof = close


async def exchange(pieces, answer):
    """The destinations that were asked about, and what the server got."""
    client, server, asked = Stream(asyncio.StreamReader(), Sent()), Stream(asyncio.StreamReader(), Sent()), []
    server.reader.feed_data(answer)
    server.reader.feed_eof()

    async def open_route(target, scheme):
        asked.append((target, scheme))
        if target.host != "allowed.test":
            raise proxy.Refused("not this one")
        return Route(server)

    async def send():
        for piece in pieces:
            client.reader.feed_data(piece)
            await asyncio.sleep(0)
        client.reader.feed_eof()

    sending = asyncio.create_task(send())
    with suppress(OSError, asyncio.IncompleteReadError):  # As the listener does.
        await proxy.serve(client, open_route)
    sending.cancel()
    return asked, bytes(server.writer)


@target(REQUESTS)
def proxy_request(text, rng):
    request, _, answer = as_bytes(text).partition(THEN.encode())
    asked, forwarded = asyncio.run(exchange([request], answer))
    if len(request) < proxy.MAX_HEADER_BYTES:  # Just over the limit, the size of a read decides.
        assert asyncio.run(exchange(chunks(rng, request), answer))[0] == asked, "chunks matter"
    assert len(asked) <= 1
    if forwarded and asked[0][1] != "tunnel":
        head = forwarded.partition(b"\r\n\r\n")[0]
        assert re.findall(rb"(?im)^host: *([^:\r]*)", head) == [b"allowed.test"], "another host was named"


@target(
    ["a.test", "*.a.test:8080", "*", "bücher.test.", "[::1]:80", "127.0.0.0/8", "127.1", "::ffff:127.0.0.1"]
)
def host_pattern(text, rng):
    try:
        pattern = HostPattern.parse(text)
    except ValueError:
        return
    pattern.matches(destination("b.a.test", 8080))
    assert HostPattern.parse(str(pattern)) == pattern, "round trip"
