"""/undo and /redo: which changes they mean."""

import os
from collections.abc import Iterator
from pathlib import Path

from weebill.core.entries import MessageEntry
from weebill.core.errors import WeebillError
from weebill.core.events import Rewound
from weebill.core.session import Session
from weebill.core.views import Plain, View
from weebill.features.safety.undo import lineage, planner, reversal, show
from weebill.features.safety.undo.history import History, within
from weebill.features.safety.undo.recorder import Recorder
from weebill.features.safety.undo.restore import Reversal
from weebill.features.safety.undo.reversal import Choices, Outcome
from weebill.features.safety.undo.states import Change, Step
from weebill.formats.printable import shorten
from weebill.host import Host
from weebill.system.paths import Paths


def resolve(host: Host, words: list[str]) -> set[bytes]:
    """A link stands for itself and for its target. Words that name a file together are one name."""
    files = host.context().files
    paths: set[Path] = set()
    given = {*words, " ".join(words)}
    for word in {*given, *(name.removeprefix("@") for name in given)} - {""}:  # As completion writes them.
        named = files.named(word)
        paths |= {files.resolve(named), files.resolve(named.parent) / named.name}
    return set(map(os.fsencode, paths))


def last_prompt(host: Host) -> MessageEntry | None:
    """The prompt of this session's last turn, or else of the workspace's newest session."""
    prompt = lineage.newest_turn(host.agent.session)
    if prompt is None and (newest := next(host.sessions.list(), None)):
        return lineage.newest_turn(host.sessions.peek(Path(newest.path)))
    return prompt


def has_steps(history: History, session: Session, prompt: MessageEntry) -> bool:
    """Whether the turn that began with this prompt changed anything that is journalled."""
    since = (step for step in history.steps.values() if step.time >= prompt.time)
    calls = (step for step in since if step.turn and step.kind != "background")
    return any(not session.stored or lineage.belongs_to(session, step) for step in calls)


async def undo(
    recorder: Recorder, words: list[str], choices: Choices, turn: bool = False, background: bool = False
) -> Outcome:
    host, session = recorder.host, recorder.host.agent.session
    paths, history = resolve(host, words), await recorder.history()
    groups = history.groups(lambda step: lineage.belongs_to(session, step), paths, turn, background)
    found = await recorder.run(_first_with_work, recorder, history, groups, choices, bool(paths))
    between = within(history.standing(lambda step: step.kind == "background"), paths)
    prompt = await recorder.run(last_prompt, host) if turn else None
    why = []
    if not found:
        why = [f"There is nothing to undo{' in ' + ' '.join(words) if words else ''}."]
    elif prompt and not paths and not background and not has_steps(history, session, prompt):
        why = [
            f"There is nothing to undo in the last turn, {shorten(prompt.message.text, 40)!r}.",
            f"{reversal.command(host, 'undo')} and /rewind reach earlier changes.",
        ]
    if why:
        why += recorder.gaps() if found else [*recorder.gaps(), *journal_above(recorder)]
        if between and not background:
            why.append("--background takes back what changed while a background command ran.")
        raise WeebillError(" ".join(why))
    first, step = history.steps[found[-1].step], history.steps[found[0].step]
    what = step.title
    if turn:
        what = "an earlier turn" if prompt and step.time < prompt.time else "the last turn"
    if not lineage.belongs_to(session, step):
        what += f" ({show.whose(step)})"
    chosen = {change.ids for change in found}
    between = [change for change in between if change.step > first.id and change.ids not in chosen]
    # A turn whose oldest step is the journal's oldest may have had earlier ones.
    cut = history.forgotten > 0 and turn and first.id == min(history.steps)
    remarks = reversal.left_out(recorder, history, between, 0 if cut else float("inf"))
    if step.kind == "recovered":
        remarks.append(Plain("That command was cut short, and these changes were found afterwards.", "warn"))
    return await reversal.reverse(recorder, history, Reversal(found, what), choices, remarks)


def _first_with_work(
    recorder: Recorder, history: History, groups: Iterator[list[Change]], choices: Choices, named: bool
) -> list[Change]:
    """What an undo has skipped is passed over for as long as there is nothing to do about it."""
    journal = recorder.journal
    newest: list[Change] = []
    for group in groups:
        if any(change.status != "skipped" for change in group):
            return group
        with journal.current():
            # Adding --force after a conflict must not make it mean another step.
            found = planner.make(journal, history, group, force=choices.force and named)
        if found.has_work or (found.conflicts and not choices.skip):
            return group
        if not newest and (found.conflicts or found.impossible):
            newest = group  # With nothing older to undo, its reasons are the best answer.
    return newest


async def redo(recorder: Recorder, words: list[str], choices: Choices) -> Outcome:
    host, session = recorder.host, recorder.host.agent.session
    history = await recorder.history()

    def rewound_here(step: Step) -> bool:
        return step.conversation is not None and lineage.belongs_to(session, step)

    step, moves = history.last_undo(rewound_here)
    if step is None:
        raise WeebillError("There is nothing to redo.")
    if words and len(within(moves, resolve(host, words))) < max(1, sum(not show.is_folder(m) for m in moves)):
        raise WeebillError("Redo reverses the last undo as a whole, so it takes no file.")
    request = Reversal(moves, step.title, redoing=step)
    remarks: list[View] = []
    said_since = False
    if rewound_here(step):
        request.conversation = step.conversation
        request.question = f"Bring back the conversation{' and ' + step.title if moves else ''}"
        said_since = any(prompt.time > step.time for prompt in lineage.prompts(session))
    elif step.conversation:
        remarks.append(Plain(f"/redo in session {step.session} brings back its conversation too.", "dim"))
    outcome = await reversal.reverse(recorder, history, request, choices, remarks, ask=said_since)
    if request.conversation and outcome.report.done:
        message = "The conversation is back as it was before the rewind."
        if said_since:
            copy = host.sessions.fork(session)
            copy.log.close()
            message += f" What was said since is kept as session {copy.id}."
        host.runner.go_back(request.conversation.entry)
        host.bus.emit(Rewound(""))
        outcome.report.message = f"{outcome.report.message} {message}".strip()
    return outcome


def journal_above(recorder: Recorder) -> list[str]:
    """Each workspace has its own journal, and people run `weebill undo` from a subfolder."""
    host = recorder.host
    for folder in host.paths.workspace.parents:
        if recorder.journal.store.folder.with_name(Paths(folder, host.settings.env).workspace_key).exists():
            return [f"Changes made from {folder} are in that folder's journal, so run this there."]
    return []
