"""What a batch runs in each repository: the prompt, the model, and some of the user's settings."""

import argparse
from typing import Any

import msgspec
from msgspec import Struct

from weebill import app
from weebill.config.settings import Settings, as_list
from weebill.core.errors import ConfigError
from weebill.providers import credentials
from weebill.providers.resolution import AWS_VARIABLES, ProviderConfig, resolve
from weebill.system.paths import Paths

# Flags that are about this machine, or that would undo what a batch promises.
_REFUSED = ("add_dir", "sandbox", "mode")
_SET_ELSEWHERE = ("provider", "model", "base_url", "api_key", "max_cost")


class Plan(Struct):
    """The command line, worked out once for all repositories."""

    prompt: str
    until: str
    max_cost: float | None
    provider: ProviderConfig
    settings: dict[str, Any]  # The config file of each run. It has no key, but may have a secret header.
    given: argparse.Namespace

    @classmethod
    async def make(cls, options: app.Options, given: argparse.Namespace) -> "Plan":
        assert options.flags
        flags = options.flags.data
        refused = [options.flags.where(key) for key in _REFUSED if key in flags]
        if refused := refused + (["--trust"] if options.trust else []):
            raise ConfigError(
                f"{refused[0]} does not go with batch, where each run is isolated, needs no approvals and "
                "trusts no repository. Leave it out."
            )
        # This checks every flag and setting. The current folder has no say, since it may be one of the many.
        neutral = Paths(options.workspace, options.env).private("batches")
        host = app.build(msgspec.structs.replace(options, workspace=neutral), "subcommand")
        await host.runner.close()
        provider = resolve(host.settings)
        if provider.name == "local":
            raise ConfigError("A batch cannot use the embedded model. Serve it, with Ollama for one.")
        settings = _settings(host.settings, provider)
        for key, value in flags.items():
            if key == "permissions":
                settings[key] = value | {"deny": [*settings[key]["deny"], *value.get("deny", ())]}
            elif key not in _SET_ELSEWHERE:
                settings[key] = value
        budget = float(flags["max_cost"]) if "max_cost" in flags else None
        if budget is None and (limit := _users_own(host.settings, "max_cost")) is not None:
            settings["max_cost"] = limit  # It is a session's, so it holds for each repository.
        if until := str(flags.get("until", _users_own(host.settings, "until")) or "").strip():
            settings["until"] = until
        return cls(" ".join(given.words), until, budget, provider, settings, given)

    @property
    def model(self) -> str:
        return f"{self.provider.name}:{self.provider.model}"

    async def key_variables(self) -> dict[str, str]:
        """A key that expires is fetched here for each repository, since its sign-in is on this machine."""
        provider = self.provider
        if not provider.sign_in:
            is_token = provider.endpoint.auth_token.strip() == provider.key
            return {"WEEBILL_AUTH_TOKEN" if is_token else "WEEBILL_API_KEY": provider.key}
        token = await credentials.source_for(provider).current()
        if provider.sign_in == "aws":
            keys = zip(AWS_VARIABLES, (token.access_key, token.value, token.session_token), strict=True)
            return {name: value for name, value in keys if value}
        return {"WEEBILL_API_KEY": token.value, "GOOGLE_CLOUD_PROJECT": token.project}


def _users_own(settings: Settings, key: str) -> object:
    """A setting from the user's variables or config file, or None."""
    values = (layer.get(key) for layer in settings.layers if layer.scope in ("environment", "user"))
    return next((value for value in values if value is not None), None)


def _settings(settings: Settings, provider: ProviderConfig) -> dict[str, Any]:
    table = msgspec.structs.asdict(provider.endpoint) | msgspec.structs.asdict(provider.options)
    table |= {key: getattr(provider.table, key) for key in ("small_model", "models", "project")}
    table |= {"model": provider.model, "region": provider.region, "api_key": None, "auth_token": None}
    own = [layer for layer in reversed(settings.layers) if layer.scope == "user" and not layer.foreign]
    return {
        "provider": provider.name,
        "providers": {provider.name: {key: value for key, value in table.items() if value not in (None, "")}},
        "models": {name: entry for layer in own for name, entry in (layer.get("models") or {}).items()},
        "permissions": {"deny": [rule for layer in own for rule in as_list(layer.get("permissions.deny"))]},
    }
