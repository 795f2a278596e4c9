"""The real program: on a terminal, before there is a pet, and with the feature's folder gone."""

import shutil
from pathlib import Path

import pytest

import weebill
from tests.terminal import Terminal

WAIT = 60


@pytest.fixture
def terminal(command_line, workspace, env):
    opened = Terminal(command_line("--offline", api_format=None), workspace, env, 80, 24)
    opened.wait("Ask anything", WAIT)
    yield opened
    opened.close()
    assert b"Traceback" not in opened.raw


def test_hatching_typing_beside_the_animation_and_the_adventure(terminal, nest):
    terminal.enter("/buddy")
    terminal.wait("Yuzu has hatched", WAIT)
    terminal.send("half a thought")
    terminal.draft("half a thought")
    pictures, caret = set(), (terminal.screen.cursor.x, terminal.screen.cursor.y)
    scrolled = len(terminal.screen.scrollback)

    def moved_three_times():
        pictures.add(terminal.visible)
        assert (terminal.screen.cursor.x, terminal.screen.cursor.y) == caret
        assert terminal.caret_row == "› half a thought" and len(terminal.screen.scrollback) == scrolled
        return len(pictures) > 3

    terminal.wait(moved_three_times, WAIT)
    terminal.send("\x15")
    terminal.enter("/buddy adventure")
    terminal.wait("Localhost Meadow", WAIT)
    terminal.send("d")
    terminal.wait("A ticket draws", WAIT)
    terminal.send("q")
    terminal.wait("Yuzu is home", WAIT)
    assert len(nest.pet["game"]["badges"]) == 1


def test_until_hatched_it_is_as_if_the_folder_were_gone(cli, server, tmp_path, nest):
    copy = tmp_path / "without" / "weebill"
    shutil.copytree(Path(weebill.__file__).parent, copy, ignore=shutil.ignore_patterns("companion", "static"))
    server.script("With.", "Without.")
    present = cli("-p", "feed my bot", PYTHONVERBOSE="1")
    absent = cli("-p", "feed my bot", PYTHONVERBOSE="1", PYTHONPATH=str(copy.parent))
    assert (present.stdout, absent.stdout) == ("With.\n", "Without.\n")

    def imported(done):
        return {line.split("'")[1] for line in done.stderr.splitlines() if line.startswith("import '")}

    assert imported(present) - imported(absent) == {"weebill.features.companion"}
    first, second = server.requests
    assert first.body == second.body and not nest.path.parent.exists()


async def test_looking_at_status_hatches_nothing(make_host, nest):
    driver = await make_host(front="web")
    assert "/buddy hatches" in (await driver.run("/buddy status")).text
    assert driver.host.status.companion() is None and not nest.path.exists()
