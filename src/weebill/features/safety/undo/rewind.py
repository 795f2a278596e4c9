"""/rewind: the code, the conversation or both, as they were before an earlier prompt."""

from weebill.core.entries import MessageEntry
from weebill.core.errors import ConfigError, WeebillError
from weebill.core.events import Option, Question, Rewound
from weebill.core.messages import Image, Message, Text
from weebill.core.views import Plain
from weebill.features.safety.undo import lineage, names, reversal, show
from weebill.features.safety.undo.history import History
from weebill.features.safety.undo.recorder import Recorder
from weebill.features.safety.undo.restore import Reversal
from weebill.features.safety.undo.reversal import Choices
from weebill.features.safety.undo.states import Change, ConversationMark
from weebill.formats import wording
from weebill.formats.printable import shorten
from weebill.host import Host, Invocation, Reply

_PARTS = {"both": "Code and conversation", "code": "Code only", "conversation": "Conversation only"}
_USAGE = "Say which, as in /rewind 1 both --yes: 1 is the newest prompt; then both, code or conversation."


async def rewind(recorder: Recorder, call: Invocation) -> Reply:
    host, session = recorder.host, recorder.host.agent.session
    words, switches = call.split(*reversal.SWITCHES)
    choices = Choices.of(switches)
    by_number = {str(number): prompt for number, prompt in enumerate(lineage.prompts(session), 1)}
    if not by_number:
        raise WeebillError("There is no earlier prompt in this session.")
    number = next((word for word in words if word in by_number), None)
    part = next((word.lower() for word in words if word.lower() in _PARTS), None)
    if len(words) != bool(number) + bool(part) or not (host.bus.attended or number):
        raise ConfigError(f"This session has {wording.count(len(by_number), 'prompt')}. {_USAGE}")
    history = await recorder.history()
    ours = history.standing(lambda step: step.turn and lineage.belongs_to(session, step))
    number = number or await _choose_prompt(host, history, ours, by_number)
    if number is None:
        return Reply([Plain("Nothing was changed.")])
    prompt = by_number[number]
    since = [change for change in ours if history.steps[change.step].time >= prompt.time]
    changes = [change for change in since if history.steps[change.step].kind != "background"]
    between = [change for change in since if history.steps[change.step].kind == "background"]
    asked = False
    if part is None and changes and not choices.yes:
        if not host.bus.attended:
            raise ConfigError(_USAGE)
        options = [Option(key, label) for key, label in _PARTS.items()]
        answer = await host.agent.ask(Question("choice", "Restore what?", options))
        if not answer or answer.key not in _PARTS:
            return Reply([Plain("Nothing was changed.")])
        part, asked = answer.key, True

    quoted = repr(shorten(prompt.message.text, 40))
    request = Reversal([] if part == "conversation" else changes, f"the changes since {quoted}")
    remarks = []
    if part != "conversation":
        remarks = reversal.left_out(recorder, history, between, prompt.time)
        if not changes:
            remarks.append(Plain("The journal has no changes to files since that prompt."))
    if part != "code":
        request.conversation = ConversationMark(session.id, session.head)
        what = "the code and the conversation" if request.changes else "the conversation"
        request.question = f"Take {what} back to before {quoted}"
    outcome = await reversal.reverse(
        recorder, history, request, choices, remarks, ask=part != "code" and not asked
    )
    reply = outcome.reply()
    if part != "code" and outcome.report.done:
        host.runner.go_back(prompt.parent)
        stayed = [obstacle.path for obstacle in outcome.report.conflicts + outcome.report.not_restored]
        if part == "conversation":
            stayed = sorted({names.label(recorder.journal, change.path) for change in changes})
        if stayed:
            text = (
                f"The user went back to this point. These files keep later changes: {wording.listed(stayed)}."
            )
            reversal.tell(host, text)
        host.bus.emit(Rewound(prompt.message.text, _own_images(prompt.message)))
        reply.views.append(Plain(f"The conversation is back to before {quoted}. /redo brings it back."))
    return reply


async def _choose_prompt(
    host: Host, history: History, changes: list[Change], by_number: dict[str, MessageEntry]
) -> str | None:
    newest: dict[bytes, float] = {}
    for change in changes:
        step = history.steps[change.step]
        if step.kind != "background" and not show.is_folder(change):
            newest.setdefault(change.path, step.time)
    options = []
    for key, prompt in by_number.items():
        files = wording.count(sum(time >= prompt.time for time in newest.values()), "file")
        options.append(Option(key, shorten(prompt.message.text, 80), f"{files} changed since"))
    answer = await host.agent.ask(Question("choice", "Go back to before which prompt?", options))
    return answer.key if answer and answer.key in by_number else None


def _own_images(prompt: Message) -> list[Image]:
    """Without those that follow a note, which an @mention attached and will attach again."""
    images, after_note = [], False
    for block in prompt.content:
        if isinstance(block, Text):
            after_note = bool(block.topic)
        elif isinstance(block, Image) and not after_note:
            images.append(block)
    return images
