"""The patch format that GPT models are trained on. Its hunks are placed by their lines, not by numbers."""

import re
from typing import Literal

from msgspec import Struct

from weebill.core.errors import ToolError

MAX_FILES, MAX_HUNKS = 500, 2000
BEGIN, END, END_OF_FILE = "*** Begin Patch", "*** End Patch", "*** End of File"
_HEADING = re.compile(r"\*\*\* (Add File|Update File|Delete File|Move to):(.*)", re.IGNORECASE)
_LINE_NUMBERS = re.compile(r"^-\d+(,\d+)? \+\d+(,\d+)? @@")  # A habit from unified diffs.
_WRAPPER = re.compile(r"\s*+(```\w*|(apply_?patch\s*)?<<\s*\S+|EOF)?\s*")


class Hunk(Struct):
    """One place in a file."""

    anchors: list[str] = []  # Lines that come before it, the outermost first.
    lines: list[tuple[str, str]] = []  # Each a sign (" ", "-" or "+") and a line's text.
    at_end: bool = False  # It ends where the file does.

    @property
    def old(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "+"]

    @property
    def new(self) -> list[str]:
        return [text for sign, text in self.lines if sign != "-"]


class FilePatch(Struct):
    """What a patch does to one file."""

    action: Literal["add", "update", "delete"]
    path: str
    hunks: list[Hunk] = []  # To add a file, one hunk with all of its lines.
    move_to: str = ""

    @property
    def old_text(self) -> str:
        return "".join(f"{line}\n" for hunk in self.hunks for line in hunk.old)

    @property
    def new_text(self) -> str:
        return "".join(f"{line}\n" for hunk in self.hunks for line in hunk.new)


def parse(patch: str) -> list[FilePatch]:
    """Raises ToolError, with the line that is wrong."""
    files: list[FilePatch] = []
    for number, line in _body(patch):
        try:
            if heading := _HEADING.fullmatch(line):
                _read_heading(files, heading[1].lower(), heading[2].strip())
            elif files:
                _read_line(files[-1], line)
            elif line.strip():
                raise ValueError(
                    "expected `*** Add File: PATH`, `*** Update File: PATH` or `*** Delete File: PATH`"
                )
        except ValueError as error:
            raise ToolError(
                f"Nothing was changed. Line {number} of the patch: {error}: {line[:200]!r}"
            ) from None
    for file in files:
        for hunk in file.hunks:
            _sign_empty_lines(hunk, "+" if file.action == "add" else " ")
        file.hunks = [hunk for hunk in file.hunks if hunk.lines]
        if file.action == "update" and not (file.hunks or file.move_to):
            raise ToolError(f"Nothing was changed. The patch has no hunk for {file.path}.")
    if not files:
        raise ToolError("The patch names no file.")
    if len(files) > MAX_FILES or sum(len(file.hunks) for file in files) > MAX_HUNKS:
        raise ToolError(f"A patch may have {MAX_FILES} files and {MAX_HUNKS:,} hunks. Split it up.")
    return files


def _body(patch: str) -> list[tuple[int, str]]:
    """The numbered lines between the first and the last marker."""
    lines = list(enumerate(patch.removeprefix("\ufeff").replace("\r\n", "\n").split("\n"), 1))
    while lines and _WRAPPER.fullmatch(lines[-1][1]):
        lines.pop()
    first = next((index for index, (_, line) in enumerate(lines) if not _WRAPPER.fullmatch(line)), 0)
    if not lines or lines[first][1].strip() != BEGIN:
        raise ToolError(f"Nothing was changed. A patch begins with the line `{BEGIN}`.")
    if lines[-1][1].strip() != END:  # It may have been cut off, and half a change must not be made.
        raise ToolError(f"Nothing was changed. A patch ends with the line `{END}`.")
    return [(number, line) for number, line in lines[first:-1] if line.rstrip() not in (BEGIN, END)]


def _read_heading(files: list[FilePatch], kind: str, path: str) -> None:
    if not path:
        raise ValueError("the path is missing")
    if kind == "move to":
        if not files or files[-1].action != "update" or files[-1].move_to:
            raise ValueError("`*** Move to` belongs after `*** Update File`")
        files[-1].move_to = path
    elif kind == "add file":
        files.append(FilePatch("add", path, [Hunk()]))
    else:
        files.append(FilePatch("update" if kind == "update file" else "delete", path))


def _read_line(file: FilePatch, line: str) -> None:
    if file.action == "delete":
        if line.strip() and not line.startswith(("-", "@@")):
            raise ValueError("a file that is deleted takes no lines")
        return
    if line.startswith("\\ No newline"):
        return
    if file.action == "add":
        if line.startswith("+") or not line:
            file.hunks[0].lines.append((line[:1], line[1:]))
        elif line.rstrip() not in ("@@", END_OF_FILE):
            raise ValueError("each line of a new file starts with +")
        return
    if not file.hunks or (line.startswith("@@") and file.hunks[-1].lines):
        file.hunks.append(Hunk())
    hunk = file.hunks[-1]
    if line.startswith("@@"):
        anchor = _LINE_NUMBERS.sub("", line[2:].removeprefix(" ")).removesuffix("@@")
        if anchor.strip():
            hunk.anchors.append(anchor.rstrip())
    elif line.rstrip() == END_OF_FILE:
        hunk.at_end = True
    elif line.startswith((" ", "-", "+")):
        hunk.lines.append((line[0], line[1:]))
    elif line:
        raise ValueError("each line of a hunk starts with a space, - or +")
    elif hunk.lines:
        hunk.lines.append(("", ""))


def _sign_empty_lines(hunk: Hunk, sign: str) -> None:
    """An empty line has lost its sign, unless it only sets the next hunk or file apart."""
    while hunk.lines and not hunk.lines[-1][0]:
        hunk.lines.pop()
    hunk.lines = [(own or sign, text) for own, text in hunk.lines]
