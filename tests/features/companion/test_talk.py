import asyncio
import threading

import pytest

from tests.harness import until
from tests.modelserver import Reply, call
from weebill.features.companion.companion import PAUSE, is_addressed_to


def bubble(driver):
    return driver.host.status.companion().bubble


@pytest.mark.parametrize(
    ("api_format", "settings", "model"),
    [("anthropic", {}, "haiku"), ("chat", {}, "test-model"), ("chat", {"buddy_model": "tiny"}, "tiny")],
)
async def test_the_model_names_it_for_good(make_host, server, api_format, settings, model):
    server.script("**Name:** Mabel\n**Personality:** Naps \x1b[2Jon keyboards.")
    card = await (await make_host(api_format, **settings)).run("/buddy")
    assert (card.data["name"], card.data["personality"]) == ("Mabel", "Naps on keyboards.")
    assert "Mabel" in (await (await make_host(api_format)).run("/buddy")).text
    assert [model in request.model for request in server.requests] == [True]


@pytest.mark.parametrize("reply", [Reply(status=401), "I would rather not.", "Name: {x}\nPersonality: Odd."])
async def test_a_table_names_it_when_the_model_does_not(make_host, server, reply):
    server.script(reply)
    assert (await (await make_host()).run("/buddy")).data["name"] == "Yuzu"


async def test_a_gateway_without_haiku_speaks_through_the_main_model(make_host, server, nest):
    nest.put()
    server.models = ["other"]
    server.script("Squeak.")
    assert "Squeak." in (await (await make_host(front="plain", model="other")).run("Pip, hello")).text


async def test_it_answers_to_its_name_and_remembers_twenty_turns(make_host, server, nest):
    nest.put(talk=[[f"said {n}.", f"answered {n}."] for n in range(20)])
    server.script("Splendid.", "Still splendid.", "Installed.")
    assert "Splendid." in (await (await make_host(front="plain")).run("Pip, how are you?")).text
    driver = await make_host(front="plain")
    await driver.run("hey pip, and now?")
    talk = server.requests[1]
    assert "Splendid." in talk.text and "said 1." in talk.text and "said 0." not in talk.text
    assert "Cheerful." in talk.system and "Wisdom 76" in talk.system and not talk.tools
    await driver.run("pip install requests")
    assert "plendid" not in server.requests[2].text and "Companion" in server.requests[2].tools


def test_only_what_is_meant_for_it_is_taken():
    for text in ("Pip", "pip?", "Pip: hello", "Pip how are you", "Hi Pip!", "how are you, Pip?"):
        assert is_addressed_to("Pip", text), text
    for text in ("pip install x", "pip: command not found", "Pipe it to less", "use uv, not pip",
                 "pip.conf is bad", "pip is broken", "Pip,\nand a pasted log",
                 "why does pip fail?"):  # fmt: skip
        assert not is_addressed_to("Pip", text), text


async def test_with_no_model_talk_says_why(make_host, nest):
    nest.put()
    result = await (await make_host(front="plain", offline=True, buddy_model="haiku")).run("Pip, hello")
    assert "Mm." in result.text and "offline" in result.text and not nest.pet.get("talk")


async def test_a_comment_is_counted_limited_and_kept_out_of_the_conversation(make_host, server, nest):
    nest.put()
    driver = await make_host(front="web")
    server.script("It is a loop.", "Round and round!", "Yes.")
    await driver.run("What is this?")
    assert await until(lambda: bubble(driver)) == "Round and round!"
    assert "It is a loop." in server.requests[1].text and "haiku" in (await driver.run("/cost")).text
    await driver.run("Sure?")
    await asyncio.sleep(2 * PAUSE)
    first, _, second = server.requests
    assert second.extends(first) and "Round" not in second.text


async def test_a_slow_comment_gives_way_to_the_next_turn_and_a_failed_one_to_the_table(
    make_host, server, nest
):
    nest.put()
    driver = await make_host(front="web", buddy={"quiet_seconds": 0})
    server.script(
        "One.", Reply("Never finished, this", hold=(hold := threading.Event())), "Two.", Reply(status=401)
    )
    await driver.run("First")
    await until(lambda: len(server.requests) == 2)
    assert (await driver.run("Second")).text == "Two."
    hold.set()
    assert "Never" not in await until(lambda: bubble(driver)) and not driver.notices


async def test_no_comment_when_headless_or_muted(make_host, server, nest):
    nest.put()
    server.respond = lambda seen: "Done."
    assert (await (await make_host(front="headless")).run("Pip, hello")).text == "Done."
    muted = await make_host(front="web")
    await muted.run("/buddy mute")
    await muted.run("Go")
    await asyncio.sleep(2 * PAUSE)
    assert [bool(request.tools) for request in server.requests] == [True, True]
    assert muted.host.ui.panels["companion"](80) == []


@pytest.mark.parametrize(
    ("command", "mood"),
    [("false", "grumpy"), ("./test", "happy"), ("echo pytest", None), ("test -d .", None)],
)
async def test_real_commands_move_its_mood(make_host, server, nest, workspace, command, mood):
    nest.put()
    (workspace / "test").write_text("#!/bin/sh\n")
    (workspace / "test").chmod(0o755)
    driver = await make_host(auto_approve=True)
    server.script(call("Bash", command=command), "Done.")
    await driver.run("Run it")
    await driver.host.runner.close()
    data = (await (await make_host(None)).run("/buddy mood")).data
    assert (data["mood"] if data["moods"][data["mood"]] > 55 else None) == mood


async def test_hatching_leaves_a_running_sessions_prefix_alone(make_host, server):
    driver = await make_host()
    server.script("One.", "Name: Mabel\nPersonality: Calm.", "Two.", "Three.")
    await driver.run("First")
    assert "next session" in (await driver.run("/buddy")).text
    for text in ("Second", "/clear", "Third"):
        await driver.run(text)
    first, _, second, third = server.requests
    assert second.extends(first) and "Companion" in third.tools and "Mabel" in third.system
