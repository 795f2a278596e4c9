"""One open question: how it looks, and what its keys do."""

from collections.abc import Callable

from weebill.core.events import Answer, Option, Question
from weebill.core.views import Diff, Line, Markdown, Span
from weebill.formats.printable import one_line, visible
from weebill.frontends.terminal import views
from weebill.frontends.terminal.cells import count, fit, paragraphs, wrap
from weebill.frontends.terminal.editor import Editor, normalize_input
from weebill.frontends.terminal.keycodes import Key
from weebill.frontends.terminal.menu import Menu, filter_options
from weebill.frontends.terminal.renderer import Caret, Renderer

LIST_ROWS = 10
_PROMPT = [Span("› ", "accent bold")]
_TYPED_ANSWER = "\0"  # The key of the option that stands for what was typed.
_SPELLED_OUT = {"y": "yes", "n": "no"}


class Dialog:
    """Draws an approval, a choice or a text question, and turns keys into its answer."""

    def __init__(
        self, question: Question, renderer: Renderer, answer: Callable[[Answer | None], None]
    ) -> None:
        self.question, self._renderer, self._answer = question, renderer, answer
        self._editor = Editor(normalize_input(question.text or "") if question.kind == "text" else "")
        self._menu = Menu(question.options)
        self._selected: int | None = None  # None at first, so that a stray Enter grants nothing.
        self.typed = ""  # In an approval: an option's letter, or the start of a sentence.
        self._typing_reason = False
        self._body: tuple[int, list[Line]] = (0, [])
        self._printed_rows = 0  # Rows of the body that went to the scrollback.

    def option_named(self, text: str) -> int | None:
        """The number of the option whose letter, or "yes" or "no", is all of this text."""
        for number, option in enumerate(self.question.options):
            word = _SPELLED_OUT.get(option.key, option.key.lower())
            if text and word.startswith(text.lower()):
                return number
        return None

    @property
    def typed_words(self) -> bool:
        """Whether what was typed can no longer be an answer."""
        return bool(self.typed) and self.option_named(self.typed) is None

    @property
    def words(self) -> str:
        """The answer that is being written, unless it is a secret."""
        text = self._editor.text
        return "" if self.question.secret or self.question.text in (None, text) else text

    def take_typed(self) -> str:
        """Forget what was typed and selected, and return the text."""
        typed, self.typed, self._selected = self.typed, "", None
        return typed

    @property
    def takes_text(self) -> bool:
        return self.question.kind != "approval" or self._typing_reason

    @property
    def takes_enter(self) -> bool:
        return self.takes_text or self._selected is not None

    def press(self, key: Key) -> bool:
        """False if the key means nothing here."""
        if not self.takes_text:
            return self._press_in_approval(key)
        text = self._editor.text.strip()
        if self._typing_reason and key.name == "escape":
            self._typing_reason = False
        elif key.name == "escape":
            self._answer(None)
        elif key.name == "enter" and self.question.kind != "choice":
            self._answer(Answer("n" if self._typing_reason else "", text))
        elif key.name == "enter" and (chosen := self._menu.chosen):
            self._answer(Answer(text=text) if chosen.key == _TYPED_ANSWER else Answer(chosen.key))
        elif key.name in ("c-j", "alt-enter") and self.question.kind != "choice":
            self._editor.press(Key("text", "\n"))
        elif self._editor.press(key):
            self._filter(self._editor.text.strip())
        else:
            return self._menu.press("down" if key.name == "tab" else key.name)
        return True

    def _press_in_approval(self, key: Key) -> bool:
        options = self.question.options
        if key.name == "text" or (key.name == "backspace" and self.typed):
            # A letter only selects. At any speed it may be the first of a word, so it takes Enter to answer.
            self.typed = self.typed + key.text if key.name == "text" else self.typed[:-1]
            self._selected = self.option_named(self.typed)
        elif key.name == "escape":
            self._answer(None)
        elif key.name == "tab" and self.question.text is not None:
            self._typing_reason = True
            self.take_typed()
        elif key.name in ("up", "down") and options:
            if self._selected is None:
                self._selected = 0 if key.name == "down" else len(options) - 1
            else:
                step = 1 if key.name == "down" else -1
                self._selected = (self._selected + step) % len(options)
        elif key.name == "enter":
            selected = self._selected
            self.take_typed()
            if selected is not None:
                self._answer(Answer(options[selected].key))
        else:
            return False
        return True

    def _filter(self, text: str) -> None:
        options = self.question.options
        found = filter_options(options, text)
        if text in map(str, range(1, len(options) + 1)) and len(options) < LIST_ROWS:
            found = [options[int(text) - 1]]
        elif text and self.question.call:  # Words for the model are the answer, not a search for one.
            found = [option for option in options if option.label.lower() == text.lower()]
        if text and self.question.text is not None:
            found.append(Option(_TYPED_ANSWER, f"Answer: {text}"))
        self._menu = Menu(found)

    def body(self) -> list[Line]:
        """What is being asked about, all of it."""
        question, width = self.question, self._renderer.width
        if self._body[0] == width:
            return self._body[1]
        tone = "warn" if question.kind == "approval" else "dim"
        title, shown = question.title, question.views
        if (call := question.call) and any(title == f"{call.name}({getattr(v, 'text', '')})" for v in shown):
            title = call.name  # The view repeats the rest.
        if question.kind == "edit":
            shown = [*shown, Markdown(question.text or "")]
        asker = f"{one_line(question.asker, 60)}: " if question.asker else ""
        rows = paragraphs(asker + visible(title), "bold exact", width - 2)
        for view in shown:
            if isinstance(view, Diff) and (view.path not in title or len(shown) > 1):
                rows += paragraphs(visible(view.path), "bold", width - 2)
            drawn = views.draw(view, width - 2, self._renderer.theme.shows_backgrounds, exact=True)
            rows += [[], *drawn, []] if isinstance(view, Markdown) else drawn
        if question.reason:
            rows += paragraphs(visible(question.reason), tone, width - 2)
        self._body = width, [[Span("│ ", tone), *row] for row in rows]
        return self._body[1]

    def overflow(self, height: int) -> list[Line]:
        """The body, if it is too tall for the live area and has not been printed to the scrollback yet.

        Left in the live area, it would push the conversation off the screen and leave a hole when answered.
        """
        # On a short screen, options are cut to a row each before the command is pushed out of sight.
        controls = min(self.controls_height(), len(self.question.options) + 2)
        room = min(height - controls, max(LIST_ROWS, height // 3))
        prose = any(isinstance(view, Markdown) for view in self.question.views)  # A plan is worth keeping.
        if self._printed_rows or (len(self.body()) <= room and not prose):
            return []
        self._printed_rows = len(self.body())
        return self.body()

    def controls_height(self) -> int:
        """Rows that the options and the input need."""
        if self.question.kind == "approval":
            return len(self._options()) + 1
        return min(len(self.question.options), LIST_ROWS, self._renderer.height // 2) + 2

    def heading(self) -> list[Line]:
        if not self._printed_rows:
            return self.body()
        rows = [
            Span(f"↑ {count(self._printed_rows, 'line')} above: ", "warn"),
            Span(one_line(self.question.title), "bold"),
        ]
        hidden = self._printed_rows + self.controls_height() + 2 > self._renderer.height
        return [fit(rows, self._renderer.width)] if hidden else []

    def _options(self, whole: bool = True) -> list[Line]:
        rows: list[Line] = []
        for number, option in enumerate(self.question.options):
            mark, style = ("› ", "accent bold") if number == self._selected else ("  ", "")
            line = [Span(one_line(visible(option.label)), f"{style} exact")]
            if option.detail:
                line.append(Span(f"  {one_line(visible(option.detail))}", "dim exact"))
            key = Span(f"{mark}{one_line(option.key)}  ", "accent bold")
            rows += wrap(line, self._renderer.width, [key]) if whole else [[key, *line]]
        return rows

    def controls(self, height: int, has_draft: bool) -> tuple[list[Line], Caret | None]:
        question, width = self.question, self._renderer.width
        if not self.takes_text:
            hints = ["↑↓ then enter" if has_draft or self.typed_words else "a letter then enter"]
            if self._selected is not None:
                hints = ["enter to confirm"]
            if question.text is not None:
                hints.append("tab to say no and why")
            hints.append("esc to stop" if question.call else "esc to cancel")
            return [
                *self._options(self.controls_height() <= height),
                fit([Span("  " + " · ".join(hints), "dim")], width),
            ], None
        if question.kind != "choice":
            hint = "what should it do instead?" if self._typing_reason and not self._editor.text else ""
            rows, caret = self._editor.draw(_PROMPT, width, max(1, height - 1), hint, question.secret)
            hint = (
                "enter to deny · esc to go back" if self._typing_reason else "enter to send · esc to cancel"
            )
            return [*rows, [Span(f"  {hint}", "dim")]], caret
        hint = "type to filter" if question.text is None else "or type your own answer"
        rows = self._menu.draw(
            width,
            max(1, min(LIST_ROWS + 1, height - 2)),
            len(question.options) < LIST_ROWS and not self._editor.text,
        ) or [[Span("  nothing matches", "dim")]]
        entry, (_, column) = self._editor.draw([Span("  ")], width, 1, "" if self._editor.text else hint)
        return [*rows, *entry, [Span("  ↑↓ · enter to choose · esc to cancel", "dim")]], (len(rows), column)
