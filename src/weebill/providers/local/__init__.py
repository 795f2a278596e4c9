"""A GGUF model run in this process by llama.cpp."""

from __future__ import annotations

import asyncio
import importlib.util
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weebill.core.errors import ConfigError
from weebill.core.events import TextDelta, ThinkingDelta
from weebill.core.messages import Block, Image, Message, Text
from weebill.core.provider import Emit, Limits, ModelError, Request
from weebill.providers.local.store import DEFAULT_MODEL, ModelSource
from weebill.providers.plain_text import flatten
from weebill.providers.resolution import ProviderConfig
from weebill.providers.settings import LocalSettings

if TYPE_CHECKING:
    from weebill.providers.local.engine import Engine

NO_ENGINE = (
    "Running a model locally needs the `local` extra. Start `weebill` in a terminal or pass "
    "--allow-download to have it installed, or run `pip install '.[local]'` in Weebill's source folder."
)


def installed(module: str) -> bool:
    importlib.invalidate_caches()  # It may have been installed a moment ago.
    return importlib.util.find_spec(module) is not None


class LocalProvider:
    """Loads the model on first use, and runs it on one worker thread."""

    name = "local"

    def __init__(self, config: ProviderConfig) -> None:
        settings, model = config.settings, config.model or DEFAULT_MODEL
        self.source = ModelSource(settings.paths, model)
        self.model = Path(model).name if self.source.repository is None else model
        self.limits = Limits(window=0, output=0, tools=False, images=False, schemas=True)
        self._window = config.endpoint.context_window
        self._max_tokens = config.options.max_tokens
        self._settings = settings.read(LocalSettings, "local")
        self._engine: Engine | None = None
        # llama.cpp does one thing at a time, so requests queue up for one thread.
        self._thread = ThreadPoolExecutor(1, "weebill-local")

    @property
    def loaded(self) -> bool:
        return self._engine is not None

    async def _in_thread(self, work: Callable[[], Any]) -> Any:
        return await asyncio.wrap_future(self._thread.submit(work))

    async def prepare(self, emit: Emit) -> None:
        if self._engine is None:
            await self._in_thread(self._load)

    def _load(self) -> None:
        if self._engine:
            return
        if (file := self.source.file()) is None:
            raise ConfigError(
                f"{self.model} is not downloaded yet. Start `weebill --provider local --model {self.model}` "
                "in a terminal to be asked, or pass --allow-download."
            )
        if not installed("llama_cpp"):
            raise ConfigError(NO_ENGINE)
        try:
            from weebill.providers.local.engine import Engine
        except (ImportError, OSError, RuntimeError) as error:  # A prebuilt library may not suit this system.
            raise ConfigError(
                f"The engine does not load: {error}. Compile it with "
                "`pip install --force-reinstall --no-binary llama-cpp-python llama-cpp-python`."
            ) from None

        engine = Engine(file, self._window, self._settings.threads, self._settings.gpu_layers)
        self.limits.window, self.limits.parameters = engine.window, engine.billions
        self.limits.output = min(self._max_tokens or engine.window // 4, engine.window)
        self._engine = engine

    async def complete(self, request: Request, emit: Emit) -> Message:
        await self.prepare(emit)
        from weebill.providers.local.engine import GenerationJob

        engine, loop, stop = self._engine, asyncio.get_running_loop(), threading.Event()
        assert engine
        text: list[str] = []
        thinking = False

        def deliver(piece: str) -> None:
            nonlocal thinking
            if piece == ("</think>" if thinking else "<think>") and not "".join(text[:9]).strip():
                thinking = not thinking
            elif not stop.is_set():
                if not thinking:
                    text.append(piece)
                emit(ThinkingDelta(piece) if thinking else TextDelta(piece))

        turns = [{"role": "system", "content": request.system}] if request.system else []
        turns += [{"role": m.role, "content": _as_text(m.content)} for m in flatten(request.messages)]
        max_tokens = min(request.max_tokens or self.limits.output, self.limits.output)
        job = GenerationJob(turns, max_tokens, request.temperature, request.schema, stop, request.stop)
        try:
            usage, cut = await self._in_thread(
                lambda: engine.generate(job, lambda piece: loop.call_soon_threadsafe(deliver, piece))
            )
        finally:
            stop.set()
        reply = "".join(text).strip()
        if not reply and not request.may_be_empty:
            raise ModelError(f"{self.model} gave an empty reply. Try again in other words.", "empty")
        return Message(
            "assistant",
            [Text(reply)] if reply else [],
            f"local:{self.model}",
            "max_tokens" if cut else "end",
            usage,
        )

    async def close(self) -> None:
        def free() -> None:
            if self._engine:
                self._engine.close()
                self._engine = None

        await self._in_thread(free)


def _as_text(content: list[Block]) -> str:
    unseen = "[An image, which this model cannot see.]"
    return "\n".join(
        b.text if isinstance(b, Text) else unseen for b in content if isinstance(b, Text | Image)
    )
