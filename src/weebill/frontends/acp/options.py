"""The pickers that an editor shows for a session: mode, model and effort."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from acp import schema

from weebill.core.errors import ConfigError, WeebillError
from weebill.core.policy import Mode
from weebill.frontends.common import run_at_once
from weebill.host import Host
from weebill.providers.http_provider import HttpProvider
from weebill.providers.no_provider import NoProvider
from weebill.providers.settings import EFFORTS

LISTING_SECONDS = 1  # That a new session waits for the lists of models. A slower one comes as an update.
MODES: dict[Mode, tuple[str, str]] = {
    "default": ("Default", "Asks before edits and commands"),
    "accept-edits": ("Accept edits", "Edits the workspace unasked; asks before commands"),
    "plan": ("Plan", "Reads and plans, and changes nothing"),
    "auto": ("Auto", "Edits the workspace and runs commands unasked, in a sandbox"),
}


class ConfigOptions:
    """One session's `configOptions`. Choosing a model or an effort is the same as /model and /effort."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._models: list[str] = []  # As PROVIDER:MODEL.

    async def list_models(self) -> None:
        async def fetch() -> None:
            with suppress(WeebillError):  # With no provider, or offline.
                rows = (await run_at_once(self._host, "model", "list")).data
                self._models = [f"{row['provider']}:{row['model']}" for row in rows]
                self._host.ui.refresh("models")

        await asyncio.wait([self._host.background(fetch())], timeout=LISTING_SECONDS)

    def current(self) -> list[schema.SessionConfigOptionSelect]:
        host, provider = self._host, self._host.agent.provider
        options = [_select("mode", "mode", host.agent.granted.mode, MODES)]
        if not isinstance(provider, NoProvider):
            in_use = f"{provider.name}:{provider.model}"
            specs = self._models if in_use in self._models else [in_use, *self._models]
            labels = {spec: (spec.partition(":")[2] or spec, spec.partition(":")[0]) for spec in specs}
            options.append(_select("model", "model", in_use, labels))
        if isinstance(provider, HttpProvider) and provider.info.efforts != []:
            effort = host.status.effort() or "default"
            levels = [level for level in EFFORTS if level in (effort, *(provider.info.efforts or EFFORTS))]
            labels = {level: (level.capitalize(), "") for level in ("default", *levels)}
            options.append(_select("effort", "thought_level", effort, labels))
        return options

    async def choose(self, option: str, value: str) -> None:
        if option == "mode":
            if not (mode := next((mode for mode in MODES if mode == value), None)):
                raise ConfigError(f"The modes are {', '.join(MODES)}.")
            self._host.set_mode(mode)
        elif option in ("model", "effort") and value.strip():
            await run_at_once(self._host, option, value)
        else:
            raise ConfigError("The options are mode, model and effort, and each needs a value.")


def _select(
    id: str, category: str, value: str, labels: Mapping[Any, tuple[str, str]]
) -> schema.SessionConfigOptionSelect:
    choices = [
        schema.SessionConfigSelectOption(value=choice, name=name, description=about or None)
        for choice, (name, about) in labels.items()
    ]
    return schema.SessionConfigOptionSelect(
        type="select", id=id, name=id.capitalize(), category=category, current_value=value, options=choices
    )
