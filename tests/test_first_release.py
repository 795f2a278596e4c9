"""What release 0.1.0 offered keeps working. `scripts/surface.py`, run on it, made the sample.

The slow tests in tests/release/ install that release and run it.
"""

import json
from pathlib import Path

from scripts import surface
from tests.features.setup_files import put
from tests.modelserver import call

OFFERED = json.loads((Path(__file__).parent / "samples/surface-0.1.0.json").read_text())
OLD_PLUGIN = (Path(__file__).parent / "samples/plugin-0.1.0.txt").read_text()


async def test_no_name_was_dropped(make_host):
    now = surface.survey((await make_host(front="terminal")).host)
    dropped = [
        f"{owner}: {name}"
        for part in ("names", "members")
        for owner, names in OFFERED[part].items()
        for name in names
        if name not in now[part][owner]
    ]
    assert dropped == []


async def test_parameters_and_fields_keep_their_names_and_places(make_host):
    now = surface.survey((await make_host()).host)
    for name, fields in OFFERED["fields"].items():
        assert now["fields"][name][: len(fields)] == fields, name
    for owner, methods in OFFERED["parameters"].items():
        for name, parameters in methods.items():
            assert now["parameters"][owner][name][: len(parameters)] == parameters, f"{owner}.{name}"
            assert set(now["required"][owner][name]) <= set(OFFERED["required"][owner][name]), (
                f"{owner}.{name}"
            )


async def test_a_plugin_written_for_it_works(make_host, server, home, workspace):
    put(home / ".config/weebill/plugins/old.py", OLD_PLUGIN)
    driver = await make_host(answers=["y"], greeting="hi")
    assert driver.notices == []
    calls = [
        call("Stamp", file_path="a.txt"),
        call("Stamp", file_path="secret.txt"),
        call("Bash", command="ls"),
    ]
    server.script(calls, "Done.", "On the side.")
    assert (await driver.run("go")).text == "Done."
    first, second = server.requests
    assert "Old section: hi" in first.system and "An old note." in str(first.body)
    assert (workspace / "a.txt").read_text() == "stamped by python"
    assert second.results[:2] == ["stamped [early, late]", "Not run: No secrets."]
    assert (await driver.run("ping")).text == "pong"
    report = (await driver.run("/old")).data
    assert {("session", "startup"), ("busy", True), ("mode", "plan"), ("mine", 7)} <= set(
        report.pop("changed")
    )
    assert report == {
        "steps": ["start", "session startup", "wrote a.txt", "launched ls"],
        "context": ["limit", "used"],
        "facts": [42, "none", True, True, []],
        "segment": "old",
        "busy": True,
        "side": "On the side.",
        "prompts": ["go"],
        "checks": "old",
    }
