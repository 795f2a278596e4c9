"""The sandbox that is started ahead of the next command, and what a run leaves behind."""

import os
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.features.calling import bash, fill
from tests.harness import needs, until
from tests.modelserver import call

pytestmark = needs("bwrap")

# A spare gets its command as input, and any other shell as an argument.
SAY_IF_SPARE = "grep -q marker /proc/$$/cmdline || echo spare"


def processes_in(folder):
    """The arguments of each other process that has this working folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.readlink(process / "cwd") == str(folder):
                found.append((process / "cmdline").read_bytes().split(b"\0")[:-1])
    return list(filter(None, found))


async def spare_is_ready(folder):
    await until(lambda: any(argv[0].endswith(b"/bash") and not argv[-1] for argv in processes_in(folder)))


async def test_a_spare_runs_the_command_as_written_and_ends_with_the_run(make_host, server, workspace):
    driver = await make_host(mode="auto", auto_approve=True)
    await bash(driver, server, "sleep 60", background=True)  # It keeps the first proxy's port.
    await bash(driver, server, "export KEPT=yes")
    await bash(driver, server, "true")  # The folder that keeps the shell's state is new, and is hidden.
    await spare_is_ready(workspace)
    text = "'\"\\x41 $(é) \t\x01\x7f 😀 !\n\\"
    result = await bash(
        driver, server, f"{SAY_IF_SPARE}; cat > a <<'END'\n{text}\nEND\necho $KEPT $#; exit 3"
    )
    assert result.text == "spare\nyes 0\nExit code 3" and (workspace / "a").read_text() == f"{text}\n"
    await spare_is_ready(workspace)
    await driver.host.runner.close()
    assert processes_in(workspace) == []


async def test_a_spare_is_not_used_once_a_new_sandbox_would_differ(make_host, server, workspace, home):
    fill(workspace, {".env": "", "AGENTS.md": "", "notes": "", "vault/a": ""})
    fill(home, {".ssh/id": "", "added/a": ""})
    driver = await make_host(mode="auto", permissions={"deny": ["Read(.env)"]})
    await bash(driver, server, "touch other")  # Undo makes its folder, which is hidden from then on.

    async def after(change, attempt):
        """What a command prints, if this shell line or slash command comes after its spare has started."""
        await bash(driver, server, "true")
        await spare_is_ready(workspace)
        if change.startswith("/"):
            assert not (await driver.run(change)).error
        else:
            subprocess.run(change, shell=True, cwd=workspace, check=True)
        fill(home, {"try": f"({attempt}) >/dev/null 2>&1 && echo worked || echo failed"})
        return (await bash(driver, server, f"{SAY_IF_SPARE}; sh {home}/try")).text

    assert await after("echo edited >> AGENTS.md; touch other", "touch AGENTS.md") == "spare\nfailed"
    for change, attempt in {
        "touch vault/.env": "cat vault/.env",
        "rm .env; touch .env": "cat .env",  # It may well get the same inode.
        "ln .env copy; rm .env; mv copy .env": "cat .env",
        "touch new; mv new AGENTS.md": "touch AGENTS.md",
        "touch CLAUDE.md": "touch CLAUDE.md",
        "rm -r ~/.ssh; mkdir ~/.ssh; touch ~/.ssh/id": "cat ~/.ssh/id",
        "/permissions deny Edit(notes)": "touch notes",
    }.items():
        assert await after(change, attempt) == "failed", change
    assert await after(f"/add-dir {home}/added", "touch ~/added/a") == "worked"
    assert await after("mv ../work ../old; cp -r ../old ../work; touch ../work/new", "cat new") == "worked"
    assert await after("/mode plan", "touch a") != "spare\nworked" and not (workspace / "a").exists()


@pytest.mark.slow
async def test_a_killed_run_leaves_no_process_and_the_next_run_removes_its_folder(
    command_line, server, workspace, env, tmp_path
):
    fill(temp := tmp_path / "temp", {"weebill-sandbox-unlocked/shared/a": ""})  # An earlier release's.

    def run_folders():
        return set(temp.iterdir()) - {temp / "node-compile-cache"}  # From npm, asked for its registry.

    async def start(name):
        (folder := workspace / name).mkdir()
        server.script(call("Bash", command="mkdir -p /tmp/a/b; chmod 0 /tmp/a; touch up; sleep 60"))
        argv, variables = command_line("-p", "--mode", "auto", "go"), env | {"TMPDIR": str(temp)}
        before = run_folders()
        agent = runs.enter_context(
            subprocess.Popen(argv, cwd=folder, env=variables, stdin=subprocess.DEVNULL)
        )
        runs.callback(agent.terminate)
        await until((folder / "up").exists)
        await spare_is_ready(folder)
        return agent, *run_folders() - before

    with ExitStack() as runs:
        (_, in_use), (killed, abandoned) = await start("living"), await start("killed")
        killed.kill()
        await until(lambda: not processes_in(workspace / "killed"))
        assert abandoned.exists()
        await start("next")
        await until(lambda: not abandoned.exists())
        assert (in_use / "shared/a").exists()
    assert run_folders() == {temp / "weebill-sandbox-unlocked"} and not processes_in(workspace / "next")
