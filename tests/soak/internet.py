"""The user's proxy, which itself answers for `.test` hosts, and a client for the sandbox's servers."""

import re
import socket
import socketserver
import struct
import time
from contextlib import suppress

from tests.features.safety.sandbox.network.servers import Server

ALLOWED, DENIED, UNKNOWN = "allowed.test", "denied.test", "unknown.test"
BODY_BYTES = 200_000


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class Internet(Server):
    """The path says what becomes of a download. `seen` has the hosts that were asked for."""

    def __init__(self, count):
        super().__init__(_Handler)
        self.count = count


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            head = self.read_head()
            self.server.seen += re.findall(r"\w+\.test", head)
            if head.startswith("CONNECT"):
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                head = self.read_head()
            if found := re.search(r"/(whole|closed|reset|silent|endless) ", head):
                self.answer(found[1])

    def read_head(self):
        return b"".join(iter(lambda: self.rfile.readline().rstrip(b"\r\n"), b"")).decode()

    def answer(self, how):
        if how != "silent":
            self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % BODY_BYTES)
            self.request.sendall(bytes(BODY_BYTES if how == "whole" else BODY_BYTES // 3))
        if how == "endless":
            self.request.recv(1)
            self.server.count("download abandoned")
        elif how != "whole":
            self.server.count("download cut")
        if how == "reset":
            self.rfile.close()
            reset(self.request)


def visit(port, seconds):
    """A connection on which the sandboxed server at this port has begun to send, or None."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            connection = socket.create_connection(("127.0.0.1", port), seconds)
            if connection.recv(1):
                return connection
        time.sleep(0.05)
    return None
