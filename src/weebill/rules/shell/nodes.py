"""What one node of tree-sitter's syntax tree means to Bash."""

import glob
import re
from collections.abc import Callable, Sequence

from tree_sitter import Node

from weebill.rules.shell.syntax import Word

REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")


def is_chain(node: Node) -> bool:
    """Commands joined by `&&` or `||`. The parser puts the last one's redirect around them all."""
    return node.type == "list" or (node.type == "redirected_statement" and node.children[0].type == "list")


def pipes_after_heredoc(node: Node) -> bool:
    """The parser hangs what follows `<<END |` on the here-document."""
    return any(inner.type == "pipeline" for child in node.children[1:] for inner in child.children)


def trailing_arguments(redirect: Node) -> list[Node]:
    """Arguments written after a redirect, which the parser takes for more of its targets."""
    if redirect.type == "file_redirect":
        closes = any(child.type in (">&-", "<&-") for child in redirect.children)
        return redirect.children_by_field_name("destination")[0 if closes else 1 :]
    inner = [
        word for child in redirect.children if child.type in REDIRECTS for word in trailing_arguments(child)
    ]
    return redirect.children_by_field_name("argument") + inner


def read_word(nodes: Sequence[Node], source: Callable[[Node], str]) -> Word:
    """A word is several nodes where the parser split it. `source` gives a node as it was written."""
    raw = "".join(map(source, nodes))
    pieces = [part for node in nodes for part in (node.children if node.type == "concatenation" else [node])]
    text = pattern = unquoted = ""
    dynamic = len(nodes) > 1
    for piece in pieces:
        written = source(piece)
        if piece.type == "raw_string":
            value = written[1:-1]
        elif piece.type == "string":
            value = re.sub(r'\\([$`"\\])|\\\n', r"\1", written[1:-1])
            inner = (source(c).strip() for c in piece.named_children if c.type != "string_content")
            dynamic |= any(expansion != "$?" for expansion in inner)
        elif piece.type == "ansi_c_string":
            value = written[2:-1]
            dynamic |= "\\" in written
        elif piece.children:
            value = written
            dynamic |= written != "$?"
        else:
            for escaped, run in re.findall(r"\\(.?)|([^\\]+)", written, re.DOTALL):
                text += escaped + run
                pattern += glob.escape(escaped) + run
                unquoted += run
            continue
        text += value
        pattern += glob.escape(value)
    braces = "{" in unquoted and ("," in unquoted or ".." in unquoted)
    dynamic |= braces or bool(re.match(r"~[^/]", raw) or re.search(r"\s|\$.|`", unquoted))
    matches = "*" in unquoted or "?" in unquoted or ("[" in unquoted and "]" in unquoted)
    return Word(raw, text, dynamic, pattern if matches else "")
