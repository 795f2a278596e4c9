"""/model, the fallback model, /cost, the budget, and the doctor's checks of a provider."""

import asyncio
import json

import pytest

from tests.harness import APIS, KEY, api_settings
from tests.modelserver import ModelServer, Reply, Usage, call
from weebill.core.errors import ConfigError
from weebill.core.events import Answer
from weebill.core.policy import Narrowing

GLOB = call("Glob", pattern="*")
DOLLAR = Usage(0, 100_000)  # At the default model's price.


@pytest.fixture
def all_set_up(env, server):
    for name in ("ANTHROPIC", "OPENAI"):
        env |= {f"{name}_API_KEY": f"{KEY}-{name}", f"{name}_BASE_URL": server.url}
    env["OLLAMA_HOST"] = server.url


def models(server):
    return [seen.model for seen in server.requests]


@pytest.mark.parametrize(("api", "dialect"), [("responses", None), ("chat", None), ("chat", "deepseek")])
async def test_a_conversation_goes_round_the_providers_and_back(make_host, server, all_set_up, api, dialect):
    server.respond = lambda seen: "Done." if seen.results else Reply("So.", f"{seen.model} thinks.", [GLOB])
    driver = await make_host(None, openai={"api": api})
    tour = [
        "claude-sonnet-5-6",
        "openai:deepseek-flash",
        "ollama:q:8b",
        "opus",
        "anthropic:claude-sonnet-5-6",
    ]
    for number, spec in enumerate(tour):
        server.dialect = dialect if number == 1 else None
        assert (await driver.run(f"/model {spec}")).text.startswith("Now using")
        assert (await driver.run(f"Prompt {number}.")).text == "Done."
    assert [seen.api for seen in server.requests[::2]] == [
        "anthropic",
        api,
        "ollama",
        "anthropic",
        "anthropic",
    ]
    for seen in server.requests:
        assert {message.thinking for message in seen.messages} <= {"", f"{seen.model} thinks."}
        key = {"anthropic": f"Bearer {KEY}-ANTHROPIC", "ollama": None}.get(seen.api, f"Bearer {KEY}-OPENAI")
        assert seen.headers.get("authorization") == key
    assert server.requests[-1].extends(server.requests[1])
    assert all(f"Prompt {number}." in server.requests[-1].text for number in range(5))


async def test_listing_searching_and_picking(make_host, server, all_set_up):
    server.models = ["claude-sonnet-5-6", *(f"model-{n}" for n in range(40))]
    driver = await make_host(None, answers=["ollama:model-3:latest", Answer(text="openai:model-39")])
    listed = await driver.run("/model list")
    assert listed.data[0]["current"] and "$2 / $10" in listed.text and "openai has 11 more" in listed.text
    found = (await driver.run("/model list MODEL-39")).data
    assert [row["provider"] for row in found if not row["current"]] == ["anthropic", "openai", "ollama"]
    for chosen in ("model-3:latest", "model-39", "model-39"):  # The last question is dismissed.
        await driver.run("/model")
        assert driver.agent.provider.model == chosen


async def test_a_switch_that_cannot_work_is_said(make_host, server, env):
    server.models, env["OLLAMA_HOST"] = ["test-model", "coder"], server.url
    driver = await make_host("chat")
    assert "ANTHROPIC_API_KEY" in (await driver.run("/model opus")).error
    assert "ollama pull codr" in (await driver.run("/model ollama:codr")).error
    assert driver.agent.provider.model == "test-model"
    assert "The nearest is coder" in (await driver.run("/model codr")).text
    server.key = "another"
    assert "refused the key" in (await driver.run("/model coder")).text


async def test_the_choice_comes_back_with_its_session_unless_a_flag_names_a_model(
    make_host, server, all_set_up
):
    server.respond = "Hi."
    runs = [
        ({}, ["/model opus", "/clear"]),
        ({"resume": "1"}, []),
        ({"resume": "1", "model": "haiku"}, []),
        ({}, []),
    ]
    for settings, commands in runs:
        driver = await make_host(None, **settings)
        for line in (*commands, "Hello."):
            await driver.run(line)
        await driver.host.runner.close()
    assert [model.split("-")[1] for model in models(server)] == ["opus", "opus", "haiku", "sonnet"]


@pytest.mark.parametrize("api_format", APIS)
@pytest.mark.parametrize("fault", [Reply(status=529), Reply(quota=True)], ids=["busy", "quota"])
async def test_the_fallback_finishes_the_turn_and_hands_back(make_host, server, api_format, fault):
    server.script(Reply(thinking="Hm.", calls=[GLOB]), fault, GLOB, "From the spare.", "Back.")
    driver = await make_host(api_format, fallback_model="spare", retries=0)
    assert [(await driver.run(line)).text for line in ("One.", "Two.")] == ["From the spare.", "Back."]
    first = models(server)[0]
    assert models(server) == [first, first, "spare", "spare", first]
    assert driver.notices[0].endswith("). Going on with spare for this turn.")


async def test_the_fallback_may_be_another_provider_s_and_serves_a_child(make_host, server, env):
    env["OLLAMA_HOST"], server.respond = server.url, "From the spare."
    with ModelServer() as down:
        down.respond = Reply(status=503)
        driver = await make_host(server=down, fallback_model="ollama:spare", retries=1, retry_delay=0)
        assert (await driver.agent.spawn("worker", Narrowing()).run("Go.")).text == "From the spare."
    assert len(down.requests) == 2 and driver.agent.provider.name == "anthropic"


async def test_when_the_fallback_is_no_help(make_host, server):
    server.script(Reply(status=400, error="Bad."), Reply(status=529), Reply(status=529))
    driver = await make_host(fallback_model="spare", retries=0)
    assert "Bad" in (await driver.run("One.")).error and "busy" in (await driver.run("Two.")).error
    assert models(server)[1:] == [driver.agent.provider.model, "spare"]
    assert "OPENAI_API_KEY" in (await make_host(fallback_model="openai:spare")).notices[0]


async def test_cost_by_model_with_a_price_unknown_or_set_and_after_a_resume(make_host, server):
    server.respond = Reply("Hi.", usage=Usage(10_000, 1000, cache_read=30_000))
    driver = await make_host(models={"priced": {"input_price": 1, "output_price": 10}})
    assert "Nothing is spent" in (await driver.run("/cost")).text
    for line in ("One.", "/model priced", "Two.", "/model odd", "Three."):
        await driver.run(line)
    await driver.host.runner.close()
    report = await (await make_host(resume="1")).run("/cost")
    costs = {model: usage["cost"] for model, usage in report.data["models"].items()}
    assert costs == pytest.approx({"claude-sonnet-5-6": 0.033, "priced": 0.05, "odd": None})
    assert all(words in report.text for words in ("75%", "$0.0830 + unknown", '[models."odd"]'))


async def test_a_bad_price_names_its_key(make_host):
    with pytest.raises(ConfigError, match=r"models\.m.*input_price"):
        await make_host(models={"m": {"input_price": -1}})


async def test_the_budget_stops_before_the_next_request_and_a_higher_one_goes_on(make_host, server):
    server.respond = lambda seen: Reply(calls=[call("Glob", pattern=str(len(server.requests)))], usage=DOLLAR)
    driver = await make_host(max_cost=1.5, compact_at=0)
    for line in ("One.", "Two."):
        result = await driver.run(line)
        assert (result.outcome, result.exit_code, len(server.requests)) == ("max_cost", 1, 2)
    assert "$2.00" in result.error and "$1.50" in result.error
    await driver.host.runner.close()
    await (await make_host(max_cost=3, compact_at=0, resume="1")).run("Three.")
    assert len(server.requests) == 3


async def test_children_share_the_budget(make_host, server):
    server.respond = lambda seen: Reply(calls=[call("Glob", pattern=str(len(server.requests)))], usage=DOLLAR)
    driver = await make_host(max_cost=5, compact_at=0)
    child = driver.agent.spawn("child", Narrowing())
    agents = [child, child.spawn("grandchild", Narrowing()), driver.agent.spawn("other", Narrowing())]
    results = await asyncio.gather(*(agent.run("Go.") for agent in agents))
    assert {result.outcome for result in results} == {"max_cost"}
    assert 5 <= len(server.requests) <= 7  # Each may have had one request under way.
    assert (await driver.run("/cost")).data["total"]["cost"] == pytest.approx(len(server.requests))
    assert (await driver.run("Go.")).outcome == "max_cost"


async def test_a_budget_with_no_price_warns_once(make_host, server):
    server.script(GLOB, "Done.")
    driver = await make_host("chat", max_cost=1)
    await driver.run("Go.")
    assert ["--max-cost cannot count it" in text for text in driver.notices] == [True]


def test_the_budget_when_headless(cli, server):
    server.script(Reply(calls=[GLOB], usage=Usage(0, 50_000)))
    done = cli("-p", "Go.", "--max-cost", "0.1", "--output-format", "json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["subtype"], result["total_cost_usd"]) == (1, "error_max_budget_usd", 0.5)


async def doctor(make_host, api_format, **settings):
    checks = (await (await make_host(api_format, **settings)).run("/doctor")).data["checks"]
    return {check["name"]: check for check in checks if check["name"] in ("key", "endpoint", "model")}


@pytest.mark.parametrize("api_format", APIS)
async def test_the_doctor_tells_key_from_model_from_endpoint_and_spends_nothing(
    make_host, server, api_format
):
    async def failed(model):
        checks = await doctor(make_host, api_format, model=model, api_key=KEY)
        return {name: check["cure"] for name, check in checks.items() if check["status"] == "failed"}

    server.models = ["claude-haiku-4-5", "other"]
    assert await failed("claude-haiku-4-5") == {}
    assert "--model" in (await failed("claude-haiku-4"))["model"]
    server.key = "another"
    assert list(await failed("other")) == ["key"] and not server.requests
    server.stop()
    assert list(await failed("other")) == ["endpoint"]


async def test_the_doctor_accepts_gemini_s_names_and_a_server_with_no_listing(make_host, server):
    server.models = ["models/gemini-x", "models/gemini-y"]
    assert (await doctor(make_host, "chat", model="gemini-x", context_window=9000))["model"]["status"] == "ok"
    checks = await doctor(
        make_host, None, **api_settings("chat", server) | {"base_url": f"{server.url}/v2", "api_key": ""}
    )
    assert [check["status"] for check in checks.values()] == ["ok", "warning", "warning"]


async def test_the_doctor_names_a_certificate_file_that_is_missing(make_host, server, env):
    env["SSL_CERT_FILE"] = "missing.pem"
    checks = await doctor(make_host, "anthropic", base_url=server.url.replace("http", "https"))
    assert "SSL_CERT_FILE: cannot load missing.pem" in checks["endpoint"]["detail"]


async def test_offline_no_model_can_be_named_and_a_bad_url_is_no_obstacle(make_host, server):
    driver = await make_host(offline=True, base_url="ftp://box")
    assert "--offline" in (await driver.run("/model opus")).error
    assert "Compaction comes" not in (await driver.run("/stats")).text
    with pytest.raises(ConfigError, match="offline"):
        driver.host.models.get("ollama:any")


async def test_stats_has_the_server_s_window_before_the_first_prompt(make_host):
    assert (await (await make_host("ollama")).run("/stats")).data["window"] == 32_768
