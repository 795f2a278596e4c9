"""Puts the rules in force. The host does this, not a feature, so that nothing can leave it out."""

from pathlib import Path

from weebill.core.agent import Agent
from weebill.core.effects import Effect, RunsCommand
from weebill.core.hooks import Draft, Hooks
from weebill.core.verdict import Verdict
from weebill.rules import language
from weebill.rules.rule_set import RuleSet
from weebill.stages import Gate, Prefix
from weebill.workspace.context import Access, Context, Workspace


def enforce(rule_set: RuleSet, hooks: Hooks[Context], workspace: Workspace) -> None:
    # The judges are imported at the first call, off the way to the first request.
    async def judge_call(ctx: Context) -> Verdict | None:
        from weebill.rules import judge

        return await judge.judge_call(rule_set, ctx)

    async def judge_effect(ctx: Context, effect: Effect) -> Verdict:
        from weebill.rules import judge

        return await judge.judge_effect(rule_set, ctx, effect)

    async def judge_search(ctx: Context, effect: Effect) -> Verdict | None:
        if not (ctx.agent.policy.deny and isinstance(effect, RunsCommand)):
            return None
        from weebill.rules import judge

        return await judge.judge_search(rule_set, ctx, effect)

    def closed_by_rule(ctx: Context, path: Path, access: Access) -> str | None:
        policy = ctx.agent.policy
        if not (policy.deny or policy.ask):
            return None
        from weebill.rules import files

        return files.refusal(ctx, rule_set, path, access)

    hooks.gate.add(judge_call, Gate.RULES)
    hooks.effect_gate.add(judge_effect, Gate.RULES)
    hooks.effect_gate.add(judge_search, Gate.UNCONFINED)
    hooks.prefix.add(_hide_denied_tools, Prefix.HIDE_DENIED)
    workspace.path_rules.add(closed_by_rule)


async def _hide_denied_tools(agent: Agent, draft: Draft) -> None:
    denied = [rule for rule in map(language.parse, agent.standing_policy.deny) if not rule.specifier]
    hidden = {name for name, tool in agent.tools.items() if any(rule.names(tool) for rule in denied)}
    draft.tools = [spec for spec in draft.tools if spec.name not in hidden]
