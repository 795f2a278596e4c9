"""`weebill mcp`, driven by the official SDK's client."""

import json
import os
import random
import signal
import subprocess
import sys

import mcp
import pytest

from tests.features.safety.undo.rig import put, shell, tree
from weebill.core.tool import Tool
from weebill.frontends.mcp_server.server import make_server

FILE_TOOLS = ["read_file", "write_file", "list_dir", "edit_file", "search", "file_history", "undo_write"]


@pytest.fixture
def connect(make_host):
    async def make(**settings):
        return mcp.Client(make_server((await make_host(None, front="mcp", **settings)).host))

    return make


async def ok(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


async def refused(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error, result.content
    return result.content[0].text


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_the_program_serves_both_revisions(workspace, home, env, mode, revision):
    put(workspace, {"old.txt": "one\r\ntwo\r\n"})
    arguments = ["-m", "weebill", "mcp", "--root", "~/../work"]
    program = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=env, cwd=home)
    async with mcp.Client(program, mode=mode) as client:
        assert client.protocol_version == revision
        assert [tool.name for tool in (await client.list_tools()).tools][:7] == FILE_TOOLS
        await ok(client, "write_file", path="new/é.txt", content="héllo\n")
        await ok(client, "edit_file", path="old.txt", old_string="two", new_string="three")
        assert await ok(client, "read_file", path="old.txt") == "one\r\nthree\r\n"
        assert await ok(client, "list_dir") == "new/\nold.txt (12 bytes)"
        assert "héllo" in await ok(client, "search", pattern="H.LLO", ignore_case=True)
        (newest,) = json.loads(await ok(client, "file_history", limit=1))
        assert (newest["author"], newest["path"], newest["size"]) == ("mcp", "old.txt", 12)
        await ok(client, "undo_write", path="new/é.txt")
        await ok(client, "undo_write", path="old.txt")
        assert "nothing to undo" in await refused(client, "undo_write", path="old.txt")
    assert {name: content for name, (_, content) in tree(workspace).items()} == {"old.txt": b"one\r\ntwo\r\n"}


def test_the_home_is_not_served_unless_named(cli, home):
    done = cli("mcp", api_format=None, cwd=home)
    assert done.returncode == 2 and "--root" in done.stderr and not done.stdout


def test_piped_requests_are_all_answered(cli, workspace):
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    write = {"name": "write_file", "arguments": {"path": "a", "content": "b"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": write},
    ]
    done = cli("mcp", api_format=None, input="\n".join(json.dumps({"jsonrpc": "2.0", **m}) for m in messages))
    assert "Wrote 1" in json.loads(done.stdout.splitlines()[1])["result"]["content"][0]["text"]
    assert done.returncode == 0 and (workspace / "a").read_text() == "b"


def test_it_outlives_rubbish_and_ends_on_a_signal(command_line, workspace, env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command_line("mcp", api_format=None), cwd=workspace, env=env, **pipes) as process:
        process.stdin.write(b'\xff{\n\n{"jsonrpc": "2.0", "id": 7, "method": "ping"}\r\n')
        process.stdin.flush()
        assert any(json.loads(line).get("id") == 7 for line in process.stdout)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM


async def test_no_path_leaves_the_root(connect, workspace, tmp_path):
    outside = tmp_path / "work-other"
    put(outside, {"file": "classified\n", "classified-name": ""})
    put(workspace, {"file": "open\n", "sub/file": "open\n"})
    links = {"out": outside, "leak": "../work-other/file", "dangling": "../work-other/new", "loop": "loop"}
    for name, target in {**links, "up": "..", "sub/back": "..", "in": "sub"}.items():
        (workspace / name).symlink_to(target)
    parts = [*links, "up", "in", "sub", "back", "file", "new", "work", "work-other", "..", "..", ".", ""]
    parts += ["file", "file", "\0", "%2e%2e", "..\\", " ", "x" * 300]
    starts = ["", "", "", "", "../", "~/../", f"{workspace}/", f"{outside}/"]
    before, dice, done = tree(tmp_path, skip=("work", "home")), random.Random(0), set()
    # Neither an added folder nor --auto-approve widens it.
    async with await connect(auto_approve=True, add_dir=[str(outside)]) as client:
        for _ in range(int(os.environ.get("PYTEST_MCP_PATHS", "80"))):
            path = dice.choice(starts) + "/".join(dice.choices(parts, k=dice.randint(1, 4)))
            calls = [
                ("read_file", {}),
                ("list_dir", {}),
                ("edit_file", {"old_string": "classif", "new_string": "x"}),
                ("write_file", {"content": "written"}),
                ("undo_write", {}),
                ("search", {"pattern": "ified", "path": ".", "glob": f"{path}/*"}),
                ("search", {"pattern": "ified"}),
            ]
            for name, arguments in calls:
                result = await client.call_tool(name, {"path": path, **arguments})
                assert "classified" not in result.content[0].text, (name, path)
                assert "failed:" not in result.content[0].text, (name, path)
                assert tree(tmp_path, skip=("work", "home")) == before, (name, path)
                done |= set() if result.is_error else {name}
    assert done >= {"read_file", "list_dir", "write_file", "undo_write", "search"}


async def test_the_size_limit_holds_both_ways_and_results_are_whole(connect, workspace):
    put(workspace, {"big": "x" * 100_001, "full": "y\n" * 49_999 + "z\n", "binary": b"\0\xff\1" * 9})
    async with await connect(max_file_bytes=100_000) as client:
        assert len(await ok(client, "read_file", path="full")) == 100_000
        assert "not text" in await refused(client, "read_file", path="binary")
        for name, arguments in [
            ("read_file", {"path": "big"}),
            ("write_file", {"path": "new", "content": "é" * 50_001}),
            ("edit_file", {"path": "full", "old_string": "z", "new_string": "zz"}),
        ]:
            assert "max_file_bytes" in await refused(client, name, **arguments)
        assert await ok(client, "file_history") == "[]"


async def test_rules_and_protected_files_hold(connect, make_host, workspace):
    await (await make_host()).run("/write .env KEY=1")
    async with await connect(permissions={"deny": ["Read(.env)"], "allow": ["Edit(./AGENTS.md)"]}) as client:
        assert "Read(.env)" in await refused(client, "read_file", path=".env")
        assert "KEY" not in await ok(client, "search", pattern="=1")
        assert await ok(client, "file_history") == "[]"
        for path in (".weebill.toml", ".git/hooks/pre-commit"):
            assert "protected" in await refused(client, "write_file", path=path, content="")
        await ok(client, "write_file", path="AGENTS.md", content="")
        assert "no such tool" in await refused(client, "Bash", command="touch x")
        assert "needs `content`" in await refused(client, "write_file", path="a")
    assert sorted(tree(workspace)) == [".env", "AGENTS.md"]


async def test_undo_write_keeps_later_edits_and_other_files(connect, make_host, workspace):
    put(workspace, {"a": "content"})
    await shell(await make_host(auto_approve=True), "mv a b")
    async with await connect() as client:
        assert "other files" in await refused(client, "undo_write", path="b")
        await ok(client, "write_file", path="c", content="theirs")
        put(workspace, {"c": "mine"})
        assert "changed since" in await refused(client, "undo_write", path="c")
    assert {name: content for name, (_, content) in tree(workspace).items()} == {
        "b": b"content",
        "c": b"mine",
    }


async def test_a_feature_can_offer_a_tool(connect):
    def double(number: int) -> int:
        """Twice the number."""
        return number * 2

    async with await connect(setup=lambda host: host.ui.mcp_tools.update(double=Tool(double))) as client:
        assert (await client.list_tools()).tools[-1].description == "Twice the number."
        assert await ok(client, "double", number=4) == "8"
