"""The ways to a first model: a running Ollama, a key, or a local one."""

import asyncio
from typing import Any

from weebill import providers
from weebill.config.layers import Layer
from weebill.config.services import PRIMARY, table_of
from weebill.config.settings import Settings
from weebill.core.errors import OPEN_SETTINGS, WeebillError
from weebill.core.events import Option, Question
from weebill.core.views import Plain
from weebill.features.models.first_run import fetching, services
from weebill.host import Host, Reply
from weebill.providers import tables
from weebill.providers.apis.ollama import OllamaProvider
from weebill.providers.http_provider import HttpProvider
from weebill.providers.local.store import DEFAULT_MODEL, DEFAULT_SIZE
from weebill.providers.resolution import SETUP_HELP, resolve
from weebill.providers.selection import is_set_up, provider_of_layer, read_endpoint
from weebill.providers.settings import EndpointSettings

PROBE_SECONDS = 5
_VENDORS = {"anthropic": "Anthropic", "openai": "OpenAI"}


async def use_ollama(host: Host) -> None:
    """Not saved, so that a key which is set later takes over."""
    placeholder = host.agent.provider
    if getattr(placeholder, "reason", "") != SETUP_HELP:  # A provider was chosen, and only lacks its key.
        return
    model = await _ollamas_model(host.settings)
    if model and host.agent.provider is placeholder:  # The start and a prompt may both have looked.
        host.models.use(f"ollama:{model}")
        host.notice(f"Using {model} from your running Ollama. /model and /setup choose another.")


async def use_ollama_instead(host: Host, service: str) -> bool:
    """If Ollama runs, it takes the place of a service that was chosen only for its variable. True if so."""
    if model := await _ollamas_model(host.settings):
        # So that a bare model name, as in an agent's file, is Ollama's too.
        host.settings.layers.append(Layer("plugin", "your running Ollama", {"provider": "ollama"}))
        host.models.start_with(providers.create(host.settings, f"ollama:{model}"))
        host.models.use("")
        text = f"Using {model} from your running Ollama. --provider {service} uses that instead."
        host.runner.notice(text, remedies=[OPEN_SETTINGS])
    return bool(model)


def tell_of_guess(host: Host, looked_for_ollama: bool) -> None:
    """Nobody chose this service, so say why it gets the user's prompts and code."""
    provider = host.agent.provider
    is_borrowed = any(offer.chose_provider for offer in host.settings.setups.model_offers)
    if is_borrowed or not isinstance(provider, HttpProvider):  # The user chose that one, in another tool.
        return
    name, source = provider.name, provider.config.key_source if provider.config.key else "a variable for it"
    others = "no model was chosen" + (" and Ollama is not running one" if looked_for_ollama else "")
    host.runner.notice(
        f"Using {provider.model} at {tables.service(name).title}, because {source} is set: {others}. "
        f"--provider {name} confirms it, and /setup chooses another.",
        remedies=[OPEN_SETTINGS],
    )


async def _ollamas_model(settings: Settings) -> str:
    """The model that a running Ollama would use, or nothing."""
    ollama = providers.create(settings, "ollama:")
    assert isinstance(ollama, OllamaProvider)
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            if not await ollama.models():
                return ""
            await ollama.prepare(lambda event: None)
    except (WeebillError, TimeoutError):
        return ""
    finally:
        await ollama.close()
    return ollama.model


async def ask_for_model(host: Host, allow_download: bool) -> bool:
    """Whether a model was set up."""
    options = [
        Option("local", "Run a model on this machine", f"No account; a {DEFAULT_SIZE} download"),
        *(Option(name, f"Enter an {vendor} API key") for name, vendor in _VENDORS.items()),
        Option("other", "Use Ollama or another server"),
        *(_option(host, name) for name in tables.names(host.settings) if name not in PRIMARY),
    ]
    answer = await host.agent.ask(Question("choice", "Which model should Weebill use?", options))
    if answer and answer.key == "local":
        spec = f"local:{read_endpoint(host.settings, 'local').model or DEFAULT_MODEL}"
        await fetching.ensure_installed(host, host.models.get(spec), allow_download)
        _save_choice(host, "local", spec)
        return True
    if not answer or answer.key not in tables.names(host.settings):
        return False
    name = answer.key
    if (values := await services.ask_for_settings(host, name)) is None:
        return False
    if not tables.service(name).needs_key and "api_key" not in values:
        await fetching.ensure_sign_in(host, resolve(host.settings, f"{name}:"), allow_download)
    await services.check(host, name, values)
    _save_choice(host, name, f"{name}:", values)
    return True


def _option(host: Host, name: str) -> Option:
    return Option(name, tables.service(name).title, "Set up" if is_set_up(host.settings, name) else "")


def setup_help(host: Host) -> Reply:
    ways = SETUP_HELP.partition("\n")[2]
    again = "\n/setup asks again." if host.bus.attended else ""
    text = f"Nothing was changed. Any one of these also sets up a model:\n{ways}{again}"
    return Reply([Plain(text)], remedies=[OPEN_SETTINGS])


def _save_choice(host: Host, name: str, spec: str, values: dict[str, str] | None = None) -> None:
    _move_endpoint_keys(host.settings)
    path = host.settings.save("provider", lambda old: name)
    for key, value in (values or {}).items():
        if key == "api_key":
            path.chmod(0o600)
        _store(host.settings, f"{table_of(name)}.{key}", value)
    (host.models.reload if values else host.models.use)(spec)
    if values and "api_key" in values and (config := resolve(host.settings, spec)).key != values["api_key"]:
        host.notice(f"{config.key_source} overrides the saved key. Remove it to use this one.", "warning")
    host.notice(f"Ready. Your choice is saved in {path}; /setup changes it.")


def _store(settings: Settings, key: str, value: Any) -> None:
    settings.save(key, lambda old: value)


def _move_endpoint_keys(settings: Settings) -> None:
    """A top-level address or key would go to the new provider too, so it moves into the old one's table."""
    for layer in [each for each in settings.layers if each.source == str(settings.user_file)]:
        name = provider_of_layer(settings, layer)
        for written, value in layer.data.items():
            if name and (key := written.lower().replace("-", "_")) in EndpointSettings.__struct_fields__:
                _store(settings, f"{table_of(name)}.{key}", value)
                _store(settings, key, None)
