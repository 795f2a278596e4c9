"""Programs and scripts that were written for the real first release work today."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest

from tests.features.setup_files import put
from tests.modelserver import call

pytestmark = pytest.mark.timeout(900)  # The first test installs the release.
ROOT = Path(__file__).parents[2]


def shape(value, path=""):
    """Where JSON has values, and of which types."""
    if isinstance(value, dict):
        return {each for key, inner in value.items() for each in shape(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {each for inner in value for each in shape(inner, f"{path}[]")}
    return {f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"}


def test_the_stored_surface_is_the_releases(old):
    """tests/test_first_release.py holds today's program to that sample."""
    done = old.run([old.python, ROOT / "scripts/surface.py"])
    assert json.loads(done.stdout) == json.loads((ROOT / "tests/samples/surface-0.1.0.json").read_text())


def test_its_example_program(release, new, server, workspace):
    put(workspace / "notes.txt", "one two three")
    server.script(call("count_words", path="notes.txt"), lambda seen: f"It has {seen.results[0]}.")
    done = new.run([new.python, release / "source/examples/add_a_tool.py", "How long?"])
    assert (done.returncode, done.stdout, done.stderr) == (0, "It has 3 words.\n", "")


def test_the_plugins_of_its_examples_and_manual(release, old, new, server, workspace, home):
    [in_manual] = re.findall(r"(?s)```python\n(.*?)```", (release / "source/docs/plugins.md").read_text())
    put(home / ".config/weebill/plugins/manual.py", in_manual)
    put(home / ".config/weebill/plugins/words.py", (release / "source/examples/plugin.py").read_text())
    put(workspace / "notes.txt", "one two three")
    for version in (old, new):
        server.script(call("WordCount", file_path="notes.txt"), lambda seen: seen.results[0])
        assert (version("-p", "Count."), version.stderr) == ("3 words\n", "")


@pytest.mark.parametrize("format", ["json", "stream-json"])
def test_headless_output_keeps_its_fields(old, new, server, workspace, format):
    put(workspace / "a.txt", "one")
    printed = []
    for version in (old, new):
        server.script(call("Read", file_path="a.txt"), call("Bash", command="make"), "Done.")
        done = version.run(version.argv("-p", "--output-format", format, "Read it."))
        lines = [json.loads(line) for line in done.stdout.splitlines()]
        printed.append((done.returncode, [line["type"] for line in lines], shape(lines)))
    assert printed[0][:2] == printed[1][:2]
    assert printed[0][2] - printed[1][2] == set()


def test_subcommands_keep_their_fields(old, new, server, workspace):
    put(workspace / ".weebill.toml", "mode = 'accept-edits'")
    server.script(call("Write", file_path="a.txt", content="one"), "Done.")
    old("-p", "--auto-approve", "Write it.")
    old("buddy")
    commands = ["sessions", "changes", "ls", "read a.txt", "trust --list", "status", "stats", "doctor"]
    before, now = (
        {words: json.loads(version.run(version.argv(*words.split(), "--json")).stdout) for words in commands}
        for version in (old, new)
    )
    assert shape(before) - shape(now) == set()


def web_answers(version, server):
    """What a client of `weebill web` gets from each route that the release's manual names."""
    argv = version.argv("web", "--no-open", "--port", "0", "--auto-approve")
    with subprocess.Popen(
        argv, cwd=version.workspace, env=version.env, stdout=subprocess.PIPE, text=True
    ) as web:
        try:
            address, token = re.fullmatch(r"(http://[\d.:]+)/.*=(.+)\n", web.stdout.readline()).groups()

            def ask(route, body=None):
                headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
                data = None if body is None else json.dumps(body).encode()
                with urllib.request.urlopen(
                    urllib.request.Request(f"{address}/api/{route}", data, headers)
                ) as got:
                    return json.loads(got.read() or "null")

            count = len(server.requests)
            server.script(call("Write", file_path=f"{count}.txt", content="one"), "Done.")
            answers = {"send": ask("send", {"text": "Write it.", "images": []})}
            server.wait_for(count + 2)
            posts = {"mode": {"mode": "plan"}, "command": {"name": "cost", "words": []}, "stop": {}}
            gets = ["sessions", "folder?path=", "file?path=0.txt", "changes", "complete?text=/he", "settings"]
            answers |= {route: ask(route) for route in [*gets, "items?before=999999"]}
            return answers | {route: ask(route, body) for route, body in posts.items()}
        finally:
            web.terminate()


def test_web_routes_keep_their_fields(old, new, server):
    before = shape(web_answers(old, server))
    assert before - shape(web_answers(new, server)) == set()
