"""Makes any tool's result fit to keep: not too long, no control codes, no image that a provider refuses."""

import asyncio

from weebill.core.hooks import Proceed
from weebill.core.messages import ToolResult
from weebill.host import Host
from weebill.stages import AroundTool
from weebill.workspace.context import Context


def setup(host: Host) -> None:
    host.hooks.around_tool.add(_limit_result, AroundTool.LIMIT_RESULT)


async def _limit_result(ctx: Context, proceed: Proceed) -> ToolResult:
    from weebill.workspace.output import bounded, clean

    result = await proceed()
    limit = ctx.room()
    if ctx.tool.limits_output and len(result.text) <= ctx.room(50_000) + 2000:
        result.text = clean(result.text)
    elif len(result.text) < 200_000:
        result.text = bounded(result.text, limit, ctx.workspace.overflow_files)
    else:
        result.text = await asyncio.to_thread(bounded, result.text, limit, ctx.workspace.overflow_files)
    if result.images and not ctx.tool.limits_output:
        from weebill.formats.images import prepare_all

        result.images, problems = await asyncio.to_thread(prepare_all, result.images)
        result.text = "\n".join(filter(None, [result.text, *problems]))
    return result
