"""Driving a host the way a front does."""

import asyncio
import shutil

import pytest

from weebill.core import events

KEY = "sk-test-0123456789abcdef"
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
UNANSWERED = object()  # As one of a Driver's answers, it leaves the question open.
APIS = ["anthropic", "chat", "responses", "ollama"]


def needs(*names):
    """Skips a test where none of these programs is installed. `.ci/run` installs them all."""
    return pytest.mark.skipif(not any(map(shutil.which, names)), reason=f"needs {names[0]}")


def api_settings(api_format, server):
    return {
        "anthropic": {"provider": "anthropic", "api_key": KEY},
        "chat": {"provider": "openai", "api_key": KEY, "model": "test-model"},
        "responses": {"provider": "openai", "api_key": KEY, "api": "responses", "model": "gpt-6.2-sol"},
        "ollama": {"provider": "ollama", "model": "test-model"},
    }[api_format] | {"base_url": server.url}


async def until(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


class Driver:
    """Records a host's events, and answers its questions from `answers`.

    An answer is a key, an Answer, None, or a function of the question that gives one of those. Once they
    run out, questions are dismissed. Without `answers`, nobody attends, as in a headless run.
    """

    def __init__(self, host, answers=None):
        self.host, self.agent, self.answers = host, host.agent, answers
        self.events = []
        host.bus.attended = answers is not None
        host.bus.subscribe(self._on_event)

    def _on_event(self, event):
        self.events.append(event)
        if isinstance(event, events.Asked):
            answer = self.answers.pop(0) if self.answers else None
            answer = answer(event.question) if callable(answer) else answer
            if answer is UNANSWERED:
                return
            self.host.bus.answer(
                event.question.id, events.Answer(answer) if isinstance(answer, str) else answer
            )

    async def run(self, text):
        """A prompt or a slash command, to its Result."""
        return await self.host.runner.submit_and_wait(text)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def results(self):
        return [event.result for event in self.of(events.ToolEnded)]

    @property
    def questions(self):
        return [event.question for event in self.of(events.Asked)]

    @property
    def notices(self):
        return [event.text for event in self.of(events.Notice)]
