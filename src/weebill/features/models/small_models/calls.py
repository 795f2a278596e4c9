"""The tool calls that a step stands for, and what that takes to know of the files."""

import os
import shlex
from typing import Any

from weebill.core.errors import ToolError
from weebill.core.messages import Message, ToolCall
from weebill.features.models.small_models import attachments, code
from weebill.features.models.small_models.goal import Goal, is_test_file
from weebill.features.models.small_models.steps import Step
from weebill.formats.text_file import MAX_BYTES, decode
from weebill.tools import names
from weebill.workspace.context import Context
from weebill.workspace.read_tracker import content_hash


def call(tool: str, /, **arguments: Any) -> ToolCall:
    return ToolCall(f"call_{os.urandom(6).hex()}", tool, arguments)


class Files:
    """The workspace, for one request of the user's. A path comes from the model, and may be anything."""

    def __init__(self, ctx: Context, goal: Goal, user_request: str) -> None:
        self.ctx, self.goal, self.user_request = ctx, goal, user_request

    async def text(self, path: str) -> str | None:
        document = await attachments.read_if_allowed(self.ctx, path, MAX_BYTES)
        return document.plain if document else None

    async def text_to_change(self, path: str) -> str:
        """Also of a file that is read only with the user's consent: then, what the model was shown."""
        if (text := await self.text(path)) is not None:
            return text
        try:
            file = self.ctx.files.resolve(path)
            record = self.ctx.seen.get(file) if file.is_file() else None
        except (ToolError, OSError, ValueError):
            return ""
        document = decode((record and self.ctx.workspace.snapshots.get(record.hash)) or b"")
        return document.plain if document else ""

    async def has_seen(self, path: str, within: list[Message] | None) -> bool:
        """Whether the model was shown the file as it is now, and all of it `within` these, if given."""
        if not (document := await attachments.read_if_allowed(self.ctx, path, MAX_BYTES)):
            return False
        record = self.ctx.seen.get(self.ctx.files.resolve(path))
        if not record or record.hash != content_hash(document.data):
            return False
        text = f"\n{document.plain.rstrip()}"
        return within is None or any(text in message.text for message in within)

    def is_kept_test(self, path: str) -> bool:
        """Whether it is a test that is to pass, and that the request does not speak of otherwise."""
        try:
            file = self.ctx.files.resolve(path)
        except (ToolError, OSError, ValueError):  # The tool will say what is wrong with it.
            return False
        is_test = is_test_file(self.ctx.files.shown(file)) and os.path.isfile(file)
        is_named = file.name in self.user_request.replace(self.goal.command, "")
        return self.goal.has_failed and is_test and not is_named


async def calls_for(step: Step, files: Files, dialogue: list[Message]) -> list[ToolCall]:
    """For a built-in step other than `write` and `answer`. There are none if it would get nowhere."""
    match step["step"]:
        case "run" if step["command"].strip():
            return [call(names.BASH, command=step["command"])]
        case "search" if step["text"]:
            return [call(names.GREP, pattern=step["text"], ignore_case=True)]
        case "read" if not await files.has_seen(step["file"], dialogue):
            offset = {"offset": step["offset"]} if step.get("offset") else {}
            return [call(names.READ, file_path=step["file"], **offset)]
        case "rename" if "." in step["old"] and os.path.isfile(files.ctx.cwd / step["old"]):
            command = shlex.join(["mv", "-n", "--", step["old"], step["new"]])
            return [] if files.is_kept_test(step["old"]) else [call(names.BASH, command=command)]
        case "rename":
            paths = (path for path in dict.fromkeys(step["files"]) if not files.is_kept_test(path))
            found = [(path, await files.text(path)) for path in paths]
            edits = [(path, code.replacement(text, step["old"], step["new"])) for path, text in found]
            return [call(names.EDIT, file_path=path, **edit) for path, edit in edits if edit]
    return []
