"""Finding the mentions in a prompt, and reading what they name."""

import os
import re
from itertools import islice
from pathlib import Path

from weebill.core.errors import ToolError, explain
from weebill.core.events import YES_NO, Question, is_yes
from weebill.core.messages import Block, Message, Text, note
from weebill.host import Host
from weebill.workspace.context import Context
from weebill.workspace.reading import render

MAX_MENTIONS = 20
MAX_CANDIDATES = 500
MAX_ENTRIES = 200  # Of a folder.
TOPIC = "mention"
_MENTION = re.compile(r'(?<![^\s(\[])@(?:"([^"\n]{1,1000})"|((?:\\ |[^\s"`]){1,1000}))')
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_LINES = re.compile(r"(.+)(?::|#L|#pages?=)(\d{1,9})(?:-L?(\d{1,9}))?")


async def attach(host: Host, message: Message) -> None:
    ctx = host.context()
    text = message.text
    matches = islice(_MENTION.finditer(_CODE.sub(" ", text)), MAX_CANDIDATES)
    room = ctx.room(120_000) * 2
    attached_names: set[str] = set()
    blocks: list[Block] = []
    for word in dict.fromkeys(match[1] or match[2].replace("\\ ", " ") for match in matches):
        # The sentence's own punctuation is no part of the name, unless something is named so.
        forms = (word, word.rstrip(".,;:!?)]'").removesuffix("'s"))
        name = next((form for form in forms if form in host.ui.mentions or _locate(ctx, form)), None)
        if name is None:
            if re.search(r"/|\w\.\w", word) and "\n" not in text:  # In pasted code it is a decorator.
                host.notice(f"There is no file {forms[1]}, so nothing was attached for it.")
        elif name not in attached_names:
            if len(attached_names) == MAX_MENTIONS or room <= 0:
                host.notice(
                    f"Attachments are at their limit, so {name} and any after it are left out.", "warning"
                )
                break
            attached_names.add(name)
            try:
                found = await _fetch(host, ctx, name)
            except Exception as error:
                host.notice(f"{name} was not attached. {explain(error)}", "warning")
                continue
            room -= sum(len(block.text) for block in found if isinstance(block, Text))
            blocks += found
    message.content += blocks  # Last, so that an interrupted prompt is not left with some of them.


def _locate(ctx: Context, name: str) -> tuple[str, int, int | None] | None:
    """The path that exists, the first line or page wanted, and how many."""
    if not name or "\0" in name:
        return None
    if os.path.exists(ctx.files.named(name)):
        return name, 1, None
    if (lines := _LINES.fullmatch(name)) and os.path.isfile(ctx.files.named(lines[1])):
        first, last = sorted(max(1, int(number or lines[2])) for number in lines.groups()[1:])
        return lines[1], first, last - first + 1 if lines[3] else None
    return None


async def _fetch(host: Host, ctx: Context, name: str) -> list[Block]:
    if name in host.ui.mentions or not (location := _locate(ctx, name)):
        fetched = await host.ui.mentions[name].fetch()
        texts = [block.text for block in fetched if isinstance(block, Text)]
        attached = note(TOPIC, "\n".join([f"The user attached {name}:", *texts]))
        return [attached, *(block for block in fetched if not isinstance(block, Text))]
    path = ctx.files.check(location[0], "read")
    if not ctx.files.inside(path) and not ctx.agent.policy.auto_approve:
        # The text may be a skill's or pasted, and a link may lead anywhere.
        question = Question("approval", f"Attach {path}?", YES_NO, reason="It is outside the workspace.")
        if not is_yes(await ctx.agent.ask(question)):
            raise ToolError("It is outside the workspace. --add-dir lets a folder in.")
    if path.is_dir():
        return [note(TOPIC, f"The user attached the folder {name}:\n{_listing(ctx, path)}")]
    result = await render(ctx, *location)
    return [note(TOPIC, f"The user attached {name}, as Read shows it:\n{result.text}"), *result.images]


def _listing(ctx: Context, folder: Path) -> str:
    entries = [entry for entry in islice(folder.iterdir(), 10_000) if not ctx.files.refusal(entry, "read")]
    names = sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)
    if len(names) > MAX_ENTRIES:
        names[MAX_ENTRIES:] = ["(and more; Glob lists them)"]
    return "\n".join(names) or "(empty)"
