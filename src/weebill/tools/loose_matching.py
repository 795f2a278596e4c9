"""Matches that differ only in trailing space, quote style, tabs for spaces or a uniform indent.

Nothing else is forgiven. The replacement is made to fit: it gets the file's indentation, and what the edit
leaves as it was keeps the file's own spelling. All text here has plain newlines.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from weebill.formats.sequence_matcher import LinearMatcher

STRAIGHT = str.maketrans("‘’‚‛“”„‟", "''''\"\"\"\"")
_SQUEEZE = STRAIGHT | {ord(" "): None, ord("\t"): None}
_TOKEN = re.compile(r"[ \t]+|\w+|.", re.DOTALL)
_BLANKS = " \t"
NEARBY = 20_000  # Characters around a match that show whether the file is indented with tabs.


class _Shift(NamedTuple):
    """How the model's indentation maps to the file's."""

    apply: Callable[[str], str]  # Turns an indent as the model wrote it into the file's.
    ragged: bool = False  # Whether that leaves a line with spaces after its tabs.


def matches(text: str, old: str, new: str, most: int) -> tuple[list[tuple[int, int, str]], set[str]]:
    """Each place with its replacement, and the ways in which they differ from `old`."""
    padded = text if text.endswith("\n") else text + "\n"
    if not old.strip() or old.translate(_SQUEEZE) not in padded.translate(_SQUEEZE):
        return [], set()
    wanted = old.split("\n")
    bodies = (re.split(r"[ \t]+", line.strip(_BLANKS).translate(STRAIGHT)) for line in wanted)
    source = r"[ \t]*+\n[ \t]*+".join(r"[ \t]++".join(map(re.escape, words)) for words in bodies)
    if not wanted[0].strip(_BLANKS):
        source = r"(?<![ \t])" + source
    if not wanted[-1]:
        source = source.removesuffix(r"[ \t]*+")
    elif wanted[-1].strip(_BLANKS) and wanted[-1][-1] in _BLANKS:
        source += r"(?:[ \t]++|(?=\n))"
    pattern, folded = re.compile(source), padded.translate(STRAIGHT)
    spans: list[tuple[int, int, str]] = []
    ways: set[str] = set()
    at = 0
    while len(spans) < most and (match := pattern.search(folded, at)):
        at = match.start() + 1
        if fitted := _fit(padded, match.start(), match.end(), wanted, new.split("\n")):
            start, end, replacement, differences = fitted
            if end > len(text):  # The file lacks a last newline, and stays that way.
                end, replacement = len(text), replacement.removesuffix("\n")
                differences.add("the last newline")
            spans.append((start, end, replacement))
            ways |= differences
    return spans, ways


def _split(line: str) -> tuple[str, str, str]:
    """Indent, body and trailing space."""
    body = line.strip(_BLANKS)
    indent = line[: len(line) - len(line.lstrip(_BLANKS))]
    return indent, body, line[len(indent) + len(body) :]


def _fit(
    text: str, start: int, end: int, old: list[str], new: list[str]
) -> tuple[int, int, str, set[str]] | None:
    """The span to replace, its replacement and the differences; None if they go beyond what is forgiven."""
    lead = start
    while lead and text[lead - 1] in _BLANKS:
        lead -= 1
    opens_line = lead == 0 or text[lead - 1] == "\n"
    indent = _split(old[0])[0] if old[0].strip() else ""
    if indent and not opens_line and not (lead < start and _same_gap(indent, text[lead:start])):
        return None
    # Each reading is where the match begins, and whether its first line is a whole one. A first line with
    # no indent may be the start of a dedented block, or just begin at its first word.
    readings = [(lead, opens_line)] if indent else [(start, False)]
    if opens_line and not indent and old[0].strip() and any(line.strip() for line in old[1:]):
        readings.insert(0, (lead, True))
    counted = [n for n, line in enumerate(old) if line.strip() or (line and n == len(old) - 1)]
    new_indents, fitting = [_split(line)[0] for line in new if line.strip()], []
    for begin, whole_first in readings:
        found = text[begin:end].split("\n")
        if (ways := _differences(old, found)) is None:
            return None
        indents = [(_split(old[n])[0], _split(found[n])[0]) for n in counted if n or whole_first]
        if any(ours != theirs for ours, theirs in indents):
            ways.add("indentation")
        tabbed = text.find("\n\t", max(0, start - NEARBY), end + NEARBY) >= 0
        if shift := indent_shift(indents, new_indents, tabbed):
            replacement = _replacement(old, found, new, shift, whole_first)
            fitting.append((shift.ragged, (begin, end, replacement, ways)))
    return min(fitting, key=lambda pair: pair[0])[1] if fitting else None


def _replacement(old: list[str], found: list[str], new: list[str], shift: _Shift, whole_first: bool) -> str:
    lines = []
    for number, (line, (at, same)) in enumerate(
        zip(_respelled(old, found, new), align(old, new), strict=True)
    ):
        indent, body, _ = _split(line)
        if same and (whole_first or (number == 0) == (at == 0)):
            line = found[at]
        elif (number or whole_first) and (body or (indent and number == len(new) - 1)):
            line = shift.apply(indent) + line[len(indent) :]
        lines.append(line)
    return "\n".join(lines)


def _same_gap(a: str, b: str) -> bool:
    return a == b or ("\t" in a) != ("\t" in b)


def _differences(old: list[str], found: list[str]) -> set[str] | None:
    """None if the number of spaces within a line differs: that can be inside a string."""
    ways = set()
    for ours, theirs in zip(old, found, strict=True):
        (_, body, trail), (_, actual, actual_trail) = _split(ours), _split(theirs)
        if trail != actual_trail or (not body and ours != theirs):
            ways.add("trailing space")
        if body == actual:
            continue
        for a, b in zip(_TOKEN.findall(body), _TOKEN.findall(actual), strict=True):
            if a[0] in _BLANKS and not _same_gap(a, b):
                return None
            if a != b:
                ways.add("tabs" if a[0] in _BLANKS else "quote style")
    return ways


def indent_shift(pairs: list[tuple[str, str]], new: list[str], tabbed: bool) -> _Shift | None:
    """The rule that fits every pair of the model's indent and the file's, if there is one."""
    if all(ours == theirs for ours, theirs in pairs):
        return _Shift(lambda indent: indent)
    known = dict(pairs)
    tabs = any("\t" in theirs for theirs in known.values()) if any(known.values()) else tabbed
    depths = sorted({len(indent) for indent in (*known, *new) if "\t" not in indent})
    step = min((b - a for a, b in pairwise(depths)), default=0)
    rules = []
    for width in (4, 8, 2, 3):
        moves = {len(theirs.expandtabs(width)) - len(ours.expandtabs(width)) for ours, theirs in pairs}
        if len(moves) == 1:
            rules.append((width, moves.pop()))
    if not rules:
        return None
    width, move = min(rules, key=lambda rule: (rule[0] != step, rule[1] != 0))

    def shift(indent: str) -> str:
        if indent in known:
            return known[indent]
        depth = max(0, len(indent.expandtabs(width)) + move)
        return "\t" * (depth // width) + " " * (depth % width) if tabs else " " * depth

    return _Shift(shift, tabs and any(" " in shift(indent) for indent in new))


def _respelled(old: list[str], found: list[str], new: list[str]) -> list[str]:
    """The new lines, with the file's quotes and inner tabs wherever they are carried over from the old."""
    ours, theirs, fresh = (
        _TOKEN.findall("\n".join(_split(x)[1] for x in lines)) for lines in (old, found, new)
    )
    if ours == theirs:
        return new
    kept = [theirs[at] if same else None for at, same in align(ours, fresh)]
    # A model that curls quotes by accident does so in the new text too, where they would break code.
    if _curly(old) and not _curly(found):
        fresh = [token.translate(STRAIGHT) for token in fresh]
    bodies = "".join(own or token for own, token in zip(kept, fresh, strict=True)).split("\n")
    return [_split(line)[0] + body + _split(line)[2] for line, body in zip(new, bodies, strict=True)]


def _curly(lines: list[str]) -> bool:
    return any(line != line.translate(STRAIGHT) for line in lines)


def align(old: list[str], new: list[str]) -> Iterator[tuple[int, bool]]:
    """For each new item, the index of the old one that it stands for, and whether it is unchanged."""
    for kind, first, last, start, end in LinearMatcher(old, new).get_opcodes():
        for step in range(end - start):
            yield max(0, min(first + step, last - 1)), kind == "equal"
