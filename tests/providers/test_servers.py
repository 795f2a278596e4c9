"""The habits of particular servers, down to the simplest imitation."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.harness import APIS
from tests.modelserver import Reply
from tests.providers.asking import ask, called, delta, failure, forgive, sse
from weebill.core.messages import Message, Text, ToolResult, user
from weebill.providers.failures import WINDOW_SIZE, from_response

ARGUMENTS = '{"text": "x"}'
ECHO = [("Echo", {"text": "x"})]
FUNCTION = {"name": "Echo", "arguments": ARGUMENTS}
ITEM = {"type": "function_call", "call_id": "fc_1", **FUNCTION}
SAID = {"type": "message", "content": [{"type": "output_text", "text": "Hi."}]}
BLOCKS = [{"type": "text", "text": "Hi."}, {"type": "tool_use", "name": "Echo", "input": {"text": "x"}}]
# The least that says "Hi." and calls Echo: no stream, no id, no stop reason and no usage.
BARE = {
    "anthropic": {"content": BLOCKS},
    "chat": {"choices": [{"message": {"content": "Hi.", "tool_calls": [{"function": FUNCTION}]}}]},
    "responses": {"output": [SAID, ITEM]},
    "ollama": {"message": {"content": "Hi.", "tool_calls": [{"function": FUNCTION}]}, "done": True},
}
ROUTES = {"anthropic": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses"}


@pytest.fixture
def simple():
    """Python's own server: HTTP/1.0, no length, and a web page as the 404 for all but its `routes`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            httpd.paths.append(self.path)
            if self.path not in httpd.routes:
                return self.send_error(404)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(httpd.routes[self.path], indent=2).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.routes, httpd.paths, httpd.url = {}, [], f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.005,), daemon=True).start()
        yield httpd
        httpd.shutdown()


@pytest.mark.parametrize("api_format", APIS)
async def test_a_server_with_one_route_and_one_bare_answer(provider, simple, api_format):
    simple.routes[ROUTES.get(api_format, "/api/chat")] = BARE[api_format]
    reply = await ask(provider(api_format, base_url=simple.url, model="mock"))
    assert (reply.text, called(reply), reply.stop_reason) == ("Hi.", ECHO, "tool_use")
    assert reply.calls[0].id and reply.usage.input and reply.usage.output


async def test_a_server_with_no_v1_is_found_once(provider, simple):
    simple.routes["/inference/chat/completions"] = BARE["chat"]
    model = provider("chat", base_url=f"{simple.url}/inference")
    assert [(await ask(model)).text for _ in range(2)] == ["Hi.", "Hi."]
    assert simple.paths[-3:] == ["/inference/v1/chat/completions", *["/inference/chat/completions"] * 2]


async def test_a_server_of_something_else_is_called_that(provider, server, simple):
    assert "does not serve this API" in str(await failure(provider("chat", base_url=simple.url)))
    server.script(Reply(body="<html>\n<p>Sign in\n\n</html>", headers={"content-type": "text/html"}))
    assert "it sent a web page" in str(await failure(provider("chat")))
    server.script(Reply(status=308, headers={"location": f"{simple.url}/new"}, body=""))
    assert (
        f"redirects to {simple.url}/new" in str(await failure(provider("chat")))
        and "/new" not in simple.paths
    )


def block(kind, index, **fields):
    return {"type": f"content_block_{kind}", "index": index, **fields}


def item(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def calling(**fields):
    return delta(tool_calls=[fields])


HI = delta(content="Hi.")
STREAMS = {
    "llama.cpp starts a tool_use with no input": ("anthropic", [
        block("start", 0, content_block={"type": "text", "text": "Hi."}),
        block("start", 1, content_block={"type": "tool_use", "id": "Tr1", "name": "Echo"}),
        block("delta", 1, delta={"type": "input_json_delta", "partial_json": ARGUMENTS}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
    ]),
    "types only in the event lines, no start for text, and the input in the start": ("anthropic", [
        'event: content_block_delta\ndata: {"index": 0, "delta": {"text": "Hi."}}',
        block("start", 1, content_block=BLOCKS[1]),
        "event: message_stop\ndata: {}",
    ]),
    "unknown blocks, deltas and events": ("anthropic", [
        block("start", 0, content_block={"type": "server_tool_use"}),
        block("delta", 0, delta={"partial_json": "{}"}),
        block("start", 1, content_block=BLOCKS[0]),
        block("delta", 1, delta={"type": "citations_delta", "citation": {}}),
        {"type": "something_new"},
        block("start", 2, content_block=BLOCKS[1]),
        {"type": "message_stop"},
    ]),
    "llama.cpp gives a call no item id, index or arguments.done": ("responses", [
        item("output_text.delta", item_id="msg_1", delta="Hi."),
        item("output_item.added", item=ITEM | {"arguments": ""}),
        item("function_call_arguments.delta", item_id="fc_1", delta=ARGUMENTS),
        item("output_item.done", item=ITEM),
        item("completed", response={"output": [SAID, ITEM]}),
    ]),
    "a call that is only in the last event": ("responses", [
        item("output_text.delta", delta="Hi."),
        item("completed", response={"output": [SAID, ITEM]}),
    ]),
    "a call that is never closed": ("responses", [
        item("output_item.done", item=SAID),
        item("output_item.added", item=ITEM | {"arguments": ""}),
        item("completed", response={"output": [SAID, ITEM]}),
    ]),
    "no finish_reason": ("chat", [HI, calling(index=0, id="a", function=FUNCTION), "data: [DONE]"]),
    "no [DONE]": ("chat", [{"choices": []}, HI, calling(id="a", function=FUNCTION), delta("stop")]),
    "id and name in every delta, the last with no arguments": ("chat", [
        HI,
        *(calling(index=0, id="a", function={"name": "Echo", "arguments": each})
          for each in (ARGUMENTS[:5], ARGUMENTS[5:], "", None)),
        delta("tool_calls"),
    ]),
    "a new id in every delta": ("chat", [
        HI,
        calling(index=0, id="a", function={"name": "Echo", "arguments": ARGUMENTS[:5]}),
        calling(index=0, id="b", function={"name": "", "arguments": ARGUMENTS[5:]}),
        delta("tool_calls"),
    ]),
    "arguments as an object, content as parts, and nulls": ("chat", [
        delta(content=[{"type": "text", "text": "Hi."}], tool_calls=None, reasoning=None) | {"usage": None},
        calling(index=0, id=None, function={"name": "Echo", "arguments": {"text": "x"}}),
        delta("tool_calls"),
    ]),
    "pings that are not JSON": ("chat", [
        HI, "event: ping\ndata: 2026-01-01 12:00:00", ": note", calling(function=FUNCTION), delta("stop"),
    ]),
}  # fmt: skip


@pytest.mark.parametrize("habit", STREAMS)
async def test_streams(provider, server, habit):
    api_format, events = STREAMS[habit]
    server.script(sse(*events), "Next.")
    reply = await ask(model := provider(api_format))
    assert (reply.text, called(reply)) == ("Hi.", ECHO)
    answer = Message("tool", [ToolResult("x", call_id=reply.calls[0].id, name="Echo")])
    assert (await ask(model, [user("Hello."), reply, answer])).text == "Next."


async def test_the_later_token_count_and_a_stated_cost_win(provider, server):
    early = {"type": "message_start", "message": {"usage": {"input_tokens": 37}}}
    late = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"input_tokens": 234}}
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 50, "cost": 0.25}
    server.script(sse(early, block("start", 0, content_block=BLOCKS[0]), late))
    server.script(sse(HI, delta("stop"), {"choices": [], "usage": usage}))
    assert (await ask(provider("anthropic"))).usage.input == 234
    stated = (await ask(provider("chat"))).usage
    assert (stated.input, stated.output, stated.cost) == (10, 40, 0.25)


@pytest.mark.parametrize(
    ("api_format", "settings", "refusal", "field"),
    [
        ("chat", {}, "Unrecognized request argument supplied: stream_options", "stream_options"),
        ("chat", {"effort": "low"}, "reasoning_effort is not supported", "reasoning_effort"),
        (
            "chat",
            {"max_tokens": 99},
            "Unsupported parameter: 'max_tokens'. Use max_completion_tokens",
            "max_tokens",
        ),
        ("anthropic", {}, "system.0.cache_control: Extra inputs are not permitted", "cache_control"),
        ("anthropic", {}, "thinking: Input tag 'adaptive' does not match", '"thinking"'),
        ("anthropic", {}, "Expected `thinking` or `redacted_thinking`, but found `tool_use`", '"thinking"'),
        ("anthropic", {}, "max_tokens: 128000 > 8192, which is the maximum", "128000"),
        ("responses", {}, "Your organization must be verified to generate reasoning summaries", '"summary"'),
    ],
)
async def test_a_field_that_a_server_refuses_is_left_out_from_then_on(
    provider, server, api_format, settings, refusal, field
):
    server.respond = lambda seen: Reply(status=400, error=refusal) if field.encode() in seen.raw else "Fine."
    model = provider(api_format, **settings)
    assert [(await ask(model)).text for _ in range(2)] == ["Fine.", "Fine."] and len(server.requests) == 3


async def test_a_template_that_wants_roles_to_alternate(provider, server):
    server.script(Reply(status=500, error="Conversation roles must alternate user/assistant"), "Fine.")
    await ask(provider("chat"), [Message("user", [Text("A note.")]), user("Hello.")])
    assert server.requests[1].body["messages"][1:] == [{"role": "user", "content": "A note.\n\nHello."}]


async def test_a_gpt_that_needs_responses_says_so(provider, server):
    assert 'api = "responses"' in str(await failure(provider("chat", model="gpt-6.2-sol")))
    forgive(server, 1)


async def test_llama_cpp_is_waited_for_and_answers_to_any_name(provider, server):
    server.dialect, server.loading, server.window, server.respond = "llamacpp", 4, 4096, "Up."
    reply = await ask(model := provider("chat", model="whatever"))
    assert (reply.text, reply.usage.cost, model.limits.window, model.limits.schemas) == ("Up.", 0, 4096, True)


async def test_lm_studio_s_loaded_model_and_window(provider, simple):
    names = ["text-embedding", "idle", "coder"]
    details = [{"id": name, "state": "not-loaded", "max_context_length": 131_072} for name in names]
    details[2] |= {"state": "loaded", "loaded_context_length": 8192}
    simple.routes = {
        "/v1/models": {"data": [{"id": name, "owned_by": "organization_owner"} for name in names]},
        "/api/v0/models": {"data": details},
    }
    loaded, idle = (provider(provider="openai", base_url=simple.url, model=name) for name in ("", "idle"))
    for model in (loaded, idle):
        await model.prepare(print)
    assert (loaded.model, loaded.limits.window, idle.info.window) == ("coder", 8192, None)


async def test_openrouter_s_listing_gives_limits_and_prices(provider, simple):
    entry = {
        "id": "maker/model",
        "context_length": 200_000,
        "top_provider": {"max_completion_tokens": 9000},
        "supported_parameters": ["tools"],
        "architecture": {"input_modalities": ["text"]},
        "pricing": {"prompt": "0.000003", "completion": "0.000015"},
    }
    simple.routes["/api/v1/models"] = {"data": [{"id": "other"}, entry]}
    model = provider("chat", base_url=f"{simple.url}/api/v1", model="maker/model:nitro")
    await model.prepare(print)
    assert (model.limits.window, model.limits.output, model.limits.images) == (200_000, 9000, False)
    assert (model.info.input_price, model.info.output_price) == pytest.approx((3, 15))


async def test_ollama_behind_another_api_format_is_known_for_its_small_window(provider, simple):
    simple.routes = {
        "/v1/models": {"data": [{"id": "tiny:latest", "owned_by": "library"}]},
        "/api/show": {"capabilities": ["completion", "tools"], "details": {"parameter_size": "1.7B"}},
    }
    await (model := provider("chat", base_url=simple.url, model="tiny")).prepare((seen := []).append)
    assert (model.limits.window, model.limits.parameters) == (4096, 1.7) and "--provider ollama" in seen[
        0
    ].text


@pytest.mark.parametrize(
    ("trained", "settings", "window"),
    [
        (8192, {}, 8192),
        (131_072, {"OLLAMA_CONTEXT_LENGTH": "65536"}, 65_536),
        (131_072, {"context_window": 100_000}, 100_000),
        (8192, {"context_window": 100_000}, 8192),
    ],
)
async def test_ollama_s_window(provider, server, trained, settings, window):
    server.advertised, server.respond = trained, "Hi."
    await ask(model := provider("ollama", **settings))
    assert model.limits.window == server.requests[0].body["options"]["num_ctx"] == window


async def test_ollama_with_no_model_named_takes_one_that_has_tools(provider, server):
    server.models, server.respond = ["embed", "plain", "able"], "Hi."
    server.capabilities = {"embed": ["embedding"], "plain": ["completion"]}
    await ask(provider("ollama", model=""))
    assert server.requests[0].model == "able:latest"
    server.models = []
    assert "ollama pull" in str(await failure(provider("ollama", model="")))


@pytest.mark.parametrize(
    ("status", "message", "cause", "window"),
    [
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "overflow", 200_000),
        (400, "the input length exceeds the context length", "overflow", None),
        (400, "request (5234 tokens) exceeds the available context size (4096 tokens)", "overflow", 4096),
        (400, "the model is loaded with context length of only 4096 tokens", "overflow", 4096),
        (
            400,
            "tokens to keep is greater than the context length (n_keep: 7000>= n_ctx: 4096)",
            "overflow",
            4096,
        ),
        (400, "This model's maximum context length is 32,768 tokens.", "overflow", 32_768),
        (400, "max_tokens must be at least 1, got -812.", "overflow", None),
        (413, "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000", "overflow", 6000),
        (
            429,
            "Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000",
            "overflow",
            30_000,
        ),
        (429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000", "busy", None),
        (429, "Rate limit exceeded: free-models-per-day", "quota", None),
        (400, "Your credit balance is too low to access the API.", "quota", None),
        (402, "Insufficient Balance", "quota", None),
        (400, "API key not valid. Please pass a valid API key.", "auth", None),
        (400, "library/tiny:latest does not support tools", "no_tools", None),
        (400, '"auto" tool choice requires --enable-auto-tool-choice to be set', "no_tools", None),
        (404, "No endpoints found that support image input", "image", None),
        (404, "model 'llama3.2-vision' not found", "not_found", None),
        (400, "Model Not Exist", "not_found", None),
        (500, "model requires more system memory (40 GiB) than is available", "invalid", None),
        (503, "Loading model", "busy", None),
    ],
)
def test_refusals_are_understood_in_every_shape(status, message, cause, window):
    inner = {"message": message}
    for body in ({"error": message}, {"error": inner}, [{"error": inner}], inner, {"detail": message}):
        found = from_response(status, {}, json.dumps(body).encode())
        assert (found.cause, str(found)) == (cause, message)
        assert cause != "overflow" or found.find_number(*WINDOW_SIZE) == window


def test_a_wait_that_is_only_in_the_message():
    assert from_response(429, {}, b'[{"error": {"message": "Please retry in 23.5s."}}]').retry_after == 23.5
