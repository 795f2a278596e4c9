"""The types of agent: three built in, and those in the user's and the project's files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from weebill.config.dialects.found import Entries, Folder, Origin
from weebill.config.project import project_root
from weebill.core.errors import ConfigError, ToolError
from weebill.host import Host
from weebill.rules import language
from weebill.tools import names as tool_names

if TYPE_CHECKING:
    from weebill.config.frontmatter import FrontMatter

NAME = r"\w[\w.-]{0,63}"
MAX_TYPES = 1000
MAX_NAMED = 30  # In an error. Of more, it names only those that match.
MAX_DESCRIPTION = 400  # Characters that the model is shown.
MAX_STEPS = 250  # Model replies in one run of an agent, unless its file says otherwise.
_UNUSED_FIELDS = {
    "effort": "It runs with the session's effort, which /effort sets.",
    "mcpServers": "It has the session's servers. Add any others with `weebill mcp add`.",
    "memory": "It has no memory of its own. Name a file for its notes in its text.",
}
_ALIASES = {"general-purpose": "code", "general": "code", "worker": "code", "": "code"}


class AgentType(Struct, kw_only=True):
    """What a sub-agent is told, which tools it has, and how it runs."""

    name: str
    description: str
    path: Path | None = None  # None for a built-in one.
    body: str = ""
    read_only: bool = False
    allowed_tools: list[str] = []  # The tools it is limited to, if any, as rules.
    denied_tools: list[str] = []  # The tools that it may not use.
    model: str = ""
    max_steps: int = MAX_STEPS
    background: bool = False
    worktree: bool = False
    hooks: Any = None  # The table in its front matter.
    skills: list[str] = []  # Those whose text it starts with.
    origin: Origin | None = None
    unused: dict[str, str] = {}  # Fields that have no effect here, each with what to do.

    @property
    def instructions(self) -> str:
        names = ["report"] if self.path else [self.name, "report"]
        built_in = [Path(__file__).with_name(f"{name}.md").read_text("utf-8") for name in names]
        return "\n\n".join(text.strip() for text in (self.body, *built_in) if text)


_BUILT_IN = [
    AgentType(
        name="explore", description="Finds and explains code", read_only=True, denied_tools=[tool_names.AGENT]
    ),
    AgentType(
        name="plan",
        description="Works out how to make a change",
        read_only=True,
        denied_tools=[tool_names.AGENT],
    ),
    AgentType(name="code", description="Does a task, with every tool"),
]


def find(host: Host, types: dict[str, AgentType], name: str) -> AgentType:
    key = name.strip().lower()
    if agent_type := types.get(key) or types.get(_ALIASES.get(key, key)):
        return agent_type
    # `PLUGIN:NAME` also finds one that was copied out of its plugin, and `NAME` a plugin's.
    short = key.rpartition(":")[2]
    for full, agent_type in types.items():
        if agent_type.path and full.rpartition(":")[2] == short and (":" in full) != (":" in key):
            return agent_type
    if len(types) > MAX_NAMED:
        raise ToolError(f"There is no agent type {name}.\n{host.listings.search(name, 'agent types')}")
    raise ToolError(f"There is no agent type {name}. The types are: {', '.join(types)}.")


def discover(host: Host) -> dict[str, AgentType]:
    """By lower-case name. The project's beat the user's, and those the built-in ones."""
    paths, setups, types = host.paths, host.settings.setups, dict[str, AgentType]()
    root = project_root(paths.workspace, paths.home)
    types |= {agent_type.name.lower(): agent_type for agent_type in _given_by_flag(host)}
    ours = [Origin("", base / ".weebill/agents", base) for base in setups.bases(root)]
    ours += [Origin("", folder / "agents") for folder in (paths.config, paths.home / ".weebill")]
    theirs = [folder for folder in setups.folders if folder.kind == "agents"]
    for folder in setups.strongest_first([*(Folder("agents", origin) for origin in ours), *theirs]):
        for file in _files(folder.origin.path):
            if folder.origin.project and not host.trust.may_load(file, root, "an agent"):
                continue
            if len(types) == MAX_TYPES:
                host.skipped(
                    folder.origin, f"the agents from {file.stem} on", f"At most {MAX_TYPES} are loaded."
                )
                break
            try:
                agent_type = read(file, folder.origin)
            except ConfigError as error:
                host.skipped(folder.origin, f"the agent {file.stem}", str(error))
                continue
            if types.setdefault(agent_type.name.lower(), agent_type) is agent_type and agent_type.origin:
                if agent_type.hooks:
                    host.user_hooks.add(Entries(agent_type.origin, agent_type.hooks), scoped=True)
                for field, remedy in agent_type.unused.items():
                    setups.unused(agent_type.origin, f"`{field}`", remedy)
    return {agent_type.name: agent_type for agent_type in _BUILT_IN} | types


def _given_by_flag(host: Host) -> Iterator[AgentType]:
    """From --agents or a program: for each name, the fields of a file and its text as `prompt`."""
    for layer, table in host.settings.raw("agents"):
        source = layer.where("agents")
        if layer.scope != "flags":
            host.notice(
                f"Skipped {source}. Put each agent type in a file; /agents create starts one.", "warning"
            )
            continue
        if not (isinstance(table, dict) and all(isinstance(fields, dict) for fields in table.values())):
            raise ConfigError(f"{source} must give an object with `description` and `prompt` for each name.")
        from weebill.config import frontmatter

        for name, fields in table.items():
            document = frontmatter.from_values(fields | {"name": name}, str(fields.get("prompt", "")), source)
            agent_type = read(Path(source, name), document=document)
            if agent_type.hooks:
                host.user_hooks.add(Entries(Origin("", Path(source, name)), agent_type.hooks), scoped=True)
            for field, remedy in agent_type.unused.items():
                host.notice(f"`{field}` of the agent {name} is ignored. {remedy}", "warning")
            yield agent_type


def _files(place: Path) -> list[Path]:
    if os.path.isfile(place):  # A plugin may name each file.
        return [place]
    files = place.rglob("*.[mM][dD]") if os.path.isdir(place) else ()
    return sorted(file for file in files if file.name.lower() != "readme.md")


def missing_tools(agent_type: AgentType, available: Iterable[str]) -> str:
    """What to tell, if the type asks for tools and none of them exists."""
    from weebill.rules.claude_names import NO_TOOLS, tool_names

    wanted = agent_type.allowed_tools
    if not wanted or wanted == [NO_TOOLS] or tool_names(wanted, available):
        return ""
    return (
        f"None of its tools exists here: {', '.join(wanted[:20])}. "
        "Put names such as Read, Grep, Edit and Bash in its `tools`, or remove that field."
    )


def read(file: Path, folder: Origin | None = None, document: FrontMatter | None = None) -> AgentType:
    from weebill.config import frontmatter
    from weebill.rules import claude_names

    origin = replace(folder, path=file) if folder else Origin("", file)
    document = document or frontmatter.read(file)
    name = "-".join(document.text("name", file.stem).split()).removeprefix(f"{origin.plugin}:")
    steps = document.text("maxTurns", str(MAX_STEPS))
    about = document.text("description") or document.body.partition("\n")[0].lstrip("# ")
    if not re.fullmatch(NAME, name):
        raise ConfigError(f"{file}: `name` must be up to 64 letters, digits and hyphens.")
    if not about:
        raise ConfigError(f"{file} needs a `description`, and below the fields what the agent should do.")
    if not re.fullmatch(r"[1-9][0-9]{0,5}", steps):
        raise ConfigError(f"{file}: `maxTurns` must be a number from 1 to 999999, not {steps[:40]!r}.")
    allowed_tools = claude_names.tool_limit(document, "tools")
    denied_tools = claude_names.barred_tools(document, "disallowedTools")
    try:
        for rule in allowed_tools + denied_tools:
            language.parse(rule)
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}") from None
    if folder and folder.plugin:
        groups = file.relative_to(folder.path).parts[:-1]
        name = ":".join([folder.plugin, *(re.sub(r"[^\w.-]+", "-", group) for group in groups), name])
    unused = {field: remedy for field, remedy in _UNUSED_FIELDS.items() if field in document}
    if document.text("permissionMode").lower() not in ("", "default", "manual", "plan"):
        unused["permissionMode"] = "An agent gets no more rights than the session. Add allow rules for it."
    return AgentType(
        name=name,
        description=" ".join(about.split())[:MAX_DESCRIPTION],
        path=file,
        body=origin.fill(document.body),
        read_only=document.text("permissionMode").lower() == "plan",  # A looser mode is never taken.
        allowed_tools=allowed_tools,
        denied_tools=denied_tools,
        model=document.text("model"),
        max_steps=int(steps),
        background=document.flag("background"),
        worktree=document.text("isolation").lower() == "worktree",
        hooks=document.table("hooks") if "hooks" in document else None,
        skills=document.items("skills"),
        origin=origin,
        unused=unused,
    )
