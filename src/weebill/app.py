"""The one place where settings, a provider, tools, features and plugins become an agent."""

import os
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from weebill import features, plugins, providers, tools
from weebill.config.layers import Layer
from weebill.config.settings import Section, Settings, absolute
from weebill.config.terminal import TerminalSettings
from weebill.config.trust import UserClaim
from weebill.core.errors import ConfigError
from weebill.core.policy import Mode, Policy
from weebill.core.provider import Provider
from weebill.host import shown
from weebill.host.host import Host
from weebill.host.ui import INTERFACES
from weebill.providers.no_provider import NoProvider, NotConfigured
from weebill.providers.resolution import check_provider_names
from weebill.providers.selection import guessed_provider
from weebill.system.told import is_new


class RunSettings(Section):
    mode: Mode = "default"  # `default`, `accept-edits`, `plan` or `auto`.
    auto_approve: bool = False  # Answer yes to every approval. Deny rules still hold.
    add_dir: list[str] = []  # Folders that count as part of the workspace.
    max_turns: Annotated[int, Meta(ge=1)] | None = None  # The most model replies in one turn.

    @staticmethod
    def needs_trust(key: str, value: Any) -> bool:
        if key == "mode":
            return value in ("accept-edits", "auto")
        return key == "add_dir" or (key, value) == ("auto_approve", True)

    @staticmethod
    def from_folder(key: str, value: Any, folder: Path) -> Any:
        return absolute(value, folder) if key == "add_dir" else value


class Options(Struct, kw_only=True):
    """All that a run starts from."""

    workspace: Path
    env: Mapping[str, str]
    flags: Layer | None = None
    config: Path | None = None
    trust: bool = False
    plugin_loader: plugins.PluginLoader = field(default_factory=plugins.PluginLoader)


def build(options: Options, interface: str, beside: Host | None = None) -> Host:
    """A host that is set up but not started. Nothing has run and nothing is stored yet.

    With `beside`, it shares that host's MCP servers and undo journal, and must be closed before that host.
    """
    if not options.workspace.is_dir():
        raise ConfigError(f"The workspace {options.workspace} is not a folder.")
    settings = Settings(options.workspace, options.env, options.flags, options.config, options.trust)
    if settings.setups.model_offers:
        from weebill.providers.borrowed import borrow

        borrow(settings)
    run = settings.read(RunSettings)
    settings.read(TerminalSettings)  # Checked in every interface, since they share the config files.
    host = Host(settings, _policy(settings, run), _first_provider(settings), INTERFACES[interface])
    if beside:
        host.first, host.shared = beside, beside.shared
        host.rules.peers = beside.rules.peers
        host.rules.peers.add(host.rules)
    host.rules.load()
    for tool in tools.builtin():
        host.add_tool(tool)
    for feature in features.modules():
        feature.setup(host)
    plugins.set_up(host, options.plugin_loader)  # Last, so that they can replace anything.
    shown.record(host.agent, lambda: host.runner.busy)
    check_provider_names(settings)
    if any(layer.scope == "plugin" for layer in settings.layers):  # The chosen provider may be a plugin's.
        host.models.start_with(_first_provider(settings))
    for warning in settings.warnings():
        host.notice(warning, "warning")

    @host.on_start.add
    async def warn_of_untrusted() -> None:
        if sources := sorted({claim.source for claim in host.trust.pending_in_workspace}):
            host.notice(
                f"Skipped what is not trusted in {', '.join(sources)}. "
                "Review it with `weebill trust`, or pass --trust for one run.",
                "warning",
            )

    return host


async def build_with_trust(
    options: Options, interface: str, confirm: Callable[[Host], Awaitable[bool]]
) -> Host:
    """`build`, and if the workspace waits for trust and `confirm` gives it, build again with it in effect."""
    host = build(options, interface)
    # What the user granted to another tool is offered once. After a no, `weebill trust` still has it.
    offered_now = [claim for claim in host.trust.pending if isinstance(claim, UserClaim)]
    offered_now = [claim for claim in offered_now if is_new(host.paths, claim.digest)]
    if not ((host.trust.pending_in_workspace or offered_now) and await confirm(host)):
        return host
    host.trust.accept(list(host.trust.claims), keep_others=False)
    await host.runner.close()
    return build(options, interface)


async def resume(host: Host, name: str) -> None:
    """Before `start`: go on with a stored session, named by number or id prefix."""
    await host.runner.resume(host.sessions.find(name))


def _first_provider(settings: Settings) -> Provider:
    try:
        return providers.create(settings)
    except ConfigError as error:
        # A variable that was set for another program must not stop the start.
        if not isinstance(error, NotConfigured) and not guessed_provider(settings):
            raise
        return NoProvider(str(error))


def _policy(settings: Settings, run: RunSettings) -> Policy:
    added = [os.path.realpath(settings.paths.expand(folder)) for folder in run.add_dir]
    if missing := [folder for folder in added if not os.path.isdir(folder)]:
        raise ConfigError(f"add_dir: {missing[0]} is not a folder. Make it, or leave it out.")
    roots = (str(settings.paths.workspace), *added)
    return Policy(roots, run.mode, run.auto_approve, max_turns=run.max_turns)
