"""With each prompt, tells the model which of the files that it has read were changed by someone else."""

from weebill.core.agent import Agent
from weebill.core.messages import Message, note
from weebill.host import Host
from weebill.stages import UserInput
from weebill.workspace.context import context_for

MAX_NAMED = 20


def setup(host: Host) -> None:
    host.hooks.user_input.add(_tell_of_changed_files, UserInput.CHANGED_FILES)


async def _tell_of_changed_files(agent: Agent, message: Message) -> None:
    if not any(key.startswith("seen:") for key in agent.session.state):
        return
    ctx = context_for(agent)
    changed = await ctx.seen.notice_changes(ctx.seen.stamps())
    if not changed:
        return
    lines = ["Files changed since you read them. Keep these changes."]
    room = ctx.room(6000)
    for file, data in changed[:MAX_NAMED]:
        name, record = ctx.files.shown(file), ctx.seen.get(file)
        if data is None or record is None:
            lines.append(f"{name} is gone.")
        elif room > 500 and (patch := await ctx.seen.diff(record, data, min(room, 2000), file)):
            lines.append(f"{name}:\n{patch.rstrip()}")
            room -= len(patch)
        else:
            lines.append(f"{name}: read it again before you rely on it.")
    if len(changed) > MAX_NAMED:
        lines.append(f"So did {len(changed) - MAX_NAMED} more.")
    message.content.append(note("changed_files", "\n".join(lines)))
