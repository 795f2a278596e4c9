"""The examples, and the code in the manual, do their jobs."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import weebill
from tests.features.setup_files import put
from tests.harness import KEY
from tests.modelserver import call

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


def blocks(page):
    return re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"))


def plugin_of_the_guide():
    """The guide builds one file in several steps."""
    return "\n".join(blocks("guides/write-a-plugin.md"))


def install(home, code):
    put(home / ".config/weebill/plugins/example.py", code)


@pytest.fixture
def python(server, workspace, env):
    def run(*arguments):
        variables = env | {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": server.url}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=workspace, env=variables, capture_output=True, text=True)

    return run


def test_they_import_only_public_names():
    sources = (
        [file.read_text() for file in EXAMPLES.glob("*.py")]
        + blocks("reference/python.md")
        + blocks("reference/plugins.md")
        + [plugin_of_the_guide()]
    )
    imports = [
        node for code in sources for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom)
    ]
    ours = [node for node in imports if node.module.startswith("weebill")]
    assert ours
    for node in ours:
        inner = node.module.partition(".")[2]
        assert not inner or inner in weebill.__all__
        assert {alias.name for alias in node.names} <= set(
            (getattr(weebill, inner) if inner else weebill).__all__
        )


def test_add_a_tool(python, server, workspace):
    put(workspace / "notes.txt", "one two three")
    server.script(call("count_words", path="notes.txt"), lambda seen: f"It has {seen.results[0]}.")
    done = python(EXAMPLES / "add_a_tool.py", "How long?")
    assert (done.returncode, done.stdout) == (0, "It has 3 words.\n")


def test_review_changes(python, server, workspace):
    put(workspace / "a.py", "x = 1\n")
    subprocess.run("git init -q && git add . && git commit -qm first", shell=True, cwd=workspace, check=True)
    put(workspace / "a.py", "x = 1 / 0\n")
    server.script('[{"file": "a.py", "line": 1, "severity": "bug", "problem": "Divides by zero."}]')
    done = python(EXAMPLES / "review_changes.py")
    assert (done.returncode, done.stdout, done.stderr) == (1, "a.py:1: bug: Divides by zero.\n", "")
    assert "+x = 1 / 0" in str(server.requests[0].body)


def test_fix_until_green(python, server, workspace):
    put(workspace / "check.py", "assert open('answer').read() == '42'")
    server.script("Looks fine.", call("Write", file_path="answer", content="42"), "Fixed.")
    done = python(EXAMPLES / "fix_until_green.py", sys.executable, "check.py")
    assert done.returncode == 0, done.stderr
    assert re.fullmatch(r"1 steps cost \$.*\nWrite: ok\n2 steps cost \$.*\nIt passes.\n", done.stdout)


async def test_the_rename_plugin_asks_once_and_can_be_undone(make_host, server, home, workspace):
    install(home, (EXAMPLES / "rename_plugin.py").read_text())
    files = {"a.py": b"\xef\xbb\xbfold = 1\r\nolder = old\r\n", "pkg/b.py": b"# caf\xe9\nprint(old)\n"}
    for name, content in files.items():
        put(workspace / name, content)
    driver = await make_host(answers=["y", "y"])
    server.script(call("RenameSymbol", old="old", new="new", paths=list(files)), "ok")
    await driver.run("rename")
    (question,) = driver.questions
    assert "write a.py" in question.views[0].text and "write pkg/b.py" in question.views[0].text
    assert server.requests[1].results[0].startswith('{"a.py": 2, "pkg/b.py": 1}')
    assert (workspace / "a.py").read_bytes() == b"\xef\xbb\xbfnew = 1\r\nolder = new\r\n"
    assert (workspace / "pkg/b.py").read_bytes() == b"# caf\xe9\nprint(new)\n"
    await driver.run("/undo --turn")
    assert {name: (workspace / name).read_bytes() for name in files} == files


async def test_the_rename_plugin_changes_nothing_if_one_file_is_closed(make_host, server, home, workspace):
    install(home, (EXAMPLES / "rename_plugin.py").read_text())
    files = [put(workspace / name, "old") for name in ("a.py", "b.py")]
    driver = await make_host(mode="accept-edits", permissions={"deny": ["Edit(b.py)"]})
    server.script(call("RenameSymbol", old="old", new="new", paths=["a.py", "b.py"]), "ok")
    assert (await driver.run("rename")).denials
    assert [file.read_text() for file in files] == ["old", "old"]


def test_the_scripts_in_the_manual(python, server, workspace):
    put(workspace / "README.md", "one two")
    server.script(call("count_words", path="README.md"), lambda seen: seen.results[0])
    server.script('[{"name": "h11", "purpose": "HTTP"}]', "Fixed.")
    printed = [python("-c", code).stdout for code in blocks("reference/python.md")]
    assert printed[:2] == ["2 words\n", "h11 HTTP\n"] and printed[2].startswith("Fixed.done 0.")


async def test_the_plugins_in_the_manual(make_host, server, home, workspace):
    for number, code in enumerate([plugin_of_the_guide(), *blocks("reference/plugins.md")]):
        put(home / f".config/weebill/plugins/p{number}.py", code)
    put(workspace / "a.txt", "one two")
    driver = await make_host(auto_approve=True, ticket="AB-12")
    calls = [
        call("WordCount", file_path="a.txt"),
        call("move", source="a.txt", target="a.lock"),
        call("move", source="a.txt", target="b.txt"),
        call("Bash", command="seq 5", last=2),
    ]
    server.script(calls, "ok")
    await driver.run("go")
    words, refused, moved, lines = server.requests[1].results
    assert (words, moved, lines) == ("2 words", "Moved.", "4\n5") and "Lock files are generated" in refused
    assert "with AB-12" in server.requests[0].system
    assert (await driver.run("/ticket")).data == {"ticket": "AB-12"}
    put(workspace / "short.md", "a")
    put(workspace / "tall.md", "abc")
    assert (await driver.run("/largest")).text == "tall.md\nshort.md"


async def test_the_walkthroughs_of_the_architecture_page(make_host, server, home, workspace):
    tool, feature, test = blocks("contributing/architecture.md")
    install(home, feature)
    namespace = {}
    exec(test, namespace)
    await namespace["test_a_long_turn_is_reminded"](make_host, server)

    install(home, tool)
    put(workspace / "a", "text")
    server.script([call("Copy", source="a", target=name) for name in ("b", "AGENTS.md")], "Done.")
    await (await make_host(mode="accept-edits")).run("Copy it.")
    assert sorted(file.name for file in workspace.iterdir()) == ["a", "b"]
