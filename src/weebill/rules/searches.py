"""Whether a search would show a file under a deny rule. The programs themselves are asked."""

import os
import re
import subprocess
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from weebill.core.verdict import Verdict
from weebill.rules.language import Rule
from weebill.rules.paths import path_patterns
from weebill.rules.rule_set import RuleSet
from weebill.rules.shell import expansion, listed_files, read_only
from weebill.rules.shell.folders import WorkingFolders, track
from weebill.rules.shell.listed_files import OutputOf
from weebill.rules.shell.parser import parse
from weebill.rules.shell.syntax import CommandPart, Word
from weebill.system.programs import find_program
from weebill.workspace.context import Context

TIMEOUT = 10  # Seconds.
_PROGRAMS = ("grep", "egrep", "fgrep", "rg")
_PRINTERS = ("cat", "tac", "nl", "head", "tail", "sed", "awk", "cut", "sort", "jq")
_LIST_FILES = ["-l", "--null", "--color=never"]


def objection(ctx: Context, rule_set: RuleSet, command: str) -> Verdict | None:
    """For a command that would run unasked and with no sandbox to hide the file."""
    closed = list(path_patterns(ctx, ctx.agent.policy.deny, ("read",), True))
    if not closed:
        return None
    settings, script = ctx.workspace.settings, parse(command)
    folders = track(script, WorkingFolders([ctx.cwd], settings.paths.home))
    searches = (
        (variant, folder)
        for part, cwd in zip(script.parts, folders, strict=False)
        if part.program in _PROGRAMS or listed_files.is_given_files(part)
        for variant in expansion.variants(part, script, cwd)
        for folder in cwd.possible
    )

    def closing_rule(folder: Path, name: str) -> Rule | None:
        paths = [resolve(folder / name) for resolve in (os.path.normpath, os.path.realpath)]
        return next((rule for rule, pattern in closed if any(map(pattern.matches, paths))), None)

    for part, folder in searches:
        output_of = partial(_output, WorkingFolders([folder], settings.paths.home), settings.child_env())
        try:
            if listed_files.is_given_files(part):
                shown = _shown_of_listed(part, partial(closing_rule, folder), output_of)
            else:
                shown = _matching_files(part, output_of) if _searches_a_folder(part) else []
        except subprocess.TimeoutExpired:
            reason = "It takes too long to tell if this search shows a closed file. Search fewer folders."
            return Verdict("ask", reason, insist=True)
        for name in shown:
            if rule := closing_rule(folder, name):
                reason = (
                    f"It would show {ctx.files.shown(Path(os.path.normpath(folder / name)))}, which is under "
                    f"{rule_set.cite('deny', rule)}. {_how_to_leave_out(part, os.path.basename(name))}"
                )
                return Verdict("ask", reason, insist=True)
    return None


def _how_to_leave_out(part: CommandPart, name: str) -> str:
    if listed_files.is_given_files(part):
        return "Leave that out of the list of files."
    return "To leave that out, add: " + (f"-g '!{name}'" if part.program == "rg" else f"--exclude='{name}'")


def _shown_of_listed(part: CommandPart, is_closed: Callable[[str], object], output_of: OutputOf) -> list[str]:
    """The closed files among those that `find` or `xargs` gives it, if it would show their lines."""
    if part.program not in (*_PROGRAMS, *_PRINTERS) or not read_only.reads(listed_files.with_names(part, [])):
        return []
    names = list(filter(is_closed, listed_files.names(part, output_of)))
    if names and part.program in _PROGRAMS:
        return _matching_files(listed_files.with_names(part, names), output_of)
    return names


def _searches_a_folder(part: CommandPart) -> bool:
    plain = replace(part, words=[_without_following(part.program, word) for word in part.words])
    reads = read_only.reads(plain)
    return bool(reads and reads.searches)


def _without_following(program: str, word: Word) -> Word:
    """A search that follows links does not count as read-only, but it too can be run to list its files."""
    if program == "rg":
        text = re.sub(r"^(-[a-zA-Z]*)L|^--follow$", lambda match: f"{match[1] or '-'}n", word.text)
    else:
        text = re.sub(r"^(-[a-zA-Z]*)R|^--dereference-r.*", lambda match: f"{match[1] or '-'}r", word.text)
    return replace(word, text=text)


def _matching_files(search: CommandPart, output_of: OutputOf) -> list[str]:
    """The files whose lines it would show."""
    flags = "inwFI" if search.program == "rg" else "rinwEFIH"  # Those that take no value.
    names_only = re.compile(rf"-[{flags}]*[lLcq][{flags}]*|--(files(-with(out)?-match(es)?)?|count|quiet)")
    if any(map(names_only.fullmatch, (_without_following(search.program, w).text for w in search.words))):
        return []
    words = [word for word in search.words if word.text != "--json"]  # That would win over -l.
    ends = (n for n, word in enumerate(words) if word.text == "--" and words[n - 1].text != "-e")
    end = next(ends, len(words))
    words[end:end] = [Word(option, option) for option in _LIST_FILES]
    listed = output_of(replace(search, words=words), b"" if search.piped_from else None)
    return [os.fsdecode(name) for name in listed.split(b"\0") if name]


def _output(cwd: WorkingFolders, env: Mapping[str, str], part: CommandPart, piped: bytes | None) -> bytes:
    """What the part prints. Given a pipe, even an empty one, rg reads that and not the folder."""
    if not (program := find_program(part.program, env)):
        return b""
    folder, arguments = cwd.possible[0], []
    for word in part.words[1:]:
        matches = [os.path.join(".", name) for name in cwd.matches(word, folder)]  # So none is an option.
        arguments += matches or [cwd.expand_home(word)]
    try:
        return subprocess.run(
            [program, *arguments],
            input=piped,
            stdin=subprocess.DEVNULL if piped is None else None,
            capture_output=True,
            cwd=folder,
            env=env,
            timeout=TIMEOUT,
        ).stdout
    except (OSError, ValueError):  # The command will fail in the same way.
        return b""
