"""Code in a small model's replies."""

import re
from pathlib import Path
from typing import Any

from weebill.features.models.small_models import intent, merging, python_source
from weebill.formats.sequence_matcher import LinearMatcher
from weebill.workspace.project import LANGUAGES

_DEFINITION = re.compile(r"^[ \t]*(?:\w+ ){0,2}?(?:def|class|function|func|fn) (\w+)", re.MULTILINE)
_HASH_COMMENT = re.compile(r"^[ \t]*#(?:[ !].*)?$", re.MULTILINE)
_SLASH_COMMENT = re.compile(r"^[ \t]*(?://.*|/\*(?>(?:[^*]|\*(?!/)){0,5000})\*/[ \t]*)$", re.MULTILINE)
_HASH_LANGUAGES = ("Python", "Ruby", "Perl", "R", "Julia", "Elixir", "shell")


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
    removes = intent.speaks_of_removal(request)
    if is_python and (
        is_part or _loses_code(old, block, request) or (not removes and merging.is_part(old, block))
    ):
        merged = merging.merge(old, block, request)
        if merged is None:
            return None
        block = merged
    # If only comments are gone, they are what was to be removed.
    if not intent.speaks_of_documentation(request) and not (
        removes and _code(path, old) == _code(path, block)
    ):
        block = _with_comments(path, old, python_source.with_docstrings(old, block) if is_python else block)
    return None if _loses_code(old, block, request) else block


def significant_lines(path: str, text: str, request: str) -> list[str]:
    """To tell whether two versions differ. Comments count only if the request may be about them."""
    has_comments = intent.speaks_of_documentation(request) or intent.speaks_of_removal(request)
    return _code("" if has_comments else path, text)


def suits_functions(path: str, text: str, request: str) -> bool:
    """Whether the request is about the code of a function in this file, so that the rest can stay."""
    if (
        not path.endswith(".py")
        or intent.speaks_of_removal(request)
        or intent.speaks_of_documentation(request)
    ):
        return False
    return not python_source.function_names(text).isdisjoint(re.findall(r"\w+", request))


def _code(path: str, text: str) -> list[str]:
    comments = _comments(path, text)
    return [line.rstrip() for at, line in enumerate(text.split("\n")) if line.strip() and at not in comments]


def _comments(path: str, text: str) -> dict[int, range]:
    """The index of each line that holds only a comment, with all the lines of that comment."""
    if not (language := LANGUAGES.get(Path(path).suffix)):
        return {}
    found: dict[int, range] = {}
    in_strings = python_source.lines_in_strings(text) if language == "Python" else ()
    line, offset = 0, 0
    for match in (_HASH_COMMENT if language in _HASH_LANGUAGES else _SLASH_COMMENT).finditer(text):
        line, offset = line + text.count("\n", offset, match.start()), match.start()
        if line not in in_strings:
            lines = range(line, line + match[0].count("\n") + 1)
            found |= dict.fromkeys(lines, lines)
    return found


def _with_comments(path: str, old: str, new: str) -> str:
    """Put back the whole comments that were dropped from between lines that stayed."""
    old_lines, lines, comments = old.split("\n"), new.split("\n"), _comments(path, old)
    for kind, start, end, at, _ in reversed(LinearMatcher(old_lines, lines).get_opcodes()):
        dropped = [comments.get(n) for n in range(start, end) if old_lines[n].strip()]
        if kind == "delete" and dropped and all(c and start <= c.start and c.stop <= end for c in dropped):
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
        if old.find(span) == old.rfind(span):  # `count` would miss a match that overlaps.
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
