"""Keeping any agent's conversation inside its model's window."""

from typing import Annotated
from weakref import WeakKeyDictionary

from msgspec import Meta

from weebill import providers
from weebill.config.settings import Section
from weebill.core.agent import Agent
from weebill.core.events import CompactionTrigger, Notice
from weebill.core.provider import ModelError
from weebill.core.session import Session
from weebill.features.context.compaction.meter import MAX_INEFFECTIVE, ContextMeter, Measurement
from weebill.host import Host, Invocation, Reply
from weebill.host.status import ContextUsage
from weebill.stages import BeforeModel, OnModelError

ESTIMATE_MARGIN = 1.2  # Input is set aside without asking the server only this far above the window.
UNANSWERED = 16_000  # Tokens of input without a reply that `/compact` leaves whole.


class CompactionSettings(Section):
    compact_at: Annotated[int, Meta(ge=0)] = 100_000  # Tokens. 0 leaves it to the window.


def setup(host: Host) -> None:
    compact_at = host.settings.read(CompactionSettings).compact_at
    meters: WeakKeyDictionary[Session, ContextMeter] = WeakKeyDictionary()

    def meter_of(agent: Agent) -> ContextMeter:
        if agent.session not in meters:
            meters[agent.session] = ContextMeter(compact_at)
        return meters[agent.session]

    async def compact(
        agent: Agent, size: Measurement, trigger: CompactionTrigger = "auto", focus: str = ""
    ) -> bool:
        from weebill.features.context.compaction import compact

        return await compact.run(host, agent, size, trigger, focus)

    async def compact_when_full(agent: Agent) -> None:
        meter = meter_of(agent)
        if not meter.should_compact(agent, size := meter.measure(agent)):
            return
        from weebill.features.context.compaction import oversized

        if size.window_known and oversized.set_aside(host, agent, size, size.window * ESTIMATE_MARGIN):
            size = meter.measure(agent)
        # Summarising cannot help input above the window. The estimate may be wrong, so the server decides.
        if meter.should_compact(agent, size) and not oversized.exceeds(agent, size, size.window):
            meter.just_compacted = await compact(agent, size)

    async def check_outcome(agent: Agent) -> None:
        meter = meter_of(agent)
        if not meter.just_compacted:
            return
        size = meter.measure(agent)
        if meter.record_outcome(size) == MAX_INEFFECTIVE:
            from weebill.features.context.compaction import stats

            agent.emit(Notice(stats.explain_ineffective(agent, size), "warning"))

    async def on_overflow(agent: Agent, error: ModelError) -> bool:
        if error.cause != "overflow":
            return False
        from weebill.features.context.compaction import oversized, stats

        meter = meter_of(agent)
        size = meter.measure(agent)
        if meter.count_overflow(agent):
            target, lower = size.after_overflow(meter.overflows), size.after_overflow(meter.overflows + 1)
            if oversized.set_aside(host, agent, target, target.window) or await compact(agent, target):
                return True
            if oversized.set_aside(host, agent, lower, lower.window):  # There was nothing to summarise.
                return True
        raise ModelError(f"{error}\n{stats.explain_overflow(agent, size)}", error.cause, error.status)

    host.hooks.before_model.add(compact_when_full, BeforeModel.COMPACTION)
    host.hooks.before_model.add(check_outcome, BeforeModel.MEASURE)
    host.hooks.model_error.add(on_overflow, OnModelError.HISTORY)

    @host.command("compact", "Summarise older messages to free the context", hint="[FOCUS]")
    async def compact_now(invocation: Invocation) -> str | None:
        from weebill.features.context.compaction import oversized

        agent, changed = host.agent, False
        meter = meter_of(agent)
        if agent.session.messages:
            await agent.provider.prepare(agent.emit)
            size = meter.measure(agent)
            changed = oversized.set_aside(
                host, agent, size, min(size.threshold, size.prefix_size + UNANSWERED)
            )
        if any(message.role == "assistant" for message in agent.session.messages):
            changed |= await compact(agent, meter.measure(agent), "manual", invocation.text.strip())
        return None if changed else "There is nothing to compact yet."

    @host.command("stats", "Show what fills the context window", aliases=("context",), anytime=True)
    async def show_stats(invocation: Invocation) -> Reply:
        from weebill.features.context.compaction import stats

        await providers.learn_limits(host.agent.provider, host.agent.emit)
        return stats.report(host, meter_of(host.agent).measure(host.agent))

    def context() -> ContextUsage:
        size = meter_of(host.agent).measure(host.agent)
        return ContextUsage(size.used, size.threshold)

    host.status.context = context
