"""The files under a folder as ripgrep would list them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from weebill.formats.gitignore import core_settings, git_folder, read_rules
from weebill.formats.globs import search_globs

_SOURCES = (".rgignore", ".ignore", ".gitignore", ".git")  # The strongest first, at whatever depth.
_GLOBAL = "core.excludesFile"  # The weakest.


def _ripgrep_globs(line: str) -> list[str]:
    """Unlike git, ripgrep expands braces, drops a closing tab and knows no `[[:digit:]]`."""
    if line.startswith("./"):
        return []
    return search_globs(re.sub(r"\[:(?=\w+:\])", r"[\\:", line.rstrip("\t")))


class _IgnoreFile:
    """The rules of one file, for the paths below `folder`."""

    def __init__(self, source: str, file: Path, folder: Path) -> None:
        self.source = source
        self.rank = (*_SOURCES, _GLOBAL).index(source)
        self.rules = read_rules(file, _ripgrep_globs)
        self.prefix_length = len(folder.as_posix().rstrip("/")) + 1


def _is_ignored(files: list[_IgnoreFile], path: str, is_folder: bool) -> bool:
    for file in files:
        verdict = file.rules.ignores(os.fsencode(path[file.prefix_length :]), is_folder)
        if verdict is not None:
            return verdict
    return False


def in_repository(folder: Path) -> bool:
    return any(os.path.exists(above / ".git") for above in (folder, *folder.parents))


def _enter(above: list[_IgnoreFile], folder: Path, names: set[str], repository: bool) -> list[_IgnoreFile]:
    """The ignore files that hold in a folder with these names in it, strongest first."""
    if names.isdisjoint(_SOURCES):
        return above
    if repository and ".git" in names:  # A repository does not take git's rules from above it.
        above = [file for file in above if file.source not in (".gitignore", ".git")]
    own = []
    for source in names.intersection(_SOURCES):
        file = git_folder(folder) / "info" / "exclude" if source == ".git" else folder / source
        own.append(_IgnoreFile(source, file, folder))
    return sorted(own + above, key=lambda file: file.rank)


def _from_above(base: Path, repository: bool, top: Path | None = None) -> list[_IgnoreFile]:
    """The ignore files that reach `base` from outside it. With `top`, none from outside that folder."""
    files = [] if top else [_IgnoreFile(_GLOBAL, Path(core_settings()["excludesfile"]), base)]
    for above in reversed(base.parents):
        if not top or above.is_relative_to(top):
            names = {name for name in _SOURCES if os.path.exists(above / name)}
            files = _enter(files, above, names, repository)
    return files


def is_wholly_ignored(folder: Path) -> bool:
    """Whether rules from outside ignore any name in it, as a `*` in ~/.gitignore does."""
    files = _from_above(folder, in_repository(folder))
    if os.path.exists(folder / ".git"):
        files = [file for file in files if file.source not in (".gitignore", ".git")]
    return _is_ignored(files, (folder / "any-name").as_posix(), False)


def walk(base: Path, top: Path | None = None, with_ignored: bool = False) -> Iterator[str]:
    """Relative paths of the regular files that no ignore file names. Links are not followed.

    With `top`, only the ignore files in and below that folder count.
    """
    repository = in_repository(base)
    files = _from_above(base, repository, top)
    prefix, waiting = base.as_posix().rstrip("/") + "/", [("", files)]
    while waiting:
        folder, files = waiting.pop()
        try:
            entries = list(os.scandir(prefix + folder))
        except OSError:
            continue
        files = _enter(files, base / folder, {entry.name for entry in entries}, repository)
        in_force = [file for file in files if file.rules and not with_ignored]
        for entry in entries:
            path, is_folder = folder + entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name == ".git" or _is_ignored(in_force, prefix + path, is_folder):
                continue
            if is_folder:
                waiting.append((path + "/", files))
            elif entry.is_file(follow_symlinks=False):
                yield path
