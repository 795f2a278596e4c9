"""The base of the system prompt, and notes on the date, the environment and the project.

What differs between sessions comes as notes, so that a server's cache of the prefix serves them all.
"""

import os
import sys
import time
from pathlib import Path

from weebill.config.settings import Section
from weebill.core.agent import Agent
from weebill.core.errors import ToolError, WeebillError
from weebill.host import Flag, Host
from weebill.stages import Prefix, UserInput
from weebill.workspace.context import context_for

GIT_SECONDS = 2
GIT_LINES = 20
FLAGS = [
    Flag("--system-prompt", "system_prompt", "use this in place of the built-in system prompt", "TEXT"),
    Flag("--append-system-prompt", "append_system_prompt", "add this to the system prompt", "TEXT"),
]


class PromptSettings(Section):
    system_prompt: str = ""  # Replaces the main agent's built-in system prompt.
    append_system_prompt: str = ""  # Is added to the main agent's system prompt.

    @staticmethod
    def needs_trust(key: str, value: object) -> bool:
        return True


def setup(host: Host) -> None:
    settings = host.settings.read(PromptSettings)
    if settings.system_prompt or settings.append_system_prompt:
        from weebill.features.context.prompt import custom

        custom.attach(host, settings.system_prompt.strip(), settings.append_system_prompt.strip())
    host.section(
        "prompt", lambda agent: Path(__file__).with_name("system.md").read_text("utf-8"), Prefix.BASE_PROMPT
    )

    async def tell_environment(agent: Agent, *_: object) -> None:
        roots = os.pathsep.join(agent.policy.roots)
        if "environment" not in agent.session.told or agent.session.state.get("told_root") != roots:
            agent.tell("environment", await _describe_environment(host, agent))
            if facts := _describe_project(agent):
                agent.tell("project", facts)
            agent.session.set("told_root", roots)
        agent.tell("date", f"Today is {time.strftime('%Y-%m-%d')}.")

    host.hooks.user_input.add(tell_environment, UserInput.ENVIRONMENT)
    host.hooks.before_model.add(tell_environment)


async def _describe_environment(host: Host, agent: Agent) -> str:
    root, *added = agent.policy.roots
    lines = [f"Workspace: {root}", f"Platform: {sys.platform}"]
    if sys.platform == "win32" or not os.path.exists("/bin/bash"):
        lines += _shell(host)
    if added:
        lines.append(f"Also open to you: {', '.join(added)}")
    if any(os.path.exists(folder / ".git") for folder in (Path(root), *Path(root).parents)):
        lines += await _git_status(host, root)
    return "\n".join(lines)


def _describe_project(agent: Agent) -> str:
    from weebill.workspace import project

    ctx = context_for(agent)

    def may_show(path: Path) -> bool:
        try:
            if agent.policy.deny:  # Otherwise the first request need not wait for the rules to load.
                ctx.files.check(path, "read")
        except WeebillError:  # Also a rule that cannot be read.
            return False
        return True

    return project.describe(ctx.root, may_show)


def _shell(host: Host) -> list[str]:
    from weebill.system.shell import describe_shell

    try:
        return [f"Shell: {describe_shell(host.settings.env)}"]
    except ToolError:  # The first command says that there is none.
        return []


async def _git_status(host: Host, root: str) -> list[str]:
    from weebill.system.process import run_program
    from weebill.system.programs import git_program

    # Nobody has approved this, so it takes no lock and starts no monitor that the repository names.
    env = host.settings.child_env()
    options = ["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "color.status=false"]
    try:
        result = await run_program(
            [git_program(env), *options, "status", "--short", "--branch"], root, env, timeout=GIT_SECONDS
        )
    except OSError:
        return []
    if result.code:
        return []
    lines = result.out.splitlines()
    more = [f"and {len(lines) - GIT_LINES} more"] if len(lines) > GIT_LINES else []
    return ["Git status when this was written:", *lines[:GIT_LINES], *more]
