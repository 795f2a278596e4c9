"""`weebill mcp`: one folder's files for any MCP client, on standard input and output."""

import argparse
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from msgspec.structs import replace

from weebill import app
from weebill.core.errors import ConfigError
from weebill.frontends.stderr import report_event
from weebill.system.paths import Paths


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        "weebill mcp",
        description="Serve a folder's files over MCP, on stdio.",
        epilog="To manage the servers that Weebill uses: weebill mcp add|list|get|remove|login|logout",
    )
    made.add_argument("--root", metavar="DIR", help="the folder to serve (default: the current one)")
    return made


async def serve(options: app.Options, arguments: list[str]) -> int:
    root = _root(options, parser().parse_args(arguments).root)
    from weebill.frontends.mcp_server import server  # The SDK takes most of a second to import.

    output = sys.stdout.buffer
    with redirect_stdout(sys.stderr):  # A plugin's `print` must not mix with the protocol.
        host = app.build(replace(options, workspace=root), "mcp")
        try:
            host.bus.subscribe(lambda event: report_event(event, tools=False))
            host.runner.flush_notices()
            await server.run(host, output)
        finally:
            await host.runner.close()
    return 0


def _root(options: app.Options, named: str | None) -> Path:
    paths = Paths(options.workspace, options.env)
    if named:
        return paths.expand(named)  # A client's config passes `~` as it is.
    # Desktop clients start their servers in one of these, which nobody meant to share.
    here = paths.workspace
    if here.parent == here or Path(os.path.realpath(paths.home)).is_relative_to(here):
        raise ConfigError(f"{here} is too wide to serve unasked. Name the folder: weebill mcp --root DIR")
    return here
