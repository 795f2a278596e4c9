"""Glob and Grep, each question put both to ripgrep and to its stand-in."""

import asyncio
import os
import subprocess
import unicodedata
from contextlib import suppress

import pytest

from tests.harness import needs, until
from tests.modelserver import call
from tests.tools.using import User, alive
from weebill.tools import ripgrep_fallback

pytestmark = needs("rg")


@pytest.fixture
async def bare(make_host, env):
    """Calls tools on a machine with no ripgrep."""
    driver = await make_host(None, auto_approve=True)
    driver.host.settings.env = {**env, "PATH": "/nonexistent"}
    return User(driver)


@pytest.fixture
def both(use, bare):
    async def ask(name, **arguments):
        ours, theirs = await asyncio.gather(bare(name, **arguments), use(name, **arguments))
        assert (ours.text, ours.status, ours.summary) == (theirs.text, theirs.status, theirs.summary)
        return ours.text

    return ask


def plant(root, files):
    for age, (name, content) in enumerate(files.items()):
        (file := root / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(file, (1e9 - age, 1e9 - age))


@pytest.mark.parametrize("repository", [True, False])
async def test_ignore_files(both, workspace, home, repository):
    kept = [
        "a.py",
        ".hidden/b.py",
        "keep.log",
        "src/top.txt",
        "src/build",
        "src/x.log",
        "doc/a/b.md",
        "back.tmp",
    ]
    ignored = [
        "x.log",
        "top.txt",
        "build/c.py",
        "src/gen/d.py",
        "doc/a/b.pdf",
        "z.tmp",
        "by.ignore",
        "by.global",
        "#x",
    ]
    plant(workspace, dict.fromkeys(kept + ignored, "hit\n"))
    rules = "# words\r\n*.log\r\n!keep.log\r\n/top.txt \r\nbuild/\r\ndoc/**/*.pdf\r\n*.t[a-m]p\r\n\\#x\r\n"
    plant(
        workspace,
        {".gitignore": rules, "src/.gitignore": "gen\n!x.log\n", ".ignore": "by.ignore\n!back.tmp\n"},
    )
    plant(home, {".config/git/ignore": "by.global\n"})
    if repository:
        subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
        plant(workspace, {".git/info/exclude": "excluded\n", "excluded": "hit\n", ".git/x": "hit\n"})
        plant(workspace.parent, {".gitignore": "*\n"})
    assert (await both("Grep", pattern="hit", output_mode="files_with_matches")).split() == sorted(kept)
    assert await both("Glob", pattern="*.py") == "a.py\n.hidden/b.py"
    assert await both("Glob", pattern="*.log") == "keep.log\nsrc/x.log"
    assert await both("Grep", pattern="hit", path="doc") == "doc/a/b.md:1:hit"
    assert await both("Glob", pattern="build/*.py") == "build/c.py"
    assert await both("Grep", pattern="hit", path="x.log") == "x.log:1:hit"


async def test_globs(both, workspace):
    plant(workspace, dict.fromkeys(["src/b.ts", "a.ts", "src/ui/c.tsx", "lib/[id].ts", "-d e.md"], "hit\n"))
    assert await both("Glob", pattern="**/*.ts") == "src/b.ts\na.ts\nlib/[id].ts"
    assert await both("Glob", pattern="src/**/*.{ts,tsx}") == "src/b.ts\nsrc/ui/c.tsx"
    assert await both("Glob", pattern="./*.ts") == "a.ts"
    assert await both("Glob", pattern="{src,lib}/?.ts") == "src/b.ts"
    assert await both("Glob", pattern=r"\[id\].*", path="lib") == "lib/[id].ts"
    assert await both("Glob", pattern=f"{workspace}/src/*") == "src/b.ts"
    assert await both("Grep", pattern="hit", glob="!*.ts*") == "-d e.md:1:hit"
    assert (
        await both("Grep", pattern="hit", glob="*.md, *.tsx", output_mode="count")
        == "-d e.md:1\nsrc/ui/c.tsx:1"
    )
    assert "No files" in await both("Glob", pattern="none/*.ts")
    assert "unclosed" in await both("Glob", pattern="*.{ts")
    assert "does not exist" in await both("Grep", pattern="hit", path="none")


async def test_odd_globs(both, workspace):
    plant(workspace, dict.fromkeys(["a.ts", "$b.ts", "a" * 200, "x/1.md"], ""))
    assert await both("Glob", pattern="?.{ts}") == "a.ts"
    assert await both("Glob", pattern="${a,b}.ts") == "$b.ts"
    assert await both("Glob", pattern="{x/**,y}") == await both("Glob", pattern="[[:digit:]].*") == "x/1.md"
    assert "No files" in await both("Glob", pattern="?" + "*a" * 60 + "*b")
    assert await both("Glob", pattern="x/[^/]*.md") == "x/1.md"
    assert "bad range" in await both("Glob", pattern="*.[a-Z]")
    assert "over 256" in await both("Glob", pattern="{a,b}" * 40)


async def test_ignore_files_have_ripgreps_braces_and_bad_lines_are_skipped(both, workspace):
    plant(workspace, dict.fromkeys(["x.a", "x.b", "x.c", "x.1"], ""))
    plant(workspace, {".gitignore": "*.[a-Z]\n*\\\n*.{b,c}\n*.[[:digit:]]\n"})
    assert await both("Glob", pattern="x*") == "x.a\nx.1"


async def test_a_question_mark_is_a_letter_in_a_glob_and_a_byte_in_an_ignore_file(both, workspace):
    plant(workspace, {"é.py": "", "a.py": "", ".gitignore": "?.py\n"})
    assert await both("Glob", pattern="?.py") == "é.py"


async def test_a_glob_cannot_lead_out_of_the_workspace(both, workspace, home):
    plant(home, {"private.txt": "hit\n"})
    (workspace / "link").symlink_to(home)
    for glob in ("../home/*", f"{home}/*", "link/*", "~/*"):
        assert "leads out" in await both("Glob", pattern=glob)
        assert "leads out" in await both("Grep", pattern="hit", glob=glob)
    assert await both("Grep", pattern="hit") == "No matches."


TEXT = "def f():|the end|école|42|Word|-x|interface{}||漢字 straße|v{i} a[0]|caf\udce9"
LINES = TEXT.split("|")
SHARED = {  # Patterns that every ripgrep takes, and the lines they find.
    r"^def \w+\(": [1],
    "end$": [2],
    "(?i)ÉCOLE": [3],
    r"\bcole": [],
    "[[:digit:]]{2}": [4],
    "^[[:alpha:]]+$": [5],
    r"\p{Lu}\p{Ll}": [5],
    r"\p{Han}": [9],
    "-x": [6],
    r"4\x{32}": [4],
    "[]x]$": [6, 10],
    "W(?i)ORD": [5],
    "(?i)strasse": [],
    "^[a-e&&[^c]]": [1],
    "caf.": [],
    "caf[^x]": [],
    r"caf\S": [],
    "end.": [],
    "^[^]a-zé]x": [6],
}
REFUSED = {  # Those that some or all refuse, and that the stand-in then answers.
    "interface{}": [7],
    "v{i}": [10],
    r"(?<=def )f": [1],
    r"(?<n>4)2": [4],
    r"\<end\>": [2],
    "a[[]0": [10],
    r"(e) \1": [2],
}


def test_the_stand_in_reads_patterns_as_ripgrep_does():
    data = "".join(f"{line}\r\n" for line in LINES).encode(errors="surrogateescape")
    for pattern, expected in (SHARED | REFUSED).items():
        search = ripgrep_fallback.compiled(pattern, ignore_case=False).search
        assert [number for number, line in enumerate(LINES, 1) if search(line)] == expected, pattern
    for pattern, expected in SHARED.items():
        rows = subprocess.run(["rg", "--crlf", "-n", "-e", pattern], input=data, capture_output=True)
        assert not rows.stderr and [int(r.split(b":")[0]) for r in rows.stdout.splitlines()] == expected, (
            pattern
        )


async def test_patterns(both, workspace):
    plant(workspace, {"f": "\ufeffdef f():\r\nthe end\r\n\r\nWord"})
    assert await both("Grep", pattern="^DEF|end$|^$|word", ignore_case=True) == (
        "f:1:def f():\nf:2:the end\nf:3:\nf:4:Word"
    )
    assert await both("Grep", pattern="(?<=def )f", output_mode="count") == "f:1"
    assert "Bad regular expression" in await both("Grep", pattern="f(")
    assert "cannot span lines" in await both("Grep", pattern=r"end\n")


async def test_context(both, workspace):
    plant(workspace, {"a": "1\nhit\n3\nhit\n5\n6\n7\nhit\n", "b": "hit\n2\n"})
    expected = "a-1-1 a:2:hit a-3-3 a:4:hit a-5-5 -- a-7-7 a:8:hit -- b:1:hit b-2-2"
    assert (await both("Grep", pattern="hit", context=1)).split() == expected.split()


async def test_odd_files(both, workspace):
    huge = "x" * 2_500_000 + "NEEDLE" + "y" * 2_500_000
    late = b"NEEDLE\n" + b"a line\n" * 20_000 + b"\0"
    plant(workspace, {"huge": huge, "binary": b"NEEDLE\0", "late": late, "latin": b"NEEDLE caf\xe9\x1b[2J\n"})
    plant(workspace, {"wide": "NEEDLE é\r\n".encode("utf-16")})
    os.mkfifo(workspace / "pipe")
    rows = (await both("Grep", pattern="NEEDLE")).split("\n")
    assert "xxNEEDLEyy" in rows[0] and len(rows[0]) < 500 and "For more" in rows[3]
    assert rows[1:3] == ["latin:1:NEEDLE caf\ufffd\\x1b[2J", "wide:1:NEEDLE é"]
    assert await both("Grep", pattern="NEEDLE", path="late") == "late:1:NEEDLE"
    assert "not a regular file" in await both("Grep", pattern="NEEDLE", path="pipe")


async def test_caps_say_how_much_there_is(both, workspace):
    plant(workspace, {f"{number:03}": "hit\n" * 3 for number in range(250)})
    rows = (await both("Grep", pattern="hit")).split("\n")
    assert (len(rows), rows[199]) == (201, "066:2:hit") and "750 lines in 250 files" in rows[200]
    assert "newest 200 of 250 files" in await both("Glob", pattern="*")


async def test_a_closed_file_leaves_no_trace(both, use, bare, workspace):
    plant(workspace, {".env": "hit\n", "open": "hit\n"})
    for user in (use, bare):
        user.host.workspace.path_rules.add(
            lambda ctx, path, access: "Closed." if path.name == ".env" else None
        )
    result = await use("Grep", pattern="hit")
    assert (result.text, result.summary) == ("open:1:hit", "1 line in 1 file")
    assert await both("Glob", pattern="*") == "open"
    assert await both("Grep", pattern="hit", path=".env") == "Not run: Closed."
    assert ".env" not in (await use("Read", file_path=".")).text


async def test_modules_in_the_searched_folder_are_not_run(bare, workspace):
    plant(workspace, dict.fromkeys(["json.py", "weebill/__init__.py"], "open('ran', 'w')\n"))
    assert (await bare("Grep", pattern="ran")).summary == "2 lines in 2 files"
    assert not (workspace / "ran").exists()


async def test_an_endless_regular_expression_can_be_interrupted(bare, workspace):
    def searcher():
        """The process that has the file open, and so is at work on it."""
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/3") == str(workspace / "f"):
                    return pid

    plant(workspace, {"f": "a" * 60 + "!\n"})
    task = asyncio.create_task(bare("Grep", pattern="(a|aa)+$"))
    pid = await until(searcher)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and not alive(pid)


async def test_half_characters_do_not_reach_the_model(make_host, server, workspace):
    def emoji() -> str:
        """Half of one."""
        return "half \ud83d"

    (workspace / os.fsdecode(b"bad\xff.txt")).write_text("hit\n")
    server.script([call("Glob", pattern="*.txt"), call("Grep", pattern="hit"), call("emoji")], "Done.")
    driver = await make_host(auto_approve=True, setup=lambda host: host.add_tool(emoji))
    assert (await driver.run("Go.")).text == "Done."
    assert sorted(result.text for result in driver.results) == [
        "bad\\xff.txt",
        "bad\\xff.txt:1:hit",
        "half ?",
    ]


async def test_a_folder_may_have_brackets_in_its_name(both, workspace):
    plant(workspace, {"app/[id]/page.tsx": "x", "app/i/page.tsx": "x"})
    assert await both("Glob", pattern="app/[id]/*.tsx") == "app/[id]/page.tsx"
    assert await both("Glob", pattern="app/[hi]/*.tsx") == "app/i/page.tsx"


async def test_what_models_send_out_of_habit(both, workspace):
    plant(workspace, {"a.py": "1\n2\nhit\n4\n5\n6\nhit\n8\n", "b.pyi": "HIT\n", "c.tsx": "x\nhit\n"})
    for arguments, rows in [
        ({"type": "py", "-A": 1, "-n": True}, "a.py:3:hit a.py-4-4 -- a.py:7:hit a.py-8-8"),
        ({"type": "TypeScript", "-B": "2"}, "c.tsx-1-x c.tsx:2:hit"),
        ({"type": "python", "glob": "b*", "-i": True}, "b.pyi:1:HIT"),
        ({"-C": 1, "-A": 2, "head_limit": 1}, "a.py-2-2 a.py:3:hit a.py-4-4 a.py-5-5 (The first of 3 lines"),
        ({"-B": 1, "offset": 1, "head_limit": 0}, "a.py-6-6 a.py:7:hit -- c.tsx-1-x c.tsx:2:hit"),
        ({"output_mode": "count", "head_limit": 1}, "a.py:2 (The first of 3 lines"),
        ({"output_mode": "files_with_matches", "offset": 1}, "c.tsx"),
    ]:
        text = await both("Grep", pattern="hit", **arguments)
        assert text.replace("\n", " ").partition(" in 2 files")[0] == rows
    text = await both("Grep", pattern="hit", type="pyhton", no_ignore=True)  # No timed second look.
    assert text == "No matches. Only *.pyhton was searched."


async def test_multiline(both, workspace):
    source = "class A:\n    x = 1\n    y = 2\nend\nclass B:\n    z = 3\n"
    plant(workspace, {"lf": source, "crlf": source.replace("\n", "\r\n"), "binary": f"\0{source}"})
    text = await both("Grep", pattern=r"^class \w:\n.*?= 2$", multiline=True, glob="lf", **{"-A": 1})
    assert text == "lf:1:class A:\nlf:2:    x = 1\nlf:3:    y = 2\nlf-4-end"
    for pattern in (r":\n +[xz] = \d$", r"class[^=]*="):
        assert await both("Grep", pattern=pattern, multiline=True, output_mode="count") == "crlf:2\nlf:2"
    text = await both("Grep", pattern=r"class[\s\S]*?=", multiline=True, head_limit=1)
    assert text.startswith("crlf:1:class A:\ncrlf:2:    x = 1\n(The first of 4 matches in 2 files.")


@pytest.mark.parametrize("rules", [".gitignore", "a repository", "home/.config/git/ignore"])
async def test_a_star_above_the_workspace_hides_nothing(both, workspace, rules):
    if rules == "a repository":
        subprocess.run(["git", "init", "-q"], cwd=workspace.parent, check=True)
    plant(workspace.parent, {rules.replace("a repository", ".gitignore"): "*\n!.bashrc\n"})
    plant(workspace, {".gitignore": "*.log\n", "src/a.py": "hit\n", "src/b.log": "hit\n"})
    assert await both("Grep", pattern="hit") == "src/a.py:1:hit"
    assert await both("Glob", pattern="*", path="src") == "src/a.py"


async def test_an_empty_result_says_what_was_ignored(both, workspace):
    plant(workspace, {".gitignore": "dist\n", "dist/a.js": "hit\n"})
    assert "hid 1 matching file: dist/a.js" in await both("Grep", pattern="hit")
    assert "hid 1 matching file: dist/a.js" in await both("Glob", pattern="*.js")
    assert await both("Grep", pattern="hit", no_ignore=True) == "dist/a.js:1:hit"
    assert await both("Grep", pattern="miss") == "No matches."


async def test_a_name_is_found_however_its_accents_are_stored(both, use, workspace):
    stored = unicodedata.normalize("NFD", "été/café.txt")
    plant(workspace, {stored: "hit\n"})
    assert await both("Glob", pattern="été/café.*") == await both("Glob", pattern="caf?.txt") == stored
    assert (await use("Read", file_path="été/café.txt")).text == "1|hit"
    await use("Write", file_path="été/café.txt", content="new\n")
    assert [file.read_text() for file in workspace.rglob("*.txt")] == ["new\n"]
    use.agent.grant(deny=("Read(été/café.*)",))
    for name in ("été/café.txt", stored):
        assert (await use("Read", file_path=name)).status == "denied"


async def test_older_files_are_found_behind_many_newer_ones_that_are_closed(use, workspace):
    for number in range(2100):
        (workspace / f"{number}.key").touch()
    for name, time in (("b", 2), ("c", 1), ("a", 1)):
        (workspace / name).touch()
        os.utime(workspace / name, (time, time))
    use.host.workspace.path_rules.add(lambda ctx, path, access: "Closed." if path.suffix else None)
    assert (await use("Glob", pattern="*")).text == "b\na\nc"
