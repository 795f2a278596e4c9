"""`weebill completion`, with each script in its real shell, where Tab is pressed."""

import re
import shutil

import pytest

from tests.features.setup_files import put
from tests.terminal import Terminal

PLUGIN = """
from weebill import Flag, Subcommand
FLAGS = [Flag("--greeting", "greeting", "it's [a]: $(touch ran) `: >ran` \\\\", "TEXT", choices=("howdy",))]
SUBCOMMANDS = [Subcommand("wave", "help", "it's: $(touch ran) (touch ran)")]
def setup(host): pass
"""
# What is typed, where \t is Tab, and the arguments that result.
LINES = {
    "sess\t": "sessions",
    "not\t": "not",
    "--max-tu\t": "--max-turns",
    "--mode acc\t": "--mode|accept-edits",
    "--mode=pl\t": "--mode=plan",
    "-p --output-format str\t": "-p|--output-format|stream-json",
    "--effort xh\t --sandbox reg\t --provider oll\t": "--effort|xhigh|--sandbox|regular|--provider|ollama",
    "--model not\t": "--model|not",
    "--config not\t": "--config|notes one.txt",
    "--add-dir no\t": "--add-dir|nook",
    "--model undo doc\t --li\t": "--model|undo|doctor|--live",
    "--model ollama:small sess\t": "--model|ollama:small|sessions",
    "undo --tu\t not\t": "undo|--turn|notes one.txt",
    "redo --tu\t": "redo|--tu",
    "doctor not\t": "doctor|not",
    "sessions some words --al\t": "sessions|some|words|--all",
    "redo --verb\t": "redo|--verb",
    "buddy adv\t": "buddy|adventure",
    "buddy feed adv\t": "buddy|feed|adv",
    "plugin ad\t not\t": "plugin|add|notes one.txt",
    "mcp logo\t": "mcp|logout",
    "mcp add --tran\t": "mcp|add|--transport",
    "mcp --root no\t": "mcp|--root|nook",
    "web --no-o\t --mode pl\t": "web|--no-open|--mode|plan",
    "batch app\t --bra\t": "batch|apply|--branch",
    "exec --mode pl\t": "exec|--mode|plan",
    "completion fi\t": "completion|fish",
    "explain not\t --verb\t": "explain|notes one.txt|--verbose",
    "explain sess\t": "explain|sess",
    "-p sess\t": "-p|sess",
    "--gree\t how\t wav\t": "--greeting|howdy|wave",
}
# How to start each shell, load the script, and stand in for the program.
SHELLS = {
    "bash": ("--norc", 'eval "$(cat ~/script)"; weebill() { local IFS="|"; echo "$*" >>~/typed; }'),
    "zsh": ("-f", 'eval "$(cat ~/script)"; weebill() { local IFS="|"; echo "$*" >>~/typed; }'),
    "fish": ("-N", "source <~/script; function weebill; string join '|' -- $argv >>~/typed; end"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in(shell, cli, home, workspace, env):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    put(home / ".config/weebill/plugins/greet.py", PLUGIN)
    put(home / ".config/weebill/config.toml", "not = valid = toml")
    put(workspace / "notes one.txt", "")
    (workspace / "nook").mkdir()
    done = cli("completion", shell, api_format=None)
    assert (done.returncode, done.stderr) == (0, "")
    put(home / "script", done.stdout)
    typed = put(home / "typed", "")
    flag, load = SHELLS[shell]
    terminal = Terminal([shell, flag, "-i"], workspace, env, columns=200)
    try:
        terminal.send(f"{load}; echo load''ed\r")
        terminal.wait("loaded")
        for count, line in enumerate(LINES, 1):
            terminal.send(f"weebill {line}\r")
            terminal.wait(lambda count=count: typed.read_text().count("\n") == count, 20)
        terminal.send("exit\r")
    finally:
        terminal.close()
    results = [re.sub(r"[/|]+$", "", line) for line in typed.read_text().splitlines()]
    assert dict(zip(LINES, results, strict=True)) == LINES
    assert not (workspace / "ran").exists()


@pytest.mark.parametrize("words", [["completion", "bash", "is", "slow"], ["-p", "completion", "bash"]])
def test_a_prompt_may_begin_with_the_word(cli, server, words):
    server.script("So it is.")
    assert "So it is." in cli(*words).stdout
    assert "completion bash" in server.requests[0].text


def test_another_shell_gets_no_answer_of_a_model_to_run(cli, server):
    done = cli("completion", "powershell")
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert "Name bash, zsh or fish" in done.stderr
