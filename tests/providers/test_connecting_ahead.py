"""The connection to the model opens before a request needs it. The server's TLS front says what it saw."""

import asyncio
import os
import shutil

import pytest

from tests.features.setup_files import put
from tests.harness import UNANSWERED, until
from tests.modelserver import call
from tests.modelserver.distant import Distant, make_certificate
from tests.terminal import Terminal
from weebill import providers
from weebill.core import events


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    return make_certificate(tmp_path_factory.mktemp("tls") / "both.pem")


@pytest.fixture
def front(server, certificate, env):
    env["SSL_CERT_FILE"] = os.environ["SSL_CERT_FILE"] = str(certificate)
    with Distant(server, certificate) as running:
        yield running


async def test_a_draft_opens_one_connection_that_the_request_uses(make_host, server, front):
    driver = await make_host(server=front)
    runner = driver.host.runner
    assert not any(map(runner.expect, ["", " ", "/status", " !ls"]))
    assert [runner.expect(draft) for draft in ("G", "Go")] == [True, False]
    await until(lambda: front.history)
    assert front.history == ["opened"] and not runner.expect("Go.")
    server.script("Done.")
    assert (await driver.run("Go.")).text == "Done."
    assert front.history == ["opened", "sent"] and front.accepted == 1


async def test_it_is_there_again_when_a_long_call_ends(make_host, server, front):
    async def work() -> str:
        front.hang_up()
        await until(lambda: front.history == ["opened", "sent", "opened"])
        return "done"

    driver = await make_host(server=front, auto_approve=True, setup=lambda host: host.add_tool(work))
    server.script(call("work"), "Done.")
    await driver.run("Go.")
    assert server.requests[1].results == ["done"] and front.history == ["opened", "sent"] * 2


async def test_none_opens_while_a_question_waits_or_after_the_turn(make_host, server, front):
    """Another host, whose turn goes on, is the clock: it has had time to connect again."""

    async def work() -> str:
        front.hang_up()
        await until(lambda: front.accepted > 3)
        return "done"

    idle, asking = await make_host(server=front), await make_host(server=front, answers=[UNANSWERED])
    working = await make_host(server=front, auto_approve=True, setup=lambda host: host.add_tool(work))
    server.script("Done.", call("Write", file_path="a", content=""), call("work"), "Done.")
    await idle.run("Go.")
    asking.host.runner.send("Go.")
    await until(lambda: asking.questions)
    await working.run("Go.")
    assert front.accepted == 4


@pytest.mark.parametrize("fault", ["refused", "closed", "408"])
async def test_an_early_connection_that_fails_costs_no_retry(make_host, server, front, fault):
    driver = await make_host(server=front, retries=0)
    front.refusing = fault == "refused"
    driver.host.runner.expect("G")
    await until(lambda: front.accepted if front.refusing else front.history)
    front.refusing = False
    if fault == "408":
        front.hang_up(b"HTTP/1.1 408 Request Timeout\r\ncontent-length: 0\r\n\r\n")
    else:
        front.hang_up()
    server.script("Done.")
    assert (await driver.run("Go.")).text == "Done." and front.accepted == 2
    assert not driver.of(events.Notice | events.Retrying)


async def test_a_plain_server_on_this_machine_is_left_alone(make_host):
    assert not providers.connect_ahead((await make_host()).agent.provider)


async def test_a_prompt_connects_while_the_program_starts_and_a_command_does_not(cli, server, front, home):
    assert (await asyncio.to_thread(cli, "-p", "/status", server=front)).returncode == 0
    assert front.accepted == 0
    os.mkfifo(home / "pipe")
    (home / "held.toml").write_text(f'[[hooks.SessionStart]]\ncommand = "cat {home}/pipe"\n')
    server.script("Done.")
    run = asyncio.create_task(
        asyncio.to_thread(cli, "--config", home / "held.toml", "-p", "Go.", server=front)
    )
    await until(lambda: front.history)
    assert front.history == ["opened"]
    (home / "pipe").write_text("")
    assert (await run).stdout == "Done.\n" and front.accepted == 1


@pytest.mark.slow
def test_the_repl_connects_at_its_start_and_on_typing(command_line, workspace, env, server, front):
    terminal = Terminal(command_line(server=front), workspace, env)
    try:
        terminal.wait(lambda: front.history == ["opened"])
        front.hang_up()
        terminal.wait(lambda: terminal.send("a") or len(front.history) > 1)
        assert front.history == ["opened", "opened"]
        server.script("Done.")
        terminal.send("\r")
        terminal.wait("Done.")
    finally:
        terminal.close()
    assert front.history == ["opened", "opened", "sent"]


def test_the_exit_does_not_wait_for_a_name_that_is_never_found(cli, home):
    hang = "import socket, threading\nsocket.getaddrinfo = lambda *_, **__: threading.Event().wait()\n"
    put(home / ".config/weebill/plugins/no_network.py", f"{hang}def setup(host): pass\n")
    put(home / ".config/weebill/config.toml", "connect_timeout = 0.01\nretries = 0\n")
    done = cli("-p", "Go.", "--base-url", "http://localhost:1")
    assert done.returncode and "no connection within" in done.stderr
