"""JSON lines to and from the program: its messages in order, and our requests with their answers."""

import asyncio
import itertools
import json
import sys
from contextlib import suppress
from typing import Any

from weebill.core.errors import WeebillError
from weebill.frontends import stderr
from weebill.frontends.headless import claude_json
from weebill.system import stdin

MAX_LINE = 50_000_000  # Bytes. A prompt may hold images.
_CLOSED = "The program has closed Weebill's input, so it cannot answer."


class Channel:
    """The process's standard input and output. `read` must be running."""

    def __init__(self) -> None:
        self._out = sys.stdout.buffer
        self.incoming: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()  # None is the end.
        self.skipped_input = False
        self._closed = False
        self._waiting: dict[str, asyncio.Future[dict[str, Any]]] = {}
        self._ids = itertools.count(1)

    async def read(self) -> None:
        number = 0
        try:
            async for line in stdin.lines(MAX_LINE):
                number += 1
                if line.strip():
                    self._receive(line)
        except WeebillError as error:
            self.skip(f"The input ends at line {number + 1}. {error}")
        finally:
            self._closed = True
            for request_id in self._waiting:
                self._settle({"request_id": request_id, "subtype": "error", "error": _CLOSED})
            self.incoming.put_nowait(None)

    def skip(self, problem: str) -> None:
        self.skipped_input = True
        stderr.print_line(f"weebill: {problem}")

    async def request(self, subtype: str, **fields: Any) -> dict[str, Any]:
        """Ask the program. Raises WeebillError if it fails, or can no longer answer."""
        if self._closed:
            raise WeebillError(_CLOSED)
        request_id = f"weebill_{next(self._ids)}"
        future = self._waiting[request_id] = asyncio.get_running_loop().create_future()
        try:
            self._send("control_request", request_id=request_id, request={"subtype": subtype, **fields})
            answer = await future
        except asyncio.CancelledError:
            self._send("control_cancel_request", request_id=request_id)
            raise
        finally:
            del self._waiting[request_id]
        if answer.get("subtype") != "success":
            raise WeebillError(str(answer.get("error") or "The program gave no reason."))
        return response if isinstance(response := answer.get("response"), dict) else {}

    def respond(self, request_id: object, response: dict[str, Any]) -> None:
        body = {"subtype": "success", "request_id": request_id, "response": response}
        self._send("control_response", response=body)

    def refuse(self, request_id: object, error: str) -> None:
        self._send(
            "control_response", response={"subtype": "error", "request_id": request_id, "error": error}
        )

    def _send(self, kind: str, **fields: Any) -> None:
        with suppress(BrokenPipeError):  # The program has gone, so its input ends too.
            claude_json.write_line(self._out, {"type": kind, **fields})

    def _receive(self, line: bytes) -> None:
        text = line.decode("utf-8-sig", errors="replace").strip()
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            self.skip(f"Skipped a line of input that is not one JSON object: {text[:60]!r}")
        elif message.get("type") == "control_response" and isinstance(message.get("response"), dict):
            self._settle(message["response"])
        else:
            self.incoming.put_nowait(message)

    def _settle(self, answer: dict[str, Any]) -> None:
        future = self._waiting.get(str(answer.get("request_id")))
        if future and not future.done():
            future.set_result(answer)
