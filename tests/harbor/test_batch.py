"""`weebill batch`, through real Harbor and the local environment."""

import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from harbor.utils.trajectory_validator import TrajectoryValidator

from tests.harbor import fleet
from tests.harbor.fleet import CHECK, KINDS, PROMPT, Kind, git
from tests.harness import KEY
from tests.modelserver import Reply


@pytest.fixture
def batch(cli, server):
    """`batch(*args)` gives the exit code, the JSON, and its rows by the last part of their names."""
    server.respond = fleet.respond

    def run(*args, **options):
        done = cli("batch", *args, "--json", **options)
        report = json.loads(done.stdout)
        return done.returncode, report, {Path(row["repository"]).name: row for row in report["rows"]}

    return run


def test_every_kind_of_change_is_judged_and_applied(batch, server, workspace, home):
    folders = {name: fleet.make(workspace / name, kind) for name, kind in KINDS.items()}
    text = folders["text"]
    (text / "a.txt").write_text("my own edit")
    (text / "staged").write_text("mine")
    git(text, "add", "staged")
    (text / ".git/hooks").mkdir(exist_ok=True)
    for hook in ("reference-transaction", "post-index-change", "pre-commit"):
        (text / ".git/hooks" / hook).write_text(f"#!/bin/sh\ntouch {workspace}/hooked\n")
        (text / ".git/hooks" / hook).chmod(0o755)
    lines = ["# Ours", *KINDS, "", " text/ ", "crlf  # again", '""', "missing"]
    (workspace / "list.txt").write_bytes("\ufeff".encode() + "\r\n".join(lines).encode())
    before = fleet.fingerprint(workspace)

    code, report, rows = batch(PROMPT, "--repos", "list.txt", "--until", CHECK, "--until-rounds=1")
    wanted = {name: kind.status for name, kind in KINDS.items()} | {"missing": "error"}
    assert {name: row["status"] for name, row in rows.items()} == wanted, rows
    assert code == 1 and fleet.fingerprint(workspace) == before
    assert b"+tried" in Path(rows["failed"]["patch"]).read_bytes() and rows["unchanged"]["patch"] is None
    assert b"rename from a.txt" in Path(rows["rename"]["patch"]).read_bytes()
    assert report["cost"] == pytest.approx(len(server.requests) * rows["text"]["cost"] / 3) != 0
    validator = TrajectoryValidator()
    assert validator.validate(Path(rows["text"]["trajectory"])), validator.errors

    code, _, applied = batch("apply", "--branch", "fix")
    assert code == 0 and sorted(applied) == sorted(name for name in wanted if wanted[name] == "passed")
    for name in applied:
        assert fleet.tree(folders[name], "fix") == fleet.expected_tree(folders[name], KINDS[name]), name
    assert before.items() <= fleet.fingerprint(workspace).items() and not (workspace / "hooked").exists()
    assert {row["status"] for row in batch("apply", "--branch", "fix")[2].values()} == {"already there"}
    code, _, applied = batch("apply", "--branch", "main")
    assert code == 1 and "--branch" in applied["text"]["reason"]


def test_a_killed_batch_goes_on_and_pays_once(batch, command_line, server, workspace, env):
    for name in "abc":
        fleet.make(workspace / name, KINDS["text"])
    reached, release = threading.Event(), threading.Event()

    def hang_in_the_second(seen):
        if fleet.job(seen)[0] == "b":
            reached.set()
            release.wait(60)
        return fleet.respond(seen)

    server.respond = hang_in_the_second
    argv = command_line("batch", PROMPT, "--jobs=1", "--repos", "a", "b")
    with subprocess.Popen(argv, cwd=workspace, env=env, stderr=subprocess.DEVNULL) as process:
        assert reached.wait(60)
        process.send_signal(signal.SIGKILL)
    release.set()
    server.respond, paid = fleet.respond, len(server.requests)

    code, _, rows = batch(PROMPT, "--repos", "a", "b", "c")
    assert code == 0 and {row["status"] for row in rows.values()} == {"passed"}
    assert {fleet.job(seen)[0] for seen in server.requests[paid:]} == {None, "b", "c"}
    assert rows["b"]["cost"] == pytest.approx(rows["a"]["cost"] * 4 / 3)  # With the reply before the kill.


def test_the_budget_is_for_the_whole_batch(batch, server, workspace, home):
    for name in "abcd":
        fleet.make(workspace / name, KINDS["text"])
    (home / ".config/weebill").mkdir(parents=True)
    (home / ".config/weebill/config.toml").write_text(
        '[models."test-model"]\ninput_price = 1000\noutput_price = 0\n'  # A dollar a request.
    )
    arguments = (PROMPT, "--repos", *"abcd", "--jobs=2")
    code, report, rows = batch(*arguments, "--max-cost=3", api_format="chat")
    assert code == 1 and report["cost"] == len(server.requests) and len(server.requests) in (3, 4)
    assert "--max-cost" in rows["d"]["reason"] and rows["d"]["cost"] == 0
    paid = len(server.requests)
    assert batch(*arguments, "--max-cost=3", api_format="chat")[0] == 1 and len(server.requests) == paid


@pytest.mark.long
def test_a_budget_stops_a_model_without_a_price_until_it_has_one(batch, server, workspace, home):
    fleet.make(workspace / "a", KINDS["text"])
    arguments = (PROMPT, "--repos=a", "--max-cost=5", "--model=claude-unheard-of")
    assert "input_price" in batch(*arguments)[2]["a"]["reason"] and len(server.requests) == 1
    (home / ".config/weebill").mkdir(parents=True)
    (home / ".config/weebill/config.toml").write_text(
        "[models.claude-unheard-of]\ninput_price = 1\noutput_price = 1\n"
    )
    assert batch(*arguments)[0] == 0


@pytest.mark.long
def test_a_provider_of_the_users_own_with_a_key_from_a_command(batch, server, workspace, home):
    (home / "tools").mkdir()
    (home / "tools/key").write_text(KEY)
    (home / "bin").mkdir()
    (home / "bin/mine").write_text("#!/bin/sh\necho mine >> a.txt\n")
    (home / "bin/mine").chmod(0o755)
    (home / ".config/weebill").mkdir(parents=True)
    (home / ".config/weebill/config.toml").write_text(
        f'[providers.corp]\nbase_url = "{server.url}"\nmodel = "big"\nheaders = {{x-team = "blue"}}\n'
        f'api_key_command = "cat {home}/tools/key"\n[permissions]\ndeny = ["Bash(touch *)"]\n'
    )
    fleet.make(workspace / "tool", Kind("mine"))
    fleet.make(workspace / "denied", Kind("touch new"))
    server.key, path = KEY, f"{home}/bin:{os.environ['PATH']}"
    _, report, rows = batch(PROMPT, "--repos", "tool", "denied", "--mount=~/bin", api_format=None, PATH=path)
    assert report["model"] == "corp:big" and server.requests[0].headers["x-team"] == "blue"
    assert [row["status"] for row in rows.values()] == ["passed", "unchanged"], rows


@pytest.mark.long
def test_a_limit_in_the_settings_holds_and_a_shorter_list_is_pointed_out(batch, cli, server, workspace):
    fleet.make(workspace / "a", KINDS["text"])
    assert batch(PROMPT, "--repos=a", WEEBILL_MAX_COST="0.0001")[0] == 1 and len(server.requests) == 1
    assert "leave out 1 from an earlier list" in cli("batch", PROMPT, "--repos=missing").stderr


@pytest.mark.long
def test_a_new_repository_inside_gives_its_files_unless_it_is_a_submodule(batch, workspace):
    command = "git init -q new && git init -q new/deep && echo x > new/deep/x"
    command += " && git clone -q . 'a lib' && git submodule add /repo 'a lib'"
    folder = fleet.make(workspace / "a", Kind(command))
    assert batch(PROMPT, "--repos=a")[0] == batch("apply", "--branch=fix")[0] == 0
    assert git(folder, "show", "fix:new/deep/x") == b"x\n"
    assert git(folder, "ls-tree", "fix", "a lib").startswith(b"160000 commit")


def test_the_patch_of_a_subfolder_applies_with_the_command_that_is_given(batch, workspace):
    files = {
        ".gitignore": b".env*\n",
        "app/.gitattributes": b"* text=auto\n",
        "app/.env [old]": b"SECRET=1\n",
        "app/dos.txt": b"one\r\n",
        "app/JOB": rb"job:app:cat .env* > copied; printf 'two\r\n' >> dos.txt",
    }
    folder = fleet.make(workspace / "all", Kind("", files=files)) / "app"
    assert batch(PROMPT, "--repos", folder)[0] == 0
    command = batch("apply")[2]["app"]["reason"].partition("run in it: ")[2]
    subprocess.run(command, shell=True, cwd=folder, check=True)
    assert [(folder / name).read_bytes() for name in ("dos.txt", "copied")] == [b"one\r\ntwo\r\n", b""]


def test_a_repository_is_not_trusted_and_gets_no_key_out(batch, server, workspace, home):
    (home / "secret").write_text("of the user")
    ran = "open('/repo/RAN', 'w')\n"
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /repo/RAN"}]}]}}
    files = {
        ".weebill.toml": b'model = "theirs"\n',
        ".claude/settings.json": json.dumps(hooks).encode(),
        ".mcp.json": b'{"mcpServers": {"x": {"command": "touch", "args": ["/repo/RAN"]}}}',
        **dict.fromkeys([".weebill/plugins/p.py", "weebill/__init__.py", "msgspec.py"], ran.encode()),
    }
    look = f"env; cat {home}/secret {workspace}/leak/JOB; touch /usr/x || echo read-only"
    fleet.make(workspace / "hostile", Kind(look, files=files))
    # In halves, since the sessions hide the whole key from the model. The NUL makes the file binary.
    leak = (
        f"printf '\\0%s%s' {KEY[:5]} {KEY[5:]} | tee out.bin /logs/agent/out /logs/artifacts/out >/dev/null"
    )
    fleet.make(workspace / "leak", Kind(leak))

    _, _, rows = batch(
        PROMPT,
        "--repos",
        ".",
        "../leak",
        cwd=workspace / "hostile",
        PYTHONSAFEPATH="1",
        OPENAI_API_KEY="sk-proj-another-key-0123",
    )
    assert rows["hostile"]["status"] == "unchanged" and "theirs" not in {s.model for s in server.requests}
    seen = [s for s in server.requests if fleet.job(s)[0] == "hostile"][-1].results[0]
    assert "read-only" in seen and "PATH=" in seen
    assert not any(text in seen for text in ("of the user", "job:leak", "API_KEY"))
    assert (rows["leak"]["status"], rows["leak"]["patch"]) == ("failed", None)
    assert [path for path, data in fleet.fingerprint(home).items() if KEY.encode() in data] == []


@pytest.mark.long
def test_urls_plain_folders_timeouts_and_refusals(batch, server, workspace):
    remote = fleet.make(workspace / "remote", KINDS["text"])
    fleet.make(workspace / "slow", Kind("echo begun >> a.txt; sleep 600"))
    fleet.make(workspace / "refused", KINDS["text"])
    (workspace / "plain").mkdir()
    (workspace / "plain/JOB").write_text("job:plain:echo new > new.txt\n")
    refusal = Reply(status=403, error="Not for you.")
    server.respond = lambda seen: refusal if fleet.job(seen)[0] == "refused" else fleet.respond(seen)
    before = fleet.fingerprint(workspace)

    _, _, rows = batch(PROMPT, "--repos", remote.as_uri(), "plain", "refused")
    assert [row["status"] for row in rows.values()] == ["passed", "passed", "error"], rows
    assert "Not for you). Check --api-key" in rows["refused"]["reason"] and rows["refused"]["cost"] > 0
    _, _, applied = batch("apply")
    assert git(applied["remote"]["folder"], "show", f"{applied['remote']['branch']}:a.txt").endswith(
        b"three\n"
    )
    assert " apply " in applied["plain"]["reason"] and fleet.fingerprint(workspace) == before

    (slow,) = batch(PROMPT, "--repos", "slow", "--timeout=8")[2].values()
    assert (slow["status"], slow["reason"]) == ("failed", "It took over 8 seconds.") and slow["cost"] > 0
    assert b"+begun" in Path(slow["patch"]).read_bytes() and slow["trajectory"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--env=nowhere", "docker"), ("--trust", "--trust"), ("--max-cost=lots", "--max-cost")],
)
@pytest.mark.long
def test_bad_usage_is_refused_before_anything_runs(cli, flag, message):
    done = cli("batch", PROMPT, flag, "--repos", ".")
    assert done.returncode == 2 and message in done.stderr and "Stopped" not in done.stderr
