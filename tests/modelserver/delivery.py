"""Play a reply on a connection, with its pacing and its faults."""

from . import anthropic_api, chat_api, ollama_api, responses_api
from .connection import PHRASES
from .frames import DELTA, THINKING, until_fault
from .rules import Rejected
from .script import with_defaults

APIS = {"anthropic": anthropic_api, "chat": chat_api, "responses": responses_api, "ollama": ollama_api}
PING_SECONDS = 0.05
HOLD_SECONDS = 0.01


def deliver(server, connection, seen, reply):
    """The reply's last bytes are left for the caller to flush."""
    api = APIS[seen.api]
    if reply.wait:
        connection.pause(reply.wait)
    streamed = seen.body.get("stream", seen.api == "ollama")
    failed = reply.quota or reply.status != 200
    if streamed and not failed and reply.raw is None and reply.body is None:
        stream(server, connection, seen, with_defaults(reply, seen, server.dialect))
        return
    hold(connection, reply.hold)
    while reply.stall:
        connection.pause(60)
    if reply.raw is not None or reply.drop or reply.close:
        connection.output.append(reply.raw or b"")
        connection.reusable = False
    elif reply.body is not None:
        connection.whole(reply.status, reply.body, reply.headers)
    elif failed:
        message = reply.error or PHRASES.get(reply.status, "Error")
        problem = api.QUOTA if reply.quota else Rejected(message, reply.status, reply.code)
        connection.whole(problem.status, api.error(server, problem), reply.headers)
    else:
        connection.whole(
            200, api.whole(server, seen, with_defaults(reply, seen, server.dialect)), reply.headers
        )


def hold(connection, event):
    while event and not event.is_set():
        connection.pause(HOLD_SECONDS)


def stream(server, connection, seen, reply):
    api = APIS[seen.api]
    frames = until_fault(list(api.stream(server, seen, reply)), reply)
    kind = "application/x-ndjson" if seen.api == "ollama" else "text/event-stream; charset=utf-8"
    connection.begin(200, {"content-type": kind, "transfer-encoding": "chunked"} | reply.headers)
    started = False
    deltas_left = sum(kind in (DELTA, THINKING) for kind, _ in frames)
    if not deltas_left:
        hold(connection, reply.hold)
    for kind, data in frames:
        is_delta = kind in (DELTA, THINKING)
        if is_delta and started and reply.delay:
            connection.pause(reply.delay)
        connection.chunk(data)
        if is_delta and not started:
            started = True
            hold(connection, reply.hold)
        deltas_left -= is_delta
        if is_delta and not deltas_left:
            hold(connection, reply.hold_end)
    while reply.stall:
        connection.pause(PING_SECONDS)
        if api.PING:
            connection.chunk(api.PING)
    if reply.stream_error:
        connection.chunk(api.stream_error("Overloaded" if reply.stream_error is True else reply.stream_error))
    if reply.drop or reply.cut_signature:
        connection.reusable = False
    else:
        connection.chunk(b"")
