"""What the real first release stored opens whole today."""

import base64
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.features.setup_files import put
from tests.harness import APIS, PNG
from tests.modelserver import Reply, call
from tests.terminal import Terminal

pytestmark = pytest.mark.timeout(900)  # The first test installs the release.
MCP_SERVER = Path(__file__).parents[1] / "features/extensions/mcp/scripted.py"


def tree(folder):
    return {
        str(path.relative_to(folder)): (
            path.readlink() if path.is_symlink() else (path.read_bytes(), path.stat().st_mode)
        )
        for path in folder.rglob("*")
        if not path.is_dir()
    }


def resumed(new, server, *flags):
    """The request that today's program makes when it goes on with a stored session."""
    server.script("Resumed.")
    assert new("-p", *flags, "Go on.") == "Resumed.\n"
    assert "damaged" not in new.stderr.lower()
    return server.requests[-1]


@pytest.mark.parametrize("wire", APIS)
def test_a_session_with_thinking_an_image_todos_and_a_sub_agent(old, new, server, workspace, wire):
    for version in (old, new):
        version.use(wire)
        version.env |= {"WEEBILL_PROFILE": "full"}
    server.window = 200_000
    (workspace / "dot.png").write_bytes(base64.b64decode(PNG))
    server.script(
        Reply("Looking.", thinking="An image.", calls=[call("Read", file_path="dot.png")]),
        call("TodoWrite", todos=[{"content": "Paint the shed", "status": "completed"}]),
        call("Agent", description="Look around", prompt="What is here?", subagent_type="explore"),
        "The child saw a dot.",
        "It is a dot, é 😀.",
    )
    old(lines=["/mode accept-edits", "What is @dot.png ?"])
    last = server.requests[-1]
    questions = ["/todo", "/cost", "/mode", "/agents show explore-1", "/transcript"]
    shown = new("--continue", lines=questions)
    for text in ("Paint the shed", "accept-edits", "What is here?", "It is a dot, é 😀."):
        assert text in shown
    request = resumed(new, server, "--continue")
    assert request.extends(last) and "It is a dot, é 😀." in request.text


def test_compacted_rewound_and_forked_sessions(old, new, server):
    server.respond = lambda seen: "Noted. " * 300
    old(lines=["apples", "pears", "plums", "/compact", "cherries"])
    compacted = server.requests[-1]
    assert "Older messages were replaced" in compacted.text
    old("--auto-approve", lines=["oaks", "elms", "/rewind 1 conversation --yes", "birches"])
    rewound = server.requests[-1]
    assert "oaks" in rewound.text and "elms" not in rewound.text
    old("--continue", lines=["/fork", "willows"])
    forked = server.requests[-1]
    listed = json.loads(old("sessions", "--json"))
    assert [each["id"] for each in json.loads(new("sessions", "--json"))] == [each["id"] for each in listed]
    assert [each["id"] for each in json.loads(new("sessions", "willows", "--json"))] == [listed[0]["id"]]
    for session, last in zip(listed, (forked, rewound, compacted), strict=True):
        request = resumed(new, server, "--resume", session["id"])
        # Not `extends`: with no thinking to keep valid, today's request asks for streamed arguments.
        assert (request.system, request.tools) == (last.system, last.tools)
        assert request.text.startswith(last.text)
    assert "apples" in new("--resume", listed[2]["id"], lines=["/transcript"])


def test_a_session_that_was_killed_in_a_call(old, new, server, workspace):
    server.script(
        [call("Bash", command="echo half >work.txt; kill -9 $(cat pid)"), call("Bash", command="touch b")]
    )
    argv = old.argv("-p", "--auto-approve", "Work.")
    assert old.run(["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", *argv]).returncode == -9
    server.script("Resumed.")
    new("-p", "--continue", "Go on.")
    first, second = (result.lower() for result in server.requests[-1].results)
    assert "interrupted" in first and "not" in second
    new("undo", "work.txt", "--yes")
    assert sorted(path.name for path in workspace.iterdir()) == ["pid"]


def test_exports(old, new, server, workspace):
    server.script(Reply("Hello.", thinking="Greet."))
    old(lines=["Hi.", "/save old.jsonl"])
    first = server.requests[-1]
    server.script("Again.")
    new(lines=["/load old.jsonl", "Once more.", "/save new.md"])
    assert server.requests[-1].extends(first)
    assert all(text in (workspace / "new.md").read_text() for text in ("Hi.", "Hello.", "Again."))


def test_a_coordinators_worker_can_be_continued(old, new, server):
    started = [call("Agent", description="Count", prompt="Count the sheep.", subagent_type="explore")]
    server.script(started)
    server.respond = lambda seen: "Seven sheep."
    old("-p", "--coordinator", "Begin.")
    server.script(call("SendMessage", to="explore-1", message="And the goats?"))
    new("-p", "--continue", "Ask again.")
    [worker] = [seen for seen in server.requests if "SendMessage" not in seen.tools and "goats" in seen.text]
    assert "Count the sheep." in worker.text and "Seven sheep." in worker.text


@pytest.mark.parametrize("git", [False, True])
def test_the_undo_store(old, new, server, workspace, git):
    put(workspace / "a.txt", "one\n")
    put(workspace / "data/é b.txt", "precious\n")
    (workspace / "big.bin").write_bytes(bytes(range(256)) * 8000)
    if git:
        subprocess.run(
            "git init -q && git add a.txt && git commit -qm a", shell=True, cwd=workspace, check=True
        )

    def files():
        return {name: value for name, value in tree(workspace).items() if not name.startswith(".git/")}

    states = [files()]
    for calls in (
        [
            call("Read", file_path="a.txt"),
            call("Edit", file_path="a.txt", old_string="one", new_string="two"),
        ],
        [call("Bash", command="rm -r data; mv big.bin moved.bin; chmod +x a.txt; ln -s a.txt link")],
        [call("Write", file_path="new/c.txt", content="three\n")],
    ):
        server.script(*calls, "Done.")
        old("-p", "--auto-approve", *["--continue"] * (len(states) > 1), "Change it.")
        states.append(files())
    old("undo", "--yes")
    assert files() == states[2]
    new("redo", "--yes")
    assert files() == states[3]
    assert "+two" in new("changes", "--all", "--diff")
    for state in (states[2], states[1]):
        new("undo", "--turn", "--yes")
        assert files() == state
    new("--continue", lines=["/rewind 3 both --yes"])
    assert files() == states[0]


def test_memory(old, new, server):
    old(lines=["/remember --user I like tabs", "/remember --project The shed is blue"])
    shown = new(lines=["/memory"])
    assert "I like tabs" in shown and "The shed is blue" in shown
    request = resumed(new, server)
    assert all(note in request.system + request.text for note in ("I like tabs", "The shed is blue"))


def test_companions(old, new, home):
    no_decay = "[buddy.decay]\nhunger = 0\nhappiness = 0\nenergy = 0\nhealth = 0\n"
    put(home / ".config/weebill/config.toml", no_decay)
    for words in (["buddy"], ["buddy", "rename", "Pip"], ["feed"], ["buddy", "new"], ["buddy", "mute"]):
        old(*words)
    listed, stats = (json.loads(old(*words, "--json")) for words in (["buddy", "list"], ["stats"]))
    assert json.loads(new("buddy", "list", "--json")) == listed and "Pip" in str(listed)
    now = json.loads(new("stats", "--json"))
    earlier = stats.pop("history")[:-1]  # The last point is the present.
    assert now.pop("history")[: len(earlier)] == earlier and now == stats


def test_trust_saved_rules_and_settings(old, new, server, workspace, home, tmp_path):
    orders = put(tmp_path / "orders.json", "{}")
    servers = {"mcpServers": {"own": {"command": sys.executable, "args": [str(MCP_SERVER), str(orders)]}}}
    put(workspace / ".mcp.json", json.dumps(servers))
    put(home / ".config/weebill/mcp.json", json.dumps(servers).replace('"own"', '"mine"'))
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    put(
        workspace / ".claude/settings.json",
        json.dumps({"hooks": hooks, "permissions": {"allow": ["mcp__own"]}}),
    )
    put(workspace / ".weebill.toml", "max_turns = 9 # Enough.\n[permissions]\nallow = ['mcp__mine']\n")
    put(
        workspace / ".weebill/plugins/hi.py", "def setup(host):\n    host.section('hi', 'From the plugin.')\n"
    )
    old("trust", "--yes")
    saving = ["/permissions allow Bash(touch *)", "/permissions deny Read(key.txt) --user"]
    old(lines=[*saving, "/sandbox exclude docker * --user"])
    put(workspace / "key.txt", "secret")
    stored = tree(home / ".config") | tree(workspace)
    calls = [call("Bash", command="touch made"), call("Read", file_path="key.txt")]
    server.script([*calls, call("mcp__own__echo"), call("mcp__mine__echo")], "Done.")
    new("-p", "Use them.")
    assert "trust" not in new.stderr and "unknown" not in new.stderr
    _, key, *echoes = server.requests[-1].results
    assert "Read(key.txt)" in key and echoes == ["echo got {}"] * 2
    assert "From the plugin." in server.requests[-1].system
    assert (workspace / "made").exists() and (workspace / "hooked").exists()
    assert "docker *" in new(lines=["/sandbox status"])
    assert stored.items() <= (tree(home / ".config") | tree(workspace)).items()


def test_the_history_of_prompts(old, new, server, workspace):
    server.script("Answered.")
    terminal = Terminal(old.argv(), workspace, old.env)
    try:
        terminal.idle()
        terminal.enter("an old prompt")
        terminal.wait("Answered.")
    finally:
        terminal.close()
    terminal = Terminal(new.argv(), workspace, new.env)
    try:
        terminal.idle()
        terminal.send("\x1b[A")
        terminal.draft("an old prompt")
    finally:
        terminal.close()
