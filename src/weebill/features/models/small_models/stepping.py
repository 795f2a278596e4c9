"""A turn of a model that cannot be trusted with native calls. It picks steps, held to a JSON schema."""

from typing import Any

from msgspec.structs import replace

from weebill.core.agent import Agent
from weebill.core.errors import Halt
from weebill.core.events import Notice
from weebill.core.hooks import Complete
from weebill.core.messages import Block, Message, Text, ToolCall
from weebill.core.provider import ModelError, Request
from weebill.features.models.small_models import attachments, code, history, intent, streaming
from weebill.features.models.small_models.calls import Files, call, calls_for
from weebill.features.models.small_models.dialogue import AGAIN, CODE, STEP, asking, dialogue
from weebill.features.models.small_models.goal import MAX_TRIES, Goal, is_test_file
from weebill.features.models.small_models.steps import Step, StepSet
from weebill.features.models.small_models.writing import TEMPERATURES, Versions, form_for
from weebill.host import Host
from weebill.tools import names
from weebill.workspace.context import context_for

STEP_TOKENS = 1_024
CUT_OFF_ERROR = "The reply was cut off, so nothing was written. Write less at a time."
TEST_FILE_ERROR = "That is a test, and it stays as it is. Fix the code that it tests."
_AFTER_REPEATING = {"write": ("run", "answer"), "rename": ("run", "answer"), "run": ("answer",)}


class StepRunner:
    """Makes the replies to one request of the user's. Each is a step that became calls, or an answer."""

    def __init__(self, host: Host, agent: Agent, user_request: str) -> None:
        self.host, self.agent, self.user_request = host, agent, user_request
        self.goal = Goal()
        self.files = Files(context_for(agent), self.goal, user_request)
        self.is_new = True
        self.was_refused = False  # The last request was, so the conversation may have been shortened since.
        self.versions: Versions | None = None  # Of the newest change.

    async def next_reply(self, complete: Complete, request: Request) -> Message:
        self.complete, self.original = complete, request
        self.steps = StepSet(request.tools)
        self.turn = history.current_turn(request.messages)
        self.request = replace(request, messages=dialogue(request.messages), tools=[], may_be_empty=False)
        self.last_reply = Message("assistant", [])  # The newest reply, for its usage.
        if self.is_new:
            self.is_new = False
            if await self.goal.find(self.host, self.agent, self.user_request):
                return self._reply([call(names.BASH, command=self.goal.command)])
        if self.was_refused and self.versions:
            self.versions.request = self.request
        self.was_refused = False
        self.goal.note_check(self.host.status.check())
        try:
            path = await self._evident_file() if self.goal.is_failing else ""
            reply = await self._write(path) if path else None
            reply = reply or await self._chosen_step()
        except ModelError:
            self.was_refused = True
            raise
        # Only a server that ignores the schema lets the model answer while the test fails.
        return self._give_up() if self.goal.is_failing and not (reply.calls or self.goal.is_check) else reply

    async def _evident_file(self) -> str:
        """The one file that the request names, if it names a function in it too. That needs no choosing."""
        found = [
            (path, text)
            for path in attachments.path_candidates(self.user_request.replace(self.goal.command, ""))
            if not is_test_file(path) and (text := await self.files.text(path))
        ]
        is_evident = len(found) == 1 and code.suits_functions(*found[0], self.user_request)
        is_stuck = self.versions and self.versions.count >= MAX_TRIES
        return found[0][0] if is_evident and not is_stuck and "write" in self._kinds() else ""

    def _kinds(self) -> list[str]:
        """The steps that make sense now."""
        barred = {"answer"} if self.goal.is_failing else set()
        if self.agent.policy.read_only or (intent.only_asks(self.user_request) and not self.goal.is_failing):
            barred |= {"write", "rename"}
        if not intent.speaks_of_names(self.user_request):  # A model that is stuck would rename at random.
            barred.add("rename")
        return [kind for kind in self.steps.tools if kind not in barred]

    async def _chosen_step(self) -> Message:
        kinds = self._kinds()
        question = f"{self.steps.menu(kinds)}\nThe request was: {intent.restated(self.user_request)}"
        if "answer" in kinds and any(message.calls for message in self.turn):
            question += '\nIf you have done that above, choose "answer".'
        messages = asking(self.request.messages, question)
        while kinds and not self.goal.is_exhausted:
            # The schema is no part of the prompt, so it can narrow without costing the cache.
            schema = self.steps.schema(kinds)
            constrained = replace(self.request, messages=messages, schema=schema, max_tokens=STEP_TOKENS)
            self.last_reply = await self.complete(
                replace(constrained, temperature=0.0, relay=streaming.answer_only)
            )
            if self.last_reply.calls:
                return self.last_reply
            step = self.steps.parse(self.last_reply.text)
            if step is None and (text := streaming.answer_so_far(self.last_reply.text)):
                return self._reply([Text(text)])  # The answer ran into the output limit.
            begun = [kind for kind in kinds if kind != "answer" and f'"{kind}"' in self.last_reply.text[:40]]
            if step is None and self.last_reply.stop_reason == "max_tokens" and begun:
                kinds.remove(begun[0])
                continue
            if step is None or step["step"] not in kinds:  # The server ignores the schema after all.
                return await self.complete(self.original)
            if step["step"] == "answer":
                return self._reply([Text(step["text"].strip() or "(The model gave no answer.)")])
            if not history.done_already(self.turn, step) and (reply := await self._take(step)):
                return reply
            # It would get nowhere, so the model chooses among the rest. Left to roam, it does harm.
            kinds.remove(step["step"])
            if "answer" in kinds and step["step"] in _AFTER_REPEATING:
                kinds = [kind for kind in kinds if kind in _AFTER_REPEATING[step["step"]]]
        return self._give_up()

    def _give_up(self) -> Message:
        text = f"`{self.goal.command}` still fails: the model found no fix."
        if self.goal.is_check:
            return self._reply([Text(text)])
        if self.versions and self.versions.is_written:
            undo = "/undo --turn" if self.host.interface.interactive else "`weebill undo --turn`"
            text += f" {self.versions.path} holds its last try, which {undo} takes back."
        raise Halt(text, "check_failed")

    def _reply(self, content: list[Block], opaque: dict[str, Any] | None = None) -> Message:
        # An origin of its own keeps every provider from sending the opaque fields on.
        origin = f"lean:{self.agent.provider.model}"
        stop = "tool_use" if isinstance(content[0], ToolCall) else self.last_reply.stop_reason
        return Message("assistant", content, origin, stop, self.last_reply.usage, opaque or {})

    def _calling(self, calls: list[ToolCall], opaque: dict[str, Any]) -> Message:
        """A reply with these calls, and with a run of the test if they may change its result."""
        goal, first = self.goal, calls[0]
        may_change = first.name in (*history.WRITING_TOOLS, names.BASH) and not first.error
        if (
            goal.has_failed
            and may_change
            and not goal.is_check
            and first.arguments.get("command") != goal.command
        ):
            calls = [*calls, call(names.BASH, command=goal.command)]
        return self._reply([*calls], opaque)

    async def _take(self, step: Step) -> Message | None:
        if step["step"] == "write":
            return await self._write(step["file"]) if step["file"].strip() else None
        if step["step"] in self.steps.custom:
            calls = [call(step["step"], **{key: value for key, value in step.items() if key != "step"})]
        elif not (calls := await calls_for(step, self.files, self.request.messages)):
            return None
        if step["step"] in ("run", "rename"):
            self.goal.tries += 1
        return self._calling(calls, {STEP: step} if step["step"] == "rename" else {})

    async def _write(self, path: str) -> Message | None:
        goal, text = self.goal, await self.files.text_to_change(path)
        if self.files.is_kept_test(path):
            goal.tries += 1
            return self._refused(path, TEST_FILE_ERROR)
        last = self.versions
        is_same = last and (last.path, last.on_disk) == (path, text)
        if not (last and is_same and goal.is_failing and not goal.has_progressed):
            form = form_for(path, text, self.user_request, self.files.ctx.room())
            read: Step = {"step": "read", "file": path}
            if (
                text.strip()
                and not await self.files.has_seen(path, self.request.messages if form == "whole" else None)
                and not history.done_already(self.turn, read)
            ):
                return self._reply([call(names.READ, file_path=path)])
            last = self.versions = Versions(path, text, form, self.request, self.user_request)
        return await self._sample(last)

    async def _sample(self, versions: Versions) -> Message | None:
        goal = self.goal
        for _ in range(MAX_TRIES - goal.tries if goal.is_failing else len(TEMPERATURES)):
            new = await versions.sample(
                self.complete, goal.is_failing or intent.asks_for_fix(self.user_request)
            )
            self.last_reply = versions.reply
            goal.tries += goal.is_failing
            if new is None and versions.reply.stop_reason == "max_tokens" and not goal.is_failing:
                return self._refused(versions.path, CUT_OFF_ERROR)
            if new is not None:
                opaque: dict[str, Any] = {CODE: [versions.prompt, *versions.blocks]}
                opaque |= {AGAIN: True} if versions.is_written else {}
                tool, arguments = versions.change_to(new)
                return self._calling([call(tool, **arguments)], opaque)
        if not history.has_written(self.turn, versions.path):
            # The user is told, since the model's answer may claim otherwise.
            self.agent.emit(
                Notice(f"{versions.path} was left as it is: the model gave no usable change.", "warning")
            )
        return None

    def _refused(self, path: str, error: str) -> Message:
        return self._reply([replace(call(names.WRITE, file_path=path, content=""), error=error)])
