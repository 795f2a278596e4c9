"""The text of --help: flags grouped by task, then the subcommands."""

import argparse
import textwrap

USAGE = """\
usage: weebill [flags]              start the REPL
       weebill [flags] PROMPT       one turn, asking for approvals
       weebill -p [flags] [PROMPT]  headless; piped input is added to the prompt (also: weebill exec)
       weebill SUBCOMMAND [ARGS]

A small coding agent for the terminal."""
# A flag that is in no group, such as a plugin's, comes under "more".
GROUPS = {
    "choose a model": "--provider --model --effort --base-url --api-key --fallback-model --max-tokens "
    "--context-window --profile --allow-download --offline",
    "say what it may do": "--mode --auto-approve --allow --deny --tools --add-dir --sandbox --worktree "
    "--trust --max-turns --max-cost",
    "go on with a session": "--continue --resume --fork-session --session-id --no-session-persistence",
    "run it from a script": "--print --output-format --json-schema --input-format --include-partial-messages "
    "--verbose --until --until-rounds --allow-test-changes --attempts",
    "set it up for one run": "--config --settings --setting-sources --system-prompt --append-system-prompt "
    "--mcp-config --strict-mcp-config --agents --plugin-dir --coordinator",
    "memory and companion": "--memory-dir --dream-interval --dream-min-sessions --no-auto-dream "
    "--buddy-model",
}
ALIASES = "Claude Code's names for flags, such as --allowedTools and --permission-mode, work too."
_MARGIN = 30


def text(actions: list[argparse.Action], subcommands: dict[str, str]) -> str:
    left = {action.option_strings[-1]: action for action in actions}
    groups = {
        title: [left.pop(name) for name in names.split() if name in left] for title, names in GROUPS.items()
    }
    groups["more"] = list(left.values())
    parts = ["\n".join([f"{title}:", *map(_entry, group)]) for title, group in groups.items() if group]
    listed = [f"  {name:<10} {about}" for name, about in subcommands.items()]
    parts.append("\n".join(["subcommands (those that print data take --json):", *listed]))
    return "\n\n".join([USAGE, *parts, ALIASES])


def _entry(action: argparse.Action) -> str:
    value = f"[{action.metavar}]" if action.nargs == "?" else action.metavar or ""
    name = f"  {', '.join(action.option_strings)} {value}".rstrip()
    about = textwrap.indent(textwrap.fill(action.help or "", 100 - _MARGIN), " " * _MARGIN)
    return name + (about[len(name) :] if len(name) < _MARGIN - 1 else f"\n{about}")
