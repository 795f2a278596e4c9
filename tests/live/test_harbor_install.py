"""WeebillAgent installs itself into a task that lacks it. This fetches packages."""

import os
import sys

import pytest

from tests.harness import KEY
from tests.live.round_trip import LIVE
from tests.modelserver import call

if not LIVE.get("INSTALL"):
    pytest.skip("set WEEBILL_LIVE_INSTALL=1, and run it with scripts/test-harbor", allow_module_level=True)

from harbor.models.trial.config import AgentConfig, EnvironmentConfig, TaskConfig, TrialConfig
from harbor.trial.trial import Trial

from tests.harbor.test_agent import write_task
from weebill.harbor import LocalEnvironment

# How this machine reaches its package index. The tests' own environment is cleared.
INDEX = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "UV_", "SSL_CERT_"))}
OLD_PYTHON = f'#!/bin/sh\n[ "$1 $2" = "-m pip" ] && exec {sys.executable} "$@"\nexit 1\n'


class Bare(LocalEnvironment):
    has_this_weebill = False


@pytest.mark.timeout(900)
@pytest.mark.parametrize("python", ["its own", "too old"])
async def test_the_agent_is_installed_and_works(python, server, workspace):
    os.environ.update(INDEX, ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=server.url)
    write_task(workspace / "task", "Say hello.", 120)
    if python == "too old":
        (workspace / "task/environment/old").mkdir()
        for name in ("python3", *(f"python3.{minor}" for minor in range(11, 15))):
            (workspace / "task/environment/old" / name).write_text(OLD_PYTHON)
            (workspace / "task/environment/old" / name).chmod(0o755)
        with open(workspace / "task/environment/Dockerfile", "a") as file:
            file.write("COPY old /old\nENV PATH=/old:$PATH UV_PYTHON_PREFERENCE=only-managed\n")
    server.script(call("Bash", command="echo hello > out; ls /installed-agent"), "Done.")
    mirror = [{"type": "bind", "source": path, "target": path} for path in LIVE.get("MOUNT", "").split()]
    config = TrialConfig(
        task=TaskConfig(path=workspace / "task"),
        trials_dir=workspace / "trials",
        agent=AgentConfig(
            import_path="weebill.harbor:WeebillAgent",
            model_name="anthropic/claude-sonnet-5-6",
            override_setup_timeout_sec=800,
        ),
        environment=EnvironmentConfig(import_path=f"{__name__}:Bare", env=INDEX, mounts=mirror),
    )
    result = await (await Trial.create(config)).run()
    assert result.exception_info is None, result.exception_info.exception_message
    assert result.verifier_result.rewards == {"reward": 1}
    made = set(server.requests[1].results[0].split())
    assert "venv" in made and ("python" in made) == (python == "too old")
