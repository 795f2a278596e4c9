"""The user's own system prompt, in place of the built-in one or after it."""

from weebill.core.agent import Agent
from weebill.core.hooks import Draft
from weebill.host import Host
from weebill.stages import Prefix


def attach(host: Host, replacement: str, addition: str) -> None:
    async def change_prompt(agent: Agent, draft: Draft) -> None:
        if not agent.parent:
            draft.sections["prompt"] = replacement or draft.sections.get("prompt", "")
            draft.sections["appended"] = addition

    async def tell_resumed_session(agent: Agent) -> None:
        """Its system prompt is fixed."""
        if not agent.parent and (prefix := agent.session.prefix):
            missing = [text for text in (replacement, addition) if text not in prefix.system]
            if missing:
                agent.tell("system_prompt", "\n\n".join(["Follow this as your system prompt:", *missing]))

    host.hooks.prefix.add(change_prompt, Prefix.CUSTOM)
    host.hooks.before_model.add(tell_resumed_session)
