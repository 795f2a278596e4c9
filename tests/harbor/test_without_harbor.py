"""What needs no Harbor: the message that says so, and `apply` on a batch that was stored earlier."""

import importlib.util
import json
import shutil
import sys
from argparse import Namespace
from pathlib import Path

import pytest

from tests.harbor.fleet import KINDS, git, make
from tests.harness import api_settings
from weebill import app
from weebill.config.layers import Layer

SAMPLE = Path(__file__).parents[1] / "samples" / "batch-v1"


@pytest.mark.skipif(importlib.util.find_spec("harbor") is not None, reason="Harbor is installed")
def test_batch_says_what_it_needs(cli):
    done = cli("batch", "Go.", "--repos", ".")
    assert done.returncode == 2 and "'.[harbor]'" in done.stderr
    assert ("Python 3.12 or later" in done.stderr) == (sys.version_info < (3, 12))


@pytest.mark.parametrize(
    ("flags", "words"),
    [("-p", "-p does not go"), ("--output-format=json -p", "add --json"), ("-c", "run its command again")],
)
def test_flags_of_one_session_are_refused(cli, server, flags, words):
    done = cli("batch", "Go.", "--repos", ".", *flags.split())
    assert done.returncode == 2 and words in done.stderr and not server.requests


@pytest.mark.parametrize(
    ("flags", "check"), [({}, "make test"), ({"until": "tox"}, "tox"), ({"until": ""}, "")]
)
async def test_the_check_can_come_from_a_variable(workspace, env, server, flags, check):
    from weebill.harbor.batch.plan import Plan

    layer = Layer("flags", "flags", api_settings("anthropic", server) | flags)
    options = app.Options(workspace=workspace, env=env | {"WEEBILL_UNTIL": "make test"}, flags=layer)
    plan = await Plan.make(options, Namespace(words=["Go."]))
    assert plan.until == plan.settings["until"] == check


def test_a_stored_batch_is_applied_as_its_user(cli, home, env, workspace):
    from weebill.harbor.batch.sources import folder_name

    repository = make(workspace / "app", KINDS["text"])
    git(repository, "config", "user.name", "Owner")
    base = git(repository, "rev-parse", "HEAD").decode().strip()
    git(repository, "commit", "-q", "--allow-empty", "-m", "Later")
    stored = shutil.copytree(SAMPLE, home / ".local/share/weebill/batches/0123abcd")
    (stored / "repos/app").rename(stored / "repos" / folder_name(str(repository)))
    for file in stored.rglob("*.json"):
        file.write_text(
            file.read_text().replace('"/src/app"', json.dumps(str(repository))).replace("0" * 40, base)
        )
    del env["GIT_AUTHOR_NAME"]
    done = cli("batch", "apply", api_format=None)
    branch = "weebill/count-to-three-0123abcd"
    assert done.returncode == 0 and branch in done.stdout
    assert (
        git(repository, "log", "--format=%an %P %s", "-1", branch).decode()
        == f"Owner {base} Count to three\n"
    )
    assert git(repository, "show", f"{branch}:a.txt") == b"one\ntwo\nthree\n"
