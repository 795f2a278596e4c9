"""The file tools, as an MCP client is told of them."""

import json
import os
from typing import Annotated, Any

from msgspec import Meta

from weebill.core.errors import ToolError
from weebill.core.messages import ToolResult
from weebill.core.tool import Tool
from weebill.formats.text_file import decode_async
from weebill.host import Host
from weebill.host.journal import UndoJournal
from weebill.tools import change
from weebill.tools.search import GrepOptions, grep
from weebill.workspace.confined import ConfinedFiles
from weebill.workspace.context import Context

_HISTORY_FIELDS = ("time", "author", "path", "size", "action", "status")


async def read_file(ctx: Context, path: str) -> str:
    """Read a text file, whole."""
    if document := await decode_async(await ConfinedFiles(ctx).read(path)):
        return document.text
    raise ToolError(f"{path} is not text.")


async def write_file(ctx: Context, path: str, content: str) -> str:
    """Create a file and its folders, or replace a file, in UTF-8. undo_write takes it back."""
    return await ConfinedFiles(ctx).write(path, content.encode())


async def edit_file(
    ctx: Context, path: str, old_string: str, new_string: str, replace_all: bool = False
) -> str:
    """Replace text in a file, and change no other byte. undo_write takes it back.

    old_string: Must occur once, unless replace_all is set
    """
    files = ConfinedFiles(ctx)
    files.writable(path)
    edit = await change.edit(ctx, path, old_string, new_string, replace_all)
    await files.write(path, edit.data, expect=edit.old.data)
    return edit.message


def list_dir(ctx: Context, path: str = ".") -> str:
    """List a folder, a line an entry. Folders end in /, links in @; files have their size."""
    rows = [
        f"{entry.label} ({entry.size:,} bytes)" if entry.type == "file" else entry.label
        for entry in ConfinedFiles(ctx).entries(path)
    ]
    return "\n".join(rows) or "The folder is empty."


async def search(
    ctx: Context, pattern: str, path: str = ".", glob: str = "", ignore_case: bool = False
) -> ToolResult:
    """Search files line by line for a regular expression. Honours .gitignore.

    glob: Only such files, as in *.py
    """
    return await grep(ctx, pattern, path, glob, GrepOptions(ignore_case=ignore_case))


def file_tools(host: Host) -> list[Tool]:
    def journal() -> UndoJournal:
        if host.journal is None:
            raise ToolError("This needs the undo feature, which is not installed.")
        return host.journal

    async def file_history(ctx: Context, limit: Annotated[int, Meta(ge=1, le=1000)] = 20) -> str:
        """List the journalled changes to files, newest first, as JSON.

        limit: 20 by default, at most 1000
        """
        rows: list[dict[str, Any]] = []
        for entry in await journal().entries():
            # The journal is shared with Weebill's own runs here, which may reach further than a client.
            hidden = os.path.isabs(entry.path) or ctx.files.refusal(ctx.root / entry.path, "read")
            if not hidden:
                rows.append({field: getattr(entry, field) for field in _HISTORY_FIELDS})
            if len(rows) == limit:
                break
        return json.dumps(rows, ensure_ascii=False)

    async def undo_write(ctx: Context, path: str) -> str:
        """Take back the last change to a file. A file that was created is removed. Later edits stay."""
        file = ConfinedFiles(ctx).writable(path)
        # Only this file has passed the gate, but a command's rename is undone with both its names.
        preview = await journal().undo(file, dry_run=True)
        if not all(file.is_relative_to(ctx.root / other.path) for other in preview.files):
            raise ToolError("That change involves other files too. The user can run `weebill undo`.")
        report = await journal().undo(file)
        if problems := report.conflicts + report.not_restored:
            raise ToolError(f"{path} was left as it is: {problems[0].reason}.")
        return report.message

    return [
        Tool(read_file, kind="read", subject="path", read_only=True),
        Tool(write_file, kind="edit", subject="path"),
        Tool(list_dir, kind="read", subject="path", read_only=True),
        Tool(edit_file, kind="edit", subject="path"),
        Tool(search, kind="read", subject="path", read_only=True),
        Tool(file_history, read_only=True),
        Tool(undo_write, kind="edit", subject="path"),
    ]
