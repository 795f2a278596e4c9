"""The status bar, and the line that says what the agent is doing."""

import time

from weebill.core import events
from weebill.core.messages import Message
from weebill.core.views import Line, Span
from weebill.formats.printable import one_line
from weebill.frontends.terminal.cells import clean_line, count, fit, size
from weebill.frontends.terminal.theme import SPINNER
from weebill.host import Host
from weebill.host.activity import activity, last_lines, written_tail
from weebill.host.status import session_cost

SPINNER_SECONDS = 0.1  # Seconds between the spinner's frames.
_MODES = {"default": "dim", "accept-edits": "good bold", "plan": "accent bold", "auto": "good bold"}
_DOT = Span(" · ", "dim")


def duration(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def _context(host: Host) -> Line:
    context = host.status.context()
    if not context or not context.limit:
        return []
    percent = 100 * context.used // context.limit
    if percent < 75:
        style = "good"
    elif percent < 92:
        style = "warn"
    else:
        style = "bad"
    return [Span("ctx ", "dim"), Span(f"{percent}%", style)]


def _cost(host: Host) -> str:
    cost = session_cost(host.agent.session)
    amount = f"${cost.dollars:.3f}" if 0.001 <= cost.dollars < 0.1 else f"${cost.dollars:.2f}"
    if cost.complete:
        return amount
    return f"{amount}+?" if cost.dollars else "$?"


def _counts(host: Host) -> list[Line]:
    counts: list[Line] = []
    if servers := [s.status for s in host.status.mcp_servers() if s.status != "disabled"]:
        connected = servers.count("connected")
        style = "warn" if {"failed", "needs-auth"} & set(servers) else "dim"
        counts.append(
            [
                Span(
                    f"{connected} MCP" if connected == len(servers) else f"{connected}/{len(servers)} MCP",
                    style,
                )
            ]
        )
    for found, noun in ((host.status.skills(), "skill"), (host.status.agent_types(), "agent")):
        if found:
            counts.append([Span(count(len(found), noun), "dim")])
    return counts


class StatusBar:
    """The row below the input: model, mode, context use, cost, and the segments that features add."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._cached_count: tuple[Message | None, int, int] = (None, 0, 0)

    def _count_messages(self) -> int:
        """Prompts and replies. Counted only when they change, so that a key costs the same in any session."""
        messages = self._host.agent.session.messages
        last, total, message_count = self._cached_count
        if total != len(messages) or (messages and last is not messages[-1]):
            message_count = sum(message.role == "assistant" or bool(message.text) for message in messages)
            self._cached_count = messages[-1] if messages else None, len(messages), message_count
        return message_count

    def draw(self, segments: list[Line], width: int) -> list[Line]:
        """One row, or two where it is narrow. What does not fit in those is left out, from the end."""
        host = self._host
        policy = host.agent.granted
        model = one_line(host.agent.provider.model) or "no model"
        parts = [[Span(model, "dim")], [Span(policy.mode, _MODES[policy.mode])]]
        if policy.auto_approve:
            parts.append([Span("auto-approve", "warn")])
        parts += [
            _context(host),
            [Span(_cost(host), "dim")],
            [Span(count(self._count_messages(), "msg"), "dim")],
        ]
        rows: list[Line] = []
        for part in filter(size, [*parts, *map(clean_line, segments), *_counts(host)]):
            if rows and size(rows[-1]) + 3 + size(part) <= width:
                rows[-1] += [_DOT, *part]
            elif len(rows) < 2:
                rows.append(fit([Span("  "), *part], width))
        return rows


class ActivityLine:
    """The spinner's line: what the model is doing and for how long, or the countdown to a retry."""

    def __init__(self) -> None:
        self.began: float | None = None
        self._label = self._tail = ""
        self._retry: tuple[events.Retrying, float] | None = None

    @property
    def spinner(self) -> str:
        return SPINNER[int(time.monotonic() / SPINNER_SECONDS) % len(SPINNER)]

    def set_busy(self, busy: bool) -> None:
        self.began = (self.began or time.monotonic()) if busy else None
        self._label = self._tail = ""
        self._retry = None

    def on(self, event: events.Event) -> None:
        before = self._label
        self._label = activity(event, self._label)
        self._tail = written_tail(event, self._tail)
        if isinstance(event, events.Retrying):
            self._retry = event, time.monotonic() + event.delay
        elif self._label != before:
            self._retry = None

    def draw(self, width: int, command_runs: bool = False) -> list[Line]:
        if self.began is None:
            return []
        now = time.monotonic()
        label = Span(one_line(self._label) or "Working")
        below = [
            fit([Span(f"  │ {line.expandtabs(4)}", "dim exact")], width) for line in last_lines(self._tail)
        ]
        if self._retry:
            retry, due = self._retry
            wait = f" in {duration(due - now + 0.99)}" if due > now else ""
            label = Span(f"Retry {retry.attempt} of {retry.attempts}{wait}", "warn")
            below = [[Span(f"  {one_line(retry.reason)}", "dim")]]
        line = [Span(f"{self.spinner} ", "accent"), label, _DOT, Span(duration(now - self.began), "dim")]
        hinted = [*line, _DOT, Span("esc to stop", "dim")]
        if command_runs and size(both := [*hinted, _DOT, Span("ctrl+b to background", "dim")]) <= width:
            hinted = both
        return [hinted if size(hinted) <= width else line, *below]
