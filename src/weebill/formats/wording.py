"""Counts, lists and quoted code in messages."""

import re
from collections.abc import Iterable


def count(number: int, noun: str, plural: str = "") -> str:
    """As in "1 line" and "2,000 lines"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def listed(words: Iterable[str], most: int = 8) -> str:
    """As in "a, b and 3 more"."""
    words = list(words)
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def backticks(text: str, least: int = 3) -> str:
    """Enough backticks that none in the text can close them."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
