"""The interface for pipes, dumb terminals and subcommands: lines in, lines out."""

import asyncio
import sys

import msgspec

from weebill.core import events
from weebill.core.events import Answer, Question
from weebill.core.session import encode
from weebill.core.views import Table, View
from weebill.formats.printable import printable, visible
from weebill.formats.width import shortened
from weebill.frontends.common import question_title
from weebill.frontends.stderr import print_line, report_event
from weebill.host import Host, Invocation
from weebill.host.commands import EXIT_WORDS, as_text
from weebill.system import stdin


class _LineReader:
    """Standard input, a line at a time. A read that is cancelled loses nothing."""

    def __init__(self) -> None:
        self._buffer = b""
        self._reading: asyncio.Task[bytes] | None = None

    async def next(self, prompt: str) -> str | None:
        if _stdin_is_terminal():
            print(prompt, end="", file=sys.stderr, flush=True)
        while b"\n" not in self._buffer:
            self._reading = self._reading or asyncio.create_task(stdin.chunk())
            data = await asyncio.shield(self._reading)
            self._reading = None
            if not data and not self._buffer:
                return None
            self._buffer += data or b"\n"
        line, _, self._buffer = self._buffer.partition(b"\n")
        return line.decode("utf-8-sig", errors="replace").strip()


def _stdin_is_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def _show(views: list[View]) -> None:
    on_screen = sys.stdout.isatty()
    text = "\n".join(map(as_text, map(_fitted, views) if on_screen else views))
    print(printable(text) if on_screen else text, end="" if text.endswith("\n") else "\n", flush=True)


def _fitted(view: View) -> View:
    """A table with its long cells shortened to the terminal's width. A pipe gets them whole."""
    if not (isinstance(view, Table) and view.shorten):
        return view
    import shutil

    columns, *rows = shortened([view.columns, *view.rows], view.shorten, shutil.get_terminal_size().columns)
    return Table(columns, rows, view.title)


async def _ask(question: Question, lines: _LineReader) -> Answer | None:
    title = question_title(question)
    print_line(visible("\n".join(filter(None, [title, *map(as_text, question.views), question.reason]))))
    by_key = question.kind == "approval"
    options = {o.key if by_key else str(number): o for number, o in enumerate(question.options, 1)}
    for key, option in options.items():
        print_line(visible(f"  {key}  {option.label}  {option.detail}".rstrip()))
    while line := await lines.next("? "):
        key, _, words = line.partition(" ")
        key = {"yes": "y", "no": "n"}.get(key.lower(), key.lower())
        # "a better way" and "3 workers please" are sentences, and choose nothing.
        if key in options and (not words.strip() or key in ("y", "n")):
            return Answer(options[key].key, words)
        if question.text is not None and not by_key:
            return Answer(text=line)
        print_line(f"Type one of: {', '.join(options)}")
    return None


def _answer_questions(host: Host, lines: _LineReader) -> None:
    """Put questions to the keyboard, one at a time, if there is one."""
    one_at_a_time = asyncio.Lock()

    async def answer(question: Question) -> None:
        async with one_at_a_time:
            if question.id in host.bus.pending:
                host.bus.answer(question.id, await _ask(question, lines))

    def on_event(event: events.Event) -> None:
        if isinstance(event, events.Asked):
            host.background(answer(event.question))

    host.bus.attended = _stdin_is_terminal()
    host.bus.subscribe(on_event)


async def confirm_trust(host: Host) -> bool:
    """Show what the workspace asks for, and ask whether to trust it."""
    if not host.trust.pending_in_workspace:
        print_line("You allowed this in another tool. One yes lets Weebill do the same.")
    else:
        print_line(
            f"The files in {host.paths.workspace} ask for this. Say yes only if you trust their authors."
        )
    for claim in host.trust.pending:
        print_line(visible(f"  {claim.source}: {claim.summary}"))
    answer = await _LineReader().next("Trust all of it? [y/N] ") or ""
    return answer.lower() in ("y", "yes")


async def run(host: Host, startup_commands: list[str], prompt: str) -> int:
    """Run the start-up commands, then the prompt; without one, each line of input."""
    lines, streamed = _LineReader(), False

    def on_event(event: events.Event) -> None:
        nonlocal streamed
        if isinstance(event, events.TextDelta) and event.agent == events.MAIN:
            print(printable(event.text), end="", flush=True)
            streamed = True
        elif streamed and isinstance(event, events.MessageAdded | events.Retrying | events.TurnEnded):
            print(flush=True)
            streamed = False
        elif isinstance(event, events.Shown):
            _show(event.views)
        report_event(event, tools=True)

    host.bus.subscribe(on_event)
    _answer_questions(host, lines)
    await host.runner.start(prompt)
    for command in startup_commands:
        await host.runner.submit(command)
    if prompt:
        return (await host.runner.submit_and_wait(prompt)).exit_code
    code = 0
    while (line := await lines.next("> ")) is not None and line.lower() not in EXIT_WORDS:
        if line:
            code = (await host.runner.submit_and_wait(line)).exit_code
    return 0 if _stdin_is_terminal() else code


async def run_subcommand(host: Host, name: str, invocation: Invocation) -> int:
    shown: list[View] = []

    def on_event(event: events.Event) -> None:
        if isinstance(event, events.Shown):
            shown.extend(event.views)
        report_event(event, tools=False)

    host.bus.subscribe(on_event)
    _answer_questions(host, _LineReader())
    host.runner.flush_notices()
    result = await host.runner.invoke(name, invocation)
    if invocation.as_json:
        data = result.data
        if data is None:
            data = {"error": result.error} if result.error else {"message": result.text}
        sys.stdout.buffer.write(msgspec.json.format(encode(data)) + b"\n")
        sys.stdout.flush()
    elif isinstance(result.data, bytes) and not sys.stdout.isatty():  # A file's content, byte for byte.
        sys.stdout.buffer.write(result.data)
        sys.stdout.flush()
    elif shown:
        _show(shown)
    return result.exit_code
