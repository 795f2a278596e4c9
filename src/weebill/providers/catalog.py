"""Model limits and prices from catalog.json and from the user's `[models]` table."""

import os
import re
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from weebill.config.settings import Settings
from weebill.core.errors import ConfigError
from weebill.core.messages import Usage

FILE = os.path.join(os.path.dirname(__file__), "catalog.json")  # Built by scripts/catalog.py.
MAKERS = ("anthropic", "openai", "deepseek", "gemini", "mistral", "xai", "moonshot", "zai")
TRUSTED_IDS = ("anthropic", "openai", "deepseek")  # Nobody serves another model under these makers' ids.
ALIASES = {
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
LONG_WINDOW = "[1m]"  # After a model's name, it asks for a million tokens. No server knows it.
Price = Annotated[float, Meta(ge=0)]  # US dollars for a million tokens.


class ModelInfo(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A model's limits, capabilities and prices. None means unknown."""

    window: Annotated[int, Meta(ge=256)] | None = None
    output: Annotated[int, Meta(ge=1)] | None = None
    tools: bool | None = None
    images: bool | None = None
    schemas: bool | None = None
    parameters: float | None = None
    thinking: Literal["adaptive", "budget", "none"] | None = None
    efforts: list[str] | None = None
    input_price: Price | None = None
    output_price: Price | None = None
    cache_read_price: Price | None = None
    cache_write_price: Price | None = None
    # Long-context pricing: (prompt tokens above which it applies, input multiplier, output multiplier).
    tier: tuple[int, float, float] | None = None

    def cost(self, usage: Usage, one_hour_cache: bool = False) -> float | None:
        if self.input_price is None or self.output_price is None:
            return None
        if not self.input_price and not self.output_price:
            return 0.0  # Self-hosted: the cache prices of a hosted namesake do not apply.
        read = self.input_price if self.cache_read_price is None else self.cache_read_price
        write = self.input_price if self.cache_write_price is None else self.cache_write_price
        if one_hour_cache:
            write = self.input_price * 2
        input_factor, output_factor = self.tier[1:] if self.tier and usage.prompt > self.tier[0] else (1, 1)
        prompt = usage.input * self.input_price + usage.cache_read * read + usage.cache_write * write
        return (prompt * input_factor + usage.output * self.output_price * output_factor) / 1e6


def merge(*sources: ModelInfo | None) -> ModelInfo:
    """Combine sources, weakest first: each field comes from the last source that knows it."""
    known = {}
    for source in filter(None, sources):
        known.update({k: v for k, v in msgspec.structs.asdict(source).items() if v is not None})
    return ModelInfo(**known)


class _Catalog(Struct):
    services: dict[str, msgspec.Raw]  # Left unparsed, since a run needs few of them.


@cache
def _services() -> dict[str, msgspec.Raw]:
    with open(FILE, "rb") as file:
        return msgspec.json.decode(file.read(), type=_Catalog).services


@cache
def _rows(service: str) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = msgspec.json.decode(_services().get(service, b"{}"))
    return rows


@cache
def _rows_by_plain_name(service: str) -> dict[str, dict[str, Any]]:
    """Where ids share a plain name, the shortest wins: the others are its regions and variants."""
    rows = _rows(service)
    return {plain_name(id): rows[id] for id in sorted(rows, key=len, reverse=True)}


def alias_of(model: str) -> str:
    """Which of ALIASES a name of Claude Code's stands for, if any. `opusplan` works with `sonnet`."""
    name = model.lower().removesuffix(LONG_WINDOW)
    name = {"opusplan": "sonnet", "best": "opus"}.get(name, name)
    return name if name in ALIASES else ""


def models(service: str) -> list[str]:
    """The ids of a service's models, the newest first."""
    return list(_rows(service))


def plain_name(model: str) -> str:
    """A model's id without what clouds and gateways add: maker, region, date, version and variant.

    `us.anthropic.claude-sonnet-5-6-v1:0` and `anthropic/claude-sonnet-5.6:nitro` are `claude-sonnet-5-6`.
    """
    name = model.lower().rpartition("/")[2]
    name = re.sub(r"^([a-z-]+\.)+|^[a-z]+-(?=claude-)|[@:\[].*", "", name).replace(".", "-")
    return re.sub(r"(-\d{4}-?\d\d-?\d\d)?(-v1)?$", "", name)


def knows(model: str, service: str) -> bool:
    """Whether the catalog has this very id, so that there is no need to ask the server about it."""
    undated = re.sub(r"-\d{4}-?\d\d-?\d\d$", "", model)
    return any(model in _rows(each) or undated in _rows(each) for each in (service, *TRUSTED_IDS))


def lookup(model: str, service: str = "") -> ModelInfo | None:
    """What the model's maker says of it, under what `service` says: its limits and prices may differ."""
    name = plain_name(model)
    own = _rows(service).get(model) or _rows_by_plain_name(service).get(name)
    makers = () if own and service in MAKERS else MAKERS
    original = next(filter(None, (_rows_by_plain_name(maker).get(name) for maker in makers)), None)
    if original and own:  # A discount or a surcharge holds only where it is listed.
        original = {key: value for key, value in original.items() if key != "tier" and "price" not in key}
    row = (original or {}) | (own or {})
    return msgspec.convert(row, ModelInfo) if row else None


def parse_entry(entry: Any, where: str) -> ModelInfo:
    """One model's table from a config file. Raises ConfigError."""
    try:
        if isinstance(entry, dict):
            entry = {key.lower().replace("-", "_"): value for key, value in entry.items()}
        return msgspec.convert(entry, ModelInfo, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(
            f"{where}: {error}. A name with a dot needs quotes, as in "
            f'[models."a.b"]. The keys are {", ".join(ModelInfo.__struct_fields__)}.'
        ) from None


def overrides(settings: Settings) -> dict[str, ModelInfo]:
    """The user's `[models]` tables, by model name. Raises ConfigError for a bad entry."""
    found: dict[str, ModelInfo] = {}
    for layer, table in settings.raw("models"):
        if layer.foreign:
            continue
        if not isinstance(table, dict):
            raise ConfigError(f'{layer.where("models")} must be a table, as in [models."NAME"].')
        for model, entry in table.items():
            info = parse_entry(entry, layer.where(f"models.{model}"))
            found[model] = merge(info, found.get(model))  # Layers come strongest first.
    return found
