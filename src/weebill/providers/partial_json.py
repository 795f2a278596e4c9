"""Reading JSON that is still arriving, to follow it. What runs is parsed once it is whole."""

import json
import re

from weebill.core.events import CallDelta

# Whole characters only: the first half of a surrogate pair waits for the second.
_CHARACTERS = re.compile(
    r'(?>(?:[^"\\]+|\\["\\/bfnrt]|\\u[dD][89abAB]\w\w\\u[0-9a-fA-F]{4}|\\u(?![dD][89abAB])[0-9a-fA-F]{4})*)'
)
LONGEST_ESCAPE = 12
TAIL_CHARACTERS = 400
PATH_KEYS = ("file_path", "path")


def decode_string(text: str) -> tuple[str, str]:
    """The start of a JSON string's inside, as far as it is whole, and the rest."""
    whole = _CHARACTERS.match(text)
    assert whole
    try:
        return json.loads(f'"{whole[0]}"', strict=False), text[whole.end() :]
    except ValueError:
        return "", text


class CallPreview:
    """Follows a call's arguments, for the file that they name and the text that is being written."""

    def __init__(self) -> None:
        self.path = ""
        self.lines = 0
        self.tail = ""
        self._string: str | None = None  # The end of the string that is open.
        self._previous = ""  # The string before it, which is its key if it is a value.
        self._pending = ""  # Part of an escape.

    def add(self, piece: str) -> None:
        text = self._pending + piece
        while text:
            if self._string is None:
                _, quote, text = text.partition('"')
                if not quote:
                    break
                self._string = ""
            decoded, text = decode_string(text)
            self.lines += decoded.count("\n")
            self._string = (self._string + decoded)[-TAIL_CHARACTERS:]
            if "\n" in self._string:
                self.tail = self._string
            if not text.startswith('"'):
                break
            if self._previous in PATH_KEYS and not self.path:
                self.path = self._string
            self._previous, self._string, text = self._string, None, text[1:]
        self._pending = text if len(text) < LONGEST_ESCAPE else ""  # Anything longer is no valid JSON.

    @property
    def in_string(self) -> bool:
        return self._string is not None

    def event(self, name: str, size: int) -> CallDelta:
        return CallDelta(name, size, self.path, self.lines, self.tail)
