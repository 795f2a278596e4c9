"""Whether a command may have a harmless setting to store in git's config, itself or in a script that it runs.

This only decides if the config is opened. What may stay in it is up to `git_config`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from weebill.features.safety.sandbox.git_config import HARMLESS
from weebill.rules.shell import read_only
from weebill.rules.shell.folders import WorkingFolders, track
from weebill.rules.shell.parser import TooComplex, parse
from weebill.rules.shell.suggest import is_interpreter
from weebill.rules.shell.syntax import CommandPart, Word, split_git

MAX_SCRIPTS = 20  # That are read for one command.
MAX_BYTES = 100_000  # Of each.
_WRITERS = ("branch", "checkout", "switch", "remote", "fetch", "pull", "submodule", "worktree", "init")
_TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
_RULE = re.compile(r"^(\w[\w./ -]*):(?!=)(.*(?:\n[ \t].*|\n(?=\n))*)", re.MULTILINE)
_SCRIPT_NAME = re.compile(r"\./.+|.+\.(sh|bash|py|[cm]?js|rb)")


def may_write_config(command: str, cwd: Path, home: Path) -> bool:
    try:
        script = parse(command)
    except TooComplex:
        return False
    for part, where in zip(script.parts, track(script, WorkingFolders([cwd], home)), strict=False):
        if _is_writer(part):
            return True
        for folder in where.possible:
            texts = islice(_scripts(_started_by(part), folder), MAX_SCRIPTS)
            if any(_is_writer(call) for text in texts for call in _git_calls(text)):
                return True
    return False


def _is_writer(part: CommandPart) -> bool:
    if part.program != "git" or read_only.reads(part) is not None:
        return False
    name, *arguments = [word.text for word in split_git(part.words[1:])[1]] or [""]
    return name in _WRITERS or (name == "config" and any(map(HARMLESS.fullmatch, arguments)))


def _started_by(part: CommandPart) -> list[str]:
    """Those of the part's words that may name a script or a task which it runs."""
    if part.program in _TASK_FILES:
        return [part.program, *part.arguments]
    if is_interpreter(part.program) or part.program in ("source", "."):
        return [f"./{name}" if name[:1] != "/" else name for name in _operands(part.arguments)[:1]]
    return [word.text for word in part.words[:1] if "/" in word.text]


def _scripts(words: list[str], folder: Path) -> Iterator[str]:
    """The text of the scripts and tasks that these words name, and of those that they name in turn."""
    tasks: dict[str, str] = {}
    seen: set[str] = set()
    pending = list(words)
    if words[:1] in (["make"], ["just"]) and not any("=" not in word for word in _operands(words[1:])):
        pending += list(_tasks(words[0], folder))[:1]  # The default.
    for word in pending:  # The list grows meanwhile.
        if word in seen:
            continue
        seen.add(word)
        if word in _TASK_FILES:
            tasks |= _tasks(word, folder)
        is_file = _SCRIPT_NAME.fullmatch(word) or (word == words[0] and "/" in word)
        if text := tasks.get(word) or (_read(folder / word) if is_file else ""):
            yield text
            pending += _words(text)


def _tasks(runner: str, folder: Path) -> dict[str, str]:
    """By name: a rule's prerequisites and recipe, or a package's script."""
    text = next(filter(None, (_read(folder / name) for name in _TASK_FILES[runner])), "")
    if runner in ("make", "just"):
        return {name: body for names, body in _RULE.findall(text) for name in names.split()}
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {name: str(line) for name, line in json.loads(text)["scripts"].items()}
    return {}


def _git_calls(text: str) -> Iterator[CommandPart]:
    """In any language: `git remote add` and `["git", "remote", "add"]` have the same words."""
    for line in re.findall(r"\bgit\b[^\n;&|)]{0,300}", text):
        yield CommandPart([Word(word, word) for word in _words(line)])


def _words(text: str) -> list[str]:
    return re.findall(r"[\w./$-][\w./:=$-]*", text)


def _operands(arguments: list[str]) -> list[str]:
    return [argument for argument in arguments if not argument.startswith("-")]


def _read(file: Path) -> str:
    """Without its comment lines. Empty for what is not a small file of text."""
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= MAX_BYTES:
            return re.sub(r"(?m)^[ \t]*#.*", "", file.read_text(encoding="utf-8-sig"))
    return ""
