"""The first release, installed from git history, and ways to run it and today's program in one home."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from tests.harness import api_settings

COMMIT = "689457b"
ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def release(request):
    """A folder with its `source` and a `venv` that has it installed. It is kept in pytest's cache."""
    if subprocess.run(
        ["git", "cat-file", "-e", f"{COMMIT}^{{commit}}"], cwd=ROOT, capture_output=True
    ).returncode:
        pytest.skip(f"this copy lacks the release's commit {COMMIT}; run `git fetch --unshallow`")
    folder = request.config.cache.mkdir(f"release-{COMMIT}")
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            (folder / "source").mkdir(exist_ok=True)
            archive = subprocess.check_output(["git", "archive", COMMIT], cwd=ROOT)
            subprocess.run(["tar", "-x"], input=archive, cwd=folder / "source", check=True)
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder / "venv"], check=True)
            subprocess.run([folder / "venv/bin/pip", "install", "--quiet", folder / "source"], check=True)
            (folder / "installed").touch()
    return folder


class Version:
    """One version of the program, in the test's home and workspace."""

    def __init__(self, python, workspace, env, server):
        self.python, self.workspace, self.env, self.server = str(python), workspace, env, server
        self.use("anthropic")

    def use(self, wire):
        chosen = api_settings(wire, self.server)
        self.env = self.env | {f"WEEBILL_{key.upper()}": value for key, value in chosen.items()}

    def argv(self, *args):
        return [self.python, "-m", "weebill", *map(str, args)]

    def run(self, argv, input=""):
        return subprocess.run(
            argv, cwd=self.workspace, env=self.env, input=input, capture_output=True, text=True
        )

    def __call__(self, *args, lines=()):
        """Standard output of a run that must succeed. `lines` are typed one after another."""
        done = self.run(self.argv(*args), "".join(f"{line}{os.linesep}" for line in lines))
        assert done.returncode == 0 and "Traceback" not in done.stderr, done
        self.stderr = done.stderr
        return done.stdout


@pytest.fixture
def old(release, workspace, env, server):
    return Version(release / "venv/bin/python", workspace, env, server)


@pytest.fixture
def new(workspace, env, server):
    return Version(sys.executable, workspace, env, server)
