"""What the word at the caret could become: a command, its first argument, or something to attach."""

import asyncio
import heapq
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from weebill.core.events import Option
from weebill.formats.file_walk import walk
from weebill.host import Host

MAX_FILES = 100_000
MAX_SHOWN = 200
FRESH_SECONDS = 10  # How long the list of files is used before it is read again.
_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]*)|([^\s"]*))$')
_ARGUMENT = re.compile(r"/(\S+) +(\S*)")


class Completer:
    """Completes commands and @ mentions. It indexes files in the background, then calls `on_indexed`."""

    def __init__(self, host: Host, on_indexed: Callable[[], None]) -> None:
        self._host, self._on_indexed = host, on_indexed
        self._files: list[tuple[str, str]] = []  # Each path in lower case, and as it is.
        self._stale_at = 0.0

    def complete(self, before: str) -> tuple[int, list[Option]]:
        """Where in the text before the caret the word starts, and options whose keys would replace it."""
        if re.fullmatch(r"/[\w:.-]*", before):
            return 0, self._commands(before[1:].lower())
        if match := _MENTION.search(before, max(0, len(before) - 1000)):
            return match.start(), self._mentions(match[1] or match[2] or "")
        if (match := _ARGUMENT.fullmatch(before)) and (command := self._host.commands.find(match[1])):
            choices = (choice for choice in command.choices if choice.startswith(match[2].lower()))
            return match.start(2), [Option(choice + " ", choice) for choice in choices]
        return 0, []

    def _commands(self, word: str) -> list[Option]:
        known = {"exit": ("Leave Weebill", ("quit",))} | {
            name: (command.help, command.aliases) for name, command in self._host.commands.items()
        }
        ranked = []
        for name, (help, aliases) in known.items():
            names = [name.lower(), *aliases]
            matches = [  # Best first.
                word in names,
                names[0].startswith(word),
                any(alias.startswith(word) for alias in names),
                word in names[0],
            ]
            if any(matches):
                after_help = bool(word) or name != "help"  # A bare "/" lists /help first.
                ranked.append((matches.index(True), after_help, name, help))
        return [Option(f"/{name} ", f"/{name}", help) for *_, name, help in sorted(ranked)]

    def _mentions(self, word: str) -> list[Option]:
        others = [
            Option(f"@{name} ", name, mention.about)
            for name, mention in self._host.ui.mentions.items()
            if word.lower() in name.lower()
        ]
        paths = (
            [] if word.startswith(("/", "~", "..")) else self._matching_paths(word.lower().removeprefix("./"))
        )
        return [*map(_path_option, paths or self._folder_entries(word)), *others[:MAX_SHOWN]]

    def _matching_paths(self, word: str) -> list[str]:
        if time.monotonic() > self._stale_at:
            self._stale_at = float("inf")
            self._host.background(self._index())
        found = [pair for pair in self._files if word in pair[0]]
        if not found:  # Its letters in order, as "tcf" finds tests/conftest.py.
            letters = re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, word)))
            found = [pair for pair in self._files if letters.match(pair[0])]

        def rank(pair: tuple[str, str]) -> tuple[bool, bool, bool, int, str]:
            path = pair[0].rstrip("/")
            name = path.rpartition("/")[2]
            starts = name.startswith(word) or path.startswith(word)
            return not starts, word not in name, name[:1] == ".", path.count("/"), path

        return [
            path for _, path in heapq.nsmallest(MAX_SHOWN, found, rank) if path != word or word[-1] != "/"
        ]

    def _folder_entries(self, word: str) -> list[str]:
        """One folder's entries, for what the list of the workspace's files leaves out."""
        name = word.rpartition("/")[2]
        folder, found = word.removesuffix(name), []
        with suppress(OSError, ValueError), os.scandir(self._host.paths.expand(folder)) as entries:
            for entry in islice(entries, MAX_FILES):
                if entry.name.lower().startswith(name.lower()) and (name or entry.name[0] != "."):
                    slash = "/" if entry.is_dir() else ""
                    found.append(folder + entry.name + slash)
        return sorted(found)[:MAX_SHOWN]

    async def _index(self) -> None:
        try:
            self._files = await asyncio.to_thread(self._walk)
        finally:
            self._stale_at = time.monotonic() + FRESH_SECONDS
        self._on_indexed()

    def _walk(self) -> list[tuple[str, str]]:
        paths = set()
        for path in islice(walk(self._host.context().root), MAX_FILES):
            paths.add(path)
            while path := path.rpartition("/")[0]:
                paths.add(path + "/")
        return [(path.lower(), path) for path in paths]


def _path_option(path: str) -> Option:
    """A folder is left open, so that completion goes on inside it."""
    quote = '"' if " " in path else ""
    return Option(f"@{quote}{path}" + ("" if path.endswith("/") else f"{quote} "), path)
