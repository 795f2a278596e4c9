"""Faults of the server and of the model. None may cost the session, or run half a call."""

import asyncio
import base64
import os
import socket
import sys
import threading

import pytest

from tests.harness import APIS, KEY, until
from tests.modelserver import Call, Reply, Usage, call
from tests.modelserver.client import png
from tests.providers.asking import ask, called, delta, failure, forgive, sse
from weebill.core import events
from weebill.core.messages import Image, user

every_api_format = pytest.mark.parametrize("api_format", APIS)


def retries(seen):
    return [event for event in seen if isinstance(event, events.Retrying)]


def has_image(seen):
    return any(message.images for message in seen.messages)


@every_api_format
async def test_a_refused_image_is_swapped_for_a_note_for_good(start, server, workspace, api_format):
    (workspace / "a.png").write_bytes(png(4))
    server.script(Reply(thinking="Look.", calls=[call("Read", file_path="a.png")]))
    server.respond = lambda seen: (
        Reply(status=400, error="Could not process image") if has_image(seen) else "No."
    )
    driver = await start(api_format)
    assert (await driver.run("Look.")).text == "No."
    assert "image was removed" in server.requests[-1].results[0] and "without the image" in driver.notices[-1]
    await driver.host.runner.close()
    assert (await (await start(api_format, resume="1")).run("More.")).text == "No."
    assert [has_image(seen) for seen in server.requests] == [False, True, False, False]


@pytest.mark.parametrize("api_format", ["anthropic", "chat", "responses"])
async def test_a_model_that_cannot_see_loses_the_session_no_image(start, server, workspace, api_format):
    (workspace / "a.png").write_bytes(png(4))
    server.capabilities = {"blind": ("completion", "tools")}
    server.script(call("Read", file_path="a.png"), "A line.", "Words only.", "Still words.", "A line again.")
    driver = await start(api_format)
    first = driver.agent.provider.model
    for line in ("Look.", "/model blind", "And now?", "And now?", f"/model {first}", "And now?"):
        assert (await driver.run(line)).outcome == "done"
    assert [has_image(seen) for seen in server.requests] == [False, True, False, False, True]
    assert driver.notices == ["blind cannot see images, so they are left out."]
    forgive(server, 1)


@every_api_format
async def test_denied_is_not_told_as_interrupted(start, server, api_format):
    server.script(call("Write", file_path="a", content="x"), "Fine.")
    await (await start(api_format, answers=["n"])).run("Go.")
    (told,) = server.requests[1].results
    assert "effects" not in told and "Not started" not in told and "user" in told


@every_api_format
async def test_compacting_works_after_an_interrupt_between_calls(start, server, api_format):
    server.script(
        [call("Bash", command=c) for c in ("true", "echo begun; sleep 30", "true")], "Summary.", "On."
    )
    driver = await start(api_format, auto_approve=True)
    turn = asyncio.create_task(driver.run("Go."))
    await until(lambda: driver.of(events.ToolOutput))
    driver.host.runner.interrupt()
    await turn
    await driver.run("/compact")
    assert (await driver.run("Go on.")).text == "On."


async def test_thinking_that_was_cut_before_its_signature_is_never_sent(start, server):
    server.script(Reply("Hi.", "Lost thought.", cut_signature=True), Reply("Hi.", "Whole."), "Bye.")
    driver = await start("anthropic")
    assert [(await driver.run(line)).text for line in ("One.", "Two.")] == ["Hi.", "Bye."]
    assert server.requests[-1].messages[1].thinking == "Whole."


@pytest.mark.parametrize(
    ("api_format", "dialect"),
    [("anthropic", None), ("responses", None), ("chat", "gemini"), ("chat", "openrouter")],
)
async def test_a_refused_signature_is_stripped_once(start, server, api_format, dialect):
    server.dialect = dialect
    refusal = Reply(status=400, error="messages.1.content.0: Invalid `signature` in `thinking` block")
    thought = None if dialect == "openrouter" else "Hm."  # It would insist on the reasoning behind a call.
    server.script(Reply("", thought, [call("Echo", text="x")]), Reply("Done.", "Hm."), refusal, "Mended.")
    driver = await start(api_format, **({"model": "gemini-x"} if dialect == "gemini" else {}))
    await driver.run("One.")
    assert (await driver.run("Two.")).text == "Mended."
    assert not any(message.thinking for message in server.requests[-1].messages)
    server.respond = refusal
    assert "signature" in (await driver.run("Three.")).error


@every_api_format
async def test_blank_text_empty_results_and_empty_replies(start, server, api_format):
    blank = Reply(calls=[call("Echo", text=" \n")], blank=True)
    server.script(blank, Reply(), "Done.", Reply(), Reply(" "), Reply(thinking="Only this."), "Back.")
    driver = await start(api_format)
    assert (await driver.run("One.")).text == "Done."
    assert server.requests[1].results == ["(no output)"]
    assert "keeps sending empty replies" in (await driver.run("Two.")).error
    assert (await driver.run("Three.")).text == "Back."


@every_api_format
@pytest.mark.parametrize("fault", ["stall", "close", "drop", "stream_error"])
async def test_a_broken_stream_is_discarded_and_asked_for_again(provider, server, api_format, fault):
    server.script(Reply("A reply that never ends.", calls=[call("Echo", text="x")], **{fault: True}))
    server.respond, seen = "Whole.", []
    model = provider(api_format, retries=100, **({"stall_timeout": 0.15} if fault == "stall" else {}))
    reply = await ask(model, events=seen)
    assert (reply.text, reply.calls) == ("Whole.", []) and retries(seen)
    assert server.requests[1].raw == server.requests[0].raw
    assert fault != "stall" or any("Nothing from the model" in getattr(event, "text", "") for event in seen)


async def test_silence_is_given_up_on(provider, server):
    server.respond = Reply("Hello there.", stall=True)
    error = await failure(provider("anthropic", stall_timeout=0.05), events=(seen := []))
    assert error.cause == "stalled" and "stall_timeout" in str(error) and len(retries(seen)) == 2


@every_api_format
async def test_an_interrupt_ends_a_wait_and_hangs_up(start, server, api_format):
    server.script(
        Reply("Half of it", hold=threading.Event()), Reply(status=429, headers={"retry-after": "100"})
    )
    driver = await start(api_format)
    for kind in (events.TextDelta, events.Retrying):
        turn = asyncio.create_task(driver.run("Go."))
        await until(lambda kind=kind: driver.of(kind))
        driver.host.runner.interrupt()
        assert (await turn).outcome == "interrupted"
    await until(lambda: server.requests[0].aborted)


@every_api_format
@pytest.mark.parametrize("stop", ["length", "end", "tool"])
async def test_a_call_that_was_cut_never_runs(start, server, workspace, api_format, stop):
    write = call("Write", file_path="a.py", content="print('half a file')")
    server.script(Reply(calls=[write], cut_arguments=True, stop=stop), "Smaller, then.")
    assert (await (await start(api_format, auto_approve=True)).run("Go.")).text == "Smaller, then."
    assert not (workspace / "a.py").exists()
    assert "output limit" in server.requests[1].text and "smaller parts" in server.requests[1].text


@pytest.mark.parametrize("api_format", ["anthropic", "chat", "responses"])
async def test_a_cut_call_that_the_server_closed_does_not_run_either(start, server, api_format):
    server.script(Reply(calls=[call("Echo", text="whole"), call("Echo", text="hal")], stop="length"), "Ah.")
    driver = await start(api_format)
    await driver.run("Go.")
    assert driver.echoed == ["whole"] and "cut off" in server.requests[1].results[1]


@every_api_format
async def test_cut_calls_are_not_asked_for_forever(start, server, api_format):
    server.respond = lambda seen: Reply(calls=[call("Echo", text="x" * 20)], cut_arguments=True)
    driver = await start(api_format)
    assert "--max-tokens" in (await driver.run("Go.")).error and len(server.requests) == 4
    server.respond = "Fine."
    assert (await driver.run("Try less.")).text == "Fine."


@every_api_format
async def test_cut_text_is_continued(start, server, api_format):
    server.script(Reply("The first hal", stop="length"), "f, and the rest.")
    assert (await (await start(api_format)).run("Go.")).text == "The first half, and the rest."


@pytest.mark.parametrize(
    ("text", "words"),
    [("{text: 1}", "not valid JSON"), ("[1]", "JSON object"), ('{"a":' * 200 + "1" + "}" * 200, "nested")],
)
async def test_unusable_arguments_are_explained_and_not_stored(start, server, text, words):
    server.script(Call("Echo", text), "Ah.")
    await (await start("chat")).run("Go.")
    assert words in server.requests[1].results[0] and server.requests[1].messages[1].calls[0].arguments == {}


@pytest.mark.parametrize("api_format", ["anthropic", "chat", "responses"])
async def test_a_refusal_runs_no_call_and_the_session_goes_on(start, server, api_format):
    server.script(Reply(calls=[call("Echo", text="x")], stop="refusal"), "Fine.")
    driver = await start(api_format)
    assert "refused" in (await driver.run("One.")).error and not driver.echoed
    assert (await driver.run("Two.")).text == "Fine."


async def test_a_reply_that_failed_its_schema_is_thrown_away(provider, server):
    server.script(Reply(calls=[call("Echo", text="x")], stop="schema_enforcement_failed"), "Fine.")
    assert not (await ask(provider("anthropic"))).calls


@every_api_format
async def test_overload_is_retried_in_sight_and_within_bounds(provider, server, api_format):
    server.script(Reply(status=529), Reply(status=429, headers={"retry-after-ms": "20"}), "Through.")
    model, seen = provider(api_format, retries=3), []
    assert (await ask(model, events=seen)).text == "Through."
    assert [(e.attempt, e.attempts, e.status, e.delay) for e in retries(seen)] == [
        (1, 3, 529, 0),
        (2, 3, 429, 0.02),
    ]
    assert retries(seen)[0].reason == "HTTP 529: Overloaded."
    server.respond = Reply(status=500)
    assert "--fallback-model" in str(await failure(model)) and len(server.requests) == 3 + 4


@every_api_format
@pytest.mark.parametrize(
    ("reply", "cause", "words"),
    [
        (Reply(quota=True), "quota", "billing"),
        (Reply(status=429, headers={"retry-after": "86400"}), "quota", "24 hours"),
        (Reply(status=401, error=f"Bad key {KEY}"), "auth", "key"),
        (Reply(status=500, headers={"x-should-retry": "false"}), "busy", "HTTP 500"),
        (Reply(status=400, error="Nonsense\x1b[2J"), "invalid", "Nonsense"),
    ],
    ids=["quota", "a day", "key", "told not to", "invalid"],
)
async def test_what_will_not_mend_fails_at_once(provider, server, api_format, reply, cause, words):
    server.script(reply)
    error = await failure(provider(api_format, api_key=KEY))
    assert error.cause == cause and words in str(error) and len(server.requests) == 1
    assert KEY not in str(error) and "\x1b" not in str(error)


def test_a_spent_quota_is_a_failure_when_headless(cli, server):
    server.script(Reply(quota=True))
    done = cli("-p", "Go.")
    assert (done.returncode, done.stdout) == (1, "") and len(done.stderr.splitlines()) == 1


@every_api_format
async def test_a_dead_endpoint_and_an_unknown_model_are_named(provider, server, api_format):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert f"Cannot reach {url}: connection refused" in str(
            await failure(provider(api_format, base_url=url))
        )
    server.models = ["llama3.2-vision"]
    error = await failure(provider(api_format, model="llama3.3-vision"))
    assert error.cause == "not_found" and "It has llama3.2-vision" in str(error)


@pytest.mark.parametrize(
    ("api_format", "dialect"),
    [("anthropic", None), *(("chat", name) for name in (None, "openrouter", "gemini", "vllm"))],
)
async def test_the_output_limit_shrinks_to_what_is_left_of_a_window_learnt_from_the_refusal(
    provider, server, api_format, dialect
):
    server.window, server.advertised, server.dialect, server.respond = 32_000, 0, dialect, "Fits."
    model = provider(api_format, model="test-model", max_tokens=8000)
    for _ in range(2):
        assert (await ask(model, [user("word " * 20_800)])).text == "Fits."
    assert model.limits.window == 32_000 and 1024 <= server.requests[0].max_output < 6000
    forgive(server, 1)


@pytest.mark.parametrize("api_format", ["anthropic", "responses", "ollama"])
async def test_an_overflow_is_compacted_and_tried_again(start, server, api_format):
    server.respond = lambda seen: "Short."
    driver = await start(api_format)
    for n in range(4):
        await driver.run(f"Part {n}. " + "word " * 4000)
    server.window = 16_000
    assert (await driver.run("And now?")).outcome == "done" and "Compacted" in driver.notices[-1]
    assert not any(seen.truncated for seen in server.requests)
    forgive(server)


async def test_ollama_gets_a_window_and_may_not_cut(provider, server):
    server.script("Whole.", Reply("Cut.", usage=Usage(4096, 2)))
    model, long, seen = provider("ollama"), [user("word " * 12_000)], []
    await ask(model, long, seen)
    body = server.requests[0].body
    assert (body["options"]["num_ctx"], body["truncate"], body["shift"]) == (32_768, False, False)
    assert not server.requests[0].truncated and not [e for e in seen if isinstance(e, events.Notice)]
    await ask(model, long, seen)
    assert "Ollama read 4,096 tokens of a prompt of about 15," in seen[-1].text


async def test_small_images_are_not_taken_for_a_cut_prompt(provider, server):
    server.script(Reply("Two dots.", usage=Usage(60, 2)))
    prompt, seen = user("What are these?"), []
    prompt.content += [Image("image/png", base64.b64encode(png(1)).decode())] * 2
    await ask(provider("ollama"), [prompt], seen)
    assert len(server.requests[0].body["messages"][-1]["images"]) == 2
    assert not [event for event in seen if isinstance(event, events.Notice)]


@every_api_format
@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a file name.")
async def test_half_characters_from_any_side_reach_no_request(start, server, workspace, api_format):
    os.close(os.open(os.fsencode(workspace) + b"/odd\xff.txt", os.O_CREAT))
    calls = [call("Glob", pattern="*.txt"), Call("Echo", '{"text": "half \\ud83d"}')]
    server.script(Reply("Half \ud83d.", calls=calls), "Done.", "Again.")
    driver = await start(api_format)
    assert (await driver.run("Find \udcff.")).text == "Done."
    assert "odd" in server.requests[1].results[0] and server.requests[1].results[1].startswith("half ")
    await driver.host.runner.close()
    assert (await (await start(api_format, resume="1")).run("More.")).text == "Again."


async def test_a_garbled_event_leaves_no_hole_in_a_call(provider, server):
    def piece(text, **more):
        return delta(tool_calls=[{"index": 0, "function": {"arguments": text, **more}}])

    whole = [piece('{"text": "a', name="Echo"), piece("b"), piece('c"}'), "data: [DONE]"]
    server.script(sse(whole[0], 'data: {"choices": [{"del', *whole[2:]), sse(*whole))
    assert called(await ask(provider("chat"))) == [("Echo", {"text": "abc"})]
