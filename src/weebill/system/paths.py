"""Where settings and data live."""

import os
import re
import zlib
from collections.abc import Mapping
from pathlib import Path

from weebill.system.file_names import from_git_bash


def _absolute(folder: str | None) -> Path | None:
    """XDG has a relative path ignored. It would put the user's settings in a stranger's workspace."""
    return Path(folder) if folder and os.path.isabs(folder) else None


def folder_key(folder: Path) -> str:
    """A file name for what is stored about this resolved folder."""
    name = re.sub(r"[^\w.-]+", "_", folder.name, flags=re.ASCII)[:40]
    return f"{name}-{zlib.crc32(os.fsencode(folder)):08x}"


class Paths:
    """The workspace, the home folder, and the folders for Weebill's config and data."""

    def __init__(self, workspace: Path, env: Mapping[str, str]) -> None:
        self.workspace = Path(os.path.realpath(workspace))
        self.home = Path(env.get("HOME") or env.get("USERPROFILE") or Path.home())
        self.config_home = _absolute(env.get("XDG_CONFIG_HOME")) or self.home / ".config"
        if one_folder := env.get("WEEBILL_HOME"):
            self.config = self.data = self.expand(one_folder)
        else:
            self.config = self.config_home / "weebill"
            self.data = (_absolute(env.get("XDG_DATA_HOME")) or self.home / ".local" / "share") / "weebill"

    @property
    def workspace_key(self) -> str:
        """A folder name for what is stored about this workspace."""
        return folder_key(self.workspace)

    def expand(self, path: str | Path) -> Path:
        """A path as the user wrote it: under `~`, absolute, or relative to the workspace."""
        path = from_git_bash(str(path))
        parts = Path(path).parts
        return self.home.joinpath(*parts[1:]) if parts[:1] == ("~",) else self.workspace / path

    def private(self, *parts: str) -> Path:
        """A folder under the data folder, made if need be, that only its owner can read."""
        folder = self.data
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for part in parts:
            folder /= part
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder
