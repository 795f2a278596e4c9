"""The live area (the rows that are redrawn) from top to bottom, and what is dropped on a short screen.

Rows above the caret are kept narrow where they can be, since a resize wraps those again.
"""

from collections.abc import Callable
from typing import TypeVar

from weebill.core.errors import explain
from weebill.core.views import Line, Span
from weebill.formats.printable import one_line
from weebill.frontends.terminal import status
from weebill.frontends.terminal.cells import clean_line, count
from weebill.frontends.terminal.composer import Composer
from weebill.frontends.terminal.question_queue import QuestionQueue
from weebill.frontends.terminal.renderer import Caret, Renderer
from weebill.frontends.terminal.tables import table
from weebill.frontends.terminal.transcript import Transcript, indented
from weebill.host import Host

T = TypeVar("T")
MENU_ROWS = 9
_KEYS = [
    ("/", "commands"), ("@", "attach a file"), ("!", "run a command"), ("shift+tab", "change mode"),
    ("ctrl+j", "new line"), ("ctrl+g", "open editor"), ("ctrl+r", "history"), ("ctrl+o", "full output"),
    ("esc", "stop the turn"), ("esc esc", "rewind"), ("tab", "queue a prompt"), ("ctrl+d", "leave"),
    ("ctrl+v", "paste an image"),
]  # fmt: skip


def _shortcuts(width: int) -> list[Line]:
    cells = [part for key, meaning in _KEYS for part in ([Span(key, "accent")], [Span(meaning + " ", "dim")])]
    per_row = 2 * max(1, min(3, width // 26))
    return indented(table([], [cells[n : n + per_row] for n in range(0, len(cells), per_row)], width - 2))


class Layout:
    """Stacks the streaming reply, activity line, panels, input box or question, and status bar."""

    def __init__(
        self,
        host: Host,
        renderer: Renderer,
        transcript: Transcript,
        composer: Composer,
        questions: QuestionQueue,
    ) -> None:
        self._host, self._renderer, self._transcript = host, renderer, transcript
        self._composer, self._questions = composer, questions
        self.activity = status.ActivityLine()
        self._bar = status.StatusBar(host)
        self.queued: list[str] = []
        self.flash = ""  # Shown in place of the status bar until the next key.
        self.has_input = True  # False when running a single prompt.

    def _draw_each(self, parts: dict[str, Callable[..., T]], *arguments: int) -> list[T]:
        drawn = []
        for name, part in list(parts.items()):
            try:
                drawn.append(part(*arguments))
            except Exception as error:  # One broken plugin must not take the screen with it.
                del parts[name]
                self._host.notice(f"Stopped drawing {name}. {explain(error)}", "error")
        return drawn

    def draw(self) -> tuple[list[Line], Caret | None]:
        width = self._renderer.width
        height = self._renderer.height - 1
        if dialog := self._questions.dialog:
            if printed := dialog.overflow(height - 1):
                self._transcript.add(printed)
                self._transcript.already_printed = dialog.question.views
            rows = [[], *dialog.heading()]
            if len(rows) > 2 and height - len(rows) > dialog.controls_height():
                rows.append([])
            room = max(2, height - len(rows))
            below, caret = (
                dialog.controls(room, bool(self._composer.editor.text))
                if self._questions.accepts_keys
                else self._draft_below_question(width, room)
            )
            if (waiting := len(self._questions.dialogs) - 1) and len(below) < room:
                below.append([Span(f"  {count(waiting, 'more question')} after this", "dim")])
            if len(below) < room:
                below += self._unread_input()[-1:]
        else:
            below, caret = self._input(width, height) if self.has_input else ([], None)
            rows = self._progress(width, height - len(below))
        extra = max(0, len(rows) + len(below) - height)
        top = len(rows) - extra
        if caret:
            caret = max(0, top + caret[0]), caret[1]
        return (rows + below)[extra:], caret

    def _draft_below_question(self, width: int, height: int) -> tuple[list[Line], Caret | None]:
        if not self._composer.editor.text:
            return [], None
        rows, caret = self._composer.draw(width, min(3, height - 1), "")
        return [*rows, [Span("  pause typing to answer", "dim")]], caret

    def _unread_input(self) -> list[Line]:
        waiting = [("next step", m.text) for m in self._host.runner.unread()]
        waiting += [("queued", text) for text in self.queued]
        rows = [[Span(f"  {when} › ", "dim"), Span(one_line(text), "italic")] for when, text in waiting[-3:]]
        if len(waiting) > 3:
            rows.insert(0, [Span(f"  {len(waiting) - 3} more before these; ↑ takes all back", "dim")])
        return rows

    def _progress(self, width: int, height: int) -> list[Line]:
        command_runs = any(command.can_go_to_background for command in self._host.workspace.commands)
        activity = self.activity.draw(width, command_runs)
        activity += self._unread_input()
        rows: list[Line] = [[], *activity] if activity else []
        in_progress = self._transcript.live_rows(self.activity.spinner, height)
        room = height - len(rows) - 1
        # Panels get what the reply leaves, but it cannot push them below half.
        panels = [
            clean_line(line) for panel in self._draw_each(self._host.ui.panels, width) for line in panel
        ]
        share = max(0, room - 1 - min(len(in_progress), room // 2))
        if len(panels) > share:
            panels = [*panels[: share - 1], [Span("  …", "dim")]] if share > 1 else []
        if panels:
            rows += [[], *panels]
        room = min(height - len(rows) - 1, max(8, height // 2))
        if len(in_progress) > room:
            in_progress = self._transcript.live_rows(self.activity.spinner, room)
        return in_progress + rows + ([[]] if self.has_input else [])

    def _input(self, width: int, height: int) -> tuple[list[Line], Caret]:
        composer = self._composer
        busy = self._host.agent.running
        hint = "Type to steer, tab to queue" if busy else "Ask anything, ? for keys"
        rows, caret = composer.draw(width, max(1, min(12, height // 2 - 1)), hint)
        rows.append([Span("─" * width, "dim")])
        room = max(1, height - len(rows) - 1)
        if composer.menu:
            rows += composer.menu.draw(width, min(MENU_ROWS, room))
        elif composer.editor.text == "?":
            rows += _shortcuts(width)[:room]
        elif self.flash:
            rows.append([Span(f"  {self.flash}", "warn")])
        else:
            rows += self._bar.draw(self._draw_each(self._host.ui.segments), width)[:room]
        return rows, caret
