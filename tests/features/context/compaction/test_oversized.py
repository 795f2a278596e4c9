"""Input that is too large by itself goes to a file, and the session goes on."""

import base64
import re
from pathlib import Path

import pytest

from tests.features.context.compaction.working import SOUND, asks_for_summary, compactions
from tests.harness import APIS
from tests.modelserver import Reply, call
from tests.modelserver.client import png
from weebill.core.messages import Image, Message, Text, note, user
from weebill.core.policy import Narrowing


def long_text(size):
    return "".join(f"line {n:07} of the paste\n" for n in range(size // 26)) + "What is wrong here?"


def files_named(text):
    return [Path(path) for path in re.findall(r"/\S+/aside-\w+\.\w+", text)]


@pytest.fixture(autouse=True)
def model(server):
    server.respond = lambda seen: SOUND if asks_for_summary(seen) else "Fine."
    yield
    assert all(re.search("long|exceed|maximum|Computer says no", why) for why in server.rejections)
    server.rejections.clear()


@pytest.mark.parametrize("api_format", APIS)
@pytest.mark.parametrize(("size", "window"), [(1_100_000, 200_000), (160_000, 32_768)])
async def test_a_huge_prompt_is_set_aside_for_good(start, server, api_format, size, window):
    server.window, prompt = window, long_text(size)
    driver = await start(api_format, model="test-model")
    await driver.run("Remember the teapot.")
    assert (await driver.run(prompt)).text == "Fine."
    seen = server.requests[-1]
    (file,) = files_named(seen.last)
    assert "line 0000000" in seen.last and "What is wrong here?" in seen.last and "teapot" in seen.text
    assert str(file) in driver.notices[-1] and not compactions(driver)
    assert (await driver.run("hello")).text == "Fine." and server.requests[-1].extends(seen)
    await driver.host.runner.close()

    driver = await start(api_format, model="test-model", resume="1")
    server.script(call("Read", file_path=str(file), offset=5001, limit=1))
    assert (await driver.run("Look further.")).text == "Fine."
    assert "line 0005000" in server.requests[-1].results[0] and file.read_text() == prompt
    assert prompt in [e.message.text for e in driver.agent.session.history() if hasattr(e, "message")]
    await driver.run("/compact")
    assert compactions(driver) and (await driver.run("More.")).text == "Fine."


@pytest.mark.parametrize("place", ["first prompt", "steering", "child", "attachment"])
@pytest.mark.parametrize("refusal", ["known window", "unknown window", "unknown wording", "413"])
async def test_wherever_it_comes_from_and_however_it_is_refused(start, server, place, refusal):
    text = long_text(160_000)
    if refusal == "413":
        too_large = Reply(status=413, body="<title>Request Entity Too Large</title>")
        server.respond = lambda seen: too_large if len(seen.raw) > 100_000 else "Fine."
    else:
        server.window = 32_768
        server.overflow = "Computer says no." if refusal == "unknown wording" else None
    driver = await start("chat", **({"context_window": 32_768} if refusal == "known window" else {}))
    agent = driver.agent.spawn("worker", Narrowing()) if place == "child" else driver.agent
    prompt = text
    if place == "steering":
        server.script(lambda seen: agent.inbox.append(user(text)) or call("Fetch", n=1, size=12))
        prompt = "Go."
    elif place == "attachment":
        prompt = Message("user", [Text("See this."), note("mention", text)])
    assert (await agent.run(prompt)).text == (await agent.run("hello")).text == "Fine."
    (file,) = files_named(server.requests[-1].text)
    assert text in file.read_text() and str(file) in driver.notices[-1]
    assert "What is wrong here?" in server.requests[-1].text
    assert refusal != "known window" or not server.rejections


async def test_a_window_that_is_only_assumed_does_not_cut_what_the_server_takes(start, server):
    prompt = long_text(700_000)
    server.script(call("Fetch", n=1, size=12))
    driver = await start("chat")
    assert (await driver.run(prompt)).text == "Fine."
    assert prompt in server.requests[0].text and prompt in server.requests[-1].text


async def test_of_too_many_images_as_many_as_fit_are_sent(start, server):
    server.window = 32_768
    images = [png(1000 + n, 1200) for n in range(30)]
    blocks = [Image("image/png", base64.b64encode(data).decode()) for data in images]
    driver = await start()
    assert (await driver.agent.run(Message("user", [Text("Compare."), *blocks]))).text == "Fine."
    seen = server.requests[-1]
    sent = [image.data for image in seen.messages[-1].images]
    assert len(sent) >= 4 and [file.read_bytes() for file in files_named(seen.text)] + sent == images


@pytest.mark.parametrize("pad", ["x " * 80_000, [{"x": "x " * 80_000}]], ids=["flat", "nested"])
async def test_huge_arguments_are_set_aside(start, server, pad):
    server.window = 32_768
    server.script(Reply(calls=[call("Fetch", n=1, size=12, pad=pad)], chunk=100_000))
    driver = await start()
    assert (await driver.run("Go.")).text == "Fine."
    assert "x " * 80_000 in files_named(server.requests[-1].text)[0].read_text()


@pytest.mark.parametrize("first", ["hello", "/compact"])
async def test_a_stored_session_that_is_stuck_on_a_huge_prompt_goes_on(start, server, first):
    server.window = 32_768
    driver = await start("chat")
    await driver.run("One.")
    for text in (long_text(160_000), "Are you there?"):
        driver.agent.add(user(text))
    await driver.host.runner.close()
    driver = await start("chat", resume="1")
    assert (await driver.run(first)).outcome == "done" and any(map(files_named, driver.notices))
    assert (await driver.run("Two.")).text == "Fine." and "Are you there?" in server.requests[-1].text


async def test_an_open_request_that_a_smaller_window_cannot_hold_is_set_aside(start, server):
    prompt = long_text(160_000)
    server.script(call("Fetch", n=1, size=12))
    driver = await start("chat", max_turns=1)
    await driver.run(prompt)
    await driver.host.runner.close()
    server.window = 32_768
    driver = await start("chat", resume="1", context_window=32_768)
    assert (await driver.agent.run()).text == "Fine."
    assert files_named(server.requests[-1].text)[0].read_text() == prompt


async def test_an_open_request_that_leaves_no_room_for_a_step_is_set_aside(start, server):
    server.window, server.overflow = 24_000, "The context length was exceeded."
    server.script([call("Fetch", n=n, size=30_000) for n in range(2)])
    driver, prompt = await start("ollama"), long_text(76_000)
    assert (await driver.run(prompt)).text == "Fine." and prompt in server.requests[0].text
    assert prompt in [file.read_text() for file in files_named(server.requests[-1].text)]


def test_piped_input(cli, server):
    server.window, text = 32_768, long_text(160_000)
    done = cli("-p", "Explain.", input=text, api_format="chat")
    assert (done.returncode, done.stdout) == (0, "Fine.\n")
    assert files_named(done.stderr)[0].read_text() == f"Explain.\n\n{text}"
