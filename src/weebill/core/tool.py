"""A tool is a typed function: its signature and docstring are all that the model is told."""

from __future__ import annotations

import asyncio
import copy
import inspect
import re
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

import msgspec

from weebill.core.call import FileChange as FileChange
from weebill.core.call import ToolContext as ToolContext
from weebill.core.effects import Effect, FetchesUrl, ReadsPath, RunsCommand, WritesPath
from weebill.core.errors import ConfigError, ToolError
from weebill.core.messages import ToolResult
from weebill.core.provider import ToolSpec
from weebill.core.views import View
from weebill.schemas.building import Field, SchemaBuilder
from weebill.schemas.signature import Signature

if TYPE_CHECKING:
    from weebill.core.agent import Agent

Kind = Literal["read", "edit", "execute", "fetch", "other"]
Arguments = dict[str, Any]
Proceed = Callable[[], Awaitable[ToolResult]]
MAX_EFFECTS = 10_000  # Of one call.
_EFFECT_OF_KIND: dict[Kind, Callable[[str], Effect]] = {
    "read": lambda path: ReadsPath(path or "."),
    "edit": lambda path: WritesPath(path or "."),
    "execute": RunsCommand,
    "fetch": FetchesUrl,
}


class Parameter(msgspec.Struct, frozen=True):
    """An optional parameter that a feature adds to a tool. Its value is in `ctx.arguments`."""

    name: str
    type: Any
    description: str | None  # With None it is understood, but the model is not told of it.
    # Runs around the tool's function, in a call that gives the parameter.
    around: Callable[[Any, Proceed], Awaitable[ToolResult]] | None = None


class ToolOptions(TypedDict, total=False):
    """The keywords of Tool, for the functions that pass them on."""

    name: str | None
    kind: Kind
    subject: str | None
    effects: Callable[[Arguments], Iterable[Effect]] | None
    read_only: bool
    parallel: Callable[[Arguments], bool] | None
    preview: Callable[[Any], Awaitable[View | list[View]]] | None
    stands_for: Callable[[Arguments], list[tuple[str, Arguments]]] | None
    offered: Callable[[Agent], bool]
    title: Callable[[Arguments], str] | None
    limits_output: bool
    reports_changes: bool
    starts_early: bool
    spec: ToolSpec | None


class Tool:
    """Wraps a function that returns text, data or a ToolResult, and raises ToolError when it fails.

    Its docstring, in Google style, describes it and its parameters. A plain function runs in a thread.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        # For a tool with one effect, `kind` says which, and `subject` names the argument that holds its path,
        # command or URL. With the kind "other", `subject` is what a rule's `Tool(...)` is matched against.
        kind: Kind = "other",
        subject: str | None = None,
        effects: Callable[[Arguments], Iterable[Effect]] | None = None,  # For a tool with several.
        read_only: bool = False,  # Such a tool does not ask, and works in plan mode.
        parallel: Callable[[Arguments], bool] | None = None,  # Whether it runs beside others; if read-only.
        # Takes the context; shown in approvals.
        preview: Callable[[Any], Awaitable[View | list[View]]] | None = None,
        # The calls to other tools whose work a call does. Rules, tool lists and hooks for those hold for it.
        stands_for: Callable[[Arguments], list[tuple[str, Arguments]]] | None = None,
        offered: Callable[[Agent], bool] = lambda agent: True,  # Whether to list it for this agent.
        title: Callable[[Arguments], str] | None = None,  # What a person sees of a call, if not its subject.
        limits_output: bool = False,  # It keeps its result within `ctx.room()`, and its images are valid.
        reports_changes: bool = False,  # It changes files only through `ctx.files`, so undo need not scan.
        starts_early: bool = False,  # It may run while its reply streams, and be dropped if that fails.
        spec: ToolSpec | None = None,  # A ready schema; the function then gets `arguments` whole.
    ) -> None:
        self.function = function
        self.name = name or (spec.name if spec else function.__name__)
        self.kind, self.subject, self.read_only = kind, subject, read_only
        self.declares_effects = effects is not None
        self.parallel = parallel or (lambda arguments: read_only)
        self.preview, self.offered, self.stands_for = preview, offered, stands_for
        self.limits_output, self.reports_changes = limits_output, reports_changes
        self.starts_early = starts_early and read_only
        self._effects, self._title, self._given = effects, title, spec
        self._added: dict[str, Parameter] = {}
        self._signature = Signature(function, self.name, ConfigError)
        if kind not in get_args(Kind):
            raise ValueError(
                f"The `kind` of {self.name} is one of {', '.join(get_args(Kind))}, not {kind!r}."
            )
        if not re.fullmatch(r"[\w-]{1,64}", self.name, re.ASCII):
            raise ValueError(f"A tool's name is 1 to 64 letters, digits, _ or -, not {self.name!r}.")

    def with_parameter(self, parameter: Parameter) -> Tool:
        """A copy that also takes this parameter."""
        if parameter.name in self._signature.fields:
            raise ValueError(f"{self.name} has a parameter `{parameter.name}` already.")
        tool = copy.copy(self)
        tool._added = self._added | {parameter.name: parameter}
        vars(tool).pop("spec", None)
        return tool

    def effects(self, arguments: Arguments) -> list[Effect]:
        """What a call with these checked arguments will touch."""
        arguments = self._signature.defaults | arguments
        if self._effects is None:
            effect = _EFFECT_OF_KIND.get(self.kind)
            return [effect(str(arguments.get(self.subject or "") or ""))] if effect else []
        effects = list(self._effects(arguments))
        if len(effects) > MAX_EFFECTS:
            raise ToolError(f"The call has over {MAX_EFFECTS:,} effects. Split it up.")
        if wrong := [effect for effect in effects if not isinstance(effect, Effect)]:
            raise TypeError(f"`effects` gave {wrong[0]!r}, which is none of the classes in weebill.effects")
        return list(dict.fromkeys(effects))

    @cached_property
    def spec(self) -> ToolSpec:
        """What the model is told."""
        spec = self._given or ToolSpec(self.name, *self._signature.describe())
        listed = [parameter for parameter in self._added.values() if parameter.description is not None]
        if not listed:
            return spec
        builder = SchemaBuilder(spec.parameters.get("$defs"))
        properties = dict(spec.parameters.get("properties", {}))
        for parameter in listed:
            schema = builder.describe(parameter.type, null=False)
            properties[parameter.name] = schema | {"description": parameter.description}
        return ToolSpec(
            spec.name, spec.description, builder.finish(spec.parameters | {"properties": properties})
        )

    def title(self, arguments: Arguments) -> str:
        """The call in a line, as in `Read(main.py)`."""
        subject: object = (
            arguments.get(self.subject) if self.subject else next(iter(arguments.values()), None)
        )
        if self._title:
            subject = self._title(arguments)
        return f"{self.name}({subject})" if isinstance(subject, str) and subject else self.name

    def check(self, arguments: Arguments) -> Arguments:
        """The arguments that the tool takes, in the types it declares."""
        from weebill.schemas import values  # Not needed before the first request.

        checked = dict(arguments) if self._given else {}
        fields = {} if self._given else dict(self._signature.fields)
        fields |= {name: Field(name, added.type, False) for name, added in self._added.items()}
        for name, field in fields.items():
            if arguments.get(name) is not None:
                try:
                    checked[name] = values.convert(arguments[name], field.type, strict=False)
                except msgspec.ValidationError as error:
                    raise ToolError(f"{self.name}: bad `{name}`: {error}") from None
            elif field.required:
                takes = ", ".join(self.spec.parameters["properties"])
                raise ToolError(f"{self.name} needs `{name}`. It takes: {takes}.")
        return checked

    def own_arguments(self, arguments: Arguments) -> Arguments:
        """Those that the function takes, without the parameters that features added."""
        return {name: value for name, value in arguments.items() if name not in self._added}

    async def __call__(self, ctx: ToolContext) -> ToolResult:
        proceed: Proceed = partial(self._call_function, ctx)
        for name, parameter in self._added.items():
            if parameter.around and name in ctx.arguments:
                proceed = partial(parameter.around, ctx, proceed)
        result = await proceed()
        unknown = ctx.call.arguments.keys() - self._added.keys()
        if not self._given and (unknown := unknown - self._signature.fields.keys()):
            result.text += f"\n(Unknown arguments were ignored: {', '.join(sorted(unknown))})"
        return result

    async def _call_function(self, ctx: ToolContext) -> ToolResult:
        from weebill.schemas import values

        keywords = self.own_arguments(ctx.arguments)
        if self._given:
            keywords = {"arguments": keywords}
        if self._signature.takes_context:
            keywords["ctx"] = ctx
        if inspect.iscoroutinefunction(self.function):
            value = await self.function(**keywords)
        else:
            value = await asyncio.to_thread(self.function, **keywords)
        return value if isinstance(value, ToolResult) else ToolResult(values.to_text(value))
