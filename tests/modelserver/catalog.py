"""What the known models accept, and the listings that describe the served ones."""

import re
from typing import NamedTuple

from .rules import Rejected, digest, require

THINKING = ("adaptive", "enabled", "disabled", "between_tools")
EFFORTS = ("low", "medium", "high", "xhigh", "max")
NO_XHIGH = ("low", "medium", "high", "max")
DATE = "2026-12-21T00:00:00Z"


class Claude(NamedTuple):
    thinking: tuple = ("adaptive",)
    efforts: tuple = EFFORTS
    window: int = 1_000_000
    output: int = 128_000
    binds: bool = True  # signatures cover the prefix, and a tool cannot be forced
    hides: bool = True  # thinking text is omitted unless asked for
    prefill: bool = False


CLAUDES = {
    name: facts
    for names, facts in {
        "fable-5-2 fable-5-1 opus-5-6 sonnet-5-6 opus-5-5 haiku-5-5": Claude(),
        "sonnet-5-5": Claude(("adaptive", "between_tools")),
        "fable-5": Claude(binds=False),
        "opus-5 sonnet-5 opus-4-8 opus-4-7": Claude(("adaptive", "disabled"), binds=False),
        "opus-4-6 sonnet-4-6": Claude(THINKING[:3], NO_XHIGH, binds=False, hides=False),
        "haiku-4-5": Claude(THINKING[1:3], (), 200_000, 64_000, binds=False, hides=False, prefill=True),
    }.items()
    for name in names.split()
}
UNKNOWN = Claude(THINKING, window=200_000, hides=False)


def claude(model):
    return CLAUDES.get(re.sub(r"^claude-|-\d{8}$", "", model), UNKNOWN)


def gpt_version(model):
    """(6, 2) for gpt-6.2-sol, and () for what is not a GPT model."""
    found = re.match(r"gpt-(\d+)(?:\.(\d+))?", model)
    return (int(found[1]), int(found[2] or 0)) if found else ()


def listed_window(server, default):
    return (server.window or default) if server.advertised is None else server.advertised or None


def check_model(server, api, model):
    if server.models is None or model in server.models:
        return
    if api == "ollama":
        known = model.removesuffix(":latest") in [name.removesuffix(":latest") for name in server.models]
        require(known, f"model '{model}' not found", status=404)
    elif api == "anthropic":
        raise Rejected(f"model: {model}", 404)
    else:
        message = f"The model `{model}` does not exist or you do not have access to it."
        raise Rejected(message, 404, "model_not_found")


def describe(server, api, path, body):
    """The answer to a request that is not for a reply."""
    names = ["test-model"] if server.models is None else server.models
    if api == "ollama":
        require(not server.dialect, "404 page not found", status=404)
        return ollama_listing(server, path.rpartition("/")[2], names, body)
    if path == "/props" and server.dialect == "llamacpp":
        return {
            "default_generation_settings": {"n_ctx": listed_window(server, 131_072)},
            "total_slots": 1,
            "model_alias": names[0],
            "modalities": {"vision": "vision" in server.capabilities_of(names[0]), "audio": False},
        }
    if path == "/health" and server.dialect in ("llamacpp", "vllm"):
        return {"status": "ok"}
    found = re.search(r"(?:/v1|/openai)/models(?:/(.+))?$", path)
    require(found and "/v1/v1/" not in path, f"Not found: {path}", status=404)
    entry = anthropic_entry if api == "anthropic" else openai_entry
    if found[1]:
        check_model(server, api, found[1])
        return entry(server, found[1])
    data = [entry(server, name) for name in names]
    if api != "anthropic":
        return {"object": "list", "data": data}
    first, last = (names[0], names[-1]) if names else (None, None)
    return {"data": data, "has_more": False, "first_id": first, "last_id": last}


def anthropic_entry(server, name):
    def supported(value):
        return {"supported": bool(value)}

    facts = claude(name)
    absent = ("async_tools", "batch", "citations", "code_execution", "context_management", "pdf_input")
    return {
        "type": "model",
        "id": name,
        "display_name": name,
        "created_at": DATE,
        "lifecycle": "active",
        "retires_at": None,
        "max_input_tokens": listed_window(server, facts.window),
        "max_tokens": facts.output,
        "capabilities": {
            **dict.fromkeys(absent, supported(False)),
            "server_tools": supported(False)
            | dict.fromkeys(("code_execution", "web_search"), supported(False)),
            "structured_outputs": supported(True),
            "image_input": supported("vision" in server.capabilities_of(name)),
            "effort": supported(facts.efforts) | {each: supported(each in facts.efforts) for each in EFFORTS},
            "thinking": supported(True) | {"types": {t: supported(t in facts.thinking) for t in THINKING}},
        },
    }


def openai_entry(server, name):
    entry = {"id": name, "object": "model", "created": 1798218312, "owned_by": server.dialect or "system"}
    window = listed_window(server, 131_072)
    extras = {
        "vllm": {"max_model_len": window},
        "openrouter": {"context_length": window},
        "llamacpp": {"meta": {"n_ctx": window, "n_ctx_train": 131_072}},
    }
    return entry | extras.get(server.dialect, {}) if window else entry


def ollama_listing(server, what, names, body):
    details = {
        "parent_model": "",
        "format": "gguf",
        "family": "llama",
        "families": ["llama"],
        "parameter_size": server.parameter_size,
        "quantization_level": "Q4_K_M",
    }

    def entry(name):
        name = name if ":" in name else f"{name}:latest"
        return {
            "name": name,
            "model": name,
            "size": 18 * 10**9,
            "digest": digest(name) * 4,
            "details": details,
        }

    if what == "version":
        return {"version": "0.33.0"}
    if what == "tags":
        return {"models": [entry(name) | {"modified_at": DATE} for name in names]}
    if what == "ps":
        loaded = dict(server.loaded).items()
        return {"models": [entry(name) | {"size_vram": 0, "context_length": size} for name, size in loaded]}
    name = body.get("model") or body.get("name")
    require(name, "model is required")
    check_model(server, "ollama", name)
    window = listed_window(server, 131_072)
    return {
        "details": details,
        "model_info": {"general.architecture": "llama"}
        | ({"llama.context_length": window} if window else {}),
        "capabilities": list(server.capabilities_of(name)),
        "template": "{{ .Prompt }}",
        "modified_at": DATE,
    }
