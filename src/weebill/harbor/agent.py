"""Weebill as an agent that Harbor installs and runs."""

import asyncio
import json
import shlex
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from harbor.agents.agent_auth_resolution import MissingModelCredentialError, ResolvedModelConnection
from harbor.agents.agent_auth_resolution import ModelConnectionSpec as ConnectionSpec
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext, ModelUsage

from weebill import __version__
from weebill.config.keys import MIN_SECRET
from weebill.config.layers import read_toml
from weebill.config.services import SERVICES
from weebill.core.messages import Usage
from weebill.harbor import install, models
from weebill.providers import tables
from weebill.providers.resolution import AWS_VARIABLES
from weebill.system.paths import Paths
from weebill.workspace.sessions import HIDDEN_KEY, SessionStore
from weebill.workspace.trajectory import as_atif

HOME = f"{install.FOLDER}/home"  # Weebill's settings and data. Only its sessions go to the logs.
STOP_SECONDS = 15  # For Weebill to end its commands after a timeout.
# Some verifiers talk to a server that the task asked for.
ABOUT_SERVICES = "Background jobs end when you finish. Start a service that must stay up with `setsid -f`."


class WeebillOptions(InstalledAgentOptions):
    """What `--ak NAME=VALUE` takes, beside Harbor's own."""

    flags: str = ""  # Further flags of `weebill`, as in "--max-turns 50".


class WeebillAgent(BaseInstalledAgent):
    """Runs `weebill -p --auto-approve` on the task. The environment is the sandbox."""

    capabilities = AgentCapabilities(atif=True, base_url=True, native_config=True, reasoning_effort=True)
    options_model = WeebillOptions
    MODEL_CONNECTION = ConnectionSpec()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.result: dict[str, Any] = {}  # The `result` object of `--output-format json`, once it has run.
        self._program = ["weebill"]  # With `skip_install`, the image has it.

    @staticmethod
    def name() -> str:
        return "weebill"

    def version(self) -> str | None:
        return self._version if self._skip_install else __version__

    def _parse_model_name(self, model_name: str) -> tuple[str | None, str]:
        return models.split(model_name)  # Harbor's own would import LiteLLM.

    @classmethod
    def resolve_model_connection_config(
        cls, model_name: str | None, resolve_env: Callable[..., tuple[str, str] | None], **options: Any
    ) -> ResolvedModelConnection:
        """From this, Harbor knows which key to scrub from its logs, and which host to let through."""
        provider, model = models.split(model_name)
        settings = models.variables_of(provider)
        env = dict(found for name in settings if (found := resolve_env(name)) and found[1].strip())
        if name := options.get("model_api_key_name"):
            env = {n: value for n, value in env.items() if settings[n] not in ("api_key", "auth_token")}
            env["WEEBILL_API_KEY"] = (resolve_env(name) or ("", ""))[1]
        if url := options.get("base_url"):
            env["WEEBILL_BASE_URL"] = url
        settings |= {"WEEBILL_API_KEY": "api_key", "WEEBILL_BASE_URL": "base_url"}
        given = {settings[name]: value for name, value in env.items()}
        key = given.get("api_key") or given.get("auth_token") or ""
        return ResolvedModelConnection(
            provider=provider,
            model_id=model,
            env=env,
            api_key=key if len(key) >= MIN_SECRET else None,
            api_key_candidate_names=list(tables.service(provider).keys),
            candidate_base_url=given.get("base_url"),
            user_supplied_base_url=given.get("base_url"),
            inferred_base_url=tables.service(provider).url or None,
            can_configure_base_url=True,
        )

    @classmethod
    def check_model_credentials(cls, connection: ResolvedModelConnection, **context: Any) -> None:
        if context["kwargs"].get("config"):  # It may add a provider, or say how to get a key.
            return
        if (service := SERVICES.get(connection.provider)) is None:
            raise ValueError(
                f"{connection.provider!r} is not one of {', '.join(SERVICES)}. "
                "For any other compatible server, use openai/MODEL with --base-url."
            )
        if service.needs_key and not (connection.api_key or connection.candidate_base_url):
            raise MissingModelCredentialError(f"There is no key for {service.title}. Set {service.keys[-1]}.")

    def settings(self) -> dict[str, Any]:
        """The one config file of the run. The task's own `.weebill.toml` is not read."""
        given = self.config_source
        settings = read_toml(given) if isinstance(given, Path) else given or {}
        provider, model = models.split(self.model_name)
        effort = {"effort": self.options.reasoning_effort} if self.options.reasoning_effort else {}
        chosen = {"provider": provider, "model": f"{provider}:{model}", **effort}
        return {"append_system_prompt": ABOUT_SERVICES, **settings, **chosen}

    async def variables(self) -> dict[str, str]:
        return dict(self.model_connection.env)

    def secrets(self) -> set[str]:
        connection = self.model_connection
        return {connection.api_key or "", *(connection.env.get(name, "") for name in AWS_VARIABLES)}

    async def install(self, environment: BaseEnvironment) -> None:
        if self._version not in (None, __version__):
            raise ValueError(
                f"This is Weebill {__version__}. Install {self._version} beside Harbor to run it."
            )
        if getattr(environment, "has_this_weebill", False):
            self._program = install.shared()
            return
        await self.ensure_system_dependencies(environment, ("bash",))
        if (
            await environment.exec("ls /etc/ssl/certs/*.crt /etc/ssl/cert.pem 2>/dev/null | grep .")
        ).return_code:
            await self.ensure_system_dependencies(environment, ("ca_certificates",))
        with tempfile.TemporaryDirectory() as folder:
            install.pack(Path(folder), extra=str(self.settings()["provider"]))
            await environment.upload_dir(folder, install.FOLDER)
        command = f"sh {install.FOLDER}/install.sh"
        done = await environment.exec(command, user="root")
        if done.return_code == install.NEEDS_CURL:
            await self.ensure_system_dependencies(environment, ("curl",))
            done = await environment.exec(command, user="root")
        if done.return_code:
            raise self._classify_exec_error(command, done)
        self._program = install.INSTALLED

    async def configure(self, environment: BaseEnvironment) -> None:
        await self.put(environment, {"config.toml": tomlkit.dumps(self.settings())})

    async def put(self, environment: BaseEnvironment, files: Mapping[str, str]) -> None:
        """Write files below HOME, for the user that the agent runs as."""
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(text.encode(errors="replace"))
            await self.exec_as_root(environment, f"mkdir -p {HOME}")
            await environment.upload_dir(folder, HOME)
        user = (await self.exec_as_agent(environment, "id -u")).stdout.split()[-1]
        await self.exec_as_root(environment, f"chown -R {int(user)} {HOME}")

    @with_prompt_template  # type: ignore[untyped-decorator]
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        argv = [
            *self._program,
            "-p",
            "--auto-approve",
            "--output-format=json",
            f"--config={HOME}/config.toml",
        ]
        argv += shlex.split(self.options.flags)
        # As files, since a command's length is limited, and `pkill -f` would match words of the prompt.
        sessions = f"{self.environment_logs_dir}/sessions"
        start = f"mkdir -p {sessions} && ln -sfn {sessions} {HOME}/sessions\n"
        start += f"echo $$ >{HOME}/pid\nexec {shlex.join(argv)} <{HOME}/prompt\n"
        await self.put(environment, {"prompt": instruction, "start": start})
        out, err = (f"{self.environment_logs_dir}/{name}" for name in ("result.json", "stderr.txt"))
        command = f"sh {HOME}/start >{out} 2>{err}; code=$?; cat {out}; tail -n 20 {err} >&2; exit $code"
        env = await self.variables() | {"WEEBILL_HOME": HOME}
        running = asyncio.ensure_future(environment.exec(command, env=env))
        try:
            done = await asyncio.shield(running)
        except asyncio.CancelledError:
            # Giving up on a command does not end it on every back end, and it would go on spending.
            with suppress(Exception):
                async with asyncio.timeout(STOP_SECONDS):
                    await environment.exec(f"kill $(cat {HOME}/pid)")
                    await running
            raise
        finally:
            running.cancel()
        self.result = _last_result(done.stdout or "")
        # A limit that was reached, or a check that still fails, is for the verifier to judge.
        if (
            done.return_code
            and self.result.get("subtype", "error_during_execution") == "error_during_execution"
        ):
            raise self._classify_exec_error("weebill -p", done)

    def populate_context_post_run(self, context: AgentContext) -> None:
        """From the session's file, which is written as it happens and so outlives a timeout."""
        hide_secrets(self.logs_dir, self.secrets())
        folder = self.logs_dir / "sessions"
        if not (files := sorted(folder.glob("*/*.jsonl"), key=lambda file: file.stat().st_mtime)):
            return
        store = SessionStore(Paths(self.logs_dir, {"WEEBILL_HOME": str(self.logs_dir)}))
        session = store.peek(files[-1])
        (self.logs_dir / "trajectory.json").write_bytes(as_atif(session, store, folder, __version__))
        context.model_usage = {model: ModelUsage(**_counts(usage)) for model, usage in session.spent.items()}
        for name, value in _counts(sum(session.spent.values(), Usage(cost=0.0))).items():
            setattr(context, name, value)


def hide_secrets(folder: Path, secrets: Iterable[str]) -> None:
    """A command can write to the logs too. What is neither file nor folder goes, since it could lead out."""
    hidden = [secret.encode() for secret in secrets if len(secret) >= MIN_SECRET]
    for path in list(folder.rglob("*")):
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            path.unlink()
        elif path.is_file():
            data = original = path.read_bytes()
            for secret in hidden:
                data = data.replace(secret, HIDDEN_KEY.encode())
            if data != original:
                path.write_bytes(data)


def _last_result(output: str) -> dict[str, Any]:
    """Some back ends mix a command's two streams."""
    for line in reversed(output.split("\n")):
        if line.startswith('{"type":"result"'):
            with suppress(ValueError):
                return dict(json.loads(line))
    return {}


def _counts(usage: Usage) -> dict[str, Any]:
    return {
        "n_input_tokens": usage.prompt,
        "n_cache_tokens": usage.cache_read,
        "n_output_tokens": usage.output,
        "cost_usd": usage.cost,
    }
