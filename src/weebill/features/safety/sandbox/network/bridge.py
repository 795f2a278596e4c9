"""The way into the sandbox's network namespace on Linux.

A socket stays in the namespace where it was made, whichever process holds it. So a small process in there
makes sockets and passes them out, and we listen and connect on them ourselves. Commands cannot see that
process, and no traffic goes through it.
"""

import asyncio
import os
import re
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

from weebill.features.safety.sandbox.network.hosts import parse_address
from weebill.features.safety.sandbox.network.streams import LOOPBACK
from weebill.system.process import Process, discard

ANSWER_SECONDS = 20
_LISTENING = "0A"  # In /proc/net/tcp.


class Bridge:
    """Makes sockets in the namespace, and lists what listens there."""

    def __init__(self, enter_network: list[str], env: dict[str, str]) -> None:
        """`enter_network` is the command that runs another in the namespace."""
        self._enter_network = enter_network
        self._env = env
        self._process: Process | None = None
        self._channel: socket.socket | None = None
        self._starting = asyncio.Lock()
        self._one_request = threading.Lock()

    async def start(self) -> None:
        """Unless it is running."""
        async with self._starting:
            if not self._process or self._process.exited.is_set():
                await self.close()
                await self._start()

    async def make_socket(self, family: socket.AddressFamily) -> socket.socket:
        await self.start()
        return await asyncio.to_thread(self._request, family)

    async def _start(self) -> None:
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(ANSWER_SECONDS)
        script = Path(__file__).with_name("socket_maker.py")
        with theirs:
            kept = theirs.fileno()
            argv = [*self._enter_network, sys.executable, "-I", "-S", str(script), str(kept)]
            self._process = await Process.start(argv, "/", self._env, discard, discard, pass_fds=[kept])

    def _request(self, family: socket.AddressFamily) -> socket.socket:
        assert self._channel
        with self._one_request:
            self._channel.send(bytes([family]))
            answer, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if descriptors:
            os.set_inheritable(descriptors[0], False)
            return socket.socket(fileno=descriptors[0])
        if answer:
            raise OSError(answer[0], os.strerror(answer[0]))
        raise OSError("the bridge's process has ended")

    def socket_counts(self) -> list[str]:
        """A quick sign of whether `listening` may have changed."""
        return re.findall(r"TCP6?: inuse \d+", self._table("sockstat") + self._table("sockstat6"))

    def listening(self) -> dict[int, list[str]]:
        """Each TCP port that something in the namespace listens on, and the addresses to reach it at.

        It takes some milliseconds, since the kernel goes through the whole machine's table.
        """
        ports: dict[int, list[str]] = {}
        for family, table in ((socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6")):
            for line in self._table(table).splitlines()[1:]:
                _, local, _, state, *_ = line.split()
                if state == _LISTENING:
                    address, port = local.split(":")
                    ports.setdefault(int(port, 16), []).append(_address(family, address))
        return ports

    def _table(self, name: str) -> str:
        if self._process and not self._process.exited.is_set():
            with suppress(OSError):  # There may be no IPv6.
                return Path(f"/proc/{self._process.pid}/net/{name}").read_text()
        return ""

    async def close(self) -> None:
        if self._channel:
            self._channel.close()
        if self._process:
            await self._process.wait(1)
            await self._process.stop()


def _address(family: socket.AddressFamily, digits: str) -> str:
    """The kernel prints an address as 32-bit words, in the machine's byte order."""
    words = (int(digits[start : start + 8], 16) for start in range(0, len(digits), 8))
    packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
    if not any(packed):
        return LOOPBACK[family]
    return str(parse_address(socket.inet_ntop(family, packed)))
