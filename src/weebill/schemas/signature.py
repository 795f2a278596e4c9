"""What a function's signature and docstring say about the tool that it becomes."""

import inspect
import typing
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

from weebill.schemas import docstrings
from weebill.schemas.building import Field, Schema, SchemaBuilder


class Signature:
    """Each part is worked out on first use, since most runs never call most tools."""

    def __init__(self, function: Callable[..., Any], name: str, error: type[Exception]) -> None:
        self._function, self._name = function, name
        self._error = error  # Raised for a type that cannot be used.

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self._function).parameters
        return {name: p for name, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}

    @property
    def takes_context(self) -> bool:
        return "ctx" in self._parameters

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: p.default for name, p in self._parameters.items() if p.default is not p.empty}

    @cached_property
    def fields(self) -> dict[str, Field]:
        """The parameters that the model fills in."""
        given = {name: p for name, p in self._parameters.items() if name != "ctx"}
        annotations = {name: p.annotation for name, p in given.items() if p.annotation is not p.empty}
        function = _defining_function(self._function)
        try:
            hints = typing.get_type_hints(
                SimpleNamespace(__annotations__=annotations),
                getattr(function, "__globals__", {}),
                _enclosing_names(function),
                include_extras=True,
            )
        except NameError as error:
            raise self._unknown_type(error) from None
        return {name: Field(name, hints.get(name, Any), p.default is p.empty) for name, p in given.items()}

    def describe(self) -> tuple[str, Schema]:
        """The tool's description, and the schema of its parameters."""
        documented = self._function
        if isinstance(documented, partial) and "__doc__" not in vars(documented):
            documented = documented.func
        description, texts = docstrings.parse(inspect.getdoc(documented) or "", self.fields)
        builder, properties = SchemaBuilder(), {}
        for name, field in self.fields.items():
            try:
                properties[name] = builder.describe(field.type, null=False)
            except NameError as error:
                raise self._unknown_type(error) from None
            except TypeError as error:
                raise self._error(
                    f"The tool {self._name} cannot take `{name}` as {field.type!r}, which has no JSON form. "
                    "Use text, numbers, lists, dicts, enums or dataclasses."
                ) from error
            if name in texts:
                properties[name]["description"] = texts[name]
        required = [name for name, field in self.fields.items() if field.required]
        schema = builder.finish({"type": "object", "properties": properties, "required": required})
        return description, schema

    def _unknown_type(self, error: NameError) -> Exception:
        return self._error(
            f"The tool {self._name} has a type that cannot be looked up: {error}. "
            "Define or import it at the top level of its module."
        )


def _defining_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function that holds the annotations, behind a decorator, a partial or a callable object."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _defining_function(function.func)
    return function if inspect.isroutine(function) else type(function).__call__


def _enclosing_names(function: Callable[..., Any]) -> dict[str, Any]:
    """What a nested function uses of the function around it, such as a class defined there."""
    names = {}
    if inspect.isfunction(function):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # Not assigned yet.
                if isinstance(cell.cell_contents, type):
                    names[name] = cell.cell_contents
    return names
