"""A tool's schema is whole, says what its types accept, and its arguments arrive in those types."""

from __future__ import annotations

import datetime
import enum
import json
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar

import jsonschema
import msgspec
import pydantic
import pytest

from tests.harness import APIS
from tests.modelserver import call
from weebill import ConfigError, Tool, ToolError

T = TypeVar("T")


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@dataclass
class Point:
    x: int
    title: str | None = None


@dataclass
class Circle:
    x: int
    radius: float


@dataclass
class Tree:
    size: Size
    parent: Tree | None
    shapes: list[Point | Circle] = field(default_factory=list)


class Cat(msgspec.Struct, tag=True, rename="camel"):
    home_point: Point


class Dog(msgspec.Struct, tag=True):
    puppies: list[Dog] = []


class Options(TypedDict):
    at: Point
    note: NotRequired[str]


class Pair(NamedTuple):
    left: Point
    right: Size


@dataclass
class Page(Generic[T]):
    items: list[T]


class Folder(pydantic.BaseModel):
    title: str
    folders: list[Folder] = []


P = {"x": 1}
LEAF = {"size": "s", "parent": None, "shapes": [P, {"x": 1, "radius": 2}]}
LEAF_VALUE = Tree(Size.SMALL, None, [Point(1), Circle(1, 2.0)])
CASES = [  # A type, JSON that fits, the value that arrives, and JSON that does not fit.
    (Point, P, Point(1), {}),
    (list[Point], [P], [Point(1)], [{"x": "a"}]),
    (list[Point | None], [None], [None], [3]),
    (dict[str, list[Point]], {"a": [P]}, {"a": [Point(1)]}, {"a": P}),
    (Point | str | None, P, Point(1), []),
    (Size, "l", Size.LARGE, "m"),
    (Literal["a", 1], 1, 1, "b"),
    (Tree, {"size": "l", "parent": LEAF}, Tree(Size.LARGE, LEAF_VALUE), {"size": "l", "parent": {}}),
    (dict[str, Tree], {"a": LEAF}, {"a": LEAF_VALUE}, {"a": LEAF | {"shapes": [{}]}}),
    (Cat | Dog, {"type": "Cat", "homePoint": P}, Cat(Point(1)), {"type": "Cat"}),
    (Dog, {"type": "Dog", "puppies": [{"type": "Dog"}]}, Dog([Dog()]), {"type": "Dog", "puppies": [1]}),
    (Options, {"at": P}, {"at": Point(1)}, {"note": ""}),
    (tuple[Point, ...], [P], (Point(1),), [{}]),
    (tuple[Dog, int], [{"type": "Dog"}, 1], (Dog(), 1), [{"type": "Dog", "puppies": [1]}, 1]),
    (set[Size], ["s"], {Size.SMALL}, ["m"]),
    (Pair, [P, "s"], Pair(Point(1), Size.SMALL), [P]),
    (Page[Point], {"items": [P]}, Page([Point(1)]), {"items": [{}]}),
    (Annotated[list[Point], "some points"], [P], [Point(1)], P),
    (datetime.date, "2020-01-02", datetime.date(2020, 1, 2), []),
    (Path, "a/b", Path("a/b"), []),
    (list[Folder], [{"title": "a"}], [Folder(title="a")], [{"title": "a", "folders": [{}]}]),
]


def taking(hint):
    def tool(value):
        """Take a value."""

    tool.__annotations__ = {"value": hint}
    return Tool(tool)


@pytest.mark.parametrize(
    ("hint", "given", "value", "wrong"), CASES, ids=[str(case[0])[-30:] for case in CASES]
)
def test_schema_and_check_agree(hint, given, value, wrong):
    tool = taking(hint)
    jsonschema.validate({"value": given}, tool.spec.parameters)
    assert tool.check({"value": given}) == {"value": value}
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"value": wrong}, tool.spec.parameters)
    with pytest.raises(ToolError, match="bad `value`"):
        tool.check({"value": wrong})
    is_recursive = any(name in str(hint) for name in ("Tree", "Dog", "Folder"))
    assert ("$ref" in json.dumps(tool.spec.parameters)) == is_recursive


def test_postponed_types_are_found_behind_any_callable():
    class Mover:
        def __call__(self, to: Point): ...

        def move(self, to: Point): ...

    @dataclass
    class Local:
        x: int

    def nested(to: Local):
        return isinstance(to, Local)

    for function in (Mover(), Mover().move, partial(Mover.move, None), nested):
        assert Tool(function, name="move").spec.parameters["properties"]["to"]["required"] == ["x"]


def test_a_type_that_cannot_be_used_is_named():
    with pytest.raises(ConfigError, match="cannot take `value`"):
        _ = taking(Tool).spec
    with pytest.raises(ConfigError, match="'Missing' is not defined"):
        _ = taking(list["Missing"]).spec  # noqa: F821


@pytest.mark.parametrize("api_format", APIS)
async def test_recursive_parameters_and_data_in_every_api_format(make_host, server, api_format):
    def grow(tree: Tree) -> dict[str, object]:
        """Grow a tree."""
        return {"shapes": tree.shapes, "size": tree.size, "é": None, "at": Path("a"), "ok": True}

    def setup(host):
        host.add_tool(grow, read_only=True)
        host.add_parameter("grow", "dog", Dog, "who digs")

    driver = await make_host(api_format, setup=setup)
    server.script(call("grow", tree=LEAF), "ok")
    await driver.run("go")
    shapes = [{"x": 1, "title": None}, {"x": 1, "radius": 2.0}]
    result = server.requests[1].results[0]
    assert (
        json.loads(result) == {"shapes": shapes, "size": "s", "é": None, "at": "a", "ok": True}
        and "é" in result
    )
    assert set(driver.agent.tools["grow"].spec.parameters["$defs"]) == {"Tree", "Dog"}


async def test_what_each_return_value_becomes(make_host, server):
    returned = [[], Point(1), Dog(), Folder(title="a"), {(1, 2): 3}, {1: (2,)}, 3, "{'a'}"]

    def give(number: int):
        return returned[number]

    driver = await make_host(setup=lambda host: host.add_tool(give, read_only=True))
    server.script([call("give", number=n) for n in range(len(returned))], "ok")
    await driver.run("go")
    assert server.requests[1].results == [
        "[]",
        '{"x": 1, "title": null}',
        '{"type": "Dog", "puppies": []}',
        '{"title": "a", "folders": []}',
        "{(1, 2): 3}",
        '{"1": [2]}',
        "3",
        "{'a'}",
    ]
