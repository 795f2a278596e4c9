"""Feedback after edits: a syntax error that an edit brought in, and what `check_command` says."""

from pathlib import Path
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from msgspec import Meta

from weebill.config.settings import Section
from weebill.core.agent import Agent
from weebill.core.hooks import Proceed
from weebill.core.messages import ToolResult
from weebill.core.views import Span
from weebill.host import Host
from weebill.stages import AroundTool, BeforeModel
from weebill.tools import names
from weebill.workspace.context import Context


class CheckSettings(Section):
    check_syntax: bool = True  # Tell the model of a syntax error that its edit brought in.
    check_command: str = ""  # Runs after each reply that edited files. `{files}` stands for them.
    check_timeout: Annotated[float, Meta(gt=0, le=3600)] = 120  # Seconds that `check_command` may take.

    @staticmethod
    def needs_trust(key: str, value: Any) -> bool:
        return key == "check_command" and bool(value)


def setup(host: Host) -> None:
    settings = host.settings.read(CheckSettings)
    unchecked: WeakKeyDictionary[Agent, set[Path]] = WeakKeyDictionary()
    checking: set[Agent] = set()

    async def after_edit(ctx: Context, proceed: Proceed) -> ToolResult:
        result = await proceed()
        inside = {change.path for change in ctx.changes if change.path.is_relative_to(ctx.root)}
        if inside and settings.check_command.strip():
            unchecked.setdefault(ctx.agent, set()).update(inside)
        if settings.check_syntax and ctx.changes:
            from weebill.features.work.checks import syntax

            await syntax.report(ctx, result)
        return result

    async def run_check_command(agent: Agent) -> None:
        """Once a reply, not once an edit: between its edits the code is seldom whole."""
        files = unchecked.pop(agent, None)
        # An agent that may run no command gets none run for it.
        if files and agent.policy.permits(names.BASH) and not agent.policy.read_only:
            from weebill.features.work.checks import command

            checking.add(agent)
            host.ui.refresh("checks")
            try:
                await command.run(agent, settings.check_command, files, settings.check_timeout)
            finally:
                checking.discard(agent)
                host.ui.refresh("checks")

    @host.hooks.session_end.add
    async def forget_edits(why: str) -> None:
        unchecked.pop(host.agent, None)

    host.hooks.around_tool.add(after_edit, AroundTool.CHECKS)
    host.hooks.before_model.add(run_check_command, BeforeModel.CHECKS)
    host.ui.segments["checks"] = lambda: [Span("checking", "dim")] if checking else []
