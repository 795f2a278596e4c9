"""Where an edit's old text is in a file, and what exactly goes in its place."""

import bisect
import re
from itertools import islice

from weebill.core.errors import ToolError
from weebill.formats.text_file import TextFile
from weebill.tools import loose_matching

Span = tuple[int, int, str]  # The start and end in a text, and what replaces that.
MAX_PLACES = 50_000
COUNTED = 100  # Places, when one was wanted.


class NoMatch(Exception):
    """The old text is not in the file, even loosely."""


def changes(document: TextFile, old: str, new: str, every: bool) -> tuple[list[Span], set[str]]:
    """The spans of `document.text` to replace, and the ways in which they differ from `old`."""
    if old.startswith("\ufeff"):
        old, new = old[1:], new.removeprefix("\ufeff")
    if "\r" in old and old in document.text:  # It spells line ends out, so it may mean to change them.
        return _chosen(document.text, _exact(document.text, old, new, every), every), set()
    # Read does not show line ends, so they neither block a match nor tell two places apart.
    text, old, new = document.plain, old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old:
        raise NoMatch
    spans, ways = _exact(text, old, new, every), set[str]()
    if not spans:
        spans, ways = loose_matching.matches(text, old, new, (MAX_PLACES if every else COUNTED) + 1)
    spans = _chosen(text, spans, every)
    return with_line_ends(document, spans), ways


def _exact(text: str, old: str, new: str, every: bool) -> list[Span]:
    """Places that overlap count too, unless all are to be replaced."""
    spans: list[Span] = []
    at = text.find(old)
    while at >= 0 and len(spans) <= (MAX_PLACES if every else COUNTED):
        spans.append((at, at + len(old), new))
        at = text.find(old, at + (len(old) if every else 1))
    return spans


def _chosen(text: str, spans: list[Span], every: bool) -> list[Span]:
    if not spans:
        raise NoMatch
    if len(spans) > 1 and not every:
        numbers = list(dict.fromkeys(str(text.count("\n", 0, start) + 1) for start, _, _ in spans[:10]))
        noun = "line" if len(numbers) == 1 else "lines"
        if len(spans) > 10:
            numbers.append("...")
        count = f"over {COUNTED}" if len(spans) > COUNTED else str(len(spans))
        raise ToolError(
            f"old_string matches {count} places ({noun} {', '.join(numbers)}). "
            "Add lines around it to make it unique, or set replace_all."
        )
    if len(spans) > MAX_PLACES:
        raise ToolError(f"old_string matches more than {MAX_PLACES:,} places. Use sed or a script.")
    apart = spans[:1]
    for span in spans[1:]:
        if span[0] >= apart[-1][1]:
            apart.append(span)
    return apart


def with_line_ends(document: TextFile, spans: list[Span]) -> list[Span]:
    """From places in the plain text to places in the file's. New lines end as those they replace did."""
    if "\r" not in document.text:
        return spans
    raw, plain, usual = document.text, document.plain, document.newline
    if usual == "\r":
        return [(start, end, new.replace("\n", "\r")) for start, end, new in spans]
    pairs = [match.start() - count for count, match in enumerate(re.finditer("\r\n", raw))]
    placed = []
    for start, end, new in spans:
        first, last = (at + bisect.bisect_left(pairs, at) for at in (start, end))
        if "\n" in new:
            ends = re.findall("\r?\n", raw[first:last])
            following = raw.find("\n", last)
            if following < 0:
                ends.append(usual)
            else:
                ends.append("\r\n" if raw[following - 1] == "\r" else "\n")
            before, after = plain[start:end].split("\n"), new.split("\n")
            if len(before) > 1 and not before[-1]:  # The match ends with its line; the next is not ours.
                ends[-1] = ends[-2]
            sources = islice(loose_matching.align(before, after), len(after) - 1)
            new = "".join(line + ends[at] for line, (at, _) in zip(after, sources, strict=False)) + after[-1]
        placed.append((first, last, new))
    return placed
