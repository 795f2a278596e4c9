"""Many sessions in one server, through the API."""

import shutil
import threading
from pathlib import Path

import pytest

from tests.features.extensions.mcp.rig import Scripted
from tests.features.work.agents.cast import Cast, delegate
from tests.harness import until
from tests.modelserver import Reply, call

SAMPLE = Path(__file__).parents[2] / "samples" / "open-v1.json"


async def start(site, text, **more):
    answer = await site.post("open", text=text, **more)
    assert answer.status_code == 200, answer.text
    return answer.json()["id"]


async def finished(site, text):
    id = await start(site, text)
    await (await site.server.sessions.get(id)).host.runner.wait_until_idle()
    return id


async def listed(site):
    return {session["id"]: session for session in (await site.get("open")).json()}


async def reach(tab, id, state):
    await tab.until(lambda: {s["id"]: s["state"] for s in tab.state["open"]}.get(id) == state)


async def texts(site, **session):
    return [item.get("text") for item in (await site.get("items", **session)).json()["items"]]


async def test_sessions_run_side_by_side_and_a_route_names_one(make_site, server, workspace):
    hold = threading.Event()
    Cast(
        server,
        first=["From the first."],
        slow=[delegate("helper", background=True), "Started."],
        helper=[Reply("Still here.", hold=hold)],
        asking=[call("Write", file_path="a", content="a"), "Wrote it."],
    )
    site = await make_site()
    first = site.host.agent.session.id
    async with site.tab() as tab:
        slow, asking = await start(site, "slow"), await start(site, "asking")
        await reach(tab, asking, "waiting")
        await site.run("first")
        states = {id: session["state"] for id, session in (await listed(site)).items()}
        assert states == {first: "idle", slow: "working", asking: "waiting"}
        assert await texts(site) == ["first", "From the first."] and not tab.state["questions"]

        assert (await site.post("answer", id=1, key="y")).status_code == 400
        assert (await site.post("answer", id=1, key="y", session=asking)).status_code == 200
        await reach(tab, asking, "idle")
        assert (workspace / "a").exists() and "Wrote it." in await texts(site, session=asking)
        hold.set()
        await reach(tab, slow, "idle")

    await site.post(f"mode?session={asking}", mode="plan")
    assert site.host.agent.granted.mode == "default"
    assert (await site.server.sessions.get(asking)).host.agent.granted.mode == "plan"
    assert (await site.post("close", session=slow)).status_code == 200
    assert (await site.post("send", text="Hello?", session=slow)).status_code == 404
    assert (await site.post("open", session=slow)).json() == {"id": slow}
    assert "Started." in await texts(site, session=slow)


@pytest.mark.parametrize(
    "body", [{"worktree": True}, {"worktree": "../x"}, {"session": "nothing"}, {"text": 3}]
)
async def test_a_refused_opening_opens_nothing(make_site, body):
    site = await make_site()
    assert (await site.post("open", **body)).status_code == 400
    assert len(await listed(site)) == 1


async def test_after_a_restart_all_are_there(make_site, server):
    Cast(server, first=["One."], second=["Two."], third=["Three."])
    site = await make_site(model="claude-haiku-4-5")
    await site.run("first")
    second, closed, blank = [await finished(site, text) for text in ("second", "third", "")]
    await site.post("close", session=closed)
    before = await listed(site)
    await site.host.runner.close()

    site = await make_site()
    after = await listed(site)
    del after[site.host.agent.session.id]
    assert after == before and len(after) == 3 and after[second]["cost"] > 0
    assert await texts(site, session=second) == ["second", "Two."] and await texts(site, session=blank) == []


async def test_after_a_restart_unread_input_is_back_in_the_draft_once(make_site, server):
    server.script(Reply("Working.", hold=threading.Event()))
    site = await make_site()
    await site.post("send", text="start")
    await until(lambda: server.requests)
    await site.post("send", text="taken back")
    await site.post("stop", turn=False)
    for text in ("use tabs", "/compact"):
        await site.post("send", text=text)
    id = site.host.agent.session.id
    for draft in ("use tabs\n\n/compact", None):
        await site.host.runner.close()
        site = await make_site()
        await site.post("command", name="resume", words=[id])
        await site.host.runner.wait_until_idle()
        async with site.tab() as tab:
            assert tab.texts("user") == ["start"] and tab.state.get("draft") == draft
    assert len(server.requests) == 1


async def test_the_stored_list_opens_and_a_damaged_one_is_set_aside(make_site):
    paths = (await make_site()).host.paths
    file = Path(shutil.copy(SAMPLE, paths.private("open") / f"{paths.workspace_key}.json"))
    assert (await listed(await make_site()))["0b1c2d3e4f5a"]["title"] == "Fix the cart"
    file.write_text("{")
    site = await make_site()
    assert "damaged" in (await texts(site))[0] and len(await listed(site)) == 1


async def test_sessions_share_mcp_servers_and_undo_their_own_work(make_site, server, workspace, tmp_path):
    mcp = Scripted(tmp_path / "orders.json", {})
    Cast(
        server,
        **{name: [call("mcp__s__echo", who=name), call("Bash", command=f"touch {name}")] for name in "abc"},
    )
    site = await make_site(mcp_servers={"s": mcp.entry}, auto_approve=True)
    a, b = await finished(site, "a"), await finished(site, "b")
    await site.post("close", session=b)  # That ends nothing which the others use.
    await finished(site, "c")
    assert len(mcp.pids) == 1 and mcp.alive
    assert '"who": "c"' in server.requests[-2].results[-1]
    await site.post("send", text="/undo --yes", session=a)
    await until(lambda: not (workspace / "a").exists())
    assert (workspace / "b").exists() and (workspace / "c").exists()


async def test_a_saved_rule_holds_in_the_sessions_that_are_open(make_site):
    site = await make_site()
    other = (await site.server.sessions.new()).host.agent
    await site.run("/permissions deny Bash(rm *)")
    await site.run("/permissions allow Bash(make *)")
    await site.run("/permissions allow --session Bash(npm *)")
    assert "Bash(rm *)" in other.granted.deny and other.granted.allow == ("Bash(make *)",)
    await site.run("/permissions remove Bash(make *)")
    assert other.granted.allow == ()
