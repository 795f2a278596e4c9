"""Commands in the background: Bash's `background` and `tty`, the Job tool and /jobs."""

from __future__ import annotations

import asyncio
from functools import cache, partial
from typing import TYPE_CHECKING

from weebill.core.agent import Agent
from weebill.core.effects import Effect, RunsCommand
from weebill.core.events import MAIN, Event, TurnEnded
from weebill.core.messages import Message, ToolResult
from weebill.core.tool import Arguments, Proceed
from weebill.core.verdict import Verdict
from weebill.core.views import Code, Line, Plain, Span, View
from weebill.host import Host, Invocation, Reply
from weebill.stages import Gate, Stop
from weebill.tools import names
from weebill.workspace.context import Context

if TYPE_CHECKING:
    from weebill.features.work.jobs.jobs import Jobs


def setup(host: Host) -> None:
    @cache
    def jobs() -> Jobs:
        from weebill.features.work.jobs.jobs import Jobs

        return Jobs(host)

    async def in_background(ctx: Context, proceed: Proceed) -> ToolResult:
        given = ctx.arguments
        if (given.get("background") or given.get("tty")) and given["command"].strip():
            return await jobs().start(ctx, given["command"], given.get("tty", False))
        return await proceed()

    host.add_parameter(names.BASH, "background", bool, "Run on as a Job, with no timeout", in_background)
    host.add_parameter(names.BASH, "tty", bool, "As a Job on a terminal, to type into", in_background)

    @host.hooks.around_tool.add
    async def in_foreground(ctx: Context, proceed: Proceed) -> ToolResult:
        if ctx.tool.name != names.BASH or ctx.arguments.get("background") or ctx.arguments.get("tty"):
            return await proceed()
        from weebill.features.work.jobs import hints

        if ctx.agent.policy.permits(names.JOB) and not host.status.lean():
            ctx.keep_running = partial(jobs().take_over, ctx)
        command = ctx.arguments.get("command", "")
        if ctx.keep_running and (refusal := hints.refusal(command)):
            return refusal
        result = await proceed()
        if ctx.keep_running and not ctx.read_only:
            hints.add(result, command)
        return result

    def typed_commands(given: Arguments) -> list[RunsCommand]:
        from weebill.features.work.jobs import typed_input

        return typed_input.effects(jobs().all.get(given["id"]), given["input"]) if given["input"] else []

    async def judge_typed_command(ctx: Context, effect: Effect) -> Verdict | None:
        if not isinstance(effect, RunsCommand) or ctx.tool.function is not job:
            return None
        from weebill.features.work.jobs import typed_input

        return typed_input.judge(ctx, jobs().all[ctx.arguments["id"]], effect)

    async def job(
        ctx: Context, id: int = 0, wait: int = 0, stop: bool = False, input: str = "", until: str = ""
    ) -> ToolResult:
        """Get a background command's new output, or stop it. Without id, list them.

        wait: Seconds to wait for its end
        input: Type this and Enter. \\n is Enter alone, ^C is Ctrl+C
        until: Wait for output with this regex
        """
        return await jobs().run_tool(ctx, id, wait, stop, input, until)

    # Read-only unless it types, since it reaches nothing but the agent's own jobs.
    host.add_tool(
        job,
        name=names.JOB,
        read_only=True,
        effects=typed_commands,
        parallel=lambda arguments: False,
        preview=_preview_input,
        offered=_can_start,
        title=_title,
        limits_output=True,
    )
    host.hooks.effect_gate.add(judge_typed_command, Gate.SHELL)

    @host.command(
        "jobs",
        "List the background commands, show one's output, or stop them",
        hint="[N] | stop N|all",
        anytime=True,
        choices=("stop",),
    )
    async def jobs_command(invocation: Invocation) -> Reply:
        from weebill.features.work.jobs import command

        return await command.run(jobs(), invocation)

    @host.hooks.before_model.add
    async def tell_of_ended_jobs(agent: Agent) -> None:
        if jobs.cache_info().currsize:
            jobs().tell_of_ended_jobs(agent)

    def segment() -> Line:
        count = len(jobs().running) if jobs.cache_info().currsize else 0
        if not count:
            return []
        return [Span("1 job" if count == 1 else f"{count} jobs", "accent")]

    def wake_for_last_moment(event: Event) -> None:
        """A job that ended during a turn's last request has not been told of."""
        finished = isinstance(event, TurnEnded) and event.agent == MAIN and event.result.outcome == "done"
        if finished and jobs.cache_info().currsize:
            asyncio.get_running_loop().call_soon(jobs().wake_for, list(jobs().all.values()))

    host.ui.segments["jobs"] = segment
    host.bus.subscribe(wake_for_last_moment)
    _end_with_children(host)


def _title(given: Arguments) -> str:
    asked = [f"{key} {given[key]!r}" for key in ("input", "until") if given.get(key)]
    return ", ".join([str(given["id"]), *asked]) if given.get("id") else ""


async def _preview_input(ctx: Context) -> View:
    text = ctx.arguments.get("input", "").rstrip("\n")
    return Code(text) if "\n" in text else Plain("")  # The list of effects shows a single line well.


def _can_start(agent: Agent) -> bool:
    policy = agent.standing_policy
    return policy.permits(names.BASH) and names.BASH not in policy.deny


def _end_with_children(host: Host) -> None:
    async def end_child_commands(agent: Agent, reply: Message) -> None:
        if agent.parent and not agent.inbox:  # Gone before the parent goes on, and with them their ports.
            await host.workspace.end_commands(agent)

    def failed_or_interrupted(event: Event) -> None:
        if isinstance(event, TurnEnded) and event.agent != MAIN:
            for agent in {c.agent for c in host.workspace.commands if c.agent.id == event.agent}:
                host.background(host.workspace.end_commands(agent), wait=True)

    host.hooks.stop.add(end_child_commands, Stop.CLEAN_UP)
    host.bus.subscribe(failed_or_interrupted)
