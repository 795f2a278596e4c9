"""A session in its own git worktree. Its work reaches the workspace only when the user merges it."""

from __future__ import annotations

from weebill.config.settings import Section
from weebill.core.events import Event, FilesRestored
from weebill.core.views import Span
from weebill.features.work.worktree.isolation import Isolation
from weebill.host import Flag, Host, Invocation, Reply
from weebill.stages import BeforeModel, Gate, Intercept, SessionStart, UserInput

FLAGS = [Flag("--worktree", "worktree", "work in a git worktree of this name, until you merge it", "NAME")]


class WorktreeSettings(Section):
    worktree: str = ""  # The name of a git worktree to work in, apart from the workspace.


def setup(host: Host) -> None:
    host.worktree = isolation = Isolation(host, host.settings.read(WorktreeSettings).worktree)

    @host.command(
        "worktree",
        "Review this session's worktree, and merge, keep or discard it",
        hint="[diff | merge | keep | discard [--yes] | resolve]",
        choices=("diff", "merge", "keep", "discard", "resolve"),
    )
    async def worktree(invocation: Invocation) -> Reply | str:
        from weebill.features.work.worktree import command

        return await command.run(host, isolation, invocation)

    async def enter(*_: object) -> None:
        await isolation.enter()

    def on_event(event: Event) -> None:
        if isinstance(event, FilesRestored) and isolation.name:
            host.background(isolation.follow_undo())

    host.bus.subscribe(on_event)
    # After a merge, any way of going on makes a fresh worktree.
    host.hooks.intercept.add(enter, Intercept.WORKTREE)
    host.hooks.user_input.add(enter, UserInput.WORKTREE)
    host.hooks.before_model.add(isolation.before_model, BeforeModel.WORKTREE)
    host.hooks.session_start.add(isolation.follow_session, SessionStart.WORKTREE)
    host.hooks.effect_gate.add(isolation.keep_inside, Gate.CONFINE)
    host.workspace.around_file_change.add(isolation.note_written)
    host.on_close.add(isolation.close)
    host.ui.segments["worktree"] = lambda: (
        [Span(f"worktree {isolation.name}", "accent")] if isolation.name else []
    )
