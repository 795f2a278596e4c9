"""A test that a turn is to make pass. Weebill runs it for a small model, which would not think to."""

import re
from pathlib import PurePath

from weebill.core.agent import Agent
from weebill.core.messages import Message, Text
from weebill.features.models.small_models import intent
from weebill.host import Host, running_tests
from weebill.tools import names
from weebill.workspace import watched

MAX_TRIES = 5  # Without progress.
_QUOTED = re.compile(r"`([^`\n]{1,300})`")
_TEST_FILE = re.compile(r"(^|/)(tests?|__tests__|spec)/|(^|/)test_[^/]*$|[_.](test|spec)\.\w+$")
_COUNT = re.compile(r"\b(\d+) (?:failed|failing|errors?)\b|\b(?:failures=|errors=|fail )(\d+)")


def named_test(request: str) -> str:
    """The test command that a request names in backticks."""
    quoted: list[str] = _QUOTED.findall(request)
    for text in quoted[:20]:
        is_file_name = " " not in text and "." in text and not text.startswith("./")
        if not is_file_name and running_tests.runs_tests(text) and running_tests.only_tests(text, ""):
            return text
    return ""


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(PurePath(path).as_posix()))


class Goal:
    """Follows the runs of one command through a turn. With no command, it never fails."""

    def __init__(self, command: str = "", can_run: bool = False, is_check: bool = False) -> None:
        self.command = command
        self.must_run_first = can_run
        self.is_check = is_check  # Of `--until`, which runs it when the model stops and says when to give up.
        self.has_failed = False  # At some time in this turn.
        self.is_failing = False  # On the files as they are.
        self.has_progressed = False  # The last run passed, or fewer tests failed than in the one before.
        self.failures = 0  # How many tests failed in the last run, where its output says.
        self.tries = 0  # Steps that could have fixed it, since the last progress.

    @classmethod
    async def of(cls, host: Host, agent: Agent, request: str) -> "Goal":
        check = None if agent.parent else host.status.check()
        command = check.command if check else named_test(request)
        if not command or agent.policy.read_only:
            return cls()
        is_wanted = intent.asks_for_fix(request) and not intent.forbids_running(request)
        can_run = is_wanted and await running_tests.may_run(host, agent, command)
        return cls(command if check or can_run else "", can_run, bool(check))

    @property
    def is_exhausted(self) -> bool:
        return self.is_failing and self.tries >= MAX_TRIES

    def observe(self, messages: list[Message]) -> None:
        """Take in what has happened since the model's last reply."""
        start = max((at for at, message in enumerate(messages) if message.role == "assistant"), default=0)
        calls = {call.id: call for call in messages[start].calls}
        for message in messages[start + 1 :]:
            for result in (result for result in message.results if result.call_id in calls):
                is_run = result.name == names.BASH and calls[result.call_id].arguments == {
                    "command": self.command
                }
                if result.status == "denied":  # The model has to answer that, and must not insist.
                    self.command, self.has_failed, self.is_failing = "", False, False
                elif is_run:
                    self._ran(watched.has_failed(result), result.text)
                elif result.name in (names.BASH, names.WRITE, names.EDIT) and result.status == "ok":
                    self.is_failing = False
            for block in message.content:
                if self.is_check and isinstance(block, Text) and block.topic == "check":
                    self.tries = 0
                    self._ran(True, block.text)

    def _ran(self, failed: bool, output: str) -> None:
        failures = sum(int(first or second) for first, second in _COUNT.findall(output[-600:]))
        self.has_progressed = not failed or 0 < failures < self.failures
        if self.has_progressed:
            self.tries = 0
        self.is_failing, self.failures = failed, failures
        self.has_failed = self.has_failed or failed
