"""Done means verified: `--until` keeps the model working until a check passes, and `--attempts` starts
it afresh. Without them, a model that ran nothing is reminded, and the user is told how the last test ended.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from weebill.core.agent import Agent
from weebill.core.events import MAIN, Event, Result, ToolStarted, TurnEnded, TurnStarted
from weebill.core.hooks import Complete, Proceed
from weebill.core.messages import Message, ToolResult
from weebill.core.provider import Request
from weebill.core.views import Line, Span
from weebill.features.work.verify.settings import VerifySettings, models_of_attempts
from weebill.host import Flag, Host, Invocation, Reply, Subcommand
from weebill.host.hooks import RunTurn
from weebill.stages import AroundModel, Stop
from weebill.workspace.context import Context

if TYPE_CHECKING:
    from weebill.features.work.verify.reminder import Reminder
    from weebill.features.work.verify.until import Until

FLAGS = [
    Flag("--until", "until", "keep working until this command passes", "CHECK"),
    Flag("--until-rounds", "until_rounds", "give up once the check has failed this often", "N"),
    Flag("--allow-test-changes", "allow_test_changes", "let the run change the check and existing tests"),
    Flag("--attempts", "attempts", "start afresh until the check passes, as in 4 or 4,sonnet,opus", "N"),
]
SUBCOMMANDS = [Subcommand("attempts", "attempts", "show the attempts that failed and were taken back")]
_STYLES = {"passed": "good", "failed": "bad", "tests_changed": "bad"}


def setup(host: Host) -> None:
    settings = host.settings.read(VerifySettings)
    specs = models_of_attempts(settings.attempts)

    @cache
    def until() -> Until:
        from weebill.features.work.verify.until import Until

        return Until(host, settings)

    @cache  # For one turn.
    def reminder() -> Reminder:
        from weebill.features.work.verify.reminder import Reminder

        return Reminder(host)

    def has_check() -> bool:
        return bool(until.cache_info().currsize and until().command)

    @host.hooks.session_start.add
    async def load_check(reason: str) -> None:
        if settings.until or "until" in host.agent.session.state or until.cache_info().currsize:
            until().open_session(reason)

    @host.hooks.before_model.add
    async def describe_check(agent: Agent) -> None:
        if agent is host.agent and (has_check() or "until" in agent.session.told):
            until().describe()

    async def run_check(agent: Agent, reply: Message) -> None:
        if agent is host.agent and has_check():
            await until().verify()
        elif agent is host.agent and reminder.cache_info().currsize and settings.remind_to_test:
            await reminder().remind(reply)

    @host.hooks.around_tool.add
    async def follow_call(ctx: Context, proceed: Proceed) -> ToolResult:
        if specs and until().goal.attempt_since:
            return await until().follow_git(ctx, proceed)
        return await (proceed() if ctx.read_only or has_check() else reminder().follow(ctx, proceed))

    async def make_attempts(agent: Agent, run_turn: RunTurn, prompt: Message) -> Result:
        if agent.policy.read_only or until().goal.command == "":  # After /until off.
            return await run_turn(prompt)
        from weebill.features.work.verify.attempts import Attempts

        return await Attempts(until(), specs, run_turn).run(prompt)

    async def vary_sampling(agent: Agent, complete: Complete, request: Request) -> Message:
        if least := until().temperature:
            request = replace(request, temperature=max(least, request.temperature or 0))
        return await complete(request)

    def on_event(event: Event) -> None:
        if isinstance(event, TurnEnded) and event.agent == MAIN and reminder.cache_info().currsize:
            if not has_check():
                reminder().end_turn(event.result)
            reminder.cache_clear()
        if not has_check():
            return
        if isinstance(event, ToolStarted):
            until().note_call(event.call)
        elif isinstance(event, TurnStarted) and event.agent == MAIN:
            until().begin_turn()
        elif isinstance(event, TurnEnded) and event.agent == MAIN:
            until().end_turn(event.result)

    @host.command(
        "until",
        "Keep working until a command passes",
        hint="[--allow-test-changes] [CHECK | off]",
        anytime=True,
        choices=("off", "--allow-test-changes"),
    )
    async def until_command(invocation: Invocation) -> Reply:
        return until().on_command(invocation.text)

    @host.command("attempts", "Show the attempts that failed and were taken back", hint="[N]", anytime=True)
    async def attempts_command(invocation: Invocation) -> Reply:
        from weebill.features.work.verify import saved_attempts

        return saved_attempts.show(host, invocation.text.strip())

    def segment() -> Line:
        if not has_check():
            return []
        status = until().state.status
        return [Span(f"check {status.replace('_', ' ')}", _STYLES.get(status, "dim"))]

    if specs:
        host.hooks.around_turn.add(make_attempts)
        host.hooks.around_model.add(vary_sampling, AroundModel.SAMPLING)
    host.status.check = lambda: until().state if has_check() else None
    host.hooks.stop.add(run_check, Stop.VERIFY)
    host.bus.subscribe(on_event)
    host.ui.segments["until"] = segment
