"""/config, which shows the settings that are set, and saves one."""

import json
import re
from typing import Any

from weebill.config.settings import Settings, as_list
from weebill.core.errors import ConfigError
from weebill.core.views import Plain, Table, View
from weebill.host import Host, Invocation, Reply

_SECRET = ("api_key", "auth_token", "headers", "env")
_HOW = "/config KEY VALUE saves one, and --unset removes it. Add --workspace for this project alone."


def setup(host: Host) -> None:
    @host.command("config", "Show the settings, or save one", hint="[KEY [VALUE|--unset]] [--workspace]")
    async def config(invocation: Invocation) -> Reply | str:
        words, switches = invocation.split("--workspace", "--unset")
        if not words:
            return _listing(host.settings)
        key, _, attached = words[0].partition("=")
        key = _known(host.settings, key.lower().replace("-", "_"))
        values = [word for word in (attached, *words[1:]) if word and word != "="]
        if "--unset" in switches:
            return _save(host.settings, key, None, "--workspace" in switches)
        if not values:
            return _listing(host.settings, key)
        if _is_secret(key):
            raise ConfigError(f"The history would keep that. Set {key} with /setup, or in the file.")
        return _save(host.settings, key, host.settings.parse(key, values), "--workspace" in switches)


def _known(settings: Settings, key: str) -> str:
    if key not in settings.known:
        raise ConfigError(f"There is no setting `{key}`.{settings.suggestion(key)}")
    return key


def _save(settings: Settings, key: str, value: Any, workspace: bool) -> str:
    if isinstance(value, list):  # Replacing a list could drop a deny rule unnoticed.
        file = settings.save(key, lambda old: list(dict.fromkeys([*as_list(old), *value])), workspace)
        return f"Added {_shown(key, value)} to {key} in {file}. It holds from the next start."
    file = settings.save(key, lambda old: value, workspace)
    if value is None:
        return f"Removed {key} from {file}. That holds from the next start."
    strongest, _ = settings.given(key)[0]
    unless = "" if strongest.source == str(file) else f", unless {strongest.where(key)} still overrides it"
    return f"Saved {key} = {_shown(key, value)} in {file}. It holds from the next start{unless}."


def _listing(settings: Settings, only: str = "") -> Reply:
    rows = [
        [key, _shown(key, value) if settings.known[key] else "(a table)", layer.names.get(key, layer.source)]
        for key in ([only] if only else sorted(settings.known))
        for layer, value in settings.given(key)
    ]
    views: list[View] = [Table(["Setting", "Value", "From"], rows)]
    if not rows:
        views = [Plain(f"{only} has its default." if only else "Every setting has its default.")]
    views.append(Plain(f"The files are {settings.user_file} and {settings.workspace_file}.", "dim"))
    if settings.trust.pending:
        views.append(Plain("Some of this project's settings wait for /trust.", "warn"))
    data = [dict(zip(("key", "value", "source"), row, strict=True)) for row in rows]
    return Reply([*views, Plain(_HOW, "dim")], data)


def _is_secret(key: str) -> bool:
    return key.rpartition(".")[2] in _SECRET


def _shown(key: str, value: Any) -> str:
    if _is_secret(key):
        return "(hidden)"
    text = json.dumps(value, ensure_ascii=False, default=str)
    return re.sub(r"(?<=://)[^/@\s]+@", "(hidden)@", text)  # A password in an address.
