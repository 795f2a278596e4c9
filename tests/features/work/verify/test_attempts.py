"""`--attempts`: fresh starts, of which only one that passes leaves anything behind."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.features.setup_files import put
from tests.harness import needs
from tests.modelserver import call
from weebill.core.errors import ConfigError
from weebill.core.events import ToolOutput
from weebill.core.messages import user

CHECK = "echo ran >> runs.txt; grep -q right answer || { echo FAILED: $(head -1 answer); false; }"
ORIGINAL = {"answer": "wrong\r\n" + "same\n" * 9 + "end", "gone": "kept\n"}


def bash(command):
    return call("Bash", command=command)


def files(workspace):
    found = (path for path in workspace.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(workspace)): path.read_bytes().decode() for path in found}


@pytest.fixture
def start(make_host, workspace):
    for name, text in ORIGINAL.items():
        put(workspace / name, text)
    return lambda **more: make_host(**{"until": CHECK, "auto_approve": True, "until_rounds": 1} | more)


async def test_the_first_that_passes_stays_and_so_do_the_users_edits_and_words(start, server, workspace):
    driver = await start(attempts="4,cheap,dear", api_format="chat", api_key="")

    def meanwhile(seen):
        put(workspace / "answer", (workspace / "answer").read_bytes() + b" of mine")
        put(workspace / "notes", "mine")
        driver.agent.inbox.append(user("Be brief."))
        return bash("true")

    first = bash("sed -i s/wrong/one/ answer; rm gone; mkdir d; touch d/x; cd d; export A=1")
    server.script(
        first, meanwhile, "First try.", "No idea.", bash("sed -i s/wrong/right$A/ answer"), "Third."
    )
    result = await driver.run("Fix it.")
    assert (result.outcome, result.text, result.steps) == ("done", "Third.", 6)
    fixed = ORIGINAL["answer"].replace("wrong", "right") + " of mine"
    assert files(workspace) == {"answer": fixed, "gone": "kept\n", "notes": "mine", "runs.txt": "ran\n"}
    fresh = server.requests[3]
    assert "First try" not in fresh.text and "sed" not in fresh.last
    assert all(words in fresh.text for words in ("Fix it.", "Be brief.", "FAILED: one"))
    assert server.requests[4].text.count("Be brief.") == 1
    sampling = [
        (server.requests[n].body["model"], server.requests[n].body.get("temperature")) for n in (0, 3, 4)
    ]
    assert sampling == [("cheap", None), ("cheap", 0.7), ("dear", 0.9)]
    assert [(one.model, one.steps) for one in result.check.attempts] == [
        ("cheap", 3),
        ("cheap", 1),
        ("dear", 2),
    ]
    assert "Attempt 3, dear: passed" in driver.notices[-1] and driver.agent.provider.model == "test-model"


@needs("git")
async def test_if_none_passes_the_files_are_as_they_were_and_each_can_be_applied(start, server, workspace):
    driver = await start(attempts=2, max_turns=2)
    first = bash("sed -i s/wrong/one/ answer; rm gone; printf new > 'a b'")
    server.script(first, "Done.", bash("echo two > answer"), bash("true"))
    result = await driver.run("Fix it.")
    assert (result.outcome, result.exit_code, files(workspace)) == ("check_failed", 1, ORIGINAL)
    assert "ran out of steps" in (await driver.run("/attempts")).text
    assert "+two" in (await driver.run("/attempts 2")).text
    subprocess.run(["git", "apply", result.check.attempts[0].patch], cwd=workspace, check=True)
    assert files(workspace) == {"answer": ORIGINAL["answer"].replace("wrong", "one"), "a b": "new"}


async def test_an_attempt_that_did_the_work_and_then_met_a_limit_is_kept(start, server, workspace):
    driver = await start(attempts=2, max_turns=1)
    server.script(bash("echo right > answer"))
    assert (await driver.run("Fix it.")).outcome == "done" and files(workspace)["answer"] == "right\n"


async def test_a_users_edit_to_the_same_lines_wins_and_is_named(start, server, workspace):
    driver = await start(attempts=2)
    server.script(
        bash("echo one > answer"), lambda seen: put(workspace / "answer", "mine") and "Done.", "No."
    )
    result = await driver.run("Fix it.")
    assert files(workspace)["answer"] == "mine" and "apart from answer" in result.error


def test_after_a_kill_the_resumed_run_still_goes_back_to_the_start(start, cli, server, workspace):
    flags = ["--auto-approve", "--until", CHECK, "--until-rounds=1", "--attempts=2", "--output-format=json"]
    server.script("No.", bash("echo half > answer; rm gone"), bash("kill -9 $PPID"))
    assert cli("-p", "Fix it.", *flags).returncode == -9
    server.script("No.", "No.")
    done = cli("-p", "--continue", "Go on.", *flags)
    assert "cut short" in done.stderr and (done.returncode, files(workspace)) == (1, ORIGINAL)
    assert len(json.loads(done.stdout)["check"]["attempts"]) == 2


async def test_bad_values_and_a_missing_check_are_named(start):
    for value in (0, "-1", "1.5", "101", "1,cheap,dear"):
        with pytest.raises(ConfigError, match="from 1 to 100"):
            await start(attempts=value)
    result = await (await start(attempts=2, until="")).run("Fix it.")
    assert result.exit_code == 2 and "--until" in result.error


@needs("git")
@pytest.mark.parametrize("user_commits", [False, True])
async def test_a_failed_attempts_commits_go_unless_the_user_built_on_them(
    start, server, workspace, user_commits
):
    def git(line):
        return subprocess.run(
            line, shell=True, cwd=workspace, capture_output=True, text=True, check=True
        ).stdout

    def stop(seen):
        git("git commit --allow-empty -m mine" if user_commits else "true")
        return "Done."

    git("git init; git add answer; git commit -m first; git add gone")
    before = git(look := "git log --all --decorate --format=%s%d; git status --short --branch")
    driver = await start(attempts=2)
    commit = "echo one > answer; git commit -am one; git checkout -b topic; git tag v1; git rm gone"
    server.script(bash(commit), bash("git commit -m two"), stop, "No.")
    result = await driver.run("Fix it.")
    assert files(workspace).items() >= ORIGINAL.items()
    if user_commits:
        assert "mine (HEAD -> topic)" in git(look) and "git's history" in result.error
    else:
        assert git(look) == before


async def test_a_small_model_that_works_in_steps_gets_rounds_and_fresh_samples(start, server, workspace):
    driver = await start(attempts=2, until_rounds=2, profile="lean", api_format="ollama")
    answer = json.dumps({"step": "answer", "text": "It is right."})
    wrong, right = (
        json.dumps({"step": "run", "command": f"echo {word} > answer"}) for word in ("no", "right")
    )
    server.script(answer, wrong, answer, right, answer)
    assert (await driver.run("Look at it.")).check.status == "passed"
    assert "FAILED: wrong" in server.requests[1].last and "An earlier attempt" in server.requests[3].text
    assert [request.body["options"]["temperature"] for request in server.requests] == [0, 0, 0, 0.7, 0.7]


async def test_a_save_during_a_command_that_cannot_have_made_it_is_kept(start, server, workspace):
    driver = await start(attempts=2)
    driver.host.bus.subscribe(lambda e: isinstance(e, ToolOutput) and put(workspace / "gone", "mine"))
    server.script(bash("echo one > answer; echo now; sleep 0.3"), "Done.", "No.")
    await driver.run("Fix it.")
    assert files(workspace) == ORIGINAL | {"gone": "mine"}


async def test_a_save_during_any_other_command_is_named_and_has_a_copy(start, server, workspace):
    driver = await start(attempts=2)
    saves = {"gone": "mine", "art/logo.png": "\0mine"}
    driver.host.bus.subscribe(
        lambda e: (
            isinstance(e, ToolOutput) and "now" in e.text and [put(workspace / n, saves[n]) for n in saves]
        )
    )
    server.script(bash("sed -i s/wrong/one/ answer; echo now; sleep 0.3"), "Done.", "No.")
    await driver.run("Fix it.")
    notice = next(text for text in driver.notices if "answer, art/logo.png, gone" in text)
    assert files(Path(notice.partition("it is in ")[2])).items() >= saves.items()
    assert files(workspace) == ORIGINAL


@pytest.mark.parametrize("steps", [["mv big copy"], ["cp big copy", "rm big"], ["mv ../big copy"]])
async def test_the_only_copy_of_a_file_past_the_journals_limits_stays(start, server, workspace, steps):
    for folder in (workspace, workspace.parent):
        os.utime(put(folder / "big", data := "x" * 1_200_000), (1, 1))
    driver = await start(attempts=2, journal_megabytes=1)
    server.script(*map(bash, steps), "Done.", "No.")
    assert "copy. `weebill attempts`" in (await driver.run("Fix it.")).error
    assert files(workspace)["copy"] == data


@needs("git")
async def test_the_users_index_and_stash_come_back_and_no_merge_is_left_open(start, server, workspace):
    def git(line):
        return subprocess.run(line, shell=True, cwd=workspace, capture_output=True, text=True).stdout

    git("git init -b main; git add .; git commit -m first; git checkout -b topic; echo t > gone")
    git("git commit -am t; git checkout main; echo m > gone; git commit -am m; echo s > gone; git stash")
    git("echo staged > answer; git add answer; echo unstaged >> answer")
    before = git(look := "git log --all --decorate --oneline; git status; git stash list; git diff --cached")
    driver = await start(attempts=2)
    first = ["git stash", "git stash pop", "git commit -am one", "git reset --hard HEAD~"]
    server.script(*map(bash, first), "Done.", bash("git stash; git branch new; git merge topic"), "Done.")
    assert "as they were. " in (await driver.run("Fix it.")).error and git(look) == before
    assert any("Taken back in git: new at " in text for text in driver.notices)


async def test_work_that_was_built_on_an_interrupted_attempt_is_not_taken_back(start, server, workspace):
    first = await start()
    server.script("No.")
    await first.run("Fix it.")
    session = first.agent.session
    session.set("until", session.state["until"] | {"attempt_since": 1.0})  # As a kill leaves it.
    server.script(bash("echo better > answer"), "Done.", "No.", "No.")
    for more in ({}, {"attempts": 2}):
        await first.host.runner.close()
        await (first := await start(resume=session.id, **more)).run("Go on.")
    assert files(workspace)["answer"] == "better\n"
