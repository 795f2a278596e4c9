"""The journal follows its session, and a rewind can be redone."""

import shutil

import pytest

from tests.features.safety.undo.rig import contents, put
from tests.features.safety.undo.test_turns import two_turns
from tests.harness import KEY, PNG
from tests.modelserver import call
from weebill.core.events import Rewound
from weebill.core.messages import Image


def said(driver):
    return [message.text for message in driver.agent.session.messages if message.text]


@pytest.mark.parametrize(
    "commands", [["/fork"] * 3, ["/save ../s.jsonl", "/load ../s.jsonl", "/fork"], ["/compact"]]
)
async def test_a_rewind_reaches_the_files_whatever_happened_to_the_session(
    start, server, workspace, commands
):
    driver = await start()
    await two_turns(driver, server)
    server.script("A summary.")
    for command in commands:
        assert (await driver.run(command)).exit_code == 0
    await driver.run("/rewind 1 both --yes")
    assert contents(workspace) == {"a": "1"}


@pytest.mark.parametrize("old_place", ["gone", "reused", "link", "copy"])
async def test_the_journal_follows_a_workspace_that_moves_twice(
    start, server, workspace, tmp_path, old_place
):
    driver = await start()
    await two_turns(driver, server)
    await driver.host.runner.close()
    session, second, third = driver.agent.session.id, tmp_path / "second", tmp_path / "third"
    (shutil.copytree if old_place == "copy" else shutil.move)(workspace, second)
    if old_place == "reused":
        workspace.mkdir()
    elif old_place == "link":
        workspace.symlink_to(second)
    driver = await start(workspace=second, resume=session)
    server.script(call("Bash", command="rm b"), "Removed b.")
    await driver.run("remove b")
    await driver.host.runner.close()
    second.rename(third)
    driver = await start(workspace=third, resume=session)
    await driver.run("/rewind 2 both --yes")
    assert contents(third) == {"a": "1"}
    await driver.run("/redo --yes")
    assert contents(third) == {"a": "2\n"} and len((await driver.run("/changes")).data) == 4


async def test_an_export_finds_its_changes_after_a_rename(start, server, workspace, tmp_path):
    driver = await start()
    await two_turns(driver, server)
    shutil.copy(driver.agent.session.log.path, tmp_path / "s.jsonl")
    await driver.host.runner.close()
    driver = await start(workspace=workspace.rename(tmp_path / "renamed"))
    await driver.run("/load ../s.jsonl")
    await driver.run("/rewind 2 both --yes")
    assert contents(tmp_path / "renamed") == {}


async def test_a_resume_from_an_unrelated_folder_restores_the_files_where_they_are(
    start, server, workspace, tmp_path
):
    driver = await start()
    await two_turns(driver, server)
    await driver.host.runner.close()
    put(tmp_path, {"other/a": "unrelated"})
    driver = await start(workspace=tmp_path / "other", resume=driver.agent.session.id)
    await driver.run("/rewind 1 both --yes")
    assert (contents(workspace), contents(tmp_path / "other")) == ({"a": "1"}, {"a": "unrelated"})


async def test_what_the_original_did_after_a_fork_is_not_the_forks(start, server, workspace):
    original = await start()
    await two_turns(original, server)
    fork = await start(resume=original.agent.session.id)
    server.script(call("Write", file_path="c", content="c"), "Made c.")
    await original.run("make c")
    await fork.run("/fork")
    await fork.run("/rewind 2 code --yes")
    assert contents(workspace) == {"c": "c"}


async def test_a_rewind_asks_even_if_no_file_changes_and_the_prompt_returns_with_its_images(start, server):
    driver, image = await start(answers=["n", "y"]), Image("image/png", PNG)
    server.script("A dot.")
    await driver.host.runner.submit("what is this?", [image])
    await driver.run("/rewind 1")
    assert said(driver) == ["what is this?", "A dot."]
    await driver.run("/rewind 1")
    assert said(driver) == [] and driver.of(Rewound) == [Rewound("what is this?", [image])]
    await driver.run("/redo")
    assert said(driver) == ["what is this?", "A dot."]
    assert "nothing to redo" in (await driver.run("/redo")).error


async def test_unattended_a_rewind_that_changes_no_file_goes_through(start, server):
    driver = await start()
    await two_turns(driver, server)
    assert (await driver.run("/rewind 1 conversation")).exit_code == 0
    assert said(driver) == ["make a", "Made a."]


async def test_redo_brings_back_both_and_keeps_what_was_said_since(start, server, workspace):
    driver = await start()
    await two_turns(driver, server)
    before = said(driver), contents(workspace)
    await driver.run("/rewind 1 both --yes")
    server.script("Fine.")
    await driver.run("something else")
    kept = (await driver.run("/redo --yes")).text.rstrip(".").split()[-1]
    assert (said(driver), contents(workspace)) == before
    await driver.run(f"/resume {kept}")
    assert said(driver)[-2:] == ["something else", "Fine."]


async def test_a_redo_from_outside_leaves_the_conversation_for_its_session(start, server, workspace):
    driver = await start()
    await two_turns(driver, server)
    await driver.run("/rewind 1 both --yes")
    outside = await start()
    assert driver.agent.session.id in (await outside.run("/redo --yes")).text and (workspace / "b").exists()
    assert "nothing to redo" in (await outside.run("/redo --yes")).error
    await driver.run("/redo")
    assert said(driver)[-1] == "Made b."


async def test_the_chosen_model_outlasts_a_rewind_and_a_resume(start, server, env):
    env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.url}
    driver = await start(api_format=None)
    await two_turns(driver, server)
    await driver.run("/model beta")
    await driver.run("/rewind 1 both --yes")
    await driver.host.runner.close()
    resumed = await start(api_format=None, resume=driver.agent.session.id)
    assert resumed.agent.provider.model == "beta"
    await resumed.host.runner.close()
    flagged = await start(api_format=None, model="gamma", resume=driver.agent.session.id)
    assert flagged.agent.provider.model == "gamma"
