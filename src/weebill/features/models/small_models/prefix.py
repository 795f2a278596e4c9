"""What a small model is told before the conversation, cut to what it can use."""

import re
from pathlib import Path

from msgspec.structs import replace

from weebill.core.agent import Agent
from weebill.core.events import Notice
from weebill.core.hooks import Draft
from weebill.core.messages import Block, Text
from weebill.core.provider import Request, ToolSpec
from weebill.core.tool import Tool
from weebill.tools import names

# Each tool that stays, with what is said of it and the arguments that are shown.
TOOLS = {
    names.READ: ("Read a file.", ("file_path", "offset")),
    names.GREP: ("Search the files for a regular expression.", ("pattern", "path")),
    names.EDIT: ("Replace exact text in a file.", ("file_path", "old_string", "new_string", "replace_all")),
    names.WRITE: ("Create a file, or replace all of it.", ("file_path", "content")),
    names.BASH: ("Run a shell command.", ("command",)),
}
_NATIVE_TOOLS = {names.GLOB: ("Find files by a pattern of names.", ("pattern",))}  # Not for steps.
_MCP = ("mcp__", "Mcp")  # How the names of servers' tools begin, and of those that find and call them.
_REPLACED = ("prompt", "skills", "agents")  # Sections of the system prompt that are about other tools.
_CUT = "\n[The rest is left out.]"


def shorten(agent: Agent, draft: Draft, in_steps: bool) -> None:
    room = _section_limit(agent.provider.limits.window)
    kept = {name: text for name, text in draft.sections.items() if name not in _REPLACED}
    for name in (name for name, text in kept.items() if len(text) > room and not agent.parent):
        agent.emit(Notice(f"This small model gets only the first {room:,} characters of your {name}."))
    system = Path(__file__).with_name("system.md").read_text("utf-8")
    draft.sections = {"prompt": system} | {name: _clip(text, room) for name, text in kept.items()}
    known = TOOLS if in_steps else TOOLS | _NATIVE_TOOLS
    added = [
        spec
        for spec in draft.tools
        if spec.name not in known
        and (_is_custom(agent.tools.get(spec.name)) or (spec.name.startswith(_MCP) and not in_steps))
    ]
    draft.tools = [
        *(_short_spec(spec, *known[spec.name]) for spec in draft.tools if spec.name in known),
        *added,
    ]


def _section_limit(window: int) -> int:
    """Characters, so about a fourteenth of the window."""
    return window // 4


def _is_custom(tool: Tool | None) -> bool:
    """Whether a plugin or a script added it, and so wants it used."""
    if tool is None:
        return False
    function = getattr(tool.function, "func", tool.function)  # Through a partial.
    return not str(getattr(function, "__module__", "")).startswith("weebill.")


def _short_spec(spec: ToolSpec, description: str, kept: tuple[str, ...]) -> ToolSpec:
    known = spec.parameters.get("properties", {})
    shown = {name: {"type": known[name].get("type", "string")} for name in kept if name in known}
    return ToolSpec(spec.name, description, {**spec.parameters, "properties": shown})


def with_short_notes(request: Request, window: int) -> Request:
    """Late instructions are cut like those in the prompt. The log keeps every note whole."""

    def short(block: Block) -> Block:
        if isinstance(block, Text) and block.topic.startswith("instructions:"):
            return replace(block, text=_clip(block.text, _section_limit(window)))
        if isinstance(block, Text) and block.topic == "environment":  # It would be copied as a file's path.
            return replace(block, text=re.sub(r"Workspace: .*\n", "", block.text, count=1))
        return block

    messages = [replace(m, content=[*map(short, m.content)]) for m in request.messages]
    return replace(request, messages=messages)


def _clip(text: str, room: int) -> str:
    return text if len(text) <= room else text[:room] + _CUT
