"""Writing files between the workspace and a worktree, with their bytes and modes. Every function blocks."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from weebill.system.storage import write_atomic
from weebill.workspace.worktree.snapshots import Snapshot, holds, modes_of


def copy(source: Path, target: Path, names: Iterable[str]) -> None:
    for name, mode in modes_of(source, names).items():
        if stat.S_ISDIR(mode):
            (target / name).mkdir(exist_ok=True)
            (target / name).chmod(stat.S_IMODE(mode) | 0o700)
        else:
            with suppress(FileNotFoundError):  # Deleted just now.
                shutil.copy(source / name, target / name, follow_symlinks=False)


def obstacles(folder: Path, old: Snapshot, new: Snapshot) -> list[str]:
    """The names at which `write` would destroy what `old` does not hold, such as an ignored file."""
    return [name for name in old.differences(new) if _is_blocked(folder, name, old, new)]


def _is_blocked(folder: Path, name: str, old: Snapshot, new: Snapshot) -> bool:
    path = folder / name
    if old.blob(name):
        return not holds(path, old.blob(name))
    if name not in new.entries:
        return False
    for parent in Path(name).parents[:-1]:
        if old.blob(parent.as_posix()):  # It makes way for a folder, or the merge has a conflict.
            return False
        if _is_not_a_folder(folder / parent):
            return True
    if _is_not_a_folder(path):
        return True
    if not new.blob(name):
        return False
    # A file takes the place of a folder.
    inside = filter(_is_not_a_folder, path.rglob("*"))
    return any(not old.blob(file.relative_to(folder).as_posix()) for file in inside)


def _is_not_a_folder(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_dir())


def write(folder: Path, old: Snapshot, new: Snapshot, exported: Path) -> None:
    """Change the folder from one snapshot to the other. `exported` has the new content."""
    names = old.differences(new)
    for name in reversed(names):
        before, after = old.entries.get(name), new.entries.get(name)
        if not before:
            continue
        if before.blob:
            if not (after and stat.S_ISREG(before.mode) and stat.S_ISREG(after.mode)):
                (folder / name).unlink()
        elif not after:
            with suppress(OSError):  # It stays if anything is left in it.
                (folder / name).rmdir()
    for name in filter(new.entries.__contains__, names):
        path, entry = folder / name, new.entries[name]
        if entry.blob and not _is_not_a_folder(path) and path.exists():
            shutil.rmtree(path)  # `obstacles` found only empty folders in it.
        path.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(entry.mode):
            path.symlink_to(os.readlink(exported / name))
        elif entry.blob:
            if not holds(path, entry.blob):
                write_atomic(path, (exported / name).read_bytes(), 0o600, keep_newer=True)
            path.chmod(stat.S_IMODE(entry.mode))
        elif name in old.entries or not path.exists():
            path.mkdir(exist_ok=True)
            path.chmod(stat.S_IMODE(entry.mode) | 0o700)
