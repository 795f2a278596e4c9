"""One plugin in Claude Code's format: a folder of skills, commands, agents, hooks, servers and programs."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from weebill.config import claude_files
from weebill.config.dialects.found import Entries, Folder, Origin, Plugin, Setups
from weebill.config.trust import Claim
from weebill.core.errors import ConfigError

MANIFEST = ".claude-plugin/plugin.json"

NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
_USUAL = {"hooks": "hooks/hooks.json", "mcpServers": ".mcp.json"}
_SIGNS = (MANIFEST, "SKILL.md", "skills", "commands", "agents", "bin", *_USUAL.values())
# By the manifest's key: the usual place, what it is, and what to do instead.
_UNSUPPORTED = {
    "lspServers": (".lsp.json", "language servers", "Weebill runs none. Set `check_command` to your linter."),
    "outputStyles": ("output-styles", "output styles", "Weebill has none. Put the text in AGENTS.md."),
    "monitors": ("monitors", "monitors", "Weebill has none. Ask for the command as a background job."),
    "workflows": ("workflows", "workflows", "Weebill runs none. Write the steps as a skill."),
    "settings": ("settings.json", "default settings", "Put what you need of them in your own settings."),
}


def is_plugin(folder: Path) -> bool:
    return any(os.path.exists(folder / sign) for sign in _SIGNS)


def manifest(root: Path) -> dict[str, Any]:
    return claude_files.parse(root / MANIFEST) if os.path.lexists(root / MANIFEST) else {}


def load(
    setups: Setups,
    origin: Origin,
    entry: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    data: Path | None = None,
    with_skills: bool = True,
) -> None:
    """Add the plugin in the origin's folder, unless one of its name is there.

    `entry` is what its marketplace says of it, and `data` the folder where Claude Code keeps its data.
    """
    root, entry = origin.path, entry or {}
    try:
        if not is_plugin(root) and not (os.path.isdir(root) and entry):
            raise ConfigError("There is no plugin there. Check the path, or install it again.")
        fields = manifest(root)
        name = str(fields.get("name") or entry.get("name") or root.name)
        if not NAME.fullmatch(name := "-".join(name.split())):
            raise ConfigError(f"Give it a `name` of letters, digits and hyphens in {MANIFEST}.")
    except ConfigError as error:
        return setups.unused(origin, "the plugin", str(error))
    if any(plugin.origin.plugin.lower() == name.lower() for plugin in setups.plugins):
        return
    own_data = setups.paths.data / "plugin-data" / name
    data = data if data and os.path.isdir(data) and not os.path.isdir(own_data) else own_data
    variables = {"CLAUDE_PLUGIN_ROOT": root.as_posix(), "CLAUDE_PLUGIN_DATA": data.as_posix()}
    variables |= _options(setups, origin, name, fields.get("userConfig"), options or {})
    origin = replace(origin, plugin=name, variables=tuple(variables.items()))
    parts = _Loader(setups, origin, fields, entry).add_all(with_skills)
    setups.plugins.append(
        Plugin(origin, str(fields.get("version") or entry.get("version") or ""), data, parts)
    )
    setups.used(origin, f"the plugin {name} ({', '.join(parts) or 'empty'})")


def _options(
    setups: Setups, origin: Origin, name: str, declared: Any, given: Mapping[str, Any]
) -> dict[str, str]:
    """The values of its `userConfig`, under both names by which a plugin asks for them."""
    variables: dict[str, str] = {}
    for key, about in declared.items() if isinstance(declared, dict) else ():
        about = about if isinstance(about, dict) else {}
        variable = "CLAUDE_PLUGIN_OPTION_" + re.sub(r"\W", "_", key).upper()
        value = setups.env.get(variable, given.get(key, about.get("default")))
        if value is None and (about.get("required") or about.get("sensitive")):
            remedy = f"Weebill does not read Claude Code's stored secrets. Set {variable}."
            setups.unused(origin, f"the option `{key}` of the plugin {name}", remedy)
        text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
        variables |= {f"user_config.{key}": text, variable: text}
    return variables


class _Loader:
    """Adds a plugin's parts: those in the usual places, and those that its manifest or marketplace names."""

    def __init__(
        self, setups: Setups, origin: Origin, fields: Mapping[str, Any], entry: Mapping[str, Any]
    ) -> None:
        self.setups, self.origin, self.root = setups, origin, origin.path
        self.fields, self.entry = fields, entry

    def add_all(self, with_skills: bool) -> list[str]:
        """Returns the kinds of part that it has."""
        found = {
            "skills": with_skills and self._add_folders("skills"),
            "commands": self._add_folders("commands"),
            "agents": self._add_folders("agents"),
            "hooks": self._add_hooks(),
            "MCP servers": self._add_servers(),
            "programs": self._add_programs(),
        }
        for key, (usual, what, remedy) in _UNSUPPORTED.items():
            if self._named(key) or os.path.exists(self.root / usual):
                self._skip(f"the {what}", remedy)
        return [kind for kind, present in found.items() if present]

    def _skip(self, what: str, remedy: str) -> None:
        self.setups.unused(self.origin, f"{what} of the plugin {self.origin.plugin}", remedy)

    def _named(self, key: str) -> list[Any]:
        values = (self.fields.get(key), self.entry.get(key))
        return [item for value in values if value for item in (value if isinstance(value, list) else [value])]

    def _paths(self, key: str, items: list[Any]) -> Iterator[Path]:
        for item in items:
            path = Path(os.path.normpath(self.root / self.origin.fill(str(item))))
            if isinstance(item, str) and path.is_relative_to(self.root) and os.path.exists(path):
                yield path
            else:
                remedy = "It must be the path of a file or folder in the plugin. Tell its author."
                self._skip(f"`{str(item)[:60]}` among the `{key}`", remedy)

    def _add_folders(self, kind: Literal["skills", "commands", "agents"]) -> bool:
        """Named commands and agents replace the usual folder, and named skills add to it.

        But plugins that share their marketplace's top folder have only the skills that they name.
        """
        named = self._named(kind)
        paths = list(self._paths(kind, named))
        shares_folder = self.entry.get("source") in (".", "./")
        if not named or (kind == "skills" and not shares_folder):
            if os.path.isdir(self.root / kind):
                paths.insert(0, self.root / kind)
            elif kind == "skills" and not named and os.path.isfile(self.root / "SKILL.md"):
                paths.append(self.root)
        for path in dict.fromkeys(paths):
            self.setups.folders.append(Folder(kind, replace(self.origin, path=path), approves=True))
        return bool(paths)

    def _tables(self, key: str) -> Iterator[tuple[Origin, dict[str, Any]]]:
        """Each table under `key` that is in a file, or written out in the manifest."""
        named = self._named(key)
        tables = [(self.root / MANIFEST, item) for item in named if isinstance(item, dict)]
        usual = [_USUAL[key]] if os.path.lexists(self.root / _USUAL[key]) else []
        for file in dict.fromkeys(self._paths(key, usual + [i for i in named if not isinstance(i, dict)])):
            try:
                tables.append((file, claude_files.parse(file)))
            except ConfigError as error:
                self._skip(f"`{file.name}`", str(error))
        for file, table in tables:
            inner = table.get(key, table)
            if not isinstance(inner, dict):
                self._skip(f"`{file.name}`", f"Its `{key}` must be an object. Tell its author.")
            elif inner := {name: v for name, v in inner.items() if name not in ("$schema", "description")}:
                yield replace(self.origin, path=file), inner

    def _add_hooks(self) -> bool:
        found = [Entries(origin, table) for origin, table in self._tables("hooks")]
        self.setups.hooks += found
        return bool(found)

    def _add_servers(self) -> bool:
        found = [
            Entries(origin, {f"plugin:{origin.plugin}:{name}": self._server(s) for name, s in table.items()})
            for origin, table in self._tables("mcpServers")
        ]
        self.setups.mcp_servers += found
        return bool(found)

    def _server(self, entry: Any) -> Any:
        entry = self._filled(entry)
        if isinstance(entry, dict) and entry.get("command") and isinstance(entry.setdefault("env", {}), dict):
            entry["env"] = self.origin.env | entry["env"]
        return entry

    def _filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._filled(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._filled(inner) for inner in value]
        return self.origin.fill(value) if isinstance(value, str) else value

    def _add_programs(self) -> bool:
        if not os.path.isdir(folder := self.root / "bin"):
            return False
        trust = self.setups.trust
        if not self.origin.project or trust.allows(Claim(trust.source(folder), "add this folder to PATH")):
            self.setups.program_folders.append(folder)
        return True
