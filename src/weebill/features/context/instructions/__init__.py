"""AGENTS.md and CLAUDE.md: in the system prompt, and as notes when they change or a nested one applies."""

import zlib
from pathlib import Path
from weakref import WeakKeyDictionary

from weebill.core.agent import Agent
from weebill.core.effects import ReadsPath, WritesPath
from weebill.core.hooks import Proceed
from weebill.core.messages import Message, Text, ToolResult
from weebill.features.context.instructions.loader import Loader, fit
from weebill.features.context.instructions.report import report
from weebill.host import Host, Invocation, Reply
from weebill.stages import Prefix
from weebill.workspace.context import Context

MAX_CHARS = 60_000  # In the prefix. As much again may come from deeper folders.
MAX_NESTED = 50  # Files; the newest stay.
HEADING = "Follow these instructions from the user and the project. Where they differ, the later one wins."


class Instructions:
    """Puts instruction files into the system prompt, and tells the model of later changes in notes."""

    def __init__(self, host: Host) -> None:
        self.host = host
        # Files are read once a turn, so that the agent's own edits to them are not echoed step by step.
        self._notes: WeakKeyDictionary[Agent, tuple[object, dict[str, str]]] = WeakKeyDictionary()
        self._turn_loader: tuple[object, Loader] | None = None

    def section(self, agent: Agent) -> str:
        loader = Loader(self.host, agent)
        texts = loader.always_loaded()
        if texts:
            agent.session.set("instructions", {name: _checksum(text) for name, text in texts.items()})
        blocks = [f"# {name}\n{text}" for name, text in self._fit(texts, agent, loader).items()]
        return "\n\n".join([HEADING, *blocks]) if blocks else ""

    async def tell_of_changes(self, agent: Agent) -> None:
        key = (agent.session.id, agent.turn, agent.session.state.get("deeper_instructions"))
        if self._notes.get(agent, (None,))[0] != key:
            self._notes[agent] = key, self._change_notes(agent)
        for name, text in self._notes[agent][1].items():
            agent.tell(f"instructions:{name}", text)

    async def find_nested(self, ctx: Context, proceed: Proceed) -> ToolResult:
        result = await proceed()
        paths = [effect.path for effect in ctx.effects if isinstance(effect, ReadsPath | WritesPath)]
        if paths and result.status == "ok":
            known = ctx.agent.session.state.get("deeper_instructions", [])
            key = (ctx.agent.session.id, ctx.agent.turn)
            if (
                not self._turn_loader or self._turn_loader[0] != key
            ):  # Not on every call: it reads all rule files.
                self._turn_loader = key, Loader(self.host, ctx.agent)
            loader = self._turn_loader[1]
            found = dict.fromkeys(
                file for path in paths for file in loader.sources.applying_to(ctx.files.resolve(path))
            )
            if new := [str(file) for file in found if str(file) not in known]:
                ctx.agent.session.set("deeper_instructions", [*known, *new][-MAX_NESTED:])
        return result

    def _change_notes(self, agent: Agent) -> dict[str, str]:
        """What differs from the prefix, by file."""
        session = agent.session
        loader = Loader(self.host, agent)
        texts = loader.always_loaded()
        in_prompt = session.state.get("instructions", {})
        told = {t.partition(":")[2] for t in session.told if t.startswith("instructions:")}
        notes = {
            name: f"{name} has changed. Follow this instead:\n{text}"
            for name, text in self._fit(texts, agent, loader).items()
            if name in told or in_prompt.get(name) != _checksum(texts[name])
        }
        nested = loader.nested(map(Path, session.state.get("deeper_instructions", [])))
        for name, text in self._fit(nested, agent, loader).items():
            notes[name] = f"Instructions from {name}, for the files it covers:\n{text}"
        gone = sorted({*in_prompt, *told} - texts.keys() - nested.keys())
        return notes | {name: f"The instructions from {name} no longer apply." for name in gone}

    def _fit(self, texts: dict[str, str], agent: Agent, loader: Loader) -> dict[str, str]:
        # A character for each token of the window is about a quarter of it.
        fitted = fit(texts, min(MAX_CHARS, agent.provider.limits.window), loader.problems)
        for problem in loader.problems:
            self.host.warn_once(problem)
        return fitted


def setup(host: Host) -> None:
    instructions = Instructions(host)
    loader = Loader(host, host.agent)
    loader.always_loaded()  # So that imports which need trust are asked about at the start.
    report(host.settings.setups, loader)
    host.section("instructions", instructions.section, Prefix.INSTRUCTIONS)
    host.hooks.before_model.add(instructions.tell_of_changes)
    host.hooks.around_tool.add(instructions.find_nested)

    @host.command("init", "Draft an AGENTS.md for this project", hint="[FOCUS]")
    async def init(invocation: Invocation) -> Reply:
        prompt = Path(__file__).with_name("init.md").read_text(encoding="utf-8")
        typed = Text(f"/init {invocation.text}".strip())
        return Reply(prompt=Message("user", [typed, Text(prompt, "init")]))


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
