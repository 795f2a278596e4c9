"""The steps that a small model chooses among: how they are explained, put into a schema and parsed."""

import json
from pathlib import Path
from typing import Any

from weebill.core.provider import ToolSpec
from weebill.features.models.small_models.prefix import TOOLS
from weebill.tools import names as tool_names

Step = dict[str, Any]

_TEXT = {"type": "string"}
# The tool behind each step, and its fields in the order they are written. As in steps.md.
_STEPS: dict[str, tuple[str, dict[str, Any]]] = {
    "write": (tool_names.WRITE, {"file": _TEXT}),
    "rename": (tool_names.EDIT, {"old": _TEXT, "new": _TEXT, "files": {"type": "array", "items": _TEXT}}),
    "run": (tool_names.BASH, {"command": _TEXT}),
    "read": (tool_names.READ, {"file": _TEXT, "offset": {"type": "integer"}}),
    "search": (tool_names.GREP, {"text": _TEXT}),
    "answer": ("", {"text": _TEXT}),
}


class StepSet:
    """The steps that a list of tools allows. A tool that the user added is a step of its own name."""

    def __init__(self, tools: list[ToolSpec]) -> None:
        names = {"", *(tool.name for tool in tools)}
        self.custom = {tool.name: tool for tool in tools if tool.name not in (*TOOLS, *_STEPS)}
        self.tools = {kind: tool for kind, (tool, _) in _STEPS.items() if tool in names}
        self.tools |= {name: name for name in self.custom}

    def menu(self, kinds: list[str]) -> str:
        heading, *lines = Path(__file__).with_name("steps.md").read_text("utf-8").splitlines()
        lines = [line for line, kind in zip(lines, _STEPS, strict=True) if kind in kinds]
        for name, tool in self.custom.items():
            fields = "".join(f', "{field}": ...' for field in tool.parameters.get("properties", ()))
            lines.append(f'{{"step": "{name}"{fields}}} {tool.description}')
        return "\n".join([heading, *lines])

    def schema(self, kinds: list[str]) -> dict[str, Any]:
        schema: dict[str, Any] = {"anyOf": [*map(self._schema, kinds)]}
        for tool in self.custom.values():
            if "$defs" in tool.parameters:  # A recursive parameter refers to these.
                schema.setdefault("$defs", {}).update(tool.parameters["$defs"])
        return schema

    def _schema(self, kind: str) -> dict[str, Any]:
        if tool := self.custom.get(kind):
            fields, required = tool.parameters.get("properties", {}), tool.parameters.get("required", [])
        else:
            fields = _STEPS[kind][1]
            required = [name for name in fields if name != "offset"]
        return {
            "type": "object",
            "properties": {"step": {"enum": [kind]}, **fields},
            "required": ["step", *required],
            "additionalProperties": False,
        }

    def parse(self, text: str) -> Step | None:
        try:
            step = json.JSONDecoder(strict=False).raw_decode(text.strip())[0]
        except (ValueError, RecursionError):
            return None
        match step:
            case {"step": "write" | "read", "file": str()} | {"step": "run", "command": str()}:
                return dict(step)
            case {"step": "search" | "answer", "text": str()}:
                return dict(step)
            case {"step": "rename", "old": str(), "new": str(), "files": list(files)}:
                return dict(step) if all(isinstance(file, str) for file in files) else None
            case {"step": str(name)} if name in self.custom:
                return dict(step)
        return None
