"""Edit and Write: work out the new bytes, show them for approval, and write them if the file is unchanged."""

import asyncio
import re
from pathlib import Path
from weakref import WeakKeyDictionary

from msgspec import Struct

from weebill.core.errors import ToolError
from weebill.core.messages import ToolResult
from weebill.core.views import Diff
from weebill.formats import diffs, notebook
from weebill.formats.printable import visible
from weebill.formats.text_file import MAX_BYTES, TextFile, count_lines, decode_async
from weebill.formats.wording import count
from weebill.system.storage import uninterrupted
from weebill.tools import matching, no_match
from weebill.workspace.context import Context
from weebill.workspace.read_tracker import ReadRecord, content_hash
from weebill.workspace.sessions import HIDDEN_KEY

# For each call that was shown to the user: the file and the content on which the approval rests.
_previewed: WeakKeyDictionary[Context, tuple[Path, TextFile]] = WeakKeyDictionary()


class PlannedChange(Struct):
    """An edit or a write that is worked out, but not yet made."""

    file: Path
    old: TextFile
    new: TextFile
    patch: str
    message: str  # For the model, once it is done.
    fully_seen: bool  # Whether the model will then know all of the file.
    remark: str = ""  # The part of the message that is about a notebook's cells.

    @property
    def data(self) -> bytes:
        return self.new.data


async def edit(
    ctx: Context, file_path: str, old_string: str, new_string: str, replace_all: bool = False
) -> PlannedChange:
    file = ctx.files.writable(file_path)
    name = ctx.files.shown(file)
    if not old_string:
        if file.exists() and file.stat().st_size:
            raise ToolError(
                f"old_string is empty, but {name} is not. Give the text to replace, or use Write."
            )
        return await write(ctx, file_path, new_string)
    if old_string == new_string:
        raise ToolError("old_string and new_string are the same, so there is nothing to change.")
    old = form_for(await _load(ctx, file_path), old_string)
    fully_seen = await require_current(ctx, file, old.data)
    room = ctx.room(4000) - 400

    def plan() -> PlannedChange:
        try:
            spans, differences = matching.changes(old, old_string, new_string, replace_all)
        except matching.NoMatch:
            raise ToolError(no_match.explain("old_string", name, old, old_string, new_string, room)) from None
        line = old.text.count("\r" if old.newline == "\r" else "\n", 0, spans[0][0]) + 1
        message = f"Edited {name} " + (f"in {len(spans)} places." if len(spans) > 1 else f"at line {line}.")
        change = planned(file, old, old.spliced(spans), message, fully_seen)
        if change.data == old.data:
            raise ToolError(f"{name} already reads that way, so there is nothing to change.")
        if differences:
            change.message += (
                f" The match was not exact: old_string differed in {' and '.join(sorted(differences))}. "
                f"The file's style was kept:\n{visible(diffs.shortened(change.patch, min(room, 1500)))}"
            ).rstrip("\n")
        return change

    return await asyncio.to_thread(plan)


async def require_current(ctx: Context, file: Path, data: bytes) -> bool:
    """Refuse to edit a file that changed unknown to the model. Returns whether it has seen all of it."""
    record, current_hash = ctx.seen.get(file), content_hash(data)
    if record and current_hash not in (record.hash, record.aware):
        # An edit touches only its match, so being told is enough for the next try.
        ctx.seen.put(file, ReadRecord(record.hash, record.unseen, current_hash))
        patch = await ctx.seen.diff(record, data, ctx.room(8000) - 400, file)
        advice = f"Check your edit against this, then try again:\n{patch}" if patch else "Read it again."
        raise ToolError(f"Not edited: {ctx.files.shown(file)} has changed since you read it. {advice}")
    return bool(record and record.hash == current_hash and not record.unseen)


def form_for(document: TextFile, old: str) -> TextFile:
    """A notebook is edited as its cells, but as JSON by text that is plainly taken from that."""
    if isinstance(document, notebook.Notebook) and old.strip() not in document.text:
        is_json = re.search(r'"\s*:|\\n?"', old) and all(
            line in document.raw.text for line in old.split("\n")
        )
        return document.raw if is_json else document
    return document


async def write(ctx: Context, file_path: str, content: str) -> PlannedChange:
    file = ctx.files.writable(file_path)
    name = ctx.files.shown(file)
    exists = file.exists()
    if file_path.endswith(("/", "\\")):
        raise ToolError(f"{file_path} names a folder. Give a file's path; its folders are made as needed.")
    old = await _load(ctx, file_path) if exists else TextFile(b"", "")
    message = f"{'Wrote' if exists else 'Created'} {name} ({count(count_lines(content), 'line')})."
    change = await asyncio.to_thread(rewrite, file, old, content, message)
    record = ctx.seen.get(file)
    if not exists or change.data == old.data or not (record or old.data):
        return change
    if record is None:
        raise ToolError(f"Not written: {name} exists and you have not read it. Read it first.")
    if record.hash != content_hash(old.data):
        room = ctx.room(8000) - 400
        patch = await ctx.seen.diff(record, old.data, room, file)
        undone = visible(diffs.shortened(change.patch, room))
        shown = f"What changed:\n{patch}" if patch else f"Your write would do this:\n{undone}"
        raise ToolError(
            f"Not written: {name} has changed since you read it. Read it again and keep that work. {shown}"
        )
    if record.unseen:
        first, last = record.unseen[0]
        lines = f"all of line {first}" if first == last else f"lines {first} to {last or 'the end'}"
        raise ToolError(f"Not written: you have not seen {lines} of {name}. Read that first, or use Edit.")
    return change


def rewrite(file: Path, old: TextFile, content: str, message: str = "") -> PlannedChange:
    """The change to a whole new content. A notebook's is its cells, or else its JSON."""
    if content.lstrip("\ufeff \t\r\n").startswith("{"):
        if isinstance(old, notebook.Notebook):
            old = old.raw if old.data else TextFile(b"", "")
    elif not isinstance(old, notebook.Notebook):
        old = notebook.opened(file, old)
    return planned(file, old, old.rewritten(content), message, True)


async def preview(ctx: Context) -> Diff:
    arguments = ctx.tool.own_arguments(ctx.arguments)
    change = await (write(ctx, **arguments) if "content" in arguments else edit(ctx, **arguments))
    _previewed[ctx] = change.file, change.old
    return Diff(ctx.files.shown(change.file), change.patch)


async def apply(ctx: Context, change: PlannedChange) -> ToolResult:
    name = ctx.files.shown(change.file)
    file, approved = _previewed.get(ctx, (change.file, change.old))
    if (file, approved.data) != (change.file, change.old.data):
        patch = await asyncio.to_thread(diffs.unified, approved.plain, change.old.plain, ctx.room(8000) - 400)
        raise ToolError(f"Not written: {name} changed while the user was asked. Try again.\n{visible(patch)}")

    async def commit() -> None:
        if change.data != change.old.data or not change.file.exists():
            await ctx.files.write(change.file, change.data, expect=change.old.data)
        ctx.seen.mark(change.file, change.data, [] if change.fully_seen else [(1, 0)])

    await uninterrupted(commit())
    added, removed = diffs.counts(change.patch)
    summary = f"+{added} -{removed}" if len(change.patch) < diffs.MAX_PATCH * 0.7 else "a large change"
    return ToolResult(change.message, summary=summary, view=Diff(name, diffs.shortened(change.patch, 20_000)))


async def _load(ctx: Context, path: str) -> TextFile:
    return await as_text(ctx, ctx.files.resolve(path), await ctx.files.read(path, MAX_BYTES))


async def as_text(ctx: Context, file: Path, data: bytes) -> TextFile:
    """A file's content, as Read shows it."""
    document = await decode_async(data)
    if document is None:
        name = ctx.files.shown(file)
        raise ToolError(f"{name} is not a text file, so it was left alone. To replace it, remove it first.")
    return notebook.opened(file, document)


def planned(file: Path, old: TextFile, data: bytes, message: str, fully_seen: bool) -> PlannedChange:
    """The change from `old` to these bytes, unless they would lose a key or break a notebook."""
    if len(data) > MAX_BYTES:
        raise ToolError(f"The file would be over the limit of {MAX_BYTES:,} bytes.")
    new = TextFile(data, data.decode(old.encoding).removeprefix("\ufeff"))
    remark = ""
    if notebook.is_named(file):
        new, remark = _checked_notebook(file, old, new)
    if HIDDEN_KEY in new.text and HIDDEN_KEY not in old.text:
        raise ToolError(
            f"Not written: {HIDDEN_KEY} stands for a key that you are not shown, and writing it would lose "
            "the real one. Use Edit on the text around it."
        )
    patch = diffs.unified(_without_cell_numbers(old), _without_cell_numbers(new))
    return PlannedChange(file, old, new, patch, f"{message} {remark}".strip(), fully_seen, remark)


def _checked_notebook(file: Path, old: TextFile, new: TextFile) -> tuple[TextFile, str]:
    """The new content in the form of the old, and what the model should know. A valid notebook stays one."""
    before = old if isinstance(old, notebook.Notebook) else notebook.opened(file, old)
    if not isinstance(before, notebook.Notebook):
        return new, ""
    try:
        after = notebook.parse(new)
        if lost := notebook.missing_fields(after) - notebook.missing_fields(before):
            raise ValueError(f"it lacks {', '.join(sorted(lost))}")
    except ValueError as error:
        raise ToolError(
            f"Not written: that would be no valid notebook ({error}). Give the cells as Read shows them; "
            f"the line `{notebook.NEW_HEADING}` begins one."
        ) from None
    remarks = []
    if before.cells and len(after.cells) != len(before.cells):
        remarks.append(f"It now has {len(after.cells)} cells, which are numbered anew.")
    sources = {cell.lines for cell in before.cells}
    if any(cell.fields.get("outputs") and cell.lines not in sources for cell in after.cells):
        remarks.append("Its outputs are those of the old code until the notebook is run.")
    return (after if before is old else new), " ".join(remarks)


def _without_cell_numbers(document: TextFile) -> str:
    """One new cell must not show as a change to every heading after it."""
    if isinstance(document, notebook.Notebook):
        return re.sub(r"(?m)^--- cell \d+:", "--- cell:", document.text)
    return document.plain
