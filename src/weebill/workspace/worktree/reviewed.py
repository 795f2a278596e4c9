"""A worktree that stays until the user has looked at its changes, and chosen what becomes of them."""

import asyncio
import os
import stat

import msgspec

from weebill.core.errors import WeebillError
from weebill.core.views import Diff, Plain, View
from weebill.formats import diffs, text_file
from weebill.workspace.worktree.snapshots import Snapshot, content
from weebill.workspace.worktree.worktree import Worktree, listed

MAX_DIFF_BYTES = 2_000_000  # Of one file.
MAX_REVIEW_BYTES = 20_000_000  # Of all. Further files are only named.


class ReviewedWorktree(Worktree):
    """Its `branch` only holds its work while conflicts are being resolved."""

    async def open(self) -> None:
        """Make it, or take it up as it was left. One with no work in it follows the workspace."""
        await self.clear_remains()
        if self.folder.exists():
            await self.reopen()
            if self._origin.files.differences((await self._snapshot_worktree())[0]):
                return
        await self.enter(from_branch=False)

    async def review(self) -> tuple[list[View], list[str], list[str]]:
        """Its changes, the files that conflict with the workspace, and the work that no merge takes."""
        base, (theirs, left) = self._origin.files, await self._snapshot_worktree()
        if not (changed := base.changed_files(theirs)):
            return [], [], _readable_names(left)
        _, conflicts = await self._store.merge(base, await self._snapshot_workspace(theirs), theirs)
        conflicts += await asyncio.to_thread(self._marked, changed)
        old, new = await self._texts(base, changed), await self._texts(theirs, changed)

        def describe() -> list[View]:
            return [view for name in changed for view in _views(name, base, theirs, old[name], new[name])]

        return (
            await asyncio.to_thread(describe),
            _readable_names(sorted(set(conflicts))),
            _readable_names(left),
        )

    async def _texts(self, snapshot: Snapshot, names: list[str]) -> dict[str, str | None]:
        """None for a file that is binary or too large, and "" for one that is not there."""
        folder = await self._store.export(snapshot, names)

        def read() -> dict[str, str | None]:
            texts: dict[str, str | None] = {}
            room = MAX_REVIEW_BYTES
            for name in names:
                texts[name] = None if snapshot.blob(name) else ""
                if snapshot.blob(name) and (size := (folder / name).lstat().st_size) <= min(
                    room, MAX_DIFF_BYTES
                ):
                    room -= size
                    decoded = text_file.decode(content(folder / name))
                    texts[name] = decoded.text if decoded else None
            return texts

        return await asyncio.to_thread(read)

    async def merge(self, title: str) -> tuple[str, str]:
        """A commit of the changes, if any, and what to report. If it cannot be merged, nothing changes."""
        theirs, left = await self._snapshot_worktree()
        changed = self._origin.files.changed_files(theirs)
        problem = await self._reason_not_to_merge(changed)
        if not problem and self._origin.files.differences(theirs):
            problem = await self.ctx.changing(title, lambda: self._apply(theirs))
        if problem:
            raise WeebillError(f"Not merged: {problem}. The workspace and the worktree are as they were.")
        commit, done = "", "It changed no file."
        if changed:
            commit = await self._commit(theirs, title)
            done = f"Merged into the workspace, uncommitted: {listed(changed)}."
        # If the folder stays, a later merge must not bring the same changes again.
        self._set_origin(msgspec.structs.replace(self._origin, files=theirs))
        return commit, await self._end(done, theirs, left)

    async def take_back(self, commit: str) -> None:
        """Bring in the changes that `merge` committed, unless git has cleaned them up since."""
        if await self._git.resolve(f"{commit}^{{commit}}"):
            await self._git.run("update-ref", f"refs/heads/{self.branch}", commit)
            present, _ = await self._snapshot_worktree()
            base, theirs = await self._store.of_commit(f"{commit}^"), await self._store.of_commit(commit)
            await self._bring_in(present, base, present, theirs)

    async def _commit(self, theirs: Snapshot, title: str) -> str:
        await self._save_on_branch(theirs, title)
        return await self._git.run("rev-parse", "--short=12", self.branch)

    async def keep(self, title: str, branch: str) -> str:
        """Commit its changes on a new branch, whose name starts with `branch`."""
        theirs, left = await self._snapshot_worktree()
        if not (changed := self._origin.files.changed_files(theirs)):
            return await self._end("It changed no file, so there is no branch.", theirs, left)
        free, number = branch, 1
        while await self._git.resolve(f"refs/heads/{free}"):
            number += 1
            free = f"{branch}-{number}"
        left += await self._save_on_branch(theirs, title)
        await self._git.run("update-ref", "--create-reflog", f"refs/heads/{free}", self.branch, "")
        done = f"The changes to {listed(changed)} are the last commit of the branch {free}."
        return await self._end(done, theirs, left)

    async def discard(self, title: str) -> str:
        theirs, _ = await self._snapshot_worktree()
        done = "Discarded the worktree."
        if self._origin.files.changed_files(theirs):
            commit = await self._commit(theirs, title)
            done += f" Until git next cleans up, its changes are in the commit {commit}."
        return await self._end(done, theirs, [])

    async def _end(self, done: str, theirs: Snapshot, left: list[str]) -> str:
        blobs = {entry.blob for entry in theirs.entries.values()}
        report = [done, *await self._commits().rescue(self._origin.checked_out, self._origin.refs, blobs)]
        await self._git.run("update-ref", "-d", f"refs/heads/{self.branch}")
        if left:
            report.append(f"The folder {self.folder} stays, because only it holds {listed(left)}.")
        else:
            await self._remove()
        return " ".join(report)


def _views(name: str, base: Snapshot, theirs: Snapshot, old: str | None, new: str | None) -> list[View]:
    [path] = _readable_names([name])
    patch = diffs.unified(old, new) if old is not None and new is not None else ""
    views: list[View] = [Diff(path, patch)] if patch else []
    if not theirs.blob(name):
        return views or [Plain(f"{path}: deleted")]
    mode = theirs.entries[name].mode
    if not base.blob(name):
        link = [Plain(f"{path}: a new link")] if stat.S_ISLNK(mode) else []
        return views + link or [Plain(f"{path}: added, with no text to show")]
    if not patch and base.blob(name) != theirs.blob(name):
        views.append(Plain(f"{path}: changed, with no lines to show"))
    if base.entries[name].mode != mode:
        views.append(Plain(f"{path}: {stat.filemode(base.entries[name].mode)} to {stat.filemode(mode)}"))
    return views


def _readable_names(names: list[str]) -> list[str]:
    return [os.fsencode(name).decode(errors="replace") for name in names]
