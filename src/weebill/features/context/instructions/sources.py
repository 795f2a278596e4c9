"""Which instruction files an agent has: ours and Claude Code's, or else those of other tools."""

import os
from functools import cached_property
from itertools import islice
from pathlib import Path

from weebill.config.dialects.found import Instructions, Origin
from weebill.config.project import project_root
from weebill.core.errors import ConfigError
from weebill.host import Host

AGENTS = "AGENTS.md"
CLAUDE_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md")
LOCAL = "CLAUDE.local.md"
MAX_FILES = 100


class Sources:
    """The files for an agent that works in this folder, which is the workspace or a worktree of it."""

    def __init__(self, host: Host, workspace: Path, problems: list[str]) -> None:
        self._paths, self._setups, self._problems = host.paths, host.settings.setups, problems
        self.workspace = workspace
        self.root = project_root(workspace, host.paths.home)
        self.main_root = project_root(host.paths.workspace, host.paths.home)  # Differs for a worktree.
        self.folders = [self.root, *_folders_between(self.root, workspace)]
        self._reads_claude = "claude" not in self._setups.ignored

    def always(self) -> list[Instructions]:
        """Weakest first: the user's, then the root's and down."""
        others = [each for each in reversed(self._others) if not each.globs and each.when is None]
        project = [file for folder in self.folders for file in self._files_in(folder)]
        if self.main_root != self.root and self._reads_claude:  # A worktree has no ignored files.
            project += [folder / LOCAL for folder in (self.main_root, self._paths.workspace)]
        ours = [Instructions(Origin("", file)) for file in self._users_files]
        ours += [Instructions(Origin("", file, self.root)) for file in project]
        rules = [rule for rule in self._claude_rules if not rule.globs]
        wanted = [
            each
            for each in (*others, *ours, *rules)
            if self._is_wanted(each.origin.path, not each.origin.project)
        ]
        return sorted(wanted, key=lambda each: bool(each.origin.project))

    def on_request(self) -> list[Instructions]:
        """Rules that say in words when they apply, so the model must choose to read them."""
        return [each for each in self._others if each.when]

    def applying_to(self, path: Path) -> list[Path]:
        """The further files that apply once this path is touched."""
        if not path.is_relative_to(self.workspace):
            return []
        folders = filter(os.path.isdir, _folders_between(self.workspace, path))
        found = [file for folder in folders for file in self._files_in(folder)]
        for rule in (*self._others, *self._claude_rules):
            base = rule.origin.project or self.workspace
            if not base.is_relative_to(self.root):
                base = self.root / base.relative_to(self.main_root)
            if rule.globs and path.is_relative_to(base) and _matches(rule.globs, path.relative_to(base)):
                found.append(rule.origin.path)
        return [file for file in found if os.path.isfile(file) and self._is_wanted(file, self.is_users(file))]

    def is_users(self, file: Path) -> bool:
        return any(rule.origin.path == file and not rule.origin.project for rule in self._rules)

    def has_header(self, file: Path) -> bool:
        """Whether it begins with front matter, which is for the program and not for the model."""
        is_rule = any(rule.group and rule.origin.path == file for rule in self._rules)
        return is_rule or file.name.lower().endswith((".mdc", ".instructions.md"))

    def is_used(self, instructions: Instructions) -> bool:
        if not instructions.fallback:
            return True
        return not (self._project_has_own if instructions.origin.project else self._user_has_own)

    def _is_wanted(self, file: Path, is_users: bool) -> bool:
        """Whether `setting_sources` has it."""
        return ("user" if is_users else "local" if file.name == LOCAL else "project") in self._setups.sources

    @property
    def _rules(self) -> list[Instructions]:
        return [*self._setups.instructions, *self._claude_rules]

    @cached_property
    def _others(self) -> list[Instructions]:
        return [*filter(self.is_used, self._setups.instructions)]

    def _files_in(self, folder: Path) -> list[Path]:
        fallbacks = () if self._project_has_own else self._setups.fallback_names
        local = [folder / LOCAL] if self._reads_claude else []
        return [*(folder / name for name in fallbacks), *self._own_files(folder), *local]

    def _own_files(self, folder: Path) -> list[Path]:
        overrides = (folder / name for name in self._setups.override_names)
        claude = [folder / name for name in CLAUDE_NAMES if self._reads_claude]
        return [next(filter(has_text, overrides), folder / AGENTS), *claude]

    @cached_property
    def _project_has_own(self) -> bool:
        return any(has_text(file) for folder in self.folders for file in self._own_files(folder))

    @property
    def _users_files(self) -> list[Path]:
        claude = [self._setups.claude_home / "CLAUDE.md"] if self._setups.claude_home else []
        return [*claude, self._paths.config / AGENTS, self._paths.config / "CLAUDE.md"]

    @cached_property
    def _user_has_own(self) -> bool:
        others = [each.origin for each in self._setups.instructions if not each.fallback]
        return any(map(has_text, self._users_files)) or any(not origin.project for origin in others)

    @cached_property
    def _claude_rules(self) -> list[Instructions]:
        """Read anew for each turn, unlike those of the other tools."""
        if not (home := self._setups.claude_home):
            return []
        found = []
        projects: dict[Path, Path | None] = {base / ".claude": base for base in (self.root, self.workspace)}
        for base, project in ({home: None} | projects | {home: None}).items():
            files = (base / "rules").rglob("*.md") if os.path.isdir(base / "rules") else ()
            for file in sorted(islice(files, MAX_FILES + 1)):
                from weebill.config import frontmatter

                try:
                    globs = frontmatter.read(file).items("paths")
                    found.append(Instructions(Origin("claude", file, project), globs, group=base / "rules"))
                except ConfigError as error:
                    self._problems.append(f"Skipped a rule file: {error}")
        return found


def has_text(file: Path) -> bool:
    return os.path.isfile(file) and os.path.getsize(file) > 0


def _folders_between(top: Path, path: Path) -> list[Path]:
    """The folders under `top`, down to `path`."""
    parts = path.relative_to(top).parts
    return [top.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]


def _matches(patterns: list[str], path: Path) -> bool:
    """Whether the patterns, read as lines of a .gitignore with `{a,b}`, name the file or a folder of it."""
    from weebill.formats.gitignore import IgnoreRules

    rules = IgnoreRules("\n".join(patterns).encode(errors="replace"), _path_globs, ignore_case=False)
    for candidate in (path, *path.parents[:-1]):
        verdict = rules.ignores(os.fsencode(candidate), is_folder=candidate != path)
        if verdict is not None:
            return verdict
    return False


def _path_globs(pattern: str) -> list[str]:
    from weebill.formats.globs import search_globs

    try:
        return search_globs(pattern)
    except ValueError:  # A rule that applies too often does less harm than one that never does.
        return ["*"]
