"""The protocol's side: each call goes through the same gate as a model's."""

import asyncio
from typing import Any, BinaryIO, cast

import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from weebill import __version__
from weebill.core import gate
from weebill.core.effects import ReadsPath, WritesPath
from weebill.core.events import ToolEnded
from weebill.core.hooks import Hook
from weebill.core.messages import ToolCall, ToolResult
from weebill.core.tool import Tool
from weebill.frontends.mcp_server.stdio import StdioTransport
from weebill.frontends.mcp_server.tools import file_tools
from weebill.host import Host
from weebill.stages import Gate
from weebill.workspace.confined import ConfinedFiles
from weebill.workspace.context import Context


def make_server(host: Host) -> Server[Any]:
    """Turns the host into one that serves its workspace, and does nothing else."""
    tools = host.agent.tools = {tool.name: tool for tool in (*file_tools(host), *host.ui.mcp_tools.values())}
    host.grant(roots=host.agent.granted.roots[:1])
    host.hooks.gate.add(_allow_inside_root, Gate.CONFINE)
    # These hooks serve our own model, as by truncating results. Undo does not depend on them.
    host.hooks.around_tool = Hook()
    one_at_a_time = asyncio.Lock()

    async def list_tools(request: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_as_mcp_tool, tools.values())))

    async def call_tool(request: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in tools:
            return _result(ToolResult(f"There is no such tool. The tools are: {', '.join(tools)}.", "error"))
        ctx = host.context("mcp")
        ctx.call = ToolCall("", params.name, params.arguments or {})
        async with one_at_a_time:
            result = await gate.execute(ctx)
        host.agent.emit(ToolEnded(ctx.call, result))
        return _result(result)

    return Server(
        "weebill",
        version=__version__,
        instructions=f"Files under {host.paths.workspace}. Paths may be relative. Writes can be undone.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _allow_inside_root(ctx: Context) -> gate.Verdict:
    """The client asks for approval itself. A call under an ask rule or on a protected path is refused."""
    for effect in ctx.effects:
        if isinstance(effect, ReadsPath | WritesPath):
            ConfinedFiles(ctx).path(str(effect.path), "write" if isinstance(effect, WritesPath) else "read")
    return gate.Verdict("allow")


def _as_mcp_tool(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.spec.description,
        input_schema=tool.spec.parameters,
        annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
    )


def _result(result: ToolResult) -> types.CallToolResult:
    text = result.text.encode(errors="backslashreplace").decode()  # A file's name need not be UTF-8.
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=result.status != "ok")


async def run(host: Host, output: BinaryIO) -> None:
    server = make_server(host)
    transport = cast(Any, StdioTransport(output))
    try:
        async with stdio_server(transport, transport) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
