"""Counts and lists in messages."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    """As in "1 line" and "2,000 lines"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(words: Iterable[str], most: int = 8) -> str:
    """As in "a, b and 3 more"."""
    words = list(words)
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")
