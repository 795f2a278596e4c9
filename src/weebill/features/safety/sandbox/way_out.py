"""Which commands leave the sandbox in auto mode, and the rules that spare the question.

A rule reads `Unsandboxed(git push *)`. It lets the whole command out only if every other part just reads the
workspace, and nothing that a sandboxed command could have planted decides what runs.
"""

import os
import re
import shutil
from pathlib import Path

from weebill.config.project import project_root
from weebill.core.verdict import Verdict
from weebill.features.safety.sandbox.credentials import Credentials
from weebill.features.safety.sandbox.places import resolved, within
from weebill.rules import files, grants, language
from weebill.rules.reading import Reading
from weebill.rules.rule_set import RuleSet
from weebill.rules.shell import suggest
from weebill.rules.shell.folders import WorkingFolders, track
from weebill.rules.shell.parser import TooComplex, parse
from weebill.rules.shell.syntax import STREAMS, CommandPart, Redirect, Script, Word, split_git
from weebill.workspace.context import Access, Context

_MAY_NEED_IT = re.compile(r"\b(push|gh|docker|podman|publish|unpublish|twine)\b")
_NEEDS = {
    "your credentials": re.compile(r"git push\b|gh (?!--version|--help|help\b)"),
    "the container service": re.compile(r"(docker|docker-compose|podman) (?!--version|--help)"),
    "your credentials, and undo cannot take it back": re.compile(
        r"(?!.*--dry-run)((npm|pnpm|yarn|bun|cargo|uv|poetry|pdm|hatch|flit) (un)?publish"
        r"|twine upload|gem push)\b"
    ),
}
# What no rule with a wildcard covers, and no rule is offered for.
_LASTING = re.compile(
    r"git push .*(?<!\S)(-\w*[fd]|--(for|del|mir|pru)|[+:]\S)|\S+ (un)?publish\b|twine upload|gem push"
    r"|gh (\S+ (delete\S*|archive|merge)\b|api .*(-X|--method)[ =]?\W?(?i:delete))"
    r"|(docker|podman)(?! (run|exec) )\S*( \S+){0,2} (rm|rmi|prune|push|down .*(-v|--volumes))\b"
)
_GH_OWN_SET_UP = re.compile(
    r"gh (auth|alias|config|extension|ssh-key|gpg-key|codespace)\b|gh .*(\benv\.|\$ENV)"
)
_GH_REPOSITORY = re.compile(r"gh api /?repos/[\w.{}-]+/[\w.{}-]+/")
_PUSH_OPTION = re.compile(
    r"-[uqvn]+|--(set-upstream|quiet|verbose|(follow-)?tags|no-verify|dry-run|progress)"
)
_GIT_RUNS_A_PROGRAM = re.compile(r"--(upl|rec(?!urs)|exe|conf|templ|strat)|-[a-zA-Z]*x|[\w+.-]+::")
_GIT_EVERYDAY = re.compile(
    r"git (add|commit|push|fetch|pull|merge|rebase|checkout|switch|branch|stash|tag)\b"
)


def need(command: str) -> str:
    """A sentence on why the command cannot work in the sandbox, if that is known beforehand."""
    try:
        parts = parse(command).parts if _MAY_NEED_IT.search(command) else []
    except TooComplex:
        return ""
    for part in parts:
        if what := _need(part):
            name = " ".join(part.deny_forms[-1].split()[: 1 if part.program in ("gh", "docker") else 2])
            return f"`{name}` needs {what}."
    return ""


def _need(part: CommandPart) -> str:
    return next((what for what, pattern in _NEEDS.items() if pattern.match(part.deny_forms[-1])), "")


class WayOut:
    """Judges one command that would run outside the sandbox."""

    def __init__(
        self, ctx: Context, rule_set: RuleSet, credentials: Credentials, writable: list[Path], command: str
    ) -> None:
        self.ctx = ctx
        self.rule_set = rule_set
        self.credentials = credentials
        self.writable = writable
        self.command = command.strip()
        self.paths = ctx.workspace.settings.paths
        self.rules = [rule for rule in map(language.parse, ctx.agent.policy.allow) if rule.specifier]

    def verdict(self, why: str, any_program: bool, insist: bool) -> Verdict:
        """Unless `any_program`, rules are offered only for git and for what is known to need the way out."""
        reason = f"Run this outside the sandbox? {why}"
        try:
            script = parse(self.command)
        except TooComplex:
            return Verdict("ask", reason, insist)
        folders = track(script, WorkingFolders([self.ctx.cwd], self.paths.home))
        if doubt := self._doubt(script, folders):
            return Verdict("ask", f"{reason} {doubt}", insist)
        reading = Reading(self.ctx, self.rule_set, script)
        acting = [
            (part, where)
            for part, where in zip(script.parts, folders, strict=False)
            if _need(part) or not (part.is_wrapper or reading.closed_paths(part, where) == [])
        ]
        covering = [self._rule_for(part, where) for part, where in acting]
        if covering and all(covering):
            cited = (self.rule_set.cite("allow", rule) for rule in dict.fromkeys(covering) if rule)
            return Verdict("allow", f"It runs outside the sandbox, by {', '.join(cited)}.")
        left = [pair for pair, rule in zip(acting, covering, strict=True) if not rule]
        if any(_LASTING.match(part.deny_forms[-1]) for part, _ in left) and "undo" not in why:
            reason += " Undo cannot take it back."
        along = [part for part, _ in left if not (any_program or _need(part))]
        if along:
            reason += f" The rest runs outside too, such as `{along[0].text[:60]}`."
        wanted = [self._suggestion(part, where) for part, where in left]
        if not all(wanted) or not all(_GIT_EVERYDAY.match(part.deny_forms[-1]) for part in along):
            return Verdict("ask", reason, insist)
        texts = [f"{language.UNSANDBOXED}({specifier})" for specifier in dict.fromkeys(wanted)]
        return Verdict("ask", reason, insist, grants=grants.offer(self.rule_set, texts))

    def _doubt(self, script: Script, folders: list[WorkingFolders]) -> str:
        """Why no rule can vouch for the command, if so."""
        if script.uncertainty:
            return f"It cannot be checked: {script.uncertainty}."
        for name in self.credentials.variables_in(self.command):
            return f"It names ${name}, which holds a credential."
        if not all(self._may_open(one, folders[one.parts_before]) for one in script.redirects):
            return "It redirects to a file outside the workspace, or a protected one."
        search_path = self.ctx.workspace.settings.env.get("PATH")
        for part, where in zip(script.parts, folders, strict=False):
            if part.program in ("git", "gh") and not self._in_protected_repository(part, where):
                return f"{part.program} would obey a config that the sandbox does not protect."
            program = shutil.which(part.program, path=search_path) if _need(part) else None
            if program and within(resolved(program), self.writable):
                return f"{program} is a file that sandboxed commands can change."
            for word in part.words[1:]:
                named = re.sub(r"^[^/~]*[=@]", "", word.text).replace("$HOME", "~")[:1000]
                if any(self._is_credential(path) for path in where.paths(Word(named, named)) or ()):
                    return f"It names {named}, which holds credentials."
        return ""

    def _is_credential(self, path: Path) -> bool:
        return self.credentials.covers(self.ctx.files.resolve(path))

    def _may_open(self, redirect: Redirect, where: WorkingFolders) -> bool:
        if redirect.target.text in STREAMS:
            return True
        paths = where.paths(redirect.target)
        access: Access = "write" if redirect.writes else "read"
        verdicts = (files.judge_path(self.ctx, self.rule_set, path, access) for path in paths or ())
        return paths is not None and all(verdict.decision == "allow" for verdict in verdicts)

    def _in_protected_repository(self, part: CommandPart, where: WorkingFolders) -> bool:
        """A command can make a repository of its own in the workspace, with any config."""
        folder = split_git(part.words[1:])[0] if part.program == "git" else None
        tops = {project_root(Path(root), self.paths.home) for root in self.ctx.agent.policy.roots}
        starts = where.paths(folder or Word(".", "."))
        for start in map(self.ctx.files.resolve, starts or ()):
            for above in (start, *start.parents):
                if above in tops:
                    break
                if any(os.path.lexists(above / name) for name in (".git", "HEAD")):
                    return False
        return starts is not None and part.arguments.count("-C") < 2

    def _rule_for(self, part: CommandPart, where: WorkingFolders) -> language.Rule | None:
        """`Bash(gh pr view *)` counts too, since it names what has no other way to run."""
        form = _form(part)
        for rule in self.rules:
            named = rule.tool == "bash" and _need(part) and _names_a_need(rule.specifier)
            if not (named or rule.has_name(language.UNSANDBOXED)):
                continue
            if language.matches_command(rule.specifier, form) and (rule.exact or _is_ordinary(part, where)):
                return None if rule.exact and _has_unseen_input(part) else rule
        return None

    def _suggestion(self, part: CommandPart, where: WorkingFolders) -> str:
        """What the rule for this part has between its brackets. Empty if none should be offered."""
        form = _form(part)
        if _LASTING.match(part.deny_forms[-1]):
            return ""
        if not _is_ordinary(part, where):
            return "" if _has_unseen_input(part) else form.replace("*", "\\*")
        if known := _GH_REPOSITORY.match(form):
            return f"{known[0]}*"
        if known := _GIT_EVERYDAY.match(form):
            return f"{known[0]} *"
        rule = suggest.narrow_rule(part)
        specifier = language.parse(rule).specifier if rule else ""
        return specifier if language.matches_command(specifier, form) else ""


def _names_a_need(specifier: str) -> bool:
    return any(pattern.match(specifier.replace(":*", " *")) for pattern in _NEEDS.values())


def _form(part: CommandPart) -> str:
    """What a rule is tried on. `git -C FOLDER` counts as `git`, as its folder is checked by itself."""
    if part.program == "git" and part.arguments[:1] == ["-C"]:
        return CommandPart([part.words[0], *part.words[3:]], part.variables).text
    if part.text.startswith("gh api ") and len(part.words) > 2:  # Its path is often in quotes.
        return " ".join(["gh api", part.words[2].text, *(word.plain for word in part.words[3:])])
    return part.text


def _has_unseen_input(part: CommandPart) -> bool:
    from_a_pipe = part.started_by and part.started_by.program in ("xargs", "find", "parallel")
    return bool(from_a_pipe) or any(word.dynamic for word in part.words) or suggest.runs_stdin(part)


def _is_ordinary(part: CommandPart, where: WorkingFolders) -> bool:
    """Whether a wildcard may stand for its arguments: they destroy nothing and name no program to run."""
    form = part.deny_forms[-1]
    if _LASTING.match(form) or _GH_OWN_SET_UP.match(form):
        return False
    if part.program == "gh":
        return not (form.startswith("gh api") and ".." in "".join(part.arguments[1:2]).split("/"))
    if part.program != "git":
        return True
    name, *words = split_git(part.words[1:])[1] or [Word("", "")]
    if (
        name.text == "commit"
    ):  # Its message is often a substitution, and it has no option that runs a program.
        return True
    if _has_unseen_input(part) or any(_GIT_RUNS_A_PROGRAM.match(word.text) for word in words):
        return False
    if name.text not in ("push", "fetch", "pull"):
        return True
    if name.text == "push" and not all(_PUSH_OPTION.fullmatch(w.text) for w in words if w.text[:1] == "-"):
        return False
    # The remote must be one by name. A URL could be anyone's, and a folder brings its own hooks.
    remote = next((word for word in words if not word.text.startswith("-")), None)
    if remote is None:
        return True
    return not re.search("[/:]", remote.text) and not any(map(os.path.lexists, where.paths(remote) or ()))
