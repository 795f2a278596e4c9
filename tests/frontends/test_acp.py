"""`weebill acp`, driven by the protocol SDK's own client."""

import asyncio
import base64
import io
import json
import socket
import sys

import acp
import pytest
from acp import schema
from PIL import Image

from tests.harness import api_settings, needs, until
from tests.modelserver import Call, Reply, call
from weebill import app
from weebill.config.layers import Layer
from weebill.frontends.acp.agent import EditorAgent


class Editor:
    """Records the updates as they are sent, and presses the buttons named in `answers`."""

    def __init__(self, workspace):
        self.workspace, self.messages, self.answers, self.asked = str(workspace), [], [], []

    def observe(self, event):
        if event.direction == "incoming":
            self.messages.append(event.message)

    async def session_update(self, **_):
        pass

    async def request_permission(self, tool_call, options, **_):
        self.asked.append((tool_call, options))
        if not self.answers:
            await asyncio.Future()  # Left open, until the agent withdraws it.
        wanted = self.answers.pop(0)
        chosen = next(option for option in options if option.name.startswith(wanted))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen.option_id))

    async def begin(self, **request):
        self.id = (await self.agent.new_session(**{"cwd": self.workspace, **request})).session_id
        return self.id

    async def say(self, *blocks, id=None):
        blocks = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        return (await self.agent.prompt(id or self.id, blocks)).stop_reason

    def updates(self, *kinds, id=None):
        sent = (message["params"] for message in self.messages if message.get("method") == "session/update")
        updates = (params["update"] for params in sent if params["sessionId"] == (id or self.id))
        return [update for update in updates if update["sessionUpdate"] in kinds]

    def text(self, kind="agent_message_chunk", id=None):
        return "".join(update["content"].get("text", "") for update in self.updates(kind, id=id))

    @property
    def cards(self):
        cards = {}
        for update in self.updates("tool_call", "tool_call_update"):
            assert (update["toolCallId"] in cards) == (update["sessionUpdate"] == "tool_call_update")
            cards.setdefault(update["toolCallId"], {}).update(update)
        return list(cards.values())


@pytest.fixture
async def connect(workspace, env, server):
    """An editor with a session, and the agent in this process."""
    ends = []

    async def make(api_format="anthropic", **settings):
        editor, flags = (
            Editor(workspace),
            Layer("flags", "flags", (api_settings(api_format, server) if api_format else {}) | settings),
        )
        ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        agent = EditorAgent(app.Options(workspace=workspace.parent, env=env, flags=flags))
        editor.agent = acp.connect_to_agent(editor, *ours[::-1], observers=[editor.observe])
        ends.append((editor.agent, ours[1], theirs[1], asyncio.create_task(agent.run(*theirs[::-1]))))
        await editor.agent.initialize(1)
        await editor.begin()
        return editor

    yield make
    for connection, ours, theirs, running in ends:
        await connection.close()
        ours.close()
        await running
        theirs.close()


async def test_the_program_runs_an_approved_turn_cancels_one_and_loads_the_session(
    command_line, server, workspace, home, env
):
    def spawn(editor):
        return acp.spawn_agent_process(
            editor, *command_line("acp"), env=env, cwd=home, observers=[editor.observe]
        )

    (workspace / "a.py").write_text("one\ntwo\n")
    edit = Call("Edit", {"file_path": "a.py", "old_string": "two", "new_string": "2"})
    server.script(Reply(thinking="Hmm.", calls=[edit]), Reply("Changed it.", chunk=3))
    server.script(call("Bash", command="echo begun; sleep 60"))
    diff = {"type": "diff", "path": str(workspace / "a.py"), "oldText": "one\ntwo\n", "newText": "one\n2\n"}
    editor = Editor(workspace)
    async with spawn(editor) as (editor.agent, process):
        hello = await editor.agent.initialize(2)
        assert hello.protocol_version == 1 and hello.agent_capabilities.load_session
        id = await editor.begin()
        editor.answers = ["Yes", "Yes"]
        assert await editor.say("Change it") == "end_turn"
        assert editor.asked[0][0].content[0].model_dump(by_alias=True, exclude_none=True) == diff
        assert [o.kind for o in editor.asked[0][1]][:3] == ["allow_once", "reject_once", "allow_always"]
        assert (workspace / "a.py").read_text() == "one\n2\n"
        assert editor.text() == "Changed it.\n\n> Tests were not run.\n\n"
        assert editor.text("agent_thought_chunk") == "Hmm."
        assert len(editor.updates("agent_message_chunk")) > 1
        turn = asyncio.create_task(editor.say("Wait"))
        await until(lambda: "begun\\n```" in json.dumps(editor.cards[1:]))
        await editor.agent.cancel(id)
        assert await turn == "cancelled"
        assert [(c["kind"], c["status"]) for c in editor.cards] == [
            ("edit", "completed"),
            ("execute", "failed"),
        ]
    editor = Editor(workspace)
    editor.id = id
    async with spawn(editor) as (editor.agent, process):
        await editor.agent.initialize(1)
        (listed,) = (await editor.agent.list_sessions(str(workspace))).sessions
        assert (listed.session_id, listed.title) == (id, "Change it")
        await editor.agent.load_session(str(workspace), id, [])
        assert (editor.text("user_message_chunk"), editor.text()) == ("Change itWait", "Changed it.")
        assert editor.cards[0]["content"] == [diff] and editor.cards[1]["status"] == "failed"
        server.script("Still here.")
        assert await editor.say("Go on") == "end_turn"
        assert server.requests[-1].extends(server.requests[-2])
        process.stdin.close()
        assert await process.wait() == 0


async def test_commands_come_after_the_id_and_can_ask(connect, workspace):
    editor = await connect()
    (listed,) = await until(lambda: editor.updates("available_commands_update"))
    assert editor.messages[1]["result"]["sessionId"] == editor.id
    names = [command["name"] for command in listed["availableCommands"]]
    assert "undo" in names and "clear" not in names
    await editor.say("/write a ``` ![x](y)")
    await editor.say("/read a")
    assert "````a\n``` ![x](y)\n````" in editor.text()
    editor.answers = ["Yes"]
    await editor.say("/undo")
    assert not (workspace / "a").exists() and editor.cards[0]["status"] == "completed"
    for line, words in [("/undo", "nothing to undo"), ("/clear", "the editor keeps"), (" ", "is empty")]:
        assert await editor.say(line) == "end_turn"
        assert editor.text().count(words) == 1


async def test_no_refuses_always_holds_and_reused_ids_get_their_own_cards(connect, server, workspace):
    editor = await connect()
    editor.answers = ["No", "Always"]
    server.script(
        *(Reply(calls=[Call("Write", {"file_path": n, "content": n}, id="c")]) for n in "abc"), "Ok"
    )
    await editor.say("Write")
    assert sorted(path.name for path in workspace.iterdir()) == ["b", "c"] and len(editor.asked) == 2
    assert [card["status"] for card in editor.cards] == ["failed", "completed", "completed"]
    assert "oldText" not in editor.cards[1]["content"][0]


async def test_cancel_withdraws_an_open_approval_and_other_sessions_go_on(connect, server, workspace):
    editor = await connect()
    first = editor.id
    server.script(call("Write", file_path="a", content="a"), "Second.", "First.")
    turn = asyncio.create_task(editor.say("Write", id=first))
    await until(lambda: editor.asked)
    await editor.begin()
    assert await editor.say("Hello") == "end_turn"
    await editor.agent.cancel(first)
    assert await turn == "cancelled" and not (workspace / "a").exists()
    await until(lambda: any(message.get("method") == "$/cancel_request" for message in editor.messages))
    await editor.say("Again", id=first)
    assert (editor.text(id=first), editor.text()) == ("First.", "Second.")


async def test_modes_plans_and_usage(connect, server):
    editor = await connect()
    await editor.agent.set_session_mode(editor.id, "plan")
    editor.answers = ["Yes, and accept"]
    todos = [{"content": "Look", "status": "in_progress"}]
    write = call("Write", file_path="a", content="a")
    server.script(write, call("ExitPlanMode", plan="# Steps"), call("TodoWrite", todos=todos), write, "Done.")
    await editor.say("Plan it")
    assert [card["status"] for card in editor.cards] == ["failed", "completed", "completed", "completed"]
    assert editor.cards[1]["content"][0]["content"]["text"] == "# Steps"
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "accept-edits"
    assert editor.updates("plan")[-1]["entries"] == [todos[0] | {"priority": "medium"}]
    assert 0 < editor.updates("usage_update")[-1]["used"] < editor.updates("usage_update")[-1]["size"]
    await editor.agent.close_session(editor.id)
    editor.messages.clear()
    resumed = await editor.agent.resume_session(editor.id, editor.workspace)
    assert resumed.modes.current_mode_id == "accept-edits" and editor.updates("plan") and not editor.text()


async def test_a_question_takes_a_button_or_the_next_message(connect, server):
    editor = await connect()
    editor.answers = ["Blue", "Type"]
    colour = call("AskUser", question="Colour?", options=["Red", "Blue"])
    server.script(colour, colour, call("AskUser", question="Name?"), "Thanks.")
    for words in ("Ask me", "Green"):
        assert await editor.say(words) == "end_turn"
        assert editor.text().strip().endswith("next message.*")
    await editor.say("Ada")
    assert editor.text().endswith("Thanks.") and len(editor.cards) == 3
    said = [seen.results[-1].removeprefix("The user answered: ") for seen in server.requests[1:]]
    assert said == ["Blue", "Green", "Ada"]
    server.script(call("AskUser", question="More?"), "Fresh.")
    await editor.say("Ask again")
    assert await editor.say("/changes") == "end_turn" and "No changes" in editor.text()
    await editor.say("Something else")
    assert editor.text().endswith("Fresh.") and "Something else" in server.requests[-1].text


async def test_images_files_and_buffers_reach_the_model(connect, server, workspace):
    def embedded(name, text):
        resource = schema.TextResourceContents(uri=f"{workspace.as_uri()}/{name}", text=text)
        return schema.EmbeddedResourceContentBlock(resource=resource)

    editor = await connect(permissions={"deny": ["Read(.env)"]})
    (workspace / "my é.txt").write_text("on disk")
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    server.script("Seen.")
    await editor.say(
        "Compare",
        schema.ResourceContentBlock(name="x", uri=(workspace / "my é.txt").as_uri()),
        embedded("b.py#L3:4", "unsaved text"),
        embedded(".env", "hunter2"),
        schema.ImageContentBlock(mime_type="image/png", data=base64.b64encode(picture.getvalue()).decode()),
        schema.ImageContentBlock(mime_type="image/png", data="AAAA"),
    )
    sent = json.dumps(server.requests[0].body["messages"])
    assert all(words in sent for words in ("on disk", "b.py:3-4", "unsaved text")) and "hunter2" not in sent
    assert sent.count('"image/png"') == 1 and editor.text().count("was not attached") == 2


async def test_the_editors_mcp_servers_and_folders_are_used(connect, server, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "note").write_text("from the other folder")
    files = schema.McpServerStdio(
        name="files", command=sys.executable, args=["-m", "weebill", "mcp", "--root", str(other)], env=[]
    )
    editor = await connect()
    await editor.begin(mcp_servers=[files], additional_directories=[str(other)])
    async with asyncio.timeout(60):
        while "read_file" not in editor.text():
            await asyncio.sleep(0.2)
            await editor.say("/mcp files")
    editor.answers = ["Yes"]
    server.script(
        [call("mcp__files__read_file", path="note"), call("Read", file_path=str(other / "note"))], "Ok"
    )
    await editor.say("Read it")
    assert ["from the other folder" in result for result in server.requests[-1].results] == [True, True]
    assert len(editor.asked) == 1


async def test_failures_come_in_words_and_limits_as_stop_reasons(connect, server, workspace):
    editor = await connect(max_turns=1)
    server.script(Reply(status=401), call("Glob", pattern="*"))
    with pytest.raises(acp.RequestError, match="key"):
        await editor.say("Hello")
    assert await editor.say("Again") == "max_turn_requests"
    (workspace / ".weebill.toml").write_text("mode = 3")
    for request, words in [
        (lambda: editor.begin(), r"\.weebill\.toml"),
        (lambda: editor.begin(cwd="relative"), "absolute"),
        (lambda: editor.agent.load_session(str(workspace.parent), editor.id[:4], []), "no stored session"),
        (lambda: editor.say("Hello", id="other"), "not open"),
        (lambda: editor.agent.set_session_mode(editor.id, "wild"), "accept-edits"),
    ]:
        with pytest.raises(acp.RequestError, match=words):
            await request()


@needs("bwrap")
async def test_the_first_approval_offers_auto_mode(connect, server, workspace):
    editor = await connect()
    editor.answers = ["Stop asking"]
    server.script(call("Bash", command="touch a"), call("Bash", command="touch b ../outside"), "Done.")
    await editor.say("Go")
    assert len(editor.asked) == 1 and editor.updates("current_mode_update")[-1]["currentModeId"] == "auto"
    assert (workspace / "b").exists() and not (workspace.parent / "outside").exists()
    assert "This turn: changed 2 files; blocked writing" in json.dumps(editor.messages)


async def test_the_pickers_change_model_effort_and_mode(connect, server):
    editor = await connect()
    opened = await editor.agent.new_session(cwd=editor.workspace)
    mode, model, effort = opened.config_options
    assert [option.category for option in (mode, model, effort)] == ["mode", "model", "thought_level"]
    assert model.current_value in [choice.value for choice in model.options]
    chosen = {"model": "anthropic:claude-opus-5-5", "effort": "low", "mode": "plan"}
    for key, value in chosen.items():
        answer = await editor.agent.set_config_option(key, editor.id, value)
    assert {option.id: option.current_value for option in answer.config_options} == chosen
    server.script("Done.")
    await editor.say("Go.")
    assert server.requests[0].model == "claude-opus-5-5" and '"low"' in json.dumps(server.requests[0].body)
    await editor.say("/effort high")
    assert editor.updates("config_option_update")[-1]["configOptions"][2]["currentValue"] == "high"
    with pytest.raises(acp.RequestError, match="no level"):
        await editor.agent.set_config_option("effort", editor.id, "wild")


async def test_a_first_run_asks_for_a_sign_in_and_goes_on_after_it(connect, server, home):
    editor = await connect(api_format=None)
    with_terminal = schema.ClientCapabilities(auth=schema.AuthCapabilities(terminal=True))
    in_terminal, by_hand = (await editor.agent.initialize(1, with_terminal)).auth_methods
    assert in_terminal.args == ["--setup"] and (await editor.agent.initialize(1)).auth_methods == [by_hand]
    with pytest.raises(acp.RequestError) as refused:
        await editor.agent.authenticate(by_hand.id)
    assert refused.value.code == acp.RequestError.auth_required().code
    (home / ".config/weebill").mkdir(parents=True)
    (home / ".config/weebill/config.toml").write_text(
        f'[anthropic]\napi_key = "k"\nbase_url = "{server.url}"'
    )
    await editor.agent.authenticate(by_hand.id)
    server.script("Hello.")
    assert await editor.say("Hi.") == "end_turn" and editor.text().endswith("Hello.")


async def test_the_editor_sees_each_run_of_the_check_and_how_it_ended(connect, server):
    editor = await connect(until="false", until_rounds=2)
    server.script("Done.", "Done.")
    assert await editor.say("Fix it.") == "end_turn"
    assert [card["status"] for card in editor.cards] == ["failed", "failed"]
    assert "failed 2 times" in editor.text()
