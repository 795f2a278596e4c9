"""The updates that browsers get over the WebSocket.

Nothing is queued for a browser. It is sent the present state of whatever changed since its last update, so a
slow one holds nothing up, and one that joins late or comes back misses nothing, an open question included.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from typing import Any

from weebill.core import events
from weebill.core.messages import Image, Message, Text, user
from weebill.core.session import encode
from weebill.frontends.web import status
from weebill.frontends.web.open_file import Summary
from weebill.frontends.web.timeline import Timeline
from weebill.frontends.web.unread import STATE, UnreadInput
from weebill.host import Host, Screen
from weebill.host.activity import activity, last_lines, written_tail

FRAME_SECONDS = 0.04  # Seconds between two updates.
SCREEN_ROWS = 24


def image_urls(message: Message) -> list[str]:
    return [f"data:{b.media_type};base64,{b.data}" for b in message.content if isinstance(b, Image)]


class _Browser:
    """One connection, and what it has been sent so far."""

    def __init__(self, columns: int) -> None:
        self.columns = columns  # Characters that fit in a panel.
        self.update_due = asyncio.Event()
        self.stale: set[int] | None = None  # Ids of the items that it has old versions of; None for all.
        self.streamed: dict[int, int] = {}  # How much it has of each reply that is still growing.
        self.parts: dict[str, bytes] = {}
        self.draft = ""
        self.draft_images: list[str] = []  # Data URLs.


class Broadcaster:
    """Follows one host's events, and sends each connected browser what has changed."""

    def __init__(self, host: Host, open_sessions: Callable[[], list[Summary]]) -> None:
        self._host, self._open_sessions = host, open_sessions
        self._ended = False
        self._browsers: set[_Browser] = set()
        self._activity = self._tail = ""
        self._revision = 0  # Grows when files or sessions may have changed, for the page to fetch them again.
        self._screen: tuple[Screen, asyncio.Event] | None = None
        self.unread = UnreadInput(host)
        self.timeline = Timeline(host, self._on_change)
        host.bus.subscribe(self._on_event)
        host.hooks.session_end.add(self._return_steering)

    def schedule_update(self) -> None:
        for browser in self._browsers:
            browser.update_due.set()

    def end(self) -> None:
        """The session is closed, so its browsers get no more."""
        self._ended = True
        self.schedule_update()

    def bump_revision(self) -> None:
        self._revision += 1
        self.schedule_update()

    def _on_change(self, item_id: int | None) -> None:
        for browser in self._browsers:
            if item_id is None:
                browser.stale = None
            elif browser.stale is not None:
                browser.stale.add(item_id)
        self.schedule_update()

    def _on_event(self, event: events.Event) -> None:
        self.timeline.on(event)
        self.unread.store()
        if event.agent == events.MAIN:
            self._activity = activity(event, self._activity)
            self._tail = written_tail(event, self._tail)
        match event:
            case events.ToolEnded() | events.TurnStarted() | events.BusyChanged():
                self.bump_revision()
            case events.FilesRestored() | events.SessionOpened():
                self.bump_revision()
            case events.Rewound(prompt=prompt, images=images):
                self.give_back(Message("user", [Text(prompt), *images]))
        self.schedule_update()

    def give_back(self, message: Message) -> None:
        """Put its words and images into each browser's draft."""
        for browser in self._browsers:
            browser.draft = "\n\n".join(filter(None, [browser.draft, message.text]))
            browser.draft_images += image_urls(message)
        self.schedule_update()

    async def _return_steering(self, reason: str) -> None:
        if reason != "exit":  # Then it stays stored, for the next start.
            for message in self._host.runner.steering():
                self.give_back(message)
            self._host.agent.session.set(STATE, None)

    async def updates(self, columns: int) -> AsyncGenerator[str, None]:
        """JSON messages for one browser: all of the state, and then what changes."""
        browser = _Browser(columns)
        self._browsers.add(browser)
        try:
            while not self._ended:
                browser.update_due.clear()
                for text in self.unread.take_left_over():
                    self.give_back(user(text))
                if update := dict(self._changed_items(browser)) | dict(self._changed_parts(browser)):
                    # API keys are not masked in questions: an edited file would be saved without its key.
                    questions = {"questions": update.pop("questions")} if "questions" in update else {}
                    yield self._host.sessions.hide_keys(encode(update).decode())
                    if questions:
                        yield encode(questions).decode()
                await asyncio.sleep(FRAME_SECONDS)
                await browser.update_due.wait()
        finally:
            self._browsers.remove(browser)

    def _changed_items(self, browser: _Browser) -> Iterator[tuple[str, Any]]:
        stale = browser.stale
        browser.stale = set()
        if stale is None:
            browser.streamed.clear()
            yield "page", self.timeline.page()
        elif stale:
            yield "changes", [self._change(browser, item_id) for item_id in sorted(stale)]

    def _change(self, browser: _Browser, item_id: int) -> object:
        item = self.timeline.items.get(item_id)
        sent_length = browser.streamed.pop(item_id, None)
        if item is None:
            return {"id": item_id, "removed": True}
        if item.status != "streaming":
            return item
        browser.streamed[item_id] = len(item.text)
        return item if sent_length is None else {"id": item_id, "append": item.text[sent_length:]}

    def _changed_parts(self, browser: _Browser) -> Iterator[tuple[str, Any]]:
        host = self._host
        parts = {
            "status": status.summary(host)
            | {"activity": self._activity, "writing": last_lines(self._tail), "revision": self._revision},
            "open": self._open_sessions(),
            "panels": status.panels(host, browser.columns),
            **status.widgets(host),
            "unread": [message.text[:500] for message in host.runner.unread()],
            "screen": self._screen[0].draw(browser.columns, SCREEN_ROWS) if self._screen else None,
            "questions": [asked.question for asked, _ in host.bus.pending.values()],
        }
        for name, value in parts.items():
            if browser.parts.get(name) != (encoded := encode(value)):
                browser.parts[name] = encoded
                yield name, value
        if draft := browser.draft:
            browser.draft = ""
            yield "draft", draft
        if images := browser.draft_images:
            browser.draft_images = []
            yield "images", images

    async def show_screen(self, screen: Screen) -> None:
        closed = asyncio.Event()
        self._screen = screen, closed
        try:
            while not closed.is_set():
                self.schedule_update()
                try:
                    await asyncio.wait_for(closed.wait(), screen.interval)
                except TimeoutError:
                    screen.tick()
        finally:
            self._screen = None
            self.schedule_update()

    def press(self, key: str) -> None:
        if self._screen and not self._screen[0].press(key):
            self._screen[1].set()
        self.schedule_update()
