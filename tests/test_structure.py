"""What the architecture page promises of the source, beyond the layers that import-linter holds."""

import graphlib
import re
import shutil
from pathlib import Path

import grimp
import pytest

import weebill
from tests.features.setup_files import hooks
from tests.modelserver import call
from weebill.core.hooks import Hook
from weebill.tools import names

SOURCE = Path(weebill.__file__).parent


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("weebill", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" <- ".join(error.args[1]))


def test_no_feature_spells_the_name_of_a_built_in_tool():
    tools = {value for name, value in vars(names).items() if name.isupper()}
    spelled = []
    for file in (SOURCE / "features").rglob("*.py"):
        text = re.sub(
            r"Table\(\[.*?\]", "", file.read_text(encoding="utf-8")
        )  # A column may be headed "Job".
        spelled += [f"{file.relative_to(SOURCE)}: {tool}" for tool in tools if f'"{tool}"' in text]
    assert spelled == []


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, as on Debian 12, `(?:ab?c)*+` matches all of "aca". `(?>(?:ab?c)*)` is right."""
    possessive = re.compile(r"(?<!\\)\)([*+?]|\{[\d,]+\})\+")
    texts = {file: file.read_text(encoding="utf-8") for file in SOURCE.rglob("*.py")}
    assert [file.name for file, text in texts.items() if possessive.search(text)] == []


def without(tmp_path, *folders):
    """A PYTHONPATH with a copy of the package that lacks these folders."""
    copy = shutil.copytree(SOURCE, tmp_path / "copy/weebill", ignore=shutil.ignore_patterns("page"))
    for folder in folders:
        shutil.rmtree(copy / folder)
    return str(copy.parent)


def test_the_sandboxs_deny_read_holds_without_the_permissions_feature(cli, server, workspace, tmp_path):
    (workspace / ".weebill.toml").write_text('[sandbox.filesystem]\ndeny_read = ["secret"]\n')
    (workspace / "secret").write_text("hunter2")
    server.script([call("Read", file_path="secret"), call("Grep", pattern="hunter")], "Done.")
    done = cli("-p", "Go.", PYTHONPATH=without(tmp_path, "features/safety/permissions"))
    read, grep = server.requests[-1].results
    assert done.returncode == 0 and "sandbox.filesystem.deny_read" in read and grep == "No matches."


def test_the_agent_works_under_its_rules_with_no_feature_at_all(cli, server, workspace, tmp_path):
    groups = [f"features/{folder.name}" for folder in (SOURCE / "features").iterdir() if folder.is_dir()]
    writes = [call("Write", file_path=name, content="x") for name in ("a", "b", "AGENTS.md")]
    server.script([*writes, call("Bash", command="cat a")], "Done.")
    done = cli("-p", "--mode=accept-edits", "--deny=Edit(b)", "Go.", PYTHONPATH=without(tmp_path, *groups))
    assert done.stdout == "Done.\n" and server.requests[-1].results[-1] == "x"
    assert [file.name for file in workspace.iterdir()] == ["a"]
    assert len(server.requests[0].body["tools"]) == 6


# Who runs at each hook, first to last. The reasons are in stages.py.
ORDER = {
    "user_input": "first_run worktree prompt hooks mentions outside_changes",
    "prefix": "small_models host mcp host host host small_models rules",
    "before_model": "switching loop_guard cost recovery checks compaction worktree agents hooks instructions "
    "jobs keep_connected mcp plan prompt sandbox skills small_models verify small_models compaction cost",
    "around_model": "recovery small_models call_repair",
    "model_error": "call_repair recovery compaction",
    "rewrite": "call_repair mcp patch skills agents hooks sandbox",
    "gate": "rules hooks mcp",
    "approval": "hooks",
    "stop": "recovery cost hooks verify jobs sandbox",
    "effect_gate": "worktree sandbox rules sandbox jobs shell_state rules undo",
    "around_tool": "audit result_limits hooks instructions jobs loop_guard sandbox verify checks undo",
    "choose_model": "first_run",
    "start": "skills companion first_run other_tools permissions sandbox app mcp",
    "close": "workspace hooks mcp sandbox worktree undo audit host",
    "session_start": "worktree add_dir agents effort hooks switching undo verify",
    "session_end": "rules agents checks hooks shell_state",
    "around_turn": "",
    "intercept": "worktree shell_escape companion",
    "before_compact": "hooks",
    "status": "companion",
    "doctor": "mcp other_tools sandbox switching",
    "path_rules": "rules sandbox",
    "around_write": "",
    "around_file_change": "audit worktree undo",
    "launchers": "shell_state hooks sandbox shell_state",
    "around_change": "undo",
}


def owner(function):
    """The feature that a hook function comes from, or else its room."""
    parts = getattr(function, "func", function).__module__.split(".")
    if parts[1] != "features":
        return parts[1]
    return "companion" if parts[2] == "companion" else parts[3]


async def test_the_hooks_run_in_this_order(make_host, server, home):
    hooks(home, Stop=["true"])
    servers = {"absent": {"command": "false"}}
    driver = await make_host(max_cost=1, mcp_servers=servers, front="web")
    found = {
        name: " ".join(map(owner, hook))
        for holder in (driver.host.hooks, driver.host.workspace)
        for name, hook in vars(holder).items()
        if isinstance(hook, Hook)
    }
    assert found == ORDER


async def test_the_system_prompt_has_its_sections_in_this_order(make_host, server):
    sections = []

    async def look(agent, draft):
        sections.extend(draft.sections)

    driver = await make_host(setup=lambda host: host.hooks.prefix.add(look, 1000))
    server.script("Hello.")
    await driver.run("Hi.")
    assert sections == ["prompt", "skills", "memory", "instructions"]
