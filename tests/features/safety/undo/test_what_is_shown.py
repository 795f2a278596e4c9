"""Undo takes back what the user means, and the list and the diff say what is so."""

import pytest

from tests.features.safety.undo.rig import contents, git, put, shell, tree, use
from tests.modelserver import call
from weebill.core import events

LINES = "".join(f"line {number}.\n" for number in range(1, 21))


def edit(old, new):
    return call("Edit", file_path="a", old_string=old, new_string=new)


def by_hand(workspace, old, new):
    (workspace / "a").write_text((workspace / "a").read_text().replace(old, new))


async def turn(driver, server, prompt, *calls):
    server.script(*calls, "Done.")
    assert (await driver.run(prompt)).outcome == "done"


async def changed_lines(driver):
    (diff,) = (await driver.run("/diff")).data
    return [line for line in diff["patch"].splitlines() if line[0] in "+-"]


@pytest.mark.parametrize("again", ["/undo", "/undo --turn", "/undo a", "/rewind 1 code"])
async def test_what_was_skipped_stays_listed_and_can_be_undone(start, server, workspace, again):
    put(workspace, {"a": LINES})
    driver = await start()
    await turn(driver, server, "first", call("Write", file_path="older", content=""))
    await turn(driver, server, "edit", edit("line 2.", "agent 2"), edit("line 14.", "agent 14"))
    by_hand(workspace, "agent 2", "user 2")
    await driver.run("/undo --turn --skip --yes")
    assert "+agent 14" in (await driver.run("/diff a")).text
    by_hand(workspace, "user 2", "agent 2")
    assert (await driver.run(f"{again} --yes")).exit_code == 0
    assert "agent 14" not in contents(workspace)["a"] and (workspace / "older").exists()


async def test_skip_gets_past_a_conflict_to_older_changes(start, workspace):
    driver = await start()
    await shell(driver, "touch older")
    await shell(driver, "echo agent > a")
    put(workspace, {"a": "user"})
    await driver.run("/undo --yes --skip")
    assert (await driver.run("/undo --yes")).data["conflicts"]
    await driver.run("/undo --yes --skip")
    assert contents(workspace) == {"a": "user"}


async def test_the_diff_leaves_out_the_users_edits_between_the_agents(start, workspace):
    put(workspace, {"a": LINES})
    driver = await start()
    await use(driver, "Edit", file_path="a", old_string="line 2.", new_string="agent 2")
    by_hand(workspace, "line 14.", "user 14")
    await shell(driver, "sed -i 's/line 6./agent 6/' a")
    assert await changed_lines(driver) == ["-line 2.", "+agent 2", "-line 6.", "+agent 6"]
    by_hand(workspace, "agent 6", "user 6")
    await shell(driver, "sed -i 's/user 6/again 6/' a")
    assert (await changed_lines(driver))[2:] == ["-line 6.", "+agent 6", "-user 6", "+again 6"]


async def test_another_sessions_changes_are_called_so(start, server, workspace):
    older = await start()
    await turn(older, server, "make a", call("Write", file_path="a", content="a"))
    driver, whose = await start(), f"another session, {older.agent.session.id}"
    assert whose in (await driver.run("/diff")).text
    await turn(driver, server, "make b", call("Write", file_path="b", content="b"))
    assert "another session" not in (await driver.run("/diff")).text
    assert whose in (await driver.run("/diff --all")).text
    assert "Undid the last turn: b." in (await driver.run("/undo --turn --yes")).text
    assert f"an earlier turn (agent in {whose}" in (await driver.run("/undo --turn")).text


@pytest.mark.parametrize(
    "calls", [[call("Bash", command="touch node_modules/x")], []], ids=["uncovered", "talk"]
)
async def test_a_turn_that_changed_nothing_covered_has_nothing_to_undo(start, server, workspace, calls):
    put(workspace, {"node_modules/y": ""})
    driver = await start()
    await turn(driver, server, "make it", call("Write", file_path="feature.py", content=""))
    await turn(driver, server, "install", *calls)
    for host in (driver, await start()):
        assert "nothing to undo in the last turn, 'install'" in (await host.run("/undo --turn --yes")).error
        assert (await host.run("/changes --turn")).data == []
    assert (workspace / "feature.py").exists()


async def test_steering_and_the_users_own_command_begin_no_turn(start, server, workspace):
    driver = await start(answers=[])

    async def steer():
        driver.host.runner.send("and be quick")

    driver.host.add_tool(steer, read_only=True)
    await turn(driver, server, "make it", call("Write", file_path="a", content=""), call("steer"))
    await driver.run("!true")
    assert "Undid the last turn" in (await driver.run("/undo --turn --yes")).text


@pytest.mark.parametrize("command", ["echo new > a", "echo new > a; mkdir d; touch d/b"])
async def test_an_undo_that_changed_nothing_is_not_spent(start, workspace, command):
    put(workspace, {"a": "old"})
    for words in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(workspace, *words)
    before, driver = tree(workspace), await start()
    await shell(driver, command)
    for stash in (["stash", "-u"], ["stash"]):
        git(workspace, *stash)
        assert (await driver.run("/undo --yes")).exit_code == 0
        git(workspace, "stash", "pop")
    assert (await driver.run("/undo --yes")).exit_code == 0
    assert tree(workspace) == before


async def test_skip_passes_over_what_the_user_has_taken_back_by_hand(start, workspace):
    driver = await start()
    await shell(driver, "touch older")
    await shell(driver, "touch a")
    (workspace / "a").unlink()
    assert "--skip passes over it" in (await driver.run("/undo --yes")).text
    assert driver.of(events.Shown)[-1].remedies[0].command == ("undo", "--skip")  # A button, in a browser.
    await driver.run("/undo --yes --skip")
    assert (workspace / "older").exists()
    await driver.run("/undo --yes")
    assert tree(workspace) == {}


async def test_a_long_file_with_many_edits_is_merged(start, workspace):
    text = "".join(f"line {number}\n" for number in range(40_000))
    put(workspace, {"a": text})
    driver = await start()
    await shell(driver, "sed -i 'n;n;n;s/line/changed/' a")
    put(workspace, {"a": (workspace / "a").read_text() + "mine\n"})
    assert (await driver.run("/undo --yes")).exit_code == 0
    assert (workspace / "a").read_text() == text + "mine\n"
