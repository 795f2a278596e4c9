"""`weebill plugin` and `--plugin-dir`, for plugins in Claude Code's format. `config/dialects/` loads them."""

import os
from contextlib import suppress

from weebill.core.errors import ConfigError
from weebill.host import Flag, Host, Invocation, Reply, Subcommand
from weebill.stages import Start

HELP = "Add, list or remove plugins in Claude Code's format"
FLAGS = [Flag("--plugin-dir", "plugin_dir", "load the Claude Code plugin in this folder", "DIR", repeat=True)]
SUBCOMMANDS = [Subcommand("plugin", "plugin", "add, list or remove plugins in Claude Code's format")]


def setup(host: Host) -> None:
    for layer, names in host.settings.given("plugin_dir"):
        for name in names if layer.scope == "flags" and isinstance(names, list) else ():
            if not os.path.isdir(host.paths.expand(name)):
                raise ConfigError(f"{layer.where('plugin_dir')}: {name} is not a folder. Check the path.")

    @host.command(
        "plugin",
        HELP,
        hint="[list | add PATH|GIT-URL [NAME...|--all] | remove NAME]",
        choices=("list", "add", "remove"),
    )
    async def plugin(invocation: Invocation) -> Reply:
        from weebill.features.extensions.claude_plugins import command

        return await command.run(host, invocation)

    async def make_data_folders() -> None:
        for one in host.settings.setups.plugins:
            if not os.path.isdir(one.data):
                with suppress(OSError):  # A plugin that needs it will say so.
                    host.paths.private(*one.data.relative_to(host.paths.data).parts)

    if host.settings.setups.plugins:
        host.on_start.add(make_data_folders, Start.COMMANDS)
