"""Finding skills, and reading their files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from weebill.config.dialects.found import Entries, Folder, Origin
from weebill.config.project import project_root, script_digests
from weebill.config.trust import Claim
from weebill.core.errors import ConfigError
from weebill.host import Host
from weebill.rules import language

# The first wins. Other tools' folders come between these two.
FOLDERS = (".weebill", ".agents")
OLDER_FOLDERS = (".cc-mini", ".code-flash", ".mini-cc")
MAX_SKILLS = 1000
MAX_DEPTH = 3  # Folders that may group skills or commands.
MAX_DESCRIPTION = 1536
SHELL_LINE = r"(?<![^\s(*\"'=:])!`([^`\n]+)`|^```!\n((?s:.){1,10000}?)\n```"
BUNDLED = {
    "review": ("Review changes, read-only", "[WHAT]"),
    "simplify": ("Tidy changed code", "[WHAT]"),
    "commit": ("Make a git commit", "[MESSAGE]"),
    "test": ("Run tests, explain failures", "[WHICH]"),
}
_UNUSED_FIELDS = {
    "effort": "It runs with the session's effort, which /effort sets.",
    "paths": "The model is always told of the skill. Say in its `description` which files it is for.",
}
_UNUSED_AGENT = "It runs in a plain sub-agent. Have its text ask for that agent instead."
_PLAIN_FOLDER = Folder("skills", Origin("", Path()))


class Skill:
    """One skill or custom command: its text, who may run it, and the tools that it may use."""

    def __init__(self, name: str, source: str, path: Path, description: str = "", hint: str = "") -> None:
        self.name, self.path, self.description, self.hint = name, path, description, hint
        self.source = source  # "bundled", "user", "project" or "plugin"
        self.origin = Origin("", path)
        self.folder = _PLAIN_FOLDER  # Where it was found, which says how its text is meant.
        self.hooks: Any = None  # The table in its front matter.
        self.command = name  # Differs where a built-in command has the name.
        self.alias = ""  # Its name without the folders that group it.
        self.model = ""
        self._body = ""
        self.fork = False  # It runs in a sub-agent.
        self.read_only = False
        self.for_user = True
        self.for_model = True
        self.parameters: list[str] = []
        self.only: list[str] = []  # The tools it is limited to, if any.
        self.without: list[str] = []
        self.approved: list[str] = []  # Rules that hold while it runs.
        self.problems: list[str] = []  # Told when it runs.
        self.unused: dict[str, str] = {}  # Fields that have no effect here, each with what to do.

    @property
    def has_folder(self) -> bool:
        return self.path.name.lower() == "skill.md"

    @property
    def body(self) -> str:
        return self._body or self.path.read_text(encoding="utf-8").strip()

    def read(self) -> None:
        """Take the fields from the file. Under `.claude`, `allowed-tools` approves instead of limiting."""
        from weebill.config import frontmatter
        from weebill.rules import claude_names

        document, is_claude = frontmatter.read(self.path), self.folder.approves
        if not document.body:
            raise ConfigError(f"{self.path} has no text. Write what the model should do below the fields.")
        context = document.text("context", "inline").lower()
        if context not in ("inline", "fork"):
            raise ConfigError(f"{self.path}: `context` must be inline or fork, not {context[:40]!r}.")
        self._body = document.body
        self.fork = context == "fork"
        self.model = document.text("model")
        self.alias = _slug(self.name.rpartition(":")[2])
        by_place = _slug(self.name)
        self.name = self.command = _slug(document.text("name")) or by_place
        if not self.name:
            raise ConfigError(f"{self.path} needs a `name` of letters, digits and hyphens.")
        if plugin := self.origin.plugin:
            self.alias = self.name.rpartition(":")[2]
            # As in Claude Code, its folder or file names it, unless that is the plugin's own folder.
            if self.path.parent.as_posix() != self.origin.env["CLAUDE_PLUGIN_ROOT"] or not self.has_folder:
                self.name = by_place or self.name
            self.name = self.command = f"{plugin}:{self.name.removeprefix(f'{plugin}:')}"
        description = document.text("description") or document.body.partition("\n")[0].lstrip("# ")
        self.description = " ".join(f"{description} {document.text('when-to-use')}".split())[:MAX_DESCRIPTION]
        self.parameters = document.items("arguments")
        self.hint = document.text("argument-hint") or " ".join(self.parameters)
        self.for_user = document.flag("user-invocable", True)
        self.for_model = document.flag("model-invocable", not document.flag("disable-model-invocation"))
        self.for_model &= not self.folder.typed_only
        self.read_only = self.fork and document.text("agent").lower() in ("explore", "plan")
        self.without = claude_names.barred_tools(document, "disallowed-tools")
        tools = claude_names.tool_rules(document.items("allowed-tools"))
        self.only = [] if is_claude else claude_names.tool_limit(document, "allowed-tools")
        for rule in (*self.without, *tools):
            try:
                language.parse(rule)
            except ConfigError as error:
                if not is_claude or rule in self.without:  # It must not run with more rights than were meant.
                    raise ConfigError(f"{self.path}: {error}") from None
                self.problems.append(str(error))
            else:
                if is_claude and rule not in self.without:
                    self.approved.append(rule)
        if "hooks" in document:
            self.hooks = document.table("hooks")
        self.unused = {field: remedy for field, remedy in _UNUSED_FIELDS.items() if field in document}
        if self.fork and document.text("agent").lower() not in (
            "",
            "explore",
            "plan",
            "general-purpose",
            "code",
        ):
            self.unused["agent"] = _UNUSED_AGENT

    @property
    def with_variables(self) -> Origin:
        """Its origin, for filling in its rules and hooks."""
        own = ("CLAUDE_SKILL_DIR", self.path.parent.as_posix())
        return replace(self.origin, variables=(*self.origin.variables, own))

    def trusted(self, host: Host) -> bool:
        """Whether its shell lines may run and its approvals hold, with its scripts as they are now."""
        if self.source != "project":
            return True
        has_lines = self.folder.shell_lines and ("!`" in self.body or "`!" in self.body)
        found = re.findall(SHELL_LINE, self.body, re.MULTILINE) if has_lines else []
        lines = [inline or block for inline, block in found]
        wants = [f"runs `{line}`" for line in lines]
        if self.approved:
            wants.append(f"uses {', '.join(self.approved)} without asking")
        if not wants:
            return True
        workspace = host.paths.workspace
        variables = {"CLAUDE_SKILL_DIR": str(self.path.parent), "CLAUDE_PROJECT_DIR": str(workspace)}
        variables |= self.origin.env
        scripts = script_digests("\n".join(lines), workspace, variables)
        summary = f"/{self.name} {'; '.join(wants)}"
        return host.trust.allows(Claim(host.trust.source(self.path), summary, scripts))


def discover(host: Host) -> dict[str, Skill]:
    """By lower-case name: the project's first, then the user's, the plugins' and the bundled ones."""
    skills: dict[str, Skill] = {}
    root = project_root(host.paths.workspace, host.paths.home)
    for place in _folders(host, root):
        origin = place.origin
        source = "project" if origin.project else "plugin" if origin.plugin else "user"
        for name, file in _files(place):
            if len(skills) == MAX_SKILLS:
                host.skipped(origin, f"the skills from {name} on", f"At most {MAX_SKILLS:,} are loaded.")
                break
            skill = Skill(name, source, Path(file))
            skill.origin, skill.folder = replace(origin, path=skill.path), place
            if source == "project" and not host.trust.may_load(skill.path, root, "a skill"):
                continue
            try:
                skill.read()
            except ConfigError as error:
                host.skipped(origin, f"the skill {name}", str(error))
                continue
            if skills.setdefault(skill.name.lower(), skill) is skill:
                skill.trusted(host)  # Makes its claim, so that the user is asked at the start.
                if skill.hooks:
                    host.user_hooks.add(Entries(skill.with_variables, skill.hooks), scoped=True)
                for field, remedy in skill.unused.items():
                    host.settings.setups.unused(skill.origin, f"`{field}`", remedy)
    folder = Path(__file__).with_name("bundled")
    for name, (description, hint) in BUNDLED.items():
        skill = Skill(name, "bundled", folder / f"{name}.md", description, hint)
        skill.read_only = name == "review"
        skills.setdefault(name, skill)
    return skills


def find(skills: dict[str, Skill], name: str) -> Skill | None:
    """`PLUGIN:NAME` also finds a skill that was copied out of its plugin, and `NAME` a plugin's."""
    key = name.strip().lower().removeprefix("/").removeprefix("skill:")
    if skill := skills.get(key):
        return skill
    for skill in skills.values():
        plugin, _, rest = skill.name.lower().partition(":")
        if skill.origin.plugin and key.removeprefix(f"{plugin}:") in (rest, skill.alias.lower()):
            return skill
    copied = skills.get(key.partition(":")[2])
    return copied if copied and copied.source != "bundled" and not copied.origin.plugin else None


def _folders(host: Host, root: Path) -> list[Folder]:
    paths, setups = host.paths, host.settings.setups

    def named(names: tuple[str, ...], *users: Path) -> list[Folder]:
        origins = [Origin("", base / name / "skills", base) for base in setups.bases(root) for name in names]
        origins += [Origin("", folder / "skills") for folder in users]
        return [Folder("skills", origin) for origin in origins]

    ours = named(FOLDERS, paths.config, *(paths.home / name for name in FOLDERS))
    older = named(OLDER_FOLDERS, *(paths.home / name for name in (*OLDER_FOLDERS, ".config/code-flash")))
    theirs = [folder for folder in setups.folders if folder.kind != "agents"]
    return setups.strongest_first([*ours, *theirs, *older])


def _files(folder: Folder) -> Iterator[tuple[str, str]]:
    """Each skill's name and file. A plugin may name a single skill's folder, or a single command."""
    path = folder.origin.path
    if folder.origin.plugin and os.path.isfile(path):
        return iter([(path.parent.name if path.name.lower() == "skill.md" else path.stem, str(path))])
    if folder.kind == "commands":
        return _command_files(str(path), folder.prefix)
    return _skill_files(str(path), 1 if folder.origin.plugin and os.path.isfile(path / "SKILL.md") else 0)


def _slug(name: str) -> str:
    return re.sub(r"[^\w:.-]+", "-", name[:64]).strip("-.")


def _entries(folder: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if name[0] != "." and name != "node_modules")
    except OSError:
        return []


def _skill_files(folder: str, depth: int) -> Iterator[tuple[str, str]]:
    names = _entries(folder)
    if main := next((name for name in names if name.lower() == "skill.md" and depth), None):
        yield os.path.basename(folder), f"{folder}/{main}"
        return
    for name in names if depth <= MAX_DEPTH else ():
        if not name.lower().endswith(".md"):
            yield from _skill_files(f"{folder}/{name}", depth + 1)
        elif not depth and name.lower() != "readme.md":  # A skill in one file, as Code Flash has them.
            yield name[:-3], f"{folder}/{name}"


def _command_files(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
    for name in _entries(folder):
        if name.lower().endswith(".md"):
            yield prefix + name[:-3], f"{folder}/{name}"
        elif prefix.count(":") < MAX_DEPTH:
            yield from _command_files(f"{folder}/{name}", f"{prefix}{name}:")
