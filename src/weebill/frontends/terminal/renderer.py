"""The terminal's screen: finished lines above, and below them a live area that is drawn over."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from weebill.core.views import Line
from weebill.frontends.terminal.cells import breaks, fit, plain
from weebill.frontends.terminal.theme import Theme

Caret = tuple[int, int]  # A row and a column.

# From the second column, since tmux keeps a copy of a screen that is erased from its very corner.
_ERASE_DOWN = "\r\x1b[C\x1b[J\r\x1b[K"
_SHOW_CURSOR = "\x1b[?25h"
_REWRAPPING = (
    "TMUX",
    "STY",
    "TERM_PROGRAM",
    "VTE_VERSION",
    "KONSOLE_VERSION",
    "WT_SESSION",
    "TERMUX_VERSION",
)
_REWRAPPING_TERMS = ("tmux", "screen", "alacritty", "foot", "wezterm", "xterm-kitty", "xterm-ghostty")


def write(text: str) -> None:
    with suppress(OSError):  # The terminal has hung up, and the program is about to hear so.
        sys.stdout.write(text)
        sys.stdout.flush()


def terminal_size() -> tuple[int, int]:
    with suppress(OSError):
        columns, rows = os.get_terminal_size(sys.stdout.fileno())
        return max(columns or 80, 10), max(rows or 24, 4)
    return 80, 24


def _move(rows: int) -> str:
    """The code that moves the cursor down by this many rows, or up if negative."""
    if not rows:
        return ""
    return f"\x1b[{rows}B" if rows > 0 else f"\x1b[{-rows}A"


class Renderer:
    """Writes to the terminal. Finished lines go to the scrollback; of the live area, only changed rows."""

    def __init__(self, theme: Theme, env: Mapping[str, str]) -> None:
        self.theme = theme
        self.width, self.height = terminal_size()
        # Whether the terminal wraps old rows anew when it narrows. A wrong "no" leaves a stray row and
        # a wrong "yes" erases a finished one, so only those known to do it count.
        self.rewraps = any(map(env.get, _REWRAPPING)) or env.get("TERM", "").startswith(_REWRAPPING_TERMS)
        self._live: list[Line] = []
        self._caret: Caret | None = None
        self._cursor: Caret = (0, 0)
        self._needs_full_redraw = False

    def resized(self) -> None:
        """Take the new size, and work out where that has left the cursor."""
        self.width, self.height = terminal_size()
        row, column = self._cursor
        if self.rewraps:
            above = (len(list(breaks(plain(line), self.width, words=False))) for line in self._live[:row])
            row = sum(above) + column // self.width
        self._cursor = (row, 0)
        self._live = []
        self._needs_full_redraw = True

    def draw(self, finished: Sequence[Line], live: list[Line], caret: Caret | None) -> None:
        """Print the finished lines, and bring the live area up to date, in one write."""
        live = [fit(line, self.width) for line in live] or [[]]
        if not finished and not self._needs_full_redraw and (live, caret) == (self._live, self._caret):
            return
        old = self._live
        row = self._cursor[0]
        out = []
        if finished or self._needs_full_redraw or not old:
            out += [_move(-row), _ERASE_DOWN, *(self.theme.encode(line) + "\r\n" for line in finished)]
            old, row = [[]], 0
        elif len(live) < len(old):
            out += [_move(len(live) - row), _ERASE_DOWN]
            row = len(live)
        out.append("\x1b[?7l")  # A terminal that measures an emoji otherwise must not add a row.
        for number, line in enumerate(live):
            if number >= len(old):
                out += [_move(number - 1 - row), "\r\n", self.theme.encode(line)]
            elif line != old[number]:
                out += [_move(number - row), "\r\x1b[K", self.theme.encode(line)]
            else:
                continue
            row = number
        # The real cursor sits at the caret, which is where an input method puts its window.
        self._cursor = cursor = (caret[0], min(caret[1], self.width - 1)) if caret else (0, 0)
        out += ["\x1b[?7h", _move(cursor[0] - row), "\r", f"\x1b[{cursor[1]}C" if cursor[1] else ""]
        self._live = live
        self._caret = caret
        self._needs_full_redraw = False
        write(f"\x1b[?2026h\x1b[?25l{''.join(out)}{_SHOW_CURSOR if caret else ''}\x1b[?2026l")

    def erase_live_area(self) -> None:
        """Take the live area away, leaving the cursor below the finished lines."""
        self._needs_full_redraw = True
        self.draw([], [], (0, 0))
        self._live = []

    def clear_to_scrollback(self) -> None:
        """Empty the screen by moving what it shows into the scrollback."""
        self.erase_live_area()
        write("\r\n" * (self.height - 1) + "\x1b[H")

    def draw_full_screen(self, lines: list[Line]) -> None:
        """Fill the alternate screen."""
        body = [self.theme.encode(fit(line, self.width)) for line in lines[: self.height]]
        body += [""] * (self.height - len(body))
        drawn = "".join(f"\x1b[{number}H\x1b[K{row}" for number, row in enumerate(body, 1))
        write(f"\x1b[?2026h\x1b[?25l\x1b[?7l{drawn}\x1b[?7h\x1b[?2026l")
