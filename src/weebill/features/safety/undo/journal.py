"""Recording changes. Every method blocks, so callers use a thread.

While a command runs, its step is open in the store, and whichever process finds a difference from the
snapshot files it. A step that is still open when its process is gone gets its share of what the next scan
finds, which is how a kill loses nothing.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from weebill.core.errors import WeebillError
from weebill.core.tool import FileChange
from weebill.features.safety.undo import states
from weebill.features.safety.undo.attribution import Attribution, end_of
from weebill.features.safety.undo.git_history.records import Records
from weebill.features.safety.undo.git_history.tracker import Tracker
from weebill.features.safety.undo.ignore import in_repository_data
from weebill.features.safety.undo.owners import Owners
from weebill.features.safety.undo.settings import UndoSettings
from weebill.features.safety.undo.snapshot import Report, Snapshot, recognise
from weebill.features.safety.undo.states import LARGE_FILE, Change, State, Step, is_below
from weebill.features.safety.undo.store import Store
from weebill.formats.rebuildable import CACHES
from weebill.system.paths import Paths


class Journal:
    """One workspace's store and snapshot, and this process's open steps in them."""

    def __init__(self, paths: Paths, settings: UndoSettings, env: Mapping[str, str]) -> None:
        self.paths, self._entries = paths, settings.journal_entries
        self._bytes = int(settings.journal_megabytes * 1_000_000)
        self.workspace = os.fsencode(paths.workspace)
        self.store = Store(paths.data / "undo" / paths.workspace_key, self.workspace)
        private = os.fsencode(os.path.realpath(paths.data))
        self.snapshot = Snapshot(self.store, private, self._bytes // 2, settings.journal_watch)
        self.records = Records(self.store, env)
        self.repositories = Tracker(
            self.store, self.records, self.workspace, self._bytes // 2, settings.journal_watch
        )
        self.roots: list[bytes] = []
        self._users: dict[object, list[str]] = {}  # Each session's roots.
        # These two are for the caller to announce.
        self.recovered: list[Step] = []  # Commands found cut short.
        self.lost: list[bytes] = []  # Destroyed, and there is no copy.
        self._owners = Owners(self.store.folder)
        self._unseen: dict[int, list[bytes]] = {}  # By open step: what it names inside left-out folders.
        self._failed = False  # A step of ours could not be closed.
        self._scanning = threading.Lock()

    def too_wide(self, root: str) -> bool:
        return Path(os.path.realpath(self.paths.home)).is_relative_to(root) or Path(root).parent == Path(root)

    def cover(self, user: object, roots: Iterable[str]) -> None:
        """Follow these folders for this user of the journal, beside those of the others."""
        covered = self._users.get(user, [])
        self._users[user] = [root for root in roots if root in covered or not self.too_wide(root)]
        self.roots = list({os.fsencode(root): None for each in self._users.values() for root in each})

    def uncover(self, user: object) -> bool:
        """Whether that was the last user."""
        del self._users[user]
        return not self._users

    # Commands.

    def prepare(self) -> None:
        """Take the first snapshot. This is the slow part, and it can be stopped."""
        with self._scan_transaction():
            self._scan()
            self.store.sweep()
        self.store.remove_abandoned()

    def switch(self, ending: Step | None, beginning: Step | None, thorough: bool = False) -> None:
        """Compare; then close one step, open another, or both."""
        try:
            with self._scan_transaction():
                if beginning and beginning.targets:
                    self.snapshot.hurry(beginning.targets.paths)
                self._scan(ending, thorough)
                if ending:
                    self._end(ending)
                if beginning and self.snapshot.roots and not self.snapshot.too_large:
                    self._begin(beginning)
        except BaseException:
            self._failed |= ending is not None
            self._abandon(beginning)
            raise
        finally:
            if ending:
                self._owners.running.discard(ending.id)

    @contextmanager
    def _scan_transaction(self) -> Iterator[None]:
        with self._scanning:
            recovered = len(self.recovered)
            try:
                with self.store.transaction():
                    yield
            except BaseException:
                del self.recovered[recovered:]
                self.snapshot.distrust_watcher()
                self.repositories.distrust()
                raise
            if self.repositories.is_untidy:
                with suppress(WeebillError, OSError), self.store.transaction():  # Only room is at stake.
                    self.repositories.tidy()

    def _open(self, step: Step) -> None:
        self.store.add_step(step, self._owners.own_name)
        self._owners.opened(step.id)

    def _abandon(self, step: Step | None) -> None:
        """Its transaction was rolled back, so its id will go to another step."""
        if step:
            self._owners.running.discard(step.id)
            step.id = 0

    def _begin(self, step: Step) -> None:
        step.roots = list(self.snapshot.roots)
        self._open(step)
        self._unseen[step.id] = self._inside_left_out(step.targets.paths if step.targets else set())

    def _end(self, step: Step) -> None:
        gone = [path for path in self._unseen.pop(step.id, ()) if not os.path.lexists(path)]
        if gone and self.store.holds(step):
            self.store.add_changes(step, (Change(path, State("other"), None) for path in gone))
            self.lost += gone
        self.store.close_step(step)
        self.trim()

    def _inside_left_out(self, paths: set[bytes]) -> list[bytes]:
        """Those that exist in the roots, but of which the snapshot knows nothing."""
        found = []
        for path in paths:
            if path in self.roots or not is_below(path, self.roots) or self.snapshot.known(path):
                continue
            relative = path.removeprefix(self.workspace)
            in_cache = not CACHES.isdisjoint(relative.split(os.sep.encode()))
            if os.path.lexists(path) and not in_cache and not in_repository_data(relative):
                found.append(path)
        return found

    def without_copy(self, paths: set[bytes]) -> list[tuple[bytes, State]]:
        """What undo could not bring back, at or below these paths."""
        with self._scan_transaction():
            self.snapshot.hurry(paths)
            self._scan()
            if self.snapshot.too_large:
                return []
            found = self.snapshot.uncovered(paths)
            found += [(path, State("other")) for path in self._inside_left_out(paths)]
        return [(path, state) for path, state in found if is_below(path, self.roots)]

    @contextmanager
    def current(self, durable: bool = False) -> Iterator[None]:
        """A transaction in which the journal holds all that running or killed commands have done so far."""
        with self.store.transaction():
            behind = bool(self.store.open_steps())
        if behind:
            self.switch(None, None)
        with self.store.transaction(durable):
            yield

    def _scan(self, ending: Step | None = None, thorough: bool = False) -> None:
        dead = self._dead()
        dead_steps = [step for steps in dead.values() for step in steps]
        roots = list(dict.fromkeys([*self.roots, *(root for step in dead_steps for root in step.roots)]))
        thorough |= roots != self.snapshot.roots
        self.snapshot.roots[:] = roots
        attribution = self._attribution(ending, dead)
        if not self.snapshot.too_large:
            self._compare(attribution, thorough)
        attribution.drop_late_renames()
        self.lost += attribution.lost
        for step in reversed(dead_steps):  # A write goes into its call's step before that is closed.
            self._recover(step)
        for owner in dead.keys() - {self._owners.own_name}:
            self._owners.forget(owner)

    def _compare(self, attribution: Attribution, thorough: bool) -> None:
        def report(change: Change) -> None:
            if not (change.path.endswith(b".git") and self.repositories.follows(change.path)):
                attribution.file(change)

        self.snapshot.scan(report, thorough)
        roots, entries = self.snapshot.roots, self.snapshot.git_entries
        for loss in self.repositories.scan(roots, entries, attribution.has_steps):
            attribution.file_history(loss, self.records)

    def _recover(self, step: Step) -> None:
        if step.kind == "write":
            for change in list(self.store.changes("step = ?", step.id)):
                states.remove_temporary_files([os.path.dirname(change.path)])
                if states.same(self.look(change.path)[0], change.before):  # It was never made.
                    self.store.drop_changes(change.ids)
        elif step.kind == "command":
            step.kind = "recovered"
        self.store.close_step(step)
        if step.kind == "recovered" and self.store.steps("id = ?", step.id):
            self.recovered.append(step)

    def _dead(self) -> dict[str, list[Step]]:
        """The open steps that no process will close, by owner."""
        dead: dict[str, list[Step]] = {}
        for number, owner in self.store.run("SELECT id, owner FROM steps WHERE owner IS NOT NULL").fetchall():
            if owner == self._owners.own_name:
                gone = number not in self._owners.running  # The store failed us when the call ended.
            else:
                gone = self._owners.is_gone(str(owner))
            if gone:
                dead.setdefault(owner, []).extend(self.store.steps("id = ?", number).values())
        return dead

    def _attribution(self, ending: Step | None, dead: dict[str, list[Step]]) -> Attribution:
        ended = {}
        for owner, steps in dead.items():
            for step in steps:
                if step.compared:
                    ended[step.id] = end_of(step, self._owners.last_seen(owner))
        return Attribution(self.store, ending, ended)

    def trim(self) -> None:
        self.store.trim(self._entries, self._bytes)

    # Changes that we make ourselves.

    def look(self, path: bytes) -> tuple[State | None, bytes | None]:
        """What is there now, and its content if that can be read and is not large."""
        state, data = states.read(path, states.status(path), max(self.snapshot.budget, LARGE_FILE))
        if state and state.kind == "file" and (not state.digest or states.is_large(state)):
            return recognise(state, self.snapshot.known(path)), None
        return state, data

    def keep(self, path: bytes, state: State | None, content: bytes | None) -> State | None:
        """Store what `look` found. Returns the state, without its digest if that failed."""
        if not state or not state.digest or self.store.has(state):
            return state
        if content is not None:
            self.store.put(state.digest, content, rewrite=True)
        elif states.is_large(state) and not self.store.large_files.add(path, state):
            return replace(state, digest=b"")
        return state

    def absorb(self, paths: Iterable[bytes], report: Report | None = None) -> None:
        """Put these paths into the snapshot, so that a command that is running is not blamed for them."""
        if steps := [step for step in self.store.open_steps() if step.compared]:
            roots = self.snapshot.roots
            roots += {root for step in steps for root in step.roots if root not in roots}
            paths = list(paths)
            self.snapshot.visit(paths, report, paths)

    def before_change(self, step: Step, change: FileChange) -> None:
        """Record a write, delete or rename as made. It is safe on disk before the old content goes."""
        path = os.fsencode(change.path)
        source = os.fsencode(change.source or change.path)
        try:
            with self.store.transaction(durable=True):
                self.absorb({source, path}, self._attribution(None, self._dead()).file)
                old = self.keep(source, *self.look(source))
                if change.action == "deleted":
                    changes = [Change(path, old, None)]
                elif change.action == "renamed":
                    changes = [Change(source, old, None), Change(path, None, old)]
                else:
                    changes = [Change(path, old, self._store_content(change.after or b"", old))]
                folder = os.path.dirname(path)
                while not os.path.lexists(folder):
                    changes.insert(0, Change(folder, None, State("dir", 0o755)))
                    folder = os.path.dirname(folder)
                self._open(step)
                self.store.add_changes(step, changes)
        except BaseException:
            self._abandon(step)
            raise

    def _store_content(self, data: bytes, old: State | None) -> State:
        state = State("file", old.mode if old else 0o644, len(data))
        if len(data) <= LARGE_FILE:
            state = replace(state, digest=states.digest_of(data))
            self.store.put(state.digest, data)
        return state

    def after_change(self, step: Step, made: bool) -> None:
        """Correct the record: the change may have failed, and the system chose the modes."""
        try:
            with self.store.transaction():
                if self.store.holds(step):
                    self._correct(step, made)
        finally:
            self._owners.running.discard(step.id)

    def _correct(self, step: Step, made: bool) -> None:
        changes = list(self.store.changes("step = ?", step.id))[::-1]
        for change in changes:
            now = self.look(change.path)[0]
            if states.same_content(now, change.after) or (made and not states.kept(change.after)):
                change.after = now
            elif not made:
                change.after = change.before
            self.store.drop_changes(change.ids)
        self.store.add_changes(step, (c for c in changes if not states.same(c.before, c.after)))
        self.lost += [change.path for change in changes if states.is_loss(change)]
        self.absorb(change.path for change in changes)
        self._end(step)

    def close(self) -> None:
        self.snapshot.stopping = True
        with self._scanning:
            self.snapshot.close()
            self.repositories.close()
            self.store.close()
        self._owners.close(self._failed)
