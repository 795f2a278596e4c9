"""/changes and /diff: which changes they show."""

from collections import Counter
from datetime import datetime

from weebill.core.views import Plain, View
from weebill.features.safety.undo import lineage, names, show, undo
from weebill.features.safety.undo.history import History, within
from weebill.features.safety.undo.journal import Journal
from weebill.features.safety.undo.net_changes import net
from weebill.features.safety.undo.recorder import Recorder
from weebill.features.safety.undo.states import Change, Step, kept
from weebill.formats.printable import visible
from weebill.host.journal import JournalEntry

LISTED = 40  # Rows of /changes, and files of /diff, without --all.
IN_PANEL = 2000  # Files in an interface's own list of changes.


async def _last_turn(recorder: Recorder, history: History, paths: set[bytes]) -> list[Change]:
    session = recorder.host.agent.session
    prompt = await recorder.run(undo.last_prompt, recorder.host)
    if prompt and not paths and not undo.has_steps(history, session, prompt):
        return []
    return next(history.groups(lambda step: lineage.belongs_to(session, step), paths, True, False), [])


async def changes(
    recorder: Recorder, words: list[str], turn: bool = False, everything: bool = False
) -> tuple[list[JournalEntry], list[View]]:
    journal, paths, history = recorder.journal, undo.resolve(recorder.host, words), await recorder.history()
    found = await _last_turn(recorder, history, paths) if turn else within(history.changes, paths)
    # The folders that a write makes on the way go without saying.
    found = [c for c in found if history.steps[c.step].compared or not show.is_folder(c)]
    found.sort(key=lambda change: (-history.steps[change.step].time, change.path))
    rows, counts = found, Counter[bytes]()
    if recorder.host.interface.slash_commands and not everything and not words:
        rows, counts = _newest_of_each_file(found), Counter(c.path for c in found if not c.is_history)
    shown = rows if everything else rows[:LISTED]
    summaries = await recorder.run(show.history_summaries, journal, found)
    if found:
        views = show.table(journal, shown, history.steps, summaries, counts)
    else:
        views = [
            Plain("No changes are journalled."),
            *(Plain(text, "dim") for text in undo.journal_above(recorder)),
        ]
    if len(rows) > len(shown):
        views.append(Plain(f"And {len(rows) - len(shown):,} more. --all lists them.", "dim"))
    views += await recorder.run(show.uncovered, journal)
    views += [Plain(gap, "warn") for gap in recorder.gaps()]
    return [entry(journal, c, history.steps[c.step], summaries.get(c.ids, "")) for c in found], views


def _newest_of_each_file(newest_first: list[Change]) -> list[Change]:
    newest = {change.path: change for change in reversed(newest_first)}
    return [change for change in newest_first if change.is_history or newest[change.path] is change]


async def files_changed_in_turn(recorder: Recorder) -> int:
    agent, journal = recorder.host.agent, recorder.journal
    history = await recorder.history()
    found = history.standing(lambda step: (step.session, step.turn) == (agent.session.id, agent.turn))
    files = [change for change in found if not (change.is_history or show.is_folder(change))]

    def count() -> int:
        with journal.current():
            return len({change.path for change in net(journal, files)})

    return await recorder.run(count) if files else 0


def entry(journal: Journal, change: Change, step: Step, history: str) -> JournalEntry:
    state = change.after or change.before
    return JournalEntry(
        time=datetime.fromtimestamp(step.time).astimezone().isoformat(timespec="seconds"),
        author=step.author,
        path=names.name(journal, change.path),
        size=state.size if state and not change.is_history else 0,
        action=show.action(change),
        kind=state.kind if state else None,
        status=change.status,
        compared=step.compared,
        restorable=kept(change.before),
        by=step.title,
        step=step.id,
        session=step.session,
        turn=step.turn,
        history=history,
        between_calls=step.kind == "background",
    )


async def diff(
    recorder: Recorder,
    words: list[str],
    turn: bool = False,
    everything: bool = False,
    for_panel: bool = False,
) -> list[View]:
    """With `for_panel`, every changed file is a Diff, even one that has no lines to compare."""
    journal, session = recorder.journal, recorder.host.agent.session
    paths, history = undo.resolve(recorder.host, words), await recorder.history()
    found = await _last_turn(recorder, history, paths) if turn else within(history.standing(), paths)
    found = [change for change in found if not change.by_another and not show.is_folder(change)]
    if found and not everything:
        own = [change for change in found if lineage.belongs_to(session, history.steps[change.step])]
        newest = history.steps[found[0].step].session
        found = own or [change for change in found if history.steps[change.step].session == newest]
    files = sorted({change.path for change in found if not change.is_history})
    shown = set(files if everything else files[: IN_PANEL if for_panel else LISTED])

    def draw() -> list[View]:
        with journal.current():
            return show.differences(
                journal, net(journal, [c for c in found if c.path in shown and not c.is_history]), for_panel
            )

    summaries = await recorder.run(show.history_summaries, journal, found)
    lost = [change for change in reversed(found) if change.is_history]
    views: list[View] = [Plain(f"{names.label(journal, c.path)}: {visible(summaries[c.ids])}") for c in lost]
    views += await recorder.run(draw)
    if len(files) > len(shown):
        views.append(Plain(f"And {len(files) - len(shown):,} more files. Name one, or add --all.", "dim"))
    if not views:
        return []
    return [*_whose(recorder, history, found), *views]


def _whose(recorder: Recorder, history: History, changes: list[Change]) -> list[View]:
    """Says which of these changes are another session's, or may be another command's."""
    journal, views = recorder.journal, list[View]()
    others: dict[str, list[Change]] = {}
    for change in changes:
        step = history.steps[change.step]
        if not lineage.belongs_to(recorder.host.agent.session, step):
            others.setdefault(step.session, []).append(change)
    for theirs in others.values():
        listed = names.listed_paths(journal, (change.path for change in theirs))
        views.append(Plain(f"Changed by {show.whose(history.steps[theirs[0].step])}: {listed}.", "warn"))
    if contested := history.contested(changes):
        listed = names.listed_paths(journal, contested)
        views.append(Plain(f"Another command ran at the same time, and may have changed: {listed}.", "warn"))
    return views
