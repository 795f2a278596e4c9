"""A linear-time replacement for difflib.SequenceMatcher."""

import difflib
from collections.abc import Iterable, Iterator

SHORT = 200  # Items that difflib gets at once. On thousands of them it can take minutes.
Run = tuple[int, int, int]  # Where equal items start in the old list and in the new, and how many they are.


class LinearMatcher(difflib.SequenceMatcher[str]):
    """Difflib's opcodes and hunks, for lists of any length."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        runs: list[Run] = []
        for i, j, size in _runs(self._old, self._new, 3):
            if runs and (i - runs[-1][2], j - runs[-1][2]) == runs[-1][:2]:
                i, j, before = runs.pop()
                size += before
            runs.append((i, j, size))
        return [difflib.Match(*run) for run in (*runs, (len(self._old), len(self._new), 0))]


def common_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """How many items both lists begin with, and how many of the rest both end with."""
    shorter = min(len(old), len(new))
    head = next((i for i in range(shorter) if old[i] != new[i]), shorter)
    return head, next((i for i in range(shorter - head) if old[-1 - i] != new[-1 - i]), shorter - head)


def _runs(a: list[str], b: list[str], anchor: int) -> Iterator[Run]:
    """Walk both lists. Where they part, go on from the nearest place with `anchor` equal items in a row."""
    i = j = 0
    while i < len(a) and j < len(b):
        size, most = 0, min(len(a) - i, len(b) - j)
        while size < most and a[i + size] == b[j + size]:
            size += 1
        if size:
            yield i, j, size
        i, j = i + size, j + size
        k, m = _meeting(a, b, i, j, anchor)
        if anchor > 1 and k > i and m > j:  # What lies between gets a closer look.
            if max(k - i, m - j) <= SHORT:
                matcher = difflib.SequenceMatcher(None, a[i:k], b[j:m])
                inner: Iterable[Run] = matcher.get_matching_blocks()[:-1]
            else:
                inner = _runs(a[i:k], b[j:m], 1)
            yield from ((i + x, j + y, length) for x, y, length in inner)
        i, j = k, m


def _meeting(a: list[str], b: list[str], i: int, j: int, anchor: int) -> tuple[int, int]:
    in_a: dict[tuple[str, ...], int] = {}
    in_b: dict[tuple[str, ...], int] = {}
    for step in range(max(len(a) - i, len(b) - j)):
        ours, theirs = tuple(a[i + step : i + step + anchor]), tuple(b[j + step : j + step + anchor])
        in_a.setdefault(ours, i + step)
        in_b.setdefault(theirs, j + step)
        if ours and ours in in_b:
            return i + step, in_b[ours]
        if theirs and theirs in in_a:
            return in_a[theirs], j + step
    return len(a), len(b)
