"""`--attempts`: each is a turn of its own, and a failed one is taken back from files and conversation."""

import asyncio
import time

from msgspec.structs import replace

from weebill.core.errors import ConfigError, WeebillError
from weebill.core.events import Attempt, CheckState, Event, MessageAdded, ModelChanged, Result
from weebill.core.messages import Message, note
from weebill.core.provider import Provider
from weebill.features.work.verify import commits, honesty, running, saved_attempts
from weebill.features.work.verify.authorship import may_hold_a_save
from weebill.features.work.verify.honesty import MAX_NAMED
from weebill.features.work.verify.settings import ATTEMPT_ROUNDS
from weebill.features.work.verify.until import Until
from weebill.formats.wording import listed
from weebill.host.hooks import RunTurn
from weebill.host.journal import JournalEntry, Obstacle

_TEMPERATURES = (None, 0.7, 0.9, 1.0)  # By attempt. The last holds for the rest.


class Attempts:
    """Runs one prompt up to once for each model in `specs`, where "" is the session's own."""

    def __init__(self, until: Until, specs: list[str], run_turn: RunTurn) -> None:
        self.until, self.host, self.run_turn = until, until.host, run_turn
        self.providers = [self.host.models.get(spec) if spec else self.host.agent.provider for spec in specs]
        self.done: list[Attempt] = []
        self._failures: list[str] = []  # A line on each, for the next.
        self._kept: set[str] = set()  # Files that could not be put back.
        self._said: list[Message] = []  # By the user, during the present attempt.

    async def run(self, prompt: Message) -> Result:
        host, until = self.host, self.until
        if not until.command:
            raise ConfigError('--attempts needs a check that tells a pass, as in: --until "pytest -q"')
        if gaps := host.journal.unrecorded() if host.journal else ["There is no undo journal."]:
            raise ConfigError(f"--attempts cannot take back a failed attempt here. {gaps[0]}")
        provider, rounds = host.agent.provider, until.max_rounds
        until.max_rounds = until.settings.until_rounds or ATTEMPT_ROUNDS
        unsubscribe = host.bus.subscribe(self._on_event)
        try:
            result = await self._try_each(prompt)
        except asyncio.CancelledError:
            host.notice(f"The attempt was cut short, and its changes stay. {until.how_to_undo}", "warning")
            if not host.interface.batch:  # The user has seen that, and goes on from here.
                until.end_attempt()
            raise
        finally:
            unsubscribe()
            until.max_rounds, until.temperature = rounds, None
            self._use(provider)
        result.check = replace(until.state, attempts=self.done)
        host.notice("\n".join(map(saved_attempts.summary, self.done)))
        return self._ending(result)

    async def _try_each(self, prompt: Message) -> Result:
        host, until, agent = self.host, self.until, self.host.agent
        start, folder, total = agent.session.head, saved_attempts.Folder(host), Result()
        steering: list[Message] = []
        broken: list[Provider] = []
        for provider in self.providers:
            if provider in broken:
                continue
            message = replace(prompt, content=list(prompt.content))  # Hooks add to it.
            if self.done:
                steering += [*self._said[1:], *host.runner.take_back()]
                host.runner.go_back(start)
                message.content += [block for later in steering for block in later.content]
                message.content.append(note("attempts", "\n".join([*self._failures, "Try another way."])))
            commands = set(host.workspace.commands)
            result = await self._attempt(provider, message)
            total = replace(
                result,
                steps=total.steps + result.steps,
                model_seconds=total.model_seconds + result.model_seconds,
                denials=total.denials + result.denials,
                usage=total.usage + result.usage,
            )
            if result.outcome != "done" and until.goal.attempt_since:  # Unless /until off came first.
                await asyncio.gather(*(command.stop() for command in host.workspace.commands - commands))
                await self._take_back(result, folder)
            until.end_attempt()
            could_not_check = result.outcome == "check_failed" and until.state.status == "not_run"
            if result.outcome in ("done", "max_cost") or could_not_check or not until.command:
                break
            if not result.steps:  # The model cannot be reached, so only another one can help.
                broken.append(provider)
        return total

    async def _attempt(self, provider: Provider, message: Message) -> Result:
        host, until, number = self.host, self.until, len(self.done) + 1
        self._use(provider)
        self._said = []
        until.temperature = _TEMPERATURES[min(number, len(_TEMPERATURES)) - 1]
        # One that a kill cut short is taken back together with this one.
        since = until.goal.attempt_since = until.goal.attempt_since or time.time()
        until.save()
        host.notice(f"Attempt {number} of {len(self.providers)}, with {provider.model}.")
        result = await self.run_turn(message)
        while host.status.workers():
            await asyncio.sleep(running.POLL_SECONDS)
        # It may have done the work and then met a limit.
        is_unchecked = result.outcome not in ("done", "check_failed") and await until.edits(since)
        if is_unchecked and (await until.check()).status == "passed":
            result = replace(result, outcome="done", error="", exit_code=0)
        self.done.append(Attempt(number, provider.model, result.outcome, result.steps, result.usage))
        return result

    async def _take_back(self, result: Result, folder: saved_attempts.Folder) -> None:
        host, until, attempt = self.host, self.until, self.done[-1]
        assert host.journal
        if gaps := host.journal.unrecorded():
            raise WeebillError(f"Attempt {attempt.number} failed, and cannot be taken back. {gaps[0]}")
        since = until.goal.attempt_since
        edits = await until.edits(since)
        why = _reason(until.state, result)
        attempt.patch = await asyncio.to_thread(folder.save, attempt, why, result.text, edits)
        is_whole = await self._take_back_files(folder)
        running.drop_bytecode(edits)
        gone, stay = await commits.take_back(host, until.goal.git_moves, drop_stashes=is_whole)
        if gone:
            text = f"Taken back in git: {listed(gone, MAX_NAMED)}. `git branch NAME ID` brings one back."
            host.notice(text)
        if stay:
            self._kept.add("git's history")
            host.notice(f"In git, these could not be put back: {listed(stay, MAX_NAMED)}.", "warning")
        files = host.context().files
        others = await host.journal.net_changes(since, list)
        if left := sorted({files.shown(change.path) for change in others} - self._kept):
            host.notice(f"Left alone, as they may be your own edits: {listed(left, MAX_NAMED)}.")
        changed = listed([files.shown(change.path) for change in edits], MAX_NAMED) or "nothing"
        self._failures.append(f"An earlier attempt changed {changed}, and was taken back: {why}")

    async def _take_back_files(self, folder: saved_attempts.Folder) -> bool:
        """Whether all went back. A file that changed during a command may hold a save of the user's."""
        host, until, attempt = self.host, self.until, self.done[-1]
        assert host.journal
        scripts = honesty.scripts(host, until.command)
        copied: set[str] = set()
        uncopied: set[str] = set()

        def select(entries: list[JournalEntry]) -> list[JournalEntry]:
            chosen = until.authorship.edits_and_output(until.command, scripts, entries)
            doubtful = may_hold_a_save(host.paths.workspace, chosen)
            copied.update(folder.copy(attempt, doubtful))
            uncopied.update(doubtful - copied)
            return [entry for entry in chosen if entry.path not in uncopied]

        report = await host.journal.take_back(until.goal.attempt_since, select, f"attempt {attempt.number}")
        no_room = [Obstacle(name, "it may be yours, and no copy could be kept") for name in sorted(uncopied)]
        for obstacle in report.conflicts + report.not_restored + no_room:
            self._kept.add(obstacle.path)
            text = f"{obstacle.path} keeps what attempt {attempt.number} did: {obstacle.reason}."
            host.notice(text, "warning")
        if names := sorted(copied & {file.path for file in report.files}):
            host.notice(
                f"Taken back, as they changed while a command ran: {listed(names, MAX_NAMED)}. "
                f"If you saved one just then, it is in {folder.copies(attempt)}"
            )
        return not self._kept

    def _ending(self, result: Result) -> Result:
        if result.outcome == "done" or not any(attempt.steps for attempt in self.done):
            return result
        but = f", apart from {listed(sorted(self._kept), MAX_NAMED)}" if self._kept else ""
        self.host.agent.add(Message("user", [note("attempts", f"Your changes were taken back{but}.")]))
        show = "/attempts" if self.host.interface.interactive else "`weebill attempts`"
        text = f"No attempt passed `{self.until.command}`. The files are as they were{but}."
        self.host.notice(text := f"{text} {show} shows what was tried.", "warning")
        outcome = "max_cost" if result.outcome == "max_cost" else "check_failed"
        return replace(result, outcome=outcome, error=f"{result.error}\n{text}", exit_code=1)

    def _use(self, provider: Provider) -> None:
        if provider is not self.host.agent.provider:
            self.host.agent.provider = provider
            self.host.agent.emit(ModelChanged(provider.model))

    def _on_event(self, event: Event) -> None:
        is_main = event.agent == self.host.agent.id
        if (
            isinstance(event, MessageAdded)
            and is_main
            and event.message.role == "user"
            and event.message.text
        ):
            self._said.append(event.message)


def _reason(state: CheckState, result: Result) -> str:
    """Why it failed, in a line."""
    if state.status == "tests_changed":
        return f"it changed the check or existing tests ({listed(state.changed, MAX_NAMED)})"
    if state.status == "failed":
        return f"the check failed with: {running.key_line(state.output)}"
    return " ".join(result.error.split())[:200]
