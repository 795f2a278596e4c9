"""`weebill mcp add`, `list` and `remove`."""

import json
import shlex

from tests.features.extensions.mcp.rig import statuses
from tests.features.setup_files import put
from weebill.host import Invocation

URL = "http://127.0.0.1:1/mcp"
NPX = {"command": "npx", "args": ["-y", "pkg"]}
HTTP = {"type": "http", "url": URL}


async def mcp(driver, line):
    return await driver.host.runner.invoke("mcp", Invocation(line, shlex.split(line)))


async def test_the_spellings_of_servers_readmes(make_host, home):
    driver = await make_host(front="subcommand")
    for line, stored in {
        "add s -- npx -y pkg": NPX,
        "add s npx -y pkg": NPX,
        "add s npx -- -y pkg": NPX,
        "add --transport stdio --env A=1 s -- npx -y pkg": NPX | {"type": "stdio", "env": {"A": "1"}},
        "add s -e A=1 B=x=y --env=C= -s user -- npx -y pkg": NPX | {"env": {"A": "1", "B": "x=y", "C": ""}},
        "add s npx -y pkg --scope user -e A=1": NPX | {"env": {"A": "1"}},
        "add s -- docker -e A=1 -s -- -h": {"command": "docker", "args": ["-e", "A=1", "-s", "--", "-h"]},
        "add s docker -e A -t x --url y": {"command": "docker", "args": ["-e", "A", "-t", "x", "--url", "y"]},
        "add s 'npx -y pkg'": NPX,
        "add s -- '/My Apps/server'": {"command": "/My Apps/server", "args": []},
        f"add --transport http s {URL}": HTTP,
        f"add s {URL}": HTTP,
        f"add s -t sse {URL}": HTTP | {"type": "sse"},
        f"add s --url {URL} --bearer-token-env-var T": HTTP | {"bearer_token_env_var": "T"},
        f"add s -H 'A: b: c' {URL} --header=X-Y:z": HTTP | {"headers": {"A": "b: c", "X-Y": "z"}},
        f"add s {URL} --client-id me --callback-port 80": HTTP
        | {"oauth": {"client_id": "me", "callback_port": "80"}},
        f"add-json s '{json.dumps(NPX)}'": NPX,
        f"add-json s '{json.dumps({'mcpServers': {'theirs': NPX}})}'": NPX,
    }.items():
        assert (await mcp(driver, line)).text == "Added s to ~/.config/weebill/mcp.json.", line
        file = home / ".config/weebill/mcp.json"
        assert json.loads(file.read_text()) == {"mcpServers": {"s": stored}}, line
        assert not file.stat().st_mode & 0o077
        assert "Removed s" in (await mcp(driver, "remove s")).text


async def test_a_wrong_line_changes_nothing(make_host, home, workspace):
    put(home / ".config/weebill/config.toml", '[mcp_servers.theirs]\ncommand = "x"')
    broken = put(workspace / ".mcp.json", '{"mcpServers": {')
    driver = await make_host(front="subcommand")
    await mcp(driver, "add taken -- x")
    before = (home / ".config/weebill/mcp.json").read_text()
    for line, told in {
        "add": "Give a name",
        "add s": "Give a name",
        "add s --frob x": "Unknown option --frob",
        "add s -e KEY -- x": "NAME=VALUE",
        "add s -s": "needs a value",
        "add s -s all -- x": "user, local or project",
        "add s -t http example.test": "not an http or https address",
        f"add s -t ws {URL}": "must be stdio, http or sse",
        f"add s --url {URL} -- x": "not both",
        "add-json s {": "not valid JSON",
        "add-json s {}": "needs a `command` or a `url`",
        "add taken -- y": "has another taken",
        "add s -s project -- x": "not valid JSON",
        "remove theirs -s user": 'mcp_servers."theirs".enabled = false',
        "remove nope -s user": "no MCP server named nope",
    }.items():
        assert told in (await mcp(driver, line)).error, line
    assert (home / ".config/weebill/mcp.json").read_text() == before
    assert broken.read_text() == '{"mcpServers": {'


async def test_scopes(make_host, scripted, workspace, tmp_path):
    shared = put(workspace / ".mcp.json", '{"note": 1, "servers": {"theirs": {"command": "x"}}}')
    driver, entry = await make_host(front="subcommand"), json.dumps(scripted().entry)
    for scope in ("user", "local", "project"):
        await mcp(driver, f"add-json --scope {scope} {scope} '{entry}'")
    assert json.loads(shared.read_text())["note"] == 1
    # What the user added is trusted, and what was in the file before is not.
    connected = dict.fromkeys(("user", "local", "project"), "connected")
    assert statuses(await make_host()) == connected | {"theirs": "disabled"}
    (tmp_path / "other").mkdir()
    elsewhere = await make_host(workspace=tmp_path / "other")
    assert statuses(elsewhere) == {"user": "connected"}
    await elsewhere.run("/mcp remove user")
    assert statuses(elsewhere) == {}


def test_from_the_command_line(cli, scripted):
    entry = scripted().entry
    added = cli("mcp", "add", "s", "--", entry["command"], *entry["args"], "--model", "-p", "--json")
    assert (added.returncode, added.stdout) == (0, "Added s to ~/.config/weebill/mcp.json.\n")
    listed = json.loads(cli("mcp", "list", "--json", api_format=None).stdout)
    assert listed == [{"name": "s", "status": "connected", "problem": "", "tools": ["mcp__s__echo"]}]
