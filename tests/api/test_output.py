"""`run(prompt, output=SomeType)`."""

from __future__ import annotations

import enum
import json
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

import jsonschema
import msgspec
import pydantic
import pytest

import weebill
from tests.harness import APIS, api_settings
from tests.modelserver import Reply, call


@dataclass
class Person:
    name: str
    friends: list[Person] = field(default_factory=list)


class Score(msgspec.Struct):
    value: Annotated[int, msgspec.Meta(ge=0, le=10)]


class Row(TypedDict):
    key: str | None


class Model(pydantic.BaseModel):
    size: int = pydantic.Field(gt=0)


class Colour(enum.Enum):
    RED = "red"


ADA = '{"name": "Ada"}'
FITS = [
    (Person, ADA, Person("Ada")),
    (Person, f"Here it is:\r\n\r\n```json\r\n{ADA}\r\n```\r\nAnything else?", Person("Ada")),
    (Person, f"I ran:\n```sh\nls [a]*\n```\nand got\n```\n{ADA}\n```", Person("Ada")),
    (list[Person], f"- The list:\n  ```\n  [{ADA}]\n  ```", [Person("Ada")]),
    (list[int], "[]", []),
    (Score, '{"value": 10}', Score(10)),
    (Row, '{"key": null}', {"key": None}),
    (dict[str, Model], '{"a": {"size": 1}}', {"a": Model(size=1)}),
    (Person | Score, '{"value": 1}', Score(1)),
    (int, "```\n0\n```", 0),
    (float, "3", 3.0),
    (bool, "false", False),
    (str, '"Paris"', "Paris"),
    (str, "Paris [1]", "Paris [1]"),
    (str, "42", "42"),
    (Literal["yes", "no"], "no", "no"),
    (Colour, "red", Colour.RED),
    (int | None, "null", None),
]
MISFITS = [
    (Person, "Ada", "no valid JSON"),
    (Person, '{"name": 3}', "$.name"),
    (Person, f"{{'name': 'B', \"friends\": [{ADA}]}}", "no valid JSON"),
    (Person, f'{{"name": "B", "friends": [{ADA}, ', "no valid JSON"),
    (Person, f'Either\n```\n{ADA}\n```\nor\n```\n{{"name": "B"}}\n```', "several different"),
    (list[Person], "There is a bug: the default `items=[]` is shared.", "no valid JSON"),
    (Score, '{"value": 11}', "<= 10"),
    (Model, '{"size": 0}', "greater than 0"),
    (int, "true", "Expected `int`"),
    (list[int], "[" * 5000 + "]" * 5000, "no valid JSON"),
]


@pytest.fixture
async def agent(server, workspace):
    async with weebill.Agent(workspace, **api_settings("anthropic", server)) as made:
        yield made


async def test_replies_that_fit(agent, server):
    for hint, reply, value in FITS:
        server.script(reply)
        result = await agent.run("go", output=hint)
        assert (result.outcome, result.output, result.steps) == ("done", value, 1), reply
        assert type(result.output) is type(value)


async def test_a_misfit_is_explained_twice_and_then_an_error(agent, server):
    for hint, reply, cause in MISFITS:
        server.script(*[Reply(reply, chunk=5000)] * 3)
        result = await agent.run("go", output=hint)
        assert (result.outcome, result.output, result.steps, result.exit_code) == ("error", None, 3, 1), reply
        assert cause in result.error and cause in server.requests[-1].messages[-1].text


@pytest.mark.parametrize("api_format", APIS)
def test_a_later_turn_in_every_api_format(server, workspace, api_format):
    agent = weebill.Agent(workspace, **api_settings(api_format, server))
    server.script("Hello.", call("Glob", pattern="*"), "Ada, I think.", ADA)
    assert agent.run_sync("hi").output is None
    result = agent.run_sync("Who?", output=Person)
    assert (result.output, result.steps) == (Person("Ada"), 3)
    assert [m.text for m in result.messages if m.role == "user" and m.text] == ["Who?"]
    assert '"friends"' in server.requests[1].messages[-1].text
    assert all(
        later.extends(earlier) for earlier, later in zip(server.requests, server.requests[1:], strict=False)
    )


def test_a_small_model_gives_the_value_as_its_answer_step(server, workspace):
    def greet(person: Person) -> str:
        """Greet someone."""

    server.script(*(json.dumps({"step": "answer", "text": text}) for text in ("Ada, I think.", ADA)))
    agent = weebill.Agent(workspace, profile="lean", tools=[greet], **api_settings("ollama", server))
    assert agent.run_sync("Who?", output=Person).output == Person("Ada")
    assert '"friends"' in server.requests[0].last
    step = {"step": "greet", "person": {"name": "A", "friends": [{"name": "B"}]}}
    jsonschema.validate(step, server.requests[0].body["format"])


async def test_a_stream_has_the_output_and_the_model_sees_the_limits(agent, server):
    server.script('{"value": 3}')
    assert (await agent.stream("go", output=Score).result()).output == Score(3)
    assert '"maximum": 10' in server.requests[0].text


def test_asking_again_stays_within_max_turns(server, workspace):
    server.script("No.", call("Glob", pattern="*"))
    result = weebill.Agent(workspace, max_turns=2, **api_settings("chat", server)).run_sync("go", output=int)
    assert (result.outcome, result.steps, len(server.requests)) == ("max_turns", 2, 2)


async def test_a_failed_turn_or_a_command_is_not_asked_again(agent, server):
    server.script(Reply(status=401))
    assert (await agent.run("go", output=int)).outcome == "error"
    assert (await agent.run("/cost", output=int)).outcome == "error"
    assert len(server.requests) == 1


@pytest.mark.parametrize("hint", [weebill.Host, Person("Ada"), {"type": "object"}, "Person"])
async def test_a_type_without_a_json_form_is_refused_before_any_request(agent, server, hint):
    with pytest.raises(weebill.ConfigError, match="`output` cannot be"):
        await agent.run("go", output=hint)
