"""Permission rules, in Claude Code's syntax: `Tool` or `Tool(specifier)`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from weebill.core.agent import Agent
from weebill.core.errors import ConfigError
from weebill.core.tool import Tool

MAX_RULE = 10_000  # Characters.
UNSANDBOXED = "Unsandboxed"  # In place of a tool: commands that auto mode may run outside the sandbox.
_ALIASES = {"task": "agent", "multiedit": "edit", "notebookedit": "edit"}
PATH_ALIASES = {"write": "edit", "grep": "read", "glob": "read"}
_STAR = re.compile(r"(?<!\\)\*")


class Rule(Struct, frozen=True):
    """A parsed rule, such as `Bash(git log *)`."""

    text: str
    tool: str  # In lower case.
    specifier: str = ""  # Without one, the rule is for every call of the tool.

    @property
    def exact(self) -> bool:
        return bool(self.specifier) and not _STAR.search(self.specifier)

    def has_name(self, tool_name: str) -> bool:
        """Whether it spells this tool's name, a wildcard for it, or the name of its MCP server."""
        name = tool_name.lower()
        return wildcard(self.tool, name) or (
            self.tool.startswith("mcp__") and name.startswith(f"{self.tool}__")
        )

    def names(self, tool: Tool) -> bool:
        """`has_name`, but `Edit` and `Read(PATH)` stand for every tool of their kind."""
        if self.tool == "edit" or (self.tool == "read" and self.specifier):
            return tool.kind == self.tool
        return self.has_name(tool.name)


@lru_cache(maxsize=4096)
def parse(text: str) -> Rule:
    if len(text) > MAX_RULE:
        raise ConfigError(f"A rule is over the limit of {MAX_RULE:,} characters.")
    match = re.fullmatch(r"([\w*.-]+)\s*(?:\((.+)\))?", text.strip(), re.DOTALL)
    if not match or (match[2] and not match[2].strip()) or re.search("[\0\ud800-\udfff]", text):
        raise ConfigError(f"{text!r} is not a rule. Write one like Edit, Bash(git log *) or Read(.env).")
    if match[2] and re.match(r"""[^()'"]*\)[\s,]+[A-Z]\w*\(""", match[2]):
        raise ConfigError(f"{text!r} is several rules. Give each one by itself.")
    tool, specifier = match[1].lower(), (match[2] or "").strip()
    if tool == "notebookedit":  # Edit does its work here, but the rule is not about other files.
        specifier = specifier or "**/*.ipynb"
    tool = _ALIASES.get(tool, tool)
    if (tool, specifier.lower()) == ("agent", "general-purpose"):
        specifier = "code"
    if tool in ("bash", "agent"):
        specifier = re.sub(r"^run_in_background\s*:", "background:", specifier)
    return Rule(text.strip(), PATH_ALIASES.get(tool, tool) if specifier else tool, specifier)


def wildcard(pattern: str, text: str) -> bool:
    """`*` is any run of characters, and `\\*` a star. No backtracking, so no pattern is slow."""
    first, *pieces = (piece.replace("\\*", "*") for piece in _STAR.split(pattern))
    if not pieces:
        return text == first
    at = len(first)
    for piece in pieces[:-1]:
        if (found := text.find(piece, at)) < 0:
            return False
        at = found + len(piece)
    return text.startswith(first) and text[at:].endswith(pieces[-1])


def matches_command(pattern: str, command: str) -> bool:
    """A closing ` *` or `:*` stands for any arguments, or none."""
    if not command.startswith(pattern.partition("*")[0].rstrip(" :\\")):  # Most rules end here.
        return False
    if pattern.endswith((" *", ":*")) and any(wildcard(pattern[:-2] + end, command) for end in ("", " *")):
        return True
    return wildcard(pattern, command)


def whole_tool_rules(texts: Iterable[str]) -> list[Rule]:
    """Those of these rules that are for every call of a tool."""
    return [rule for rule in map(parse, texts) if not rule.specifier]


def can_be_approved(agent: Agent, tool: Tool) -> bool:
    """For a tool that asks. With nobody to ask and no rule for it, every call would be refused."""
    policy = agent.policy
    return agent.bus.attended or policy.auto_approve or any(parse(rule).names(tool) for rule in policy.allow)
