"""A call that only reads starts while its reply streams. A loopback site shows when WebFetch began."""

import asyncio
import threading

import pytest
from msgspec.structs import replace

from tests.harness import APIS, until
from tests.modelserver import Reply, call
from weebill.core import events
from weebill.core.messages import Text


@pytest.fixture
async def site():
    """Answers every path with its name, but /away with a redirect to another host. `asked` has the paths."""

    async def serve(reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        listener.asked.append(path)
        status = f"302 Found\r\nlocation: http://localhost:{port}/there" if path == "/away" else "200 OK"
        writer.write(f"HTTP/1.1 {status}\r\ncontent-type: text/plain\r\n\r\npage {path}".encode())
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1") as listener:
        port = listener.sockets[0].getsockname()[1]
        listener.asked = []
        listener.fetch = lambda path: call("WebFetch", url=f"http://127.0.0.1:{port}{path}")
        yield listener


def unfinished(*calls, **fault):
    """A reply whose calls have all streamed, and whose end waits for `reply.hold_end.set()`."""
    return Reply(calls=calls, hold_end=threading.Event(), **fault)


def logged(driver):
    """What the log holds of a.txt having been asked for, started on or read."""
    session = driver.agent.session
    with open(session.log.path) as file:
        return [*session.started, *(line for line in file if "/a.txt" in line or '"a.txt"' in line)]


def shown(driver):
    return driver.of(events.ToolStarted | events.ToolEnded | events.ToolOutput | events.Asked)


def came_after_the_reply(driver, kind):
    reply = next(event for event in driver.of(events.MessageAdded) if event.message.calls)
    return driver.events.index(reply) < driver.events.index(driver.of(kind)[0])


async def streamed(driver, reply):
    """Wait until the last call's arguments have arrived, and whatever they started has had its turn."""
    last = reply.calls[-1]
    whole = last.name, len(last.json)
    await until(lambda: any((d.name, d.size) == whole for d in driver.of(events.CallDelta)))
    await asyncio.sleep(0)


@pytest.mark.parametrize("api_format", APIS)
async def test_reads_run_once_and_before_the_reply_ends(make_host, server, site, workspace, api_format):
    (workspace / "a.txt").write_text("old\n")
    driver = await make_host(api_format, auto_approve=True)
    reply = unfinished(call("Read", file_path="a.txt"), site.fetch("/one"), site.fetch("/two"), ids=False)
    server.script(reply, call("Write", file_path="a.txt", content="new\n"), "Done.")
    turn = asyncio.create_task(driver.run("Go."))
    await until(lambda: len(site.asked) == 2)
    assert not shown(driver) and not logged(driver)
    reply.hold_end.set()
    assert (await turn).text == "Done."
    assert server.requests[1].results == ["1|old", "page /one", "page /two"]
    assert sorted(site.asked) == ["/one", "/two"] and len(driver.of(events.ToolStarted)) == 4
    assert (workspace / "a.txt").read_text() == "new\n"  # The file counts as read.
    assert came_after_the_reply(driver, events.ToolStarted)


@pytest.mark.parametrize("end", ["dropped", "refused", "interrupted"])
async def test_a_reply_that_fails_leaves_only_its_fetch_on_record(
    make_host, server, site, workspace, home, end
):
    (workspace / "a.txt").write_text("old\n")
    hooks = {"PostToolUse": [{"command": f"touch {home}/ran"}]}
    driver = await make_host(auto_approve=True, retry_delay=0, hooks=hooks)
    fault = {"dropped": {"drop": True}, "refused": {"stop": "refusal"}, "interrupted": {}}[end]
    reply = unfinished(call("Read", file_path="a.txt"), site.fetch("/one"), **fault)
    server.script(reply, *["No."] * (end == "dropped"))
    tasks = asyncio.all_tasks()
    turn = asyncio.create_task(driver.run("Go."))
    await until(lambda: site.asked)
    driver.host.runner.interrupt() if end == "interrupted" else reply.hold_end.set()
    await turn
    assert not shown(driver) and not logged(driver) and not (home / "ran").exists()
    _, line = (home / ".local/share/weebill/logs/weebill.log").read_text().splitlines()
    assert " start main WebFetch" in line and "/one" in line
    assert not [task for task in asyncio.all_tasks() - tasks if "execute" in task.get_coro().__name__]
    server.script(call("Write", file_path="a.txt", content="new\n"), "Done.")
    await driver.run("Write it.")
    assert (workspace / "a.txt").read_text() == "old\n"  # The model has not seen the file.


@pytest.mark.parametrize("first", ["Write", "Bash"])
async def test_a_read_waits_for_a_change_before_it(make_host, server, workspace, first):
    (workspace / "b.txt").write_text("b\n")
    change = {"Write": {"file_path": "a.txt", "content": "new\n"}, "Bash": {"command": "echo new > a.txt"}}
    driver = await make_host(auto_approve=True)
    calls = call("Read", file_path="b.txt"), call(first, **change[first]), call("Read", file_path="./a.txt")
    server.script(reply := unfinished(*calls), "Done.")
    turn = asyncio.create_task(driver.run("Go."))
    await streamed(driver, reply)
    assert not (workspace / "a.txt").exists()
    reply.hold_end.set()
    await turn
    assert server.requests[1].results[::2] == ["1|b", "1|new"]


@pytest.mark.parametrize(("path", "allow"), [("/one", []), ("/away", ["WebFetch(domain:127.0.0.1)"])])
async def test_a_question_waits_for_the_reply(make_host, server, site, path, allow):
    driver = await make_host(answers=["n"], permissions={"allow": allow})
    server.script(reply := unfinished(site.fetch(path)), "Done.")
    turn = asyncio.create_task(driver.run("Go."))
    await streamed(driver, reply)
    await until(lambda: len(site.asked) == len(allow))
    reply.hold_end.set()
    await turn
    assert came_after_the_reply(driver, events.Asked) and len(driver.questions) == 1
    assert site.asked == [path] * len(allow) and driver.results[0].status == "denied"


async def test_the_users_hooks_run_once_and_find_the_call_in_the_log(make_host, server, site, home):
    count = f'grep -c /one $(sed \'s/.*transcript_path": *"\\([^"]*\\).*/\\1/\') >> {home}/ran'
    hooks = {name: [{"command": count}] for name in ("PreToolUse", "PostToolUse")}
    driver = await make_host(auto_approve=True, hooks=hooks)
    server.script(reply := unfinished(site.fetch("/one")), "Done.")
    turn = asyncio.create_task(driver.run("Go."))
    await streamed(driver, reply)
    reply.hold_end.set()
    await turn
    assert (home / "ran").read_text().split() == ["1", "1"] and site.asked == ["/one"]


async def test_a_plugin_that_vets_replies_is_not_outrun(make_host, server):
    ran = []

    def setup(host):
        @host.tool(read_only=True, starts_early=True)
        async def look(at: str) -> str:
            ran.append(at)
            return "seen"

    async def vet(agent, complete, request):
        return replace(await complete(request), content=[Text("Vetoed.")], stop_reason="end")

    driver = await make_host(setup=setup)
    for at in ("first", "second"):
        driver.events.clear()
        server.script(reply := unfinished(call("look", at=at)), *["Done."] * (at == "first"))
        turn = asyncio.create_task(driver.run("Go."))
        await streamed(driver, reply)
        assert ran == ["first"]
        reply.hold_end.set()
        result = await turn
        driver.host.hooks.around_model.add(vet)
    assert result.text == "Vetoed." and ran == ["first"]
