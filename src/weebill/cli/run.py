"""From arguments to the right interface, and from its end to an exit code."""

import asyncio
import importlib
import os
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from weebill import app
from weebill.cli import claude_flags, conversation, importing, mistakes
from weebill.cli.arguments import (
    COMPLETION_HELP,
    COMPLETION_WORD,
    PROMPT_WORDS,
    SERVERS,
    CommandLine,
    listed_subcommands,
    parser,
    subcommands,
)
from weebill.core.errors import ConfigError, explain
from weebill.formats.printable import printable
from weebill.host import Invocation, Subcommand
from weebill.system import stdin
from weebill.system.event_loop import EventLoop


def run(argv: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A file or a pipe gets UTF-8, where Windows would give it the locale's code page.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        try:
            with asyncio.Runner(loop_factory=EventLoop) as runner:
                return runner.run(_until_signalled(_dispatch(argv)))
        finally:
            if sys.stdout:  # Left to Python's exit, a failure of this would be printed as a crash.
                sys.stdout.flush()
    except BrokenPipeError:  # As in `weebill sessions | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        print(f"weebill: {printable(explain(error))}", file=sys.stderr)
        return getattr(error, "exit_code", 1)


async def _until_signalled(work: Coroutine[Any, Any, int]) -> int:
    """A signal to end cancels the work, so that it still stops its processes and restores the terminal."""
    task, loop, code = asyncio.create_task(work), asyncio.get_running_loop(), 130

    def stop(number: int, frame: object) -> None:
        nonlocal code
        code = 128 + number
        signal.signal(number, signal.SIG_DFL)  # A second one ends it at once.
        loop.call_soon_threadsafe(task.cancel)

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    with suppress(asyncio.CancelledError):
        return await task
    return code


async def _dispatch(argv: list[str]) -> int:
    line = CommandLine(argv)
    arguments, options, words, name = line.arguments, line.options, line.words, line.first_word
    if name == "mcp" and words[1:2] == ["serve"]:
        del words[1]
    elif name == "mcp" and words[1:] and not words[1].startswith("-"):
        return await _subcommand(options, Subcommand("mcp", "mcp"), words[1:], line.literal, arguments.help)
    if words == ["acp", "--setup"]:  # An editor runs this in a terminal, for its sign-in.
        return await conversation.with_user(options, arguments, ["/setup"])
    if name == "batch":
        mistakes.refuse_session_flags(arguments)
    if name in SERVERS:
        server = importlib.import_module(SERVERS[name][0])
        importing.finish()
        if name == "web" and arguments.resume:
            words.append(f"--resume={arguments.resume}")
        if arguments.help:
            words.append("--help")
        if name == "batch" and line.literal:
            words += ["--", *line.literal]
        code: int = await server.serve(options, words[1:])
        return code
    if subcommand := subcommands(line.plugins).get(name):
        return await _subcommand(options, subcommand, words[1:] + line.literal, [], arguments.help)
    if name == COMPLETION_WORD and not line.literal:
        from weebill.cli import completion

        if completion.is_asked_for(words[1:]):
            print(await completion.text(words[1:], line.plugins, arguments.help))
            return 0
    if arguments.help:
        await _print_help(line)
        return 0
    if name and words == [name] and not line.literal:
        mistakes.refuse_near_subcommand(name, line.plugins)
    if name in PROMPT_WORDS and not (name == "run" and words[2:]):  # `weebill run the tests` keeps it.
        words = words[1:]
    mistakes.refuse_unknown_flags(words, line.plugins)
    mistakes.check_output_flags(arguments, words + line.literal)
    for warning in claude_flags.warnings(arguments, argv):
        print(f"weebill: {warning}", file=sys.stderr)
    if arguments.input_format == "stream-json":
        return await conversation.with_program(options, arguments)
    return await conversation.with_user(options, arguments, words + line.literal)


async def _print_help(line: CommandLine) -> None:
    from weebill.cli import help

    if any(plugin.flags or plugin.subcommands for plugin in line.plugins):
        with suppress(ConfigError):  # Help is wanted most when the settings are wrong.
            # Only its `setup` tells whether a plugin works.
            await app.build(line.options, "subcommand").runner.close()
    for plugin in line.plugins:
        for warning in plugin.warnings():
            print(f"weebill: {printable(warning)}", file=sys.stderr)
    working = [plugin for plugin in line.plugins if not plugin.failure]
    listed = {COMPLETION_WORD: COMPLETION_HELP}
    print(help.text(parser(working, aliases=False)._actions, listed_subcommands(working) | listed))


async def _subcommand(
    options: app.Options, subcommand: Subcommand, words: list[str], literal: list[str], help: bool
) -> int:
    from weebill.frontends import plain

    name, *leading = subcommand.command.split()
    host = app.build(options, "subcommand")
    importing.finish()
    if help and (command := host.commands.find(name)):
        hint = "" if leading else f" {command.hint}".rstrip()
        print(f"usage: weebill {subcommand.name}{hint} [--json]\n\n{subcommand.help or command.help}")
        return 0
    rest = leading + [word for word in words if word != "--json"] + literal
    try:
        invocation = Invocation(" ".join(rest), rest, stdin.read, "--json" in words)
        return await plain.run_subcommand(host, name, invocation)
    finally:
        await host.runner.close()
