"""/ls, /read and /write: files without a model, inside the workspace alone."""

from __future__ import annotations

import os
import re
from typing import Any

from msgspec import to_builtins

from weebill.core.errors import ConfigError, ToolError
from weebill.core.events import Question
from weebill.core.views import Code, Plain, Table
from weebill.host import Host, Invocation, Reply, Subcommand
from weebill.workspace.confined import ConfinedFiles, FileSettings

SUBCOMMANDS = [
    Subcommand("ls", "ls", "list a folder of the workspace"),
    Subcommand("read", "read", "print a file of the workspace"),
    Subcommand("write", "write", "write standard input to a file, so that it can be undone"),
]
_PATH_THEN_TEXT = r"""(?s)(?:"([^"]+)"|'([^']+)'|(\S+))(?:\s(.*))?"""


def setup(host: Host) -> None:
    host.settings.read(FileSettings)

    @host.command("ls", "List a folder", hint="[PATH]", anytime=True)
    async def ls(invocation: Invocation) -> Reply:
        entries = ConfinedFiles(host.context()).entries(" ".join(invocation.split()[0]) or ".")
        rows = [[e.label, f"{e.size:,}" if e.type == "file" else ""] for e in entries]
        return Reply(
            [Table(["", ""], rows) if rows else Plain("The folder is empty.", "dim")], to_builtins(entries)
        )

    @host.command("read", "Show a file", hint="PATH", anytime=True)
    async def read(invocation: Invocation) -> Reply:
        from weebill.formats.text_file import decode

        if not (path := " ".join(invocation.split()[0])):
            raise ConfigError("Name a file to read.")
        data = await ConfinedFiles(host.context()).read(path)
        if not (document := decode(data)):
            view: Code | Plain = Plain(f"{path} is not text. It has {len(data):,} bytes.")
        else:
            view = Code(document.text, path)
        if not invocation.as_json:
            return Reply([view], data if host.interface.single_command else None)
        body: dict[str, Any] = {"content": document.text} if document else {"content": None, "base64": data}
        return Reply([view], {"path": path, "size": len(data), **body})

    @host.command("write", "Write a file; as a subcommand, from standard input", hint="PATH [TEXT]")
    async def write(invocation: Invocation) -> Reply:
        files = ConfinedFiles(host.context())
        if invocation.stdin:
            words = invocation.split()[0]
            path = words[0] if words else ""
            text = " ".join(words[1:]) if len(words) > 1 else None
        else:
            match = re.fullmatch(_PATH_THEN_TEXT, invocation.text)
            path, text = (match[1] or match[2] or match[3], match[4]) if match else ("", None)
        if not path:
            raise ConfigError("Name a file to write.")
        files.writable(path)
        if text is not None:
            data = os.fsencode(text)
        elif invocation.stdin:
            data = await invocation.stdin(files.limit + 1)
        elif (edited := await _edit(host, files, path)) is not None:
            data = edited
        else:
            return Reply([Plain("Nothing was written.")])
        return Reply([Plain(await files.write(path, data))], {"path": path, "size": len(data)})


async def _edit(host: Host, files: ConfinedFiles, path: str) -> bytes | None:
    from weebill.formats.text_file import decode

    if not host.bus.attended:
        raise ConfigError("Give the content too: /write PATH TEXT.")
    old = decode(await files.read(path) if files.writable(path).exists() else b"")
    if old is None:
        raise ToolError(f"{path} is not text. `weebill write` can replace it from standard input.")
    answer = await host.agent.ask(Question("edit", f"Content of {path}", text=old.text.replace("\r\n", "\n")))
    return old.rewritten(answer.text) if answer else None
