"""Works out from the settings which provider and model a run, or a `PROVIDER:MODEL` spec, means."""

import re
from typing import Any

from weebill.config.layers import Layer
from weebill.config.services import PRIMARY, SERVICES
from weebill.config.settings import Settings
from weebill.providers import catalog, tables
from weebill.providers.address import OFFICIAL_HOSTS, parse_address
from weebill.providers.settings import EndpointSettings, ServiceSettings

# What follows the colon in Ollama's `mistral:7b` or `mistral:latest`.
OLLAMA_TAG = r"(latest|instruct|text|v\d[\d.]*|(\d+x)?\d[\d.]*[bm])(-.*)?"


def split_spec(settings: Settings, spec: str, current: str = "") -> tuple[str, str]:
    """The provider, if the spec names one, and the model. `qwen3:8b` and `mistral:7b` name none.

    On a server of the user's own, `current`, a model's name may begin like any hosted service's.
    That service must then be set up to count.
    """
    name, colon, model = (part.strip() for part in spec.partition(":"))
    name = name.lower()
    if not colon or name not in tables.names(settings):
        return "", spec.strip()
    service = tables.service(name)
    if not model or name in PRIMARY or not service.model:
        return name, model
    if not service.cloud and re.fullmatch(OLLAMA_TAG, model.lower()):
        return "", spec.strip()
    is_mistrals = "tral" in model or model == "small" or model in catalog.models("mistral")
    if (current, name) == ("ollama", "mistral") and not is_mistrals:  # A tag of the user's own.
        return "", spec.strip()
    if current == "ollama" and not service.needs_key:  # A cloud's sign-in needs no setting.
        return name, model
    is_ready = _has_own_settings(settings, name) or tables.is_configured(settings, name)
    return (name, model) if is_ready or not _is_own_server(settings, current) else ("", spec.strip())


def qualify_spec(settings: Settings, spec: str, current: str = "") -> str:
    """The spec as `PROVIDER:MODEL`. A bare model is the current provider's, unless it is plainly not."""
    current = current or selected_provider(settings)
    name, model = split_spec(settings, spec, current)
    if name:
        return f"{name}:{model}"
    name, vendor = current, _vendor_of(model)
    if not name:
        name = vendor
    elif model.lower() in ("inherit", "default"):
        model = ""
    elif catalog.alias_of(model) and not claude_named(name, model):
        # Agent files written for Claude Code name these, and must work for those who have no Claude.
        if is_set_up(settings, "anthropic"):
            name = "anthropic"
        else:
            model = "small" if catalog.alias_of(model) == "haiku" and name not in PRIMARY else ""
    elif vendor and vendor != name and name in PRIMARY:
        gateway = name in OFFICIAL_HOSTS and not _is_official(settings, name)
        if not gateway and (name in OFFICIAL_HOSTS or is_set_up(settings, vendor)):
            name = vendor
    return f"{name}:{model}" if name else ""


def claude_named(name: str, alias: str) -> str:
    """The id under which a provider serves the newest `sonnet`, `opus` and so on, if it does."""
    alias = catalog.alias_of(alias)
    if not alias or name == "anthropic":
        return catalog.ALIASES.get(alias, "")
    pattern = rf"(anthropic[./])?claude-{alias}-"
    return next((id for id in catalog.models(name) if re.match(pattern, id)), "")


def read_endpoint(settings: Settings, name: str) -> EndpointSettings:
    """The provider's own table, and the top-level keys that were written for this provider."""
    return tables.read(
        settings, EndpointSettings, name, top=lambda layer: provider_of_layer(settings, layer) == name
    )


def is_set_up(settings: Settings, name: str) -> bool:
    endpoint = read_endpoint(settings, name)
    return bool(endpoint.api_key or endpoint.auth_token or endpoint.base_url or _signs_in(settings, name))


def selected_provider(settings: Settings) -> str:
    return _named_provider(settings, settings.layers) or _inferred_provider(settings, settings.layers)


def guessed_provider(settings: Settings) -> str:
    """The selected provider, if only a service's variable speaks for it, which may be for something else.

    The same goes for one that only another tool's settings speak for.
    """
    for offer in settings.setups.model_offers:
        if offer.chose_provider:
            return offer.provider
    top = top_level(settings.layers)
    name, model = _first_other(settings, top.get("model", "")), top.get("model", "")
    if not name or name != selected_provider(settings) or _named_provider(settings, settings.layers):
        return ""
    has_model = model in catalog.models(name) or _vendor_of(model)
    return "" if has_model or top.get("api_key") or tables.is_configured(settings, name) else name


def provider_of_layer(settings: Settings, layer: Layer) -> str:
    """The provider that a layer's top-level keys were written for, ignoring stronger layers."""
    below = settings.layers[next(n for n, each in enumerate(settings.layers) if each is layer) :]
    if named := _named_provider(settings, below):
        return named
    if layer.scope in ("flags", "environment") and not _hinted_provider(settings, top_level([layer])):
        return selected_provider(settings)
    # Variables such as OPENAI_API_KEY still count here, since a file is written with them in mind.
    return _inferred_provider(settings, below)


def top_level(layers: list[Layer]) -> dict[str, str]:
    """The strings that stand outside any table. The strongest layer wins."""
    found: dict[str, Any] = {}
    for layer in reversed(layers):
        found |= {k.lower().replace("-", "_"): v.strip() for k, v in layer.data.items() if isinstance(v, str)}
    return found


def owner_of_key(key: str) -> str:
    """The service whose keys begin like this one."""
    owners = (name for name, each in SERVICES.items() if each.key_prefix and key.startswith(each.key_prefix))
    return next(owners, "")


def _signs_in(settings: Settings, name: str) -> bool:
    table = tables.read(settings, ServiceSettings, name)
    return bool(table.api_key_env or table.api_key_command or table.project or table.aws_profile)


def _has_own_settings(settings: Settings, name: str) -> bool:
    table = tables.read(settings, EndpointSettings, name)
    return bool(table.api_key or table.auth_token or table.base_url or _signs_in(settings, name))


def _is_official(settings: Settings, name: str) -> bool:
    return parse_address(name, read_endpoint(settings, name).base_url, "base_url").official


def _is_own_server(settings: Settings, name: str) -> bool:
    """Whether the provider's models may have any name."""
    if name in OFFICIAL_HOSTS:
        url = top_level(settings.layers).get("base_url")
        return bool(url or tables.read(settings, EndpointSettings, name).base_url)
    return bool(name) and not tables.service(name).model


def _named_provider(settings: Settings, layers: list[Layer]) -> str:
    for at, layer in enumerate(layers):
        top = top_level([layer])
        model, provider = top.get("model", ""), top.get("provider", "").lower()
        name = split_spec(settings, model)[0]
        if name and name not in PRIMARY:
            if provider in PRIMARY and provider != name and _is_own_server(settings, provider):
                return provider  # A gateway that was named beside the model gets the name whole.
            otherwise = provider or _named_provider(settings, layers[at + 1 :])
            name = split_spec(settings, model, otherwise or _inferred_provider(settings, layers))[0]
        if name or provider:
            return name or provider
    return ""


def _vendor_of(model: str) -> str:
    if catalog.alias_of(model) or model.startswith("claude-"):
        return "anthropic"
    return "openai" if re.match(r"gpt-\d", model) else ""


def _hinted_provider(settings: Settings, top: dict[str, str]) -> str:
    """The provider that the form of a top-level address or key points to."""
    url, key = top.get("base_url", "").lower(), top.get("api_key", "")
    if "anthropic" in url or key.startswith("sk-ant-"):
        return "anthropic"
    if not url and (owner := owner_of_key(key)):
        gateway = "openai" if owner == "openrouter" else _vendor_of(top.get("model", "")) or "anthropic"
        if not (_is_own_server(settings, gateway) or _has_own_settings(settings, gateway)):
            return owner
    if "openai" in url or key.startswith(("sk-proj-", "sk-svcacct-", "sk-or-")):
        return "openai"
    return "ollama" if re.search(r":11434/?$", url) else ""


def _inferred_provider(settings: Settings, layers: list[Layer]) -> str:
    top = top_level(layers)
    if hinted := _hinted_provider(settings, top):
        return hinted
    own = {name: tables.read(settings, EndpointSettings, name) for name in PRIMARY}
    ready = [name for name, table in own.items() if table.api_key or table.auth_token]
    ready += [name for name, table in own.items() if table.base_url]
    ready += [name for name in ("ollama", "local") if own[name].model]
    ready += [name for name in PRIMARY if _signs_in(settings, name)]
    if "openai" in ready and (owner := owner_of_key(own["openai"].api_key)):
        # Another service's key in OPENAI_API_KEY, with no address to go with it.
        ready[ready.index("openai")] = "openai" if _is_own_server(settings, "openai") else owner
    model = top.get("model", "")
    if _vendor_of(model) in ready:
        return _vendor_of(model)
    if ready and not top.get("api_key"):
        return ready[0]
    if top.get("base_url") and (model or not top.get("api_key")):
        return _vendor_of(model) or "openai"  # What most servers imitate.
    if top.get("api_key") or top.get("auth_token"):
        return _vendor_of(model) or "anthropic"
    return _first_other(settings, model) or _vendor_of(model)


def _first_other(settings: Settings, model: str) -> str:
    """Of the providers outside PRIMARY that are set up: one that has the model, or else the first.

    A table in a file comes before a variable, which may have been set for something else.
    """
    ready = []
    for name in tables.with_table(settings):
        table = tables.read(settings, EndpointSettings, name)
        lacks_key = tables.service(name).needs_key and not (table.api_key or table.auth_token)
        if _signs_in(settings, name) or (_has_own_settings(settings, name) and not lacks_key):
            ready.append(name)
    in_files = [name for name in ready if tables.is_configured(settings, name)]
    ready = in_files + [name for name in SERVICES if name in ready]
    serving = [name for name in ready if model in catalog.models(name) or claude_named(name, model)]
    if not serving and _vendor_of(model):  # Only a gateway or a cloud may have it all the same.
        ready = [name for name in ready if name not in SERVICES or SERVICES[name].cloud]
    return next(iter(serving + ready), "")
