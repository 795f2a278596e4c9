"""What an agent may do. A child's policy is its parent's of the moment, narrowed."""

from typing import Literal, TypedDict

from msgspec import Struct
from msgspec.structs import replace

Mode = Literal["default", "accept-edits", "plan", "auto"]


class Narrowing(Struct, frozen=True):
    """Limits on top of a policy, for a child agent or for one turn."""

    read_only: bool = False
    tools: frozenset[str] | None = None  # None is every tool.
    deny: tuple[str, ...] = ()
    root: str | None = None  # A folder to work in instead of the parent's, such as a worktree.
    max_turns: int | None = None


class PolicyChanges(TypedDict, total=False):
    """The fields of Policy, as keywords."""

    roots: tuple[str, ...]
    mode: Mode
    auto_approve: bool
    allow: tuple[str, ...]
    ask: tuple[str, ...]
    deny: tuple[str, ...]
    tools: frozenset[str] | None
    locked: bool
    max_turns: int | None


class Policy(Struct, frozen=True):
    """An agent's permissions: its folders, mode, rules and tools."""

    roots: tuple[str, ...]  # The workspace, then the added folders; all resolved.
    mode: Mode = "default"
    auto_approve: bool = False
    allow: tuple[str, ...] = ()
    ask: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    tools: frozenset[str] | None = None
    locked: bool = False  # Read-only whatever the mode.
    max_turns: int | None = None

    @property
    def read_only(self) -> bool:
        return self.locked or self.mode == "plan"

    def permits(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools

    def narrowed(self, by: Narrowing) -> "Policy":
        if by == Narrowing():  # The main agent's is asked for some thirty times a step.
            return self
        return replace(
            self,
            roots=(by.root, *self.roots[1:]) if by.root else self.roots,
            deny=self.deny + by.deny,
            tools=self.tools if by.tools is None else frozenset(filter(self.permits, by.tools)),
            locked=self.locked or by.read_only,
            max_turns=min(filter(None, (self.max_turns, by.max_turns)), default=None),
        )
