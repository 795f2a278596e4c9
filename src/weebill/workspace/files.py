"""Workspace files, as the policy allows and the journal sees them."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from weebill.core import gate
from weebill.core.effects import Effect, ReadsPath, WritesPath
from weebill.core.errors import ToolError
from weebill.core.tool import FileChange
from weebill.core.views import Diff, Plain, View
from weebill.system.file_names import as_stored, from_git_bash
from weebill.system.storage import uninterrupted, write_atomic

if TYPE_CHECKING:
    from weebill.workspace.context import Access, Context

StrPath = str | os.PathLike[str]
MAX_KEPT = 20_000_000  # Bytes of a file's old content that a FileChange holds.
SMALL = 256_000
MAX_LINK_LOOPS = 40
_writing = threading.Lock()  # Makes comparing and writing one step among the agents of this process.


async def contents(file: Path, size: int) -> bytes:
    """Of a file that has been checked. A small one is read in less time than the trip to a thread takes."""
    return file.read_bytes() if size < SMALL else await asyncio.to_thread(file.read_bytes)


def _old_content(file: Path) -> bytes | None:
    with suppress(OSError):
        if file.stat().st_size <= MAX_KEPT:
            return file.read_bytes()
    return None


class Files:
    """`ctx.files`. Deny rules always hold. What a tool did not declare is judged when it happens."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._judged: set[tuple[Path, Access]] = set()
        self._declared: list[tuple[Path, Access]] = []
        self._judging = asyncio.Lock()

    def declare(self, effects: list[Effect]) -> None:
        """Note where the call's paths lead now, since a link may point elsewhere by the time it is used."""
        self._declared, self._judged = [], set()
        for effect in effects:
            if isinstance(effect, ReadsPath | WritesPath):
                access: Access = "write" if isinstance(effect, WritesPath) else "read"
                self._declared.append((self.resolve(effect.path), access))
                self._judged.add((self.named(effect.path), access))
        self._judged.update(self._declared)

    def declared_above(self, path: Path, access: Access) -> list[Path]:
        """The folders above this resolved path that the running call declared, and so was allowed."""
        if not self._ctx.running:
            return []
        return [
            folder
            for folder, given in self._declared
            if given in (access, "write") and folder in path.parents
        ]

    async def _require(self, path: StrPath, target: Path, access: Access, data: bytes | None = None) -> None:
        """Have the gate judge this use of `path`, which touches `target`, unless it has already."""
        if not self._ctx.running:
            return
        async with self._judging:
            if self._judged.isdisjoint({(target, access), (target, "write")}):
                name = self.shown(self.named(path))
                effect = WritesPath(name) if access == "write" else ReadsPath(name)
                await gate.require(self._ctx, effect, lambda: asyncio.to_thread(self._preview, target, data))
                self._judged.add((target, access))

    def _preview(self, file: Path, data: bytes | None) -> list[View]:
        from weebill.formats import diffs, text_file

        if data is None:
            return []
        old, new = text_file.decode(_old_content(file) or b""), text_file.decode(data)
        if not (old and new):
            return [Plain(f"{len(data):,} bytes that are not text.")]
        return [Diff(self.shown(file), diffs.unified(old.plain, new.plain))]

    def named(self, path: StrPath) -> Path:
        """The absolute path as it was written, links not followed. Accents are encoded as on the disk."""
        if "\0" in str(path):
            raise ToolError("A path cannot hold a NUL character.")
        path = path if isinstance(path, Path) else Path(from_git_bash(os.fspath(path)))
        if path.parts[:1] == ("~",):
            path = self._ctx.workspace.settings.paths.expand(path)
        elif not path.is_absolute():
            path = self._ctx.root / path
        elif self._ctx.temp:
            path = self._ctx.temp.locate(path)
        return as_stored(path)

    def resolve(self, path: StrPath) -> Path:
        """The absolute path with its links followed."""
        found = self.named(path)
        # At a loop of links, realpath stops following them, and `loop/../link` would come out as `link`.
        for _ in range(MAX_LINK_LOOPS):
            if (real := os.path.realpath(found)) == str(found):
                return found
            found = Path(real)
        raise ToolError("That path leads into a loop of links.")

    def inside(self, path: StrPath) -> bool:
        """Whether the path, links resolved, is in the workspace or an added folder."""
        return any(map(self.resolve(path).is_relative_to, self._ctx.agent.policy.roots))

    def shown(self, path: Path) -> str:
        """The path for a reader: relative, if it is in the workspace."""
        try:
            return path.relative_to(self._ctx.root).as_posix()
        except ValueError:
            return str(self._ctx.temp.shown(path) if self._ctx.temp else path)

    def refusal(self, path: Path, access: Access) -> str | None:
        """The rule that closes this absolute path, if any."""
        reasons = (rule(self._ctx, path, access) for rule in self._ctx.workspace.path_rules)
        return next(filter(None, reasons), None)

    def check(self, path: StrPath, access: Access) -> Path:
        """The resolved path, unless a rule closes it or the link that leads to it."""
        resolved = self.resolve(named := self.named(path))
        for each in dict.fromkeys((resolved, named)):
            if reason := self.refusal(each, access):
                raise ToolError(reason)
        return resolved

    def regular(self, path: StrPath) -> Path:
        """`check` for reading, of something that must be a plain file: opening a pipe would block."""
        file = self.check(path, "read")
        if file.is_file():
            return file
        if not file.exists():
            raise ToolError(f"{self.shown(file)} does not exist.{self._suggestion(file)}")
        raise ToolError(f"{self.shown(file)} is {'a folder' if file.is_dir() else 'not a regular file'}.")

    def _suggestion(self, missing: Path) -> str:
        import difflib

        near = []
        if missing.is_relative_to(self._ctx.root):
            near.append(self._ctx.cwd / missing.relative_to(self._ctx.root))  # As if it followed a `cd`.
        with suppress(OSError):
            names = {name.lower(): name for name in os.listdir(missing.parent)[:2000]}
            close = difflib.get_close_matches(missing.name.lower(), names, 1, 0.75)
            near += [missing.parent / names[name] for name in close]
        found = (path for path in near if path.exists() and not self.refusal(path, "read"))
        return next((f" Did you mean {self.shown(path)}?" for path in found), "")

    async def read(self, path: StrPath, limit: int = MAX_KEPT) -> bytes:
        """The file's content. Raises ToolError if it has more than `limit` bytes."""
        await self._require(path, self.resolve(path), "read")
        return await self.read_unasked(path, limit)

    async def read_unasked(self, path: StrPath, limit: int) -> bytes:
        """`read` under the deny rules alone, for Weebill's own bookkeeping."""
        file = self.regular(path)
        if (size := file.stat().st_size) > limit:
            raise ToolError(f"{self.shown(file)} is over the limit of {limit:,} bytes.")
        return await contents(file, size)

    async def write(self, path: StrPath, data: bytes, expect: bytes | None = None) -> None:
        """Whole or not at all, even if cancelled. With `expect`, only if the file still holds those bytes."""
        if not isinstance(data, bytes | bytearray):
            raise TypeError(f"files.write takes bytes, not {type(data).__name__}. Use text.encode().")

        async def write(file: Path, data: bytes) -> None:
            def replace() -> None:
                if expect is not None and expect != (file.read_bytes() if file.exists() else b""):
                    raise ToolError(
                        f"{self.shown(file)} changed just now, so it was left alone. Read it again."
                    )
                write_atomic(file, data, keep_newer=expect is not None)

            change = FileChange("created", file, after=data)
            if file.exists():
                before = await asyncio.to_thread(_old_content, file) if expect is None else expect
                change = FileChange("modified", file, before, data)
            await self._change(change, replace, "written")

        file = self.writable(path)
        await self._require(path, file, "write", data)
        await uninterrupted(self._ctx.workspace.around_write.around(self._ctx, write)(file, data))

    async def delete(self, path: StrPath) -> None:
        """Remove a file, or a link but not what it leads to."""
        entry = self.removable(path)
        await self._require(path, entry, "write")
        await uninterrupted(self._change(FileChange("deleted", entry), entry.unlink, "deleted"))

    async def rename(self, source: StrPath, target: StrPath) -> None:
        """Move a file or a link to a name that is free. Folders on the way are made."""
        old, new = self.removable(source), self.entry(target)

        def check_free() -> None:
            if os.path.lexists(new):
                raise ToolError(f"{self.shown(new)} exists, so {self.shown(old)} was not renamed.")

        def move() -> None:
            import shutil

            check_free()
            new.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(old, new)

        check_free()
        await self._require(source, old, "write")
        await self._require(target, new, "write")
        await uninterrupted(self._change(FileChange("renamed", new, source=old), move, "renamed"))

    async def _change(self, change: FileChange, act: Callable[[], object], done: str) -> None:
        def locked() -> None:
            with _writing:
                act()

        async def make(change: FileChange) -> None:
            try:
                await asyncio.to_thread(locked)
            except OSError as error:
                name = self.shown(change.source or change.path)
                raise ToolError(f"{name} was not {done}: {error.strerror or error}.") from None
            self._ctx.changes.append(change)

        await self._ctx.workspace.around_file_change.around(self._ctx, make)(change)

    def entry(self, path: StrPath) -> Path:
        """`check` for changing the name itself, so that a link is not followed."""
        self.check(path, "write")
        named = self.named(path)
        return self.resolve(named.parent) / named.name

    def removable(self, path: StrPath) -> Path:
        """`entry`, for a file or a link that is there and may be removed."""
        entry = self.entry(path)
        if not os.path.lexists(entry):
            raise ToolError(f"{self.shown(entry)} does not exist.")
        if not entry.is_symlink():
            return self.writable(entry)
        if self.inside(entry) and not self.inside(entry.parent):  # The rules would judge only its target.
            raise ToolError(f"{entry} is a link outside the workspace, so it was left alone.")
        return entry

    def writable(self, path: StrPath) -> Path:
        """`check` for writing. A rename could replace a device or a read-only file, so those are refused."""
        file = self.check(path, "write")
        if file.exists() and not file.is_file():
            raise ToolError(f"{self.shown(file)} is {'a folder' if file.is_dir() else 'not a regular file'}.")
        if file.exists() and not os.access(file, os.W_OK):
            raise ToolError(f"{self.shown(file)} is read-only.")
        return file
