"""Makes any tool's result fit to keep: not too long, no control codes, no image that a provider refuses."""

import asyncio
import base64

from weebill.core.errors import ToolError
from weebill.core.hooks import Proceed
from weebill.core.messages import Image, ToolResult
from weebill.host import Host
from weebill.stages import AroundTool
from weebill.workspace.context import Context

MAX_IMAGES = 8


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
        result.images, problems = await asyncio.to_thread(_prepare_images, result.images)
        result.text = "\n".join(filter(None, [result.text, *problems]))
    return result


def _prepare_images(images: list[Image]) -> tuple[list[Image], list[str]]:
    from weebill.formats.images import prepare

    prepared, problems = [], []
    for image in images[:MAX_IMAGES]:
        try:
            prepared.append(prepare(base64.b64decode(image.data))[0])
        except (ToolError, ValueError) as error:
            problems.append(f"(An image was left out. {error})")
    if len(images) > MAX_IMAGES:
        problems.append(f"(Only the first {MAX_IMAGES} of {len(images)} images are shown.)")
    return prepared, problems
