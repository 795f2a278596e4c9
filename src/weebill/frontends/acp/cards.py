"""Tool calls as an editor's cards."""

import asyncio
import os
from typing import Any

from acp import schema
from msgspec import Struct

from weebill.core.messages import ToolCall, ToolResult
from weebill.core.views import Code, Diff, Plain, View
from weebill.formats.printable import shorten, visible
from weebill.frontends.acp import content
from weebill.frontends.acp.outbox import Outbox
from weebill.frontends.common import OUTPUT_TAIL, RESULT_TOKENS
from weebill.host import Host
from weebill.host.sizing import clip

_REDRAW_SECONDS = 0.2  # Each update replaces the whole card, so output is gathered for this long.
_KINDS = {"Glob": "search", "Grep": "search", "TodoWrite": "think", "Agent": "think"}
_KINDS |= {"EnterPlanMode": "switch_mode", "ExitPlanMode": "switch_mode"}


class ToolCard(Struct):
    """A tool call as the editor shows it."""

    id: str  # Our own: the protocol wants it unique, and some servers reuse a call's.
    kind: str
    path: str | None = None
    pinned: list[View] = []  # Stays in the card when the call ends, as a plan does.
    tail: str = ""
    redraw: asyncio.TimerHandle | None = None


class ToolCards:
    """Creates, updates and closes the cards of one session."""

    def __init__(self, host: Host, outbox: Outbox) -> None:
        self._host = host
        self._outbox = outbox
        self._root = host.paths.workspace
        self.names: dict[str, str] = {}  # Of child agents, by id.
        self._open: dict[tuple[str, str], ToolCard] = {}

    def add(
        self, title: str, kind: Any = "other", path: str | None = None, arguments: Any = None
    ) -> ToolCard:
        card = ToolCard(os.urandom(8).hex(), kind, path)
        self._outbox.put(
            schema.ToolCallStart(
                tool_call_id=card.id,
                title=visible(shorten(title)),
                kind=kind,
                status="pending",
                locations=[schema.ToolCallLocation(path=path)] if path else None,
                raw_input=arguments,
            )
        )
        return card

    def for_call(self, agent: str, call: ToolCall) -> ToolCard:
        """The call's card, which appears when it is first needed."""
        if (agent, call.id) not in self._open:
            title = call.name
            kind = "other"
            path = None
            if tool := self._host.agent.tools.get(call.name):
                title = tool.title(call.arguments)
                kind = _KINDS.get(tool.name, tool.kind)
                subject = call.arguments.get(tool.subject or "")
                if kind in ("read", "edit") and isinstance(subject, str):
                    path = str(self._host.paths.expand(subject))
            title = f"{self.names[agent]}: {title}" if agent in self.names else title
            self._open[agent, call.id] = self.add(title, kind, path, call.arguments)
        return self._open[agent, call.id]

    def only_open_card(self, agent: str) -> ToolCard | None:
        """The card of the one call that this agent is in, if there is just one."""
        cards = [card for (owner, _), card in self._open.items() if owner == agent]
        return cards[0] if len(cards) == 1 else None

    def update(self, card: ToolCard, views: list[View] | None = None, **fields: Any) -> None:
        body = None if views is None else content.card_content(views, self._root)
        self._outbox.put(schema.ToolCallProgress(tool_call_id=card.id, content=body, **fields))

    def output(self, agent: str, call_id: str, text: str) -> None:
        def redraw(card: ToolCard) -> None:
            card.redraw = None
            self.update(card, [Code(card.tail)])

        if card := self._open.get((agent, call_id)):
            card.tail = (card.tail + text)[-OUTPUT_TAIL:]
            card.redraw = card.redraw or asyncio.get_running_loop().call_later(_REDRAW_SECONDS, redraw, card)

    def end(self, agent: str, call: ToolCall, result: ToolResult) -> None:
        card = self.for_call(agent, call)
        del self._open[agent, call.id]
        if card.redraw:
            card.redraw.cancel()
        ok = result.status == "ok"
        view = result.view
        locations = None
        if view is None:
            # The editor can open a file that was read, so its lines are not sent again.
            short = ok and card.kind == "read" and result.summary
            view = Plain(result.summary) if short else Code(clip(result.text, RESULT_TOKENS))
        elif isinstance(view, Diff) and card.path:
            locations = [schema.ToolCallLocation(path=card.path, line=content.first_line(view))]
        self.update(card, [*card.pinned, view], status="completed" if ok else "failed", locations=locations)
