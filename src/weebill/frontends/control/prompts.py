"""The program's prompts, which run one after another. Each ends in one `result`."""

import asyncio
import base64
from collections import deque
from typing import Any

from weebill.core.errors import ConfigError, ToolError, explain
from weebill.core.events import Result
from weebill.core.messages import Block, Image
from weebill.formats import images
from weebill.frontends import headless
from weebill.frontends.headless import claude_json
from weebill.host import Host


class _Prompt:
    def __init__(self, message: dict[str, Any]) -> None:
        self.message = message
        self.uuid = str(message.get("uuid") or claude_json.new_uuid())
        self.interrupted = False
        self.work: asyncio.Task[Result] | None = None


class PromptQueue:
    """Runs the prompts in the background, so that control requests are answered meanwhile."""

    def __init__(self, host: Host, options: headless.OutputOptions, echo: bool) -> None:
        self._host, self._options, self._echo = host, options, echo
        self._output = options.json_output(host)
        self._output.unknown_cost = 0.0  # Programs written for the SDK do sums with it.
        self._queue: deque[_Prompt] = deque()  # The first is the one that runs.
        self._running: asyncio.Task[None] | None = None
        self.began_at: dict[str, tuple[str, int]] = {}  # By uuid: the session, and its last entry before.
        self.exit_code = 0

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def add(self, message: dict[str, Any]) -> None:
        self._queue.append(_Prompt(message))
        if len(self._queue) == 1:
            self._running = self._host.background(self._run_all())

    def interrupt(self) -> None:
        """Stop the oldest prompt that has no result yet, even if it has not begun."""
        if self._queue and not (prompt := self._queue[0]).interrupted:
            prompt.interrupted = True
            if prompt.work:
                prompt.work.cancel()
        self._host.runner.interrupt()  # It may be in a turn that a worker's report began.

    async def wait(self) -> None:
        if self._running:
            await asyncio.wait([self._running])

    async def _run_all(self) -> None:
        try:
            while self._queue:
                await self._run(self._queue[0])
                self._queue.popleft()
        finally:
            self._queue.clear()

    async def _run(self, prompt: _Prompt) -> None:
        session = self._host.agent.session
        self.began_at[prompt.uuid] = session.id, session.head
        self._output.begin()
        if self._echo:
            said = prompt.message.get("message")
            self._output.write("user", message=said, parent_tool_use_id=None, uuid=prompt.uuid, isReplay=True)
        result = Result("interrupted", exit_code=130)
        try:
            if not prompt.interrupted:
                text, attached = _read(prompt.message)
                prompt.work = self._host.background(
                    headless.answer(self._host, self._options, text, attached)
                )
                await asyncio.wait([prompt.work])
                if not prompt.work.cancelled():
                    result = prompt.work.result()
        except Exception as error:  # The program waits for a result, whatever went wrong.
            result = Result("error", error=explain(error), exit_code=getattr(error, "exit_code", 1))
        finally:
            if prompt.work and not prompt.work.done():  # The host is closing. The result comes last.
                await asyncio.wait([prompt.work])
            self.exit_code = result.exit_code
            self._output.finish(result)


def _read(message: dict[str, Any]) -> tuple[str, list[Block]]:
    """The text and the images of a `user` line."""
    said = message.get("message")
    content = said.get("content") if isinstance(said, dict) else None
    if isinstance(content, str):
        return content, []
    if not isinstance(content, list):
        raise ConfigError('A prompt is {"type": "user", "message": {"role": "user", "content": "TEXT"}}.')
    texts, attached = [], list[Block]()
    for block in content:
        match block:
            case {"type": "text", "text": str(text)} | {"source": {"type": "text", "data": str(text)}}:
                texts.append(text)
            case {"type": "image", "source": {"type": "base64", "data": str(data)}}:
                attached.append(_image(data))
            case _:
                raise ConfigError(f"A prompt takes text and base64 images, not {str(block)[:60]}.")
    return "\n\n".join(texts) or ("See the image." if attached else ""), attached


def _image(data: str) -> Image:
    try:
        return images.prepare(base64.b64decode(data))[0]
    except (ValueError, ToolError) as error:
        raise ConfigError(f"An image of the prompt cannot be used. {error}") from None
