"""A cheap look at what a call does, for features that follow every call and cannot wait for the journal."""

import os
import re
from pathlib import Path

from weebill.core.effects import RunsCommand, WritesPath
from weebill.core.messages import ToolResult
from weebill.workspace.context import Context

MAX_WORDS = 200  # Of one command.
_FILE_NAME = re.compile(r"[\w./-]*\w\.[A-Za-z]\w{0,7}\b")
_FAILURE = re.compile(
    r"\b[1-9]\d* (failed|failing|errors?)\b|^(FAILED|FAIL)\b|^(#|ℹ) fail [1-9]", re.MULTILINE
)


def named_files(ctx: Context) -> list[Path]:
    """The files of the workspace that the call says it will write, or that its commands mention."""
    files = []
    for effect in ctx.effects:
        if isinstance(effect, WritesPath):
            files.append(ctx.root / effect.path)
        elif isinstance(effect, RunsCommand):
            words = (word for word in re.split(r"[^\w./-]+", effect.command) if len(word) < 256)
            folder = ctx.cwd
            files += [folder / word for word in words if _FILE_NAME.fullmatch(word)][:MAX_WORDS]
    normal = (Path(os.path.normpath(file)) for file in files)
    return [file for file in dict.fromkeys(normal) if file.is_relative_to(ctx.root)]


def has_failed(result: ToolResult) -> bool:
    """Whether a command failed, also where a pipe hid its exit code but the tests' last lines say so."""
    return result.status != "ok" or bool(_FAILURE.search(result.text[-600:]))
