"""A worktree from its creation to its removal.

It starts as an exact copy of the workspace, uncommitted files included, and is merged into the workspace's
files. The user's index, HEAD and branches are never touched. Changes that are not merged go on a branch of
their own, and the folder is removed only when it holds nothing that is not somewhere else.
"""

import asyncio
import json
import os
import re
import shutil
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from weebill.core.errors import ToolError
from weebill.formats import wording
from weebill.system.storage import write_atomic
from weebill.workspace.context import Context
from weebill.workspace.worktree import leftovers, writing
from weebill.workspace.worktree.commits import WorkerCommits
from weebill.workspace.worktree.git import Git
from weebill.workspace.worktree.snapshots import SUBMODULE, Snapshot, SnapshotStore, content, with_parents

_OLDEST_GIT = (2, 38)  # For `merge-tree --write-tree`.
_USUAL_MODES = (0o644, 0o664, 0o755, 0o775, 0)  # Those that a checkout gives, and a link's.
_MARKER = re.compile(rb"^<{7} [0-9a-f]{40}", re.MULTILINE)  # Our merges label a side with its commit.
_INCOMPLETE, _REMOVED = "incomplete", "removed"  # Among our data on it, while it is being made or removed.


class _Origin(msgspec.Struct):
    """What a worktree's changes are measured against. It is stored, so it outlasts a kill."""

    files: Snapshot
    commit: str  # The same files as git would commit them.
    checked_out: str  # The commit that its HEAD began at.
    refs: list[str] = []  # The repository's refs and stash entries at that time.


class Worktree:
    """`ctx` is the main agent's. Call `locate` first, and use one at a time: they share the repository."""

    top: Path  # Of the user's checkout.
    _git_folder: Path
    _git: Git
    _store: SnapshotStore
    _origin: _Origin

    def __init__(self, ctx: Context, folder: Path, branch: str) -> None:
        self.ctx, self.folder, self.branch = ctx, folder, branch
        self.conflicts: list[str] = []  # Files that it began with in conflict.
        self.remark = ""  # For the worker, and for its report.
        self._private = folder.with_name(f".{folder.name}")  # Our own data on it.

    @property
    def root(self) -> Path:
        """The folder that stands for the workspace."""
        return self.folder / self.ctx.root.relative_to(self.top)

    @property
    def base(self) -> str:
        """The commit that it started from."""
        return self._origin.commit

    async def locate(self) -> None:
        env = self.ctx.workspace.settings.child_env()
        git = Git(self.ctx.root, env)
        try:
            version = await git.run("--version")
            found = await git.run("rev-parse", "--show-toplevel", "--absolute-git-dir")
        except (OSError, ToolError):
            raise ToolError(
                "A worktree needs git, and a workspace in a repository. Go without one."
            ) from None
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
            raise ToolError(f"A worktree needs git 2.38 or newer, not {version}. Go without one.")
        self.top, self._git_folder = (Path(os.path.realpath(line)) for line in found.split("\n"))
        self._git = Git(self.top, env)
        self._store = SnapshotStore(self._git, self._private / "snapshots", self.top)

    # Starting.

    async def enter(self, from_branch: bool) -> None:
        """Make it ready for a run. Earlier work, in its folder or on its branch, is merged with the
        workspace as it is now, with markers where it conflicts."""
        await self.clear_remains()
        if self.folder.exists():
            await self.reopen()
            await self._catch_up()
        else:
            await self._create()
            tip = await self._git.resolve(self.branch)
            if from_branch and tip:
                base, theirs = await self._store.of_commit(f"{tip}^"), await self._store.of_commit(tip)
                await self._bring_in(self._origin.files, base, self._origin.files, theirs)
        self.root.mkdir(parents=True, exist_ok=True)

    async def clear_remains(self) -> None:
        """Remove one that a kill left half made or half removed. Neither holds any work."""
        if any((self._private / name).exists() for name in (_INCOMPLETE, _REMOVED)):
            await self._remove()
        elif not self.folder.exists():
            await asyncio.to_thread(shutil.rmtree, self._private, ignore_errors=True)

    async def reopen(self, base: str = "") -> None:
        """Take up a folder that an earlier run left. `base` stands in for a lost record of its origin."""
        if (self._private / "origin.json").exists():
            stored = json.loads((self._private / "origin.json").read_bytes())
            self._origin = msgspec.convert(stored, _Origin)
        elif base:
            await self._create_private()
            refs = await self._commits().shared_refs()
            self._set_origin(_Origin(await self._store.of_commit(base), base, base, refs))
        else:
            raise ToolError(f"Its earlier files are still in {self.folder}. Start a new agent.")

    def note_written(self, paths: Iterable[Path]) -> None:
        """These files are merged even where git ignores them."""
        with open(self._private / "written", "ab") as file:
            file.writelines(os.fsencode(path.relative_to(self.folder).as_posix()) + b"\0" for path in paths)

    async def _create(self) -> None:
        try:
            await self._create_private()
            (self._private / _INCOMPLETE).touch()
            commit, names = await self._commit_workspace()
            # The reflog is how its commits are found later. --force is for a folder deleted by hand.
            add = ["-c", "core.logAllRefUpdates=true", "worktree", "add", "--quiet", "--force", "--detach"]
            await self._git.run(*add, "--no-checkout", str(self.folder), commit)
            await asyncio.to_thread(writing.copy, self.top, self.folder, names)
            await self._git.run("-C", str(self.folder), "reset", "--quiet", "--no-recurse-submodules")
            files = await self._store.take(self.folder, names)
            self._set_origin(_Origin(files, commit, commit, await self._commits().shared_refs()))
            (self._private / _INCOMPLETE).unlink()
        except (ToolError, OSError):
            await self._remove()
            raise

    async def _create_private(self) -> None:
        """Also clears away our data on worktrees that were removed by hand, or half removed by a kill."""
        for private in self.folder.parent.glob(".*"):
            with suppress(FileNotFoundError):
                # Another process may be creating a young one.
                is_old = private.stat().st_mtime < time.time() - 86400
                if private == self._private or (is_old and not private.with_name(private.name[1:]).exists()):
                    await asyncio.to_thread(shutil.rmtree, private, ignore_errors=True)
        self._private.mkdir(0o700, exist_ok=True)
        (self._private / "written").touch()
        await self._store.create()

    def _set_origin(self, origin: _Origin) -> None:
        self._origin = origin
        # Unlike msgspec, json can write a file name that is not UTF-8.
        write_atomic(self._private / "origin.json", json.dumps(msgspec.to_builtins(origin)).encode())

    async def _catch_up(self) -> None:
        """Bring what changed in the workspace into a folder that was kept."""
        origin, (theirs, _) = self._origin, await self._snapshot_worktree()
        if origin.files.changed_files(theirs):
            await self._save_on_branch(theirs, "Earlier work of this worker")
        commit, _ = await self._commit_workspace()
        ours = await self._snapshot_workspace(theirs)
        await self._bring_in(theirs, origin.files, ours, theirs)
        self._set_origin(_Origin(ours, commit, origin.checked_out, origin.refs))

    async def _bring_in(self, present: Snapshot, base: Snapshot, ours: Snapshot, theirs: Snapshot) -> None:
        """Write a merge into the worktree, which now holds `present`."""
        merged, self.conflicts = await self._store.merge(base, ours, theirs)
        if blocked := await asyncio.to_thread(writing.obstacles, self.folder, present, merged):
            raise ToolError(f"{listed(blocked)} in {self.folder} would be overwritten. Start a new agent.")
        self.note_written(self.folder / name for name in present.changed_files(merged))
        await self._write(self.folder, present, merged)
        if unmarked := sorted(set(self.conflicts) - set(self._marked(self.conflicts))):
            # In a binary or deleted file no markers hold the worker's side, so its commit must stay.
            spare = await self._commits().keep(self.branch)
            self.remark = f" Its earlier version of {listed(unmarked)} is on the branch {spare}."

    # Finishing.

    async def finish(self, title: str, merge: bool) -> tuple[str, bool]:
        """Merge or keep its changes. Gives what to report, and whether a branch keeps them."""
        theirs, left = await self._snapshot_worktree()
        changed = self._origin.files.changed_files(theirs)
        blobs = {entry.blob for entry in theirs.entries.values()}
        about_commits = await self._commits().rescue(self._origin.checked_out, self._origin.refs, blobs)
        problem = await self._reason_not_to_merge(changed) if merge else "it did not finish"
        if not problem and self._origin.files.differences(theirs):
            problem = await self.ctx.changing(f"merge of {title}", lambda: self._apply(theirs))
        report = []
        if changed and problem:
            left += await self._save_on_branch(theirs, title)
            report.append(f"Not merged: {problem}. The workspace is unchanged.")
            report.append(
                f"Its changes to {listed(changed)} are the last commit of the branch {self.branch}."
            )
        elif changed:
            await self._git.run("update-ref", "-d", f"refs/heads/{self.branch}")
            report.append(f"Merged into the workspace, uncommitted: {listed(changed)}.")
        report += about_commits
        if left:
            report.append(f"Not merged, and kept in its worktree {self.folder}: {listed(left)}.")
            if not problem:  # A later run must not merge the same changes again.
                self._set_origin(msgspec.structs.replace(self._origin, files=theirs))
        else:
            await self._remove()
        return " ".join(report) or "It changed no file.", bool(changed and problem)

    async def _reason_not_to_merge(self, changed: list[str]) -> str:
        if marked := await asyncio.to_thread(self._marked, changed):
            return f"conflict markers are left in {listed(marked)}"
        if await self._commits().has_left(self._origin.checked_out):
            # Its files then lack the user's own work, and the merge would take that for a deletion.
            return "it checked out a commit that does not build on the one it started from"
        return self._refusal(changed)

    def _refusal(self, names: list[str]) -> str:
        """A merge is a write by the main agent, and has no more rights than any other."""
        if self.ctx.agent.policy.read_only:
            return "the workspace is read-only now"
        for name in names:
            if not self.ctx.files.inside(self.top / os.path.dirname(name)):
                return f"{name} is outside the workspace"
            if reason := self.ctx.files.refusal(self.top / name, "write"):
                return reason.rstrip(".")
        return ""

    def _marked(self, names: list[str]) -> list[str]:
        """Those that have our conflict markers in the worktree, and not in the workspace."""

        def has_marker(file: Path) -> bool:
            return file.is_file() and bool(_MARKER.search(content(file)))

        return [name for name in names if has_marker(self.folder / name) and not has_marker(self.top / name)]

    async def _apply(self, theirs: Snapshot) -> str:
        """Change the workspace's files, all or none. Gives the reason if none."""
        ours = await self._snapshot_workspace(theirs)
        merged, conflicts = await self._store.merge(self._origin.files, ours, theirs)
        conflicts = conflicts or await asyncio.to_thread(writing.obstacles, self.top, ours, merged)
        if conflicts:
            return f"conflict in {listed(conflicts)}, which changed in the workspace meanwhile"
        names = ours.differences(merged)
        if reason := self._refusal(names):
            return reason
        self.ctx.written += (self.top / name for name in names)
        try:
            await self._write(self.top, ours, merged)
        except OSError as error:
            raise ToolError(f"the merge stopped part of the way ({error}); undo takes it back.") from None
        return ""

    async def _write(self, folder: Path, old: Snapshot, new: Snapshot) -> None:
        exported = await self._store.export(new, old.differences(new))
        await asyncio.to_thread(writing.write, folder, old, new, exported)

    async def _save_on_branch(self, theirs: Snapshot, title: str) -> list[str]:
        """Commit its changes as git usually would. Gives those that a commit does not hold exactly."""
        base = self._origin.files
        changed = base.changed_files(theirs)
        git = self._in_worktree()
        await git.run("read-tree", self.base)
        await git.run("update-index", "--force-remove", "-z", "--stdin", names=changed)
        await git.run(
            "update-index", "--add", "--replace", "-z", "--stdin", names=filter(theirs.blob, changed)
        )
        commit = await git.commit(await git.run("write-tree"), self.base, title)
        await git.run("update-ref", "--create-reflog", f"refs/heads/{self.branch}", commit)
        old, new = await self._store.of_commit(self.base), await self._store.of_commit(commit)

        def is_exact(name: str) -> bool:
            if (old.blob(name), new.blob(name)) != (base.blob(name), theirs.blob(name)):
                return False
            modes = [side.entries[name].mode for side in (base, theirs) if side.blob(name)]
            if not theirs.blob(name) or modes == [theirs.entries[name].mode] * 2:
                return True
            return all(stat.S_IMODE(mode) in _USUAL_MODES for mode in modes)

        return [f"the exact bytes or mode of {name}" for name in changed if not is_exact(name)]

    async def _remove(self) -> None:
        # Moved away first, so that what a kill leaves of it is never taken for the worker's deletions.
        if self.folder.exists():
            self.folder.rename(self._private / _REMOVED)
        await self._git.attempt("worktree", "remove", "--force", "--force", str(self.folder))
        await asyncio.to_thread(shutil.rmtree, self._private, ignore_errors=True)

    # Reading the two sides.

    async def _commit_workspace(self) -> tuple[str, list[str]]:
        """A commit of the workspace as it is now, and the names that a copy of it has."""
        index = self._scratch_index()
        if (self._git_folder / "index").exists():  # A copy of it spares git reading every file again.
            shutil.copy2(self._git_folder / "index", index)
        git = self._git.using(GIT_INDEX_FILE=index)
        # Code 1 means that something was left out, such as a nested repository with no commit yet.
        done = await git.attempt("add", "--all", "--ignore-errors")
        if done.code not in (0, 1):
            raise ToolError(f"git add failed: {done.err.strip()}")
        names = await git.listing("ls-files", "-z")
        readable = self._readable(names)
        await git.run("update-index", "--force-remove", "-z", "--stdin", names=set(names) - set(readable))
        tree, head = await git.run("write-tree"), await git.resolve("HEAD")
        if head and tree == await git.resolve(f"{head}^{{tree}}"):
            return head, readable
        return await git.commit(tree, head, "Uncommitted work"), readable

    def _readable(self, names: Iterable[str]) -> list[str]:
        """A file that is closed in the workspace must not be open in the copy."""
        if self.ctx.agent.policy.deny:
            names = [name for name in names if not self.ctx.files.refusal(self.top / name, "read")]
        paths = {name: os.path.join(self.top, name) for name in names}
        return [name for name, path in paths.items() if os.access(path, os.R_OK) or not os.path.exists(path)]

    async def _snapshot_workspace(self, theirs: Snapshot) -> Snapshot:
        found = await self._git.listing("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = {name.rstrip("/") for name in found} | self._origin.files.entries.keys()
        names |= {name for name, entry in theirs.entries.items() if not entry.blob}
        return await self._store.take(self.top, self._readable(names))

    async def _snapshot_worktree(self) -> tuple[Snapshot, list[str]]:
        """What can be merged, and the names of all other work. The worker's own index has no say in it."""
        submodules = {
            name: commit
            for name, (mode, commit) in (await self._git.tree(self.base)).items()
            if mode == SUBMODULE
        }
        unignored = await self._in_worktree().listing("ls-files", "-z", "--others", "--exclude-standard")
        written = os.fsdecode((self._private / "written").read_bytes()).split("\0")
        repositories = tuple(f"{name}/" for name in submodules)
        repositories += tuple(name for name in unignored if name.endswith("/"))
        names = {name for name in unignored + written if name and not name.startswith(repositories)}
        names |= self._origin.files.entries.keys()
        for name in await self._outside(with_parents(names) - submodules.keys()):
            names.update(await asyncio.to_thread(leftovers.empty_folders, self.folder, name))
        theirs = await self._store.take(self.folder, names)

        left = []
        modules = self._commits().git_folder / "modules"
        for name in await self._outside(theirs.entries.keys() - submodules.keys()):
            path = name.rstrip("/")
            if path in submodules and await leftovers.is_plain_checkout(
                self._git, self.folder / path, modules / path, submodules[path]
            ):
                continue
            is_ignored = not name.startswith(repositories)
            if await asyncio.to_thread(leftovers.holds_work, self.folder, name, is_ignored):
                left.append(name)
        for repository in leftovers.submodule_repositories(modules):
            if await leftovers.has_own_commits(self._git, repository):
                left.append(f"commits in the submodule {repository.relative_to(modules).as_posix()}")
        return theirs, left

    async def _outside(self, known: set[str]) -> list[str]:
        return await asyncio.to_thread(list, leftovers.paths_outside(self.folder, known))

    def _in_worktree(self) -> Git:
        """Git on the worktree's files, with an empty index.

        Its own `.git` file is the worker's to change, so git is never sent there for settings.
        """
        return self._git.using(self.folder, GIT_DIR=self._git_folder, GIT_INDEX_FILE=self._scratch_index())

    def _scratch_index(self) -> Path:
        for name in ("index", "index.lock"):  # A kill can leave the lock.
            (self._private / name).unlink(missing_ok=True)
        return self._private / "index"

    def _commits(self) -> WorkerCommits:
        return WorkerCommits(self._git, self.top, self.folder, self.branch)


def listed(names: list[str]) -> str:
    """File names for a message. They need not be UTF-8."""
    return os.fsencode(wording.listed(names, 20)).decode(errors="replace")
