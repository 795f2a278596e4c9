"""The browser interface. The terminal imports this file at every start, so the server is imported late."""

from __future__ import annotations

import argparse
import asyncio
import sys
from typing import TYPE_CHECKING

from weebill import app
from weebill.core.errors import ConfigError
from weebill.host import Host, Invocation

if TYPE_CHECKING:
    from weebill.frontends.web.server import Server


async def serve(options: app.Options, arguments: list[str]) -> int:
    """`weebill web`: serve a new host to browsers, until a signal ends it."""
    from weebill.frontends.plain import confirm_trust
    from weebill.frontends.stderr import print_line
    from weebill.frontends.web.server import Server

    chosen = parser().parse_args(arguments)
    if sys.stdin and sys.stdin.isatty():
        host = await app.build_with_trust(options, "web", confirm_trust)
    else:
        host = app.build(options, "web")
    try:
        if chosen.resume:
            await app.resume(host, chosen.resume)
        server = Server(host, options, chosen.port)
        server.sessions.first.attend()
        add_command(host, options, server)
        print(server.link, flush=True)
        print_line(
            f"Weebill is working in {host.paths.workspace}. Keep the link to yourself. Ctrl+C stops it."
        )
        if not chosen.no_open:
            server.open_browser()
        await host.runner.start()
        await server.start()
        await asyncio.Event().wait()
    finally:
        await host.runner.close()
    return 0


def add_command(host: Host, options: app.Options, server: Server | None = None) -> None:
    """Add `/web`, which serves this very host to browsers until it closes."""

    @host.command("web", "Open this session in a browser", hint="[--no-open]", anytime=True)
    async def web(call: Invocation) -> str:
        nonlocal server
        words, switches = call.split("--no-open")
        if words:
            raise ConfigError("/web takes only --no-open.")
        if server is None:
            from weebill.frontends.web.server import Server

            server = Server(host, options, None)
            await server.start()
        if not switches:
            server.open_browser()
        return f"This session is live in the browser, for whoever has this link:\n{server.link}"


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        "weebill web",
        description="Use the agent in a browser. The flags of `weebill --help` work here too.",
        allow_abbrev=False,
    )
    made.add_argument("--port", type=_port, metavar="N", help="listen on this port; 0 takes any free one")
    made.add_argument("--no-open", action="store_true", help="only print the link")
    made.add_argument("--resume", metavar="N|ID", help="go on with a session")
    return made


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 65535")
    return int(text)
