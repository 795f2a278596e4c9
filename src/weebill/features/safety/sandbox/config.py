"""The sandbox's settings, and its mode of the moment."""

import os
from pathlib import Path
from typing import Any

from weebill.config.settings import Section, absolute
from weebill.core.errors import ConfigError
from weebill.features.safety.sandbox.network.settings import NetworkRules
from weebill.host import Host
from weebill.rules import language
from weebill.tools import names

MODES = {
    "auto-allow": "commands are sandboxed, and do not ask",
    "regular": "commands are sandboxed, and ask as usual",
    "disabled": "commands are not sandboxed",
}


class SandboxSettings(Section):
    enabled: bool = False  # Run commands in the sandbox.
    auto_allow_bash: bool = False  # Sandboxed commands, and edits that they could make, do not ask.
    allow_unsandboxed: bool | None = None  # The model may ask to rerun outside. Unset: only in auto mode.
    allow_env: list[str] = []  # Variables with credentials that commands get in auto mode, such as "NPM_*".
    excluded_commands: list[str] = []  # These run outside.
    ask_outside: bool = True  # A command that is excluded or finds no sandbox asks, whatever the rules allow.
    unshare_net: bool = True  # False gives commands the machine's network.

    @staticmethod
    def needs_trust(key: str, value: Any) -> bool:
        return not value if key in ("enabled", "unshare_net", "ask_outside") else bool(value)


class FilesystemSettings(Section):
    allow_write: list[str] = []  # Further files and folders that sandboxed commands may write.
    allow_read: list[str] = []  # Credentials that can be read in auto mode, such as "~/.npmrc".
    deny_write: list[str] = []  # Read-only for sandboxed commands and the file tools.
    deny_read: list[str] = []  # Closed to sandboxed commands and the file tools.

    @staticmethod
    def needs_trust(key: str, value: Any) -> bool:
        return key.startswith("allow")

    @staticmethod
    def from_folder(key: str, value: Any, folder: Path) -> Any:
        if not (path := value.strip()):
            return path
        at_any_depth = key.startswith("deny") and "/" not in path.rstrip("/") and path != "~"
        return absolute(f"**/{path}" if at_any_depth else path, folder)


def parse_mode(name: str, where: str) -> str:
    if (mode := name.strip().lower().replace("_", "-")) not in MODES:
        raise ConfigError(f"{where}: {name!r} is not one of {', '.join(MODES)}.")
    return mode


def settings_for_mode(mode: str) -> dict[str, bool]:
    return {"enabled": mode != "disabled", "auto_allow_bash": mode == "auto-allow"}


class SandboxConfig:
    """The settings in effect. /sandbox changes the mode and the exclusions during a run."""

    def __init__(self, host: Host) -> None:
        for layer in host.settings.layers:  # A flag or a variable names a mode, where a file has a table.
            if layer.scope in ("flags", "environment") and isinstance(name := layer.data.get("sandbox"), str):
                layer.data["sandbox"] = settings_for_mode(parse_mode(name, layer.where("sandbox")))
        self._host = host
        settings = host.settings.read(SandboxSettings, "sandbox")
        files = host.settings.read(FilesystemSettings, "sandbox.filesystem")
        self.mode = "disabled"
        if settings.enabled:
            self.mode = "auto-allow" if settings.auto_allow_bash else "regular"
        self._allow_unsandboxed = settings.allow_unsandboxed
        self.ask_outside = settings.ask_outside
        source = host.settings.sources.get("sandbox.enabled")
        theirs = (one for one in host.settings.layers if one.tool and one.where("sandbox.enabled") == source)
        self.enabled_by = next((layer.source for layer in theirs), "")  # If that is another tool's file.
        self.allow_env = settings.allow_env
        self.allow_read = [path.strip() for path in files.allow_read if path.strip()]
        self.machine_network = not settings.unshare_net  # Commands get this machine's own network.
        self.hosts = NetworkRules(host.settings)
        self.excluded = settings.excluded_commands
        self.allow_write = [path.strip() for path in files.allow_write if path.strip()]
        # As deny rules they hold for the file tools too, and the sandbox masks whatever a rule denies.
        denied = _as_rules(names.READ, "deny_read", files.deny_read)
        denied |= _as_rules(names.EDIT, "deny_write", files.deny_write)
        for rule, setting in denied.items():
            host.rules.deny_by_setting(rule, setting)

    @property
    def auto(self) -> bool:
        """Whether the permission mode is auto, which uses the sandbox whatever its own mode."""
        return self._host.agent.granted.mode == "auto"

    @property
    def allow_unsandboxed(self) -> bool:
        return self.auto if self._allow_unsandboxed is None else self._allow_unsandboxed

    @property
    def enabled(self) -> bool:
        return self.auto or self.mode != "disabled"

    @property
    def proxied(self) -> bool:
        """Whether commands reach allowed hosts through the proxy. Otherwise they have all or nothing."""
        return (self.auto or (self.enabled and self.hosts.proxy)) and not self.machine_network


def _as_rules(tool: str, key: str, paths: list[str]) -> dict[str, str]:
    """Each rule, and the setting that it comes from."""
    source = f"sandbox.filesystem.{key}"
    stripped = [path.strip() for path in paths if path.strip()]
    # In a rule, an absolute path starts with two slashes.
    texts = [f"{tool}(/{path})" if os.path.isabs(path) else f"{tool}({path})" for path in stripped]
    try:
        return {language.parse(text).text: source for text in texts}
    except ConfigError as error:
        raise ConfigError(f"{source}: {error}") from None
