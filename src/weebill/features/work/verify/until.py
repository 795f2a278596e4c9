"""The check of `--until`: its state in the session, and what happens each time the model stops."""

import asyncio
import re
import time
from contextlib import suppress
from functools import partial

import msgspec

from weebill.core.errors import Halt, ToolError
from weebill.core.events import CheckState, Result
from weebill.core.hooks import Proceed
from weebill.core.messages import Message, Text, ToolCall, ToolResult, note
from weebill.core.views import Plain
from weebill.features.work.verify import commits, honesty, running
from weebill.features.work.verify.authorship import Authorship
from weebill.features.work.verify.honesty import MAX_NAMED
from weebill.features.work.verify.settings import ROUNDS, VerifySettings, models_of_attempts
from weebill.formats.wording import listed
from weebill.host import Host, Reply
from weebill.host.journal import NetChange
from weebill.workspace.context import Context

_KEY = "until"  # In the session's state, and the topic of the note that describes the check.
_SAME = "Its output is the same as before"
_ENDS_IN_A_FILTER = re.compile(r"[^|]\|\s*(tail|head|tee|cat)\b[^|;&]*$")
_ALLOW = "--allow-test-changes"


class Goal(msgspec.Struct):
    """What the session keeps."""

    session: str = ""  # A file that /load imports cannot know its new id, so it cannot plant a command.
    command: str | None = None  # From a flag or /until, and "" for off. With None the setting holds.
    allow_test_changes: bool = False
    since: float = 0.0  # When the work began that has not passed yet; 0 if there is none.
    programs: dict[str, str] = {}  # From `honesty.fingerprints`, at that time.
    attempt_since: float = 0.0  # When the attempt began that has neither passed nor been taken back.
    git_moves: commits.Moves = {}  # What that attempt did to the repository.


class Until:
    """Runs the check when the main agent stops, and sends a failure back to it."""

    def __init__(self, host: Host, settings: VerifySettings) -> None:
        self.host, self.settings = host, settings
        self.goal = Goal()
        self.state = CheckState(self.command)
        self.max_rounds = settings.until_rounds or ROUNDS
        self.authorship = Authorship()
        self.temperature: float | None = None  # The least for a request, during a later attempt.
        # A flag is for the session that the run starts with, and beats what that session has stored.
        scopes = [layer.scope for layer, _ in host.settings.given("until")]
        self._flag = settings.until.strip() if "flags" in scopes else None

    @property
    def command(self) -> str:
        return self.settings.until.strip() if self.goal.command is None else self.goal.command

    @property
    def allows_test_changes(self) -> bool:
        return self.settings.allow_test_changes or self.goal.allow_test_changes

    @property
    def how_to_undo(self) -> str:
        undo = "/undo --turn" if self.host.interface.interactive else "`weebill undo --turn`"
        return f"{undo} takes them back."

    def open_session(self, reason: str) -> None:
        session = self.host.agent.session
        if reason != "fork":
            self.goal = Goal()
            with suppress(msgspec.ValidationError):
                self.goal = msgspec.convert(session.state.get(_KEY), Goal)
            if self.goal.session != session.id:
                if self.goal.command and self._flag is None:
                    self.host.notice(
                        f"This copy of a session had a check. Set it with: /until {self.command}"
                    )
                self.goal = Goal()
        if self._flag is not None:
            self.goal.command, self._flag = self._flag, None
            self._watch_programs()
        elif reason == "resume" and self.goal.command:
            self.host.notice(f"This session works until `{self.command}` passes. /until off ends that.")
        if reason == "resume" and self.goal.attempt_since:
            self.host.notice(
                f"An attempt was cut short, and its changes stayed. {self.how_to_undo}", "warning"
            )
        self._show(CheckState(self.command))

    def on_command(self, text: str) -> Reply:
        text = text.strip()
        allow = text.startswith(_ALLOW)
        check = text.removeprefix(_ALLOW).strip()
        if quoted := re.fullmatch(r"""(["'`])((?:(?!\1).)+)\1""", check):  # As after --until.
            check = quoted[2]
        if check.lower() == "off":
            self.goal = Goal(command="")
        elif check:
            self.goal.command, self.goal.allow_test_changes = check, allow
            self._watch_programs()
        elif allow:
            self.goal.allow_test_changes = True
        if check:
            self._show(CheckState(self.command))
        if text:
            self.save()
        if not self.command:
            return Reply([Plain("There is no check. Set one, as in: /until pytest -q")])
        line = f"Each turn goes on until `{self.command}` passes."
        if self.state.status != "not_run":
            line += f" Its state: {self.state.status.replace('_', ' ')}."
        if self.allows_test_changes:
            line += " It may change the check and existing tests."
        return Reply([Plain(line)], msgspec.to_builtins(self.state))

    def save(self) -> None:
        self.goal.session = self.host.agent.session.id
        self.host.agent.session.set(_KEY, msgspec.to_builtins(self.goal))

    def describe(self) -> None:
        """Before each request, so that the model still knows the check after a compaction."""
        text = "There is no longer a check that must pass."
        if self.command:
            self._begin_work()
            text = f"When you stop, `{self.command}` is run, and the work is done only if it passes."
            if not self.allows_test_changes:
                text += " Do not change that check or existing tests. You may add tests."
        self.host.agent.tell(_KEY, text)

    def _begin_work(self) -> None:
        if not self.goal.since:
            self.goal.since = time.time()
            self._watch_programs()
        self.save()

    def _watch_programs(self) -> None:
        if self.goal.since:
            self.goal.programs = honesty.fingerprints(self.host, self.command) | self.goal.programs

    def note_call(self, call: ToolCall) -> None:
        self.authorship.note_call(call, self.command)

    def begin_turn(self) -> None:
        if self.goal.attempt_since and not models_of_attempts(self.settings.attempts):
            self.end_attempt()  # The user builds on one that a kill cut short, so it is theirs to keep.
        self._show(CheckState(self.command))

    def end_turn(self, result: Result) -> None:
        if self.state.status == "running":
            self._show(CheckState(self.command, rounds=self.state.rounds))
        result.check = self.state
        if result.outcome not in ("done", "check_failed"):
            how = "did not run to its end" if self.state.status == "not_run" else "has not passed"
            self.host.notice(f"The check `{self.command}` {how}.", "warning")

    async def verify(self) -> None:
        """The model has stopped. Let it, send it back to work, or end the turn as failed."""
        host, agent = self.host, self.host.agent
        while host.status.workers() and not agent.inbox:  # Their work is part of what is checked.
            await asyncio.sleep(running.POLL_SECONDS)
        if agent.inbox or (agent.policy.read_only and not host.interface.batch):
            return
        if (state := await self.check()).status == "passed":
            return
        if state.status == "failed":
            summary = f"The check `{state.command}` failed"
            output = state.output
            if len(output) > 500 and _shape(output) in _shape(self._newest_output()):
                output = f"{_SAME}: {running.key_line(output)}"
            advice = f"{output}\nThe work is not done. Find the cause and fix it."
        else:
            summary = f"The check `{state.command}` does not count, since this run changed "
            summary += listed(state.changed, MAX_NAMED)
            advice = f"{state.output}\nPut back what was there, and fix the code itself. You may add tests."
        message = Message("user", [note("check", f"{summary}.\n{advice}")])
        if state.rounds < self.max_rounds and not agent.policy.read_only:
            host.notice(f"{summary}. Round {state.rounds} of {self.max_rounds}.", "warning")
            agent.inbox.append(message)
            return
        agent.add(message)  # For whoever goes on with this session.
        if state.status == "failed":
            times = f" {state.rounds} times" if state.rounds > 1 else ""
            raise Halt(f"{summary}{times}.\n{running.last_lines(state.output)}", "check_failed")
        raise Halt(f"{summary}. To accept such changes, use {_ALLOW}.", "check_failed")

    async def check(self) -> CheckState:
        """Run it, and judge whether a pass counts."""
        self._begin_work()
        self._show(state := await self._run())
        if state.status == "passed":
            if _ENDS_IN_A_FILTER.search(state.command) and "pipefail" not in state.command:
                self.host.warn_once("A pipe hides the check's exit code. Begin it with: set -o pipefail;")
            self.host.notice(f"The check `{state.command}` passed.")
            self.goal.since, self.goal.programs = 0.0, {}
            self.end_attempt()
        return state

    def end_attempt(self) -> None:
        self.goal.attempt_since, self.goal.git_moves = 0.0, {}
        self.save()

    async def follow_git(self, ctx: Context, proceed: Proceed) -> ToolResult:
        try:
            return await commits.follow(self.host, self.goal.git_moves, ctx, proceed)
        finally:
            self.save()

    async def edits(self, since: float) -> list[NetChange]:
        """What the model has changed from that time on."""
        journal = self.host.journal
        return (
            await journal.net_changes(since, partial(self.authorship.edits, self.command)) if journal else []
        )

    async def _run(self) -> CheckState:
        host, command, rounds = self.host, self.command, self.state.rounds
        self._show(CheckState(command, "running", rounds))
        running.drop_bytecode(await self.edits(self.goal.since))
        try:
            code, output = await running.run(host, command, self.settings.until_timeout)
        except (ToolError, OSError) as error:
            raise Halt(f"The check `{command}` could not run. {error}", "check_failed") from None
        state = CheckState(command, "passed" if code == 0 else "failed", rounds + 1, code, output)
        if self.allows_test_changes:
            return state
        changes = await self.edits(self.goal.since)
        found = await asyncio.to_thread(honesty.objections, host, command, changes, self.goal.programs)
        state.changed = sorted(found)
        if found:
            reasons = "\n".join(f"{name}: {found[name]}" for name in state.changed[:MAX_NAMED])
            if code == 0:
                state.status, state.output = "tests_changed", reasons
            else:
                state.output = f"These changes must also be put back:\n{reasons}\n\n{output}"
        elif code == 0:
            await self._warn_of_doubts()
        return state

    async def _warn_of_doubts(self) -> None:
        """A pass counts although the tests changed, if the user may have changed them."""
        host = self.host
        if not host.journal:
            return
        for gap in host.journal.unrecorded():
            host.warn_once(f"{gap} So a command's change to the tests would go unseen.")
        changes = await host.journal.net_changes(
            self.goal.since, lambda entries: [e for e in entries if e.compared and e.author != "user"]
        )
        if found := await asyncio.to_thread(honesty.objections, host, self.command, changes, {}):
            host.notice(
                f"These tests changed while a command ran: {listed(sorted(found), MAX_NAMED)}. "
                "Unless you changed them yourself, do not trust this pass.",
                "warning",
            )

    def _newest_output(self) -> str:
        """The last long failure that the model can still see."""
        blocks = (
            block for message in reversed(self.host.agent.session.messages) for block in message.content
        )
        notes = (block.text for block in blocks if isinstance(block, Text) and block.topic == "check")
        return next((text for text in notes if _SAME not in text), "")

    def _show(self, state: CheckState) -> None:
        self.state = state
        self.host.ui.refresh("until")


def _shape(output: str) -> str:
    """Without the times that it took."""
    return re.sub(r"\b\d+\.\d+ ?m?s\b", "", output)
