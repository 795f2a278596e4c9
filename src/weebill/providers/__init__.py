"""Model providers. Each implements `weebill.core.provider.Provider`."""

import asyncio
import importlib
from contextlib import suppress

from weebill.config.settings import Settings
from weebill.core.errors import WeebillError
from weebill.core.provider import Emit, Provider
from weebill.providers.resolution import resolve, variables_in_use

LEARN_SECONDS = 10
# The module and class for each API format. Only the one in use is imported.
IMPLEMENTATIONS = {
    "anthropic": ("weebill.providers.apis.anthropic", "AnthropicProvider"),
    "vertex": ("weebill.providers.apis.vertex", "VertexProvider"),
    "chat": ("weebill.providers.apis.chat", "ChatProvider"),
    "responses": ("weebill.providers.apis.responses", "ResponsesProvider"),
    "ollama": ("weebill.providers.apis.ollama", "OllamaProvider"),
    "local": ("weebill.providers.local", "LocalProvider"),
}


def create(settings: Settings, spec: str = "", in_use: bool = True) -> Provider:
    """The configured model, or the one named by `MODEL` or `PROVIDER:MODEL`. Makes no request.

    Unless it is `in_use`, its key's usual variable stays in the environment of commands.
    """
    config = resolve(settings, spec)
    if in_use:
        settings.withhold(*variables_in_use(config))
    module, class_name = IMPLEMENTATIONS[config.api_format]
    provider: Provider = getattr(importlib.import_module(module), class_name)(config)
    return provider


def connect_ahead(provider: Provider) -> bool:
    """A request is likely soon. True if the provider began to open a connection for it."""
    return bool(hasattr(provider, "connect_ahead") and provider.connect_ahead())


async def learn_limits(provider: Provider, emit: Emit) -> None:
    """Before showing the model and its window, which are guesses until the server has been asked."""
    if provider.name != "local":  # An embedded model would have to be loaded.
        with suppress(WeebillError, TimeoutError):
            async with asyncio.timeout(LEARN_SECONDS):
                await provider.prepare(emit)
