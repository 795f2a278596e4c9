"""A type checker accepts correct use of the installed package, and objects to each mistake."""

import re
import subprocess
import sys

from tests.test_examples import EXAMPLES, ROOT, blocks, plugin_of_the_guide

CORRECT = """
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, assert_type

import weebill
from weebill.hooks import RunningAgent


@dataclass
class Point:
    x: int


def setup(host: weebill.Host) -> None:
    async def gate(ctx: weebill.Context) -> weebill.Verdict | None:
        return weebill.Verdict("deny", ctx.tool.name)

    async def note(agent: RunningAgent) -> None:
        agent.inbox.append(weebill.messages.user("hi"))

    host.hooks.gate.add(gate, weebill.stages.Gate.RULES)
    host.hooks.before_model.add(note, 5)
    host.ui.segments["a"] = lambda: [weebill.views.Span("a")]


async def main() -> None:
    agent = weebill.Agent(
        Path(), plugins=[setup], max_turns=3, add_dir=[Path("a"), "b"], max_cost=1, sandbox="regular",
        permissions={"allow": ["Read"]}, openai={"api": "chat"}, plugin_settings={"ticket": "A"},
    )
    plain: weebill.Result = await agent.run("hi")
    assert_type(plain.cost, float | None)
    assert_type((await agent.run("hi", output=Point)).output, Point | None)
    assert_type(agent.run_sync("hi", output=list[Point]).output, list[Point] | None)
    assert_type(agent.run_sync("hi", output=Literal["a", "b"]).output, Any | None)
    stream = agent.stream("hi", output=int)
    async for event in stream:
        assert_type(event, weebill.events.Event)
    assert_type((await stream.result()).output, int | None)
"""
PREAMBLE = """import weebill
host: weebill.Host
async def takes_int(number: int) -> None: ...
"""
MISTAKES = {
    "host.tool(readonly=True)": "call-arg",
    'host.tool(kind="wrte")': "arg-type",
    'weebill.Tool(len, kind="wrte")': "arg-type",
    "host.hooks.gate.add(takes_int)": "arg-type",
    'weebill.Agent(max_turns="many")': "arg-type",
    "weebill.Agent(max_truns=3)": "call-arg",
    'weebill.Agent(permissions={"alow": []})': "typeddict-unknown-key",
    "weebill.NoSuchThing": "attr-defined",
    "weebill.events.NoSuchThing": "attr-defined",
    "host.grant(autoapprove=True)": "call-arg",
    'host.command("a", "b", any_time=True)': "call-arg",
}


def test_mypy_finds_the_mistakes_and_nothing_else(workspace):
    sources = {"correct": CORRECT, "wrong": PREAMBLE + "\n".join(MISTAKES)}
    sources |= {file.stem: file.read_text() for file in EXAMPLES.glob("*.py")}
    sources |= {
        f"manual_{n}": code
        for n, code in enumerate(blocks("reference/python.md") + blocks("reference/plugins.md"))
    }
    sources["guide"] = plugin_of_the_guide()
    for name, code in sources.items():
        (workspace / f"{name}.py").write_text(code)
    cache = ROOT / ".mypy_cache" / "as-installed"  # Kept between runs, since a cold one is slow.
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={cache}", "."]
    report = subprocess.run(command, cwd=workspace, capture_output=True, text=True).stdout
    found = re.findall(r"(?m)^(.*?):(\d+): error: .*\[([\w-]+)\]$", report)
    first = PREAMBLE.count("\n") + 1
    assert found == [("wrong.py", str(n), code) for n, code in enumerate(MISTAKES.values(), first)], report
