"""What a sandboxed command may do, and the interface of a back end that enforces it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from weebill.core.errors import WeebillError
from weebill.workspace.launch import Launch

if TYPE_CHECKING:
    from weebill.features.safety.sandbox.temp import SharedTemp

PROBE_SECONDS = 20


class Confinement(Struct):
    """What one command may do. Paths are resolved, and exist. All that is not listed is read-only."""

    writable: list[Path] = []
    read_only: list[Path] = []  # Exceptions within the writable paths.
    hidden: list[Path] = []
    keep_readable: list[Path] = []  # Even where the machine's own folders are replaced.
    caches: dict[Path, Path] = {}  # Folders, and the writable ones that take their place. Needs `can_mount`.
    redacted: dict[Path, Path] = {}  # Files, and the read-only ones that take their place. Likewise.
    network: bool = False
    ports: list[int] = []  # Without `network`: the proxy's port and `host_ports`, all on loopback.
    isolated: bool = False  # It shares no temp files or loopback with commands that can write.


class SandboxUnavailable(WeebillError):
    """The sandbox cannot start on this machine: the cause, and what the user can do about it."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause} {fix}")
        self.cause, self.fix = cause, fix


class Backend(Protocol):
    """An operating system's way to confine a command."""

    name: str
    can_mount: bool  # Whether it can put one file or folder in the place of another.
    folder: Path  # For this run's files. Commands cannot write it. Set by `start`, as `temp` is.
    temp: SharedTemp
    enter_network: list[str]  # Runs a command in the commands' network namespace. Empty if there is none.

    @property
    def shares_loopback(self) -> bool:
        """Whether one command can reach a server that another started."""

    async def start(self) -> None:
        """Prove that it works here, or raise SandboxUnavailable."""

    def wrap(self, launch: Launch, confinement: Confinement) -> None:
        """Change the launch in place. It is called in a thread."""

    async def close(self) -> None: ...
