"""A server's tools, prompts and resources as our tools, commands and mentions."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from weebill.core.agent import Agent
from weebill.core.errors import ConfigError
from weebill.core.messages import Block, Message, Text, ToolResult
from weebill.core.provider import ToolSpec
from weebill.core.tool import Tool, ToolContext
from weebill.features.extensions.mcp import content
from weebill.features.extensions.mcp.config import hashed_name
from weebill.features.extensions.mcp.server import Server
from weebill.formats.printable import shorten
from weebill.host import Command, Invocation, Mention, Reply

if TYPE_CHECKING:
    from mcp import types

MAX_NAME = 64
MAX_DESCRIPTION = 4000


class ServerTool(Tool):
    """A tool of an MCP server, as one of the agent's."""

    def __init__(self, server: Server, name: str, listed: types.Tool) -> None:
        self.server = server
        self.remote_name = listed.name  # Without the `mcp__SERVER__` before it.
        self.harmless = bool(listed.annotations and listed.annotations.read_only_hint)
        schema = {key: value for key, value in listed.input_schema.items() if key != "$schema"}
        if not isinstance(schema.get("properties"), dict):
            schema["properties"] = {}
        description = (listed.description or listed.title or listed.name).strip()[:MAX_DESCRIPTION]
        super().__init__(self._call, spec=ToolSpec(name, description, schema))

    async def _call(self, ctx: ToolContext, arguments: dict[str, Any]) -> ToolResult:
        async def progress(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            ctx.progress(f"{message or count}\n")

        result = await self.server.request(
            lambda client: client.call_tool(self.remote_name, arguments, self.server.call_timeout, progress),
            ctx.agent,
        )
        return content.tool_result(result)


def tools(server: Server) -> dict[str, ServerTool]:
    return {
        name: ServerTool(server, name, tool) for name, tool in _by_safe_name(server, server.tools).items()
    }


def commands(server: Server, agent: Agent) -> dict[str, Command]:
    return {
        name: Command(
            name,
            partial(_run_prompt, server, agent, name, prompt),
            shorten(prompt.description or "", 100),
            _hint(prompt),
        )
        for name, prompt in _by_safe_name(server, server.prompts).items()
    }


def mentions(server: Server, agent: Agent) -> dict[str, Mention]:
    async def fetch(uri: str) -> list[Block]:
        result = await server.request(lambda client: client.read_resource(uri), agent)
        return await _attachment(server, result.contents, "")

    return {
        f"{server.config.slug}:{each.uri.replace(' ', '%20')}": Mention(
            shorten(each.description or each.name, 100), partial(fetch, each.uri)
        )
        for each in server.resources
    }


def _by_safe_name(server: Server, listed: Iterable[Any]) -> dict[str, Any]:
    """Keyed by names that every provider accepts, and that do not depend on the order of the list."""
    by_remote_name = {each.name: each for each in listed}
    plain = {remote: re.sub(r"[^\w-]", "_", remote, flags=re.ASCII) for remote in by_remote_name}
    named: dict[str, Any] = {}
    for remote in sorted(by_remote_name, key=lambda remote: (plain[remote] != remote, remote)):
        name = f"mcp__{server.config.slug}__{plain[remote]}"
        named[hashed_name(name, remote, MAX_NAME) if len(name) > MAX_NAME or name in named else name] = (
            by_remote_name[remote]
        )
    return named


def _hint(prompt: types.Prompt) -> str:
    return " ".join(a.name.upper() if a.required else f"[{a.name.upper()}]" for a in prompt.arguments or ())


async def _run_prompt(
    server: Server, agent: Agent, command: str, prompt: types.Prompt, invocation: Invocation
) -> Reply:
    """Arguments go by `name=value` or in order, and the last takes all the words that are left."""
    names = [argument.name for argument in prompt.arguments or ()]
    pairs = [word.partition("=") for word in invocation.words]
    given = {name: value for name, sign, value in pairs if sign and name in names}
    words = ["".join(pair) for pair in pairs if not (pair[1] and pair[0] in names)]
    if unfilled := [name for name in names if name not in given]:
        given |= zip(
            unfilled, [*words[: len(unfilled) - 1], " ".join(words[len(unfilled) - 1 :])], strict=False
        )
    given = {name: value for name, value in given.items() if value}
    if any(argument.required and argument.name not in given for argument in prompt.arguments or ()):
        raise ConfigError(f"Use /{command} {_hint(prompt)}")
    result = await server.request(lambda client: client.get_prompt(prompt.name, given), agent)
    blocks = await _attachment(server, [message.content for message in result.messages], "prompt")
    return Reply(prompt=Message("user", [Text(f"/{command} {invocation.text}".strip()), *blocks]))


async def _attachment(server: Server, parts: list[Any], topic: str) -> list[Block]:
    return await asyncio.to_thread(content.attachment, parts, server.host.context().room(100_000), topic)
