"""Files for a user or a client to browse and write with no model: inside the workspace alone."""

import os
import stat
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from weebill.config.settings import Section
from weebill.core.errors import ToolError
from weebill.formats.printable import visible
from weebill.workspace.context import Access, Context

MAX_LISTED = 10_000
EntryType = Literal["dir", "link", "file", "other"]
_TYPES: dict[int, EntryType] = {stat.S_IFDIR: "dir", stat.S_IFLNK: "link", stat.S_IFREG: "file"}


class FileSettings(Section):
    # For `read`, `write` and `weebill mcp`.
    max_file_bytes: Annotated[int, Meta(ge=1, le=20_000_000)] = 1_048_576


class FolderEntry(Struct):
    """One name in a folder."""

    name: str
    type: EntryType
    size: int  # In bytes; 0 for all but a file.

    @property
    def label(self) -> str:
        """The name on one line, marked as `ls -F` would."""
        mark = {"dir": "/", "link": "@"}.get(self.type, "")
        return visible(self.name).replace("\n", "\\n") + mark


class ConfinedFiles:
    """The files under an agent's roots, and no others."""

    def __init__(self, ctx: Context) -> None:
        self.ctx, self.limit = ctx, ctx.workspace.settings.read(FileSettings).max_file_bytes

    def path(self, path: str, access: Access) -> Path:
        files = self.ctx.files
        try:
            resolved = files.resolve(path)
        except UnicodeError:
            raise ToolError("That path is not valid text.") from None
        if not files.inside(resolved):
            raise ToolError(f"{visible(path)} is outside the workspace, {self.ctx.root}.")
        if any(map(os.path.islink, (resolved, *resolved.parents))):
            raise ToolError(f"{visible(path)} leads into a loop of links.")
        return files.check(path, access)

    def entries(self, path: str) -> list[FolderEntry]:
        folder = self.path(path, "read")
        if not folder.exists():
            raise ToolError(f"{self.ctx.files.shown(folder)} does not exist.")
        entries: list[FolderEntry] = []
        for item in folder.iterdir() if folder.is_dir() else [folder]:
            if len(entries) == MAX_LISTED:
                raise ToolError(f"{self.ctx.files.shown(folder)} has over {MAX_LISTED:,} entries.")
            try:
                found = item.lstat()
            except FileNotFoundError:
                continue
            kind = _TYPES.get(stat.S_IFMT(found.st_mode), "other")
            name = os.fsencode(item.name).decode(errors="backslashreplace")
            entries.append(FolderEntry(name, kind, found.st_size if kind == "file" else 0))
        return sorted(entries, key=lambda entry: (entry.type != "dir", entry.name))

    async def read(self, path: str) -> bytes:
        file = self.ctx.files.regular(self.path(path, "read"))
        self._check_size(file, file.stat().st_size)
        return await self.ctx.files.read(file, self.limit)

    async def write(self, path: str, data: bytes, expect: bytes | None = None) -> str:
        file = self.writable(path)
        self._check_size(file, len(data))
        await self.ctx.files.write(file, data, expect)
        unit = "byte" if len(data) == 1 else "bytes"
        return f"Wrote {len(data):,} {unit} to {self.ctx.files.shown(file)}."

    def writable(self, path: str) -> Path:
        file = self.ctx.files.writable(self.path(path, "write"))
        if path.endswith(("/", os.sep)):
            raise ToolError(f"{visible(path)} names a folder. Give a file's name.")
        if ".git" in self.ctx.files.shown(file).lower().split("/"):
            raise ToolError(f"{visible(path)} is part of git's own data, where no write can be undone.")
        if file.exists():
            self._check_size(file, file.stat().st_size)
        return file

    def _check_size(self, file: Path, size: int) -> None:
        if size > self.limit:
            name = self.ctx.files.shown(file)
            raise ToolError(f"{name} is over the limit of {self.limit:,} bytes. max_file_bytes sets it.")
