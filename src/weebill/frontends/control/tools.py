"""Tools that run inside the program. They are MCP servers whose messages travel as control requests."""

import asyncio
import itertools
import re
from functools import partial
from typing import Any

from weebill import __version__
from weebill.core.agent import Agent
from weebill.core.errors import ToolError, WeebillError
from weebill.core.hooks import Draft
from weebill.core.messages import Image, ToolResult
from weebill.core.provider import ToolSpec
from weebill.core.session import encode
from weebill.core.tool import Tool, ToolContext
from weebill.core.verdict import Verdict
from weebill.frontends.control.channel import Channel
from weebill.host import Host
from weebill.host.status import McpServerInfo
from weebill.stages import Prefix

CONNECT_SECONDS = 30
MAX_NAME = 64
_HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "weebill", "version": __version__},
}


class ProgramTools:
    """The program wrote these for this very run, so they are always in the tool list."""

    def __init__(self, host: Host, channel: Channel) -> None:
        self._host, self._channel = host, channel
        self._ids = itertools.count(1)
        self._names: list[str] = []
        self._read_only: set[str] = set()
        self._servers: list[McpServerInfo] = []

    async def connect(self, servers: list[str]) -> None:
        host, others = self._host, self._host.status.mcp_servers
        for server in servers:
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    await self._add_tools(server)
                self._servers.append(McpServerInfo(server, "connected"))
            except (WeebillError, TimeoutError) as error:
                self._servers.append(McpServerInfo(server, "failed"))
                host.notice(f"MCP server {server}: {str(error) or 'It did not answer.'}", "warning")
        host.status.mcp_servers = lambda: [*others(), *self._servers]
        host.hooks.prefix.add(self._keep_for_small_models, Prefix.CUSTOM)
        host.hooks.gate.add(self._judge_read_only)

    async def _add_tools(self, server: str) -> None:
        await self._send(server, "initialize", _HELLO)
        done = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        await self._channel.request("mcp_message", server_name=server, message=done)
        page = await self._send(server, "tools/list", {})
        while True:
            for listed in page.get("tools") or ():
                self._add_tool(server, listed)
            if not page.get("nextCursor"):
                return
            page = await self._send(server, "tools/list", {"cursor": page["nextCursor"]})

    def _add_tool(self, server: str, listed: dict[str, Any]) -> None:
        name = re.sub(r"[^\w-]", "_", f"mcp__{server}__{listed['name']}", flags=re.ASCII)
        if len(name) > MAX_NAME:
            self._host.notice(f"Skipped the tool {name}: its name is over {MAX_NAME} characters.", "warning")
            return
        schema = {"type": "object", "properties": {}} | (listed.get("inputSchema") or {})
        spec = ToolSpec(name, listed.get("description") or listed["name"], schema)
        self._host.add_tool(Tool(partial(self._call, server, listed["name"]), spec=spec))
        self._names.append(name)
        if (listed.get("annotations") or {}).get("readOnlyHint"):
            self._read_only.add(name)

    async def _call(self, server: str, name: str, ctx: ToolContext, arguments: dict[str, Any]) -> ToolResult:
        result = await self._send(server, "tools/call", {"name": name, "arguments": arguments})
        texts, images = [], []
        for part in result.get("content") or ():
            if part.get("type") == "image":
                images.append(Image(part["mimeType"], part["data"]))
            else:
                inner = part.get("resource", part)
                texts.append(inner.get("text", inner.get("uri", f"[{part.get('type')} left out]")))
        if not texts and result.get("structuredContent") is not None:
            texts.append(encode(result["structuredContent"]).decode())
        return ToolResult("\n".join(texts) or "(no text)", "error" if result.get("isError") else "ok", images)

    async def _send(self, server: str, method: str, params: dict[str, Any]) -> dict[str, Any]:
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        answer = await self._channel.request("mcp_message", server_name=server, message=message)
        response = answer.get("mcp_response") or {}
        if error := response.get("error"):
            raise ToolError(str(error.get("message")))
        return response.get("result") or {}

    async def _keep_for_small_models(self, agent: Agent, draft: Draft) -> None:
        listed = {spec.name for spec in draft.tools}
        draft.tools += [t.spec for t in agent.offered() if t.name in self._names and t.name not in listed]

    async def _judge_read_only(self, ctx: ToolContext) -> Verdict | None:
        return Verdict(harmless=True) if ctx.call.name in self._read_only else None
