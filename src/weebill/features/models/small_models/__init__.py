"""The lean profile: a short prompt, few tools, named files attached, and one constrained step at a time."""

from typing import Literal

from weebill.config.settings import Section
from weebill.core.agent import Agent
from weebill.core.hooks import Complete, Draft
from weebill.core.messages import Message
from weebill.core.provider import Limits, Request
from weebill.core.views import Span
from weebill.host import Flag, Host
from weebill.stages import AroundModel, BeforeModel, Prefix

FLAGS = [Flag("--profile", "profile", "auto, lean (for small models) or full", "NAME")]

SMALL_BILLIONS = 8.5  # Models sold as 8B have up to this many parameters.
SMALL_WINDOW = 12_288


class ProfileSettings(Section):
    profile: Literal["auto", "lean", "full"] = "auto"  # `auto` picks `lean` for a small model, else `full`.


def _is_small(limits: Limits) -> bool:
    return limits.window <= SMALL_WINDOW or 0 < (limits.parameters or 0) <= SMALL_BILLIONS


def _is_lean(agent: Agent) -> bool:
    return agent.session.state.get("profile") == "lean"


def setup(host: Host) -> None:
    chosen = host.settings.read(ProfileSettings).profile
    warned: set[tuple[str, str]] = set()

    def profile_for(agent: Agent) -> str:
        if chosen != "auto":
            return chosen
        return "lean" if _is_small(agent.provider.limits) else "full"

    async def choose_profile(agent: Agent, draft: Draft) -> None:
        if "profile" not in agent.session.state:
            agent.session.set("profile", profile_for(agent))
            draft.tools = [tool.spec for tool in agent.offered()]  # What is offered may depend on it.
        if _is_lean(agent) and not agent.parent and host.status.mcp_servers():
            host.notice("The lean profile leaves out MCP tools. --profile full has them.")

    async def warn_of_mismatch(agent: Agent) -> None:
        """The prefix is fixed, so another model gets its own profile only in a new session."""
        kept = agent.session.state.get("profile")
        key = (agent.session.id, agent.provider.model)
        if kept not in (None, profile_for(agent)) and key not in warned and not agent.parent:
            warned.add(key)
            host.notice(
                f"This session keeps its {kept} profile. /clear starts one with the {profile_for(agent)}."
            )

    async def shorten_prompt(agent: Agent, draft: Draft) -> None:
        if _is_lean(agent):
            from weebill.features.models.small_models import prefix

            prefix.shorten(agent, draft)

    async def attach_named_files(agent: Agent) -> None:
        if _is_lean(agent):
            from weebill.features.models.small_models import attachments

            await attachments.attach(agent)

    async def run_in_steps(agent: Agent, complete: Complete, request: Request) -> Message:
        if not _is_lean(agent):
            return await complete(request)
        from weebill.features.models.small_models import prefix, stepping

        request = prefix.with_short_notes(request, agent.provider.limits.window)
        if agent.provider.limits.schemas and request.tools:
            return await stepping.StepRunner(agent, complete, request).next_reply()
        return await complete(request)

    host.hooks.prefix.add(choose_profile, Prefix.PROFILE)
    host.hooks.prefix.add(shorten_prompt, Prefix.SHORTEN)
    host.hooks.before_model.add(warn_of_mismatch)
    host.hooks.before_model.add(attach_named_files, BeforeModel.ATTACHMENTS)
    host.hooks.around_model.add(run_in_steps, AroundModel.GUIDE)
    host.status.lean = lambda: _is_lean(host.agent)
    host.ui.segments["profile"] = lambda: [Span("lean", "dim")] if _is_lean(host.agent) else []
