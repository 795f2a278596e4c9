"""Whose change it was. A scan finds what differs, and this files each difference under an open step.

With no step open, the difference is the user's own. Where the evidence is not enough, the change gets a
doubt, and undo does not take it back unless it is forced to.
"""

import os
from collections.abc import Callable
from contextlib import suppress

from weebill.features.safety.undo import databases
from weebill.features.safety.undo.git_history.records import Records
from weebill.features.safety.undo.git_history.tracker import Loss
from weebill.features.safety.undo.owners import HEARTBEAT_SECONDS
from weebill.features.safety.undo.states import Change, State, Step, is_below, is_dir, is_loss
from weebill.features.safety.undo.store import Store
from weebill.system.open_files import seen_open
from weebill.system.storage import change_time_ns

# After its agent's last heartbeat, a command has this long: a second to end, and one to spare.
_DYING_SECONDS = HEARTBEAT_SECONDS + 2
_LONGEST_COMMAND = 900  # Seconds. For the steps of journal version 1, which had no heartbeat.


def end_of(step: Step, last_seen: float) -> float:
    """The latest time at which a command that lost its agent can have changed anything."""
    if step.targets is None:
        return step.time + _LONGEST_COMMAND
    return max(step.time, last_seen) + _DYING_SECONDS


class Attribution:
    """For one scan. `ended` has the `end_of` each step whose process is gone, by id."""

    def __init__(self, store: Store, ending: Step | None, ended: dict[int, float]) -> None:
        self._store, self._ending, self._ended = store, ending.id if ending else 0, ended
        self.lost: list[bytes] = []  # What the ending step destroyed, of which there is no copy.
        self._epoch = -1
        self._steps: list[Step] = []
        self._being_written: set[bytes] = set()
        self._appeared_late: set[bytes] = set()  # Digests.

    def file(self, change: Change) -> None:
        self._refresh()
        if change.path in self._being_written:  # A file tool is recording this one itself.
            return
        covering = [step for step in self._steps if is_below(change.path, step.roots)]
        steps = self._likeliest(change, [step for step in covering if not self._too_late(change, step)])
        if len(steps) > 1:
            change.doubt = "shared"
        elif not steps:
            # It may hold the killed command's work under the user's, so its old content is kept.
            steps = [step for step in covering if _is_target(step, change)]
            change.doubt = "late"
            if change.after and not change.before:
                self._appeared_late.add(change.after.digest)
        for step in steps:
            change.moved_in &= _older(change.after, step.time)
        if (
            steps
            and not any(_is_target(step, change) for step in steps)
            and self._looks_like_a_server(change, steps)
        ):
            change.doubt = "in use"
        self._add(change, steps)

    def has_steps(self) -> bool:
        self._refresh()
        return bool(self._steps)

    def file_history(self, loss: Loss, records: Records) -> None:
        """File what a repository lost. A deleted one whose objects have no copy gets no record."""
        change, record = Change(loss.folder, State("other"), None), loss.record
        tops = [os.path.dirname(entry) for entry in loss.entries]
        steps = []
        for step in self._steps:
            reaches = any(is_below(top, step.roots) for top in tops) or any(
                is_below(root, tops) for root in step.roots
            )
            late = step.id in self._ended and record.began_after(self._ended[step.id])
            if reaches and not late and not self._too_late(change, step):
                steps.append(step)
        steps = self._likeliest(change, steps)
        if len(steps) > 1:
            steps = [step for step in steps if "git" in step.title] or steps
        if not steps:
            return
        record.uncertain = any(step.id in self._ended or step.kind == "background" for step in steps)
        if loss.mirror or not (record.old.is_folder and (record.whole or record.lost_objects)):
            change.before = records.save(loss.folder, record, loss.mirror)
        change.doubt = "shared" if len(steps) > 1 else ""
        change.moved_in = not record.old.files
        self._add(change, steps)

    def _add(self, change: Change, steps: list[Step]) -> None:
        for step in steps:
            self._store.add_changes(step, [change])
            if step.id == self._ending and is_loss(change):
                self.lost.append(change.path)

    def drop_late_renames(self) -> None:
        """A deletion has no time, but if its content turned up elsewhere too late, the user moved it."""
        for step in self._ended:
            for change in list(self._store.changes("step = ? AND new = x'' AND old != x''", step)):
                deleted = None if change.after else change.before
                if deleted and deleted.size and deleted.digest in self._appeared_late:
                    self._store.drop_changes(change.ids)

    def _refresh(self) -> None:
        if self._epoch == self._store.epoch:  # Nobody else has had the store since we last looked.
            return
        self._epoch, self._steps, self._being_written = self._store.epoch, [], set()
        for step in self._store.open_steps():
            if step.kind == "write":
                self._being_written.update(change.path for change in self._store.changes("step = ?", step.id))
            else:
                self._steps.append(step)

    def _likeliest(self, change: Change, steps: list[Step]) -> list[Step]:
        commands = [step for step in steps if step.kind == "command"]
        if not commands:
            return [step for step in steps if step.id == self._ending] or steps[-1:]
        waiting = {step.inside for step in commands}
        evidence: list[Callable[[Step], bool]] = [
            lambda step: step.id not in waiting,
            lambda step: _is_target(step, change),
            lambda step: not (step.targets and step.targets.complete),
            lambda step: is_below(change.path, [step.folder]),
        ]
        for fits in evidence:
            if len(commands) > 1:
                commands = list(filter(fits, commands)) or commands
        return commands

    def _too_late(self, change: Change, step: Step) -> bool:
        """Whether the change was made after this step's command was killed."""
        if step.id not in self._ended:
            return False
        end = self._ended[step.id]
        if change.after:
            return _changed_after(change, end) or (not change.before and _moved_after(change.path, step, end))
        # A deletion leaves only its folder's time, and to miss one is the worse mistake.
        ruled_out = bool(step.targets and step.targets.complete) and not _is_target(step, change)
        return ruled_out and _folder_time(change.path) > end

    def _looks_like_a_server(self, change: Change, steps: list[Step]) -> bool:
        """Whether this looks like the work of a server that ran beside the command."""
        path = change.path
        if not change.after or change.after.kind != "file":
            return False
        over = all(step.id == self._ending or step.id in self._ended for step in steps)
        if over and seen_open(path):  # Before that, it may be the command that has it open.
            return True
        if all(step.targets and step.targets.complete for step in steps) and not change.after.inode:
            return path.endswith(b".log") or databases.is_database(databases.main_file(path))
        return False


def _is_target(step: Step, change: Change) -> bool:
    """Whether the step's call said that it would write this path."""
    if step.targets is None:
        return False
    if is_below(change.path, step.targets.paths):
        return True
    made_on_the_way = is_dir(change.after) and not change.before
    return made_on_the_way and any(is_below(path, [change.path]) for path in step.targets.paths)


def _change_time(found: os.stat_result) -> float:
    return change_time_ns(found) / 1e9


def _changed_after(change: Change, moment: float) -> bool:
    with suppress(OSError):
        if _change_time(os.lstat(change.path)) <= moment:
            return False
        if is_dir(change.after) and not change.before:  # A later file in it says nothing about the folder.
            with os.scandir(change.path) as entries:
                return all(_change_time(entry.stat(follow_symlinks=False)) > moment for entry in entries)
        return True
    return False


def _moved_after(path: bytes, step: Step, moment: float) -> bool:
    """Renaming a folder sets its change time alone, and no time of what is in it."""
    while path not in step.roots and path != os.path.dirname(path):
        with suppress(OSError):
            found = os.lstat(path)
            if _change_time(found) > moment and change_time_ns(found) != found.st_mtime_ns:
                return True
        path = os.path.dirname(path)
    return False


def _folder_time(path: bytes) -> float:
    """Of the nearest folder above this path that still exists."""
    while True:
        path = os.path.dirname(path)
        with suppress(OSError):
            return os.lstat(path).st_mtime


def _older(state: State | None, moment: float) -> bool:
    if state is None:
        return False
    # File times come from a clock that lags a little, and some file systems keep only even seconds.
    return state.mtime / 1e9 < moment - (0.02 if state.mtime % 1_000_000_000 else 2)
