"""What other tools' set-ups give, in the one form that features read."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from weebill.config.layers import Layer
from weebill.config.project import project_folders
from weebill.config.trust import Trust, UserClaim
from weebill.system.paths import Paths


class Origin(Struct, frozen=True):
    """The file or folder that something came from."""

    tool: str  # A key of `DIALECTS`, or "" for Weebill's own.
    path: Path
    project: Path | None = None  # The project folder that it belongs to, so it needs trust. None: the user's.
    plugin: str = ""  # Its skills and agents are named `PLUGIN:NAME`.
    variables: tuple[tuple[str, str], ...] = ()  # Filled in as `${NAME}`, and given to its commands.

    def fill(self, text: str) -> str:
        for name, value in self.variables:
            text = text.replace(f"${{{name}}}", value)
        return text

    @property
    def env(self) -> dict[str, str]:
        return {name: value for name, value in self.variables if name.isidentifier()}


class Folder(Struct):
    """A folder of skills, commands or agents, or a single one of them."""

    kind: Literal["skills", "commands", "agents"]
    origin: Origin
    approves: bool = False  # A skill's `allowed-tools` approves those tools, instead of limiting it to them.
    shell_lines: bool = True  # Otherwise !`command` is only text, as it is in that tool.
    typed_only: bool = False  # Only the user starts them, so the model is not told of them.
    prefix: str = ""  # Before each command's name.
    named_arguments: bool = (
        False  # `$1` is the first argument, `$NAME` comes from NAME=value, and `$$` is `$`.
    )


class Entries(Struct):
    """Hooks, MCP servers or permissions from one file, as the table of that name in our config has them."""

    origin: Origin
    table: Any
    literal: bool = False  # The tool does not expand `${NAME}` in a server's entry.
    fallback: bool = False  # A server counts only where no other file has one of its name.


class Instructions(Struct):
    """A file of standing instructions."""

    origin: Origin
    globs: list[str] = []  # It applies once such a file is touched. With none, it always applies.
    fallback: bool = False  # Only for a project with no AGENTS.md or CLAUDE.md.
    when: str | None = None  # If set, it is read on request. The model is told these words, if there are any.
    group: Path | None = None  # The folder of rule files that it is one of. Those have front matter.
    text: str | None = None  # If it is a value in a config file, and not the whole file.


class ModelOffer(Struct):
    """A tool's provider, key and model. `providers/borrowed.py` takes what would override none of ours."""

    provider: str
    layers: list[tuple[Origin, Layer]] = []  # Each key was `put`, under the name "FILE: THEIR KEY".
    chose_provider: bool = False  # Nothing of ours named a provider, so this one is used.


class Plugin(Struct):
    """A plugin in Claude Code's format, whose parts are in the other lists."""

    origin: Origin
    version: str
    data: Path  # A folder for what it stores.
    parts: list[str]


class Finding(Struct, frozen=True):
    """One line of `weebill doctor`. One that is not used is also told to the user, once."""

    origin: Origin
    what: str  # Such as "3 MCP servers" or "`statusLine`".
    used: bool
    remedy: str = ""  # Whole sentences: why it is not used, and what to do about it.


class Setups:
    """`settings.setups`. Each dialect adds to the lists, the project's before the user's, strongest first."""

    def __init__(self, paths: Paths, env: Mapping[str, str], trust: Trust, own: list[Layer]) -> None:
        # For the dialects.
        self.paths, self.env, self.trust = paths, env, trust
        self.own = own  # Weebill's own layers of settings.
        home = paths.home.resolve()
        self.projects = [folder for folder in project_folders(paths.workspace, paths.home) if folder != home]
        self.ignored: set[str] = set()  # The tools that `ignore_setups` names.
        self.sources: set[str] = set()  # Which of "user", "project" and "local" are read.
        self.given = ""  # What --settings gave.
        # From the dialects.
        self.layers: list[Layer] = []
        self.folders: list[Folder] = []
        self.hooks: list[Entries] = []
        self.mcp_servers: list[Entries] = []
        self.permissions: list[Entries] = []  # With `defaultMode` and `additionalDirectories`.
        self.instructions: list[Instructions] = []
        # Names of instruction files in any folder of a project, each with its tool.
        self.override_names: dict[str, str] = {}  # In place of the AGENTS.md beside it.
        self.fallback_names: dict[str, str] = {}  # Where the project has no AGENTS.md or CLAUDE.md.
        self.homes: list[Path] = []  # The user's folders of other tools. What is in them runs without trust.
        self.model_offers: list[ModelOffer] = []
        self.plugins: list[Plugin] = []
        self.variables: dict[str, str] = {}  # For the environment, where it does not have them.
        self.program_folders: list[Path] = []  # For the end of PATH.
        self.hooks_off: set[Path | None] = set()  # The projects whose hooks are off; None for all hooks.
        self.refused_servers: list[str] = []  # Those of .mcp.json that the user has said no to.
        self.claude_home: Path | None = None  # `~/.claude` or CLAUDE_CONFIG_DIR, if that set-up is read.
        self.late_checks: list[Callable[[], None]] = []  # They report what needs every tool to be known.
        self._findings: dict[Finding, None] = {}

    def add_settings(self, origin: Origin, data: dict[str, Any]) -> Layer:
        """Add keys of our config, below all of our own. A project's wait for trust as ours do."""
        layer = Layer("workspace" if origin.project else "user", str(origin.path), data, foreign=True)
        layer.tool, layer.base = origin.tool, origin.project
        self.layers.append(layer)
        return layer

    def add_fallback_name(self, name: str, tool: str) -> bool:
        """Returns whether it is one that can be taken: a path within a folder, and none of the usual two."""
        outside = os.path.isabs(name) or ".." in name or "\0" in name
        if usable := not outside and name not in ("", "AGENTS.md", "CLAUDE.md"):
            self.fallback_names.setdefault(name, tool)
        return usable

    def bases(self, root: Path) -> list[Path]:
        """Where a project keeps skills and agents of Weebill's own: the workspace, then its `root`."""
        return [base for base in dict.fromkeys((self.paths.workspace, root)) if base in self.projects]

    def strongest_first(self, folders: list[Folder]) -> list[Folder]:
        """The nearest project's, then the user's, then the plugins'. Otherwise the order stays."""
        depths = {project: at for at, project in enumerate([*self.projects, None])}
        return sorted(folders, key=lambda one: (bool(one.origin.plugin), depths.get(one.origin.project, 0)))

    def environment(self) -> Mapping[str, str]:
        """The environment with what the set-ups add."""
        if not (self.variables or self.program_folders):
            return self.env
        env = {**self.variables, **self.env}
        # At the end, so that a plugin's program cannot pose as one that rules allow.
        env["PATH"] = os.pathsep.join([env.get("PATH") or os.defpath, *map(str, self.program_folders)])
        return env

    def accept(self, origin: Origin, what: str, wish: str) -> bool:
        """Whether to take what would grant more than the user has granted Weebill. That needs one yes.

        A project's things need trust one by one, which the feature that takes them sees to.
        """
        if origin.project or self.trust.allows(UserClaim(str(origin.path), f"in every project, {wish}")):
            self.used(origin, what)
            return True
        self.unused(origin, what, "Accept them with `weebill trust`, once for all projects.")
        return False

    def used(self, origin: Origin, what: str) -> None:
        self._findings[Finding(origin, what, True)] = None

    def unused(self, origin: Origin, what: str, remedy: str) -> None:
        """For a dialect, or for a feature during its `setup`."""
        self._findings[Finding(origin, what, False, remedy)] = None

    @property
    def findings(self) -> list[Finding]:
        """For after the `setup` of every feature and plugin."""
        while self.late_checks:
            self.late_checks.pop(0)()
        return list(self._findings)
