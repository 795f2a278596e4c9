"""/effort, /add-dir, /rename, /config and /status."""

import socket

import pytest

from tests.harness import KEY
from tests.modelserver import call


def effort(request):
    return request.body.get("output_config", {}).get("effort")


async def test_effort_holds_across_a_rewind_a_model_and_a_resume(make_host, server):
    driver = await make_host()
    server.script("One.", "Two.", "Three.", "Four.", "Five.")
    await driver.run("one")
    assert (await driver.run("/effort LOW")).text == "Effort: low."
    assert "There is no level" in (await driver.run("/effort fast")).error
    await driver.run("/rewind 1 --yes")
    await driver.run("/model opus")
    await driver.run("two")
    await driver.host.runner.close()
    resumed = await make_host(resume="1")
    await resumed.run("three")
    await resumed.run("/effort default")
    await resumed.run("four")
    await resumed.run("/effort low")
    await resumed.host.runner.close()
    await (await make_host(resume="1", effort="high")).run("five")
    assert list(map(effort, server.requests)) == [None, "low", "low", None, "high"]


async def test_an_added_folder_is_open_and_covered_by_undo_in_that_session_alone(make_host, server, tmp_path):
    (other := tmp_path / "other lib").mkdir()
    write = call("Write", file_path=str(other / "a.txt"), content="a")
    driver = await make_host(mode="accept-edits")
    server.script(write, "Refused.", write, "Done.")
    await driver.run("one")
    assert not (other / "a.txt").exists()
    assert "is not a folder" in (await driver.run("/add-dir ../none")).error
    await driver.run(r"/add-dir ../other\ lib")
    await driver.run("two")
    assert f"Also open to you: {other}" in server.requests[2].text and (other / "a.txt").exists()
    await driver.run("/undo --yes")
    assert not (other / "a.txt").exists()
    await driver.run("/save out.jsonl")
    await driver.host.runner.close()
    resumed = await make_host(resume="1")
    assert str(other) in resumed.agent.policy.roots
    await resumed.run("/load out.jsonl")  # An export may be a stranger's.
    assert str(other) not in resumed.agent.policy.roots


@pytest.mark.parametrize("first", [True, False])
async def test_a_renamed_session_is_listed_found_and_whole(make_host, server, first):
    driver = await make_host()
    server.script("One.", "Two.")
    lines = ['/rename "Login \x1b[31mbug"', "one"]
    for line in [*(lines if first else reversed(lines)), "two"]:
        await driver.run(line)
    await driver.host.runner.close()
    resumed = await make_host(resume="login bug")
    assert [found.title for found in (await resumed.run("/history login two")).data] == ["Login bug"]
    assert [m.text for m in resumed.agent.session.messages if m.text] == ["one", "One.", "two", "Two."]


async def test_config_saves_checked_values_and_shows_no_secret(make_host, home):
    file = home / ".config" / "weebill" / "config.toml"
    file.parent.mkdir(parents=True)
    file.write_text('# Mine.\n[permissions]\ndeny = ["Read(a)"]\n[openai.headers]\nx = "token-of-mine"\n')
    driver = await make_host()
    for line in [
        "max-turns 7",
        "permissions.deny 'Bash(rm *)'",
        "theme=light --workspace",
        "retries 1",
        "retries --unset",
    ]:
        assert (await driver.run(f"/config {line}")).outcome == "done", line
    refused = {
        "max_turns many": "max_turns",
        "max_trns 1": "`max_turns`?",
        "api_key abc": "/setup",
        "mcp_servers x": "table",
    }
    for line, words in refused.items():
        assert words in (await driver.run(f"/config {line}")).error
    again = await make_host()
    assert again.agent.policy.max_turns == 7 and {"Read(a)", "Bash(rm *)"} <= set(again.agent.policy.deny)
    shown = (await again.run("/config")).text
    assert '"light"' in shown and "retries" not in shown and KEY not in shown and "token-of-mine" not in shown
    assert file.read_text().count("# Mine.") == 1


async def test_status_shows_the_session_and_then_a_companion(make_host, server, workspace):
    driver = await make_host(mode="plan")
    server.script("Hello.")
    await driver.run("hi")
    facts = (status := await driver.run("/status")).data["session"]
    assert (facts["provider"], facts["mode"], facts["sandbox"]) == ("anthropic", "plan", "off")
    assert facts["model"] == driver.agent.provider.model and facts["cost"] != "$0.0000"
    assert str(workspace) in status.text and "Hunger" not in status.text
    await driver.run("/feed")
    text = (await driver.run("/status")).text
    assert text.index("Cost") < text.index("Hunger")


async def test_status_asks_the_server_for_the_model_and_its_window(make_host, server):
    driver = await make_host("ollama")
    before = (await driver.run("/status")).data["session"]["context"]
    server.script("Hello.")
    await driver.run("hi")
    assert before.endswith(f" of {driver.host.status.context().limit:,} tokens before compaction")
    assert driver.agent.provider.limits.window == 32_768

    server.models = ["test-model"]
    driver = await make_host(None, provider="llamacpp", base_url=server.url)
    assert (await driver.run("/status")).data["session"]["model"] == "test-model"

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        driver = await make_host(None, provider="llamacpp", base_url=url, retries=0)
        facts = (await driver.run("/status")).data["session"]
    assert "not known" in facts["model"] and "a guess" in facts["context"]
