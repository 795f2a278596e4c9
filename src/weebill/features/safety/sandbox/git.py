"""What a commit must be able to write, and what in there could make git run a program."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from weebill.config.layers import read_text
from weebill.core.errors import ConfigError
from weebill.features.safety.sandbox.places import resolved

_CONTROL_FILES = ("config", "config.worktree", "hooks", "commondir", "gitdir")
_HOOKS_PATH = r'^\s*hookspath\s*=\s*"?([^"\n]+)'


def repository(top: Path) -> Path | None:
    """The folder with the objects and refs of the work tree at `top`.

    A `.git` file can name any folder, and anyone may have written it. So the folder must name it in turn.
    """
    entry = top / ".git"
    if os.path.isdir(entry):
        return None if entry.is_symlink() else entry
    if not (git_dir := _path_in(entry, r"\Agitdir: (.+)", top)):
        return None
    if git_dir.parent.name == "worktrees" and _path_in(git_dir / "gitdir", r"(.+)", git_dir) == entry:
        return git_dir.parent.parent if os.path.isfile(git_dir.parent.parent / "HEAD") else None
    return (
        git_dir if _path_in(git_dir / "config", r"^\s*worktree = (.+)", git_dir) == top else None
    )  # A submodule.


def control_files(top: Path, repository: Path) -> Iterator[Path]:
    """The paths, there or not, that choose git's programs here, in worktrees and in submodules."""
    if repository != top / ".git":
        yield top / ".git"
    if hooks := _path_in(repository / "config", _HOOKS_PATH, top):
        yield hooks
    for folder in git_folders(repository):
        yield from (folder / name for name in _CONTROL_FILES)


def files_named_in_config(repository: Path) -> Iterator[Path]:
    """What else has a say: included config files, and each submodule's `.git` file and hooks."""
    for folder in git_folders(repository):
        config = folder / "config"
        yield from _paths_in(config, r'^\s*path\s*=\s*"?([^"\n]+)', folder)
        for tree in _paths_in(config, r"^\s*worktree = (.+)", folder):
            yield tree / ".git"
            yield from _paths_in(config, _HOOKS_PATH, tree)


def git_folders(repository: Path) -> Iterator[Path]:
    """The repository, and the folders in it that belong to linked worktrees and submodules."""
    pending = [repository]
    while pending:
        folder = pending.pop()
        if folder == repository or os.path.exists(folder / "HEAD"):
            yield folder
            pending += _folders(folder / "worktrees") + _folders(folder / "modules")
        else:  # A submodule's name can hold slashes.
            pending += _folders(folder)


def _path_in(file: Path, pattern: str, start: Path) -> Path | None:
    return next(iter(_paths_in(file, pattern, start)), None)


def _paths_in(file: Path, pattern: str, start: Path) -> list[Path]:
    """The paths that the pattern's group finds in the file, resolved from `start`."""
    try:
        found = re.findall(pattern, read_text(file), re.IGNORECASE | re.MULTILINE)
        return [resolved(start / path.strip()) for path in found]
    except (ConfigError, ValueError):
        return []


def _folders(folder: Path) -> list[Path]:
    try:
        return [Path(entry) for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
