"""JSON schemas from Python types, for a tool's parameters and a run's output."""

import typing
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeGuard

import msgspec

Schema = dict[str, Any]
_SIMPLE = {
    str: "string",
    Path: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    dict: "object",
    list: "array",
}


class Field(msgspec.Struct):
    """A parameter of a function, or a field of a class."""

    name: str
    type: Any
    required: bool


def fields_of(hint: Any) -> dict[str, Field] | None:
    """The fields of a dataclass, Struct or TypedDict, by their keys in JSON. None for any other type."""
    if not isinstance(hint, type):
        return None
    if issubclass(hint, msgspec.Struct):
        if hint.__struct_config__.array_like:
            return None
        return {f.encode_name: Field(f.name, f.type, f.required) for f in msgspec.structs.fields(hint)}
    if is_dataclass(hint):
        import dataclasses

        hints = typing.get_type_hints(hint, include_extras=True)
        return {
            f.name: Field(f.name, hints[f.name], f.default is f.default_factory is dataclasses.MISSING)
            for f in dataclasses.fields(hint)
            if f.init
        }
    if hasattr(hint, "__required_keys__"):
        fields = {}
        for name, inner in typing.get_type_hints(hint, include_extras=True).items():
            required = name in hint.__required_keys__
            # Postponed annotations hide these two from `__required_keys__`.
            if (marker := typing.get_origin(inner)) in (typing.Required, typing.NotRequired):
                inner, required = typing.get_args(inner)[0], marker is typing.Required
            fields[name] = Field(name, inner, required)
        return fields
    return None


def is_union(hint: Any) -> bool:
    return typing.get_origin(hint) in (typing.Union, UnionType)


def is_dataclass(hint: Any) -> TypeGuard[Any]:
    """As in `dataclasses`, which start-up would otherwise have to import."""
    return isinstance(hint, type) and hasattr(hint, "__dataclass_fields__")


def is_pydantic_model(hint: Any) -> bool:
    return isinstance(hint, type) and hasattr(hint, "model_json_schema")


def schema_of(hint: Any) -> Schema:
    """The whole schema of one type, with its limits."""
    builder = SchemaBuilder(limits=True)
    return builder.finish(builder.describe(hint))


class SchemaBuilder:
    """Makes flat, short schemas, which small models follow best. Only a recursive type gets a `$ref`."""

    def __init__(self, definitions: Schema | None = None, limits: bool = False) -> None:
        self._limits = limits  # List those of `msgspec.Meta`. A tool does not: each request would carry them.
        self._definitions = dict(definitions or {})
        self._recursive: dict[Hashable, str] = {}  # The name of each in `$defs`.
        self._open: set[Hashable] = set()

    def finish(self, root: Schema) -> Schema:
        """The root schema, with what its references point to."""
        return root | {"$defs": self._definitions} if self._definitions else root

    def describe(self, hint: Any, null: bool = True) -> Schema:
        """Without `null`, None is not listed, for a value that can be left out instead."""
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if hint is Any:
            return {}
        if origin is typing.Annotated:
            return self.describe(parts[0], null) | _annotations(parts[0], parts[1:], self._limits)
        if is_union(hint):
            members = [part for part in parts if part is not msgspec.UnsetType]
            branches = [self.describe(part) for part in members if null or part is not NoneType]
            return branches[0] if len(branches) == 1 else {"anyOf": branches}
        if origin is Literal:
            return _choices([part for part in parts if null or part is not None])
        if origin in (list, Sequence) and parts:
            return {"type": "array", "items": self.describe(parts[0])}
        if origin in (dict, Mapping) and parts and parts[1] is not Any:
            return {"type": "object", "additionalProperties": self.describe(parts[1])}
        if (origin or hint) in _SIMPLE:
            return {"type": _SIMPLE[origin or hint]}
        if (fields := fields_of(hint)) is not None:
            return self._named(hint, hint.__name__, lambda: self._record(hint, fields))
        made = hint.model_json_schema() if is_pydantic_model(hint) else msgspec.json.schema(hint)
        inlined: Schema = self._inline(made, made.pop("$defs", {}), repr(hint))
        return inlined

    def _record(self, cls: type, fields: dict[str, Field]) -> Schema:
        config = getattr(cls, "__struct_config__", None)
        if config and config.tag is not None:
            fields = {config.tag_field: Field(config.tag_field, Literal[config.tag], True), **fields}
        properties = {key: self.describe(field.type, null=field.required) for key, field in fields.items()}
        required = [key for key, field in fields.items() if field.required]
        return {"type": "object", "properties": properties, "required": required}

    def _named(self, key: Hashable, name: str, build: Callable[[], Schema]) -> Schema:
        """What `build` makes, or a reference to it once it turns out to contain itself."""
        if key in self._open and key not in self._recursive:
            while name in self._definitions:
                name += "_"
            self._recursive[key], self._definitions[name] = name, {}
        if key in self._recursive:
            return {"$ref": f"#/$defs/{self._recursive[key]}"}
        self._open.add(key)
        schema = build()
        self._open.remove(key)
        if key in self._recursive:
            self._definitions[self._recursive[key]] = schema
        return dict(schema)

    def _inline(self, node: Any, definitions: Schema, owner: str) -> Any:
        """A schema that a library made, with each reference replaced by what it points to."""
        if isinstance(node, list):
            return [self._inline(item, definitions, owner) for item in node]
        if not isinstance(node, dict):
            return node
        inlined = {key: self._inline(value, definitions, owner) for key, value in node.items()}
        if isinstance(node.get("title"), str):
            del inlined["title"]
        if isinstance(node.get("discriminator"), dict) and "mapping" in node["discriminator"]:
            del inlined["discriminator"]
        if "enum" in node and isinstance(node["enum"], list):
            inlined = _choices(node["enum"]) | inlined
        if not isinstance(node.get("$ref"), str):
            return inlined
        name = inlined.pop("$ref").rpartition("/")[2]
        target = self._named((owner, name), name, lambda: self._inline(definitions[name], definitions, owner))
        return target | inlined


def _choices(values: list[Any]) -> Schema:
    kinds = {_SIMPLE.get(type(value)) for value in values}
    return {"type": kinds.pop(), "enum": values} if len(kinds) == 1 else {"enum": values}


def _annotations(hint: Any, extras: tuple[Any, ...], limits: bool) -> Schema:
    """What `Annotated` adds: a text is a description, and `msgspec.Meta` also holds limits."""
    added: Schema = {}
    for extra in extras:
        if isinstance(extra, str):
            added["description"] = extra
        elif isinstance(extra, msgspec.Meta) and extra.description and not limits:
            added["description"] = extra.description
        elif isinstance(extra, msgspec.Meta) and limits:
            base = typing.get_origin(hint) or hint
            limited: Any = typing.Annotated[base if base in _SIMPLE else list, extra]
            added |= {key: value for key, value in msgspec.json.schema(limited).items() if key != "type"}
    return added
