"""A plugin for the Weebill inside a trial: before each request, it reports its cost and waits for an answer.

So one budget holds for many runs at once, on any back end, and a killed batch knows what it had spent.
The batch talks to it through two named pipes. See `RepositoryAgent`.
"""

import asyncio
import os

from weebill.core.agent import Agent
from weebill.core.errors import Halt
from weebill.core.messages import Usage
from weebill.host import Host
from weebill.stages import BeforeModel


def setup(host: Host) -> None:
    # Opened both ways, so that neither end waits for the other to open it.
    costs, answers = (os.open(host.paths.data / name, os.O_RDWR) for name in ("costs", "answers"))
    one_at_a_time = asyncio.Lock()
    allowed: float | None = 0.0

    async def ask(agent: Agent) -> None:
        nonlocal allowed
        async with one_at_a_time:
            cost = sum(host.agent.session.spent.values(), Usage(cost=0.0)).cost
            if cost == allowed:
                return
            os.write(costs, f"cost {cost}\n".encode())
            loop, answered = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(answers, answered.set)
            try:
                await answered.wait()
            finally:
                loop.remove_reader(answers)
            if b"stop" in os.read(answers, 1000):
                raise Halt("Stopped by the batch's budget.", "max_cost")
            allowed = cost

    host.hooks.before_model.add(ask, BeforeModel.LIMITS)
    host.hooks.before_model.add(ask, BeforeModel.FINAL_LIMITS)
