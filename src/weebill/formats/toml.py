"""TOML, within a limit that the library lacks."""

import re
import tomllib
from typing import Any

MAX_KEY_PARTS = 500  # For a dotted key, tomllib takes time and memory by the square of its length.


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError, or RecursionError for deep nesting."""
    if any(key.count(".") >= MAX_KEY_PARTS for key in re.findall(r"(?m)^[^=,\n]*", text)):
        raise ValueError(f"it has a key of over {MAX_KEY_PARTS} parts")
    return tomllib.loads(text)
