"""What auto mode adds to the sandbox: caches, hidden credentials, git's config, one /tmp and the way out."""

import asyncio
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from weebill.core.verdict import Verdict
from weebill.features.safety.sandbox import exclusions, git_config, git_obstacles, git_writers, notes, way_out
from weebill.features.safety.sandbox.backend import Backend, Confinement
from weebill.features.safety.sandbox.caches import Caches
from weebill.features.safety.sandbox.config import SandboxConfig
from weebill.features.safety.sandbox.credentials import Credentials
from weebill.features.safety.sandbox.hard_links import HardLinks
from weebill.features.safety.sandbox.paths import SandboxPaths
from weebill.features.safety.sandbox.places import find_trusted_program, within
from weebill.features.safety.sandbox.temp import TMP
from weebill.host import Host
from weebill.workspace.context import Context
from weebill.workspace.launch import Launch


class AutoMode:
    """One run's state of auto mode. It exists only once the back end works."""

    def __init__(self, host: Host, config: SandboxConfig, backend: Backend, credentials: Credentials) -> None:
        self.host = host
        self.config = config
        self.backend = backend
        self.credentials = credentials
        self.blocked: list[str] = []  # For the line at the end of the turn, as `outside` is.
        self.outside: list[str] = []
        self.hints: list[str] = []  # For the model, with its next result.
        self.hard_links = HardLinks(host)
        self._git = find_trusted_program("git", host.settings.env, host.paths.workspace)
        self._guard = git_config.ConfigGuard(self._git, backend.folder, self._config_refused)

    @cached_property
    def caches(self) -> Caches:
        return Caches(self.host.paths)

    def share_temp(self, ctx: Context) -> None:
        """Have the call's file tools see /tmp as its commands do, unless the user has opened the real one."""
        opened = [*ctx.agent.policy.roots, *self.config.allow_write]
        if not within(TMP, map(Path, opened)):
            ctx.temp = self.backend.temp

    def gap_in_undo(self) -> str:
        """A sentence, if undo would not see what commands do to the workspace."""
        return next(iter(self.host.journal.unrecorded()), "") if self.host.journal else ""

    def judge_way_out(self, ctx: Context, command: str, rerun: bool) -> Verdict | None:
        """The verdict on a command that would run outside the sandbox, or None if it stays inside."""
        excluded = exclusions.covers(self.config.excluded, ctx)
        why = "excluded_commands covers it." if excluded else ""
        if self.config.allow_unsandboxed:
            why = why or next(filter(None, map(way_out.need, exclusions.commands_of(ctx))), "")
        if not (why or (rerun and self.config.allow_unsandboxed)):
            return None
        if self._guard.remotes_changed and "push" in command:
            return Verdict(
                "ask", f"Run this outside the sandbox? {why} A command has changed git's remotes.", rerun
            )
        writable = SandboxPaths(ctx, self.config).writable()
        judge = way_out.WayOut(ctx, self.host.rules, self.credentials, writable, command)
        reason = why or "The model says that the sandbox blocks it."
        verdict = judge.verdict(reason, any_program=rerun or excluded, insist=rerun and not excluded)
        if any(other.decision == "ask" for other in ctx.call_verdicts + ctx.effect_verdicts):
            verdict.grants = []  # The rule would not spare the next question.
        return verdict

    async def judge_git_obstacles(self, ctx: Context, command: str) -> Verdict | None:
        """For a command that stays inside."""
        if "git" not in command:
            return None
        if not (
            file := await asyncio.to_thread(git_obstacles.obstacle, SandboxPaths(ctx, self.config), command)
        ):
            return None
        return Verdict(
            "deny",
            f"in the sandbox git would stop halfway, since it must change {file}. "
            f"Leave that out, as `git stash push -- PATHS` can, or {notes.next_step(self.config)}.",
        )

    def let_out(self, launch: Launch) -> None:
        """Prepare a command that was allowed to run outside."""
        self.outside.append(launch.command)
        self.backend.temp.take_out(launch)
        guard = self._guard
        guard.check()
        guard.running_outside += 1
        if "push" in launch.command:
            guard.remotes_changed = False

        def ended() -> None:
            guard.check()
            guard.running_outside -= 1
            self.hard_links.search_again()

        launch.cleanups.append(ended)

    def create_hooks_folders(self, paths: SandboxPaths) -> None:
        """Only what exists can be protected."""
        for repository in paths.repositories.values():
            with suppress(OSError):
                (repository / "hooks").mkdir(exist_ok=True)

    def adjust(self, ctx: Context, launch: Launch, confinement: Confinement) -> None:
        """Change a sandboxed command's confinement and environment. It is called in a thread."""
        backend = self.backend
        self.credentials.hide_variables(launch.env)
        self.credentials.hide_files(confinement, launch.env, backend.folder, backend.can_mount)
        if not confinement.isolated:
            self.caches.provide(launch, confinement, backend.can_mount)
            backend.temp.bring_in(
                launch.command, confinement, lambda path: not ctx.files.refusal(path, "read")
            )

    def open_git_config(self, paths: SandboxPaths, launch: Launch, confinement: Confinement) -> None:
        repositories = []
        if self._git and git_writers.may_write_config(launch.command, launch.cwd, self.host.paths.home):
            repositories = [*paths.repositories.values(), *(root / ".git" for root in paths.roots)]
            repositories = [folder for folder in repositories if within(folder, confinement.writable)]
        launch.cleanups.append(self._guard.started(repositories))
        if repositories:
            confinement.read_only = [
                path
                for path in confinement.read_only
                if not self._guard.watches(path) or paths.ctx.files.refusal(path, "write")
            ]

    def _config_refused(self, file: Path, what: str) -> None:
        shown = self.host.context().files.shown(file)
        text = f"{shown} got {what} during a sandboxed command. Git could run a program by that"
        self.host.notice(f"{text}, so it was set aside as {file.name}.refused.", "warning")
        self.hints.append(f"The sandbox took back a change to {shown}: {what}.")
        self.blocked.append("a change to git's config")

    def close(self) -> None:
        if "caches" in vars(self):
            self.caches.remove_unused()
