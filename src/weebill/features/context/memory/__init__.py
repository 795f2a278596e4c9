"""Memory: notes that outlast a session. A "dream" has the model consolidate them into topics."""

from __future__ import annotations

import asyncio
import os
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from weebill.config.project import project_root
from weebill.config.settings import Section
from weebill.core.agent import Agent
from weebill.core.errors import ConfigError, WeebillError, explain
from weebill.core.events import MAIN, Event, TurnEnded, TurnStarted
from weebill.host import Flag, Host, Invocation, Reply
from weebill.host.commands import Handler
from weebill.stages import Prefix
from weebill.system.paths import folder_key

if TYPE_CHECKING:
    from weebill.features.context.memory.store import Store

FLAGS = [
    Flag("--memory-dir", "memory_dir", "where memory is kept", "DIR"),
    Flag("--dream-interval", "dream_interval_hours", "hours between automatic dreams (default: 24)", "HOURS"),
    Flag("--dream-min-sessions", "dream_min_sessions", "sessions between automatic dreams (default: 5)", "N"),
    Flag("--no-auto-dream", "auto_dream", "tidy the memory only on /dream", const=False),
]
RETRY_SECONDS = 3600  # After an automatic dream that did not finish.


class MemorySettings(Section):
    memory_dir: str = ""  # By default, `memory` in the data folder.
    auto_dream: bool = True  # Dream in the background when one is due.
    dream_interval_hours: Annotated[float, Meta(ge=0)] = 24.0  # The least time between two such dreams.
    dream_min_sessions: Annotated[int, Meta(ge=0)] = 5  # The fewest sessions between them.

    @staticmethod
    def needs_trust(key: str, value: Any) -> bool:
        return key == "memory_dir"


class Memory:
    """The user's and the project's stores: their prompt section, the Memory tool, and when to dream."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.settings = host.settings.read(MemorySettings)
        chosen = self.settings.memory_dir
        self.folder = Path(
            os.path.abspath(host.paths.expand(chosen) if chosen else host.paths.data / "memory")
        )
        if chosen and os.path.exists(self.folder) and not os.path.isdir(self.folder):
            raise ConfigError(f"memory_dir: {self.folder} is a file. Name a folder.")
        self._dream_task: asyncio.Task[None] | None = None

    @cached_property
    def stores(self) -> dict[str, Store]:
        from weebill.features.context.memory.store import Store

        paths = self.host.paths
        key = folder_key(project_root(paths.workspace, paths.home))
        return {
            "user": Store("user", self.folder / "user"),
            "project": Store("project", self.folder / "projects" / key),
        }

    def section(self, agent: Agent) -> str:
        parts = []
        for store in self.stores.values() if os.path.isdir(self.folder) else ():
            try:
                if text := store.prompt_text():
                    parts.append(f"Your notes on the {store.scope}, which may be out of date:\n{text}")
            except (WeebillError, OSError) as error:
                self.host.notice(f"Skipped the {store.scope} memory: {explain(error)}", "warning")
        return "\n\n".join(parts)

    async def tool(
        self, action: Literal["save", "read"], text: str, scope: Literal["project", "user"] = "project"
    ) -> str:
        """Save a short, lasting fact or preference for later sessions, or read a topic of your notes.

        text: The note, or the topic's name
        """
        from weebill.features.context.memory import commands

        if action == "read":
            return await asyncio.to_thread(commands.read_topic, self.stores, scope, text)
        await commands.save(self.host, self.stores[scope], text)
        return "Saved."

    def command(self, name: str) -> Handler:
        async def run(invocation: Invocation) -> Any:
            from weebill.features.context.memory import commands

            return await getattr(commands, name)(self.host, self.stores, invocation)

        return run

    async def dream(self, invocation: Invocation) -> Reply | str:
        if self._dream_task and not self._dream_task.done():
            self._dream_task.cancel()
            await asyncio.wait([self._dream_task])
        return "\n".join([await self._consolidate(store) for store in self.stores.values()])

    async def _consolidate(self, store: Store) -> str:
        from weebill.features.context.memory.dream import dream

        try:
            count = await dream(self.host.agent, store)
        except (WeebillError, OSError) as error:
            raise WeebillError(f"The dream failed, and the notes are kept: {explain(error)}") from None
        if not count:
            return f"The {store.scope} memory has no new notes."
        return f"Folded {count} {'note' if count == 1 else 'notes'} into the {store.scope} memory."

    def on_event(self, event: Event) -> None:
        if not isinstance(event, TurnStarted | TurnEnded) or event.agent != MAIN:
            return
        if self._dream_task and not self._dream_task.done():
            # A model on this machine answers one request at a time, and the user's comes first.
            if isinstance(event, TurnStarted) and self.host.agent.provider.name in ("local", "ollama"):
                self._dream_task.cancel()
        elif isinstance(event, TurnEnded) and event.result.outcome == "done" and os.path.isdir(self.folder):
            self._dream_task = self.host.background(self._dream_if_due())

    async def _dream_if_due(self) -> None:
        for store in self.stores.values():
            try:
                if await asyncio.to_thread(self._dream_is_due, store):
                    self.host.notice(await self._consolidate(store))
            except (WeebillError, OSError) as error:
                self.host.notice(explain(error), "warning")

    def _dream_is_due(self, store: Store) -> bool:
        interval = self.settings.dream_interval_hours * 3600
        since = store.state().dreamed
        if time.time() - since < interval or not store.files("logs"):
            return False
        folder = self.host.sessions.folder
        files = folder.glob("*.jsonl") if store.scope == "project" else folder.parent.glob("*/*.jsonl")
        sessions = sum(os.path.getmtime(file) >= since for file in files)
        return sessions >= self.settings.dream_min_sessions and store.claim_dream(
            min(interval, RETRY_SECONDS)
        )


def setup(host: Host) -> None:
    memory = Memory(host)
    host.section("memory", memory.section, Prefix.MEMORY)
    host.add_tool(
        memory.tool,
        name="Memory",
        subject="text",
        read_only=True,  # It cannot touch the workspace.
        parallel=lambda arguments: False,
        offered=lambda agent: agent.parent is None,
    )
    add = host.command
    add("remember", "Save a note for later sessions", hint="[--user | --project] TEXT", anytime=True)(
        memory.command("remember")
    )
    add("memory", "Show what is remembered", hint="[TOPIC]", anytime=True)(memory.command("show"))
    add("forget", "Remove a note from memory", hint="[--all] [WORDS]")(memory.command("forget"))
    add("dream", "Fold the new notes into topics and an index")(memory.dream)
    # A headless run ends with its turn, and a spending limit is meant for the user's own work.
    if (
        memory.settings.auto_dream
        and not host.interface.exits_when_done
        and "max_cost" not in host.settings.sources
    ):
        host.bus.subscribe(memory.on_event)
