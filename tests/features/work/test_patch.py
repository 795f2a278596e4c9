"""apply_patch: what it does to files, who gets it, and what holds for it."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.features.setup_files import hooks, put, skill
from tests.modelserver import Reply, call, patch_call
from tests.modelserver.sdk_check import check_request
from tests.tools.using import User
from weebill.core.errors import ToolError
from weebill.core.verdict import Verdict
from weebill.core.views import Diff
from weebill.features.work.patch.hunks import patched
from weebill.formats import diffs, text_file
from weebill.formats.patch import parse


def patch(*parts):
    return "\n".join(["*** Begin Patch", *parts, "*** End Patch"])


def tree(root):
    return {
        str(path.relative_to(root)): (path.read_bytes() if path.is_file() else None, path.lstat().st_mode)
        for path in root.rglob("*")
    }


CHANGE = "*** Update File: a.py\n@@\n-a = 1\n+a = 2"
THREE = patch(
    CHANGE,
    "*** Delete File: old.sh",
    "*** Update File: b.sh\n*** Move to: lib/c.sh\n@@\n-echo b\n+echo c",
    "*** Add File: new/d.txt\n+d",
)


@pytest.fixture
def project(workspace):
    put(workspace / "a.py", "a = 1\n")
    put(workspace / "old.sh", b"\0\1").chmod(0o750)
    put(workspace / "b.sh", "echo b\r\n").chmod(0o755)
    return tree(workspace)


@pytest.fixture
async def use(make_host):
    return User(await make_host(None, auto_approve=True))


TWINS = b"def a():\n    x = 1\ndef b():\n    x = 1\n"
HUNKS = [
    (b"a\r\nb\r\n", " a\n-b\n+c\n+d", b"a\r\nc\r\nd\r\n"),
    (b"a\nb\r\nc\n", " a\n-b\n+B\n c", b"a\nB\r\nc\n"),
    (b"a\rb\r", " a\n+x\n b", b"a\rx\rb\r"),
    (b"\xef\xbb\xbfa\n", "-a\n+b", b"\xef\xbb\xbfb\n"),
    ("é\nb\n".encode("utf-16"), " é\n-b\n+ü", "é\nü\n".encode("utf-16")),
    (b"a\nb", "-b\n+c\n\\ No newline at end of file", b"a\nc"),
    (b"a\r\nb", " b\n+c", b"a\r\nb\r\nc"),
    (b"a\nb", " a\n-b", b"a"),
    (b"", "@@\n+a", b"a\n"),
    (b"a\n", "@@\n+b", b"a\nb\n"),
    (b"a\n", "-a\n+b\n ", b"b\n"),
    (b"x\n\n\ny\nx\n\n\n\n", "-x\n+z" + "\n " * 4, b"x\n\n\ny\nz\n\n\n\n"),
    (b"a\x0cb\nc\n", "-c\n+d", b"a\x0cb\nd\n"),
    (b"ab\nb\n", "-b\n+c", b"ab\nc\n"),
    (b"x\ny\nx\n", "-x\n+z\n*** End of File", b"x\ny\nz\n"),
    (b"x\nx\n", "@@\n-x\n+y\n@@\n-x\n+z", b"y\nz\n"),
    (b"a\n\nb\n", " a\n\n-b\n+c\n\n", b"a\n\nc\n"),
    (b"a\nb\n", "@@\n-b\n+B\n@@\n-a\n+A", b"A\nB\n"),
    (b"a\nb\n", "@@ -2,1 +2,1 @@\n-b\n+c", b"a\nc\n"),
    (TWINS, "@@ def b():\n-    x = 1\n+    x = 2", TWINS[:-2] + b"2\n"),
    (TWINS, "@@ def b\n def b():\n-    x = 1\n+    x = 2", TWINS[:-2] + b"2\n"),
    (TWINS, "@@ def a():\n+    pass", TWINS.replace(b"a():\n", b"a():\n    pass\n")),
    (b"A:\n f:\n  1\nB:\n f:\n  1\n", "@@ B:\n@@  f:\n-  1\n+  2", b"A:\n f:\n  1\nB:\n f:\n  2\n"),
    (b"A:\n 1\n 2\n", "@@ A:\n- 1\n+ 3\n@@ A:\n- 2\n+ 4", b"A:\n 3\n 4\n"),
    ("“a” \nb\n".encode(), ' "a"\n-b\n+c', "“a” \nc\n".encode()),
    (b"if a:\n\tb\n", " if a:\n-    b\n+    c\n+        d", b"if a:\n\tc\n\t\td\n"),
    (b"    a\n    b\n", "    a\n+    x\n    b", b"    a\n    x\n    b\n"),
    (b"*** End Patch\na\n", " *** End Patch\n-a\n+*** Add File: b", b"*** End Patch\n*** Add File: b\n"),
]


async def test_hunks_change_no_other_byte(use, workspace):
    for number, (before, hunks, after) in enumerate(HUNKS):
        file = put(workspace / f"{number}.txt", before)
        result = await use("apply_patch", patch=patch(f"*** Update File: {file.name}", hunks))
        assert file.read_bytes() == after, (hunks, result.text)


LINES = st.lists(st.sampled_from(["", " ", "a", "  b", "@@", "-c", "+d", "*** x"]), min_size=1, max_size=8)


@settings(max_examples=150)
@given(LINES, LINES, st.sampled_from(["\n", "\r\n"]))
def test_a_diff_of_two_texts_turns_one_into_the_other(old, new, end):
    old, new = ("".join(f"{line}\n" for line in ["top", *lines]) for lines in (old, new))
    if diff := diffs.unified(old, new):
        [file] = parse(patch("*** Update File: a", diff))
        data, notes = patched(text_file.decode(old.replace("\n", end).encode()), file.hunks)
        assert data == new.replace("\n", end).encode() or "again at" in notes[0]


async def test_one_approval_and_one_undo(make_host, server, workspace, project):
    driver = await make_host(answers=["y", "y"])
    server.script(call("apply_patch", patch=THREE), "Done.")
    await driver.run("Go.")
    [question] = driver.questions
    assert [view.path for view in question.views if isinstance(view, Diff)] == ["a.py", "b.sh", "new/d.txt"]
    now = tree(workspace)
    assert set(now) == {"a.py", "lib", "lib/c.sh", "new", "new/d.txt"} and now["new/d.txt"][0] == b"d\n"
    assert now["lib/c.sh"] == (b"echo c\r\n", project["b.sh"][1])
    await driver.run("/undo")
    assert tree(workspace) == project


async def test_a_patch_that_fails_anywhere_changes_nothing(use, workspace, project):
    put(workspace / "twins.py", TWINS)
    before = tree(workspace)
    for text, said in [
        (patch(CHANGE, "*** Update File: b.sh\n-echo bb\n+x"), "1|echo b"),
        (patch(CHANGE, "*** Update File: gone\n-a"), "gone does not exist"),
        (patch(CHANGE, "*** Delete File: gone"), "gone does not exist"),
        (patch(CHANGE, "*** Delete File: ."), "is a folder"),
        (patch(CHANGE, "*** Add File: b.sh\n+x"), "you have not read it"),
        (patch(CHANGE, "*** Add File: b.sh/x\n+x"), "b.sh is a file"),
        (patch(CHANGE, "*** Add File: n\n+x", "*** Add File: n/x\n+x"), "n is a file"),
        (patch(CHANGE, "*** Update File: b.sh\n*** Move to: old.sh"), "old.sh exists"),
        (patch(CHANGE, "*** Update File: old.sh\n-a"), "not a text file"),
        (patch("*** Delete File: a.py", CHANGE), "earlier in the patch"),
        (patch(CHANGE, "*** Update File: twins.py\n@@ def c():\n-    x = 1"), "lines 2 and 4"),
        (patch(CHANGE, "@@\n-a = 1\n+a = 3"), "two hunks"),
        (patch(CHANGE, "*** Update File: b.sh"), "no hunk"),
        (patch(CHANGE, "oops"), "Line 6"),
        (patch("*** Add File: n\nx"), "starts with +"),
        (patch(CHANGE).removesuffix("*** End Patch"), "ends with"),
        ("--- a.py\n+++ a.py\n", "begins with"),
        (patch(), "no file"),
    ]:
        result = await use("apply_patch", patch=text)
        assert result.status == "error" and said in result.text, result.text
        assert tree(workspace) == before


async def test_a_write_that_fails_takes_back_those_before_it(use, workspace, project):
    async def full_disk(ctx, write, file, data):
        if file.name == "d.txt":
            raise ToolError("The disk is full.")
        await write(file, data)

    use.host.workspace.around_write.add(full_disk)
    result = await use("apply_patch", patch=THREE)
    assert "The disk is full. No file was changed." in result.text and tree(workspace) == project


async def test_a_file_may_be_named_twice(use, workspace, project):
    again = "*** Update File: a.py\n-a = 2\n+a = 3"
    replaced = "*** Delete File: b.sh\n*** Add File: b.sh\n+new"
    to_folder = "*** Delete File: old.sh\n*** Add File: old.sh/in\n+in"
    assert (await use("apply_patch", patch=patch(CHANGE, again, replaced, to_folder))).status == "ok"
    now = tree(workspace)
    assert now["a.py"][0] == b"a = 3\n" and now["b.sh"] == (b"new\r\n", project["b.sh"][1])
    assert now["old.sh/in"][0] == b"in\n"


async def test_links_are_written_through_and_deleted_themselves(use, workspace, project):
    os.symlink("a.py", workspace / "link")
    await use("apply_patch", patch=patch(CHANGE.replace("a.py", "link"), "*** Delete File: link"))
    assert (workspace / "a.py").read_text() == "a = 2\n" and not (workspace / "link").is_symlink()
    os.symlink("a.py", workspace / "link")
    await use("apply_patch", patch=patch("*** Delete File: link", "*** Add File: link\n+own"))
    assert [(workspace / name).read_text() for name in ("a.py", "link")] == ["a = 2\n", "own\n"]


async def test_the_model_hears_of_twins_and_of_syntax_errors(use, workspace):
    put(workspace / "a.py", TWINS)
    result = await use("apply_patch", patch=patch("*** Update File: a.py\n-    x = 1\n+    x = ("))
    assert "fits at line 2 and again at 4" in result.text and "syntax error" in result.summary


async def test_the_users_change_is_not_overwritten(make_host, workspace, project):
    def edit_then_agree(question):
        put(workspace / "old.sh", "mine")
        return "y"

    use = User(await make_host(None, answers=[edit_then_agree]))
    assert "old.sh changed while the user was asked" in (await use("apply_patch", patch=THREE)).text
    await use("Read", file_path="a.py")
    put(workspace / "a.py", "a = 1\nmine = 1\n")
    assert "+mine = 1" in (await use("apply_patch", patch=patch("*** Delete File: a.py"))).text
    assert set(tree(workspace)) == set(project)


MOVE = patch("*** Update File: a.py\n*** Move to: z.py")
ADD = patch("*** Add File: n.txt\n+n")


@pytest.mark.parametrize(
    ("rules", "text", "status"),
    [
        ({"allow": ["Edit"]}, THREE, "ok"),
        ({"allow": ["Write"]}, ADD, "ok"),
        ({"allow": ["Write"]}, THREE, "denied"),
        ({"allow": ["Edit(a.py)"]}, THREE, "denied"),
        ({"allow": ["Edit"], "deny": ["Write"]}, THREE, "denied"),
        ({"allow": ["Edit"], "deny": ["Write"]}, patch(CHANGE), "ok"),
        ({"allow": ["Edit"], "ask": ["Write"]}, ADD, "denied"),
        ({"allow": ["Edit"], "deny": ["Write(lib/**)"]}, THREE, "denied"),
        ({"allow": ["Edit"], "deny": ["Edit(old.sh)"]}, THREE, "denied"),
        ({"allow": ["Edit"], "deny": ["Edit(new_string:*= 2*)"]}, THREE, "denied"),
        ({"allow": ["Edit"], "deny": ["Read(a.py)"]}, MOVE, "denied"),
        ({"allow": ["Edit"], "ask": ["Read(a.py)"]}, MOVE, "denied"),
        ({"allow": ["Edit"]}, patch(CHANGE, "*** Add File: ../out\n+x"), "denied"),
        ({"allow": ["Edit"]}, patch(CHANGE, "*** Add File: .git/config\n+x"), "denied"),
    ],
)
async def test_rules_for_edit_and_write_hold(make_host, workspace, project, rules, text, status):
    result = await User(await make_host(None, permissions=rules))("apply_patch", patch=text)
    assert result.status == status and (tree(workspace) == project) == (status == "denied")


async def test_a_skill_without_write_adds_no_file(make_host, server, workspace, home, project):
    skill(home / ".claude", "fix", disallowed_tools="Write")
    driver = await make_host("responses", auto_approve=True)
    server.script(call("apply_patch", patch=ADD), call("apply_patch", patch=patch(CHANGE)), "Done.")
    await driver.run("/fix")
    assert [result.status for result in driver.results] == ["denied", "ok"]


async def test_hooks_for_edit_and_write_hear_of_each_file(make_host, workspace, home, project):
    def log(name, matcher):
        return {"matcher": matcher, "command": f"cat >> {home / name}"}

    def heard(name):
        events = map(json.loads, (home / name).read_text().splitlines())
        return [(event["tool_name"], event["tool_input"]) for event in events]

    guard = {"matcher": "Write", "command": "! grep -q n.txt || { echo not that >&2; exit 2; }"}
    hooks(home, PreToolUse=[guard], PostToolUse=[log("parts", "Edit|Write"), log("whole", "apply_patch")])
    use = User(await make_host(None, auto_approve=True))
    refused = await use("apply_patch", patch=patch(CHANGE, "*** Add File: n.txt\n+n"))
    assert "not that" in refused.text and tree(workspace) == project
    await use("apply_patch", patch=THREE)
    assert heard("whole") == [("apply_patch", {"patch": THREE})]
    assert heard("parts") == [
        ("Edit", {"file_path": f"{workspace}/a.py", "old_string": "a = 1\n", "new_string": "a = 2\n"}),
        ("Write", {"file_path": f"{workspace}/lib/c.sh", "content": "echo c\n"}),
        ("Write", {"file_path": f"{workspace}/new/d.txt", "content": "d\n"}),
    ]


async def test_a_hook_allows_a_patch_only_if_it_allows_every_file(make_host, home, project):
    allow = json.dumps({"hookSpecificOutput": {"permissionDecision": "allow"}})
    hooks(home, PreToolUse=[{"matcher": "Edit", "command": f"echo '{allow}'"}])
    use = User(await make_host(None))
    assert [(await use("apply_patch", patch=text)).status for text in (THREE, patch(CHANGE))] == [
        "denied",
        "ok",
    ]


async def test_a_plugins_gate_for_edit_and_write_judges_each_file(make_host, workspace, project):
    async def guard(ctx):
        if ctx.call.name == "Write" and ctx.arguments["file_path"] == "n.txt":
            return Verdict("deny", "not that")
        return Verdict("allow") if ctx.call.name == "Edit" else None

    use = User(await make_host(None))
    use.host.hooks.gate.add(guard)
    refused = await use("apply_patch", patch=patch(CHANGE, "*** Add File: n.txt\n+n"))
    assert "not that" in refused.text and (await use("apply_patch", patch=THREE)).status == "denied"
    assert tree(workspace) == project and (await use("apply_patch", patch=patch(CHANGE))).status == "ok"


async def test_a_patch_sent_to_the_shell(make_host, workspace):
    use = User(await make_host(None, mode="accept-edits"))
    (workspace / "my src").mkdir()
    text = patch("*** Add File: n\n+$HOME `x`")
    for command, made in [
        (f"apply_patch <<'EOF'\n{text}\nEOF\n", "n"),
        (f'applypatch << "PATCH"\n{text}\nPATCH', "n"),
        (f"cd 'my src' && apply_patch <<EOF\n{text}\nEOF", "my src/n"),
        (f"cat <<'EOF' | apply_patch\n{text}\nEOF", "n"),
        (f"apply_patch '{text}'", "n"),
    ]:
        assert (await use("Bash", command=command)).text == f"Created {made}."
        assert (workspace / made).read_text() == "$HOME `x`\n"
        (workspace / made).unlink()
    for command in (f"apply_patch <<E\n{text}\nE\ntouch m", f"touch m && apply_patch <<E\n{text}\nE"):
        assert "by itself" in (await use("Bash", command=command)).text
    assert (await use("Bash", command=f"python - <<E\napply_patch <<F\n{text}\nF\nE")).status == "denied"
    assert set(tree(workspace)) == {"my src"}


@pytest.mark.parametrize(
    ("api_format", "given", "editors"),
    [
        ("responses", {}, {"apply_patch"}),
        ("chat", {"model": "openai/gpt-6.2-sol"}, {"apply_patch"}),
        ("anthropic", {}, {"Edit", "Write"}),
        (
            "ollama",
            {"model": "gpt-6.2-sol", "profile": "lean", "models": {"gpt-6.2-sol": {"schemas": False}}},
            {"Edit", "Write"},
        ),
        ("responses", {"permissions": {"deny": ["apply_patch"]}}, {"Edit", "Write"}),
        ("responses", {"permissions": {"deny": ["Write"]}}, {"Edit"}),
        ("responses", {"permissions": {"deny": ["Edit"]}}, set()),
    ],
)
async def test_who_gets_it(make_host, server, api_format, given, editors):
    server.respond = "Hello."
    await (await make_host(api_format, **given)).run("Hi.")
    assert {"apply_patch", "Edit", "Write"} & set(server.requests[0].tools) == editors


async def test_native_calls_of_one_reply_are_one_patch(make_host, server, workspace, project):
    driver = await make_host("responses", answers=["y"])
    move = [patch_call("create_file", "c.py", "+a = 1\n"), patch_call("delete_file", "a.py")]
    good, bad = (patch_call("update_file", "b.sh", f"@@\n-echo {old}\n+echo c\n") for old in "bx")
    server.script(Reply(calls=[*move, bad]), Reply("Again.", "Hm.", [*move, good]), "Done.", "Yes.", "Yes.")
    await driver.run("Go.")
    assert len(driver.questions) == 1 and set(tree(workspace)) == {"c.py", "b.sh", "old.sh"}
    last = server.requests[-1]
    outputs = [item["status"] for item in last.body["input"] if item.get("type") == "apply_patch_call_output"]
    assert outputs == ["failed"] * 3 + ["completed"] * 3 and last.extends(server.requests[-2])
    check_request(last)

    session = driver.agent.session.id
    await driver.host.runner.close()
    resumed = await make_host("responses", resume=session)
    await resumed.run("Done?")
    assert server.requests[-1].extends(last)
    await resumed.host.runner.close()
    await (await make_host("anthropic", resume=session)).run("Done?")
    calls = [each for message in server.requests[-1].messages for each in message.calls]
    assert len(calls) == 2 and "*** Delete File: a.py" in calls[1].arguments["patch"]


async def test_a_server_without_the_native_tool_gets_a_function(make_host, server, workspace, project):
    refusal = Reply(status=400, error="Invalid value: 'apply_patch'. Supported values are: 'function'.")
    server.script(refusal, call("apply_patch", patch=patch(CHANGE)), "Done.")
    await (await make_host("responses", auto_approve=True)).run("Go.")
    assert {tool["type"] for tool in server.requests[-1].body["tools"]} == {"function"}
    assert (workspace / "a.py").read_text() == "a = 2\n"
