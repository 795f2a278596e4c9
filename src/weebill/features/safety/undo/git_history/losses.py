"""Telling history that was removed or rewritten from history that only grew, and recording the first."""

import re
from contextlib import suppress

from msgspec import Struct

from weebill.features.safety.undo.git_history.contents import (
    OBJECT_ID,
    STASH,
    STASH_LOG,
    Contents,
    checkout_of,
    is_head,
    is_id,
    is_log,
    join,
    log_of,
    object_files,
)
from weebill.features.safety.undo.git_history.objects import add_objects
from weebill.features.safety.undo.git_history.plumbing import GitFailed, Plumbing
from weebill.formats.wording import count, listed

MAX_PACK = 50_000_000  # Bytes. More than this is kept by links to all of the repository's object files.
MAX_NAMED = 4  # Refs in a summary.
_SCRATCH_REFS = (b"refs/bisect/", b"refs/rewritten/", b"refs/prefetch/")  # Git's own, for work in progress.
_REBASE_FOLDERS = (b"rebase-merge", b"rebase-apply")
_OPERATION = re.compile(rb"[A-Z_]+|(rebase-merge|rebase-apply|sequencer)(/.*)?", re.DOTALL)
_LOG_TIME = re.compile(rb"> (\d+) [+-]\d{4}")
_REF_KINDS = {b"refs/heads/": "branch ", b"refs/tags/": "tag ", b"refs/remotes/": "remote branch "}


class Record(Struct):
    """One change to a repository that can be taken back. It is stored."""

    old: Contents
    new: Contents
    refs: list[bytes] = []  # Those that go back. The others only gained commits, and stay.
    checkouts: list[bytes] = []  # Those of the workspace. Other work trees are not ours to change.
    whole: bool = False  # The git folder was deleted or replaced, so all of it goes back.
    by_undo: bool = False  # Made by an undo or a redo, so the stash entries that it added go too.
    uncertain: bool = False  # The user may have had a hand in it, so no commit of `new` may lose its name.
    lost_objects: bool = False  # Object files that its refs need were deleted.
    tips: list[bytes] = []  # Objects that must be there for it to go back.
    object_count: int = 0  # Of the files in its folder. -1 if they could not be kept.

    def began_after(self, moment: float) -> bool:
        """Whether the reflogs show that none of this had happened by then."""
        if self.whole or not self.refs or dropped_stashes(self.old, self.new):
            return False
        for name in self.refs:
            before, after = self.old.data(log_of(name)), self.new.data(log_of(name))
            first = _LOG_TIME.search(after.removeprefix(before))
            if not (after.startswith(before) and first and int(first[1]) > moment):
                return False
        return True

    @property
    def summary(self) -> str:
        if self.whole and not self.old.files:
            return "repository moved here"
        if self.whole:
            return "repository replaced" if self.new.files else "repository deleted"
        parts = []
        for name in self.refs:
            if name not in self.new.refs:
                parts.append(f"{ref_label(name)} deleted")
            elif name in self.old.refs and not is_head(name):
                parts.append(f"{ref_label(name)} rewritten")
        if dropped := dropped_stashes(self.old, self.new):
            parts.append(f"{stash_label(len(dropped))} dropped")
        if self.lost_objects:
            parts.append("objects deleted")
        return listed(parts, MAX_NAMED) or "checkout changed"


def ref_label(name: bytes) -> str:
    for prefix, kind in _REF_KINDS.items():
        if name.startswith(prefix):
            return kind + name.removeprefix(prefix).decode(errors="replace")
    return name.decode(errors="replace")


def stash_label(entries: int) -> str:
    return count(entries, "stash entry", "stash entries")


def is_operation_state(name: bytes) -> bool:
    """Whether this file says that a merge, rebase or the like is under way, or was."""
    return not is_head(name) and bool(_OPERATION.fullmatch(name.removeprefix(checkout_of(name))))


def dropped_stashes(old: Contents, new: Contents) -> set[bytes]:
    dropped = old.stash().keys() - new.stash().keys()
    top = old.refs.get(STASH)
    if top and top != new.refs.get(STASH) and top not in new.stash():  # Its reflog may have expired.
        dropped.add(top)
    return dropped


def removed_log_lines(old: Contents, new: Contents) -> dict[bytes, list[bytes]]:
    """By reflog. The stash's is not among them."""
    removed = {}
    for name in filter(is_log, old.files):
        if name != STASH_LOG and not new.data(name).startswith(old.data(name)):
            remaining = set(new.data(name).split(b"\n"))
            removed[name] = [line for line in old.data(name).split(b"\n") if line and line not in remaining]
    return removed


def may_have_lost(old: Contents, new: Contents) -> bool:
    """False for a change that needs no git to judge, such as `git add`."""
    return old.refs != new.refs or old.data(STASH_LOG) != new.data(STASH_LOG)


def find(git: Plumbing, old: Contents, new: Contents, checkouts: list[bytes], always: bool) -> Record | None:
    """The record of a change within one repository, if it lost history or `always`."""
    changed = {name for name in old.refs.keys() | new.refs.keys() if old.refs.get(name) != new.refs.get(name)}
    heads = sorted(changed & {checkout + b"HEAD" for checkout in checkouts})
    named = sorted(n for n in changed if not is_head(n) and n != STASH and not n.startswith(_SCRATCH_REFS))
    refs = [name for name in named if name in old.refs and not _only_grew(git, name, old, new)]
    if not (always or refs or dropped_stashes(old, new) or any(_head_lost(git, h, old, new) for h in heads)):
        return None
    deleted = {old.refs[name] for name in refs if name not in new.refs}
    renamed = [name for name in named if name not in old.refs and new.refs[name] in deleted]
    return Record(old, new, refs + renamed + heads, checkouts)


def _only_grew(git: Plumbing, name: bytes, old: Contents, new: Contents) -> bool:
    before, after = old.refs[name], new.refs.get(name, b"")
    if not after or name.startswith(b"refs/tags/"):
        return False
    if not (is_id(before) and is_id(after)):
        return not is_id(before)
    last_move = new.data(b"logs/" + name).rstrip().rpartition(b"\n")[2]
    if last_move.startswith(before + b" " + after) and last_move.endswith(b": fast-forward"):
        return True  # A fetch can move a thousand refs, and this spares a process for each.
    return git.is_reachable(before, [after])


def _head_lost(git: Plumbing, head: bytes, old: Contents, new: Contents) -> bool:
    """Whether a rebase began and has not ended, or commits were left behind by a detached HEAD."""
    for folder in _REBASE_FOLDERS:
        if checkout_of(head) + folder in new.files.keys() - old.files.keys():
            return True
    before = old.refs.get(head, b"")
    return is_id(before) and not git.is_reachable(before, new.tips())


def keep_objects(git: Plumbing, record: Record, mirror: bytes | None, folder: bytes) -> None:
    """Put into `folder` the objects that the old contents need and that git may now prune.

    `mirror` is None if there is no complete one.
    """
    if not record.old.is_folder:
        return
    packed = False
    if not record.whole and not record.lost_objects:
        with suppress(GitFailed):
            packed = _pack(git, record, folder)
    if not packed and mirror:
        add_objects(mirror, folder)
    record.object_count = len(object_files(folder)) if packed or mirror else -1


def _pack(git: Plumbing, record: Record, folder: bytes) -> bool:
    old, new = record.old, record.new
    needed = {old.refs[name] for name in record.refs if is_id(old.refs.get(name, b""))}
    needed |= dropped_stashes(old, new)
    lines = [line for removed in removed_log_lines(old, new).values() for line in removed]
    lines += set(old.data(STASH_LOG).split(b"\n")) - set(new.data(STASH_LOG).split(b"\n"))
    mentions = [b" ".join(line.split(b" ")[:2]) for line in lines]
    mentions += [old.data(name) for name in old.files if is_operation_state(name) and name != b"FETCH_HEAD"]
    record.tips = sorted(needed | git.existing(set(OBJECT_ID.findall(b" ".join(mentions)))))
    # Only local branches count as safe: a fetch can take away what a remote branch leads to.
    heads = git.existing({new.resolve(checkout + b"HEAD") for checkout in record.checkouts} - {b""})
    safe = [*git.existing(new.tips(b"refs/heads/")), *heads, *(head + b"^{tree}" for head in heads)]
    indexes = {old.data(checkout + b"index") for checkout in record.checkouts} or {b""}
    into = join(folder, b"objects/pack")
    return all(git.pack(record.tips, index, safe, into, MAX_PACK) for index in indexes)
