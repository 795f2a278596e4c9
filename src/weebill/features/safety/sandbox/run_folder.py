"""The folder for one run's temporary files, which is removed even if the run is killed."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from weebill.features.safety.sandbox.places import resolved
from weebill.system.storage import remove_tree, try_lock

PREFIX = "weebill-sandbox-"
SHARED = "shared"  # The temporary folder of the commands that can write.
ISOLATED = "isolated"  # That of read-only commands.
_LOCK = "in-use"  # Locked for as long as the run lives.


class RunFolder:
    """A new folder at `path`. Making one also removes those that this user's dead runs have left."""

    def __init__(self) -> None:
        self.path = resolved(tempfile.mkdtemp(prefix=PREFIX))
        # It gets its name once it is locked, or another run could take this one for dead.
        unlock = try_lock(draft := self.path / "starting")
        assert unlock
        self._finalizer = weakref.finalize(self, _remove, self.path, unlock)
        if unlock_again := try_lock(draft):  # This file system has no locks.
            unlock_again()
        else:
            draft.rename(self.path / _LOCK)
            threading.Thread(target=_remove_abandoned, args=[self.path.parent]).start()

    def remove(self) -> None:
        self._finalizer()


def _remove_abandoned(parent: Path) -> None:
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            is_ours = not folder.is_symlink() and folder.lstat().st_uid == os.getuid()
            if is_ours and (folder / _LOCK).is_file() and (unlock := try_lock(folder / _LOCK)):
                _remove(folder, unlock)


def _remove(folder: Path, unlock: Callable[[], None]) -> None:
    remove_tree(folder / SHARED)  # The bulk goes before the lock, so that a later run can finish this.
    remove_tree(folder)
    unlock()
