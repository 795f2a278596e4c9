"""What scripts written for `claude -p` and `codex exec` pass."""

import json
import subprocess
import uuid

import pytest

from tests.harness import Driver
from tests.modelserver import Call, Reply, call
from weebill import app
from weebill.cli import main
from weebill.cli.arguments import CommandLine

SCHEMA = '{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}'


@pytest.fixture(autouse=True)
def in_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace)


@pytest.mark.parametrize(
    ("argv", "settings", "words"),
    [
        (
            ["go", "--allowedTools", "Bash(git log *)", "Read,Edit"],
            {"permissions": {"allow": ["Bash(git log *)", "Read", "Edit"]}},
            ["go"],
        ),
        (
            ["--allowed-tools=Bash(echo a, b) Task", "go", "--allow", "Grep"],
            {"permissions": {"allow": ["Grep", "Bash(echo a, b)", "Agent"]}},
            ["go"],
        ),
        (
            ["--disallowedTools", "Bash", "edit", "fix the bug"],
            {"permissions": {"deny": ["Bash", "edit"]}},
            ["fix the bug"],
        ),
        (
            ["--disallowedTools", "Bash", "Edit Write"],
            {"permissions": {"deny": ["Bash", "Edit", "Write"]}},
            [],
        ),
        (["--tools", ""], {"only_tools": ["none"]}, []),
        (["--tools", "default"], {}, []),
        (["--permission-mode", "acceptEdits"], {"mode": "accept-edits", "auto_approve": False}, []),
        (["-v does what?"], {}, ["-v does what?"]),
        (["--permission-mode=bypassPermissions"], {"mode": "default", "auto_approve": True}, []),
        (
            ["--dangerously-skip-permissions", "--max-budget-usd", "2"],
            {"auto_approve": True, "max_cost": "2"},
            [],
        ),
        (
            ["--mcp-config", '{"mcpServers": {"a": {}}}', '{"b": {}}', "fix the bug"],
            {"mcp_servers": {"a": {}, "b": {}}},
            ["fix the bug"],
        ),
        (["--add-dir", "lib", "go"], {"add_dir": ["lib"]}, ["go"]),
    ],
)
def test_flags_become_settings(argv, settings, words):
    line = CommandLine(["-p", *argv])
    assert (line.options.flags.data, line.words) == (settings, words)


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        (["sesions"], "Did you mean `weebill sessions`?"),
        (["exec", "--json", "go"], "Use --output-format stream-json"),
        (["exec", "go", "-o", "answer.md"], "`> FILE`"),
        (["exec", "-c", 'model="x"', "go"], "KEY=VALUE does not work"),
        (["exec", "-p", "ci", "go"], "no profiles"),
        (["exec", "-C", "missing", "go"], "cannot change to missing"),
        (["exec", "go", "-m"], "-m needs a value"),
        (["-p", "go", "--bare"], "--setting-sources"),
        (["Udno"], "Did you mean `weebill undo`?"),
        (["-p", "go", "--permission-mode", "wild"], "not one of default"),
        (["-p", "go", "--mcp-config", "missing.json"], "--mcp-config takes a JSON object or a file"),
        (["-p", "go", "--mcp-config", "{"], "not valid JSON"),
        (["--settings", '{"permissions": {"deny": ["Bash("]}}', "sessions"], "--settings, line 1"),
        (["--settings", "missing.json", "sessions"], "missing.json is not a file"),
        (["--setting-sources", "mine", "sessions"], "not one of user, project, local"),
        (["--agents", '{"a": 1}', "sessions"], "--agents must give an object"),
        (["-p", "go", "--include-partial-messages"], "goes with --output-format stream-json"),
        (["go", "--json-schema", SCHEMA], "goes with -p"),
        (["-p", "--input-format", "stream-json"], "goes with --output-format stream-json"),
    ],
)
def test_bad_usage_costs_no_request(capsys, argv, words):
    assert main(argv) == 2 and words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("argv", "settings", "words"),
    [
        (
            ["exec", "--full-auto", "--skip-git-repo-check", "-m", "x", "go"],
            {"mode": "auto", "model": "x"},
            ["go"],
        ),
        (["exec", "go", "--sandbox=workspace-write", "--color", "never"], {"mode": "auto"}, ["go"]),
        (
            ["exec", "--yolo", "-m x is wrong"],
            {"auto_approve": True, "sandbox": "disabled"},
            ["-m x is wrong"],
        ),
        (["exec", "--sandbox", "regular", "resume", "work"], {"sandbox": "regular"}, ["resume", "work"]),
        (["-p", "exec", "it"], {}, ["exec", "it"]),
    ],
)
def test_the_flags_of_codex_exec_become_settings(argv, settings, words):
    line = CommandLine(argv)
    assert line.arguments.print
    assert (line.options.flags.data, line.words) == (settings, words)


def test_exec_changes_folder_and_resumes(workspace):
    (workspace / "app").mkdir()
    line = CommandLine(["exec", "--cd", "app", "resume", "--last", "go on"])
    assert (line.options.workspace, line.arguments.resume, line.words) == (workspace / "app", "1", ["go on"])


@pytest.mark.parametrize("model", ["sonnet", "claude-sonnet-4-5"])
async def test_a_claude_model_that_the_provider_lacks_gets_a_remedy(make_host, server, model):
    server.script(Reply(status=404, error=f"The model `{model}` does not exist"))
    result = await (await make_host("chat", model=model)).run("Hi.")
    assert "eave out --model" in result.error


def test_help_has_groups_and_no_aliases(capsys):
    assert main(["--help"]) == 0
    text = capsys.readouterr().out
    assert (
        text.index("run it from a script:") < text.index("--json-schema") and "--max-budget-usd" not in text
    )


def test_exec_with_a_prompt_tools_and_a_schema_writes_utf_8(command_line, server, workspace, env):
    server.script(call("Bash", command="ls"), '{"n": "two"}', '```json\n{"n": 2, "to": "日本"}\n```')
    flags = ["--tools", "Read,Grep", "--system-prompt", "Be brief.", "--append-system-prompt=Rhyme."]
    argv = command_line("exec", "count", "--json-schema", SCHEMA, "--no-session-persistence", *flags)
    done = subprocess.run(argv, env=env | {"PYTHONIOENCODING": "cp1252"}, input=b"", capture_output=True)
    assert (done.returncode, json.loads(done.stdout.decode())) == (0, {"n": 2, "to": "日本"})
    first, refused, again = server.requests
    assert first.system.startswith("Be brief.") and first.system.endswith("Rhyme.")
    assert sorted(first.tools) == ["Grep", "Read"] and "\ncount\n" in first.last
    assert "not among the tools" in refused.results[0] and "'two' is not of type 'integer'" in again.last
    assert list(app.build(CommandLine([]).options, "headless").sessions.list()) == []


def test_a_chosen_id_and_a_fork(cli, server):
    server.script("One.", "no", "no", "no")
    mine, as_json = str(uuid.uuid4()), ["-p", "--output-format=json"]
    assert json.loads(cli(*as_json, "first", "--session-id", mine.upper()).stdout)["session_id"] == mine
    assert "exists already" in cli("-p", "again", "--session-id", mine).stderr
    more = ["--fork-session", "--append-system-prompt", "Rhyme.", "--json-schema", SCHEMA]
    forked = json.loads(cli(*as_json, "second", "--resume", mine, *more).stdout)
    assert forked["session_id"] != mine and forked["subtype"] == "error_max_structured_output_retries"
    assert server.requests[1].extends(server.requests[0]) and "Rhyme." in server.requests[1].text


def test_partial_messages_add_up_to_the_message(cli, server):
    server.script(Reply("Let me look.", "Hmm.", [Call("Glob", {"pattern": "*"})], chunk=3), "Done.")
    done = cli("-p", "go", "--output-format", "stream-json", "--include-partial-messages", api_format="chat")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    end = [record["type"] for record in records].index("assistant")
    start, *events, stop = (record["event"] for record in records[1:end])
    message, deltas = records[end]["message"], [event.get("delta", {}) for event in events]
    assert (start["message"]["id"], stop["type"]) == (message["id"], "message_stop")
    written = ["".join(d.get(key, "") for d in deltas) for key in ("thinking", "text", "partial_json")]
    assert written == ["Hmm.", "Let me look.", '{"pattern":"*"}'] and message["content"][0]["signature"] == ""
    assert (records[-1]["total_cost_usd"], records[-1]["unpriced_models"]) == (None, ["test-model"])


async def test_mcp_config_fills_in_variables_and_can_be_the_only_source(workspace):
    (workspace / ".mcp.json").write_text('{"mcpServers": {"other": {"command": "false"}}}')
    (workspace / "ci.json").write_text('\ufeff{"mcpServers": {"mine": {"command": "${NO_SUCH_VARIABLE}"}}}')
    line = CommandLine(["-p", "--trust", "--strict-mcp-config", "--mcp-config", "ci.json"])
    driver = Driver(host := app.build(line.options, "headless"))
    await host.runner.start()
    await host.runner.close()
    assert [server.name for server in host.status.mcp_servers()] == ["mine"]
    assert "NO_SUCH_VARIABLE is not set" in driver.notices[0]


@pytest.mark.parametrize(
    ("sources", "denied"),
    [("user,project,local", "Given Local Project User"), ("project", "Given Project"), ("", "Given")],
)
def test_settings_and_agents_come_on_top_of_the_chosen_sources(workspace, home, sources, denied):
    def deny(name):
        return json.dumps({"permissions": {"deny": [name]}})

    for folder, file, name in [
        (home, "", "User"),
        (workspace, "", "Project"),
        (workspace, ".local", "Local"),
    ]:
        (folder / ".claude").mkdir(exist_ok=True)
        (folder / f".claude/settings{file}.json").write_text(deny(name))
    agents = json.dumps({"critic": {"description": "Finds faults", "prompt": "Judge.", "tools": ["Read"]}})
    line = CommandLine(["--settings", deny("Given"), f"--setting-sources={sources}", "--agents", agents])
    host = app.build(line.options, "headless")
    assert " ".join(host.agent.policy.deny) == denied and "critic" in host.status.agent_types()


def test_a_wait_for_a_pipe_is_announced(command_line, server, env):
    server.script("Done.")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command_line("-p", "go"), env=env, text=True, **pipes) as process:
        assert "waiting for standard input" in process.stderr.readline()
        assert process.communicate("late input")[0] == "Done.\n" and "late input" in server.requests[0].last
