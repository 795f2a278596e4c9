"""The registries and mirrors that the user's own package managers report."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from weebill.config.layers import read_text
from weebill.core.errors import ConfigError
from weebill.features.safety.sandbox.network.hosts import Destination, destination
from weebill.features.safety.sandbox.places import resolved, within
from weebill.system.paths import Paths
from weebill.system.process import run_program

ANSWER_SECONDS = 15
_URL = re.compile(r"https?://[^\s\"'<>,|()\\]+")
_ON_LOCALHOST = re.compile(r"://([^/\s]*@)?(localhost|127\.0\.0\.1|\[::1\])")
_VARIABLE = re.compile(r"^(pip|uv|cargo)_.*index|^npm_config_.*registry|^GOPROXY$", re.IGNORECASE)
_IN_HOME = (".npmrc", ".pip/pip.conf", ".cargo/config.toml")
_IN_CONFIG = ("pip/pip.conf", "uv/uv.toml", "go/env")
_QUIET = {  # No downloads, no update checks, and no wrapped lines.
    "COLUMNS": "1000",
    "COREPACK_ENABLE_NETWORK": "0",
    "GOTOOLCHAIN": "local",
    "NO_COLOR": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "RUSTC_BOOTSTRAP": "1",  # `cargo config` is not stable yet.
    "RUSTUP_AUTO_INSTALL": "0",
    "npm_config_logs_max": "0",
    "npm_config_update_notifier": "false",
}


async def discover(env: Mapping[str, str], writable: list[Path]) -> set[Destination]:
    """They run outside the sandbox, so nothing that a command could have written has a say."""
    if "HOME" not in env or _leads_into(env["HOME"], writable):
        return set()
    searched = [*os.get_exec_path(env), os.path.dirname(sys.executable)]  # There may be no other pip.
    folders = [f for f in searched if os.path.isabs(f) and not _leads_into(f, writable)]
    kept = {name: value for name, value in env.items() if not _leads_into(value, writable)}
    managers = _Managers(kept | _QUIET | {"PATH": os.pathsep.join(folders)}, writable)
    reports = await asyncio.gather(
        managers.pip(), managers.uv(), managers.npm(), managers.cargo(), managers.go()
    )
    found = set()
    for text in _URL.findall("\n".join(line for report in reports for line in report)):
        with suppress(ValueError):
            url = urlsplit(text)
            found.add(destination(url.hostname or "", url.port or (443 if url.scheme == "https" else 80)))
    return found


def may_be_on_localhost(env: Mapping[str, str], paths: Paths) -> bool:
    """A quick guess from the usual settings, where `discover` takes seconds."""
    texts = [value for name, value in env.items() if _VARIABLE.search(name)]
    files = [paths.home / name for name in _IN_HOME] + [paths.config_home / name for name in _IN_CONFIG]
    for file in files:
        with suppress(ConfigError):
            texts.append(read_text(file))
    return any(map(_ON_LOCALHOST.search, texts))


def _leads_into(value: str, folders: list[Path]) -> bool:
    """Whether a variable's value holds a path in these folders."""
    if _URL.match(value):
        return False
    if any(f"{folder}{os.sep}" in f"{value}{os.sep}" for folder in folders):
        return True
    paths = [part for part in value.split(os.pathsep) if os.path.isabs(part)]
    return any(within(resolved(path), folders) for path in paths)


class _Managers:
    """Each method gives those parts of a program's report that hold the URL of a registry."""

    def __init__(self, env: dict[str, str], writable: list[Path]) -> None:
        self._env = env
        self._writable = writable

    def _find(self, name: str) -> str | None:
        program = shutil.which(name, path=self._env["PATH"])
        return program if program and not _leads_into(program, self._writable) else None

    async def _ask(self, command: str, pattern: str) -> list[str]:
        name, *arguments = command.split()
        if not (program := self._find(name)):
            return []
        try:  # At the root, no project's settings are found.
            result = await run_program([program, *arguments], "/", self._env, timeout=ANSWER_SECONDS)
        except OSError:
            return []
        return re.findall(pattern, result.out, re.MULTILINE)

    async def pip(self) -> list[str]:
        pip = "pip" if self._find("pip") else "pip3"
        main, extra = await asyncio.gather(  # Only the help gives the index if it is the default.
            self._ask(f"{pip} install --help", r"--index-url <url>.*\(default (\S+)\)"),
            self._ask(f"{pip} config list", r"^\S+\.(?:extra-)?index-url=(.*)"),
        )
        return main + extra

    async def uv(self) -> list[str]:
        command = "uv pip compile - --emit-index-url --no-header --offline --no-cache --no-python-downloads"
        return await self._ask(command, r"^--(?:extra-)?index-url (.*)")

    async def npm(self) -> list[str]:
        return await self._ask("npm config list --json", r'^\s*"(?:@[^"]+:)?registry": (.*)')

    async def cargo(self) -> list[str]:
        pattern = r"^(?:source\..+\.registry|registries\..+\.index|# CARGO_REGISTRIES_\w+_INDEX) ?= ?(.*)"
        return await self._ask("cargo -Zunstable-options config get", pattern)

    async def go(self) -> list[str]:
        proxies, checksums = await asyncio.gather(
            self._ask("go env GOPROXY", r"[^\s,|]+"), self._ask("go env GOSUMDB", r"^(?:\S+ +)?([^\s+]+)")
        )
        # Go takes a bare host for an https URL. `direct` and `off` are not hosts.
        entries = [*proxies, *checksums]
        return [
            entry if "://" in entry else f"https://{entry}"
            for entry in entries
            if "." in entry or ":" in entry
        ]
