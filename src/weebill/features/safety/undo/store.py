"""The journal on disk: one SQLite file a workspace, which gives locking and all-or-nothing writes."""

import os
import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.msgpack import Decoder, encode
from msgspec.structs import replace

from weebill.core.errors import WeebillError
from weebill.features.safety.undo.large_files import LargeFiles
from weebill.features.safety.undo.states import Change, Doubt, State, Step, digest_of, is_large
from weebill.system.storage import LOCK_SECONDS, locked

VERSION = 2
KEEP_DAYS = 90  # A workspace's store goes when it has not been used for this long.
_REPOSITORIES = "CREATE TABLE repositories (path BLOB PRIMARY KEY, summary BLOB, baseline BLOB);"
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE blobs (digest BLOB UNIQUE, data BLOB);
CREATE TABLE files (folder BLOB, name BLOB, signature INT, state BLOB, digest BLOB, size INT,
                    PRIMARY KEY (folder, name)) WITHOUT ROWID;
CREATE TABLE steps (id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT, step BLOB);
CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, step INT, undone_by INT, path BLOB,
                      states BLOB, seal INT, old BLOB, new BLOB);
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
{_REPOSITORIES}
CREATE INDEX open_steps ON steps (owner) WHERE owner IS NOT NULL;
CREATE INDEX changes_by_step ON changes (step);
CREATE INDEX changes_by_path ON changes (path);
PRAGMA user_version = {VERSION};
COMMIT;
"""
# Version 2 adds git history and fields with defaults. It copies large ignored files, so it rereads those.
_FROM_VERSION_1 = f"""
BEGIN IMMEDIATE;
{_REPOSITORIES}
UPDATE files SET signature = 0 WHERE digest = x'';
PRAGMA user_version = 2;
COMMIT;
"""
_MIN_FREE_BYTES = 128_000  # With less, the record of an ordinary command may not fit.
_SAMPLE_BYTES = 16_000


class _StoredChange(msgspec.Struct, array_like=True):
    before: State | None
    after: State | None
    moved_in: bool
    doubt: Doubt = ""


_decode_step = Decoder(Step).decode
_decode_change = Decoder(_StoredChange).decode


class NewerStore(WeebillError):
    """A later release has written the store."""


class Damaged(Exception):
    """The store does not hold what was put in it."""


class Store:
    """File contents by digest, the snapshot, and the steps with their changes."""

    def __init__(self, folder: Path, workspace: bytes) -> None:
        self.folder, self.file = folder, folder / "journal.db"
        self.large_files = LargeFiles(folder / "large")
        self.opened = 0  # Goes up when the file is a new one, which knows nothing of earlier scans.
        self.generation = 0  # Goes up when rows may differ from what this object last wrote or read.
        self.epoch = 0  # Goes up with every transaction.
        self.dropped_history = False  # Trimming dropped git history, whose objects are outside this file.
        self.set_aside = 0  # How often it was found damaged.
        self.relative_to(workspace)
        self._db: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._lock = threading.Lock()
        self._since = 0.0
        self._data_version = (0, 0)

    def relative_to(self, workspace: bytes) -> None:
        """Paths in the workspace are stored without it, so that they hold after it has moved."""
        self._prefix = os.path.join(workspace, b"")

    @contextmanager
    def transaction(self, durable: bool = False) -> Iterator[None]:
        """Exclusive among threads and processes. Any survives a kill; a durable one also a power cut."""
        with self._lock:
            committed = False
            try:
                self._connect()
                self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._begin()
                yield
                self.run("COMMIT")
                committed = True
            except (sqlite3.Error, Damaged, msgspec.DecodeError) as error:
                raise self._explain(error) from None
            finally:
                self.generation += not committed
                if self._db and self._db.in_transaction:
                    self._db.rollback()

    def commit(self) -> None:
        """Make the transaction so far permanent, and go on in a new one."""
        self.run("COMMIT")
        self._begin()

    def make_way(self) -> None:
        """In long work, let others have the store now and then."""
        if time.monotonic() - self._since > 0.1:
            self.run("COMMIT")
            self._lock.release()
            time.sleep(0.005)
            self._lock.acquire()
            self.run("PRAGMA synchronous = NORMAL")
            self._begin()

    def _begin(self) -> None:
        self.run("BEGIN IMMEDIATE")
        self._since, self.epoch = time.monotonic(), self.epoch + 1
        version = self.opened, self.run("PRAGMA data_version").fetchone()[0]  # Other processes' commits.
        self.generation += version != self._data_version
        self._data_version = version

    def run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        if self._db is None:
            raise WeebillError("The undo journal was closed.")
        return self._db.execute(sql, values)

    def _on_disk(self) -> int | None:
        with suppress(FileNotFoundError):
            return os.stat(self.file).st_ino
        return None

    def _connect(self) -> None:
        if self._db and self._inode == self._on_disk():
            return
        self._disconnect()
        for folder in (self.folder.parent.parent, self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self.folder / "open.lock"):
            with suppress(FileExistsError):  # Closing a file that SQLite has open would drop its locks.
                os.close(os.open(self.file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            self._inode, self.opened = self._on_disk(), self.opened + 1
            self._db = sqlite3.connect(
                self.file, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                if (version := self.run("PRAGMA user_version").fetchone()[0]) > VERSION:
                    raise NewerStore(f"{self.file} is from a newer Weebill. Upgrade, or delete it.")
                if version == 0:
                    self._db.executescript(_SCHEMA)
                elif version == 1:
                    self._db.executescript(_FROM_VERSION_1)
                self.run("PRAGMA journal_size_limit = 4000000")
            except BaseException:
                self._disconnect()
                raise
        os.utime(self.folder)

    def _explain(self, error: Exception) -> WeebillError:
        name = getattr(error, "sqlite_errorname", "")
        if isinstance(error, sqlite3.OperationalError) and name not in ("SQLITE_ERROR", ""):
            return WeebillError(f"The undo journal {self.file} cannot be used: {error}.")  # Full, locked...
        self._disconnect()
        self.set_aside += 1
        if self._inode == self._on_disk():  # Else another process has begun anew already.
            for suffix in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    os.replace(f"{self.file}{suffix}", self.folder / f"damaged.db{suffix}")
        return WeebillError(
            f"The undo journal is damaged ({error}), so the changes up to now cannot be undone. "
            f"Your files are not affected. A new one begins; the old is {self.folder / 'damaged.db'}."
        )

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    # Content.

    def put(self, digest: bytes, data: bytes, rewrite: bool = False) -> bool:
        """Keep this content. True if the store did not have it."""
        new = not self.run("SELECT 1 FROM blobs WHERE digest = ?", digest).fetchone()
        if new or rewrite:
            self.run("REPLACE INTO blobs VALUES (?, ?)", digest, _compress(data))
        return new

    def has(self, state: State) -> bool:
        """Whether the content was kept, and is not damaged."""
        return self.large_files.is_intact(state) if is_large(state) else self.get(state) is not None

    def get(self, state: State | None) -> bytes | None:
        """The content, checked; None if it was not kept, is damaged or is large."""
        if state is None or not state.digest or is_large(state):
            return None
        row = self.run("SELECT data FROM blobs WHERE digest = ?", state.digest).fetchone()
        with suppress(zlib.error, TypeError):
            if row and digest_of(data := zlib.decompress(row[0])) == state.digest:
                return data
        # The next sight of this content then stores it afresh.
        self.run("DELETE FROM blobs WHERE digest = ?", state.digest)
        return None

    # Steps and their changes.

    def add_step(self, step: Step, owner: str | None = None) -> None:
        """A step with an owner is open: its call is still running."""
        if not step.imported:
            step.time = time.time()
        step.id = self.run("INSERT INTO steps VALUES (NULL, ?, ?)", owner, encode(step)).lastrowid or 0

    def holds(self, step: Step) -> bool:
        """False after the store was replaced, when the id may be another step's."""
        return any(found.time == step.time for found in self.steps("id = ?", step.id).values())

    def close_step(self, step: Step) -> None:
        if not self.holds(step):
            return
        if step.part_of and self.steps("id = ?", step.part_of):
            self.run("UPDATE changes SET step = ? WHERE step = ?", step.part_of, step.id)
        else:
            step.part_of = 0  # The call's earlier writes changed nothing, so this is its step now.
        if step.conversation or self.run("SELECT 1 FROM changes WHERE step = ?", step.id).fetchone():
            closed = replace(step, targets=None, folder=b"", inside=0, part_of=0, reversing=0)
            self.run("UPDATE steps SET owner = NULL, step = ? WHERE id = ?", encode(closed), step.id)
        else:
            self.drop_step(step.id)

    def open_steps(self) -> list[Step]:
        return list(self.steps("owner IS NOT NULL").values())

    def drop_step(self, step: int) -> None:
        self.run("DELETE FROM changes WHERE step = ?", step)
        self.run("DELETE FROM steps WHERE id = ?", step)

    def steps(self, where: str = "1", *values: Any) -> dict[int, Step]:
        """By id, oldest first."""
        found = {}
        for number, data in sorted(self.run(f"SELECT id, step FROM steps WHERE {where}", *values)):
            found[number] = _decode_step(data)
            found[number].id = number
        return found

    def add_changes(self, step: Step, changes: Iterable[Change]) -> None:
        for change in changes:
            path = change.path.removeprefix(self._prefix)
            states = encode(_StoredChange(change.before, change.after, change.moved_in, change.doubt))
            digests = [state.digest if state else b"" for state in (change.before, change.after)]
            row = (step.id, change.undone_by or None, path, states, zlib.crc32(path + states), *digests)
            self.run("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *row)

    def drop_changes(self, ids: Iterable[int]) -> None:
        for number in ids:
            self.run("DELETE FROM changes WHERE id = ?", number)

    def mark_changes(self, ids: Iterable[int], undone_by: int) -> None:
        for number in ids:
            self.run("UPDATE changes SET undone_by = ? WHERE id = ?", undone_by or None, number)

    def changes(self, where: str = "1", *values: Any) -> Iterator[Change]:
        """Newest first."""
        columns = "id, step, undone_by, path, states, seal"
        rows = self.run(f"SELECT {columns} FROM changes WHERE {where} ORDER BY id DESC", *values)
        for number, step, undone_by, path, states, seal in rows:
            if (
                not (isinstance(path, bytes) and isinstance(states, bytes))
                or zlib.crc32(path + states) != seal
            ):
                raise Damaged(f"entry {number} fails its checksum")
            stored = _decode_change(states)
            yield Change(
                os.path.join(self._prefix, path),
                stored.before,
                stored.after,
                stored.moved_in,
                stored.doubt,
                step=step,
                ids=(number,),
                undone_by=undone_by or 0,
            )

    # Bounds.

    def disk_is_full(self) -> bool:
        with suppress(OSError):
            usage = shutil.disk_usage(self.folder)
            return usage.total > 0 and usage.free < _MIN_FREE_BYTES  # Some file systems report no sizes.
        return False

    @property
    def size(self) -> int:
        pages, free, size = (
            self.run(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size) + self.large_files.size

    @property
    def forgotten(self) -> float:
        """The time of the newest step that was dropped to keep the store in bounds."""
        return float(self.run("SELECT total(value) FROM facts WHERE name = 'forgotten'").fetchone()[0])

    def trim(self, entries: int, size: int) -> None:
        """Drop the oldest steps, but never the newest one or an open one."""
        self._forget(entries)
        if self.size > size:
            self.sweep()
            self._drop_large_copies(size)
            count = self.run("SELECT count(*) FROM steps").fetchone()[0]
            while self.size > size * 0.9 and count > 1:
                count = count * 3 // 4
                self._forget(count)
                self.sweep()

    def _drop_large_copies(self, size: int) -> None:
        """Oldest first, so that a few versions of a dataset do not push every other step out."""
        in_snapshot = {digest for (digest,) in self.run("SELECT digest FROM files")}
        sides = "SELECT old AS digest, step FROM changes UNION SELECT new, step FROM changes"
        sql = f"""SELECT digest FROM ({sides}) GROUP BY digest
            HAVING max(step) < (SELECT max(step) FROM changes) ORDER BY max(step)"""
        oldest = [digest for (digest,) in self.run(sql) if digest not in in_snapshot]
        excess = min(self.size - int(size * 0.9), self.large_files.size - size // 2)
        self.large_files.drop(oldest, excess)

    def _forget(self, keep: int) -> None:
        beyond = "id IN (SELECT id FROM steps WHERE owner IS NULL ORDER BY id DESC LIMIT -1 OFFSET ?)"
        for step in self.steps(beyond, keep).values():
            self.dropped_history |= any(change.is_history for change in self.changes("step = ?", step.id))
            self.drop_step(step.id)
            self.run("REPLACE INTO facts VALUES ('forgotten', ?)", step.time)

    def sweep(self) -> None:
        """Give back the space of content that nothing refers to."""
        used = "SELECT digest FROM files UNION SELECT old FROM changes UNION SELECT new FROM changes"
        self.run(f"DELETE FROM blobs WHERE digest NOT IN ({used})")
        self.large_files.keep_only(digest for (digest,) in self.run(used).fetchall())
        for _ in range(self.run("PRAGMA freelist_count").fetchone()[0]):
            self.run("PRAGMA incremental_vacuum(1)").fetchall()

    def remove_abandoned(self) -> None:
        """Delete the stores of workspaces that have not been used for a long time."""
        for other in self.folder.parent.iterdir():
            with suppress(OSError):
                used = max(path.stat().st_mtime for path in (other, *other.iterdir()))
                if used < time.time() - KEEP_DAYS * 86400:
                    shutil.rmtree(other)


def _compress(data: bytes) -> bytes:
    """Images and archives do not shrink, and trying takes most of a snapshot's time."""
    middle = len(data) // 2
    if middle > _SAMPLE_BYTES:
        sample = data[middle : middle + _SAMPLE_BYTES]
        if len(zlib.compress(sample, 1)) > 0.95 * len(sample):
            return zlib.compress(data, 0)
    return zlib.compress(data, 1)
