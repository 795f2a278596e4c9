"""Whether git would have to change a read-only file: a protected one, or one above the workspace.

Git goes on past a file that it cannot write. That leaves a checkout half done, or a stash that will not pop.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from weebill.features.safety.sandbox.paths import SandboxPaths
from weebill.features.safety.sandbox.places import within
from weebill.rules.shell import git_content
from weebill.rules.shell.folders import WorkingFolders, track
from weebill.rules.shell.parser import TooComplex, parse
from weebill.rules.shell.syntax import split_git
from weebill.workspace.context import Context

_TAKES_VALUE = re.compile(r"-[bBcCmsX]|-[a-z]+m|--(message|create|strategy)")


def obstacle(paths: SandboxPaths, command: str) -> str:
    """One such file and why it is read-only, going by the repository as it is before the command."""
    writable = paths.writable()
    protected = list(filter(os.path.exists, paths.protected(writable)))
    with suppress(TooComplex, git_content.Unknown):
        for name, file in _written(paths.ctx, command, writable):
            if not within(file, writable):
                return f"{file}, which is outside the workspace"
            # A checkout gets to its end without the file, and the model is told of that afterwards.
            if name in ("checkout", "switch"):
                continue
            if within(file, protected) or (os.path.exists(file) and paths.ctx.files.refusal(file, "write")):
                return f"{paths.ctx.files.shown(file)}, which is protected"
    return ""


def _written(ctx: Context, command: str, writable: list[Path]) -> Iterator[tuple[str, Path]]:
    """Each file, with git's subcommand."""
    settings, script = ctx.workspace.settings, parse(command)
    folders = track(script, WorkingFolders([ctx.cwd], settings.paths.home))
    for part, cwd in zip(script.parts, folders, strict=False):
        if part.program != "git" or any(word.dynamic for word in part.words):
            continue
        option, words = split_git(part.words[1:])
        name, *arguments = [word.text for word in words] or [""]
        if not (compared := _compared(name, arguments)):
            continue
        for folder in map(ctx.files.resolve, (cwd.paths(option) or []) if option else cwd.possible):
            top = next(
                (above for above in (folder, *folder.parents) if os.path.lexists(above / ".git")), None
            )
            if top and within(folder, writable):
                for file in git_content.differing_files(compared, top, settings.child_env()):
                    yield name, file


def _compared(name: str, arguments: list[str]) -> list[str]:
    """The revisions for which `git diff` lists the files that this git command writes, if there are any."""
    if "--" in arguments:  # It names its files.
        return []
    operands = [
        "@{-1}" if text == "-" else text
        for before, text in zip(["", *arguments], arguments, strict=False)
        if (text == "-" or not text.startswith("-")) and not _TAKES_VALUE.fullmatch(before)
    ]
    match name, operands:
        case "stash", [] | ["push"] | ["save", *_]:
            return ["HEAD"]
        case "reset", [] | [_] if "--hard" in arguments:
            return operands or ["HEAD"]
        case "checkout" | "switch" | "rebase", [revision]:
            return ["HEAD", revision]
        case "merge", [revision]:
            return [f"HEAD...{revision}"]
        case "pull", [] | [_, _]:
            return [f"HEAD...{'/'.join(operands) or '@{upstream}'}"]
        case "cherry-pick" | "revert", [revision]:
            return [f"{revision}^", revision]
    return []
