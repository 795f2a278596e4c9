"""Files through which an edit could give the agent more rights, or run code later."""

import os
from collections.abc import Sequence
from pathlib import Path

from weebill.config.dialects.claude import places
from weebill.config.settings import Settings

# In any folder for the file tools; at the top of each root for the sandbox.
NAMES = (
    ".weebill.toml",
    ".weebill",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "AGENTS.override.md",
    ".mcp.json",
    "mcp.json",
    ".claude",
    ".agents",
    ".codex",
    ".cc-mini",
    ".cc-mini.toml",
    ".code-flash",
    ".code-flash.toml",
    ".mini-cc",
)
_LOWERCASE_NAMES = frozenset(name.lower() for name in (*NAMES, ".git"))


def own_paths(settings: Settings) -> list[Path]:
    """Weebill's config folder, data folder and config file, and other tools' folders of the user's."""
    paths = [settings.paths.config, settings.paths.data, settings.user_file, *settings.setups.homes]
    if claude_home := places.moved_home(settings.paths, settings.env):
        paths.append(claude_home)
    return [Path(os.path.realpath(own)) for own in paths]


class ProtectedPaths:
    """Tells where an edit must ask. It looks at the disk once, so use it for one verdict only."""

    def __init__(self, settings: Settings, roots: Sequence[str], default_root: Path) -> None:
        self._settings = settings
        self._roots = [_prefix(root) for root in roots]
        self._default_root = _prefix(default_root)
        self._places: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {}

    def cover(self, path: Path) -> bool:
        """A root may lie in a protected folder, as a worktree does. Only what is below it counts then."""
        text = _prefix(path)
        root = next(filter(text.startswith, self._roots), self._default_root)
        if root not in self._places:
            self._places[root] = self._look_up(root)
        anywhere, around_root = self._places[root]
        if text.startswith(anywhere) or (text.startswith(around_root) and not text.startswith(root)):
            return True
        return any(
            name.lower().rstrip(". ") in _LOWERCASE_NAMES for name in text.removeprefix(root).split(os.sep)
        )

    def _look_up(self, root: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The places that are protected whatever their name. Those that hold the root come separately."""
        own = [_prefix(path) for path in own_paths(self._settings)]
        around_root = tuple(place for place in own if root != place and root.startswith(place))
        linked = [_prefix(os.path.realpath(root + name)) for name in NAMES if os.path.islink(root + name)]
        return (*(place for place in own if place not in around_root), *linked), around_root


def _prefix(path: Path | str) -> str:
    """What the paths at and below it start with. Comparing Path objects is too slow for a large folder."""
    return os.path.normcase(path).rstrip(os.sep) + os.sep
