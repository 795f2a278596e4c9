"""Every change that a tool makes is journalled, and can be taken back."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from weebill.core.effects import Effect, RunsCommand
from weebill.core.events import Event, RequestStarted
from weebill.core.hooks import Proceed
from weebill.core.messages import ToolResult
from weebill.core.tool import FileChange
from weebill.core.verdict import Verdict
from weebill.features.safety.undo.service import JournalService
from weebill.features.safety.undo.settings import UndoSettings
from weebill.host import Command, Host, Invocation, Reply, Subcommand
from weebill.stages import AroundFileChange, AroundTool, Close, Gate
from weebill.workspace.context import Context

if TYPE_CHECKING:
    from weebill.features.safety.undo.recorder import Recorder

SUBCOMMANDS = [
    Subcommand("changes", "changes", "list the journalled changes to files here"),
    Subcommand("history", "changes"),
    Subcommand("undo", "undo", "take back the last change, or a file's, or the last turn's"),
    Subcommand("redo", "redo", "reverse the last undo"),
]
_COMMANDS = {
    "changes": ("List the changes to files", "[FILE] [--turn] [--all] [--diff]"),
    "diff": ("Show what has been changed", "[FILE] [--turn] [--all]"),
    "undo": ("Take back the last change", "[FILE] [--turn] [--background] [--yes] [--skip|--force]"),
    "redo": ("Reverse the last undo or rewind", "[--yes] [--skip|--force]"),
    "rewind": ("Go back to an earlier prompt", "[N] [both|code|conversation] [--yes] [--skip|--force]"),
}
_HEAD_START = 0.5  # Seconds that the first request has to itself before the first snapshot begins.


def setup(host: Host) -> None:
    settings = host.settings.read(UndoSettings)
    timer: asyncio.TimerHandle | None = None
    recorders: dict[str, Recorder] = {}

    def recorder() -> Recorder:
        """That of the folder which the session works in. A worktree has a journal of its own."""
        if (root := host.agent.granted.roots[0]) not in recorders:
            from weebill.features.safety.undo.recorder import Recorder

            recorders[root] = Recorder(host, settings, root)
        return recorders[root]

    async def around_tool(ctx: Context, proceed: Proceed) -> ToolResult:
        if ctx.read_only or ctx.tool.reports_changes:
            return await proceed()
        return await recorder().compare(ctx, ctx.tool.title(ctx.call.arguments), proceed, is_call=True)

    async def around_change(ctx: Context, proceed: Callable[[str], Awaitable[Any]], title: str) -> Any:
        return await recorder().compare(ctx, title, lambda: proceed(title), is_call=False)

    async def around_file_change(
        ctx: Context, make: Callable[[FileChange], Awaitable[None]], change: FileChange
    ) -> None:
        await recorder().record(ctx, change, lambda: make(change))

    async def judge_effect(ctx: Context, effect: Effect) -> Verdict | None:
        policy = ctx.agent.policy
        if not isinstance(effect, RunsCommand) or policy.auto_approve or policy.read_only:
            return None
        settled = any(verdict.harmless or verdict.decision == "deny" for verdict in ctx.effect_verdicts)
        if settled or ctx.preapproved == ctx.call:
            return None
        return await recorder().judge_command(ctx, effect.command)

    async def follow_session(reason: str) -> None:
        if host.agent.session.last_workspace != str(host.paths.workspace):
            await recorder().follow_session()

    def on_event(event: Event) -> None:
        nonlocal timer
        if not timer and isinstance(event, RequestStarted) and not host.agent.policy.read_only:
            timer = asyncio.get_running_loop().call_later(_HEAD_START, lambda: recorder().prepare())

    async def close() -> None:
        if timer:
            timer.cancel()
        for each in recorders.values():
            await each.close()

    def handler(name: str) -> Callable[[Invocation], Awaitable[Reply]]:
        async def run(call: Invocation) -> Reply:
            from weebill.features.safety.undo import commands

            return await commands.run(name, recorder(), call)

        return run

    host.journal = JournalService(recorder)
    host.hooks.effect_gate.add(judge_effect, Gate.JOURNAL)
    host.hooks.session_start.add(follow_session)
    host.hooks.around_tool.add(around_tool, AroundTool.JOURNAL)
    host.workspace.around_file_change.add(around_file_change, AroundFileChange.JOURNAL)
    host.workspace.around_change.add(around_change, AroundFileChange.JOURNAL)
    host.bus.subscribe(on_event)
    host.on_close.add(close, Close.JOURNAL)
    for name, (about, hint) in _COMMANDS.items():
        host.commands[name] = Command(name, handler(name), about, hint, anytime=name in ("changes", "diff"))
