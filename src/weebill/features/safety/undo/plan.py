"""What an undo would do."""

import os

from msgspec import Struct

from weebill.features.safety.undo.git_history.planning import RepositoryPlan
from weebill.features.safety.undo.states import Change, State

DAMAGED = "the journal's copy is damaged"
DROPPED = "its large copy was dropped to keep within journal_megabytes, or is damaged"


class Plan(Struct):
    """What an undo would do to each path."""

    moves: dict[bytes, Change] = {}  # From what is there now to what will be.
    repositories: dict[bytes, RepositoryPlan] = {}  # By git folder.
    merged: set[bytes] = set()  # Later edits to these stay.
    forced: set[bytes] = set()  # Later edits to these go.
    conflicts: dict[bytes, str] = {}  # These stop the whole, unless the user says what to do.
    impossible: dict[bytes, str] = {}  # These stay, and the rest goes ahead.
    blocked: set[bytes] = set()  # Those of `impossible` that only have to wait for a program to stop.
    unchanged: set[bytes] = set()  # Already as they were, perhaps only for now, as after `git stash`.
    occupied: set[bytes] = set()  # Created folders that stay, since there is something else in them.
    resumed: dict[bytes, State | None] = {}  # What was there before a killed run of this undo moved it.

    @property
    def key(self) -> object:
        """Equal for two plans that do the same."""
        sides = {path: (move.before, move.after) for path, move in self.moves.items()}
        short = {p: [s and (s.kind, s.mode, s.digest) for s in pair] for p, pair in sides.items()}
        refs = {folder: (part.now.refs, part.summary) for folder, part in self.repositories.items()}
        return short, refs, self.conflicts, self.impossible

    @property
    def has_work(self) -> bool:
        return bool(self.moves or self.repositories)

    @property
    def outcome(self) -> list[Change]:
        """The moves in order of their paths, with what a killed run has done already."""
        moves = (self.moves[path] for path in sorted(self.moves))
        return [Change(move.path, self.resumed.get(move.path, move.before), move.after) for move in moves]

    @property
    def waiting(self) -> set[bytes]:
        """The paths that stay now, but that a later undo may restore."""
        return {*self.conflicts, *self.blocked, *self.unchanged}

    def refuse(self, path: bytes, why: str) -> None:
        del self.moves[path]
        self.conflicts[path] = why


def reachable(path: bytes) -> bool:
    """Whether no link leads to this path. Through one, we would touch some other file."""
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder


def stays(move: Change) -> bool:
    """Whether the file or folder itself is kept, and only its content or mode changes."""
    now, wanted = move.before, move.after
    if not now or not wanted or now.kind != wanted.kind or now.kind == "link":
        return False
    # A write reaches all names of a file, which is right only if it had them before.
    return now.inode in (0, wanted.inode)


def why_not_kept(state: State | None) -> str:
    if state and state.kind == "other":
        return "it is in a folder that is not covered, or a special file"
    size = state.size if state else 0
    return f"it was too large ({size:,} bytes), unreadable or in use, or the store was full"
