"""Reading a server's model listing. Only a model that the catalog lacks costs this request."""

import contextlib
import re
from typing import Any

from msgspec import Struct

from weebill.core.events import Notice
from weebill.core.provider import Emit
from weebill.providers import ollama_listing
from weebill.providers.address import Address
from weebill.providers.catalog import ModelInfo
from weebill.providers.failures import RequestFailure
from weebill.providers.ollama_listing import Fetch
from weebill.providers.reply import read_count
from weebill.providers.resolution import ProviderConfig
from weebill.providers.settings import EFFORTS

# Where servers put these numbers in a listing's entry, in order of preference.
WINDOW_KEYS = "max_input_tokens max_model_len loaded_context_length context_length context_window meta.n_ctx"
OUTPUT_KEYS = "max_tokens max_completion_tokens max_output_tokens top_provider.max_completion_tokens"
PRICES = {
    "input_price": "prompt",
    "output_price": "completion",
    "cache_read_price": "input_cache_read",
    "cache_write_price": "input_cache_write",
}
LM_STUDIO = "organization_owner"  # As `owned_by`.
SELF_HOSTED = ("llamacpp", "vllm", LM_STUDIO)
ROUTING_SUFFIX = r":(nitro|floor|online|exacto)$"  # OpenRouter's.
OLLAMA_WINDOW = 4096  # Its default on most machines, which only its own API can change.

Entry = dict[str, Any]


class ServedModel(Struct):
    """The model to use, and what its server says about it."""

    model: str
    info: ModelInfo
    may_truncate: bool = False


async def fetch_entries(fetch: Fetch, config: ProviderConfig, address: Address) -> list[Entry]:
    query = "?limit=1000" if config.name == "anthropic" and address.official else ""
    return _entries(await fetch(f"{address.path}/models{query}"))


def _entries(answer: dict[str, Any]) -> list[Entry]:
    listed = answer["data"] if isinstance(answer.get("data"), list) else []
    return [entry for entry in listed if isinstance(entry, dict) and isinstance(entry.get("id"), str)]


async def identify(
    fetch: Fetch, config: ProviderConfig, model: str, entries: list[Entry], emit: Emit
) -> ServedModel:
    """Find `model` in a listing. LM Studio and Ollama are asked further, through their own APIs."""
    root = config.address.path.removesuffix("/v1")
    owner = entries[0].get("owned_by") if entries else None
    if owner == LM_STUDIO:  # Only its own listing has the window that a model was loaded with.
        with contextlib.suppress(RequestFailure):
            entries = _entries(await fetch(f"{root}/api/v0/models")) or entries
    if config.server_picks_model:
        model = _obvious_model(entries) or model
    name = listed_name(model, [entry["id"] for entry in entries])
    # llama.cpp serves its one model under any name.
    entry = next((e for e in entries if e["id"] == name or (owner == "llamacpp" and not name)), None)
    if entry is None:
        return ServedModel(model, ModelInfo())
    served = ServedModel(model, read_entry(entry))
    if entry.get("owned_by") == "library":
        with contextlib.suppress(RequestFailure):
            await _ask_ollama(fetch, config, served, emit)
    if owner in SELF_HOSTED and config.address.is_private:
        served.info.input_price = served.info.output_price = 0
    if owner in SELF_HOSTED or config.api_format == "anthropic":
        served.info.schemas = config.api_format == "chat"
    elif config.address.official:
        served.info.schemas = True
    return served


def listed_name(model: str, offered: list[str]) -> str | None:
    """The name under which the model is listed: with Ollama's tag, a date, or no routing suffix."""
    names = (model, f"{model}:latest", f"models/{model}", re.sub(ROUTING_SUFFIX, "", model))
    dated = (name for name in offered if re.fullmatch(rf"{re.escape(model)}-\d{{4}}-?\d\d-?\d\d", name))
    return next((name for name in names if name in offered), None) or next(dated, None)


def suggest(model: str, offered: list[str]) -> str | None:
    """The most similar name, if there is a list and the model is not on it."""
    import difflib

    if not offered or listed_name(model, offered):
        return None
    return difflib.get_close_matches(model, offered, 1, 0)[0]


def _obvious_model(entries: list[Entry]) -> str | None:
    """The chat model that is loaded, or the only one."""
    chat_models = [entry for entry in entries if "embed" not in entry["id"]]
    candidates = [entry for entry in chat_models if entry.get("state") == "loaded"][:1] or chat_models
    return candidates[0]["id"] if len(candidates) == 1 else None


def read_entry(entry: Entry) -> ModelInfo:
    def first(paths: str) -> int | None:
        return next(filter(None, (read_count(entry, *path.split(".")) for path in paths.split())), None)

    def has(*path: str) -> bool:
        value: Any = entry
        for key in ("capabilities", *path, "supported"):
            value = value.get(key) if isinstance(value, dict) else None
        return value is True

    info = ModelInfo(
        first(WINDOW_KEYS), first(OUTPUT_KEYS), parameters=read_count(entry, "meta", "n_params") / 1e9 or None
    )
    if "state" not in entry:  # Mistral's. In LM Studio's listing, it is more than will be loaded.
        info.window = info.window or first("max_context_length")
    capabilities = entry.get("capabilities")
    if isinstance(capabilities, dict) and "image_input" in capabilities:  # Anthropic
        info.images, info.efforts = has("image_input"), [e for e in EFFORTS if has("effort", e)]
        info.thinking = "budget" if has("thinking", "types", "enabled") else "none"
        if has("thinking", "types", "adaptive"):
            info.thinking = "adaptive"
    if isinstance(supported := entry.get("supported_parameters"), list):  # OpenRouter
        info.tools, info.schemas = "tools" in supported, "structured_outputs" in supported
        with contextlib.suppress(LookupError, TypeError):
            info.images = "image" in entry["architecture"]["input_modalities"]
        for field, key in PRICES.items():
            with contextlib.suppress(LookupError, TypeError, ValueError):
                if (price := float(entry["pricing"][key])) >= 0:
                    setattr(info, field, price * 1e6)
    return info


async def _ask_ollama(fetch: Fetch, config: ProviderConfig, served: ServedModel, emit: Emit) -> None:
    """On its OpenAI- and Anthropic-compatible routes, Ollama cuts a long prompt silently."""
    root = config.address.path.removesuffix("/v1")
    details = await fetch(f"{root}/api/show", {"model": served.model})
    served.info, served.may_truncate = ollama_listing.read_details(details), True
    if details.get("remote_host"):
        return
    loaded = await ollama_listing.loaded_window(fetch, root, served.model)
    window = served.info.window = loaded or ollama_listing.modelfile_window(details) or OLLAMA_WINDOW
    if window < 16_000 and not config.endpoint.context_window:
        text = f"This is Ollama, with a window of {window:,} tokens. --provider ollama can enlarge it."
        emit(Notice(text, "warning"))
