"""Workers in worktrees of their own: a merge or a named conflict, and never a lost edit."""

import re
import shutil
import subprocess
import threading

import pytest

from tests.features.work.agents.cast import Cast, delegate, git
from tests.harness import until
from tests.modelserver import Reply, call

LINES = "".join(f"line {n}\n" for n in range(1, 10))


def edit(old, new):
    return call("Edit", file_path="f", old_string=old, new_string=new)


def shell(command):
    return call("Bash", command=command)


@pytest.fixture(autouse=True)
def repository(workspace, env):
    (workspace / "f").write_text(LINES)
    (workspace / ".gitignore").write_text("*.local\n")
    for words in ("init -q", "add .", "commit -qm first"):
        git(workspace, *words.split())


def tidy(workspace, home):
    """The branches that are left. No worktree is."""
    assert len(git(workspace, "worktree", "list").splitlines()) == 1
    assert not list(home.glob(".local/share/weebill/worktrees/*"))
    return git(workspace, "branch", "--list", "weebill/*").split()


def together(server, a, b):
    """Both workers have their worktrees before either edits, and A ends first."""
    both = threading.Barrier(2, timeout=30)

    def meet(step):
        return lambda seen: (both.wait(), step)[1]

    hold = threading.Event()
    start = [delegate("A", worktree=True), delegate("B", worktree=True)]
    return Cast(server, main=[start], A=[meet(a)], B=[meet(b), Reply("B is done.", hold=hold)]), hold


async def run_together(make_host, cast, hold):
    driver = await make_host(coordinator=True, mode="accept-edits", permissions={"allow": ["Bash"]})
    await driver.host.runner.submit("main")
    await until(lambda: any("code-1" in notice for notice in driver.notices))
    hold.set()
    await driver.host.runner.wait_until_idle()
    return driver


async def test_two_edits_to_one_file_are_merged_beside_the_users_own(make_host, server, workspace, home):
    (workspace / "f").write_text(LINES.replace("line 5", "mine"))
    (workspace / "staged").write_text("x")
    git(workspace, "add", "staged")
    head = git(workspace, "rev-parse", "HEAD")
    cast, hold = together(server, edit("line 1", "one"), shell("sed -i 's/line 9/nine/' f; cp staged new"))
    driver = await run_together(make_host, cast, hold)
    expected = LINES.replace("line 5", "mine").replace("line 1", "one")
    assert (workspace / "f").read_text() == expected.replace("line 9", "nine")
    assert git(workspace, "status", "--short") == " M f\nA  staged\n?? new\n"
    assert git(workspace, "rev-parse", "HEAD") == head and tidy(workspace, home) == []
    await driver.run("/undo --yes")
    assert (workspace / "f").read_text() == expected and not (workspace / "new").exists()


async def test_a_conflict_is_named_and_the_worker_can_resolve_it(make_host, server, workspace, home):
    cast, hold = together(server, edit("line 1", "from A"), edit("line 1", "from B"))
    driver = await run_together(make_host, cast, hold)
    assert "Not merged: conflict in f" in cast.heard() and "conflict in f" in driver.notices[-1]
    (branch,) = tidy(workspace, home)
    assert branch in cast.heard() and "+from B" in git(workspace, "show", branch)
    assert (workspace / "f").read_text() == LINES.replace("line 1", "from A")

    send = call("SendMessage", to="code-2", message="Resolve it.")
    cast.scripts["main"] = [send]
    await driver.run("Have it try.")
    assert "Resolve the conflicts in: f." in cast.heard("B") and "markers are left in f" in cast.heard()
    assert (workspace / "f").read_text() == LINES.replace("line 1", "from A")

    cast.scripts |= {"main": [send], "B": [shell("sed -i '/^[<=>]/d' f")]}
    await driver.run("Again.")
    assert (workspace / "f").read_text() == LINES.replace("line 1", "from A\nfrom B")
    assert tidy(workspace, home) == []


async def test_the_losing_side_of_a_binary_conflict_is_kept(make_host, server, workspace, home):
    cast, hold = together(server, shell(r"printf '\0A' > f"), shell(r"printf '\0B' > f"))
    driver = await run_together(make_host, cast, hold)
    cast.scripts |= {"main": [call("SendMessage", to="code-2", message="Go on.")], "B": [shell("touch g")]}
    await driver.run("Again.")
    spare = re.search(r"earlier version of f is on the branch (\S+)\.", cast.heard())[1]
    assert git(workspace, "show", f"{spare}:f") == "\0B" and (workspace / "f").read_text() == "\0A"


async def test_ignored_files_are_carried_but_never_overwritten(make_host, server, workspace, home):
    (workspace / "b.local").write_text("mine")
    writes = {name: [call("Write", file_path=f"{name.lower()}.local", content=name)] for name in "AB"}
    cast = Cast(server, main=[delegate(name, worktree=True) for name in "AB"], **writes)
    await (await make_host(mode="accept-edits")).run("main")
    assert [(workspace / name).read_text() for name in ("a.local", "b.local")] == ["A", "mine"]
    assert "SendMessage" not in cast.heard()  # Only a coordinator has that tool.
    assert "conflict in b.local" in cast.heard() and len(tidy(workspace, home)) == 1


async def test_rules_hold_for_the_copy_and_the_merge(make_host, server, workspace):
    (workspace / "secret").write_text("dummy value")
    steps = [call("Grep", pattern="dummy"), shell("seq 3 > $(echo f)")]
    cast = Cast(server, main=[delegate("A", worktree=True)], A=steps)
    rules = {"deny": [f"Read(/{workspace}/secret)", f"Edit(/{workspace}/f)"]}
    await (await make_host(auto_approve=True, permissions=rules)).run("main")
    assert "secret" not in cast.seen["A"][1].results[0] and "Not merged" in cast.heard()
    assert (workspace / "f").read_text() == LINES and (workspace / "secret").exists()


@pytest.mark.parametrize("changed", [False, True])
async def test_an_exit_keeps_changes_on_a_branch_and_no_worktree(make_host, server, workspace, home, changed):
    steps = [edit("line 1", "half done")] * changed + [Reply("Half", stall=True)]
    cast = Cast(server, main=[delegate("A", worktree=True)], A=steps)
    driver = await make_host(coordinator=True, mode="accept-edits")
    await driver.host.runner.submit("main")
    await until(lambda: len(cast.seen["A"]) == len(steps))
    await driver.host.runner.close()
    kept = ["half done" in git(workspace, "show", branch) for branch in tidy(workspace, home)]
    assert kept == [True] * changed and (workspace / "f").read_text() == LINES


async def test_work_that_a_kill_cut_off_goes_on(make_host, command_line, server, workspace, home, env):
    steps = [edit("line 1", "before"), Reply("Half", stall=True), edit("line 9", "after")]
    cast = Cast(server, main=[delegate("A", worktree=True), "Started."], A=steps)
    argv = command_line("-p", "--coordinator", "--auto-approve", "main")
    with subprocess.Popen(argv, cwd=workspace, env=env, stdin=subprocess.DEVNULL) as process:
        try:
            await until(lambda: len(cast.seen["A"]) == len(cast.seen["main"]) == 2)
        finally:
            process.kill()
    cast.scripts["main"] = [call("SendMessage", to="code-1", message="Go on.")]
    await (await make_host(resume="1", auto_approve=True)).run("Again.")
    assert (workspace / "f").read_text() == LINES.replace("line 1", "before").replace("line 9", "after")
    assert tidy(workspace, home) == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [([], "reset --quiet"), ([], "worktree remove"), (["--worktree=own"], "reset --quiet")],
    ids=["making a worker's", "removing a worker's", "making a session's"],
)
async def test_a_kill_leaves_no_half_worktree(make_host, cli, server, workspace, home, env, flags, words):
    (killer := home / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *"{words}"*) kill -9 $PPID; exit; esac\nexec {shutil.which("git")} "$@"\n'
    )
    killer.chmod(0o755)
    Cast(server, main=[delegate("A", worktree=True)], A=[edit("line 1", "one")])
    assert cli("-p", "--auto-approve", *flags, "main", PATH=f"{home}:{env['PATH']}").returncode == -9
    if flags:
        driver = await make_host(worktree="own")
        assert "changed no file" in (await driver.run("/worktree merge")).text
    else:
        await make_host(resume="1")
    assert tidy(workspace, home) == []


async def test_a_subfolder_of_a_repository_with_no_commit(make_host, server, tmp_path):
    (folder := tmp_path / "new" / "part").mkdir(parents=True)
    git(folder.parent, "init", "-q")
    Cast(server, main=[delegate("A", worktree=True)], A=[call("Write", file_path="a", content="x")])
    await (await make_host(workspace=folder, mode="accept-edits")).run("main")
    assert (folder / "a").read_text() == "x"


async def test_without_a_repository_the_model_is_told(make_host, server, tmp_path):
    (folder := tmp_path / "plain").mkdir()
    cast = Cast(server, main=[delegate("A", worktree=True)], A=[])
    await (await make_host(workspace=folder)).run("main")
    assert "a workspace in a repository" in cast.heard() and not cast.seen["A"]


async def test_a_nested_repository_with_no_commit_is_no_obstacle(make_host, server, workspace):
    git(workspace, "init", "-q", "nested")
    (workspace / "nested/mine").write_text("mine")
    cast = Cast(server, main=[delegate("A", worktree=True)], A=[edit("line 1", "one")])
    await (await make_host(mode="accept-edits")).run("main")
    assert "Merged into the workspace, uncommitted: f." in cast.heard()
    assert (workspace / "nested/mine").read_text() == "mine"


async def test_a_worker_that_names_the_users_file_is_sent_to_its_copy(make_host, server, workspace):
    write = call("Write", file_path=str(workspace / "new"), content="x")
    cast = Cast(server, main=[delegate("A", worktree=True)], A=[write])
    result = await (await make_host(auto_approve=True)).run("main")
    assert "Use the relative path new." in cast.heard("A") and not (workspace / "new").exists()
    assert [denied.name for denied in result.denials] == ["Write"]  # A child's count in the run's result.
