"""Events as plain lines on stderr, for the interfaces that have no screen of their own."""

import sys

from weebill.core import events
from weebill.core.messages import ToolResult
from weebill.formats.printable import printable, shorten


def print_line(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def report_event(event: events.Event, tools: bool) -> None:
    """Say what a person watching must know: problems always, and each tool call if `tools`."""
    match event:
        case events.Notice(text=text):
            print_line(f"weebill: {text}")
        case events.Retrying():
            print_line(
                f"weebill: {event.reason} Retry {event.attempt} of {event.attempts} in {event.delay:.1f} s."
            )
        case events.ToolEnded(result=result) if tools or result.status == "denied":
            print_line(f"- {shorten(result.title)} {_outcome(result)}".rstrip())
        case events.TurnEnded(result=result) if event.agent == events.MAIN and result.error:
            print_line(f"weebill: {result.error}")


def _outcome(result: ToolResult) -> str:
    """A failure's text says why, unless its summary does, as in "exit code 1: FAILED test_total"."""
    if result.status == "ok":
        return result.summary
    return shorten(result.summary if ": " in result.summary else result.text, 400)
