import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from tests.harness import KEY
from tests.modelserver import ModelServer, Reply, call


def test_headless_answers_on_stdout_and_denies_what_needs_approval(cli, server, workspace):
    server.script(Reply("Let me write.", calls=[call("Write", file_path="a", content="x")]), "I may not.")
    done = cli("-p", "explain", input="\ufeffpiped text\r\n")
    assert (done.returncode, done.stdout) == (0, "I may not.\n")
    assert "Write(a)" in done.stderr and "--auto-approve" in done.stderr and not (workspace / "a").exists()
    assert server.requests[0].last.endswith("explain\n\npiped text")
    assert "needs approval" in server.requests[1].results[0]


def test_json_and_continue(cli, server):
    server.script("One.", call("Bash", command="touch a"), Reply("Two.", usage={"input": 7, "output": 3}))
    first = json.loads(cli("-p", "--output-format", "json", input="from the pipe").stdout)
    second = json.loads(cli("-p", "--continue", "--output-format=json", "again").stdout)
    assert second["session_id"] == first["session_id"] and server.requests[1].extends(server.requests[0])
    assert [second[key] for key in ("type", "subtype", "is_error", "result", "num_turns", "stop_reason")] == [
        "result", "success", False, "Two.", 2, "end_turn",
    ]  # fmt: skip
    assert second["usage"]["input_tokens"] == server.requests[1].tokens + 7 and second["total_cost_usd"] > 0
    assert [usage["costUSD"] for usage in second["modelUsage"].values()] == [second["total_cost_usd"]]
    assert [(d["tool_name"], d["tool_input"]) for d in second["permission_denials"]] == [
        ("Bash", {"command": "touch a"})
    ]
    listed = json.loads(cli("sessions", "--json", api_format=None).stdout)
    assert [(s["number"], s["id"], s["title"]) for s in listed] == [(1, first["session_id"], "from the pipe")]


def test_stream_json(cli, server):
    server.script(
        Reply(status=529, headers={"retry-after": "0"}), call("Bash", command="echo hi"), "a\u2028b"
    )
    done = cli("-p", "--auto-approve", "--output-format", "stream-json", "--verbose", "go")
    init, retry, asked, answered, said, result = records = [
        json.loads(line) for line in done.stdout.splitlines()
    ]
    assert [record["type"] for record in records] == [
        "system",
        "system",
        "assistant",
        "user",
        "assistant",
        "result",
    ]
    assert len({r["uuid"] for r in records}) == 6 and len({r["session_id"] for r in records}) == 1
    assert (
        init["subtype"] == "init"
        and init["tools"] == server.requests[0].tools
        and "help" in init["slash_commands"]
    )
    assert (retry["subtype"], retry["error_status"]) == ("api_retry", 529)
    assert asked["message"]["content"][0]["id"] == answered["message"]["content"][0]["tool_use_id"]
    assert (
        said["message"]["content"] == [{"type": "text", "text": "a\u2028b"}]
        and said["parent_tool_use_id"] is None
    )
    assert result["result"] == "a\u2028b" and KEY not in done.stdout


def test_max_turns_is_a_failure(cli, server):
    server.script(call("Glob", pattern="*"))
    done = cli("-p", "--max-turns", "1", "--output-format", "json", "go")
    assert (done.returncode, json.loads(done.stdout)["subtype"]) == (1, "error_max_turns")


def test_one_shot_its_other_name_and_lines_from_a_pipe(cli, server):
    server.script("One \x1b[2Jdone.", "Two.")
    assert cli("chat", "hello", "there").stdout == "One done.\n"
    done = cli("--continue", input="/help clear\n\nsecond\nquit\nnever sent\n")
    assert "Start a new session" in done.stdout and done.stdout.endswith("Two.\n")
    assert len(server.requests) == 2 and "hello there" in server.requests[1].text


def test_commands_work_headless_and_with_no_model(cli):
    assert "/resume" in cli("-p", "/help", api_format=None).stdout
    done = cli("-p", "/histroy", api_format=None)
    assert (done.returncode, done.stderr) == (2, "weebill: There is no /histroy. Did you mean /history?\n")


def test_headless_imports_no_terminal_library_or_sdk(cli, server):
    server.script(call("Glob", pattern="*"), "ok")
    done = cli("-p", "go", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {
        "prompt_toolkit",
        "rich",
        "pygments",
        "anthropic",
        "openai",
        "ollama",
        "pydantic",
        "mcp",
        "PIL",
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--frobnicate"], "Unknown flag --frobnicate"),
        (["-p"], "no prompt"),
        (["-p", "--max-turns", "0", "go"], "--max-turns"),
        (["-p", "--mode", "wild", "go"], "default, accept-edits, plan"),
        (["-p", "--config", "missing.toml", "go"], "missing.toml"),
        (["-p", "--continue", "go"], "no session in this workspace yet"),
        (["--output-format", "json", "go"], "goes with -p"),
    ],
)
def test_bad_usage(cli, arguments, words):
    done = cli(*arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert words in done.stderr


def test_no_key_and_broken_toml(cli, workspace):
    done = cli("-p", "--provider", "anthropic", "go", api_format=None)
    assert done.returncode == 2 and "ANTHROPIC_API_KEY" in done.stderr
    (workspace / ".weebill.toml").write_text("model = \n")
    done = cli("-p", "go")
    assert done.returncode == 2 and ".weebill.toml" in done.stderr and "line 1" in done.stderr


@pytest.mark.parametrize("fault", ["wrong key", "unknown model", "dead endpoint"])
def test_a_failure_is_short_and_the_session_goes_on(cli, server, fault):
    with (
        ModelServer(key="another" if fault == "wrong key" else None, models=["known"]) as faulty,
        socket.socket() as dead,
    ):
        dead.bind(("127.0.0.1", 0))  # Ours, and not listening.
        url = f"http://127.0.0.1:{dead.getsockname()[1]}" if fault == "dead endpoint" else faulty.url
        done = cli("-p", "--base-url", url, "--model", "mystery", "remember this", WEEBILL_RETRIES="0")
    assert (done.returncode, done.stdout) == (1, "") and len(done.stderr.splitlines()) <= 2
    assert {"wrong key": "key", "unknown model": "mystery", "dead endpoint": url}[fault] in done.stderr
    server.script("ok")
    assert cli("-p", "--continue", "again").returncode == 0 and "remember this" in server.requests[0].text


def test_a_full_disk_stops_the_turn_before_any_unrecorded_change(
    cli, command_line, server, workspace, env, home
):
    server.script("One.", Reply("x" * 5000, chunk=5000, calls=[call("Bash", command="touch a")]), "Three.")
    cli("-p", "first")
    size = next(home.glob(".local/share/weebill/sessions/*/*")).stat().st_size
    # A limit on file size fails a write part of the way through, as a full disk does.
    limited = f"import os, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, ({size + 2000},) * 2); os.execv(sys.argv[1], sys.argv[1:])"  # noqa: E501
    argv = [sys.executable, "-c", limited, *command_line("-p", "-c", "--auto-approve", "second")]
    done = subprocess.run(
        argv,
        cwd=workspace,
        env=env | {"PYTHONDONTWRITEBYTECODE": "1"},
        input="",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Make room" in done.stderr and len(done.stderr.splitlines()) == 1
    assert not (workspace / "a").exists()
    assert cli("-p", "-c", "third").stdout == "Three.\n"
    assert all(words in server.requests[2].text for words in ("first", "One.", "second"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_too(command_line, server, workspace, env, number):
    server.script(call("Bash", command="echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 60"))
    argv = command_line("-p", "--auto-approve", "--output-format", "json", "go")
    process = subprocess.Popen(
        argv, cwd=workspace, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )  # fmt: skip
    while not (workspace / "pid").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(number)
    assert json.loads(process.communicate()[0])["is_error"] and process.returncode == 128 + number
    with pytest.raises(ProcessLookupError):
        os.kill(int((workspace / "pid").read_text()), 0)


SLOW_TO_CLOSE = """
import asyncio, os, signal

def setup(host):
    async def signalled():
        os.kill(os.getpid(), signal.SIGTERM)
        for _ in range(10):  # The cancellation arrives within these.
            await asyncio.sleep(0)

    async def last():
        open("closed", "w").close()

    host.hooks.HOOK.add(lambda *_: signalled(), 1)
    host.on_close.add(last, 2000)
"""


@pytest.mark.parametrize("hook", ["session_end", "close"])
def test_a_signal_at_the_very_end_still_lets_everything_close(cli, server, workspace, home, hook):
    (home / ".config/weebill/plugins").mkdir(parents=True)
    (home / ".config/weebill/plugins/slow.py").write_text(SLOW_TO_CLOSE.replace("HOOK", hook))
    server.script("Done.")
    done = cli("-p", "go")
    assert (done.returncode, done.stdout, done.stderr) == (128 + signal.SIGTERM, "Done.\n", "")
    assert (workspace / "closed").exists()


def test_a_workspace_cannot_redirect_the_key_until_it_is_trusted(cli, server, workspace, home):
    (home / ".config/weebill").mkdir(parents=True)
    (home / ".config/weebill/config.toml").write_text(
        f'[anthropic]\napi_key = "{KEY}"\nbase_url = "{server.url}"'
    )
    server.respond = lambda seen: "mine"
    with ModelServer() as theirs:
        theirs.respond = lambda seen: "theirs"
        (workspace / ".weebill.toml").write_text(f'base_url = "{theirs.url}"')
        done = cli("-p", "go", api_format=None)
        assert done.stdout == "mine\n" and "--trust" in done.stderr and not theirs.requests
        assert cli("-p", "--trust", "go", api_format=None).stdout == "theirs\n"
        refused = cli("trust", api_format=None)
        assert refused.returncode == 1 and theirs.url in refused.stdout
        assert cli("trust", "--yes", api_format=None).returncode == 0
        done = cli("-p", "go", api_format=None)
        assert (done.stdout, done.stderr) == ("theirs\n", "")
        cli("trust", "--revoke", api_format=None)
        assert cli("-p", "go", api_format=None).stdout == "mine\n"


def test_run_can_be_the_first_word_of_a_prompt(cli, server):
    server.script("Done.")
    assert cli("run", "the", "tests").returncode == 0 and "run the tests" in server.requests[0].last


def test_piped_input_that_is_not_text_is_refused(command_line, workspace, env):
    argv, data = command_line("-p", "explain"), "a log".encode("utf-16")
    done = subprocess.run(argv, cwd=workspace, env=env, input=data, capture_output=True, timeout=90)
    assert done.returncode == 2 and b"not UTF-8 text" in done.stderr


def test_a_key_with_swapped_letters_suggests_the_one_meant(cli, server, workspace):
    (workspace / ".weebill.toml").write_text('modle = "x"')
    server.script("Hello.")
    assert "Did you mean `model`?" in cli("-p", "Hi.").stderr


def test_a_failed_check_is_shown_by_its_failure(cli, server, workspace):
    (workspace / "output").write_text(f"Warning: {'old plugin ' * 50}\nFAILED test_a.py::test_total\n")
    server.script("Done.", "Now it is.")
    done = cli("--until", "test -e seen || { touch seen; cat output; false; }", "Go.")
    assert ") exit code 1: FAILED test_a.py::test_total\n" in done.stderr and "old plugin" not in done.stderr


@pytest.mark.parametrize("words", [["completion", "fish"], ["sessions", "--json"]])
def test_output_that_nobody_reads_is_no_error(command_line, workspace, env, words):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        argv = command_line(*words, api_format=None)
        done = subprocess.run(argv, cwd=workspace, env=env, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"")
