"""What a tool, a direct command or a file explorer gets to reach the machine with."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, TypeVar

from msgspec import Meta

from weebill.config.settings import Section, Settings
from weebill.core.agent import Agent
from weebill.core.hooks import Hook
from weebill.core.messages import ToolCall
from weebill.core.tool import FileChange, ToolContext
from weebill.workspace.files import Files
from weebill.workspace.launch import Launch

if TYPE_CHECKING:
    from weebill.workspace.command import CommandResult, RunningCommand
    from weebill.workspace.output import OverflowFiles
    from weebill.workspace.read_tracker import ContentCache, ReadTracker

Access = Literal["read", "write"]
T = TypeVar("T")
_path = lru_cache(maxsize=64)(Path)  # A call asks for its root a dozen times.


class OutputSettings(Section):
    max_output_bytes: Annotated[int, Meta(ge=1000)] = 10_000_000  # Of the file that holds one long output.


class TempFolder(Protocol):
    """The folder that sandboxed commands have as /tmp."""

    def locate(self, path: Path) -> Path:
        """Where the file is that they know by this absolute path."""

    def shown(self, path: Path) -> Path:
        """The reverse of `locate`."""

    def holds(self, path: Path) -> bool:
        """Whether this resolved path is in it."""


class Workspace:
    """`host.workspace`: what all agents of a run share, and the hooks around files and commands."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # Each names the rule that closes a path, or returns None. Called for every search hit.
        self.path_rules: Hook[Callable[[Context, Path, Access], str | None]] = Hook()
        # May change what `files.write` writes: gets the write to await, the resolved path and the new bytes.
        self.around_write: Hook[
            Callable[[Context, Callable[[Path, bytes], Awaitable[None]], Path, bytes], Awaitable[None]]
        ] = Hook()
        # Around each write, delete and rename through `files`: gets the change to await, and what it will be.
        self.around_file_change: Hook[
            Callable[[Context, Callable[[FileChange], Awaitable[None]], FileChange], Awaitable[None]]
        ] = Hook()
        # Each may change the launch in place, as the sandbox does.
        self.launchers: Hook[Callable[[Context, Launch], Awaitable[None]]] = Hook()
        # Around work that may change files outside any tool call: gets the work to await, and its title.
        self.around_change: Hook[
            Callable[[Context, Callable[[str], Awaitable[Any]], str], Awaitable[Any]]
        ] = Hook()
        self.commands: set[RunningCommand] = set()  # Those that run, or have left something running.
        self._output = settings.read(OutputSettings)

    @cached_property
    def overflow_files(self) -> OverflowFiles:
        from weebill.workspace.output import OverflowFiles

        return OverflowFiles(self.settings.paths, self._output.max_output_bytes)

    @cached_property
    def snapshots(self) -> ContentCache:
        from weebill.workspace.read_tracker import ContentCache

        return ContentCache()

    async def end_commands(self, agent: Agent) -> None:
        """End what the commands of this agent, and of those below it, have left running."""
        await asyncio.gather(*(c.stop() for c in tuple(self.commands) if agent in c.agent.lineage))

    def send_to_background(self) -> bool:
        """Make jobs of the commands that calls are waiting for. False if there is none."""
        sent = [command for command in self.commands if command.send_to_background()]
        return bool(sent)

    async def close(self) -> None:
        """End what commands have left running, and remove the saved output."""
        await asyncio.gather(*(command.stop() for command in tuple(self.commands)))
        if "overflow_files" in vars(self):
            self.overflow_files.close()


class Context(ToolContext):
    """What a tool works with: `files`, `run` for commands, and the `agent` that made the call."""

    def __init__(self, workspace: Workspace, agent: Agent, call: ToolCall) -> None:
        super().__init__(agent, call)
        self.workspace = workspace
        self.author = agent.name  # Who the journal says made a change.
        self.written: list[Path] = []  # What the work in `changing` wrote itself, if it knows.
        self.preapproved: ToolCall | None = None  # Runs unasked if the call is still this one at the gate.
        # Where its commands run. What the gate decided holds even if the mode changes before the launch.
        self.sandbox: Literal["inside", "read-only", "outside"] | None = None
        self.sandbox_writable: set[Path] = set()  # Its paths that a sandboxed command could write unasked.
        self.temp: TempFolder | None = None  # Set if its file tools share /tmp with sandboxed commands.
        # Is offered a command that ran out of time, or that the user sent to the background. If it takes the
        # command over, it returns a line for the model.
        self.keep_running: Callable[[RunningCommand], Awaitable[str | None]] | None = None

    def bind(self) -> None:
        super().bind()
        self.files.declare(self.effects)

    @property
    def root(self) -> Path:
        """This agent's workspace folder."""
        return _path(self.agent.policy.roots[0])

    @property
    def cwd(self) -> Path:
        """Where this agent's next shell command starts."""
        folder = self.agent.session.state.get("cwd")
        return Path(folder) if folder and os.path.isdir(folder) and self.files.inside(folder) else self.root

    @cached_property
    def files(self) -> Files:
        """Reads, writes, deletes and renames files, under the rules and with undo."""
        return Files(self)

    @cached_property
    def seen(self) -> ReadTracker:
        """Which version of each file this agent's model knows."""
        from weebill.workspace.read_tracker import ReadTracker

        return ReadTracker(self)

    def room(self, most: int = 30_000) -> int:
        """Characters that one result may take: `most`, or about a sixth of a small model's window."""
        window = self.agent.provider.limits.window  # 0 where there is no model.
        return min(most, max(1500, window * 3 // 5)) if window else most

    async def changing(self, title: str, work: Callable[[], Awaitable[T]]) -> T:
        """Do work that may change files, such as a formatter's, so that the journal sees it."""
        result: T = await self.workspace.around_change.around(self, lambda title: work())(title)
        return result

    async def run(
        self,
        command: str,
        timeout: float | None = 120,
        *,
        cwd: Path | None = None,
        on_output: Callable[[str], object] | None = None,
    ) -> CommandResult:
        """A shell command, through the launchers and so in the sandbox. It does not ask for approval.

        Without `cwd` it starts in this agent's folder, and a `cd` in it holds for the next one.
        """
        from weebill.workspace.command import run

        return await run(self, command, timeout, cwd, on_output)


def context_for(agent: Agent, call: ToolCall | None = None) -> Context:
    """A context under this agent's rules, for a feature's own work outside the model's calls."""
    ctx = agent.context(agent, call or ToolCall("", "", {}))
    assert isinstance(ctx, Context)
    return ctx
