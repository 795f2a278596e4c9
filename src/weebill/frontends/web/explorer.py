"""Files and changes for the side panel."""

import asyncio
import base64
from itertools import islice
from pathlib import Path

from msgspec import Struct

from weebill.core.errors import ConfigError, WeebillError
from weebill.core.events import Option
from weebill.core.views import Diff, Plain, View
from weebill.formats.images import is_image, prepare
from weebill.formats.text_file import decode_async
from weebill.host import Host
from weebill.host.journal import JournalEntry
from weebill.workspace.confined import ConfinedFiles, FolderEntry

MAX_CHANGES = 200
MAX_OPTIONS = 50
MAX_IMAGE_BYTES = 50_000_000
END_BYTES = 50_000  # Shown of each end of a text that is too large to show whole.


async def folder(host: Host, path: str) -> list[FolderEntry]:
    ctx = host.context()
    files, entries = ctx.files, ConfinedFiles(ctx).entries(path or ".")
    base = files.resolve(path)
    shown = [e for e in entries if e.name != ".git" and not files.refusal(base / e.name, "read")]
    for link in (entry for entry in shown if entry.type == "link"):
        if files.inside(target := base / link.name) and target.is_dir():
            link.type = "dir"
    return sorted(shown, key=lambda entry: (entry.type != "dir", entry.name.casefold()))


class FileContent(Struct):
    """A file for the viewer. With neither `content` nor `image`, it is some other binary file."""

    path: str
    size: int
    content: str | None
    image: bytes | None
    end: str | None = None  # Of a large text, of which `content` is only the start.


async def file(host: Host, path: str) -> FileContent:
    if not path:
        raise ConfigError("Name a file to read.")
    confined = ConfinedFiles(ctx := host.context())
    found = ctx.files.regular(confined.path(path, "read"))
    if (size := found.stat().st_size) > confined.limit:
        return await asyncio.to_thread(_large_file, path, found, size)
    data = await confined.read(path)
    if text_file := await decode_async(data):
        return FileContent(path, len(data), text_file.text, None)
    return FileContent(path, len(data), None, data if is_image(data) else None)


def _large_file(path: str, found: Path, size: int) -> FileContent:
    """An image is shrunk. Of a text, the first and the last lines are given."""
    with found.open("rb") as opened:
        start = opened.read(min(END_BYTES, size // 2))
        if is_image(start) and size <= MAX_IMAGE_BYTES:
            image, _ = prepare(start + opened.read())
            return FileContent(path, size, None, base64.b64decode(image.data))
        opened.seek(size - len(start))
        end = opened.read(len(start))
    if b"\0" in start or b"\0" in end:
        return FileContent(path, size, None, None)
    first, last = start.decode("utf-8-sig", "replace"), end.decode(errors="replace")
    return FileContent(path, size, first.rpartition("\n")[0] or first, None, last.partition("\n")[2] or last)


class Changes(Struct):
    """The Changes panel."""

    diffs: list[Diff]
    remarks: list[View]
    journal: list[JournalEntry]
    gaps: list[Plain]


async def changes(host: Host) -> Changes:
    if host.journal is None:
        raise WeebillError("This needs the undo feature, which is not installed.")
    entries, views = await host.journal.entries(), await host.journal.diff()
    return Changes(
        diffs=[view for view in views if isinstance(view, Diff)],
        remarks=[view for view in views if not isinstance(view, Diff)],
        journal=[entry for entry in entries if entry.kind != "dir"][:MAX_CHANGES],
        gaps=[Plain(gap, "warn") for gap in host.journal.gaps()],
    )


def offered(host: Host, options: list[Option]) -> list[Option]:
    """The completions that suit a browser: no /exit, and no file that the explorer would hide."""
    files = host.context().files

    def suits(option: Option) -> bool:
        if option.key.startswith("@") and option.label not in host.ui.mentions:
            return files.inside(option.label) and not files.refusal(files.named(option.label), "read")
        return option.label != "/exit"

    return list(islice(filter(suits, options), MAX_OPTIONS))
