"""/mcp, and the doctor's lines."""

import asyncio
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from weebill.core.errors import ConfigError, WeebillError
from weebill.core.views import Code, Plain, Table, View
from weebill.features.extensions.mcp import catalog
from weebill.features.extensions.mcp.server import Server
from weebill.features.extensions.mcp.servers import ServerPool
from weebill.formats.printable import shorten
from weebill.host import Check, Host, Invocation, Reply

MAX_SHOWN = 40  # Tools that /mcp names for each server, and resources that /mcp NAME lists.
DOCTOR_SECONDS = 15  # Less than the doctor gives a check, so that the slow server can be named.


async def run(servers: ServerPool, invocation: Invocation, own_file: Callable[[str], Path]) -> Reply | str:
    action, *words = invocation.words or ["list"]
    action, name, host = action.lower(), " ".join(words), servers.host
    if action in ("add", "add-json", "remove", "rm"):
        from weebill.features.extensions.mcp import editing

        if {"--help", "-h"} & set(takewhile("--".__ne__, words)):
            return editing.USAGE
        if action.startswith("add"):
            name, text = editing.add(servers, words, own_file, as_json=action == "add-json")
        else:
            name, text = editing.remove(servers, words, own_file)
        if not host.interface.single_command:
            await servers.reconnect(name)
        return text
    if action == "reconnect":
        await servers.reconnect(_find_server(servers, name).name if name else None)
    elif action in ("login", "logout"):
        server = _find_server(servers, name)
        server.host = host  # Its link and its question belong in this session.
        await _connect(host, [server])
        return await _sign_in_or_out(server, action)
    elif action not in ("list", "ls"):
        server = _find_server(servers, name if action == "get" and name else " ".join(invocation.words))
        await _connect(host, [server])
        return _details(server)
    if not servers.all:
        command = "/mcp" if host.interface.slash_commands else "weebill mcp"
        return Reply([Plain(f"There are no MCP servers. Add one with `{command} add NAME -- COMMAND`.")], [])
    await _connect(host, servers.all.values())
    return _overview(list(servers.all.values()))


async def _connect(host: Host, servers: Collection[Server]) -> None:
    """A subcommand has started none."""
    if host.interface.single_command:
        await _start_and_wait(servers)


async def _start_and_wait(servers: Collection[Server]) -> None:
    for server in servers:
        server.start()
    with suppress(TimeoutError):
        async with asyncio.timeout(DOCTOR_SECONDS):
            for server in servers:
                await server.not_connecting.wait()


def _find_server(servers: ServerPool, name: str) -> Server:
    for server in servers.all.values():
        if name.strip().lower() in (server.name.lower(), server.config.slug.lower()):
            return server
    start = f"There is no MCP server named {name.strip()}." if name.strip() else "Name a server."
    raise ConfigError(f"{start} The servers are: {', '.join(servers.all) or 'none'}.")


def _overview(servers: list[Server]) -> Reply:
    rows = [[s.name, s.status, str(len(s.tools)), _source(s)] for s in servers]
    views: list[View] = [Table(["Server", "Status", "Tools", "Source"], rows)]
    for server in servers:
        if server.problem:
            views.append(Plain(f"{server.name}: {server.problem}", "warn"))
        elif names := [tool.name for tool in server.tools]:
            more = ", ..." if len(names) > MAX_SHOWN else ""
            views.append(Plain(f"{server.name}: {', '.join(names[:MAX_SHOWN])}{more}", "dim"))
    return Reply(views, [*map(_data, servers)])


def _source(server: Server) -> str:
    return server.host.rules.shown(server.config.source)


def _details(server: Server) -> Reply:
    target = re.sub(r"(?<=://)[^/@\s]*@|(?<=\w)\?\S+", "", server.config.target)  # These may hold a key.
    views: list[View] = [Plain(f"{server.name}: {server.status}", "bold")]
    views += [Plain(line, "dim") for line in (target, server.about, server.config.source) if line]
    if server.problem:
        views.append(Plain(server.problem, "warn"))
    tables = {
        "Tool": [[name, shorten(t.spec.description, 100)] for name, t in catalog.tools(server).items()],
        "Prompt": [
            [f"/{name} {c.hint}".strip(), c.help]
            for name, c in catalog.commands(server, server.host.agent).items()
        ],
        "Resource": [
            [f"@{name}", m.about] for name, m in catalog.mentions(server, server.host.agent).items()
        ],
    }
    for title, rows in tables.items():
        if title == "Resource" and len(rows) > MAX_SHOWN:
            rows[MAX_SHOWN:] = [[f"({len(rows) - MAX_SHOWN} more)", "Type @ to search them."]]
        if rows:
            views.append(Table([title, "Description"], rows))
    if output := server.log_tail(20):
        views += [Plain("Its latest output", "bold"), Code(output)]
    return Reply(views, _data(server))


def _data(server: Server) -> dict[str, object]:
    tools = list(catalog.tools(server))
    return {"name": server.name, "status": server.status, "problem": server.problem, "tools": tools}


async def _sign_in_or_out(server: Server, action: str) -> Reply | str:
    await server.not_connecting.wait()
    if not server.sign_in:
        usual_cause = "It is run as a program, or has its own Authorization header."
        raise ConfigError(f"There is no signing in to {server.name}. {server.problem or usual_cause}")

    from weebill.features.extensions.mcp.connection import plain_error

    try:
        await (server.sign_in.login() if action == "login" else server.sign_in.auth.delete_tokens())
    except Exception as error:
        raise WeebillError(f"MCP server {server.name}: {plain_error(server, error)}") from None
    await server.restart()
    return _overview([server]) if action == "login" else f"Signed out of {server.name}."


async def checks(servers: ServerPool) -> list[Check]:
    await _start_and_wait(servers.all.values())
    return [*map(_check, servers.all.values())]


def _check(server: Server) -> Check:
    name = server.name
    if server.status == "connected":
        return Check("mcp", "ok", f"{name}: {server.about}; tools: {len(server.tools)}")
    if not server.config.enabled:
        return Check("mcp", "ok", f"{name}: turned off in {server.config.source}")
    if server.status == "disabled":
        return Check("mcp", "warning", f"{name}: not trusted, so not started.", "Run `weebill trust`.")
    if server.status == "needs-auth":
        return Check("mcp", "warning", f"{name}: not signed in.", f"Run /mcp login {name} in Weebill.")
    problem = server.problem or f"It did not answer in {DOCTOR_SECONDS} s."
    fix = f"Correct the server, or its entry in {server.config.source}."
    return Check("mcp", "failed", f"{name}: {problem}\n{server.log_tail(5)}".strip(), fix)
