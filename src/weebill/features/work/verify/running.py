"""Running the check, in the sandbox and under the journal, and cutting its output down for the model."""

import asyncio
import glob
import os
import re
from collections.abc import Iterable
from contextlib import suppress

from weebill.core.events import ToolEnded, ToolStarted
from weebill.core.messages import ToolCall, ToolResult
from weebill.host import Host
from weebill.host.journal import NetChange
from weebill.workspace.context import context_for

TITLE = "Check"  # Of its runs, on the screen and in the journal.
MAX_OUTPUT = 4000  # Characters for the model.
POLL_SECONDS = 0.1  # Between looks at sub-agents that are still working.
_SHOWN_LINES, _SHOWN_CHARACTERS = 8, 400
_PASSED = re.compile(r"\bPASSED\b|\.\.\. ok$|^\s*(ok |✓|✔|PASS\b|--- PASS|=== RUN)|^\S* ?[.s]+\s+\[ *\d+%\]$")
_FAILURE = re.compile(r"(?i)\b(fail(ed|ures?)?|\w*error|panic(ked)?|assert\w*|expected)\b|^E  |not ok|[✕✖✗●]")


async def run(host: Host, command: str, timeout: float) -> tuple[int | None, str]:
    """Its exit code, or None if it ran out of time, and its output. Interfaces show it like a call."""
    agent = host.agent
    call = ToolCall(f"check_{os.urandom(4).hex()}", TITLE, {"command": command})
    # No gate has judged this context, so it gets none of the variables and functions that the model set.
    ctx = context_for(agent, call)
    title = f"{TITLE}({command})"
    shown = ToolResult("It did not finish.", "interrupted", call_id=call.id, name=call.name, title=title)
    agent.emit(ToolStarted(call, title))
    try:
        before = ctx.seen.stamps()
        result = await ctx.changing(
            title, lambda: ctx.run(command, timeout, cwd=ctx.root, on_output=ctx.progress)
        )
        code = None if result.timed_out else result.code
        ending = "timed out" if code is None else f"exit code {code}"
        text = await asyncio.to_thread(cut_down, result.text, ctx.room(MAX_OUTPUT))
        # Interfaces show only its beginning.
        if code and (text.count("\n") > _SHOWN_LINES or len(text) > _SHOWN_CHARACTERS):
            ending += f": {key_line(text)}"
        shown.text, shown.status, shown.summary = text, "ok" if code == 0 else "error", ending
        return code, "\n".join([text, *await ctx.seen.changed_since(before)])
    finally:
        agent.emit(ToolEnded(call, shown))


def cut_down(output: str, limit: int) -> str:
    """The first failures with the lines around them, and the end, where most runners sum up."""
    if len(output) <= limit:
        return output
    lines = [line[: limit // 8] for line in output.split("\n") if line.strip() and not _PASSED.search(line)]
    failures = [at for at, line in enumerate(lines) if _FAILURE.search(line)]
    backwards = range(len(lines) - 1, -1, -1)
    saved = [at for at, line in enumerate(lines) if line.startswith("[... cut here")]  # Names the whole.
    around = (near for at in failures for near in range(max(at - 3, 0), min(at + 5, len(lines))))
    kept: set[int] = set()
    size = 0
    for indexes, room in ((saved, limit), (backwards, limit // 3), (around, limit), (backwards, limit)):
        for at in indexes:
            if at not in kept:
                if size + len(lines[at]) > room:
                    break
                kept.add(at)
                size += len(lines[at]) + 1
    return "\n".join(lines[at] if at - 1 in kept or not at else f"[...]\n{lines[at]}" for at in sorted(kept))


def key_line(output: str) -> str:
    """The line that says most about a failure."""
    lines = [line.strip() for line in output.split("\n") if line.strip() and not line.startswith("Exit code")]
    patterns = (r"^FAILED \S", r"\w+Error: ", r"^(E  |not ok)", _FAILURE.pattern)  # The best first.
    found = (line for pattern in patterns for line in lines if re.search(pattern, line))
    return next(found, lines[-1] if lines else "no output")[:200]


def last_lines(output: str) -> str:
    return "\n".join(line[:300] for line in output.strip().split("\n")[-_SHOWN_LINES:])


def drop_bytecode(changes: Iterable[NetChange]) -> None:
    """Python takes a file of the same size, written in the same second, for the one that it has compiled."""
    for path in (change.path for change in changes if change.path.suffix == ".py"):
        folder = path.parent / "__pycache__"
        if os.path.realpath(folder) == str(folder):
            for compiled in folder.glob(f"{glob.escape(path.stem)}.*.pyc"):
                with suppress(OSError):
                    compiled.unlink()
