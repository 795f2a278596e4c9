"""The last known contents of every repository of a workspace, and finding what they have lost since.

All processes share them through the store, as they do the snapshot. Use it inside a transaction.
"""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from msgspec import Struct, msgpack

from weebill.features.safety.undo.git_history import contents, losses
from weebill.features.safety.undo.git_history.activity import Activity
from weebill.features.safety.undo.git_history.contents import Contents, NotCovered, join
from weebill.features.safety.undo.git_history.losses import Record
from weebill.features.safety.undo.git_history.plumbing import GitUnavailable
from weebill.features.safety.undo.git_history.records import Records
from weebill.features.safety.undo.states import is_below
from weebill.features.safety.undo.store import Store
from weebill.system.file_status import stamp


class _Place(Struct):
    """How the workspace leads to a git folder."""

    entries: set[bytes] = set()  # The `.git` paths that do.
    checkouts: set[bytes] = set()


class _Summary(Struct):
    """The small part of what is known of a git folder."""

    place: _Place
    copied: int | None = 0  # Bytes that its mirror takes. None if there is no mirror.
    problem: str = ""  # Why it is not covered, or not fully.


class _Baseline(Struct):
    contents: Contents
    objects: set[bytes]  # The names of its object files.
    created: int  # The time of its `description`, which git writes once. Another means a new repository.


class Loss(Struct):
    """History that went between two scans."""

    folder: bytes
    record: Record
    entries: set[bytes]
    mirror: bytes | None


class Tracker:
    """`room` is the bytes that copies of object files may take, where they cannot be linked."""

    def __init__(self, store: Store, records: Records, workspace: bytes, room: int, watch: bool) -> None:
        self.problems: dict[bytes, str] = {}  # By git folder, as of the last scan.
        self._store, self._records, self._objects = store, records, records.objects
        self._prefix, self._room = os.path.join(workspace, b""), room
        self._activity = Activity(watch)
        self._places: dict[bytes, _Place] = {}
        self._seen: object = None  # What `_places` was worked out from.
        self._opened = 0
        self._untidy = True

    def scan(
        self, roots: Collection[bytes], entries: Collection[bytes], wanted: Callable[[], bool]
    ) -> list[Loss]:
        """Bring all up to date. `entries` are the `.git` paths in the roots. Losses are found if `wanted`."""
        if self._opened != self._store.opened:
            self._opened, self._seen = self._store.opened, None
            self._activity.keep_only(())
        changed = self._activity.changed()
        enclosing = filter(None, map(_enclosing_entry, roots))
        present = {entry: _identity(entry) for entry in (*entries, *enclosing)}
        if not changed and present == self._seen:
            return []
        self._seen = present

        def is_ours(entry: bytes) -> bool:
            return is_below(entry, roots) or any(is_below(root, [os.path.dirname(entry)]) for root in roots)

        known = {folder: s for folder, s in self._summaries().items() if any(map(is_ours, s.place.entries))}
        candidates = {
            *present,
            *(entry for s in known.values() for entry in s.place.entries if is_ours(entry)),
        }
        self._places = _find_places(candidates)
        found, arrivals = [], []
        for folder in sorted(known.keys() | self._places.keys()):
            summary, place = known.get(folder), self._places.get(folder)
            if (
                summary
                and summary.place == place
                and folder not in changed
                and self._activity.has_read(folder)
            ):
                continue
            old = self._baseline(folder)
            new = self._update(folder, place, old)
            if not new or not wanted():
                continue
            if summary and old:
                record = self._compare(folder, old, new, summary.place, place or _Place())
                mirror = None if summary.copied is None else self._objects.mirror(self._key(folder))
                if record:
                    found.append(Loss(folder, record, summary.place.entries, mirror))
            elif place and not summary:
                arrivals.append(
                    Loss(folder, Record(Contents(), new.contents, whole=True), place.entries, None)
                )
        self._activity.keep_only(self._places)
        self.problems = {
            f: s.problem for f, s in self._summaries().items() if s.problem and f in self._places
        }
        return found + [arrival for arrival in arrivals if _was_moved(arrival, found)]

    def follows(self, folder: bytes) -> bool:
        """Whether a scan would find the loss of this git folder or `.git` file."""
        return self._baseline(folder) is not None

    def absorb(self, folder: bytes) -> None:
        """Take in what an undo did, so that a command that is running is not blamed for it."""
        if summary := self._summaries().get(folder):
            self._update(folder, summary.place if os.path.lexists(folder) else None, None)
        self._untidy, self._seen = True, None

    def distrust(self) -> None:
        """After a scan whose transaction was rolled back."""
        self._opened = 0

    def _update(self, folder: bytes, place: _Place | None, old: _Baseline | None) -> _Baseline | None:
        """Read it and store the result. With no `place` it is forgotten. None if it cannot be covered."""
        key, summary, baseline = self._key(folder), _Summary(place or _Place()), None
        try:
            now = self._activity.read(folder)
            files = self._activity.object_files(folder) if now.is_folder else {}
            description = stamp(join(folder, b"description"), follow_links=False)
            baseline = _Baseline(now, set(files), description.mtime_ns if description else 0)
            if place:
                mirrored = self._activity.object_files(self._objects.mirror(key))
                summary.copied = self._objects.update_mirror(
                    key, folder, files, mirrored, lambda: self._room_for(folder)
                )
            if summary.copied is None:
                summary.problem = (
                    "its objects cannot be hard-linked into the data folder, and a copy does not fit"
                )
            elif now.uses_reftable:
                summary.problem = "its refs are in a reftable, so only its deletion can be undone"
        except NotCovered as reason:
            summary.problem = str(reason)
        except OSError as error:
            summary.copied, summary.problem = None, error.strerror or str(error)
        if old and not (place and baseline and old.objects <= baseline.objects):
            self._untidy = True
        if place:
            row = (key, msgpack.encode(self._relative(summary)), msgpack.encode(baseline))
            self._store.run("REPLACE INTO repositories VALUES (?, ?, ?)", *row)
        else:
            self._store.run("DELETE FROM repositories WHERE path = ?", key)
        return baseline

    def _compare(
        self, folder: bytes, old: _Baseline, new: _Baseline, was: _Place, place: _Place
    ) -> Record | None:
        before, after, checkouts = old.contents, new.contents, sorted(was.checkouts)
        if not before.is_folder:
            return Record(before, after, whole=True) if before != after else None
        is_repository = b"HEAD" in after.refs and b"objects" in after.files and b"refs" in after.files
        if (before != after and not is_repository) or new.created != old.created:
            return Record(before, after, checkouts=checkouts, whole=True)
        # A work tree that was removed or moved takes its HEAD and index along, or its setting in the config.
        lost_checkout = before != after and not (
            was.checkouts <= place.checkouts and was.entries <= place.entries
        )
        pruned = not old.objects <= new.objects
        if not (lost_checkout or pruned or losses.may_have_lost(before, after)):
            return None
        broken = False
        if pruned:
            with suppress(GitUnavailable), self._records.git(folder, [after], []) as git:
                broken = not git.is_complete(after.tips(), (), after.is_partial_clone)
        with self._records.git(folder, [before, after], [self._objects.mirror(self._key(folder))]) as git:
            record = losses.find(git, before, after, checkouts, always=lost_checkout or broken)
        if record:
            record.lost_objects = broken
        return record

    @property
    def is_untidy(self) -> bool:
        return self._untidy or self._store.dropped_history

    def tidy(self) -> None:
        """Let go of the object files that nothing needs. Call it once the scan's records are committed."""
        self._untidy = self._store.dropped_history = False
        mirrors = {}
        for folder, summary in self._summaries().items():
            baseline = self._baseline(folder)
            if baseline and summary.copied is not None:
                mirrors[self._key(folder)] = baseline.objects
        rows = self._store.run("SELECT old FROM changes WHERE old != x'' ORDER BY id DESC")
        self._objects.prune(mirrors, (digest for (digest,) in rows), self._room)

    def _room_for(self, folder: bytes) -> int:
        return self._room - sum(s.copied or 0 for other, s in self._summaries().items() if other != folder)

    def _key(self, path: bytes) -> bytes:
        """Relative, so that the store can follow a workspace that is renamed."""
        return path.removeprefix(self._prefix)

    def _relative(self, summary: _Summary) -> _Summary:
        place = _Place(set(map(self._key, summary.place.entries)), summary.place.checkouts)
        return _Summary(place, summary.copied, summary.problem)

    def _summaries(self) -> dict[bytes, _Summary]:
        found = {}
        for key, data in self._store.run("SELECT path, summary FROM repositories").fetchall():
            summary = found[os.path.join(self._prefix, key)] = msgpack.decode(data, type=_Summary)
            summary.place.entries = {os.path.join(self._prefix, entry) for entry in summary.place.entries}
        return found

    def _baseline(self, folder: bytes) -> _Baseline | None:
        row = self._store.run(
            "SELECT baseline FROM repositories WHERE path = ?", self._key(folder)
        ).fetchone()
        return _decode_baseline(row[0]) if row else None

    def close(self) -> None:
        self._activity.close()


_decode_baseline = msgpack.Decoder(_Baseline | None).decode


def _enclosing_entry(folder: bytes) -> bytes | None:
    """The `.git` of the repository that this folder is in."""
    while not os.path.lexists(join(folder, b".git")):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return join(folder, b".git")


def _identity(entry: bytes) -> object:
    """A `.git` file may come to name another folder. What happens in a folder is for Activity to tell."""
    return os.path.isdir(entry) or stamp(entry, follow_links=False)


def _find_places(entries: Iterable[bytes]) -> dict[bytes, _Place]:
    """By git folder. A `.git` file or link counts as one too, so that it can be brought back."""
    places: dict[bytes, _Place] = {}
    for entry in entries:
        if located := contents.locate(entry):
            place = places.setdefault(located[0], _Place())
            place.entries.add(entry)
            place.checkouts.add(located[1])
        if os.path.isfile(entry) or os.path.islink(entry):
            places[entry] = _Place({entry})
    waiting = [folder for folder, place in places.items() if place.checkouts]
    while waiting:
        parent = waiting.pop()
        for folder in contents.submodules(parent):
            if folder not in places:  # It is not checked out, but may hold commits.
                places[folder] = _Place(set(places[parent].entries))
                waiting.append(folder)
    return places


def _was_moved(arrival: Loss, found: list[Loss]) -> bool:
    """Whether a new repository is one that went from elsewhere. Undo then removes it from here."""
    new = arrival.record.new
    for loss in found:
        old = loss.record.old
        if not loss.record.whole or (loss.mirror is None and old.is_folder):
            continue
        if old.is_folder and new.is_folder:
            if old == new or (old.tips() and (old.refs, old.stash()) == (new.refs, new.stash())):
                return True
        elif os.path.basename(old.data(b"")) == os.path.basename(new.data(b"")):  # Two `.git` files.
            return True
    return False
