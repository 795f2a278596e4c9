"""The one way from a tool call to its result: rewrite, check, judge, ask if need be, and run."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from msgspec import json

from weebill.core.effects import Effect, FetchesUrl, ReadsPath
from weebill.core.errors import Halt, ToolError, WeebillError
from weebill.core.events import Option, Question, ToolStarted
from weebill.core.messages import ToolResult, user
from weebill.core.tool import ToolContext
from weebill.core.verdict import Grant as Grant
from weebill.core.verdict import Revision, combine, weigh
from weebill.core.verdict import Verdict as Verdict
from weebill.core.views import Code, Plain, View

USER_ADDED = " They added: "  # In a refusal, what follows is the user's own words.
Preview = Callable[[], Awaitable[list[View]]]
GateHook = Callable[[Any], Awaitable[Verdict | None]]


class EffectRefused(ToolError):
    """A running tool was refused an effect that it had not declared."""


async def execute(ctx: ToolContext, starting: Callable[[], object] = lambda: None) -> ToolResult:
    """Judge the call and run it. Only Halt, cancellation and a failure of `starting` are raised."""
    call = ctx.call
    result = await refusal(ctx)
    title = ctx.tool.title(ctx.call.arguments) if hasattr(ctx, "tool") else ctx.call.name
    if result is None:
        if not (ctx.tool.starts_early and ctx.read_only):  # A hook may have put another call in its place.
            await ctx.until_logged()
        ctx.once_logged(starting)
        ctx.once_logged(lambda: ctx.agent.emit(ToolStarted(ctx.call, title)))
        try:
            result = await ctx.agent.hooks.around_tool.around(ctx, lambda: _run(ctx))()
        except Exception as error:
            result = _failure(ctx, error)
    result.call_id, result.name, result.title = call.id, call.name, title
    return result


async def _run(ctx: ToolContext) -> ToolResult:
    try:
        with ctx.run_tool():
            result = await ctx.tool(ctx)
    except Exception as error:  # Hooks around the tool see a failure as a result.
        result = _failure(ctx, error)
    await ctx.until_logged()  # They act on a result, so they get none of a reply that may yet fail.
    return result


def _failure(ctx: ToolContext, error: Exception) -> ToolResult:
    if isinstance(error, Halt):
        raise error
    if isinstance(error, EffectRefused):
        changed = ", ".join(dict.fromkeys(str(change.path) for change in ctx.changes))
        if changed:
            return ToolResult(f"{error}\nBefore that, the call changed: {changed}", "error")
        return ToolResult(str(error), "denied")
    if isinstance(error, WeebillError | OSError):
        return ToolResult(str(error) or type(error).__name__, "error")
    logging.getLogger("weebill").error("%s crashed", ctx.call.name, exc_info=error)
    return ToolResult(f"{ctx.call.name} failed: {type(error).__name__}: {error}", "error")


async def refusal(ctx: ToolContext) -> ToolResult | None:
    """Judge the call without running it: None if it may run."""
    if ctx.call.error:
        return ToolResult(ctx.call.error, "not_started")
    try:
        for rewrite in ctx.agent.hooks.rewrite:
            await rewrite(ctx)
        ctx.bind()
        reason = await _decide(ctx)
    except WeebillError as error:
        return _failure(ctx, error)
    except Exception as error:  # A gate that crashes denies.
        reason = f"the permission check broke. {_failure(ctx, error).text}"
    return None if reason is None else ToolResult(f"Not run: {reason}", "denied")


async def _decide(ctx: ToolContext) -> str | None:
    """Why the call may not run, or None."""
    for name in [call.name for call in ctx.stands_for] or [ctx.tool.name]:
        if not ctx.agent.policy.permits(name):
            return f"{name} is not among the tools that this agent may use now."
    verdict = await judge(ctx, ctx.agent.hooks.gate)
    reason = await _resolve(ctx, verdict, ctx.tool.title(ctx.call.arguments), lambda: _preview(ctx))
    ctx.call_verdicts = [_standing_verdict(ctx)]
    return reason


def _standing_verdict(ctx: ToolContext) -> Verdict:
    """What a call that passed the gate brings to the judging of its undeclared effects."""
    allowed_by_hook = any(verdict.decision == "allow" for verdict in ctx.call_verdicts)
    # A tool that cannot say which files it touches was allowed to do its work, ordinary edits included.
    names_files = ctx.tool.declares_effects or ctx.tool.kind in ("read", "edit")
    allowed = allowed_by_hook or not (names_files or ctx.read_only)
    return Verdict("allow" if allowed else None, harmless=any(v.harmless for v in ctx.call_verdicts))


async def judge(ctx: ToolContext, hooks: Iterable[GateHook]) -> Verdict:
    """The decision on a bound call, from these `gate` hooks and every `effect_gate` hook. Nobody is asked."""
    ctx.call_verdicts = [verdict for hook in hooks if (verdict := await hook(ctx))]
    if parts := ctx.parts():
        ctx.call_verdicts += [verdict for hook in hooks for verdict in await _judge_parts(parts, hook)]
    ctx.read_only = ctx.tool.read_only
    if not ctx.effects:
        return weigh(ctx.call_verdicts, ctx.agent.policy, ctx.tool.read_only)
    warned, plain, only_reading = [], [], []
    for effect in ctx.effects:
        # A tool that lists a write or a command is taken at that word, even if it is marked read-only.
        read_only = ctx.tool.read_only and (_only_reads(effect) or not ctx.tool.declares_effects)
        verdict = await _judge_effect(ctx, effect, read_only)
        if objection := next((v for v in ctx.effect_verdicts if v.decision == "ask"), None):
            ctx.warnings[effect] = objection.reason
            warned.append(verdict)
        else:
            plain.append(verdict)
        only_reading.append(read_only or any(verdict.harmless for verdict in ctx.effect_verdicts))
    ctx.read_only = all(only_reading)
    return combine(warned + plain)  # A long list of reasons is cut at its end.


async def _judge_parts(parts: list[ToolContext], hook: GateHook) -> list[Verdict]:
    """An objection to one part holds for the whole call. To allow it, the hook must allow every part."""
    verdicts = [await hook(part) or Verdict() for part in parts]
    if all(verdict.decision == "allow" for verdict in verdicts):
        return verdicts
    return [verdict for verdict in verdicts if verdict.decision in ("ask", "deny")]


async def _judge_effect(ctx: ToolContext, effect: Effect, read_only: bool) -> Verdict:
    ctx.effect_verdicts = []
    for hook in ctx.agent.hooks.effect_gate:
        if verdict := await hook(ctx, effect):
            ctx.effect_verdicts.append(verdict)
    return weigh(ctx.call_verdicts + ctx.effect_verdicts, ctx.agent.policy, read_only)


def _only_reads(effect: Effect) -> bool:
    return isinstance(effect, ReadsPath | FetchesUrl)


async def require(ctx: ToolContext, effect: Effect, preview: Preview) -> None:
    """Judge an effect that a running tool did not declare. Raises EffectRefused unless it may go ahead."""
    ctx.effects.append(effect)
    reason: str | None = "the turn was interrupted."
    try:
        verdict = await _judge_effect(ctx, effect, _only_reads(effect))
        reason = await _resolve(ctx, verdict, _one_line(f"{ctx.tool.name} wants to {effect}"), preview)
    finally:
        if reason is not None:
            ctx.effects.pop()
    if reason is not None:
        ctx.refused = True
        raise EffectRefused(f"Did not {effect}: {reason}")


async def confirm(ctx: ToolContext, verdict: Verdict) -> None:
    """Apply a verdict that could only be reached once the call had begun. Raises EffectRefused on a no."""
    decided = weigh([verdict], ctx.agent.policy, read_only=True)
    reason = await _resolve(ctx, decided, ctx.tool.title(ctx.call.arguments), lambda: _preview(ctx))
    if reason is not None:
        ctx.refused = True
        raise EffectRefused(f"Not run: {reason}")


async def _resolve(ctx: ToolContext, verdict: Verdict, title: str, preview: Preview) -> str | None:
    """Ask the user if the verdict says so. Returns why it may not go ahead, or None."""
    if verdict.decision != "ask":
        return verdict.reason if verdict.decision == "deny" else None
    await ctx.until_logged()
    for hook in ctx.agent.hooks.approval:
        if (given := await hook(ctx)) and given.decision == "deny":
            return given.reason
        if given and given.decision == "allow" and not verdict.insist:
            return None
    if not ctx.agent.bus.attended:
        return f"it needs approval, and nobody is here to give it. {verdict.reason}".strip()
    grants, views = {grant.option.key: grant for grant in verdict.grants}, await preview()
    while True:
        options = [Option("y", "Yes"), Option("n", "No"), *(grant.option for grant in grants.values())]
        answer = await ctx.agent.ask(
            Question("approval", title, options, views, verdict.reason, "", ctx.call)
        )
        if answer is None:
            return "the user said no."
        grant = grants.get(answer.key)
        if (grant or answer.key == "y") and answer.text.strip():
            ctx.agent.inbox.append(user(answer.text))  # Words that came with a yes steer the next step.
        if not isinstance(grant, Revision):
            break
        grants |= {revised.option.key: revised for revised in await grant.revise(ctx.agent.ask)}
    if grant:
        grant.apply()
    elif answer.key != "y":
        return f"the user said no.{USER_ADDED}{answer.text}" if answer.text else "the user said no."
    return None


async def _preview(ctx: ToolContext) -> list[View]:
    # A preview that raises ToolError spares the user a question about a call that would fail.
    view = await ctx.tool.preview(ctx) if ctx.tool.preview else None
    view = view or Code(json.format(json.encode(ctx.call.arguments)).decode(), "json")
    views = view if isinstance(view, list) else [view]
    if not (ctx.tool.declares_effects and ctx.effects):
        return views
    lines = [_one_line(f"  {effect}  {ctx.warnings.get(effect, '')}").rstrip() for effect in ctx.effects]
    return [Plain("\n".join(["It will:", *lines])), *views]


def _one_line(text: str) -> str:
    """A line break in a name must not pass for another effect."""
    return text.replace("\n", "\\n")
