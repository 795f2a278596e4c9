"""Replies as the services really send them: slow, empty, refused, or with reasoning in their text."""

import random

import pytest

from tests.harness import APIS
from tests.modelserver import Call, Reply, call
from tests.providers.asking import ask, delta, failure, sse
from weebill.core import events
from weebill.core.messages import Message, Thinking, user
from weebill.frontends.terminal.status import ActivityLine
from weebill.host.activity import activity, last_lines

every_api_format = pytest.mark.parametrize("api_format", APIS)
streamed_calls = pytest.mark.parametrize("api_format", ["anthropic", "chat", "responses"])
DONE = "data: [DONE]"


def said(seen, kind):
    return "".join(event.text for event in seen if isinstance(event, kind))


@streamed_calls
@pytest.mark.parametrize("chunk", [1, 7, 5000])
async def test_a_file_is_seen_to_grow(provider, server, api_format, chunk):
    content = "".join(f'print("line {n} \\\\ \U0001f41b")\n' for n in range(40))
    server.script(Reply(calls=[call("Write", file_path="src/a.py", content=content)], chunk=chunk))
    await ask(provider(api_format), events=(seen := []))
    deltas = [event for event in seen if isinstance(event, events.CallDelta)]
    assert activity(deltas[-1], "") == "Preparing Write src/a.py (40 lines, 1.1 kB)"
    assert last_lines(deltas[-1].tail) == content.splitlines()[-3:]
    assert chunk > 100 or {event.lines for event in deltas} == set(range(41))


async def test_claude_is_asked_to_stream_arguments_unless_the_server_refuses(provider, server):
    refusal = Reply(status=400, error="tools.0.custom.eager_input_streaming: Extra inputs are not permitted")
    server.script(refusal, "Hi.")
    await ask(provider("anthropic"))
    assert [seen.body["tools"][0].get("eager_input_streaming") for seen in server.requests] == [True, None]


@pytest.mark.parametrize("eager", [True, None])
async def test_a_conversation_keeps_the_tools_that_its_thinking_was_signed_with(provider, server, eager):
    first, messages = provider("anthropic"), [user("One.")]
    if not eager:  # As in a session from the first release.
        first.rejected_fields.add("eager_input_streaming")
    server.respond = Reply("Hi.", "Hm.")
    for model in (first, provider("anthropic"), provider("anthropic")):
        messages += [await ask(model, messages), user("More.")]
    assert [seen.body["tools"][0].get("eager_input_streaming") for seen in server.requests] == [eager] * 3


def test_the_terminal_shows_the_end_of_a_growing_file_until_it_is_whole():
    line = ActivityLine()
    line.set_busy(True)
    line.on(events.CallDelta("Write", 30, "a.py", 4, "one\ntwo\n\tthree\x1b[2J\nfour"))
    label, *rows = ("".join(span.text for span in row) for row in line.draw(60))
    assert "Preparing Write a.py (4 lines)" in label and rows == ["  │ two", "  │     three", "  │ four"]
    line.on(events.MessageAdded(Message("assistant", [])))
    assert len(line.draw(60)) == 1


@streamed_calls
async def test_pings_extend_the_wait_up_to_a_cap(provider, server, api_format):
    server.respond = Reply("Hello there.", stall=True)
    error = await failure(provider(api_format, stall_timeout=0.25, retries=0), events=(seen := []))
    assert error.cause == "stalled" and "sent nothing for 1 s" in str(error)
    assert "Waiting up to 1 s" in said(seen, events.Notice)


@every_api_format
@pytest.mark.parametrize("empty", [Reply(), Reply(" \n"), Reply(thinking="Done, I think.")])
async def test_an_empty_reply_after_a_result_gets_one_nudge_and_ends_well(start, server, api_format, empty):
    server.script(call("Echo", text="x"), empty, empty, call("Echo", text="y"), empty, "All done.")
    driver = await start(api_format)
    first = await driver.run("One.")
    assert (first.outcome, first.exit_code, len(server.requests)) == ("done", 0, 3)
    assert "reply was empty" in server.requests[2].text and "without a closing" in driver.notices[-1]
    assert (await driver.run("Two.")).text == "All done."


async def test_the_nudge_does_not_pass_the_limit_of_steps(start, server):
    server.script(call("Echo", text="x"), Reply())
    assert (await (await start("anthropic", max_turns=2)).run("Go.")).outcome == "done"


def afford(tokens):
    def respond(seen):
        if seen.max_output and seen.max_output <= tokens:
            return "Short."
        text = f"You requested up to 65536 tokens, but can only afford {tokens}."
        return Reply(status=402, error=text)

    return respond


@streamed_calls
async def test_a_low_balance_shortens_the_reply(provider, server, api_format):
    model, server.respond, seen = provider(api_format), afford(2345), []
    assert [(await ask(model, events=seen)).text for _ in range(2)] == ["Short."] * 2
    assert [each.max_output for each in server.requests[1:]] == [2345, 2345]
    assert said(seen, events.Notice).count("2345 tokens") == 1
    server.respond = afford(12)
    assert (await failure(model)).cause == "quota"


async def test_a_balance_that_refuses_its_own_number_is_given_up_on(provider, server):
    server.respond = Reply(status=402, error="You can only afford 2345")
    assert (await failure(provider("chat"))).cause == "quota" and len(server.requests) == 2


def effort_of(seen):
    body = seen.body
    return body.get("reasoning_effort") or (body.get("reasoning") or body.get("output_config") or {}).get(
        "effort"
    )


@pytest.mark.parametrize(
    ("api_format", "model", "wanted", "sent", "words"),
    [
        ("responses", "gpt-6.2-sol", "minimal", "low", "Using low"),
        ("responses", "gpt-5.2", "minimal", "low", "Using low"),
        ("responses", "gpt-4.1", "high", None, "not sent"),
        ("anthropic", "claude-sonnet-5-6", "none", "low", "Using low"),
        ("chat", "gemini-3.8-flash", "max", "high", "Using high"),
        ("responses", "gpt-6.2-sol", "high", "high", ""),
    ],
)
async def test_a_level_that_the_model_lacks_is_replaced_in_sight(
    provider, server, api_format, model, wanted, sent, words
):
    model, server.respond, seen = provider(api_format, model=model, effort=wanted), "Hi.", []
    for _ in range(2):
        await ask(model, events=seen)
    notices = [event.text for event in seen if isinstance(event, events.Notice)]
    assert effort_of(server.requests[0]) == sent
    assert [words in text for text in notices] == ([True] if words else [])


@pytest.mark.parametrize("api_format", ["chat", "responses"])
@pytest.mark.parametrize(
    ("refusal", "sent"),
    [
        (
            "Unsupported value: 'minimal' is not supported. Supported values are: 'none', 'low', and 'high'.",
            "low",
        ),
        ("`reasoning_effort` must be one of `medium`, or `high`", "medium"),
        ("reasoning.effort: minimal is not available for this model", "low"),
        (
            "Unsupported parameter: 'reasoning.effort' (reasoning_effort) is not supported with this model.",
            None,
        ),
    ],
)
async def test_levels_are_learnt_from_a_refusal(provider, server, api_format, refusal, sent):
    server.script(Reply(status=400, error=refusal), "Hi.")
    await ask(provider(api_format, model="new-model", effort="minimal"), events=(seen := []))
    assert [effort_of(each) for each in server.requests] == ["minimal", sent]
    assert (f"Using {sent}" if sent else "not sent") in said(seen, events.Notice)


async def test_responses_get_one_cache_key_a_session(start, server):
    server.respond = "Hi."
    driver = await start("responses")
    for line in ("One.", "Two.", "/clear", "One."):
        await driver.run(line)
    first, second, third = (seen.body["prompt_cache_key"] for seen in server.requests)
    assert first == second != third


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("<think>\nIs 1 < 2? </th no.\n</think>\n\nYes.", "Is 1 < 2? </th no.", "Yes."),
        ("\n<think></think>Yes.", "", "Yes."),
        ("<thought>Hm.</thought>Yes, <think>this</think> stays.", "Hm.", "Yes, <think>this</think> stays."),
        ("[THINK]Hm.[/THINK]Yes.", "Hm.", "Yes."),
        ("<think> is a tag.", "", "<think> is a tag."),
        ("<table>", "", "<table>"),
        ("[", "", "["),
        ("Write\n```\n</think>\n```", "", "Write\n```\n</think>\n```"),
    ],
)
@every_api_format
async def test_reasoning_in_the_text_is_not_the_answer(provider, server, api_format, text, reasoning, answer):
    model = provider(api_format)
    for chunk in (1, random.Random(text).randint(2, 9), 500):
        server.script(Reply(text, chunk=chunk))
        reply = await ask(model, events=(seen := []))
        assert reply.text == said(seen, events.TextDelta) == answer
        assert "".join(block.text for block in reply.content if isinstance(block, Thinking)) == reasoning
        assert reasoning in said(seen, events.ThinkingDelta)


async def test_reasoning_whose_tag_was_in_the_prompt(provider, server):
    server.script("Hm, so.\n</think>\n\nYes.")
    assert (await ask(provider("chat"))).text == "Yes."


@every_api_format
async def test_reasoning_in_the_text_over_several_steps(start, server, api_format):
    server.script(
        Reply("<think>Call.</think>", calls=[call("Echo", text="x")]), "<think>So.</think>Done.", "Bye."
    )
    driver = await start(api_format)
    assert [(await driver.run(line)).text for line in ("Go.", "More.")] == ["Done.", "Bye."]
    sent = str(server.requests[2].body)
    assert api_format != "chat" or ("<think>\\nCall.\\n</think>" in sent and "So." not in sent)


async def test_commentary_is_kept_out_of_the_answer_and_goes_back(start, server):
    def message(text, phase):
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "id": phase, "role": "assistant", "phase": phase, "content": content}

    def completed(*items):
        return sse({"type": "response.completed", "response": {"output": list(items)}})

    remark = message("Let me see.", "commentary")
    server.script(completed(remark, message("Four.", "final_answer")), completed(remark))
    driver = await start("responses")
    assert [(await driver.run(line)).text for line in ("One.", "Two.")] == ["Four.", "Let me see."]
    phases = [item["phase"] for item in server.requests[1].body["input"] if "phase" in item]
    assert phases == ["commentary", "final_answer"]


async def test_encrypted_reasoning_that_comes_only_at_the_end_is_kept(provider, server):
    item = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]}
    text = {"type": "message", "content": [{"type": "output_text", "text": "Hi."}]}
    ending = {"type": "response.completed", "response": {"output": [item | {"encrypted_content": "x"}, text]}}
    server.script(sse({"type": "response.output_item.done", "item": item}, ending))
    assert (await ask(provider("responses"))).content[0].opaque["encrypted_content"] == "x"


ANTHROPIC_REFUSAL = {
    "stop_reason": "refusal",
    "stop_details": {"type": "refusal", "category": "cyber", "explanation": "Could enable\x1b[2J harm."},
}
AZURE_REFUSAL = {
    "finish_reason": "content_filter",
    "content_filter_results": {"hate": {"filtered": False}, "violence": {"filtered": True}},
}


@pytest.mark.parametrize(
    ("api_format", "event", "words"),
    [
        ("anthropic", {"type": "message_delta", "delta": ANTHROPIC_REFUSAL}, "(cyber: Could enable harm)"),
        ("anthropic", {"type": "message", "content": [], **ANTHROPIC_REFUSAL}, "(cyber: Could enable harm)"),
        ("chat", {"choices": [AZURE_REFUSAL]}, "(violence)"),
        ("chat", delta("content_filter: RECITATION"), "recitation"),
        ("chat", delta("sensitive"), "(sensitive)"),
    ],
)
async def test_the_reason_for_a_refusal_is_shown(start, server, api_format, event, words):
    server.script(sse(event))
    assert words in (await (await start(api_format)).run("Go.")).error


GROQ_ERROR = {
    "message": "Tool call validation failed: missing properties: 'text'",
    "type": "invalid_request_error",
    "failed_generation": "<function=Echo>" + "the image is over quota " * 100,
    "code": "tool_use_failed",
}


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(status=400, body={"error": GROQ_ERROR}), "missing properties"),
        (sse(delta(content="I will"), {"error": GROQ_ERROR}), "missing properties"),
        (sse(delta("function_call_filter: MALFORMED_FUNCTION_CALL"), DONE), "malformed_function_call"),
    ],
)
async def test_a_call_that_the_server_threw_away_is_asked_for_again(start, server, reply, words):
    server.script(reply, call("Echo", text="x"), "Done.")
    driver = await start("chat")
    assert (await driver.run("Go.")).text == "Done." and driver.echoed == ["x"]
    assert words in server.requests[1].text and words in driver.notices[0]
    server.respond = reply
    assert words in (await driver.run("Again.")).error and len(server.requests) == 3 + 5


async def test_mistrals_reasoning_goes_back_as_it_came(start, server):
    def thought(text, **more):
        return delta(content=[{"type": "thinking", "thinking": [{"type": "text", "text": text}], **more}])

    calling = {"id": "abcDEF123", "function": {"name": "Echo", "arguments": '{"text": "x"}'}, "index": 0}
    ending = delta("tool_calls", content="On it.", tool_calls=[calling])
    server.dialect = "mistral"
    server.script(
        sse(thought("Hm, "), delta(content=""), thought("so.", signature="s"), ending, DONE), "Done."
    )
    driver = await start("chat", model="mistral-medium-latest")
    assert (await driver.run("Go.")).text == "Done." and said(
        driver.events, events.ThinkingDelta
    ) == "Hm, so."
    assert server.requests[1].body["messages"][-2]["content"] == [
        {"type": "thinking", "signature": "s", "thinking": [{"type": "text", "text": "Hm, so."}]},
        {"type": "text", "text": "On it."},
    ]


USAGE = {"prompt_tokens": 900, "completion_tokens": 7, "cached_tokens": 800}


@pytest.mark.parametrize(
    "last",
    [delta("stop") | {"x_groq": {"usage": USAGE}}, {"choices": [{"finish_reason": "stop", "usage": USAGE}]}],
    ids=["groq", "moonshot"],
)
async def test_usage_in_a_services_own_place(provider, server, last):
    server.script(sse(delta(content="Hi."), last, DONE))
    usage = (await ask(provider("chat"))).usage
    assert (usage.input, usage.cache_read, usage.output) == (100, 800, 7)


async def test_arguments_that_are_no_json_spoil_no_preview(provider, server):
    server.script(Call("Echo", '{"path": "a\\q\\ud83d x", "text": "' + "b\\n" * 50))
    assert (await ask(provider("chat"))).calls[0].error


@pytest.mark.parametrize(
    ("name", "dialect", "fields", "absent"),
    [
        ("gemini", "gemini", {}, "prompt_cache_key"),
        ("deepseek", "deepseek", {}, "prompt_cache_key"),
        ("moonshot", "deepseek", {}, "prompt_cache_key"),
        (
            "zai",
            "zai",
            {"tool_stream": True, "thinking": {"type": "enabled", "clear_thinking": False}},
            "store",
        ),
        ("openrouter", "openrouter", {}, "cache_control"),
        ("mistral", "mistral", {}, "stream_options"),
    ],
)
async def test_a_service_takes_over_a_conversation_and_goes_on_with_tools(
    start, server, name, dialect, fields, absent
):
    server.script(Reply("", "Hm.", [call("Echo", text="foreign")]), "One.")
    own = {"base_url": f"{server.url}/v1", "api_key": "dummy"}
    driver = await start("anthropic", providers={name: own})
    await driver.run("One.")
    server.dialect, thought = dialect, None if name == "mistral" else "So."
    await driver.run(f"/model {name}")
    step = Reply("", thought, [call("Echo", text="a"), call("Echo", text="b")])
    server.script(step, Reply("Two.", thought), Reply("", thought, [call("Echo", text="c")]), "Three.")
    assert [(await driver.run(line)).text for line in ("Two.", "Three.")] == ["Two.", "Three."]
    last = server.requests[-1]
    assert driver.echoed == ["foreign", "a", "b", "c"] and last.extends(server.requests[2])
    assert fields.items() <= last.body.items() and absent not in last.body
    assert not thought or [message.thinking for message in last.messages if message.calls] == [
        "",
        "So.",
        "So.",
    ]
