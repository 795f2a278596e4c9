"""Working out what taking some changes back would do to the files as they are now. It writes none of them."""

import os
from itertools import zip_longest

from msgspec.structs import replace

from weebill.features.safety.undo import in_use, repository_plan, safeguards
from weebill.features.safety.undo.history import History, by_path
from weebill.features.safety.undo.ignore import in_repository_data
from weebill.features.safety.undo.journal import Journal
from weebill.features.safety.undo.merge import merge
from weebill.features.safety.undo.plan import DAMAGED, DROPPED, Plan, reachable, stays, why_not_kept
from weebill.features.safety.undo.states import (
    Change,
    State,
    digest_of,
    is_dir,
    is_large,
    kept,
    same,
    same_content,
)

DOUBTS = {
    "in use": "another program wrote to it while the command ran",
    "late": "it has changed since the command was killed",
}


class Conflict(Exception):
    """The user has to choose."""


class _Impossible(Exception):
    pass


def make(journal: Journal, history: History, changes: list[Change], force: bool) -> Plan:
    """`changes` are newest first. Both sides of every move are put in the store."""
    plan, chains = Plan(), by_path([change for change in changes if not change.is_history])
    mains = in_use.databases_among(journal, history, chains)
    busy = in_use.reasons(journal, history, chains, mains)
    interrupted = history.interrupted(changes)
    contested = history.contested(changes)
    for path in sorted({*chains, *interrupted}):  # A folder comes before what is in it.
        try:
            if path in interrupted and _resume(journal, plan, interrupted[path], path in busy):
                continue
            if path in chains:
                _plan_path(journal, plan, chains[path], force, busy.get(path), contested.get(path))
        except Conflict as why:
            plan.conflicts[path] = str(why)
        except _Impossible as why:
            plan.impossible[path] = str(why)
        except OSError as error:
            plan.impossible[path] = f"it cannot be read: {error.strerror}"
    repository_plan.add_to_plan(journal, plan, history, changes, force)
    for folder in repository_plan.restored(plan):
        try:
            if not in_repository_data(os.path.dirname(folder).removeprefix(journal.workspace)):
                _make_folders(plan, folder)
        except Conflict as why:
            del plan.repositories[folder]
            plan.conflicts[folder] = str(why)
    safeguards.apply(journal, plan, history, changes, mains, force)
    return plan


def _resume(journal: Journal, plan: Plan, move: Change, busy: bool) -> bool:
    """Finish this move of a killed run, if that run had begun it."""
    if busy or not reachable(move.path):
        return False
    now = journal.look(move.path)[0]
    if not same_content(now, move.after) and not (now is None and move.before and not stays(move)):
        return False
    plan.moves[move.path], plan.resumed[move.path] = Change(move.path, now, move.after), move.before
    return True


def _plan_path(
    journal: Journal, plan: Plan, chain: list[Change], force: bool, busy: str | None, rival: str | None
) -> None:
    path = chain[0].path
    if in_repository_data(path.removeprefix(journal.workspace)):
        raise _Impossible("it is a repository's own data, of which no copy was kept")
    now, content = journal.look(path) if reachable(path) else (None, None)
    doubt = next((DOUBTS[change.doubt] for change in chain if change.doubt in DOUBTS), None)
    if not same_content(now, chain[-1].before):
        if busy:
            if not doubt:
                plan.blocked.add(path)
            raise _Impossible(busy)
        if doubt and not force:
            raise _Impossible(doubt)
    now = journal.keep(path, now, content)
    target, merged, forced = _target(journal, chain, now, force)
    if same(now, target):
        if not doubt and not same(chain[-1].before, chain[0].after):
            plan.unchanged.add(path)
        return
    if rival and not force:
        raise Conflict(f"{rival} ran at the same time, and may have made this change")
    if not kept(now):
        raise _Impossible(f"no copy of what is there now could be kept: {why_not_kept(now)}")
    if not kept(target):
        raise _Impossible(f"no copy was kept: {why_not_kept(target)}")
    for state in (now, target):
        if state and state.digest and not journal.store.has(state):
            raise _Impossible(DROPPED if is_large(state) else DAMAGED)
    if target:
        _make_folders(plan, path)
    plan.moves[path] = Change(path, now, target)
    if forced:
        plan.forced.add(path)
    elif merged:
        plan.merged.add(path)


def _target(
    journal: Journal, chain: list[Change], now: State | None, force: bool
) -> tuple[State | None, bool, bool]:
    """The state without these changes; whether later edits stay in it; and whether any were overwritten."""
    target, merged, forced = now, False, False
    for change, older in zip_longest(chain, chain[1:]):
        # A state that the undo only passes through needs no copy.
        if not kept(change.before) and not (older and same_content(older.after, change.before)):
            raise _Impossible(f"no copy was kept: {why_not_kept(change.before)}")
        try:
            if change.moved_in and kept(target) and not same_content(target, change.before):
                raise Conflict(
                    "it is older than the command, so it may have been moved here and be the only copy"
                )
            target = without(journal, change, target)
            merged |= not same_content(target, change.before)
        except Conflict:
            if not force:
                raise
            target, merged, forced = change.before, False, True
    return target, merged, forced


def without(journal: Journal, change: Change, now: State | None) -> State | None:
    """What `now` would be had the change not been made."""
    before, after = change.before, change.after
    if after and after.kind == "other" and is_dir(now):  # A folder that is left out goes only if empty.
        after = now
    if same_content(now, after):
        result = before
    elif same_content(now, before):
        result = now
    elif now and before and after and now.kind == before.kind == after.kind == "file":
        result = now if same_content(before, after) else _merged(journal, after, now, before)
    elif now is None:
        raise Conflict("it has been deleted since")
    else:
        raise Conflict(f"it has been {'changed' if after else 'created'} since")
    if result and now and before and after and now.kind == before.kind == after.kind:
        result = replace(result, mode=before.mode if now.mode == after.mode else now.mode)
    return result


def _merged(journal: Journal, base: State, now: State, wanted: State) -> State:
    a, b, c = map(journal.store.get, (base, now, wanted))
    data = None if a is None or b is None or c is None else merge(a, b, c)
    if data is None:
        raise Conflict("it has been edited since, and the two edits cannot be separated")
    digest = digest_of(data)
    journal.store.put(digest, data)
    return replace(now, size=len(data), digest=digest)


def _make_folders(plan: Plan, path: bytes) -> None:
    """See to it that the folders above this path will be there."""
    missing = []
    while True:
        path = os.path.dirname(path)
        if path in plan.moves:
            if is_dir(plan.moves[path].after):
                break
            if not is_dir(plan.moves[path].before) or plan.moves[path].after:
                raise Conflict("its folder is no longer one")
            del plan.moves[path]  # It would have been removed, but is still needed.
        if reachable(path) and os.path.lexists(path):
            if os.path.islink(path) or not os.path.isdir(path):
                raise Conflict("a file or a link now stands where its folder was")
            break
        missing.append(path)
    plan.moves.update({folder: Change(folder, None, State("dir", 0o755)) for folder in missing})
