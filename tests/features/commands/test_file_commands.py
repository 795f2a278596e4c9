import json
import os
import subprocess

import pytest

from weebill.core.events import Answer


async def test_write_read_and_list_need_no_model(make_host, workspace):
    driver = await make_host(None, offline=True)
    assert (await driver.run('/write "my notes/a.txt" two  words\n"quoted"')).exit_code == 0
    assert (workspace / "my notes/a.txt").read_text() == 'two  words\n"quoted"'
    assert (await driver.run("/read my notes/a.txt")).text == 'two  words\n"quoted"'
    assert (await driver.run("/ls")).text == "my notes/"
    assert (await driver.run("/ls my notes")).data == [{"name": "a.txt", "type": "file", "size": 19}]
    assert [row["author"] for row in (await driver.run("/changes")).data] == ["user"]
    await driver.run("/undo --yes")
    assert os.listdir(workspace) == []


async def test_write_without_text_asks_for_it(make_host, workspace):
    (workspace / "a").write_bytes(b"\xef\xbb\xbfone\r\n")
    driver = await make_host(answers=[lambda question: Answer(text=question.text + "two\n")])
    await driver.run("/write a")
    assert (workspace / "a").read_bytes() == b"\xef\xbb\xbfone\r\ntwo\r\n"
    assert (await driver.run("/write a")).text == "Nothing was written."


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("/read ../secret", "outside the workspace"),
        ("/write out x", "outside the workspace"),
        ("/write loop/../out x", "outside the workspace"),
        ("/read loop", "loop of links"),
        ("/ls ..", "outside the workspace"),
        ("/read big", "max_file_bytes"),
        ("/write big x", "max_file_bytes"),
        ("/write a 12345678901", "max_file_bytes"),
        ("/read pipe", "not a regular file"),
        ("/read nothing", "does not exist"),
        ("/write .git/config x", "git's own data"),
        ("/write new/ x", "names a folder"),
        ("/write a", "Give the content"),
        ("/read", "Name a file"),
    ],
)
async def test_refusals(make_host, workspace, tmp_path, line, error):
    (tmp_path / "secret").write_text("secret")
    (workspace / "out").symlink_to(tmp_path / "secret")
    (workspace / "loop").symlink_to("loop")
    (workspace / "big").write_text("x" * 11)
    os.mkfifo(workspace / "pipe")
    result = await (await make_host(max_file_bytes=10)).run(line)
    assert result.exit_code and error in result.error
    assert (tmp_path / "secret").read_text() == "secret" and len(os.listdir(workspace)) == 4


def test_the_subcommands_pass_bytes_exactly(command_line, workspace, env):
    def run(*words, data=b""):
        argv = command_line(*words, api_format=None)
        return subprocess.run(
            argv, cwd=workspace, env=env, input=data, capture_output=True, check=True
        ).stdout

    run("write", "a.bin", data=bytes(range(256)))
    assert run("read", "a.bin") == bytes(range(256))
    [row] = json.loads(run("history", "--json"))
    assert (row["path"], row["size"], row["author"]) == ("a.bin", 256, "user")
