"""Work that an interrupt lets finish, such as a write. It must not go on waiting for the user."""

import asyncio
from contextvars import ContextVar
from typing import Any


class Shield:
    """Stands around one such piece of work, and dismisses its questions once it has been interrupted."""

    def __init__(self) -> None:
        self.is_interrupted = False
        self.answers: list[asyncio.Future[Any]] = []  # To the questions that it has asked.

    def interrupt(self) -> None:
        self.is_interrupted = True
        for answer in self.answers:
            if not answer.done():
                answer.set_result(None)


shields: ContextVar[tuple[Shield, ...]] = ContextVar("shields", default=())  # Those around the running task.
