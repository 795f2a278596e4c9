"""Unified diffs, in time that grows no faster than the text."""

from collections.abc import Iterator

from weebill.formats.sequence_matcher import LinearMatcher, common_ends

CONTEXT = 3
MAX_PATCH = 1_000_000


def split_lines(text: str) -> list[str]:
    """Lines without their ends. Unlike `splitlines`, it leaves form feeds and U+2028 alone."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def unified(old: str, new: str, limit: int = MAX_PATCH) -> str:
    """Hunks from the first "@@" line on, in about `limit` characters at most."""
    return shortened("".join(line + "\n" for line in _hunks(split_lines(old), split_lines(new))), limit)


def shortened(patch: str, limit: int) -> str:
    """Long lines are cut first, so that one does not crowd out the rest."""
    if len(patch) <= limit:
        return patch
    width = limit // 4
    lines = patch.split("\n", limit)[:limit]
    patch = "\n".join(line if len(line) <= width else line[:width] + " [line cut]" for line in lines)
    if len(patch) <= limit:
        return patch
    return patch[: patch.rfind("\n", 0, limit) + 1] + "\\ The rest of the diff is left out.\n"


def counts(patch: str) -> tuple[int, int]:
    """Lines added and removed."""
    return patch.count("\n+"), patch.count("\n-")


def _hunks(a: list[str], b: list[str]) -> Iterator[str]:
    head, tail = common_ends(a, b)
    head, tail = max(0, head - CONTEXT), max(0, tail - CONTEXT)
    a, b = a[head : len(a) - tail], b[head : len(b) - tail]
    for group in LinearMatcher(a, b).get_grouped_opcodes(CONTEXT):
        (_, i, _, j, _), (_, _, k, _, m) = group[0], group[-1]
        yield f"@@ -{head + i + (k > i)},{k - i} +{head + j + (m > j)},{m - j} @@"
        for kind, i1, i2, j1, j2 in group:
            yield from ((" " if kind == "equal" else "-") + line for line in a[i1:i2])
            if kind != "equal":
                yield from ("+" + line for line in b[j1:j2])
