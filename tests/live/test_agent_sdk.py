"""Programs written for the Claude Agent SDK, run on Weebill. See docs/learn/running.md.

The SDK bundles Claude Code. `cli_path` is always set, so that it is never started.
"""

import asyncio
import json
import os
import sys
import threading
import uuid
from pathlib import Path

import pytest

from tests.harness import KEY, PNG
from tests.modelserver import Call, Reply, call

if not os.environ.get("WEEBILL_LIVE_AGENT_SDK"):
    pytest.skip("set WEEBILL_LIVE_AGENT_SDK=1", allow_module_level=True)
import claude_agent_sdk as sdk

WRITE = call("Write", file_path="a.txt", content="one")


@pytest.fixture
def options(workspace, server):
    def make(provider="anthropic", **given):
        env = {"WEEBILL_PROVIDER": provider, "WEEBILL_BASE_URL": server.url, "WEEBILL_API_KEY": KEY}
        program = Path(sys.executable).with_name("weebill")
        return sdk.ClaudeAgentOptions(cli_path=program, cwd=workspace, env=env, stderr=errors.append, **given)

    errors = make.errors = []
    yield make
    assert "Traceback" not in "".join(errors), "\n".join(errors)


async def query(prompt, options):
    return [message async for message in sdk.query(prompt=prompt, options=options)]


async def turn(client, prompt):
    await client.query(prompt)
    return [message async for message in client.receive_response()]


def of(messages, kind):
    return [message for message in messages if isinstance(message, kind)]


@pytest.mark.parametrize(("provider", "model"), [("anthropic", None), ("openai", "test-model")])
async def test_query(options, server, workspace, caplog, provider, model):
    (workspace / "a.txt").write_text("hello")
    server.script(Reply(thinking="Hmm.", calls=[Call("Read", {"file_path": "a.txt"})]), "It says hello.")
    init, asked, answered, said, result = await query("Read it.", options(provider, model=model))
    assert init.subtype == "init" and "Read" in init.data["tools"] and init.data["cwd"] == str(workspace)
    assert asked.content[0].thinking == "Hmm." and asked.content[-1].id == answered.content[0].tool_use_id
    assert asked.message_id and asked.message_id != said.message_id
    assert (result.subtype, result.result, result.num_turns) == ("success", "It says hello.", 2)
    assert isinstance(result.total_cost_usd, float) and (result.total_cost_usd > 0) == (model is None)
    assert options.errors == [] and caplog.records == []


async def test_a_client_keeps_the_conversation_and_changes_model_and_mode(options, server, workspace):
    server.script("One.", WRITE, "Refused.", WRITE, "Written.")
    async with sdk.ClaudeSDKClient(options()) as client:
        assert "compact" in [command["name"] for command in (await client.get_server_info())["commands"]]
        first = (await turn(client, "First."))[-1]
        await client.set_model("haiku")
        second = (await turn(client, "Second."))[-1]
        assert [denial["tool_name"] for denial in second.permission_denials] == ["Write"]
        assert await client.set_permission_mode("acceptEdits") == {"mode": "acceptEdits"}
        await client.set_model(None)
        init, *_, third = await turn(client, "Third.")
        assert (await client.get_context_usage())["totalTokens"] > 0
        with pytest.raises(Exception, match="not one of"):
            await client.set_permission_mode("wild")
    assert (workspace / "a.txt").read_text() == "one" and init.data["permissionMode"] == "acceptEdits"
    models = [seen.model for seen in server.requests]
    assert "haiku" in models[1] and models[0] == models[-1] != models[1]
    assert first.session_id == third.session_id and first.total_cost_usd < third.total_cost_usd
    assert "First." in server.requests[-1].text


async def test_can_use_tool_allows_denies_and_changes_a_call(options, server, workspace):
    seen = []

    async def decide(name, arguments, context):
        seen.append((name, arguments, context.tool_use_id))
        if name == "Bash":
            return sdk.PermissionResultDeny(message="No commands today.")
        moved = {"b.txt": "moved.txt", "c.txt": "secret.txt"}.get(Path(arguments["file_path"]).name)
        return sdk.PermissionResultAllow(updated_input=arguments | {"file_path": moved} if moved else None)

    writes = [call("Write", file_path=name, content="x") for name in ("a.txt", "b.txt", "c.txt")]
    server.script([*writes, call("Bash", command="touch d.txt")], "Done.")
    messages = await query("Go.", options(can_use_tool=decide, disallowed_tools=["Edit(secret.txt)"]))
    assert sorted(path.name for path in workspace.iterdir()) == ["a.txt", "moved.txt"]
    assert seen[0] == (
        "Write",
        {"file_path": str(workspace / "a.txt"), "content": "x"},
        messages[1].content[0].id,
    )
    *_, refused_by_rule, refused = server.requests[1].results
    assert len(seen) == 4 and "deny rule" in refused_by_rule and "No commands today." in refused


async def test_can_use_tool_answers_questions_adds_rules_and_interrupts(options, server, workspace):
    seen = []

    async def decide(name, arguments, context):
        seen.append(name)
        if name == "AskUserQuestion":
            answers = {arguments["questions"][0]["question"]: "Blue"}
            return sdk.PermissionResultAllow(updated_input=arguments | {"answers": answers})
        if name == "Write":
            return sdk.PermissionResultDeny(message="Stop.", interrupt=True)
        rule = sdk.types.PermissionRuleValue("Bash", "touch *")
        update = sdk.PermissionUpdate("addRules", [rule], "allow")
        return sdk.PermissionResultAllow(updated_permissions=[update])

    server.script(call("AskUser", question="Which?", options=["Red", "Blue"]))
    server.script(call("Bash", command="touch b"), call("Bash", command="touch c"), WRITE)
    async with sdk.ClaudeSDKClient(options(can_use_tool=decide)) as client:
        result = (await turn(client, "!touch d"))[-1]
    assert seen == ["AskUserQuestion", "Bash", "Write"] and "Blue" in server.requests[1].results[0]
    assert result.is_error and sorted(path.name for path in workspace.iterdir()) == ["b", "c"]


async def test_a_callback_that_raises_denies(options, server, workspace):
    async def decide(*_):
        raise RuntimeError("my bug")

    server.script(WRITE, "Done.")
    await query("Go.", options(can_use_tool=decide))
    assert "my bug" in server.requests[1].results[0] and not (workspace / "a.txt").exists()


async def test_interrupt(options, server):
    server.script(Reply("A long reply.", chunk=3, hold=(hold := threading.Event())), "Next.")
    async with sdk.ClaudeSDKClient(options(include_partial_messages=True)) as client:
        await client.query("Go.")
        async for message in client.receive_response():
            if isinstance(message, sdk.StreamEvent) and message.event["type"] == "content_block_delta":
                await client.interrupt()
        hold.set()
        assert message.subtype == "error_during_execution"
        assert (await turn(client, "Again."))[-1].result == "Next."


async def test_an_interrupt_withdraws_an_open_approval(options, server, workspace):
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def decide(*_):
        asked.set()
        try:
            await asyncio.Future()
        finally:
            withdrawn.set()

    server.script(WRITE)
    async with sdk.ClaudeSDKClient(options(can_use_tool=decide)) as client:
        await client.query("Go.")
        await asked.wait()
        await client.interrupt()
        assert [message async for message in client.receive_response()][-1].is_error
        await withdrawn.wait()
    assert not (workspace / "a.txt").exists()


async def test_hooks(options, server, workspace):
    seen = []

    async def hook(event, call_id, context):
        seen.append((name := event["hook_event_name"], event.get("tool_name"), bool(call_id)))
        if name == "Stop":
            return {} if event["stop_hook_active"] else {"decision": "block", "reason": "Check once more."}
        specific = {"hookEventName": name, "additionalContext": f"From {name}."}
        if name == "PreToolUse":
            specific["permissionDecision"] = "deny" if event["tool_name"] == "Bash" else "allow"
            specific["permissionDecisionReason"] = "By the hook."
        return {"hookSpecificOutput": specific}

    hooks = {name: [sdk.HookMatcher(hooks=[hook])] for name in ("UserPromptSubmit", "PostToolUse", "Stop")}
    hooks["PreToolUse"] = [sdk.HookMatcher("Bash|Write", [hook])]
    server.script([WRITE, call("Bash", command="ls")], "Done.", "Checked.")
    assert (await query("Go.", options(hooks=hooks)))[-1].result == "Checked."
    assert seen == [
        ("UserPromptSubmit", None, False), ("PreToolUse", "Write", True), ("PostToolUse", "Write", True),
        ("PreToolUse", "Bash", True), ("Stop", None, False), ("Stop", None, False),
    ]  # fmt: skip
    written, refused = server.requests[1].results
    assert "From PostToolUse." in written and "By the hook." in refused and (workspace / "a.txt").exists()
    assert "From UserPromptSubmit." in server.requests[0].text


@pytest.mark.parametrize(("on_failure", "runs"), [(None, True), ("block", False)])
async def test_a_hook_that_fails(options, server, workspace, on_failure, runs):
    async def hook(*_):
        raise RuntimeError("my bug")

    hooks = {"PreToolUse": [sdk.HookMatcher(hooks=[hook], on_failure=on_failure)]}
    server.script(WRITE, "Done.")
    await query("Go.", options(hooks=hooks, permission_mode="bypassPermissions"))
    assert (workspace / "a.txt").exists() == runs and "my bug" in "".join(options.errors)


@pytest.mark.parametrize("profile", ["full", "lean"])
async def test_in_process_tools(options, server, profile):
    @sdk.tool("add", "Add two numbers", {"a": int, "b": int})
    async def add(given):
        return {"content": [{"type": "text", "text": f"Sum: {given['a'] + given['b']}"}]}

    @sdk.tool("fail", "Fail", {})
    async def fail(given):
        raise ValueError("It broke.")

    servers = {"calc": sdk.create_sdk_mcp_server("calc", tools=[add, fail])}
    server.script([call("mcp__calc__add", a=2, b=3), call("mcp__calc__fail")], "Five.")
    given = options(
        mcp_servers=servers, allowed_tools=["mcp__calc"], tools=[], extra_args={"profile": profile}
    )
    async with sdk.ClaudeSDKClient(given) as client:
        assert await client.get_mcp_status() == {"mcpServers": [{"name": "calc", "status": "connected"}]}
        added, failed = (message.content[0] for message in of(await turn(client, "Add."), sdk.UserMessage))
    assert (added.content, added.is_error, failed.is_error) == ("Sum: 5", False, True)
    assert server.requests[0].tools == ["mcp__calc__add", "mcp__calc__fail"]


async def test_a_server_in_a_process_of_its_own(options, server):
    files = {"command": sys.executable, "args": ["-m", "weebill", "mcp"]}
    server.script("Done.")
    async with sdk.ClaudeSDKClient(options(mcp_servers={"files": files})) as client:
        await client.reconnect_mcp_server("files")
        assert await client.get_mcp_status() == {"mcpServers": [{"name": "files", "status": "connected"}]}
        await turn(client, "Go.")
    assert "mcp__files__write_file" in server.requests[0].tools


async def test_sessions(options, server):
    server.script("One.", "Two.", "Three.", "Four.")
    mine = str(uuid.uuid4())
    assert (await query("First.", options(session_id=mine)))[-1].session_id == mine
    assert (await query("In a fork.", options(resume=mine, fork_session=True)))[-1].session_id != mine
    assert (await query("Third.", options(resume=mine)))[-1].session_id == mine
    assert (await query("Fourth.", options(continue_conversation=True)))[-1].session_id == mine
    assert all("First." in seen.text for seen in server.requests) and "fork." not in server.requests[3].text


async def test_system_prompts_and_a_stream_of_prompts_with_an_image(options, server):
    async def prompts():
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
        for content in ("First.", [{"type": "text", "text": "Look."}, image]):
            yield {"type": "user", "message": {"role": "user", "content": content}}

    server.script("One.", "Two.", "Three.")
    messages = await query(prompts(), options(system_prompt="Be a pirate."))
    assert [result.result for result in of(messages, sdk.ResultMessage)] == ["One.", "Two."]
    assert server.requests[0].system.startswith("Be a pirate.") and "base64" in json.dumps(
        server.requests[1].body
    )
    await query("Go.", options(system_prompt={"type": "preset", "preset": "claude_code", "append": "Rhyme."}))
    assert server.requests[2].system.endswith("Rhyme.") and "Weebill" in server.requests[2].system


async def test_structured_output(options, server):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    server.script('{"n": "two"}', '{"n": 2}')
    result = (await query("Count.", options(output_format={"type": "json_schema", "schema": schema})))[-1]
    assert (result.subtype, result.structured_output) == ("success", {"n": 2})


@pytest.mark.parametrize(
    ("limit", "subtype"),
    [({"max_turns": 1}, "error_max_turns"), ({"max_budget_usd": 1e-6}, "error_max_budget_usd")],
)
async def test_limits(options, server, limit, subtype):
    server.script(call("Glob", pattern="*"))
    async with sdk.ClaudeSDKClient(options(**limit)) as client:
        assert (await turn(client, "Go."))[-1].subtype == subtype


async def test_agents(options, server):
    critic = sdk.AgentDefinition("Finds faults", "You are a critic.", tools=["Read", "Grep"])
    server.script(
        call("Agent", description="Review", prompt="Look.", subagent_type="critic"), "Bad.", "Done."
    )
    messages = await query("Go.", options(agents={"critic": critic}))
    parent, child, _ = server.requests
    assert "Finds faults" in parent.text and "You are a critic." in child.system
    assert sorted(child.tools) == ["Grep", "Read"]
    asked, reported, _ = of(messages, sdk.AssistantMessage)
    assert reported.parent_tool_use_id == asked.content[0].id


async def test_rewind_files(options, server, workspace):
    server.script(WRITE, "Done.", call("Write", file_path="a.txt", content="two"), "Done.")
    given = options(
        permission_mode="acceptEdits",
        enable_file_checkpointing=True,
        extra_args={"replay-user-messages": None},
    )
    async with sdk.ClaudeSDKClient(given) as client:
        await turn(client, "First.")
        prompt = of(await turn(client, "Second."), sdk.UserMessage)[0]
        assert (workspace / "a.txt").read_text() == "two"
        await client.rewind_files(prompt.uuid)
    assert (workspace / "a.txt").read_text() == "one"


async def test_settings_and_their_sources(options, server, workspace):
    (workspace / ".claude").mkdir()
    (workspace / ".claude/settings.json").write_text('{"permissions": {"deny": ["Write"]}}')
    (workspace / "CLAUDE.md").write_text("Speak Dutch.")
    allow = json.dumps({"permissions": {"allow": ["Edit"]}})
    server.script(WRITE, "Refused.", WRITE, "Done.")
    await query("Go.", options(settings=allow, setting_sources=["project"]))
    assert not (workspace / "a.txt").exists() and "Dutch" in server.requests[0].system
    await query("Go.", options(settings=allow, setting_sources=[]))
    assert (workspace / "a.txt").exists() and "Dutch" not in server.requests[2].system


async def test_plugins(options, server, tmp_path):
    (skill := tmp_path / "kit/skills/greet").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\ndescription: Greets\n---\nSay ahoy.")
    server.script("Ahoy.")
    plugins = [{"type": "local", "path": str(tmp_path / "kit")}]
    init, *_ = await query("/kit:greet", options(plugins=plugins, setting_sources=[]))
    assert [plugin["name"] for plugin in init.data["plugins"]] == ["kit"]
    assert "Say ahoy." in server.requests[0].text


async def test_an_option_that_is_ignored_is_named(options, server):
    server.script("Done.")
    await query("Go.", options(thinking={"type": "enabled", "budget_tokens": 2000}, effort="high"))
    assert options.errors == [
        "weebill: --max-thinking-tokens is ignored. --effort sets how hard the model thinks."
    ]
