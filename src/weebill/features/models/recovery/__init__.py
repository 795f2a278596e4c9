"""Recovering from requests that a server refuses, and from replies that are empty or cut off."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from weebill.core.agent import Agent
from weebill.core.errors import OPEN_SETTINGS, Halt
from weebill.core.events import Notice, TextDelta, ThinkingDelta
from weebill.core.hooks import Complete
from weebill.core.messages import Message, Text, Thinking, note
from weebill.core.provider import ModelError, Request
from weebill.features.models.recovery.empty_replies import follows_results, nudge_once
from weebill.formats.printable import one_line
from weebill.host import Host
from weebill.stages import AroundModel, BeforeModel, OnModelError, Stop

if TYPE_CHECKING:
    from weebill.features.models.recovery.search import Search

MAX_CONTINUATIONS = 3
GO_ON = "Your reply was cut off at the output limit. Go on from exactly where it stopped, repeating nothing."
WRITE_LESS = (
    "You reached the output limit before saying anything. Think less, and write files in smaller parts."
)
RAISE_LIMIT = "Ask for less at a time, or raise --max-tokens."


def setup(host: Host) -> None:
    searches: dict[str, Search] = {}  # By agent, until its step is tried again.

    async def on_refusal(agent: Agent, error: ModelError) -> bool:
        if error.cause == "bad_call":
            agent.emit(Notice(f"{error} Asking again."))
            agent.tell(
                "bad_call", f"Nothing was run. {error} Send the call again, as its schema describes it."
            )
            return True
        if not _may_be_caused_by_history(error):
            return False
        from weebill.features.models.recovery.search import Search, is_worthwhile

        if not is_worthwhile(agent.session.messages):
            return False
        search = Search(host, agent, error)
        if recovered := await search.run():
            searches[agent.id] = search
        return recovered

    async def get_reply(agent: Agent, complete: Complete, request: Request) -> Message:
        search = searches.pop(agent.id, None)
        reply = search.reply_to(request.messages) if search else None
        if reply is None:
            return await complete(replace(request, may_be_empty=follows_results(request.messages)))
        for block in reply.content:
            if isinstance(block, Text | Thinking) and block.text:
                agent.emit(TextDelta(block.text) if isinstance(block, Text) else ThinkingDelta(block.text))
        return reply

    host.hooks.model_error.add(on_refusal, OnModelError.DIAGNOSE)
    host.hooks.around_model.add(get_reply, AroundModel.REUSE)
    host.hooks.before_model.add(_stop_cut_calls, BeforeModel.LIMITS)
    host.hooks.stop.add(_continue_unfinished_reply, Stop.CONTINUE)


def _may_be_caused_by_history(error: ModelError) -> bool:
    if error.cause == "overflow":  # Compaction handles too many tokens, but a 413 counts bytes.
        return error.status == 413
    return error.cause in ("image", "signature") or (error.cause == "invalid" and (error.status or 0) >= 400)


def _cut_off_streak(agent: Agent) -> int:
    """How many of the newest replies in a row were cut off, since the user last spoke."""
    count = 0
    for message in reversed(agent.session.messages):
        if message.role == "assistant":
            if message.stop_reason != "max_tokens" and not any("cut off" in c.error for c in message.calls):
                break
            count += 1
        elif any(isinstance(block, Text) and not block.topic for block in message.content):
            break
    return count


async def _stop_cut_calls(agent: Agent) -> None:
    if (count := _cut_off_streak(agent)) > MAX_CONTINUATIONS:
        raise Halt(
            f"Stopped: {count} replies in a row were cut off at the output limit. {RAISE_LIMIT}",
            remedies=[OPEN_SETTINGS],
        )


async def _continue_unfinished_reply(agent: Agent, reply: Message) -> None:
    if reply.stop_reason == "refusal":
        detail = one_line(reply.stop_detail, 600).rstrip(".")
        why = f" ({detail})" if detail else ""
        text = (
            f"The model, or its provider's filter, refused to go on{why}. Reword the request, or try /model."
        )
        if not reply.text:
            raise Halt(text)
        agent.emit(Notice(text, "warning"))
    elif reply.stop_reason == "max_tokens":
        if _cut_off_streak(agent) <= MAX_CONTINUATIONS:
            agent.emit(Notice("The reply reached the output limit. Asking for the rest."))
            agent.inbox.append(Message("user", [note("cut", GO_ON if reply.text else WRITE_LESS)]))
        elif reply.text:
            agent.emit(
                Notice(
                    f"The reply is still cut off at the output limit. {RAISE_LIMIT}",
                    "warning",
                    [OPEN_SETTINGS],
                )
            )
        else:
            raise Halt(
                f"The model keeps reaching the output limit before it says anything. {RAISE_LIMIT}",
                remedies=[OPEN_SETTINGS],
            )
    elif not reply.text:
        nudge_once(agent)
