"""A sandbox that is started ahead of the next command, since starting one takes longer than most commands.

Its shell waits for input, and runs one command. It is used only if a new sandbox would be the very same.
"""

import asyncio
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from weebill.core.errors import ToolError
from weebill.system import shell
from weebill.system.process import Process, discard
from weebill.workspace.launch import Launch

MAX_PATHS = 100  # Each is held open.
IDLE_SECONDS = 300
ONE_CORE_DELAY_SECONDS = 0.05  # With no core to spare, a short command has it first.


class _Recipe(NamedTuple):
    """What a sandbox is started from."""

    argv: list[str]
    cwd: Path
    env: dict[str, str]
    paths: list[str]  # All that it mounts, or mounts something on.


class Spares:
    """Keeps at most one spare, like the sandbox of the latest command."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._spare: _Spare | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def take(self, wrapper: list[str], paths: list[str], launch: Launch) -> Process | None:
        """The spare, if it suits this command, which `wrapper` confines. Another is started either way."""
        usual_argv = [*wrapper, *shell.reporting_argv(launch.command, self._env)]
        if launch.argv != usual_argv or launch.pass_fds or len(paths) > MAX_PATHS:
            return None
        if not shell.can_send_later(launch.command, self._env, launch.env):
            return None
        recipe = _Recipe([*usual_argv[:-1], ""], launch.cwd, dict(launch.env), paths)
        process = self._spare.take(recipe) if self._spare else None
        self._spare = _Spare(recipe)
        task = asyncio.create_task(self._spare.keep())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return process

    async def close(self) -> None:
        if self._spare:
            self._spare.over.set()
        await asyncio.gather(*self._tasks)


class _Spare:
    """One waiting sandbox, and what the machine was like when it started."""

    def __init__(self, recipe: _Recipe) -> None:
        self.over = asyncio.Event()  # It has been taken, or is of no more use.
        self._recipe = recipe
        self._process: Process | None = None
        self._held: list[int] = []
        self._state: list[object] = []

    def take(self, recipe: _Recipe) -> Process | None:
        self.over.set()
        process = self._process
        with suppress(OSError):
            alive = process and not (process.exited.is_set() or process.drained.is_set())
            if alive and recipe == self._recipe and self._current_state() == self._state:
                self._process = None
                return process
        return None

    async def keep(self) -> None:
        """Start it, and end it unless it is taken."""
        if len(os.sched_getaffinity(0)) == 1:
            await self._wait(ONE_CORE_DELAY_SECONDS)
        if self.over.is_set():
            return
        argv, cwd, env, paths = self._recipe
        try:
            # If it cannot start, the next command starts its own and reports what is wrong.
            with suppress(OSError, ToolError), ExitStack() as opened:
                for path in paths:
                    self._held.append(os.open(path, os.O_PATH))
                    opened.callback(os.close, self._held[-1])
                self._state = self._current_state()
                self._process = await Process.start(argv, cwd, env, discard, discard, input_later=True)
                await self._wait(IDLE_SECONDS)
        finally:
            if process := self._process:
                self._process = None
                process.send_input(b"")  # The shell exits at that, sooner than by a signal.
                try:
                    await process.wait(1)
                finally:
                    await process.stop()

    async def _wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.over.wait()

    def _current_state(self) -> list[object]:
        """What the argv does not say: which file each path names, and what the machine has mounted.

        Replacing a file ends the mount that hides or protects it. While the old one is held open, no new one
        gets its inode, and its link in /proc tells if it has lost its name. A disk that is mounted later
        would be writable in the spare.
        """
        state: list[object] = [Path("/proc/self/mountinfo").read_bytes()]
        for path, held in zip(self._recipe.paths, self._held, strict=True):
            found = os.stat(path)
            state.append((found.st_dev, found.st_ino, os.readlink(f"/proc/self/fd/{held}")))
        return state
