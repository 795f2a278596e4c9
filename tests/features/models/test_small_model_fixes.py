"""A model that works in steps, asked to make a failing test pass."""

import json

import pytest

from tests.features.models.test_small_models import (
    ADD,
    CALC,
    DONE,
    FIXED,
    WRITE,
    block,
    is_cached,
    kinds,
    step,
)
from weebill.features.models.small_models.goal import MAX_LOOKS

TEST = "sh test.sh"
ASKED = f"`{TEST}` fails. Fix add in calc.py."


def version(operator):
    return block(ADD.replace("+", operator))


@pytest.fixture
def start(make_host, workspace):
    (workspace / "calc.py").write_text(CALC)
    (workspace / "test.sh").write_text(
        "grep -q 'a + b' calc.py || { grep return calc.py | head -1; exit 1; }\n"
    )
    return lambda **settings: make_host("ollama", **{"profile": "lean", "auto_approve": True, **settings})


async def test_the_test_runs_before_and_after_and_two_requests_are_enough(start, server, workspace):
    server.script(block(ADD), DONE)
    driver = await start()
    assert (await driver.run(ASKED)).outcome == "done"
    assert [(r.name, r.status) for r in driver.results] == [
        ("Bash", "error"),
        ("Write", "ok"),
        ("Bash", "ok"),
    ]
    first, second = server.requests
    assert (
        f"`{TEST}`, which failed" in first.last and "grep -q" not in first.text and is_cached([first, second])
    )
    assert (workspace / "calc.py").read_text() == FIXED and f"Last check: `{TEST}` passed." in driver.notices


async def test_a_failed_fix_is_sampled_again_from_the_start_and_never_written_twice(start, server, workspace):
    helper = block(f"def helper():\n    pass\n\n{ADD.replace('+', '*')}")
    server.script(helper, version("-"), helper, block(ADD), DONE)
    driver = await start()
    assert (await driver.run(ASKED)).outcome == "done"
    assert (workspace / "calc.py").read_text() == FIXED
    assert [r.name for r in driver.results].count("Write") == 2
    assert not any("a * b" in seen.text for seen in server.requests)
    assert [seen.body["options"]["temperature"] for seen in server.requests] == [0, 0.8, 1, 1, 0]
    assert is_cached(server.requests)


@pytest.mark.parametrize("operators", ["*/%&|", "-----"])
async def test_a_model_that_finds_no_fix_cannot_claim_one(start, server, workspace, operators):
    server.script(*map(version, operators))
    result = await (await start()).run(ASKED)
    assert (result.outcome, result.exit_code) == ("check_failed", 1) and "still fails" in result.error
    assert ("holds its last try" in result.error) == ((workspace / "calc.py").read_text() != CALC)


async def test_while_it_fails_the_model_can_neither_answer_nor_change_the_test(start, server, workspace):
    (workspace / "test_calc.py").write_text("assert False\n")
    server.script(step("write", file="test_calc.py"), WRITE, WRITE, block(FIXED), DONE)
    await (await start()).run(f"Make `{TEST}` pass.")
    assert ["answer" in kinds(server.requests[at]) for at in (0, 1, -1)] == [False, False, True]
    assert (workspace / "test_calc.py").read_text() == "assert False\n" and "is a test" in server.requests[
        1
    ].last
    assert (workspace / "calc.py").read_text() == FIXED


async def test_a_change_that_fixes_some_tests_or_another_file_is_built_on(start, server, workspace):
    (workspace / "test.sh").write_text(
        "n=$(cat calc.py name.txt | grep -c -e 'a - b' -e sqrt -e old); echo $n failed; [ $n = 0 ]\n"
    )
    (workspace / "name.txt").write_text("old\n")
    root = block("def root(a):\n    return a**0.5\n")
    server.script(WRITE, block(ADD), WRITE, root, step("write", file="name.txt"), block("new\n"), DONE)
    result = await (await start()).run(f"`{TEST}` fails. Fix add and root in calc.py, and name.txt.")
    assert result.outcome == "done"
    assert (workspace / "calc.py").read_text() == FIXED.replace("math.sqrt(a)", "a**0.5")
    assert is_cached(server.requests)


@pytest.mark.parametrize(
    ("asked", "settings"),
    [
        (f"Why does `{TEST}` fail?", {}),
        (f"Fix add in calc.py, but don't run `{TEST}`.", {}),
        (f"Fix add in calc.py. Do not run `{TEST}`.", {}),
        (f"Fix what `{TEST} && touch made` shows.", {}),
        ("Fix `test.sh`.", {}),
        (f"Fix add in calc.py. Avoid running `{TEST}`.", {}),
        (f"Fix add in calc.py, and do not use `{TEST}`.", {}),
        (ASKED, {"mode": "plan"}),
        (ASKED, {"auto_approve": False}),
        (ASKED, {"permissions": {"deny": ["Bash(sh *)"]}}),
    ],
)
async def test_it_runs_no_test_that_was_not_meant_or_allowed(start, server, asked, settings):
    server.script(DONE)
    driver = await start(**settings)
    assert (await driver.run(asked)).outcome == "done" and not driver.results


async def test_a_refused_change_is_not_pressed(start, server, workspace):
    server.script(block(ADD), DONE)
    driver = await start(auto_approve=False, permissions={"allow": [f"Bash({TEST})"]}, answers=["n"])
    await driver.run(ASKED)
    assert len(driver.questions) == 1 and (workspace / "calc.py").read_text() == CALC


async def test_with_a_check_each_round_is_a_new_sample(start, server, workspace):
    server.script(version("*"), DONE, block(ADD), DONE)
    result = await (await start(until=TEST)).run("Fix add in calc.py.")
    assert (result.check.status, result.check.rounds) == ("passed", 2)
    assert "a * b" not in json.dumps(server.requests[2].body) and (workspace / "calc.py").read_text() == FIXED


async def test_a_file_that_has_come_to_pass_is_not_written_again(start, server, workspace):
    server.script(block(ADD), WRITE, DONE)
    await (await start()).run(ASKED)
    assert "write" not in kinds(server.requests[-1]) and (workspace / "calc.py").read_text() == FIXED


async def test_the_same_request_starts_afresh_after_clear(start, server, workspace):
    server.script(*map(version, "-----"), block(ADD), DONE)
    driver = await start()
    await driver.run(ASKED)
    await driver.run("/clear")
    assert (await driver.run(ASKED)).outcome == "done" and (workspace / "calc.py").read_text() == FIXED


@pytest.mark.slow
async def test_a_model_that_only_looks_around_is_stopped(start, server):
    server.script(*(step("read", file=f"gone{n}.py") for n in range(MAX_LOOKS)))
    assert (await (await start()).run(f"Make `{TEST}` pass.")).outcome == "check_failed"


@pytest.mark.slow
async def test_breaking_and_mending_a_test_is_no_progress(start, server, workspace):
    (workspace / "test.sh").write_text("echo $((2 + $(cat n) % 2)) failed; exit 1\n")
    (workspace / "n").write_text("1")
    server.script(*(step("run", command=f"echo {n} > n") for n in range(2, 8)))
    assert (await (await start()).run(f"Make `{TEST}` pass.")).outcome == "check_failed"


@pytest.mark.parametrize("script", ["no-such-runner", "echo handles 404 errors; echo 1 passed"])
async def test_a_test_that_cannot_start_or_that_passes_does_not_fail_the_turn(
    start, server, workspace, script
):
    (workspace / "test.sh").write_text(script)
    server.script(WRITE, block(ADD), DONE)
    assert (await (await start()).run(ASKED)).outcome == "done"
    assert (workspace / "calc.py").read_text() == FIXED


@pytest.mark.slow
async def test_the_script_of_the_test_stays_and_odd_paths_are_only_errors(start, server, workspace):
    script = (workspace / "test.sh").read_text()
    odd = [each for path in ("a\0.py", "\ud800.py") for each in (step("write", file=path), block(ADD))]
    server.script(step("write", file="test.sh"), *odd, WRITE, WRITE, block(FIXED), DONE)
    assert (await (await start()).run(f"Make `{TEST}` pass.")).outcome == "done"
    assert (workspace / "test.sh").read_text() == script


async def test_a_server_that_ignores_the_schema_cannot_claim_a_fix(start, server):
    server.script("It is correct.", "It is correct.")
    assert (await (await start()).run(f"Make `{TEST}` pass.")).exit_code == 1


async def test_a_check_after_each_edit_is_not_taken_for_the_goal(start, server):
    server.script(block(ADD), DONE)
    result = await (await start(until=TEST, check_command="true")).run("Fix add in calc.py.")
    assert (result.outcome, len(server.requests)) == ("done", 2)


@pytest.mark.slow
async def test_each_attempt_has_its_own_tries(start, server, workspace):
    server.script(*map(version, "-----"), block(ADD), DONE)
    result = await (await start(until=TEST, until_rounds=1, attempts=2)).run("Fix add in calc.py.")
    assert result.outcome == "done" and (workspace / "calc.py").read_text() == FIXED


async def test_a_file_that_is_read_with_consent_loses_nothing(start, server, workspace):
    server.script(step("read", file="calc.py"), WRITE, block(ADD), DONE)
    await (await start(permissions={"ask": ["Read(secret)"]})).run("Have add in calc.py add.")
    assert (workspace / "calc.py").read_text() == FIXED


async def test_an_edit_between_samples_stays(start, server, workspace):
    (workspace / "test.sh").write_text(
        "grep -q 'a [*] b' calc.py && echo 'MINE = 1' >> calc.py; grep -q 'a + b' calc.py\n"
    )
    server.script(version("*"), block(ADD), DONE)
    await (await start()).run(ASKED)
    assert (workspace / "calc.py").read_text() == FIXED + "MINE = 1\n"
