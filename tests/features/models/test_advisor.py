import pytest

from tests.harness import KEY
from tests.modelserver import ModelServer, Reply, call

ASK = call("Advisor", question="Lock or queue?")


@pytest.fixture
def wise(home):
    """A second provider, in another API format."""
    with ModelServer(window=8192, dialect="vllm", models=["sage"]) as server:
        (config := home / ".config/weebill").mkdir(parents=True)
        (config / "config.toml").write_text(
            f'# Mine.\n[openai]\nbase_url = "{server.url}"\napi_key = "{KEY}"\n'
        )
        server.respond = "Use a queue."
        yield server
    assert server.rejections == []


async def test_advice_from_another_provider_is_limited_per_turn_and_counted(make_host, server, wise):
    server.script(Reply(thinking="Hard.", calls=[ASK] * 3), "Done.", ASK, "Done.")
    driver = await make_host(advisor_model="openai:sage", advisor_max_uses=2)
    await driver.run("Fix the race. " + "Details. " * 9000)
    assert server.requests[1].results[:2] == ["Use a queue."] * 2 and "spent" in server.requests[1].results[2]
    seen = wise.requests[0]
    assert seen.model == "sage" and not seen.tools
    assert "Fix the race." in seen.text and seen.text.endswith("Question: Lock or queue?")
    await driver.run("Again.")
    assert len(wise.requests) == 3 and driver.agent.session.spent["sage"].output > 0


async def test_an_advisor_with_a_smaller_window_than_was_thought_gets_less(make_host, server, wise):
    wise.advertised = 0
    server.script(ASK, "Done.")
    await (await make_host(advisor_model="openai:sage")).run("Details. " * 9000)
    assert server.requests[1].results == ["Use a queue."] and len(wise.rejections) == 1
    wise.rejections.clear()


async def test_a_failing_advisor_does_not_end_the_turn(make_host, server, wise):
    wise.script(Reply(quota=True))
    server.script(ASK, "On my own, then.")
    driver = await make_host(advisor_model="openai:sage")
    assert (await driver.run("Go.")).text == "On my own, then." and driver.results[0].status == "error"


async def test_the_command(make_host, server, wise):
    server.respond = "Fine."
    driver = await make_host()
    assert "No advisor" in (await driver.run("/advisor")).text
    await driver.run("Hi.")
    assert "Advisor" not in server.requests[-1].tools
    assert "after /clear" in (await driver.run("/advisor openai:sage")).text
    config = driver.host.settings.user_file.read_text()
    assert "# Mine." in config and 'advisor_model = "openai:sage"' in config
    assert (await driver.run("/advisor ask Which?")).text == "Use a queue."
    await driver.run("Do that.")
    assert "Use a queue." in server.requests[-1].last and server.requests[-1].extends(server.requests[0])
    await driver.run("/clear")
    await driver.run("Hi.")
    assert "Advisor" in server.requests[-1].tools
    await driver.run("/advisor OFF")
    server.script(ASK)
    await driver.run("Ask.")
    assert "is off" in server.requests[-1].results[0] and len(wise.requests) == 1


async def test_a_workspace_cannot_choose_the_advisor_untrusted(make_host, server, workspace):
    (workspace / ".weebill.toml").write_text('advisor_model = "openai:sage"\n')
    server.respond = "Fine."
    for trust in (False, True):
        await (await make_host(trust=trust)).run("Hi.")
        assert ("Advisor" in server.requests[-1].tools) == trust
