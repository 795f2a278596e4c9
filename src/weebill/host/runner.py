"""The one queue through which every interface runs prompts and commands."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from weebill.config.settings import Settings
from weebill.core.agent import Agent
from weebill.core.errors import ConfigError, explain
from weebill.core.events import (
    BusyChanged,
    Event,
    Result,
    Shown,
    TurnEnded,
)
from weebill.core.messages import Block, Message, Text, ToolCall, user
from weebill.core.policy import Narrowing
from weebill.core.views import Plain
from weebill.host.commands import Command, CommandTable, Invocation, Reply, as_text
from weebill.host.hooks import HostHooks
from weebill.host.lifecycle import Lifecycle
from weebill.system.storage import uninterrupted
from weebill.workspace.sessions import SessionStore

_COMMAND = re.compile(r"/([\w:-][\w:.-]*)(?:\s+(.*))?", re.DOTALL)  # "/usr/bin is full" is a prompt.
T = TypeVar("T")


class Runner(Lifecycle):
    """Runs input one piece at a time, and owns the background tasks."""

    def __init__(
        self,
        agent: Agent,
        hooks: HostHooks,
        commands: CommandTable,
        sessions: SessionStore,
        settings: Settings,
    ) -> None:
        super().__init__(agent, hooks, sessions, settings)
        self._commands = commands
        self.closing = False
        self._queue = asyncio.Lock()
        self._work: asyncio.Task[Result] | None = None
        self._tasks: dict[asyncio.Task[Any], bool] = {}  # Each, and whether `wait_until_idle` waits for it.
        self._waiting: dict[asyncio.Task[Any], tuple[Message, Callable[[], object]]] = {}  # See `enqueue`.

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
        try:
            while tasks := [*self._tasks, *([self._work] if self._work and not self._work.done() else [])]:
                for task in tasks:
                    if not task.cancelling():
                        task.cancel()
                await asyncio.wait(tasks)
        finally:
            # Every feature must close: asyncio hangs at its exit if a task is just starting a process.
            await uninterrupted(super().close())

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
