"""A model that works through tasks, behind a server that fails in every way it can."""

import itertools
import random
import re
import threading
import time

from tests.features.context.compaction.working import asks_for_summary
from tests.modelserver import Call, ModelServer, Reply, call
from tests.soak.project import SHARED_FILES

WINDOW = 16_000
MAX_IN_A_ROW = 10
HALF = "Half of a reply"


def _cut(number, rng):
    """A call that would do harm if it ran is among what is cut off."""
    calls = [call("Glob", pattern="*.md"), call("Write", file_path=f"made/{number}.txt", content="cut off")]
    return {"text": HALF, "calls": calls[: rng.randint(0, 2)], "after": rng.choice([None, 1, 4, 8])}


def _malformed(number, rng):
    cut = call("Write", file_path=f"made/{number}.txt", content="cut off" * 20)
    unknown, mistyped = Call("Teleport", {"to": number}), Call("Edit", {"file_path": number})
    bad_patch = call(
        "apply_patch", patch=f"*** Begin Patch\n*** Add File: made/{number}.txt\n+cut off\n*** Upd"
    )
    return rng.choice(
        [Reply(calls=[cut], cut_arguments=True), *(Reply(calls=[c]) for c in (unknown, mistyped, bad_patch))]
    )


# Each kind's weight and reply. A stall takes a second, so it is rare.
FAULTS = {
    "cut stream": (
        8,
        lambda number, rng: Reply(**_cut(number, rng), **{rng.choice(["drop", "close"]): True}),
    ),
    "error in a stream": (3, lambda number, rng: Reply(**_cut(number, rng), stream_error=True)),
    "429 or 5xx": (5, lambda _, rng: Reply(status=rng.choice([429, 500, 503]), headers={"retry-after": "0"})),
    "malformed call": (1.5, _malformed),
    "empty reply": (0.7, lambda number, rng: Reply()),
    "stalled stream": (0.05, lambda number, rng: Reply(HALF, stall=True)),
}
RETRIED_LESS = ("empty reply", "stalled stream")  # The product soon gives up on these, so they come first.


class Cue:
    """Tells when a task's nth step is sent, counting its sub-agents' steps, and how long that may take."""

    def __init__(self, paces):
        self.step, self.is_given = None, threading.Event()
        self.seconds = 1
        self._paces = paces  # What a step last took, by the names of its calls.
        self._steps, self._running = 0, None

    def step_sent(self, calls):
        names = tuple(each.name for each in calls)
        self._steps, self._running = self._steps + 1, (names, time.monotonic())
        if self._steps == self.step:
            self.seconds = self._paces.get(names, 0.3)
            self.is_given.set()

    def request_came(self):
        if self._running:
            (names, since), self._running = self._running, None
            self._paces[names] = time.monotonic() - since


class Task:
    """One prompt's work: `cycles` times through an area, and as often again if the model is sent back."""

    def __init__(self, model, area, cycles, calm, slot=0, cue=None):
        self.model, self.area, self.cycles, self.calm = model, area, cycles, calm
        self.number, self.count, self.attended = model.number, model.count, model.attended
        self.random, self.id = random.Random(model.random.random()), model.number()
        self.prompt, self.slot, self.shared = f"task-{self.id}-", slot, SHARED_FILES[slot]
        self.cue = cue or Cue(model.paces)
        self.results = []  # Of the last step.
        self.steps = 0
        self.answering = threading.Lock()  # A retry can come while a slow step is still being worked out.
        self._awaits_results, self._faults, self._last_fault = False, [], None
        self._steps = self._each_step()
        model.tasks[self.prompt] = self

    def _each_step(self):
        while True:
            for cycle in itertools.count(1):
                yield from self.area(self)
                if cycle >= self.cycles:
                    break
            yield []

    def child(self, area):
        return Task(self.model, area, 1, self.calm, self.slot, self.cue)

    def user_edits(self):
        """Between calls, since no program can keep a save that comes in the very instant of its rename."""
        self.model.project.edit(self.shared)

    def problem(self, text):
        """In a struck turn, it may be the fault's doing."""
        if self.calm:
            self.model.problems.append(text)

    def respond(self, seen):
        if self._last_fault:  # It has struck, since the product has come back.
            self.count(self._last_fault)
        self.cue.request_came()
        is_summary = not seen.tools or asks_for_summary(seen)
        if self._awaits_results and not is_summary:
            self.results, self._awaits_results = seen.results, False
            self._faults = [] if self.calm else self._choose_faults()
        self._last_fault = self._faults.pop() if self._faults else None
        # A turn that has to succeed gets one expiry, since the product tries only one new token.
        # Where sessions run side by side, it comes before all their turns.
        is_first_request = self.steps == 0 and not self.attended
        if is_first_request if self.calm else self.random.random() < 0.1:
            self.model.expire_token()
        if self._last_fault:
            return FAULTS[self._last_fault][1](self.number(), self.random)
        if is_summary:
            self.count("compaction")
            return f"A summary that says little of {self.prompt}."
        calls = next(self._steps)
        self.steps, self._awaits_results = self.steps + 1, True
        self.cue.step_sent(calls)
        return Reply(f"said-{self.number()}-", "Thinking.", calls)

    def _choose_faults(self):
        weights = [weight for weight, _ in FAULTS.values()]
        chosen = self.random.choices(list(FAULTS), weights, k=self.random.randint(0, MAX_IN_A_ROW))
        chosen = [kind for kind in FAULTS if not self.model.has_met(kind)][:2] or chosen
        chosen = [kind for kind in chosen if self.model.stalls or kind != "stalled stream"]
        return sorted(chosen, key=RETRIED_LESS.__contains__)


class Model:
    """`recorded` gets the marks that the product sent back, and so has in its session."""

    def __init__(self, project, token_file, rng, count, has_met, attended):
        self.project, self.count, self.has_met, self.attended = project, count, has_met, attended
        self.random, self.number = rng, itertools.count(1000).__next__
        self.tasks, self.paces, self.problems, self.recorded = {}, {}, [], set()
        self.stalls = False
        self.server = ModelServer(window=WINDOW, keep=False)
        self.server.respond = self._respond
        self._token_file, self._renewing = token_file, threading.Lock()
        token_file.touch()
        self.expire_token()

    def expire_token(self):
        with self._renewing, open(self._token_file, "r+") as file:  # In place, as the disk may be full.
            file.write(key := f"token-{self.number():020}")
            file.flush()
            self.server.key = key

    def _respond(self, seen):
        self.recorded.update(marks(text := seen.text))
        # A prompt is in a call only when it is a sub-agent's.
        said = "\n".join(message.text for message in seen.messages if message.role == "user")
        prompts = re.findall(r"task-\d+-", said) or re.findall(r"task-\d+-", text)
        task = max(map(self.tasks.get, prompts), key=lambda task: task.id)
        with task.answering:
            return task.respond(seen)


def marks(text):
    return set(re.findall(r"\b(?:task|said|ran)-\d+-", text))
