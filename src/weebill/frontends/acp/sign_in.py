"""The first run in an editor: the ways to set up a model that it offers as `authMethods`."""

from contextlib import suppress

from acp import RequestError, schema

from weebill import app
from weebill.config.layers import Layer, read_toml
from weebill.core.errors import ConfigError
from weebill.host import Host
from weebill.providers.no_provider import NoProvider

AUTH_REQUIRED = -32000
IN_TERMINAL, BY_HAND = "setup", "configured"


def methods(
    client: schema.ClientCapabilities | None,
) -> list[schema.TerminalAuthMethod | schema.AuthMethodAgent]:
    by_hand = schema.AuthMethodAgent(
        id=BY_HAND,
        name="I have set up a model",
        description="Run `weebill acp --setup` in a terminal, or put a key in Weebill's config.toml.",
    )
    if not (client and client.auth and client.auth.terminal):
        return [by_hand]
    in_terminal = schema.TerminalAuthMethod(
        type="terminal",
        id=IN_TERMINAL,
        name="Choose a model",
        description="Enter a key, or run a model on this machine.",
        args=["--setup"],
    )
    return [in_terminal, by_hand]


def has_model(host: Host) -> bool:
    return not isinstance(host.agent.provider, NoProvider)


async def authenticate(options: app.Options, method: str) -> None:
    """Raises unless the settings, as they are now, name a model."""
    if method not in (IN_TERMINAL, BY_HAND):
        raise ConfigError(f"The methods are {IN_TERMINAL} and {BY_HAND}.")
    host = app.build(options, "acp")
    await host.runner.close()
    if not has_model(host):
        raise RequestError(AUTH_REQUIRED, getattr(host.agent.provider, "reason", "No model is set up."))


def take_new_model(host: Host) -> None:
    """Give a session that began with no model the one that has been set up since."""
    settings, file = host.settings, host.settings.user_file
    if not file.is_file():
        return
    settings.replace_layer(Layer("user", str(file), read_toml(file)))
    with suppress(ConfigError):  # There is still none, which the prompt will say.
        host.models.reload("")
