"""Where each event happens, and what a hook's answer does there."""

import asyncio
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from msgspec.structs import replace

from weebill.core.agent import Agent
from weebill.core.errors import Halt
from weebill.core.events import MAIN, Asked, Compacted, Event, TurnEnded
from weebill.core.hooks import Proceed
from weebill.core.messages import Message, ToolResult, note
from weebill.core.session import encode
from weebill.core.verdict import Verdict
from weebill.features.extensions.hooks.calls import call_fields, our_arguments, tool_response
from weebill.features.extensions.hooks.config import HookConfig
from weebill.features.extensions.hooks.env_file import EnvFile
from weebill.features.extensions.hooks.runner import HookOutcome, HookRunner
from weebill.host import Host
from weebill.stages import AroundTool, Launcher, Rewrite, Stop, UserInput
from weebill.workspace.context import Context

MAX_CONTINUATIONS = 8  # Times that Stop hooks may send an agent back to work in one turn.


class HookDispatcher:
    """Runs the user's hooks at the matching points of the agent loop, and applies their outcomes."""

    def __init__(self, host: Host, handlers: list[HookConfig]) -> None:
        self.host, self.runner = host, HookRunner(host, handlers)
        self.env_file = EnvFile(host)
        self._start_task: asyncio.Task[None] | None = None
        self._start_context = ""  # What SessionStart hooks gave.
        self._halts: dict[str, str] = {}  # By agent: a turn ends once its calls have their results.
        self._continuations: dict[str, int] = {}  # By agent: how often Stop hooks sent it back this turn.
        self._started: WeakSet[Agent] = WeakSet()  # The sub-agents that have had their first prompt.
        self._pre_tool_outcomes: WeakKeyDictionary[Context, HookOutcome] = WeakKeyDictionary()

    async def _fire(self, event: str, subject: str | None, agent: Agent, **fields: Any) -> HookOutcome:
        return await self.runner.fire(self.runner.matching(event, agent, subject), agent, **fields)

    async def _fire_with_undo(
        self, matching: list[HookConfig], agent: Agent, fields: dict[str, Any]
    ) -> HookOutcome:
        """For the events at which people run formatters, so that undo takes their changes back too."""
        if not matching:
            return HookOutcome()
        ctx = self.host.context("hook")
        return await ctx.changing(
            f"a {matching[0].event} hook", lambda: self.runner.fire(matching, agent, **fields)
        )

    async def session_start(self, why: str) -> None:
        self._start_context = ""
        self.runner.spent.clear()
        self._fire_session_start("resume" if why == "fork" else why)

    def _fire_session_start(self, source: str) -> None:
        """In the background, so that the user can type meanwhile. The first request waits for it."""

        async def run() -> None:
            agent = self.host.agent
            async with self.env_file.collecting() as file:
                outcome = await self.runner.fire(
                    matching, agent, file, source=source, model=agent.provider.model
                )
            self._warn_if_denied("SessionStart", outcome)
            self._start_context = "\n".join(outcome.context) or self._start_context

        if self._start_task:
            self._start_task.cancel()
        matching = self.runner.matching("SessionStart", self.host.agent, source)
        self._start_task = self.host.background(run()) if matching else None

    async def _await_session_start(self, agent: Agent) -> None:
        if not agent.parent:
            if self._start_task and not self._start_task.done():
                await self._start_task
            if self._start_context:
                agent.tell("hook:start", self._start_context)

    async def session_end(self, why: str) -> None:
        exit_reason = "prompt_input_exit" if self.host.interface.full_screen else "other"
        reason = {"exit": exit_reason, "fork": "other"}.get(why, why)
        self._warn_if_denied(
            "SessionEnd", await self._fire("SessionEnd", reason, self.host.agent, reason=reason)
        )

    async def user_input(self, agent: Agent, message: Message) -> None:
        await self._await_session_start(agent)
        if not agent.parent:
            outcome = await self._fire("UserPromptSubmit", None, agent, prompt=message.text)
            if outcome.halt or outcome.decision == "deny":
                raise Halt(outcome.halt or f"A UserPromptSubmit hook refused the prompt: {outcome.reason}")
        elif agent not in self._started:
            self._started.add(agent)
            outcome = await self._fire("SubagentStart", agent.kind, agent)
            self._warn_if_denied("SubagentStart", outcome)
        else:
            return
        message.content += [note("hook", text) for text in outcome.context]

    async def before_model(self, agent: Agent) -> None:
        if halt := self._halts.pop(agent.id, ""):
            raise Halt(halt)
        await self._await_session_start(agent)

    async def before_tool(self, ctx: Context) -> None:
        if ctx.call.name not in ctx.agent.tools:
            return
        total = self._pre_tool_outcomes[ctx] = HookOutcome()
        if ctx.agent.tools[ctx.call.name].stands_for:
            ctx.bind()
        if matching := self._matching_whole("PreToolUse", ctx):
            total = self._pre_tool_outcomes[ctx] = await self._ask_before(matching, ctx)
            if total.input is not None:
                ctx.call = replace(ctx.call, arguments=our_arguments(ctx, total.input))
                if ctx.stands_for:
                    ctx.bind()
        allowed = []
        for part in ctx.parts():
            outcome = await self._ask_before(self._matching_call("PreToolUse", part), part)
            if outcome.input not in (None, part.call.arguments, call_fields(part)["tool_input"]):
                wanted = encode(outcome.input).decode()[:2000]  # It cannot be worked back into the call.
                total.decide("deny", f"it wants this instead, so send the change that way: {wanted}")
            if outcome.decision in ("ask", "deny"):
                total.decide(outcome.decision, "\n".join(outcome.reasons))
            total.context += outcome.context
            allowed.append(outcome.decision == "allow")
        if allowed and all(allowed):
            total.decide("allow", "")

    async def _ask_before(self, matching: list[HookConfig], ctx: Context) -> HookOutcome:
        if matching:  # They hear of no call that may yet be dropped, and find it in the transcript.
            await ctx.until_logged()
        outcome = await self.runner.fire(matching, ctx.agent, **call_fields(ctx))
        if outcome.halt:
            raise Halt(outcome.halt)
        return outcome

    async def gate(self, ctx: Context) -> Verdict | None:
        outcome = self._pre_tool_outcomes.get(ctx)
        if not outcome or not outcome.decision:
            return None
        if outcome.decision == "deny":
            return Verdict("deny", f"a PreToolUse hook refused it: {outcome.reason}")
        if outcome.decision == "ask":
            return Verdict("ask", f"A PreToolUse hook asks: {outcome.reason}", insist=True)
        return Verdict("allow")

    async def approval(self, ctx: Context) -> Verdict | None:
        """PermissionRequest. A patch is allowed only if each of its files is."""
        asked = [(ctx, self._matching_whole("PermissionRequest", ctx))]
        asked += [(part, self._matching_call("PermissionRequest", part)) for part in ctx.parts()]
        allowed = []
        for part, matching in asked:
            outcome = await self._ask_before(matching, part)
            if outcome.input not in (None, part.call.arguments, call_fields(part)["tool_input"]):
                wanted = encode(outcome.input).decode()[:2000]  # The rules have not judged it.
                outcome.decide("deny", f"it wants this instead, so send the call that way: {wanted}")
            if outcome.decision == "deny":
                return Verdict("deny", f"a PermissionRequest hook refused it: {outcome.reason}")
            allowed.append(outcome.decision == "allow")
        whole, *parts = allowed
        return Verdict("allow") if whole or (parts and all(parts)) else None

    async def after_tool(self, ctx: Context, proceed: Proceed) -> ToolResult:
        result = await proceed()
        notes = list(self._pre_tool_outcomes[ctx].context) if ctx in self._pre_tool_outcomes else []
        failed = result.status != "ok"
        event = "PostToolUseFailure" if failed else "PostToolUse"
        calls = [(ctx, self._matching_whole(event, ctx))]
        # A formatter would fail on a file that the call has deleted or moved away.
        gone = {change.source or change.path for change in ctx.changes if change.after is None and not failed}
        for part in ctx.parts():
            if ctx.files.named(part.arguments.get("file_path", "")) not in gone:
                calls.append((part, self._matching_call(event, part)))
        for part, matching in calls:
            if not matching:
                continue
            fields = call_fields(part)
            fields |= {"error": result.text} if failed else {"tool_response": tool_response(part, result)}
            if ctx.tool.read_only:
                outcome = await self.runner.fire(matching, ctx.agent, **fields)
            else:
                outcome = await self._fire_with_undo(matching, ctx.agent, fields)
            if outcome.output is not None:
                result.text = outcome.output
            if outcome.decision == "deny":
                notes.append(outcome.reason)
            notes += outcome.context
            if outcome.halt:
                self._halts[ctx.agent.id] = outcome.halt
        result.text += "".join(f"\n<note>From the user's hook: {text}</note>" for text in notes)
        return result

    def _matching_whole(self, event: str, ctx: Context) -> list[HookConfig]:
        """Without the hooks that will hear of the calls that it stands for instead."""
        tools = {call.name for call in ctx.stands_for}
        return [hook for hook in self._matching_call(event, ctx) if not any(map(hook.matches, tools))]

    def _matching_call(self, event: str, ctx: Context) -> list[HookConfig]:
        matching = self.runner.matching(event, ctx.agent, ctx.call.name)
        if any(handler.condition for handler in matching):
            from weebill.rules.matching import matches_call

            if event == "PreToolUse":  # The gate has not done so yet.
                ctx.bind()
            return [
                handler
                for handler in matching
                if not handler.condition or matches_call(ctx, handler.condition)
            ]
        return matching

    async def stop(self, agent: Agent, reply: Message) -> None:
        if agent.inbox:  # It is not stopping after all.
            return
        event, subject = ("SubagentStop", agent.kind) if agent.parent else ("Stop", None)
        count = self._continuations.get(agent.id, 0)
        fields = {
            "hook_event_name": event,
            "stop_hook_active": count > 0,
            "last_assistant_message": reply.text,
        }
        outcome = await self._fire_with_undo(self.runner.matching(event, agent, subject), agent, fields)
        said = "\n".join(
            [outcome.reason, *outcome.context] if outcome.decision == "deny" else outcome.context
        )
        if outcome.halt:
            self.host.notice(outcome.halt)
        elif said and count == MAX_CONTINUATIONS:
            self.host.notice(
                f"A {event} hook objected {count + 1} times, so the turn ends: {said}", "warning"
            )
        elif said:
            self._continuations[agent.id] = count + 1
            self.host.notice(f"A {event} hook sends the agent back to work: {said[:300]}")
            agent.inbox.append(Message("user", [note("hook", f"The user's hook says to go on: {said}")]))

    async def before_compact(self, agent: Agent, trigger: str) -> None:
        outcome = await self._fire("PreCompact", trigger, agent, trigger=trigger, custom_instructions="")
        self._warn_if_denied("PreCompact", outcome)

    def on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            self._halts.pop(event.agent, None)
            self._continuations.pop(event.agent, None)
        elif isinstance(event, Compacted) and event.agent == MAIN:
            self._fire_session_start("compact")
        elif isinstance(event, Asked) and (self.host.agent.running or event.agent != MAIN):
            approval = event.question.kind == "approval"
            kind = "permission_prompt" if approval else "elicitation_dialog"
            message = f"Weebill needs your {'approval' if approval else 'answer'}: {event.question.title}"
            if matching := self.runner.matching("Notification", self.host.agent, kind):
                fields = {"title": "Weebill", "message": message, "notification_type": kind}
                self.host.background(self.runner.fire(matching, self.host.agent, **fields))

    def _warn_if_denied(self, event: str, outcome: HookOutcome) -> None:
        """These events cannot be blocked, so a hook that tries is only shown to the user."""
        if outcome.decision == "deny":
            self.host.notice(f"A {event} hook says: {outcome.reason}", "warning")


def attach(host: Host, handlers: list[HookConfig]) -> None:
    dispatcher = HookDispatcher(host, handlers)
    host.hooks.session_start.add(dispatcher.session_start)
    host.hooks.session_end.add(dispatcher.session_end)
    host.on_close.add(dispatcher.runner.close)
    host.hooks.before_compact.add(dispatcher.before_compact)
    host.bus.subscribe(dispatcher.on_event)
    host.hooks.user_input.add(dispatcher.user_input, UserInput.USER_HOOKS)
    host.hooks.before_model.add(dispatcher.before_model)
    host.hooks.rewrite.add(dispatcher.before_tool, Rewrite.USER_HOOKS)
    host.hooks.gate.add(dispatcher.gate)
    host.hooks.approval.add(dispatcher.approval)
    host.workspace.launchers.add(dispatcher.env_file.add_variables, Launcher.USER_HOOKS)
    host.hooks.around_tool.add(dispatcher.after_tool, AroundTool.USER_HOOKS)
    host.hooks.stop.add(dispatcher.stop, Stop.USER_HOOKS)
