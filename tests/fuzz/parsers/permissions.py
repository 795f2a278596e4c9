"""Commands, rules and settings files. Calls are only judged, and no host is started: nothing here is run."""

import asyncio
import logging
import os
import shutil
from functools import cache
from pathlib import Path

from tests.fuzz.target import as_bytes, as_decoded, examples, target
from weebill import app
from weebill.config.layers import Layer
from weebill.core import gate
from weebill.core.errors import ConfigError
from weebill.core.messages import ToolCall
from weebill.rules import language
from weebill.workspace.context import Context

TABLE = (Path(__file__).parents[2] / "rules/commands.txt").read_text("utf-8").splitlines()
COMMANDS = [line.replace("⏎", "\n") for line in TABLE if line and line[0] not in "#["]
RULES = [
    *("Bash(git log *)", r"Bash(echo \* a:*)", "Bash(background:true)", "Read(.env)", "Read(~/notes/**)"),
    *("Edit(/src/**/*.{py,pyi})", "Read(//tmp/[a-c]?/*a*)", "Edit(!../x)", "WebFetch(domain:*.a.test)"),
    *("mcp__server__*", "Agent(general-purpose)", "Edit", "Skill(a *)"),
]
CALLS = [
    ("Bash", {"command": "cat src/a.py && git log"}),
    ("Bash", {"command": "make all"}),
    ("Read", {"file_path": "a" * 200}),
    ("Write", {"file_path": "src/b.py", "content": ""}),
    ("WebFetch", {"url": "https://b.a.test/"}),
]


class RaiseCrash(logging.Handler):
    """The gate denies a call whose check crashes, and logs the exception."""

    def emit(self, record):
        raise record.exc_info[1]


def build(home, **settings):
    (home / "work/src").mkdir(parents=True, exist_ok=True)
    (home / "work/src/a.py").touch()
    env = {"HOME": str(home), "PATH": os.defpath}
    flags = Layer("flags", "flags", {"offline": True, **settings})
    return app.build(app.Options(workspace=home / "work", env=env, flags=flags), "python")


@cache
def shared_host(home, auto_approve):
    return build(home, auto_approve=auto_approve, permissions={"deny": ["Bash(forbidden *)", "Read(.env)"]})


def allowed(host, *calls):
    async def judge():
        contexts = [Context(host.workspace, host.agent, ToolCall("1", *call)) for call in calls]
        return [await gate.refusal(ctx) is None for ctx in contexts]

    logging.getLogger("weebill").addHandler(handler := RaiseCrash())
    try:
        return asyncio.run(judge())
    finally:
        logging.getLogger("weebill").removeHandler(handler)


ONCE_SLOW = [
    "a " + "[" * 20_000 + "](x)" * 20_000,
    "apply_patch <<" + "E" * 100_000,
    "rd /s '" + "\\" * 100_000 + "x'",
    "cmd /c " * 500,
    "cat " + "*/" * 3000,
    "for p in a; do rm $p; done; " * 450,
    "chmod -R u+w " + "*" * 200 + "src",
]


# Each path that a command names is looked up, and 15,000 of them take the whole cap on CPU time.
@target(COMMANDS + examples("commands"), found=ONCE_SLOW, size=12_000)
def shell_command(text, rng):
    host, command = shared_host(Path.home(), rng.random() < 0.5), as_decoded(text)
    _, after_denied = allowed(
        host, *(("Bash", {"command": first + command}) for first in ("", "forbidden x\n"))
    )
    assert not after_denied, "what follows a denied command hid it"


@target(RULES, size=language.MAX_RULE - 100)
def rule(text, rng):
    host, kind = shared_host(Path.home(), False), rng.choice(["allow", "ask", "deny"])
    try:
        parsed = language.parse(text)
    except ConfigError:
        return
    assert language.parse(parsed.text) == parsed, "round trip"
    before = getattr(host.agent.granted, kind)
    host.grant(**{kind: (*before, parsed.text)})
    try:
        _, make, _, write, fetch, denied = allowed(host, *CALLS, ("Bash", {"command": "forbidden x"}))
    finally:
        host.grant(**{kind: before})
    assert not denied, "a rule lifted a deny rule"
    assert kind == "allow" or not (make or write or fetch), "a restriction allowed something"


ONCE_CRASHED = [
    '.claude/settings.json\n{"sandbox": {"enabled": "\\ud800"}}',
    ".codex/config.toml\nmodel = " + "9" * 5000,
    ".codex/config.toml\n" + "a." * 50_000 + "a = 1",
]


@target(examples("settings"), found=ONCE_CRASHED)
def settings_file(text, rng):
    """The first line names the file. In a project that is not trusted, no file may grant anything."""
    name, _, content = text.partition("\n")
    if name not in SETTINGS_FILES:
        return
    home = Path.home() / "settings"
    shutil.rmtree(home, ignore_errors=True)
    in_project = rng.random() < 0.6
    file = home / ("work" if in_project else "") / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(as_bytes(content))
    try:
        host = build(home)
    except ConfigError:
        return
    policy = host.agent.policy
    asyncio.run(host.runner.close())
    granted = (policy.allow, policy.auto_approve, policy.mode in ("accept-edits", "auto"), policy.roots[1:])
    assert not (in_project and any(granted)), f"granted without trust: {granted}"


SETTINGS_FILES = {example.partition("\n")[0] for example in examples("settings")}
