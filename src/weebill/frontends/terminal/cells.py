"""Lines of styled text, measured, cut and wrapped in terminal cells."""

import re
from collections.abc import Iterator, Sequence

from weebill.core.views import Line, Span
from weebill.formats.printable import printable
from weebill.formats.width import character_width, text_width

_COLUMNS = re.compile(r".*  (?=\S)")


def clean(text: str) -> str:
    """Outside text with nothing in it that could move the cursor, but for newlines."""
    return printable(text).expandtabs(4)


def clean_line(line: Line) -> Line:
    return [Span(clean(span.text).replace("\n", " "), span.style) for span in line]


def plain(line: Sequence[Span]) -> str:
    return "".join(span.text for span in line)


def size(line: Sequence[Span]) -> int:
    return text_width(plain(line))


def count(number: int, noun: str) -> str:
    """As in "1 line" and "2,000 lines"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def styled(line: Line, style: str) -> Line:
    return [Span(span.text, f"{style} {span.style}") for span in line] if style else line


def highlight_row(line: Line, tint: str) -> Line:
    """The line on a tint that runs to the right edge, with no trailing spaces for a copy to pick up."""
    return [Span("", f"{tint} fill"), *styled(line, tint)]


def fitting_end(text: str, start: int, width: int) -> int:
    """How far the text from `start` fits in the width."""
    if text[start : start + width + 1].isascii():
        return min(len(text), start + width)
    for index in range(start, len(text)):
        width -= character_width(text[index])
        if width < 0:
            return index
    return len(text)


def breaks(text: str, width: int, words: bool = True) -> Iterator[int]:
    """Where each row ends. A space stays at the end of its row."""
    start = 0
    while (end := max(fitting_end(text, start, max(width, 1)), start + 1)) < len(text):
        if words and (space := text.rfind(" ", start, end)) > start and text[end - 1 : end].isascii():
            end = space + 1
        yield end
        start = end
    yield len(text)


def split(line: Line, ends: Sequence[int]) -> list[Line]:
    """The line in rows that end at these offsets."""
    rows: list[Line] = [[] for _ in ends]
    row = offset = 0
    for span in line:
        start = 0
        while start < len(span.text) and row < len(ends):
            stop = min(len(span.text), ends[row] - offset)
            if stop > start:
                rows[row].append(Span(span.text[start:stop], span.style))
            start = stop
            if offset + stop == ends[row]:
                row += 1
        offset += len(span.text)
    return rows


def wrap(
    line: Line, width: int, first: Sequence[Span] = (), rest: Sequence[Span] | None = None, words: bool = True
) -> list[Line]:
    """Rows that begin with `first`, then with `rest`, which by default is blank and as wide."""
    indent = size(first)
    if rest is None:
        rest = [Span(" " * indent)] if indent else []
    rows = split(line, list(breaks(plain(line), width - indent, words)))
    return [[*(rest if number else first), *row] for number, row in enumerate(rows)]


def paragraphs(text: str, style: str, width: int, first: Sequence[Span] = ()) -> list[Line]:
    """Outside text of any number of lines, wrapped and hung from `first`."""
    rows: list[Line] = []
    for line in clean(text).split("\n"):
        rows += wrap([Span(line, style)], width, [Span(" " * size(first))] if rows and first else first)
    return rows


def aligned(text: str, style: str, width: int) -> list[Line]:
    """Text laid out with spaces. A line that is too long goes on under its indent, or its last column."""
    rows: list[Line] = []
    for line in text.split("\n"):
        lead = match[0] if (match := _COLUMNS.match(line, 0, width // 2)) else ""
        rows += wrap([Span(line[len(lead) :], style)], width, [Span(lead, style)])
    return rows


def fit(line: Line, width: int) -> Line:
    """The line, ending in an ellipsis if it is too wide."""
    text = plain(line)
    if fitting_end(text, 0, max(width, 0)) == len(text):
        return line
    if width <= 0:
        return []
    head = split(line, [fitting_end(text, 0, width - 1)])[0]
    return [*head, Span("…", "dim")]


def pad(line: Line, width: int, style: str = "") -> Line:
    return [*line, Span(" " * (width - size(line)), style)]
