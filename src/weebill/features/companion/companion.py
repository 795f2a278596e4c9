"""The companion's parts put together, and how it follows the agent's work."""

from __future__ import annotations

import asyncio
import re
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from weebill.core import events
from weebill.core.errors import WeebillError
from weebill.core.views import Plain, View
from weebill.features.companion import cards, mood, words
from weebill.features.companion.commands import Commands
from weebill.features.companion.display import PetDisplay
from weebill.features.companion.manager import PetManager
from weebill.features.companion.state import Pet
from weebill.features.companion.voice import ModelVoice
from weebill.host import Host, Reply

if TYPE_CHECKING:
    from weebill.features.companion import DecaySettings, DisplaySettings, IdentitySettings, NeedleSettings
    from weebill.features.companion.needle import Classifier

MAX_TALK = 20  # Exchanges that the pet remembers.
MAX_MESSAGE = 500  # Characters. Longer input is never taken as meant for the pet.
MAX_PENDING_CAUSES = 25  # Moods are stored at the end of a turn, or after this many causes.
PAUSE = 0.6  # Before a comment, so that none is paid for when the user goes straight on or leaves.
_GREETING = r"(?:hey|hi|hello|oi|thanks|thank you|good (?:morning|evening|night))"
_OPENER = r"(?:how|what|who|why|where|are|do you|did you|can you|tell|say|hi|hello|i|you)\b"


class Companion:
    """Connects the pet to a host: events move its moods, it comments on turns, and it can be talked to."""

    def __init__(
        self,
        host: Host,
        pets_file: Path,
        care_help: dict[str, str],
        identity: IdentitySettings,
        display_settings: DisplaySettings,
        decay: DecaySettings,
        needle: NeedleSettings,
    ) -> None:
        self._host = host
        self._display_settings = display_settings
        self._needle_settings = needle
        self.manager = PetManager(host, pets_file, identity.buddy_seed, decay)
        self.display = PetDisplay(host, self.manager, display_settings)
        self.voice = ModelVoice(host, identity.buddy_model)
        self.commands = Commands(host, self.manager, self.display, self.voice, care_help)
        self._prompt = self._turn_highlight = ""
        self._commenting: asyncio.Task[None] | None = None
        self._quiet_until = 0.0
        host.bus.subscribe(self._on_event)
        host.on_close.add(self.manager.store_moods)
        host.section("companion", lambda agent: "" if agent.parent else self._prompt_section())

    @cached_property
    def needle(self) -> Classifier:
        from weebill.features.companion.needle import Classifier

        return Classifier(self._host, self._needle_settings, self.manager)

    async def intercept(self, text: str) -> Reply | None:
        """Take input that is meant for the pet. All else goes on to the model."""
        await self.manager.refresh_if_changed()
        if self._needle_settings.enabled and (action := await self.needle.action(text)):
            return await self.commands.run([action])
        pet, text = self.manager.pet, text.strip()
        # A script's prompt is always for the agent, whatever it begins with.
        if pet and self._host.interface.interactive and is_addressed_to(pet.name, text):
            return await self._talk(pet, words.short_line(text, MAX_MESSAGE))
        return None

    async def _talk(self, pet: Pet, text: str) -> Reply:
        def remember(pet: Pet) -> None:
            pet.talk = [*pet.talk, (text, answer)][-MAX_TALK:]
            mood.apply_cause(pet, "talk")

        self._cancel_comment()
        problems: list[View] = []
        try:
            answer = await self.voice.answer(pet, text)
        except WeebillError as error:
            answer = words.canned_remark(pet, "talk")
            problems = [Plain(str(error), "dim")]
        else:
            await self.manager.change(remember, pet.seed)
        return Reply([self.display.view(cards.speech(pet, answer, self.display.width)), *problems])

    def _prompt_section(self) -> str:
        pet = self.manager.pet
        return f"The user's terminal pet is {pet.name}, a {pet.genes.species}." if pet else ""

    def _on_event(self, event: events.Event) -> None:
        if cause := mood.cause(event, self._host.agent.tools):
            self._record_cause(cause)
        match event:
            case events.StatusChanged(source="companion"):
                self.display.wake()
            case _ if event.agent != events.MAIN:
                pass
            case events.TurnStarted():
                self._prompt = self._turn_highlight = ""
                self._cancel_comment()
            case events.MessageAdded(message=message) if message.role == "user" and message.text:
                self._prompt = message.text
            case events.TurnEnded(result=result) if self.manager.pet:
                self._host.background(self.manager.store_moods())
                if (
                    result.outcome == "done"
                    and self.display.has_panel
                    and time.monotonic() >= self._quiet_until
                ):
                    self._commenting = self._host.background(self._comment(result.text))

    def _record_cause(self, cause: str) -> None:
        if self.manager.pet:
            self.manager.pending_causes.append(cause)
            if len(self.manager.pending_causes) == MAX_PENDING_CAUSES:
                self._host.background(self.manager.store_moods())
            if cause in ("passed", "failed") or self._turn_highlight not in ("passed", "failed", "edited"):
                self._turn_highlight = cause

    def _cancel_comment(self) -> None:
        if self._commenting:
            self._commenting.cancel()
        self.display.say("")

    async def _comment(self, reply: str) -> None:
        await asyncio.sleep(PAUSE)
        if not (pet := self.manager.pet) or self.manager.collection.muted:
            return
        self._quiet_until = time.monotonic() + self._display_settings.quiet_seconds
        remark = words.canned_remark(pet, self._turn_highlight)
        # With a cost limit, the money is kept for the user's work.
        if not self.voice.shares_local_model and "max_cost" not in self._host.settings.sources:
            with suppress(WeebillError):
                remark = await self.voice.remark(pet, self._prompt, reply, self._turn_highlight)
        self.display.say(remark)


def is_addressed_to(name: str, text: str) -> bool:
    """Whether the text speaks to the pet. For one called Pip, "pip install x" and "pip: not found" do not."""
    if len(text) > MAX_MESSAGE or "\n" in text:
        return False
    escaped_name = re.escape(name)
    forms = (
        rf"{escaped_name}(?:[,!?]|\.*$| {_OPENER})",
        rf"(?-i:{escaped_name}): ",
        rf"{_GREETING},? {escaped_name}(?:[ ,!?]|\.*$)",
        rf"{_OPENER}[^,]*, {escaped_name}[.!?]*$",
    )
    return any(re.match(form, text, re.IGNORECASE) for form in forms)
