"""Stops a model that goes round in circles: the same calls with the same results, or the same failed code."""

from __future__ import annotations

import re
from collections import deque
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from weebill.config.settings import Section
from weebill.core import events
from weebill.core.agent import Agent
from weebill.core.errors import Halt
from weebill.core.hooks import Proceed
from weebill.core.messages import Message, ToolResult, note
from weebill.core.session import encode
from weebill.host import Host
from weebill.stages import BeforeModel
from weebill.tools import names
from weebill.workspace.context import Context

if TYPE_CHECKING:
    from weebill.features.models.loop_guard.returns import FailedStates

LONGEST_CYCLE = 4  # Steps.
WAITING_FACTOR = 5  # Calls that wait for something may repeat this many times as often.


class RepeatSettings(Section):
    max_repeats: Annotated[int, Meta(ge=0, le=1000)] = 5  # 0 never stops.


class _Step:
    """The calls of one reply and their results, as hashes that can be compared with other steps."""

    def __init__(self) -> None:
        self.hashes: set[int] = set()
        self.title = ""
        self.waits = False  # It polls a job or sleeps, so repeating it is expected.
        self.judged = False

    def add(self, event: events.ToolEnded) -> None:
        call, result = event.call, event.result
        text = re.sub(r"\b\d+\.\d+ ?m?s\b", "", result.text)  # A test run that only took longer is no news.
        arguments = encode(sorted(call.arguments.items()))
        self.hashes.add(hash((call.name, arguments, result.status, text, *(i.data for i in result.images))))
        self.title = result.title[:100]
        if call.name == names.JOB or re.search(r"\bsleep \d", str(call.arguments.get("command"))):
            self.waits = True


def _repetitions(steps: list[_Step], length: int) -> int:
    """How often the last `length` steps have come in a row."""
    same = 0
    while same + length < len(steps) and steps[-1 - same].hashes == steps[-1 - same - length].hashes:
        same += 1
    return 1 + same // length


def setup(host: Host) -> None:
    max_repeats = host.settings.read(RepeatSettings).max_repeats
    history_size = max(max_repeats, 2) * WAITING_FACTOR * LONGEST_CYCLE
    recent: dict[str, deque[_Step]] = {}  # By agent. Not read from the log, which compaction shortens.
    failed_states: dict[str, FailedStates] = {}  # By agent.

    # Events, not `around_tool`, since a call that is denied or unknown can be repeated too.
    def record_steps(event: events.Event) -> None:
        if isinstance(event, events.ToolEnded) and recent.get(event.agent):
            recent[event.agent][-1].add(event)
        elif isinstance(event, events.MessageAdded) and event.message.calls:
            recent.setdefault(event.agent, deque(maxlen=history_size)).append(_Step())
        elif isinstance(event, events.TurnEnded) or (
            isinstance(event, events.MessageAdded) and event.message.role == "user" and event.message.text
        ):
            recent.pop(event.agent, None)
            failed_states.pop(event.agent, None)

    async def follow_files(ctx: Context, proceed: Proceed) -> ToolResult:
        if ctx.read_only:
            return await proceed()
        from weebill.features.models.loop_guard.returns import FailedStates

        states = failed_states.setdefault(ctx.agent.id, FailedStates())
        states.note_check(None if ctx.agent.parent else host.status.check())
        return await states.follow(ctx, proceed)

    async def stop_if_looping(agent: Agent) -> None:
        if agent.id in failed_states:
            failed_states[agent.id].judge(agent)
        steps = list(recent.get(agent.id, ()))
        if not steps or steps[-1].judged:
            return
        steps[-1].judged = True
        # Of cycles that repeat equally often, the shortest.
        length = max(range(1, LONGEST_CYCLE + 1), key=lambda length: _repetitions(steps, length))
        repeats = _repetitions(steps, length)
        limit = max(max_repeats, 2)
        if any(step.waits for step in steps[-length:]):
            limit *= WAITING_FACTOR
        if repeats >= limit:
            raise Halt(
                f"Stopped: the model repeated {steps[-1].title} {repeats} times with the same result. "
                "Tell it how to go on, or raise `max_repeats`."
            )
        if repeats >= max(limit - 2, 2):
            text = (
                f"You have repeated {steps[-1].title} {repeats} times with the same result. "
                "Do something else, or give your answer."
            )
            agent.add(Message("user", [note("repeats", text)]))

    if max_repeats:
        host.bus.subscribe(record_steps)
        host.hooks.around_tool.add(follow_files)
        host.hooks.before_model.add(stop_if_looping, BeforeModel.LOOP_GUARD)
