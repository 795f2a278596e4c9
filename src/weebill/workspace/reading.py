"""A file as the model sees it: for the Read tool, and for files that the user attaches."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from msgspec import Struct

from weebill.core.errors import ToolError
from weebill.core.messages import ToolResult
from weebill.formats import images, notebook
from weebill.formats.printable import visible
from weebill.formats.text_file import MAX_BYTES, count_lines, decode_async
from weebill.workspace import pdfs
from weebill.workspace.files import contents

if TYPE_CHECKING:
    from weebill.workspace.context import Context

MAX_LINES = 2000
MAX_LINE = 2000  # Characters.
MAX_TOTAL = 50_000  # Characters.
_BINARY_SIGNATURES = {
    b"PK\x03\x04": "a zip archive",
    b"PK\x05\x06": "a zip archive",
    b"\x1f\x8b": "a gzip file",
    b"\xfd7zXZ": "an xz file",
    b"\x28\xb5\x2f\xfd": "a zstd file",
    b"\x7fELF": "an ELF program",
    b"\xcf\xfa\xed\xfe": "a Mach-O program",
    b"MZ\x90": "a Windows program",
    b"\0asm": "a WebAssembly module",
    b"SQLite format 3\0": "an SQLite database",
}


class _Page(Struct):
    """The numbered lines that one Read shows."""

    rows: list[str] = []
    cut: list[int] = []  # The numbers of lines that are shown in part.
    more: bool = False  # The file goes on after these lines.
    escaped: bool = False  # Control characters are shown as escapes.


async def render(
    ctx: Context, path: str | Path, offset: int = 1, limit: int | None = None, pages: str = ""
) -> ToolResult:
    """Numbered lines, an image, a PDF's pages or a folder's names. What is shown counts as seen."""
    if offset < 0 or (limit or 0) < 0:
        raise ToolError("offset and limit cannot be negative. Lines count from 1.")
    path = ctx.files.named(path)
    offset = offset or 1
    room = ctx.room(MAX_TOTAL) - 400
    if os.path.isdir(path):
        return _folder(ctx, ctx.files.check(path, "read"), room)
    file = ctx.files.regular(path)
    name, size = ctx.files.shown(file), file.stat().st_size
    with open(file, "rb") as stream:
        is_pdf = pdfs.is_pdf(stream.read(1024))
    if is_pdf:  # `offset` and `limit` count pages here.
        pages = pages or f"{offset}-{offset + limit - 1 if limit else ''}"
        return await pdfs.render(ctx, name, await ctx.files.read_unasked(file, pdfs.MAX_BYTES), pages, room)
    if size > MAX_BYTES:
        page = await asyncio.to_thread(_page_of_huge, file, offset, limit, room)
        return _result(page, offset, None) if page else _binary(name, b"", size)
    data = await contents(file, size)
    if images.is_image(data):
        image, description = await asyncio.to_thread(images.prepare, data)
        if not ctx.agent.provider.limits.images:
            return ToolResult(f"{name}: {description}. This model cannot see images.", summary=description)
        return ToolResult(f"{name}: {description}.", images=[image], summary=description)
    document = None if data.startswith(tuple(_BINARY_SIGNATURES)) else await decode_async(data)
    if document is None:
        return _binary(name, data, size)
    document = notebook.opened(file, document)
    text = document.plain
    total = count_lines(text)
    if not total:
        ctx.seen.mark(file, data)
        is_notebook = isinstance(document, notebook.Notebook)
        hint = f"(A notebook with no cells. The line `{notebook.NEW_HEADING}` begins one.)"
        return ToolResult(hint if is_notebook else "(empty file)", summary="empty")
    page = _page(_lines(text, min(offset, total + 1)), offset, limit, room)
    if isinstance(document, notebook.Notebook):
        result = await _notebook_result(ctx, document, page, offset, total, room)
    else:
        result = _result(page, offset, total)
    unseen = [(1, offset - 1)] if offset > 1 else []
    unseen += [(number, number) for number in page.cut]
    if page.more:
        unseen.append((offset + len(page.rows), 0))
    ctx.seen.mark(file, data, unseen)
    if file.suffix.lower() in (".png", ".jpg", ".jpeg", ".gif", ".webp"):
        result.text += "\n(This file holds text, not an image.)"
    return result


async def _notebook_result(
    ctx: Context, document: notebook.Notebook, page: _Page, offset: int, total: int, room: int
) -> ToolResult:
    """It shortens `page` to what fits beside the outputs."""
    from weebill.workspace import notebooks

    room -= len(notebooks.LEGEND)
    sees_images = ctx.agent.provider.limits.images
    rows, shown = await asyncio.to_thread(
        notebooks.with_outputs, document, page.rows, offset, room, sees_images
    )
    page.more, page.rows = page.more or len(rows) < len(page.rows), rows
    page.cut = [number for number in page.cut if number < offset + len(rows)]
    result = _result(page, offset, total)
    result.text, result.images = f"{result.text}\n{notebooks.LEGEND}", shown
    return result


def _lines(text: str, offset: int) -> Iterator[str]:
    """From that line on, without making a string of each line before it."""
    at, skip = 0, offset - 1
    while skip > (passed := text.count("\n", at, at + 65536)) and at < len(text):
        at, skip = at + 65536, skip - passed
    while at < len(text):
        end = text.find("\n", at)
        end = len(text) if end < 0 else end
        if skip <= 0:
            yield text[at:end]
        at, skip = end + 1, skip - 1


def _page_of_huge(file: Path, offset: int, limit: int | None, room: int) -> _Page | None:
    """Streamed, as UTF-8. None if it is binary."""

    def lines(stream: BinaryIO) -> Iterator[bytes]:
        while line := stream.readline(4 * MAX_TOTAL):
            piece = line
            while piece and not piece.endswith(b"\n"):
                piece = stream.readline(1 << 20)
            yield line

    with open(file, "rb") as stream:
        if b"\0" in stream.peek(1):
            return None
        wanted = islice(lines(stream), min(offset, 2**40) - 1, None)
        return _page(
            (line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in wanted), offset, limit, room
        )


def _page(lines: Iterator[str], offset: int, limit: int | None, room: int) -> _Page:
    page = _Page()
    width = room if limit == 1 else min(MAX_LINE, room)
    for number, line in enumerate(lines, offset):
        shown = line[:width]
        if not shown.isprintable() and (escaped := visible(shown)) != shown:
            shown, page.escaped = escaped, True
        cut = max(len(line), len(shown)) > width
        row = f"{number}|{shown[:width]}"
        if cut:
            row += " [line cut]"
        room -= len(row) + 1
        if page.rows and (room < 0 or len(page.rows) == (limit or MAX_LINES)):
            page.more = True
            break
        page.rows.append(row)
        if cut:
            page.cut.append(number)
    return page


def _result(page: _Page, offset: int, total: int | None) -> ToolResult:
    if not page.rows:
        raise ToolError(
            f"offset {offset} is past the end of the file{f', at line {total}' if total else ''}."
        )
    last = offset + len(page.rows) - 1
    notes = []
    if page.more:
        notes.append(
            f"(Lines {offset}-{last}{f' of {total}' if total else ''}. For more, use offset={last + 1}.)"
        )
    if page.cut:
        notes.append(
            f"(For more of a cut line: Read with offset={page.cut[0]} and limit=1, "
            "Grep for the part around a match, or `cut -c` in Bash.)"
        )
    if page.escaped:
        notes.append("(Control characters are shown as escapes.)")
    summary = f"lines {offset}-{last}"
    if offset == 1 and not page.more:
        summary = "1 line" if last == 1 else f"{last} lines"
    return ToolResult("\n".join(page.rows + notes), summary=summary)


def _binary(name: str, data: bytes, size: int) -> ToolResult:
    kind = next(
        (kind for magic, kind in _BINARY_SIGNATURES.items() if data.startswith(magic)), "a binary file"
    )
    return ToolResult(f"{name} is {kind} of {size:,} bytes. It cannot be shown as text.", summary="binary")


def _folder(ctx: Context, folder: Path, room: int) -> ToolResult:
    rows = [f"{ctx.files.shown(folder)} is a folder:"]
    for name in sorted(os.listdir(folder)):
        if ctx.files.refusal(folder / name, "read"):
            continue
        room -= len(name) + 2
        if room < 0 or len(rows) > 500:
            rows.append("(There are more. Use Glob.)")
            break
        rows.append(visible(name) + ("/" if os.path.isdir(folder / name) else ""))
    return ToolResult("\n".join(rows), summary="folder")
