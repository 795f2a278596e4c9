"""What happens, pushed to whoever listens, and the one way to ask a person something."""

import asyncio
import itertools
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, TypeVar

from msgspec import Struct, field

from weebill.core.errors import Outcome, Remedy
from weebill.core.messages import Image, Message, StopReason, ToolCall, ToolResult, Usage
from weebill.core.policy import Mode
from weebill.core.shields import shields
from weebill.core.views import View

MAIN = "main"  # The id of the agent that the user talks to.
CompactionTrigger = Literal["manual", "auto"]
SessionReason = Literal["startup", "resume", "clear", "fork"]

if TYPE_CHECKING:
    import typing_extensions

    # The default lets a plain `Result` pass as a type. `typing` has defaults from Python 3.13 on.
    OutputT = typing_extensions.TypeVar("OutputT", default=Any)
else:
    OutputT = TypeVar("OutputT")


class Attempt(Struct):
    """One of the tries that `attempts` allows."""

    number: int
    model: str
    outcome: Outcome  # "done" if it passed.
    steps: int
    usage: Usage
    patch: str = ""  # For a failed one, the file that holds its changes.


class CheckState(Struct):
    """Where the check of `until` stands. With "tests_changed" it exited with 0, but that does not count."""

    command: str
    status: Literal["not_run", "running", "passed", "failed", "tests_changed"] = "not_run"
    rounds: int = 0  # How often it has run in this turn.
    exit_code: int | None = None  # Of its last run; None if that ran out of time.
    output: str = ""  # Of its last run, cut down.
    changed: list[str] = []  # The files of the check, and the existing tests, that the run has changed.
    attempts: list[Attempt] = []


class Result(Struct, Generic[OutputT]):
    """How a turn, or a command, ended."""

    outcome: Outcome = "done"
    text: str = ""  # The model's last reply, or what a command displayed.
    error: str = ""  # Why the outcome is not "done".
    exit_code: int = 0  # What the `weebill` command would exit with.
    steps: int = 0  # The number of model replies.
    model_seconds: float = 0.0  # Time spent waiting for them.
    stop_reason: StopReason | None = None  # Why the last one ended.
    denials: list[ToolCall] = []  # The calls that were refused.
    data: Any = None  # A command's answer for programs.
    usage: Usage = field(default_factory=lambda: Usage(cost=0.0))  # Tokens, those of sub-agents included.
    # Only `weebill.Agent` fills in these two, so that an event does not hold a turn's messages in memory.
    messages: list[Message] = []  # What the run added to the conversation.
    output: OutputT | None = None  # The value that `output=` asked for, if the outcome is "done".
    check: CheckState | None = None  # If the turn had to pass one.
    remedies: list[Remedy] = []  # For `error`.

    @property
    def cost(self) -> float | None:
        """US dollars, with sub-agents. None if the price of a model that was used is unknown."""
        return self.usage.cost


class Option(Struct, frozen=True):
    """One possible answer to a question."""

    key: str  # For an approval, the key to press.
    label: str
    detail: str = ""


class Question(Struct):
    """What the user is asked: to approve, to choose, to type an answer or to edit a text."""

    kind: Literal["approval", "choice", "text", "edit"]
    title: str
    options: list[Option] = []
    views: list[View] = []
    reason: str = ""
    text: str | None = None  # Not None where words are welcome; for "edit", the text to change.
    call: ToolCall | None = None
    secret: bool = False  # The words must not be shown or kept.
    asker: str = ""  # A child agent's name.
    id: int = 0


class Answer(Struct, frozen=True):
    """The key of the chosen option, and any text that the user typed."""

    key: str = ""
    text: str = ""


YES_NO = [Option("y", "Yes"), Option("n", "No")]


def is_yes(answer: Answer | None) -> bool:
    return answer is not None and answer.key == "y"


class Event(Struct, tag_field="type", tag=True, kw_only=True):
    """Something that happened. `msgspec.to_builtins(event)` gives a dict with its class name as `type`."""

    agent: str = MAIN  # The id of the agent that it happened to.


class TurnStarted(Event):
    """An agent began to work on a prompt."""

    name: str = ""
    parent: str | None = None
    call_id: str | None = None  # The parent's call that made this agent.


class TurnEnded(Event):
    """An agent stopped working, for whatever reason."""

    result: Result


class MessageAdded(Event):
    """A message was written to the session."""

    message: Message


class RequestStarted(Event):
    """A request was sent to the model. Discard the deltas of an earlier one that added no message."""

    model: str


class TextDelta(Event):
    """A piece of the reply's text, as it streams in."""

    text: str


class ThinkingDelta(Event):
    """A piece of the model's reasoning, as it streams in."""

    text: str


class CallDelta(Event):
    """The model is writing a tool call."""

    name: str
    size: int  # Characters of arguments so far.
    path: str = ""  # The file that they name, once known.
    lines: int = 0  # Line ends in them so far.
    tail: str = ""  # The end of the newest argument that has several lines.


class Retrying(Event):
    """The request starts over after `delay` seconds. Discard its deltas so far."""

    attempt: int
    attempts: int
    delay: float
    reason: str
    status: int | None = None


class ToolStarted(Event):
    """A call passed the gate and began to run."""

    call: ToolCall
    title: str


class ToolOutput(Event):
    """Live output of a running call."""

    call_id: str
    text: str


class ToolEnded(Event):
    """A call has its result. Also sent for a call that was refused, and so never started."""

    call: ToolCall
    result: ToolResult


class Asked(Event):
    """A question waits for an answer."""

    question: Question


class Answered(Event):
    """The question with this id is no longer open."""

    id: int


Level = Literal["info", "warning", "error"]


class Notice(Event):
    """A line for the user, which the model does not see."""

    text: str
    level: Level = "info"
    remedies: list[Remedy] = []


class Notify(Protocol):
    def __call__(self, text: str, level: Level = "info") -> None: ...


class Shown(Event):
    """What a command displays."""

    views: list[View]
    remedies: list[Remedy] = []  # If it failed.


class SessionOpened(Event):
    """The main agent works on a session from now on: at the start, and after each switch."""

    reason: SessionReason


class BusyChanged(Event):
    """A prompt or command has begun or ended. When one ends, `busy` tells whether another holds the queue."""

    busy: bool


class ModeChanged(Event):
    """The permission mode was changed."""

    mode: Mode


class ModelChanged(Event):
    """The main agent uses another model from now on."""

    model: str


class Compacted(Event):
    """Older messages were replaced by a summary."""

    trigger: CompactionTrigger
    tokens_before: int


class Rewound(Event):
    """The conversation went back to before `prompt`, which an interface offers for editing.

    After a redo has brought the conversation back, `prompt` is empty.
    """

    prompt: str
    images: list[Image] = []  # Those of the prompt.


class FilesRestored(Event):
    """An undo, a redo or a rewind changed files."""


class Todo(Struct):
    """One item of the model's task list."""

    content: str
    status: Literal["pending", "in_progress", "completed"]


class TodosChanged(Event):
    """The main agent's task list was replaced."""

    todos: list[Todo]


class StatusChanged(Event):
    """A status segment, a panel or a value of `host.status` may differ, so interfaces draw them again."""

    source: str = ""  # The feature that says so.


class Changed(Event):
    """Sent with each of the events from SessionOpened on, for programs written before those existed."""

    topic: str
    data: Any = None


class Bus:
    """Delivers events to subscribers, and questions to whichever interface answers first."""

    def __init__(self) -> None:
        self.attended = False  # An interface that can answer questions sets this.
        self.pending: dict[int, tuple[Asked, asyncio.Future[Answer | None]]] = {}
        self._subscribers: list[Callable[[Event], object]] = []
        self._ids = itertools.count(1)

    def subscribe(self, subscriber: Callable[[Event], object]) -> Callable[[], None]:
        """Call `subscriber`, which must not block, with each event. Returns the way to stop."""
        self._subscribers.append(subscriber)
        return lambda: self._subscribers.remove(subscriber)

    def emit(self, event: Event) -> None:
        for subscriber in tuple(self._subscribers):
            try:
                subscriber(event)
            except Exception:  # A broken screen must not cost the user their turn.
                logging.getLogger("weebill").exception("A subscriber failed on %s", type(event).__name__)

    async def ask(self, question: Question, agent: str = MAIN) -> Answer | None:
        """Wait for the first answer from any interface. None if nobody is there, or it was dismissed."""
        if not self.attended or any(shield.is_interrupted for shield in shields.get()):
            return None
        question.id = next(self._ids)
        asked, answer = Asked(question, agent=agent), asyncio.get_running_loop().create_future()
        self.pending[question.id] = asked, answer
        for shield in shields.get():
            shield.answers.append(answer)
        try:
            self.emit(asked)
            return await self.pending[question.id][1]
        finally:
            del self.pending[question.id]
            self.emit(Answered(question.id, agent=agent))

    def answer(self, question_id: int, answer: Answer | None) -> bool:
        """False if the question is no longer open."""
        _, future = self.pending.get(question_id, (None, None))
        if future is None or future.done():
            return False
        future.set_result(answer)
        return True
