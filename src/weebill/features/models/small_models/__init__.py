"""The lean profile: a short prompt, few tools and named files attached. The smallest models work in steps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from weebill.config.settings import Section
from weebill.core.agent import Agent
from weebill.core.events import Event, ToolEnded, TurnEnded
from weebill.core.hooks import Complete, Draft
from weebill.core.messages import Message
from weebill.core.provider import Limits, Request
from weebill.core.views import Span
from weebill.host import Flag, Host
from weebill.stages import AroundModel, BeforeModel, Prefix

if TYPE_CHECKING:
    from weebill.features.models.small_models.stepping import StepRunner

FLAGS = [Flag("--profile", "profile", "auto, lean (for small models) or full", "NAME")]

SMALL_BILLIONS = 8.5  # Models sold as 8B have up to this many parameters.
TINY_BILLIONS = 3.5  # Up to here, steps do better than native calls.
SMALL_WINDOW = 12_288


class ProfileSettings(Section):
    profile: Literal["auto", "lean", "full"] = "auto"  # `auto` picks `lean` for a small model, else `full`.


def _is_small(limits: Limits) -> bool:
    return limits.window <= SMALL_WINDOW or 0 < (limits.parameters or 0) <= SMALL_BILLIONS


def _is_lean(agent: Agent) -> bool:
    return agent.session.state.get("profile") == "lean"


def setup(host: Host) -> None:
    chosen = host.settings.read(ProfileSettings).profile
    runners: dict[str, StepRunner] = {}  # By agent, for one turn.
    warned: set[tuple[str, str]] = set()

    def profile_for(agent: Agent) -> str:
        if chosen != "auto":
            return chosen
        return "lean" if _is_small(agent.provider.limits) else "full"

    def works_in_steps(agent: Agent) -> bool:
        limits = agent.provider.limits
        can_call = limits.tools and (limits.parameters or 0) > TINY_BILLIONS
        return _is_lean(agent) and limits.schemas and (chosen == "lean" or not can_call)

    async def choose_profile(agent: Agent, draft: Draft) -> None:
        if "profile" not in agent.session.state:
            agent.session.set("profile", profile_for(agent))
            draft.tools = [tool.spec for tool in agent.offered()]  # What is offered may depend on it.
        if works_in_steps(agent) and not agent.parent and host.status.mcp_servers():
            host.notice("This model works in simple steps, without MCP tools. --profile full has them.")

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

            prefix.shorten(agent, draft, works_in_steps(agent))

    async def attach_named_files(agent: Agent) -> None:
        if _is_lean(agent):
            from weebill.features.models.small_models import attachments

            await attachments.attach(agent)

    async def run_in_steps(agent: Agent, complete: Complete, request: Request) -> Message:
        if not _is_lean(agent):
            return await complete(request)
        from weebill.features.models.small_models import history, prefix, stepping

        request = prefix.with_short_notes(request, agent.provider.limits.window)
        if not (works_in_steps(agent) and request.tools):
            return await complete(request)
        runner, asked = (
            runners.get(agent.id),
            "".join(m.text for m in history.current_turn(request.messages)[:1]),
        )
        if not runner or (asked and asked != runner.user_request):
            runner = runners[agent.id] = stepping.StepRunner(host, agent, asked)
        return await runner.next_reply(complete, request)

    def follow_turn(event: Event) -> None:
        if isinstance(event, ToolEnded) and event.agent in runners:
            runners[event.agent].goal.note_result(event.call, event.result)
        elif isinstance(event, TurnEnded):
            runners.pop(event.agent, None)

    host.bus.subscribe(follow_turn)
    host.hooks.prefix.add(choose_profile, Prefix.PROFILE)
    host.hooks.prefix.add(shorten_prompt, Prefix.SHORTEN)
    host.hooks.before_model.add(warn_of_mismatch)
    host.hooks.before_model.add(attach_named_files, BeforeModel.ATTACHMENTS)
    host.hooks.around_model.add(run_in_steps, AroundModel.GUIDE)
    host.status.lean = lambda: _is_lean(host.agent)
    host.ui.segments["profile"] = lambda: [Span("lean", "dim")] if _is_lean(host.agent) else []
