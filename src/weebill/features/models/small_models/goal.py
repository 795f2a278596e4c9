"""A test that a turn is to make pass. Weebill runs it for a small model, which would not think to."""

import re
from pathlib import PurePath

from weebill.core.agent import Agent
from weebill.core.events import CheckState
from weebill.core.messages import ToolCall, ToolResult
from weebill.features.models.small_models import intent
from weebill.host import Host, running_tests
from weebill.tools import names
from weebill.workspace import watched

MAX_TRIES = 5  # Without progress.
MAX_LOOKS = 30  # Other steps, without progress. The model may not answer, so nothing else would end them.
_QUOTED = re.compile(
    r"((?:\bnot|n['’]t|never|avoid|skip|instead of) (?:use |using )?)?`([^`\n]{1,300})`", re.IGNORECASE
)
_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|spec)/|(^|/)test_[^/]*$|[_.](test|spec)\.\w+$"
    r"|(^|/)(conftest|(run[_-]?)?tests?)\.(py|sh|[cm]?js|ts|rb)$"
)
_NOTHING_RAN = re.compile(
    r"^Exit code 127$|^=* ?no tests ran\b|: No module named (pytest|nose2)$", re.MULTILINE
)
_FAILED_TESTS = re.compile(r"\b[1-9]\d* (failed|failing)\b|^FAIL", re.MULTILINE)
_COUNT = re.compile(r"\b(\d+) (?:failed|failing|errors?)\b|\b(?:failures=|errors=|fail )(\d+)")


def named_test(request: str) -> str:
    """The test command that a request names in backticks."""
    quoted: list[str] = [text for negation, text in _QUOTED.findall(request) if not negation]
    for text in quoted[:20]:
        is_file_name = " " not in text and "." in text and not text.startswith("./")
        if not is_file_name and running_tests.runs_tests(text) and running_tests.only_tests(text, ""):
            return text
    return ""


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(PurePath(path).as_posix()))


class Goal:
    """Follows the runs of one command through a turn. With no command, it never fails."""

    def __init__(self) -> None:
        self.command = ""
        self.is_check = False  # Of `--until`, which runs it when the model stops and says when to give up.
        self.has_failed = False  # At some time in this turn.
        self.is_failing = False  # On the files as they are.
        self.has_progressed = False  # The last run passed, or fewer tests failed than in the one before.
        self.tries = 0  # Steps that could have fixed it, since the last progress.
        self.looks = 0  # Other steps while it failed, since then.
        self._failures = [0]  # How many tests failed in each run, where its output says.
        self._rounds = 0  # Of the check.

    async def find(self, host: Host, agent: Agent, request: str) -> bool:
        """Settle the command. Returns whether to run it before the model is asked."""
        check = None if agent.parent else host.status.check()
        command = check.command if check else named_test(request)
        if not command or agent.policy.read_only:
            return False
        is_wanted = intent.asks_for_fix(request) and not intent.forbids_running(request)
        can_run = is_wanted and await running_tests.may_run(host, agent, command)
        self.command = command if check or can_run else ""
        self.is_check, self._rounds = bool(check), check.rounds if check else 0
        return can_run

    @property
    def is_exhausted(self) -> bool:
        return self.is_failing and (self.tries >= MAX_TRIES or self.looks >= MAX_LOOKS)

    def note_result(self, call: ToolCall, result: ToolResult) -> None:
        is_run = result.name == names.BASH and call.arguments == {"command": self.command}
        # No change to the code helps a test that cannot start. A refusal the model has to answer.
        cannot_start = is_run and not self.has_failed and _NOTHING_RAN.search(result.text[-600:])
        if result.status == "denied" or (cannot_start and result.status != "ok"):
            self.command, self.has_failed, self.is_failing = "", False, False
        elif is_run:
            self._ran(self._is_failure(result), result.text)
        elif result.name in (names.BASH, names.WRITE, names.EDIT) and result.status == "ok":
            self.is_failing = False
        elif self.is_failing:
            self.looks += 1

    def note_check(self, check: CheckState | None) -> None:
        """Each round of `--until` gives the model its tries anew."""
        if self.is_check and check and check.rounds > self._rounds:
            self.command, self._rounds, self.tries, self.looks = check.command, check.rounds, 0, 0
            self._ran(check.status != "passed", check.output)

    def _is_failure(self, result: ToolResult) -> bool:
        """The output of a pass can speak of failures too, as a test that is named "handles 404 errors"."""
        is_pass = (
            result.status == "ok"
            and running_tests.runs_tests(self.command)
            and not running_tests.hides_exit_code(self.command)
            and running_tests.SUCCESS.search(result.text)
            and not _FAILED_TESTS.search(result.text[-600:])
        )
        return watched.has_failed(result) and not is_pass

    def _ran(self, failed: bool, output: str) -> None:
        failures = sum(int(first or second) for first, second in _COUNT.findall(output[-600:]))
        self.has_progressed = not failed or 0 < failures < self._failures[-1]
        # To break a test and mend it again could go on for ever.
        if not failed or (self.has_progressed and failures not in self._failures):
            self.tries, self.looks = 0, 0
        self._failures.append(failures)
        self.is_failing = failed
        self.has_failed = self.has_failed or failed
