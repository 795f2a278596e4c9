"""Carrying out a plan, under git's own lock files. One that a kill cut short can be run again."""

import os
import shutil
import stat
from contextlib import suppress

from weebill.features.safety.undo.git_history.contents import File, is_head, join
from weebill.features.safety.undo.git_history.objects import add_objects
from weebill.features.safety.undo.git_history.planning import RepositoryPlan
from weebill.system.storage import owner_only, replace_file

_TEMPORARY = b".weebill-undo.tmp"
# Names the lock that we take, so that one left by a kill is known for ours.
_LOCK_NOTE = b".weebill-lock.tmp"


def lock_in_the_way(repository: bytes, plan: RepositoryPlan) -> bytes | None:
    locks = (join(repository, name) + b".lock" for name in plan.changed_files if name)
    return next((lock for lock in filter(os.path.lexists, locks) if lock != _own_lock(repository)), None)


def _own_lock(repository: bytes) -> bytes | None:
    with suppress(OSError, ValueError), open(join(repository, _LOCK_NOTE), "rb") as note:
        lock = _checked(repository, note.read() + b".lock")
        if lock.startswith(repository) and os.path.getsize(lock) == 0:
            return lock
    return None


def apply(repository: bytes, plan: RepositoryPlan) -> None:
    """Raises OSError."""
    if lock := _own_lock(repository):
        os.unlink(lock)
    try:
        _write(repository, plan)
    finally:
        for name in (_TEMPORARY, _LOCK_NOTE):
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(join(repository, name))


def _write(repository: bytes, plan: RepositoryPlan) -> None:
    now, target = plan.now.files, plan.target.files
    if not plan.target.is_folder or not plan.now.is_folder:
        _remove(repository, plan)
        now = {}
        if not target:
            return
        os.makedirs(os.path.dirname(repository), exist_ok=True)
    if not plan.target.is_folder:
        _create(repository, target[b""])
        return
    names = [name for name in plan.changed_files if name in now or name in target]
    for name in names:
        if name in target and stat.S_ISDIR(target[name].mode):
            if name in now and not stat.S_ISDIR(now[name].mode):
                os.unlink(join(repository, name))
            os.makedirs(join(repository, name), exist_ok=True)
            os.chmod(join(repository, name), stat.S_IMODE(target[name].mode))
    for store in plan.stores:
        add_objects(store, repository)
    # The branches that keep later commits come first. HEAD comes last, since it makes a folder a repository.
    written = [name for name in names if name in target and not stat.S_ISDIR(target[name].mode)]
    for name in plan.kept:
        _replace(repository, name, now.get(name), target[name])
    for name in reversed(names):
        if name not in target:
            _delete(repository, name, now[name])
    for name in sorted(set(written) - plan.kept.keys(), key=is_head):
        _replace(repository, name, now.get(name), target[name])


def _remove(repository: bytes, plan: RepositoryPlan) -> None:
    """All of it but its submodules, which have plans of their own."""
    if not plan.now.is_folder:
        if plan.now.files:
            os.unlink(repository)
        return
    # HEAD goes first, so that what a kill leaves is no repository, and does not look like one with new work.
    for name in sorted(set(os.listdir(repository)) - {b"modules"}, key=lambda name: name != b"HEAD"):
        path = join(repository, name)
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.unlink(path)
    for folder, _, _ in os.walk(repository, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)


def _create(path: bytes, file: File) -> None:
    if stat.S_ISLNK(file.mode):
        os.symlink(file.data, path)
        return
    with open(path, "xb", opener=owner_only) as opened:
        opened.write(file.data)
    os.chmod(path, stat.S_IMODE(file.mode))


def _checked(repository: bytes, name: bytes) -> bytes:
    path = join(repository, name)
    if os.path.realpath(os.path.dirname(path)) != os.path.dirname(path):
        raise OSError(f"a link stands where the folder of {os.fsdecode(name)} was")
    return path


def _require(path: bytes, expected: File | None) -> None:
    """The last look before a write, for a git command that ran at this very moment."""
    data = None
    if os.path.islink(path):
        data = os.readlink(path)
    elif os.path.isfile(path):
        with open(path, "rb") as file:
            data = file.read()
    if data is not None and (expected is None or data != expected.data):
        raise OSError(f"its {os.fsdecode(os.path.basename(path))} changed just now")


def _replace(repository: bytes, name: bytes, expected: File | None, file: File) -> None:
    path = _checked(repository, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.isdir(path) and not os.path.islink(path):  # Git leaves the empty folders of deleted refs.
        for folder, _, _ in os.walk(path, topdown=False):
            os.rmdir(folder)
    temporary, note, lock = join(repository, _TEMPORARY), join(repository, _LOCK_NOTE), path + b".lock"
    for own, content in ((temporary, file), (note, File(stat.S_IFREG | 0o600, name))):
        with suppress(FileNotFoundError):
            os.unlink(own)
        _create(own, content)
    open(lock, "xb").close()
    try:
        _require(path, expected)
        replace_file(temporary, path)
    finally:
        os.unlink(lock)


def _delete(repository: bytes, name: bytes, expected: File) -> None:
    path = _checked(repository, name)
    if stat.S_ISDIR(expected.mode):
        with suppress(OSError):  # It stays if anything is left in it.
            os.rmdir(path)
    else:
        _require(path, expected)
        os.unlink(path)
