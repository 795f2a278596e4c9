"""Working out every change of a patch before any is made."""

import asyncio
import os
from pathlib import Path
from typing import Literal

from msgspec import Struct

from weebill.core.errors import ToolError
from weebill.features.work.patch import hunks
from weebill.formats import diffs, notebook
from weebill.formats.patch import FilePatch, parse
from weebill.formats.text_file import MAX_BYTES, TextFile, decode_async
from weebill.tools import change, no_match
from weebill.workspace.context import Context


class Step(Struct):
    """One change to one file."""

    action: Literal["Created", "Updated", "Deleted", "Moved"]
    path: Path
    old: bytes = b""  # What the file must still hold.
    new: bytes = b""
    diff: str = ""
    target: Path | None = None  # Of a move.
    fully_seen: bool = False  # Whether the model will then know all of the file.
    notes: list[str] = []


async def plan(ctx: Context, patch: str) -> list[Step]:
    """Raises ToolError, naming each file that fails, so that one more try can mend them all."""
    planner, problems = _Planner(ctx), []
    for file in parse(patch):
        try:
            await planner.add(file)
        except ToolError as error:
            problems.append(str(error))
    if problems:
        more = [f"{len(problems) - 3} more files fail too."] if len(problems) > 3 else []
        raise ToolError(
            "\n".join(["The patch was not applied, and no file was changed.", *problems[:3], *more])
        )
    if not planner.steps:
        raise ToolError("The files already read that way, so there is nothing to change.")
    return planner.steps


class _Planner:
    """A patch may name a file twice, so each part is planned on what the earlier ones leave."""

    def __init__(self, ctx: Context) -> None:
        self.ctx, self.files = ctx, ctx.files
        self.steps: list[Step] = []
        self._contents: dict[Path, bytes | None] = {}  # Of the files touched so far; None once it is gone.

    async def add(self, file: FilePatch) -> None:
        if file.action == "add":
            await self._create(file.path, file.new_text)
        elif file.action == "delete":
            await self._delete(file.path)
        else:
            if file.hunks:
                await self._update(file)
            if file.move_to:
                await self._move(file.path, file.move_to)

    async def _create(self, path: str, content: str) -> None:
        file = self._writable(path)
        self._check_folders(file)
        deletions = (step for step in self.steps if (step.action, step.path) == ("Deleted", file))
        deleted = None if file.is_symlink() else next(deletions, None)
        if file not in self._contents:  # As Write does, it replaces only a file that the model has read.
            planned = await change.write(self.ctx, path, content)
            exists = file.exists()
        else:
            old = TextFile(b"", "")
            exists = self._contents[file] is not None
            if deleted and not exists and (document := await decode_async(deleted.old)):
                self.steps.remove(deleted)  # This replaces the file, which so keeps its mode and line ends.
                old, exists = document, True
            elif exists:
                old = await self._document(file)
            planned = await asyncio.to_thread(change.rewrite, file, old, content)
        self._write("Updated" if exists else "Created", planned, [])

    async def _update(self, patch: FilePatch) -> None:
        file = self._writable(patch.path)
        name, old = self.files.shown(file), await self._document(file)
        fully_seen = file not in self._contents and await change.require_current(self.ctx, file, old.data)
        old = change.form_for(old, patch.old_text)
        try:
            data, notes = await asyncio.to_thread(hunks.patched, old, patch.hunks)
        except hunks.Missing as missing:
            wanted, new = "\n".join(missing.hunk.old or missing.hunk.anchors), "\n".join(missing.hunk.new)
            what, room = f"Hunk {missing.number}", self.ctx.room(3000) - 400
            raise ToolError(no_match.explain(what, name, old, wanted, new, room)) from None
        except ToolError as error:
            raise ToolError(f"{name}: {error}") from None
        planned = await asyncio.to_thread(change.planned, file, old, data, "", fully_seen)
        self._write("Updated", planned, notes)

    def _write(
        self, action: Literal["Created", "Updated"], planned: change.PlannedChange, notes: list[str]
    ) -> None:
        file, old = planned.file, planned.old.data
        self._contents[file] = planned.data
        if action == "Created" or planned.data != old:
            notes = [*notes, *filter(None, [planned.remark])]
            self.steps.append(
                Step(action, file, old, planned.data, planned.patch, None, planned.fully_seen, notes)
            )

    async def _delete(self, path: str) -> None:
        entry = self._entry(path)
        data = b"" if entry.is_symlink() else await self._bytes(entry)
        if entry not in self._contents and not entry.is_symlink():
            await change.require_current(self.ctx, entry, data)
        document = await decode_async(data)
        diff = diffs.unified(notebook.opened(entry, document).plain, "") if document else ""
        self._contents[entry] = None
        self.steps.append(Step("Deleted", entry, data, diff=diff))

    async def _move(self, path: str, to: str) -> None:
        source, target = self._entry(path), self.files.entry(to)
        if source == target:
            return
        if self._exists(target):
            raise ToolError(
                f"{self.files.shown(target)} exists. To replace it, delete it earlier in the patch."
            )
        self._check_folders(target)
        self._contents[target] = await self._bytes(self.files.resolve(source))
        self._contents[source] = None
        self.steps.append(Step("Moved", source, target=target))

    def _writable(self, path: str) -> Path:
        """A link is followed, unless the patch has removed it."""
        entry = self.files.entry(path)
        return entry if entry in self._contents else self.files.writable(path)

    def _entry(self, path: str) -> Path:
        """The name of a file that is there to be removed."""
        entry = self.files.entry(path)
        return entry if self._contents.get(entry) is not None else self.files.removable(path)

    def _exists(self, path: Path) -> bool:
        return self._contents[path] is not None if path in self._contents else os.path.lexists(path)

    def _check_folders(self, file: Path) -> None:
        if blocker := next(
            (above for above in file.parents if self._exists(above) and not above.is_dir()), None
        ):
            raise ToolError(
                f"{self.files.shown(blocker)} is a file, so {self.files.shown(file)} cannot be made."
            )

    async def _bytes(self, file: Path) -> bytes:
        if file not in self._contents:
            return await self.files.read(file, MAX_BYTES)
        if (data := self._contents[file]) is None:
            raise ToolError(f"{self.files.shown(file)} is deleted or moved earlier in the patch.")
        return data

    async def _document(self, file: Path) -> TextFile:
        return await change.as_text(self.ctx, file, await self._bytes(file))
