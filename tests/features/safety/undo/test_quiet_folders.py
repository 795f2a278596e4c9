"""A scan skips the rows of a folder that has stayed the same, and must still find every change."""

import asyncio

import pytest

from tests.features.safety.undo.rig import git, journal, put, shell, tree

CHANGES = {
    "echo new > a/deep/1": [("modified", "a/deep/1")],
    "touch -r b/1 ../stamp; printf X > b/1; touch -r ../stamp b/1": [("modified", "b/1")],
    "chmod +x c/1": [("modified", "c/1")],
    "mv d/1 d/2": [("created", "d/2"), ("deleted", "d/1")],
    "echo more >> ../link": [("modified", "e/1")],
    "rm -r f/deep": [("deleted", "f/deep"), ("deleted", "f/deep/1")],
}


@pytest.mark.slow
async def test_changes_in_folders_that_were_quiet_are_found(start, workspace):
    names = ["a/deep/1", "b/1", "c/1", "d/1", "e/1", "f/deep/1", "g/1", "h/build/1"]
    put(workspace, dict.fromkeys(names, "1"))
    (workspace.parent / "link").hardlink_to(workspace / "e/1")
    git(workspace, "init")
    before = tree(workspace)
    await asyncio.sleep(3.1)  # A fresher file is read in every scan.
    driver, other = await start(journal_watch=False), await start(journal_watch=False)
    for command, expected in CHANGES.items():
        await shell(driver, "touch ../idle")
        known = await journal(driver)
        await shell(driver, command)
        found = [change for change in await journal(driver) if change not in known]
        assert [path for _, path in sorted(found)] == [path for _, path in expected], command

    await shell(other, "echo theirs > g/1")  # The rows change behind the first host's back.
    await shell(driver, "rm g/1")
    await driver.run("/undo --yes")
    assert (workspace / "g/1").read_text() == "theirs\n" and tree(workspace) != before

    # A rule from outside the tree leaves a quiet folder out.
    await shell(driver, "touch ../idle; echo build > .git/info/exclude")
    await shell(driver, "echo 2 > h/build/2")
    assert "h/build/2" not in [path for _, path in await journal(driver)]
