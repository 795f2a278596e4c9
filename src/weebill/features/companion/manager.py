"""The user's pets as one host sees them: which is selected, and every change to them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from weebill.core.errors import ToolError, WeebillError, explain
from weebill.features.companion import care, mood
from weebill.features.companion.state import MAX_PETS, VERSION, Collection, Pet
from weebill.features.companion.store import Store
from weebill.formats.printable import printable
from weebill.host import Host
from weebill.system.file_status import stamp
from weebill.system.storage import uninterrupted

if TYPE_CHECKING:
    from weebill.features.companion import DecaySettings

T = TypeVar("T")
NO_PET = "You have no companion yet. /buddy hatches one."


class PetManager:
    """A cached copy of the stored collection. Changes go through the store, in a thread."""

    def __init__(self, host: Host, path: Path, seed_setting: str, decay: DecaySettings) -> None:
        self._host = host
        self._seed_setting = printable(seed_setting)
        self._decay = decay
        env = host.settings.env
        self.first_seed = printable(
            seed_setting or env.get("USER") or env.get("USERNAME") or host.paths.home.name
        )
        self.collection = Collection(VERSION)  # As it was last read or written.
        self.pending_causes: list[str] = []  # Causes of moods that are not stored yet.
        self._problems: list[str] = []
        self._store = Store(path, self._problems.append)
        self._file_stamp: object = None
        self._lock = asyncio.Lock()

    @property
    def pet(self) -> Pet | None:
        """The selected pet, brought up to this moment. It is a copy: changes go through `change`."""
        if pet := copy(self._selected(self.collection)):
            care.advance(pet, time.time(), self._decay)
            for cause in self.pending_causes:
                mood.apply_cause(pet, cause)
        return pet

    async def refresh(self) -> None:
        """Take in what other processes have changed."""
        now = stamp(self._store.path)
        await self._run(lambda: (self._store.read(), None))
        self._file_stamp = now

    async def refresh_if_changed(self) -> None:
        """This runs unasked, so a failure is reported only once for each state of the file."""
        if (now := stamp(self._store.path)) != self._file_stamp:
            try:
                await self.refresh()
            except (WeebillError, OSError) as error:
                self.collection = Collection(VERSION)
                self._file_stamp = now
                self._host.notice(explain(error), "warning")

    async def edit(self, change: Callable[[Collection], T]) -> T:
        self._host.paths.private(self._store.path.parent.name)
        return await self._run(lambda: self._store.change(change))

    async def change(self, change: Callable[[Pet], T], seed: str | None = None) -> T:
        """Change the pet with this seed, or else the selected one."""

        def apply(collection: Collection) -> T:
            if not (pet := collection.find(seed) or self._selected(collection)):
                raise ToolError(NO_PET)
            care.advance(pet, time.time(), self._decay)
            while self.pending_causes:
                mood.apply_cause(pet, self.pending_causes.pop(0))
            return change(pet)

        return await self.edit(apply)

    async def store_moods(self) -> None:
        if self.pending_causes and self.pet:
            await self.change(lambda pet: None)

    async def select(self, seed: str, name: str = "", personality: str = "") -> None:
        """Select the pet with this seed. With a `name`, it is added first unless it exists."""

        def apply(collection: Collection) -> None:
            if name and not collection.find(seed):
                if len(collection.pets) >= MAX_PETS:
                    raise ToolError(f"The nest is full at {MAX_PETS} companions. /buddy list shows them.")
                now = time.time()
                pet = Pet(seed, name, personality, hatched=now, updated=now)
                collection.pets.append(pet)
                care.advance(pet, now, self._decay)
            collection.selected[self._seed_setting] = seed

        await self.edit(apply)

    def _selected(self, collection: Collection) -> Pet | None:
        return collection.find(collection.selected.get(self._seed_setting, self.first_seed))

    async def _run(self, work: Callable[[], tuple[Collection, T]]) -> T:
        async with self._lock:
            try:
                self.collection, result = await uninterrupted(asyncio.to_thread(work))
            finally:
                while self._problems:
                    self._host.notice(self._problems.pop(0), "warning")
        self._host.ui.refresh("companion")
        return result
