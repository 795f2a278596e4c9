"""Whether a change brought a syntax error into a file. Files are only parsed, never run."""

import asyncio
import importlib
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from weebill.core.messages import ToolResult
from weebill.core.tool import FileChange
from weebill.formats.printable import visible
from weebill.formats.text_file import TextFile, decode_async
from weebill.system.process import run_program
from weebill.system.shell import plain_argv, shell_name
from weebill.workspace.context import Context

MAX_CHARACTERS = 300_000  # A longer file is not parsed: the model would wait on it after every edit.
Errors = list[tuple[int, str]]  # Each a line, from 1, and what is wrong there.
# JSON by name, but their readers allow comments and closing commas.
_LOOSE_JSON = re.compile(
    r"(^|/)(\.vscode/|\.devcontainer/|\.?([tj]sconfig|eslintrc|devcontainer|babelrc)[^/]*$)"
)


class NewError(NamedTuple):
    """A syntax error that an edit brought in, with the message for the model."""

    line: int
    message: str


async def report(ctx: Context, result: ToolResult) -> None:
    """Add to the result the syntax errors that the call's changes brought in."""
    contents = _net_changes(ctx.changes)
    found = []
    for file, (before, after) in contents.items():
        if max(len(before), len(after)) > 8 * MAX_CHARACTERS:
            continue
        old, new = await decode_async(before), await decode_async(after)
        if old and new and (error := await first_new_error(ctx, file, old, new)):
            # A call that names its one file needs no reminder of it.
            is_obvious = len(contents) == len(ctx.effects) == 1 and not ctx.tool.declares_effects
            where = "" if is_obvious else f" to {ctx.files.shown(file)}"
            result.text += f"\nThe change{where} was made, but {error.message}"
            found.append(f"at line {error.line}" if is_obvious else f"in {ctx.files.shown(file)}")
    if found:
        summary = f"syntax errors in {len(found)} files" if len(found) > 1 else f"syntax error {found[0]}"
        result.summary = f"{result.summary}, {summary}" if result.summary else summary


def _net_changes(changes: list[FileChange]) -> dict[Path, tuple[bytes, bytes]]:
    """The first and the last content of each file that was written, under the name that it has now."""
    contents: dict[Path, tuple[bytes, bytes]] = {}
    for change in changes:
        earlier = contents.pop(change.source or change.path, None)
        if change.after is not None:
            contents[change.path] = (earlier[0] if earlier else change.before or b"", change.after)
        elif change.source and earlier:
            contents[change.path] = earlier
    return contents


async def first_new_error(ctx: Context, file: Path, old: TextFile, new: TextFile) -> NewError | None:
    """The first error that the file did not have before. One that has merely moved is not new."""
    suffix = file.suffix.lower()
    before, after = old.plain, new.plain
    if not after.strip() or len(after) > MAX_CHARACTERS or len(before) > 2 * MAX_CHARACTERS:
        return None
    if suffix == ".json" and _LOOSE_JSON.search(file.as_posix()):
        return None
    if not (errors := await _errors(ctx, suffix, after)):
        return None
    old_lines, lines = before.split("\n"), after.split("\n")
    known = Counter(_identity(old_lines, *e) for e in (await _errors(ctx, suffix, before) if before else ()))
    for number, message in errors:
        identity = _identity(lines, number, message)
        known[identity] -= 1
        if known[identity] < 0:
            last_line = len(lines) if lines[-1] else len(lines) - 1
            number = min(max(number, 1), last_line)
            shown = range(max(number - 1, 1), number + 1)
            rows = "\n".join(f"{n}|{lines[n - 1][:200]}" for n in shown)
            return NewError(number, visible(f"line {number} now has a syntax error: {message[:300]}\n{rows}"))
    return None


def _identity(lines: list[str], number: int, message: str) -> tuple[str, str]:
    """What stays the same when an error moves: its line's text, and its message without numbers."""
    return "".join(lines[number - 1 : number]).strip(), re.sub(r"\d+", "", message)


async def _errors(ctx: Context, suffix: str, text: str) -> Errors:
    if suffix in (".sh", ".bash"):
        return await _shell(ctx, text)
    if suffix not in _PARSERS:
        return []
    try:
        return await asyncio.to_thread(_PARSERS[suffix], text)
    except (ImportError, RecursionError, MemoryError, TimeoutError, ValueError):
        return []  # There is no grammar here, or it is too much for it.


def _python(text: str) -> Errors:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<file>", "exec", dont_inherit=True)
    except SyntaxError as error:  # The project may be written for a newer Python than ours.
        return [(error.lineno or 1, f"{error.msg} (as Python 3.{sys.version_info.minor} reads it)")]
    return []


def _json(text: str) -> Errors:
    import json

    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return [(error.lineno, error.msg)]
    return []


def _toml(text: str) -> Errors:
    from tomllib import TOMLDecodeError

    from weebill.formats.toml import parse_toml

    try:
        parse_toml(text)
    except TOMLDecodeError as error:
        line = re.search(r"\(at line (\d+)", str(error))
        return [(int(line[1]) if line else text.count("\n") + 1, str(error).rpartition(" (at ")[0])]
    return []


def _yaml(text: str) -> Errors:
    import yaml

    if re.search(r"(?<!\$)\{[{%]", text):  # A template, which is YAML only once it is filled in.
        return []
    try:
        for _ in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            pass
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        return [(mark.line + 1 if mark else 1, getattr(error, "problem", None) or str(error))]
    return []


def _tree_sitter(package: str, grammar: str, text: str) -> Errors:
    from tree_sitter import Language

    from weebill.formats import syntax_tree

    language = Language(getattr(importlib.import_module(f"tree_sitter_{package}"), grammar)())
    errors = []
    pending = [syntax_tree.parse(language, text.encode())]
    while pending:
        node = pending.pop()
        if broken := [child for child in node.children if child.has_error]:
            pending += reversed(broken)
        elif node.has_error:
            what = (
                f"`{node.type}` seems to be missing"
                if node.is_missing
                else "it does not parse from about here"
            )
            errors.append((node.start_point.row + 1, f"{what} (the parser may not know the newest syntax)"))
    return errors


async def _shell(ctx: Context, text: str) -> Errors:
    """By the shell itself, which with -n runs nothing."""
    env = {"PATH": ctx.workspace.settings.env.get("PATH", ""), "LC_ALL": "C"}
    if shell_name(env) != "bash" or re.match(r"#!(?!.*\b(ba|da)?sh\b)", text):
        return []
    argv = [plain_argv("", env)[0], "--norc", "-O", "extglob", "-n"]
    result = await run_program(argv, ctx.root, env, input=text, timeout=5)
    found = re.search(r"line (\d+): (?!warning)(.*)", result.err)
    return [(int(found[1]), found[2])] if result.code and found else []


_PARSERS: dict[str, Callable[[str], Errors]] = {
    **dict.fromkeys((".py", ".pyi"), _python),
    ".json": _json,
    ".toml": _toml,
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), partial(_tree_sitter, "javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), partial(_tree_sitter, "typescript", "language_typescript")),
    ".tsx": partial(_tree_sitter, "typescript", "language_tsx"),
    ".go": partial(_tree_sitter, "go", "language"),
    ".rs": partial(_tree_sitter, "rust", "language"),
}
