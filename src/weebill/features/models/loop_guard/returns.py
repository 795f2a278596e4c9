"""Notices files that go back to a state in which a command has failed: version A, then B, then A again."""

import re
from contextlib import suppress
from pathlib import Path

from weebill.core.agent import Agent
from weebill.core.effects import RunsCommand
from weebill.core.errors import Halt
from weebill.core.events import CheckState
from weebill.core.hooks import Proceed
from weebill.core.messages import Message, ToolResult, note
from weebill.system.file_status import stamp
from weebill.workspace import watched
from weebill.workspace.context import Context, context_for

MAX_FILES, MAX_BYTES = 200, 1_000_000  # Watched in one turn, and of each.
MAX_REPEATED = 2  # The same step from one failed state to another: A, B, A, B, A ends the turn.
_COMPARES = re.compile(r"\bgit\b.*\b(stash|bisect|switch|checkout|rebase|merge|cherry-pick)\b")
State = frozenset[tuple[Path, int | None]]  # The files that differ from the turn's start, with their hashes.


class FailedStates:
    """For one turn of one agent. A state is of all files, since a change elsewhere may be the fix."""

    def __init__(self) -> None:
        self._original: dict[Path, int | None] = {}
        self._hashes: dict[Path, tuple[object, int | None]] = {}  # With the stamp at which each was taken.
        self._state: State = frozenset()
        self._failed: dict[State, str] = {}  # With the command.
        self._changed: set[Path] = set()  # Since the last request.
        self._last: State | None = None  # The failed state that the files were in last.
        self._steps: set[tuple[State | None, State]] = set()  # From one failed state to the next.
        self._repeated = 0
        self._check_rounds = 0

    async def follow(self, ctx: Context, proceed: Proceed) -> ToolResult:
        named = watched.named_files(ctx)
        for file in named:
            if file not in self._original and len(self._original) < MAX_FILES:
                self._original[file] = self._hash(file)
        result = await proceed()
        for file in named:  # Two quick writes of one size can have the same stamp.
            self._hashes.pop(file, None)
        before = self._state
        self._state = frozenset(
            (f, now) for f, old in self._original.items() if (now := self._hash(f)) != old
        )
        self._changed |= {file for file, _ in before ^ self._state}
        for command in (effect.command for effect in ctx.effects if isinstance(effect, RunsCommand)):
            if _COMPARES.search(command):  # Looking at another version, and coming back, is no loop.
                self._changed, self._last = set(), None
            elif watched.has_failed(result):
                if self._state not in self._failed:
                    self._changed = set()
                    self._fail(command)
            elif self._state == before or self._failed.get(self._state) == command:
                # The test is flaky, or what was missing has been installed. So going back can be right.
                self._steps, self._repeated = set(), 0
                if self._failed.get(self._state) == command:
                    del self._failed[self._state]
        return result

    def note_check(self, check: CheckState | None) -> None:
        """Before a call changes the files: the check of `until` may have failed on them."""
        if check and check.status == "failed" and check.rounds != self._check_rounds:
            self._check_rounds = check.rounds
            self._fail(check.command)

    def _fail(self, command: str) -> None:
        self._failed.setdefault(self._state, command)
        self._arrive()

    def _arrive(self) -> None:
        """At a failed state. Taking back one experiment after another repeats no step."""
        if self._last != self._state:
            step, self._last = (self._last, self._state), self._state
            self._repeated = self._repeated + 1 if step in self._steps and step[0] is not None else 0
            self._steps.add(step)

    def judge(self, agent: Agent) -> None:
        """Before a request: tell the model of a return, and end the turn if it keeps going round."""
        changed, self._changed = self._changed, set()
        if not changed or self._state not in self._failed:
            return
        files = ", ".join(sorted(map(context_for(agent).files.shown, changed))[:5])
        what = f"{files} back to a state in which `{self._failed[self._state][:100]}` has already failed"
        self._arrive()
        if self._repeated >= MAX_REPEATED and self._state:  # To start over is no reason to stop.
            raise Halt(f"Stopped: the model goes round in a loop. It put {what}. Tell it how to go on.")
        text = (
            f"You have put {what}. That is a loop, unless you took back an experiment or the failure had "
            "another cause. Read the failure again, and try something different."
        )
        agent.add(Message("user", [note("repeats", text)]))

    def _hash(self, file: Path) -> int | None:
        now = stamp(file)
        if file not in self._hashes or self._hashes[file][0] != now:
            value = hash(now) if now else None
            with suppress(OSError):
                if now and now.size <= MAX_BYTES and file.is_file():
                    value = hash(file.read_bytes())
            self._hashes[file] = now, value
        return self._hashes[file][1]
