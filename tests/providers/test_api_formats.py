"""What each API format sends and understands when all goes well."""

import asyncio
import base64
from itertools import pairwise

import pytest

from tests.harness import APIS, until
from tests.modelserver import Call, Reply, Usage, call
from tests.modelserver.client import png
from tests.providers.asking import ask, forgive
from weebill.core import events
from weebill.core.messages import Image, Message, Text, ToolCall, ToolResult, user

DIALECTS = [("chat", name) for name in ("deepseek", "openrouter", "gemini", "vllm", "llamacpp", "max_tokens")]
PICTURE = Image("image/png", base64.b64encode(png(3)).decode())


@pytest.mark.parametrize(("api_format", "dialect"), [*((api_format, None) for api_format in APIS), *DIALECTS])
async def test_thinking_and_calls_go_back_as_they_came_also_after_a_resume(
    start, server, api_format, dialect
):
    server.dialect = dialect
    calls = [call("Echo", text='é "😀"\n'), call("Echo", text="two")]
    server.script(Reply("Let me see.", "Two echoes.", calls, redacted=True), "Done.", "Again.")
    driver = await start(api_format)
    assert (await driver.run("Go.")).text == "Done."
    assert "".join(event.text for event in driver.of(events.ThinkingDelta)) == "Two echoes."
    assert "".join(event.text for event in driver.of(events.TextDelta)) == "Let me see.Done."
    assert server.requests[1].results == ['é "😀"\n', "two"] and server.connections == 1
    await driver.host.runner.close()
    assert (await (await start(api_format, resume="1")).run("More.")).text == "Again."
    assert server.requests[2].messages[1].thinking == "Two echoes."
    assert all(later.extends(earlier) for earlier, later in pairwise(server.requests))


@pytest.mark.parametrize(("dialect", "name"), [("vllm", "reasoning"), ("llamacpp", "reasoning_content")])
async def test_reasoning_keeps_its_field(provider, server, dialect, name):
    server.dialect, server.respond = dialect, Reply("Hi.", "Hm.")
    model = provider("chat")
    await ask(model, [user("One."), await ask(model), user("Two.")])
    assert server.requests[1].body["messages"][2] == {"role": "assistant", "content": "Hi.", name: "Hm."}


@pytest.mark.parametrize(
    ("dialect", "model", "refusals"),
    [
        ("deepseek", "deepseek-flash", 0),
        ("deepseek", "alias", 1),
        ("gemini", "gemini-x", 0),
        ("gemini", "alias", 1),
    ],
)
async def test_another_model_s_calls_get_the_field_that_a_server_insists_on(
    provider, server, dialect, model, refusals
):
    server.dialect, server.respond = dialect, "Fine."
    history = [user("Go."), Message("assistant", [ToolCall("a", "Echo", {})], "anthropic:claude")]
    history.append(Message("tool", [ToolResult("ok", call_id="a", name="Echo")]))
    chosen = provider("chat", model=model)
    assert [(await ask(chosen, history)).text for _ in range(2)] == ["Fine.", "Fine."]
    forgive(server, refusals)


@pytest.mark.parametrize("api_format", APIS)
async def test_ids_and_names_from_elsewhere_are_made_valid_and_unique(provider, server, api_format):
    server.respond = "Fine."
    history = [user("Go.")]
    for number, id in enumerate(["functions.Echo:0", "functions.Echo:0", "call_0", "call_0", "x" * 90, ""]):
        history.append(Message("assistant", [ToolCall(id, "mcp.odd name", {})], "chat:other"))
        history.append(Message("tool", [ToolResult(str(number), call_id=id, name="mcp.odd name")]))
    await ask(provider(api_format), history)
    results = [result for message in server.requests[0].messages for result in message.results]
    assert [result.text for result in results] == list("012345") and len({each.id for each in results}) == 6


@pytest.mark.parametrize("api_format", ["chat", "ollama"])
@pytest.mark.parametrize(("index", "ids"), [("zero", True), ("none", True), ("zero", False), ("none", False)])
async def test_calls_with_a_bad_index_or_no_id_stay_apart(provider, server, api_format, index, ids):
    calls = [Call("Echo", {"text": "one"}), Call("Echo", {"text": "two"}), Call("Other", {})]
    server.script(Reply(calls=calls, index=index, ids=ids))
    reply = await ask(provider(api_format))
    assert [(each.name, each.arguments) for each in reply.calls] == [(c.name, c.arguments) for c in calls]
    assert len({each.id for each in reply.calls} - {""}) == 3


@pytest.mark.parametrize("api_format", APIS)
async def test_images_in_prompts_and_results(provider, server, api_format):
    server.respond = "Seen."
    history = [Message("user", [Text("Look."), PICTURE]), Message("assistant", [ToolCall("a", "Echo", {})])]
    history.append(Message("tool", [ToolResult("A picture.", images=[PICTURE], call_id="a", name="Echo")]))
    await ask(provider(api_format), history)
    assert [len(message.images) for message in server.requests[0].messages] == [1, 0, 1]


@pytest.mark.parametrize("api_format", APIS)
async def test_one_provider_serves_conversations_in_turn_without_mixing_them(provider, server, api_format):
    server.respond = "Fine."
    model, first, second = provider(api_format), [user("One.")], [user("Two.")]
    longer = [*first, Message("assistant", [Text("Hm.")]), user("Three.")]
    for messages in (first, longer, second, longer, first, [*first, user("Four.")], first):
        await ask(model, messages)
    texts = [seen.text.split() for seen in server.requests]
    one, three = ["One."], ["One.", "Hm.", "Three."]
    assert texts == [one, three, ["Two."], three, one, ["One.", "Four."], one]


@pytest.mark.parametrize(
    ("api_format", "settings", "cost"),
    [
        ("anthropic", {}, 2 * 0.001 + 10 * 0.002 + 0.1 * 0.03 + 2.5 * 0.004),
        ("anthropic", {"cache_ttl": "1h"}, 2 * 0.001 + 10 * 0.002 + 0.1 * 0.03 + 4 * 0.004),
        ("responses", {}, 2 * 0.001 + 10 * 0.002 + 0.1 * 0.03 + 2.5 * 0.004),
        ("chat", {}, None),
    ],
)
async def test_usage_and_price(provider, server, api_format, settings, cost):
    server.script(Reply("Hi.", usage=Usage(1000, 2000, cache_read=30_000, cache_write=4000)))
    usage = (await ask(provider(api_format, **settings))).usage
    assert (usage.input, usage.output, usage.cache_read, usage.cache_write) == (1000, 2000, 30_000, 4000)
    assert usage.cost == pytest.approx(cost)


async def test_a_long_prompt_costs_the_higher_rate(provider, server):
    server.script(Reply("Hi.", usage=Usage(200_000, 1000)))
    assert (await ask(provider("anthropic", model="haiku"))).usage.cost == pytest.approx(5 * 0.0205)


async def test_cache_marks_sit_on_the_system_prompt_and_where_the_last_two_requests_end(start, server):
    def marked(seen):
        return [n for n, turn in enumerate(seen.body["messages"]) if "cache_control" in turn["content"][-1]]

    server.script(*(call("Echo", text=str(n)) for n in range(3)), "Done.", "A summary.")
    driver = await start("anthropic")
    await driver.run("Go.")
    await driver.run("/compact")
    assert [marked(seen) for seen in server.requests] == [[0], [0, 2], [2, 4], [4, 6], []]
    assert all("cache_control" in seen.body["system"][-1] for seen in server.requests)


@pytest.mark.parametrize(
    ("api_format", "model", "effort", "field", "sent"),
    [
        ("anthropic", "opus", "max", "output_config", {"effort": "max"}),
        ("anthropic", "opus", None, "thinking", {"type": "adaptive", "display": "summarized"}),
        ("anthropic", "claude-opus-4-6", "xhigh", "output_config", {"effort": "high"}),
        ("anthropic", "claude-haiku-4-5", "low", "thinking", {"type": "enabled", "budget_tokens": 2048}),
        ("anthropic", "claude-haiku-4-5", None, "thinking", None),
        ("responses", "gpt-6.3-astra", "none", "reasoning", {"effort": "low", "summary": "auto"}),
        ("responses", "gpt-4.1", "high", "reasoning", None),
        ("chat", "test-model", "low", "reasoning_effort", "low"),
        ("ollama", "test-model", "none", "think", False),
        ("ollama", "gpt-oss", "max", "think", "high"),
    ],
)
async def test_effort_becomes_what_the_model_takes(provider, server, api_format, model, effort, field, sent):
    server.script("Hi.")
    await ask(provider(api_format, model=model, **({"effort": effort} if effort else {})))
    assert server.requests[0].body.get(field) == sent


@pytest.mark.parametrize(("model", "refusals"), [("devstral-medium", 0), ("alias", 1)])
@pytest.mark.parametrize("follower", ["note", "steering", "image", "prompt after an interrupt"])
async def test_mistral_gets_no_user_message_straight_after_a_result(start, server, model, refusals, follower):
    server.dialect, server.respond = "mistral", "Done."
    server.script(call("Act"))
    driver, waiting = await start("chat", model=model), []

    @driver.host.tool(read_only=True)
    async def Act() -> ToolResult:
        """Acts."""
        if follower == "note":
            driver.agent.tell("news", "Extra.")
        elif follower == "steering":
            driver.agent.inbox.append(user("Extra."))
        elif follower != "image":
            waiting.append(asyncio.Event())
            await waiting[0].wait()
        return ToolResult("Acted.", images=[PICTURE] if follower == "image" else [])

    turn = asyncio.create_task(driver.run("Go."))
    if follower == "prompt after an interrupt":
        await until(lambda: waiting)
        driver.host.interrupt()
        await turn
        turn = driver.run("Extra.")
    assert (await turn).text == (await driver.run("More.")).text == "Done."
    last = server.requests[1].messages[-1]
    assert last.images if follower == "image" else "Extra." in last.text
    assert all(later.extends(earlier) for earlier, later in pairwise(server.requests))
    forgive(server, refusals)


@pytest.mark.parametrize(("model", "refusals"), [("mistral-large", 0), ("alias", 1)])
async def test_mistral_gets_another_model_s_call_ids_in_its_own_form(provider, server, model, refusals):
    server.dialect, server.respond = "mistral", "Fine."
    history = [user("Go."), Message("assistant", [ToolCall("toolu_01", "Echo", {})], "anthropic:claude")]
    history.append(Message("tool", [ToolResult("ok", call_id="toolu_01", name="Echo")]))
    assert (await ask(provider("chat", model=model), history)).text == "Fine."
    forgive(server, refusals)


@pytest.mark.parametrize("api_format", APIS)
async def test_the_image_of_a_failed_call_reaches_the_model(provider, server, api_format):
    server.respond = "Fine."
    results = [
        ToolResult("It broke.", "error", [PICTURE], call_id="a", name="Echo"),
        ToolResult("It worked.", "ok", [PICTURE], call_id="b", name="Echo"),
    ]
    calls = [ToolCall("a", "Echo", {}), ToolCall("b", "Echo", {})]
    await ask(provider(api_format), [user("Go."), Message("assistant", calls), Message("tool", results)])
    (seen,) = server.requests
    assert seen.results == ["It broke.", "It worked."] and len(seen.messages[-1].images) == 2
    assert seen.messages[-1].results[0].is_error == (api_format == "anthropic")
