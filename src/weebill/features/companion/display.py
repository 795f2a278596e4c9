"""The pet on screen: above the input, in the status bar, and as data for the browser."""

from __future__ import annotations

import asyncio
import shutil
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from weebill.config.terminal import TerminalSettings
from weebill.core.views import Line, Span, Styled
from weebill.features.companion import cards, care, mood, sprites
from weebill.features.companion.canvas import Canvas, to_ascii, wrap
from weebill.features.companion.manager import PetManager
from weebill.features.companion.state import Pet
from weebill.host import Host
from weebill.host.status import CompanionInfo

if TYPE_CHECKING:
    from weebill.features.companion import DisplaySettings

TICK, EGG_TICK = 0.4, 0.25
BUBBLE_SECONDS, ANIMATION_TICKS = 14, 10
# One character a tick: 0 is at rest, 1 and 2 fidget, b blinks. Only a change costs a redraw.
_IDLE = "00000000b000000110000000b00022200000b0b000001100"
# What care looks like: the eyes, and what floats up beside the pet.
_ANIMATIONS = {
    "pet": ("^", "♥", "#e8739e"),
    "feed": ("^", "nom", "#f09020"),
    "treat": ("*", "✦", "#d9a400"),
    "play": ("*", "♪", "#5b9bf0"),
    "rest": (sprites.BLINK, "z", "#9d9fe8"),
    "hatch": ("O", "✦", "#d9a400"),
}
_EGG = r"""
     .--.            .--.          .--.            .--.          \ .--. /
    / .  \          / .  \        / .  \          / ./ \        - /\/\/\ -
   | .  o |        / .  o |      | .  o \        |\/\/\ |         (o  o)
   |  o  .|        |  o  ./      \  o  .|        |  o \/|        |\/\/\/|
    `----'          `----'        `----'          `----'          `----'
""".splitlines()[1:]
_WOBBLE, _CRACK = (0, 1, 0, 2), (3, 3, 4, 4)


class PetDisplay:
    """Draws and animates the pet, its speech bubble and the hatching egg."""

    def __init__(self, host: Host, manager: PetManager, settings: DisplaySettings) -> None:
        self._host, self._manager, self._settings = host, manager, settings
        self._printed = host.interface.prints
        self.has_panel = host.interface.panels
        self.ascii = host.settings.read(TerminalSettings).ascii or (
            self._printed and not sys.stdout.encoding.lower().startswith("utf")
        )
        self._ticks = 0
        self._bubble = ""
        self._bubble_until = 0.0
        self._animation = ""
        self._animation_began = 0
        self._egg_frame: int | None = None
        self._awake = asyncio.Event()
        host.ui.panels["companion"] = self._panel
        host.ui.segments["companion"] = self._segment
        host.status.companion = self._info
        if self.has_panel:
            host.background(self._animate())

    @property
    def width(self) -> int:
        """The room that a command's picture has."""
        return shutil.get_terminal_size().columns if self._printed else cards.CARD_WIDTH

    def view(self, lines: list[Line]) -> Styled:
        return Styled(to_ascii(lines) if self.ascii else lines)

    def say(self, text: str, animation: str = "") -> None:
        self._bubble = text
        self._bubble_until = time.monotonic() + BUBBLE_SECONDS
        self._animation = animation
        self._animation_began = self._ticks
        self._host.ui.refresh("companion")

    def wake(self) -> None:
        self._awake.set()

    @asynccontextmanager
    async def hatching(self) -> AsyncIterator[None]:
        """An egg wobbles for as long as this lasts, and then cracks."""

        async def play(frames: tuple[int, ...], repeat: bool = False) -> None:
            while self._host.interface.full_screen:
                for frame in frames:
                    self._egg_frame = frame
                    self._host.ui.refresh("frame")
                    await asyncio.sleep(EGG_TICK)
                if not repeat:
                    return

        wobbling = self._host.background(play(_WOBBLE, repeat=True))
        try:
            yield
            wobbling.cancel()
            await play(_WOBBLE + _CRACK)
        finally:
            wobbling.cancel()
            self._egg_frame = None

    def _visible_pet(self) -> Pet | None:
        return None if self._manager.collection.muted else self._manager.pet

    async def _animate(self) -> None:
        while True:
            if not self._visible_pet():  # No timer runs for a pet that is not there.
                self._awake.clear()
                await self._awake.wait()
            await asyncio.sleep(TICK)
            before = self._phase()
            self._ticks += 1
            await self._manager.refresh_if_changed()
            if self._bubble and time.monotonic() > self._bubble_until:
                self.say("")
            elif self._host.interface.full_screen and self._phase() != before:
                self._host.ui.refresh("frame")

    def _phase(self) -> str | int:
        """A letter of the idle loop, or the tick that a care animation has reached."""
        passed = self._ticks - self._animation_began
        return passed if self._animation and passed < ANIMATION_TICKS else _IDLE[self._ticks % len(_IDLE)]

    def _pose(self, pet: Pet) -> tuple[int, str]:
        """The sprite's frame and its eye."""
        if isinstance(phase := self._phase(), int):
            return 0 if self._animation == "rest" else phase % 3, _ANIMATIONS[self._animation][0]
        return (0, sprites.BLINK) if phase == "b" else (int(phase), mood.eye(pet))

    def _segment(self) -> Line:
        pet = self._visible_pet()
        if not pet or (self._settings.size == "full" and not self._host.agent.running):
            return []
        return [sprites.face(pet.genes, self._pose(pet)[1]), Span(f" {pet.name}", "dim")]

    def _panel(self, width: int) -> list[Line]:
        if self._egg_frame is not None:
            return [[Span(row[15 * self._egg_frame :][:15], "#c9a578")] for row in _EGG]
        pet = self._visible_pet()
        if not pet or self._host.agent.running:  # The reply gets the rows, and the status bar a face.
            return []
        if self._settings.size == "face":
            return self.view(cards.speech(pet, self._bubble, width)).lines if self._bubble else []
        # Always the same height, so that nothing moves under the user's hands.
        canvas = Canvas(min(width, 76), sprites.HEIGHT)
        left = sprites.WIDTH + 2
        canvas.put(1, 0, sprites.sprite(pet.genes, *self._pose(pet), self.ascii))
        room = canvas.width - left - 4
        if isinstance(phase := self._phase(), int):
            _, mark, style = _ANIMATIONS[self._animation]
            for n in (0, 2):
                sway = (phase + n // 2) % 2 if len(mark) < 2 else 0
                canvas.text(left + sway, 4 - (phase + n) % 5, mark, style)
        if self._bubble and room >= 36:
            bubble = cards.bubble(self._bubble, room, sprites.color(pet.genes), sprites.HEIGHT - 2)
            canvas.put(left + 3, 0, bubble)
        elif self._bubble:
            canvas.put(left + 3, 0, [[Span(row, "italic")] for row in wrap(self._bubble, room + 1, 5)])
        else:
            feeling = [
                [Span(row, "dim")] for row in wrap(care.urgent_need(pet) or mood.strongest(pet), room, 2)
            ]
            canvas.put(left + 3, 2, [[Span(pet.name, sprites.color(pet.genes))], *feeling])
        return self.view(canvas.lines()).lines

    def _info(self) -> CompanionInfo | None:
        if not (pet := self._manager.pet):
            return None
        genes, eye = pet.genes, mood.eye(pet)
        poses = ((0, eye), (1, eye), (2, eye), (0, sprites.BLINK))
        return CompanionInfo(
            **care.summary(pet),
            personality=pet.personality,
            muted=self._manager.collection.muted,
            bubble=self._bubble if self._visible_pet() else "",
            face=sprites.face(genes, eye).text,
            frames=[sprites.sprite(genes, *pose, self.ascii) for pose in poses],
        )
