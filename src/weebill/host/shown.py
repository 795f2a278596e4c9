"""Keeps in the session what the user saw beside the messages, so that it can be drawn again.

Each is stored as the event that showed it, in a state entry, which every release can read past.
"""

from collections.abc import Callable

import msgspec

from weebill.core.agent import Agent
from weebill.core.entries import Entry, MessageEntry, ReplacementEntry, StateEntry
from weebill.core.events import MAIN, Event, Notice, Result, ToolEnded, TurnEnded, TurnStarted
from weebill.core.messages import Message, ToolCall, ToolResult
from weebill.core.session import Session
from weebill.host.sizing import clip

KEY = "shown"
OUTPUT_TOKENS = 4000  # Kept of a `!command`'s output.
TITLE_CHARACTERS = 300  # Kept of the title of a sub-agent's call.


def record(main: Agent, is_busy: Callable[[], bool]) -> None:
    """Call after the features have subscribed: at a turn's end they may add a line, or correct its result."""
    in_turn = False

    def on_event(event: Event) -> None:
        nonlocal in_turn
        if isinstance(event, TurnStarted | TurnEnded) and event.agent == MAIN:
            in_turn = isinstance(event, TurnStarted)
        if kept := _worth_keeping(event, in_turn, is_busy()):
            main.session.append(StateEntry(KEY, msgspec.to_builtins(kept)))

    main.bus.subscribe(on_event)


def recall(entry: Entry) -> Event | None:
    """The event that this entry holds, if it holds one that this release knows."""
    if not isinstance(entry, StateEntry) or entry.key != KEY:
        return None
    try:
        event: Event = msgspec.convert(entry.value, Notice | ToolEnded | TurnEnded | TurnStarted)
    except msgspec.ValidationError:
        return None
    return event


def among_messages(session: Session) -> list[Message | Event]:
    """The messages that the model still sees, with the main agent's kept events between them."""
    if KEY not in session.state:
        return list(session.messages)
    found: list[Message | Event] = []
    for entry in session.history():
        if isinstance(entry, ReplacementEntry):
            found = list(entry.messages)
        elif isinstance(entry, MessageEntry):
            found.append(entry.message)
        elif (event := recall(entry)) and event.agent == MAIN:
            found.append(event)
    return found


def _worth_keeping(event: Event, in_turn: bool, busy: bool) -> Event | None:
    """As much of the event as drawing it needs, unless the messages tell it already."""
    of_child = event.agent != MAIN
    match event:
        case TurnStarted(call_id=str()) if of_child:
            return event
        case ToolEnded(call=call, result=result) if of_child or not in_turn:  # The latter is a `!command`.
            kept = ToolResult("", result.status, call_id=call.id, title=result.title[:TITLE_CHARACTERS])
            if not of_child:
                kept.text = clip(result.text, OUTPUT_TOKENS)
                kept.title, kept.summary = result.title, result.summary
            return ToolEnded(ToolCall(call.id, call.name, {}), kept, agent=event.agent)
        case TurnEnded(result=result) if not of_child and result.outcome != "done":
            return TurnEnded(Result(result.outcome, error=result.error, remedies=result.remedies))
        # One from the start-up would come again at each resume.
        case Notice(level=level) if in_turn or (busy and level == "error"):
            return event
    return None
