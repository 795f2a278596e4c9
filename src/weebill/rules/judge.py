"""The rules' verdict on a call, and on each of its effects."""

import asyncio
import re
from collections.abc import Callable, Sequence
from functools import partial

from weebill.core.effects import Effect, FetchesUrl, RunsCommand, WritesPath
from weebill.core.verdict import Verdict, weigh
from weebill.rules import files, grants, language
from weebill.rules.any_command import is_sandboxed
from weebill.rules.language import Rule
from weebill.rules.matching import covers_call, covers_effect, host_of
from weebill.rules.rule_set import RuleSet
from weebill.workspace.context import Context


async def judge_call(rule_set: RuleSet, ctx: Context) -> Verdict | None:
    """By the rules that name the tool. If the call has effects, allowing it is left to them."""
    policy = ctx.agent.policy
    restricts = partial(covers_call, ctx, restricting=True)
    if rule := _first(policy.deny, restricts):
        return rule_set.objection("deny", rule)
    if rule := _first(policy.ask, restricts):
        return rule_set.objection("ask", rule)
    if ctx.effects:
        return None
    if rule := _first(policy.allow, partial(covers_call, ctx, restricting=False)):
        return rule_set.permission(rule)
    return Verdict(None, f"No rule allows {ctx.tool.name}.", grants=grants.offer(rule_set, [ctx.tool.name]))


async def judge_effect(rule_set: RuleSet, ctx: Context, effect: Effect) -> Verdict:
    policy = ctx.agent.policy
    covers = partial(covers_effect, ctx, effect=effect)
    if rule := _first(policy.deny, covers):
        return rule_set.objection("deny", rule)
    allowed = _first(policy.allow, lambda rule: covers(rule) or covers_call(ctx, rule, restricting=False))
    if isinstance(effect, RunsCommand):
        verdict = await _judge_command(rule_set, ctx, effect, allowed)
    elif isinstance(effect, FetchesUrl):
        verdict = rule_set.permission(allowed) if allowed else _judge_fetch(rule_set, ctx, effect)
    elif isinstance(effect, WritesPath):
        verdict = files.judge_path(ctx, rule_set, ctx.files.named(effect.path), "write", allowed)
    else:
        verdict = files.judge_path(ctx, rule_set, ctx.files.named(effect.path), "read", allowed)
    asking = _first(policy.ask, covers)
    if verdict.decision == "deny":
        return verdict
    if asking and not (ctx.running and asking.names(ctx.tool)):  # Else it was answered for the whole call.
        return Verdict("ask", rule_set.objection("ask", asking).reason, verdict.insist, verdict.harmless)
    if not ctx.running and _first(policy.ask, partial(covers_call, ctx, restricting=True)):
        verdict.grants = []  # An allow rule would not spare the next question.
    return verdict


async def _judge_command(
    rule_set: RuleSet, ctx: Context, effect: RunsCommand, allowed: Rule | None
) -> Verdict:
    from weebill.rules import commands

    # The trip to a thread takes longer than a short command with no file patterns does.
    policy = ctx.agent.policy
    may_ask_git = "git" in effect.command and (policy.deny or policy.ask)
    may_list_folders = re.search(r"[*?[]|\b(cp|mv|find)\b", effect.command)
    if len(effect.command) <= 500 and not (may_list_folders or may_ask_git):
        return commands.judge(ctx, rule_set, effect.command, allowed)
    return await asyncio.to_thread(commands.judge, ctx, rule_set, effect.command, allowed)


async def judge_search(rule_set: RuleSet, ctx: Context, effect: RunsCommand) -> Verdict | None:
    """A search of a folder shows files that it does not name, unless the sandbox hides them."""
    if is_sandboxed(ctx) or not re.search(r"grep\b|\b(rg|xargs|find)\b", effect.command):
        return None
    if weigh(ctx.call_verdicts + ctx.effect_verdicts, ctx.agent.policy, False).decision != "allow":
        return None
    from weebill.rules import searches

    return await asyncio.to_thread(searches.objection, ctx, rule_set, effect.command)


def _judge_fetch(rule_set: RuleSet, ctx: Context, effect: FetchesUrl) -> Verdict:
    host = host_of(effect.url)
    wanted = [f"{ctx.tool.name}(domain:{host})"] if host and "*" not in host else []
    verdict = Verdict(
        None, f"No rule allows {host or 'this address'}.", grants=grants.offer(rule_set, wanted)
    )
    if ctx.tool.read_only:  # By default it would run.
        verdict.decision = "ask"
    return verdict


def _first(texts: Sequence[str], matches: Callable[[Rule], bool]) -> Rule | None:
    return next(filter(matches, map(language.parse, texts)), None)
