"""The HTTP API. Input comes in by request, so that it is acknowledged; updates go out on the WebSocket."""

import asyncio
import base64
import mimetypes
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Depends, FastAPI, Query, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from weebill.core.errors import ConfigError, WeebillError, explain
from weebill.core.session import encode
from weebill.frontends.web import actions, explorer, preferences
from weebill.frontends.web.advice import without_shell_advice
from weebill.frontends.web.broadcaster import Broadcaster
from weebill.frontends.web.sessions import NotOpen, OpenSession, OpenSessions, worktree_name
from weebill.host import Host

PAGE = Path(__file__).with_name("page")  # Built from web/ by scripts/web.
MAX_BODY = 30_000_000  # Bytes: a prompt with its images.
MAX_SESSIONS = 200
CLOSED = 4404  # The code with which a WebSocket ends when its session is not open.
T = TypeVar("T", bound=actions.Request)


def build(sessions: OpenSessions) -> FastAPI:
    # FastAPI would hand each request, its token too, to any OpenTelemetry exporter in the environment.
    app = FastAPI(
        openapi_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )

    def reply(value: Any, status: int = 200) -> Response:
        return Response(sessions.hide_keys(encode(value).decode()), status, None, "application/json")

    async def named(session: str = "") -> OpenSession:
        return await sessions.get(session)

    chosen = Depends(named)  # Gives a route the option `?session=ID`.

    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return reply({"error": error.detail}, error.status_code)
        if isinstance(error, NotOpen):
            return reply({"error": str(error)}, 404)
        if isinstance(error, RequestValidationError):
            first = error.errors()[0]
            return reply({"error": f"{first['loc'][-1]}: {first['msg']}."}, 400)
        if isinstance(error, WeebillError) and error.remedies:
            return reply({"error": without_shell_advice(str(error)), "remedies": error.remedies}, 400)
        return reply({"error": explain(error)}, 400 if isinstance(error, WeebillError | OSError) else 500)

    for kind in (HTTPException, RequestValidationError, WeebillError, OSError, Exception):
        app.add_exception_handler(kind, refuse)

    def post(
        path: str, body_type: type[T], action: Callable[[Host, Broadcaster, T], Awaitable[object]]
    ) -> None:
        @app.post(path)
        async def handle(request: Request) -> Response:
            body = await _body(request, body_type)
            session = await sessions.get(body.session)
            outcome = await action(session.host, session.broadcaster, body)
            session.broadcaster.unread.store()
            session.broadcaster.schedule_update()
            return reply(outcome or {})

    post("/api/send", actions.Prompt, actions.send)
    post("/api/command", actions.Command, actions.command)
    post("/api/answer", actions.Response, actions.answer)
    post("/api/stop", actions.Stop, actions.stop)
    post("/api/mode", actions.ModeChoice, actions.set_mode)
    post("/api/typing", actions.Draft, actions.typing)
    post("/api/press", actions.Key, actions.press)
    post(
        "/api/settings",
        preferences.Edit,
        lambda host, _, edit: preferences.save(host, edit, sessions.others(host)),
    )

    @app.get("/api/open")
    async def list_open() -> Response:
        return reply(sessions.listed())

    @app.post("/api/open")
    async def open_session(request: Request) -> Response:
        body = await _body(request, actions.Opening)
        if body.session and body.worktree:
            raise ConfigError("Only a new session can take a worktree.")
        worktree = worktree_name(body.text) if body.worktree is True else body.worktree or ""
        session = await (sessions.resume(body.session) if body.session else sessions.new(worktree))
        if body.text.strip():
            await actions.send(session.host, session.broadcaster, actions.Prompt(body.text))
        return reply({"id": session.id})

    @app.post("/api/close")
    async def close_session(request: Request) -> Response:
        await sessions.close((await _body(request, actions.Request)).session or sessions.first.id)
        return reply({})

    @app.get("/api/settings")
    async def settings(session: OpenSession = chosen) -> Response:
        return reply(preferences.form(session.host))

    @app.get("/api/sessions")
    async def stored(search: str = "") -> Response:
        found = islice(sessions.first.host.sessions.list(search.strip()), MAX_SESSIONS)
        return reply(await asyncio.to_thread(lambda: list(found)))

    @app.get("/api/items")
    async def items(before: int | None = None, session: OpenSession = chosen) -> Response:
        return reply(session.broadcaster.timeline.page(before))

    @app.get("/api/items/{item_id}/images/{number}")
    async def image(item_id: int, number: int, session: OpenSession = chosen) -> Response:
        images = session.broadcaster.timeline.images.get(item_id, [])
        if not 0 <= number < len(images):
            raise HTTPException(404, "There is no such image.")
        # Not the type that the session claims: it may be imported, and SVG can hold a script.
        return Response(base64.b64decode(images[number].data), media_type="image/png")

    @app.get("/api/folder")
    async def folder(path: str = "", session: OpenSession = chosen) -> Response:
        return reply(await explorer.folder(session.host, path))

    @app.get("/api/file")
    async def file(path: str, session: OpenSession = chosen) -> Response:
        return reply(await explorer.file(session.host, path))

    @app.get("/api/changes")
    async def changes(session: OpenSession = chosen) -> Response:
        return reply(await explorer.changes(session.host))

    @app.get("/api/review")
    async def review(session: OpenSession = chosen) -> Response:
        if not session.host.worktree:
            raise WeebillError("This needs the worktree feature, which is not installed.")
        return reply(await session.host.worktree.review())

    @app.get("/api/complete")
    async def complete(text: str, session: OpenSession = chosen) -> Response:
        start, options = session.completer.complete(text)
        return reply({"word": text[start:], "options": explorer.offered(session.host, options)})

    @app.websocket("/api/live")
    async def updates(
        socket: WebSocket, columns: Annotated[int, Query(ge=20, le=300)] = 80, session: str = ""
    ) -> None:
        await socket.accept()
        try:
            broadcaster = (await sessions.get(session)).broadcaster
        except (WeebillError, OSError) as error:
            await socket.send_json({"error": explain(error)})
            return await socket.close(CLOSED)
        tasks = [
            asyncio.create_task(_push(socket, broadcaster, columns)),
            asyncio.create_task(_refuse_messages(socket)),
        ]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            with suppress(WebSocketDisconnect):
                done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    mimetypes.add_type("text/javascript", ".js")  # The Windows registry may say otherwise.
    app.router.default = _only_http(StaticFiles(directory=PAGE, html=True), app.router.not_found)
    return app


def _only_http(page: StaticFiles, refuse: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
    return lambda scope, receive, send: (page if scope["type"] == "http" else refuse)(scope, receive, send)


async def _body(request: Request, body_type: type[T]) -> T:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_BODY:
            raise HTTPException(413, f"That is over the limit of {MAX_BODY // 1_000_000} MB. Send less.")
    try:
        body = msgspec.json.decode(data or b"{}", type=body_type)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"That request is not valid: {error}.") from None
    body.session = body.session or request.query_params.get("session", "")
    return body


async def _push(socket: WebSocket, broadcaster: Broadcaster, columns: int) -> None:
    async with aclosing(broadcaster.updates(columns)) as updates:
        async for update in updates:
            await socket.send_text(update)
    await socket.close(CLOSED)


async def _refuse_messages(socket: WebSocket) -> None:
    while (await socket.receive())["type"] != "websocket.disconnect":
        await socket.send_json({"error": "This socket takes no messages. Use POST /api/send."})
