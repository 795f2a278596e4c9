"""Carrying out a plan. What it replaces is in the store first, so it can always be reversed."""

import os
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct
from msgspec.structs import replace

from weebill.core.errors import WeebillError
from weebill.features.safety.undo import planner, repository_plan
from weebill.features.safety.undo.history import History, by_path, newest_row
from weebill.features.safety.undo.journal import Journal
from weebill.features.safety.undo.plan import DAMAGED, Plan, reachable, stays
from weebill.features.safety.undo.states import (
    Change,
    ConversationMark,
    State,
    Step,
    is_dir,
    is_large,
    remove_temporary_files,
    same_content,
)
from weebill.features.safety.undo.store import Store
from weebill.system.storage import write_atomic


class Reversal(Struct):
    """What one undo, redo or rewind takes back."""

    changes: list[Change]  # To files, newest first. For a redo, the moves of the undo.
    what: str  # In words, as in "the last turn".
    redoing: Step | None = None  # The undo that a redo reverses.
    question: str = ""  # To ask in place of "Undo WHAT".
    conversation: ConversationMark | None = None  # The caller moves it. A rewind's is kept for its redo.


def restore(
    journal: Journal, history: History, reversal: Reversal, shown: Plan, force: bool, skip: bool, session: str
) -> dict[bytes, str]:
    """Take the changes back as was shown. Returns the paths that failed, with the reasons."""
    store, changes = journal.store, reversal.changes
    if reversal.redoing:
        # What a forced redo overwrites is an ordinary change, for undo to bring back.
        record = Step("write", "user", "redo", session)
    else:
        record = Step("undo", "user", reversal.what, session, conversation=reversal.conversation)
    with journal.current(durable=True):
        plan = planner.make(journal, history, changes, force)
        if plan.key != shown.key:
            raise WeebillError("The files changed after the preview, so nothing was done. Try again.")
        # Until it is closed, the record tells a later run what a kill has left half done.
        record.reversing = newest_row(changes)
        store.add_step(record)
        replaced = repository_plan.record(journal, plan, bool(reversal.redoing))
        store.add_changes(record, plan.outcome + replaced)
        unfinished = history.of_steps({step.id for step in history.steps.values() if step.reversing})
        remove_temporary_files({os.path.dirname(move.path) for move in unfinished})
        for step in history.killed_runs(changes):
            store.drop_step(step)
        store.commit()
        failed = repository_plan.apply(journal, plan, repository_plan.removed(plan))
        failed |= _apply(journal, plan)
        failed |= repository_plan.apply(journal, plan, repository_plan.restored(plan))
        journal.absorb(plan.moves)
        done = [move for move in plan.outcome if move.path not in failed]
        if reversal.redoing:
            overwritten = plan.forced | _overwritten_by_killed_run(plan, changes)
            done = [move for move in done if move.path in overwritten]
        store.run("DELETE FROM changes WHERE step = ?", record.id)
        store.add_changes(record, done + replaced)
        # Where nothing could be done yet, the next undo or redo means the same changes again.
        spent = plan.has_work or skip or not plan.waiting
        if reversal.redoing:
            left = {*failed, *plan.conflicts, *plan.blocked} if spent else {move.path for move in changes}
            _mark_redone(store, reversal.redoing, reversal, left)
        elif spent:
            passed = _passed_through(plan, changes)
            for change in changes + history.twins(changes):
                if change.path not in failed:
                    skipped = change.path in plan.impossible or change.path in plan.conflicts
                    skipped |= change.path in plan.unchanged or change.path in passed
                    store.mark_changes(change.ids, -record.id if skipped else record.id)
        store.close_step(record)
        journal.trim()
    return failed


def _passed_through(plan: Plan, changes: list[Change]) -> set[bytes]:
    """The names that a skipped file had between two renames. A later undo of either rename needs them."""
    steps_of = {
        path: {change.step for change in chain}
        for path, chain in by_path(changes).items()
        if len(chain) > 1 and path not in plan.moves and path not in plan.repositories
    }
    steps = {
        change.step for change in changes if change.path in plan.conflicts or change.path in plan.blocked
    }
    passed: set[bytes] = set()
    while more := [path for path in steps_of if not steps.isdisjoint(steps_of[path])]:
        passed.update(more)
        steps.update(*map(steps_of.pop, more))
    return passed


def _overwritten_by_killed_run(plan: Plan, undo: list[Change]) -> set[bytes]:
    """Where a killed redo replaced something other than what the undo had left."""
    resumed = (move for move in undo if move.path in plan.resumed)
    return {move.path for move in resumed if not same_content(move.after, plan.resumed[move.path])}


def _mark_redone(store: Store, undo: Step, redo: Reversal, left: set[bytes]) -> None:
    """What is left stays in the undo's step, which may hold the only copy of it."""
    for change in list(store.changes("abs(undone_by) = ?", undo.id)):
        if change.path not in left:
            store.mark_changes(change.ids, 0)
    for move in redo.changes:
        if move.path not in left:
            store.drop_changes(move.ids)
    store.close_step(replace(undo, conversation=None) if redo.conversation else undo)


def _apply(journal: Journal, plan: Plan) -> dict[bytes, str]:
    failed: dict[bytes, str] = {}
    moves = [plan.moves[path] for path in sorted(plan.moves)]
    # Folders get their modes last, since one of them may be read-only.
    phases = (
        (_make_folder_writable, moves),
        (_remove_old, moves[::-1]),
        (_write_new, moves),
        (_set_folder_mode, moves[::-1]),
    )
    for phase, order in phases:
        for move in order:
            try:
                if move.path not in failed:
                    phase(journal, move)
            except OSError as error:
                failed[move.path] = error.strerror or str(error)
    return failed


def _make_folder_writable(journal: Journal, move: Change) -> None:
    if move.before and is_dir(move.before) and move.before.mode & 0o700 != 0o700:
        os.chmod(move.path, move.before.mode | 0o700)


def _check(journal: Journal, move: Change, expected: State | None) -> None:
    """The last look before a write, for an editor that saves at this very moment."""
    if not reachable(move.path):
        raise OSError("a link now stands where its folder was")
    now = journal.look(move.path)[0]
    if not same_content(now, expected) and not same_content(now, move.after):
        raise OSError("it changed just now")


def _remove_old(journal: Journal, move: Change) -> None:
    if move.before and not stays(move):
        _check(journal, move, move.before)
        if is_dir(move.before):
            remove_temporary_files([move.path])
            os.rmdir(move.path)
        else:
            os.unlink(move.path)


def _write_new(journal: Journal, move: Change) -> None:
    if not (wanted := move.after):
        return
    _check(journal, move, move.before if stays(move) else None)
    if wanted.kind == "dir":
        os.makedirs(move.path, wanted.mode | 0o700, exist_ok=True)
        return
    if not (stays(move) and same_content(move.before, wanted)):
        with _content(journal.store, wanted) as content:
            if wanted.kind == "link":
                os.symlink(content.read(), move.path)
                return
            write_atomic(Path(os.fsdecode(move.path)), content, wanted.mode & 0o777, keep_newer=True)
    os.chmod(move.path, wanted.mode)


def _content(store: Store, state: State) -> BinaryIO:
    if is_large(state):  # The plan has just checked it.
        return store.large_files.path(state).open("rb")
    if (data := store.get(state)) is None:
        raise OSError(DAMAGED)
    return BytesIO(data)


def _set_folder_mode(journal: Journal, move: Change) -> None:
    if move.after and is_dir(move.after):
        os.chmod(move.path, move.after.mode)
