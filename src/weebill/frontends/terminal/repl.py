"""What each event and each key does."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

from weebill import providers
from weebill.core import events
from weebill.core.errors import WeebillError, explain
from weebill.core.events import MAIN, Answer, Question
from weebill.core.messages import Image
from weebill.core.policy import Mode
from weebill.core.views import Line
from weebill.frontends.common import can_steer
from weebill.frontends.terminal.composer import Composer
from weebill.frontends.terminal.display import Display
from weebill.frontends.terminal.greeting import greeting
from weebill.frontends.terminal.keycodes import Key
from weebill.frontends.terminal.layout import Layout
from weebill.frontends.terminal.question_queue import QuestionQueue
from weebill.frontends.terminal.renderer import Caret
from weebill.frontends.terminal.status import SPINNER_SECONDS
from weebill.frontends.terminal.transcript import Transcript
from weebill.host import Host
from weebill.host.commands import EXIT_WORDS
from weebill.system.terminal import HAS_PSEUDO_TERMINALS

DOUBLE_ESCAPE_SECONDS = 0.6  # Seconds within which a second Esc counts as a pair.
_NEXT_MODE: dict[Mode, Mode] = {
    "default": "accept-edits",
    "accept-edits": "plan",
    "plan": "auto",
    "auto": "default",
}
_EXIT_HINT = "Press ctrl+c again to leave"


class Repl:
    """The interactive terminal: passes the host's events to the screen, and the user's keys to the host."""

    def __init__(self, host: Host, one_shot: bool) -> None:
        self.host = host
        self.display = display = Display(host, self._build_frame, self._press, self._exit)
        self.transcript = Transcript(host, display.renderer)
        self.composer = Composer(host, display.redraw)
        self.questions = QuestionQueue(host, display.renderer, self.composer, display.redraw)
        self.layout = Layout(host, display.renderer, self.transcript, self.composer, self.questions)
        self.layout.has_input = not one_shot
        self._exit_code: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[None]] = set()
        self._held_keys: list[Key] | None = None  # What is typed while an image is being read.
        self._sending = True  # Input waits while the host starts, and while earlier input runs.
        self._question_in_editor = 0  # Its id, or 0.
        self._last_key = "", 0.0

    async def run(self, startup_commands: list[str], prompt: str) -> int:
        host = self.host
        with self.display.open(self._final_lines):
            unsubscribe = host.bus.subscribe(self._on_event)
            host.bus.attended = True
            host.ui.show_screen = self.display.show_screen
            host.ui.copy = self.display.copy
            host.ui.lend_terminal = self.display.lend if HAS_PSEUDO_TERMINALS else None
            try:
                if not prompt:
                    self._greet()
                self._spawn(self._start(startup_commands, prompt))
                return await self._exit_code
            finally:
                host.bus.attended = False
                host.ui.show_screen = host.ui.copy = host.ui.lend_terminal = None
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)
                unsubscribe()

    def _exit(self, outcome: int | BaseException) -> None:
        if self._exit_code.done():
            return
        if isinstance(outcome, int):
            self._exit_code.set_result(outcome)
        else:  # Explained now, while the log is open to take the traceback.
            self._exit_code.set_exception(WeebillError(explain(outcome)))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._exit(error)
            self.display.redraw()

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)

    async def _start(self, startup_commands: list[str], prompt: str) -> None:
        await self.host.runner.start(prompt)
        for command in startup_commands:
            await self.host.runner.submit(command)
        if prompt:
            self.transcript.prompt_echoed = True
            return self._exit((await self.host.runner.submit_and_wait(prompt)).exit_code)
        providers.connect_ahead(self.host.agent.provider)
        self._sending = False
        self._send_queued()

    def _greet(self) -> None:
        renderer = self.display.renderer
        self.transcript.add(greeting(self.host.paths, renderer.width, renderer.theme.ascii))

    def _final_lines(self) -> list[Line]:
        self._return_unsent_to_draft()
        self.composer.take()  # What was not sent is in the history at the next start.
        self.transcript.end_stream()
        if (session := self.host.agent.session).stored and self.layout.has_input:
            self.transcript.notice(f"To go on: weebill --resume {session.id[:8]}")
        return self.transcript.take()

    def _build_frame(self) -> tuple[list[Line], list[Line], Caret | None]:
        finished = self.transcript.take()
        self.questions.on_frame()
        dialog = self.questions.dialog
        if (
            dialog
            and dialog.question.kind == "edit"
            and self.questions.accepts_keys
            and not self._question_in_editor
        ):
            self._question_in_editor = dialog.question.id
            self._spawn(self._edit_answer(dialog.question))
        live, caret = self.layout.draw()
        if self.layout.activity.began and not dialog:
            self.display.redraw(SPINNER_SECONDS)
        return finished + self.transcript.take(), live, caret

    # Events.

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.Asked(question=question):
                self.questions.add(event)
                self.display.notify(f"waiting for you: {question.title}")
            case events.Answered(id=question_id):
                self.questions.drop(question_id)
            case events.Notice(text=text, level=level):
                self.transcript.notice(text, level)
            case events.Shown(views=views):
                self.transcript.show(views)
            case events.BusyChanged(busy=busy):
                self.layout.activity.set_busy(busy)
                self._send_queued()
            case events.SessionOpened(reason="resume"):
                self.transcript.replay()
            case events.SessionOpened(reason="clear") if self.layout.has_input:
                self._greet()
            case events.Rewound(prompt=prompt, images=images):
                self.composer.prepend([self.composer.images.restore(prompt, images)])
            case _ if event.agent == MAIN:
                self.transcript.on(event)
                self.layout.activity.on(event)
                if isinstance(event, events.TurnEnded):
                    self._turn_ended(event.result)
        self.display.redraw()

    def _turn_ended(self, result: events.Result) -> None:
        if result.outcome != "done":
            self._return_unsent_to_draft()
        if result.outcome != "interrupted" and not self.layout.queued:
            self.display.notify("finished" if result.outcome == "done" else "stopped")

    def _return_unsent_to_draft(self) -> bool:
        """Return to the draft whatever the model has not read yet."""
        texts = [
            self.composer.images.restore(message.text, [b for b in message.content if isinstance(b, Image)])
            for message in self.host.runner.take_back()
        ]
        texts += self.layout.queued
        self.layout.queued = []
        self.composer.prepend(texts)
        return bool(texts)

    # Keys.

    def _press(self, key: Key) -> None:
        if self._held_keys is not None:
            return self._held_keys.append(key)
        host, composer = self.host, self.composer
        previous_key, previous_at = self._last_key
        self._last_key = key.name, time.monotonic()
        flash = self.layout.flash
        self.layout.flash = ""
        if key.name == "closed":
            self._exit(1)
        elif key.name == "c-l":
            self.display.renderer.clear_to_scrollback()
        elif key.name == "c-o":
            self.transcript.expand_last_result()
        elif key.name == "s-tab" and not self.questions.dialog:  # A question hides the mode.
            host.set_mode(_NEXT_MODE[host.agent.granted.mode])
        elif self.questions.press(key, self.layout.has_input):
            self._last_key = "", 0.0
        elif key.name == "c-b" and host.runner.busy and host.workspace.send_to_background():
            pass
        elif not self.layout.has_input:
            if key.name in ("escape", "c-c") and not host.runner.interrupt():
                self._exit(130)
        elif key.name == "c-d" and not composer.editor.text:
            self._exit(0)
        elif key.name == "c-g" or (previous_key, key.name) == ("c-x", "c-e"):
            self._spawn(self._edit_draft())
        elif (
            key.name == "up"
            and not composer.editor.text
            and not composer.menu
            and self._return_unsent_to_draft()
        ):
            pass
        elif attaching := composer.attaching(key):
            self._held_keys = [key] if key.name in ("enter", "tab") else []
            self._spawn(self._attach(attaching))
        elif composer.press(key):
            if not self._sending:
                host.runner.expect(composer.editor.text)
            self._last_key = "", 0.0
        elif key.name == "enter" or (key.name == "tab" and host.runner.busy):
            self._send(composer.take(), steer=key.name == "enter")
        elif key.name == "c-c":
            self._on_ctrl_c(again=flash == _EXIT_HINT)
        elif key.name == "escape":
            self._on_escape(
                twice=previous_key == "escape" and time.monotonic() - previous_at < DOUBLE_ESCAPE_SECONDS
            )

    async def _attach(self, attaching: Coroutine[Any, Any, None]) -> None:
        await attaching
        keys, self._held_keys = self._held_keys or [], None
        # They were typed into the draft, so they must not answer a question that has come up since.
        press = self.composer.press if self.questions.dialog else self._press
        for key in keys:
            press(key)

    def _interrupt(self) -> bool:
        if stopped := self.host.runner.interrupt():
            self._return_unsent_to_draft()
            self._last_key = "", 0.0
        return stopped

    def _on_ctrl_c(self, again: bool) -> None:
        if again:
            self._exit(0)
        elif self._interrupt():
            pass
        elif self.composer.editor.text:
            self.composer.take()
        else:
            self.layout.flash = _EXIT_HINT

    def _on_escape(self, twice: bool) -> None:
        if self._interrupt() or not twice:
            return
        if self.composer.editor.text:
            self.composer.take()
        elif self.host.commands.find("rewind"):
            self._send("/rewind")

    async def _edit(self, text: str) -> str | None:
        try:
            return await self.display.edit(text)
        except (WeebillError, OSError) as error:
            self.transcript.notice(str(error), "error")
        return None

    async def _edit_draft(self) -> None:
        if (text := await self._edit(self.composer.text)) is not None:
            self.composer.set(text.rstrip())

    async def _edit_answer(self, question: Question) -> None:
        text = await self._edit(question.text or "")
        self.host.bus.answer(question.id, None if text is None else Answer(text=text))
        self.questions.drop(question.id)
        self._question_in_editor = 0

    # Input.

    def _send(self, text: str, steer: bool = True) -> None:
        host = self.host
        command = host.commands.find(text.split()[0][1:]) if text.startswith("/") else None
        if text.lower() in EXIT_WORDS:
            self._exit(0)
        elif command and command.anytime and (self._sending or host.runner.busy) and host.runner.started:
            self.transcript.prompt(text)
            host.runner.send(text)
        elif text and steer and can_steer(host, text):
            host.runner.send(text, self.composer.images.named_in(text))
        elif text:
            self.layout.queued.append(text)
            self._send_queued()

    def _send_queued(self) -> None:
        if (
            self.layout.queued
            and not self._sending
            and not self.host.runner.busy
            and not self._exit_code.done()
        ):
            self._sending = True
            self._spawn(self._submit(self.layout.queued.pop(0)))

    async def _submit(self, text: str) -> None:
        self.transcript.prompt(text)
        self.transcript.prompt_echoed = True
        try:
            await self.host.runner.submit(text, self.composer.images.named_in(text))
        finally:
            self._sending = self.transcript.prompt_echoed = False
        self._send_queued()
