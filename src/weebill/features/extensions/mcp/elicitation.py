"""A server's question to the user (elicitation), asked one field at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec
from mcp import types

from weebill.core.events import Option, Question, is_yes

if TYPE_CHECKING:
    from weebill.features.extensions.mcp.server import Server

MAX_FIELDS = 30
_TYPES: dict[str, type] = {"integer": int, "number": float}


class _Dismissed(Exception):
    """The user closed a question without answering."""


async def ask_user(server: Server, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    schema = getattr(params, "requested_schema", {})
    fields = schema.get("properties") or {}
    if not server.open_requests or len(fields) > MAX_FIELDS:
        return types.ElicitResult(action="cancel")
    options = [Option("y", "Answer" if fields else "Yes"), Option("n", "No")]
    title = f"The MCP server {server.name} asks: {params.message[:2000]}"
    answer = await server.ask(Question("approval", title, options))
    if not is_yes(answer):
        return types.ElicitResult(action="decline" if answer else "cancel")
    required = schema.get("required") or ()
    content = {}
    try:
        for name, field in fields.items():
            if (value := await _ask_field(server, name, field, name in required)) is not None:
                content[name] = value
    except _Dismissed:
        return types.ElicitResult(action="cancel")
    return types.ElicitResult(action="accept", content=content)


async def _ask_field(server: Server, name: str, field: dict[str, Any], required: bool) -> Any:
    default = field.get("default")
    many = field.get("type") == "array"
    choices = _choices(field.get("items", {}) if many else field)
    title = f"{server.name}: {field.get('title') or name}"
    description = str(field.get("description") or "")[:1000]
    if many:
        description += f" Any of these, with commas between: {', '.join(choices)}."
    if default is not None:
        description += f" The default is {default}."
    elif not required:
        description += " Optional."
    options = [] if many else [Option(str(number), label) for number, label in enumerate(choices, 1)]
    problem = ""
    while True:
        kind: Any = "choice" if options else "text"
        question = Question(kind, title, options, reason=f"{problem} {description}".strip(), text="")
        if not (answer := await server.ask(question)):
            raise _Dismissed
        text = next((o.label for o in options if o.key == answer.key), answer.text.strip())
        if not text and (default is not None or not required):
            return default
        try:
            if many:
                return [choices[word.strip()] for word in text.split(",")]
            if choices:
                return choices[text]
            return msgspec.convert(text or None, _TYPES.get(str(field.get("type")), str), strict=False)
        except (KeyError, ValueError):
            problem = (
                "That is not one of the choices." if choices else f"It needs a {field.get('type')} value."
            )


def _choices(field: dict[str, Any]) -> dict[str, Any]:
    """Each value by its label."""
    if field.get("type") == "boolean":
        return {"yes": True, "no": False}
    titled = field.get("oneOf") or field.get("anyOf") or ()
    named = {str(each.get("title") or each.get("const")): each.get("const") for each in titled}
    return named or {str(value): value for value in field.get("enum") or ()}
