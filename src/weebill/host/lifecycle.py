"""A run's start and end, and the sessions that it opens and leaves between them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import get_args

from weebill import providers
from weebill.config.settings import Settings
from weebill.core.agent import Agent
from weebill.core.errors import Remedy, explain
from weebill.core.events import (
    Level,
    Notice,
    SessionOpened,
    SessionReason,
)
from weebill.core.policy import Mode
from weebill.core.session import Session
from weebill.host.hooks import HostHooks
from weebill.workspace.sessions import SessionStore

_MODE_FOR_THIS_RUN = ("--mode", "WEEBILL_MODE", "mode")  # The last is a keyword of `weebill.Agent`.
_KEPT_STATE = ("model", "effort", "added_folders", "workspace")  # These are not part of what was said.


class Lifecycle:
    """Runs the features' hooks at each of these moments. `Runner` adds the queue of input."""

    def __init__(self, agent: Agent, hooks: HostHooks, sessions: SessionStore, settings: Settings) -> None:
        self._agent, self._hooks, self._sessions, self._settings = agent, hooks, sessions, settings
        self.started = False
        self._held_notices: list[Notice] | None = []

    def notice(self, text: str, level: Level = "info", remedies: Sequence[Remedy] = ()) -> None:
        notice = Notice(text, level, list(remedies))
        if self._held_notices is None:
            self._agent.bus.emit(notice)
        else:
            self._held_notices.append(notice)

    async def switch(self, session: Session, reason: SessionReason) -> None:
        """Leave the present session for this one."""
        if self.started:
            await self._run_hooks(self._hooks.session_end, reason)
        self._agent.session.log.close()
        self._agent.session = session
        self._agent.inbox.clear()
        if session.damaged:
            lines = ", ".join(map(str, session.damaged[:10]))
            self.notice(
                f"Skipped damaged lines of {session.log.path}: {lines}. The rest is intact.", "warning"
            )
        if session.stored and (mode := session.state.get("mode", "default")) in get_args(Mode):
            self._agent.grant(mode=mode)
        if self.started:
            await self._announce_session(reason)

    async def resume(self, path: str, fork: bool = False, fork_id: str = "") -> None:
        """Switch to the session stored there, or to a fork of it."""
        if path != self._agent.session.log.path:
            store = self._sessions
            session = store.fork(store.peek(Path(path)), id=fork_id) if fork else store.open(path)
            if session.log.path not in (path, None) and not fork:
                self.notice(
                    f"That session is open in another process, so this is a fork of it: {session.id}."
                )
            if self._settings.sources.get("mode") in _MODE_FOR_THIS_RUN and not self._agent.session.stored:
                # Asked for just now, so it beats the stored mode.
                session.set("mode", self._agent.granted.mode)
            await self.switch(session, "resume")

    def go_back(self, entry: int) -> None:
        """Go on from this entry of the session, with the present model and mode."""
        session = self._agent.session
        kept = {key: session.state[key] for key in _KEPT_STATE if key in session.state}
        kept["mode"] = self._agent.granted.mode  # Going back must not loosen the mode at a resume.
        session.rewind(entry)
        self._agent.inbox.clear()
        for key, value in kept.items():
            session.set(key, value)

    def flush_notices(self) -> None:
        """Send the notices that were held until an interface listens."""
        held, self._held_notices = self._held_notices or [], None
        for notice in held:
            self._agent.bus.emit(notice)

    async def choose_model(self) -> None:
        """Part of `start`, for a command that needs the model in a host that is not started."""
        await self._run_hooks(self._hooks.choose_model)

    async def start(self, first_input: str = "") -> None:
        """Call once the interface has subscribed."""
        self.flush_notices()
        self.started = True
        await self.choose_model()
        # A session that chose its own model gets it back later in the start.
        if "model" not in self._agent.session.state and self.expect(first_input):
            await asyncio.sleep(0)  # Let the handshake begin before the rest of the start takes the CPU.
        await self._run_hooks(self._hooks.start)
        await self._announce_session("resume" if self._agent.session.stored else "startup")

    def expect(self, draft: str) -> bool:
        """Input that is about to come. If it is for the model, begin to connect, and say if that began."""
        return draft.lstrip()[:1] not in ("", "/", "!") and providers.connect_ahead(self._agent.provider)

    async def close(self) -> None:
        if self.started:
            self.started = False
            await self._run_hooks(self._hooks.session_end, "exit")
        await self._run_hooks(self._hooks.close)
        self._agent.session.log.close()

    async def _announce_session(self, reason: SessionReason) -> None:
        if (mode := self._agent.granted.mode) != self._agent.session.state.get("mode", "default"):
            self._agent.session.set("mode", mode)
        await self._run_hooks(self._hooks.session_start, reason)
        self._agent.emit(SessionOpened(reason))

    async def _run_hooks(self, steps: Iterable[Callable[..., Awaitable[object]]], *arguments: str) -> None:
        for step in steps:
            try:
                await step(*arguments)
            except Exception as error:  # One broken feature must not stop the rest.
                self.notice(explain(error), "error")
