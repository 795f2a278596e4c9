"""The journal's changes, and the groups of them that one command takes back."""

import heapq
import os
from collections.abc import Callable, Collection, Iterator

from weebill.features.safety.undo import moved_repositories
from weebill.features.safety.undo.journal import Journal
from weebill.features.safety.undo.states import Change, Step, is_dir, same, same_content


class History:
    """The journal as it is now. Lists of changes are newest first."""

    def __init__(self, journal: Journal) -> None:
        with journal.current():
            self.steps = journal.store.steps()
            rows = [change for change in journal.store.changes() if change.step in self.steps]
            self.forgotten = journal.store.forgotten
        self._all = _joined(self._placed_by_time(rows, lambda step: step.imported))
        self.changes = [change for change in self._all if not self.steps[change.step].is_reversal]
        self._shared = [change for change in self.standing() if change.doubt == "shared"]

    def standing(self, wanted: Callable[[Step], object] = lambda step: True) -> list[Change]:
        """Those not undone."""
        return [c for c in self.changes if c.status != "undone" and wanted(self.steps[c.step])]

    def of_steps(self, steps: Collection[int]) -> list[Change]:
        return [change for change in self._all if change.step in steps]

    def groups(
        self, ours: Callable[[Step], bool], paths: Collection[bytes], turn: bool, background: bool
    ) -> Iterator[list[Change]]:
        """The standing changes of each step or turn, newest first. Ours come before other sessions'."""

        def wanted(step: Step) -> bool:
            # Between calls it is as likely the user's save, so it takes asking for by name.
            meant = (step.kind == "background") == background or bool(paths and not turn and not background)
            return meant and bool(step.turn or not turn)

        def key(change: Change) -> object:
            step = self.steps[change.step]
            return (step.session, step.turn) if turn else step.id

        found = self.standing(wanted)
        groups: dict[object, list[Change]] = {}
        for change in found:
            groups.setdefault(key(change), []).append(change)
        if paths:
            named = within(found, paths)
        else:  # What a killed command changed is filed when it is found, which may be after later calls.
            named = self._placed_by_time(found, lambda step: step.kind == "recovered")
        own = {step.id for step in self.steps.values() if ours(step)}
        if not paths and any(self.steps[step].turn for step in own):
            named.sort(key=lambda change: change.step not in own)
        for each in dict.fromkeys(map(key, named)):
            group = groups[each]
            yield _with_folders(_with_old_names(within(group, paths), group), group) if paths else group

    def _placed_by_time(self, changes: list[Change], filed_late: Callable[[Step], object]) -> list[Change]:
        """The changes in their order, but with those that were filed late moved to their step's time."""
        late = [change for change in changes if filed_late(self.steps[change.step])]
        rest = [change for change in changes if not filed_late(self.steps[change.step])]
        return list(heapq.merge(rest, late, key=lambda change: -self.steps[change.step].time))

    def with_rest_of_turns(self, changes: list[Change]) -> list[Change]:
        """The standing changes of these changes' steps, and of the turns that those are in."""
        steps = {change.step for change in changes}
        turns = {(self.steps[step].session, self.steps[step].turn) for step in steps if self.steps[step].turn}
        return self.standing(lambda step: step.id in steps or (step.session, step.turn) in turns)

    def twins(self, changes: list[Change]) -> list[Change]:
        """The same changes as filed under other steps, which ran at the same time."""
        shared = {(c.path, c.before, c.after) for c in changes if c.doubt == "shared"}
        chosen = {change.ids for change in changes}
        return [c for c in self._shared if (c.path, c.before, c.after) in shared and c.ids not in chosen]

    def contested(self, changes: list[Change]) -> dict[bytes, str]:
        """The paths that another step may have changed instead, with its title."""
        return {twin.path: self.steps[twin.step].title for twin in self.twins(changes)}

    def killed_runs(self, changes: list[Change]) -> list[int]:
        """The steps of earlier attempts to take back these changes."""
        newest = newest_row(changes)
        return [step.id for step in self.steps.values() if step.reversing and step.reversing == newest]

    def interrupted(self, changes: list[Change]) -> dict[bytes, Change]:
        """The moves of files that those attempts were making."""
        return {move.path: move for move in self.of_steps(self.killed_runs(changes)) if not move.is_history}

    def last_undo(self, rewound_here: Callable[[Step], bool]) -> tuple[Step | None, list[Change]]:
        """The newest undo of which anything can be redone, and its moves."""
        with_moves = {change.step for change in self._all}
        undos = [step for step in self.steps.values() if step.kind == "undo"]
        undos = [step for step in undos if step.id in with_moves or rewound_here(step)]
        newest = max(undos, key=lambda step: step.time, default=None)
        return newest, self.of_steps([newest.id] if newest else [])


def newest_row(changes: list[Change]) -> int:
    return max((change.ids[0] for change in changes), default=0)


def _joined(changes: list[Change]) -> list[Change]:
    """One change where a step changed a path several times in a row."""
    found: list[Change] = []
    later: dict[bytes, Change] = {}
    for change in changes:
        last = later.get(change.path)
        alike = last and (last.step, last.doubt, last.undone_by) == (
            change.step,
            change.doubt,
            change.undone_by,
        )
        if last and alike and change.doubt != "shared" and same(last.before, change.after):
            last.before, last.ids = change.before, last.ids + change.ids
            last.moved_in |= change.moved_in
        else:
            later[change.path] = change
            found.append(change)
    return [change for change in found if len(change.ids) == 1 or not same(change.before, change.after)]


def by_path(changes: list[Change]) -> dict[bytes, list[Change]]:
    """Each path's changes, newest first. One that is filed under several steps counts once."""
    chains: dict[bytes, list[Change]] = {}
    for change in changes:
        chain = chains.setdefault(change.path, [])
        repeated = chain and (chain[-1].before, chain[-1].after) == (change.before, change.after)
        if not (repeated and change.doubt == "shared"):
            chain.append(change)
    return chains


def within(changes: list[Change], paths: Collection[bytes]) -> list[Change]:
    """Those at or below any of these paths; with no paths, all."""
    below = tuple(os.path.join(path, b"") for path in paths)
    return [c for c in changes if not paths or c.path in paths or c.path.startswith(below)]


def _with_old_names(chosen: list[Change], group: list[Change]) -> list[Change]:
    """Half a rename undone would leave the content nowhere."""
    paths, size = {change.path for change in chosen}, 0
    repositories = moved_repositories.groups(group)
    while size != len(paths):
        size = len(paths)
        arrived = {(c.step, c.after.digest) for c in chosen if c.after and c.after.size and c.after.digest}
        sources = (c for c in group if c.before and not same_content(c.before, c.after))
        paths |= {c.path for c in sources if c.before and (c.step, c.before.digest) in arrived}
        paths = paths.union(*(moved for moved in repositories if not moved.isdisjoint(paths)))
        chosen = [change for change in group if change.path in paths]
    return chosen


def _with_folders(chosen: list[Change], group: list[Change]) -> list[Change]:
    """Add the folders that were made, or removed, for nothing but these."""
    ids = {change.ids for change in chosen}
    above = {os.path.dirname(change.path) for change in chosen}
    needed: set[bytes] = set()  # By changes that stay.
    for change in sorted(group, key=lambda change: change.path, reverse=True):
        removed = is_dir(change.before) and change.after is None
        made = change.before is None and is_dir(change.after)
        if change.path in above and (removed or (made and change.path not in needed)):
            ids.add(change.ids)
            above.add(os.path.dirname(change.path))
        path = change.path
        while change.ids not in ids and path not in needed:
            needed.add(path)
            path = os.path.dirname(path)
    return [change for change in group if change.ids in ids]
