"""Views as an editor draws them. It takes all text for Markdown, so other text is escaped or fenced."""

import re
from pathlib import Path
from typing import Any

from acp import schema

from weebill.core.views import Code, Diff, Markdown, Plain, View
from weebill.formats.printable import printable, visible
from weebill.formats.wording import backticks
from weebill.host.commands import as_text

_HUNK = re.compile(r"^@@ -(\d+),(\d+) \+(\d+),\d+ @@\n((?:[ +-].*\n)*)", re.MULTILINE)


def text(source: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=source.encode(errors="replace").decode())


def escaped(source: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&~|$]|^[#+-]", r"\\\g<0>", printable(source), flags=re.MULTILINE)


def fenced(source: str, language: str = "") -> str:
    fence = backticks(source)
    language = re.sub(r"[^\w+-]", "", language.rpartition(".")[2])
    return f"{fence}{language}\n{visible(source).rstrip()}\n{fence}"


def markdown(view: View) -> str:
    match view:
        case Markdown(text=source):
            return source
        case Plain(text=source) if "\n" not in source:
            return escaped(source)
        case Code(text=source, language=language):
            return fenced(source, language)
    return fenced(as_text(view), "diff" if isinstance(view, Diff) else "")


def card_content(views: list[View], root: Path) -> list[Any]:
    """The body of a tool call's card."""
    parts: list[Any] = []
    for view in views:
        if isinstance(view, Diff):
            parts += _hunks(view, root)
        else:
            parts.append(schema.ContentToolCallContent(content=text(markdown(view))))
    return parts


def first_line(diff: Diff) -> int | None:
    """Where the first hunk is in the new file."""
    hunk = _HUNK.search(diff.patch)
    return int(hunk[3]) if hunk else None


def _hunks(diff: Diff, root: Path) -> list[Any]:
    """The protocol wants old and new text. A hunk's own two sides keep that small, and can be replayed."""
    parts: list[Any] = []
    for start, length, _, body in _HUNK.findall(visible(diff.patch)):
        lines = body.split("\n")[:-1]
        old, new = ("".join(line[1:] + "\n" for line in lines if line[0] != other) for other in "+-")
        created = start == length == "0"
        parts.append(
            schema.FileEditToolCallContent(
                path=str(root / diff.path), old_text=None if created else old, new_text=new
            )
        )
    remarks = re.findall(r"^\\ (.*)", diff.patch, re.MULTILINE)  # Such as that the diff was truncated.
    return parts + card_content([Plain(remark) for remark in remarks], root)
