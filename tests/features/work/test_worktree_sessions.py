"""`--worktree NAME`: a session whose work reaches the workspace only when the user merges it."""

import re
from pathlib import Path

import pytest

from tests.features.work.agents.cast import git
from tests.modelserver import call
from weebill.core.errors import ConfigError

LINES = "".join(f"line {n}\n" for n in range(1, 10))


@pytest.fixture(autouse=True)
def repository(workspace, env):
    (workspace / "f").write_text(LINES)
    (workspace / ".gitignore").write_text("*.local\n")
    for words in ("init -q", "add .", "commit -qm first"):
        git(workspace, *words.split())


def shell(command):
    return call("Bash", command=command)


def root(driver):
    return Path(driver.agent.policy.roots[0])


def branches(workspace):
    return git(workspace, "branch", "--list", "weebill/*").split()


async def test_work_is_undone_in_the_worktree_and_a_merge_in_the_workspace(make_host, server, workspace):
    driver = await make_host(worktree="fix", auto_approve=True, answers=["merge"])
    folder = root(driver)
    server.script(
        call("Write", file_path=str(workspace / "new"), content="astray"),
        call("Write", file_path="new", content="new\n"),
        shell("sed -i s/line.1/one/ f; printf '\\0' > binary"),
        shell("rm f"),
        "Done.",
    )
    await driver.run("Change it.")
    assert "Use the relative path new" in server.requests[1].results[-1]
    await driver.run("/undo --yes")
    assert (folder / "f").read_text().startswith("one\n") and git(workspace, "status", "-s") == ""

    (workspace / "f").write_text(LINES.replace("line 9", "nine"))
    shown = (await driver.run("/worktree diff")).text
    assert "+one" in shown and "+new" in shown and "binary: added" in shown and "nine" not in shown
    assert "Merged" in (await driver.run("/worktree")).text
    assert (workspace / "f").read_text() == LINES.replace("line 1", "one").replace("line 9", "nine")
    assert not folder.exists() and branches(workspace) == []
    assert "own save" not in (await driver.run("/changes")).text
    shown = (await driver.run("/undo --yes")).text
    assert "restore" in shown and "own save" not in shown
    assert git(workspace, "status", "-s") == " M f\n" and "one" not in (workspace / "f").read_text()
    assert "+one" in (await driver.run("/worktree diff")).text  # The work is up for review again.
    await driver.run("/worktree merge")

    await driver.run("!touch later")  # The session is still kept apart.
    assert (folder / "later").exists() and (folder / "new").exists() and not (workspace / "later").exists()


async def test_keeping_takes_no_branch_of_the_users_and_discarding_asks(make_host, workspace):
    git(workspace, "branch", "weebill/fix")
    driver = await make_host(worktree="fix", answers=["n", "y"])
    folder = root(driver)
    await driver.run("!echo kept > f; echo secret > key.local")
    report = (await driver.run("/worktree keep")).text
    assert "weebill/fix-2" in report and "key.local" in report and (folder / "key.local").exists()
    assert git(workspace, "show", "weebill/fix-2:f") == "kept\n"
    assert git(workspace, "show", "weebill/fix:f") == LINES

    await driver.run("!echo unwanted > f")
    await driver.run("/worktree discard")
    assert folder.exists()
    commit = re.search(r"commit (\w+)", (await driver.run("/worktree discard")).text)[1]
    assert not folder.exists() and git(workspace, "show", f"{commit}:f") == "unwanted\n"
    assert branches(workspace) == ["weebill/fix", "weebill/fix-2"] and git(workspace, "status", "-s") == ""


async def test_a_conflict_or_its_markers_change_nothing(make_host, server, workspace):
    driver = await make_host(worktree="fix", answers=[])
    await driver.run("!sed -i s/line.1/theirs/ f; touch new")
    (workspace / "f").write_text(ours := LINES.replace("line 1", "ours"))
    assert "conflict in f" in (await driver.run("/worktree merge")).error
    server.script("I will not.")
    await driver.run("/worktree resolve")
    assert "Resolve the conflicts in f" in server.requests[0].text
    assert "markers are left in f" in (await driver.run("/worktree merge")).error
    assert (workspace / "f").read_text() == ours and not (workspace / "new").exists()
    assert "theirs" in (root(driver) / "f").read_text()


async def test_one_session_at_a_time_has_a_worktree(make_host, server, workspace):
    await make_host(worktree="fix")
    second = await make_host(worktree="fix")
    assert "in use by another session" in (await second.run("Change it.")).error
    assert not server.requests


@pytest.mark.parametrize("name", ["../up", "-b", "two words", "a.lock", "x" * 61])
async def test_a_bad_name_is_refused(make_host, name):
    with pytest.raises(ConfigError, match="cannot name a worktree"):
        await make_host(worktree=name)


async def test_a_headless_run_leaves_the_worktree_and_a_resume_goes_back_to_it(
    cli, make_host, server, workspace, tmp_path
):
    server.script(call("Write", file_path="new", content="new\n"), "Done.")
    done = cli("-p", "--worktree", "fix", "--mode", "accept-edits", "Write it.")
    folder = Path(re.search(r"in the worktree (/.*)", done.stderr)[1])
    assert done.stdout == "Done.\n" and (folder / "new").exists() and not (workspace / "new").exists()

    driver = await make_host(resume="1")
    assert root(driver) == folder
    await driver.run("/worktree merge")
    assert (workspace / "new").read_text() == "new\n"
    await driver.run("/undo --yes")
    await driver.host.runner.close()
    await make_host(worktree="fix")  # Another session gets the work of the undone merge.
    assert (folder / "new").exists() and not (workspace / "new").exists()

    (elsewhere := tmp_path / "no repository").mkdir()
    with pytest.raises(ConfigError, match="needs a git repository"):
        await make_host(worktree="fix", workspace=elsewhere)
