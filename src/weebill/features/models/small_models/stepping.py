"""A turn of a model that cannot be trusted with native calls. It picks steps, held to a JSON schema."""

import os
import shlex
from typing import Any

from msgspec.structs import replace

from weebill.core.agent import Agent
from weebill.core.errors import Halt
from weebill.core.events import Notice
from weebill.core.hooks import Complete
from weebill.core.messages import Block, Message, Text, ToolCall
from weebill.core.provider import Request
from weebill.features.models.small_models import attachments, code, intent, streaming
from weebill.features.models.small_models.dialogue import AGAIN, CODE, STEP, asking, dialogue, steps_of
from weebill.features.models.small_models.goal import MAX_TRIES, Goal, is_test_file
from weebill.features.models.small_models.steps import Step, StepSet
from weebill.features.models.small_models.writing import TEMPERATURES, Versions, form_for
from weebill.formats.text_file import MAX_BYTES
from weebill.host import Host
from weebill.tools import names
from weebill.workspace.context import context_for
from weebill.workspace.read_tracker import content_hash

STEP_TOKENS = 1_024
CUT_OFF_ERROR = "The reply was cut off, so nothing was written. Write less at a time."
TEST_FILE_ERROR = "That is a test, and it stays as it is. Fix the code that it tests."
_WRITING_TOOLS = (names.WRITE, names.EDIT)
_AFTER_REPEATING = {"write": ("run", "answer"), "rename": ("run", "answer"), "run": ("answer",)}


def _call(tool: str, /, **arguments: Any) -> ToolCall:
    return ToolCall(f"call_{os.urandom(6).hex()}", tool, arguments)


def _has_new_information(message: Message) -> bool:
    """Whether it is a reason to write a file again: a failure, a file's text, or a check's finding."""
    return message.role == "user" or any(
        result.status != "ok"
        or result.name == names.READ
        or (result.name in _WRITING_TOOLS and "\n" in result.text.strip())
        for result in message.results
    )


def current_turn(messages: list[Message]) -> list[Message]:
    """From the user's newest words on."""
    prompts = [at for at, message in enumerate(messages) if message.role == "user" and message.text]
    return messages[prompts[-1] if prompts else 0 :]


class StepRunner:
    """Makes the replies to one request of the user's. Each is a step that became calls, or an answer."""

    def __init__(self, host: Host, agent: Agent, user_request: str) -> None:
        self.host, self.agent, self.user_request = host, agent, user_request
        self.turn = agent.turn
        self.ctx = context_for(agent)
        self.goal = Goal()
        self.is_new = True
        self.versions: Versions | None = None  # Of the newest change.

    async def next_reply(self, complete: Complete, request: Request) -> Message:
        self.complete, self.original = complete, request
        self.steps = StepSet(request.tools)
        self.request = replace(
            request,
            messages=dialogue(request.messages),
            tools=[],
            may_be_empty=False,
        )
        self.last_reply = Message("assistant", [])  # The newest reply, for its usage.
        if self.is_new:
            self.goal, self.is_new = await Goal.of(self.host, self.agent, self.user_request), False
            if self.goal.must_run_first:
                return self._reply([_call(names.BASH, command=self.goal.command)])
        self.goal.observe(request.messages)
        path = await self._evident_file() if self.goal.is_failing else ""
        reply = await self._write(path) if path else None
        return reply or await self._chosen_step()

    async def _evident_file(self) -> str:
        """The one file that the request names, if it names a function in it too. That needs no choosing."""
        found = [
            (path, text)
            for path in attachments.path_candidates(self.user_request.replace(self.goal.command, ""))
            if not is_test_file(path) and (text := await self._text(path))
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
        if "answer" in kinds and any(message.calls for message in current_turn(self.original.messages)):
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
            if not self._done_already(step) and (reply := await self._take(step)):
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
        may_change = first.name in (*_WRITING_TOOLS, names.BASH) and not first.error
        if (
            goal.has_failed
            and may_change
            and not goal.is_check
            and first.arguments.get("command") != goal.command
        ):
            calls = [*calls, _call(names.BASH, command=goal.command)]
        return self._reply([*calls], opaque)

    def _done_already(self, step: Step) -> bool:
        """Whether this turn took the step, and nothing has come up since that calls for it again."""
        for message in reversed(current_turn(self.original.messages)):
            if message.role == "assistant":
                if step in steps_of(message):
                    return True
                if step["step"] != "write" and any(call.name in _WRITING_TOOLS for call in message.calls):
                    return False
            elif step["step"] == "write" and _has_new_information(message):
                return False
        return False

    async def _take(self, step: Step) -> Message | None:
        if step["step"] == "write":
            return await self._write(step["file"]) if step["file"].strip() else None
        if not (calls := await self._calls(step)):
            return None
        if step["step"] in ("run", "rename"):
            self.goal.tries += 1
        return self._calling(calls, {STEP: step} if step["step"] == "rename" else {})

    async def _calls(self, step: Step) -> list[ToolCall]:
        match step["step"]:
            case "run" if step["command"].strip():
                return [_call(names.BASH, command=step["command"])]
            case "search" if step["text"]:
                return [_call(names.GREP, pattern=step["text"], ignore_case=True)]
            case "read" if not await self._has_seen(step["file"], whole=True):
                offset = {"offset": step["offset"]} if step.get("offset") else {}
                return [_call(names.READ, file_path=step["file"], **offset)]
            case "rename" if "." in step["old"] and os.path.isfile(self.ctx.cwd / step["old"]):
                return [_call(names.BASH, command=shlex.join(["mv", "-n", "--", step["old"], step["new"]]))]
            case "rename":
                paths = (path for path in dict.fromkeys(step["files"]) if not self._is_kept_test(path))
                found = [(path, await self._text(path)) for path in paths]
                edits = [(path, code.replacement(text, step["old"], step["new"])) for path, text in found]
                return [_call(names.EDIT, file_path=path, **edit) for path, edit in edits if edit]
            case name if name in self.steps.custom:
                return [_call(name, **{key: value for key, value in step.items() if key != "step"})]
        return []

    async def _text(self, path: str) -> str | None:
        document = await attachments.read_if_allowed(self.ctx, path, MAX_BYTES)
        return attachments.lf_text(document) if document else None

    async def _has_seen(self, path: str, whole: bool) -> bool:
        """Whether the model was shown the file as it is now; with `whole`, all of it, and still sees it."""
        if not (document := await attachments.read_if_allowed(self.ctx, path, MAX_BYTES)):
            return False
        record = self.ctx.seen.get(self.ctx.files.resolve(path))
        if not record or record.hash != content_hash(document.data):
            return False
        text = f"\n{attachments.lf_text(document).rstrip()}"
        return not whole or any(text in message.text for message in self.request.messages)

    def _is_kept_test(self, path: str) -> bool:
        """Whether it is a test that is to pass, and that the request does not speak of otherwise."""
        file = self.ctx.files.resolve(path)
        is_test = is_test_file(self.ctx.files.shown(file)) and os.path.isfile(file)
        is_named = file.name in self.user_request.replace(self.goal.command, "")
        return self.goal.has_failed and is_test and not is_named

    async def _write(self, path: str) -> Message | None:
        goal, text = self.goal, await self._text(path) or ""
        if self._is_kept_test(path):
            goal.tries += 1
            return self._refused(path, TEST_FILE_ERROR)
        last = self.versions
        is_same = last and (last.path, last.on_disk) == (path, text)
        if not (last and is_same and goal.is_failing and not goal.has_progressed):
            form = form_for(path, text, self.user_request, self.ctx.room())
            read: Step = {"step": "read", "file": path}
            if (
                text.strip()
                and not await self._has_seen(path, form == "whole")
                and not self._done_already(read)
            ):
                return self._reply([_call(names.READ, file_path=path)])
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
                return self._calling([_call(tool, **arguments)], opaque)
        calls = (call for message in current_turn(self.original.messages) for call in message.calls)
        if all(c.arguments.get("file_path") != versions.path for c in calls if c.name in _WRITING_TOOLS):
            # The user is told, since the model's answer may claim otherwise.
            self.agent.emit(
                Notice(f"{versions.path} was left as it is: the model gave no usable change.", "warning")
            )
        return None

    def _refused(self, path: str, error: str) -> Message:
        return self._reply([replace(_call(names.WRITE, file_path=path, content=""), error=error)])
