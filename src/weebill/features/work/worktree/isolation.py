"""Which folder a session works in: its worktree, or between two of them, the workspace."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from weebill.config.project import project_root
from weebill.core.agent import Agent
from weebill.core.effects import Effect
from weebill.core.errors import ConfigError, WeebillError
from weebill.core.tool import FileChange
from weebill.core.verdict import Verdict
from weebill.host import Host
from weebill.host.worktree import Review, WorktreeState
from weebill.system.storage import try_lock, uninterrupted
from weebill.workspace.context import Context

if TYPE_CHECKING:
    from weebill.workspace.worktree.reviewed import ReviewedWorktree

STATE = "worktree"
_NOTE = (
    "Your workspace is a git worktree: a copy of the project, without its ignored files. Stay in it. "
    "The user reviews your changes and merges them, so there is no need to commit."
)


class Isolation:
    """Implements SessionWorktree. Settings, trust and stored sessions stay those of the workspace."""

    def __init__(self, host: Host, name: str) -> None:
        self._host, self.name = host, name
        self.state: WorktreeState = "closed"
        self._worktree: ReviewedWorktree | None = None  # While it is open.
        self._unlock: Callable[[], None] | None = None
        self._in_use = asyncio.Lock()
        self._is_first_session = True
        if name:
            self._check()

    def _check(self) -> None:
        paths = self._host.paths
        if not re.fullmatch(r"\w[\w-]{0,59}(\.\d+)*", self.name, re.ASCII):
            raise ConfigError(
                f"{self.name[:80]!r} cannot name a worktree. Use up to 60 letters, digits, - and _."
            )
        if not (project_root(paths.workspace, paths.home) / ".git").exists():
            raise ConfigError(f"A worktree needs a git repository, and {paths.workspace} is in none.")

    @property
    def folder(self) -> Path:
        paths = self._host.paths
        return paths.private("worktrees").resolve() / f"{paths.workspace_key}-{self.name}"

    def existing(self) -> list[str]:
        """The names of this workspace's worktrees."""
        prefix = f"{self._host.paths.workspace_key}-"
        found = (self._host.paths.data / "worktrees").glob(f"{prefix}*/")
        return sorted(folder.name.removeprefix(prefix) for folder in found)

    async def enter(self) -> None:
        if self.name and not self._worktree:
            self._check()
            async with self._in_use, self._repository_lock():
                if not self._worktree:
                    await uninterrupted(self._open())

    async def _open(self) -> None:
        from weebill.workspace.worktree.reviewed import ReviewedWorktree

        host, folder = self._host, self.folder
        self._unlock = self._unlock or try_lock(host.paths.private("locks") / folder.name)
        if not self._unlock:
            raise WeebillError(f"The worktree {self.name} is in use by another session. Close it first.")
        worktree = ReviewedWorktree(host.context("merge"), folder, f"weebill/unmerged-{folder.name}")
        await worktree.locate()
        await worktree.open()
        if await self._is_merge_undone():
            await worktree.take_back(self._last_merge.read_text().strip())
            host.notice(f"The last merge of {self.name} was undone, so its work is back in the worktree.")
        self._last_merge.unlink(missing_ok=True)
        self._worktree = worktree
        self._work_in(worktree.root, "open")

    @property
    def merge_title(self) -> str:
        """As the undo journal has it."""
        return f"merge of {self.name}"

    @property
    def _last_merge(self) -> Path:
        """A file that names the commit of a merge, until the next worktree of this name is made."""
        return self.folder.with_name(f"{self.folder.name}.merged")

    async def _is_merge_undone(self) -> bool:
        if not self._host.journal or not self._last_merge.exists():
            return False
        merges = [entry for entry in await self._host.journal.entries() if entry.by == self.merge_title]
        return bool(merges) and all(e.status == "undone" for e in merges if e.step == merges[0].step)

    async def follow_undo(self) -> None:
        """Between worktrees, keep `state` true to whether the last merge stands."""
        if self.name and self.state != "open" and self._last_merge.exists():
            state: WorktreeState = "undone" if await self._is_merge_undone() else "merged"
            if not self._worktree:
                self.state = state
                self._host.ui.refresh("worktree")

    def _work_in(self, root: Path, state: WorktreeState) -> None:
        self.state = state
        self._host.grant(roots=(str(root), *self._host.agent.granted.roots[1:]))
        self._host.ui.refresh("worktree")

    def _repository_lock(self) -> asyncio.Lock:
        lock: asyncio.Lock = self._host.shared.setdefault("repository lock", asyncio.Lock())
        return lock

    def _require_open(self) -> ReviewedWorktree:
        if not self._worktree:
            raise WeebillError("This session has no worktree now.")
        return self._worktree

    async def review(self) -> Review:
        async with self._in_use:
            worktree = self._require_open()
            return Review(str(worktree.folder), *await uninterrupted(worktree.review()))

    @asynccontextmanager
    async def from_workspace(self) -> AsyncIterator[ReviewedWorktree]:
        """Act on the worktree with the workspace's rules and undo. `leave` keeps the session out of it."""
        if self._host.status.workers():
            raise WeebillError("Agents are still working in the worktree. Wait for them, or stop them.")
        async with self._in_use, self._repository_lock():
            worktree, root = self._require_open(), Path(self._host.agent.granted.roots[0])
            await self._host.workspace.end_commands(self._host.agent)  # They could still change files.
            self._work_in(self._host.paths.workspace, "open")
            try:
                yield worktree
            finally:
                if self._worktree:
                    self._work_in(root, "open")

    def leave(self, merged_commit: str = "") -> None:
        self._worktree = None
        if merged_commit:
            self._last_merge.write_text(merged_commit)
        self._work_in(self._host.paths.workspace, "merged" if merged_commit else "closed")

    def _release(self) -> None:
        if self._unlock:
            self._unlock()
        self._unlock = None

    async def follow_session(self, reason: str) -> None:
        """A resumed session goes back to its worktree. /clear and /fork stay where they are."""
        host, name = self._host, self.name
        if reason == "resume" and not (self._is_first_session and name):
            name = str(host.agent.session.state.get(STATE) or "")
        self._is_first_session = False
        if name != self.name:
            self.leave()
            self._release()
            self.name = name
        if not name:
            return
        self._check()
        host.agent.session.set(STATE, name)
        if reason != "resume" or name in self.existing():
            await self.enter()
            if not host.interface.exits_when_done:
                host.notice(f"This session works in the worktree {name}. /worktree reviews and merges it.")
        await self.follow_undo()

    async def before_model(self, agent: Agent) -> None:
        await self.enter()
        if self._worktree and agent is self._host.agent:
            agent.tell("worktree", _NOTE)

    async def keep_inside(self, ctx: Context, effect: Effect) -> Verdict | None:
        if not self._worktree:
            return None
        from weebill.workspace.worktree import guard

        # Its sub-agents' worktrees are beside its own.
        return guard.judge(ctx, effect, self._host.paths.workspace, self._worktree.folder.parent)

    async def note_written(
        self, ctx: Context, make: Callable[[FileChange], Awaitable[None]], change: FileChange
    ) -> None:
        if self._worktree and change.path.is_relative_to(self._worktree.folder):
            self._worktree.note_written([change.path])
        await make(change)

    async def close(self) -> None:
        if self._worktree and self._host.interface.exits_when_done:
            self._host.notice(
                f"The work is in the worktree {self._worktree.folder}\n"
                f"To review and merge it, run `weebill --worktree {self.name}`, then /worktree."
            )
        self._release()
