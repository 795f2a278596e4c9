"""The process is killed at each kind of event of a turn, and the session must then go on."""

import json
import signal
import subprocess
import sys

import pytest

from tests.harness import APIS, api_settings
from tests.modelserver import ModelServer, Reply, call

VICTIM = """
import json, os, signal, sys, weebill
kind, nth, settings = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])
def on_event(event):
    global nth
    name = type(event).__name__
    if name == "MessageAdded":
        name += ":" + (event.message.role if event.message.role != "user" or event.message.text else "note")
        said = event.message.text or "".join(r.text for r in event.message.results)
        print(json.dumps(said), flush=True)
    nth -= name == kind
    if not nth:
        os.kill(os.getpid(), signal.SIGKILL)
agent = weebill.Agent(on_event=on_event, ask=lambda question: weebill.Answer("y"), **settings)
agent.run_sync("the first prompt")
"""
# The kind of event, which one of that kind, and what the resumed model must learn of the two calls.
MOMENTS = [
    ("MessageAdded:user", 1, None),
    ("RequestStarted", 1, None),
    ("Retrying", 1, None),
    ("ThinkingDelta", 1, None),
    ("TextDelta", 1, None),
    ("CallDelta", 1, None),
    ("MessageAdded:assistant", 1, ["Not started", "Not started"]),
    ("Asked", 1, ["Not started", "Not started"]),
    ("Answered", 1, ["Not started", "Not started"]),
    ("ToolStarted", 1, ["may have had effects", "Not started"]),
    ("ToolOutput", 1, ["may have had effects", "Not started"]),
    ("MessageAdded:tool", 1, ["working", "Not started"]),
    ("ToolEnded", 2, ["working", "new.txt"]),
    ("RequestStarted", 2, ["working", "new.txt"]),
    ("TurnEnded", 1, ["working", "new.txt"]),
]
CASES = [("anthropic", *moment) for moment in MOMENTS]
CASES += [(api_format, *moment) for api_format in APIS[1:] for moment in (MOMENTS[4], MOMENTS[9])]


@pytest.mark.parametrize(
    ("api_format", "kind", "nth", "expected"), CASES, ids=[f"{c[0]}-{c[1]}-{c[2]}" for c in CASES]
)
async def test_killed_and_resumed(make_host, server, workspace, env, api_format, kind, nth, expected):
    calls = [call("Bash", command="touch ran; echo working"), call("Write", file_path="new.txt", content="x")]
    with ModelServer() as first:
        busy = Reply(status=503, headers={"retry-after": "0"})
        first.script(busy, Reply("On it.", thinking="Two steps.", calls=calls), "Finished.")
        argv = [sys.executable, "-c", VICTIM, kind, str(nth), json.dumps(api_settings(api_format, first))]
        killed = subprocess.run(argv, cwd=workspace, env=env, capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr

    server.script("Resumed.")
    driver = await make_host(api_format, resume="1")
    assert (await driver.run("go on")).text == "Resumed."
    assert not driver.agent.session.damaged
    seen = server.requests[0]
    results = [result.text for message in seen.messages for result in message.results]
    assert len(results) == len(expected or [])
    assert all(words in result for words, result in zip(expected or [], results, strict=True))
    for recorded in map(json.loads, killed.stdout.splitlines()):
        assert recorded in seen.text + "".join(results)
    assert "the first prompt" in seen.text
    if expected:
        assert seen.extends(first.requests[1])
