"""Decides how much of the shell's state each command gets, gives it that, and keeps what it changes.

The rules judge a command's words. So a command that runs unasked because of its words gets no state that
could give them another sense, unless the user has agreed to that state.
"""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import partial
from shlex import quote
from weakref import WeakKeyDictionary

from weebill.core.effects import RunsCommand
from weebill.core.events import Option
from weebill.core.verdict import Grant, Verdict, weigh
from weebill.features.work.shell_state import definitions, meaning
from weebill.features.work.shell_state.definitions import Definition, Definitions
from weebill.features.work.shell_state.startup import Startup, StartupFiles
from weebill.features.work.shell_state.store import State, StateStore
from weebill.formats import wording
from weebill.host import Host
from weebill.rules.any_command import any_command_may_run, is_sandboxed, revoke_harmless
from weebill.system.shell import REPORT_FD, shell_name
from weebill.workspace.context import Context
from weebill.workspace.launch import Launch

MAX_VARIABLE = 100_000  # Characters. With a much longer one exported, no program can start.
MAX_STATE = 2_000_000  # Characters of all that commands have defined.
_LIST_BEFORE_AND_AFTER = f"__finish() {{ __list after; }}; __list before >&{REPORT_FD}\n"
# Such a command may use a function without naming it.
_MAY_USE_ANY = re.compile(
    r"\b(source|eval|declare|typeset|compgen)\b|(^|[;&|({\n]|\b(then|do) )\s*(\.\s|\"?\$)"
)
# Any other command, if it calls no function, leaves the state as it is. That spares it two listings.
_MAY_CHANGE_STATE = re.compile(
    r"(?<![\w./-])(export|unset|(un)?alias|read(only|array)?|mapfile|getopts|let|for|select|function)\s"
    r"|printf -v|(?<![\w-])\w+(\]|:|\+)?=|\]\+?=|\(\s*[()]|" + _MAY_USE_ANY.pattern
)


class Share(IntEnum):
    """How much of the state a command gets."""

    READING = 0  # It must only read: the start-up files' variables, and those that cannot change what runs.
    APPROVED = 1  # Also the start-up files' functions and aliases, and what the user has set or agreed to.
    ALL = 2


class Shell:
    """The shell that commands see: the user's start-up files, with what earlier commands changed on top."""

    def __init__(self, host: Host, startup_timeout: float) -> None:
        self.host = host
        self.store = StateStore(host.settings)
        self.approved: set[Definition] = set()  # Rules hold with these.
        self.startup_files = StartupFiles(host, startup_timeout)
        self._shares: WeakKeyDictionary[Context, Share] = WeakKeyDictionary()
        self._told_of: WeakKeyDictionary[object, Definitions] = WeakKeyDictionary()  # By agent.

    async def add_variables(self, launch: Launch) -> None:
        variables, settings = (await self.startup_files.get()).variables, self.host.settings
        for name in variables.keys() - launch.env.keys():  # Ours say that there is no pager or editor.
            # Checked again, since /model may have put one more key to use.
            if "KEY" not in name or not settings.is_model_key(name, variables[name]):
                launch.env[name] = variables[name]
        if "PATH" in variables:
            launch.env["PATH"] = variables["PATH"]

    # At the gate.

    async def judge(self, ctx: Context, effect: RunsCommand) -> Verdict | None:
        state, files = self._visible(ctx), await self.startup_files.get()
        share, verdict = self._share(ctx, effect, state)
        self._shares[ctx] = min(share, self._shares.get(ctx, share))
        if share is Share.READING or not (state or files.definitions):
            return verdict
        given = files.definitions | self._part(ctx, state, share)
        return meaning.objection(ctx, self.host.rules, effect.command, given) or verdict

    def _share(self, ctx: Context, effect: RunsCommand, state: Definitions) -> tuple[Share, Verdict | None]:
        changing = meaning.changing(effect.command, state)
        harmless = any(verdict.harmless for verdict in ctx.effect_verdicts)
        # A read-only sandbox makes any command harmless. Elsewhere only one that just reads is.
        if harmless and (ctx.sandbox != "read-only" or meaning.only_reads(effect.command)):
            # `python --version` is meant for the venv's Python, which could do anything.
            if not meaning.asks_about(effect.command, changing):
                return Share.READING, None
            if ctx.sandbox != "read-only":
                if ctx.agent.policy.read_only:
                    return Share.READING, None
                revoke_harmless(ctx)
        unapproved = [definition for definition in changing if not self._is_approved(ctx, definition)]
        if any_command_may_run(ctx, effect) or ctx.sandbox == "read-only":
            return Share.ALL, None
        reason = f"Earlier commands changed {_listed(unapproved)}, which may change what this one runs."
        if weigh(ctx.call_verdicts + ctx.effect_verdicts, ctx.agent.policy, False).decision != "allow":
            if unapproved and ctx.sandbox != "outside":
                self._extend_always(ctx, changing)
            already_asks = any(verdict.decision == "ask" for verdict in ctx.effect_verdicts)
            return Share.ALL, Verdict("ask" if already_asks else None, reason) if unapproved else None
        # A script's rules must go on allowing what they did, so there it runs without.
        if not unapproved or not self.host.bus.attended or self.host.interface.batch or ctx.preapproved:
            return Share.APPROVED, None
        option = Option("a", f"Always this session: my rules hold with this {_listed(unapproved)}")
        grant = Grant(option, partial(self.approved.update, changing))
        return Share.ALL, Verdict("ask", reason, grants=[] if ctx.sandbox == "outside" else [grant])

    def _extend_always(self, ctx: Context, changing: list[Definition]) -> None:
        """A new rule alone would not spare the next question, which would be about the state."""

        def extended(grant: Grant) -> Grant:
            def apply() -> None:
                grant.apply()
                self.approved.update(changing)

            label = f"{grant.option.label}, and my rules hold with those changes"
            return Grant(Option(grant.option.key, label), apply)

        for verdict in ctx.effect_verdicts:
            verdict.grants = [extended(g) if g.option.key in ("a", "s") else g for g in verdict.grants]

    def _visible(self, ctx: Context) -> Definitions:
        state = self.store.get(ctx.agent)
        if not is_sandboxed(ctx):
            return state.outside
        return {key: d for key, d in state.outside.items() if _may_enter_sandbox(d)} | state.inside

    def _part(self, ctx: Context, state: Definitions, share: Share) -> Definitions:
        if share is Share.ALL:
            return state
        return {
            key: definition
            for key, definition in state.items()
            if meaning.is_harmless(definition)
            or (share is Share.APPROVED and self._is_approved(ctx, definition))
        }

    def _is_approved(self, ctx: Context, definition: Definition) -> bool:
        """For a command that leaves the sandbox, nothing is that names a folder which the sandbox writes."""
        leads_to_workspace = any(root in (definition.value or "") for root in ctx.agent.policy.roots)
        return definition in self.approved and not (ctx.sandbox == "outside" and leads_to_workspace)

    # At the launch.

    async def add_prelude(self, ctx: Context, launch: Launch) -> None:
        if shell_name(self.host.settings.env) != "bash":
            return
        by_user = ctx.author == "user" and not ctx.agent.parent
        default = Share.ALL if by_user else Share.READING if ctx.read_only else Share.APPROVED
        share, sandboxed = self._shares.get(ctx, default), is_sandboxed(ctx)
        files, state = await self.startup_files.get(), self._visible(ctx)
        from_files = files.without_secrets if sandboxed else files.definitions
        given = self._part(ctx, state, share)
        withheld = {key: definition for key, definition in state.items() if key not in given}
        if share is Share.READING:
            code = meaning.for_lookups(launch, from_files, state)
            missed = [] if code else meaning.missed_by_reader(launch, withheld)
            needed = list(given.values())
        else:
            code, needed = "", _needed(launch.command, from_files, given)
            missed = meaning.changing(launch.command, withheld)
            launch.altered = bool(meaning.changing(launch.command, given))
        launch.prelude += code + definitions.as_code(needed)
        if _MAY_CHANGE_STATE.search(launch.command) or not all(d.is_variable for d in needed):
            launch.prelude = definitions.LIST_FUNCTION + launch.prelude + _LIST_BEFORE_AND_AFTER
            launch.on_reports.append(partial(self._keep, ctx, launch, files, by_user))
        if missed:
            launch.notes.append(
                f"(It ran without your earlier changes to {_listed(missed)}, since it needed no approval "
                "only as it is written. If it needs them, make them again in the same command.)"
            )
        if not by_user:
            launch.notes += self._news(ctx, sandboxed)

    def _news(self, ctx: Context, sandboxed: bool) -> list[str]:
        """What the model may expect in this shell and will not find, said once."""
        lines, self.store.losses = self.store.losses, []
        state = self.store.get(ctx.agent)
        if sandboxed:
            absent = {
                k: d for k, d in state.outside.items() if not _may_enter_sandbox(d) and k not in state.inside
            }
        else:
            absent = state.inside
        if absent and self._told_of.get(ctx.agent) != absent:
            self._told_of[ctx.agent] = absent
            here, there = ("in", "outside") if sandboxed else ("outside", "in")
            lines.append(
                f"This ran {here} the sandbox, without what was set {there} it: {_listed(absent.values())}."
            )
        return [f"({line})" for line in lines]

    def _keep(
        self, ctx: Context, launch: Launch, files: Startup, by_user: bool, reports: dict[str, bytes]
    ) -> list[str]:
        def is_original(definition: Definition) -> bool:
            """Whether a new shell has it so, as after `deactivate`."""
            if definition.key in files.definitions or (is_sandboxed(ctx) and definition.key in state.outside):
                return False
            original = launch.env.get(definition.name) if definition.is_variable else None
            return definition.value == original and (original is None or definition.exported)

        too_large = (
            "(The shell's variables and functions have grown too large, so these changes do not last.)"
        )
        if (changes := definitions.changes(reports)) is None:
            return [too_large]
        large = [d for d in changes if d.is_variable and len(d.value or "") > MAX_VARIABLE]
        if changes := [definition for definition in changes if definition not in large]:
            state = self.store.get(ctx.agent)
            state = state.changed(changes, is_sandboxed(ctx), {d.key for d in changes if is_original(d)})
            if _size(state) > MAX_STATE:
                return [too_large]
            self.store.set(ctx.agent, state)
            if by_user:
                self.approved.update(changes)
        return [f"(Too large to last until the next command: {_listed(large)}.)"] if large else []


def _needed(command: str, from_files: Definitions, state: Definitions) -> list[Definition]:
    """Functions are left out unless the command may use one: nvm's alone take bash several milliseconds."""
    every = from_files | state
    words = definitions.words(command) | {"command_not_found_handle"}
    aliases = {d.name: d.value or "" for d in every.values() if d.kind == "alias"}
    used: set[str] = set()
    while more := (words & aliases.keys()) - used:
        used |= more
        words |= definitions.words(" ".join(aliases[name] for name in more))
    if _MAY_USE_ANY.search(" ; ".join([command, *(aliases[name] for name in used)])) or any(
        d.name in words
        for key, d in every.items()
        if d.kind == "function" or (d.is_variable and key not in state)
    ):
        return list(every.values())
    return [
        definition
        for key, definition in every.items()
        if definition.exported
        or (definition.is_variable and key in state)
        or (definition.kind == "alias" and (definition.name in used or "alias" in command))
    ]


def _may_enter_sandbox(definition: Definition) -> bool:
    """The sandbox hides credentials, and has a temporary folder and a proxy of its own."""
    own = definition.is_variable and re.fullmatch(r"(?i)TMPDIR|\w+_proxy", definition.name)
    return not (definition.looks_secret or own)


def _size(state: State) -> int:
    return sum(len(d.value or "") for layer in (state.outside, state.inside) for d in layer.values())


def _listed(listed: Iterable[Definition]) -> str:
    names = [d.name if d.is_variable else f"the {d.kind} {quote(d.name)}" for d in listed]
    names.sort(key=lambda name: name.startswith("_"))  # A script's own, which mean little to anyone.
    return wording.listed((name[:60] for name in names), 5)
