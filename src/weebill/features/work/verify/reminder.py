"""Without `--until`: whether anything ran after the last change to code, and how that ended."""

from weebill.core.effects import RunsCommand
from weebill.core.events import Result
from weebill.core.hooks import Proceed
from weebill.core.messages import Message, ToolResult, note
from weebill.core.tool import Arguments
from weebill.host import Host, running_tests
from weebill.system.file_status import stamp
from weebill.workspace import project, watched
from weebill.workspace.context import Context, context_for


class Reminder:
    """Follows the calls of one turn, those of sub-agents too."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._changed = False
        self._last_test = ""  # A sentence on the newest test run.
        self._tested = False  # Whether that came after the last change.
        self._last_run = ""  # A sentence on the newest other command since the last change.
        self._before_reminder: Message | None = None  # The answer that would have ended the turn.
        self._reminder: Message | None = None

    async def follow(self, ctx: Context, proceed: Proceed) -> ToolResult:
        commands = [effect.command for effect in ctx.effects if isinstance(effect, RunsCommand)]
        files = [file for file in watched.named_files(ctx) if file.suffix in project.LANGUAGES]
        before = list(map(stamp, files))
        result = await proceed()
        written = (change.path for change in ctx.changes if change.path.is_relative_to(ctx.root))
        edits = any(path.suffix in project.LANGUAGES for path in written)
        if edits or before != list(map(stamp, files)):
            self._changed, self._tested, self._last_run, self._before_reminder = True, False, "", None
            edits = True
        for command in commands:
            if running_tests.runs_tests(command):
                self._last_test, self._tested = _sentence(command, ctx.arguments, result), True
            elif not edits:
                self._last_run = _sentence(command, ctx.arguments, result)
        return result

    async def remind(self, reply: Message) -> None:
        agent = self._host.agent
        checked = "check" in agent.session.told  # `check_command` runs after each edit.
        if not self._changed or self._tested or self._last_run or checked or self._reminder or agent.inbox:
            return
        command = project.test_command(context_for(agent).root)
        if (
            command
            and reply.stop_reason != "refusal"
            and await running_tests.may_run(self._host, agent, command)
        ):
            text = (
                f"You changed code and have run nothing since. Run the tests that matter (`{command}`), "
                "unless the user said not to. Then give your whole answer again, as it was asked for."
            )
            self._reminder, self._before_reminder = Message("user", [note("reminder", text)]), reply
            agent.inbox.append(self._reminder)

    def end_turn(self, result: Result) -> None:
        if self._reminder and self._reminder in self._host.agent.inbox:
            self._host.agent.inbox.remove(self._reminder)
        if self._before_reminder and result.outcome in ("error", "max_turns", "max_cost"):
            # The work was finished, and only the reminder took the turn past a limit.
            result.outcome, result.error, result.exit_code = "done", "", 0
            result.text, result.stop_reason = self._before_reminder.answer, self._before_reminder.stop_reason
        if not self._changed or result.outcome == "interrupted":
            return
        if self._tested:
            line = f"Last check: {self._last_test}."
        elif self._last_run:
            line = f"No known test command ran after the last change. Last command: {self._last_run}."
        elif self._last_test:
            line = f"Tests were not run after the last change. Before it, {self._last_test}."
        else:
            line = "Tests were not run."
        self._host.notice(line, "warning" if line.endswith(" failed.") else "info")


def _sentence(command: str, arguments: Arguments, result: ToolResult) -> str:
    shown = " ".join(command.split())
    shown = shown if len(shown) <= 80 else f"{shown[:77]}..."
    if watched.has_failed(result):
        return f"`{shown}` failed"
    if "background" in result.summary or arguments.get("background") or arguments.get("tty"):
        return f"`{shown}` went on in the background"
    if not running_tests.runs_tests(command):
        return f"`{shown}` exited with 0"
    if running_tests.hides_exit_code(command) and not running_tests.SUCCESS.search(result.text):
        return f"`{shown}` ran, but hid its exit code"
    return f"`{shown}` passed"
