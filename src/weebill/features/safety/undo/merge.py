"""Taking one edit out of a text that has been edited since."""

from typing import NamedTuple

from weebill.formats.sequence_matcher import LinearMatcher, common_ends


class _Edit(NamedTuple):
    """These lines of the base give way to others."""

    start: int
    end: int
    lines: list[str]

    @property
    def line_for_line(self) -> bool:
        return self.end - self.start == len(self.lines) and self.lines[-1].endswith(("\n", "\r"))


def merge(base: bytes, one: bytes, other: bytes) -> bytes | None:
    """Both sets of edits to `base`. None if they collide, or this is not text."""
    if any(b"\0" in text for text in (base, one, other)):
        return None
    lines = _lines(base)
    merged: list[str] = []
    previous: _Edit | None = None
    for edit in sorted(_edits(lines, _lines(one)) + _edits(lines, _lines(other))):
        if edit == previous:
            continue
        if previous and _collide(previous, edit):
            return None
        merged += lines[previous.end if previous else 0 : edit.start] + edit.lines
        previous = edit
    merged += lines[previous.end if previous else 0 :]
    return "".join(merged).encode("latin-1")


def _collide(first: _Edit, second: _Edit) -> bool:
    if second.start != first.end:
        return second.start < first.end
    # Edits that touch have no certain order, except for lines inserted beside ones that were only altered.
    if first.start == first.end:
        return not second.line_for_line
    return not (second.start == second.end and first.line_for_line)


def _lines(data: bytes) -> list[str]:
    return [line.decode("latin-1") for line in data.splitlines(keepends=True)]


def _edits(old: list[str], new: list[str]) -> list[_Edit]:
    head, tail = common_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    codes = LinearMatcher(old, new).get_opcodes()
    return [_Edit(head + i, head + j, new[k:m]) for tag, i, j, k, m in codes if tag != "equal"]
