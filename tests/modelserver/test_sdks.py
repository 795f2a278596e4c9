"""The vendors' own clients are the judges of the server."""

import copy
import dataclasses
import json
import urllib.request

import pytest

from . import Reply, Usage, call
from .client import APIS, answer, asks, assistant, events, picture, png, post, tool, user
from .sdk_check import check_request, load

TEXT, THINKING = "Reading both — 😀 now.", "Two files are needed."
ARGUMENTS = [{"file_path": 'a "é".py'}, {}]
REPLY = Reply(TEXT, THINKING, [call("Read", **each) for each in ARGUMENTS], Usage(10, 5, 100, 20))


@pytest.fixture
def claude(server):
    anthropic = load("anthropic")
    transport = anthropic.DefaultHttpxClient(verify=False, trust_env=False)  # plain HTTP: skip loading CAs
    with anthropic.Anthropic(
        base_url=server.url, api_key="k", max_retries=0, http_client=transport
    ) as client:
        yield client


@pytest.fixture
def gpt(server):
    openai = load("openai")
    transport = openai.DefaultHttpxClient(verify=False, trust_env=False)
    with openai.OpenAI(
        base_url=f"{server.url}/v1", api_key="k", max_retries=0, http_client=transport
    ) as client:
        yield client


@pytest.fixture
def llama(server):
    import ollama

    with ollama.Client(
        server.url, headers={"authorization": "Bearer k"}, verify=False, trust_env=False
    ) as client:
        yield client


def check_round_trip(server):
    first, second = server.requests
    assert second.results == ["ok", "ok"]
    assert second.extends(first)
    said = second.messages[1]
    assert (said.text, said.thinking, [each.arguments for each in said.calls]) == (TEXT, THINKING, ARGUMENTS)
    check_request(first)


def test_anthropic_round_trip(server, claude):
    def step(messages):
        options = {"model": "claude-opus-5-6", "max_tokens": 99, "tools": [tool("anthropic")]}
        thinking = {"type": "adaptive", "display": "summarized"}
        with claude.messages.stream(messages=messages, thinking=thinking, **options) as stream:
            return stream.get_final_message()

    server.key = "k"
    server.script(dataclasses.replace(REPLY, redacted=True))
    message = step([user()])
    assert (message.stop_reason, message.usage.input_tokens, message.usage.output_tokens) == (
        "tool_use",
        10,
        5,
    )
    results = [answer("anthropic", block.id) for block in message.content[3:]]
    assert step([user(), assistant(message.content), *results]).content[0].text == "ok"
    check_round_trip(server)
    check_request(server.requests[1])


@pytest.mark.parametrize("dialect", [None, "vllm", "llamacpp"])
def test_chat_round_trip(server, gpt, dialect):
    def step(messages):
        options = {"tools": [tool("chat")], "stream_options": {"include_usage": True}}
        state = ChatCompletionStreamState()
        for chunk in gpt.chat.completions.create(model="m", messages=messages, stream=True, **options):
            state.handle_chunk(chunk)
        return state.get_final_completion()

    from openai.lib.streaming.chat import ChatCompletionStreamState

    server.key, server.dialect = "k", dialect
    server.script(REPLY)
    completion = step([user()])
    assert (completion.choices[0].finish_reason, completion.usage.prompt_tokens) == ("tool_calls", 130)
    # The SDK's accumulator leaves its own bookkeeping on the message.
    own = {"parsed": True, "tool_calls": {"__all__": {"index": True, "function": {"parsed_arguments"}}}}
    message = completion.choices[0].message.model_dump(exclude=own, exclude_none=True)
    results = [answer("chat", each["id"]) for each in message["tool_calls"]]
    assert step([user(), message, *results]).choices[0].message.content == "ok"
    check_round_trip(server)
    check_request(server.requests[1], allow=["reasoning", "reasoning_content"])


def test_responses_round_trip(server, gpt):
    def step(items):
        with gpt.responses.stream(
            model="gpt-6.2-sol",
            input=items,
            store=False,
            tools=[tool("responses")],
            reasoning={"summary": "auto"},
        ) as s:
            return s.get_final_response()

    server.key = "k"
    server.script(REPLY)
    response = step([user()])
    assert (response.output[1].phase, response.usage.input_tokens_details.cached_tokens) == (
        "commentary",
        100,
    )
    results = [answer("responses", item.call_id) for item in response.output[2:]]
    items = [item.model_dump(exclude_none=True) for item in response.output]
    assert step([user(), *items, *results]).output_text == "ok"
    check_round_trip(server)
    check_request(server.requests[1])


def test_ollama_round_trip(server, llama):
    def step(messages):
        parts = list(llama.chat("m", messages, tools=[tool("ollama")], think=True, stream=True))
        assert parts[-1].done_reason == "stop"
        return assistant(
            "".join(part.message.content for part in parts),
            thinking="".join(part.message.thinking or "" for part in parts),
            tool_calls=[each for part in parts for each in part.message.tool_calls or ()],
        )

    server.key = "k"
    server.script(REPLY)
    result = {"role": "tool", "tool_name": "Read", "content": "ok"}
    assert step([user(), step([user()]), result, result])["content"] == "ok"
    check_round_trip(server)
    check_request(server.requests[1])


def sdk_types(api):
    """The types of a streamed event and of a whole reply."""
    load(api if api in ("anthropic", "ollama") else "openai")
    if api == "anthropic":
        from anthropic.types import Message, RawMessageStreamEvent

        return RawMessageStreamEvent, Message
    if api == "chat":
        from openai.types.chat import ChatCompletion, ChatCompletionChunk

        return ChatCompletionChunk, ChatCompletion
    if api == "responses":
        from openai.types.responses import Response, ResponseStreamEvent

        return ResponseStreamEvent, Response
    from ollama import ChatResponse

    return ChatResponse, ChatResponse


@pytest.mark.parametrize("api", APIS)
def test_every_event_fits_the_sdk_types(server, api):
    from pydantic import TypeAdapter

    streamed, whole = map(TypeAdapter, sdk_types(api))
    options = {"stream_options": {"include_usage": True}} if api == "chat" else {}
    cut = Reply(calls=REPLY.calls[:1], cut_arguments=True)
    for reply in (REPLY, cut, Reply(), Reply(thinking="", redacted=True), Reply("No.", stop="refusal")):
        server.script(reply, reply)
        found = [event for event in events(server, api, **options) if event.get("type") != "ping"]
        assert found
        for event in found:
            streamed.validate_json(json.dumps(event), strict=True)
        whole.validate_json(json.dumps(post(server, api)[1]), strict=True)


def test_listings(server, claude, gpt, llama):
    from anthropic.types import ModelInfo

    server.models, server.window = ["claude-haiku-4-5"], 9000
    assert [model.id for model in claude.models.list()] == [model.id for model in gpt.models.list()]
    request = urllib.request.Request(
        f"{server.url}/v1/models/claude-haiku-4-5", None, {"anthropic-version": "x"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        info = ModelInfo.model_validate_json(response.read())
    assert (info.max_input_tokens, info.capabilities.thinking.types.adaptive.supported) == (9000, False)
    name = llama.list().models[0].model
    assert llama.show(name).modelinfo["llama.context_length"] == 9000
    llama.chat(name, [user()], options={"num_ctx": 8192})
    assert llama.ps().models[0].context_length == 8192


@pytest.mark.parametrize("api", APIS)
def test_errors_raise_the_right_exception(server, claude, gpt, llama, api):
    def raised(item=None, content="hi"):
        server.script(*([item] if item else []))
        options = {"model": "m", "stream": True}
        with pytest.raises(Exception) as caught:
            if api == "anthropic":
                list(claude.messages.create(messages=[user(content)], max_tokens=9, **options))
            elif api == "chat":
                list(gpt.chat.completions.create(messages=[user(content)], **options))
            elif api == "responses":
                with gpt.responses.stream(input=content, model="m") as stream:
                    stream.get_final_response()
            else:
                list(llama.chat(messages=[user(content)], **options))
        return caught.value

    def check(error, name, status):
        assert (type(error).__name__, error.status_code) == (
            "ResponseError" if api == "ollama" else name,
            status,
        )

    check(raised(content=" "), "BadRequestError", 400)
    check(raised(Reply(status=429)), "RateLimitError", 429)
    check(raised(Reply(status=500)), "InternalServerError", 500)
    check(raised(Reply(status=529)), "OverloadedError" if api == "anthropic" else "InternalServerError", 529)
    spent = {"anthropic": "enforced_spend_limit_reached", "ollama": "usage limit"}.get(
        api, "insufficient_quota"
    )
    assert spent in str(vars(raised(Reply(quota=True))))
    # The Responses client hands an error event on, and then misses the final one.
    assert any(
        word in str(raised(Reply(TEXT, stream_error=True))) for word in ("Overloaded", "response.completed")
    )
    server.models = ["other"]
    check(raised(), "NotFoundError", 404)
    server.key = "other"
    check(raised(), "AuthenticationError", 401)


@pytest.mark.parametrize("api", APIS)
def test_check_request_finds_what_the_types_refuse(server, api):
    def problem(change):
        changed = copy.deepcopy(seen.body)
        change(changed, changed.get("messages") or changed["input"])
        with pytest.raises(AssertionError) as caught:
            check_request(dataclasses.replace(seen, body=changed))
        return str(caught.value)

    history = [user(), picture(api, png(2)), *asks(api, "a"), answer(api, "a")]
    if api == "ollama":
        del history[2]["tool_calls"][0]["type"]
    post(server, api, history, tools=[tool(api)])
    (seen,) = server.requests
    check_request(seen)
    assert "body.colour: unknown" in problem(lambda body, messages: body.update(colour=1))
    assert ".3.colour: unknown" in problem(lambda body, messages: messages[3].update(colour=1))
    assert "content" in problem(lambda body, messages: messages[0].update(content=5))
    assert "missing" in problem(lambda body, messages: messages[0].pop("role")).lower()
