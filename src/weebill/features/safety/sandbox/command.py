"""/sandbox."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from weebill.config.settings import as_list
from weebill.core.errors import ConfigError
from weebill.core.events import Option, Question
from weebill.core.views import Plain, Table, View
from weebill.features.safety.sandbox import exclusions
from weebill.features.safety.sandbox.config import MODES, SandboxSettings, parse_mode, settings_for_mode
from weebill.features.safety.sandbox.network.settings import parse_pattern
from weebill.features.safety.sandbox.paths import SandboxPaths
from weebill.features.safety.sandbox.sandbox import Sandbox
from weebill.formats import wording
from weebill.host import Invocation, Reply

_SCOPES = ("--user", "--session")
_USAGE = "Use /sandbox status, mode MODE, allow HOST, exclude PATTERN or include PATTERN."
MAX_LISTED = 12


async def run(sandbox: Sandbox, invocation: Invocation) -> Reply | str:
    scope = next((word for word in invocation.words if word in _SCOPES), "")
    words = [word for word in invocation.words if word not in _SCOPES]
    verb = words[0].lower() if words else "mode"
    rest = " ".join(words[1:])
    if verb == "mode" and not rest:
        options = [Option(mode, mode, about) for mode, about in MODES.items()]
        answer = await sandbox.host.agent.ask(
            Question("choice", f"Sandbox (now {sandbox.config.mode})", options)
        )
        return await _mode(sandbox, answer.key, scope) if answer else await _status(sandbox)
    if verb == "mode" or verb in MODES:
        return await _mode(sandbox, rest if verb == "mode" else verb, scope)
    if verb == "status":
        return await _status(sandbox)
    if verb == "allow" and rest.strip():
        return _allow(sandbox, rest.strip(), scope)
    if verb in ("exclude", "include") and rest.strip():
        return (_exclude if verb == "exclude" else _include)(sandbox, rest.strip(), scope)
    raise ConfigError(_USAGE)


def _save(sandbox: Sandbox, key: str, change: Callable[[Any], Any], scope: str) -> str:
    if scope == "--session":
        return "That holds for this run."
    file = sandbox.host.settings.save(f"sandbox.{key}", change, workspace=not scope)
    return f"Saved in {sandbox.host.context().files.shown(file)}."


async def _mode(sandbox: Sandbox, name: str, scope: str) -> Reply:
    mode = parse_mode(name, "/sandbox mode")
    values = settings_for_mode(mode)
    _save(sandbox, "auto_allow_bash", lambda old: values["auto_allow_bash"], scope)
    saved = _save(sandbox, "enabled", lambda old: values["enabled"], scope)
    sandbox.set_mode(mode)
    views: list[View] = [Plain(f"Sandbox: {mode} ({MODES[mode]}). {saved}")]
    if sandbox.config.enabled and (problem := await sandbox.problem(again=True)):
        views.append(Plain(f"But there is no sandbox, so commands ask. {problem}", "warn"))
    return Reply(views)


def _allow(sandbox: Sandbox, host: str, scope: str) -> str:
    pattern = parse_pattern(host, "/sandbox allow")
    saved = _save(
        sandbox, "network.allowed_domains", lambda old: [*dict.fromkeys([*as_list(old), host])], scope
    )
    sandbox.config.hosts.allowed.append(pattern)
    when = "Commands" if sandbox.config.hosts.proxy else "In auto mode, commands"
    return f"{when} can reach {pattern}. {saved}"


def _exclude(sandbox: Sandbox, pattern: str, scope: str) -> str:
    saved = _save(sandbox, "excluded_commands", lambda old: [*dict.fromkeys([*as_list(old), pattern])], scope)
    sandbox.config.excluded = [*dict.fromkeys([*sandbox.config.excluded, pattern])]
    exact = "*" not in exclusions.specifier(pattern)
    hint = f" That is only `{pattern}` alone; `{pattern} *` covers its arguments too." if exact else ""
    return f"`{pattern}` runs outside the sandbox, and always asks.{hint} {saved}"


def _include(sandbox: Sandbox, pattern: str, scope: str) -> str:
    if pattern not in sandbox.config.excluded:
        raise ConfigError(f"`{pattern}` is not excluded. /sandbox status lists what is.")
    settings = sandbox.host.settings
    files = {str(settings.user_file): "--user", str(settings.workspace_file): ""}

    def holds(file: str) -> bool:
        found = settings.read(SandboxSettings, "sandbox", use=lambda layer, _: layer.source == file)
        return pattern in found.excluded_commands

    holders = [where for file, where in files.items() if holds(file)]
    saved = [
        _save(sandbox, "excluded_commands", lambda old: [p for p in as_list(old) if p != pattern], where)
        for where in (holders if holders and scope != "--session" else ["--session"])
    ]
    sandbox.config.excluded = [other for other in sandbox.config.excluded if other != pattern]
    return f"`{pattern}` is no longer excluded. {' '.join(saved)}"


async def _status(sandbox: Sandbox) -> Reply:
    config = sandbox.config
    ctx = sandbox.host.context()
    problem = await sandbox.problem(again=True)
    confinement = await asyncio.to_thread(SandboxPaths(ctx, config).confinement, sandbox.expander, False)
    auto = await sandbox.auto()

    def listed(paths: list[Path]) -> str:
        names = (str(path) if path == ctx.root else ctx.files.shown(path) for path in paths)
        return wording.listed(names, MAX_LISTED)

    mode = "auto: commands are sandboxed, and do not ask" if config.auto else ""
    rows = [["Mode", mode or f"{config.mode}: {MODES[config.mode]}"]]
    if problem:
        rows += [["Cannot start", problem.cause], ["Fix", problem.fix]]
    elif backend := sandbox.backend:
        loopback = "that commands share" if backend.shares_loopback else "for each command"
        reach = "this machine's" if config.machine_network else f"only a private loopback {loopback}"
        network = [["Network", reach]]
        if config.proxied and backend.shares_loopback:
            from weebill.features.safety.sandbox.network import status

            network = status.rows(config.hosts, sandbox.network)
        rows += [
            ["Back end", f"{backend.name}, working"],
            ["Writable", f"{listed(confinement.writable)}, a private /tmp"],
            ["Protected", listed(confinement.read_only)],
            ["Hidden", listed(confinement.hidden)],
            ["Credentials", ", ".join(auto.credentials.names()) if auto else ""],
            ["Caches", str(auto.caches.folder) if auto else ""],
            *network,
            ["Excluded", ", ".join(config.excluded)],
            ["Rerun outside", "if you approve" if config.allow_unsandboxed else "never"],
        ]
    data = {"mode": config.mode, "problem": problem and str(problem), "excluded": config.excluded}
    return Reply([Table(["", ""], [row for row in rows if row[1]], "Sandbox")], data)
