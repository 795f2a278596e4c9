"""One run's sandbox."""

import asyncio
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from weebill.config.settings import Settings
from weebill.core.effects import Effect, RunsCommand
from weebill.core.errors import ToolError
from weebill.core.events import Option, Question
from weebill.core.messages import ToolResult
from weebill.core.verdict import Grant
from weebill.features.safety.sandbox import offer
from weebill.features.safety.sandbox.auto import AutoMode
from weebill.features.safety.sandbox.backend import Backend, Confinement, SandboxUnavailable
from weebill.features.safety.sandbox.config import SandboxConfig
from weebill.features.safety.sandbox.credentials import ALLOW_READ, Credentials
from weebill.features.safety.sandbox.hints import Hints
from weebill.features.safety.sandbox.paths import SandboxPaths
from weebill.features.safety.sandbox.patterns import PatternExpander
from weebill.features.safety.sandbox.watch import ProtectedFileWatch
from weebill.host import Check, Host
from weebill.workspace.context import Context
from weebill.workspace.launch import Launch

if TYPE_CHECKING:
    from weebill.features.safety.sandbox.network.network import Network


class Sandbox:
    """Starts the back end on first use, and confines commands at their launch."""

    def __init__(self, host: Host, config: SandboxConfig) -> None:
        self.host = host
        self.config = config
        self.expander = PatternExpander()
        self.backend: Backend | None = None
        self.network: Network | None = None  # Made once commands use the proxy.
        self._start_task: asyncio.Task[SandboxUnavailable | None] | None = None
        self._warned = False
        self._offered_auto = False  # Whether a question has offered auto mode in this run.
        self._auto: AutoMode | None = None
        self._launched: WeakKeyDictionary[Context, tuple[Confinement, Path]] = WeakKeyDictionary()

    @cached_property
    def credentials(self) -> Credentials:
        return Credentials(self.host.settings, self.config.allow_read, self.config.allow_env)

    async def auto(self) -> AutoMode | None:
        """None unless the mode is auto and the sandbox works."""
        if not self.config.auto or await self.problem():
            return None
        assert self.backend
        self._auto = self._auto or AutoMode(self.host, self.config, self.backend, self.credentials)
        return self._auto

    async def problem(self, again: bool = False) -> SandboxUnavailable | None:
        """Why it cannot start, if so. That is tried once, unless asked `again`."""
        if not self._start_task or (again and self._start_task.done() and self._start_task.result()):
            self._start_task = asyncio.create_task(self._start())
        return await asyncio.shield(self._start_task)

    async def _start(self) -> SandboxUnavailable | None:
        try:
            self.backend = _create_backend(self.host.settings)
            await self.backend.start()
        except SandboxUnavailable as problem:
            if self.backend:
                await self.backend.close()
            return problem
        if network := self._network():
            await network.prepare()
        return None

    def _network(self) -> "Network | None":
        """The network, while the mode is one that has it."""
        if not (self.config.proxied and self.backend and self.backend.shares_loopback):
            return None
        if not self.network:
            from weebill.features.safety.sandbox.network.network import Network

            self.network = Network(self.host, self.config.hosts, self.backend.enter_network)
        return self.network

    async def close(self) -> None:
        if self._auto:
            await asyncio.to_thread(self._auto.close)
        if self._start_task and not await self._start_task and self.backend:
            if self.network:
                await self.network.close()
            await self.backend.close()

    @property
    def known_broken(self) -> bool:
        return bool(self._start_task and self._start_task.done() and self._start_task.result())

    async def warn_if_broken(self) -> None:
        if (problem := await self.problem()) and not self._warned:
            self._warned = True
            self.host.notice(f"There is no sandbox, so commands ask. {problem}", "warning")
            self.host.ui.refresh("sandbox")

    async def check(self) -> Check:
        if problem := await self.problem(again=True):
            return Check(
                "sandbox", "failed" if self.config.enabled else "warning", problem.cause, problem.fix
            )
        assert self.backend
        mode = "auto" if self.config.auto else self.config.mode
        return Check("sandbox", "ok", f"{self.backend.name} works; the mode is {mode}")

    def set_mode(self, mode: str) -> None:
        self.config.mode = mode
        self.host.ui.refresh("sandbox")

    # At the gate.

    async def offer(self, ctx: Context, effect: Effect) -> list[Grant]:
        """The answers that end the questions, for an effect that no rule has decided."""
        if self.config.auto or await self.problem():
            return []
        # A program's answers must keep their meaning, and a user who chose a sandbox mode stays with those.
        if not (self.host.interface.embedded or self.config.enabled or ctx.agent.policy.read_only):
            return offer.auto_mode(self.host, first=not self._offered_auto)
        if not isinstance(effect, RunsCommand):
            return []
        option = Option("b", "Sandbox commands from now on, and stop asking")
        return [Grant(option, lambda: self.set_mode("auto-allow"))]

    def note_question(self, question: Question) -> None:
        self._offered_auto |= offer.AUTO_SAVED in question.options

    def closed_credential(self, path: Path) -> str | None:
        if self.known_broken or not self.credentials.covers(path):
            return None
        return f"{path} holds credentials, which auto mode closes. The user can open it in {ALLOW_READ}."

    async def mark_writable(self, ctx: Context, path: Path) -> None:
        """In auto-allow, an edit need not ask about a file that a command could write unasked."""
        if not await self.problem() and SandboxPaths(ctx, self.config).may_write(path):
            ctx.sandbox_writable.add(path)

    # At the launch.

    async def confine(self, ctx: Context, launch: Launch) -> None:
        if ctx.sandbox == "outside":
            if auto := await self.auto():
                auto.let_out(launch)
            return
        if problem := await self.problem():
            raise ToolError(f"It was not run, since there is no sandbox. {problem}")
        read_only = ctx.sandbox == "read-only" or ctx.agent.policy.read_only
        ctx.sandbox = "read-only" if read_only else "inside"
        auto = await self.auto()
        if self.config.enabled_by and not (auto or read_only or self.host.bus.attended):
            # Nobody sees the status line, and a script may be older than that setting.
            self.host.warn_once(
                f"Commands run in the sandbox, as {self.host.rules.shown(self.config.enabled_by)} asks: they "
                "write only the workspace and reach only allowed hosts. `--sandbox disabled` turns it off."
            )
        users_env = dict(launch.env)

        def plan() -> tuple[SandboxPaths, Confinement]:
            paths = SandboxPaths(ctx, self.config)
            if auto and not read_only:
                auto.create_hooks_folders(paths)
            confinement = paths.confinement(self.expander, read_only)
            refused = ("commondir", "config.worktree") if auto else ("commondir",)
            launch.cleanups.append(ProtectedFileWatch(self.host, paths.last_protected, refused).report)
            if auto:
                auto.adjust(ctx, launch, confinement)
            return paths, confinement

        assert self.backend
        paths, confinement = await asyncio.to_thread(plan)
        if not read_only and (network := self._network()):
            await network.attach(ctx, launch, confinement, users_env)
        if auto and not read_only:
            auto.open_git_config(paths, launch, confinement)
        self._launched[ctx] = confinement, launch.cwd
        await asyncio.to_thread(self.backend.wrap, launch, confinement)

    # Afterwards.

    def hint(self, ctx: Context, result: ToolResult) -> str:
        """A line to add for the model, if the sandbox stopped something or the output looks as if it did."""
        lines = self.network.take_hints(ctx.agent) if self.network else []
        auto = self._auto if self.config.auto else None
        if ctx in self._launched:
            hints = Hints(ctx, self.config, *self._launched.pop(ctx), auto.credentials if auto else None)
            lines.append(
                hints.explain(result.text, result.status != "ok", "" if lines else self._network_limits())
            )
            if auto and hints.blocked:
                auto.blocked.append(hints.blocked)
        if auto:
            lines += auto.hints
            auto.hints.clear()
        text = " ".join(filter(None, lines))
        return f"\n({text})" if text else ""

    def _network_limits(self) -> str:
        if self.config.machine_network:
            return ""
        if self.config.proxied and self.network:
            return self.network.LIMITS
        return "it has no network, and cannot reach this machine's ports"

    def take_record(self) -> tuple[list[str], list[str], list[str]]:
        """Since the last time: the hosts that were reached, what was blocked, and what ran outside."""
        hosts = (self.network.reached, self.network.refused) if self.network else ({}, {})
        blocked, outside = (self._auto.blocked, self._auto.outside) if self._auto else ([], [])
        record = list(hosts[0]), [*hosts[1], *blocked], list(outside)
        for collected in (*hosts, blocked, outside):
            collected.clear()
        return record


def _create_backend(settings: Settings) -> Backend:
    if sys.platform == "darwin":
        from weebill.features.safety.sandbox.seatbelt import Seatbelt

        return Seatbelt(settings)
    if sys.platform != "linux":
        raise SandboxUnavailable(
            "There is a sandbox for Linux and macOS only.", "Run Weebill in a Linux container, or in WSL 2."
        )
    from weebill.features.safety.sandbox.bubblewrap import Bubblewrap

    return Bubblewrap(settings)
