from functools import partial
from typing import Literal

import msgspec
import pytest

from weebill import Tool


class Item(msgspec.Struct):
    text: str
    done: bool = False


def test_signature_and_docstring_give_the_schema():
    def plan(ctx, title: "str", items: list[Item], size: Literal["s", "l"] = "s", limit: int | None = None):
        """Make a plan.
        Note: keep it short.

        Args:
            title: what it is for
        """

    spec = Tool(plan).spec
    assert (spec.name, spec.description) == ("plan", "Make a plan. Note: keep it short.")
    item = {
        "type": "object",
        "properties": {"text": {"type": "string"}, "done": {"type": "boolean"}},
        "required": ["text"],
    }
    assert spec.parameters == {
        "type": "object",
        "properties": {
            "title": {"type": "string", "description": "what it is for"},
            "items": {"type": "array", "items": item},
            "size": {"type": "string", "enum": ["s", "l"]},
            "limit": {"type": "integer"},
        },
        "required": ["title", "items"],
    }


def test_a_name_that_no_api_format_takes_is_refused_at_once():
    with pytest.raises(ValueError, match="<lambda>"):
        Tool(lambda: "")


def test_a_google_style_docstring():
    def search(ctx, query: str, limit: int = 5, tags: tuple[str, ...] = (), **more):
        """Search the notes.

        Newest first.

        Args:
            ctx (Context): not for the model,
                on two lines
            query (str): what to look for (words or
                a phrase). For example
                limit: none
            limit (int, optional):
                the most hits
            tags (tuple(str, ...)): as in (a): b
            **more: ignored

        Returns:
            query: the same again.

        Raises:
            ToolError: if there are no notes.

        Example:
            limit: 3
        """

    spec = Tool(search).spec
    assert spec.description == "Search the notes. Newest first. Example: limit: 3"
    assert {name: schema["description"] for name, schema in spec.parameters["properties"].items()} == {
        "query": "what to look for (words or a phrase). For example limit: none",
        "limit": "the most hits",
        "tags": "as in (a): b",
    }


def test_a_wrong_kind_is_refused_at_once():
    with pytest.raises(ValueError, match="one of read, edit, execute, fetch, other, not 'wrte'"):
        Tool(len, kind="wrte")


def test_a_partial_has_its_own_docstring_or_else_its_functions():
    def add(first: int, second: int):
        """Add two numbers."""

    bound = partial(add, 1)
    assert Tool(bound, name="add").spec.description == "Add two numbers."
    bound.__doc__ = "Add one."
    assert Tool(bound, name="add").spec.description == "Add one."
