"""Codex's set-up: its home, and a project's `.codex` folder."""

import json
import re
from pathlib import Path
from typing import Any

from weebill.config.dialects.found import Entries, Folder, Instructions, Setups
from weebill.config.dialects.place import (
    AS_AGENTS,
    AS_RULES,
    CHOOSE_MODEL,
    Place,
    moved_home,
    places,
    strings,
    subtable,
)

CONFIG = "config.toml"
_DEFAULT_APPROVAL = "default_tools_approval_mode"
_READ = ("mcp_servers", "hooks", "developer_instructions", "project_doc_fallback_filenames")
# Codex writes these for itself, and they ask nothing of another program.
_BOOKKEEPING = ("projects", "notice", "marketplaces", "windows_wsl_setup_acknowledged")
_MODES = "Choose with `mode` and [sandbox] in Weebill's config; see docs/reference/permissions.md."
_REMEDIES = {
    **dict.fromkeys(("model", "model_provider", "model_providers", "profile", "profiles"), CHOOSE_MODEL),
    **dict.fromkeys(("approval_policy", "sandbox_mode", "sandbox_workspace_write"), _MODES),
    **dict.fromkeys(("permissions", "default_permissions"), AS_RULES),
    "model_reasoning_effort": "Set `effort` in Weebill's config.",
    "model_instructions_file": "Put what you need of it in AGENTS.md.",
    "notify": "Run it from a Stop hook; see docs/reference/hooks.md.",
    "agents": AS_AGENTS,
    "plugins": "Copy the skills that you need to ~/.agents/skills, and add servers with `weebill mcp add`.",
    "skills": "Every skill is loaded. To keep one from the model, add the deny rule Skill(NAME).",
}


def read(setups: Setups) -> None:
    home = moved_home(setups, "CODEX_HOME") or setups.paths.home / ".codex"
    configs = [(place, place.table(CONFIG)) for place in places(setups, "codex", ".codex", home)]
    for place, config in configs:
        _add_instructions(place, config)
        place.add_servers(CONFIG, config.get("mcp_servers"), _server, literal=True)
        _add_approvals(place, subtable(config, "mcp_servers"))
        place.add_skills()
        prompts = Folder(
            "commands", place.origin("prompts"), typed_only=True, prefix="prompts:", named_arguments=True
        )
        place.add_folder("prompts", prompts)
        if place.has("rules"):
            _add_rules(place)
        hooks_off = _turns_hooks_off(config) or _turns_hooks_off(configs[-1][1])
        for name, data in ((CONFIG, config), ("hooks.json", place.table("hooks.json"))):
            _add_hooks(place, name, subtable(data, "hooks"), hooks_off)
        place.report_keys(CONFIG, [key for key in config if key not in (*_READ, *_BOOKKEEPING)], _REMEDIES)
        profiles = {file.name: ("the profile", CHOOSE_MODEL) for file in place.folder.glob(f"*.{CONFIG}")}
        place.report_files({"agents": ("the agents", AS_AGENTS)} | profiles)


def _add_instructions(place: Place, config: dict[str, Any]) -> None:
    setups = place.setups
    if not place.add_instructions("AGENTS.override.md", fallback=False):
        place.add_instructions("AGENTS.md", fallback=False)
    for text in strings(config.get("developer_instructions")):
        setups.instructions.append(Instructions(place.origin(CONFIG), text=text))
    for name in strings(config.get("project_doc_fallback_filenames")):
        setups.add_fallback_name(name, "codex")


def _server(entry: dict[str, Any]) -> dict[str, Any]:
    """Less the keys that `_add_approvals` reads."""
    return {key: value for key, value in entry.items() if key not in (_DEFAULT_APPROVAL, "tools")}


def _add_approvals(place: Place, servers: dict[str, Any]) -> None:
    """`approve` runs a tool unasked. With any other mode it asks, as it does here by default."""
    allow, ask = [], []
    for name in servers:
        server = subtable(servers, name)
        tools, rule = subtable(server, "tools"), f"mcp__{_as_in_rules(name)}"
        modes = {
            f"{rule}__{_as_in_rules(tool)}": subtable(tools, tool).get("approval_mode") for tool in tools
        }
        if server.get(_DEFAULT_APPROVAL) == "approve":
            allow.append(rule)
            ask += [tool for tool, mode in modes.items() if mode not in (None, "approve")]
        else:
            allow += [tool for tool, mode in modes.items() if mode == "approve"]
    if allow and place.accept(
        CONFIG, "the approvals of MCP tools", "run the tools that it approves without asking"
    ):
        place.setups.add_settings(place.origin(CONFIG), {"permissions": {"allow": allow, "ask": ask}})


def _as_in_rules(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name[:100], flags=re.ASCII)


def _add_rules(place: Place) -> None:
    from weebill.config.dialects import codex_rules

    setups = place.setups
    for file in sorted(place.origin("rules").path.glob("*.rules")):
        origin, found = place.origin(file), codex_rules.read(file)
        for what, remedy in found.problems:
            setups.unused(origin, what, remedy)
        if found.rules["deny"] or found.rules["ask"]:
            setups.used(origin, "the forbidden and prompt rules")
        wish = "run the commands that it allows without asking"
        if found.rules["allow"] and not place.accept(file, "the allow rules", wish):
            found.rules["allow"] = []
        setups.add_settings(origin, {"permissions": found.rules})


def _turns_hooks_off(config: dict[str, Any]) -> bool:
    return any(subtable(config, "features").get(key) is False for key in ("hooks", "codex_hooks"))


def _add_hooks(place: Place, name: str | Path, table: dict[str, Any], turned_off: bool) -> None:
    """They have Claude Code's format. `state` is where Codex notes which of them the user has reviewed."""
    setups, origin = place.setups, place.origin(name)
    if not (events := {event: groups for event, groups in table.items() if event != "state"}):
        return
    if turned_off:
        return setups.unused(origin, "the hooks", "Codex's `features.hooks` turns them off.")
    if place.accept(name, "the hooks", "run its hooks"):
        setups.hooks.append(Entries(origin, events))
    if "apply_patch" in json.dumps(events, default=str):
        remedy = "Most edits here are Edit and Write calls. Match those too, and read `tool_input.file_path`."
        setups.unused(origin, "the patch as every edit's input to a hook", remedy)
