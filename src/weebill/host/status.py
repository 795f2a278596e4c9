"""The state of a run as values, which features provide and interfaces and other features read."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from weebill.core import events
from weebill.core.session import Session
from weebill.core.views import Line

McpStatus = Literal["pending", "connected", "failed", "needs-auth", "disabled"]


class ContextUsage(Struct):
    """Tokens in the main agent's context, and the number at which it is compacted."""

    used: int
    limit: int


class McpServerInfo(Struct):
    """A configured MCP server, and whether it is connected."""

    name: str = ""
    status: McpStatus = "pending"


class WorkerInfo(Struct):
    """A sub-agent that is running."""

    id: str
    description: str
    type: str
    status: str
    step: str  # What it is doing now.
    background: bool


class CompanionInfo(Struct):
    """The pet, for an interface that draws it by itself."""

    name: str
    species: str
    rarity: str
    shiny: bool
    treats: int
    mood: str
    hunger: int
    happiness: int
    energy: int
    health: int
    age_days: float
    personality: str
    muted: bool
    bubble: str
    face: str
    frames: list[list[Line]]


async def _ready() -> None:
    pass


class Status:
    """`host.status`. Each is a function, which the feature that knows the value replaces in its `setup`."""

    def __init__(self) -> None:
        self.context: Callable[[], ContextUsage | None] = lambda: None
        self.todos: Callable[[], list[events.Todo]] = list
        self.check: Callable[[], events.CheckState | None] = lambda: None  # That of `until`.
        self.lean: Callable[[], bool] = lambda: False  # Whether the session has the small models' profile.
        self.effort: Callable[[], str] = str  # Of the main model; empty for its default.
        self.sandbox: Callable[[], str] = lambda: "off"  # In a few words.
        self.skills: Callable[[], list[str]] = list
        self.skill_text: Callable[[str], str] = lambda name: ""
        self.agent_types: Callable[[], list[str]] = list
        self.workers: Callable[[], list[WorkerInfo]] = list
        self.companion: Callable[[], CompanionInfo | None] = lambda: None
        self.mcp_servers: Callable[[], list[McpServerInfo]] = list
        self.wait_for_mcp: Callable[[], Awaitable[None]] = _ready  # Until each has connected or failed.


class Cost(Struct):
    """What a session has cost, with its sub-agents."""

    dollars: float
    complete: bool  # False if a model's price is unknown, so that `dollars` leaves it out.


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:.4f}" if 0 < dollars < 1 else f"${dollars:,.2f}"


def session_cost(session: Session) -> Cost:
    costs = [usage.cost for usage in session.spent.values()]
    return Cost(sum(cost for cost in costs if cost), None not in costs)
