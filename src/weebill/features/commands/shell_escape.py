"""`!command` runs a shell command with no model. The model reads it and its output with the next prompt."""

import asyncio
import os
from contextlib import nullcontext

from weebill.core.errors import ConfigError
from weebill.core.events import ToolEnded, ToolStarted
from weebill.core.messages import Message, ToolCall, ToolResult, note
from weebill.core.views import Plain
from weebill.host import Host, Reply
from weebill.stages import Intercept


def setup(host: Host) -> None:
    async def intercept(text: str) -> Reply | None:
        # Where nobody attends, the prompt may be piped text that merely starts so.
        typed_by_user = host.bus.attended and host.interface.shell_escape
        if not typed_by_user or not text.startswith("!") or text.startswith("!["):
            return None
        if not (command := text[1:].strip()):
            raise ConfigError("Put a command after the !, as in: !git status")
        return await _run(host, command)

    host.hooks.intercept.add(intercept, Intercept.SHELL_ESCAPE)


async def _run(host: Host, command: str) -> Reply:
    from weebill.workspace.command import run

    lend_terminal = host.ui.lend_terminal
    ctx, agent = host.context(), host.agent
    ctx.call = call = ToolCall(f"shell_{os.urandom(4).hex()}", "Shell", {"command": command})
    result = ToolResult(
        "It could not start.", "error", call_id=call.id, name=call.name, title=f"Shell({command})"
    )
    agent.emit(ToolStarted(call, result.title))
    shown: str | None = None
    try:
        async with lend_terminal() if lend_terminal else nullcontext() as terminal:
            finished = await run(ctx, command, None, None, None if terminal else ctx.progress, terminal)
        shown = "\n".join(finished.notes) if terminal else None  # The output is on the screen already.
        result.text = finished.text
        result.status = "error" if finished.code else "ok"
        result.summary = f"exit code {finished.code}" if finished.code else ""
    except asyncio.CancelledError:
        result.text = f"{ctx.tail}\n(interrupted)".lstrip()
        result.status = "interrupted"
        shown = "" if lend_terminal else None
        raise
    finally:
        result.view = Plain(result.text if shown is None else shown)
        agent.emit(ToolEnded(call, result))
        agent.add(Message("user", [note("shell", f"The user ran `{command}`:\n{result.text}")]))
    return Reply(failed=result.status != "ok")
