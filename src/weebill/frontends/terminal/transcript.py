"""The conversation: finished lines for the scrollback, and the reply and calls that are in progress."""

import re
from collections import deque
from itertools import groupby

from weebill.core import events
from weebill.core.messages import Image, Message, Text, ToolResult
from weebill.core.views import Diff, Line, Plain, Span, Styled, View
from weebill.formats.printable import one_line
from weebill.frontends.common import OUTPUT_TAIL, turn_end_notice
from weebill.frontends.terminal import markdown, views
from weebill.frontends.terminal.cells import clean, count, fit, highlight_row, paragraphs, size
from weebill.frontends.terminal.renderer import Renderer
from weebill.host import Host
from weebill.host.shown import among_messages

PROMPT_ROWS = 12  # Of the user's message.
VIEW_ROWS = 40  # Of a tool's diff.
TAIL_ROWS = 4  # Of a command's output.
REPLAYED_TURNS, REPLAYED_MESSAGES = 3, 40
_MARKS = {"ok": Span(" ✓", "good"), "error": Span(" ✗", "bad")}
_OUTCOMES = {"denied": "denied", "not_started": "not run", "interrupted": "interrupted"}
_NOTICES = {"info": ("· ", "dim"), "warning": ("! ", "warn"), "error": ("✗ ", "bad")}


def indented(lines: list[Line]) -> list[Line]:
    return [[Span("  "), *line] for line in lines]


class Transcript:
    """Turns the main agent's events into lines, which `take` hands over for printing."""

    def __init__(self, host: Host, renderer: Renderer) -> None:
        self._host, self._renderer = host, renderer
        self._lines: list[Line] = []
        self._last_kind = ""  # Neighbours of one kind, other than "block", get no blank line between them.
        self._stream: markdown.Stream | None = None
        self._streaming = ""  # "text" or "thinking".
        self._deltas: list[str] = []
        self._text_streamed = False  # Whether any of this reply's text has been streamed.
        self.running: dict[str, tuple[str, str]] = {}  # Each call's title and the end of its output.
        self._results: deque[ToolResult] = deque(maxlen=20)  # For `expand_last_result`.
        self.already_printed: list[View] = []  # What a question has printed, so that its result need not.
        self.prompt_echoed = False  # The next prompt was typed here, and is on the screen already.

    @property
    def width(self) -> int:
        return self._renderer.width

    def take(self) -> list[Line]:
        """The lines finished since the last time."""
        self._render_deltas()
        lines = self._lines
        self._lines = []
        return lines

    def add(self, lines: list[Line], kind: str = "block") -> None:
        if lines:
            self._render_deltas()
            continues = kind == self._last_kind and kind != "block"
            if self._last_kind and not continues:
                self._lines.append([])
            self._lines += lines
            self._last_kind = kind

    def notice(self, text: str, level: str = "info") -> None:
        mark, style = _NOTICES[level]
        self.add(paragraphs(text, style, self.width, [Span(mark, style)]), "notice")

    def prompt(self, text: str, attached: str = "") -> None:
        shown = clean(text[: PROMPT_ROWS * self.width * 2]).strip()
        rows = paragraphs(shown, "bold exact", self.width - 1, [Span("› ", "accent bold")])
        if len(rows) > PROMPT_ROWS:
            whole = f"{count(text.count(chr(10)) + 1, 'line')}, {count(len(text), 'character')}"
            rows = [*rows[: PROMPT_ROWS - 1], [Span(f"  … {whole} in all", "dim")]]
        if attached:
            rows.append([Span(f"  {attached}", "dim")])
        if self._renderer.theme.shows_backgrounds:
            rows = [highlight_row(row, "band") for row in rows]
        self.add(rows)

    def show(self, shown: list[View]) -> None:
        for _, group in groupby(shown, lambda view: isinstance(view, Plain | Styled) or id(view)):
            rows: list[Line] = []  # Neighbouring lines of text are one block.
            for view in group:
                if isinstance(view, Diff):
                    rows += paragraphs(view.path, "bold", self.width)
                rows += views.draw(view, self.width, self._renderer.theme.shows_backgrounds)
            self.add(rows)

    def on(self, event: events.Event) -> None:
        """Take an event of the main agent."""
        match event:
            case events.TextDelta(text=text):
                self._add_delta("text", text)
                self._text_streamed = self._text_streamed or bool(text.strip())
            case events.ThinkingDelta(text=text):
                self._add_delta("thinking", text)
            case events.CallDelta():
                self.end_stream()
            case events.RequestStarted() | events.Retrying():
                self.end_stream()
                if self._text_streamed:
                    self.notice("That reply broke off, and starts over.")
                self._text_streamed = False
            case events.MessageAdded(message=message):
                self._add_message(message)
            case events.ToolStarted(call=call, title=title):
                self.running[call.id] = title, ""
            case events.ToolOutput(call_id=call_id, text=text) if call_id in self.running:
                title, tail = self.running[call_id]
                self.running[call_id] = title, (tail + text[-OUTPUT_TAIL:])[-OUTPUT_TAIL:]
            case events.ToolEnded(call=call, result=result):
                self.running.pop(call.id, None)
                self._add_result(result)
            case events.TurnEnded(result=result):
                self.end_stream()
                self._text_streamed = False
                self.running.clear()
                self.already_printed = []
                if notice := turn_end_notice(result, "Interrupted."):
                    self.notice(*notice)

    def _add_delta(self, kind: str, text: str) -> None:
        if kind != self._streaming:
            self.end_stream()
            self._stream = markdown.Stream(self.width, "dim italic" if kind == "thinking" else "")
            self._streaming = kind
        self._deltas.append(text)  # Rendered once a frame, however small the pieces are.

    def _render_deltas(self) -> None:
        if self._stream and self._deltas:
            text = "".join(self._deltas)
            self._deltas = []
            self._stream.width = self.width
            self.add(self._stream.feed(text), self._streaming)

    def end_stream(self) -> None:
        self._render_deltas()
        if self._stream:
            self.add(self._stream.close(), self._streaming)
            if self._last_kind == self._streaming:
                self._last_kind = "block"
        self._stream = None
        self._streaming = ""

    def _add_message(self, message: Message) -> None:
        if message.role == "assistant":
            self.end_stream()
            if not self._text_streamed:
                self.add(markdown.render(message.text, self.width))
            self._text_streamed = False
        elif message.role == "user" and message.text:
            if not self.prompt_echoed:
                self.prompt(message.text)
            self.prompt_echoed = False
            files = sum(isinstance(block, Text) and block.topic == "mention" for block in message.content)
            images = sum(isinstance(block, Image) for block in message.content)
            if files or images:
                self._lines.append([Span(f"  {count(max(files, images), 'attachment')}", "dim")])

    def _call_line(self, title: str, ending: Line) -> Line:
        name, bracket, subject = one_line(title).partition("(")
        line = [Span("↳ ", "dim"), Span(name, "bold"), Span(bracket + subject, "exact")]
        ending = fit(ending, max(self.width // 2, self.width - size(line)))
        return fit(line, self.width - size(ending)) + ending

    def _headline(self, result: ToolResult) -> Line:
        mark = _MARKS.get(result.status) or Span(f" ✗ {_OUTCOMES[result.status]}", "warn")
        summary = [Span(f" {one_line(result.summary)}", "dim")] if result.summary else []
        return self._call_line(result.title or result.name, [mark, *summary])

    def _add_result(self, result: ToolResult) -> None:
        self._results.append(result)
        tool = self._host.agent.tools.get(result.name)
        rows: list[Line] = []
        if result.view and result.view in self.already_printed:
            self.already_printed = []
        elif result.view:
            rows = views.draw(result.view, self.width - 2, self._renderer.theme.shows_backgrounds)
            if len(rows) > VIEW_ROWS + 1:
                rows = [*rows[:VIEW_ROWS], self._more_line(len(rows) - VIEW_ROWS)]
        elif tool and tool.kind == "execute" and result.status in _MARKS:
            summary = result.summary.capitalize()  # What the headline has, such as an exit code.
            output = result.text.removesuffix(summary)
            if summary:
                output = output.removeprefix(f"{summary}.")
            rows = self._tail(output)
            if (hidden := output.strip().count("\n") + 1 - len(rows)) > 0 and rows:
                rows.insert(0, self._more_line(hidden))
        elif result.status != "ok" and result.status != "interrupted":
            rows = paragraphs(result.text[:2000].strip().removeprefix("Not run: "), "dim", self.width - 2)
            if len(rows) > TAIL_ROWS:
                rows = [*rows[: TAIL_ROWS - 1], self._more_line(len(rows) - TAIL_ROWS + 1)]
        self.add([self._headline(result), *indented(rows)], "call")
        self._last_kind = "block" if rows else "call"

    def _more_line(self, hidden: int) -> Line:
        return fit([Span(f"… {count(hidden, 'more line')} (ctrl+o)", "dim")], self.width - 2)

    def _tail(self, output: str) -> list[Line]:
        # A progress bar rewrites its line, so only what follows the last carriage return counts.
        texts = output[-OUTPUT_TAIL:].rstrip().lstrip("\n").split("\n")[-TAIL_ROWS:] if output.strip() else []
        texts = [re.split(r"\r+(?=[^\r])", text)[-1] for text in texts]
        return [fit([Span(clean(text), "dim exact")], self.width - 2) for text in texts]

    def expand_last_result(self) -> None:
        """Print the newest call's result whole; the next time, the one before it."""
        if not self._results:
            return self.notice("There is no more tool output to show.")
        result = self._results.pop()
        view = result.view or Plain(result.text)
        title = paragraphs(result.title or result.name, "bold", self.width, [Span("↳ ", "dim")])
        self.add(title + views.draw(view, self.width, self._renderer.theme.shows_backgrounds))

    def replay(self) -> None:
        """Show how the session that was just opened ends."""
        past = among_messages(self._host.agent.session)
        prompts = [n for n, m in enumerate(past) if isinstance(m, Message) and m.role == "user" and m.text]
        start = max(prompts[-REPLAYED_TURNS:][0] if prompts else 0, len(past) - REPLAYED_MESSAGES)
        if len(prompts) > REPLAYED_TURNS or (prompts and start > prompts[0]):
            earlier = sum(isinstance(each, Message) for each in past[:start])
            self.notice(f"{count(earlier, 'earlier message')}: /transcript shows them.")
        self.prompt_echoed = False
        self._results.clear()
        for each in past[start:]:
            if isinstance(each, Message):
                self._add_message(each)
                for result in each.results:
                    self._add_result(result)
            elif isinstance(each, events.Notice):
                self.notice(each.text, each.level)
            else:
                self.on(each)

    def live_rows(self, spinner: str, height: int) -> list[Line]:
        """The unfinished reply and the running calls. If rows are short, output is dropped before titles."""
        rows = self._stream.preview() if self._stream else []
        if rows and self._last_kind != self._streaming:
            rows.insert(0, [])
        if self.running and (rows or self._last_kind != "call"):
            rows.append([])
        spare = height - len(rows) - len(self.running)
        for title, output in self.running.values():
            tail = self._tail(output)[-spare:] if spare > 0 else []
            rows += [self._call_line(title, [Span(f" {spinner}", "accent")]), *indented(tail)]
            spare -= len(tail)
        return rows[-height:] if height > 0 else []
