"""Gives each command a proxy of its own, and keeps what became of its connections."""

import asyncio
import re
from contextlib import suppress
from functools import partial
from weakref import WeakKeyDictionary

from weebill.core.agent import Agent
from weebill.core.errors import ToolError
from weebill.features.safety.sandbox.backend import Confinement
from weebill.features.safety.sandbox.network import proxy, registries
from weebill.features.safety.sandbox.network.access import HostAccess, Requester
from weebill.features.safety.sandbox.network.bridge import Bridge
from weebill.features.safety.sandbox.network.hosts import Destination
from weebill.features.safety.sandbox.network.ports import Ports
from weebill.features.safety.sandbox.network.settings import HOST_PORTS, NetworkRules
from weebill.features.safety.sandbox.network.streams import Listener, own_socket
from weebill.features.safety.sandbox.network.upstream import (
    Resolver,
    Route,
    Scheme,
    Upstream,
    system_resolver,
)
from weebill.features.safety.sandbox.network.variables import certificate_files, point_at_proxy
from weebill.host import Host
from weebill.workspace.context import Context
from weebill.workspace.launch import Launch

MAX_HINTS = 5
SLOW_SECONDS = 1.5  # A command that runs for longer has the registries looked up meanwhile.
_PACKAGE_MANAGER = re.compile(r"(?<![\w.-])(pip[\d.]*|uvx?|p?np[mx]|yarn|cargo|go)(?![\w./-])")


class Network:
    """The network of one run's sandboxed commands."""

    # For a command that failed without coming to the proxy. Node 22 prints a warning in every process
    # that has NODE_USE_ENV_PROXY, so that is not set for all.
    LIMITS = (
        "hosts are reached only through $https_proxy (Node's fetch needs NODE_USE_ENV_PROXY=1), "
        f"and the user's own ports only if they are in {HOST_PORTS}"
    )

    def __init__(
        self, host: Host, rules: NetworkRules, enter_network: list[str], resolve: Resolver = system_resolver
    ) -> None:
        """Without `enter_network`, commands use this machine's loopback, where the back end limits them."""
        self.access = HostAccess(host, rules)
        self.reached: dict[str, None] = {}  # Hosts, in order, until the end of the turn clears them.
        self.refused: dict[str, None] = {}
        self._host = host
        self._bridge = Bridge(enter_network, host.settings.child_env()) if enter_network else None
        self._upstream = Upstream(host.settings.env, resolve)
        self._expects_local_registry: bool | None = None
        self._connections: set[asyncio.Task[None]] = set()
        # The proxies' ports are used again, since a command may keep one in a variable or a file.
        self._proxy_ports: dict[int, bool] = {}  # Whether each is free, the oldest first.
        self._ports: Ports | None = None
        if self._bridge:
            self._ports = Ports(self._bridge, self._connections, self.access.host_ports, self._port_problem)
        # Sentences for each agent's model, by what they are about, until it is told.
        self._hints: WeakKeyDictionary[Agent, dict[object, str]] = WeakKeyDictionary()

    @property
    def forwarded(self) -> list[int]:
        return sorted(self._ports.forwarded) if self._ports else []

    async def prepare(self) -> None:
        """Optional: it spares the first command the start of the bridge."""
        if self._bridge:
            with suppress(OSError):  # The command will report it.
                await self._bridge.start()

    async def attach(
        self, ctx: Context, launch: Launch, confinement: Confinement, env: dict[str, str]
    ) -> None:
        """Point the command at a proxy that ends with it. `env` is what it would get outside the sandbox."""
        requester = Requester(ctx.agent, launch, env, confinement.writable, ctx.call if ctx.call.id else None)
        if self._expects_local_registry is None:
            self._expects_local_registry = registries.may_be_on_localhost(env, self._host.paths)
        # A registry on localhost is reached without the proxy, so it must be known before it is needed.
        if self._expects_local_registry or _PACKAGE_MANAGER.search(launch.command):
            await asyncio.shield(self.access.find_registries(requester))
        else:  # A script may run one, with settings kept elsewhere. That retries for some seconds.
            later = asyncio.get_running_loop().call_later(
                SLOW_SECONDS, self.access.find_registries, requester
            )
            launch.cleanups.append(later.cancel)
        launch.cleanups.append(self._host.bus.subscribe(requester.on_event))
        opener = partial(self._open, requester)
        listener = Listener(lambda client: proxy.serve(client, opener), self._connections)
        launch.cleanups.append(listener.close)
        port = next((port for port, is_free in self._proxy_ports.items() if is_free), 0)
        try:
            if self._ports:
                launch.cleanups.append(partial(self._ports.command_ended, listener))
                await self._ports.command_started(listener, port)
            else:
                await listener.open_any(own_socket, port)
        except OSError as error:
            raise ToolError(f"It was not run, since the sandbox's proxy cannot start: {error}.") from None
        self._proxy_ports[listener.port] = False
        launch.cleanups.append(lambda: self._proxy_ports.update({listener.port: True}))
        point_at_proxy(launch.env, listener.port)
        confinement.ports = [listener.port, *sorted(self.access.host_ports())]
        confinement.keep_readable += certificate_files(launch.env)

    async def update_ports(self) -> None:
        """Call before a tool works outside the sandbox: it may want a server that has only just started."""
        if self._ports:
            await self._ports.update()

    async def _open(self, requester: Requester, target: Destination, scheme: Scheme) -> Route:
        # A program may ignore NO_PROXY, or be given another name of the loopback.
        if target.is_loopback and self._ports and (inside := await self._ports.connect_inside(target.port)):
            return await self._upstream.secure(Route(inside), target, scheme)
        hints = self._hints.setdefault(requester.agent, {})
        # A command can end while it waits, and its result is made before this task learns of that.
        hints[target] = f"A connection to {target} is not allowed yet, and the user has not answered."
        try:
            await self.access.check(target, requester)
            hints.pop(target, None)
            route = await self._upstream.open(target, self.access.usable, scheme)
        except proxy.Refused as refusal:
            self.refused[target.host] = None
            hints[target] = f"The sandbox refused {target}: {refusal}."
            raise
        except OSError as error:
            hints[target] = f"The sandbox allows {target}, but could not reach it: {error}."
            raise
        self.reached[target.host] = None
        return route

    def _port_problem(self, port: int, text: str) -> None:
        self._host.notice(text, "warning")
        self._hints.setdefault(self._host.agent, {})[port] = text

    def take_hints(self, agent: Agent) -> list[str]:
        """What went wrong with this agent's connections since it was last told, a background job's too."""
        hints = self._hints.get(agent, {})
        lines = list(hints.values())
        hints.clear()
        if len(lines) > MAX_HINTS:
            return [*lines[:MAX_HINTS], f"{len(lines) - MAX_HINTS:,} more hosts failed."]
        return lines

    async def close(self) -> None:
        connections = list(self._connections)
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
        await self.access.close()
        if self._bridge:
            await self._bridge.close()
