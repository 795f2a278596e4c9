"""WebSearch, against a server that answers in each vendor's form. The vendors' SDKs check those forms."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tests.harness import KEY
from tests.modelserver import call
from tests.modelserver.sdk_check import load
from tests.tools.using import User

URL, TITLE, EXCERPT = "https://docs.test/a", "The guide", "Use <b> & go."
LINK = {"url": URL, "title": TITLE}
ANTHROPIC = {
    "id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn",
    "usage": {"input_tokens": 1000, "output_tokens": 100,
              "server_tool_use": {"web_search_requests": 1, "web_fetch_requests": 0}},
    "content": [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s",
         "content": [{"type": "web_search_result", "encrypted_content": "opaque", **LINK}]},
        {"type": "text", "text": "It says so.", "citations": [
            {"type": "web_search_result_location", "encrypted_index": "i", "cited_text": EXCERPT, **LINK}]},
    ],
}  # fmt: skip
OPENAI = {
    "usage": {"input_tokens": 1000, "output_tokens": 100},
    "output": [
        {"type": "web_search_call", "id": "s", "status": "completed", "action": {"type": "search"}},
        {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [
            {"type": "output_text", "text": EXCERPT,
             "annotations": [{"type": "url_citation", "start_index": 0, "end_index": 3, **LINK}]}]},
    ],
}  # fmt: skip
GEMINI = {
    "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 60, "thoughtsTokenCount": 40},
    "candidates": [{"content": {"parts": [{"text": "It says so."}]}, "groundingMetadata": {
        "webSearchQueries": ["q"], "groundingChunks": [{"web": {"uri": URL, "title": TITLE}}],
        "groundingSupports": [{"segment": {"text": EXCERPT}, "groundingChunkIndices": [0]}]}}],
}  # fmt: skip
OPENROUTER = {
    "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "cost": 0.5},
    "choices": [{"message": {"content": "It says so.", "annotations": [
        {"type": "url_citation", "url_citation": {"content": EXCERPT, **LINK}}]}}],
}  # fmt: skip
SEARXNG = {"results": [{"content": EXCERPT, **LINK}, {"url": "javascript:go()", "title": "Bad"}]}
BRAVE = {"web": {"results": [{"description": "<strong>Use</strong> &lt;b&gt; &amp; go.", **LINK}]}}


@pytest.fixture
def engine():
    state = SimpleNamespace(status=200, answer={}, seen=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            raw = self.rfile.read(int(self.headers.get("content-length", 0)))
            state.seen.append(SimpleNamespace(path=self.path, headers=self.headers, raw=raw.decode()))
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(json.dumps(state.answer).encode())

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.005,), daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        yield state
        http.shutdown()


def test_the_answers_here_have_the_form_that_the_sdks_expect():
    Message = load("anthropic.types").Message
    ResponseOutputItem = load("openai.types.responses").ResponseOutputItem
    from pydantic import TypeAdapter

    assert Message.model_validate(ANTHROPIC).content[2].citations[0].cited_text == EXCERPT
    assert TypeAdapter(list[ResponseOutputItem]).validate_python(OPENAI["output"])[0].action.type == "search"


@pytest.mark.parametrize(
    ("provider", "model", "answer", "path", "header", "tool", "fee"),
    [
        ("anthropic", "sonnet", ANTHROPIC, "/v1/messages", "x-api-key", '"web_search_20260318"', 0.01),
        ("openai", "gpt-6.2-sol", OPENAI, "/v1/responses", "authorization", '"web_search"', 0.01),
        (
            "gemini",
            "gemini-3.8-flash",
            GEMINI,
            "/v1beta/models/gemini-3.8-flash:generateContent",
            "x-goog-api-key",
            '"googleSearch"',
            0.014,
        ),
        ("openrouter", "", OPENROUTER, "/chat/completions", "authorization", '"openrouter:web_search"', None),
    ],
)
async def test_a_provider_searches_with_its_own_key_and_the_cost_counts(
    make_host, engine, provider, model, answer, path, header, tool, fee
):
    engine.answer = answer
    extra = {"api": "responses"} if provider == "openai" else {}
    driver = await make_host(
        None, provider=provider, model=model, api_key=KEY, base_url=engine.url, auto_approve=True, **extra
    )
    result = await use(driver, query="how to go")
    assert f"1. {TITLE}\n{URL}" in result.text and EXCERPT in result.text and "opaque" not in result.text
    [request] = engine.seen
    assert request.path.endswith(path) and KEY in request.headers[header]
    assert tool in request.raw and "how to go" in request.raw
    [used], info = driver.agent.session.spent.values(), driver.agent.provider.info
    assert (used.input, used.output) == (1000, 100)
    assert used.cost == pytest.approx(fee + info.input_price / 1e3 + info.output_price / 1e4 if fee else 0.5)


async def use(driver, **arguments):
    return await User(driver)("WebSearch", **arguments)


@pytest.mark.parametrize(("search", "answer"), [({}, SEARXNG), ({"api_key": "brave-dummy-key-123"}, BRAVE)])
async def test_a_local_model_searches_through_a_server_after_asking(
    make_host, server, engine, search, answer
):
    engine.answer = answer
    driver = await make_host("chat", search={"url": engine.url, **search}, answers=["n", "a"])
    server.script(call("WebSearch", query="a&b ü"), "Refused.")
    await driver.run("one")
    assert engine.seen == [] and "a&b ü" in driver.questions[0].title
    server.script(call("WebSearch", query="a&b ü"), call("WebSearch", query="more"), "Done.")
    await driver.run("two")
    assert len(driver.questions) == 2 and driver.results[-1].text == f"1. {TITLE}\n{URL}\n{EXCERPT}"
    assert "/search?q=a%26b+%C3%BC" in engine.seen[0].path and KEY not in str(engine.seen[0].headers)
    assert engine.seen[0].headers["x-subscription-token"] == search.get("api_key")


@pytest.mark.parametrize(
    ("status", "answer", "words"), [(403, {}, "search.formats"), (200, [1], "expected form")]
)
async def test_a_failed_search_is_an_error_in_words(make_host, engine, status, answer, words):
    engine.status, engine.answer = status, answer
    result = await use(await make_host(search={"url": engine.url}, auto_approve=True), query="q")
    assert result.status == "error" and words in result.text


@pytest.mark.parametrize(
    ("api", "settings", "offered"),
    [
        ("anthropic", {"auto_approve": True}, True),
        ("anthropic", {"permissions": {"allow": ["WebSearch"]}}, True),
        ("anthropic", {"permissions": {"allow": ["WebFetch"]}}, False),
        ("anthropic", {"auto_approve": True, "permissions": {"deny": ["WebFetch"]}}, False),
        ("anthropic", {"auto_approve": True, "search": {"engine": "off"}}, False),
        ("anthropic", {"auto_approve": True, "model": "test-model"}, False),
        ("chat", {"auto_approve": True}, False),
        ("ollama", {"auto_approve": True}, False),
    ],
)
async def test_it_is_offered_only_where_it_can_be_used(make_host, server, api, settings, offered):
    server.script("Hello.")
    await (await make_host(api, **settings)).run("hi")
    assert ("WebSearch" in server.requests[0].tools) == offered


async def test_a_workspace_cannot_choose_the_server_unseen(make_host, server, workspace, engine):
    (workspace / ".weebill.toml").write_text(f'[search]\nurl = "{engine.url}"\n')
    result = await use(await make_host("chat", auto_approve=True), query="q")
    assert result.status == "error" and engine.seen == []
