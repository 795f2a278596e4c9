"""Files through which an edit could give the agent more rights, or run code later."""

import os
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


def is_protected(path: Path, root: Path, settings: Settings) -> bool:
    """Whether an edit here must ask. A root may lie in a protected folder, as a worktree does.

    Only what is below the root counts then.
    """
    inside = path.is_relative_to(root)
    for own in own_paths(settings):
        if path.is_relative_to(own) and not (inside and root != own and root.is_relative_to(own)):
            return True
    names = path.relative_to(root).parts if inside else path.parts
    if any(name.lower().rstrip(". ") in _LOWERCASE_NAMES for name in names):
        return True
    links = filter(os.path.islink, (f"{root}/{name}" for name in NAMES))
    return any(path.is_relative_to(os.path.realpath(link)) for link in links)
