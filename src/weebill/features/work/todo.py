"""The model's task list, kept in the session and shown above the input."""

from typing import Annotated, Literal

import msgspec

from weebill.core.errors import ConfigError
from weebill.core.events import Todo, TodosChanged
from weebill.core.messages import ToolResult
from weebill.core.tool import ToolContext
from weebill.core.views import Line, Plain, Span, Table, View
from weebill.formats.printable import one_line
from weebill.host import Host, Invocation, Reply

MAX_TODOS = 100
MAX_CHARACTERS = 500
PANEL_LINES = 6
_MARKS_AND_STYLES = {"pending": ("☐", ""), "in_progress": ("▸", "bold accent"), "completed": ("✓", "dim")}


class _TodoArgument(msgspec.Struct):
    """A Todo as the model gives it, with the limits that are checked."""

    content: Annotated[str, msgspec.Meta(pattern=r"\S", max_length=MAX_CHARACTERS)]
    status: Literal["pending", "in_progress", "completed"]


def setup(host: Host) -> None:
    def current() -> list[Todo]:
        return msgspec.convert(host.agent.session.state.get("todos") or [], list[Todo])

    @host.tool(read_only=True, parallel=lambda arguments: False, offered=lambda agent: not agent.parent)
    async def TodoWrite(
        ctx: ToolContext, todos: Annotated[list[_TodoArgument], msgspec.Meta(max_length=MAX_TODOS)]
    ) -> ToolResult:
        """Replace your task list, which the user sees. For work of 3+ steps; update it as you go."""
        items = [Todo(one_line(todo.content), todo.status) for todo in todos]
        ctx.agent.session.set("todos", msgspec.to_builtins(items))
        if not ctx.agent.parent:
            host.bus.emit(TodosChanged(items))
        result = ToolResult(f"Saved: {_progress(items)}.", summary=_progress(items))
        # A finished list leaves the panel, so the result shows it.
        if items and all(item.status == "completed" for item in items):
            result.view = Table([""], [[_span(item).text] for item in items])
        return result

    @host.command(
        "todo", "Show the task list", hint="[clear]", aliases=("todos",), anytime=True, choices=("clear",)
    )
    async def todo(invocation: Invocation) -> Reply:
        if (word := invocation.text.strip().lower()) not in ("", "clear"):
            raise ConfigError("/todo shows the list, and /todo clear empties it. Ask the model to change it.")
        if word and current():
            host.agent.session.set("todos", [])
            host.bus.emit(TodosChanged([]))
        if not (items := current()):
            return Reply([Plain("The task list is empty.")], [])
        views: list[View] = [Plain(span.text, span.style) for span in map(_span, items)]
        return Reply([*views, Plain(_progress(items), "dim")], msgspec.to_builtins(items))

    def panel(width: int) -> list[Line]:
        items = current()
        unfinished = [index for index, item in enumerate(items) if item.status != "completed"]
        if not unfinished:
            return []
        active = next((index for index in unfinished if items[index].status == "in_progress"), unfinished[0])
        start = max(0, min(active - 1, len(items) - PANEL_LINES))
        spans = [_span(item) for item in items[start : start + PANEL_LINES]]
        if len(items) > PANEL_LINES:
            spans.append(Span(f"{_progress(items)}; /todo shows all", "dim"))
        return [
            [s if len(s.text) <= width else Span(s.text[: max(width - 3, 0)] + "...", s.style)] for s in spans
        ]

    host.ui.panels["todos"] = panel
    host.status.todos = current


def _span(item: Todo) -> Span:
    mark, style = _MARKS_AND_STYLES[item.status]
    return Span(f"{mark} {item.content}", style)


def _progress(items: list[Todo]) -> str:
    return f"{sum(item.status == 'completed' for item in items)} of {len(items)} done"
