"""Markdown a line at a time, so that what is finished is rendered once, however long the reply grows."""

import copy
import re
from functools import cache, lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from weebill.core.views import Line, Span
from weebill.frontends.terminal.cells import breaks, clean, plain, split, styled, wrap
from weebill.frontends.terminal.highlight import Highlighter
from weebill.frontends.terminal.markdown_blocks import ParsedLine, parse_line
from weebill.frontends.terminal.tables import table

STEP = 200  # A long line of prose is finished in pieces of about this many characters.
MAX_PIECE = 2000  # How many may wait for a closing mark.
MAX_LINE = 8000  # A longer line of code or of a table is broken.
MAX_ROWS = 50  # A table's rows wait for their widths, but only this many.
MAX_MARGIN = 24
_UNDECIDED = re.compile(r"[-=|:>\s]*")  # A line that begins so may yet be `===` or `|---|`.
_CODE_SPAN = r"(?<!`)(`++).+?(?<!`)\1(?!`)"  # Between two whole runs of the same length.
_CHECKBOX = re.compile(r"\[([ xX])\] +")
_MARKS = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}


@cache
def _parser() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough")


def inline(text: str) -> Line:
    if not re.search(r"[*_`~\[<\\&]", text):
        return [Span(text)]
    line: Line = []
    styles: list[str] = []
    address, start = "", 0
    for token in _parser().parseInline(text)[0].children:
        kind, _, side = token.type.rpartition("_")
        if kind in _MARKS and side == "open":
            styles.append(_MARKS[kind])
            if kind == "link":
                address, start = token.attrs["href"], len(line)
        elif kind in _MARKS:
            styles.pop()
            if kind == "link" and plain(line[start:]) != address:  # Where a link leads is never hidden.
                line.append(Span(f" ({address})", "dim"))
        elif token.type == "image":
            line += [Span(clean(token.content) or "image"), Span(f" ({token.attrs['src']})", "dim")]
        else:
            style = " ".join(styles)
            if token.type == "code_inline":
                style += " accent exact"
            line.append(Span(clean(token.content).replace("\n", " "), style))
    return line


@lru_cache(maxsize=MAX_PIECE // STEP)  # An open line is asked about again as each piece of it comes.
def _is_closed(text: str) -> bool:
    """Whether no code span, emphasis or link seems to run on past the end."""
    text = re.sub(rf"{_CODE_SPAN}| \* |^ *\* |\\.|(?<=[^\W_])_+(?=[^\W_])", " ", text)
    if "`" in text or text.count("[") > text.count("]") or re.search(r"\]\([^)]*$", text):
        return False
    return all(text.count(mark) % 2 == 0 for mark in ("**", "*", "__", "_", "~~"))


def _prose_cut(text: str) -> int:
    """Where a piece of this line can end, or 0. Later text never changes the answer."""
    for start in range(STEP, MAX_PIECE, STEP):
        cut = text.find(" ", start, MAX_PIECE) + 1
        if cut and _is_closed(text[:cut]):
            return cut
    if len(text) <= MAX_PIECE:
        return 0
    return text.rfind(" ", STEP, MAX_PIECE) + 1 or MAX_PIECE


class _Prose(Struct, frozen=True):
    """A line of prose, or what is left of it to wrap."""

    first_margin: str
    margin: str  # Of the rows after the first.
    style: str
    spans: Line


def _margins(line: ParsedLine, width: int, checkbox: str = "") -> tuple[str, str]:
    """The bars, bullets and indent before a line's first row, and before its other rows."""
    first = rest = ""
    bullet = "•"
    for depth, container in enumerate(line.containers, 1):
        if container.marker == ">":
            first, rest = f"{first}│ ", f"{rest}│ "
            continue
        mark = container.marker if container.marker[0].isdigit() else bullet
        if checkbox and depth == len(line.containers):
            mark = checkbox
        blank = " " * (len(mark) + 1)
        first += f"{mark} " if container.opens else blank
        rest += blank
        bullet = "◦"
    indent = " " * (len(line.text) - len(line.text.lstrip(" ")))
    most = max(1, min(MAX_MARGIN, width // 2))
    return (first + indent)[-most:], (rest + indent)[-most:]


def _prose(line: ParsedLine, width: int) -> _Prose:
    text, checkbox, style = line.text.lstrip(" "), "", ""
    inner = line.containers[-1] if line.containers else None
    if inner and inner.opens and inner.marker != ">" and (box := _CHECKBOX.match(text)):
        text, checkbox = text[box.end() :], "☐" if box[1] == " " else "☑"
    if line.kind == "heading":
        style = "bold accent" if line.level < 3 else "bold"
    elif any(container.marker == ">" for container in line.containers):
        style = "italic"
    return _Prose(*_margins(line, width, checkbox), style, styled(inline(text), style))


class Stream:
    """Takes text as it comes. `feed` and `close` give finished rows, and `preview` the rest.

    Where the text is cut into pieces makes no difference to the finished rows.
    """

    def __init__(self, width: int, style: str = "") -> None:
        self.width, self._style = width, style
        self._partial = ""  # Of the line that has not ended.
        self._last = ParsedLine()
        self._done: list[Line] = []
        self._begun = False
        self._blanks = 0  # Blank lines since the last row.
        self._after_indented_code = False
        self._held: ParsedLine | None = None  # The next line may make it a heading or a table's head.
        self._unfinished: _Prose | None = None  # A long line whose first rows are done.
        self._highlighter = Highlighter("")
        self._head: list[Line] = []  # Of a table, until it is drawn.
        self._rows: list[list[Line]] = []
        self._table_margins = "", ""

    def feed(self, text: str) -> list[Line]:
        for start in range(0, len(text), MAX_PIECE):
            *whole, partial = (self._partial + text[start : start + MAX_PIECE]).split("\n")
            for line in whole:
                self._end_line(self._shorten(line))
            self._partial = self._shorten(partial)
        if self._partial.isprintable() and not _UNDECIDED.fullmatch(self._partial):
            self._release()
        return self._take()

    def close(self) -> list[Line]:
        if self._partial or self._unfinished:
            self._end_line(self._partial)
        self._partial = ""
        self._advance(ParsedLine())
        self._release()
        return self._take()

    def preview(self) -> list[Line]:
        draft = copy.copy(self)
        draft._done, draft._rows, draft._highlighter = [], list(self._rows), Highlighter("")
        if self._unfinished or self._can_preview():
            draft._end_line(self._partial)
        draft._release()
        draft._flush_table()
        return [row for line in draft._take() for row in wrap(line, self.width, words=False)]

    def _can_preview(self) -> bool:
        """Whether the line so far would look much as it will when it has ended."""
        if _UNDECIDED.fullmatch(self._partial) or self._partial.lstrip().startswith("|"):
            return bool(self._last.fence and self._partial.strip("> "))
        return parse_line(self._last, clean(self._partial)).kind != "fence_open"

    def _take(self) -> list[Line]:
        done, self._done = self._done, []
        return [styled(line, self._style) for line in done]

    def _emit(self, rows: list[Line], indented_code: bool = False) -> None:
        if not rows:
            return
        if self._begun:
            blanks = self._blanks if indented_code and self._after_indented_code else min(self._blanks, 1)
            self._done += [[] for _ in range(blanks)]
        self._done += rows
        self._begun, self._blanks, self._after_indented_code = True, 0, indented_code

    def _shorten(self, text: str) -> str:
        """Draw as much of a long line as later text cannot change, and return the rest."""
        while len(text) > STEP:
            if self._unfinished or self._is_prose(clean(text[:STEP])):
                cut = _prose_cut(text)
                if not cut:
                    break
                self._add_piece(clean(text[:cut]))
                text = text[cut:]
            elif len(text) > MAX_LINE:
                self._end_line(text[:MAX_LINE])
                text = self._last.prefix + text[MAX_LINE:]
            else:
                break
        return text

    def _is_prose(self, start: str) -> bool:
        return "|" not in start and parse_line(self._last, start).kind in ("paragraph", "heading")

    def _add_piece(self, text: str) -> None:
        prose = self._unfinished
        if prose:
            spans = prose.spans + styled(inline(text), prose.style)
        else:
            self._advance(parse_line(self._last, text))
            self._release()
            prose = _prose(self._last, self.width)
            spans = [*prose.spans, Span(" ")] if text.endswith(" ") else prose.spans  # The parser trims it.
        *full, last = split(spans, list(breaks(plain(spans), self.width - len(prose.margin))))
        self._emit_rows(full, prose.first_margin, prose.margin)
        self._unfinished = replace(
            prose, spans=last, first_margin=prose.margin if full else prose.first_margin
        )

    def _end_line(self, text: str) -> None:
        text = clean(text.removesuffix("\r"))
        if prose := self._unfinished:
            self._emit_prose(replace(prose, spans=prose.spans + styled(inline(text), prose.style)))
            self._unfinished = None
            return
        line = parse_line(self._last, text)
        self._advance(line)
        held = self._held
        if held and line.kind == "underline" and not held.continues:
            self._held = replace(held, kind="heading", level=line.level)
            self._release()
        elif held and line.kind == "table_head":
            self._held, self._head = None, [inline(cell) for cell in line.cells]
            self._table_margins = _margins(replace(held, text=""), self.width)
        else:
            self._release()
            self._draw(line)

    def _advance(self, line: ParsedLine) -> None:
        """Move on to this line, and end the fence or table that it is no part of."""
        if self._last.fence and line.kind != "fence_line":
            self._emit([[Span("╰─", "dim")]])
        if line.kind != "table_row":
            self._flush_table()
        self._last = line

    def _draw(self, line: ParsedLine) -> None:
        first, rest = _margins(replace(line, text=""), self.width)
        if line.kind in ("fence_open", "indented_code") and first != rest:
            self._emit(
                [[Span(first, "dim")]]
            )  # The item's bullet. Code has no margin, so that it can be copied.
        match line.kind:
            case "blank" if first.strip():
                self._emit([[Span(first, "dim")]])
            case "blank":
                self._blanks += 1
            case "paragraph" if not line.continues or "|" in line.text:
                self._held = line
            case "paragraph" | "heading":
                self._emit_prose(_prose(line, self.width))
            case "rule" | "underline":  # What is above this underline has been drawn already.
                self._emit_rows([[Span("─" * min(self.width - len(first), 40), "dim")]], first, rest)
            case "indented_code":
                self._emit([[Span(f"    {line.text}", "exact")]], indented_code=True)
            case "fence_open":
                language = line.text.partition(" ")[0]
                self._highlighter = Highlighter(language[:100])
                self._emit([[Span(f"╭─ {language[:30]}".rstrip(), "dim")]])
            case "fence_line":  # One at a time, since a lexer that sees further may choose other colours.
                self._emit(self._highlighter.lines([line.text]))
            case "table_head":  # Too long a line to be held, so it has been drawn as prose.
                self._table_margins = rest, rest
            case "table_row":
                self._rows.append([inline(cell) for cell in line.cells])
                if len(self._rows) == MAX_ROWS:
                    self._flush_table()

    def _release(self) -> None:
        if self._held:
            self._emit_prose(_prose(self._held, self.width))
            self._held = None

    def _emit_prose(self, prose: _Prose) -> None:
        self._emit_rows(wrap(prose.spans, self.width - len(prose.margin)), prose.first_margin, prose.margin)

    def _emit_rows(self, rows: list[Line], first_margin: str, margin: str) -> None:
        self._emit(
            [[Span(margin if number else first_margin, "dim"), *row] for number, row in enumerate(rows)]
        )

    def _flush_table(self) -> None:
        if self._head or self._rows:
            first, rest = self._table_margins
            self._emit_rows(table(self._head, self._rows, self.width - len(rest)), first, rest)
            self._head, self._rows, self._table_margins = [], [], (rest, rest)


def render(text: str, width: int, style: str = "") -> list[Line]:
    stream = Stream(width, style)
    return stream.feed(text) + stream.close()
