"""apply_patch: GPT models get it in place of Edit and Write, and any model may call it."""

import re

from weebill.core.agent import Agent
from weebill.core.effects import Effect, WritesPath
from weebill.core.messages import ToolResult
from weebill.core.tool import Arguments
from weebill.core.views import View
from weebill.host import Host
from weebill.rules import language
from weebill.stages import Rewrite
from weebill.tools import names
from weebill.workspace.context import Context

_TRAINED_ON_PATCHES = re.compile(r"gpt-(4\.1|[5-9]|\d\d(?!-turbo))|codex", re.IGNORECASE)
_TOOLS = (names.APPLY_PATCH, names.EDIT, names.WRITE)


def setup(host: Host) -> None:
    host.add_tool(
        _apply_patch,
        name=names.APPLY_PATCH,
        kind="edit",
        effects=_effects,
        stands_for=_edits_and_writes,
        title=_title,
        preview=_preview,
        offered=_uses_patches,
        reports_changes=True,
    )
    for name in (names.EDIT, names.WRITE):
        host.agent.tools[name].offered = lambda agent: not _uses_patches(agent)
    host.hooks.rewrite.add(_take_from_shell, Rewrite.UNWRAP)


def _uses_patches(agent: Agent) -> bool:
    """An agent that may use only some of the three tools keeps Edit and Write, as a small model does."""
    if not _TRAINED_ON_PATCHES.search(agent.provider.model) or agent.session.state.get("profile") == "lean":
        return False
    policy = agent.standing_policy
    denied = language.whole_tool_rules(policy.deny)
    return all(policy.permits(name) and not any(rule.has_name(name) for rule in denied) for name in _TOOLS)


async def _apply_patch(ctx: Context, patch: str) -> ToolResult:
    """Add, change, move and delete files, all or none. Give about 3 lines of context, without line numbers.

    patch: `*** Begin Patch`, files, `*** End Patch`, each on its own line. A file is `*** Add File: PATH`
        and +lines, or `*** Delete File: PATH`, or `*** Update File: PATH`, perhaps `*** Move to: PATH`,
        and hunks: `@@` or `@@ a line above`, then lines that start with a space, - or +
    """
    from weebill.features.work.patch import applying

    return await applying.apply(ctx, patch)


async def _preview(ctx: Context) -> list[View]:
    from weebill.features.work.patch import applying

    return await applying.preview(ctx, ctx.arguments["patch"])


def _effects(arguments: Arguments) -> list[Effect]:
    from weebill.formats.patch import parse

    return [
        WritesPath(path) for file in parse(arguments["patch"]) for path in (file.path, file.move_to) if path
    ]


def _edits_and_writes(arguments: Arguments) -> list[tuple[str, Arguments]]:
    """A deletion is a Write of nothing, and a move an Edit of the old name and a Write of the new."""
    from weebill.formats.patch import parse

    calls: list[tuple[str, Arguments]] = []
    for file in parse(arguments["patch"]):
        old, new = file.old_text, file.new_text
        if file.action == "update":
            calls.append((names.EDIT, {"file_path": file.path, "old_string": old, "new_string": new}))
        if file.action != "update" or file.move_to:
            calls.append((names.WRITE, {"file_path": file.move_to or file.path, "content": new}))
    return calls


def _title(arguments: Arguments) -> str:
    found = re.findall(r"(?m)^\*\*\* \w+ File:(.*)", str(arguments.get("patch")))
    paths = list(dict.fromkeys(path.strip() for path in found))
    return ", ".join(paths[:3]) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


async def _take_from_shell(ctx: Context) -> None:
    if ctx.call.name == names.BASH and "*** Begin Patch" in str(ctx.call.arguments.get("command")):
        from weebill.features.work.patch import shell

        shell.unwrap(ctx)
