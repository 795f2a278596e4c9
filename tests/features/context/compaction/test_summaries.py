import asyncio
import json
import random
import shutil
import threading
import time
from pathlib import Path

import pytest

from tests.features.context.compaction.working import (
    RULE,
    SOUND,
    asks_for_summary,
    compactions,
    only_overflows,
    summaries,
    work,
)
from tests.harness import APIS, until
from tests.modelserver import Reply, Usage, call
from weebill.core import events
from weebill.core.entries import ReplacementEntry
from weebill.core.messages import Message, note
from weebill.core.policy import Narrowing
from weebill.host.status import ContextUsage

SAMPLES = Path(__file__).parents[3] / "samples"


async def test_500_steps_in_16k_with_a_nonsense_summariser(start, server):
    server.window, server.keep = 16_384, 2
    work(server, 500, size=1000, summary="Purple monkey dishwasher.")
    driver = await start()
    prompt = f"Go through all the records.\n{RULE}"
    result = await driver.run(prompt)
    assert (result.outcome, result.text, result.steps) == ("done", "Finished.", 501)
    assert f'<user status="open">\n{prompt}\n</user>' in server.requests[-1].text
    assert "end-499" in server.requests[-1].text and "start-0 " not in server.requests[-1].text
    assert 5 <= len(compactions(driver)) <= 30


@pytest.mark.parametrize(
    ("api_format", "dialect"),
    [
        *((api_format, None) for api_format in APIS),
        ("chat", "deepseek"),
        ("chat", "gemini"),
        ("chat", "openrouter"),
    ],
)
async def test_thinking_models_go_on_after_a_compaction_and_a_resume(start, server, api_format, dialect):
    server.dialect = dialect
    work(server, 14, size=2000, thinking="Let me see.")
    driver = await start(api_format, compact_at=7000)
    assert (await driver.run(RULE)).text == "Finished."
    after = server.requests[server.requests.index(summaries(server)[0]) + 1]
    kept = [message for message in after.messages if message.calls]
    assert kept and "parser.py holds the bug" in after.text
    if api_format == "anthropic" or dialect == "deepseek":
        assert {message.thinking for message in kept} == {"Let me see." if dialect else ""}
    await driver.host.runner.close()
    assert (await (await start(api_format, resume="1")).run("And now?")).text == "Finished."
    assert server.requests[-1].extends(server.requests[-2])


async def test_compact_command(start, server):
    work(server, 6)
    driver, triggers = await start(), []

    async def before(agent, trigger):
        triggers.append((trigger, len(summaries(server))))

    driver.host.hooks.before_compact.add(before)
    assert "nothing to compact" in (await driver.run("/compact")).text
    await driver.run("Do X.")
    used = driver.host.status.context().used
    assert (await driver.run("/compact the {parser}")).outcome == "done"
    last, asked = server.requests[-2:]  # A finished turn is not continued.
    assert asked.extends(last) and asked.body["tool_choice"] == {"type": "none"}
    assert "focus on: the {parser}" in asked.last
    assert triggers == [("manual", 0)]
    assert [event.data for event in compactions(driver)] == [{"trigger": "manual", "pre_tokens": used}]
    assert driver.host.status.context().used < used
    assert sum(isinstance(entry, ReplacementEntry) for entry in driver.agent.session.history()) == 1
    await driver.run("Do Y.")
    text = server.requests[-1].text
    assert driver.agent.session.log.path in text and "Today is" in text
    assert "start-0" not in text and "start-0" in Path(driver.agent.session.log.path).read_text()


async def test_finished_requests_are_marked_and_the_live_one_and_todos_stay(start, server):
    driver = await start(compact_at=6000, answers=["2"])
    server.script("X is done.")
    await driver.run("Do X.")
    todos = [{"content": "Write the lexer", "status": "in_progress"}]
    server.script(call("TodoWrite", todos=todos), call("AskUser", question="Which?", options=["A", "Tabs"]))
    work(server, 30, summary="ok")
    live = f"Do Y. {'Be careful. ' * 300}{RULE}"
    await driver.run(live)
    text = server.requests[-1].text
    assert len(compactions(driver)) > 1
    assert '<user status="done">\nDo X.\n' in text and f'<user status="open">\n{live}\n' in text
    assert "[in_progress] Write the lexer" in text and "The user answered: Tabs" in text


async def test_an_interrupted_request_stays_open(start, server):
    driver = await start(compact_at=5000)
    server.script(Reply("Let me start on that", hold=(hold := threading.Event())))
    turn = asyncio.create_task(driver.run(RULE))
    await until(lambda: driver.of(events.TextDelta))
    driver.host.runner.interrupt()
    await turn
    hold.set()
    work(server, 15)
    await driver.run("go on")
    assert f'<user status="open">\n{RULE}' in server.requests[-1].text


async def test_words_are_bounded_over_many_compactions_and_resumes(start, server):
    server.window, server.keep = 8192, 2
    work(server, 0)
    for run in range(3):
        driver = await start(resume="1" if run else None)
        for n in range(20):
            words = RULE if run == n == 0 else f"Request {run}-{n}. " + "Please do it well. " * 70
            assert (await driver.run(words)).outcome == "done"
        assert compactions(driver)
        await driver.host.runner.close()
    text = server.requests[-1].text
    assert text.count(RULE) == 1 and "Request 2-18." in text and "Request 1-5." not in text
    assert "more are only in the transcript" in text


async def test_a_sound_summary_outlives_a_useless_one(start, server):
    driver = await start()
    for summary in (SOUND, "Sure!", "Sure!"):
        work(server, 4, summary=summary)
        await driver.run("More.")
        await driver.run("/compact")
    await driver.run("Where were we?")
    text = server.requests[-1].text
    assert text.count("parser.py holds the bug") == 1 and "Latest steps:\n- " in text


@pytest.mark.parametrize(
    "failure",
    [Reply(quota=True), Reply(status=400, error="No."), call("Fetch", n=1, size=1), "blah " * 9000],
    ids=["quota", "refused", "call", "endless"],
)
async def test_a_failing_summariser(start, server, failure):
    server.window = 8192
    work(server, 25, summary=failure)
    driver = await start()
    assert (await driver.run(RULE)).text == "Finished."
    assert RULE in server.requests[-1].text and len(driver.results) == 25
    assert isinstance(failure, str) or any("wrote no summary" in text for text in driver.notices)


@pytest.mark.parametrize("seed", range(4))
async def test_any_mix_of_steps_stays_valid_and_keeps_the_live_request(start, server, seed):
    dice, api_format = random.Random(seed), APIS[seed % 4]
    server.window = dice.choice([8192, 12_000])

    def respond(seen):
        if asks_for_summary(seen):
            return dice.choice([SOUND, "No.", Reply(status=400, error="No."), "語" * 4000])
        assert prompt in seen.text and RULE in seen.text
        sizes = dice.choices([0, 300, 3000, 40_000], [3, 6, 3, 1], k=dice.randrange(4))
        calls = [
            call("Fetch", n=n, size=size, pad="é" * dice.choice([0, 0, 2000])) for n, size in enumerate(sizes)
        ]
        return Reply("So. " * dice.choice([1, 1, 500]), "Hm. " * dice.choice([1, 1, 400]), calls, chunk=9000)

    server.respond = respond
    driver = await start(api_format, context_window=server.window)
    for turn in range(12):
        prompt = f"Task {turn}. " + "ü word " * dice.choice([1, 30, 600]) + "." if turn else RULE
        result = await driver.run(prompt)
        assert result.outcome == "done", result.error
        if dice.random() < 0.2:
            await driver.run("/compact")
    assert compactions(driver)
    only_overflows(server)


async def test_a_child_is_compacted_on_its_own(start, server):
    server.window = 8192
    work(server, 25)
    driver = await start()
    child = driver.agent.spawn("worker", Narrowing())
    assert (await child.run(RULE)).text == "Finished."
    assert {event.agent for event in compactions(driver)} == {child.id}
    assert RULE in server.requests[-1].text and not driver.agent.session.messages


async def test_interrupting_changes_nothing_and_a_note_added_meanwhile_is_kept(start, server):
    work(server, 3)
    driver = await start()
    await driver.run("Do X.")
    before = list(driver.agent.session.messages)
    for count in (1, 2):
        server.script(Reply(SOUND, hold=(hold := threading.Event())))
        compacting = asyncio.create_task(driver.run("/compact"))
        await until(lambda count=count: len(summaries(server)) == count)
        assert driver.agent.session.messages == before
        if count == 1:
            driver.host.runner.interrupt()
            assert (await compacting).outcome == "interrupted"
        else:
            driver.agent.add(Message("user", [note("job", "The build ended.")]))
        hold.set()
        await compacting
    await driver.run("Well?")
    assert "The build ended." in server.requests[-1].text and len(compactions(driver)) == 1


async def test_the_estimate_follows_the_server_unless_it_reports_nonsense(start, server):
    driver = await start(compact_at=0, context_window=200_000, max_tokens=10_000)
    server.script(Reply("Hi.", usage=Usage(100, 50, cache_read=30_000)))
    await driver.run("Hello.")
    assert driver.host.status.context() == ContextUsage(30_150, int(190_000 * 0.92))
    await driver.run("/clear")
    server.script(Reply("Hi.", usage=Usage(5, 1)))
    await driver.run("word " * 8000)
    assert 0.9 < driver.host.status.context().used / server.requests[-1].tokens < 1.1


async def test_stats(start, server):
    work(server, 4, size=8000)
    driver = await start()
    assert "Nothing has been sent" in (await driver.run("/stats")).text
    await driver.run("Go.")
    result = await driver.run("/stats")
    assert next(iter(result.data["parts"])) == "Fetch results" and "System prompt" in result.text
    assert sum(result.data["parts"].values()) == pytest.approx(server.requests[-1].tokens, rel=0.02)
    assert result.data["limit"] == 100_000


@pytest.mark.parametrize("api_format", APIS)
async def test_each_request_extends_the_last_across_modes_dates_and_a_resume(
    start, server, monkeypatch, api_format
):
    server.respond = lambda seen: Reply(
        "Done." if seen.results else "", "Hm.", [] if seen.results else [call("Fetch", n=1, size=20)]
    )
    dates = []
    try:
        for zone, resume in (("WEST+12", None), ("EAST-14", "1")):
            driver = await start(api_format, resume=resume, answers=[])
            await driver.run("Before.")
            monkeypatch.setenv("TZ", zone)
            time.tzset()
            dates.append(time.strftime("%Y-%m-%d"))
            for mode in ("plan", "accept-edits"):
                driver.host.set_mode(mode)
                await driver.run("After.")
            await driver.host.runner.close()
    finally:
        monkeypatch.undo()
        time.tzset()
    assert len(server.requests) == 12
    assert all(
        later.extends(earlier) for earlier, later in zip(server.requests, server.requests[1:], strict=False)
    )
    text = server.requests[-1].text
    assert dates[0] != dates[1] and all(date in text for date in dates)
    assert text.count("Plan mode is on") == text.count("Plan mode is off") == 2


async def test_a_kept_sample_of_a_compacted_session_compacts_again(start, server, workspace):
    shutil.copy(SAMPLES / "compacted-v1.jsonl", workspace / "old.jsonl")
    work(server, 3)
    driver = await start()
    for line in ("/load old.jsonl", "More.", "/compact", "Next."):
        assert (await driver.run(line)).outcome == "done"
    text = server.requests[-1].text
    assert '<user status="done">\nUse tabs in every file.\n' in text and "[pending] Write the docs" in text


def test_headless_reports_the_boundary(cli, server, workspace):
    (workspace / "a.txt").write_text("line\n" * 400)
    server.script(Reply(calls=[call("Read", file_path="a.txt")], usage=Usage(120_000, 10)), SOUND, "Read it.")
    done = cli("-p", "Read a.txt", "--output-format", "stream-json")
    records = [json.loads(line) for line in done.stdout.splitlines()]
    (boundary,) = [record for record in records if record.get("subtype") == "compact_boundary"]
    assert boundary["compact_metadata"]["trigger"] == "auto" and records[-1]["result"] == "Read it."
