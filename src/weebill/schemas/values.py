"""From the JSON that a model wrote to typed values, and from a tool's return value to text."""

import json
import typing
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from weebill.schemas.building import fields_of, is_dataclass, is_pydantic_model, is_union


def convert(value: Any, hint: Any, strict: bool) -> Any:
    """The value as that type. Raises msgspec.ValidationError. Unless `strict`, "3" will do for a number."""
    if hint is str and type(value) is int and not strict:  # And 3 for "3".
        return str(value)
    try:
        return msgspec.convert(value, hint, strict=strict, dec_hook=_from_builtin)
    except TypeError:
        # msgspec takes no union of several classes unless they are tagged, so the parts are done one by one.
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if origin is typing.Annotated:
            return convert(value, parts[0], strict)
        if is_union(hint):
            return _convert_union(value, parts, strict)
        if origin in (list, Sequence):
            return [convert(item, parts[0], strict) for item in msgspec.convert(value, list)]
        if origin in (dict, Mapping):
            items = msgspec.convert(value, dict).items()
            return {convert(key, parts[0], False): convert(item, parts[1], strict) for key, item in items}
        if fields_of(hint) is not None:
            return _convert_record(msgspec.convert(value, dict), hint, strict)
        raise


def _from_builtin(hint: Any, value: Any) -> Any:
    """For the types that msgspec does not know."""
    if hint is Path and isinstance(value, str):
        return Path(value)
    return hint.model_validate(value) if is_pydantic_model(hint) else value


def _convert_union(value: Any, members: tuple[Any, ...], strict: bool) -> Any:
    def unknown_keys(member: Any) -> int:
        known = member.model_fields if is_pydantic_model(member) else fields_of(member)
        return len(value.keys() - known.keys()) if isinstance(value, dict) and known is not None else 0

    problems = []
    for member in sorted(members, key=unknown_keys):
        try:
            return convert(value, member, strict)
        except msgspec.ValidationError as error:
            problems.append(str(error))
    raise msgspec.ValidationError(f"It fits none of the alternatives: {'; '.join(problems)}")


def _convert_record(value: dict[str, Any], cls: type, strict: bool) -> Any:
    keywords = {}
    for key, field in (fields_of(cls) or {}).items():
        if key in value:
            try:
                keywords[field.name] = convert(value[key], field.type, strict)
            except msgspec.ValidationError as error:
                raise msgspec.ValidationError(f"{error} - in `{key}`") from None
        elif field.required:
            raise msgspec.ValidationError(f"Object missing required field `{key}`")
    try:
        return cls(**keywords)
    except ValueError as error:  # From the class's own `__post_init__`.
        raise msgspec.ValidationError(str(error)) from None


def to_text(value: Any) -> str:
    """What the model reads of a tool's return value: JSON for containers and records, else `str`."""
    if value is None:
        return ""
    is_record = is_dataclass(type(value)) or is_pydantic_model(type(value))
    if is_record or isinstance(value, Mapping | list | tuple | set | frozenset | msgspec.Struct):
        with suppress(TypeError, RecursionError):  # Keys that JSON cannot hold, or a value inside itself.
            return json.dumps(msgspec.to_builtins(_unpack(value), enc_hook=str), ensure_ascii=False)
    return str(value)


def _unpack(value: Any) -> Any:
    """Records as dicts. msgspec would leave out the defaults of a dataclass that it made itself."""
    if is_pydantic_model(type(value)):
        return value.model_dump(mode="json")
    if is_dataclass(type(value)):
        import dataclasses

        return {field.name: _unpack(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {key: _unpack(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_unpack(item) for item in value]
    return value
