"""The model keys among the settings, which commands and stored sessions must not get."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from weebill.config import services
from weebill.config.layers import Layer, normalized

SECRET_KEYS = ("api_key", "auth_token")
MIN_SECRET = 12  # Shorter keys are stand-ins such as "ollama", and hiding those would garble text.
_SECRET_HEADER = r"(?i)auth|key|token|secret"


class ModelKeys:
    """The part of `Settings` that knows them."""

    env: Mapping[str, str]
    layers: list[Layer]

    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._withheld = Counter[str]()  # For each variable, how often it was asked for.

    def secrets(self) -> set[str]:
        """Every model key that is known, in use or not. It is always the same set: add to it to hide more."""
        self._secrets.update(*map(_secrets, self.layers), self._spare_keys().values())
        return self._secrets

    def withhold(self, *variables: str) -> None:
        """Keep these variables, which hold keys that this run uses, from commands and sessions."""
        self._withheld.update(variables)
        self._secrets.update(filter(None, (self.env.get(name, "").strip() for name in variables)))

    def release(self, *variables: str) -> None:
        """Take back one `withhold`, for a provider that is not used after all."""
        self._withheld -= Counter(variables)
        freed = (name for name in variables if name not in self._withheld)
        self._secrets.difference_update(self.env.get(name, "").strip() for name in freed)
        self.secrets()  # A service's key stays hidden in sessions.

    def _spare_keys(self) -> dict[str, str]:
        """The variables with keys of services that are not in use. The user's project may need them."""
        return {
            name: self.env[name].strip()
            for name, key in services.variables().items()
            if self.env.get(name) and name not in self._withheld
            if key.startswith("providers.") and key.endswith(SECRET_KEYS)
        }

    def files_with_keys(self) -> list[Path]:
        return [Path(layer.source) for layer in self.layers if layer.scope == "user" and _secrets(layer)]

    def child_env(self) -> dict[str, str]:
        """The environment for child processes: ours without the model keys, other than the spare ones."""
        spare = self._spare_keys()
        names = {n for layer in self.layers for k, n in layer.names.items() if k.endswith(SECRET_KEYS)}
        names = (names - spare.keys()) | self._withheld.keys()
        used = {self.env.get(name, "").strip() for name in names}.union(*map(_secrets, self.layers))
        secrets = {
            secret for secret in self.secrets() - (set(spare.values()) - used) if len(secret) >= MIN_SECRET
        }
        return {n: value for n, value in self.env.items() if n not in names and value not in secrets}

    def is_model_key(self, name: str, value: str) -> bool:
        """Whether `child_env` would leave out this variable from elsewhere, such as a start-up file."""
        key = name.lower() if name.startswith("WEEBILL_") else services.variables().get(name, "")
        if name in self._withheld or (key.endswith(SECRET_KEYS) and not key.startswith("providers.")):
            return True
        found = {secret for secret in self.secrets() if len(secret) >= MIN_SECRET and secret in value}
        return bool(found) and not found <= {kept.strip() for kept in self.child_env().values()}


def _secrets(layer: Layer) -> set[str]:
    """The keys that the user gave to Weebill itself, also those in a header."""
    tables = [layer.data, *layer.data.values()]
    if layer.scope != "environment" and isinstance(added := layer.get("providers"), dict):
        tables += added.values()
    values = []
    for key, value in (pair for table in tables if isinstance(table, dict) for pair in table.items()):
        if normalized(key) in SECRET_KEYS:
            values.append(value)
        elif normalized(key) == "headers" and isinstance(value, dict):
            values += [str(v).rpartition(" ")[2] for k, v in value.items() if re.search(_SECRET_HEADER, k)]
    return {v.strip() for v in values if isinstance(v, str)} - {""}
