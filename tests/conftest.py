"""Every test gets a scratch home, a scratch workspace and an environment with nothing of this machine's."""

import gc
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.harness import Driver, api_settings
from tests.modelserver import ModelServer
from weebill import app
from weebill.config.layers import Layer

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis would parse all of the source for constants to try. That takes seconds, and makes the examples
# depend on which modules are imported. It has no setting for this.
providers.is_local_module_file = lambda path: False

# These drive Chromium, real MCP servers, real package managers, or the program many times over.
SLOW_FILES = (
    "test_page*.py",
    "test_real_servers.py",
    "network/test_projects.py",
    "test_first_session.py",
    "test_soak.py",
    "release/test_*.py",
    "test_task_suite.py",
)


def pytest_configure():
    """Under `nohup` or `&`, programs would inherit ignored signals. They do not inherit a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a test often waits for a program or a timer."""
    return (yield) + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported here lasts the whole run. Each search of it for garbage would take half a second."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_itemcollected(item):
    if any(map(item.path.match, SLOW_FILES)):
        item.add_marker("slow")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return (tmp_path / "work").resolve()


@pytest.fixture(autouse=True)
def env(home):
    """The cleared environment, which is also this process's for the length of the test."""
    saved = dict(os.environ)
    clean = {
        "HOME": str(home),
        "USER": "tester",
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), saved.get("PATH", os.defpath)]),
        "LANG": "C.UTF-8",
        "WEEBILL_FIND_OLLAMA": "false",  # This machine's own server, if it has one, is not for tests.
        "AWS_EC2_METADATA_DISABLED": "true",  # No library may look for a cloud's metadata address.
        "NO_GCE_CHECK": "true",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "Test",
        "GIT_AUTHOR_EMAIL": "test@example.invalid",
        "GIT_COMMITTER_NAME": "Test",
        "GIT_COMMITTER_EMAIL": "test@example.invalid",
    }
    os.environ.clear()
    os.environ.update(clean, **{name: saved[name] for name in saved if name.startswith("PYTEST_")})
    yield clean
    os.environ.clear()
    os.environ.update(saved)


@pytest.fixture
def server():
    """The strict model server. A request that it rejects fails the test, unless the test clears that."""
    with ModelServer() as running:
        yield running
    assert running.rejections == []


@pytest.fixture
async def make_host(workspace, env, server):
    """`await make_host(**settings)` gives a Driver of a started host that talks to the server."""
    made = []

    async def make(
        api_format="anthropic", *, server=server, workspace=workspace, front="python", answers=None,
        setup=None, resume=None, trust=False, **settings,
    ):  # fmt: skip
        flags = Layer(
            "flags", "flags", {**(api_settings(api_format, server) if api_format else {}), **settings}
        )
        host = app.build(app.Options(workspace=workspace, env=env, flags=flags, trust=trust), front)
        made.append(host)
        driver = Driver(host, answers)
        if setup:
            setup(host)
        if resume:
            await app.resume(host, resume)
        await host.runner.start()
        return driver

    yield make
    for host in made:
        await host.runner.close()


@pytest.fixture
def command_line(server):
    """`command_line(*args)` is the argv that runs the program against the server."""

    def build(*args, api_format="anthropic", server=server):
        chosen = api_settings(api_format, server) if api_format else {}
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in chosen.items() if key != "api"]
        prefix = ["env", f"WEEBILL_API={chosen['api']}"] if "api" in chosen else []
        return [*prefix, sys.executable, "-m", "weebill", *flags, *map(str, args)]

    return build


@pytest.fixture
def cli(command_line, workspace, env, server):
    """`cli(*args)` runs the program to its end. With `api_format=None`, no model is configured."""

    def run(*args, api_format="anthropic", server=server, input="", cwd=workspace, **variables):
        argv = command_line(*args, api_format=api_format, server=server)
        done = subprocess.run(
            argv, cwd=cwd, env={**env, **variables}, input=input, capture_output=True, text=True, timeout=90
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
