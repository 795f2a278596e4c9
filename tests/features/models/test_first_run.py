"""With nothing configured. The hub is a mock on loopback, reached through its real client."""

import hashlib
import importlib.util
import json
import os
import sys
import threading
import tomllib
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.harness import KEY, until
from tests.modelserver import ModelServer
from tests.terminal import Terminal
from weebill.core.events import Answer
from weebill.features.models.first_run.fetching import PACKAGES
from weebill.providers.local.store import DEFAULT_MODEL, choose_gguf

REPOSITORY, FILE = DEFAULT_MODEL.split(":")
WEIGHTS = b"GGUF" + bytes(50_000)


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        if self.path.startswith(f"/api/models/{REPOSITORY}/tree/"):
            files = [{"type": "file", "path": name, "size": len(WEIGHTS), "oid": "0"} for name in (FILE, "a")]
            body, status = json.dumps(files).encode(), 200
        else:
            body, status = (WEIGHTS, 200) if self.path.endswith(f"/resolve/main/{FILE}") else (b"{}", 404)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        if body is WEIGHTS and self.server.hold:
            self.server.holding = True
            self.server.hold.wait(60)
        else:
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(env):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as running:
        running.asked, running.hold, running.holding = [], None, False
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        env["HF_ENDPOINT"] = f"http://127.0.0.1:{running.server_port}"
        yield running
        if running.hold:
            running.hold.set()
        running.shutdown()


@pytest.fixture
def engine(tmp_path):
    """Something to find under the engine's name, so that nothing is compiled. These tests load no model."""
    (folder := tmp_path / "site").mkdir()
    (folder / "llama_cpp.py").touch()
    sys.path.append(str(folder))
    yield
    sys.path.remove(str(folder))


@pytest.fixture
def config(home):
    (home / ".config/weebill").mkdir(parents=True)
    return home / ".config/weebill/config.toml"


def downloads(home):
    return [path.name for path in home.rglob("*") if path.suffix in (".gguf", ".incomplete")]


def test_headless_prints_the_ways_and_exits_2(cli):
    done = cli("-p", "hello", api_format=None)
    assert (done.returncode, done.stdout) == (2, "")
    assert "ANTHROPIC_API_KEY" in done.stderr and "--provider local" in done.stderr


def test_a_terminal_greets_with_the_choice_and_takes_a_key_unseen(
    command_line, workspace, env, config, server
):
    env["HTTPS_PROXY"] = server.url  # The check of the key gets no further.
    config.write_text("# mine\n")
    terminal = Terminal(command_line(api_format=None), workspace, env)
    try:
        terminal.wait("Enter an Anthropic API key", 60)
        terminal.send("\x1b[B\r")
        terminal.wait("Paste your Anthropic API key", 60)
        terminal.send(f"\x1b[200~{KEY}\x1b[201~\r")
        terminal.wait("Ready.", 60)
    finally:
        terminal.close()
    assert KEY.encode() not in terminal.raw
    assert tomllib.loads(config.read_text()) == {"provider": "anthropic", "anthropic": {"api_key": KEY}}
    assert "# mine" in config.read_text() and config.stat().st_mode & 0o077 == 0


async def looking_at(server, make_host, **options):
    """A host that looks for Ollama there. An address given at the start would choose the provider."""

    def setup(host):
        host.settings.layers[0].put("ollama.base_url", server.url, "the test")

    return await make_host(None, find_ollama=True, setup=setup, **options)


async def test_a_running_ollamas_model_with_tools_is_used_and_not_saved(make_host, server, config):
    server.models = ["embedder", "talker", "coder"]
    server.capabilities = {"embedder": [], "talker": ["completion"], "coder": ["completion", "tools"]}
    driver = await looking_at(server, make_host)
    server.script("Hello.")
    assert (await driver.run("hello")).text == "Hello."
    assert server.requests[0].model == "coder:latest"
    assert not config.exists()


@pytest.mark.parametrize(
    "variables",
    [
        {"GOOGLE_API_KEY": KEY},
        {"AZURE_OPENAI_API_KEY": KEY},  # With no endpoint.
        {"AWS_BEARER_TOKEN_BEDROCK": KEY, "AWS_REGION": "no region"},
        {"AWS_BEDROCK_BASE_URL": "http://127.0.0.1:9", "AWS_SECRET_ACCESS_KEY": KEY},
    ],
)
async def test_a_key_for_the_users_own_project_does_not_displace_ollama(make_host, server, env, variables):
    env |= variables
    server.models = ["coder", "other"]
    driver = await looking_at(server, make_host)
    assert driver.host.models.get("other").name == driver.host.models.get("").name == "ollama"
    server.script("Done.")
    assert (await driver.run("hello")).text == "Done."
    assert variables.items() <= driver.host.settings.child_env().items()


@pytest.mark.parametrize(
    ("models", "settings"),
    [([], {}), (["coder"], {"provider": "groq"}), (["coder"], {"model": "openai/gpt-oss-20b"})],
)
async def test_that_key_is_used_with_no_ollama_or_on_request(make_host, server, env, models, settings):
    env |= {"GROQ_API_KEY": KEY, "GROQ_BASE_URL": server.url}
    with ModelServer(models=models) as ollama:
        driver = await looking_at(ollama, make_host, **settings)
    host, told = (
        driver.host,
        [text for text in driver.notices if "at Groq" in text and "GROQ_API_KEY" in text],
    )
    assert len(told) == (0 if settings else 1)  # Only a service that nobody chose needs explaining.
    assert host.agent.provider.name == "groq" and "GROQ_API_KEY" not in host.settings.child_env()


async def test_claude_codes_key_does_not_displace_ollama(make_host, server, home):
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text('{"apiKeyHelper": "false", "model": "opus"}')
    server.models = ["coder"]
    driver = await looking_at(server, make_host)
    assert driver.host.agent.provider.name == "ollama" and "--provider anthropic" in driver.notices[-1]


async def test_an_ollama_with_no_model_leads_to_the_choice(make_host, server):
    server.models = []
    driver = await looking_at(server, make_host, answers=["other"])
    result = await driver.run("hello")
    assert len(driver.questions) == 1 and "--base-url" in result.error


async def test_a_new_key_replaces_a_wrong_one_and_never_goes_to_the_old_server(make_host, server, config):
    old = f"{server.url}/old"
    config.write_text(f'provider = "openai"\nbase_url = "{old}"\n[anthropic]\nbase_url = "{server.url}"\n')
    server.key = KEY
    keys = ["two words", "sk-wrong-0123456789", f'export ANTHROPIC_API_KEY="{KEY}" ']
    driver = await make_host(None, answers=[a for key in keys for a in ("anthropic", Answer(text=key))])
    assert "does not look like a key" in (await driver.run("/setup")).error
    assert "refused the key" in (await driver.run("/setup")).error and "wrong" not in config.read_text()
    await driver.run("/setup")
    server.script("Hello.")
    assert (await driver.run("hello")).text == "Hello."
    assert tomllib.loads(config.read_text()) == {
        "provider": "anthropic",
        "anthropic": {"base_url": server.url, "api_key": KEY},
        "openai": {"base_url": old},
    }


async def test_the_local_model_is_downloaded_once_after_consent(make_host, hub, engine, home, config):
    driver = await make_host(None, answers=["local", "n", "local", "y", "local"])
    assert "Nothing was installed or downloaded" in (await driver.run("/setup")).error
    assert "2.7 GB" in driver.questions[1].reason and hub.asked == [] and not config.exists()
    assert (await driver.run("/setup")).outcome == "done"
    assert next(home.rglob("*.gguf")).read_bytes() == WEIGHTS
    assert any("100%" in notice for notice in driver.notices)
    hub.asked.clear()
    assert (await driver.run("/setup")).outcome == "done" and hub.asked == []
    assert (await make_host(None)).agent.provider.model == DEFAULT_MODEL


async def test_unattended_it_takes_a_flag_that_no_workspace_can_set(make_host, hub, engine, workspace):
    (workspace / ".weebill.toml").write_text("allow_download = true")
    result = await (await make_host(None, provider="local")).run("hello")
    assert result.exit_code == 2 and "--allow-download" in result.error and hub.asked == []


@pytest.mark.parametrize(
    ("model", "words"), [("nobody/nothing", "no public repository"), (f"{REPOSITORY}:Q9", f"It has: {FILE}")]
)
async def test_a_wrong_name_is_explained(make_host, hub, engine, model, words):
    driver = await make_host(None, provider="local", model=model, allow_download=True)
    assert words in (await driver.run("hello")).error


async def test_an_interrupted_download_leaves_nothing(make_host, hub, engine, home, config):
    hub.hold = threading.Event()
    driver = await make_host(None, front="terminal", answers=["local", "y"])
    await until(lambda: hub.holding, 60)
    assert downloads(home) and "first_run" in driver.host.ui.panels
    driver.host.runner.interrupt()
    await until(lambda: not driver.host.runner.busy)
    assert downloads(home) == [] and "first_run" not in driver.host.ui.panels and not config.exists()


@pytest.mark.parametrize(("content", "words"), [(None, "no model file"), (b"<html>", "not a GGUF")])
async def test_a_bad_path_is_explained_before_anything_is_fetched(make_host, workspace, content, words):
    if content:
        (workspace / "m.gguf").write_bytes(content)
    driver = await make_host(None, provider="local", model="m.gguf", answers=[])
    assert words in (await driver.run("hello")).error and driver.questions == []


@pytest.mark.skipif(importlib.util.find_spec("llama_cpp") is not None, reason="the engine is installed")
async def test_an_engine_that_cannot_be_installed_names_the_cure(make_host, env, hub):
    env |= {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null", "UV_OFFLINE": "1"}
    result = await (await make_host(None, provider="local", allow_download=True)).run("hello")
    assert "C++ compiler" in result.error or "`local` extra" in result.error  # The second, with no pip.
    assert hub.asked == []


def write_wheel(index, name, version, code=""):
    module = name.replace("-", "_")
    (folder := index / name).mkdir(parents=True)
    file, info = f"{module}-{version}-py3-none-any.whl", f"{module}-{version}.dist-info"
    with zipfile.ZipFile(folder / file, "w") as wheel:
        wheel.writestr(f"{module.removesuffix('_python')}/__init__.py", code)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    (folder / "index.html").write_text(f'<a href="{file}">{file}</a>')


@pytest.mark.skipif(importlib.util.find_spec("llama_cpp") is not None, reason="the engine is installed")
@pytest.mark.skipif(importlib.util.find_spec("pip") is None, reason="needs pip")
@pytest.mark.parametrize("loads", [True, False])
async def test_a_prebuilt_engine_needs_no_compiler(make_host, env, tmp_path, workspace, loads):
    write_wheel(tmp_path / "usual", "huggingface-hub", "9")
    write_wheel(
        tmp_path / "makers", "llama-cpp-python", "9", "" if loads else "raise OSError('no libc.musl')"
    )
    (workspace / "m.gguf").write_bytes(b"GGUF")
    target = str(tmp_path / "target")
    env |= {"PIP_INDEX_URL": (tmp_path / "usual").as_uri(), "PIP_CONFIG_FILE": os.devnull, "PATH": target}
    env |= {"PIP_TARGET": target, "PYTHONPATH": target}
    local = {"engine_index": (tmp_path / "makers").as_uri()}
    driver = await make_host(None, provider="local", model="m.gguf", local=local, answers=["y"])
    error = (await driver.run("hello")).error
    assert "prebuilt" in driver.questions[0].reason and "none was found" in driver.questions[0].reason
    assert (tmp_path / "target/llama_cpp").is_dir() and not any(
        "Compiling" in text for text in driver.notices
    )
    assert ("could not be installed" in error, "no libc.musl" in error) == (not loads, not loads)


def test_what_is_installed_is_the_extra():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"]["local"] == PACKAGES


def test_the_file_that_a_repository_stands_for():
    parts = ["big/m-Q8_0-00001-of-00002.gguf", "big/m-Q8_0-00002-of-00002.gguf"]
    names = ["README.md", "m-F16.gguf", "m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf", *parts]
    assert choose_gguf(names, "") == ["m-Q4_K_M.gguf"]
    assert choose_gguf(names, "f16") == ["m-F16.gguf"]
    assert choose_gguf(names, "Q8_0") == parts
    assert choose_gguf(names, "README.md") == []
