"""Show a small model the files that a request names, since it often will not think to read them."""

import itertools
import os
import re
from pathlib import Path

from weebill.core.agent import Agent
from weebill.core.errors import ToolError
from weebill.core.messages import Message
from weebill.features.models.small_models.goal import named_test
from weebill.formats.text_file import TextFile, decode
from weebill.formats.wording import backticks
from weebill.tools import names as tool_names
from weebill.workspace.context import Context, context_for

MAX_FILES = 5
MAX_WORDS = 500  # Of a request, that are tried as paths.
MAX_LISTED = 40
# A name in quotes may hold spaces. One after "@" is attached as a mention already.
_NAME = re.compile(r"""[`"']([^`"'\n]{1,200}\.\w{1,8})[`"']|(?<![\w@./\\-])([\w./\\-]{1,200})""")
_LANGUAGES = {"py": "python", "js": "javascript", "ts": "typescript", "sh": "bash", "rs": "rust"}


def fenced(path: str, text: str) -> str:
    fence = backticks(text)
    suffix = Path(path).suffix[1:]
    return f"{fence}{_LANGUAGES.get(suffix, suffix)}\n{text.removesuffix(chr(10))}\n{fence}"


async def read_if_allowed(ctx: Context, path: str, limit: int) -> TextFile | None:
    """A text file of the workspace, if it may be read without asking."""
    policy = ctx.agent.policy
    if not policy.permits(tool_names.READ) or any(rule.startswith(tool_names.READ) for rule in policy.ask):
        return None
    try:
        return decode(await ctx.files.read(path, limit)) if ctx.files.inside(path) else None
    except (ToolError, OSError, ValueError):
        return None


def path_candidates(request: str) -> list[str]:
    """The words of a request that could be paths."""
    found = itertools.islice(_NAME.finditer(request), MAX_WORDS)
    words = (word.rstrip(".") for m in found for word in ([m[1], *m[1].split()] if m[1] else [m[2]]))
    return list(dict.fromkeys(word for word in words if re.search(r"[./]\w|^[A-Z]\w*file$", word)))


def _new_user_text(messages: list[Message]) -> str:
    """What the user has said since the model last spoke."""
    new = itertools.takewhile(lambda message: message.role != "assistant", reversed(messages))
    return "\n".join(message.text for message in new if message.text)


async def attach(agent: Agent) -> None:
    if not (request := _new_user_text(agent.session.messages)):
        return
    ctx = context_for(agent)
    attached = 0
    room = ctx.room() * 3 // 2
    # A test that only its command names comes last, and only where there is nothing else to go by.
    words = path_candidates(request.replace(named_test(request), ""))
    for name in dict.fromkeys([*words, *path_candidates(request)]):
        if attached and name not in words:
            break
        if attached < MAX_FILES and (document := await read_if_allowed(ctx, name, min(room, ctx.room()))):
            file = ctx.files.resolve(name)
            shown = ctx.files.shown(file)
            agent.tell(f"file:{shown}", f"{shown}:\n{fenced(shown, document.plain)}")
            ctx.seen.mark(file, document.data)
            room -= len(document.data)
            attached += 1
    if not attached and agent.policy.permits(tool_names.READ):
        agent.tell("files", _listing(ctx))


def _listing(ctx: Context) -> str:
    with os.scandir(ctx.root) as entries:
        found = sorted(
            f"{entry.name}/" if entry.is_dir() else entry.name
            for entry in itertools.islice(entries, 1000)
            if entry.name[0] != "." and not ctx.files.refusal(Path(entry.path), "read")
        )
    more = ", ..." if len(found) > MAX_LISTED else ""
    return f"Files here: {', '.join(found[:MAX_LISTED])}{more}" if found else "The folder is empty."
