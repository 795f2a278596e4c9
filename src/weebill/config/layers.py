"""The sources of settings, strongest first."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import Struct

from weebill.config import services
from weebill.config.project import project_folders
from weebill.core.errors import ConfigError
from weebill.system.paths import Paths

MAX_CONFIG_BYTES = 1_000_000
WORKSPACE_FILE = ".weebill.toml"
_OTHER_PROGRAMS_PREFIXES = ("CC_MINI_", "CODE_FLASH_")
# "user" is the user's own file; whatever is in a "workspace" file may be a stranger's.
Scope = Literal["flags", "environment", "workspace", "user", "plugin"]


class Layer(Struct):
    """The settings from one source: the flags, a group of environment variables, or a file."""

    scope: Scope
    source: str
    data: dict[str, Any]
    names: dict[str, str] = {}  # The flag or variable behind a dotted key.
    foreign: bool = False  # From another program, so unknown keys in it get no warning.
    tool: str = ""  # The dialect that made it from another tool's file.
    base: Path | None = None  # The project's folder, if the file lies below it.

    @property
    def folder(self) -> Path | None:
        """For a project's file, the folder that its relative paths start from."""
        return (self.base or Path(self.source).parent) if self.scope == "workspace" else None

    def where(self, key: str) -> str:
        return self.names.get(key) or f"{self.source}: {key}"

    def get(self, key: str) -> Any:
        """The value under a dotted key, however its letter case and dashes are written, or None."""
        value: Any = self.data
        for part in normalized(key).split("."):
            pairs = value.items() if isinstance(value, dict) else ()
            value = next((v for k, v in pairs if normalized(k) == part), None)
        return value

    def put(self, key: str, value: Any, name: str) -> None:
        *tables, last = key.split(".")
        table = self.data
        for part in tables:
            table = table.setdefault(part, {})
        table[last] = value
        self.names[key] = name


def normalized(key: str) -> str:
    """Keys match in any letter case, and with dashes for underscores."""
    return key.lower().replace("-", "_")


def read_text(path: Path, limit: int = MAX_CONFIG_BYTES) -> str:
    """A file that configures the agent, with LF line ends and no byte-order mark."""
    try:
        if not os.path.isfile(name := str(path)):
            raise ConfigError(f"{path} is not a file. Check the path.")
        with open(name, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise ConfigError(f"{path} is over the limit of {limit:,} bytes. Make it smaller.")
            text = file.read().decode().removeprefix("\ufeff")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    from weebill.formats.toml import parse_toml

    text = read_text(path)
    try:
        return parse_toml(text)
    except (ValueError, RecursionError) as error:  # Too long a number is a plain ValueError.
        raise ConfigError(f"{path} is not valid TOML: {error}. Fix that and start again.") from None


def gather(paths: Paths, env: Mapping[str, str], config: Path | None) -> list[Layer]:
    """The layers of the environment and the files. Within one scope, the stronger comes first."""
    layers = [_variables(env, _prefixed(env, "WEEBILL_")), _variables(env, services.variables())]
    layers += [_variables(env, _prefixed(env, prefix), foreign=True) for prefix in _OTHER_PROGRAMS_PREFIXES]
    if config:
        return [*layers, Layer("user", str(config), read_toml(config))]
    folders = project_folders(paths.workspace, paths.home)
    files: list[tuple[Scope, Path, bool]] = [("workspace", f / WORKSPACE_FILE, False) for f in folders]
    files.append(("user", paths.config / "config.toml", False))
    for name in ("cc-mini", "code-flash"):
        files += [("workspace", folder / f".{name}.toml", True) for folder in folders]
        files.append(("user", paths.home / ".config" / name / "config.toml", True))
    for scope, file, foreign in files:
        if os.path.lexists(file):
            layers.append(Layer(scope, str(file), read_toml(file), foreign=foreign))
    return layers


def strongest_first(layers: list[Layer]) -> list[Layer]:
    """Another program's settings only fill in what ours leave out."""
    return sorted(layers, key=lambda layer: (layer.foreign, get_args(Scope).index(layer.scope)))


def _prefixed(env: Mapping[str, str], prefix: str) -> dict[str, str]:
    return {name: name[len(prefix) :].lower() for name in env if name.startswith(prefix) and "." not in name}


def _variables(env: Mapping[str, str], keys: Mapping[str, str], foreign: bool = False) -> Layer:
    layer = Layer("environment", "environment", {}, foreign=foreign)
    for name, key in keys.items():
        if value := env.get(name, "").strip():
            layer.put(key, value, name)
    return layer
