"""The MCP client. With no server configured, nothing but this file is imported."""

from __future__ import annotations

import os
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from weebill.config.project import project_folders, project_root
from weebill.config.settings import Section
from weebill.host import Check, Flag, Host, Invocation, Reply
from weebill.stages import Start
from weebill.system.paths import folder_key

if TYPE_CHECKING:
    from weebill.features.extensions.mcp.servers import ServerPool

Seconds = Annotated[float, Meta(gt=0, le=86_400)]
FLAGS = [Flag("--strict-mcp-config", "strict_mcp_config", "use no MCP servers but those of --mcp-config")]


class McpSettings(Section):
    mcp_timeout: Seconds = 30  # Seconds that an MCP server has to connect.
    mcp_tool_timeout: Seconds = 600  # Seconds that an MCP server has to answer a call.
    strict_mcp_config: bool = False  # Use only the MCP servers that flags give.

    @staticmethod
    def needs_trust(key: str, value: object) -> bool:
        return key == "strict_mcp_config"


def own_file(host: Host, scope: str) -> Path:
    """Where `mcp add` stores a server: for the `user`, for the `project`, or for both (`local`)."""
    paths = host.paths
    root = project_root(paths.workspace, paths.home)
    if scope == "local":
        return paths.config / "projects" / folder_key(root) / "mcp.json"
    return root / ".mcp.json" if scope == "project" else paths.config / "mcp.json"


def config_files(host: Host) -> list[tuple[Path, bool]]:
    """The JSON files that may name servers, strongest first, each with whether it is the workspace's."""
    paths = host.paths
    bases = project_folders(paths.workspace, paths.home) if "project" in host.settings.setups.sources else []
    found = {base / name: True for base in bases for name in (".mcp.json", "mcp.json")}
    users = (
        own_file(host, "local"),
        own_file(host, "user"),
        paths.home / ".config/code-flash/mcp.json",
    )
    return [pair for pair in (found | dict.fromkeys(users, False)).items() if os.path.exists(pair[0])]


def setup(host: Host) -> None:
    settings = host.settings.read(McpSettings)

    @cache
    def servers() -> ServerPool:
        from weebill.features.extensions.mcp.servers import ServerPool

        return ServerPool(host, settings, partial(config_files, host))

    @host.command(
        "mcp",
        "Show, add or remove MCP servers, reconnect, or sign in",
        hint="[NAME | add [--scope SCOPE] [--transport TYPE] [--env VAR] [--header TEXT] ... | "
        "remove NAME | reconnect [NAME] | login NAME | logout NAME]",
        choices=("add", "remove", "reconnect", "login", "logout"),
    )
    async def mcp(invocation: Invocation) -> Reply | str:
        from weebill.features.extensions.mcp import command

        return await command.run(servers(), invocation, partial(own_file, host))

    @host.hooks.doctor.add
    async def check() -> list[Check]:
        if not host.status.mcp_servers():
            return []
        from weebill.features.extensions.mcp import command

        return await command.checks(servers())

    if host.settings.raw("mcp_servers") or host.settings.setups.mcp_servers or config_files(host):
        from weebill.features.extensions.mcp.config import load

        if configs := load(host, config_files(host), settings.strict_mcp_config):
            servers().configure([config for config in configs if config.name not in servers().all])
            host.on_start.add(servers().start, Start.CONNECT)
