"""What git ignores, and which of that the snapshot leaves out. Ignored data is copied while there is room."""

import os
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from weebill.features.safety.undo.tracked import Tracked
from weebill.formats.gitignore import IgnoreRules, core_settings, git_folder, read_rules
from weebill.formats.rebuildable import ALWAYS_REBUILT, BUILD_FOLDERS, has_marker

REPOSITORIES = {b".git", b".hg", b".svn", b".jj"}


def in_repository_data(path: bytes) -> bool:
    return not REPOSITORIES.isdisjoint(path.lower().split(os.sep.encode()))


def can_be_rebuilt(path: bytes, workspace: bytes) -> bool:
    """Whether a path that the snapshot leaves out is, or lies in, a folder of packages or build output."""
    while path != workspace and path != os.path.dirname(path):
        name = os.path.basename(path)
        if name in ALWAYS_REBUILT or name in BUILD_FOLDERS or has_marker(path):
            return True
        path = os.path.dirname(path)
    return False


class _Scope(Struct, frozen=True):
    """The ignore rules that hold in one folder."""

    files: tuple[tuple[bytes, IgnoreRules], ...] = ()  # Strongest first, each after the folder it is for.
    ignore_case: bool = False
    excluded: bool = False  # The folder itself is ignored, so no rule can bring back what is in it.
    repository: bytes = b""  # Its top folder.

    def with_file(self, file: Path, folder: bytes) -> "_Scope":
        rules = read_rules(file, ignore_case=self.ignore_case)
        if not rules:
            return self
        return replace(self, files=((os.path.join(folder, b""), rules), *self.files))

    def ignores(self, path: bytes, is_folder: bool) -> bool:
        for prefix, rules in self.files:
            verdict = rules.ignores(path[len(prefix) :], is_folder)
            if verdict is not None:
                return verdict
        return self.excluded


class Ignore:
    """The ignore rules below some roots. `private` is Weebill's own data folder."""

    def __init__(self, roots: Collection[bytes], private: bytes) -> None:
        self._roots, self._private = roots, private
        self._scopes: dict[bytes, _Scope] = {}
        self._bulky: dict[bytes, bool] = {}
        self.crowded: set[bytes] = set()  # Ignored folders with too many files to copy.
        self.tracked = Tracked()

    def forget(self) -> None:
        """Read the rules again when they are next needed."""
        self._scopes.clear()
        self._bulky.clear()

    def set_crowded(self, folders: set[bytes]) -> None:
        self.crowded = folders
        self._bulky.clear()

    def left_out(self, path: bytes, is_folder: bool = True) -> bool:
        """Whether the snapshot notes only that this exists. A tracked file is never left out."""
        if os.path.basename(path) in REPOSITORIES or path == self._private:
            return path not in self._roots
        return self._is_bulky(path if is_folder else os.path.dirname(path)) and not self._is_tracked(path)

    def is_plain(self, parent: bytes, folder: bytes) -> bool:
        """For a folder that was neither ignored nor left out: whether that still holds. This is quicker."""
        return not (
            self._is_bulky(parent) or folder in self.crowded or self._scope(parent).ignores(folder, True)
        )

    def is_data(self, file: bytes) -> bool:
        """Whether the file is ignored and not tracked."""
        return self.ignores(file, False) and not self._is_tracked(file)

    def _is_tracked(self, path: bytes) -> bool:
        repository = self._scope(os.path.dirname(path)).repository
        return bool(repository) and self.tracked.holds(repository, path)

    def _is_bulky(self, folder: bytes) -> bool:
        """Whether the folder is, or lies in, one that can be rebuilt or is crowded."""
        if folder not in self._bulky:
            parent, name = os.path.split(folder)
            if folder in self._roots or parent == folder:
                bulky = False
            elif name in ALWAYS_REBUILT or folder in self.crowded or self._is_bulky(parent):
                bulky = True
            elif self.ignores(folder, True):
                # Inside ignored data, "target" or "build" is a name like any other.
                bulky = (name in BUILD_FOLDERS and not self._scope(parent).excluded) or has_marker(folder)
            else:
                bulky = False
            self._bulky[folder] = bulky
        return self._bulky[folder]

    def ignores(self, path: bytes, folder: bool) -> bool:
        """As `git check-ignore --no-index` answers, but caches and the private folder are always ignored."""
        parent, name = os.path.split(path)
        if path in self._roots:
            return False
        if name in REPOSITORIES or (folder and (name in ALWAYS_REBUILT or path == self._private)):
            return True
        return self._scope(parent).ignores(path, folder)

    def _scope(self, folder: bytes) -> _Scope:
        if folder not in self._scopes:
            scope, file = self._inherited(folder), os.path.join(folder, b".gitignore")
            # Git does not follow a link here.
            if not scope.excluded and os.path.isfile(file) and not os.path.islink(file):
                scope = scope.with_file(Path(os.fsdecode(file)), folder)
            self._scopes[folder] = scope
        return self._scopes[folder]

    def _inherited(self, folder: bytes) -> _Scope:
        """The rules that hold in a folder apart from its own .gitignore."""
        if os.path.lexists(os.path.join(folder, b".git")):
            return _repository_scope(folder)
        parent = os.path.dirname(folder)
        if parent == folder:
            return _Scope()
        above = self._scope(parent)
        if not above.ignores(folder, True):
            return above
        # A repository that ignores the workspace, as one in the home folder may, has no say in it.
        if folder in self._roots:
            return _Scope(repository=above.repository)
        return _Scope(excluded=True, repository=above.repository)


def _repository_scope(folder: bytes) -> _Scope:
    top = Path(os.fsdecode(folder))
    settings = core_settings(top)
    ignore_case = settings.get("ignorecase", "").lower() in ("true", "yes", "on", "1")
    scope = _Scope(ignore_case=ignore_case, repository=folder)
    scope = scope.with_file(top / settings["excludesfile"], folder)
    return scope.with_file(git_folder(top) / "info" / "exclude", folder)
