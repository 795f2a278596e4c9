"""Where a file really is, which decides what the sandbox does with it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from weebill.system.programs import find_program


def resolved(path: Path | str) -> Path:
    """Unlike `Path.resolve`, it does not raise at a loop of links."""
    return Path(os.path.realpath(path))


def within(path: Path, folders: Iterable[Path]) -> bool:
    """As `is_relative_to` any of them, which is too slow for how often each command asks."""
    text = f"{path}{os.sep}"
    return any(text.startswith(str(folder).rstrip(os.sep) + os.sep) for folder in folders)


def find_trusted_program(name: str, env: Mapping[str, str], workspace: Path) -> str:
    """Never from the workspace, where a repository or a sandboxed command could have put its own."""
    folders = map(resolved, os.get_exec_path(env))
    safe = [str(f) for f in folders if f == Path("/usr/bin") or not f.is_relative_to(workspace)]
    return find_program(name, {"PATH": os.pathsep.join(safe)}) or ""
