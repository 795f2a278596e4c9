"""What Grep and Glob need of ripgrep, as a script for where it is missing.

It reads a query as JSON and prints what ripgrep would. It is a process, because nothing else can stop
a regular expression that backtracks without end.
"""

import bisect
import io
import json
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, cast

from weebill.formats.file_walk import walk
from weebill.formats.globs import GlobSet, search_globs

Search = Callable[[str], re.Match[str] | None]
_CLASSES = {  # Ripgrep keeps these to ASCII.
    "alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": r" \t", "cntrl": r"\x00-\x1f\x7f", "digit": "0-9",
    "graph": "!-~", "lower": "a-z", "print": " -~", "punct": r"!-/:-@\[-`{-~", "space": r" \t\n\r\f\v",
    "upper": "A-Z", "word": "0-9A-Za-z_",
}  # fmt: skip
_NEVER = r"\r\udc80-\udcff"  # No class of ripgrep's takes a carriage return, or a byte that is not UTF-8.
_SPELLINGS = {
    ".": f"[^{_NEVER}]", r"\S": rf"[^\s{_NEVER}]", r"\W": rf"[^\w{_NEVER}]", r"\D": rf"[^\d{_NEVER}]",
    r"\<": r"\m", r"\>": r"\M", r"\b{start}": r"\m", r"\b{end}": r"\M",
    "{": r"\{",  # One that counts nothing is plain text; `regex` would read "{e}" as a fuzzy match.
}  # fmt: skip
_PIECE = re.compile(r"\\[bpPxuU]\{[\w=: ]+\}|\\P\w|\\.|\[:\^?\w+:\]|\[\^?\]?|\{[\d,]+\}|.", re.DOTALL)


def translate(pattern: str, multiline: bool = False) -> str:
    """A pattern in ripgrep's dialect, for the `regex` package."""
    parts, depth = [], 0
    for piece in _PIECE.findall(pattern):
        if piece[:3] in (r"\x{", r"\u{", r"\U{"):
            piece = rf"\U{piece[3:-1]:0>8}"
        elif piece.startswith("[:"):
            piece = _CLASSES.get(piece[2:-2], piece) if depth else piece
        elif piece[0] == "[":
            depth += 1
            if depth == 1 and "^" in piece and not multiline:
                piece += _NEVER
        elif piece == "]":
            depth = max(depth - 1, 0)
        elif piece[:2] == r"\P" and not depth:
            piece = rf"[^\p{piece[2:]}{_NEVER}]"
        elif multiline and not depth and piece in (".", "$"):
            piece = {".": "(?s:.)", "$": r"(?=\r?$)"}[piece]
        elif not depth:
            piece = _SPELLINGS.get(piece, piece)
        parts.append(piece)
    return "".join(parts)


def compiled(pattern: str, ignore_case: bool, multiline: bool = False) -> re.Pattern[str]:
    """ValueError if it is no regular expression."""
    import regex

    expression = translate(pattern, multiline)
    if multiline:
        expression = f"(?m){expression}"
    if ignore_case:
        expression = f"(?i){expression}"
    for version in ("(?V1)(?-f)", "(?V0)"):  # Classes within classes, as in ripgrep; failing that, a bare [.
        try:
            return cast(re.Pattern[str], regex.compile(version + expression))
        except (regex.error, RecursionError, OverflowError) as error:
            problem = getattr(error, "msg", "it is too large")
    raise ValueError(problem)


def _texts(path: str) -> Iterator[str]:
    with suppress(OSError), open(path, "rb") as file:
        wide = file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff")
        codec = ("utf-16", "replace") if wide else ("utf-8-sig", "surrogateescape")
        stream = io.TextIOWrapper(file, *codec, newline="\n")
        while text := stream.read(1 << 16) + stream.readline():
            yield text


def _blocks(path: str) -> Iterator[list[str]]:
    """The file's lines, many at a time, so that the loop over them can run in C."""
    return (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in _texts(path))


def _count(path: str, search: Search, named: bool) -> Iterator[str]:
    count = 0
    for lines in _blocks(path):
        if not named and "\0" in "".join(lines):
            return
        count += sum(map(bool, map(search, lines)))
    if count:
        yield f"{path}\0{count}\n"


def _count_multiline(path: str, pattern: re.Pattern[str], named: bool) -> Iterator[str]:
    texts = _texts(path)
    text = next(texts, "")
    if not named and "\0" in text:  # Spares reading all of a large binary.
        return
    text += "".join(texts)
    if (named or "\0" not in text) and (count := sum(1 for _ in pattern.finditer(text))):
        yield f"{path}\0{count}\n"


def _show_multiline(path: str, pattern: re.Pattern[str], query: dict[str, Any]) -> Iterator[str]:
    """A line in which no match begins has the column 0."""
    text = "".join(_texts(path))
    lines = text.removesuffix("\n").split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines[:-1])]
    marks: dict[int, str] = {}
    for match in islice(pattern.finditer(text), query["most"]):
        first, last = (
            bisect.bisect(starts, at) for at in (match.start(), max(match.start(), match.end() - 1))
        )
        for number in range(max(first - query["before"], 1), min(last + query["after"], len(lines)) + 1):
            if marks.get(number, "-") == "-":
                marks[number] = ":0:" if first <= number <= last else "-"
        marks[first] = (
            f":{len(text[starts[first - 1] : match.start()].encode(errors='surrogateescape')) + 1}:"
        )
    return (f"{path}\0{number}{marks[number]}{lines[number - 1]}\n" for number in sorted(marks))


def _show(path: str, search: Search, query: dict[str, Any]) -> Iterator[str]:
    before: deque[str] = deque(maxlen=query["before"])
    most = query["most"]
    after = 0
    for number, line in enumerate(chain.from_iterable(_blocks(path)), 1):
        if most and (match := search(line)):
            column = len(line[: match.start()].encode(errors="surrogateescape")) + 1
            yield from before
            yield f"{path}\0{number}:{column}:{line}\n"
            before.clear()
            most, after = most - 1, query["after"]
        elif after:
            yield f"{path}\0{number}-{line}\n"
            after -= 1
        elif not most:
            return
        elif before.maxlen:
            before.append(f"{path}\0{number}-{line}\n")


def _walk(query: dict[str, Any]) -> Iterator[str]:
    paths = walk(Path.cwd(), Path(query["top"]) if query["top"] else None, query["with_ignored"])
    if query["name"]:
        paths = filter(GlobSet(search_globs(query["name"])).matches, paths)
    return (f"./{path}" for path in paths)


def _rows(query: dict[str, Any]) -> Iterator[str]:
    """The rows for a `ripgrep.Query`."""
    paths = query["files"] or _walk(query)
    if query["job"] == "list":
        return (f"{path}\0" for path in paths)
    pattern, named = (
        compiled(query["pattern"], query["ignore_case"], query["multiline"]),
        bool(query["files"]),
    )
    if query["job"] == "count" and query["multiline"]:
        return chain.from_iterable(_count_multiline(path, pattern, named) for path in paths)
    if query["job"] == "count":
        return chain.from_iterable(_count(path, pattern.search, named) for path in paths)
    if query["multiline"]:
        return chain.from_iterable(_show_multiline(path, pattern, query) for path in paths)
    return chain.from_iterable(_show(path, pattern.search, query) for path in paths)


def main() -> None:
    try:
        rows = _rows(json.load(sys.stdin))
    except ValueError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    sys.stdout.buffer.writelines(row.encode(errors="surrogateescape") for row in rows)


if __name__ == "__main__":
    main()
