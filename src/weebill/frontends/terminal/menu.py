"""A list to choose from: what completion, history search and pickers share."""

from collections.abc import Iterable

from weebill.core.events import Option
from weebill.core.views import Line, Span
from weebill.formats.printable import one_line
from weebill.formats.width import text_width
from weebill.frontends.terminal.cells import fit, pad

_STEPS = {"up": -1, "c-p": -1, "down": 1, "c-n": 1, "pageup": -10, "pagedown": 10}


def filter_options(options: Iterable[Option], query: str) -> list[Option]:
    """The options that hold every word of the query, in any case. An exact match comes first."""
    query = query.casefold()
    words = query.split()
    found = [o for o in options if all(word in f"{o.label} {o.detail}".casefold() for word in words)]
    return sorted(found, key=lambda option: option.label.casefold() != query)


class Menu:
    """A scrolling list of options, one of them selected."""

    def __init__(self, options: list[Option]) -> None:
        self.options = options
        self.index = 0
        self._top = 0

    @property
    def chosen(self) -> Option | None:
        return self.options[self.index] if self.options else None

    def press(self, name: str) -> bool:
        if name in _STEPS and self.options:
            moved = self.index + _STEPS[name]
            total = len(self.options)
            self.index = max(0, min(moved, total - 1)) if name.startswith("page") else moved % total
        return name in _STEPS

    def draw(self, width: int, height: int, numbered: bool = False) -> list[Line]:
        show_position = len(self.options) > height > 1
        if show_position:
            height -= 1
        self._top = max(min(self._top, self.index), self.index - height + 1)
        shown = self.options[self._top : self._top + height]
        labels = [one_line(option.label) for option in shown]
        if numbered:
            labels = [f"{number}. {label}" for number, label in enumerate(labels, self._top + 1)]
        widest = max(
            (text_width(label) for label, o in zip(labels, shown, strict=True) if o.detail), default=0
        )
        detail = max((text_width(one_line(option.detail)) for option in shown), default=0)
        column = min(widest, max(width * 3 // 5, width - 4 - detail))
        lines: list[Line] = []
        for number, (label, option) in enumerate(zip(labels, shown, strict=True), self._top):
            mark, style = ("› ", "accent bold") if number == self.index else ("  ", "")
            line = [Span(label, style)]
            if option.detail:
                line = [*pad(fit(line, column), column + 2), Span(one_line(option.detail), "dim")]
            lines.append([Span(mark, style), *line])
        if show_position:
            lines.append([Span(f"  {self.index + 1:,} of {len(self.options):,}", "dim")])
        return lines
