"""Making outside text safe to print."""

import re

_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
_CONTROLS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """The text without escape codes and control characters, but for newlines and tabs.

    Half a character becomes "?", as in the session log: dropped, it would turn a file name into another.
    """
    if text.isprintable():  # Most is, and a start need not compile the patterns.
        return text
    return re.sub(_CONTROLS, "", re.sub(_ESCAPES, "", text.encode(errors="replace").decode()))


def visible(text: str) -> str:
    """The text with its control characters spelled out, for where the user must see all of it."""
    if text.isprintable():
        return text
    return re.sub(_CONTROLS, lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, limit: int = 1000) -> str:
    """Its first `limit` characters, printable and on one line."""
    return " ".join(printable(text[:limit]).split())


def shorten(text: str, width: int = 200) -> str:
    """The text on one line of at most `width` characters, with dots where it was cut."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else line[: width - 3] + "..."
