"""What the model is sent, and what rules and hooks see."""

import json

import pytest

from tests.features.extensions.mcp.rig import mcp_names, statuses, warnings
from tests.features.setup_files import hooks, put, skill
from tests.harness import APIS, until
from tests.modelserver import call

PAIR = ["McpFind", "McpCall"]


def tool(name, description="", **schema):
    return {"name": name, "description": description, "inputSchema": {"type": "object", **schema}}


def many(count, prefix="manage_widget"):
    return [
        tool(f"{prefix}_{n}", f"Handles case{n}x. " * 10, properties={"id": {"type": "string"}})
        for n in range(count)
    ]


@pytest.mark.parametrize("servers", [1, 10])
async def test_200_tools_add_under_4000_bytes(make_host, server, scripted, servers):
    server.script("ok")
    await (await make_host(answers=[])).run("hi")
    orders = {"tools": many(200 // servers), "page": 30, "instructions": "Mind the gap. " * 100}
    driver = await make_host(
        mcp_servers={f"s{n}": scripted(**orders).entry for n in range(servers)}, answers=["y"]
    )
    wanted = f"mcp__s0__manage_widget_{200 // servers - 1}"
    server.script(call("McpFind", query=f"s0 case{200 // servers - 1}x"), call("McpFind", query=wanted))
    server.script(call("McpCall", name=wanted, arguments={"id": "7"}), "done")
    await driver.run("hi")
    bare, first, *_, last = server.requests
    assert mcp_names(bare) == [] and mcp_names(first) == PAIR
    assert len(first.raw) - len(bare.raw) < 4000 and last.extends(first)
    found, again, called = driver.results
    assert found.text.startswith(wanted) and '"id":{"type":"string"}' in found.text
    assert "Mind the gap" in found.text and "Mind the gap" not in again.text
    assert called.text.endswith('got {"id": "7"}') and driver.questions[0].title == f"{wanted}(7)"


async def test_tools_are_sent_up_to_a_tenth_of_the_window(make_host, server, scripted):
    entries = {"s": scripted(tools=many(40), instructions="Mind the gap.").entry}
    for window, count in ((200_000, 42), (20_000, 2)):
        server.script("ok")
        await (await make_host(mcp_servers=entries, context_window=window)).run("hi")
        assert len(mcp_names(server.requests[-1])) == count
    assert "Mind the gap." in server.requests[0].last


async def test_a_late_server_is_announced_and_the_prefix_stays(make_host, server, scripted, tmp_path):
    entries = {"late": scripted(wait_for=str(tmp_path / "go")).entry}
    driver = await make_host(front="terminal", mcp_servers=entries, auto_approve=True)
    server.script("ok")
    await driver.run("hi")
    assert statuses(driver) == {"late": "pending"} and "late: still connecting" in server.requests[0].last

    def search(request):
        (tmp_path / "go").touch()
        return call("McpFind", query="echo")

    server.script(search, call("McpCall", name="echo", arguments='{"add": "newer"}'), "done")
    await driver.run("use it")
    assert "mcp__late__echo" in driver.results[0].text and driver.results[1].status == "ok"
    await until(lambda: "mcp__late__newer" in driver.agent.tools)
    server.script("ok")
    await driver.run("and now")
    assert "late (2): echo, newer" in server.requests[-1].text
    assert all(
        later.extends(earlier) for earlier, later in zip(server.requests, server.requests[1:], strict=False)
    )


async def test_rules_and_hooks_see_the_real_name(make_host, server, scripted, home, workspace):
    hooks(home, PreToolUse=[{"matcher": "mcp__s__.*", "command": "cat >> ../seen"}])
    fake = scripted(tools=["read", "drop", "other", *many(70)])
    rules = {"allow": ["mcp__s__read"], "deny": ["mcp__s__drop"]}
    driver = await make_host(mcp_servers={"s": fake.entry}, permissions=rules)
    server.script(
        *(call("McpCall", name=f"mcp__s__{name}", q=1) for name in ("read", "drop", "other", "nil"))
    )
    server.script(call("McpCall", name="mcp__s__read", arguments="[1"), call("McpFind", query="drop"), "done")
    await driver.run("go")
    assert [r.status for r in driver.results] == ["ok", "denied", "denied", "error", "error", "ok"]
    assert fake.log[1:] == ["call read"] and "No MCP tool matches" in driver.results[-1].text
    seen = json.loads((workspace.parent / "seen").read_text().splitlines()[0])
    assert (seen["tool_name"], seen["tool_input"]) == ("mcp__s__read", {"q": 1})


async def test_plan_mode_lets_only_read_only_tools_ask(make_host, server, scripted):
    fake = scripted(tools=[tool("look") | {"annotations": {"readOnlyHint": True}}, "change"])
    driver = await make_host(mcp_servers={"s": fake.entry}, mode="plan", answers=["y", "y"])
    server.script(call("mcp__s__look"), call("McpCall", name="mcp__s__change"), "done")
    await driver.run("go")
    assert [result.status for result in driver.results] == ["ok", "denied"] and len(driver.questions) == 1


@pytest.mark.parametrize("api_format", APIS)
async def test_odd_schemas_and_names_cost_only_their_own_tool(make_host, server, scripted, api_format):
    either = tool("either", anyOf=[{"required": ["a"]}, {"required": ["b"]}])
    odd = [either, tool("listy", properties={"a": {"type": "array"}}), tool("broken", required=True), 7]
    names = ["good", "a.b", "a_b", "日本", "x" * 69 + "1", "x" * 69 + "2"]
    entries = {"my server": scripted(tools=[*odd, {"name": "bare"}, *names]).entry}
    driver = await make_host(
        api_format, mcp_servers=entries, auto_approve=True, profile="full", context_window=64_000
    )
    assert any("skipped the tool broken (inputSchema.required" in notice for notice in warnings(driver))
    server.script(call("McpFind", query="either"), lambda seen: [call(name) for name in mcp_names(seen)[2:]])
    server.script(call("McpCall", name="mcp__my_server__either", arguments={"a": 1}), "done")
    await driver.run("go")
    assert '"anyOf"' in driver.results[0].text and "my_server (2): either, listy" in server.requests[0].text
    assert sorted(r.text.split()[0] for r in driver.results[1:]) == sorted([*names, "bare", "either"])
    assert next(r.text for r in driver.results if r.name == "mcp__my_server__a_b").startswith("a_b")


async def test_children_share_the_servers_and_their_lists_hold(make_host, server, scripted, home):
    big, other = scripted(tools=many(70)), scripted()
    put(home / ".claude/agents/widgets.md", "---\nname: widgets\ndescription: d\ntools: mcp__big\n---\nWork.")
    skill(home / ".weebill", "only", description="d", allowed_tools="mcp__big")
    driver = await make_host(mcp_servers={"big": big.entry, "other": other.entry}, auto_approve=True)
    steps = [
        call("McpFind", query="case3x"),
        call("McpCall", name="mcp__big__manage_widget_3"),
        call("McpCall", name="mcp__other__echo"),
        "done",
    ]
    server.script(call("Agent", description="d", prompt="p", subagent_type="widgets"), *steps, "done", *steps)
    await driver.run("go")
    await driver.run("/only")
    assert list(server.requests[1].tools) == PAIR and "other" not in server.requests[1].last
    assert [r.status for r in driver.results if r.name != "Agent"] == ["ok", "ok", "denied"] * 2
    assert len(big.pids) == 1 and len(other.log) == 1


async def test_a_resumed_session_waits_for_a_tool_in_its_list(make_host, server, scripted):
    entries = {"s": scripted().entry}
    first = await make_host(mcp_servers=entries)
    server.script("ok", call("mcp__s__echo"), "done")
    await first.run("hi")
    await first.host.runner.close()
    second = await make_host(front="terminal", mcp_servers=entries, resume="1", auto_approve=True)
    await second.run("go")
    assert second.results[0].status == "ok" and server.requests[-1].extends(server.requests[0])


async def test_a_small_model_with_native_calls_has_the_tools(make_host, server, scripted):
    server.parameter_size = "8.0B"
    driver = await make_host("ollama", mcp_servers={"s": scripted().entry}, auto_approve=True)
    server.script(call("mcp__s__echo", text="hi"), "ok")
    await driver.run("hi")
    assert driver.host.status.lean() and "mcp__s__echo" in mcp_names(server.requests[0])
    assert driver.results[0].status == "ok" and not any("--profile" in n for n in driver.notices)


async def test_the_user_is_told_when_a_session_cannot_have_the_tools(make_host, server, scripted):
    driver = await make_host("ollama", mcp_servers={"s": scripted().entry}, profile="lean")
    server.script('{"step": "answer", "text": "ok"}')
    await driver.run("hi")
    assert mcp_names(server.requests[0]) == [] and any("--profile full" in n for n in driver.notices)


@pytest.mark.parametrize("lists", [{"allowed_tools": "mcp__s__echo"}, {"disallowed_tools": "mcp__s__drop"}])
async def test_a_skill_typed_before_its_server_connects(make_host, server, scripted, home, tmp_path, lists):
    skill(home / ".weebill", "go", **lists)
    entry = scripted(tools=["echo", "drop"], wait_for=str(tmp_path / "ready")).entry
    driver = await make_host(front="terminal", auto_approve=True, mcp_servers={"s": entry})
    server.script(call("McpFind", query="s"), call("mcp__s__echo"), call("mcp__s__drop"), "ok")
    assert statuses(driver) == {"s": "pending"}
    put(tmp_path / "ready", "")
    await driver.run("/go")
    assert [result.status for result in driver.results] == ["ok", "ok", "denied"]
    assert "echo" in driver.results[0].text and "drop" not in driver.results[0].text
