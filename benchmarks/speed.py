"""Time to the first request, the gap between steps, peak memory and prompt size, each against its aim.

    python -m benchmarks.speed [--runs N] [--peer 'NAME=COMMAND']...

A peer's command gets the prompt as its last argument, a scratch home and a cleared environment. It finds
the server through ANTHROPIC_BASE_URL, or through the config file that is written for pi and for Codex.
The aims for steps are shares of the peer that is named `claude`.
With peers, it all runs under bubblewrap, in a network that has only loopback.
"""

import argparse
import json
import os
import pty
import shlex
import statistics
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

from benchmarks.common import FLOOR, WEEBILL, machine, peak_megabytes, scratch, seconds, served
from tests.modelserver import Call, ModelServer, responses_rules

STEPS = 20
QUIET_PEERS = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "PI_OFFLINE": "1"}
CODEX_CONFIG = """\
model_provider = "loopback"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.loopback = {{ name = "loopback", base_url = "{url}/v1", wire_api = "responses" }}
"""
READ_TOOLS, SHELL_TOOLS = ("read",), ("bash", "exec_command")

START = "spawn to first request, ms"
READ = "Read step, ms"
BASH = "Bash step that writes a file, ms"
AUTO = "the same in auto, with sandbox and undo"
MEMORY = "peak memory, one turn, MB"
PREFIX = "prompt and tools, headless, bytes"
REPL_PREFIX = "prompt and tools in the REPL, bytes"
START_AIM = 0.6  # Of the fastest peer.
STEP_AIMS = {READ: (0.12, READ), BASH: (0.3, BASH), AUTO: (0.7, BASH)}  # Of that row of Claude Code's.
LIMITS = {MEMORY: 30, REPL_PREFIX: 9000}


def find_tool(seen, names):
    return next((tool for tool in seen.body["tools"] if tool.get("name", "").lower() in names), None)


def calling(names, value):
    """A call in the program's own spelling: `Read(file_path)` is `read(path)` elsewhere."""

    def reply(seen):
        tool = find_tool(seen, names)
        schema = tool.get("input_schema") or tool["parameters"]
        return Call(tool["name"], {schema["required"][0]: value})

    return reply


def peer_environment(env, server):
    """The environment in which a peer finds this server. pi and Codex take no address from a variable."""
    pi, codex = Path(env["HOME"], ".pi/agent"), Path(env["HOME"], "codex")
    for folder in (pi, codex):
        folder.mkdir(parents=True, exist_ok=True)
    (pi / "models.json").write_text(json.dumps({"providers": {"anthropic": {"baseUrl": server.url}}}))
    (codex / "config.toml").write_text(CODEX_CONFIG.format(url=server.url))
    return served(env, server) | QUIET_PEERS | {"CODEX_HOME": str(codex)}


def turn(argv, workspace, env, calls):
    """One run against a model that answers at once: seconds to each mark, peak MB, and the first request."""
    with ModelServer() as server:
        server.script(*calls, "Done.")
        env = served(env, server) if argv[0] == WEEBILL else peer_environment(env, server)
        began = time.perf_counter()
        peak = peak_megabytes([*argv, "Go."], workspace, env)
    if server.pending or server.rejections:
        raise SystemExit(f"{argv[0]} did not finish the turn: {server.rejections}")
    seen = server.requests
    if any(result.is_error for message in seen[-1].messages for result in message.results):
        raise SystemExit(f"A call of {argv[0]} failed: {seen[-1].results}")
    gaps = [after.time - before.done for before, after in pairwise(seen)]
    return seen[0].time - began, statistics.median(gaps or [0]), peak, seen[0]


def write_step(argv, workspace, env):
    """The gap around a command that writes a file, in ms. Each content is new, so undo has to store it."""
    files = [workspace / f"written{i}.txt" for i in range(STEPS)]
    calls = [calling(SHELL_TOOLS, f"echo {os.urandom(8).hex()} > {file.name}") for file in files]
    gap = turn(argv, workspace, env, calls)[1]
    for file in files:
        file.unlink()  # Fails if the program did not run the command.
    return gap * 1000


def prefix_bytes(request):
    prefix = [request.body.get("system") or request.system, request.body.get("tools")]
    return len(json.dumps(prefix, separators=(",", ":"), ensure_ascii=False).encode())


def repl_request(workspace, env):
    """The first request of the REPL, which offers more tools than a headless run."""
    ours, theirs = pty.openpty()
    with ModelServer() as server:
        server.script("Done.")
        env = served(env, server) | {"TERM": "xterm-256color"}
        terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
        with subprocess.Popen([WEEBILL, "Go."], cwd=workspace, env=env, **terminal) as repl:
            try:
                return server.wait_for(1)
            finally:
                repl.terminate()
                repl.wait()
                os.close(ours)
                os.close(theirs)


def measure(argv, workspace, env):
    first, _, peak, request = turn(argv, workspace, env, [])
    figures = {START: first * 1000, MEMORY: peak, PREFIX: prefix_bytes(request)}
    if find_tool(request, READ_TOOLS):  # Codex reads through its shell.
        reads = [calling(READ_TOOLS, str(workspace / f"file{i}.py")) for i in range(STEPS)]
        figures[READ] = turn(argv, workspace, env, reads)[1] * 1000
    figures[BASH] = write_step(argv, workspace, env)
    if argv[0] == WEEBILL:
        figures[AUTO] = write_step([WEEBILL, "-p", "--mode=auto"], workspace, env)
        figures[REPL_PREFIX] = prefix_bytes(repl_request(workspace, env))
    return figures


def against_aim(row, figures):
    """Weebill's figure as a share of what its aim names, and whether the aim is met."""
    ours = figures["weebill"][row]
    peers = [name for name in figures if name != "weebill"]
    if row in LIMITS:
        return f"aim {LIMITS[row]:,}: {'met' if ours <= LIMITS[row] else 'missed'}"
    if row == START and peers:
        aim, peer, their_row = START_AIM, min(peers, key=lambda name: figures[name][START]), START
    elif row in STEP_AIMS and "claude" in peers:
        (aim, their_row), peer = STEP_AIMS[row], "claude"
    else:
        return ""
    share = ours / figures[peer][their_row]
    return f"{share:.3f} of {peer}, aim {aim}: {'met' if share <= aim else 'missed'}"


def report(figures, floor):
    print(f"{'':40}" + "".join(f"{name:>10}" for name in figures))
    for row in (START, READ, BASH, AUTO, MEMORY, PREFIX, REPL_PREFIX):
        decimals = 0 if row in (PREFIX, REPL_PREFIX) else 1
        cells = [f"{own[row]:,.{decimals}f}" if row in own else "-" for own in figures.values()]
        print(f"{row:40}{''.join(f'{cell:>10}' for cell in cells)}   {against_aim(row, figures)}".rstrip())
    print(f"\nThe start is {figures['weebill'][START] / floor:.2f} times the import floor of {floor:.0f} ms.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=COMMAND")
    arguments = parser.parse_args()
    if arguments.peer and "ONLY_LOOPBACK" not in os.environ:
        walls = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--setenv", "ONLY_LOOPBACK", "1"]
        os.execvp("bwrap", [*walls, sys.executable, "-m", "benchmarks.speed", *sys.argv[1:]])
    responses_rules.FIELDS |= {"client_metadata"}  # Codex sends it, though the public API does not list it.
    programs = {"weebill": [WEEBILL, "-p", "--auto-approve"]}
    programs |= {
        name: shlex.split(command) for name, _, command in (p.partition("=") for p in arguments.peer)
    }
    floors, rounds = [], []
    with scratch() as (workspace, env):
        for i in range(200):
            (workspace / f"file{i}.py").write_text(f"value = {i}\n" * 40)
        for git in ("init -q", "add .", "-c user.name=b -c user.email=b@example.invalid commit -qm files"):
            subprocess.run(["git", *git.split()], cwd=workspace, env=env, check=True)
        # A home each, since Weebill would read the set-ups that the others leave in theirs.
        envs = {name: env | {"HOME": os.path.join(env["HOME"], name)} for name in programs}
        for own in envs.values():
            os.mkdir(own["HOME"])
        for _ in range(arguments.runs + 1):  # The first round warms the caches.
            floors.append(seconds(FLOOR, workspace, env) * 1000)
            rounds.append({name: measure(argv, workspace, envs[name]) for name, argv in programs.items()})
    figures = {
        name: {row: statistics.median(one[name][row] for one in rounds[1:]) for row in rounds[0][name]}
        for name in programs
    }
    print(f"{machine()}; medians of {arguments.runs} interleaved runs\n")
    report(figures, statistics.median(floors[1:]))


if __name__ == "__main__":
    main()
