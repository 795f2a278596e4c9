"""A rotating log of tool calls, writes and unforeseen errors."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from weebill.core.events import Event, ToolEnded
from weebill.core.hooks import Proceed
from weebill.core.messages import ToolResult
from weebill.core.tool import FileChange
from weebill.formats.printable import visible
from weebill.host import Host
from weebill.stages import AroundFileChange, AroundTool, Close
from weebill.system.storage import owner_only
from weebill.workspace.context import Context

MAX_BYTES = 2_000_000  # Of weebill.log; one older file of that size is kept beside it.


def setup(host: Host) -> None:
    file = host.paths.data / "logs" / "weebill.log"

    def record(text: str, limit: int = 500) -> None:
        line = f"{time.strftime('%Y-%m-%dT%H:%M:%S')} {host.agent.session.id} {text}"
        line = visible(host.sessions.hide_keys(line)[:limit]).replace("\n", "\n  ")
        with suppress(OSError):  # The work matters more than the record of it.
            if not file.exists():
                host.paths.private("logs")
            with open(file, "ab", buffering=0, opener=owner_only) as log:
                header = b"# weebill log, format 1\n" if log.tell() == 0 else b""
                log.write(header + line.encode() + b"\n")
                full = log.tell() > MAX_BYTES
            if full:
                file.replace(file.with_suffix(".log.1"))

    @host.bus.subscribe
    def on_event(event: Event) -> None:
        if isinstance(event, ToolEnded):
            record(f"call {event.agent} {event.result.status} {event.result.title}")

    async def record_early_start(ctx: Context, proceed: Proceed) -> ToolResult:
        """If its reply fails, the session has no trace of it. But a fetch will have been sent."""
        if ctx.held and ctx.tool.kind != "read":
            record(f"start {ctx.agent.id} {ctx.tool.title(ctx.call.arguments)}")
        return await proceed()

    async def on_change(
        ctx: Context, make: Callable[[FileChange], Awaitable[None]], change: FileChange
    ) -> None:
        await make(change)
        if change.after is not None:
            record(f"write {ctx.author} {len(change.after)} bytes {change.path}")
        elif change.source:
            record(f"rename {ctx.author} {change.source} to {change.path}")
        else:
            record(f"delete {ctx.author} {change.path}")

    class ErrorLogHandler(logging.Handler):
        def emit(self, entry: logging.LogRecord) -> None:
            record(f"error {entry.name} {self.format(entry)}", 20_000)

    async def detach() -> None:
        logger.removeHandler(handler)

    # As a program, we log every library's warnings, which would otherwise be printed over the screen.
    logger = logging.getLogger("weebill" if host.interface.embedded else None)
    handler = ErrorLogHandler(logging.WARNING)
    logger.addHandler(handler)
    host.on_close.add(detach, Close.LOG)
    host.hooks.around_tool.add(record_early_start, AroundTool.AUDIT)
    host.workspace.around_file_change.add(on_change, AroundFileChange.AUDIT)
