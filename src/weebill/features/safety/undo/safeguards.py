"""Moves that would be harmful because some other path of the plan has to stay."""

import os

from weebill.features.safety.undo import databases, moved_repositories, repository_plan
from weebill.features.safety.undo.history import History, by_path
from weebill.features.safety.undo.ignore import can_be_rebuilt
from weebill.features.safety.undo.in_use import Chains
from weebill.features.safety.undo.journal import Journal
from weebill.features.safety.undo.names import label
from weebill.features.safety.undo.plan import DAMAGED, DROPPED, Plan
from weebill.features.safety.undo.states import (
    TEMPORARY,
    Change,
    is_below,
    is_dir,
    is_loss,
    same_content,
)


def apply(
    journal: Journal, plan: Plan, history: History, changes: list[Change], mains: set[bytes], force: bool
) -> None:
    """Take those moves out of the plan. `mains` are the databases that it touches."""
    chains = by_path(changes)
    if not force:
        _spare_backups(journal, plan, history, changes, chains)
    if any(c.path in plan.conflicts or c.path in plan.impossible for c in changes if c.is_history):
        for folder in repository_plan.removed(plan):
            del plan.repositories[folder]
            plan.conflicts[folder] = "it may hold a repository that cannot be put back"
    moved = moved_repositories.groups(changes)
    while True:  # Each path that stays can be a reason for another to stay.
        moves = len(plan.moves) + len(plan.repositories)
        for paths in moved:
            _spare_moved_repository(plan, paths, force)
        _spare_databases(plan, mains)
        _spare_renamed(plan, chains)
        _spare_removed_repositories(plan)
        for path in sorted(plan.moves, reverse=True):
            _spare_folder(plan, plan.moves[path])
        if len(plan.moves) + len(plan.repositories) == moves:
            return


def _spare_backups(
    journal: Journal, plan: Plan, history: History, changes: list[Change], chains: Chains
) -> None:
    """What a call made stays if something that it destroyed cannot be put back: it may be the only copy.

    So does a file that an earlier command of the turn created, since a backup often comes first.
    """
    losses: dict[int, bytes] = {}  # By step.
    last_loss: Change | None = None  # The newest of something that cannot be rebuilt.
    for change in history.with_rest_of_turns(changes):
        why = plan.impossible.get(change.path)
        lost_for_good = is_loss(change) and change.path not in plan.moves
        if lost_for_good or why in (DAMAGED, DROPPED) or (why and change.is_history):
            losses[change.step] = change.path
            left_out = change.before is not None and change.before.kind == "other"
            if not last_loss and not (left_out and can_be_rebuilt(change.path, journal.workspace)):
                last_loss = change
    backups: dict[bytes, bytes] = {}  # From content, or a path if that was not stored, to the lost path.
    for change in changes if losses else ():
        step = history.steps[change.step]
        if not change.after or not (change.after.digest or change.after.kind == "file"):
            continue
        if step.id in losses:
            backups[change.after.digest or change.path] = losses[step.id]
        elif (
            last_loss
            and step.compared
            and not change.before
            and step.time < history.steps[last_loss.step].time
        ):
            backups[change.after.digest or change.path] = last_loss.path
    for path, move in list(plan.moves.items()) if backups else ():
        if move.before and not same_content(move.before, move.after):
            keys = [change.after.digest or path for change in chains.get(path, ()) if change.after]
            if lost := next((backups[key] for key in keys if key in backups), None):
                plan.refuse(
                    path, f"{label(journal, lost)} cannot be put back, and this may hold what it held"
                )


def _spare_databases(plan: Plan, mains: set[bytes]) -> None:
    """The files of a database are restored together or not at all."""
    for main in mains:
        family = databases.family(main)
        if any(path in plan.conflicts or path in plan.impossible for path in family):
            for path in (path for path in family if path in plan.moves):
                del plan.moves[path]
                plan.impossible[path] = "another file of this database cannot be restored"


def _spare_moved_repository(plan: Plan, paths: set[bytes], force: bool) -> None:
    """A repository that was moved stays with its files."""
    if paths.isdisjoint(plan.conflicts) and paths.isdisjoint(plan.impossible):
        return
    reasons = plan.impossible if force else plan.conflicts
    for path in paths:
        if plan.moves.pop(path, None) or plan.repositories.pop(path, None):
            reasons[path] = "it was moved with a repository, which goes back whole or not at all"


def _spare_renamed(plan: Plan, chains: Chains) -> None:
    """A renamed file stays under its new name if it cannot have its old one back."""
    stuck = [change for path in (*plan.conflicts, *plan.impossible) for change in chains.get(path, ())]
    lost: dict[bytes, int] = {}  # From content to the first step that took it away.
    for change in sorted(stuck, key=lambda change: change.step):
        if change.before and change.before.size and change.before.digest:
            lost.setdefault(change.before.digest, change.step)
    for path in list(plan.moves) if lost else ():
        arrivals = ((change.after.digest, change.step) for change in chains.get(path, ()) if change.after)
        if any(digest in lost and step >= lost[digest] for digest, step in arrivals):
            plan.refuse(path, "it holds the content of a file that cannot be put back")


def _spare_removed_repositories(plan: Plan) -> None:
    """A repository stays with its files if they cannot be moved back."""
    for folder in repository_plan.removed(plan):
        if any(is_below(path, [os.path.dirname(folder)]) for path in plan.conflicts):
            del plan.repositories[folder]
            plan.conflicts[folder] = "some of this repository's files have to stay"


def _spare_folder(plan: Plan, move: Change) -> None:
    """A folder goes only if all in it goes."""
    if not is_dir(move.before) or is_dir(move.after):
        return
    try:
        inside = [
            os.path.join(move.path, name) for name in os.listdir(move.path) if not TEMPORARY.fullmatch(name)
        ]
    except OSError:
        inside = [b""]
    inside = [path for path in inside if path not in repository_plan.removed(plan)]
    if any(path not in plan.moves or plan.moves[path].after for path in inside):
        if move.after:
            plan.refuse(move.path, "it is now a folder with other files in it")
        else:
            del plan.moves[move.path]
            plan.occupied.add(move.path)
