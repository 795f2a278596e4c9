"""One shell command of an agent's, from its launch until all that it started is gone."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from weebill.system.process import Process
from weebill.system.shell import UNATTENDED, Reports, reporting_argv, reporting_input
from weebill.workspace.launch import Launch
from weebill.workspace.output import BoundedOutput, clean

if TYPE_CHECKING:
    from weebill.workspace.context import Context

RUNAWAY_FACTOR = 50  # A command that prints this many times `max_output_bytes` is stopped.
POLL_SECONDS = 2  # Between looks at what a command left running with its output sent elsewhere.
MIN_WAIT_SECONDS = 0.05  # Or a timeout that is paused just short of its end would spin.
LIVE_SECONDS, LIVE_CHARACTERS = 0.05, 8000  # A screen gets at most this much, this often.


class CommandResult(Struct):
    """What `ctx.run` gives: a finished command's exit code and output."""

    code: int
    output: str  # Both streams, cleaned. If long: the head, the tail and the name of a file with the rest.
    timed_out: bool = False
    notes: list[str] = []  # Why it was stopped, what it left running, a change of folder.
    in_background: bool = False  # It has not ended, but goes on as a job.

    @property
    def text(self) -> str:
        """All of it, for a model."""
        ending = [f"Exit code {self.code}"] if self.code and not self.timed_out else []
        return "\n".join(filter(None, [self.output.rstrip("\n"), *ending, *self.notes])) or "(no output)"


class Terminal(Protocol):
    """A terminal for one command to run on."""

    env: dict[str, str]  # In place of the variables that say that nobody is there.

    def open(self, command: RunningCommand) -> int:
        """The descriptor for the command. It lasts until the cleanups of the command's launch."""

    def flush(self) -> None:
        """Add all that it has printed so far to the command's output."""


class RunningCommand:
    """A started command: its process, its bounded output, and the cleanup when it is gone."""

    process: Process

    def __init__(
        self,
        ctx: Context,
        launch: Launch,
        on_output: Callable[[str], object] | None,
        terminal: Terminal | None = None,
    ) -> None:
        self.workspace = ctx.workspace
        self.agent = ctx.agent
        self.launch = launch
        self.terminal = terminal
        self.output = BoundedOutput(ctx.workspace.overflow_files)
        self.reports = Reports()
        self.runaway_message = ""  # Set to a sentence if it was stopped for printing too much.
        self.on_output = on_output
        self.on_text: Callable[[str], object] | None = None  # Gets all output at once, and not cleaned.
        self.finished = asyncio.Event()  # Set once it and all that it started are gone.
        self.can_go_to_background = False  # A call is waiting for it, and could do without.
        self.sent_to_background = False
        self._waiting: asyncio.Timeout | None = None
        self._detached = False
        self._received = 0  # Bytes.
        self._unshown = ""
        self._throttle: asyncio.TimerHandle | None = None
        self._reaper: asyncio.Task[None] | None = None

    @property
    def final_cwd(self) -> str | None:
        """Where it ended."""
        return self.reports.folder

    @classmethod
    async def start(
        cls,
        ctx: Context,
        command: str,
        cwd: Path,
        on_output: Callable[[str], object] | None = None,
        terminal: Terminal | None = None,
    ) -> RunningCommand:
        env = ctx.workspace.settings.child_env() | (terminal.env if terminal else UNATTENDED)
        env["PWD"] = str(cwd)
        launch = Launch(command, reporting_argv(command, env, terminal is not None), cwd, env)
        self = cls(ctx, launch, on_output, terminal)
        try:
            for launcher in ctx.workspace.launchers:
                await launcher(ctx, launch)
            self.process = await self._start_process()
        except BaseException:
            self._clean_up()
            raise
        ctx.workspace.commands.add(self)
        return self

    async def _start_process(self) -> Process:
        launch = self.launch
        if launch.take_spare and (spare := launch.take_spare(launch)):
            spare.sinks = {1: self.receive, 2: self._on_stderr}
            spare.send_input(reporting_input(launch.prelude, launch.command))
            return spare
        return await Process.start(
            launch.argv,
            launch.cwd,
            launch.env,
            self.receive,
            self._on_stderr,
            reporting_input(launch.prelude),
            launch.pass_fds,
            self.terminal.open(self) if self.terminal else None,
        )

    def receive(self, data: bytes) -> None:
        """Take output."""
        if not self._detached:
            self.count(len(data), self.output.feed(data))

    def count(self, size: int, text: str) -> None:
        """Note this many bytes of output, which a terminal adds to `output` in its own time."""
        self._received += size
        limit = RUNAWAY_FACTOR * self.workspace.overflow_files.cap
        if self._received > limit and not self.runaway_message and hasattr(self, "process"):
            self.runaway_message = f"Stopped for printing more than {limit:,} bytes."
            self.process.begin_stop()
        if self.on_text:
            self.on_text(text)
        if self.on_output:
            self._unshown = (self._unshown + text[-LIVE_CHARACTERS:])[-LIVE_CHARACTERS:]
            if not self._throttle:
                self._show_progress()

    def _on_stderr(self, data: bytes) -> None:
        """The shell's own stderr: its reports, and errors of the sandbox or PowerShell."""
        if text := self.reports.feed(data):
            self.receive(text)

    def _show_progress(self) -> None:
        text = self._unshown
        self._unshown = ""
        self._throttle = None
        if text and self.on_output:
            redrawn = "\r" in text.partition("\n")[0].removesuffix("\r") or text == "\r"
            self.on_output("\n" + clean(text) if redrawn else clean(text))
            self._throttle = asyncio.get_running_loop().call_later(LIVE_SECONDS, self._show_progress)

    async def wait(self, timeout: float | None) -> bool:
        """Until the shell has exited. False if the time ran out, or it was sent to the background."""
        try:
            async with asyncio.timeout(None) as self._waiting:
                return await self._wait(timeout)
        except TimeoutError:
            return self.process.exited.is_set()
        finally:
            self._waiting = None

    async def _wait(self, timeout: float | None) -> bool:
        if timeout is None:
            return await self.process.wait(timeout)
        deadline = time.monotonic() + timeout
        while (left := deadline + self.launch.user_wait.seconds() - time.monotonic()) > 0:
            if await self.process.wait(max(left, MIN_WAIT_SECONDS)):
                return True
        return False

    def send_to_background(self) -> bool:
        """End the wait of the call that started it. False if there is none."""
        if not (self.can_go_to_background and self._waiting) or self.sent_to_background:
            return False
        self.sent_to_background = True
        self._waiting.reschedule(0)
        return True

    def detach(self) -> None:
        """Take no more output. It is still read, so that what goes on printing does not block."""
        if self.terminal and not self._detached:
            self.terminal.flush()
        self._show_progress()
        if self._throttle:
            self._throttle.cancel()
        self.on_output = None
        self._detached = True
        self.output.close()

    async def survivors(self) -> dict[int, str]:
        """Once the shell has exited: what it left running. That ends with the agent at the latest."""
        remaining = await asyncio.to_thread(self.process.tree.survivors) if self.process.lingers else {}
        if remaining and not self.finished.is_set():
            self._reaper = asyncio.create_task(self._reap())
        else:
            await self.stop()
        return remaining

    async def _reap(self) -> None:
        """Forget the command once the last of its processes has ended, since its id may then be reused."""
        while True:
            if self.process.drained.is_set():
                await asyncio.sleep(POLL_SECONDS)
            await self.process.drained.wait()
            if not await asyncio.to_thread(self.process.tree.members):
                self._reaper = None
                return await self.stop()

    async def stop(self) -> None:
        if self._reaper:
            self._reaper.cancel()
        try:
            await self.process.stop()
        finally:
            self.detach()
            self.workspace.commands.discard(self)
            self.finished.set()
            self._clean_up()

    def _clean_up(self) -> None:
        while self.launch.cleanups:
            self.launch.cleanups.pop()()


async def run(
    ctx: Context,
    line: str,
    timeout: float | None,
    cwd: Path | None,
    on_output: Callable[[str], object] | None,
    terminal: Terminal | None = None,
) -> CommandResult:
    start = cwd or ctx.cwd
    command = await RunningCommand.start(ctx, line, start, on_output, terminal)
    command.can_go_to_background = ctx.keep_running is not None
    notes = command.launch.notes
    try:
        in_time = await command.wait(timeout)
        command.can_go_to_background = False
        if not in_time and ctx.keep_running:
            if note := await ctx.keep_running(command):
                command.on_output = None
                output = command.output.take(ctx.room() - 400)
                return CommandResult(0, output, notes=[*notes, note], in_background=True)
            in_time = await command.wait(0.1) if command.process.exited.is_set() else False
        if not in_time or command.runaway_message:
            await command.stop()
            stopped = f"Timed out after {timeout:g} s and was stopped." if timeout else "It was stopped."
            notes.append(command.runaway_message or stopped)
        else:
            command.detach()
            if command.process.code and command.launch.user_wait.active:
                # pip gives up after two minutes. The question must still be there when the user is back.
                await command.launch.user_wait.until_over()
                notes.append("It gave up while the user was being asked. Unless they refused, run it again.")
            if remaining := await command.survivors():
                names = ", ".join(f"{clean(name)} (pid {pid})" for pid, name in list(remaining.items())[:10])
                notes.append(f"Still running, with further output discarded: {names}.")
    except BaseException:
        await command.stop()
        ctx.tail = command.output.text(ctx.room(4000))
        raise
    if cwd is None and in_time and command.final_cwd:
        for on_reports in command.launch.on_reports:
            notes += on_reports(command.reports.values)
        if Path(command.final_cwd) != start:
            notes.append(_carry_over_cwd(ctx, Path(command.final_cwd)))
    code = -1 if command.process.code is None else command.process.code
    return CommandResult(code, command.output.text(ctx.room() - 400), not in_time, notes)


def _carry_over_cwd(ctx: Context, folder: Path) -> str:
    """Carry a command's last folder over to the next, and say so."""
    inside = ctx.files.inside(folder)
    ctx.agent.session.set("cwd", str(folder if inside else ctx.root))
    where = ctx.files.shown(folder) if inside and folder != ctx.root else "the workspace"
    return f"The next command starts in {where}{'' if inside else ', since this one ended outside'}."
