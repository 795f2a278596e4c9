"""Changes and plans as a person sees them."""

import os
from collections.abc import Mapping

from weebill.core.views import Diff, Plain, Table, View
from weebill.features.safety.undo.git_history.planning import RepositoryPlan
from weebill.features.safety.undo.ignore import REPOSITORIES
from weebill.features.safety.undo.journal import Journal
from weebill.features.safety.undo.names import label, short_time, when
from weebill.features.safety.undo.plan import Plan, why_not_kept
from weebill.features.safety.undo.states import Change, State, Step, is_dir, kept, same, same_content
from weebill.formats import diffs, text_file
from weebill.formats.printable import shorten, visible
from weebill.formats.wording import count, listed
from weebill.host.journal import Action

MAX_DIFF_BYTES = 1_000_000  # Of a file that is shown line by line.
MAX_ROWS, MAX_PREVIEWED = 100, 20
MAYBE_YOURS = "found by comparing before and after a command, so it may be your own save"
_DOUBTS = {"in use": "in use by a program", "late": "after the kill", "shared": "or by another command"}


def whose(step: Step) -> str:
    """For a step of another session."""
    return f"{step.author} in another session, {step.session}, at {when(step.time)}"


def action(change: Change) -> Action:
    if change.is_history:
        return "modified"
    if change.before is None or change.after is None:
        return "created" if change.after else "deleted"
    return "mode" if same_content(change.before, change.after) else "modified"


def is_folder(change: Change) -> bool:
    return is_dir(change.after or change.before)


def history_summaries(journal: Journal, changes: list[Change]) -> dict[tuple[int, ...], str]:
    """What each change to git history lost, by its `ids`."""
    with journal.current():
        return {c.ids: journal.records.describe(c.before) for c in changes if c.before and c.is_history}


def table(
    journal: Journal,
    changes: list[Change],
    steps: dict[int, Step],
    summaries: dict[tuple[int, ...], str],
    counts: Mapping[bytes, int],
) -> list[View]:
    """`counts` has the number of changes to each file whose row stands for them all."""
    rows = []
    for change in changes:
        step, state = steps[change.step], change.after or change.before
        what = visible(summaries.get(change.ids) or action(change))
        notes = [f"{what}*" if step.may_be_users(change.path) else what]
        if counts.get(change.path, 1) > 1:
            notes[0] += f" (+{counts[change.path] - 1})"
        if change.status != "made":
            notes.append(change.status)
        if change.doubt:
            notes.append(_DOUBTS[change.doubt])
        if not kept(change.before):
            notes.append("no copy")
        size = f"{state.size:,}" if state and state.kind == "file" else ""
        path = label(journal, change.path, is_folder(change))
        title = visible(shorten(step.title, 40))
        rows.append([short_time(step.time), step.author, path, size, ", ".join(notes), title])
    views: list[View] = [Table(["time", "author", "path", "size", "change", "by"], rows, shorten=[5, 4, 2])]
    if any(number > 1 for number in counts.values()):
        views.append(Plain("(+N) counts earlier changes to that file. --all lists them.", "dim"))
    if any(steps[change.step].may_be_users(change.path) for change in changes):
        views.append(Plain(f"* {MAYBE_YOURS}", "dim"))
    return views


def uncovered(journal: Journal) -> list[View]:
    with journal.current():
        found = journal.snapshot.uncovered(journal.roots)
    names = sorted(
        label(journal, path, os.path.isdir(path))
        for path, _ in found
        if os.path.basename(path) not in REPOSITORIES
    )
    text = f"What commands change is not covered in: {listed(names)} (build output, packages, large files)."
    return [Plain(text, "dim")] if names else []


def differences(journal: Journal, changes: list[Change], only_diffs: bool = False) -> list[View]:
    """Use it inside a transaction. With `only_diffs`, a remark on a file is a line of its patch."""
    views: list[View] = []

    def add_patch(path: str, patch: str) -> None:
        if views and isinstance(views[-1], Diff) and views[-1].path == path:
            views[-1] = Diff(path, views[-1].patch + patch)
        else:
            views.append(Diff(path, patch))

    def add_remark(path: str, text: str) -> None:
        if only_diffs:
            add_patch(path, f"\\ {text}\n")
        else:
            views.append(Plain(f"{path}: {text}"))

    for change in (change for change in changes if not same(change.before, change.after)):
        old, new, path = change.before, change.after, label(journal, change.path, is_folder(change))
        if old and new and old.kind == new.kind and old.mode != new.mode:
            add_remark(path, f"mode {old.mode:o} to {new.mode:o}")
        if same_content(old, new) or (is_folder(change) and not (old and new)):
            continue
        a, b = _text(journal, old), _text(journal, new)
        if a is not None and b is not None and (patch := diffs.unified(a, b)):
            add_patch(path, patch)
        else:
            text = f"{_describe(old)} to {_describe(new)}"
            if old and new and a is not None and b is not None:
                text += "; only line ends or encoding differ"
            add_remark(path, text)
    return views


def _text(journal: Journal, state: State | None) -> str | None:
    if state is None:
        return ""
    data = journal.store.get(state) if state.size <= MAX_DIFF_BYTES else None
    found = None if data is None else text_file.decode(data)
    if found is None:
        return None
    return f"link to {found.text}" if state.kind == "link" else found.text


def _describe(state: State | None) -> str:
    if state is None:
        return "nothing"
    return {"dir": "a folder", "link": "a link", "other": why_not_kept(state)}.get(
        state.kind, count(state.size, "byte")
    )


def verb(move: Change) -> str:
    return {"created": "bring back", "deleted": "remove", "mode": "reset mode"}.get(action(move), "restore")


def history_verb(part: RepositoryPlan) -> str:
    if not part.target.files:
        return "remove"
    was = part.now if part.before_kill is None else part.before_kill
    # Without HEAD, a folder is no repository: a killed redo leaves one so.
    return "restore" if was.files and (not was.is_folder or b"HEAD" in was.refs) else "bring back"


def preview(journal: Journal, plan: Plan, compared: set[bytes]) -> list[View]:
    """Use it inside a transaction."""
    moves, rows = plan.outcome, []
    for folder, part in sorted(plan.repositories.items()):
        rows.append([history_verb(part), label(journal, folder), visible(part.summary)])
    for move in moves[:MAX_ROWS]:
        notes = []
        if move.path in plan.merged:
            notes.append("your later edits stay")
        if move.path in plan.forced:
            notes.append("later edits go too")
        if move.path in compared:
            notes.append("may be your own save*")
        rows.append([verb(move), label(journal, move.path, is_folder(move)), "; ".join(notes)])
    views: list[View] = [Table(["", "", ""], rows)] if rows else []
    if len(moves) > MAX_ROWS:
        views.append(Plain(f"And {len(moves) - MAX_ROWS:,} more.", "dim"))
    for part in plan.repositories.values():
        views += [Plain(visible(remark), "warn") for remark in part.remarks]
    if not compared.isdisjoint(plan.moves):
        views.append(Plain("* Found by comparing before and after a command. Redo brings it back.", "dim"))
    return views


def obstacles(journal: Journal, plan: Plan, failed: dict[bytes, str]) -> list[View]:
    views: list[View] = []
    kinds = (("Conflict in", plan.conflicts), ("Cannot restore", plan.impossible), ("Failed on", failed))
    for words, reasons in kinds:
        for path in sorted(reasons)[:MAX_PREVIEWED]:
            views.append(Plain(f"{words} {label(journal, path)}: {reasons[path]}.", "warn"))
        if len(reasons) > MAX_PREVIEWED:
            views.append(Plain(f"{words} {len(reasons) - MAX_PREVIEWED:,} more.", "warn"))
    if plan.occupied:
        folders = listed(label(journal, path, True) for path in sorted(plan.occupied))
        views.append(Plain(f"Kept, since there are other files inside: {folders}", "dim"))
    return views
