"""Has a connection to the model ready during a turn, also after a call so long that the server closed it."""

import asyncio

from weebill import providers
from weebill.core.agent import Agent
from weebill.core.events import MAIN, Event, TurnEnded, TurnStarted
from weebill.host import Host

LOOK_SECONDS = 0.2
MAX_CONNECTIONS = 20  # Between two requests. With servers' usual limit of a minute, that outlasts a command.


def setup(host: Host) -> None:
    timers: dict[str, asyncio.TimerHandle] = {}  # By agent.

    def look_later(agent: Agent, left: int) -> None:
        stop(agent.id)
        timers[agent.id] = asyncio.get_running_loop().call_later(LOOK_SECONDS, look, agent, left)

    def look(agent: Agent, left: int) -> None:
        if not host.bus.pending and providers.connect_ahead(agent.provider):  # A question may wait all night.
            left -= 1
        if left:
            look_later(agent, left)

    def stop(agent_id: str) -> None:
        if timer := timers.pop(agent_id, None):
            timer.cancel()

    @host.hooks.before_model.add
    async def begin(agent: Agent) -> None:
        look_later(agent, MAX_CONNECTIONS)

    @host.bus.subscribe
    def on_event(event: Event) -> None:
        if isinstance(event, TurnStarted) and event.agent == MAIN:
            providers.connect_ahead(host.agent.provider)  # While the prompt's hooks run.
        elif isinstance(event, TurnEnded):
            stop(event.agent)
