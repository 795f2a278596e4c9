"""The journal's side of a tool call."""

import asyncio
import copy
import os
import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from weebill.core import gate
from weebill.core.effects import RunsCommand, WritesPath
from weebill.core.errors import WeebillError, explain
from weebill.core.events import MAIN, Level
from weebill.core.tool import FileChange
from weebill.core.verdict import Verdict
from weebill.features.safety.undo import lineage, names
from weebill.features.safety.undo.census import MAX_PATHS
from weebill.features.safety.undo.history import History
from weebill.features.safety.undo.ignore import can_be_rebuilt, in_repository_data
from weebill.features.safety.undo.journal import Journal
from weebill.features.safety.undo.settings import UndoSettings
from weebill.features.safety.undo.states import Step, StepKind, Targets, is_below
from weebill.features.safety.undo.store import NewerStore
from weebill.features.safety.undo.targets import CommandPaths
from weebill.host import Host
from weebill.system.storage import uninterrupted
from weebill.workspace.context import Context

T = TypeVar("T")
# A write through a new hard link raises no event for the file's first name.
_MAY_LINK = re.compile(r"\b(?:ln|link)\b")
_enclosing: ContextVar[int] = ContextVar("enclosing step", default=0)


class Recorder:
    """Opens and closes a step around each call. When the journal cannot record one, the user is asked."""

    def __init__(self, host: Host, settings: UndoSettings, root: str) -> None:
        # Sessions in one folder share its journal, and so its snapshot and its watcher.
        self._key = Journal, root
        if self._key not in host.shared:
            paths = copy.copy(host.paths)
            paths.workspace = Path(root)
            host.shared[self._key] = Journal(paths, settings, host.settings.child_env())
        self.host = host
        self.journal: Journal = host.shared[self._key]
        self._prepared: asyncio.Task[Exception | None] | None = None
        self._between: Step | None = None  # Open between calls, while a background command runs.
        self._steps: WeakKeyDictionary[Context, Step] = WeakKeyDictionary()  # Of the calls that are running.
        self._confirmed: WeakSet[Context] = WeakSet()  # These may go unrecorded.
        self._locks: WeakKeyDictionary[Context, asyncio.Lock] = WeakKeyDictionary()
        self._said: set[str] = set()
        self.journal.cover(self, host.agent.granted.roots)

    def prepare(self) -> asyncio.Task[Exception | None]:
        """Start the first snapshot, once."""
        self._prepared = self._prepared or asyncio.create_task(self._try(self.journal.prepare))
        return self._prepared

    async def _wait_for_snapshot(self) -> None:
        if not self.prepare().done() and not (await asyncio.wait([self.prepare()], timeout=2))[0]:
            self._say("Waiting for the first snapshot of the workspace, so that this can be undone.", "info")
            await asyncio.shield(self.prepare())
        self.journal.cover(self, self.host.agent.granted.roots)

    async def judge_command(self, ctx: Context, command: str) -> Verdict | None:
        """Ask before a command that names something which undo could not bring back."""
        paths = CommandPaths(command, ctx.cwd, self.host.paths.home)
        named = {path for path in paths.destroyed + paths.cleaned if os.path.lexists(path)}
        if not any(is_below(path, self.journal.roots) for path in named):
            return None
        await self._wait_for_snapshot()
        try:
            at_risk = await self.run(self._at_risk, paths, named)
        except (WeebillError, OSError):  # The call will meet this too, and ask then.
            return None
        if not at_risk:
            return None
        return Verdict("ask", f"Undo has no copy of {names.listed_paths(self.journal, at_risk)}.")

    def _at_risk(self, paths: CommandPaths, named: set[bytes]) -> list[bytes]:
        journal, destroyed, at_risk = self.journal, set(paths.destroyed), []
        for path, state in journal.without_copy(named):
            is_folder = os.path.isdir(path)
            in_repository = in_repository_data(path.removeprefix(journal.workspace))
            if in_repository and path not in journal.repositories.problems:
                continue
            if not is_folder and not os.path.isfile(path):  # A socket or a pipe holds nothing.
                continue
            # With nobody to ask, a question is a refusal, and a rebuild is not worth one.
            if (
                state.kind == "other"
                and not self.host.bus.attended
                and can_be_rebuilt(path, journal.workspace)
            ):
                continue
            cleaned = not in_repository and journal.snapshot.ignore.ignores(path, is_folder)
            if cleaned or is_below(path, destroyed):
                at_risk.append(path)
        return at_risk

    async def compare(self, ctx: Context, title: str, work: Callable[[], Awaitable[T]], is_call: bool) -> T:
        """Record what `work` changes. `is_call` is False for work beside a tool's own, such as a hook's."""
        await self._wait_for_snapshot()
        step = self._step(ctx, "command", title)
        step.inside, step.folder = _enclosing.get(), os.fsencode(ctx.root)
        if is_call:
            step.targets, self._steps[ctx] = self._targets(ctx), step
        try:
            ending, self._between = self._between, None
            await self._begin(ctx, is_call, self.journal.switch, ending, step)
            for gap in self.gaps():
                self._say(gap)
            token = _enclosing.set(step.id)
            try:
                return await work()
            finally:
                _enclosing.reset(token)
        finally:
            step.written = set(map(os.fsencode, ctx.written))
            ctx.written.clear()
            if step.id:
                between = None
                if self.host.workspace.commands and not self._between:
                    between = self._between = self._step(ctx, "background", "a background command")
                await self._try(self.journal.switch, step, between, bool(_MAY_LINK.search(title)))

    def _targets(self, ctx: Context) -> Targets:
        targets = Targets()
        for effect in ctx.effects:
            if isinstance(effect, WritesPath):
                targets.paths.add(os.fsencode(ctx.files.resolve(effect.path)))
            elif isinstance(effect, RunsCommand):
                named = CommandPaths(effect.command, ctx.cwd, self.host.paths.home).targets
                targets.paths |= named.paths
                targets.complete = named.complete and not ctx.tool.declares_effects
        return targets

    async def record(self, ctx: Context, change: FileChange, make: Callable[[], Awaitable[None]]) -> None:
        """Record one write, delete or rename. All those of one call become one step."""
        roots = self.host.agent.granted.roots
        paths = [change.path, change.source or change.path]
        if all(path.is_relative_to(ctx.root) and not any(map(path.is_relative_to, roots)) for path in paths):
            return await make()  # What a child does in a worktree counts when it is merged.
        if ctx.temp and all(ctx.temp.holds(path) and not ctx.files.inside(path) for path in paths):
            return await make()  # The sandbox's /tmp goes when the run ends.
        step, made = self._step(ctx, "write", ctx.call.name or change.action), False
        # A tool may write its files side by side, and the first of them opens the step.
        async with self._locks.setdefault(ctx, asyncio.Lock()):
            if ctx.running and ctx in self._steps:
                step.part_of = self._steps[ctx].id
            # Of a file that the call has changed already, the journal has the old content. So a call that
            # fails can always put its files back.
            changed = {path for earlier in ctx.changes for path in (earlier.path, earlier.source)}
            may_ask = ctx.running and not changed.issuperset(paths)
            await self._begin(ctx, may_ask, self.journal.before_change, step, change)
            try:
                await make()
                made = True
            finally:
                if step.id:
                    await self._try(self.journal.after_change, step, made)
                if ctx.running and step.id and not step.part_of:
                    self._steps[ctx] = step

    async def _begin(
        self, ctx: Context, may_ask: bool, function: Callable[..., object], *arguments: Any
    ) -> None:
        """Open a step with this function. If that cannot be done, the call goes on only with a yes."""
        store = self.journal.store
        if may_ask and store.disk_is_full():
            await self._confirm(ctx, f"The disk of the undo journal, {store.folder}, is full.")
        error = await self._try(function, *arguments, retry=True)
        if may_ask and error and not isinstance(error, NewerStore):
            await self._confirm(ctx, f"{explain(error).rstrip('.')}.")

    async def _confirm(self, ctx: Context, problem: str) -> None:
        if ctx not in self._confirmed:
            reason = f"{problem} This call could not be undone, so it asks even under auto-approve."
            await gate.confirm(ctx, Verdict("ask", reason, insist=True))
            self._confirmed.add(ctx)

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """A command's work on the journal. It is never cut short."""
        try:
            if self._between and not self.host.workspace.commands:
                ending, self._between = self._between, None
                await self._try(self.journal.switch, ending, None)
            return await uninterrupted(asyncio.to_thread(function, *arguments))
        finally:
            self._announce()

    async def history(self) -> History:
        await self.follow_session()
        return await self.run(History, self.journal)

    async def follow_session(self) -> None:
        """If the session last ran in another folder, bring its steps along."""
        session, here = self.host.agent.session, str(self.host.paths.workspace)
        if session.last_workspace != here and self.journal.paths.workspace == self.host.paths.workspace:
            await self.run(lineage.import_steps, self.journal, session, session.last_workspace)
            session.set("workspace", here)

    def unrecorded(self) -> list[str]:
        """Where commands' changes are not recorded at all."""
        wide = [root for root in self.host.agent.granted.roots if os.fsencode(root) not in self.journal.roots]
        why = [f"{root} is or holds the home folder" for root in wide if self.journal.too_wide(root)]
        if self.journal.snapshot.too_large:
            why.append(f"The workspace has over {MAX_PATHS:,} files outside ignored folders")
        return [f"{text}, so what commands change there cannot be undone. File edits can." for text in why]

    def gaps(self) -> list[str]:
        """Where commands' changes are not recorded, or not all of them."""
        gaps = self.unrecorded()
        for folder, problem in sorted(self.journal.repositories.problems.items()):
            name = names.label(self.journal, folder)
            gaps.append(f"Undo may not be able to bring back the git history in {name}: {problem}.")
        return gaps

    async def close(self) -> None:
        if self._between:
            await self._try(self.journal.switch, self._between, None)
        if is_last := self.journal.uncover(self):
            del self.host.shared[self._key]
            self.journal.snapshot.stopping = True
        if self._prepared:
            await self._prepared
        if is_last:
            await asyncio.to_thread(self.journal.close)

    def _step(self, ctx: Context, kind: StepKind, title: str) -> Step:
        main = ctx.agent.lineage[-1]
        turn = 0 if ctx.author in ("user", "mcp") else main.turn
        title = self.host.sessions.hide_keys(title).encode(errors="replace").decode()
        author = "agent" if ctx.author == MAIN else ctx.author
        return Step(kind, author, " ".join(title[:200].split()), main.session.id, turn, targets=Targets())

    async def _try(
        self, function: Callable[..., object], *arguments: Any, retry: bool = False
    ) -> Exception | None:
        """Report and return a failure. With `retry`, a damaged journal is begun anew for this call."""
        damaged = self.journal.store.set_aside
        try:
            await uninterrupted(asyncio.to_thread(function, *arguments))
        except (WeebillError, OSError) as error:
            if self.journal.store.set_aside != damaged:
                self.host.notice(str(error), "warning")
                return await self._try(function, *arguments) if retry else error
            if not self.journal.snapshot.stopping:
                self._say(f"{explain(error).rstrip('.')}. Until that is put right, changes cannot be undone.")
            return error
        self._announce()
        return None

    def _announce(self) -> None:
        journal = self.journal
        while journal.recovered:
            title = journal.recovered.pop().title
            self.host.notice(f"An earlier run ended during {title}. What it changed is now in the journal.")
        lost, journal.lost = journal.lost, []
        if lost:
            text = (
                f"Undo has no copy of {names.listed_paths(journal, lost)}, so this change cannot be undone."
            )
            self.host.notice(text, "warning")

    def _say(self, text: str, level: Level = "warning") -> None:
        if text not in self._said:
            self._said.add(text)
            self.host.notice(text, level)
