"""Child processes: detached from our terminal, bounded in time and output, and gone when we are."""

from __future__ import annotations

import asyncio
import errno
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from msgspec import Struct

from weebill.core.errors import ToolError
from weebill.system.process_tree import DETACHED, ProcessTree
from weebill.system.storage import uninterrupted

DRAIN_SECONDS = 0.05  # How long to read on after the exit, when something else still holds the pipes.
Sink = Callable[[bytes], object]


def discard(data: bytes) -> None:
    """A sink for output that nobody reads."""


class Process(asyncio.SubprocessProtocol):
    """A child process whose output goes to callbacks. Make one with `start`; always finish with `stop`."""

    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self.sinks = {1: stdout, 2: stderr}
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._open_pipes = {1, 2}
        self._gone = False
        self._stopping: asyncio.Future[Any] | None = None

    @classmethod
    async def start(
        cls,
        argv: Sequence[str],
        cwd: Path | str,
        env: Mapping[str, str],
        stdout: Sink,
        stderr: Sink,
        input: bytes | None = None,
        pass_fds: Sequence[int] = (),
        terminal: int | None = None,  # A descriptor to be its stdout, which the caller reads for itself.
        input_later: bool = False,  # It waits for `send_input`.
    ) -> Process:
        self = cls(stdout, stderr)
        stdin = subprocess.DEVNULL if input is None and not input_later else subprocess.PIPE
        options: dict[str, Any] = {"cwd": cwd, "env": dict(env), "pass_fds": pass_fds, **DETACHED}
        if terminal is not None:
            options["stdout"] = terminal
            self._open_pipes.discard(1)

        async def spawn() -> None:
            await asyncio.get_running_loop().subprocess_exec(lambda: self, *argv, stdin=stdin, **options)

        try:
            await uninterrupted(spawn())
        except asyncio.CancelledError:
            if hasattr(self, "tree"):
                await self.stop()
            raise
        except ValueError as error:
            raise ToolError(f"The command cannot be started: {error}.") from None
        except OSError as error:
            if error.errno == errno.E2BIG:
                raise ToolError("The command is too long to start. Put it in a file and run that.") from None
            raise
        if input is not None:
            self.send_input(input)
        return self

    def send_input(self, data: bytes) -> None:
        """All that it gets."""
        pipe = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        pipe.write(data)
        pipe.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self.pid = self._transport.get_pid()
        self.tree = ProcessTree(self.pid)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        self.sinks[fd](cast(bytes, data))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._open_pipes.discard(fd)
        if not self._open_pipes:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    @property
    def code(self) -> int | None:
        """The exit code, as a shell gives it: 128 plus the number for a signal."""
        code = self._transport.get_returncode()
        return 128 - code if code is not None and code < 0 else code

    @property
    def lingers(self) -> bool:
        """Whether it, or something that it started, may still be running."""
        self._gone = self._gone or (
            self.exited.is_set() and self.drained.is_set() and not self.tree.may_be_alive()
        )
        return not self._gone

    async def wait(self, timeout: float | None = None) -> bool:
        """Until it has exited and its output is in. False if the time ran out."""
        if not await _wait_for(self.exited, timeout):
            return False
        await _wait_for(self.drained, DRAIN_SECONDS)
        return True

    def release(self) -> None:
        """Instead of `stop`, once it has exited: leave its descendants running, and discard their output."""
        self.sinks = dict.fromkeys((1, 2), discard)
        self.tree.release()
        self._stopping = asyncio.ensure_future(self.drained.wait())
        self._stopping.add_done_callback(lambda _: self._transport.close())

    def begin_stop(self) -> asyncio.Future[Any]:
        self._stopping = self._stopping or asyncio.ensure_future(self._stop())
        return self._stopping

    async def stop(self) -> None:
        """End it and all that it started. Quick if they have ended by themselves."""
        await uninterrupted(self.begin_stop())

    async def _stop(self) -> None:
        if self.lingers:
            await asyncio.to_thread(self.tree.terminate)
            await self.wait(1)
        self.tree.forget()
        self._transport.close()


async def _wait_for(event: asyncio.Event, seconds: float | None) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


class ProcessResult(Struct):
    """A finished program's exit code and output."""

    code: int
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    cut: bool = False  # A stream passed the limit, and the program was stopped.

    @property
    def out(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def err(self) -> str:
        return self.stderr.decode(errors="replace")


async def run_program(
    command: Sequence[str] | str,
    cwd: Path | str,
    env: Mapping[str, str],
    *,
    input: bytes | str | None = None,
    timeout: float | None = 60,
    limit: int = 16_000_000,
    leave_running: bool = False,
) -> ProcessResult:
    """Run an argv, or a line for the shell, outside the sandbox. OSError if there is no such program.

    What it leaves running is ended, unless `leave_running`. `limit` is in bytes, for each of its two streams.
    """
    if isinstance(command, str):
        from weebill.system.shell import plain_argv

        command = plain_argv(command, env)
    out, err = bytearray(), bytearray()
    process: Process | None = None

    def sink(kept: bytearray) -> Sink:
        def add(data: bytes) -> None:
            if len(kept) <= limit:
                kept.extend(data)
            elif process:
                process.begin_stop()

        return add

    data = input.encode(errors="replace") if isinstance(input, str) else input
    process = await Process.start(command, cwd, env, sink(out), sink(err), data)
    in_time = False
    try:
        in_time = await process.wait(timeout)
    finally:
        if in_time and leave_running and max(len(out), len(err)) <= limit:
            process.release()
        else:
            await process.stop()
    code = -1 if process.code is None else process.code
    return ProcessResult(
        code, bytes(out[:limit]), bytes(err[:limit]), not in_time, max(len(out), len(err)) > limit
    )


async def run_script(script: Path, cwd: Path, env: Mapping[str, str], **options: Any) -> ProcessResult:
    """`run_program` for one of our own files: unlike a thread, a process can be stopped at any point."""
    # Imports come from beside our package, and never from the folder that it runs in.
    env = {**env, "PYTHONPATH": str(Path(__file__).parents[2])}
    return await run_program([sys.executable, "-P", "-X", "utf8", str(script)], cwd, env, **options)
