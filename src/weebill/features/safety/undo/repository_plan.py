"""The git history's part of an undo's plan, and carrying that out. Use it inside a transaction."""

from collections.abc import Iterable

from weebill.features.safety.undo.git_history import writing
from weebill.features.safety.undo.git_history.contents import NotCovered
from weebill.features.safety.undo.git_history.planning import Conflict
from weebill.features.safety.undo.history import History, by_path
from weebill.features.safety.undo.journal import Journal
from weebill.features.safety.undo.plan import Plan
from weebill.features.safety.undo.states import Change, is_below


def add_to_plan(journal: Journal, plan: Plan, history: History, changes: list[Change], force: bool) -> None:
    chains = by_path([change for change in changes if change.is_history])
    if not chains:
        return
    contested = history.contested(changes)
    killed_runs = history.killed_runs(changes)
    killed = {move.path: move for move in history.of_steps(killed_runs) if move.is_history}
    # A redo records no history, so any repository may hold a killed one's lock or its last writes.
    redo_was_killed = any(history.steps[step].kind != "undo" for step in killed_runs)
    files = by_path([change for change in changes if not change.is_history])
    created = {path for path, chain in files.items() if chain[-1].before is None}
    for folder, chain in chains.items():
        try:
            found = journal.records.plan(folder, [change.before for change in chain if change.before], force)
            if folder in killed:
                kept = plan.resumed[folder] = killed[folder].before
                found.before_kill = journal.records.load(kept).old if kept else None
            elif not found.now.files and is_below(folder, created):
                continue  # It came and went within these changes, as a clone to look at does.
            elif not (found.changes_anything or redo_was_killed):
                plan.unchanged.add(folder)
                continue
            if folder in contested and not force:
                raise Conflict(f"{contested[folder]} ran at the same time, and may have made this change")
            plan.repositories[folder] = found
        except Conflict as why:
            plan.conflicts[folder] = str(why)
        except (NotCovered, OSError) as why:
            plan.impossible[folder] = str(why)


def removed(plan: Plan) -> list[bytes]:
    """The git folders that go, innermost first."""
    return sorted(
        (folder for folder, part in plan.repositories.items() if not part.target.files), reverse=True
    )


def restored(plan: Plan) -> list[bytes]:
    """The others, outermost first."""
    return sorted(folder for folder, part in plan.repositories.items() if part.target.files)


def record(journal: Journal, plan: Plan, redoing: bool) -> list[Change]:
    """Keep what the plan replaces. A redo needs that only where it deletes work that was done since."""
    changes = []
    for folder, part in sorted(plan.repositories.items()):
        if part.forced or not redoing:
            state = plan.resumed.get(folder) or journal.records.save(
                folder, part.as_record(), folder, part.stores
            )
            changes.append(Change(folder, state, None, moved_in=bool(removed(plan))))
    return changes


def apply(journal: Journal, plan: Plan, folders: Iterable[bytes]) -> dict[bytes, str]:
    """Returns those that failed, with the reasons."""
    failed = {}
    for folder in folders:
        try:
            writing.apply(folder, plan.repositories[folder])
        except OSError as error:
            failed[folder] = error.strerror or str(error)
        journal.repositories.absorb(folder)
    return failed
