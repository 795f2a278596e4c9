"""/cost, and the budget that --max-cost sets."""

from typing import Annotated

import msgspec
from msgspec import Meta

from weebill.config.settings import Section
from weebill.core.agent import Agent
from weebill.core.errors import OPEN_SETTINGS, Halt
from weebill.core.messages import Message, Usage
from weebill.core.views import Plain, Table, View
from weebill.host import Flag, Host, Invocation, Reply
from weebill.host.status import money
from weebill.stages import BeforeModel

FLAGS = [Flag("--max-cost", "max_cost", "stop once the session has cost this many US dollars", "USD")]
SET_PRICE = 'Set input_price and output_price under [models."{}"].'


class CostSettings(Section):
    max_cost: Annotated[float, Meta(ge=0)] | None = None  # US dollars for a session, with its sub-agents.


def setup(host: Host) -> None:
    budget = host.settings.read(CostSettings).max_cost
    warned: set[str] = set()

    @host.command("cost", "Show tokens, cache hits and money by model", anytime=True)
    async def cost(invocation: Invocation) -> Reply:
        return _report(host.agent.session.spent, budget)

    async def warn_of_unknown_price(agent: Agent, reply: Message | None = None) -> None:
        for model, usage in host.agent.session.spent.items():
            if usage.cost is None and model not in warned:
                warned.add(model)
                text = f"The price of {model} is unknown, so --max-cost cannot count it."
                host.notice(f"{text} {SET_PRICE.format(model)}", "warning")

    async def enforce_budget(agent: Agent) -> None:
        await warn_of_unknown_price(agent)
        spent = _known_cost(host.agent.session.spent)  # The main session has what every child spent too.
        if budget is not None and spent and spent >= budget:
            text = f"Stopped: this session has cost {money(spent)}, and its budget is {money(budget)}."
            raise Halt(f"{text} Resume it with a higher --max-cost.", "max_cost", [OPEN_SETTINGS])

    if budget is not None:
        host.hooks.before_model.add(enforce_budget, BeforeModel.LIMITS)
        host.hooks.before_model.add(enforce_budget, BeforeModel.FINAL_LIMITS)
        host.hooks.stop.add(warn_of_unknown_price)


def _known_cost(spent: dict[str, Usage]) -> float:
    return sum(usage.cost or 0 for usage in spent.values())


def _row(name: str, usage: Usage) -> list[str]:
    counts = (usage.input, usage.cache_read, usage.cache_write, usage.output)
    hits = f"{usage.cache_read / usage.prompt:.0%}" if usage.prompt else ""
    return [name, *(f"{count:,}" for count in counts), hits, money(usage.cost)]


def _report(spent: dict[str, Usage], budget: float | None) -> Reply:
    total = sum(spent.values(), Usage(cost=0.0))
    rows = [_row(model, usage) for model, usage in spent.items()]
    if len(rows) > 1:
        rows.append(_row("Total", total))
        if total.cost is None and _known_cost(spent):
            rows[-1][-1] = f"{money(_known_cost(spent))} + unknown"
    columns = ["Model", "Input", "Cache read", "Cache write", "Output", "Hits", "Cost"]
    views: list[View] = [Table(columns, rows) if rows else Plain("Nothing is spent yet: $0.00.")]
    for model in (model for model, usage in spent.items() if usage.cost is None):
        views.append(Plain(f"The price of {model} is unknown. {SET_PRICE.format(model)}", "dim"))
    if budget is not None:
        views.append(Plain(f"{money(max(0, budget - _known_cost(spent)))} is left of {money(budget)}."))
    models = {model: msgspec.structs.asdict(usage) for model, usage in spent.items()}
    return Reply(views, {"models": models, "total": msgspec.structs.asdict(total), "max_cost": budget})
