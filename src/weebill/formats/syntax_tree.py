"""Parsing with tree-sitter, whose recovery from errors can take quadratic time."""

import time

from tree_sitter import Language, Node, Parser

MAX_SECONDS = 0.5  # Of CPU, and a further second for each megabyte. Code that has few errors needs far less.
_CHUNK_BYTES = 512


def parse(language: Language, code: bytes) -> Node:
    """Raises TimeoutError past the limit."""
    deadline = time.thread_time() + MAX_SECONDS + len(code) / 1e6
    cut_short = False

    def read(offset: int, point: object) -> bytes:
        nonlocal cut_short
        cut_short = time.thread_time() > deadline
        return b"" if cut_short else code[offset : offset + _CHUNK_BYTES]

    root = Parser(language).parse(read).root_node
    if cut_short:
        raise TimeoutError
    return root
