"""A workspace file as text, and the way back to its bytes."""

from __future__ import annotations

import asyncio
import codecs
import re

from msgspec import Struct

from weebill.core.errors import ToolError

MAX_BYTES = 20_000_000  # Of a file that is edited, replaced or compared.
_LINE_END = re.compile(r"\r\n|\n")


class TextFile(Struct):
    """A file's bytes and their text. Any encoding but "utf-8" is a guess."""

    data: bytes
    text: str  # With its own line ends, and without a byte-order mark.
    encoding: str = "utf-8"
    bom: bool = False

    @property
    def newline(self) -> str:
        """The line end that most of it uses."""
        if "\n" not in self.text and "\r" in self.text:
            return "\r"
        return "\r\n" if self.text.count("\r\n") * 2 > self.text.count("\n") else "\n"

    @property
    def plain(self) -> str:
        """The text as it is shown, with every line end a newline."""
        return self.text.replace("\r\n" if "\n" in self.text else "\r", "\n")

    @property
    def _mark(self) -> str:
        return "\ufeff" if self.bom else ""

    def encode(self, text: str) -> bytes:
        try:
            return text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file seems to be in {self.encoding}, which cannot hold {text[error.start]!a}. "
                "Nothing was changed. Use an escape sequence, or convert the file to UTF-8 first."
            ) from None

    def rewritten(self, text: str) -> bytes:
        """New content in this file's encoding, with its byte-order mark and its line ends."""
        if self.newline != "\n":
            text = _LINE_END.sub(self.newline, text)
        if self.data:
            text = text.removeprefix("\ufeff")
        return self.encode(self._mark + text)

    def spliced(self, changes: list[tuple[int, int, str]]) -> bytes:
        """The bytes with each span of the text, in order, replaced. All other bytes are copied."""
        parts, expected = [], [self._mark]
        at, copied, offset = 0, 0, len(self.encode(self._mark))
        for start, end, new in changes:
            offset += len(self.encode(self.text[at:start]))
            parts += [self.data[copied:offset], self.encode(new)]
            expected += [self.text[at:start], new]
            copied = offset = offset + len(self.encode(self.text[start:end]))
            at = end
        data = b"".join([*parts, self.data[copied:]])
        # An encoding with shift states has no fixed byte for a character.
        if data.decode(self.encoding, "replace") != "".join([*expected, self.text[at:]]):
            raise ToolError(
                f"A file in {self.encoding} cannot be edited in place. Convert it to UTF-8 first."
            )
        return data


def count_lines(text: str) -> int:
    """A last line counts even if it has no line end."""
    return text.count("\n") + bool(text and not text.endswith("\n"))


def decode(data: bytes) -> TextFile | None:
    """None for what is not text."""
    encoding = _encoding(data)
    if encoding is None:
        return None
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return None
    if "\0" in text:
        return None
    return TextFile(data, text.removeprefix("\ufeff"), encoding, bom=text.startswith("\ufeff"))


async def decode_async(data: bytes) -> TextFile | None:
    """`decode`, in a thread unless it is sure to be quick."""
    if len(data) < 256_000 and _is_utf8_text(data):
        return decode(data)
    return await asyncio.to_thread(decode, data)


def _is_utf8_text(data: bytes) -> bool:
    return b"\0" not in data and (data.isascii() or data.decode(errors="replace").encode() == data)


def _encoding(data: bytes) -> str | None:
    if _is_utf8_text(data):  # It needs no guess, nor the guesser's import time.
        return "utf-8"
    import chardet

    guess = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data), prefer_superset=True
    )
    if guess["encoding"] is None:
        return None
    encoding = codecs.lookup(guess["encoding"]).name
    if encoding in ("utf-16", "utf-32"):  # These would add a byte-order mark to every piece that we encode.
        return encoding + ("-le" if data[0] == 0xFF else "-be")
    return encoding.removesuffix("-sig")
