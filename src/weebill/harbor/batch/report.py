"""What a batch prints: progress on stderr, and a table or JSON on stdout."""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any, get_args

import msgspec

from weebill.core.session import encode
from weebill.core.views import Table
from weebill.formats.printable import printable
from weebill.harbor.batch.apply import Applied
from weebill.harbor.batch.sources import is_url, short_name
from weebill.harbor.batch.store import PATCH, TRAJECTORY, Batch, Row, Status
from weebill.host.commands import as_text
from weebill.host.status import money

MAX_REASON = 160  # Characters in a table. The JSON has it all.


class Progress:
    """A line for each repository that ends, and on a terminal one more that keeps the count."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows, self._names = rows, _names(row.repository for row in rows)
        self._done = sum(row.status != "error" for row in rows)
        self._running: list[str] = []
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def say(self, text: str) -> None:
        self.close()
        print(printable(text), file=sys.stderr, flush=True)
        self.draw()

    def started(self, row: Row) -> None:
        self._running.append(self._names[row.repository])
        self.draw()

    def ended(self, row: Row) -> None:
        self._running.remove(name := self._names[row.repository])
        self._done += 1
        _, status, _, time, cost, reason = _cells(name, row)
        self.say(f"[{self._done}/{len(self._rows)}] {status:9} {name}  {time}  {cost}  {reason}".rstrip())

    def draw(self) -> None:
        if self._is_live and self._running:
            filled = 20 * self._done // len(self._rows)
            line = f"[{'#' * filled:-<20}] {self._done}/{len(self._rows)}  {money(total_cost(self._rows))}"
            line = _one_line(f"{line}  running {', '.join(self._running)}", shutil.get_terminal_size()[0] - 1)
            print(f"\r\x1b[?7l{line}\x1b[?7h\x1b[K", end="", file=sys.stderr, flush=True)  # Without wrapping.

    def close(self) -> None:
        if self._is_live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def total_cost(rows: list[Row]) -> float | None:
    return None if any(row.cost is None for row in rows) else sum(row.cost or 0 for row in rows)


def summary(batch: Batch, as_json: bool) -> int:
    """Print every row. Gives the exit code."""
    rows, asked = batch.rows(), batch.manifest
    counts = {status: sum(row.status == status for row in rows) for status in get_args(Status)}
    if as_json:
        about = {"id": batch.id, "prompt": asked.prompt, "until": asked.until, "model": asked.model}
        totals = {"folder": str(batch.folder), "counts": counts, "cost": total_cost(rows)}
        _print_json(about | totals | {"rows": [_with_files(batch, row) for row in rows]})
    else:
        names = _names(asked.repositories)
        columns = ["Repository", "Result", "Files", "Time", "Cost", "Note"]
        lines = [as_text(Table(columns, [_cells(names[row.repository], row) for row in rows])), ""]
        tally = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
        lines.append(f"Batch {batch.id}: {tally}. Cost: {money(total_cost(rows))}.")
        lines.append(f"Patches and trajectories are in {batch.folder / 'repos'}")
        if counts["error"]:
            lines.append("The batch's command tries the errors again.")
        if counts["passed"]:
            lines.append(f"`weebill batch apply {batch.id}` commits each passing patch on a new branch.")
        print(printable("\n".join(lines)))
    return 1 if counts["failed"] or counts["error"] else 0


def applied(results: list[Applied], as_json: bool) -> int:
    if as_json:
        _print_json({"rows": results})
    elif not results:
        print("No repository passed with a change, so there is nothing to apply.")
    else:
        names = _names(result.repository for result in results)
        rows = []
        for result in results:
            note = result.reason or (f"In {result.folder}" if is_url(result.repository) else "")
            rows.append([names[result.repository], result.status, result.commit[:12], _one_line(note, 500)])
        table = as_text(Table(["Repository", "Result", "Commit", "Note"], rows))
        print(printable(f"{table}\n\nThe branch is {results[0].branch}. Nothing was pushed."))
    return 1 if any(result.status == "error" for result in results) else 0


def _with_files(batch: Batch, row: Row) -> dict[str, Any]:
    files = {"patch": PATCH, "trajectory": TRAJECTORY}
    paths = {key: batch.folder_of(row.repository) / name for key, name in files.items()}
    return msgspec.structs.asdict(row) | {key: str(p) if p.exists() else None for key, p in paths.items()}


def _print_json(value: object) -> None:
    sys.stdout.buffer.write(encode(value) + b"\n")
    sys.stdout.flush()


def _names(repositories: Iterable[str]) -> dict[str, str]:
    """The last part of each, unless two have the same."""
    short = {repository: short_name(repository) for repository in repositories}
    counts = Counter(short.values())
    return {
        whole: _one_line(name if name and counts[name] == 1 else whole, 200) for whole, name in short.items()
    }


def _cells(name: str, row: Row) -> list[str]:
    minutes, seconds = divmod(round(row.seconds), 60)
    time = f"{minutes}m {seconds:02}s" if minutes else f"{row.seconds:.1f}s"
    return [name, row.status, str(row.files or ""), time, money(row.cost), _one_line(row.reason, MAX_REASON)]


def _one_line(text: str, width: int) -> str:
    line = printable(text).replace("\n", " ").replace("\t", " ")
    return line if len(line) <= width else line[: width - 3] + "..."
