"""Calls that only read begin while the rest of their reply streams. None shows until the reply is logged."""

from __future__ import annotations

import asyncio
from itertools import takewhile
from typing import TYPE_CHECKING

from weebill.core.messages import ToolCall, ToolResult
from weebill.core.tool import ToolContext

if TYPE_CHECKING:
    from weebill.core.agent import Agent


class EarlyCalls:
    """Those of one step. On leaving the `async with`, the ones that were not taken are cancelled."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._started: list[tuple[ToolCall, ToolContext, asyncio.Task[ToolResult]]] = []
        self._tasks: list[asyncio.Task[ToolResult]] = []  # The cancelled ones too.
        self._open = True

    def start(self, streamed: list[ToolCall]) -> None:
        """Gets the reply's calls so far. Only those start that would have run first, side by side."""
        if not self._open or self._has_plugin_hooks():
            return
        self.keep(streamed)  # A hook may make several requests for one step.
        tools = self._agent.tools
        leading = takewhile(lambda call: call.name in tools and tools[call.name].starts_early, streamed)
        for call in self._agent.first_batch(list(leading))[len(self._started) :]:
            ctx = self._agent.context(self._agent, call)
            ctx.hold()
            self._tasks.append(asyncio.create_task(self._agent.execute(ctx)))
            self._started.append((call, ctx, self._tasks[-1]))

    def confirm(self, logged: list[ToolCall]) -> None:
        """The reply is in the log, with these calls."""
        self._open = False
        self.keep(logged)

    def take(self, call: ToolCall) -> tuple[ToolContext, asyncio.Task[ToolResult]] | None:
        return next(((ctx, task) for early, ctx, task in self._started if early.id == call.id), None)

    def keep(self, calls: list[ToolCall]) -> None:
        """Cancel from the first one on that is not at its place in `calls`."""
        same = 0
        for (early, _, _), call in zip(self._started, calls, strict=False):
            if call.error or (call.id, call.name, call.arguments) != (early.id, early.name, early.arguments):
                break
            same += 1
        for _, ctx, task in self._started[same:]:
            ctx.drop()
            task.cancel()
        del self._started[same:]

    def _has_plugin_hooks(self) -> bool:
        """A plugin may take calls out of a reply, or rely on a call being in the log when it hears of it."""
        hooks = self._agent.hooks
        functions = (*hooks.around_model, *hooks.rewrite, *hooks.gate, *hooks.effect_gate, *hooks.around_tool)
        return not all(str(getattr(each, "__module__", "")).startswith("weebill.") for each in functions)

    async def __aenter__(self) -> EarlyCalls:
        return self

    async def __aexit__(self, *error: object) -> None:
        self.confirm([])
        await asyncio.gather(*self._tasks, return_exceptions=True)
