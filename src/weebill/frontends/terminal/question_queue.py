"""Open questions, shown one at a time, and guarded against keys that were meant for the draft."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from weebill.core.events import MAIN, Answer, Asked
from weebill.frontends.terminal.composer import Composer
from weebill.frontends.terminal.dialog import Dialog
from weebill.frontends.terminal.keycodes import Key
from weebill.frontends.terminal.renderer import Renderer
from weebill.host import Host

PAUSE_SECONDS = 0.35  # Seconds without a key before a question takes any.
PAUSE_IN_DRAFT_SECONDS = 1.0  # The same, while a draft is being written.


class QuestionQueue:
    """Holds the open questions and routes keys to the first.

    A question can appear while the user is typing, so it accepts keys only after a pause. Words that are
    typed at an approval go to the draft, and so does every letter while there is a draft. Enter sends that
    draft, unless an option is selected.
    """

    def __init__(
        self, host: Host, renderer: Renderer, composer: Composer, redraw: Callable[[], None]
    ) -> None:
        self._host, self._renderer, self._composer, self._redraw = host, renderer, composer, redraw
        self.dialogs: dict[int, Dialog] = {}
        self.accepts_keys = False  # Whether keys reach the question.
        self._expected: set[int] = set()  # Ids of questions that need no pause.
        self._shown: Dialog | None = None
        self._answered_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._pressed_at = 0.0

    @property
    def dialog(self) -> Dialog | None:
        return next(iter(self.dialogs.values()), None)

    def add(self, event: Asked) -> None:
        question = event.question
        self.dialogs[question.id] = Dialog(question, self._renderer, partial(self._answer, question.id))
        # The user expects a question from the command that they have just entered.
        idle = event.agent == MAIN and not self._host.agent.running and not self._composer.editor.text
        if idle and (question.kind != "approval" or time.monotonic() - self._pressed_at < PAUSE_SECONDS):
            self._expected.add(question.id)
        # So does a text field that their answer has just opened.
        if question.kind == "text" and time.monotonic() - self._answered_at < PAUSE_SECONDS:
            self._expected.add(question.id)

    def drop(self, question_id: int, answered_here: bool = False) -> None:
        self._expected.discard(question_id)
        dialog = self.dialogs.pop(question_id, None)
        if dialog and dialog.words and not answered_here:  # A browser answered, or the turn ended.
            self._composer.prepend([dialog.words])
        if dialog is self._shown:
            self._cancel_wait()
            self.accepts_keys = False
            self._shown = None

    def _answer(self, question_id: int, answer: Answer | None) -> None:
        asked, _ = self._host.bus.pending.get(question_id, (None, None))
        # Dismissing a tool's approval stops the turn, which would otherwise just try something else.
        if answer is None and asked and asked.question.kind == "approval" and asked.question.call:
            self._stop_asker(asked.question.asker.partition(" ")[0])
        self._answered_at = time.monotonic()
        self._host.bus.answer(question_id, answer)
        self.drop(question_id, answered_here=True)

    def _stop_asker(self, asker: str) -> None:
        """A worker in the background is no part of the turn, so it is stopped by itself."""
        if any(worker.id == asker and worker.background for worker in self._host.status.workers()):
            self._host.runner.send(f"/agents stop {asker}")
        else:
            self._host.runner.interrupt()

    def on_frame(self) -> None:
        """Call at each frame. The wait for a pause starts when a question is first drawn."""
        if (dialog := self.dialog) and dialog is not self._shown:
            self._shown = dialog
            if dialog.question.id in self._expected:
                self.accepts_keys = True
            else:
                self._wait_for_pause()

    def _cancel_wait(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _wait_for_pause(self) -> None:
        self._cancel_wait()
        self.accepts_keys = False
        seconds = PAUSE_IN_DRAFT_SECONDS if self._composer.editor.text else PAUSE_SECONDS
        self._timer = asyncio.get_running_loop().call_later(seconds, self._accept_keys)

    def _accept_keys(self) -> None:
        self.accepts_keys = True
        self._redraw()

    def press(self, key: Key, has_input: bool) -> bool:
        """False leaves the key to the caller. Keys that come too early go to the draft, if there is one."""
        self._pressed_at = time.monotonic()
        self.on_frame()
        if not (dialog := self.dialog):
            return False
        if key.name in ("escape", "c-c"):  # These never grant anything, so they need not wait.
            dialog.press(Key("escape"))
            return True
        if key.name == "enter" and self._enter_sends_draft(dialog):
            self._wait_for_pause()
            return False
        continues_draft = key.name == "text" and bool(self._composer.editor.text) and not dialog.takes_text
        used = self.accepts_keys and not continues_draft and dialog.press(key)
        if self.accepts_keys and (dialog.takes_text or not has_input or (used and not dialog.typed_words)):
            return True
        if typed := dialog.take_typed():
            self._composer.press(Key("text", typed))
        if has_input and not used and key.name not in ("up", "down", "c-r", "enter", "tab"):
            self._composer.press(key)
        self._wait_for_pause()
        return True

    def _enter_sends_draft(self, dialog: Dialog) -> bool:
        if self.accepts_keys and dialog.takes_enter:
            return False
        draft = self._composer.editor.text.strip()
        return bool(draft) and dialog.option_named(draft) is None  # A "y" that came too early is no prompt.
