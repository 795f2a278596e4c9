"""Finding here-documents as Bash does. tree-sitter misreads many, so it is given the code without them."""

import re

from msgspec import Struct

_OPERATOR = re.compile(rb"(?<!<)<<(?!<)")
_START = re.compile(rb"""<<(-?)[ \t]*(\\?\w[\w.-]*|'[\w. -]+'|"[\w. -]+")(?=[ \t\n;|&>])""")
_VARIABLE = rb"\$\w|\$\{\w+\}|\$\?"
# Nothing in it can go on past the line's end, so the text starts on the next line.
_REST_OF_LINE = re.compile(
    rb"""(?>(?:[^'"\\`$()\[<\n]|<(?!<)|%s|'[^'\n]*'|"(?>(?:[^"\\`$\n]|%s)*)")*)\n""" % (_VARIABLE, _VARIABLE)
)


class Heredoc(Struct):
    """The text of a here-document."""

    text: str
    expands: bool  # Its end marker has no quotes, so the shell expands what is in it.


def mask(code: bytes) -> tuple[bytes, dict[int, Heredoc]]:
    """Code of the same length, with `<___` for each `<<END` and spaces for its text.

    Also returns the here-documents, by the offset of their `<`. The caller must check that each is a redirect
    there, and not in quotes. If any has an unusual form, none is masked.
    """
    masked = bytearray(code)
    found = {}
    position = 0
    while operator := _OPERATOR.search(code, position):
        start = _START.match(code, operator.start())
        rest = _REST_OF_LINE.match(code, start.end()) if start else None
        if not start or not rest or b"`" in code[position : start.start()]:
            return code, {}
        marker = start[2].strip(b"\\'\"")
        indent = rb"\t*" if start[1] else b""
        # Within $(...), Bash also ends it at a line that starts with the marker and has a bracket.
        last_line = re.compile(rb"^%s%s(.*\).*)?$" % (indent, re.escape(marker)), re.MULTILINE)
        end = last_line.search(code, rest.end())
        if not end or end[1]:
            return code, {}
        text = code[rest.end() : end.start()].decode(errors="replace")
        found[start.start()] = Heredoc(text, expands=marker == start[2])
        masked[start.start() : start.end()] = b"<".ljust(len(start[0]), b"_")
        masked[rest.end() : end.end()] = b" " * (end.end() - rest.end())
        position = end.end()
    return bytes(masked), found
