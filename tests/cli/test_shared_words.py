"""A prompt may begin with the name of a subcommand that the first release did not have."""

import shlex

import pytest

from weebill.cli.arguments import CommandLine


@pytest.mark.parametrize(
    "typed",
    [
        "plugin loading is broken, fix it",
        "plugin add support for themes",
        "plugin install is broken here",
        "plugin list is too slow",
        "plugin marketplace needs a search box",
        "plugin -- loading is broken",
        "attempts to log in fail",
        "attempts 2 and 3 fail",
        "batch these requests",
        "batch requests --auto-approve",
        "batch apply the two patches",
        "-p batch these requests",
        "-p plugin list",
        "exec the migration",
        "--model x exec the migration --auto-approve",
    ],
)
def test_these_are_prompts(workspace, typed):
    line = CommandLine(argv := shlex.split(typed))
    assert line.first_word in ("", "exec") and line.arguments.print == ("-p" in argv)
    assert line.words[0] in ("plugin", "attempts", "batch", "exec")


@pytest.mark.parametrize(
    "typed",
    [
        "plugin",
        "plugin list --json",
        "plugin add tools",
        "plugin add owner/tools one two",
        "plugin add market one two",
        "plugin marketplace add owner/tools",
        "plugin uninstall tools",
        "plugin update tools",
        "plugin anything --help",
        "attempts",
        "attempts 2",
        "batch",
        "batch show",
        "batch apply 1a2b --branch b",
        "batch 'Add a licence'",
        "batch add a licence --repos a b",
    ],
)
def test_these_are_subcommands(workspace, monkeypatch, typed):
    monkeypatch.chdir(workspace)
    (workspace / "market").mkdir()
    assert CommandLine(shlex.split(typed)).first_word == typed.split()[0]


def test_the_model_gets_all_the_words(cli, server):
    server.script("So it is.")
    assert "So it is." in cli("plugin", "loading", "is", "broken,", "fix", "it").stdout
    assert "plugin loading is broken, fix it" in server.requests[0].text
