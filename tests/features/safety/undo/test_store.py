"""The store: private, bounded, and harmless when it is damaged or its process is killed."""

import asyncio
import json
import os
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from tests.features.safety.undo.rig import contents, git, journal, put, shell, tree, use
from tests.harness import until
from tests.modelserver import call

SAMPLE = Path(__file__).parents[3] / "samples" / "journal-v1.sql"


def store(driver):
    return driver.host.paths.data / "undo" / driver.host.paths.workspace_key / "journal.db"


def alter(file, sql, *values):
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.execute(sql, values)


async def test_it_is_private_and_outside_the_workspace(start, workspace):
    driver = await start()
    await shell(driver, "touch a")
    assert list(tree(workspace)) == ["a"]
    folder = store(driver).parent
    assert {path.stat().st_mode & 0o077 for path in (folder.parent, folder, *folder.iterdir())} == {0}


async def test_a_store_inside_the_workspace_does_not_record_itself(start, workspace, env):
    env["WEEBILL_HOME"] = str(workspace / "data")
    driver = await start()
    await shell(driver, "touch a")
    assert await journal(driver) == [("created", "a")]


async def test_old_entries_go_and_rewind_says_so(start, server):
    driver = await start(journal_entries=2)
    server.script([call("Write", file_path=name, content=name) for name in "abc"], "Done.")
    await driver.run("go")
    assert await journal(driver) == [("created", "b"), ("created", "c")]
    assert "dropped from the journal" in (await driver.run("/rewind 1 code --yes")).text


async def test_its_size_is_capped(start, workspace):
    put(workspace, {f"noise/{number}": os.urandom(100_000) for number in range(2)})
    driver = await start(journal_megabytes=1)
    for _ in range(15):
        last = (workspace / "noise/0").read_bytes()
        await shell(driver, "head -c 100000 /dev/urandom > noise/0")
    await driver.run("/undo --yes")
    assert (workspace / "noise/0").read_bytes() == last
    await shell(driver, "for i in $(seq 20); do head -c 100000 /dev/urandom > more$i; done")
    assert "not covered in: more" in (await driver.run("/changes")).text
    await driver.host.runner.close()
    assert store(driver).stat().st_size <= 1_000_000


async def test_the_store_of_a_long_unused_workspace_is_removed(start):
    driver = await start()
    stores = store(driver).parents[1]
    put(stores, {"old/journal.db": "", "recent/journal.db": ""})
    for path in (stores / "old/journal.db", stores / "old"):
        os.utime(path, (0, 0))
    await shell(driver, "touch a")
    assert not (stores / "old").exists() and (stores / "recent").exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(b"rubbish" * 1000),
        lambda file: os.truncate(file, 5000),
        lambda file: alter(file, "UPDATE changes SET path = ?", b"other"),
        lambda file: alter(file, "UPDATE steps SET step = x'00'"),
        lambda file: alter(file, "UPDATE blobs SET data = ?", zlib.compress(b"wrong")),
        lambda file: alter(file, "DELETE FROM blobs"),
    ],
)
async def test_damage_is_reported_and_changes_no_file(start, workspace, damage):
    put(workspace, {"a": "old"})
    first = await start()
    await shell(first, "rm a")
    await first.host.runner.close()
    damage(store(first))
    driver = await start()
    result = await driver.run("/undo --yes")
    assert result.exit_code == 1 and "damaged" in result.text + result.error
    assert tree(workspace) == {}
    await shell(driver, "touch b")
    assert (await driver.run("/undo --yes")).exit_code == 0


async def test_a_call_that_meets_a_damaged_store_is_journalled_in_a_new_one(start, workspace):
    driver = await start()
    put(store(driver).parent, {"journal.db": "rubbish" * 1000})
    await use(driver, "Write", file_path="a", content="a")
    assert "damaged" in driver.notices[-1]
    assert await journal(driver) == [("created", "a")]


async def test_a_store_deleted_in_mid_session_begins_anew(start, workspace):
    put(workspace, {"a": "old"})
    driver = await start()
    await shell(driver, "touch b")
    shutil.rmtree(store(driver).parent)
    await shell(driver, "rm a")
    assert await journal(driver) == [("deleted", "a")]


async def test_a_newer_store_is_left_alone(start, workspace):
    first = await start()
    await shell(first, "touch a")
    await first.host.runner.close()
    alter(store(first), "PRAGMA user_version = 99")
    content, driver = store(first).read_bytes(), await start()
    await shell(driver, "touch b")
    assert "newer Weebill" in driver.notices[-1] and store(first).read_bytes() == content


async def test_the_kept_sample_opens(start, workspace):
    driver = await start()
    store(driver).parent.mkdir(parents=True)
    with closing(sqlite3.connect(store(driver))) as db:
        db.executescript(SAMPLE.read_text())
    put(workspace, {"a.txt": "new\n"})
    (workspace / "a.txt").chmod(0o644)
    assert await journal(driver) == [("modified", "a.txt"), ("deleted", "b.txt")]
    for _ in range(2):
        await driver.run("/undo --yes")
    assert tree(workspace) == {"a.txt": ("-rw-r--r--", b"old\n"), "b.txt": ("-rw-r--r--", b"kept\n")}


@pytest.mark.parametrize("sample", ["journal-v1-turns.sql", "journal-v2.sql"])
async def test_a_store_of_each_version_is_redone_and_undone(start, workspace, sample):
    driver = await start()
    store(driver).parent.mkdir(parents=True)
    with closing(sqlite3.connect(store(driver))) as db:
        db.executescript(SAMPLE.with_name(sample).read_text())
    put(workspace, {"a.txt": "new\n", "c.txt": "kept\n", "d/e.txt": "e\n"})
    await driver.run("/redo --yes")
    assert (workspace / "z.txt").read_text() == "z\n"
    for _ in range(2):
        assert (await driver.run("/undo --turn --yes")).exit_code == 0
    assert contents(workspace) == {"a.txt": "old\n", "b.txt": "kept\n"}
    with closing(sqlite3.connect(store(driver))) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (2,)


@pytest.fixture
def kill_during(server, workspace, env, command_line):
    async def run(command, last_file):
        """Runs the command in another Weebill, and kills that once the command has made this file."""
        server.script(call("Bash", command=f"{command}; sleep 60"))
        argv = command_line("-p", "go", "--auto-approve")
        with subprocess.Popen(argv, cwd=workspace, env=env, stdin=subprocess.DEVNULL) as process:
            try:
                await until((workspace / last_file).exists, 90)
            finally:
                process.kill()

    return run


async def test_a_kill_in_mid_command_is_undone_from_the_command_line(kill_during, workspace, cli):
    put(workspace, {"a": "old", "inner/b": "b"})
    git(workspace / "inner", "init")
    before = tree(workspace, skip=())
    await kill_during("rm a; echo x > inner/b; touch ready", "ready")
    done = await asyncio.to_thread(cli, "undo", "--turn", "--yes", "--json", api_format=None)
    assert done.returncode == 0 and "An earlier run ended during Bash(rm a" in done.stderr
    assert [row["path"] for row in json.loads(done.stdout)["files"]] == ["a", "inner/b", "ready"]
    assert tree(workspace, skip=()) == before


@pytest.mark.parametrize("flag", ["", "--turn"])
async def test_a_killed_command_that_is_found_late_is_not_undone_before_later_work(
    start, server, workspace, kill_during, flag
):
    driver = await start()
    await shell(driver, "true")  # Its snapshot is taken, so the Write below comes before the next scan.
    await kill_during("touch killed", "killed")
    await driver.run("/resume 1")
    server.script(call("Write", file_path="later", content="x"), "Done.")
    await driver.run("Go on.")
    await driver.run(f"/undo {flag} --yes")
    assert contents(workspace) == {"killed": ""}
    await driver.run(f"/undo {flag} --yes")
    assert contents(workspace) == {}
