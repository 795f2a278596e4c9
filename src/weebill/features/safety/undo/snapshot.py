"""The last known state of every covered path, and finding what differs from it now.

All processes share it through the store, so what one has journalled is no news to another.
"""

import os
import stat
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from msgspec import Struct
from msgspec.msgpack import Decoder, encode
from msgspec.structs import replace

from weebill.core.errors import WeebillError
from weebill.features.safety.undo import census, signatures, states
from weebill.features.safety.undo.ignore import Ignore
from weebill.features.safety.undo.states import LARGE_FILE, TEMPORARY, Change, State, is_below, is_dir
from weebill.features.safety.undo.store import Store
from weebill.formats.rebuildable import CACHES
from weebill.system.file_status import Status, list_folder
from weebill.system.open_files import seen_open
from weebill.system.watch import Watcher

SMALL_FILE = 256_000
_COUNT_AFTER = 1000  # New paths in one scan. With more, it is worth counting them before going on.
_COPIES_A_MINUTE = 3  # Of one large file. More would slow every step, and push older steps out of the store.
_SEP = os.sep.encode()
_state = Decoder(State).decode
_BELOW = "(folder = ? OR folder >= ? AND folder < ?)"
_LEFT_OUT = State("other")

Report = Callable[[Change], object]


class _Walk:
    """What one pass still has to do. Ignored data comes last, so that it gets only the room that is left."""

    def __init__(self) -> None:
        self.folders: deque[tuple[bytes, Report | None]] = deque()  # Listed from the right.
        self.large_data: list[tuple[bytes, Report | None]] = []
        self.flips: list[tuple[bytes, State]] = []  # Folders that are now left out, or no longer.
        self.seen = self.new = 0  # Paths so far.
        self.counted = False


class _Listed(Struct):
    """A folder as it was last compared with its rows. While both stay the same, the rows need not be read."""

    signature: int | None = None  # Of its names and their statuses. None until the comparison is complete.
    # These two have no signature of their own, and are given by their position among the names.
    subfolders: list[tuple[int, bytes]] = []  # Those that are neither ignored nor left out, with their paths.
    unsigned: list[int] = []  # The rest, which are always compared.


class Snapshot:
    """A copy of the covered files, within `budget` bytes. Use it inside a transaction of the store."""

    def __init__(self, store: Store, private: bytes, budget: int, watch: bool) -> None:
        self.store, self.budget = store, budget
        self.roots: list[bytes] = []
        self.stopping = False  # Set from another thread to end a scan.
        self.too_large = False
        self.git_entries: set[bytes] = set()  # The `.git` files and folders that scans have met.
        self.ignore = Ignore(self.roots, private)
        self._watch, self._watcher = watch, Watcher(False)
        self._current = 0  # The opening of the store of which the watcher knows every change since.
        self._linked: set[bytes] = set()  # A write through another name of these raises no event here.
        self._postponed: set[bytes] = set()  # Large files that changed too often to be copied just now.
        self._copy_times: dict[bytes, deque[float]] = {}  # Of large files.
        self._listed: dict[bytes, _Listed] = {}
        self._generation = 0  # The store's, for which `_listed` and `_room` hold.
        self._room = budget
        self._fresh: set[bytes] = set()  # Content that this scan was the first to store.

    def scan(self, report: Report, thorough: bool = False) -> None:
        """Bring the snapshot up to date, reporting each difference."""
        if self._watch:
            self._watch, self._watcher = False, Watcher()
        changed, current = self._watcher.changed(), self._current == self.store.opened
        self._current = 0  # If this fails, the events are lost.
        self._fresh.clear()
        thorough |= self.ignore.tracked.refresh()
        if changed is not None and current and not thorough and self._scan_changed(changed, report):
            self._current = self.store.opened
            return
        self.ignore.forget()
        if self._generation != self.store.generation:
            self._generation = self.store.generation
            self._listed.clear()
            self._room = self.budget - int(self.store.run("SELECT total(size) FROM files").fetchone()[0])
        walk = _Walk()
        walk.folders.extend((root, report) for root in self.roots)
        if self._finish(walk, patient=True) and all(map(os.path.isdir, self.roots)):
            self._current = self.store.opened

    def distrust_watcher(self) -> None:
        """After a scan whose transaction was rolled back, since its events will not come again."""
        self._current = 0

    def _scan_changed(self, changed: set[bytes], report: Report) -> bool:
        """False if that was not enough."""
        if not changed.isdisjoint(self.roots) or any(os.path.basename(path) == b".git" for path in changed):
            return False
        rules = {os.path.dirname(path) for path in changed if os.path.basename(path) == b".gitignore"}
        if rules:
            self.ignore.forget()
        linked = set(self._linked)
        whole = self.visit(changed | linked | rules | self._postponed, report, changed)
        return whole and self._linked <= linked  # A new hard link means another name, somewhere.

    def visit(self, paths: Iterable[bytes], report: Report | None, reread: Iterable[bytes] = ()) -> bool:
        """Compare these paths and all below them."""
        queued: set[bytes] = set()
        walk, reread = _Walk(), set(reread)
        for path in sorted(paths):
            parent = os.path.dirname(path)
            if self.too_large or is_below(path, queued):
                continue
            waiting = len(walk.folders)
            if path in self.roots:
                walk.folders.append((path, report))
            elif parent in self.roots or is_dir(self.known(parent)):
                signature, old = self._row(path)
                with suppress(PermissionError):
                    found = states.status(path)
                    if path in reread or not found or signature != signatures.of_file(found):
                        self._compare(path, found, old, report, walk)
            if len(walk.folders) > waiting:
                queued.add(path)
        return self._finish(walk, patient=False)

    def _finish(self, walk: _Walk, patient: bool) -> bool:
        """False if the covered folders are no longer the same."""
        while (walk.folders or walk.large_data) and not self.too_large:
            if self.stopping:
                raise WeebillError("The snapshot was stopped.")
            if walk.folders:
                self._list_folder(*walk.folders.pop(), walk)
            else:
                path, report = walk.large_data.pop()
                with suppress(PermissionError):
                    found, old = states.status(path), self.known(path)
                    if found and stat.S_ISREG(found.st_mode) and not is_dir(old):
                        self._record(path, old, *self._capture(path, found, old), report)
            if patient:
                self.store.make_way()
        for path, state in walk.flips:  # Last, so that a folder never counts as known before all in it is.
            if is_dir(state) and self.too_large:
                continue
            if not is_dir(state):
                self._remove_below(path, None)
            self._set(path, state, 0)
        return not walk.flips

    def _count(self, walk: _Walk) -> None:
        """Find out, once a pass, whether there are too many files."""
        if not walk.counted:
            walk.counted = True
            self.too_large = not census.fits(self.roots, self.ignore)
            for folder in self.ignore.crowded:
                if is_dir(self.known(folder)) and self.ignore.left_out(folder):
                    walk.flips.append((folder, _LEFT_OUT))

    def _given_up(self, folder: bytes, walk: _Walk) -> bool:
        if not walk.counted:
            return False
        return self.too_large or (is_below(folder, self.ignore.crowded) and self.ignore.left_out(folder))

    def _list_folder(self, folder: bytes, report: Report | None, walk: _Walk) -> None:
        if self._given_up(folder, walk):
            return
        self._watcher.add(folder)
        try:
            names, statuses = list_folder(folder)
        except (FileNotFoundError, NotADirectoryError):
            names, statuses = [], iter(())
        except OSError:  # What cannot be listed has not been deleted.
            return
        walk.seen += len(names)
        if walk.seen > census.MAX_PATHS:
            self._count(walk)
            if self._given_up(folder, walk):
                return
        found = list(statuses)
        listed = self._listed.get(folder) if self._generation == self.store.generation else None
        if not listed or listed.signature != signatures.of_folder(names, found):
            return self._compare_with_rows(folder, names, found, report, walk)
        unsigned = list(listed.unsigned)
        for at, path in listed.subfolders:
            if self.ignore.is_plain(folder, path):
                walk.folders.append((path, report))
            else:
                unsigned.append(at)
        for at in unsigned:
            path, now = os.path.join(folder, names[at]), found[at]
            assert not isinstance(now, OSError)
            self._compare(path, now, self.known(path), report, walk)

    def _compare_with_rows(
        self, folder: bytes, names: list[bytes], found: list[Status], report: Report | None, walk: _Walk
    ) -> None:
        cursor = self.store.run("SELECT name, signature, state FROM files WHERE folder = ?", folder)
        rows = {name: (signature, state) for name, signature, state in cursor}
        walk.new += max(0, len(names) - len(rows))
        if walk.new > _COUNT_AFTER:
            self._count(walk)
            if self._given_up(folder, walk):
                return
        prefix, listed = os.path.join(folder, b""), _Listed()
        self._listed[folder] = listed  # Until one of its rows changes, which may be just below.
        for at, (name, now) in enumerate(zip(names, found, strict=True)):
            if self.stopping:
                raise WeebillError("The snapshot was stopped.")
            signature, old = rows.pop(name, (0, None))
            path = prefix + name
            if isinstance(now, OSError):
                self._listed.pop(folder, None)
                if isinstance(now, FileNotFoundError):
                    self._compare(path, None, old and _state(old), report, walk)
            elif signature != signatures.of_file(now):
                waiting = len(walk.folders)
                self._compare(path, now, old and _state(old), report, walk)
                is_walked = len(walk.folders) > waiting
                if is_walked and not (self.ignore.ignores(path, True) or self.ignore.left_out(path)):
                    listed.subfolders.append((at, path))
                else:
                    listed.unsigned.append(at)
            elif now.st_nlink > 1:
                self._linked.add(path)
        for name, (_, old) in rows.items():
            self._compare(prefix + name, None, _state(old), report, walk)
        listed.signature = signatures.of_folder(names, found)

    def _compare(
        self, path: bytes, found: os.stat_result | None, old: State | None, report: Report | None, walk: _Walk
    ) -> None:
        if TEMPORARY.fullmatch(os.path.basename(path)):
            return
        self._linked.discard(path)
        self._postponed.discard(path)
        if found and os.path.basename(path) == b".git":
            self.git_entries.add(path)
        if found is None:
            self._record(path, old, None, 0, report)
        elif stat.S_ISDIR(found.st_mode):
            self._compare_folder(path, State("dir", stat.S_IMODE(found.st_mode)), old, report, walk)
        elif old is None and self._comes_last(path, found.st_size):
            walk.large_data.append((path, report))
        else:
            new, signature = self._capture(path, found, old)
            if new and old and {old.kind, new.kind} == {"other", "file"} and stat.S_ISREG(found.st_mode):
                report = None  # Git began or ceased to track it.
            self._record(path, old, new, signature, report)

    def _comes_last(self, path: bytes, size: int) -> bool:
        return size > LARGE_FILE or (size > SMALL_FILE and self.ignore.is_data(path))

    def _compare_folder(
        self, path: bytes, new: State, old: State | None, report: Report | None, walk: _Walk
    ) -> None:
        # A change of the rules is no change of the files: a folder that is no longer left out must not look
        # created, and what happened in one that now is still counts.
        if old == _LEFT_OUT:
            if not self.ignore.left_out(path):
                self._count(walk)  # It may have been left out for being crowded.
            if not self.ignore.left_out(path):
                walk.folders.appendleft((path, None))
                walk.flips.append((path, new))
            return
        if self.ignore.left_out(path):
            if not is_dir(old):
                self._record(path, old, _LEFT_OUT, 0, report)
                return
            walk.flips.append((path, _LEFT_OUT))
        if self.ignore.ignores(path, True):
            walk.folders.appendleft((path, report))
        else:
            walk.folders.append((path, report))
        self._record(path, old, new, 0, report)

    def _record(
        self, path: bytes, old: State | None, new: State | None, signature: int, report: Report | None
    ) -> None:
        if is_dir(old) and not is_dir(new):
            self._remove_below(path, report)
        self._room += _stored(old) - _stored(new)
        if new != old or signature:
            self._set(path, new, signature)
        unremarkable = os.path.basename(path) in CACHES or (old is None and new == _LEFT_OUT)
        if report and not states.same(old, new) and not unremarkable:
            is_new_content = new and (new.digest in self._fresh or (new.kind == "file" and not new.digest))
            report(Change(path, old, new, moved_in=bool(is_new_content)))

    def _capture(self, path: bytes, found: os.stat_result, old: State | None) -> tuple[State | None, int]:
        """Store what is there. The signature is 0 where it must be looked at again in every scan."""
        if self.ignore.left_out(path, is_folder=False):
            return _LEFT_OUT, 0
        # A copy of a server's database would be torn, and out of date at once.
        in_use = found.st_size > SMALL_FILE and self.ignore.is_data(path) and seen_open(path)
        wait = in_use or self._postpone(path, found.st_size)
        new, data = states.read(path, found, 0 if wait else self._size_limit(path, found.st_size, old))
        if new and new.digest and states.is_large(new):
            new = self._copy_large(path, new)
        elif new and new.digest and self.store.put(new.digest, data):
            self._fresh.add(new.digest)
        if new and new.inode:
            self._linked.add(path)
        return recognise(new, old), 0 if wait or signatures.is_racy(found) else signatures.of_file(found)

    def hurry(self, paths: Collection[bytes]) -> None:
        """Have the next scan copy the large files at or below these paths, however often they changed."""
        for path in [path for path in self._copy_times if is_below(path, paths)]:
            del self._copy_times[path]

    def _postpone(self, path: bytes, size: int) -> bool:
        times = self._copy_times.get(path, deque())
        if size > LARGE_FILE and len(times) == _COPIES_A_MINUTE and time.monotonic() - times[0] < 60:
            self._postponed.add(path)
        return path in self._postponed

    def _copy_large(self, path: bytes, state: State) -> State:
        if self.store.large_files.path(state).exists():
            return state
        self._copy_times.setdefault(path, deque(maxlen=_COPIES_A_MINUTE)).append(time.monotonic())
        if not self.store.large_files.add(path, state):
            return replace(state, digest=b"")
        self._fresh.add(state.digest)
        return state

    def _size_limit(self, path: bytes, size: int, old: State | None) -> int:
        """Ignored data and large files leave room for small ones, which are likelier to be someone's work."""
        room, reserve = self._room + _stored(old), 0
        if room - size < self.budget // 4:
            large = size > SMALL_FILE
            if self.ignore.is_data(path) and (large or self.ignore.ignores(os.path.dirname(path), True)):
                reserve = self.budget // 4
            elif large:
                reserve = self.budget // 8
        return max(room - reserve, _stored(old))

    def _remove_below(self, folder: bytes, report: Report | None) -> None:
        rows = self.store.run(f"SELECT folder, name, state FROM files WHERE {_BELOW}", *_range(folder))
        for parent, name, data in rows.fetchall():
            path, old = os.path.join(parent, name), _state(data)
            self._room += _stored(old)
            self._listed.pop(parent, None)
            self._linked.discard(path)
            if report and name not in CACHES:
                report(Change(path, old, None))
        self.store.run(f"DELETE FROM files WHERE {_BELOW}", *_range(folder))

    def _row(self, path: bytes) -> tuple[int, State | None]:
        sql = "SELECT signature, state FROM files WHERE folder = ? AND name = ?"
        row = self.store.run(sql, *os.path.split(path)).fetchone()
        return (row[0], _state(row[1])) if row else (0, None)

    def known(self, path: bytes) -> State | None:
        return self._row(path)[1]

    def _set(self, path: bytes, state: State | None, signature: int) -> None:
        self._listed.pop(os.path.dirname(path), None)
        if state is None:
            self.store.run("DELETE FROM files WHERE folder = ? AND name = ?", *os.path.split(path))
        else:
            row = (*os.path.split(path), signature, encode(state), state.digest, _stored(state))
            self.store.run("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", *row)

    def uncovered(self, roots: Collection[bytes]) -> list[tuple[bytes, State]]:
        """The folders and files of which no copy is kept."""
        rows = self.store.run("SELECT folder, name, state FROM files WHERE digest = x''")
        found = ((os.path.join(f, name), _state(data)) for f, name, data in rows if name not in CACHES)
        return [(path, state) for path, state in found if not is_dir(state) and is_below(path, roots)]

    def close(self) -> None:
        self._watcher.close()


def recognise(new: State | None, old: State | None) -> State | None:
    """A file that can no longer be read, as after `chmod 000`, still holds what it held."""
    if new and old and old.digest and not new.digest and states.same_content(old, new):
        return replace(new, digest=old.digest)
    return new


def _stored(state: State | None) -> int:
    return state.size if state and state.digest else 0


def _range(folder: bytes) -> tuple[bytes, bytes, bytes]:
    return folder, folder + _SEP, folder + bytes([_SEP[0] + 1])
