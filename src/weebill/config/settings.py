"""Typed settings. Each part of the program declares the keys it reads, as a Section."""

import json
import os
import typing
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from weebill.config import dialects
from weebill.config.dialects.found import Setups
from weebill.config.keys import SECRET_KEYS, ModelKeys
from weebill.config.layers import WORKSPACE_FILE, Layer, Scope, gather, normalized, strongest_first
from weebill.config.trust import Claim, Trust
from weebill.config.values import convert
from weebill.core.errors import ConfigError
from weebill.system.paths import Paths
from weebill.system.storage import locked

MAX_SUGGESTIONS = 100  # For one file. Each takes about a millisecond.


class Section(msgspec.Struct, kw_only=True):
    """Keys with types and defaults. The strongest layer wins, but lists add up over all layers."""

    @staticmethod
    def needs_trust(key: str, value: Any) -> bool:
        """Whether this value, or this item of a list, waits for trust when a workspace sets it."""
        return False

    @staticmethod
    def from_folder(key: str, value: Any, folder: Path) -> Any:
        """The value or item, if its file lies in this folder above the workspace. For relative paths."""
        return value


def absolute(path: str, folder: Path) -> str:
    """A path from a file in this folder, spelled so that it means the same from anywhere."""
    return path if path.startswith("~") else str(folder / path)


class SetupSettings(Section):
    ignore_setups: list[str] = []  # Other tools whose files are not read, such as "claude", or "all".
    plugin_dir: list[str] = []  # Folders with a plugin in Claude Code's format.
    claude_settings: str = ""  # JSON or a file, as Claude Code's settings.json. A workspace cannot set it.
    setting_sources: str = "user,project,local"  # Whose instruction files and other tools' set-ups are read.

    @staticmethod
    def needs_trust(key: str, value: Any) -> bool:
        return True  # They turn off the user's deny rules, or run code.


S = TypeVar("S", bound=Section)


class Settings(ModelKeys):
    """All the layers of settings of one run. Reads typed sections from them, and saves single keys."""

    def __init__(
        self,
        workspace: Path,
        env: Mapping[str, str],
        flags: Layer | None = None,
        config: Path | None = None,
        trust: bool = False,
    ) -> None:
        super().__init__()
        self.env = env
        self.paths = Paths(workspace, env)
        self.trust = Trust(self.paths, trust)
        self.user_file = config or self.paths.config / "config.toml"
        self.workspace_file = config or self.paths.workspace / WORKSPACE_FILE
        flags = flags or Layer("flags", "flags", {})
        self.layers = strongest_first([flags, *gather(self.paths, env, config)])
        self.known: dict[str, type[Section] | None] = {}  # Each dotted key, and what declares it.
        self.sources: dict[str, str] = {}  # Where each dotted key that was read came from.
        self.sign_ins: dict[tuple[str, ...], Any] = {}  # For `providers/credentials.py`: keys that expire.
        self._own_env = env
        self.setups = self.read_setups()
        self.env = self.setups.environment()
        self.layers = strongest_first([*self.layers, *self.setups.layers])

    def read_setups(self) -> Setups:
        """Other tools' set-ups as they are now. `setups` has them as they were at the start."""
        own = [layer for layer in self.layers if not layer.tool]
        setups = Setups(self.paths, self._own_env, self.trust, own)
        chosen = self.read(SetupSettings)
        setups.ignored = dialects.named(chosen.ignore_setups)
        setups.sources = dialects.sources(chosen.setting_sources)
        # Trusting a path would be trusting whatever its file comes to hold.
        setups.given = self.read(SetupSettings, use=lambda one, _: one.scope != "workspace").claude_settings
        dialects.read_all(setups, self._plugin_folders())
        return setups

    def refresh_setups(self) -> None:
        """Look again for other tools' folders and MCP servers. The rest stays as it was at the start."""
        now = self.read_setups()
        self.setups.folders, self.setups.mcp_servers = now.folders, now.mcp_servers

    def _plugin_folders(self) -> list[tuple[Path, Path | None]]:
        found = []
        for layer, _ in self.given("plugin_dir"):
            for name in self.read(SetupSettings, use=lambda one, _: one is layer).plugin_dir:  # noqa: B023
                folder = self.paths.expand(absolute(name, layer.folder or self.paths.workspace))
                found.append((Path(os.path.normpath(folder)), layer.folder))
        return found

    def read(self, section: type[S], *tables: str, use: Callable[[Layer, str], bool] | None = None) -> S:
        """The section, from the top level or from these dotted tables ("" is the top; the first wins).

        `use` can leave out a layer's table. Read during `setup`: that is what makes the keys known.
        """
        values: dict[str, Any] = {}
        self.declare(section, *tables)
        for layer in self.layers:
            for table in tables or ("",):
                data = _table(layer, table)
                if not data.keys() & section.__struct_fields__ or (use and not use(layer, table)):
                    continue
                for field in msgspec.structs.fields(section):
                    key, dotted = field.name, _dotted(table, field.name)
                    if key not in data:
                        continue
                    value = convert(data[key], field.type, layer.where(dotted))
                    if isinstance(value, list):
                        items = [v for v in value if self._takes_effect(layer, section, dotted, v)]
                        items = [self._located(layer, section, key, item) for item in items]
                        values[key] = values.get(key, []) + items
                    elif self._takes_effect(layer, section, dotted, value) and key not in values:
                        values[key] = self._located(layer, section, key, value)
                        self.sources[dotted] = layer.where(dotted)
        return section(**values)

    def declare(self, section: type[Section], *tables: str) -> None:
        for table in tables or ("",):
            self.known.update((_dotted(table, key), section) for key in section.__struct_fields__)

    def raw(self, key: str, variables: bool = False) -> list[tuple[Layer, Any]]:
        """Each file's value for a free-form table, strongest first. Checks and trust are the caller's."""
        self.known[key] = None
        layers = (layer for layer in self.layers if variables or layer.scope != "environment")
        found = ((layer, _table(layer, "")) for layer in layers)
        return [(layer, data[key]) for layer, data in found if key in data]

    def _located(self, layer: Layer, section: type[Section], key: str, value: Any) -> Any:
        if layer.folder is None or layer.folder == self.paths.workspace:
            return value
        return section.from_folder(key, value, layer.folder)

    def _takes_effect(self, layer: Layer, section: type[Section], dotted: str, value: Any) -> bool:
        """Whether the value takes effect. A workspace's value may first need the user's trust."""
        if layer.scope != "workspace" or not section.needs_trust(dotted.rpartition(".")[2], value):
            return True
        return self.trust.allows(_claim(self.trust.source(Path(layer.source)), dotted, value))

    def warnings(self) -> list[str]:
        """A line for each key in the user's files that nothing has declared."""
        lines = []
        for layer in self.layers:
            if layer.scope == "environment" or layer.foreign:
                continue
            for index, key in enumerate(self._unknown(layer.data, "")):
                suggestion = self.suggestion(key) if index < MAX_SUGGESTIONS else ""
                lines.append(f"{layer.source}: unknown key `{key}`.{suggestion}")
        return lines

    def suggestion(self, key: str) -> str:
        """A sentence that names the known key nearest to this one, or nothing."""
        import difflib

        key = key[:100]  # No known key is so long, and comparing takes time.
        moved = [k for k in self.known if k.rpartition(".")[2] == key.rpartition(".")[2]]
        swapped = [k for k in self.known if sorted(k) == sorted(key)]
        near = moved or swapped or difflib.get_close_matches(key, self.known, 1)
        return f" Did you mean `{min(near, key=len)}`?" if near else ""

    def given(self, key: str) -> list[tuple[Layer, Any]]:
        """Each layer that sets this dotted key, with its value, strongest first."""
        table, _, name = key.rpartition(".")
        found = ((layer, _table(layer, table)) for layer in self.layers)
        return [(layer, data[name]) for layer, data in found if name in data]

    def parse(self, key: str, words: list[str]) -> Any:
        """What the user typed for a known key, as a value of its type."""
        section = self.known[key]
        fields = msgspec.structs.fields(section) if section else ()
        hint = next((field.type for field in fields if field.name == key.rpartition(".")[2]), dict)
        if dict in (hint, typing.get_origin(hint)):
            raise ConfigError(f"`{key}` is a table. Write it in {self.user_file}.")
        return convert(words if typing.get_origin(hint) is list else " ".join(words), hint, key)

    def _unknown(self, data: dict[str, Any], table: str) -> Iterator[str]:
        for key, value in data.items():
            dotted = _dotted(table, normalized(key))
            # A free-form table is checked too, once keys have been declared in it.
            if dotted in self.known and (
                self.known[dotted] or not any(known.startswith(f"{dotted}.") for known in self.known)
            ):
                continue
            if isinstance(value, dict) and dotted.count(".") < 4:
                yield from self._unknown(value, dotted)
            else:
                yield dotted

    def save(self, key: str, change: Callable[[Any], Any], workspace: bool = False) -> Path:
        """Store `change(what the file has, or None)` under a dotted key; None removes it. Comments stay.

        What this adds to the workspace's file is trusted, since the user asked for it.
        """
        from weebill.config.editing import change_key

        path = self.workspace_file if workspace else self.user_file
        scope: Scope = "user" if path == self.user_file else "workspace"
        with locked(self.paths.private("locks") / "config"):
            old, new, data = change_key(path, key, change, 0o600 if scope == "user" else 0o666)
        if scope == "workspace":
            added = [v for v in new if v not in (old or ())] if isinstance(new, list) else [new]
            self.trust.accept([_claim(self.trust.source(path), key, value) for value in added])
        self.replace_layer(Layer(scope, str(path), data))
        return path

    def replace_layer(self, saved: Layer) -> None:
        """Take in a file that was just saved."""
        others = [layer for layer in self.layers if layer.source != saved.source]
        self.layers = strongest_first([saved, *others])
        self.secrets()  # A new key is hidden from here on.


def as_list(stored: Any) -> list[Any]:
    """For a `change` to a list, which a file may lack or give as one string."""
    return [stored] if isinstance(stored, str) else list(stored or ())


def _claim(source: str, key: str, value: Any) -> Claim:
    text = json.dumps(value, ensure_ascii=False, default=str)
    shown = "(hidden)" if key.endswith(SECRET_KEYS) else text
    return Claim(source, f"{key} = {shown}", text.encode(errors="replace"))


def _dotted(table: str, key: str) -> str:
    return f"{table}.{key}" if table else key


def _table(layer: Layer, table: str) -> dict[str, Any]:
    data = {normalized(key): value for key, value in layer.data.items()}
    for part in filter(None, table.split(".")):
        inner = data.get(part, {})
        if not isinstance(inner, dict):
            if layer.scope == "environment" or layer.foreign:
                return {}
            raise ConfigError(f"{layer.where(part)} must be a table, as in [{table}].")
        data = {normalized(key): value for key, value in inner.items()}
    return data
