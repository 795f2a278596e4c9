"""A run that must end in a value of a given type or schema.

The schema travels in a note, and the reply's text is checked here. That works in every API format, and
leaves the session's system prompt and tools as they are.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from weebill.core.errors import ConfigError
from weebill.core.events import Result
from weebill.core.messages import Block, Message, note
from weebill.core.policy import Narrowing
from weebill.host.host import Host
from weebill.schemas import values
from weebill.schemas.building import schema_of

MAX_RETRIES = 2
MAX_PROBLEM = 1000  # Characters of a validation error that the model is shown.
MISFIT = "The reply does not fit"  # How the error of such a result begins.
_TOPIC = "output"


class Misfit(Exception):
    """The reply holds no value of the type."""


class OutputFormat(ABC):
    """The words that ask the model for a value, and the reading of its reply."""

    def __init__(self, name: str, schema: dict[str, Any]) -> None:
        self._name = name
        text = json.dumps(schema, ensure_ascii=False)
        self._request = f"one JSON value that fits this JSON Schema, and nothing else:\n{text}"

    @abstractmethod
    def convert(self, value: Any) -> Any:
        """What the caller gets for a decoded JSON value. Raises Misfit."""

    async def run(self, host: Host, prompt: str, attachments: Sequence[Block] = ()) -> Result:
        """Run the prompt, and ask again while the reply does not fit."""
        asking = note(_TOPIC, f"When this request is done, your last reply must be {self._request}")
        result = await host.runner.submit_and_wait(prompt, [*attachments, asking])
        retries = 0
        while result.outcome == "done":
            try:
                return replace(result, output=self.parse(result.text))
            except Misfit as misfit:
                problem = str(misfit)[:MAX_PROBLEM]
            failed = replace(result, error=f"{MISFIT} {self._name}: {problem}", exit_code=1)
            if retries == MAX_RETRIES or result.steps == 0:  # With no step, a command gave the text.
                return replace(failed, outcome="error")
            limit = host.agent.policy.max_turns
            if limit is not None and result.steps >= limit:
                return replace(failed, outcome="max_turns")
            retries += 1
            again = note(_TOPIC, f"Your reply could not be used: {problem}\nReply with {self._request}")
            narrowing = Narrowing(max_turns=None if limit is None else limit - result.steps)
            later = await host.runner.follow_up(Message("user", [again]), narrowing)
            result = replace(
                later,
                steps=result.steps + later.steps,
                model_seconds=result.model_seconds + later.model_seconds,
                denials=result.denials + later.denials,
            )
        return result

    def parse(self, text: str) -> Any:
        """The value that the reply is, or holds in a code block. A `[]` among its words is no answer."""
        text = text.strip()
        candidates = _decoded([text]) or _decoded(_code_blocks(text))
        try:
            return self._only_fit(candidates)
        except Misfit:
            if text:
                with suppress(Misfit):  # Text or a choice may well come without its quotes.
                    return self.convert(text)
            raise

    def _only_fit(self, candidates: list[Any]) -> Any:
        fitting, problem = [], "It holds no valid JSON value."
        for candidate in candidates:
            try:
                fitting.append(self.convert(candidate))
            except Misfit as error:
                problem = str(error)
        if not fitting:
            raise Misfit(problem)
        if any(value != fitting[0] for value in fitting[1:]):
            raise Misfit("It holds several different values.")
        return fitting[0]


class TypeFormat(OutputFormat):
    """For a Python type."""

    def __init__(self, hint: Any) -> None:
        self._hint = hint
        name = hint.__name__ if isinstance(hint, type) else repr(hint)
        try:
            super().__init__(name, schema_of(hint))
        except (TypeError, NameError) as error:
            raise ConfigError(
                f"`output` cannot be {name}: {error}. Use a type that has a JSON form, such as a "
                "dataclass defined at the top level of its module."
            ) from None

    def convert(self, value: Any) -> Any:
        try:
            return values.convert(value, self._hint, strict=True)
        except msgspec.ValidationError as error:
            raise Misfit(str(error)) from None


class SchemaFormat(OutputFormat):
    """For a JSON Schema."""

    def __init__(self, schema: dict[str, Any]) -> None:
        import jsonschema
        from referencing import Registry

        super().__init__("the schema", schema)
        kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        try:
            kind.check_schema(schema)
        except jsonschema.SchemaError as error:
            raise ConfigError(f"The schema is not valid at {error.json_path}: {error.message}.") from None
        self._validator = kind(schema, registry=Registry())  # An empty one, so that no `$ref` is fetched.

    def convert(self, value: Any) -> Any:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        try:
            problem = best_match(self._validator.iter_errors(value))
        except Unresolvable as error:
            raise ConfigError(
                f"The schema refers to {error.ref}, which is not in it. Put it there."
            ) from None
        if problem:
            raise Misfit(f"{problem.message} at {problem.json_path}")
        return value


def _decoded(texts: list[str]) -> list[Any]:
    """Those that are JSON, decoded."""
    found = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            found.append(msgspec.json.decode(text))
    return found


def _code_blocks(text: str) -> list[str]:
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().disable("inline").parse(text)
    return [token.content for token in tokens if token.type == "fence"]
