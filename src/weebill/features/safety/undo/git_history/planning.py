"""Working out what a repository would hold had some records not happened. It writes nothing there."""

import stat
import time
from contextlib import suppress

from msgspec import Struct

from weebill.features.safety.undo.git_history import losses
from weebill.features.safety.undo.git_history.contents import (
    STASH,
    STASH_LOG,
    Contents,
    File,
    NotCovered,
    checkout_of,
    is_head,
    is_id,
    is_log,
    log_of,
)
from weebill.features.safety.undo.git_history.losses import Record, ref_label, stash_label
from weebill.features.safety.undo.git_history.plumbing import GitFailed, Plumbing
from weebill.features.safety.undo.merge import merge
from weebill.formats.wording import listed

KEPT = b"refs/heads/weebill-kept/"  # Branches for the commits that an undo would leave without a name.


class Conflict(Exception):
    """The user has to act or choose before the records can be taken back."""


class RepositoryPlan(Struct):
    """From what a repository holds now to what it will hold."""

    now: Contents
    target: Contents
    records: list[Record]
    kept: dict[bytes, bytes] = {}  # Each new branch under KEPT, and the ref whose commits it keeps.
    forced: bool = False  # It deletes work that was done since.
    stores: list[bytes] = []  # The records' folders of objects.
    before_kill: Contents | None = None  # What it held before a killed run of this undo began on it.

    @property
    def changed_refs(self) -> list[bytes]:
        names = self.now.refs.keys() | self.target.refs.keys()
        return sorted(name for name in names if self.now.refs.get(name) != self.target.refs.get(name))

    @property
    def whole(self) -> bool:
        return any(record.whole for record in self.records)

    @property
    def changed_files(self) -> list[bytes]:
        now, target = self.now.files, self.target.files
        return sorted(name for name in now.keys() | target.keys() if now.get(name) != target.get(name))

    @property
    def changes_anything(self) -> bool:
        """False where the user has put the history back by hand."""
        if self.now.stash() != self.target.stash() or any(record.lost_objects for record in self.records):
            return True
        return not all(map(_is_bookkeeping, self.changed_files))

    @property
    def summary(self) -> str:
        if self.whole:
            return "the whole repository" if self.target.files else "the repository is removed"
        parts = []
        for name in self.changed_refs:
            value = self.target.refs.get(name)
            if name == STASH or name in self.kept:
                continue
            if value is None:
                parts.append(f"{ref_label(name)} is removed")
            elif is_id(value):
                parts.append(f"{ref_label(name)} to {value[:7].decode()}")
            else:
                parts.append(f"{ref_label(name)} to {ref_label(value.removeprefix(b'ref: '))}")
        if self.now.stash() != self.target.stash() or STASH in self.changed_refs:
            parts.append(f"the stash to {stash_label(len(self.target.stash()))}")
        return listed(parts, losses.MAX_NAMED) or "its index, settings or objects"

    @property
    def remarks(self) -> list[str]:
        return [
            f"The later commits of {ref_label(name)} are kept on the {ref_label(branch)}."
            for branch, name in self.kept.items()
        ]

    def as_record(self) -> Record:
        """For a redo to take back."""
        checkouts = sorted({checkout for record in self.records for checkout in record.checkouts})
        refs = [name for name in self.changed_refs if name != STASH]
        return Record(self.now, self.target, refs, checkouts, self.whole, by_undo=True)


def make(git: Plumbing, now: Contents, records: list[Record], force: bool) -> RepositoryPlan:
    """`records` are newest first."""
    plan = RepositoryPlan(now, now, records)
    displaced: list[tuple[bytes, bytes]] = []  # Refs that were moved since, and their commits.
    for record in records:
        current = plan.target
        if record.whole and not record.old.is_folder and _has_new_work(current, record):
            if not force:
                raise Conflict("it would be removed, and its refs or settings have changed since")
            plan.forced = True
        draft = _Draft(current, record, displaced)
        if record.whole:
            draft.restore_all()
        else:
            draft.restore_parts(git)
        plan.target = Contents(draft.files)
    if plan.target.is_folder:
        files = dict(plan.target.files)
        for name, commit in displaced:
            if not git.is_reachable(commit, Contents(files).tips()):
                branch = KEPT + name.rpartition(b"/")[2] + b"-" + commit[:7]
                _put(files, branch, commit + b"\n")
                plan.kept[branch] = name
        plan.target = Contents(files)
    return plan


def _has_new_work(current: Contents, record: Record) -> bool:
    if not current.is_folder or b"HEAD" not in current.refs:
        return False
    if record.uncertain or (current.refs, current.stash()) != (record.new.refs, record.new.stash()):
        return True
    settings = (name for name in current.files if name.startswith((b"config", b"hooks/", b"info/exclude")))
    return any(current.data(name) != record.new.data(name) for name in settings)


def _is_bookkeeping(name: bytes) -> bool:
    """Whether this file changes with everyday commands, and holds no history of its own."""
    own = name.removeprefix(checkout_of(name))
    return is_log(name) or own in (b"index", b"ORIG_HEAD", b"FETCH_HEAD", b"COMMIT_EDITMSG")


class _Draft:
    """The files of a git folder, while one record is taken out of them."""

    def __init__(self, current: Contents, record: Record, displaced: list[tuple[bytes, bytes]]) -> None:
        self.current, self.record, self.displaced = current, record, displaced
        self.old, self.new = record.old, record.new
        self.files = dict(current.files)

    def restore_all(self) -> None:
        self.files = dict(self.old.files)
        if not self.old.is_folder:
            return
        for name, value in self.current.refs.items():
            if name == STASH or value == self.old.refs.get(name) or not self._is_later(name):
                continue
            if is_head(name) or name in self.old.refs or self.old.clashes(name):
                self._displace(name)
            else:
                self._set_refs({name: value})
        self._restore_stash()

    def restore_parts(self, git: Plumbing) -> None:
        if not self.current.is_folder:
            raise NotCovered("the repository has been deleted since")
        self._restore_refs()
        self._restore_stash()
        self._restore_settings()
        moved = Contents(dict(self.files))
        for name, lines in losses.removed_log_lines(self.old, self.new).items():
            if _ref_of_log(name) in moved.refs:
                present = self.current.data(name)
                known = set(present.split(b"\n"))
                _put(
                    self.files, name, b"".join(line + b"\n" for line in lines if line not in known) + present
                )
        for name in self.record.refs:
            if not is_head(name):
                self._log_move(name, moved)
        for checkout in self.record.checkouts:
            if checkout + b"HEAD" in moved.refs:
                self._log_move(checkout + b"HEAD", moved)
                self._restore_checkout(git, checkout, moved.resolve(checkout + b"HEAD"))

    def _is_later(self, name: bytes) -> bool:
        """Whether a ref's present value may be someone else's doing."""
        return self.record.uncertain or self.current.refs.get(name) != self.new.refs.get(name)

    def _displace(self, name: bytes) -> None:
        if is_id(self.current.refs.get(name, b"")):
            self.displaced.append((name, self.current.refs[name]))

    def _restore_refs(self) -> None:
        wanted: dict[bytes, bytes] = {}
        going_back = set(self.record.refs)
        for name in self.record.refs:
            present, value = self.current.refs.get(name, b""), self.old.refs.get(name, b"")
            if present == value:
                continue
            if is_head(name) and present.startswith(b"ref: ") and present != self.new.refs.get(name):
                continue  # The user has switched to another branch since.
            if self._is_later(name):
                self._displace(name)
            wanted[name] = value
            if value and not present:
                for other in self.current.clashes(name) - going_back:
                    self._displace(other)
                    wanted[other] = b""
        for head in filter(is_head, self.current.refs):
            branch = wanted.get(head, self.current.refs[head]).removeprefix(b"ref: ")
            if wanted.get(branch) == b"" and self.old.refs.get(head) != b"ref: " + branch:
                if branch in going_back:
                    del wanted[branch]
                    continue
                raise Conflict(f"the {ref_label(branch)} is in the way, and is checked out")
        self._set_refs(wanted)

    def _set_refs(self, wanted: dict[bytes, bytes]) -> None:
        """b"" deletes a ref."""
        deleted = {name for name, value in wanted.items() if not value}
        for name in deleted:
            self.files.pop(name, None)
            self.files.pop(b"logs/" + name, None)
        if deleted and b"packed-refs" in self.files:
            _put(self.files, b"packed-refs", _without_refs(self.files[b"packed-refs"].data, deleted))
        for name in wanted.keys() - deleted:
            _put(self.files, name, wanted[name] + b"\n")

    def _restore_stash(self) -> None:
        old, current = self.old.stash(), self.current.stash()
        dropped = losses.dropped_stashes(self.old, self.new)
        if self.record.whole:
            dropped |= old.keys()
        added = set[bytes]()
        if self.record.by_undo or (self.record.whole and not self.record.uncertain):
            added = losses.dropped_stashes(self.new, self.old)
        if not (dropped or added or self.record.whole):
            return
        entries = {commit: line for commit, line in old.items() if commit in dropped or commit in current}
        entries |= {commit: line for commit, line in current.items() if commit not in added}
        top = self.current.refs.get(STASH)
        if top and top not in current and top not in (*entries, *added, self.old.refs.get(STASH)):
            entries[top] = _log_text(b"stash")  # Its reflog has expired.
        if entries == old:
            if Contents(dict(self.files)).refs.get(STASH) != self.old.refs.get(STASH):
                self._set_refs({STASH: self.old.refs.get(STASH, b"")})
            if STASH_LOG in self.old.files:
                _put(self.files, STASH_LOG, self.old.data(STASH_LOG))
            return
        entries = dict.fromkeys(dropped - entries.keys() - added, _log_text(b"stash")) | entries
        log, previous = b"", b""
        for commit, line in entries.items():
            log += b"%b %b %b\n" % (previous or b"0" * len(commit), commit, line)
            previous = commit
        _put(self.files, STASH_LOG, log)
        self._set_refs({STASH: previous})

    def _restore_settings(self) -> None:
        """The config, which holds a deleted branch's upstream, and whatever else went with the history."""
        for name in sorted(self.old.files.keys() | self.new.files.keys()):
            before, after, present = (side.files.get(name) for side in (self.old, self.new, self.current))
            if before == after or not self._is_setting(name):
                continue
            if present == after:
                self._copy_old(name)
            elif before and after and present:
                merged = merge(after.data, present.data, before.data)
                self.files[name] = present if merged is None else File(present.mode, merged)

    def _is_setting(self, name: bytes) -> bool:
        checkout = checkout_of(name)
        if checkout and checkout not in self.record.checkouts:
            return False
        if name.startswith((b"refs/", b"objects/", b"packed-refs")) or is_head(name) or is_log(name):
            return False
        if name.startswith(b"sharedindex."):  # A part of the index. Git removes those that are out of use.
            return name in self.old.files
        return name != checkout + b"index" and not losses.is_operation_state(name)

    def _copy_old(self, name: bytes) -> None:
        if name in self.old.files:
            self.files[name] = self.old.files[name]
        else:
            self.files.pop(name, None)

    def _log_move(self, name: bytes, moved: Contents) -> None:
        """A line in the reflog, so that git's own way back works too."""
        log = log_of(name)
        before, after = self.current.resolve(name), moved.resolve(name)
        if before and after and before != after and log in self.files:
            line = b"%b %b %b\n" % (before, after, _log_text(b"weebill: undo or redo"))
            _put(self.files, log, self.files[log].data + line)

    def _restore_checkout(self, git: Plumbing, checkout: bytes, commit: bytes) -> None:
        """Make the index agree with `commit`, where its HEAD will be. What was staged since stays staged."""
        head, index = checkout + b"HEAD", checkout + b"index"
        present = self.current.data(index)
        if commit == self.old.resolve(head):
            for name in filter(losses.is_operation_state, self.old.files.keys() | self.current.files.keys()):
                if checkout_of(name) == checkout and self.old.files.get(name) != self.new.files.get(name):
                    self._copy_old(name)
            wanted, base = self.old.data(index), self.new.data(index)
            if wanted == base and commit == self.current.resolve(head):
                return
            self._copy_old(index)
        elif commit != self.current.resolve(head):
            wanted, base = git.index_of(commit), git.index_of(self.current.resolve(head))
            _put(self.files, index, wanted)
        else:
            return
        if present != base:
            with suppress(GitFailed):
                before, after = git.entries(base), git.entries(present)
                paths = [path for path in before.keys() | after.keys() if before.get(path) != after.get(path)]
                if paths:
                    changes = {path: after.get(path, []) for path in sorted(paths)}
                    _put(self.files, index, git.updated(wanted, changes, 64 if self.old.uses_sha256 else 40))


def _put(files: dict[bytes, File], name: bytes, data: bytes) -> None:
    """A new file gets the mode of the repository's HEAD, which a shared repository has set."""
    like = files.get(name)
    if not like or not stat.S_ISREG(like.mode):
        like = files.get(b"HEAD", File(stat.S_IFREG | 0o644))
    files[name] = File(like.mode, data)


def _ref_of_log(name: bytes) -> bytes:
    checkout = checkout_of(name)
    return checkout + name.removeprefix(checkout + b"logs/")


def _log_text(message: bytes) -> bytes:
    return b"Weebill <weebill@localhost> %d +0000\t%b" % (time.time(), message)


def _without_refs(packed: bytes, names: set[bytes]) -> bytes:
    lines, dropping = [], False
    for line in packed.splitlines(keepends=True):
        if not line.startswith(b"^"):  # Such a line belongs to the tag above it.
            dropping = line.strip().partition(b" ")[2] in names
        if not dropping:
            lines.append(line)
    return b"".join(lines)
