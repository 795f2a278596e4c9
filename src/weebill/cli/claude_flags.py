"""Claude Code's flags, which scripts and the Claude Agent SDK pass, and the settings that they stand for."""

import argparse
import json
import os
import re
from pathlib import Path
from typing import Any

from weebill.config.layers import Layer, read_text
from weebill.core.errors import ConfigError
from weebill.rules import claude_modes, claude_names

# Flags that change nothing here, whether each takes a value, and what to do instead.
_EFFORT = "--effort sets how hard the model thinks."
IGNORED = {
    "--thinking": (True, _EFFORT),
    "--max-thinking-tokens": (True, _EFFORT),
    "--thinking-display": (True, "Thinking is shown whenever the model gives it."),
    "--betas": (True, "Set `headers` in the config instead."),
    "--task-budget": (True, "--max-cost and --max-turns limit a run."),
    "--include-hook-events": (False, "Hooks' problems are reported on stderr."),
    "--debug": (False, "--verbose reports each tool call."),
}
_NO_SET_UP = '`--setting-sources ""` leaves out instruction files and other tools\' set-ups.'
# Those that a script counts on, so that going on without them would be wrong.
UNSUPPORTED = {
    "--bare": _NO_SET_UP,
    "--disable-slash-commands": "`--deny Skill` keeps skills from the model.",
    "--agent": "Give the agent's text with --append-system-prompt-file, and its tools with --tools.",
    **dict.fromkeys(("--name", "--chrome", "--no-chrome", "--ide", "--debug-file"), "Leave it out."),
}
_LISTS = ("allowedTools", "disallowedTools", "tools", "mcp_config")
_RULE = r"(?s)(mcp__|[A-Z])[\w*.-]*(\(.*\))?"


def add_aliases(parser: argparse.ArgumentParser) -> None:
    """Those that --help leaves out."""
    add = parser.add_argument
    lists: dict[str, Any] = {"nargs": "+", "action": "append", "metavar": "RULES"}
    add("--allowedTools", "--allowed-tools", help="--allow, for a list of rules", **lists)
    add("--disallowedTools", "--disallowed-tools", help="--deny, for a list of rules", **lists)
    add("--permission-mode", metavar="MODE", help="--mode, with Claude Code's names")
    add("--dangerously-skip-permissions", action="store_true", help="--auto-approve")
    add("--allow-dangerously-skip-permissions", action="store_true", help="accepted; nothing needs it")
    add("--max-budget-usd", metavar="USD", help="--max-cost")
    add("--system-prompt-file", metavar="PATH", help="--system-prompt, from a file")
    add("--append-system-prompt-file", metavar="PATH", help="--append-system-prompt, from a file")
    add("--permission-prompt-tool", choices=["stdio"], metavar="stdio",
        help="with --input-format stream-json: the program answers approvals")  # fmt: skip
    add("--replay-user-messages", action="store_true", help="with --input-format stream-json: echo prompts")
    for name, (takes_value, _) in IGNORED.items():
        action = "store" if takes_value else "store_true"
        shown: dict[str, Any] = {"metavar": "VALUE"} if takes_value else {}
        add(name, dest=name, action=action, help="ignored, with a warning", **shown)


def warnings(arguments: argparse.Namespace, argv: list[str]) -> list[str]:
    lines = [f"{name} is ignored. {fix}" for name, (_, fix) in IGNORED.items() if getattr(arguments, name)]
    for flag, word in zip(argv, argv[2:], strict=False):
        if flag == "--add-dir" and os.path.isdir(word):
            lines.append(f"--add-dir takes one folder, so {word} is part of the prompt. Repeat the flag.")
    return lines


def take_prompt(arguments: argparse.Namespace) -> list[str]:
    """A flag that takes a list also takes a prompt that follows it. This takes the prompt back."""
    for name in _LISTS:
        for values in getattr(arguments, name) or ():
            last = values[-1]
            if name == "mcp_config":
                belongs = _is_json(last) or last.lower().endswith(".json")
            else:
                belongs = all(re.fullmatch(_RULE, item) for item in _items([[last]]))
            if len(values) > 1 and len(last.split()) > 1 and not belongs:
                return [values.pop()]
    return []


def took_words(arguments: argparse.Namespace) -> bool:
    return any(len(values) > 1 for name in _LISTS for values in getattr(arguments, name) or ())


def apply(arguments: argparse.Namespace, layer: Layer) -> None:
    """Add to the layer of our own flags."""
    for name, key in (("allowedTools", "permissions.allow"), ("disallowedTools", "permissions.deny")):
        if rules := [_renamed(rule) for rule in _items(getattr(arguments, name))]:
            layer.put(key, [*(layer.get(key) or ()), *rules], f"--{name}")
    if arguments.tools and (tools := _items(arguments.tools)) != ["default"]:
        layer.put("only_tools", tools or [claude_names.NO_TOOLS], "--tools")
    if arguments.permission_mode:
        arguments.permission_mode, mode = claude_modes.parse(arguments.permission_mode)
        layer.put("mode", mode, "--mode")
        # There, one mode excludes the other, so `auto_approve` in a config file must not outlast this.
        layer.data.setdefault("auto_approve", False)
    if arguments.dangerously_skip_permissions or arguments.permission_mode == claude_modes.BYPASS:
        layer.put("auto_approve", True, "--auto-approve")
    if arguments.max_budget_usd is not None:
        layer.put("max_cost", arguments.max_budget_usd, "--max-budget-usd")
    for key in ("system_prompt", "append_system_prompt"):
        if path := getattr(arguments, f"{key}_file"):
            layer.put(key, read_text(Path(path).expanduser()), f"--{key.replace('_', '-')}-file")
    if arguments.agents:
        layer.put("agents", json_object(arguments.agents, "--agents"), "--agents")
    if arguments.mcp_config:
        servers = [_servers(value) for values in arguments.mcp_config for value in values]
        layer.put(
            "mcp_servers", {name: one for each in servers for name, one in each.items()}, "--mcp-config"
        )


def json_object(value: str, flag: str) -> dict[str, Any]:
    """The object that a flag gives as JSON, or as the path of a file."""
    try:
        data = json.loads(value if _is_json(value) else read_text(Path(value).expanduser()))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{flag}: {value[:60]!r} is not valid JSON: {error}.") from None
    except ConfigError as error:
        raise ConfigError(f"{flag} takes a JSON object or a file. {error}") from None
    if not isinstance(data, dict):
        raise ConfigError(f"{flag}: {value[:60]!r} must hold one JSON object.")
    return data


def _is_json(value: str) -> bool:
    return value.lstrip().startswith(("{", "["))


def _servers(value: str) -> dict[str, Any]:
    data = json_object(value, "--mcp-config")
    servers = data.get("mcpServers", data.get("servers", data))
    if not isinstance(servers, dict):
        raise ConfigError("--mcp-config: `mcpServers` must be an object with a server for each name.")
    return servers


def _items(given: list[list[str]] | None) -> list[str]:
    if not given:
        return []
    from weebill.config.frontmatter import split_list

    return [item for values in given for value in values for item in split_list(value)]


def _renamed(rule: str) -> str:
    name, bracket, rest = rule.partition("(")
    return claude_names.RENAMED_TOOLS.get(name, name) + bracket + rest
