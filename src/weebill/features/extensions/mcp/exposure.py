"""How servers' tools reach the model.

A few tools that are ready at the first request go into the tool list. All others are announced in a note
and reached through McpFind and McpCall, so the list never changes. McpCall is rewritten into a call of the
tool that it names before any rule or hook sees it.
"""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from weebill.core.agent import Agent
from weebill.core.errors import ToolError
from weebill.core.hooks import Draft
from weebill.core.session import encode
from weebill.core.verdict import Verdict
from weebill.features.extensions.mcp.arguments import decode_arguments
from weebill.features.extensions.mcp.catalog import ServerTool
from weebill.features.extensions.mcp.schemas import is_portable
from weebill.formats.printable import shorten
from weebill.rules import language
from weebill.stages import Rewrite
from weebill.workspace.context import Context

if TYPE_CHECKING:
    from weebill.features.extensions.mcp.server import Server
    from weebill.features.extensions.mcp.servers import ServerPool

FIND, CALL = "McpFind", "McpCall"
MAX_SENT = 60  # Tools in the list. Some providers refuse over 128 in all.
MAX_NAMES = 2400  # Characters of tools' names in the note.
MAX_INSTRUCTIONS = 2000  # Characters, of each server.
MAX_FOUND = 5  # Tools that one search shows in full.
_STATES = {
    "pending": f"still connecting; {FIND} waits for it",
    "failed": "not connected",
    "needs-auth": "not connected, until the user signs in",
}


class ToolExposure:
    """Decides which MCP tools go into the tool list, and offers McpFind and McpCall for the rest."""

    def __init__(self, servers: ServerPool) -> None:
        self._servers, self._host = servers, servers.host
        self._warned_session = ""  # The session whose user was told that it cannot have these tools.
        host = servers.host
        self._lookup_tools = [
            host.add_tool(self.find, name=FIND, subject="query", read_only=True).spec,
            host.add_tool(
                self.call, name=CALL, subject="name", read_only=True, parallel=lambda _: False
            ).spec,
        ]
        host.hooks.prefix.add(self._choose_tools)
        host.hooks.before_model.add(self._announce_tools)
        host.hooks.rewrite.add(self._unwrap_call, Rewrite.UNWRAP)
        host.hooks.gate.add(self._judge_read_only)

    async def find(self, ctx: Context, query: str) -> str:
        """Get MCP tools' descriptions and arguments, by name or keywords."""
        words = set(re.findall(r"[\w.-]+", query.lower()[:1000]))
        servers = self._servers.all.values()

        def search() -> list[ServerTool]:
            return _search([t for t in self._usable(ctx.agent) if ctx.agent.policy.permits(t.name)], words)

        if not (found := search()) or any(
            server.status == "pending" and server.config.slug.lower() in query.lower() for server in servers
        ):
            await self._servers.wait(servers)
            found = search()
        if not found:
            announcement = self._announcement(ctx.agent)
            return f"No MCP tool matches. Try other words, or a server's name.\n{announcement}".strip()
        full, rest = found[:MAX_FOUND], found[MAX_FOUND:]
        parts = [
            f"{t.name}: {t.spec.description}\nArguments: {encode(t.spec.parameters).decode()}" for t in full
        ]
        if rest:
            lines = [f"{tool.name}: {shorten(tool.spec.description, 80)}" for tool in rest[:20]]
            if len(rest) > 20:
                lines.append(f"(and {len(rest) - 20} more)")
            parts.append("\n".join(["These match too. Find one by name for its arguments.", *lines]))
        earlier = [
            r.text for message in ctx.agent.session.messages for r in message.results if r.name == FIND
        ]
        for server in dict.fromkeys(tool.server for tool in full if tool.server.instructions):
            heading = f"The server {server.name} says:"
            if not any(heading in text for text in (*earlier, ctx.agent.session.told.get("mcp", ""))):
                parts.append(_instructions(server))
        return "\n\n".join([*parts, f"Run one with {CALL}."])

    async def call(self, ctx: Context, name: str, arguments: dict[str, Any] | None = None) -> str:
        """Run an MCP tool that McpFind gave you."""
        # The call of a tool that exists was rewritten, and does not come here.
        raise ToolError(f"There is no MCP tool named {name}. Look for it with {FIND}.")

    def _usable(self, agent: Agent) -> list[ServerTool]:
        policy = agent.standing_policy
        denied = language.whole_tool_rules(policy.deny)
        return [
            tool
            for tool in self._servers.tools.values()
            if policy.permits(tool.name) and (tool.harmless or not policy.locked)
            if not any(rule.names(tool) for rule in denied)
        ]

    async def _choose_tools(self, agent: Agent, draft: Draft) -> None:
        _allow_lookup_tools(agent)
        usable = self._usable(agent)
        sent = [tool.spec for tool in usable if is_portable(tool.spec.parameters)]
        tokens = len(encode(sent)) / 4
        if len(usable) > MAX_SENT or tokens > agent.provider.limits.window / 10:
            sent = []
        lookup_tools = (
            self._lookup_tools if not agent.parent or (usable and agent.policy.permits(FIND)) else []
        )
        ours = {FIND, CALL} | {name for name, tool in agent.tools.items() if isinstance(tool, ServerTool)}
        draft.tools = [*(spec for spec in draft.tools if spec.name not in ours), *lookup_tools, *sent]

    async def _announce_tools(self, agent: Agent) -> None:
        _allow_lookup_tools(agent)
        session = agent.session
        if session.prefix and any(spec.name == FIND for spec in session.prefix.tools):
            if (text := self._announcement(agent)) or "mcp" in session.told:
                agent.tell("mcp", text or "The MCP tools are now just those in your tool list.")
        elif not agent.parent and self._warned_session != session.id and self._usable(agent):
            self._warned_session = session.id
            if self._host.status.lean():
                self._host.notice("This small model gets no MCP tools. --profile full offers them.")
            else:
                self._host.notice("This session began without MCP tools. A new one (/clear) will have them.")

    def _announcement(self, agent: Agent) -> str:
        """What the tool list does not say."""
        listed = {spec.name: spec for spec in agent.session.prefix.tools} if agent.session.prefix else {}
        unlisted: dict[Server, list[str]] = {server: [] for server in self._servers.all.values()}
        direct: dict[Server, None] = {}
        for tool in self._usable(agent):
            if listed.get(tool.name) == tool.spec:
                direct[tool.server] = None
            else:
                unlisted[tool.server].append(tool.name.removeprefix(f"mcp__{tool.server.config.slug}__"))
        lines = []
        room = MAX_NAMES // max(1, len([names for names in unlisted.values() if names]))
        for server, names in unlisted.items():
            if names:
                lines.append(f"- {server.config.slug} ({len(names)}): {_join_within(names, room)}")
            elif server.status in _STATES and server not in direct:
                lines.append(f"- {server.config.slug}: {_STATES[server.status]}")
        heading = (
            f"More MCP tools, named mcp__SERVER__TOOL. Look one up with {FIND}, then run it with {CALL}."
        )
        parts = ["\n".join([heading, *lines])] if lines else []
        return "\n\n".join([*parts, *(_instructions(server) for server in direct if server.instructions)])

    async def _unwrap_call(self, ctx: Context) -> None:
        """Rewrite McpCall into the call that it names, once that tool's server has connected."""
        call = ctx.call
        wrapped = call.name == CALL
        name = call.arguments.get("name") if wrapped else call.name
        arguments = _inner_arguments(call.arguments) if wrapped else call.arguments
        if not isinstance(name, str) or not (wrapped or name.startswith("mcp__")):
            return
        owner = [s for s in self._servers.all.values() if name.startswith(f"mcp__{s.config.slug}__")]
        await self._servers.wait(owner)
        # The note gives names without their server, and models use those too.
        short = [tool for tool in self._servers.tools.values() if name in (tool.remote_name, tool.name[5:])]
        if tool := self._servers.tools.get(name) or (short[0] if len(short) == 1 else None):
            ctx.agent.tools[tool.name] = tool  # A sub-agent has only the tools that existed at its start.
            ctx.call = replace(
                call, name=tool.name, arguments=decode_arguments(arguments, tool.spec.parameters)
            )
        elif owner and owner[0].problem:
            raise ToolError(f"The MCP server {owner[0].name} is not connected. {owner[0].problem}")

    async def _judge_read_only(self, ctx: Context) -> Verdict | None:
        return Verdict(harmless=True) if isinstance(ctx.tool, ServerTool) and ctx.tool.harmless else None


def _inner_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """The tool's own arguments, also where a model wrote them as text or beside the name."""
    inner = given.get("arguments")
    if inner is None:
        return {key: value for key, value in given.items() if key not in ("name", "arguments")}
    try:
        inner = json.loads(inner or "{}") if isinstance(inner, str) else inner
    except (ValueError, RecursionError):
        inner = None
    if not isinstance(inner, dict):
        raise ToolError(f"{CALL} needs `arguments` to be an object.")
    return inner


def _allow_lookup_tools(agent: Agent) -> None:
    """Add McpFind and McpCall to a skill's or an agent type's tool list that names MCP tools."""
    for each in agent.lineage:
        if (names := each.narrowing.tools) and any(name.startswith("mcp__") for name in names):
            each.narrowing = replace(each.narrowing, tools=names | {FIND, CALL})


def _search(tools: list[ServerTool], words: set[str]) -> list[ServerTool]:
    """Those that are named, or else the best first. A word in a name counts more than one in the text."""
    if named := [tool for tool in tools if words & {tool.name.lower(), tool.name[5:].lower()}]:
        return named
    parts = {part.removesuffix("s") for word in words for part in re.split(r"[_.-]+", word)} - {"", "mcp"}

    def score(tool: ServerTool) -> int:
        name = f"{tool.server.name} {tool.remote_name}".lower()
        text = tool.spec.description.lower()
        total = 100 if tool.remote_name.lower() in words else 0
        for part in parts:
            if part in name:
                total += 3
            if part in text:
                total += 1
        return total

    return sorted((tool for tool in tools if score(tool) or not parts), key=score, reverse=True)


def _join_within(names: list[str], room: int) -> str:
    text = ", ".join(names)
    return text if len(text) <= room else f"{text[:room].rpartition(',')[0]}, ...".lstrip(", ")


def _instructions(server: Server) -> str:
    return f"The server {server.name} says:\n{server.instructions[:MAX_INSTRUCTIONS]}"
