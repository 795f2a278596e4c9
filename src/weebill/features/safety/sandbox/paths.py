"""From an agent's policy, which also rules the file tools, to the paths of one command's confinement."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from weebill.config.project import project_root
from weebill.core.errors import ToolError
from weebill.features.safety.sandbox import git
from weebill.features.safety.sandbox.backend import Confinement
from weebill.features.safety.sandbox.config import SandboxConfig
from weebill.features.safety.sandbox.patterns import PatternExpander
from weebill.features.safety.sandbox.places import resolved, within
from weebill.rules import protected
from weebill.rules.paths import path_patterns
from weebill.workspace.context import Context

MAX_MOUNTS = 1_000  # Each is a mount.


class SandboxPaths:
    """Works out which paths are writable, read-only and hidden for one agent's commands."""

    def __init__(self, ctx: Context, config: SandboxConfig) -> None:
        self.ctx = ctx
        self.config = config
        self.settings = ctx.workspace.settings
        self.policy = ctx.agent.policy
        self.paths = self.settings.paths
        # A root that has become a link since the start no longer is the folder that the user chose.
        self.roots = [Path(root) for root in self.policy.roots if os.path.realpath(root) == root]
        tops = (project_root(root, self.paths.home) for root in self.roots)
        self.last_protected: list[Path] = []  # What `protected` gave for the last confinement.
        self.repositories = {top: found for top in tops if (found := git.repository(top))}

    def granted(self) -> list[Path]:
        """The roots, and what `allow_write` and Edit rules add to them."""
        given = (self.paths.expand(p) if p[0] == "~" else self.ctx.root / p for p in self.config.allow_write)
        named = [Path(os.path.normpath(path)) for path in given]
        patterns = path_patterns(self.ctx, self.policy.allow, ("edit",), restricting=False)
        named += [p.base for _, p in patterns if not p.rest and not os.path.islink(p.base)]
        # One that lies in another adds nothing, and a command could have swapped it for a link to anywhere.
        every = {*self.roots, self.paths.workspace, *named, *map(resolved, named)}
        added = [resolved(path) for path in named if every.isdisjoint(_ancestors(path))]
        return [*self.roots, *added]

    def writable(self) -> list[Path]:
        folders = self.granted()
        folders += [folder for folder in self.repositories.values() if not within(folder, folders)]
        return [path for path in _existing(folders) if not self.ctx.files.refusal(path, "write")]

    def protected(self, writable: list[Path]) -> list[Path]:
        """What configures the agent or git in the writable folders, whether it exists or not."""
        found = [base / name for base in writable for name in protected.NAMES]
        found += [root / ".git" for root in self.roots if root not in self.repositories]
        found += [
            path for top, folder in self.repositories.items() for path in git.control_files(top, folder)
        ]
        if self.config.auto:
            found += [path for one in self.repositories.values() for path in git.files_named_in_config(one)]
        found += [self.paths.home / ".gitconfig", self.paths.config_home / "git"]
        return [path for path in (*found, *protected.own_paths(self.settings)) if within(path, writable)]

    def may_write(self, path: Path) -> bool:
        granted = self.granted()
        return within(path, granted) and not within(path, map(resolved, self.protected(granted)))

    def confinement(self, expander: PatternExpander, read_only: bool) -> Confinement:
        def denied(tool: str) -> list[Path]:
            patterns = path_patterns(self.ctx, self.policy.deny, (tool,), restricting=True)
            return [path for _, pattern in patterns for path in expander.expand(pattern, self.roots)]

        writable = [] if read_only else self.writable()
        self.last_protected = self.protected(writable)
        unwritable = _mountable([*self.last_protected, *denied("edit")]) if writable else []
        hidden = _mountable([*denied("read"), *self.settings.files_with_keys()])
        if len(unwritable) + len(hidden) > MAX_MOUNTS:
            raise ToolError(
                f"The deny rules match over {MAX_MOUNTS:,} paths, too many for the sandbox. "
                "The user must name their folders instead."
            )
        needed = [*self.roots, *self.repositories.values(), self.paths.workspace, self.paths.home]
        return Confinement(
            writable,
            [path for path in unwritable if within(path, writable)],
            hidden,
            _existing([*needed, self.paths.config, self.paths.data, Path(sys.prefix)]),
            network=self.config.machine_network and not read_only,
            isolated=read_only,
        )


def _ancestors(path: Path) -> set[Path]:
    return {*path.parents, *map(resolved, path.parents)}


def _existing(paths: Iterable[Path]) -> list[Path]:
    return list(dict.fromkeys(resolved(path) for path in dict.fromkeys(paths) if os.access(path, os.F_OK)))


def _mountable(paths: Iterable[Path]) -> list[Path]:
    """Those that exist, since mounting over any other would leave an empty file in its place.

    A folder that cannot be entered stands for what may be in it: a command could open it again.
    """

    def reachable(path: Path) -> Path:
        try:
            os.lstat(path)
        except OSError as error:
            return reachable(path.parent) if isinstance(error, PermissionError) else path
        return path

    return _existing(map(reachable, paths))
