"""TOML, within a limit that the library lacks."""

import re
import tomllib
from typing import Any

MAX_KEY_PARTS = 500  # For a dotted key, tomllib takes time and memory by the square of its length.
# An unclosed string matches too, so that no text is searched twice.
_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]+|\\.|"(?!""))*"{0,5}'
    r"|'''(?:[^']+|'(?!''))*'{0,5}"
    r'|"(?:[^"\\\n]+|\\.)*"?'
    r"|'[^'\n]*'?"
    r"|#[^\n]*",
    re.DOTALL,
)


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, or RecursionError for deep nesting."""
    keys_and_values = re.split(r"[=,\n]", _STRING_OR_COMMENT.sub("", text))
    if any(piece.count(".") >= MAX_KEY_PARTS for piece in keys_and_values):
        raise ValueError(f"it has a key of over {MAX_KEY_PARTS} parts")
    return tomllib.loads(text)
