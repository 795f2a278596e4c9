"""`sandbox` of settings.json, as our `[sandbox]`."""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from weebill.config.dialects.claude.settings_file import SettingsFile, quoted
from weebill.config.dialects.found import Origin, Setups

_KEYS = {
    "enabled": ("enabled", bool),
    "autoAllowBashIfSandboxed": ("auto_allow_bash", bool),
    "allowUnsandboxedCommands": ("allow_unsandboxed", bool),
    "failIfUnavailable": ("ask_outside", bool),
    "excludedCommands": ("excluded_commands", list[str]),
    "network.allowedDomains": ("network.allowed_domains", list[str]),
    "network.deniedDomains": ("network.denied_domains", list[str]),
    "filesystem.allowWrite": ("filesystem.allow_write", list[str]),
    "filesystem.denyWrite": ("filesystem.deny_write", list[str]),
    "filesystem.denyRead": ("filesystem.deny_read", list[str]),
    "filesystem.allowRead": ("filesystem.allow_read", list[str]),
}
_AUTO_ALLOW = "auto_allow_bash"
_ON_BY_DEFAULT = (_AUTO_ALLOW, "allow_unsandboxed")  # There, and not here.
# These give a command nothing that it would lack without the sandbox, so they need no trust.
_AS_IN_CLAUDE_CODE = {"network.proxy": True, "ask_outside": False}
_Tables = list[tuple[Origin, dict[str, Any]]]
_HOST = re.compile(
    r"(\*|(\*\.(?=.*[a-z]))?[a-z0-9-]{1,63}(\.[a-z0-9-]{1,63})*)(:[1-9]\d{0,3})?", re.IGNORECASE
)


def apply(setups: Setups, files: list[SettingsFile]) -> None:
    tables = [(file.origin, _convert(setups, file)) for file in files if file.get("sandbox")]
    if not (enabling := [origin for origin, table in tables if table.get("enabled")]):
        return
    ours_has_mode = any(
        isinstance(layer.get("sandbox"), str) or layer.get("sandbox.enabled") is not None
        for layer in setups.own
    )
    if ours_has_mode:
        for origin, table in tables:
            for key in (*_ON_BY_DEFAULT, "ask_outside", "excluded_commands"):
                table.pop(key, None)
            remedy = "Weebill's own `sandbox` setting wins. Change that."
            setups.unused(origin, "the mode of `sandbox`", remedy)
    else:
        _settle_grants(setups, tables, given=files[0].origin if setups.given else None)
        for origin, _ in tables:
            setups.used(origin, "`sandbox`")
        tables.append((replace(enabling[-1], project=None), _AS_IN_CLAUDE_CODE))
    for origin, table in tables:
        layer = setups.add_settings(origin, {})
        for key, value in table.items():
            layer.put(f"sandbox.{key}", value, f"{origin.path}: sandbox")


def _settle_grants(setups: Setups, tables: _Tables, given: Origin | None) -> None:
    """Adds Claude Code's defaults, and takes out an auto-allow that the user has not said yes to here."""
    enabling = {origin: table for origin, table in tables if table.get("enabled")}
    for origin, table in tables:
        # A project turns the sandbox on without trust. That must not wake the user's auto-allow.
        if table.get(_AUTO_ALLOW) and not (origin.project or origin in enabling or origin == given):
            del table[_AUTO_ALLOW]
    # They go with --settings or the weakest file that turns it on, and only if no file says otherwise.
    owner = enabling[given if given in enabling else [*enabling][-1]]
    owner |= {key: True for key in _ON_BY_DEFAULT if not any(key in table for _, table in tables)}
    what, wish = "the approvals that `sandbox` gives", "run sandboxed commands and edits without asking"
    for origin, table in tables:
        if table.get(_AUTO_ALLOW) and origin != given and not setups.accept(origin, what, wish):
            del table[_AUTO_ALLOW]


def _convert(setups: Setups, file: SettingsFile) -> dict[str, Any]:
    """By our dotted keys."""
    origin, given = file.origin, file.get("sandbox")
    if not isinstance(given, dict):
        setups.unused(origin, "`sandbox`", 'It must be an object, as in {"enabled": true}. Correct it.')
        return {}
    flat: dict[str, Any] = {}
    for key, value in given.items():
        is_group = key in ("network", "filesystem") and isinstance(value, dict)
        flat |= {f"{key}.{name}": inner for name, inner in value.items()} if is_group else {key: value}
    table = {}
    for theirs in [key for key in _KEYS if key in flat]:
        ours, kind = _KEYS[theirs]
        try:
            checked: Any = msgspec.convert(flat[theirs], kind, strict=False)
        except msgspec.ValidationError as error:
            setups.unused(origin, f"`sandbox.{theirs}`", f"{error}. Correct it.")
            continue
        if ours.startswith("filesystem."):
            checked = _paths(setups, origin, theirs, checked)
        elif ours == "excluded_commands":  # People write `docker` for all of its commands.
            checked = [
                f"{text.strip()} *" if re.fullmatch(r"\s*[^\s*]+\s*", text) else text for text in checked
            ]
        elif ours.startswith("network."):
            if bad := [host for host in checked if not _HOST.fullmatch(host)]:
                remedy = "Write a host as example.com or *.example.com."
                setups.unused(origin, f"{quoted(bad)} of `sandbox.{theirs}`", remedy)
            checked = [host for host in checked if host not in bad]
        table[ours] = checked
    # A command may always listen on a port here.
    if unknown := [f"sandbox.{key}" for key in flat if key not in (*_KEYS, "network.allowLocalBinding")]:
        setups.unused(
            origin, quoted(unknown), "Weebill's sandbox has no such setting. See docs/reference/sandbox.md."
        )
    return table


def _paths(setups: Setups, origin: Origin, key: str, given: list[str]) -> list[str]:
    """As absolute paths. A relative one starts at the project, or at the folder of the user's file."""
    found = []
    for text in filter(None, map(str.strip, given)):
        path = re.sub("^//", "/", text)
        full = setups.paths.expand(
            path if path[0] == "~" else Path(origin.project or origin.path.parent, path)
        )
        if key == "filesystem.denyRead" and setups.paths.workspace.is_relative_to(full):
            remedy = "Here it would close the workspace too. Name the folders that are to be closed."
            setups.unused(origin, f"{quoted([text])} of `sandbox.{key}`", remedy)
        else:
            found.append(str(full))
    return found
