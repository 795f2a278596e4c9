"""Weebill through a real gateway, LiteLLM's proxy, which runs on loopback.

See docs/contributing/testing.md.
"""

import json
import socket
import subprocess
import time

import pytest

from tests.live.round_trip import LIVE, SECONDS, TRIES, round_trip
from tests.modelserver import ModelServer, Reply, Usage, call

pytestmark = [
    pytest.mark.skipif(not LIVE.get("LITELLM"), reason="set WEEBILL_LIVE_LITELLM to its program"),
    pytest.mark.timeout(TRIES * SECONDS),
]
KEY = "sk-gateway-dummy-0123456789abcdef0123456789"
CLAUDE = "claude-sonnet-5-5"
# What it would otherwise download at its start.
LOCAL_DATA = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


@pytest.fixture(scope="module")
def claude():
    """The strict server, in Anthropic's place behind the gateway."""
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, claude):
    folder = tmp_path_factory.mktemp("gateway")
    routes = {CLAUDE: {"model": f"anthropic/{CLAUDE}", "api_base": claude.url, "api_key": "dummy"}}
    if LIVE.get("URL"):
        routes["real"] = {"model": f"ollama_chat/{LIVE['MODEL']}", "api_base": LIVE["URL"]}
        routes["real"]["num_thread"] = 1  # On a busy machine, more threads mostly wait for each other.
    config = {
        "model_list": [{"model_name": name, "litellm_params": route} for name, route in routes.items()],
        "litellm_settings": {"telemetry": False},
        "general_settings": {"master_key": KEY},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    with socket.socket() as nowhere, open(folder / "log", "wb") as log:
        nowhere.bind(("127.0.0.1", 0))  # As its proxy, this refuses whatever is meant for another machine.
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        env = {f"LITELLM_LOCAL_{name}": "True" for name in LOCAL_DATA} | {"HOME": str(folder)}
        env |= dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{nowhere.getsockname()[1]}")
        env |= {"no_proxy": "127.0.0.1,localhost", "LITELLM_TELEMETRY_DISABLED": "true"}
        flags = ["--config=config.yaml", "--host=127.0.0.1", f"--port={port}"]
        with subprocess.Popen(
            [LIVE["LITELLM"], *flags], cwd=folder, env=env, stdout=log, stderr=log
        ) as proxy:
            try:
                while not listens(port):
                    assert proxy.poll() is None, (folder / "log").read_text()
                    time.sleep(0.5)
                yield f"http://127.0.0.1:{port}"
            finally:
                proxy.terminate()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.skipif(not (LIVE.get("URL") and LIVE.get("MODEL")), reason="set WEEBILL_LIVE_URL and _MODEL")
@pytest.mark.parametrize("api_format", ["chat", "responses", "anthropic"])
def test_a_real_model_makes_a_tool_round_trip(gateway, api_format, tmp_path, env):
    flags = ["--profile=lean", "--deny=Grep", "--max-turns=6"]  # A short prompt, and room to repeat a call.
    round_trip(api_format, gateway, "real", KEY, tmp_path, env, *flags, must_finish=True)


@pytest.mark.parametrize("api_format", ["chat", "responses", "anthropic"])
async def test_claude_keeps_its_thinking_over_several_steps(gateway, claude, make_host, api_format):
    claude.requests.clear()
    claude.rejections.clear()
    cached = Usage(10, 20, cache_read=3000, cache_write=400)
    steps = [Reply("", f"Thought {n}, in pieces.", [call("Glob", pattern=f"*.{n}")]) for n in range(2)]
    claude.script(*steps, Reply("Done.", usage=cached))
    driver = await make_host(api_format, base_url=gateway, api_key=KEY, model=CLAUDE, effort="high")
    result = await driver.run("Look around.")
    assert (result.text, claude.rejections, driver.notices) == ("Done.", [], [])
    last = claude.requests[-1]
    assert [m.thinking for m in last.messages if m.role == "assistant"] == [step.thinking for step in steps]
    assert (result.usage.cache_read, result.usage.cache_write) == (3000, 400)
    if api_format != "responses":  # That format has no marks of this kind.
        assert "cache_control" in json.dumps(last.body["system"])
        assert "cache_control" in json.dumps(last.body["messages"][-1])
