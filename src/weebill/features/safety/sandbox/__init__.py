"""The sandbox: shell commands that can write only the workspace, and reach nothing else."""

from __future__ import annotations

import asyncio
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from weebill.core.agent import Agent
from weebill.core.effects import Effect, RunsCommand, WritesPath
from weebill.core.events import MAIN, Asked, Event, ModeChanged, ToolEnded, TurnEnded
from weebill.core.hooks import Proceed
from weebill.core.messages import Message, ToolResult
from weebill.core.verdict import Verdict
from weebill.core.views import Line, Span
from weebill.features.safety.sandbox import notes
from weebill.features.safety.sandbox.config import MODES, SandboxConfig
from weebill.host import Check, Flag, Host, Invocation, Reply
from weebill.stages import Gate, Rewrite, Stop
from weebill.tools import names
from weebill.workspace.context import Access, Context
from weebill.workspace.launch import Launch

if TYPE_CHECKING:
    from weebill.features.safety.sandbox.sandbox import Sandbox

FLAGS = [
    Flag(
        "--sandbox",
        "sandbox",
        "confine commands: auto-allow, regular or disabled",
        "MODE",
        choices=tuple(MODES),
    )
]
_HEAD_START = 0.5  # Seconds that start-up has to itself before auto mode tries the sandbox.
_UNSANDBOXED = "Ask the user to rerun outside the sandbox what it blocked"


def setup(host: Host) -> None:
    config = SandboxConfig(host)
    timer: asyncio.TimerHandle | None = None
    refused: list[str] = []  # The calls of this turn that were not run.
    unreported = False  # Whether a call has been made in auto mode since the last summary.

    @cache
    def sandbox() -> Sandbox:
        from weebill.features.safety.sandbox.sandbox import Sandbox

        return Sandbox(host, config)

    def known_broken() -> bool:
        return bool(sandbox.cache_info().currsize) and sandbox().known_broken

    def applies_to(agent: Agent) -> bool:
        return config.enabled or agent.policy.read_only

    def probe_in_background() -> None:
        host.background(sandbox().warn_if_broken())

    @host.on_start.add
    async def warn_if_broken() -> None:
        nonlocal timer
        if config.mode != "disabled":
            await sandbox().warn_if_broken()
        elif config.auto:
            timer = asyncio.get_running_loop().call_later(_HEAD_START, probe_in_background)

    def on_event(event: Event) -> None:
        nonlocal unreported
        if isinstance(event, ModeChanged) and config.auto:
            probe_in_background()
        elif isinstance(event, Asked) and sandbox.cache_info().currsize:
            sandbox().note_question(event.question)
        elif isinstance(event, ToolEnded) and config.auto:
            unreported = True
            if event.result.status == "denied":
                refused.append(event.result.title)
        elif isinstance(event, TurnEnded) and event.agent == MAIN and unreported:
            host.background(summarize())  # A turn that is interrupted or fails has no stop hooks.

    async def summarize() -> None:
        nonlocal unreported
        from weebill.features.safety.sandbox import summary

        unreported = False
        record = (*sandbox().take_record(), refused.copy())
        refused.clear()
        if line := summary.line(await summary.files_changed(host), *record):
            host.notice(line)

    async def summarize_at_stop(agent: Agent, reply: Message) -> None:
        if unreported and agent is host.agent and not agent.inbox:
            await summarize()

    async def share_temp(ctx: Context) -> None:
        if config.auto and (auto := await sandbox().auto()):
            auto.share_temp(ctx)

    @host.workspace.path_rules.add
    def close_credentials(ctx: Context, path: Path, access: Access) -> str | None:
        # Instructions are read before the first request, which must not wait for the sandbox's imports.
        is_instructions = not ctx.call.name and path.suffix == ".md"
        return sandbox().closed_credential(path) if config.auto and not is_instructions else None

    async def judge_effect(ctx: Context, effect: Effect) -> Verdict | None:
        if isinstance(effect, RunsCommand) and applies_to(ctx.agent):
            from weebill.features.safety.sandbox.verdict import judge

            return await judge(sandbox(), ctx, effect)
        undecided = not any(verdict.decision for verdict in ctx.call_verdicts + ctx.effect_verdicts)
        will_ask = undecided and host.bus.attended and not ctx.agent.policy.auto_approve
        if will_ask and isinstance(effect, RunsCommand | WritesPath):
            return Verdict(grants=await sandbox().offer(ctx, effect))
        return None

    async def mark_writable(ctx: Context, effect: Effect) -> None:
        if isinstance(effect, WritesPath) and config.mode == "auto-allow":
            await sandbox().mark_writable(ctx, ctx.files.resolve(effect.path))

    @host.workspace.launchers.add
    async def confine(ctx: Context, launch: Launch) -> None:
        typed_by_user = ctx.author == "user" and not ctx.agent.parent
        if not typed_by_user and (applies_to(ctx.agent) or ctx.sandbox):
            await sandbox().confine(ctx, launch)

    @host.hooks.around_tool.add
    async def prepare_and_explain(ctx: Context, proceed: Proceed) -> ToolResult:
        if config.auto and not ctx.read_only and (auto := await sandbox().auto()):
            await auto.hard_links.separate(ctx)
        if ctx.sandbox != "inside" and sandbox.cache_info().currsize and (network := sandbox().network):
            await network.update_ports()
        result = await proceed()
        if ctx.sandbox:
            result.text += sandbox().hint(ctx, result)
        return result

    @host.hooks.before_model.add
    async def describe_to_model(agent: Agent) -> None:
        if agent.policy.permits(names.BASH) and (config.enabled or "sandbox" in agent.session.told):
            # It does not wait for the probe, which would hold up the first request.
            works = config.enabled and not known_broken()
            agent.tell("sandbox", notes.describe(config) if works else notes.NOT_SANDBOXED)
        network = sandbox().network if sandbox.cache_info().currsize else None
        if network and (lines := network.take_hints(agent)):  # Those of a background job.
            agent.tell("network", " ".join(lines))

    @host.on_close.add
    async def close() -> None:
        if timer:
            timer.cancel()
        if sandbox.cache_info().currsize:
            await sandbox().close()

    @host.hooks.doctor.add
    async def check() -> list[Check]:
        return [await sandbox().check()]

    @host.command(
        "sandbox",
        "Confine shell commands, or show how they are confined",
        hint="[status | mode MODE | allow HOST | exclude|include PATTERN] [--user|--session]",
        choices=("status", "mode", "allow", "exclude", "include", *MODES),
        anytime=True,
    )
    async def sandbox_command(invocation: Invocation) -> Reply | str:
        from weebill.features.safety.sandbox import command

        return await command.run(sandbox(), invocation)

    def segment() -> Line:
        if not config.enabled:
            return []
        if known_broken():
            return [Span("no sandbox", "warn")]
        return [Span("sandbox auto-allow" if config.mode == "auto-allow" else "sandbox", "good")]

    def state() -> str:
        if not config.enabled:
            return "off"
        return "not working; see /sandbox status" if known_broken() else "on"

    host.status.sandbox = state
    host.ui.segments["sandbox"] = segment
    host.bus.subscribe(on_event)
    host.add_parameter(names.BASH, "unsandboxed", bool, _UNSANDBOXED if config.allow_unsandboxed else None)
    host.hooks.rewrite.add(share_temp, Rewrite.PREPARE)
    host.hooks.stop.add(summarize_at_stop, Stop.SUMMARY)
    host.hooks.effect_gate.add(mark_writable, Gate.PREPARE)
    host.hooks.effect_gate.add(judge_effect, Gate.SANDBOX)
