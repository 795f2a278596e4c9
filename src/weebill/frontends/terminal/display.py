"""Owning the terminal: scheduling frames, handing it to an editor or a full-screen view, and restoring it."""

from __future__ import annotations

import asyncio
import base64
import re
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

from weebill.config.terminal import TerminalSettings
from weebill.core.views import Line
from weebill.formats.printable import one_line
from weebill.frontends.terminal.cells import clean_line
from weebill.frontends.terminal.keyboard import Keyboard
from weebill.frontends.terminal.keycodes import Key
from weebill.frontends.terminal.renderer import Caret, Renderer, terminal_size, write
from weebill.frontends.terminal.theme import Theme
from weebill.host import Host, Screen
from weebill.system import terminal
from weebill.system.keys import raw_input

if TYPE_CHECKING:
    from weebill.frontends.terminal.passthrough import Passthrough

FRAME_SECONDS = 1 / 30  # Seconds between frames that no key asked for.
RESIZE_PAUSE = 0.3  # Drawing waits until a drag has ended, since tmux tells of a new size this late.
_SCREEN_KEYS = ("up", "down", "left", "right", "enter", "tab", "escape")  # Passed on by name.
_COLOR = re.compile(r"rgba?:" + "/".join([r"([0-9a-fA-F]{2})[0-9a-fA-F]*"] * 3))


class Display:
    """Connects the keyboard and the renderer to the REPL, and limits how often frames are drawn."""

    def __init__(
        self,
        host: Host,
        build_frame: Callable[[], tuple[list[Line], list[Line], Caret | None]],
        on_key: Callable[[Key], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self._host, self._build_frame, self._on_key, self._on_error = host, build_frame, on_key, on_error
        self._settings = host.settings.read(TerminalSettings)
        self.renderer = Renderer(Theme(self._settings, host.settings.env), host.settings.env)
        self._keyboard = Keyboard(self._press)
        self._terminal_modes = ExitStack()
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._drawn_at = self._paused_until = 0.0
        self._pressed_at = time.monotonic()
        self._released = True
        self._handover_lock = asyncio.Lock()
        self._screen_keys: asyncio.Queue[Key] | None = None
        self._passthrough: Passthrough | None = None

    @contextmanager
    def open(self, final_lines: Callable[[], list[Line]]) -> Iterator[None]:
        """Take the terminal. `final_lines` gives the lines to leave on it."""
        with terminal.attached(self._resized), self._terminal_modes:
            self._acquire()
            if self.renderer.theme.queries_background:
                write("\x1b]11;?\x07")  # Asks for the background colour. Any reply arrives as a key.
            try:
                yield
            finally:
                self._released = True
                try:
                    self.renderer.draw(final_lines(), [], None)
                finally:
                    self._release()

    def _acquire(self) -> None:
        self._terminal_modes.enter_context(self._keyboard.listening())
        self._released = False
        self.redraw(0)

    def _release(self) -> None:
        self._released = True
        if terminal_size() != (self.renderer.width, self.renderer.height):
            self.renderer.resized()
        self.renderer.erase_live_area()
        self._terminal_modes.close()

    def redraw(self, delay: float | None = None) -> None:
        """Draw after this many seconds at the latest; by default, with the next frame."""
        due = self._drawn_at + FRAME_SECONDS if delay is None else self._loop.time() + delay
        due = max(due, self._paused_until)
        if self._timer and self._timer.when() <= due:
            return
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(due, self._draw)

    def _draw(self) -> None:
        self._timer = None
        if self._released:
            return
        if self._loop.time() < self._paused_until:
            return self.redraw()
        try:
            if terminal_size() != (self.renderer.width, self.renderer.height):
                self.renderer.resized()
            self.renderer.draw(*self._build_frame())
        except Exception as error:
            self._on_error(error)
        self._drawn_at = self._loop.time()

    def _resized(self) -> None:
        self._paused_until = self._loop.time() + RESIZE_PAUSE
        self.redraw()
        if self._screen_keys:
            self._screen_keys.put_nowait(Key("resized"))
        if self._passthrough:
            self._passthrough.resize()

    def _press(self, key: Key) -> None:
        try:
            if key.name == "background":
                return self._read_background(key.text)
            self._pressed_at = time.monotonic()
            if self._screen_keys and key.name != "closed":
                self._screen_keys.put_nowait(key)
            elif key.name == "c-z":
                self._release()
                terminal.suspend()
                self._acquire()
            else:
                self._on_key(key)
            self.redraw(0)
        except Exception as error:
            self._on_error(error)

    def _read_background(self, answer: str) -> None:
        if color := _COLOR.match(answer):
            red, green, blue = (int(part, 16) for part in color.groups())
            self.renderer.theme.set_background((red, green, blue))

    def notify(self, text: str) -> None:
        """Ring the bell or send a desktop notification, if no key has been pressed for a while."""
        settings, env = self._settings, self._host.settings.env
        if settings.notify == "off" or time.monotonic() - self._pressed_at < settings.notify_after:
            return
        if settings.notify == "bell":
            return write("\a")
        text = one_line(text, 100).replace(";", ",")
        if env.get("TERM") == "xterm-kitty":
            write(f"\x1b]99;;Weebill: {text}\x1b\\")
        elif env.get("VTE_VERSION") or env.get("TERM", "").startswith(("foot", "rxvt")):
            write(f"\x1b]777;notify;Weebill;{text}\x07")
        else:
            write(f"\x1b]9;Weebill: {text}\x07")

    def copy(self, text: str) -> None:
        """Ask the terminal to put this on its clipboard (OSC 52), which works over SSH too."""
        write(f"\x1b]52;c;{base64.b64encode(text.encode(errors='replace')).decode()}\x07")

    @asynccontextmanager
    async def _hand_over(self) -> AsyncIterator[None]:
        async with self._handover_lock:
            self._draw()
            self._release()
            try:
                yield
            finally:
                self._terminal_modes.close()
                self._acquire()

    async def edit(self, text: str) -> str:
        async with self._hand_over():
            return await terminal.edit(
                text, self._host.paths.private("drafts"), self._host.settings.child_env()
            )

    @asynccontextmanager
    async def lend(self) -> AsyncIterator[Passthrough]:
        from weebill.frontends.terminal.passthrough import Passthrough

        async with self._hand_over():
            self._passthrough = lent = Passthrough(self._host.runner.interrupt)
            try:
                with raw_input(lent.press, lambda: self._on_key(Key("closed"))), terminal.raw_output():
                    yield lent
            finally:
                self._passthrough = None
                lent.take_back()

    async def show_screen(self, screen: Screen) -> None:
        async with self._hand_over():
            self._terminal_modes.enter_context(self._keyboard.listening())
            self._screen_keys = keys = asyncio.Queue[Key]()
            write("\x1b[?1049h")
            try:
                await self._run_screen(screen, keys)
            finally:
                self._screen_keys = None
                write("\x1b[?1049l\x1b[?25h")

    async def _run_screen(self, screen: Screen, keys: asyncio.Queue[Key]) -> None:
        due = self._loop.time() + screen.interval
        while True:
            self.renderer.resized()
            lines = screen.draw(self.renderer.width, self.renderer.height)
            self.renderer.draw_full_screen([clean_line(line) for line in lines])
            try:
                async with asyncio.timeout_at(due):
                    key = await keys.get()
            except TimeoutError:
                screen.tick()
                due = self._loop.time() + screen.interval
                continue
            if key.name == "c-c":
                return
            if key.name == "text" and not all(screen.press(character) for character in key.text):
                return
            if key.name in _SCREEN_KEYS and not screen.press(key.name):
                return
