"""The loop: ask the model, run its calls, repeat until it stops."""

from __future__ import annotations

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from weebill.core import events, gate
from weebill.core.early_calls import EarlyCalls
from weebill.core.entries import CallStartedEntry, MessageEntry, PrefixEntry, UsageEntry
from weebill.core.errors import RETRY, Halt, ToolError, WeebillError
from weebill.core.events import MAIN, Answer, Bus, Event, Question, Result
from weebill.core.hooks import Draft, Hooks
from weebill.core.messages import Message, Text, ToolCall, ToolResult, Usage, note, repair, user
from weebill.core.policy import Narrowing, Policy
from weebill.core.provider import Emit, ModelError, Provider, Request
from weebill.core.session import Session, new_header
from weebill.core.tool import Tool, ToolContext

MAX_DEPTH = 3  # Generations of children below the main agent.
MAX_PARALLEL = 16  # Calls of one reply that run at once.
MAX_RECOVERIES = 4  # Times that hooks may have one step tried again.


class Agent:
    """One conversation with a model: the main agent, or a sub-agent that `spawn` made."""

    def __init__(
        self,
        provider: Provider,
        session: Session,
        policy: Policy,
        context: Callable[[Agent, ToolCall], ToolContext] = ToolContext,
        hooks: Hooks[Any] | None = None,
    ) -> None:
        self.provider, self.session, self.context = provider, session, context
        self.granted = policy  # Only the main agent's counts; see `policy`.
        self.narrowing = Narrowing()
        self.bus, self.hooks = Bus(), hooks or Hooks()
        self.tools: dict[str, Tool] = {}
        self.inbox: deque[Message] = deque()  # Reaches the model at its next step.
        self.id: str = MAIN
        self.name: str = MAIN
        self.kind: str = MAIN  # For a child, the name of its type or skill.
        self.parent: Agent | None = None
        self.call_id: str | None = None
        self.instructions = ""  # A child's own part of the system prompt.
        self.turn = 0  # The id of the entry that holds the newest turn's prompt.
        self.running = False
        self._counting: dict[int, Result] = {}  # By id, since results that are equal are not the same.

    @property
    def policy(self) -> Policy:
        """What it may do at this moment."""
        return (self.parent.policy if self.parent else self.granted).narrowed(self.narrowing)

    @property
    def standing_policy(self) -> Policy:
        """The policy without what narrows the main agent for one turn, which its tool list must outlast."""
        return self.policy if self.parent else self.granted

    def grant(self, **changes: Any) -> None:
        """Change fields of the main agent's policy, and so of every agent below it."""
        self.granted = replace(self.granted, **changes)

    @property
    def lineage(self) -> list[Agent]:
        """This agent and its ancestors, the main one last."""
        return [self, *self.parent.lineage] if self.parent else [self]

    def spawn(
        self,
        name: str,
        narrowing: Narrowing,
        *,
        instructions: str = "",
        provider: Provider | None = None,
        session: Session | None = None,
        call_id: str | None = None,
    ) -> Agent:
        """A child with its own conversation, under the same hooks and gate, with no more rights."""
        if len(self.lineage) > MAX_DEPTH:
            raise ToolError(f"Agents nest at most {MAX_DEPTH} deep. Do this part yourself.")
        session = session or Session(new_header(self.policy.roots[0]))
        child = Agent(provider or self.provider, session, self.granted, self.context, self.hooks)
        child.bus, child.tools = self.bus, dict(self.tools)
        child.id, child.name, child.parent, child.call_id = os.urandom(4).hex(), name, self, call_id
        child.narrowing, child.instructions, child.kind = narrowing, instructions, name
        if session.log.path:  # So that an export finds the child's transcript.
            record = {"name": name, "call_id": call_id, "transcript": session.id}
            self.session.set(f"child:{child.id}", record)
        return child

    def emit(self, event: Event) -> None:
        event.agent = self.id
        self.bus.emit(event)

    async def ask(self, question: Question) -> Answer | None:
        """Ask the user. None if nobody is there, or the question was dismissed."""
        question.asker = self.name if self.parent else ""
        return await self.bus.ask(question, self.id)

    def add(self, message: Message) -> Message:
        stored: Message = self.session.append(MessageEntry(message)).message
        self.emit(events.MessageAdded(stored))
        return stored

    def tell(self, topic: str, text: str) -> None:
        """Add a note, unless it is the newest that the model can see on this topic."""
        if self.session.told.get(topic) != (block := note(topic, text)).text:
            self.add(Message("user", [block]))

    def offered(self) -> list[Tool]:
        """The tools that its model is told of."""
        policy = self.standing_policy
        return [tool for tool in self.tools.values() if policy.permits(tool.name) and tool.offered(self)]

    async def fix_prefix(self) -> None:
        """Settle the system prompt and tools. Doing it again costs the cache and thinking signatures."""
        draft = Draft({}, [tool.spec for tool in self.offered()])
        for hook in self.hooks.prefix:
            await hook(self, draft)
        sections = [text.strip() for text in (*draft.sections.values(), self.instructions)]
        self.session.append(PrefixEntry("\n\n".join(filter(None, sections)), draft.tools))

    async def consult(
        self, request: Request, provider: Provider | None = None, emit: Emit | None = None
    ) -> Message:
        """One request that leaves no trace in the conversation, but whose cost counts."""
        provider = provider or self.provider
        await provider.prepare(self.emit)
        emit = emit or (lambda event: None)
        request = replace(request, cache_key=self.session.id)
        reply = await provider.complete(request, request.relay(emit) if request.relay else emit)
        if reply.usage:
            self.count_usage(provider.model, reply.usage)
        return reply

    def count_usage(self, model: str, usage: Usage) -> None:
        """Add what a request used to the totals of this agent and of those above it."""
        for agent in self.lineage:
            agent.session.append(UsageEntry(model, usage))
            for result in agent._counting.values():
                result.usage += usage

    @contextmanager
    def counting(self, result: Result) -> Iterator[None]:
        """Add to `result.usage` what this agent and those below it spend meanwhile."""
        self._counting[id(result)] = result
        try:
            yield
        finally:
            del self._counting[id(result)]

    async def run(self, prompt: str | Message | None = None) -> Result:
        """One turn. With no prompt, it works on the inbox. Cancelling it leaves a session that can go on."""
        if self.running:
            raise WeebillError("This agent is already working. Wait for its turn to end.")
        self.running, result = True, Result()
        self.emit(events.TurnStarted(self.name, self.parent.id if self.parent else None, self.call_id))
        try:
            try:
                self._close_open_calls()
                await self._drain()
                if prompt is not None:
                    await self._accept(user(prompt) if isinstance(prompt, str) else prompt)
                self.turn = self.session.head
                with self.counting(result):
                    await self._loop(result)
            finally:
                self._close_open_calls()
        except WeebillError as error:
            result.outcome = error.outcome if isinstance(error, Halt) else "error"
            result.error, result.exit_code = str(error), error.exit_code
            result.remedies = list(error.remedies)
        except asyncio.CancelledError:
            result.outcome, result.exit_code = "interrupted", 130
            raise
        except Exception:
            result.outcome, result.exit_code = "error", 1
            raise
        finally:
            self.running = False
            self.emit(events.TurnEnded(result))
        return result

    async def _loop(self, result: Result) -> None:
        while True:
            if result.steps == self.policy.max_turns:
                raise Halt(
                    f"Stopped after {result.steps} steps, the limit of this run.", "max_turns", [RETRY]
                )
            await self._drain()
            async with EarlyCalls(self) as early:
                began = time.monotonic()
                reply = await self._step(early)
                result.model_seconds += time.monotonic() - began
                result.text = (result.text if result.stop_reason == "max_tokens" else "") + reply.answer
                result.steps, result.stop_reason = result.steps + 1, reply.stop_reason
                await self._run_calls(reply.calls, early, result)
            if reply.calls:
                continue
            for hook in self.hooks.stop:
                await hook(self, reply)
            if not self.inbox:
                return

    async def _accept(self, message: Message) -> None:
        if message.text:
            for hook in self.hooks.user_input:
                await hook(self, message)
        self.add(message)

    async def _drain(self) -> None:
        while self.inbox:
            message = self.inbox.popleft()
            try:
                await self._accept(message)
            except asyncio.CancelledError:
                self.inbox.appendleft(message)
                raise

    async def _step(self, early: EarlyCalls) -> Message:
        recoveries = 0
        while True:
            try:
                return self.add(await self._request(early))
            except ModelError as error:
                early.keep([])
                recoveries += 1
                for hook in self.hooks.model_error if recoveries <= MAX_RECOVERIES else ():
                    if await hook(self, error):
                        break
                else:
                    raise

    async def _request(self, early: EarlyCalls) -> Message:
        await self.provider.prepare(self.emit)
        if self.session.prefix is None:
            await self.fix_prefix()
        for hook in self.hooks.before_model:
            await hook(self)
        assert self.session.prefix
        prefix = self.session.prefix
        request = Request(prefix.system, repair(self.session.messages), prefix.tools, on_calls=early.start)
        shown: list[str] = []

        def emit(event: Event) -> None:
            if isinstance(event, events.TextDelta):
                shown.append(event.text)
            elif isinstance(event, events.Retrying):
                shown.clear()
                early.keep([])
            self.emit(event)

        self.emit(events.RequestStarted(self.provider.model))
        try:
            reply: Message = await self.hooks.around_model.around(self, lambda r: self.consult(r, emit=emit))(
                request
            )
        except asyncio.CancelledError:
            if text := "".join(shown).strip():  # The user has read this much, so the model should know it.
                self.add(Message("assistant", [Text(text)], stop_reason="interrupted"))
            self.add(Message("user", [note("interrupted", "The user interrupted your reply.")]))
            raise
        return reply

    async def _run_calls(self, calls: list[ToolCall], early: EarlyCalls, result: Result) -> None:
        early.confirm(calls)
        while batch := self.first_batch(calls):
            calls = calls[len(batch) :]
            try:
                async with asyncio.TaskGroup() as group:
                    for call in batch:
                        group.create_task(self._run_call(call, early, result))
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

    def first_batch(self, calls: list[ToolCall]) -> list[ToolCall]:
        """The first of these calls, and those after it that may run beside it."""
        return list(takewhile(self._parallel, calls[:MAX_PARALLEL])) or calls[:1]

    def _parallel(self, call: ToolCall) -> bool:
        return call.name in self.tools and self.tools[call.name].parallel(call.arguments)

    async def execute(self, ctx: ToolContext) -> ToolResult:
        """Pass one of the model's calls through the gate. The log notes its start, but not its result."""
        started = CallStartedEntry(ctx.call.id)
        return await gate.execute(ctx, lambda: self.session.append(started))

    async def _run_call(self, call: ToolCall, early: EarlyCalls, result: Result) -> None:
        ctx, task = early.take(call) or (self.context(self, call), None)
        try:
            ctx.release()
            outcome = await (task or self.execute(ctx))
        except asyncio.CancelledError:
            self._unfinished(call, ctx.tail)
            raise
        if outcome.status == "denied" or ctx.refused:
            result.denials.append(ctx.call)
        self._record(ctx.call, outcome)

    def _record(self, call: ToolCall, outcome: ToolResult) -> None:
        self.emit(events.ToolEnded(call, self.add(Message("tool", [outcome])).results[0]))

    def _unfinished(self, call: ToolCall, output: str = "") -> None:
        outcome = ToolResult("Not started: the turn ended before this call.", "not_started")
        if call.id in self.session.started:
            text = "Interrupted while running. It may have had effects; check before you repeat it."
            outcome = ToolResult(text + (f"\nOutput so far:\n{output}" if output else ""), "interrupted")
        title = self.tools[call.name].title(call.arguments) if call.name in self.tools else call.name
        outcome.call_id, outcome.name, outcome.title = call.id, call.name, title
        self._record(call, outcome)

    def _close_open_calls(self) -> None:
        """Answer the calls that an interrupt or a kill left open."""
        answered: set[str] = set()
        for message in reversed(self.session.messages):
            answered.update(result.call_id for result in message.results)
            if message.role == "assistant":
                for call in message.calls:
                    if call.id not in answered:
                        self._unfinished(call)
                return
