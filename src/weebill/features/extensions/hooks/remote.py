"""The hooks that are no command. Each gives what a command would print, or raises WeebillError."""

import json
import re

from weebill.core.agent import Agent
from weebill.core.errors import ConfigError, WeebillError
from weebill.core.messages import user
from weebill.core.provider import Provider, Request
from weebill.features.extensions.hooks.config import HookConfig
from weebill.host import Host, sizing
from weebill.rules.claude_names import model_spec

MAX_BODY = 2_000_000  # Bytes.
_JUDGE = (
    "You check one step of a coding agent against a condition that its user wrote. Reply with one JSON "
    'object and nothing else: {"ok": true} if it may stand, or {"ok": false, "reason": "what must change"}.'
)


async def post(host: Host, handler: HookConfig, payload: bytes) -> str:
    import httpx2

    from weebill.providers.web_client import read_body, web_client

    env = host.settings.child_env() | handler.variables

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        return env.get(name, "") if name in handler.allowed_variables else ""

    headers = {name: re.sub(r"\$\{(\w+)\}|\$(\w+)", value_of, text) for name, text in handler.headers.items()}
    headers = {"Content-Type": "application/json"} | {name: text.strip() for name, text in headers.items()}
    if not all(re.fullmatch(r"[ -~]*", name + text) for name, text in headers.items()):
        raise WeebillError("one of its headers has a line break, or a character that is not ASCII.")
    try:
        async with (
            web_client(host.settings.env, host.warn_once, timeout=None) as client,
            client.stream("POST", handler.url, content=payload, headers=headers) as response,
        ):
            if not response.is_success:
                raise WeebillError(f"the server answered with status {response.status_code}.")
            if len(body := await read_body(response, MAX_BODY)) > MAX_BODY:
                raise WeebillError(f"the answer is over {MAX_BODY:,} bytes.")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise WeebillError(f"{str(error) or type(error).__name__}.") from None
    return body.decode("utf-8-sig", "replace").strip()


async def ask_model(host: Host, agent: Agent, handler: HookConfig, payload: bytes) -> str:
    provider = _judge(host, agent, handler.model)
    step = sizing.clip(payload.decode().strip(), provider.limits.window // 2)
    prompt = handler.prompt if "$ARGUMENTS" in handler.prompt else f"{handler.prompt}\n\n$ARGUMENTS"
    reply = await agent.consult(Request(_JUDGE, [user(prompt.replace("$ARGUMENTS", step))], []), provider)
    try:
        # Models put it in a code fence, or say a sentence first.
        answer = json.JSONDecoder().raw_decode(reply.answer, reply.answer.index("{"))[0]
    except (ValueError, RecursionError):
        answer = {}
    # Older prompts ask for a `decision`.
    ok = str(answer.get("ok", answer.get("decision"))).lower()
    if ok in ("true", "approve", "allow"):
        return ""  # No objection, which approves nothing.
    if ok in ("false", "block", "deny"):
        return json.dumps({"decision": "block", "reason": str(answer.get("reason") or "")})
    raise WeebillError(f"the model did not answer with `ok`, but: {reply.answer[:200]}")


def _judge(host: Host, agent: Agent, model: str) -> Provider:
    """The model that the hook names, else the provider's small one, else the one in use."""
    name = agent.provider.name
    try:
        provider = host.models.get(model_spec(model, name) or f"{name}:small")
    except ConfigError:
        if model:
            raise
        return agent.provider
    return agent.provider if provider.model in ("small", "") else provider
