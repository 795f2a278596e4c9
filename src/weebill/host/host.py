"""What a feature's or a plugin's `setup(host)` is given."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from weebill import compat
from weebill.config.dialects.found import Origin
from weebill.config.settings import Settings
from weebill.config.trust import Trust
from weebill.core.agent import Agent
from weebill.core.events import Bus, Level, ModeChanged
from weebill.core.hooks import Draft, Hook
from weebill.core.messages import Message, ToolCall, ToolResult
from weebill.core.policy import Mode, Policy, PolicyChanges
from weebill.core.provider import Provider
from weebill.core.tool import Parameter, Proceed, Tool, ToolOptions
from weebill.host.commands import Command, CommandTable, Handler
from weebill.host.hooks import HostHooks
from weebill.host.listings import Listings
from weebill.host.models import ModelPool
from weebill.host.runner import Runner
from weebill.host.status import Status
from weebill.host.ui import UI, Interface
from weebill.host.user_hooks import UserHooks
from weebill.rules.enforcement import enforce
from weebill.rules.rule_set import RuleSet
from weebill.stages import Close, Prefix
from weebill.system.paths import Paths
from weebill.workspace.context import Context, Workspace
from weebill.workspace.sessions import SessionStore

if TYPE_CHECKING:
    from weebill.host.journal import UndoJournal
    from weebill.host.worktree import SessionWorktree

F = TypeVar("F", bound=Callable[..., Any])
H = TypeVar("H", bound=Handler)
T = TypeVar("T")


class Host:
    """One running Weebill, as a feature sees it: the place to add tools, commands, prompt text and hooks."""

    def __init__(self, settings: Settings, policy: Policy, provider: Provider, interface: Interface) -> None:
        self.settings = settings
        self.paths: Paths = settings.paths
        self.trust: Trust = settings.trust
        self.interface = interface
        self.workspace = Workspace(settings)
        self.sessions = SessionStore(settings.paths, settings.secrets())
        self.hooks = HostHooks()
        self.on_start: Hook[Callable[[], Awaitable[object]]] = self.hooks.start
        self.on_close: Hook[Callable[[], Awaitable[object]]] = self.hooks.close
        self.agent = Agent(
            provider, self.sessions.create(), policy, partial(Context, self.workspace), self.hooks
        )
        self.bus: Bus = self.agent.bus
        self.commands = CommandTable()
        self.models = ModelPool(self.agent, settings)
        self.rules = RuleSet(settings, self.agent, self.notice)
        self.status = Status()
        self.user_hooks = UserHooks()
        self.listings = Listings(settings, self.notice)
        self._warned: set[str] = set()
        self.journal: UndoJournal | None = None  # Set by the undo feature.
        self.worktree: SessionWorktree | None = None  # Set by the worktree feature.
        # A web server runs a host for each session. They keep what they share here, and the first ends last.
        self.first: Host = self
        self.shared: dict[Any, Any] = {}
        self.ui = UI(self.bus)
        # For interfaces.
        self.runner = Runner(self.agent, self.hooks, self.commands, self.sessions, settings)
        enforce(self.rules, self.hooks, self.workspace)
        self.hooks.session_end.add(self.rules.end_session)
        self.on_close.add(self.workspace.close, Close.COMMANDS)
        self.on_close.add(self.models.close, Close.PROVIDERS)
        compat.repeat_as_changed(self.bus)

    def add_tool(self, function: Callable[..., Any] | Tool, **options: Unpack[ToolOptions]) -> Tool:
        """Give the model a tool, in place of any with its name. The options are those of `Tool`."""
        tool = function if isinstance(function, Tool) else Tool(function, **options)
        self.agent.tools[tool.name] = tool
        return tool

    def tool(self, **options: Unpack[ToolOptions]) -> Callable[[F], F]:
        """`add_tool` as a decorator."""

        def add(function: F) -> F:
            self.add_tool(function, **options)
            return function

        return add

    def add_parameter(
        self,
        tool: str,
        name: str,
        type: Any,
        description: str | None,
        around: Callable[[Context, Proceed], Awaitable[ToolResult]] | None = None,
    ) -> None:
        """Give an existing tool one more optional parameter, whose value appears in `ctx.arguments`.

        `around` wraps the tool's function in the calls that give it. With no description, it is not listed.
        """
        if tool not in self.agent.tools:
            raise ValueError(f"There is no tool named {tool}. The tools are: {', '.join(self.agent.tools)}.")
        self.add_tool(self.agent.tools[tool].with_parameter(Parameter(name, type, description, around)))

    def command(
        self,
        name: str,
        help: str,
        *,
        hint: str = "",
        aliases: tuple[str, ...] = (),
        anytime: bool = False,
        choices: tuple[str, ...] = (),
    ) -> Callable[[H], H]:
        """A decorator that adds `/name`. `Command` explains the options."""

        def add(handler: H) -> H:
            self.commands[name] = Command(name, handler, help, hint, aliases, anytime, choices)
            return handler

        return add

    def section(self, name: str, text: str | Callable[[Agent], str], order: int = Prefix.SECTIONS) -> None:
        """Add to the system prompt. A function is called once a session, at its first request."""

        async def add(agent: Agent, draft: Draft) -> None:
            draft.sections[name] = text(agent) if callable(text) else text

        self.hooks.prefix.add(add, order)

    def notice(self, text: str, level: Level = "info") -> None:
        """Tell the user. What is said during `setup` waits until an interface listens."""
        self.runner.notice(text, level)

    def warn_once(self, text: str) -> None:
        """Warn the user, unless this very warning has been given."""
        if text not in self._warned:
            self._warned.add(text)
            self.notice(text, "warning")

    def skipped(self, origin: Origin, what: str, why: str) -> None:
        """Say that a part of a file is not used: once if the file is another tool's, else at each start."""
        if origin.tool or origin.plugin:
            self.settings.setups.unused(origin, what, why)
        else:
            self.notice(f"Skipped {what} in {self.rules.shown(origin.path)}. {why}", "warning")

    def context(self, author: str = "user") -> Context:
        """Files and commands under the main agent's deny rules, outside any tool call."""
        ctx = Context(self.workspace, self.agent, ToolCall("", "", {}))
        ctx.author = author
        return ctx

    def grant(self, **changes: Unpack[PolicyChanges]) -> None:
        """Change fields of the policy, for the main agent and so for all below it."""
        self.agent.grant(**changes)

    def set_mode(self, mode: Mode) -> None:
        """Change the permission mode, also for a later resume of this session."""
        self.agent.session.set("mode", mode)
        self.grant(mode=mode)
        self.agent.emit(ModeChanged(mode))

    def background(self, work: Coroutine[Any, Any, T], wait: bool = False) -> asyncio.Task[T]:
        """Run something beside the turn, until the host closes. With `wait`, a headless run waits for it."""
        return self.runner.background(work, wait)

    def wake(self, message: Message) -> None:
        """Give the main agent a message: at its next step if it is working, else in a new turn."""
        self.runner.wake(message)


compat.add_old_members(Host, Context, Workspace)
