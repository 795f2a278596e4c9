"""Which of the journal's changes are the run's own, and which may be the user's.

The journal files all that changes during a command under that command. But tests run for long, a user goes on
typing meanwhile, and a test run does not edit code. So such a change is taken for the user's, unless it looks
like the tests' output, or the model has written code that names the file.
"""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from weebill.core.messages import ToolCall
from weebill.features.work.verify import running
from weebill.formats.rebuildable import ALWAYS_REBUILT, BUILD_ENDINGS, BUILD_FOLDERS
from weebill.host import running_tests
from weebill.host.journal import JournalEntry
from weebill.workspace.project import LANGUAGES

_TYPED = {*LANGUAGES, ".md", ".rst", ".txt", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".css", ".env", ""}
_TYPED |= {".ipynb", ".sql", ".tex", ".scss"}
_CUT_TITLE = 150  # A longer title in the journal may lack part of its command.
_WORD = re.compile(r"[\w.-]+")
_EDITS_IN_PLACE = re.compile(r"\b(?:sed -i|perl -\w*i|rm |mv )[^;&|\n]*")
_FORMATS = re.compile(r"(fmt|format|black|isort|prettier|pre-commit)\b|--fix|--write")


def may_hold_a_save(root: Path, entries: list[JournalEntry]) -> set[str]:
    """The files that changed during a command, when the user could have been the one who wrote them."""
    names = {entry.path for entry in entries if entry.compared and entry.kind == "file"}
    own = (name for name in names if ALWAYS_REBUILT.isdisjoint(map(os.fsencode, PurePath(name).parts)))
    return {name for name in own if os.path.isfile(root / name) and not os.path.islink(root / name)}


class Authorship:
    """Selects among the entries of `host.journal`."""

    def __init__(self) -> None:
        self._words: set[str] = set()  # Of the run's commands, other than test runs.
        self._patterns: set[str] = set()  # Such as `*.py`, that its background commands edit.
        self._written: set[str] = set()  # Of the code that it wrote, which a test run may have executed.

    def note_call(self, call: ToolCall, check: str) -> None:
        command = call.arguments.get("command")
        if not isinstance(command, str):
            texts = (
                value for key, value in call.arguments.items() if isinstance(value, str) and "path" not in key
            )
            self._written.update(word for text in texts if "(" in text for word in _WORD.findall(text))
        elif not running_tests.only_tests(command, check):
            self._words.update(_WORD.findall(command))
            if call.arguments.get("background") or re.search(r"(?<![&>])&(?![&>])", command):
                words = (word for edit in _EDITS_IN_PLACE.findall(command) for word in edit.split())
                self._patterns.update(word for word in words if "*" in word and _WORD.search(word))
            self._written.update(_WORD.findall(command) if re.search(r"(?<![2&])>", command) else ())

    def edits(self, check: str, entries: list[JournalEntry]) -> list[JournalEntry]:
        """What the model and its sub-agents changed."""
        return [entry for entry in entries if self._is_edit(check, entry)]

    def edits_and_output(self, check: str, scripts: str, entries: list[JournalEntry]) -> list[JournalEntry]:
        """Also what their test runs left behind. `scripts` is the text of the check's own files."""
        written = set(
            re.findall(r"(?:>|\btouch |\btee )\s*(?:-a )?(?:\./)?([\w./-]+)", f"{check}\n{scripts}")
        )
        made = {entry.path for entry in entries if entry.action == "created" and entry.author != "user"}
        edited = {entry.path for entry in self.edits(check, entries)}
        formats = _FORMATS.search(f"{check}\n{scripts}")

        def is_output(entry: JournalEntry) -> bool:
            path = PurePath(entry.path)
            folders = set(map(os.fsencode, path.parts[:-1]))
            if folders & (ALWAYS_REBUILT | BUILD_FOLDERS) or os.fsencode(path.name).endswith(BUILD_ENDINGS):
                return True
            if entry.path in written or (formats and entry.path in edited):
                return True
            return entry.path in made and (entry.kind != "file" or path.suffix.lower() not in _TYPED)

        return [e for e in entries if self._is_edit(check, e) or (e.author != "user" and is_output(e))]

    def _is_edit(self, check: str, entry: JournalEntry) -> bool:
        if entry.author == "user":
            return False
        path = PurePath(entry.path)
        is_named = path.name in self._words or any(fnmatchcase(entry.path, glob) for glob in self._patterns)
        if entry.between_calls:  # While a background command ran.
            return is_named
        name, _, rest = entry.by.partition("(")
        command = rest[:-1] if rest.endswith(")") and len(entry.by) < _CUT_TITLE else ""
        if entry.compared and (name == running.TITLE or running_tests.only_tests(command, check)):
            return path.name in self._written or (entry.action == "deleted" and path.suffix in LANGUAGES)
        if entry.compared and running_tests.names_all_it_writes(command):
            return path.name in command or is_named
        return True
