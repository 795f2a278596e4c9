"""The verdict on reading or writing one path."""

from collections.abc import Iterable
from pathlib import Path

from weebill.core.effects import ReadsPath, WritesPath
from weebill.core.verdict import Verdict
from weebill.rules import grants, language
from weebill.rules.paths import allowing_rule, path_specifier, restricting_rule
from weebill.rules.protected import ProtectedPaths
from weebill.rules.rule_set import RuleSet
from weebill.workspace.context import Access, Context

_READABLE_DATA = ("sessions", "output", "plans")  # The model is told of files in these data folders.


def refusal(ctx: Context, rule_set: RuleSet, path: Path, access: Access) -> str | None:
    """Why `ctx.files` must not touch this absolute path, if a rule says so."""
    policy = ctx.agent.policy
    if rule := restricting_rule(ctx, policy.deny, path, access):
        return f"{ctx.files.shown(path)} is closed by {rule_set.cite('deny', rule)}."
    # A search cannot ask about each file that it comes upon, so it skips those that a rule asks about.
    if ctx.running and access == "read" and not policy.auto_approve:
        paths = (effect.path for effect in ctx.effects if isinstance(effect, ReadsPath | WritesPath))
        approved = (form(path) for path in paths for form in (ctx.files.named, ctx.files.resolve))
        if rule := _unanswered(ctx, path, access, approved):
            cited = rule_set.cite("ask", rule)
            return f"{ctx.files.shown(path)} needs approval by {cited}. Give it as the path."
    return None


def _unanswered(ctx: Context, path: Path, access: Access, approved: Iterable[Path]) -> language.Rule | None:
    """An ask rule for the path, unless it was answered when the call was allowed the `approved` paths."""
    texts = [text for text in ctx.agent.policy.ask if restricting_rule(ctx, [text], path, access)]
    for earlier in approved if texts else ():
        texts = [text for text in texts if not restricting_rule(ctx, [text], earlier, access)]
    return language.parse(texts[0]) if texts else None


def objection(ctx: Context, rule_set: RuleSet, named: Path, access: Access) -> Verdict | None:
    """What the deny and ask rules say of a path, and of where it leads."""
    return _objection(ctx, rule_set, named, ctx.files.resolve(named), access)


def _objection(
    ctx: Context, rule_set: RuleSet, named: Path, resolved: Path, access: Access
) -> Verdict | None:
    paths = dict.fromkeys((named, resolved))
    for path in paths:
        if reason := ctx.files.refusal(path, access):
            return Verdict("deny", reason)
    for path in paths:
        if rule := _unanswered(ctx, path, access, ctx.files.declared_above(resolved, access)):
            return rule_set.objection("ask", rule)
    return None


def judge_path(
    ctx: Context,
    rule_set: RuleSet,
    named: Path,
    access: Access,
    allowed: language.Rule | None = None,
    protected: ProtectedPaths | None = None,
) -> Verdict:
    """`allowed` is a rule for the whole tool, which reaches no further than the workspace.

    Who judges many paths at once can pass the same `protected` for all.
    """
    path, policy = ctx.files.resolve(named), ctx.agent.policy
    if verdict := _objection(ctx, rule_set, named, path, access):
        return verdict
    allowing, protected = allowing_rule(ctx, path, access), protected or protected_paths(ctx)
    is_protected = access == "write" and (protected.cover(path) or protected.cover(named))
    # A rule for all of the workspace does not count. It must name the protected place.
    if is_protected and not (allowing and protected.cover(allowing[1].real)):
        reason = f"{ctx.files.shown(path)} is protected: it configures the agent or git."
        return Verdict("ask", reason, grants=grants.offer(rule_set, [_rule_for(ctx, "Edit", path)]))
    if allowing:
        return rule_set.permission(allowing[0])
    if ctx.files.declared_above(path, access):
        return Verdict("allow", "The call was allowed the folder.")
    if access == "write" and path in ctx.sandbox_writable:
        return Verdict("allow", "The sandbox is in auto-allow, and lets commands write there.")
    inside = any(map(path.is_relative_to, policy.roots))
    if not inside and ctx.temp and ctx.temp.holds(path):
        return Verdict("allow", "It is among the sandbox's temporary files.")
    if access == "read" and (inside or _own_output(ctx, path)):
        return Verdict("allow", "Reading there needs no approval.")
    if not inside:
        wanted = rule_outside(ctx, path, access)
        return Verdict(
            "ask",
            f"{ctx.files.shown(path)} is outside the workspace.",
            grants=grants.offer(rule_set, [wanted] if wanted else []),
        )
    if allowed:
        return rule_set.permission(allowed)
    if policy.mode in ("accept-edits", "auto"):
        return Verdict("allow", f"The mode is {policy.mode}.")
    return Verdict(
        None,
        f"It changes {ctx.files.shown(path)}.",
        grants=grants.offer(rule_set, ["Edit"], "edits in the workspace"),
    )


def protected_paths(ctx: Context) -> ProtectedPaths:
    return ProtectedPaths(ctx.workspace.settings, ctx.agent.policy.roots, ctx.root)


def _own_output(ctx: Context, path: Path) -> bool:
    data = ctx.files.resolve(ctx.workspace.settings.paths.data)
    return any(path.is_relative_to(data / name) for name in _READABLE_DATA)


def _rule_for(ctx: Context, tool: str, path: Path) -> str:
    specifier = path_specifier(path)
    if path.is_relative_to(ctx.root):
        specifier = "." + specifier.removeprefix(path_specifier(ctx.root))
    return f"{tool}({specifier})"


def rule_outside(ctx: Context, path: Path, access: Access, is_folder: bool = False) -> str | None:
    """For reading, the file's folder, unless that would open a home or a folder at the top of the disk."""
    if access == "write":
        return _rule_for(ctx, "Edit", path)
    home = ctx.files.resolve(ctx.workspace.settings.paths.home)
    folder = path if is_folder or path.is_dir() else path.parent
    is_home = home.is_relative_to(folder) or folder.parent.as_posix() in ("/home", "/Users")
    if len(folder.parts) > 2 and not is_home:
        return f"Read({path_specifier(folder)}/**)"
    return None if path == folder else _rule_for(ctx, "Read", path)
