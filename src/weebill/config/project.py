"""The project around a workspace, and the scripts of its own that a command runs."""

import os
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

_SCRIPT = r".*\.(?:[bz]?a?sh|fish|py|[cm]?[jt]s|rb|pl|php|lua|go|awk|jq|ps1|bat|cmd)"
_INTERPRETER = r"(?:.*/)?(?:(?:ba|z|da)?sh|source|\.|python[\d.]*|node|bun|deno|ruby|perl|php|pwsh|run)"


def project_root(workspace: Path, home: Path) -> Path:
    """The repository's root, else the workspace. A repository of dotfiles in the home is no project."""
    for folder in chain([workspace], workspace.parents):
        if os.path.exists(os.path.join(folder, ".git")):
            holds_home = folder != workspace and Path(os.path.realpath(home)).is_relative_to(folder)
            return workspace if holds_home else folder
    return workspace


def project_folders(workspace: Path, home: Path) -> list[Path]:
    """The folders whose set-up holds: the workspace, and each above it up to the repository's root."""
    root = project_root(workspace, home)
    return [workspace, *workspace.parents[: len(workspace.parts) - len(root.parts)]]


def script_digests(command: str, workspace: Path, variables: Mapping[str, str]) -> bytes:
    """A digest of each script in the workspace that the command names, for `Claim.content`.

    A script is a file that is executable, has a script's suffix or follows an interpreter. Files that the
    command only prints or logs to are left out, or the user would be asked again at every start.
    """
    import hashlib

    digests = []
    folders = [workspace]
    after_interpreter = False  # Whether this word follows an interpreter and its options.
    previous = ""
    for word in re.findall(r"""[;&|<>()`]|(?:"[^"]*"|'[^']*'|[^\s;&|<>()`])+""", command):
        word = re.sub(r"""["']""", "", word)
        if previous == "-c" and after_interpreter:
            digests.append(script_digests(word, workspace, variables))
        word = re.sub(r"\$\{(\w+)[^}]*\}|\$(\w+)", lambda m: variables.get(m[1] or m[2], ""), word)
        # What is left of "$(git rev-parse --show-toplevel)/x.sh" or "$PWD/x.sh" is in the workspace too.
        names = (word, word.rpartition(")")[2].lstrip("/"))
        for path in dict.fromkeys(folder / name for folder in folders[:8] for name in names):
            if previous == "cd" and os.path.isdir(path):
                folders.append(path)
            elif previous != ">" and path.is_relative_to(workspace) and os.path.isfile(path):
                is_script = after_interpreter or re.fullmatch(_SCRIPT, word) or os.access(path, os.X_OK)
                if is_script and os.access(path, os.R_OK):
                    with open(path, "rb") as file:
                        digests.append(hashlib.file_digest(file, "sha256").digest())
        after_interpreter = bool(re.fullmatch(_INTERPRETER, word)) or (
            after_interpreter and word.startswith("-")
        )
        previous = word
    return b"".join(digests)
