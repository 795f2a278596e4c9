"""Calls that a model nearly got right: written as text, or with a slightly wrong name.

What is recovered is an ordinary call, and passes the gate like any other.
"""

from weebill.core.agent import Agent
from weebill.core.hooks import Complete
from weebill.core.messages import Message
from weebill.core.provider import ModelError, Request
from weebill.core.tool import ToolContext
from weebill.host import Host
from weebill.stages import AroundModel, OnModelError, Rewrite


def setup(host: Host) -> None:
    async def recover_text_calls(agent: Agent, complete: Complete, request: Request) -> Message:
        if not request.tools or request.tool_choice == "none":
            return await complete(request)
        from weebill.features.models.call_repair import in_text

        return await in_text.recover(agent, complete, request, agent.provider.limits.tools)

    async def retry_without_tools(agent: Agent, error: ModelError) -> bool:
        if error.cause != "no_tools" or agent.provider.limits.tools:  # A provider learns from the refusal.
            return False
        host.notice(f"{agent.provider.model} has no tool support, so it will write its calls as text.")
        return True

    async def repair_names(ctx: ToolContext) -> None:
        tool = ctx.agent.tools.get(ctx.call.name)
        if not tool or ctx.call.arguments.keys() - tool.spec.parameters.get("properties", {}):
            from weebill.features.models.call_repair import names

            ctx.call = names.repaired_call(ctx.call, ctx.agent.tools)

    host.hooks.around_model.add(recover_text_calls, AroundModel.REPAIR_CALLS)
    host.hooks.model_error.add(retry_without_tools, OnModelError.CAPABILITIES)
    host.hooks.rewrite.add(repair_names, Rewrite.REPAIR_NAMES)
