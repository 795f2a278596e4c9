"""Commands that the user has chosen to run outside the sandbox."""

from weebill.core.effects import RunsCommand
from weebill.rules import language
from weebill.rules.shell.parser import TooComplex, parse
from weebill.workspace.context import Context


def specifier(pattern: str) -> str:
    """The pattern as in a Bash rule. One word is exact, and several are a prefix."""
    words = pattern.split()
    return " ".join([*words, "*"] if len(words) > 1 and "*" not in pattern else words)


def covers(patterns: list[str], ctx: Context) -> bool:
    """A call's commands all run in one place, so one that is excluded must not take others along."""
    return bool(patterns) and all(_covers_command(patterns, command) for command in commands_of(ctx))


def commands_of(ctx: Context) -> list[str]:
    return [effect.command for effect in ctx.effects if isinstance(effect, RunsCommand)]


def _covers_command(patterns: list[str], command: str) -> bool:
    """Whether every part of the command is excluded, so that nothing else gets out along with it."""
    try:
        script = parse(command)
    except TooComplex:
        return False
    if script.uncertainty or any(redirect.target.text != "/dev/null" for redirect in script.redirects):
        return False
    specifiers = [specifier(pattern) for pattern in patterns]
    return bool(script.parts) and all(
        part.is_wrapper
        or any(language.matches_command(one, form) for one in specifiers for form in part.allow_forms)
        for part in script.parts
    )
