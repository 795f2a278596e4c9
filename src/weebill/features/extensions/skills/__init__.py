"""Skills: prompts in files, which the user runs as commands and the model loads with a tool."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from weebill.core.agent import Agent
from weebill.core.errors import ConfigError, ToolError
from weebill.core.views import Code, Plain, Table
from weebill.features.extensions.skills.library import Skill, discover, find
from weebill.formats.printable import shorten
from weebill.host import Command, Host, Invocation, Reply
from weebill.host.commands import EXIT_WORDS
from weebill.host.listings import SEARCH_MARK
from weebill.stages import Rewrite, Start
from weebill.tools import names as tool_names
from weebill.workspace.context import Context

if TYPE_CHECKING:
    from weebill.features.extensions.skills.runner import SkillRunner

MAX_PRELOADED = 100_000  # Characters of a skill that an agent starts with.


class Skills:
    """The skills that were found, offered as slash commands, a prompt section and the Skill tool."""

    def __init__(self, host: Host) -> None:
        self.host, self.all = host, discover(host)
        self._commands: list[Command] = []

    @cached_property
    def _runner(self) -> "SkillRunner":
        from weebill.features.extensions.skills.runner import SkillRunner

        return SkillRunner(self.host)

    async def register(self) -> None:
        """Make the commands. This waits for the start, when all built-in names are taken."""
        commands = self.host.commands
        for command in self._commands:
            commands.pop(command.name, None)
        taken = {name.lower() for c in commands.values() for name in (c.name, *c.aliases)} | {*EXIT_WORDS}
        self._commands = []
        for key, skill in self.all.items():
            self.host.models.expect(skill.model)
            if not skill.for_user:
                continue
            if key in taken:
                skill.command = f"skill:{skill.name}"
                self.host.notice(f"/{skill.name} is built in, so the skill of that name is /{skill.command}.")
            alias = skill.alias.lower()
            aliases = (alias,) if alias and alias not in taken and alias not in self.all else ()
            run = partial(self._run, skill)
            commands[skill.command] = Command(
                skill.command, run, shorten(skill.description, 100), skill.hint, aliases
            )
            self._commands.append(commands[skill.command])

    def find(self, name: str) -> Skill | None:
        return find(self.all, name)

    def text_of(self, name: str) -> str:
        """For an agent that starts with the skill. Its shell lines are not run."""
        if not (skill := self.find(name)) or not skill.for_model:
            return ""
        body = skill.with_variables.fill(skill.body)
        files = f"\n\nThis skill's files are in {skill.path.parent}." if skill.has_folder else ""
        return f'<skill name="{skill.name}">\n{body[:MAX_PRELOADED]}{files}\n</skill>'

    def command_for(self, name: str) -> Command | None:
        """For `/PLUGIN:NAME`, of a skill that was copied out of its plugin."""
        skill = self.find(name) if ":" in name else None
        return self.host.commands.get(skill.command) if skill and skill.for_user else None

    async def normalize_name(self, ctx: Context) -> None:
        """Use the skill's own name, so that a rule such as Skill(kit:deploy) holds for any spelling."""
        if ctx.call.name == tool_names.SKILL and (
            skill := self.find(str(ctx.call.arguments.get("name", "")))
        ):
            ctx.call = replace(ctx.call, arguments=ctx.call.arguments | {"name": skill.name})

    def for_model(self) -> dict[str, str]:
        return {skill.name: skill.description for skill in self.all.values() if skill.for_model}

    def listing(self, agent: Agent) -> str:
        return f"Skills:\n{self.host.listings.text('skills', agent)}"

    def section(self, agent: Agent) -> str:
        has_tool = any(tool.name == tool_names.SKILL for tool in agent.offered())
        return self.listing(agent) if has_tool and not self.host.status.lean() else ""

    async def tell_of_changes(self, agent: Agent) -> None:
        """After a reload or a resume, the list in the prefix may be out of date."""
        system = agent.session.prefix.system if agent.session.prefix else ""
        if not agent.parent and "Skills:\n- " in system:
            text = self.listing(agent)
            if f"{text}\n\n" not in f"{system}\n\n" or "skills" in agent.session.told:
                agent.tell("skills", f"The list has changed. {text}")

    async def _run(self, skill: Skill, invocation: Invocation) -> Reply:
        return await self._runner.for_user(skill, invocation.text)

    async def load(self, ctx: Context, name: str, arguments: str = "") -> str:
        """Load a listed skill when it fits the task, and follow it."""
        if name.lstrip().startswith(SEARCH_MARK):
            return self.host.listings.search(f"{name} {arguments}")
        if not (skill := self.find(name)):
            raise ToolError(f"There is no skill named {name}.\n{self.host.listings.search(name)}")
        if not skill.for_model:
            raise ToolError(f"Only the user can start this skill, with /{skill.command}.")
        return await self._runner.for_model(ctx, skill, arguments)

    async def command(self, invocation: Invocation) -> Reply:
        match invocation.words:
            case ["read", name]:
                if not (skill := self.find(name)):
                    raise ConfigError(f"There is no skill named {name}. /skills lists them.")
                data = {"name": skill.name, "path": str(skill.path), "text": skill.body}
                return Reply([Plain(str(skill.path), "dim"), Code(skill.body, "markdown")], data)
            case ["reload"]:
                await self.reload()
            case [] | ["list"]:
                pass
            case _:
                raise ConfigError("Use /skills, /skills read NAME or /skills reload.")
        rows = [
            [
                f"/{s.command}" if s.for_user else f"{s.name} (model only)",
                s.hint,
                s.source,
                shorten(s.description, 100),
            ]
            for s in self.all.values()
        ]
        listed = [
            {"name": s.name, "hint": s.hint, "source": s.source, "description": s.description}
            for s in self.all.values()
        ]
        return Reply([Table(["Command", "Arguments", "Source", "Description"], rows)], listed)

    async def reload(self) -> None:
        settings = self.host.settings
        known = set(settings.setups.findings)
        settings.refresh_setups()
        self.all = discover(self.host)
        for finding in settings.setups.findings:
            if finding not in known:
                self.host.notice(f"Not used: {finding.what}. {finding.remedy}", "warning")
        await self.register()
        self.host.ui.refresh("skills")


def setup(host: Host) -> None:
    skills = Skills(host)
    host.on_start.add(skills.register, Start.COMMANDS)
    host.listings.sources["skills"] = skills.for_model
    host.section("skills", skills.section)
    host.hooks.before_model.add(skills.tell_of_changes)
    host.hooks.rewrite.add(skills.normalize_name, Rewrite.UNWRAP)
    host.commands.fallbacks.append(skills.command_for)
    host.status.skill_text = skills.text_of
    host.status.skills = lambda: [skill.name for skill in skills.all.values()]
    host.add_tool(
        skills.load,
        name=tool_names.SKILL,
        subject="name",
        read_only=True,  # Whatever a skill goes on to do passes the gate by itself.
        parallel=lambda arguments: False,
        offered=lambda agent: any(skill.for_model for skill in skills.all.values()),
    )
    host.command(
        "skills",
        "List the skills, or show one",
        hint="[list | read NAME | reload]",
        choices=("list", "read", "reload"),
    )(skills.command)
