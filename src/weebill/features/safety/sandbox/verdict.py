"""Whether a command runs in the sandbox or outside it, and whether it asks first."""

from weebill.core.effects import RunsCommand
from weebill.core.verdict import Verdict
from weebill.features.safety.sandbox import exclusions
from weebill.features.safety.sandbox.config import SandboxConfig
from weebill.features.safety.sandbox.sandbox import Sandbox
from weebill.tools import names
from weebill.workspace.context import Context


async def judge(sandbox: Sandbox, ctx: Context, effect: RunsCommand) -> Verdict | None:
    """Call it while the sandbox is on or the agent is read-only. It also sets `ctx.sandbox`."""
    config, read_only = sandbox.config, ctx.agent.policy.read_only
    if problem := await sandbox.problem():
        ctx.sandbox = "outside"
        if config.auto:
            await sandbox.warn_if_broken()
        # For a read-only agent, the gate lets only known readers through.
        if read_only or any(verdict.harmless for verdict in ctx.effect_verdicts):
            return None
        reason = f"It would run with no sandbox: {problem.cause}"
        # Auto mode alone asks as accept-edits does.
        if config.mode == "disabled" or not config.ask_outside:
            return Verdict(None, reason)
        return Verdict("ask", reason, insist=True)
    auto = None if read_only else await sandbox.auto()
    rerun = ctx.tool.name == names.BASH and bool(ctx.arguments.get("unsandboxed"))
    way_out = auto.judge_way_out(ctx, effect.command, rerun) if auto else None
    if verdict := way_out or _judge_unsandboxed(config, ctx, rerun):
        ctx.sandbox = "outside"
        return verdict
    ctx.sandbox = "read-only" if read_only else "inside"
    if auto and (verdict := await auto.judge_git_obstacles(ctx, effect.command)):
        return verdict
    reason = f"It runs in {'a read-only' if read_only else 'the'} sandbox."
    if auto and config.mode != "auto-allow" and (gap := auto.gap_in_undo()):
        return Verdict(None, f"{reason} {gap}")
    if config.auto or config.mode == "auto-allow":
        return Verdict("allow", reason, harmless=read_only)
    return Verdict(None, reason, harmless=read_only, grants=await sandbox.offer(ctx, effect))


def _judge_unsandboxed(config: SandboxConfig, ctx: Context, rerun: bool) -> Verdict | None:
    """The verdict on a command that would run outside the sandbox, or None if it stays inside."""
    read_only = ctx.agent.policy.read_only
    if not read_only and exclusions.covers(config.excluded, ctx):
        reason = "It runs outside the sandbox, since excluded_commands covers it."
        return Verdict("ask" if config.ask_outside else None, reason)
    if not rerun:
        return None
    if read_only:
        return Verdict("deny", "a read-only agent cannot leave the sandbox.")
    if not config.allow_unsandboxed:
        return Verdict("deny", "commands cannot leave the sandbox, since allow_unsandboxed is off.")
    return Verdict("ask", "The model asks to run this outside the sandbox.", insist=True)
