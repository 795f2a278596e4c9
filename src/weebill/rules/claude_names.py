"""Claude Code's names for tools and models, as skills, agent types and hooks use them."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from weebill.config.frontmatter import FrontMatter

NO_TOOLS = "none"  # In a tool list, a name that no tool has.
# Claude Code's names for the same tools, then for those of its tools whose work one of ours does.
RENAMED_TOOLS = {"Task": "Agent", "AskUserQuestion": "AskUser"}
_MODEL_ALIASES = ("sonnet", "opus", "haiku", "fable", "opusplan", "best")
RENAMED_AGENTS = {"general-purpose": "code", "Explore": "explore", "Plan": "plan"}
_OUR_TOOLS = RENAMED_TOOLS | {
    **dict.fromkeys(("MultiEdit", "NotebookEdit"), "Edit"),
    **dict.fromkeys(("BashOutput", "KillBash", "KillShell", "TaskOutput"), "Job"),
    **dict.fromkeys(("TodoRead", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"), "TodoWrite"),
    "LS": "Glob",
    "NotebookRead": "Read",
    "PowerShell": "Bash",
    "SlashCommand": "Skill",
}


def tool_rules(items: Iterable[str]) -> list[str]:
    """A tool list written for Claude Code, with our names. `(...)` parts stay."""
    parts = [item.partition("(") for item in items]
    # A patch is allowed as the Edit and Write calls that it stands for.
    parts += [(name, *part[1:]) for part in parts if part[0] == "apply_patch" for name in ("Edit", "Write")]
    return list(dict.fromkeys(_OUR_TOOLS.get(name, name) + bracket + rest for name, bracket, rest in parts))


def barred_tools(document: FrontMatter, field: str) -> list[str]:
    """The tools that a file does without. Barring NotebookEdit leaves Edit for other files."""
    items = document.items(field)
    return tool_rules(f"{item}(**/*.ipynb)" if item == "NotebookEdit" else item for item in items)


def tool_limit(document: FrontMatter, field: str) -> list[str]:
    """The tools that a file limits itself to. No field is no limit; an empty one allows none."""
    if field not in document:
        return []
    return tool_rules(document.items(field)) or [NO_TOOLS]


def tool_names(items: Iterable[str], available: Iterable[str]) -> frozenset[str]:
    """Which of the available tools the list names. `mcp__SERVER` and `*` stand for many."""
    patterns = [rule.partition("(")[0].lower() for rule in tool_rules(items)]
    patterns += [f"{pattern}__*" for pattern in patterns if pattern.startswith("mcp__")]
    plain = set(patterns)
    globs = [pattern for pattern in patterns if not pattern.isidentifier()]
    return frozenset(
        name
        for name in available
        if name.lower() in plain or (globs and any(fnmatchcase(name.lower(), glob) for glob in globs))
    )


def model_spec(model: str, provider: str) -> str:
    """What a file's `model` asks for, or "" for the present one. Claude's names hold where it is served."""
    if model.lower() in ("inherit", "default"):
        return ""
    is_claude = model.lower().removesuffix("[1m]") in _MODEL_ALIASES or model.startswith("claude-")
    if not is_claude or provider == "anthropic":
        return model
    is_alias = not model.startswith("claude-")
    return f"{provider}:{model}" if is_alias and provider in ("bedrock", "vertex", "openrouter") else ""
