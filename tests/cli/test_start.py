"""What a plain start may import before its first request. Imports are most of what a start costs."""

import subprocess
import sys

from weebill import features

# The response parser is imported once the request has been sent.
LIST_MODULES = """
import sys
before = set(sys.modules)
def list_modules(event, arguments):
    if event == "import" and arguments[0] == "h11":
        print(*set(sys.modules) - before, file=sys.stderr)
sys.addaudithook(list_modules)
from weebill.cli import main
main()
"""
# Of a feature, only the module with its `setup` is imported, and these. All else waits for its first use.
BESIDE_SETUP = {
    "context.compaction": "meter",
    "context.instructions": "loader repeats report sources",
    "extensions.skills": "library",
    "models.call_repair": "in_text",
    "models.recovery": "empty_replies",
    "safety.sandbox": "config network network.settings notes",
    "safety.undo": "service settings",
    "work.agents": "agent_types session_state",
    "work.verify": "settings",
    "work.web_search": "settings",
    "work.worktree": "isolation",
}
MAX_OTHER_MODULES = 125  # Of ours, outside the features.
SLOW = {"difflib", "email", "hashlib", "http", "importlib.metadata", "sqlite3", "tempfile", "tomllib"}


def test_a_plain_start_imports_only_what_its_first_request_needs(command_line, server, workspace, env):
    (workspace / "AGENTS.md").write_text("Be brief.")
    server.script("Hello.")
    argv = [sys.executable, "-c", LIST_MODULES, *command_line("-p", "Hi.")[3:]]
    done = subprocess.run(argv, cwd=workspace, env=env, input="", capture_output=True, text=True)
    imported = set(done.stderr.split())
    assert done.stdout == "Hello.\n" and "weebill.providers.stream" in imported

    libraries = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    assert libraries == {"msgspec", "weebill"} and not imported & SLOW

    setups = {module.__name__ for module in features.modules()}
    groups = {name.rpartition(".")[0] for name in setups}
    pinned = {
        f"weebill.features.{key}.{name}" for key, names in BESIDE_SETUP.items() for name in names.split()
    }
    of_features = {name for name in imported if name.startswith("weebill.features")}
    assert of_features - setups - groups - pinned == set()
    assert len({name for name in imported if name.startswith("weebill")} - of_features) <= MAX_OTHER_MODULES
