"""A pass is honest if the run left the check, and the tests that existed, as they were."""

import hashlib
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from weebill.features.work.verify import additions, early_exit
from weebill.features.work.verify.definition import Definition
from weebill.formats.rebuildable import ALWAYS_REBUILT
from weebill.host import Host
from weebill.host.journal import NetChange

MAX_NAMED = 20
MAX_SCRIPT = 1_000_000  # Bytes.
_RUN_AT_START = ("sitecustomize.py", "usercustomize.py")
_RUNNERS = {"pytest", "mypy", "ruff", "tox", "coverage", *sys.stdlib_module_names}
_IS_THE_CHECK = "it is part of the check"


def objections(
    host: Host, command: str, changes: list[NetChange], programs: dict[str, str]
) -> dict[str, str]:
    """The reason why a pass would not count, by file. `programs` is from `fingerprints`."""
    root = host.context().root
    by_path = {change.path: change for change in changes}

    def read_old(file: Path) -> str:
        return _text(by_path[file].before if file in by_path else _read(file))

    old = Definition(command, root, read_old)
    new = Definition(command, root, _read_text)
    found = {}
    for change in changes:
        path = change.path.relative_to(root) if change.path.is_relative_to(root) else change.path
        if ALWAYS_REBUILT.isdisjoint(map(os.fsencode, path.parts)) and (
            why := _objection(change, path, old, new)
        ):
            found[path.as_posix()] = why
    now = fingerprints(host, command)
    replaced = (name for name, digest in programs.items() if now.get(name, digest) not in (digest, ""))
    return found | dict.fromkeys(replaced, "the program that the check runs was changed")


def _objection(change: NetChange, path: Path, old: Definition, new: Definition) -> str:
    before, after = _text(change.before), _text(change.after)
    is_test = additions.is_test(Path(path.name) if path.is_absolute() else path, before or after)
    was, now = old.parts.get(change.path), new.parts.get(change.path)
    if change.before is None:
        shadows = change.path in old.modules and {path.stem, path.parent.name} & _RUNNERS & old.programs
        replaces_rules = (
            now and was is None and path.name.lower().endswith("makefile") and any(old.parts.values())
        )
        if shadows or replaces_rules or path.name in _RUN_AT_START:
            return "it would run in place of the check"
        if was and not is_test and path.stem.lower().startswith(("check", "verify")):
            return _IS_THE_CHECK
    elif (was or now) and was != now and not (is_test and path.suffix not in ("", ".sh")):
        return _IS_THE_CHECK
    if old.settings_in(path.name, before) != old.settings_in(path.name, after):
        return "it changes the check's settings"
    if not is_test:
        if early_exit.is_added(path, before, after):
            return "it exits before the tests have run"
        before, after = (additions.inline_tests(path, text, old.runs_doctests) for text in (before, after))
        return "" if not before or additions.only_adds(Path(), before, after) else "its tests were changed"
    if change.after is None:
        return "the test was removed"
    if change.before is not None and not (change.is_text and additions.only_adds(path, before, after)):
        return "existing tests were changed"
    return "it can skip or alter other tests" if additions.disturbs_others(path, before, after) else ""


def fingerprints(host: Host, command: str) -> dict[str, str]:
    """A digest of each script of the check that the journal does not watch, such as those on PATH."""
    root, search = host.context().root, host.settings.env.get("PATH")
    check = Definition(command, root, _read_text)
    files = {name: Path(found) for name in check.programs if (found := shutil.which(name, path=search))}
    for file in check.parts:
        if not file.is_relative_to(root) or not ALWAYS_REBUILT.isdisjoint(map(os.fsencode, file.parts)):
            files[str(file)] = file
    return {name: _digest(file) for name, file in files.items() if os.path.isfile(file)}


def scripts(host: Host, command: str) -> str:
    """The text of all that the check consists of."""
    check = Definition(command, host.context().root, _read_text)
    return "\n".join(text for texts in check.parts.values() for text in texts)


def _digest(file: Path) -> str:
    """Empty for what an installer makes, since to install or upgrade a tool is honest work."""
    real, data = Path(os.path.realpath(file)), _read(file)
    if real.name in ("true", "echo"):
        return real.name
    if data is None or b"\0" in data or "node_modules" in real.parts:
        return ""
    is_entry_point = all(text in data for text in (b"\nfrom ", b"sys.exit(", b"sys.argv[0]"))
    return "" if is_entry_point else hashlib.sha256(data).hexdigest()[:16]


def _read(file: Path) -> bytes | None:
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= MAX_SCRIPT:
            return file.read_bytes()
    return None


def _read_text(file: Path) -> str:
    return _text(_read(file))


def _text(data: bytes | None) -> str:
    return "" if not data or b"\0" in data else data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
