"""What a model is doing just now, in the words that every interface shows."""

from weebill.core import events
from weebill.formats.printable import printable

PREVIEW_LINES = 3


def written_tail(event: events.Event, before: str) -> str:
    """The end of the text that the model is writing into a call, such as a file, after this event."""
    if isinstance(event, events.CallDelta):
        return event.tail
    return before if isinstance(event, events.Notice | events.StatusChanged) else ""


def last_lines(tail: str) -> list[str]:
    """What interfaces show of it."""
    return printable(tail).rstrip().split("\n")[-PREVIEW_LINES:] if tail.strip() else []


def activity(event: events.Event, before: str) -> str:
    """What an agent's model is doing after this event, in a few words. Empty between requests."""
    match event:
        case events.RequestStarted():
            return "Waiting for the model"
        case events.ThinkingDelta():
            return "Thinking"
        case events.TextDelta():
            return "Writing"
        case events.CallDelta(name=name, size=size, path=path, lines=lines):
            amounts = [f"{lines:,} lines"] if lines > 1 else []
            if size >= 1000:
                amounts.append(f"{size / 1000:.1f} kB")
            label = f"Preparing {name[:64]} {printable(path[-40:])}".rstrip()
            return f"{label} ({', '.join(amounts)})" if amounts else label
        case events.Retrying():
            return f"{event.reason} Retry {event.attempt} of {event.attempts} after {event.delay:.0f} s"
        case events.MessageAdded() | events.TurnEnded():
            return ""
    return before
