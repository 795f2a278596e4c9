"""The one queue through which every interface runs prompts and commands, and a run's start and end."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from weebill import providers
from weebill.config.settings import Settings
from weebill.core.agent import Agent
from weebill.core.errors import ConfigError, Remedy, explain
from weebill.core.events import (
    BusyChanged,
    Event,
    Level,
    Notice,
    Result,
    SessionOpened,
    SessionReason,
    Shown,
    TurnEnded,
)
from weebill.core.messages import Block, Message, Text, ToolCall, user
from weebill.core.policy import Mode, Narrowing
from weebill.core.session import Session
from weebill.core.views import Plain
from weebill.host.commands import Command, CommandTable, Invocation, Reply, as_text
from weebill.host.hooks import HostHooks
from weebill.workspace.sessions import SessionStore

_COMMAND = re.compile(r"/([\w:-][\w:.-]*)(?:\s+(.*))?", re.DOTALL)  # "/usr/bin is full" is a prompt.
_MODE_FOR_THIS_RUN = ("--mode", "WEEBILL_MODE", "mode")  # The last is a keyword of `weebill.Agent`.
_KEPT_STATE = ("model", "effort", "added_folders", "workspace")  # These are not part of what was said.
T = TypeVar("T")


class Runner:
    """Runs input one piece at a time, owns the background tasks, and opens and closes sessions."""

    def __init__(
        self,
        agent: Agent,
        hooks: HostHooks,
        commands: CommandTable,
        sessions: SessionStore,
        settings: Settings,
    ) -> None:
        self._agent, self._hooks, self._commands = agent, hooks, commands
        self._sessions, self._settings = sessions, settings
        self.started = self.closing = False
        self._held_notices: list[Notice] | None = []
        self._queue = asyncio.Lock()
        self._work: asyncio.Task[Result] | None = None
        self._tasks: dict[asyncio.Task[Any], bool] = {}  # Each, and whether `wait_until_idle` waits for it.
        self._waiting: dict[asyncio.Task[Any], tuple[Message, Callable[[], object]]] = {}  # See `enqueue`.

    def notice(self, text: str, level: Level = "info", remedies: Sequence[Remedy] = ()) -> None:
        notice = Notice(text, level, list(remedies))
        if self._held_notices is None:
            self._agent.bus.emit(notice)
        else:
            self._held_notices.append(notice)

    def background(self, work: Coroutine[Any, Any, T], wait: bool = False) -> asyncio.Task[T]:
        def finished(task: asyncio.Task[Any]) -> None:
            self._tasks.pop(task, None)  # A failed plugin's task is gone already.
            self._waiting.pop(task, None)
            if not task.cancelled() and (error := task.exception()):
                self.notice(explain(error), "error")

        task = asyncio.create_task(work)
        self._tasks[task] = wait
        task.add_done_callback(finished)
        return task

    def wake(self, message: Message) -> None:
        async def work() -> Result:
            return await self._agent.run() if self._agent.inbox else Result()

        self._agent.inbox.append(message)
        if not self._agent.running:
            self.background(self._queued(work), wait=True)

    async def switch(self, session: Session, reason: SessionReason) -> None:
        """Leave the present session for this one."""
        if self.started:
            await self._run_hooks(self._hooks.session_end, reason)
        self._agent.session.log.close()
        self._agent.session = session
        self._agent.inbox.clear()
        if session.damaged:
            lines = ", ".join(map(str, session.damaged[:10]))
            self.notice(
                f"Skipped damaged lines of {session.log.path}: {lines}. The rest is intact.", "warning"
            )
        if session.stored and (mode := session.state.get("mode", "default")) in get_args(Mode):
            self._agent.grant(mode=mode)
        if self.started:
            await self._announce_session(reason)

    async def resume(self, path: str, fork: bool = False, fork_id: str = "") -> None:
        """Switch to the session stored there, or to a fork of it."""
        if path != self._agent.session.log.path:
            store = self._sessions
            session = store.fork(store.peek(Path(path)), id=fork_id) if fork else store.open(path)
            if session.log.path not in (path, None) and not fork:
                self.notice(
                    f"That session is open in another process, so this is a fork of it: {session.id}."
                )
            if self._settings.sources.get("mode") in _MODE_FOR_THIS_RUN and not self._agent.session.stored:
                # Asked for just now, so it beats the stored mode.
                session.set("mode", self._agent.granted.mode)
            await self.switch(session, "resume")

    def go_back(self, entry: int) -> None:
        """Go on from this entry of the session, with the present model and mode."""
        session = self._agent.session
        kept = {key: session.state[key] for key in _KEPT_STATE if key in session.state}
        kept["mode"] = self._agent.granted.mode  # Going back must not loosen the mode at a resume.
        session.rewind(entry)
        self._agent.inbox.clear()
        for key, value in kept.items():
            session.set(key, value)

    def flush_notices(self) -> None:
        """Send the notices that were held until an interface listens."""
        held, self._held_notices = self._held_notices or [], None
        for notice in held:
            self._agent.bus.emit(notice)

    async def choose_model(self) -> None:
        """Part of `start`, for a command that needs the model in a host that is not started."""
        await self._run_hooks(self._hooks.choose_model)

    async def start(self, first_input: str = "") -> None:
        """Call once the interface has subscribed."""
        self.flush_notices()
        self.started = True
        await self.choose_model()
        # A session that chose its own model gets it back later in the start.
        if "model" not in self._agent.session.state and self.expect(first_input):
            await asyncio.sleep(0)  # Let the handshake begin before the rest of the start takes the CPU.
        await self._run_hooks(self._hooks.start)
        await self._announce_session("resume" if self._agent.session.stored else "startup")

    def expect(self, draft: str) -> bool:
        """Input that is about to come. If it is for the model, begin to connect, and say if that began."""
        return draft.lstrip()[:1] not in ("", "/", "!") and providers.connect_ahead(self._agent.provider)

    @property
    def busy(self) -> bool:
        return self._queue.locked()

    def is_command(self, text: str) -> bool:
        return bool(self._as_command(text))

    def skips_queue(self, text: str) -> bool:
        """Whether this is a command that runs at once, even during a turn."""
        match = self._as_command(text)
        command = self._commands.find(match[1]) if match else None
        return command is not None and command.anytime

    def _as_command(self, text: str) -> re.Match[str] | None:
        match = _COMMAND.fullmatch(text.strip())
        if match and match[2] and not self._commands.find(match[1]) and os.path.isdir(f"/{match[1]}"):
            return None  # "/tmp is full"
        return match

    async def submit(self, text: str, attachments: Sequence[Block] = ()) -> Result:
        """Run a line of input, once the work before it is done: a command, or a turn."""
        if not (match := self._as_command(text)):
            return await self._queued(lambda: self._prompt(text, attachments))
        return await self.invoke(match[1], Invocation(match[2] or "", attachments=attachments))

    async def invoke(self, name: str, invocation: Invocation) -> Result:
        """Run a command by name."""
        command = self._commands.find(name)
        if command and command.anytime:
            return await self._reporting_errors(lambda: self._command(command, name, invocation))
        return await self._queued(lambda: self._command(command, name, invocation))

    def send(self, text: str, attachments: Sequence[Block] = ()) -> None:
        """`submit` without waiting. A prompt that arrives during a turn steers that turn."""
        if self._agent.running and not self.is_command(text):
            self._agent.inbox.append(Message("user", [Text(text), *attachments]))
        else:
            self.background(self.submit(text, attachments), wait=True)

    def enqueue(self, typed: Message, work: Coroutine[Any, Any, Any], starting: Callable[[], object]) -> None:
        """Run `work`, which submits what was `typed`. Until it starts, it can be taken back."""
        task = self.background(work, wait=True)
        if self.skips_queue(typed.text):
            starting()
        else:
            self._waiting[task] = typed, starting

    def steering(self) -> list[Message]:
        """What the user sent into the turn, and the model has not read yet."""
        return [message for message in self._agent.inbox if message.text]

    def unread(self) -> list[Message]:
        """All of the user's input that waits: steering, then what is queued behind the running work."""
        return self.steering() + [typed for typed, _ in self._waiting.values()]

    def take_back(self) -> list[Message]:
        """Remove what is unread, for editing."""
        taken = self.unread()
        for message in self.steering():
            self._agent.inbox.remove(message)
        while self._waiting:
            self._waiting.popitem()[0].cancel()
        return taken

    def interrupt(self) -> bool:
        """Stop the turn or command that is running. What was steered but not yet read stays in the inbox."""
        if self._work and not self._work.cancelling():  # A second one would cut the clean-up short.
            self._work.cancel()
        return self._work is not None

    async def wait_until_idle(self) -> None:
        """Wait until no turn is running or due, and no worker."""
        while awaited := [task for task, wait in self._tasks.items() if wait]:
            await asyncio.wait(awaited)

    async def submit_and_wait(self, text: str, attachments: Sequence[Block] = ()) -> Result:
        """`submit`, then wait for the workers it started. Turns that they wake count in the result."""
        return await self._until_idle(lambda: self.submit(text, attachments))

    async def follow_up(self, message: Message, narrowing: Narrowing) -> Result:
        """`submit_and_wait` for a message that the program wrote."""
        reply = Reply(prompt=message, narrowing=narrowing)
        return await self._until_idle(lambda: self._queued(lambda: self._deliver(reply)))

    async def _until_idle(self, work: Callable[[], Awaitable[Result]]) -> Result:
        result: Result | None = None
        denials: list[ToolCall] = []  # Those of children too.

        def add_turn(event: Event) -> None:
            nonlocal result
            if isinstance(event, TurnEnded):
                later = event.result
                denials.extend(later.denials)
                if result and event.agent == self._agent.id:
                    result = replace(
                        later,
                        steps=result.steps + later.steps,
                        model_seconds=result.model_seconds + later.model_seconds,
                    )

        unsubscribe = self._agent.bus.subscribe(add_turn)
        spent = Result()
        try:
            with self._agent.counting(spent):
                result = await work()
                if result.outcome == "done":
                    await self.wait_until_idle()
        finally:
            unsubscribe()
        return replace(result, denials=denials, usage=spent.usage)

    async def close(self) -> None:
        self.closing = True
        while tasks := [*self._tasks, *([self._work] if self._work and not self._work.done() else [])]:
            for task in tasks:
                if not task.cancelling():
                    task.cancel()
            await asyncio.wait(tasks)
        if self.started:
            self.started = False
            await self._run_hooks(self._hooks.session_end, "exit")
        await self._run_hooks(self._hooks.close)
        self._agent.session.log.close()

    async def _announce_session(self, reason: SessionReason) -> None:
        if (mode := self._agent.granted.mode) != self._agent.session.state.get("mode", "default"):
            self._agent.session.set("mode", mode)
        await self._run_hooks(self._hooks.session_start, reason)
        self._agent.emit(SessionOpened(reason))

    async def _run_hooks(self, steps: Iterable[Callable[..., Awaitable[object]]], *arguments: str) -> None:
        for step in steps:
            try:
                await step(*arguments)
            except Exception as error:  # One broken feature must not stop the rest.
                self.notice(explain(error), "error")

    async def _queued(self, work: Callable[[], Awaitable[Result]]) -> Result:
        try:
            async with self._queue:
                if (caller := asyncio.current_task()) in self._waiting:
                    _, starting = self._waiting.pop(caller)
                    starting()
                self._work = task = asyncio.create_task(self._reporting_errors(work))
                self._agent.emit(BusyChanged(True))
                try:
                    return await task
                except asyncio.CancelledError:
                    if caller and caller.cancelling():
                        raise
                    return Result("interrupted", exit_code=130)
                finally:
                    self._work = None
        finally:
            self._agent.emit(BusyChanged(self.busy))

    async def _reporting_errors(self, work: Callable[[], Awaitable[Result]]) -> Result:
        try:
            return await work()
        except Exception as error:
            remedies = list(getattr(error, "remedies", ()))
            self.notice(text := explain(error), "error", remedies)
            return Result("error", error=text, exit_code=getattr(error, "exit_code", 1), remedies=remedies)

    async def _prompt(self, text: str, attachments: Sequence[Block]) -> Result:
        if not text.strip():
            raise ConfigError("The prompt is empty. Say what you would like done.")
        for intercept in self._hooks.intercept:
            if reply := await intercept(text):
                return await self._deliver(reply)
        message = user(text)
        message.content += attachments
        return await self._turn(message)

    async def _turn(self, prompt: Message) -> Result:
        result: Result = await self._hooks.around_turn.around(self._agent, self._agent.run)(prompt)
        return result

    async def _command(self, command: Command | None, name: str, invocation: Invocation) -> Result:
        if command is None:
            import difflib

            near = difflib.get_close_matches(name.lower(), self._commands, 1)
            raise ConfigError(
                f"There is no /{name}. " + (f"Did you mean /{near[0]}?" if near else "Try /help.")
            )
        reply = await command.run(invocation) or Reply()
        if not isinstance(reply, Reply):
            reply = Reply([Plain(reply) if isinstance(reply, str) else reply])
        if reply.prompt:
            reply.prompt.content += invocation.attachments
        return await self._deliver(reply)

    async def _deliver(self, reply: Reply) -> Result:
        if reply.views:
            self._agent.bus.emit(Shown(reply.views, reply.remedies))
        if reply.prompt:
            self._agent.narrowing = reply.narrowing
            try:
                return await self._turn(reply.prompt)
            finally:
                self._agent.narrowing = Narrowing()
        text = "\n".join(map(as_text, reply.views))
        return Result("error" if reply.failed else "done", text, exit_code=int(reply.failed), data=reply.data)
