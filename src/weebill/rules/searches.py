"""Whether `grep -r` or `rg` would show a file under a deny rule. The program itself is asked."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from weebill.core.verdict import Verdict
from weebill.rules.paths import path_patterns
from weebill.rules.rule_set import RuleSet
from weebill.rules.shell import expansion, read_only
from weebill.rules.shell.folders import WorkingFolders, track
from weebill.rules.shell.parser import parse
from weebill.rules.shell.syntax import CommandPart, Word
from weebill.system.programs import find_program
from weebill.workspace.context import Context

TIMEOUT = 10  # Seconds.
_PROGRAMS = ("grep", "egrep", "fgrep", "rg")
_LIST_FILES = ["-l", "--null", "--color=never"]


def objection(ctx: Context, rule_set: RuleSet, command: str) -> Verdict | None:
    """For a command that would run unasked and with no sandbox to hide the file."""
    closed = list(path_patterns(ctx, ctx.agent.policy.deny, ("read",), True))
    settings, script = ctx.workspace.settings, parse(command)
    folders = track(script, WorkingFolders([ctx.cwd], settings.paths.home))
    searches = (
        (variant, WorkingFolders([folder], cwd.home))
        for part, cwd in zip(script.parts, folders, strict=False)
        if closed and part.program in _PROGRAMS
        for variant in filter(_shows_lines_of_a_folder, expansion.variants(part, script, cwd))
        for folder in cwd.possible
    )
    for part, cwd in searches:
        try:
            shown = _matching_files(part, cwd, settings.child_env())
        except subprocess.TimeoutExpired:
            reason = "It takes too long to tell if this search shows a closed file. Search fewer folders."
            return Verdict("ask", reason, insist=True)
        for rule, pattern in closed:
            if path := next(filter(pattern.matches, shown), None):
                name = os.path.basename(path)
                option = f"-g '!{name}'" if part.program == "rg" else f"--exclude='{name}'"
                reason = (
                    f"It would show {ctx.files.shown(Path(path))}, which is under "
                    f"{rule_set.cite('deny', rule)}. To leave that out, add: {option}"
                )
                return Verdict("ask", reason, insist=True)
    return None


def _shows_lines_of_a_folder(part: CommandPart) -> bool:
    if part.started_by and part.started_by.program in ("xargs", "find", "parallel"):  # It gets more paths.
        return False
    plain = replace(part, words=[_without_following(part.program, word) for word in part.words])
    reads = read_only.reads(plain)
    flags = "inwFI" if part.program == "rg" else "rinwEFI"  # Those that take no value.
    names_only = re.compile(rf"-[{flags}]*[lLcq][{flags}]*|--(files(-with(out)?-match(es)?)?|count|quiet)")
    return bool(reads and reads.searches) and not any(map(names_only.fullmatch, plain.arguments))


def _without_following(program: str, word: Word) -> Word:
    """A search that follows links does not count as read-only, but it too can be run to list its files."""
    if program == "rg":
        text = re.sub(r"^(-[a-zA-Z]*)L|^--follow$", lambda match: f"{match[1] or '-'}n", word.text)
    else:
        text = re.sub(r"^(-[a-zA-Z]*)R|^--dereference-r.*", lambda match: f"{match[1] or '-'}r", word.text)
    return replace(word, text=text)


def _matching_files(part: CommandPart, cwd: WorkingFolders, env: Mapping[str, str]) -> list[str]:
    """Each by its name, and by where that leads."""
    arguments = []
    for word in (word for word in part.words[1:] if word.text != "--json"):  # That would win over -l.
        matches = (cwd.paths(word) or [])[1:] if word.glob else []  # The first is the word itself.
        arguments += list(map(str, matches)) or [cwd.expand_home(word)]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    arguments[end:end] = _LIST_FILES
    if not (program := find_program(part.program, env)):
        return []
    folder = cwd.possible[0]
    try:
        listed = subprocess.run(
            [program, *arguments],
            stdin=subprocess.PIPE if part.piped_from else subprocess.DEVNULL,  # Given a pipe, rg reads that.
            capture_output=True,
            cwd=folder,
            env=env,
            timeout=TIMEOUT,
        )
    except (OSError, ValueError):  # The command will fail in the same way.
        return []
    paths = [os.path.join(folder, os.fsdecode(name)) for name in listed.stdout.split(b"\0") if name]
    return [form(path) for path in paths for form in (os.path.normpath, os.path.realpath)]
