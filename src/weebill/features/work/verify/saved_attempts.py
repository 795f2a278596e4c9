"""Failed attempts as patch files, which `/attempts` shows and `git apply` takes."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from weebill.core.errors import WeebillError
from weebill.core.events import Attempt
from weebill.core.views import Code, Plain, View
from weebill.formats.sequence_matcher import LinearMatcher
from weebill.host import Host, Reply
from weebill.host.journal import NetChange
from weebill.system.file_status import stamp

KEPT_RUNS = 20  # For each workspace.
MAX_COPIED = 200_000_000  # Bytes for one attempt.
MAX_SHOWN = 200_000  # Characters.
_ENDINGS = {
    "done": "passed",
    "max_turns": "ran out of steps",
    "max_cost": "ran out of budget",
    "error": "stopped",
}


def summary(attempt: Attempt) -> str:
    usage = attempt.usage
    spent = f"{attempt.steps} step{'s' * (attempt.steps != 1)}, {usage.prompt + usage.output:,} tokens"
    cost = "" if usage.cost is None else f", ${usage.cost:.4f}"
    ending = _ENDINGS.get(attempt.outcome, "failed")
    return f"Attempt {attempt.number}, {attempt.model}: {ending} ({spent}{cost})."


class Folder:
    """The patches of one prompt's attempts."""

    def __init__(self, host: Host) -> None:
        self._paths, self._name = host.paths, str(time.time_ns())

    def copies(self, attempt: Attempt) -> Path:
        return self._paths.private("attempts", self._paths.workspace_key, self._name) / str(attempt.number)

    def copy(self, attempt: Attempt, names: set[str]) -> set[str]:
        """Keep these files of the workspace as they are now. Returns those for which that worked."""
        folder, copied, room = self.copies(attempt), set(), MAX_COPIED
        files = {name: self._paths.workspace / name for name in names}
        for name in sorted(names, key=lambda name: stamp(files[name]) or (0,)):
            target = folder / name.removeprefix(Path(name).anchor)
            with suppress(OSError):
                if (room := room - files[name].stat().st_size) >= 0:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(files[name], target)
                    copied.add(name)
        return copied

    def save(self, attempt: Attempt, why: str, reply: str, changes: list[NetChange]) -> str:
        """Returns the file. Git passes over the remarks at its top."""
        folder = self._paths.private("attempts", self._paths.workspace_key, self._name)
        for old in sorted(folder.parent.iterdir())[:-KEPT_RUNS]:
            shutil.rmtree(old, ignore_errors=True)
        remarks = [f"{summary(attempt)} {why[:1].upper()}{why[1:]}", *reply.splitlines()]
        lines = [f"# {line}\n" for line in remarks]
        for change in changes:
            lines += _diff(Path(os.path.relpath(change.path, self._paths.workspace)).as_posix(), change)
        file = folder / f"{attempt.number}.patch"
        file.write_bytes("".join(lines).encode(errors="surrogateescape"))
        return str(file)


def _diff(name: str, change: NetChange) -> Iterator[str]:
    if not change.is_text or not (change.before or change.after):
        yield f"# Also changed, but binary, empty or very large: {name!r}\n"
        return
    old, new = (
        re.findall(r"[^\n]*\n|[^\n]+", (data or b"").decode(errors="surrogateescape"))
        for data in (change.before, change.after)
    )
    end = "\t\n" if " " in name else "\n"
    yield "--- /dev/null\n" if change.before is None else f"--- a/{name}{end}"
    yield "+++ /dev/null\n" if change.after is None else f"+++ b/{name}{end}"
    for group in LinearMatcher(old, new).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, k, _, m) = group[0], group[-1]
        yield f"@@ -{i + (k > i)},{k - i} +{j + (m > j)},{m - j} @@\n"
        for kind, i1, i2, j1, j2 in group:
            lines = [(" " if kind == "equal" else "-") + line for line in old[i1:i2]]
            lines += ["+" + line for line in new[j1:j2] if kind != "equal"]
            for line in lines:
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def show(host: Host, number: str) -> Reply:
    """The failed attempts of the newest prompt that had any, or one of them whole."""
    runs = sorted((host.paths.data / "attempts" / host.paths.workspace_key).glob("*/"))
    files = {
        file.stem: file for run in runs[-1:] for file in sorted(run.glob("*.patch"), key=os.path.getmtime)
    }
    if not files:
        return Reply([Plain("No attempt has failed here. --attempts N makes several.")], [])
    if number and number not in files:
        raise WeebillError(f"The failed attempts are: {', '.join(files)}.")
    views: list[View] = []
    for file in [files[number]] if number else files.values():
        with open(file, encoding="utf-8", errors="replace") as stream:
            views.append(Code(stream.read(MAX_SHOWN), "diff") if number else Plain(stream.readline()[2:-1]))
        views.append(Plain(f"git apply {file}", "dim"))
    if not number:
        views.append(Plain("Add a number to see that attempt's changes.", "dim"))
    return Reply(views, [{"number": name, "patch": str(file)} for name, file in files.items()])
