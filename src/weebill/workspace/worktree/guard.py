"""Keeping an agent that works in a worktree from writing to the files that it was copied from."""

from pathlib import Path

from weebill.core.effects import Effect, WritesPath
from weebill.core.verdict import Verdict
from weebill.workspace.context import Context


def judge(ctx: Context, effect: Effect, original: Path, allowed: Path) -> Verdict | None:
    """A prompt or an earlier turn may well name a file in `original`. `allowed` may lie inside that."""
    if isinstance(effect, WritesPath):
        path = ctx.files.resolve(effect.path)
        if path.is_relative_to(original) and not path.is_relative_to(allowed):
            own = path.relative_to(original).as_posix()
            return Verdict("deny", f"you work in a copy of the project. Use the relative path {own}.")
    return None
