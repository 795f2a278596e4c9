"""A shell command as it is about to start, which features may still change."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field

from weebill.workspace.user_wait import UserWait

if TYPE_CHECKING:
    from weebill.system.process import Process


class Launch(Struct):
    """A shell command about to start."""

    command: str  # As it was written.
    argv: list[str]
    cwd: Path
    env: dict[str, str]
    pass_fds: list[int] = []
    cleanups: list[Callable[[], object]] = []  # Called once it and all that it started are gone.
    user_wait: UserWait = field(default_factory=UserWait)  # Its timeout stands still during this.
    prelude: str = ""  # Code that bash runs before the command, so inside any sandbox. Other shells do not.
    altered: bool = False  # It gets state from earlier commands that could change what its words mean.
    # Each gets the shell's reports, if the folder that it ended in carries over, and gives lines to add.
    on_reports: list[Callable[[dict[str, bytes]], list[str]]] = []
    notes: list[str] = []  # Lines to add to the result.
    # Given the final launch, it may have a shell that was started ahead, and waits for the command.
    take_spare: Callable[[Launch], Process | None] | None = None
