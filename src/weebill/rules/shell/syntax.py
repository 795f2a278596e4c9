"""A shell command line, taken apart into what it would run and what it would open."""

from __future__ import annotations

import re
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from weebill.rules.shell.placeholders import general_form
from weebill.rules.shell.variables import is_cosmetic, is_plain_setting

# These can set a variable where the parser does not see it.
_SETTERS = ("export", "declare", "typeset", "local", "readonly", "unset", "source", ".", "eval", "mapfile",
            "readarray", "getopts", "let", "wait", "trap", "builtin", "command", "shopt",
            "alias")  # fmt: skip

STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin")
_SYSTEM_FOLDER = re.compile(r"/(usr/)?bin/")


class Word(Struct, frozen=True):
    """One word of a command: the program's name, an argument, or a redirect's target."""

    raw: str  # As it was written.
    text: str  # Without its quotes. Expansions stay as they were written.
    dynamic: bool = False  # Only the running shell knows its value.
    glob: str = ""  # If the shell would match it against file names, the pattern for that.

    @property
    def plain(self) -> str:
        """Without quotes, unless they hold it together or keep the shell from expanding it."""
        return self.text if re.fullmatch(r"[\w@%+=:,./-]+", self.text) else self.raw


class CommandPart(Struct, eq=False):
    """One program that would be started, or a bare assignment."""

    words: list[Word]
    variables: list[str] = []  # Each NAME=value that it runs with.
    started_by: CommandPart | None = None  # The command that starts it, such as `timeout` or `bash -c`.
    starts: list[CommandPart] = []  # The commands that it starts.
    output_used_by: CommandPart | None = None  # The command that gets its output as an argument or a file.
    piped_from: CommandPart | None = None  # The command before it in a pipeline.
    stdin: str | None = None  # A here-document or here-string.
    function: str = ""  # The shell function whose body it is in.
    is_wrapper: bool = False  # It does nothing but start other parts.
    runs_first: bool = False  # It is sure to run, in the shell itself, before all that follow.
    may_repeat: bool = False  # It is in a loop or a function, so it may run more than once.
    assigns: list[str] = []  # The shell variables that it sets, as `x=1` and `read x` do.
    values: dict[str, list[Word]] = {}  # What the loops and assignments before it gave to variables.

    @property
    def program(self) -> str:
        """The program's name, wherever it lies."""
        return self.words[0].text.rpartition("/")[2].lower().removesuffix(".exe") if self.words else ""

    @property
    def arguments(self) -> list[str]:
        return [word.text for word in self.words[1:]]

    @property
    def significant_variables(self) -> list[str]:
        """The variables that could change what it does."""
        return [variable for variable in self.variables if not is_cosmetic(variable)]

    def without_settings(self) -> CommandPart:
        """The same command without variables such as `DEBUG=1`."""
        return replace(self, variables=[one for one in self.variables if not is_plain_setting(one)])

    @property
    def is_system_program(self) -> bool:
        """Whether its name means the system's program of that name."""
        if not self.words or self.words[0].dynamic:
            return False
        if not all(map(is_plain_setting, self.significant_variables)):
            return False
        return _SYSTEM_FOLDER.sub("", self.words[0].text, 1) == self.program and (
            self.words[0].text[:1] == "/" or "/" not in self.words[0].text
        )

    @property
    def text(self) -> str:
        return " ".join([*self.significant_variables, *(word.plain for word in self.words)])

    @property
    def as_written(self) -> str:
        return " ".join([*self.variables, *(word.raw for word in self.words)])

    @property
    def general_forms(self) -> list[str]:
        """The command with placeholders, as in `git push origin <branch>`, if it has such a form."""
        known = not any(word.dynamic or word.glob for word in self.words)
        form = general_form([word.text for word in self.words]) if known else None
        return [" ".join([*self.significant_variables, form])] if form else []

    @property
    def allow_forms(self) -> list[str]:
        """What an allow rule is tried on: the part and its wrappers, but not a `find` that runs it."""
        wrappers = (
            self.started_by.allow_forms if self.started_by and self.started_by.program != "find" else []
        )
        return [self.text, self.as_written, *self.general_forms, *wrappers]

    @property
    def deny_forms(self) -> list[str]:
        """What a deny or ask rule is tried on. The last is the plainest, such as `git push origin main`."""
        rest = self.arguments
        if self.program == "git":
            rest = [word.text for word in split_git(self.words[1:])[1]]
        plain = [" ".join([self.program, *words]) for words in (self.arguments, rest)]
        general = general_form([self.program, *rest])
        return [self.as_written, self.text, *([general] if general else []), *plain]


def split_git(words: list[Word]) -> tuple[Word | None, list[Word]]:
    """Of git's arguments: the folder after the last `-C`, and the words from the subcommand on."""
    folder = None
    index = 0
    while index < len(words) and (option := words[index].text).startswith("-"):
        if option == "-C" and index + 1 < len(words):
            folder = words[index + 1]
        index += 2 if option in ("-C", "-c", "--git-dir", "--work-tree") else 1
    return folder, words[index:]


class Redirect(Struct):
    """A file that the shell opens for a command, as with `>` or `<`."""

    target: Word
    writes: bool
    parts_before: int  # How many parts come before the one that it belongs to.
    values: dict[str, list[Word]] = {}  # As for a part.


class Script(Struct, dict=True):
    """A whole command line, as the flat list of what it would run and open."""

    parts: list[CommandPart] = []
    redirects: list[Redirect] = []
    assigned: list[str] = []  # A variable's name, for each place that sets it.
    expanded: set[str] = set()  # The variables whose values it uses.
    uncertainty: str = ""  # Why Bash might run or open more than these, if it might.

    @cached_property
    def may_set_other_variables(self) -> bool:
        """Beyond those in `assigned`."""
        return any(map(_may_set_variables, self.parts))


def _may_set_variables(part: CommandPart) -> bool:
    if part.variables and part.program in (":", "set", "break", "continue"):  # In `sh`, these keep them.
        return True
    if part.program in ("printf", "read"):
        return any(re.match(r"-\w*[va]", argument) for argument in part.arguments)
    if not part.words:
        return not part.assigns  # An array.
    return part.program in _SETTERS or any(word.dynamic for word in part.words[:1])
