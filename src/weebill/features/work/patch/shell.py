"""A patch that a model sends as a shell command, as Codex takes it. No shell is started for it."""

import os
import re
import shlex

from msgspec.structs import replace

from weebill.core.errors import ToolError
from weebill.tools import names
from weebill.workspace.context import Context

_PROGRAM = r"apply_?patch"
_HEREDOC = r"""<<(?P<dash>-?)[ \t]*(?P<quote>['"]?)\\?(?P<word>[\w-]++)(?P=quote)"""
_CD = re.compile(r"""\s*cd[ \t]+((?:'[^'\n]*'|"[^"$`\n]*"|\\.|[^\s'"\\;&|$`<>()])+)[ \t]*(?:&&|;|\n)""")
_OPENINGS = [
    re.compile(rf"\s*{_PROGRAM}[ \t]*{_HEREDOC}(?P<more>.*)\n"),
    re.compile(rf"\s*cat[ \t]*{_HEREDOC}[ \t]*\|[ \t]*{_PROGRAM}\b(?P<more>.*)\n"),
]
_ALONE = (
    "Nothing was run. Send apply_patch by itself, or after one `cd`, and other commands in their own call."
)


def unwrap(ctx: Context) -> None:
    """Make the Bash call one to apply_patch, if that is what its command is."""
    command, folder = str(ctx.call.arguments["command"]).replace("\r\n", "\n"), ctx.cwd
    if re.match(r"\s*(ba|z)?sh -l?c ", command) and len(words := _words(command)) == 3:
        command = words[2]
    if cd := _CD.match(command):
        [name] = shlex.split(cd[1])
        folder = ctx.files.named(name) if name.startswith(("~", "/")) else folder / name
        command = command[cd.end() :]
    if (patch := _patch(command)) is None:
        return
    if not folder.is_dir():
        raise ToolError(f"Nothing was changed. There is no folder {ctx.files.shown(folder)}.")

    def from_workspace(heading: re.Match[str]) -> str:
        path = heading[2].strip()
        return heading[1] + " " + (path if os.path.isabs(path) else ctx.files.shown(folder / path))

    if folder != ctx.root:
        patch = re.sub(r"(?im)^(\*\*\* (?:\w+ File|Move to):)(.+)", from_workspace, patch)
    ctx.call = replace(ctx.call, name=names.APPLY_PATCH, arguments={"patch": patch})


def _patch(command: str) -> str | None:
    if opening := next(filter(None, (pattern.match(command) for pattern in _OPENINGS)), None):
        body = command[opening.end() :]
        if opening["dash"]:
            body = re.sub(r"(?m)^\t+", "", body)
        patch, *after = re.split(rf"(?m)^{opening['word']}[ \t]*$", body, maxsplit=1)
        if (opening["more"] + "".join(after)).strip():
            raise ToolError(_ALONE)
        return patch
    if re.match(rf"""\s*{_PROGRAM}[ \t]+['"]""", command):
        if len(words := _words(command)) != 2:
            raise ToolError(_ALONE)
        return words[1]
    # After other commands, but not as a line within a heredoc that writes a script.
    if re.search(rf"(?m)(^|&&|;)[ \t]*{_PROGRAM}[ \t]*\Z", command.partition("<<")[0]):
        raise ToolError(_ALONE)
    return None


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError:
        return []
