import inspect
import subprocess
import sys

import pytest

import weebill
from tests.harness import api_settings
from tests.modelserver import call
from weebill.core import events, views


def test_run_sync_continues_the_conversation(server, workspace):
    server.script("One.", "Two.")
    agent = weebill.Agent(workspace, **api_settings("anthropic", server))
    assert [agent.run_sync(prompt).text for prompt in ("first", "second")] == ["One.", "Two."]
    assert server.requests[1].extends(server.requests[0])


async def test_events_approvals_and_a_tool_with_a_context(server, workspace):
    async def stamp(ctx: weebill.Context, name: str) -> str:
        """Make a marker file."""
        await ctx.files.write(name, b"stamped")
        raise weebill.ToolError("out of ink")

    async def ask(question):
        return weebill.Answer("y" if "yes" in question.title else "n")

    seen = []
    server.script(
        [call("Bash", command="touch yes"), call("Bash", command="touch no"), call("stamp", name="s")], "ok"
    )
    settings = api_settings("chat", server)
    async with weebill.Agent(workspace, tools=[stamp], ask=ask, on_event=seen.append, **settings) as agent:
        result = await agent.run("go")
    assert sorted(path.name for path in workspace.iterdir()) == ["s", "yes"] and len(result.denials) == 1
    assert server.requests[1].results[2] == "out of ink"
    assert all(isinstance(event, weebill.Event) for event in seen) and len(seen) > 10


def test_a_misspelt_setting_is_an_error(workspace):
    with pytest.raises(weebill.WeebillError, match="Did you mean `max_turns`"):
        weebill.Agent(workspace, max_truns=3).run_sync("go")


def test_every_public_name_is_there():
    assert [getattr(weebill, name).__name__.rpartition(".")[2] for name in weebill.__all__] == weebill.__all__
    with pytest.raises(AttributeError):
        weebill.NoSuchThing  # noqa: B018


def test_the_public_modules_load_on_first_use():
    script = """
import sys, weebill
assert not [name for name in sys.modules if name.startswith(("weebill.core", "msgspec"))]
assert weebill.events.TextDelta and weebill.views.Table and weebill.effects.WritesPath
import weebill.stages
assert weebill.stages.Gate and "weebill.app" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_event_view_and_stage_is_exported():
    for public, home in ((weebill.events, events), (weebill.views, views), (weebill.stages,) * 2):
        classes = [name for name, value in vars(home).items() if inspect.isclass(value) and name[0] != "_"]
        defined = {name for name in classes if getattr(home, name).__module__ == home.__name__}
        assert defined - {*public.__all__, *weebill.__all__} <= {"Bus", "Notify"}


def test_a_session_number_and_paths_need_not_be_strings(server, workspace, home):
    server.script("One.", "Two.")
    settings = api_settings("anthropic", server) | {"add_dir": [home]}
    weebill.Agent(workspace, **settings).run_sync("first")
    assert weebill.Agent(workspace, resume=1, **settings).run_sync("second").text == "Two."
    assert server.requests[1].extends(server.requests[0])
