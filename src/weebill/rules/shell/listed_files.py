"""The files that `find -exec` or `xargs` would give to a command, from running what lists them."""

import os
import re
from collections.abc import Callable
from itertools import takewhile

from weebill.rules.shell import read_only
from weebill.rules.shell.syntax import CommandPart, Word

_LISTERS = ("find", "ls", "git", "grep", "rg")
OutputOf = Callable[[CommandPart, bytes | None], bytes]  # A command and what is piped to it give its output.


def is_given_files(part: CommandPart) -> bool:
    return bool(part.started_by and part.started_by.program in ("find", "xargs"))


def names(part: CommandPart, output_of: OutputOf) -> list[str]:
    """Empty if they cannot be told by commands that only read."""
    pipeline = _listing_pipeline(part)
    if not pipeline or pipeline[0].program not in _LISTERS or not all(map(read_only.reads, pipeline)):
        return []
    output = None
    for command in pipeline:
        output = output_of(command, output)
    return list(filter(None, re.split(r"[\0\n]", os.fsdecode(output or b""))))


def with_names(part: CommandPart, files: list[str]) -> CommandPart:
    """The command as it is started for these files."""
    words = part.words[:-1] if part.started_by and part.started_by.program == "xargs" else part.words
    return CommandPart([word for word in words if word.text != "{}"] + [Word(name, name) for name in files])


def _listing_pipeline(part: CommandPart) -> list[CommandPart]:
    if part.started_by and part.started_by.program == "find":
        return [CommandPart(list(takewhile(lambda word: word.text != "-exec", part.started_by.words)))]
    pipeline: list[CommandPart] = []
    while part.piped_from:
        part = part.piped_from
        pipeline.insert(0, part)
    return pipeline
