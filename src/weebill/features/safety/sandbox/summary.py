"""The line at the end of a turn in auto mode."""

from weebill.core.errors import WeebillError
from weebill.formats.printable import shorten, visible
from weebill.formats.wording import count, listed
from weebill.host import Host

MAX_NAMED = 4
MAX_NAME = 50  # Characters.


async def files_changed(host: Host) -> int:
    try:
        return await host.journal.files_changed_in_turn() if host.journal else 0
    except (WeebillError, OSError):  # The journal has warned of that.
        return 0


def line(files: int, reached: list[str], blocked: list[str], outside: list[str], refused: list[str]) -> str:
    """`refused` has the titles of calls that were not run. Empty if nothing happened."""
    commands = [f"`{shorten(command, MAX_NAME)}`" for command in outside]
    blocked = [*blocked, *(shorten(title, MAX_NAME) for title in refused)]
    clauses = [f"changed {count(files, 'file')}"] if files else []
    for verb, names in (("reached", reached), ("blocked", blocked), ("ran outside the sandbox", commands)):
        if names:
            clauses.append(f"{verb} {listed(dict.fromkeys(map(visible, names)), MAX_NAMED)}")
    return f"This turn: {'; '.join(clauses)}." if clauses else ""
