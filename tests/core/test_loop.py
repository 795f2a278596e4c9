import asyncio
import threading
from itertools import pairwise

import pytest

from tests.harness import APIS, until
from tests.modelserver import Call, Reply, call
from weebill.core import events
from weebill.core.errors import ToolError
from weebill.core.messages import user
from weebill.core.policy import Narrowing


@pytest.mark.parametrize("api_format", APIS)
async def test_a_prompt_edits_and_runs_code(make_host, server, workspace, api_format):
    (workspace / "add.sh").write_text("echo $((2 - 3))\n")
    server.script(
        Reply(thinking="Look first.", calls=[call("Read", file_path="add.sh")]),
        call("Edit", file_path="add.sh", old_string="2 - 3", new_string="2 + 3"),
        call("Bash", command="sh add.sh"),
        "It adds now.",
    )
    driver = await make_host(api_format, auto_approve=True)
    result = await driver.run("Make add.sh add.")
    assert (result.outcome, result.text, result.steps) == ("done", "It adds now.", 4)
    assert server.requests[3].results[0].startswith("5")
    assert all(after.extends(before) for before, after in pairwise(server.requests))
    assert "".join(event.text for event in driver.of(events.TextDelta)) == "It adds now."


async def test_reads_run_side_by_side_and_writes_in_order(make_host, server):
    order, together = [], asyncio.Barrier(2)

    async def look(n: int):
        await asyncio.wait_for(together.wait(), 20)
        await asyncio.sleep(0.02 if n == 1 else 0)
        order.append(n)
        return f"saw {n}"

    async def change(n: int):
        await asyncio.sleep(0.02 if n == 3 else 0)
        order.append(n)
        return f"changed {n}"

    driver = await make_host(
        auto_approve=True, setup=lambda h: (h.add_tool(look, read_only=True), h.add_tool(change))
    )
    server.script([call("look", n=1), call("look", n=2), call("change", n=3), call("change", n=4)], "ok")
    await driver.run("go")
    assert order == [2, 1, 3, 4]
    assert server.requests[1].results == ["saw 1", "saw 2", "changed 3", "changed 4"]


@pytest.mark.parametrize("api_format", APIS)
async def test_an_interrupt_tells_done_from_interrupted_from_not_started(
    make_host, server, workspace, api_format
):
    driver = await make_host(api_format, auto_approve=True)
    commands = ["touch first", "touch second; echo partway; sleep 30", "touch third"]
    server.script([call("Bash", command=command) for command in commands], "Carrying on.")
    turn = asyncio.create_task(driver.run("go"))
    await until(lambda: any("partway" in event.text for event in driver.of(events.ToolOutput)))
    driver.host.runner.interrupt()
    assert (await turn).outcome == "interrupted"
    assert [result.status for result in driver.results] == ["ok", "interrupted", "not_started"]
    assert (await driver.run("go on")).text == "Carrying on."
    _, second, third = server.requests[1].results
    assert "may have had effects" in second and "partway" in second and "Not started" in third
    assert not (workspace / "third").exists()


async def test_an_interrupted_reply_keeps_what_the_user_saw(make_host, server):
    driver = await make_host()
    server.script(Reply("The first half and the second", chunk=14, hold=threading.Event()), "Yes.")
    turn = asyncio.create_task(driver.run("tell me"))
    await until(lambda: driver.of(events.TextDelta))
    driver.host.runner.interrupt()
    await turn
    await driver.run("and?")
    assert "The first half" in server.requests[1].text and "second" not in server.requests[1].text


async def test_steering_reaches_the_model_at_its_next_step(make_host, server):
    driver, hold = await make_host(), threading.Event()
    server.script(Reply("Using tabs.", chunk=3, hold=hold), "Spaces, then.")
    turn = asyncio.create_task(driver.run("format it"))
    await until(lambda: driver.of(events.TextDelta))
    driver.host.runner.send("use spaces")
    hold.set()
    assert (await turn).text == "Spaces, then."
    assert server.requests[1].last.endswith("use spaces")


async def test_a_message_wakes_an_idle_agent(make_host, server):
    driver = await make_host()
    server.script("Noted.")
    driver.host.wake(user("a worker finished"))
    await driver.host.runner.wait_until_idle()
    assert driver.of(events.TurnEnded)[0].result.text == "Noted."


async def test_max_turns_stops_with_every_call_answered(make_host, server):
    driver = await make_host(max_turns=2)
    server.script(call("Glob", pattern="a"), call("Glob", pattern="b"), "Fine.")
    assert (await driver.run("go")).outcome == "max_turns"
    assert (await driver.run("more")).text == "Fine."


async def test_mistakes_of_the_model_and_of_a_tool_come_back_as_results(make_host, server):
    def divide(a: int, b: int = 1):
        return a // b

    driver = await make_host(setup=lambda host: host.add_tool(divide, read_only=True))
    server.script(
        [
            call("Teleport"),
            call("divide", b=2),
            call("divide", a="x"),
            call("divide", a=1, b=0),
            call("divide", a="6", c=2),
        ],
        "ok",
    )
    assert (await driver.run("go")).outcome == "done"
    unknown, missing, mistyped, crashed, lenient = server.requests[1].results
    assert "no tool named Teleport" in unknown and "divide" in unknown
    assert "needs `a`" in missing and "bad `a`" in mistyped and "ZeroDivisionError" in crashed
    assert lenient == "6\n(Unknown arguments were ignored: c)"


async def test_reused_call_ids_keep_their_own_results(make_host, server):
    def echo(text: str):
        return text

    driver = await make_host("chat", setup=lambda host: host.add_tool(echo, read_only=True))
    server.script(
        Call("echo", {"text": "one"}, id="call_0"), Call("echo", {"text": "two"}, id="call_0"), "ok"
    )
    await driver.run("go")
    assert [result.text for message in server.requests[2].messages for result in message.results] == [
        "one",
        "two",
    ]


async def test_half_a_character_does_not_end_the_session(make_host, server):
    def odd():
        return "half \ud83d and \udcff"

    driver = await make_host(setup=lambda host: host.add_tool(odd, read_only=True))
    server.script(call("odd"), "ok")
    assert (await driver.run("name \udcff")).outcome == "done"
    assert server.requests[1].results == ["half ? and ?"]


async def test_a_child_has_its_own_conversation_and_follows_its_parent_s_limits(make_host, server, workspace):
    driver = await make_host(auto_approve=True)
    child = driver.agent.spawn(
        "helper", Narrowing(tools=frozenset({"Read", "Write"})), instructions="Be brief."
    )
    server.script([call("Write", file_path="a", content="x"), call("Bash", command="touch b")], "Report.")
    driver.host.set_mode("plan")  # After the child was made.
    assert (await child.run("child's task")).text == "Report."
    assert sorted(server.requests[0].tools) == ["Read", "Write"] and "Be brief." in server.requests[0].system
    assert [result.status for result in driver.results] == ["denied", "denied"]
    assert not list(workspace.iterdir())
    assert {event.agent for event in driver.of(events.ToolEnded)} == {child.id}
    assert not any(message.text for message in driver.agent.session.messages)
    assert driver.agent.session.spent == child.session.spent != {}


async def test_a_grandchild_cannot_widen_and_nesting_has_a_limit(make_host):
    agent = (await make_host()).agent.spawn("a", Narrowing(read_only=True, tools=frozenset({"Read"})))
    agent = agent.spawn("b", Narrowing(tools=frozenset({"Read", "Bash"}))).spawn("c", Narrowing())
    assert agent.policy.read_only and agent.policy.tools == {"Read"}
    with pytest.raises(ToolError, match="at most 3 deep"):
        agent.spawn("d", Narrowing())


async def test_a_broken_subscriber_does_not_cost_the_turn(make_host, server, home):
    driver = await make_host(setup=lambda host: host.bus.subscribe(lambda event: 1 / 0))
    server.script("Still here.")
    assert (await driver.run("go")).text == "Still here."
    assert "ZeroDivisionError" in (home / ".local/share/weebill/logs/weebill.log").read_text()
