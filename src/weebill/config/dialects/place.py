"""The steps that dialects share: reading one tool's folder, and reporting what it holds."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from weebill.config import frontmatter
from weebill.config.dialects.found import Entries, Folder, Instructions, Origin, Setups
from weebill.config.layers import read_toml
from weebill.core.errors import ConfigError

MAX_RULE_FILES = 500  # In one folder.
AS_AGENTS = (
    "Write each one that you need as a Markdown file in .weebill/agents; see docs/reference/agents.md."
)
AS_SKILLS = "Copy the text of each one that you need to .weebill/skills/NAME/SKILL.md."
AS_HOOKS = (
    "Their format is not Weebill's. Set those that you need under [hooks]; see docs/reference/hooks.md."
)
AS_RULES = "Write them as rules under [permissions] in Weebill's config; see docs/reference/permissions.md."
AS_DENY_RULES = "To keep files from the model, add a deny rule for each, such as Read(.env)."
CHOOSE_MODEL = "Choose a model with /setup or /model."


class Place:
    """A tool's folder, in a project or in the home. Names are relative to it."""

    def __init__(self, setups: Setups, tool: str, folder: Path, project: Path | None = None) -> None:
        self.setups, self.tool, self.folder, self.project = setups, tool, folder, project
        if not project:
            setups.homes.append(folder)

    def origin(self, name: str | Path) -> Origin:
        return Origin(self.tool, Path(os.path.normpath(self.folder / name)), self.project)

    def has(self, name: str) -> bool:
        return os.path.exists(self.origin(name).path)

    def table(self, name: str) -> dict[str, Any]:
        """A JSON or TOML file. One that is broken is reported, since it must not stop Weebill."""
        from weebill.config import claude_files

        if not self.has(name):
            return {}
        try:
            return (read_toml if name.endswith(".toml") else claude_files.parse)(self.origin(name).path)
        except ConfigError as error:
            self.setups.unused(self.origin(name), "the settings", str(error))
            return {}

    def accept(self, name: str | Path, what: str, wish: str) -> bool:
        return self.setups.accept(self.origin(name), what, wish)

    def add_servers(
        self, name: str, table: Any, convert: Callable[[dict[str, Any]], Any] = dict, literal: bool = False
    ) -> None:
        if not table:
            return
        origin, usable = self.origin(name), {}
        if not isinstance(table, dict):
            return self.setups.unused(origin, "the MCP servers", "They must be a table, by name.")
        for server, entry in table.items():
            if "${input:" in str(entry):
                remedy = "It asks for ${input:...}. Add it with `weebill mcp add`, or use ${env:NAME} there."
                self.setups.unused(origin, f"the MCP server {server}", remedy)
            else:
                usable[server] = convert(entry) if isinstance(entry, dict) else entry
        if usable:
            self.setups.mcp_servers.append(Entries(origin, usable, literal, fallback=True))
            self.setups.used(origin, f"MCP servers ({', '.join(usable)})")

    def add_skills(self) -> None:
        self.add_folder("skills", Folder("skills", self.origin("skills")))

    def add_folder(self, what: str, folder: Folder) -> None:
        if _holds_something(folder.origin.path):
            self.setups.folders.append(replace(folder, shell_lines=False))
            self.setups.used(folder.origin, what)

    def add_instructions(self, name: str, fallback: bool = True) -> bool:
        """Returns whether there is such a file, with something in it."""
        if found := _holds_something(path := self.origin(name).path) and os.path.isfile(path):
            self.setups.instructions.append(Instructions(self.origin(name), fallback=fallback))
        return found

    def add_rule_files(
        self,
        name: str,
        suffixes: tuple[str, ...],
        scope: Callable[[frontmatter.FrontMatter], list[str] | None],
    ) -> None:
        """`scope` gives a file's globs, no globs if it always applies, or None if only on request."""
        folder = self.origin(name).path
        files = (f for f in folder.rglob("*") if f.name.lower().endswith(suffixes)) if self.has(name) else ()
        for file in sorted(islice(files, MAX_RULE_FILES)):
            try:
                globs = scope(document := frontmatter.read(file))
            except ConfigError as error:
                self.setups.unused(self.origin(file), "the rule", str(error))
                continue
            rule = Instructions(self.origin(file), globs or [], fallback=True, group=folder)
            rule.when = " ".join(document.text("description").split()) if globs is None else None
            self.setups.instructions.append(rule)

    def report_files(self, remedies: Mapping[str, tuple[str, str]]) -> None:
        """Files and folders that Weebill does not read, each with what it holds and the remedy."""
        for name, (what, remedy) in remedies.items():
            if _holds_something(self.origin(name).path):
                self.setups.unused(self.origin(name), what, remedy)

    def report_keys(self, name: str, keys: Iterable[str], remedies: Mapping[str, str]) -> None:
        """Keys of this file that Weebill does not read. Those with one remedy share a line."""
        by_remedy: dict[str, list[str]] = {}
        for key in keys:
            remedy = remedies.get(key, "Weebill has no such setting. `weebill config` lists its own.")
            by_remedy.setdefault(remedy, []).append(f"`{key[:60]}`")
        for remedy, named in by_remedy.items():
            self.setups.unused(self.origin(name), ", ".join(named[:40]), remedy)


def places(setups: Setups, tool: str, in_project: str, home: Path) -> list[Place]:
    """The projects' folders, nearest first, and then the user's."""
    projects = [Place(setups, tool, project / in_project, project) for project in setups.projects]
    return [*(place for place in projects if place.folder != home), Place(setups, tool, home)]


def moved_home(setups: Setups, variable: str) -> Path | None:
    """A relative path is not taken, since it would make a project's files count as the user's."""
    given = setups.env.get(variable, "").strip()
    return setups.paths.expand(given) if given.startswith("~") or os.path.isabs(given) else None


def globs_in(document: frontmatter.FrontMatter, field: str) -> list[str]:
    """A list, or one text with commas. Those within `{a,b}` stay."""
    parts = (part for item in document.items(field) for part in re.findall(r"(?:\{[^{}]*\}|[^,])+", item))
    return [glob for part in parts if (glob := part.strip().removeprefix("./"))]


def strings(value: Any) -> list[str]:
    """The texts in a setting that is one text or a list of them."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def subtable(table: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := table.get(key), dict) else {}


def _holds_something(path: Path) -> bool:
    try:
        return any(name[0] != "." for name in os.listdir(path)) if path.is_dir() else path.stat().st_size > 0
    except OSError:
        return False
