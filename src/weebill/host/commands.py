"""Commands are written once and return data; each interface draws it."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec import Struct

from weebill.core.errors import ConfigError, Remedy
from weebill.core.messages import Block, Message
from weebill.core.policy import Narrowing
from weebill.core.views import Code, Diff, Markdown, Plain, Styled, Table, View

EXIT_WORDS = ("exit", "quit", "/exit", "/quit")  # An interface that can be left looks for these itself.


class Invocation:
    """What follows a command's name."""

    def __init__(
        self,
        text: str,
        words: list[str] | None = None,
        stdin: Callable[[int], Awaitable[bytes]] | None = None,
        as_json: bool = False,
        attachments: Sequence[Block] = (),
    ) -> None:
        self.text = text
        self.as_json = as_json  # Only the reply's `data` will be printed.
        self.attachments = attachments  # They go with the prompt that the command returns, if any.
        self._words = words
        self.stdin = stdin  # From the command line only: reads at most that many bytes.

    @property
    def words(self) -> list[str]:
        """Split at spaces, but not inside quotes. A backslash stays, as Windows paths need."""
        if self._words is None:
            found = re.finditer(r'"([^"]*)"(?!\S)|\'([^\']*)\'(?!\S)|(\S+)', self.text)
            self._words = [match[match.lastindex or 0] for match in found]
        return self._words

    def split(self, *switches: str) -> tuple[list[str], set[str]]:
        """The plain words, and which of these switches were given. Any other switch is an error."""
        given = {word for word in self.words if word.startswith("--")}
        if unknown := given - set(switches):
            takes = f" This command takes {', '.join(switches)}." if switches else ""
            raise ConfigError(f"Unknown option {min(unknown)}.{takes}")
        return [word for word in self.words if word not in given], given


class Reply(Struct):
    """What a command returns: views to display, data for programs, or a prompt to run."""

    views: list[View] = []
    data: Any = None  # What --json prints. Bytes go to a pipe as they are, without --json.
    prompt: Message | None = None  # Starts a turn.
    narrowing: Narrowing = Narrowing()  # Holds for that turn.
    failed: bool = False
    remedies: list[Remedy] = []  # Ways out, if it failed.


Handler = Callable[[Invocation], Awaitable[Reply | View | str | None]]


class Command(Struct):
    """A slash command."""

    name: str
    run: Handler  # Raises WeebillError to fail in words.
    help: str
    hint: str = ""  # Its arguments, as in "[FILE] [--turn]".
    aliases: tuple[str, ...] = ()
    anytime: bool = False  # Safe while a turn runs. Other commands wait for its end.
    choices: tuple[str, ...] = ()  # First arguments to complete.


class CommandTable(dict[str, Command]):
    """The slash commands, by name."""

    def __init__(self) -> None:
        super().__init__()
        self.fallbacks: list[Callable[[str], Command | None]] = []  # Asked about a name that none has.

    def find(self, name: str) -> Command | None:
        """Also by an alias, and in any letter case."""
        named = (c for c in self.values() if name.lower() in (c.name.lower(), *c.aliases))
        others = (command for fallback in self.fallbacks if (command := fallback(name)))
        return self.get(name) or next(named, None) or next(others, None)


class Flag(Struct):
    """A command-line flag that sets a setting. A feature or plugin lists its own in `FLAGS`."""

    name: str  # With its dashes.
    key: str  # The setting, as in "max_turns" or "permissions.allow".
    help: str
    metavar: str = ""  # Without one, the flag takes no value and sets `const`.
    const: Any = True
    repeat: bool = False  # It can be given several times, and sets a list.
    choices: tuple[str, ...] = ()  # Values for a shell to complete, where the setting's type names none.


class Subcommand(Struct):
    """Makes `weebill NAME ARGS` run a command, with no model. Listed in `SUBCOMMANDS`."""

    name: str
    command: str  # With any leading arguments, as in "buddy feed".
    help: str = ""  # Without one, --help leaves it out.


def as_text(view: View) -> str:
    """A view with no styling."""
    match view:
        case Plain(text=text) | Markdown(text=text) | Code(text=text):
            return text
        case Diff(path=path, patch=patch):
            return f"--- {path}\n+++ {path}\n{patch.rstrip(chr(10))}"
        case Styled(lines=lines):
            return "\n".join("".join(span.text for span in line).rstrip() for line in lines)
        case Table(columns=columns, rows=rows, title=title):
            rows = [columns, *rows] if any(columns) else rows
            widths = [max(map(len, column)) for column in zip(*rows, strict=False)]
            aligned = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
            return "\n".join([title, *aligned] if title else aligned)
