"""Glob and Grep. Both first list every file that fits, and spend further work only on what will be shown."""

import asyncio
import heapq
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from weebill.core.errors import ToolError
from weebill.core.messages import ToolResult
from weebill.formats import wording
from weebill.formats.printable import visible
from weebill.system.file_status import statuses
from weebill.tools.file_types import glob_for
from weebill.tools.ripgrep import Query, TimedOut
from weebill.tools.search_scope import MAX_COUNTED, SearchScope
from weebill.workspace.context import Context

MAX_FILES, MAX_MATCHES, MAX_CONTEXT = 200, 200, 50
MAX_LINE = 400
MAX_TOTAL = 20_000
# For the look at ignored files after a search that found nothing. A busy machine gets the longer time.
MIN_IGNORED_SECONDS, MAX_IGNORED_SECONDS = 1, 5
_ROW = re.compile(rb"(?:--\r?\n)?\./([^\0]+)\0(\d+)(?::(\d+):|-)([^\n]*)\n?")
# A file's name, a line's number, the column of its match and its text. Context has no column, and the
# further lines of a multiline match have 0.
_Row = tuple[bytes, int, int | None, bytes]


class GrepOptions(Struct):
    mode: str = "content"
    ignore_case: bool = False
    before: int = 0  # Lines of context.
    after: int = 0
    type: str = ""
    limit: int = 0  # Of matches, or of files in the other modes. 0 is as many as are ever shown.
    skip: int = 0
    multiline: bool = False
    with_ignored: bool = False


async def glob(ctx: Context, pattern: str, path: str, with_ignored: bool = False) -> ToolResult:
    scope = SearchScope(ctx, path, pattern.strip())
    if scope.file:
        raise ToolError(f"{path} is a file. `path` is the folder to look in.")
    query = Query("list", name=scope.name, with_ignored=with_ignored)
    listing, cut = await scope.ask(query)
    names = scope.readable(await asyncio.to_thread(_newest_first, scope, listing))
    if not names:
        return ToolResult(f"No files match.{await _ignored_matches(scope, query)}", summary="no files")
    total = _amount(len(names[:MAX_COUNTED]), "file", cut or len(names) > MAX_COUNTED)
    rows = _within(map(scope.shown, names[:MAX_FILES]), ctx.room(MAX_TOTAL))
    if len(rows) < len(names) or cut:
        rows.append(f"(The newest {len(rows)} of {total}. Narrow the pattern or the path.)")
    return ToolResult("\n".join(rows), summary=total)


def _newest_first(scope: SearchScope, listing: bytes) -> Iterator[bytes]:
    """Files of the same age come by name. Only the newest are sorted, unless the caller goes on past them."""
    names = scope.matching(_listed(listing))
    times = [getattr(found, "st_mtime_ns", 0) for found in statuses(os.fsencode(scope.base), names)]
    oldest = min(heapq.nlargest(2 * MAX_COUNTED, times), default=0)

    def in_order(newest: bool) -> Iterator[bytes]:
        part = [(-at, name) for at, name in zip(times, names, strict=True) if (at >= oldest) == newest]
        yield from (name for _, name in sorted(part))

    return chain(list(in_order(True)), in_order(False))


async def grep(ctx: Context, pattern: str, path: str, glob: str, options: GrepOptions) -> ToolResult:
    if "\0" in pattern or len(pattern) > 10_000:
        raise ToolError("The pattern is over 10,000 characters, or holds a NUL character (write \\x00).")
    glob = glob.strip()
    if "," in glob and "{" not in glob:  # A list, as in "*.js, *.ts".
        glob = "{" + re.sub(r"\s*,\s*", ",", glob) + "}"
    scope = SearchScope(ctx, path, glob, options.type)
    query = Query(
        "count", pattern, options.ignore_case, scope.name, [f"./{scope.file}"] if scope.file else []
    )
    query.multiline, query.with_ignored = options.multiline, options.with_ignored
    if options.multiline:
        query.pattern = _with_any_line_end(pattern)
    listing, cut = await scope.ask(query)
    counts = _counted(listing)
    names = scope.readable(sorted(scope.matching(counts)))
    if not names:
        spans_lines = not options.multiline and re.search(r"\\n|\n|\\s\\S|\(\?\w*s", pattern)
        hint = " A match cannot span lines unless `multiline` is true." if spans_lines else ""
        if options.type:
            hint += f" Only {glob_for(options.type)} was searched."
        return ToolResult(f"No matches.{hint}{await _ignored_matches(scope, query)}", summary="no matches")
    cut, matches = cut or len(names) > MAX_COUNTED, sum(counts[name] for name in names[:MAX_COUNTED])
    found = _amount(matches, "match" if options.multiline else "line", cut)
    total = f"{found} in {_amount(len(names[:MAX_COUNTED]), 'file', cut)}"
    skip = max(options.skip, 0)
    if options.mode == "content":
        rows, shown = await _show(scope, query, {name: counts[name] for name in names}, options)
        whole = skip + shown >= matches
    else:
        limit = min(options.limit, MAX_FILES) if options.limit > 0 else MAX_FILES
        wanted = names[skip : skip + limit]
        rows = [
            f"{scope.shown(n)}:{counts[n]}" if options.mode == "count" else scope.shown(n) for n in wanted
        ]
        rows = _within(rows, ctx.room(MAX_TOTAL))
        whole = skip + len(rows) >= len(names)
    if not rows:
        rows.append(f"(offset {skip} is past the last of {total}.)")
    elif cut or not whole:
        rows.append(
            f"(The {'next' if skip else 'first'} of {total}. Narrow the pattern, the path or the glob.)"
        )
    return ToolResult("\n".join(rows), summary=total)


def _with_any_line_end(pattern: str) -> str:
    """Read does not show line ends, so a newline outside a [set] fits CRLF too."""
    pieces = re.findall(r"\[\^?\]?(?>(?:\[:\w+:\]|\\.|[^\]])*)\]|\\.|.", pattern, re.DOTALL)
    return "".join(r"(?:\r?\n)" if piece in ("\n", r"\n") else piece for piece in pieces)


def _listed(listing: bytes) -> list[bytes]:
    return listing[2:].replace(b"\0./", b"\0").split(b"\0")[:-1]


def _counted(listing: bytes) -> dict[bytes, int]:
    return {name: int(count) for name, count in re.findall(rb"\./([^\0]+)\0(\d+)\r?\n", listing)}


async def _ignored_matches(scope: SearchScope, query: Query) -> str:
    """For a search that found nothing: whether it would have, but for the ignore files."""
    if query.files or query.with_ignored:
        return ""
    advice = "To include them, set no_ignore=true or give their `path`."
    seconds = min(MIN_IGNORED_SECONDS + 3 * (time.monotonic() - scope.began), MAX_IGNORED_SECONDS)
    try:
        listing, cut = await scope.ask(replace(query, with_ignored=True), seconds)
    except TimedOut:
        return f" Any files that .gitignore or the like names were skipped. {advice}"
    listed = _listed(listing) if query.job == "list" else _counted(listing)
    if not (names := scope.readable(sorted(scope.matching(listed)))):
        return ""
    amount = _amount(len(names[:MAX_COUNTED]), "matching file", cut or len(names) > MAX_COUNTED)
    examples = ", ".join(map(scope.shown, names[:3]))
    return f" Ignore rules (.gitignore or the like) hid {amount}: {examples}. {advice}"


async def _show(
    scope: SearchScope, counting: Query, counts: dict[bytes, int], options: GrepOptions
) -> tuple[list[str], int]:
    """The rows of the wanted matches, and how many matches they are."""
    limit = min(options.limit, MAX_MATCHES) if options.limit > 0 else MAX_MATCHES
    before, after = (max(0, min(lines, MAX_CONTEXT)) for lines in (options.before, options.after))
    files: list[str] = []
    skip, found = max(options.skip, 0), 0
    for name, count in counts.items():
        if not files and skip >= count:
            skip -= count
        elif found < skip + limit:
            files.append("./" + os.fsdecode(name))
            found += count
    if not files:
        return [], 0
    query = replace(counting, job="show", name="", files=files, before=before, after=after, most=skip + limit)
    output = (await scope.ask(query))[0]
    rows, shown, is_all = _content(output, scope.shown, query, skip, scope.ctx.room(MAX_TOTAL))
    return rows, min(found - skip, limit) if is_all else shown  # Two multiline matches may begin in one line.


def _content(
    output: bytes, shown: Callable[[bytes], str], query: Query, skip: int, room: int
) -> tuple[list[str], int, bool]:
    """The rows that fit, how many matches begin in them, and whether they reach the end of the output."""
    rows: list[str] = []
    matches, cut, is_all, previous = 0, False, True, (b"", 0)
    for name, number, column, line in _wanted_rows(output, query, skip):
        text, clipped = _window(line.removesuffix(b"\r"), max((column or 0) - 1, 0))
        mark = "-" if column is None else ":"
        text = f"{shown(name)}{mark}{number}{mark}{text}"
        room -= len(text) + 4
        if room < 300 and rows:
            is_all = False
            matches -= column == 0  # The last match is not shown whole.
            break
        if (query.before or query.after) and rows and previous != (name, number - 1):
            rows.append("--")
        rows.append(text)
        matches, cut, previous = matches + bool(column), cut or clipped, (name, number)
    if cut:
        rows.append("(Long lines are cut around their first match. For more, search for nearby text.)")
    return rows, matches, is_all


def _wanted_rows(output: bytes, query: Query, skip: int) -> Iterator[_Row]:
    """Those of the matches after the first `skip` and up to `query.most`, each with its context."""
    waiting: deque[_Row] = deque(maxlen=query.before)
    matches, last = 0, (b"", 0)
    for found in _ROW.finditer(output):
        row = name, number, column, _ = found[1], int(found[2]), int(found[3]) if found[3] else None, found[4]
        matches += bool(column)
        if matches > query.most:
            return
        if column is not None and matches > skip:
            yield from (each for each in waiting if each[0] == name and each[1] >= number - query.before)
            waiting.clear()
            last = name, number
            yield row
        elif name == last[0] and number <= last[1] + query.after:
            yield row
        else:
            waiting.append(row)


def _window(line: bytes, at: int) -> tuple[str, bool]:
    if len(line) <= 4 * MAX_LINE and len(text := line.decode(errors="replace")) <= MAX_LINE:
        return visible(text), False
    start = max(0, min(at - MAX_LINE // 3, len(line) - MAX_LINE))
    text = visible(line[start : start + MAX_LINE].decode(errors="replace").strip("\ufffd"))
    if start > 0:
        text = f"[from byte {start + 1:,}] {text}"
    if start + MAX_LINE < len(line):
        text += " [line cut]"
    return text, True


def _within(rows: Iterable[str], room: int) -> list[str]:
    """The first rows that fit, with room to spare for a closing note."""
    kept = []
    for row in rows:
        room -= len(row) + 1
        if room <= 200:
            break
        kept.append(row)
    return kept


def _amount(count: int, noun: str, more: bool) -> str:
    amount = wording.count(count, noun, "matches" if noun == "match" else "")
    return f"over {amount}" if more else amount
