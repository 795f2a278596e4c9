"""What auto mode adds to a trivial command with undo on, and to start-up.

python -m benchmarks.auto_mode [--runs N]

The command is a whole Bash call, from the gate to its result, in a repository of 1,000 files and a home with
the usual credentials and caches. It is timed after a pause, as when a model has answered, and back to back,
where the next sandbox is ready in time only if a second core can start it.
It fails if a command takes too long.
"""

import argparse
import asyncio
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks.common import WEEBILL, machine, medians, scratch
from benchmarks.speed import turn
from weebill import app
from weebill.config.layers import Layer
from weebill.core import gate
from weebill.core.messages import ToolCall

COMMAND = "touch a"  # Undo does not look around a command that only reads.
MAX_ADDED_MS = 15
FILES = 1000
PAUSES = {"after a pause": 0.1, "back to back": 0}  # Seconds.
ROUNDS = 3  # The two sides take turns this often.
HOME = (".ssh/id", ".aws/credentials", ".config/gh/hosts.yml", ".gitconfig", ".bashrc", ".npm/a", ".cache/a")


async def command_milliseconds(workspace, env, runs):
    hosts = {}
    for name, settings in (("unconfined", {"auto_approve": True}), ("auto", {"mode": "auto"})):
        flags = Layer("flags", "flags", {"offline": True, **settings})
        hosts[name] = app.build(app.Options(workspace=workspace / name, env=env, flags=flags), "headless")
    figures = {}
    for pace, pause in PAUSES.items():
        taken = {name: [] for name in hosts}
        for name in [*hosts] * ROUNDS:
            times = [await one_command(hosts[name], pause) for _ in range(runs // ROUNDS + 1)]
            taken[name] += times[1:]
            await asyncio.sleep(0.1)  # What one side still does must not slow the other.
        figures[f"`{COMMAND}` {pace}"] = {name: statistics.median(times) for name, times in taken.items()}
    for host in hosts.values():
        await host.runner.close()
    return figures


async def one_command(host, pause):
    await asyncio.sleep(pause)
    ctx = host.agent.context(host.agent, ToolCall("1", "Bash", {"command": COMMAND}))
    began = time.perf_counter()
    result = await gate.execute(ctx)
    taken = time.perf_counter() - began
    assert result.status == "ok", result.text
    assert (ctx.sandbox == "inside") == (host.agent.policy.mode == "auto")
    return taken * 1000


def fill(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def main(runs):
    with scratch() as (workspace, env):
        fill(Path(env["HOME"]), HOME)
        for name in ("unconfined", "auto"):
            fill(workspace / name, ["AGENTS.md", *(f"src/{n % 50}/{n}.py" for n in range(FILES))])
            subprocess.run(["git", "init", "-q"], cwd=workspace / name, env=env, check=True)
        commands = asyncio.run(command_milliseconds(workspace, env, runs))

        def first_request(*flags):
            return lambda: 1000 * turn([WEEBILL, *flags, "-p"], workspace / "auto", env, [])[0]

        start = medians({"unconfined": first_request(), "auto": first_request("--mode=auto")}, runs // 3)
    print(f"{machine()}\n\n{'ms, median':24}{'unconfined':>12}{'auto':>8}{'added':>8}")
    for name, taken in (*commands.items(), ("to the first request", start)):
        plain, auto = taken["unconfined"], taken["auto"]
        print(f"{name:24}{plain:12.1f}{auto:8.1f}{auto - plain:8.1f}")
    if any(taken["auto"] - taken["unconfined"] > MAX_ADDED_MS for taken in commands.values()):
        raise SystemExit(f"Auto mode adds over {MAX_ADDED_MS} ms to a command.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=60)
    main(parser.parse_args().runs)
