"""What the session has changed since some moment, for features that judge a run's work."""

import os
from pathlib import Path

from weebill.features.safety.undo import lineage, listing, reversal, show
from weebill.features.safety.undo.history import History, by_path
from weebill.features.safety.undo.net_changes import net
from weebill.features.safety.undo.recorder import Recorder
from weebill.features.safety.undo.restore import Reversal
from weebill.features.safety.undo.states import Change, State, is_large, same_content
from weebill.host.journal import NetChange, Obstacle, Select, UndoReport


def _changes(recorder: Recorder, history: History, moment: float, select: Select) -> list[Change]:
    session = recorder.host.agent.session
    found = history.standing(lambda step: step.time >= moment and lineage.belongs_to(session, step))
    entries = [listing.entry(recorder.journal, change, history.steps[change.step], "") for change in found]
    selected = set(map(id, select(entries)))
    return [change for change, entry in zip(found, entries, strict=True) if id(entry) in selected]


async def take_back(recorder: Recorder, moment: float, select: Select, what: str) -> UndoReport:
    history = await recorder.history()
    changes = await recorder.run(_changes, recorder, history, moment, select)
    if not changes:
        return UndoReport(True, "")
    choices = reversal.Choices(yes=True, skip=True)
    report = (await reversal.reverse(recorder, history, Reversal(changes, what), choices, [])).report
    if history.forgotten >= moment:
        report.not_restored.append(
            Obstacle("What was changed first", "the journal was full, and has dropped it")
        )
    return report


async def net_changes(recorder: Recorder, moment: float, select: Select) -> list[NetChange]:
    journal, history = recorder.journal, await recorder.history()

    def content(state: State | None) -> bytes | None:
        if state is None or state.kind == "dir":
            return None
        data = None if is_large(state) else journal.store.get(state)
        return NetChange.UNKNOWN if data is None else data

    def read() -> list[NetChange]:
        changes = _changes(recorder, history, moment, select)
        files = [c for c in changes if not (c.is_history or show.is_folder(c) or c.by_another)]
        with journal.current():
            return [
                NetChange(Path(os.fsdecode(path)), content(spans[0].before), content(spans[-1].after))
                for path, spans in by_path(net(journal, files)).items()
                if not same_content(journal.look(path)[0], spans[0].before)  # Whoever has put it back.
            ]

    return await recorder.run(read)
