"""The state of one tool call: its arguments, its effects, the verdicts on it and what it has changed."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, cast

import msgspec

from weebill.core.effects import Effect
from weebill.core.errors import ToolError
from weebill.core.events import ToolOutput
from weebill.core.messages import ToolCall
from weebill.core.verdict import Verdict

if TYPE_CHECKING:
    from weebill.core.agent import Agent
    from weebill.core.tool import Arguments, Tool


_started_by: ContextVar[ToolContext] = ContextVar("started_by")  # Inherited by the tasks that a tool starts.


class FileChange(msgspec.Struct, frozen=True):
    """One change that was made through `ctx.files`."""

    action: Literal["created", "modified", "deleted", "renamed"]
    path: Path  # Absolute. For a rename, the new name.
    before: bytes | None = None  # The old content of a modified file, unless it was very large.
    after: bytes | None = None  # The new content of a created or modified file.
    source: Path | None = None  # For a rename, the old name.


class ToolContext:
    """One call on its way through the gate. A tool gets it by naming a parameter `ctx`."""

    tool: Tool  # Known from `bind` on, as are `arguments` and `effects`.

    def __init__(self, agent: Agent, call: ToolCall) -> None:
        self.agent = agent
        self.call = call
        self.arguments: Arguments = {}  # Checked against the tool's signature.
        self.effects: list[Effect] = []  # Those that were declared, then those allowed while it ran.
        self.stands_for: list[ToolCall] = []  # The calls to other tools whose work it does.
        self.changes: list[FileChange] = []  # What it has changed through `files`, oldest first.
        self.tail = ""  # The end of the output so far, for the model if the call is interrupted.
        # The gate sets the rest.
        self.call_verdicts: list[Verdict] = []  # From the `gate` hooks.
        self.effect_verdicts: list[Verdict] = []  # From the `effect_gate` hooks so far, on one effect.
        self.warnings: dict[Effect, str] = {}  # Why an effect must be asked about, whatever the mode.
        self.read_only = False  # The call can change nothing.
        self.refused = False  # An effect was refused while it ran.
        self._in_function = False
        self._released: asyncio.Event | None = None  # Only while the call is held.
        self._dropped = False
        self._deferred: list[Callable[[], object]] = []

    def hold(self) -> None:
        """The call starts before its reply is in the log, so it must leave no trace until `release`."""
        self._released = asyncio.Event()

    @property
    def held(self) -> bool:
        """Whether it started early, and its reply is not in the log yet."""
        return self._released is not None

    def release(self) -> None:
        if self._released:
            released, self._released = self._released, None
            for action in self._deferred:
                action()
            released.set()

    def drop(self) -> None:
        """Its reply failed. Cancelling the task may not be enough, since a library can swallow that."""
        if self._released:
            self._dropped = True
            self._released.set()

    def once_logged(self, action: Callable[[], object]) -> None:
        """Do this when the call's reply is in the log: now, unless the call started early."""
        if self._released:
            self._deferred.append(action)
        else:
            action()

    async def until_logged(self) -> None:
        """Wait until the call's reply is in the log. If it never gets there, the call is cancelled."""
        if self._released:
            await self._released.wait()
        if self._dropped:
            raise asyncio.CancelledError

    @property
    def running(self) -> bool:
        """Whether the tool's own code is at work, also in a task that outlives it. Hooks do not count."""
        return self._in_function or _started_by.get(None) is self

    @contextmanager
    def run_tool(self) -> Iterator[None]:
        token, self._in_function = _started_by.set(self), True
        try:
            yield
        finally:
            _started_by.reset(token)
            self._in_function = False

    def bind(self) -> None:
        """Look up the call's tool, check its arguments and work out its effects."""
        if self.call.name not in self.agent.tools:
            names = ", ".join(tool.name for tool in self.agent.offered())
            raise ToolError(f"There is no tool named {self.call.name}. The tools are: {names}.")
        self.tool = self.agent.tools[self.call.name]
        self.arguments = self.tool.check(self.call.arguments)
        self.effects = self.tool.effects(self.arguments)
        others = self.tool.stands_for(self.arguments) if self.tool.stands_for else []
        self.stands_for = [ToolCall(self.call.id, name, arguments) for name, arguments in others]

    def parts(self) -> list[Self]:
        """The calls that this one stands for, such as an Edit for each file of a patch."""
        parts = [cast("Self", self.agent.context(self.agent, call)) for call in self.stands_for]
        for part in parts:
            part.bind()
        return parts

    def progress(self, text: str) -> None:
        """Show live output."""
        self.tail = (self.tail + text[-4000:])[-4000:]
        self.once_logged(lambda: self.agent.emit(ToolOutput(self.call.id, text)))
