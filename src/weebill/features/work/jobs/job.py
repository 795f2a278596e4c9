"""One background command, and the ways to wait for it."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from weebill.formats.printable import shorten, visible
from weebill.workspace.command import RunningCommand
from weebill.workspace.output import clean

if TYPE_CHECKING:
    from weebill.features.work.jobs.screen import EmulatedTerminal

MAX_RECENT = 64_000  # Characters of output in which a pattern is looked for.
MAX_PACED_LINES = 30  # Of one input. The rest is typed at once.
POLL_SECONDS = 0.05
PROMPT_SECONDS = 0.2  # A program that is silent this long after a prompt is waiting for an answer.
START_SECONDS = 5  # That a program on a terminal has for its first output.
MATCH_SECONDS = 0.5  # The longest that one search for a pattern may take.


class Job:
    """A background command, with the number by which the model and the user know it."""

    def __init__(
        self, id: int, command: RunningCommand, sandbox: str | None, terminal: EmulatedTerminal | None = None
    ) -> None:
        self.id, self.command, self.agent = id, command, command.agent
        self.session = command.agent.session
        self.sandbox = sandbox or "outside"  # Where it runs, whatever the mode has become since.
        self.terminal = terminal
        self.started_at = time.monotonic()
        self.ended_at = 0.0
        self.stopped_by = ""
        self.end_reported = False  # Whether its agent knows that it has ended.
        self.typing_allowed = False  # The user has agreed to whatever is typed into it.
        self.is_plain_shell = False  # A shell in which a command still means what it does in a new one.
        self._recent = command.output.text(MAX_RECENT)  # Output since the last call of the Job tool.
        self._typed = ""  # Its echo is no match for a pattern.
        self._on_more: Callable[[], object] | None = None
        command.on_text = self._remember

    @property
    def running(self) -> bool:
        return not self.command.finished.is_set()

    @property
    def status(self) -> str:
        if self.running:
            return "running"
        if self.command.runaway_message:
            return "stopped for printing too much"
        return (
            f"stopped by {self.stopped_by}" if self.stopped_by else f"exit code {self.command.process.code}"
        )

    @property
    def failed(self) -> bool:
        return not self.running and not self.stopped_by and self.command.process.code != 0

    @property
    def seconds(self) -> int:
        return round((self.ended_at or time.monotonic()) - self.started_at)

    @property
    def title(self) -> str:
        return visible(shorten(self.command.launch.command, 80))

    def _remember(self, text: str) -> None:
        self._recent += text
        if len(self._recent) > 2 * MAX_RECENT:
            if self._on_more:  # Before a flood pushes the match out.
                self._on_more()
            self._recent = self._recent[-MAX_RECENT:]

    def forget_recent(self) -> None:
        self._recent = self._typed = ""

    async def type(self, keys: str) -> None:
        """Line by line, since many a prompt drops what was typed before it was shown."""
        assert self.terminal
        self._recent, self._typed = "", keys
        *lines, rest = re.split(r"(?<=\r)(?=.)", keys, maxsplit=MAX_PACED_LINES, flags=re.DOTALL)
        for line in lines:
            self.terminal.type(line)
            await self.wait_for_prompt(1, silence=0.3, after_prompt=0.03)
        self.terminal.type(rest)

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.command.finished.wait()

    async def _wait_until(self, condition: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not (met := condition()) and self.running and (left := deadline - time.monotonic()) > 0:
            await self.wait(min(left, POLL_SECONDS))
        return met

    async def wait_for_pattern(self, pattern: str, seconds: float) -> bool:
        """Whether the recent output came to hold it before the time ran out or the job ended."""
        searched, found = None, False

        def search() -> bool:
            nonlocal searched, found
            if not found and searched is not self._recent:
                searched = self._recent
                text = clean(searched)
                for line in self._typed.split("\r"):
                    text = text.replace(f"{line}\n", "\n", 1)
                found = holds(text, pattern)
            return found

        self._on_more = search
        try:
            return await self._wait_until(search, seconds)
        finally:
            self._on_more = None

    async def wait_for_prompt(
        self, seconds: float, silence: float, after_prompt: float = PROMPT_SECONDS
    ) -> None:
        """Until the program on its terminal asks for something, or has printed nothing for `silence`."""
        terminal, began = self.terminal, time.monotonic()
        assert terminal

        def is_waiting() -> bool:
            silent = time.monotonic() - max(terminal.printed_at, began)
            if not terminal.printed_at:  # It is still starting.
                return silent > max(silence, START_SECONDS)
            answered = terminal.printed_at > began or not self._typed
            return silent > silence or (silent > after_prompt and answered and terminal.at_prompt)

        await self._wait_until(is_waiting, seconds)

    async def stop(self, by: str) -> None:
        if self.running:
            self.stopped_by = by
            await self.command.stop()

    def output(self, limit: int) -> str:
        """All that it has printed, for the user."""
        if self.terminal and self.running:
            self.terminal.flush()
        return self.command.output.text(limit).rstrip("\n")

    def report(self, room: int) -> str:
        """How it stands, and the output that the model has not had yet."""
        self.end_reported = not self.running
        if self.terminal and self.running:
            self.terminal.flush()
        output = self.command.output.take(room - 400).rstrip("\n")
        return f"Job {self.id}: {self.status}.\n{output or '(no new output)'}"


def holds(text: str, pattern: str) -> bool:
    """Whether the pattern is in the text, as it is or as a regular expression, in any letter case."""
    import regex

    if pattern.lower() in text.lower():
        return True
    try:
        return bool(regex.search(pattern, text, regex.IGNORECASE | regex.MULTILINE, timeout=MATCH_SECONDS))
    except (regex.error, TimeoutError):
        return False
