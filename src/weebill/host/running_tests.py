"""Whether a shell command runs tests, whether it could edit files too, and whether it may run."""

import re
from functools import lru_cache, partial

from weebill.core import gate
from weebill.core.agent import Agent
from weebill.core.messages import ToolCall
from weebill.host import Host
from weebill.rules.judge import judge_call
from weebill.rules.shell.parser import parse
from weebill.rules.shell.syntax import CommandPart
from weebill.tools import names
from weebill.workspace.context import context_for

_RUNNER = re.compile(
    r"((uv|poetry|pdm|hatch|pipenv) run |(pnpm|bundle) exec |npx |bunx |coverage run -m "
    r"|python[\d.]* (-\w )*-m )*"
    r"(pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|node --test|cargo nextest"
    r"|tape?|ava|bats|prove|nose2|doctest|playwright test|(python[\d.]* )?(manage|setup)\.py test"
    r"|(npm|pnpm|yarn|bun|deno|cargo|go|make|just|mvnw?|gradlew?|dotnet|mix|swift|rake|composer|zig build)"
    r"( -\S+)*( run)? (test|check)[\w:-]*"
    r"|((python[\d.]*|node|(ba)?sh|ruby) (-\w )*)(\S*[/_.-])?(run)?tests?([/_.-]\S*)?"
    r"|(run[_-]?)?tests?\.\w+)( |$)"
)
_REWRITES = re.compile(r" -u\b|update|fix|patch|edit|write|accept|regen|bless", re.IGNORECASE)
_ONLY_LOOKS = re.compile(r" --(version|help|collect-only|co|list\w*|no-run)\b")
SUCCESS = re.compile(r"\b\d+ (passed|passing)\b|^(OK|ok|PASS)\b|^(#|ℹ) fail 0", re.MULTILINE)
_PLAIN = ("sleep", "echo", "printf", "touch", "cat", "true", "test", "[")
_HELPERS = ("cd", "tail", "head", "grep", "cat", "echo", "true", "source", ".", "sleep")


def _is_runner(part: CommandPart) -> bool:
    is_script = bool(part.words) and part.words[0].text.endswith("/test")
    return is_script or bool(_RUNNER.match(" ".join([part.program, *part.arguments])))


@lru_cache(maxsize=256)
def only_tests(command: str, check: str) -> bool:
    """Whether it runs tests or the check, and says nothing that would write a file."""
    if command.split() == check.split():
        return True
    script = parse(command)
    writes = any(r.writes and not r.target.text.startswith("/dev/") for r in script.redirects)
    parts = [part for part in script.parts if not part.is_wrapper and part.program not in _HELPERS]
    return bool(parts) and all(map(_is_runner, parts)) and not (writes or _REWRITES.search(command))


@lru_cache(maxsize=256)
def runs_tests(command: str) -> bool:
    return any(map(_is_runner, parse(command).parts)) and not _ONLY_LOOKS.search(command)


@lru_cache(maxsize=256)
def names_all_it_writes(command: str) -> bool:
    """Whether it is as plain as `sleep 5; echo done > log`."""
    script = parse(command)
    words = [*(word for part in script.parts for word in part.words), *(r.target for r in script.redirects)]
    is_literal = not script.uncertainty and not any(
        word.dynamic or word.glob or "{" in word.raw for word in words
    )
    return bool(script.parts) and is_literal and all(part.program in _PLAIN for part in script.parts)


def hides_exit_code(command: str) -> bool:
    """Whether something after the tests decides the exit code, as in `pytest | tail`."""
    last = [part for part in parse(command).parts if _is_runner(part)][-1]
    rest = command.rpartition(last.words[0].raw)[2].strip()
    return bool(re.search(r"[|;\n]|(?<![&>])&$", rest.rstrip(";")))


async def may_run(host: Host, agent: Agent, command: str) -> bool:
    """Whether a call of it would be allowed, or a person is there to approve it."""
    if agent.policy.read_only or not agent.policy.permits(names.BASH) or names.BASH not in agent.tools:
        return False
    ctx = context_for(agent, ToolCall("", names.BASH, {"command": command}))
    ctx.bind()
    decision = (await gate.judge(ctx, [partial(judge_call, host.rules)])).decision
    # A program that answers questions was not written for this one.
    return decision == "allow" or (decision == "ask" and host.bus.attended and not host.interface.batch)
