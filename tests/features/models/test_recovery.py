"""A refusal that is not understood: its cause is found by trial, or the session is left alone."""

import base64
import random
import re
from pathlib import Path

import pytest

from tests.harness import APIS
from tests.modelserver import Reply, call
from tests.modelserver.client import png
from weebill.core import events
from weebill.core.entries import ReplacementEntry
from weebill.core.messages import Image, Message, Text, user
from weebill.core.policy import Narrowing

NO = Reply(status=400, error="Computer says no.")
every_api = pytest.mark.parametrize("api_format", APIS)


@pytest.fixture
def start(make_host):
    def setup(host):
        @host.tool(read_only=True)
        async def Page(name: str) -> str:
            """Fetches a page."""
            return f"The page says {name.upper()}."

    return lambda api_format="anthropic", **settings: make_host(
        api_format, setup=setup, profile="full", **settings
    )


def refuse(server, refused):
    server.respond = lambda seen: NO if refused(seen) else Reply("Fine.", "Hm.")


def fetch(*names):
    return Reply(thinking="Hm.", calls=[call("Page", name=name) for name in names])


def saved(text):
    return [Path(path).read_bytes() for path in re.findall(r"/\S+/aside-\w+\.\w+", text)]


def rewrites(agent):
    return [entry for entry in agent.session.history() if isinstance(entry, ReplacementEntry)]


def with_images(*widths):
    images = [Image("image/png", base64.b64encode(png(width)).decode()) for width in widths]
    return Message("user", [Text("Look."), *images])


def widths(seen):
    return [image.width for message in seen.messages for image in message.images]


@every_api
@pytest.mark.parametrize("child", [False, True])
async def test_only_the_refused_result_is_set_aside(start, server, api_format, child):
    server.script(fetch("alpha"), fetch("a longer name", "bad", "gamma"))
    refuse(server, lambda seen: "BAD" in seen.text)
    driver = await start(api_format)
    agent = driver.agent.spawn("worker", Narrowing()) if child else driver.agent
    assert (await agent.run("Go.")).text == "Fine." and len(server.requests) <= 16
    assert "Computer says no" in driver.notices[-1] and "a result of Page" in driver.notices[-1]
    assert saved(driver.notices[-1]) == [b"The page says BAD."]
    assert [event.text for event in driver.of(events.TextDelta)] == ["Fine."]
    assert any("BAD" in str(entry) for entry in agent.session.history())
    if not child:
        await driver.host.runner.close()
        agent = (await start(api_format, resume="1")).agent
    count = len(server.requests)
    assert (await agent.run("More.")).text == "Fine." and len(server.requests) == count + 1
    text = server.requests[-1].text
    assert all(word in text for word in ("Go.", "ALPHA", "A LONGER NAME", "GAMMA", '"bad"'))
    assert saved(text) == [b"The page says BAD."]


@every_api
@pytest.mark.parametrize("word", ["secret", "Aside"], ids=["arguments", "reply"])
async def test_the_model_s_own_words_can_be_the_cause(start, server, api_format, word):
    server.script(Reply("Aside: a remark.", "Hm.", [call("Page", name="secret")]))
    refuse(server, lambda seen: word in seen.text)
    driver = await start(api_format)
    assert (await driver.run("Go.")).text == (await driver.run("More.")).text == "Fine."
    (file,) = saved(server.requests[-1].text)
    assert word.encode() in file and "SECRET" in server.requests[-1].text


@every_api
async def test_a_refused_prompt_ends_its_turn_but_not_the_session(start, server, api_format):
    refuse(server, lambda seen: "forbidden" in seen.text)
    driver = await start(api_format)
    assert "Computer says no" in (await driver.run("The first forbidden thing.")).error
    assert (await driver.run("Two.")).text == "Fine."
    error = (await driver.run("Another forbidden thing.")).error
    assert "in the prompt" in error and saved(error) == [b"Another forbidden thing."]
    assert (await driver.run("Four.")).text == "Fine." and "Two." in server.requests[-1].text


async def test_a_refused_order_of_messages_is_flattened_and_loses_nothing(start, server):
    def user_after_tool(seen):
        return "tool user" in " ".join(message["role"] for message in seen.body["messages"])

    driver = await start("chat")
    server.script(fetch("alpha"), lambda seen: driver.agent.inbox.append(user("Hurry.")) or fetch("beta"))
    refuse(server, user_after_tool)
    assert (await driver.run("Go.")).text == (await driver.run("More.")).text == "Fine."
    seen = server.requests[-1]
    assert "BETA" in seen.text and "Hurry." in seen.text and not saved(seen.text)
    assert [each.arguments for message in seen.messages for each in message.calls] == [{"name": "alpha"}]


@pytest.mark.parametrize("seed", range(4))
async def test_old_causes_in_a_long_history_are_found_within_the_bound(start, server, seed):
    names = [f"page{n:02}" for n in range(40)]
    bad = [name.upper() for name in random.Random(seed).sample(names, 1 + seed % 2)]
    server.script(*(fetch(*names[n : n + 4]) for n in range(0, 40, 4)), "Read.")
    driver = await start(APIS[seed])
    await driver.run("Go.")
    count = len(server.requests)
    refuse(server, lambda seen: any(name in seen.text for name in bad))
    assert (await driver.run("More.")).text == "Fine." and len(server.requests) - count <= 33
    await driver.run("Again.")
    assert {name.upper() for name in names if name.upper() not in server.requests[-1].text} == set(bad)


@every_api
@pytest.mark.parametrize("error", ["Computer says no.", "tools.3: bad schema for image", "Invalid signature"])
async def test_a_cause_outside_the_history_is_reported_and_changes_nothing(
    start, server, home, api_format, error
):
    server.script(fetch("alpha"), Reply("Read.", "Hm."))
    driver = await start(api_format)
    await driver.agent.run(with_images(3))
    before = list(driver.agent.session.messages)
    server.respond = Reply(status=400, error=error)
    assert error.rstrip(".") in (await driver.run("More.")).error and len(server.requests) <= 6
    assert driver.agent.session.messages == [*before, user("More.")] and not rewrites(driver.agent)
    assert not driver.notices and not list(home.rglob("aside-*"))


@pytest.mark.parametrize("then", ["Fine.", Reply(status=529)], ids=["passing fault", "outage"])
async def test_a_refusal_that_does_not_repeat_changes_nothing(start, server, then):
    server.script(fetch("alpha"), NO, then)
    driver = await start(retries=0)
    result = await driver.run("Go.")
    assert result.text == "Fine." if then == "Fine." else "Computer says no" in result.error
    assert len(server.requests) == 3 and not rewrites(driver.agent)


async def test_a_fault_that_passes_during_the_search_changes_nothing(start, server):
    server.script(fetch("alpha"), NO, NO)
    server.respond = "Fine."
    driver = await start()
    assert (await driver.run("Go.")).text == "Fine." and not rewrites(driver.agent)


async def test_one_bad_image_among_several(start, server):
    refuse(server, lambda seen: 5 in widths(seen))
    driver = await start()
    await driver.agent.run(with_images(*range(1, 9)))
    await driver.run("More.")
    assert widths(server.requests[-1]) == [1, 2, 3, 4, 6, 7, 8] and saved(driver.notices[-1]) == [png(5)]


async def test_a_limit_on_images_costs_the_older_ones(start, server):
    refuse(server, lambda seen: len(widths(seen)) > 3)
    driver = await start()
    for message in (with_images(1, 2, 3), with_images(4), "More."):
        assert (await driver.agent.run(message)).text == "Fine."
    assert widths(server.requests[-1]) == [4]


@every_api
async def test_an_overflow_in_unknown_words_is_compacted(start, server, api_format):
    server.respond = lambda seen: NO if seen.tokens > 14_000 else "Fine."
    driver = await start(api_format)
    for n in range(14):
        assert (await driver.run(f"Part {n}. " + "word " * 1200)).text == "Fine."
    assert {entry.reason for entry in rewrites(driver.agent)} == {"compaction"}


async def test_the_lean_profile_recovers_too(make_host, server):
    server.script("Noted.")
    driver = await make_host("chat", profile="lean")
    await driver.run("A forbidden thing.")
    refuse(server, lambda seen: "forbidden" in seen.text)
    assert (await driver.run("More.")).text == "Fine." and saved(driver.notices[-1]) == [
        b"A forbidden thing."
    ]
