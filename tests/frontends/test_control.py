"""`--input-format stream-json`, line by line. tests/live/test_agent_sdk.py drives it with the real SDK."""

import json
import subprocess

from tests.modelserver import call

STREAMS = ["--input-format", "stream-json", "--output-format", "stream-json"]


def prompt(content):
    return {"type": "user", "message": {"role": "user", "content": content}}


def control(subtype, **fields):
    return {"type": "control_request", "request_id": subtype, "request": {"subtype": subtype, **fields}}


def test_each_prompt_gets_a_result_and_bad_lines_lose_nothing(cli, server, workspace):
    server.script(call("Write", file_path="a", content="x"), "One.", "Two.")
    lines = [control("set_permission_mode", mode="acceptEdits"), control("dance"), prompt("First.")]
    lines += [[], prompt([{"type": "video"}]), prompt([{"type": "text", "text": "Second."}])]
    done = cli(*STREAMS, input="\ufeff" + "\r\n\r\n".join(map(json.dumps, lines)), api_format="chat")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    responses = [record["response"]["subtype"] for record in records if record["type"] == "control_response"]
    results = [record for record in records if record["type"] == "result"]
    assert responses == ["success", "error"] and (workspace / "a").exists()
    assert [result.get("result") for result in results] == ["One.", None, "Two."]
    assert (results[2]["total_cost_usd"], results[2]["unpriced_models"]) == (0, ["test-model"])
    assert done.returncode == 2 and "not one JSON object" in done.stderr


def test_the_program_approves_changes_and_interrupts(command_line, server, workspace, env):
    server.script([call("Write", file_path=name, content="x") for name in "abc"])
    argv = command_line(*STREAMS, "--permission-prompt-tool=stdio", "--deny=Edit(secret)")
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(argv, cwd=workspace, env=env, text=True, **pipes) as process:

        def send(message):
            print(json.dumps(message), file=process.stdin, flush=True)

        def receive(kind):
            return next(record for record in map(json.loads, process.stdout) if record["type"] == kind)

        send(prompt("!touch escaped"))
        for name, wanted in (("a", "moved"), ("b", "secret")):
            asked = receive("control_request")
            assert asked["request"]["input"]["file_path"] == str(workspace / name)
            answer = {"behavior": "allow", "updatedInput": {"file_path": wanted, "content": "y"}}
            response = {"subtype": "success", "request_id": asked["request_id"], "response": answer}
            send({"type": "control_response", "response": response})
        left_open = receive("control_request")
        send(control("interrupt"))
        assert receive("control_cancel_request")["request_id"] == left_open["request_id"]
        assert receive("result")["errors"] == ["Interrupted."]
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"moved": "y"}
