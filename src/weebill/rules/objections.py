"""What the deny and ask rules for paths say of a shell command."""

import os
from collections.abc import Iterator
from pathlib import Path

from weebill.core.verdict import Verdict
from weebill.rules import files
from weebill.rules.paths import path_patterns
from weebill.rules.rule_set import RuleSet
from weebill.rules.shell import expansion, git_content, guesses, read_only, writes
from weebill.rules.shell.folders import WorkingFolders
from weebill.rules.shell.syntax import CommandPart, Script, split_git
from weebill.workspace.context import Access, Context


def to_files(
    ctx: Context, rule_set: RuleSet, script: Script, folders: list[WorkingFolders]
) -> Iterator[Verdict]:
    """`folders` are those before each part."""
    folders = [WorkingFolders(cwd.possible, cwd.home, guesses=True) for cwd in folders]
    for path, access in dict.fromkeys(_named(script, folders)):
        if verdict := files.objection(ctx, rule_set, path, access):
            yield verdict
    after_changes = False
    for part, cwd in zip(script.parts, folders, strict=False):
        if part.program != "git":
            continue
        for variant in expansion.variants(part, script, cwd):
            if verdict := _to_git(ctx, rule_set, variant, cwd, after_changes):
                yield verdict
                break
        after_changes = after_changes or read_only.reads(part) is None


def _named(script: Script, folders: list[WorkingFolders]) -> Iterator[tuple[Path, Access]]:
    variants = (
        (variant, cwd)
        for written, cwd in zip(script.parts, folders, strict=False)
        for variant in guesses.parts(written, script, cwd)
    )
    for part, cwd in variants:
        if part.is_wrapper:
            continue
        for path in writes.written(guesses.with_piped_names(part), cwd):
            yield path, "write"
        if part.program in read_only.NAMES_ONLY:
            continue
        operands = [word for word in part.words[1:] if not word.text.startswith(("-", ":!", ":^", ":("))]
        if part.program in ("grep", "rg") and part.words[1:2] == operands[:1]:
            operands = operands[1:]  # The pattern.
        for word in operands:
            for path in filter(os.path.lexists, cwd.paths(word) or ()):
                yield path, "read"
    for redirect in script.redirects:
        cwd = folders[redirect.parts_before]
        for guess in guesses.parts(CommandPart([redirect.target], values=redirect.values), script, cwd):
            for path in (path for word in guess.words for path in cwd.paths(word) or ()):
                yield path, "write" if redirect.writes else "read"


def _to_git(
    ctx: Context, rule_set: RuleSet, part: CommandPart, cwd: WorkingFolders, after_changes: bool
) -> Verdict | None:
    """A diff shows files that the command does not name."""
    folder, words = split_git(part.words[1:])
    policy = ctx.agent.policy
    closed = list(path_patterns(ctx, policy.deny + policy.ask, ("read",), True))
    if not closed or not git_content.shows_content(words):
        return None
    env = ctx.workspace.settings.child_env()
    for start in (cwd.paths(folder) or []) if folder else cwd.possible:
        try:
            shown = git_content.shown_files(words, ctx.files.resolve(start), env, after_changes)
        except git_content.Unknown:
            reason = "Git did not say in time which files this shows, and some are closed. Name the paths."
            return Verdict("ask", reason, insist=any(rule.text in policy.deny for rule, _ in closed))
        for rule, pattern in closed:
            if path := next(filter(pattern.matches, map(os.path.normpath, shown)), None):
                denied = rule.text in policy.deny
                name = Path(os.path.relpath(path, start)).as_posix()
                reason = (
                    f"It may show {name}, which is under {rule_set.cite('deny' if denied else 'ask', rule)}. "
                    f"To leave that out, end the git command with: -- ':!{name}'"
                )
                return Verdict("ask", reason, insist=denied)
    return None
