"""Code in a small model's replies."""

import re
from pathlib import Path
from typing import Any

from weebill.features.models.small_models import intent, python_source
from weebill.formats.sequence_matcher import LinearMatcher
from weebill.workspace.project import LANGUAGES

_DEFINITION = re.compile(r"^[ \t]*(?:\w+ ){0,2}?(?:def|class|function|func|fn) (\w+)", re.MULTILINE)
_COMMENT = re.compile(r"\s*(#( |!|$)|//|/\*|\*( |/|$))")


def blocks(reply: str) -> list[str]:
    """The closed code blocks. A fence with a language inside one opens an inner block, as in a README."""
    found = []
    lines: list[str] = []
    fence = ""
    depth = 0
    for line in reply.replace("\r\n", "\n").split("\n"):
        mark = re.match(r"(`{3,})([^`]*)$", line.rstrip())
        if mark and not fence:
            lines = []
            fence = mark[1]
            depth = 1
            continue
        if mark and len(mark[1]) >= len(fence):
            depth += 1 if mark[2] else -1
            if not depth:
                found.append("".join(lines))
                fence = ""
        lines.append(line + "\n")
    return found


def is_plainly_code(path: str, reply: str) -> bool:
    """Whether a reply without a fence is the file itself, and no words about it."""
    if "```" in reply:
        return False
    if path.endswith(".py"):
        return python_source.is_program(reply)
    return reply.startswith("#!") or (path.endswith(".json") and reply.lstrip().startswith(("{", "[")))


def new_version(path: str, old: str, block: str, request: str, is_part: bool) -> str | None:
    """What a code block makes of a file, or None if it would lose code."""
    is_python = path.endswith(".py")
    # Asked for a whole file, small models often give only what changed.
    if is_python and (is_part or _loses_code(old, block, request)):
        merged = python_source.merge(old, block)
        if merged is None:
            return None
        block = merged
    if not intent.speaks_of_documentation(request):
        block = _with_comments(path, old, python_source.with_docstrings(old, block) if is_python else block)
    return None if _loses_code(old, block, request) else block


def significant_lines(path: str, text: str, request: str) -> list[str]:
    """To tell whether two versions differ. Comments count only if the request is about them."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    return (
        lines
        if intent.speaks_of_documentation(request)
        else [line for line in lines if not _is_comment(path, line)]
    )


def suits_functions(path: str, text: str, request: str) -> bool:
    """Whether the request is about the code of a function in this file, so that the rest can stay."""
    if (
        not path.endswith(".py")
        or intent.speaks_of_removal(request)
        or intent.speaks_of_documentation(request)
    ):
        return False
    return not python_source.function_names(text).isdisjoint(re.findall(r"\w+", request))


def _is_comment(path: str, line: str) -> bool:
    return Path(path).suffix in LANGUAGES and bool(_COMMENT.match(line))


def _with_comments(path: str, old: str, new: str) -> str:
    """Put back the comments that were dropped from between lines that stayed."""
    old_lines, lines = old.split("\n"), new.split("\n")
    for kind, start, end, at, _ in reversed(LinearMatcher(old_lines, lines).get_opcodes()):
        dropped = [line for line in old_lines[start:end] if line.strip()]
        if kind == "delete" and dropped and all(_is_comment(path, line) for line in dropped):
            lines[at:at] = old_lines[start:end]
    return "\n".join(lines)


def _loses_code(old: str, new: str, request: str) -> bool:
    """Whether a function or class is gone, though the request has no word for taking anything away."""
    gone = set(_DEFINITION.findall(old)) - set(_DEFINITION.findall(new))
    if intent.speaks_of_removal(request):
        gone -= set(re.findall(r"\w+", request))
    return bool(gone)


def edit(old: str, new: str) -> dict[str, str]:
    """Arguments for Edit that make the new text: the lines that differ, with enough around to be unique."""
    before, after = old.splitlines(True), new.splitlines(True)
    head = _common_start(before, after)
    tail = _common_start(before[head:][::-1], after[head:][::-1])
    margin = 1
    while True:
        start, kept = max(head - margin, 0), max(tail - margin, 0)
        span = "".join(before[start : len(before) - kept])
        if old.count(span) == 1:
            return {"old_string": span, "new_string": "".join(after[start : len(after) - kept])}
        margin *= 2


def _common_start(first: list[str], second: list[str]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


def replacement(text: str | None, old: str, new: str) -> dict[str, Any] | None:
    """Arguments for Edit that replace `old` wherever it is not part of a longer word."""
    if not old or old == new:
        return None
    everywhere = {"old_string": old, "new_string": new, "replace_all": True}
    if text is None:  # Edit will say what is wrong with the file.
        return everywhere
    start = r"\b" if re.match(r"\w", old[0]) else ""
    end = r"\b" if re.match(r"\w", old[-1]) else ""
    pattern = re.compile(start + re.escape(old) + end)
    found = list(pattern.finditer(text))
    if not found or len(found) == text.count(old):
        return everywhere if found else None
    first = text.rfind("\n", 0, found[0].start()) + 1
    last = text.find("\n", found[-1].end())
    span = text[first : last if last >= 0 else None]
    span = span if text.count(span) == 1 else text
    return {"old_string": span, "new_string": pattern.sub(lambda _: new, span)}
