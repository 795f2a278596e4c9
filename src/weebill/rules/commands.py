"""The verdict on a shell command: every part and every redirect must pass."""

import re
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from weebill.core.effects import RunsCommand
from weebill.core.verdict import Verdict
from weebill.rules import files, grants, language, offers
from weebill.rules.file_commands import FileCommands, staged_parts
from weebill.rules.language import Rule
from weebill.rules.matching import applies_to
from weebill.rules.reading import Reading
from weebill.rules.rule_set import KINDS, RuleKind, RuleSet
from weebill.rules.shell import guard, read_only, suggest
from weebill.rules.shell.folders import WorkingFolders, track
from weebill.rules.shell.parser import TooComplex, parse
from weebill.rules.shell.syntax import STREAMS, CommandPart, Redirect, Script
from weebill.system.shell import shell_name
from weebill.workspace.context import Access, Context


def judge(ctx: Context, rule_set: RuleSet, command: str, blanket_rule: Rule | None) -> Verdict:
    """`blanket_rule` is an allow rule for every command, if there is one."""
    try:
        script = parse(command)
        if re.search(r"[^\w \t./=:*'|-]", command) and shell_name(ctx.workspace.settings.env) == "powershell":
            script = replace(script, uncertainty="PowerShell may read it differently")
        return _CommandJudge(ctx, rule_set, command.strip(" \t\n"), script).verdict(blanket_rule)
    except TooComplex as error:
        return Verdict(
            "deny", f"The command cannot be checked: {error}. Split it up, or write a script file."
        )


def _starting_folders(ctx: Context, command: str) -> WorkingFolders:
    """Where the command may start. A `cd` in another command of the same call may have come before it."""
    start = WorkingFolders([ctx.cwd], ctx.workspace.settings.paths.home)
    others = (
        e.command for e in ctx.effects if isinstance(e, RunsCommand) and e.command.strip(" \t\n") != command
    )
    for other in filter(re.compile(r"\b(cd|pushd|popd)\b").search, others):
        after = track(parse(other), start)[-1]
        start = WorkingFolders(list(dict.fromkeys(start.possible + after.possible)), start.home, after.known)
    return start


class _CommandJudge:
    """Checks one parsed command against the rules, the guard and the list of read-only programs."""

    def __init__(self, ctx: Context, rule_set: RuleSet, command: str, script: Script) -> None:
        self.ctx = ctx
        self.rule_set = rule_set
        self.command = command
        self.script = script
        self.policy = ctx.agent.policy
        self.folders = track(script, _starting_folders(ctx, command))
        self.parts = list(zip(script.parts, self.folders, strict=False))
        self.rules = {kind: self.command_rules(getattr(self.policy, kind)) for kind in KINDS}
        self.reading = Reading(ctx, rule_set, script)

    def command_rules(self, texts: tuple[str, ...]) -> list[Rule]:
        """Those of these rules that are about particular commands, such as `Bash(git *)`."""
        effect = RunsCommand(self.command)
        return [r for r in map(language.parse, texts) if r.specifier and applies_to(self.ctx, r, effect)]

    def verdict(self, blanket_rule: Rule | None) -> Verdict:
        script, rule_set = self.script, self.rule_set
        objections = list(self.objections())
        if denial := next((verdict for verdict in objections if verdict.decision == "deny"), None):
            return denial
        exact_rules = [
            rule
            for rule in self.rules["allow"]
            if rule.exact and language.wildcard(rule.specifier, self.command)
        ]
        if (danger := guard.danger(script, self.folders)) and not any(
            rule.text in rule_set.user_allow_rules for rule in exact_rules
        ):
            return Verdict(
                "deny",
                f"Refused by the guard: this command {danger}. If it is meant, the user can run it, "
                "or allow exactly this command in their own config file.",
            )
        not_read_only = [
            (part, cwd) for part, cwd in self.parts if not part.is_wrapper and not self.only_reads(part, cwd)
        ]
        redirect_verdicts = [verdict for _, verdict in self.judged_redirects]
        writes = any(r.writes and r.target.text not in STREAMS for r in script.redirects)
        blocked = [verdict.reason for verdict in redirect_verdicts if verdict.decision != "allow"]
        harmless = not (not_read_only or writes or blocked or script.uncertainty)
        if objections:
            strictest = max(objections, key=lambda verdict: verdict.insist)
            return Verdict("ask", strictest.reason, strictest.insist, harmless)
        if exact_rules:
            return Verdict(
                "allow", f"Allowed by {rule_set.cite('allow', exact_rules[0])}.", harmless=harmless
            )
        exact = suggest.exact_rule(self.command) if 0 < len(self.command) < language.MAX_RULE // 3 else ""
        if script.uncertainty and (self.rules["deny"] or self.rules["ask"]):
            reason = f"The rules cannot be checked against this command: {script.uncertainty}."
            return Verdict("ask", reason, insist=bool(self.rules["deny"]))
        if blanket_rule:
            return Verdict("allow", f"Allowed by {rule_set.cite('allow', blanket_rule)}.", harmless=harmless)
        if script.uncertainty:
            reason = f"The command cannot be checked: {script.uncertainty}."
            return Verdict(None, reason, grants=grants.offer(rule_set, [exact] if exact else []))
        staged = staged_parts(self.command, [part for part, _ in not_read_only], writes)
        permits = [self.permission(part, cwd, part in staged) for part, cwd in not_read_only]
        not_allowed = [pair for pair, permit in zip(not_read_only, permits, strict=True) if not permit]
        if not not_allowed and not blocked:
            reasons = permits + [verdict.reason for verdict in redirect_verdicts if writes]
            reason = " ".join(dict.fromkeys(reasons)) or "It only reads, in the workspace."
            return Verdict("allow", reason, harmless=harmless)
        return self.question([(self.from_here(part, cwd), cwd) for part, cwd in not_allowed], blocked, exact)

    def question(
        self, parts: list[tuple[CommandPart, WorkingFolders]], blocked: list[str], exact: str
    ) -> Verdict:
        """Why these parts and the `blocked` redirects ask, and the rules that would allow them."""
        texts = list(dict.fromkeys(f"`{_short(part.text)}`" for part, _ in parts))
        more = ", ..." if len(texts) > 3 else ""
        reasons = [f"No rule allows {', '.join(texts[:3])}{more}."] if texts else []
        wanted = [rule for part, cwd in parts for rule in offers.for_part(self.reading, part, cwd)]
        wanted += [  # A rule for a program does not cover its redirects.
            offers.for_redirect(self.ctx, redirect, self.folders[redirect.parts_before])
            for redirect, verdict in self.judged_redirects
            if verdict.decision != "allow"
        ]
        suggested = [] if None in wanted else list(dict.fromkeys(filter(None, wanted)))
        if any(suggest.runs_stdin(part) and self.command in part.allow_forms for part, _ in parts):
            exact = ""  # As a rule, it would also match that interpreter at the end of a pipe.
        offered = grants.offer(self.rule_set, suggested, exact=exact)
        return Verdict(None, " ".join(reasons + blocked[:3]), grants=offered)

    def objections(self) -> Iterator[Verdict]:
        """What the deny and ask rules say: of the command, of its parts, and of the files it names."""
        kinds: tuple[RuleKind, ...] = ("deny", "ask")
        if not (self.policy.deny or self.policy.ask):
            return
        forms = [self.command, *(form for part in self.script.parts for form in part.deny_forms)]
        for kind in kinds:
            for rule in self.rules[kind]:
                if any(language.matches_command(rule.specifier, form) for form in forms):
                    yield self.rule_set.objection(kind, rule)
        if any(language.parse(text).tool in ("read", "edit") for text in self.policy.deny + self.policy.ask):
            from weebill.rules import objections

            yield from objections.to_files(self.ctx, self.rule_set, self.script, self.folders)

    def permission(self, part: CommandPart, cwd: WorkingFolders, staged: bool) -> str:
        """Why a part that does more than read may run, or ""."""
        here = self.from_here(part, cwd)
        forms = {*part.allow_forms, *here.allow_forms}
        plain_forms = forms | set(here.without_settings().allow_forms)
        for rule in self.rules["allow"]:
            # A rule that leaves the arguments open leaves plain settings open too.
            tried = plain_forms if rule.specifier.endswith((" *", ":*")) else forms
            if any(language.matches_command(rule.specifier, form) for form in tried):
                return f"Allowed by {self.rule_set.cite('allow', rule)}."
        accepts_edits = self.policy.mode in ("accept-edits", "auto")
        if accepts_edits and FileCommands(self.ctx, self.rule_set, self.script, staged).allow(part, cwd):
            return f"The mode is {self.policy.mode}."
        return ""

    def from_here(self, part: CommandPart, cwd: WorkingFolders) -> CommandPart:
        """Without its `-C`, if it is git in the workspace: a `cd` there would not have asked."""
        if part.program != "git" or part.arguments[:1] != ["-C"] or len(part.words) < 4 or part.words[2].glob:
            return part
        folders = cwd.paths(part.words[2])
        if not folders or not all(
            self.ctx.files.inside(f) and not self.reading.is_bare_repository(f) for f in folders
        ):
            return part
        return replace(part, words=[part.words[0], *part.words[3:]])

    @cached_property
    def judged_redirects(self) -> list[tuple[Redirect, Verdict]]:
        return [(each, verdict) for each in self.script.redirects if (verdict := self.judge_redirect(each))]

    def judge_redirect(self, redirect: Redirect) -> Verdict | None:
        if redirect.target.text in STREAMS:
            return None
        paths = self.folders[redirect.parts_before].paths(redirect.target)
        if paths is None:
            return Verdict(None, f"It redirects to {_short(redirect.target.raw)}, which could be any file.")
        edits = next(
            (r for r in map(language.parse, self.policy.allow) if r.tool == "edit" and not r.specifier), None
        )
        access: Access = "write" if redirect.writes else "read"
        verdicts = [files.judge_path(self.ctx, self.rule_set, path, access, edits) for path in paths]
        return next((verdict for verdict in verdicts if verdict.decision != "allow"), verdicts[0])

    def only_reads(self, part: CommandPart, cwd: WorkingFolders) -> bool:
        reader = part.started_by if part.started_by and read_only.is_given_found_files(part) else part
        return self.reading.closed_paths(reader, cwd) == []


def _short(text: str) -> str:
    line = text.partition("\n")[0][:60]
    return line if line == text else f"{line}..."
