"""Agents that the caller waits for: their context, their rights and their types."""

import asyncio
import json

import pytest

from tests.features.work.agents.cast import Cast, delegate
from tests.harness import APIS, until
from tests.modelserver import Reply, Usage, call
from tests.tools.using import alive, pid_in

WRITE = call("Write", file_path="marker", content="x")


def define(folder, name, text):
    (folder / "agents").mkdir(parents=True, exist_ok=True)
    (folder / "agents" / f"{name}.md").write_bytes(text.encode())


@pytest.mark.parametrize("api_format", APIS)
async def test_only_the_prompt_goes_down_and_only_the_report_comes_back(
    make_host, server, workspace, api_format
):
    (workspace / "a").write_text("file text\n")
    cast = Cast(server, main=[delegate("A"), "Done."], A=[call("Read", file_path="a"), "It is short."])
    driver = await make_host(api_format)
    assert (await driver.run("main")).text == "Done."
    assert "file text" in cast.heard("A") and "\nmain" not in cast.heard("A")
    assert cast.seen["main"][-1].results == ["It is short."] and "file text" not in cast.heard()
    shown = (await driver.run("/agents show code-1")).text
    assert "Call: Read" in shown and "It is short." in shown


async def test_a_childs_approval_reaches_the_user_under_its_name_and_undo_covers_it(
    make_host, server, workspace
):
    Cast(server, main=[delegate("A")], A=[WRITE])
    panels = []
    driver = await make_host(answers=[lambda q: panels.append(driver.host.ui.panels["agents"](80)) or "y"])
    await driver.run("main")
    assert [question.asker for question in driver.questions] == ["code-1 (task A)"]
    assert (workspace / "marker").exists() and "code-1" in (await driver.run("/changes")).text
    assert panels[0][0][0].text == "code-1" and driver.host.ui.panels["agents"](80) == []
    await driver.run("/undo --turn --yes")
    assert not (workspace / "marker").exists()


@pytest.mark.parametrize(
    ("settings", "kind"),
    [
        ({"mode": "plan"}, "code"),
        ({}, "explore"),
        ({}, "Plan"),
        ({"permissions": {"deny": ["Edit(marker)", "Bash(touch *)"]}}, "general-purpose"),
    ],
)
async def test_rights_only_narrow(make_host, server, workspace, settings, kind):
    attempts = [WRITE, call("Bash", command="touch marker"), delegate("B", subagent_type="code")]
    cast = Cast(server, main=[delegate("A", subagent_type=kind)], A=attempts, B=attempts[:2])
    await (await make_host(auto_approve=True, **settings)).run("main")
    assert len(cast.seen["A"]) == 4 and not (workspace / "marker").exists()


async def test_a_child_can_neither_ask_nor_leave_plan_mode(make_host, server):
    cast = Cast(server, main=[delegate("A")], A=[call("ExitPlanMode", plan="Do it.")])
    driver = await make_host(answers=["y"], mode="plan")
    await driver.run("main")
    assert not {"AskUser", "ExitPlanMode", "SendMessage"} & set(cast.seen["A"][0].tools)
    assert driver.agent.policy.mode == "plan" and not driver.questions


async def test_a_childs_cost_counts_against_the_budget(make_host, server):
    dear = Reply(calls=[call("Glob", pattern="*")], usage=Usage(input=10_000_000, output=1))
    cast = Cast(server, main=[delegate("A")], A=[dear, dear])
    result = await (await make_host(max_cost=1, compact_at=0)).run("main")
    assert result.outcome == "max_cost" and len(cast.seen["A"]) == len(cast.seen["main"]) == 1


async def test_agents_of_one_reply_run_side_by_side_and_fail_alone(make_host, server):
    def after_b(seen):
        server.wait_for(3)
        return "A is done."

    cast = Cast(server, main=[[delegate("A"), delegate("B")]], A=[after_b], B=[Reply(status=401)])
    await (await make_host()).run("main")
    first, second = cast.seen["main"][-1].results
    assert first == "A is done." and second.startswith("code-2 failed.") and "key" in second


async def test_depth_is_limited(make_host, server):
    cast = Cast(server, main=[delegate("A")], A=[delegate("B")], B=[delegate("C")], C=[delegate("D")], D=[])
    await (await make_host()).run("main")
    assert "Agent" not in cast.seen["C"][0].tools and "at most 3 deep" in cast.heard("C")
    assert not cast.seen["D"]


async def test_an_interrupt_ends_the_children_and_their_commands(make_host, server, workspace):
    sleep = call("Bash", command="echo $$ > pid; sleep 60")
    left = call("Bash", command="sleep 60 & echo $! > left")
    cast = Cast(server, main=[delegate("A")], A=[left, delegate("B")], B=[sleep])
    driver = await make_host(auto_approve=True)
    turn = asyncio.create_task(driver.run("main"))
    pid = await until(lambda: pid_in(workspace / "pid"))
    driver.host.runner.interrupt()
    assert (await turn).outcome == "interrupted"
    assert not alive(pid) and not alive(pid_in(workspace / "left")) and not driver.host.status.workers()
    assert (await driver.run("Go on.")).text == "Noted." and "Interrupted" in cast.heard()


async def test_a_type_from_a_file_has_its_own_words_tools_and_model(make_host, server, workspace, home):
    text = (
        "\ufeff---\n\nname: Prüfer\ndescription: Use when: a diff is ready\ntools: Read, Bash(echo *)\n"
        "model: claude-haiku-4-5\nmaxTurns: 3\npermissionMode: bypassPermissions\n---\nBe picky.\n"
    )
    define(workspace / ".claude", "reviewer", text.replace("\n", "\r\n"))
    define(home / ".claude", "broken", "---\nname: broken\n")
    steps = [call("Bash", command="touch marker"), WRITE, call("Bash", command="echo fine"), "Never said."]
    cast = Cast(server, main=[delegate("A", subagent_type="prüfer")], A=steps)
    driver = await make_host(auto_approve=True)
    await driver.run("main")
    first = cast.seen["A"][0]
    assert "Be picky." in first.system and first.model == "claude-haiku-4-5"
    assert sorted(first.tools) == ["Bash", "Read"] and not (workspace / "marker").exists()
    assert "Prüfer: Use when: a diff is ready" in cast.heard() and "Stopped after 3 steps" in cast.heard()
    assert any("broken.md" in notice and "---" in notice for notice in driver.notices)


@pytest.mark.parametrize("field", ["tools: []", "Tools: [ ] #none", 'tools: ""', "tools:", "tools: [\n]"])
async def test_an_empty_list_of_tools_gives_none(make_host, server, workspace, field):
    define(workspace / ".claude", "thinker", f"---\ndescription: Thinks\n{field}\n---\nThink.\n")
    cast = Cast(server, main=[delegate("A", subagent_type="thinker")], A=["Thought."])
    await (await make_host()).run("main")
    assert not cast.seen["A"][0].tools and "Thought." in cast.heard()


async def test_an_unknown_type_is_told_the_known_ones(make_host, server):
    cast = Cast(server, main=[delegate("A", subagent_type="wizard")])
    await (await make_host()).run("main")
    assert "The types are: explore, plan, code." in cast.heard()


async def test_a_type_is_made_and_used_at_once(make_host, server, workspace):
    cast = Cast(server, main=[delegate("A", subagent_type="docs")], A=[])
    driver = await make_host()
    assert not (await driver.run('/agents create docs Writes docs: "short" ones')).error
    assert "exists already" in (await driver.run("/agents create docs again")).error
    assert "64 letters" in (await driver.run("/agents create ../x y")).error
    await driver.run("main")
    assert 'Writes docs: "short" ones' in cast.seen["A"][0].system
    listing = (await driver.run("/agents")).text
    assert ".weebill/agents/docs.md" in listing and "docs-1  task A  completed" in listing


def test_stream_json_carries_a_childs_events(cli, server):
    Cast(server, main=[delegate("A"), "Done."], A=["The report."])
    lines = cli("-p", "--output-format", "stream-json", "main").stdout.splitlines()
    said = [record for record in map(json.loads, lines) if record["type"] == "assistant"]
    assert [record["parent_tool_use_id"] for record in said] == [
        None,
        said[0]["message"]["content"][0]["id"],
        None,
    ]
