"""Where a patch's hunks are in a file, and what exactly goes in their place."""

import bisect
from collections.abc import Callable
from itertools import accumulate, groupby, takewhile

from weebill.core.errors import ToolError
from weebill.formats.patch import Hunk
from weebill.formats.text_file import TextFile
from weebill.tools import loose_matching, matching

MAX_LAST_BLANKS = 100  # A hunk is tried with each number of closing blank lines up to this.
_PLAIN_MARKS = loose_matching.STRAIGHT | str.maketrans("‐‑‒–—―−\u00a0\u202f", "-------  ")
# Ways to compare lines, the strictest first.
_KEYS: list[Callable[[str], str]] = [str, str.rstrip, lambda line: line.translate(_PLAIN_MARKS).strip()]
Replacement = tuple[int, int, list[str]]  # The lines from one index up to another, and their new lines.


class Missing(Exception):
    """A hunk's lines are not in the file."""

    def __init__(self, number: int, hunk: Hunk) -> None:
        self.number, self.hunk = number, hunk


class _Lines:
    """A file's lines, searched as one string so that a search takes linear time."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self._indexes: dict[int, tuple[str, list[int]]] = {}

    def find(self, wanted: list[str], start: int) -> list[int]:
        """The first two places from `start` on, by the strictest comparison that finds any."""
        for level, key in enumerate(_KEYS):
            text, offsets = self._index(level)
            needle = "\n" + "".join(f"{key(line)}\n" for line in wanted)
            if (first := text.find(needle, offsets[start])) >= 0:
                found = (first, text.find(needle, first + 1))
                return [bisect.bisect_left(offsets, at) for at in found if at >= 0]
        return []

    def find_anchor(self, anchor: str, start: int) -> int | None:
        """A whole line, whatever its indent, or else the beginning of one."""
        text, offsets = self._index(len(_KEYS) - 1)
        for ending in ("\n", ""):
            if (at := text.find(f"\n{_KEYS[-1](anchor)}{ending}", offsets[start])) >= 0:
                return bisect.bisect_left(offsets, at)
        return None

    def _index(self, level: int) -> tuple[str, list[int]]:
        if level not in self._indexes:
            keys = [f"{_KEYS[level](line)}\n" for line in self.lines]
            self._indexes[level] = "\n" + "".join(keys), [0, *accumulate(map(len, keys))]
        return self._indexes[level]


def patched(document: TextFile, hunks: list[Hunk]) -> tuple[bytes, list[str]]:
    """The file's new bytes, and what the model should know of how its hunks were placed."""
    text = document.plain
    lines = _Lines(text.removesuffix("\n").split("\n") if text else [])
    replacements: list[Replacement] = []
    notes: list[str] = []
    cursor = 0
    for number, hunk in enumerate(hunks, 1):
        start, remark = _place(lines, hunk, cursor, number)
        found = lines.lines[start : start + len(hunk.old)]
        replacements += _replacements(hunk, start, found, number)
        cursor = start + len(found)
        if found != hunk.old:
            remark += " differed from the file in spacing or punctuation; the file's style was kept."
        if remark:
            notes.append(f"Hunk {number}{remark}")
    spans = _spans(text, lines.lines, sorted(replacements, key=lambda each: each[:2]))
    return document.spliced(matching.with_line_ends(document, spans)), notes


def _place(lines: _Lines, hunk: Hunk, cursor: int, number: int) -> tuple[int, str]:
    """The index of the hunk's first line, and a remark if it could have been elsewhere."""
    start, anchored, lost = cursor, False, False
    for anchor in hunk.anchors:
        if (found := lines.find_anchor(anchor, start)) is not None:
            start, anchored = found, True
        elif lines.find_anchor(anchor, 0) is None:  # If it is further up, an earlier hunk was under it too.
            lost = True
    total, old = len(lines.lines), hunk.old
    if not old:
        if hunk.anchors and not hunk.at_end and (lost or not anchored):
            start = _only_place(lines, hunk.anchors[-1:], number, hunk)
        return (start + 1 if hunk.anchors and not hunk.at_end else total), ""
    if hunk.at_end and total - len(old) >= start and lines.find(old, total - len(old)):
        return total - len(old), ""
    places = lines.find(old, start)
    if not places and hunk.lines[-1] == (" ", "") and len(old) > 1:  # The "line" after the file's last.
        blanks = len(list(takewhile(lambda line: line == (" ", ""), reversed(hunk.lines))))
        del hunk.lines[-max(1, blanks - MAX_LAST_BLANKS) :]
        return _place(lines, Hunk(hunk.anchors, hunk.lines, True), cursor, number)
    if lost or not places:  # Without its anchor, or out of order, it must be the only one of its kind.
        return _only_place(lines, old, number, hunk), ""
    if len(places) > 1 and not anchored:
        return places[0], f" fits at line {places[0] + 1} and again at {places[1] + 1}; it went to the first."
    return places[0], ""


def _only_place(lines: _Lines, wanted: list[str], number: int, hunk: Hunk) -> int:
    places = lines.find(wanted, 0)
    if len(places) > 1:
        raise ToolError(
            f"hunk {number} fits at lines {places[0] + 1} and {places[1] + 1}, but not after its @@ line and "
            "the hunks before it. Give hunks in the file's order, and a real line after @@."
        )
    if not places:
        raise Missing(number, hunk)
    return places[0]


def _replacements(hunk: Hunk, at: int, found: list[str], number: int) -> list[Replacement]:
    """Only the lines that the hunk removes or adds. Its context stays as the file has it."""
    reindent = _indentation(hunk, found)
    if reindent is None:
        raise Missing(number, hunk)
    replacements = []
    for is_context, group in groupby(hunk.lines, lambda line: line[0] == " "):
        lines = list(group)
        end = at + sum(sign != "+" for sign, _ in lines)
        if not is_context:
            replacements.append((at, end, [reindent(text) for sign, text in lines if sign == "+"]))
        at = end
    return replacements


def _indentation(hunk: Hunk, found: list[str]) -> Callable[[str], str] | None:
    """What gives an added line the file's indent. None if the hunk's indents fit the file's by no rule."""
    signs = [sign for sign, _ in hunk.lines if sign != "+"]
    rows = [row for row in zip(signs, hunk.old, found, strict=True) if row[1].strip()]
    # Lines of context whose first space was taken for their sign say nothing about the others.
    pairs = [
        (_indent(ours), _indent(theirs))
        for sign, ours, theirs in rows
        if sign == "-" or " " + _indent(ours) != _indent(theirs)
    ]
    added = [_indent(text) for sign, text in hunk.lines if sign == "+" and text.strip()]
    if not (shift := loose_matching.indent_shift(pairs, added, tabbed=False)):
        return None
    return lambda line: shift.apply(_indent(line)) + line.lstrip(" \t") if line.strip() else line


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _spans(text: str, lines: list[str], replacements: list[Replacement]) -> list[matching.Span]:
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    spans: list[matching.Span] = []
    for first, last, new_lines in replacements:
        start, end, new = offsets[first], offsets[last], "".join(f"{line}\n" for line in new_lines)
        if spans and start < spans[-1][1]:
            raise ToolError(f"two hunks change line {first + 1}.")
        if spans and start == spans[-1][1]:
            start, _, before = spans.pop()
            new = before + new
        spans.append((start, end, new))
    if spans and spans[-1][1] > len(text):  # The file lacks a last newline, and stays that way.
        start, _, new = spans.pop()
        if start and (start > len(text) or not new):
            start, new = start - 1, "\n" + new
        spans.append((start, len(text), new.removesuffix("\n")))
    return spans
