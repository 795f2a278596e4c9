"""The user's start-up files, and the variables, functions and aliases that last from command to command."""

from __future__ import annotations

import asyncio
from functools import cache
from typing import TYPE_CHECKING

from weebill.config.settings import Section
from weebill.core.effects import Effect, RunsCommand
from weebill.core.events import Event, RequestStarted
from weebill.core.verdict import Verdict
from weebill.host import Host
from weebill.stages import Gate, Launcher
from weebill.tools import names
from weebill.workspace.context import Context
from weebill.workspace.launch import Launch

if TYPE_CHECKING:
    from weebill.features.work.shell_state.shell import Shell

_HEAD_START = 0.5  # Seconds that the first request has to itself before the start-up files are read.


class ShellSettings(Section):
    shell_startup: bool = True  # Commands get the functions, aliases and PATH of your bash or zsh files.
    shell_startup_timeout: float = 5  # Seconds that the first command waits for those files.

    @staticmethod
    def needs_trust(key: str, value: object) -> bool:
        return key == "shell_startup" and bool(value)


def setup(host: Host) -> None:
    settings = host.settings.read(ShellSettings)
    timer: asyncio.TimerHandle | None = None

    @cache
    def shell() -> Shell:
        from weebill.features.work.shell_state.shell import Shell

        return Shell(host, settings.shell_startup_timeout if settings.shell_startup else 0)

    def on_event(event: Event) -> None:
        nonlocal timer
        if not timer and isinstance(event, RequestStarted) and host.agent.policy.permits(names.BASH):
            timer = asyncio.get_running_loop().call_later(_HEAD_START, lambda: shell().startup_files.begin())

    async def judge_effect(ctx: Context, effect: Effect) -> Verdict | None:
        if isinstance(effect, RunsCommand) and ctx.tool.kind == "execute":
            return await shell().judge(ctx, effect)
        return None

    async def add_variables(ctx: Context, launch: Launch) -> None:
        await shell().add_variables(launch)

    async def add_prelude(ctx: Context, launch: Launch) -> None:
        await shell().add_prelude(ctx, launch)

    async def forget_approvals(reason: str) -> None:
        if shell.cache_info().currsize:
            shell().approved.clear()
        if timer and reason == "exit":
            timer.cancel()

    host.bus.subscribe(on_event)
    host.hooks.effect_gate.add(judge_effect, Gate.SHELL)
    host.hooks.session_end.add(forget_approvals)
    host.workspace.launchers.add(add_variables, Launcher.ENVIRONMENT)
    host.workspace.launchers.add(add_prelude, Launcher.PRELUDE)
