"""Which git folders may have changed, at next to no cost when none has."""

import os
import time
from collections.abc import Collection
from contextlib import suppress

from weebill.features.safety.undo.git_history import contents
from weebill.features.safety.undo.git_history.contents import Contents, ObjectListing, join
from weebill.features.safety.undo.states import is_below
from weebill.system.file_status import Stamp, stamp
from weebill.system.watch import Watcher

_Stamp = Stamp | None
_TOO_FRESH = Stamp(-1, 0, 0, 0)  # It equals no real one.


def _reliable_stamp(path: bytes) -> _Stamp:
    """Right after a change, another could leave the times as they are."""
    found = stamp(path, follow_links=False)
    if found is None:
        return None
    # File times come from a clock that lags a little, and some file systems keep only even seconds.
    margin = 20_000_000 if found.ctime_ns % 10**9 else 3 * 10**9
    return found if time.time_ns() - found.ctime_ns > margin else _TOO_FRESH


def _names(folder: bytes) -> set[bytes]:
    """Without git's lock files, which even `git status` makes."""
    with suppress(OSError):
        return {name for name in os.listdir(folder) if not name.endswith(b".lock")}
    return set()


class Activity:
    """Asks the kernel where it can, and else compares the times of what `read` looked at."""

    def __init__(self, watch: bool) -> None:
        self._watch, self._watcher = watch, Watcher(False)
        # These are by git folder.
        self._stamps: dict[bytes, dict[bytes, _Stamp]] = {}
        self._top_names: dict[bytes, set[bytes]] = {}
        self._listings: dict[bytes, dict[bytes, tuple[_Stamp, ObjectListing]]] = {}

    def read(self, folder: bytes) -> Contents:
        if self._watch:
            self._watch, self._watcher = False, Watcher()
        stamps = self._stamps[folder] = {folder: _reliable_stamp(folder)}
        self._top_names[folder] = _names(folder)

        def note(path: bytes, is_folder: bool) -> None:
            if is_folder:
                self._watcher.add(path)
            if not path.endswith(b".sample"):
                stamps.setdefault(path, _reliable_stamp(path))

        return contents.read(folder, note)

    def object_files(self, folder: bytes) -> dict[bytes, int]:
        """`contents.object_files`, but only the folders that have changed are listed again."""
        return contents.object_files(folder, self._list_objects)

    def _list_objects(self, folder: bytes, parent: bytes) -> ObjectListing:
        known, now = self._listings.setdefault(folder, {}), _reliable_stamp(join(folder, parent))
        if now == _TOO_FRESH or parent not in known or known[parent][0] != now:
            known[parent] = now, contents.list_objects(folder, parent)
        return known[parent][1]

    def changed(self) -> set[bytes]:
        """Those that were read, and may have changed since."""
        events = self._watcher.changed()
        if events is None:
            return set(filter(self._differs, self._stamps))
        paths = [path for path in events if not path.endswith(b".lock")]
        if not paths:
            return set()
        return {folder for folder in self._stamps if any(is_below(path, [folder]) for path in paths)}

    def _differs(self, folder: bytes) -> bool:
        for path, old in self._stamps[folder].items():
            if stamp(path, follow_links=False) != old:
                only_locks = path == folder and _names(folder) and _names(folder) == self._top_names[folder]
                if not only_locks:
                    return True
        return False

    def has_read(self, folder: bytes) -> bool:
        return folder in self._stamps

    def keep_only(self, folders: Collection[bytes]) -> None:
        for folder in self._stamps.keys() - set(folders):
            del self._stamps[folder], self._top_names[folder]
            self._listings.pop(folder, None)

    def close(self) -> None:
        self._watcher.close()
