"""Each agent's shell state. A session holds only an id, so that no value gets into it or into an export.

A state never changes, and each has a private file. So a rewind, a fork and a resume all find theirs.
"""

import json
import os
import re
import time
from collections.abc import Container, Iterable
from contextlib import suppress

from msgspec import Struct

from weebill.config.keys import MIN_SECRET
from weebill.config.settings import Settings
from weebill.core.agent import Agent
from weebill.features.work.shell_state.definitions import Definition, Definitions, by_key
from weebill.system.storage import owner_only

VERSION = 1
KEEP_SECONDS = 30 * 24 * 3600  # After a file's last use.
_KEY = "shell"  # In the session's state.


class State(Struct):
    """What commands have changed, by where they ran."""

    outside: Definitions = {}
    inside: Definitions = {}  # In the sandbox. These never reach a command outside.

    def changed(self, changes: Iterable[Definition], sandboxed: bool, undone: set[str]) -> "State":
        """`undone` has the keys of the changes that only take back an earlier one."""
        new = by_key(changes)
        layer = _without((self.inside if sandboxed else self.outside) | new, undone)
        return State(self.outside, layer) if sandboxed else State(layer, _without(self.inside, new))


def _without(definitions: Definitions, keys: Container[str]) -> Definitions:
    return {key: definition for key, definition in definitions.items() if key not in keys}


class StateStore:
    """Keeps states in memory, and all but their secrets on disk."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.paths.data / "shell"
        self._states: dict[str, State] = {}
        self._pruned = False
        self.losses: list[str] = []  # What a resume could not bring back, until the model has been told.

    def get(self, agent: Agent) -> State:
        """A sub-agent has its parent's until it changes something."""
        state_id = next(filter(None, (one.session.state.get(_KEY) for one in agent.lineage)), None)
        if not (isinstance(state_id, str) and re.fullmatch(r"[0-9a-f]{16}", state_id)):
            return State()
        if state_id not in self._states:
            self._states[state_id] = self._load(state_id)
        return self._states[state_id]

    def set(self, agent: Agent, state: State) -> None:
        state_id = os.urandom(8).hex()
        self._states[state_id] = state
        with suppress(OSError):  # A full disk costs only the resume, which then says so.
            self._save(state_id, state)
        agent.session.set(_KEY, state_id)

    def _save(self, state_id: str, state: State) -> None:
        keys = self._settings.secrets()
        layers = {"outside": state.outside.values(), "inside": state.inside.values()}
        secret = {
            definition
            for layer in layers.values()
            for definition in layer
            if definition.looks_secret
            or any(key in (definition.value or "") for key in keys if len(key) >= MIN_SECRET)
        }
        data = {name: [d for d in layer if d not in secret] for name, layer in layers.items()}
        text = json.dumps({"version": VERSION, **data, "left_out": sorted({d.name for d in secret})})
        file = self._settings.paths.private("shell") / f"{state_id}.json"
        with open(file, "x", encoding="ascii", opener=owner_only) as out:
            out.write(text)
        if not self._pruned:
            self._pruned = True
            for old in self._folder.iterdir():
                if time.time() - old.stat().st_mtime > KEEP_SECONDS:
                    old.unlink()

    def _load(self, state_id: str) -> State:
        file = self._folder / f"{state_id}.json"
        try:
            data = json.loads(file.read_bytes())
            if data["version"] != VERSION:
                raise ValueError
            state = State(*(by_key(Definition(*one) for one in data[name]) for name in ("outside", "inside")))
            if left_out := ", ".join(data["left_out"]):
                self.losses.append(f"Secrets are not stored, so the resumed shell lacks: {left_out}.")
            os.utime(file)
        except (OSError, ValueError, KeyError, TypeError):
            self.losses.append("The variables and functions from before the resume are gone.")
            return State()
        return state
