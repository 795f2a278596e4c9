"""The built-in tools, as the model is told of them. Each imports its workings on first use."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from weebill.core.messages import ToolResult
from weebill.core.tool import Parameter, Tool
from weebill.core.views import Code, View
from weebill.tools import names

if TYPE_CHECKING:
    from weebill.workspace.context import Context

_NO_IGNORE: dict[str, type] = {"no_ignore": bool}  # A result names it when it would help.
_GREP_HABITS = _NO_IGNORE | {"-A": int, "-B": int, "-C": int, "-i": bool, "-n": bool, "offset": int}


def builtin() -> list[Tool]:
    reader = partial(Tool, kind="read", read_only=True, limits_output=True, starts_early=True)
    editor = partial(Tool, kind="edit", subject="file_path", preview=_preview_change, reports_changes=True)
    return [
        reader(_read, name=names.READ, subject="file_path"),
        _with_unlisted(reader(_glob, name=names.GLOB, subject="path", title=_search_title), _NO_IGNORE),
        _with_unlisted(reader(_grep, name=names.GREP, subject="path", title=_search_title), _GREP_HABITS),
        editor(_edit, name=names.EDIT),
        editor(_write, name=names.WRITE),
        Tool(
            _bash,
            name=names.BASH,
            kind="execute",
            subject="command",
            preview=_preview_command,
            limits_output=True,
        ),
    ]


def _with_unlisted(tool: Tool, parameters: dict[str, type]) -> Tool:
    """Parameters that are understood, but cost no bytes in the prompt."""
    for name, kind in parameters.items():
        tool = tool.with_parameter(Parameter(name, kind, None))
    return tool


def _search_title(arguments: dict[str, Any]) -> str:
    """Rules look at the path, but a person wants to see the pattern."""
    where = f" in {arguments['path']}" if arguments.get("path") not in (None, "", ".") else ""
    return f"{arguments.get('pattern', '')}{where}"


async def _read(
    ctx: Context, file_path: str, offset: int = 1, limit: int | None = None, pages: str = ""
) -> ToolResult:
    """Read a text file, notebook, PDF or image. Lines come as `NUMBER|text`. Paths may be relative to the
    workspace.

    offset: First line, from 1
    limit: Number of lines
    pages: Of a PDF, as in 2-5
    """
    from weebill.workspace.reading import render

    return await render(ctx, file_path, offset, limit, pages)


async def _glob(ctx: Context, pattern: str, path: str = ".") -> ToolResult:
    """Find files, as in `*.py` (any depth) or `src/**/*.{ts,tsx}`. Newest first; honours .gitignore."""
    from weebill.tools import search

    return await search.glob(ctx, pattern, path, ctx.arguments.get("no_ignore", False))


async def _grep(
    ctx: Context,
    pattern: str,
    path: str = ".",
    glob: str = "",
    output_mode: Literal["content", "files_with_matches", "count"] = "content",
    ignore_case: bool = False,
    context: int = 0,
    type: str = "",
    head_limit: int = 0,
    multiline: bool = False,
) -> ToolResult:
    """Search files for a regular expression. Honours .gitignore.

    glob: Only such files
    context: Lines around each match
    type: As in py or rust
    """
    from weebill.tools import search

    given = ctx.arguments
    context = given.get("-C", context)
    options = search.GrepOptions(
        mode=output_mode,
        ignore_case=ignore_case or given.get("-i", False),
        before=given.get("-B") or context,
        after=given.get("-A") or context,
        type=type,
        limit=head_limit,
        skip=given.get("offset", 0),
        multiline=multiline,
        with_ignored=given.get("no_ignore", False),
    )
    return await search.grep(ctx, pattern, path, glob, options)


async def _edit(
    ctx: Context, file_path: str, old_string: str, new_string: str, replace_all: bool = False
) -> ToolResult:
    """Replace text in a file. Copy old_string exactly, without line numbers, and with enough around it
    to be unique.
    """
    from weebill.tools import change

    return await change.apply(ctx, await change.edit(ctx, file_path, old_string, new_string, replace_all))


async def _write(ctx: Context, file_path: str, content: str) -> ToolResult:
    """Create a file and its folders, or replace a file that you have read whole. Prefer Edit for changes."""
    from weebill.tools import change

    return await change.apply(ctx, await change.write(ctx, file_path, content))


async def _bash(ctx: Context, command: str, timeout: int = 120) -> ToolResult:
    """Run a shell command, with no stdin. The folder, variables and functions carry over between calls.
    For files, prefer the file tools.

    timeout: Seconds: 120 by default, at most 600
    """
    from weebill.tools import bash

    return await bash.run(ctx, command, timeout)


async def _preview_change(ctx: Context) -> View:
    from weebill.tools import change

    return await change.preview(ctx)


async def _preview_command(ctx: Context) -> View:
    return Code(ctx.arguments["command"], "bash")
