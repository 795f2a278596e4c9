"""Approvals and questions as `can_use_tool` requests, and the permission mode as the program names it."""

import asyncio
import os
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from msgspec.structs import replace

from weebill.core import events, gate
from weebill.core.errors import ConfigError, WeebillError
from weebill.core.events import Answer, Question
from weebill.core.hooks import Proceed
from weebill.core.messages import ToolCall, ToolResult
from weebill.core.session import encode
from weebill.frontends.control.channel import Channel
from weebill.host import Host
from weebill.rules import claude_modes
from weebill.rules.rule_set import KINDS, SESSION
from weebill.stages import AroundTool
from weebill.workspace.context import Context, context_for

QUESTION_TOOL = "AskUserQuestion"  # Under this name, programs expect what is no approval of a call.


class Approvals:
    """Puts what needs approval to the program, if it answers approvals. Otherwise that is denied."""

    def __init__(self, host: Host, channel: Channel, program_answers: bool, mode: str) -> None:
        self._host, self._channel, self._program_answers = host, channel, program_answers
        self._asking: dict[int, asyncio.Task[None]] = {}
        self._contexts: WeakValueDictionary[tuple[str, str], Context] = WeakValueDictionary()
        self._started: WeakSet[Context] = WeakSet()
        self._new_arguments: WeakKeyDictionary[Context, dict[str, Any]] = WeakKeyDictionary()
        self._written_by_program: WeakSet[Context] = WeakSet()
        host.bus.attended = program_answers and mode != claude_modes.DONT_ASK
        host.bus.subscribe(self._on_event)
        host.hooks.rewrite.add(self._remember)
        host.hooks.around_tool.add(self._run_as_approved, AroundTool.REPLACE)

    def set_mode(self, name: str) -> str:
        name, mode = claude_modes.parse(name)
        self._host.grant(auto_approve=name == claude_modes.BYPASS)
        self._host.set_mode(mode)
        self._host.bus.attended = self._program_answers and name != claude_modes.DONT_ASK
        return name

    async def _remember(self, ctx: Context) -> None:
        self._contexts[ctx.agent.id, ctx.call.id] = ctx

    async def _run_as_approved(self, ctx: Context, proceed: Proceed) -> ToolResult:
        if ctx not in self._new_arguments:
            self._started.add(ctx)
            return await proceed()
        # The changed call passes the whole gate again, so that deny rules and hooks hold for it.
        changed = context_for(ctx.agent, replace(ctx.call, arguments=self._new_arguments.pop(ctx)))
        self._written_by_program.add(changed)
        return await gate.execute(changed)

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Asked):
            self._asking[event.question.id] = self._host.background(self._answer(event.agent, event.question))
        elif isinstance(event, events.Answered) and event.id in self._asking:
            self._asking.pop(event.id).cancel()

    async def _answer(self, agent: str, question: Question) -> None:
        answer = None
        try:
            ctx = self._contexts.get((agent, question.call.id)) if question.call else None
            if ctx and question.kind == "approval":
                answer = await self._approve(ctx, question)
            elif not question.secret and question.kind != "edit":
                answer = await self._ask(question)
        except WeebillError as error:
            answer = Answer("n", f"The approval failed: {error}") if question.kind == "approval" else None
            self._host.notice(f"The program did not answer {question.title}: {error}", "warning")
        finally:
            self._host.bus.answer(question.id, answer)

    async def _approve(self, ctx: Context, question: Question) -> Answer:
        started = ctx in self._started
        if ctx in self._written_by_program and not started:
            return Answer("y")
        for call in ctx.stands_for or [ctx.call]:  # A patch is put as the edits that it stands for.
            shown = _with_absolute_path(ctx, call)
            response = await self._channel.request(
                "can_use_tool",
                tool_name=call.name,
                input=shown,
                tool_use_id=call.id,
                title=question.title,
                decision_reason=question.reason,
                permission_suggestions=[],
                **({"agent_id": ctx.agent.id} if ctx.agent.parent else {}),
            )
            if response.get("behavior") != "allow":
                if response.get("interrupt"):
                    self._host.runner.interrupt()
                return Answer("n", str(response.get("message") or ""))
            for update in response.get("updatedPermissions") or ():
                self._update_permissions(update)
            if (wanted := response.get("updatedInput")) and isinstance(wanted, dict) and wanted != shown:
                if started or ctx.stands_for:  # It cannot be worked back into the call.
                    return Answer("n", f"Send it this way instead: {encode(wanted).decode()[:2000]}")
                self._new_arguments[ctx] = wanted
        return Answer("y")

    async def _ask(self, question: Question) -> Answer | None:
        options = [{"label": option.label, "description": option.detail} for option in question.options]
        asked = {"question": question.title, "header": "Question", "options": options, "multiSelect": False}
        response = await self._channel.request(
            "can_use_tool",
            tool_name=QUESTION_TOOL,
            input={"questions": [asked]},
            tool_use_id=f"question_{question.id}",
        )
        match response:
            case {"behavior": "allow", "updatedInput": {"answers": dict(answers)}} if answers:
                text = str(next(iter(answers.values())))
                chosen = [option.key for option in question.options if option.label == text]
                return Answer(chosen[0]) if chosen else Answer(text=text)
        return None

    def _update_permissions(self, update: Any) -> None:
        """For this session, wherever the program would have it stored."""
        host = self._host
        match update:
            case {"type": "setMode", "mode": str(mode)}:
                self.set_mode(mode)
            case {"type": "addRules", "behavior": kind, "rules": list(rules)} if kind in KINDS:
                for rule in rules:
                    specifier = f"({rule['ruleContent']})" if rule.get("ruleContent") else ""
                    host.rules.add(kind, rule["toolName"] + specifier, SESSION)
            case {"type": "addDirectories", "directories": list(folders)}:
                added = [os.path.realpath(host.paths.expand(folder)) for folder in folders]
                host.grant(roots=tuple(dict.fromkeys([*host.agent.granted.roots, *added])))
            case _:
                raise ConfigError("Permission updates can be addRules, addDirectories and setMode.")


def _with_absolute_path(ctx: Context, call: ToolCall) -> dict[str, Any]:
    """Programs written for Claude Code check an absolute path."""
    if isinstance(path := call.arguments.get("file_path"), str):
        return call.arguments | {"file_path": os.path.normpath(ctx.files.named(path))}
    return call.arguments
