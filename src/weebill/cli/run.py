"""From arguments to the right interface, and from its end to an exit code."""

import asyncio
import gc
import importlib
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from weebill import app
from weebill.cli import arguments as cli
from weebill.cli import claude_flags, piped
from weebill.cli.sessions import open_session
from weebill.core.errors import ConfigError, explain
from weebill.formats.printable import printable
from weebill.host import Host, Invocation, Subcommand
from weebill.plugins import Plugin
from weebill.system import stdin

if TYPE_CHECKING:
    from weebill.frontends.headless import OutputOptions


def run(argv: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # A file or a pipe gets UTF-8, where Windows would give it the locale's code page.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        return asyncio.run(_until_signalled(_dispatch(argv)))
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
    line = cli.CommandLine(argv)
    arguments, options, words, name = line.arguments, line.options, line.words, line.first_word
    if name == "mcp" and words[1:2] == ["serve"]:
        del words[1]
    elif name == "mcp" and words[1:] and not words[1].startswith("-"):
        return await _subcommand(options, Subcommand("mcp", "mcp"), words[1:], line.literal, arguments.help)
    if words == ["acp", "--setup"]:  # An editor runs this in a terminal, for its sign-in.
        return await _converse(options, arguments, ["/setup"])
    if name == "batch":
        _refuse_session_flags(arguments)
    if name in cli.SERVERS:
        server = importlib.import_module(cli.SERVERS[name][0])
        _collect_again()
        if name == "web" and arguments.resume:
            words.append(f"--resume={arguments.resume}")
        if arguments.help:
            words.append("--help")
        if name == "batch" and line.literal:
            words += ["--", *line.literal]
        code: int = await server.serve(options, words[1:])
        return code
    if name in (subcommands := cli.subcommands(line.plugins)):
        return await _subcommand(options, subcommands[name], words[1:] + line.literal, [], arguments.help)
    if name == cli.COMPLETION_WORD and not line.literal:
        from weebill.cli import completion

        if completion.is_asked_for(words[1:]):
            print(await completion.text(words[1:], line.plugins, arguments.help))
            return 0
    if arguments.help:
        await _print_help(line)
        return 0
    if name and words == [name] and not line.literal:
        _refuse_near_subcommand(name, line.plugins)
    if name in cli.PROMPT_WORDS and not (name == "run" and words[2:]):  # `weebill run the tests` keeps it.
        words = words[1:]
    _refuse_unknown_flags(words, line.plugins)
    _check_output_flags(arguments, words + line.literal)
    for warning in claude_flags.warnings(arguments, argv):
        print(f"weebill: {warning}", file=sys.stderr)
    if arguments.input_format == "stream-json":
        return await _serve_program(options, arguments)
    return await _converse(options, arguments, words + line.literal)


async def _print_help(line: cli.CommandLine) -> None:
    from weebill.cli import help

    if any(plugin.flags or plugin.subcommands for plugin in line.plugins):
        with suppress(ConfigError):  # Help is wanted most when the settings are wrong.
            # Only its `setup` tells whether a plugin works.
            await app.build(line.options, "subcommand").runner.close()
    for plugin in line.plugins:
        for warning in plugin.warnings():
            print(f"weebill: {printable(warning)}", file=sys.stderr)
    working = [plugin for plugin in line.plugins if not plugin.failure]
    listed = {cli.COMPLETION_WORD: cli.COMPLETION_HELP}
    print(help.text(cli.parser(working, aliases=False)._actions, cli.listed_subcommands(working) | listed))


def _refuse_near_subcommand(word: str, plugins: list[Plugin]) -> None:
    """A slip of the fingers should not cost a request."""
    if len(word.split()) != 1 or word in cli.PROMPT_WORDS:
        return
    import difflib

    typed = word.lower()
    names = [
        name for name in cli.listed_subcommands(plugins) if name[0] == typed[0] and len(typed) - len(name) < 3
    ]
    swapped = [name for name in names if sorted(name) == sorted(typed)]
    if near := swapped or difflib.get_close_matches(typed, names, 1, cutoff=0.75):
        raise ConfigError(
            f"There is no subcommand {word}. Did you mean `weebill {near[0]}`? "
            f"To send the word to the model, run `weebill -- {word}`."
        )


def _refuse_session_flags(arguments: Namespace) -> None:
    """These are about one session and its output, and a batch would pass over them."""
    fixes = {
        "--output-format": "For JSON, add --json.",
        "--input-format": "Leave it out.",
        "--print": "A batch never asks, so leave it out.",
        "--resume": "To resume a batch, run its command again.",
        **dict.fromkeys(("--json-schema", "--include-partial-messages", "--verbose"), "Leave it out."),
        **dict.fromkeys(("--fork-session", "--session-id", "--no-session-persistence"), "Leave it out."),
    }
    for flag, fix in fixes.items():
        if getattr(arguments, flag[2:].replace("-", "_")) not in (None, False):
            spelled = {"--print": "-p", "--resume": "--resume or --continue"}.get(flag, flag)
            raise ConfigError(f"{spelled} does not go with batch. {fix}")


def _check_output_flags(arguments: Namespace, words: list[str]) -> None:
    streams_in, streams_out = (f == "stream-json" for f in (arguments.input_format, arguments.output_format))
    needs = [
        ("--output-format", "-p", arguments.print),
        ("--json-schema", "-p", arguments.print),
        ("--include-partial-messages", "--output-format stream-json", streams_out),
        ("--permission-prompt-tool", "--input-format stream-json", streams_in),
        ("--replay-user-messages", "--input-format stream-json", streams_in),
    ]
    for flag, other, has_other in needs:
        if getattr(arguments, flag[2:].replace("-", "_")) and not has_other:
            cli.parser().error(f"{flag} goes with {other}")
    if streams_in and not streams_out:
        cli.parser().error("--input-format stream-json goes with --output-format stream-json")
    if streams_in and any(words):
        cli.parser().error("With --input-format stream-json, prompts come on standard input")
    if arguments.resume == "" and (arguments.print or not (sys.stdin and sys.stdin.isatty())):
        raise ConfigError("--resume needs a number or an id here. `weebill sessions` lists them.")


def _output_options(arguments: Namespace) -> "OutputOptions":
    from weebill.frontends.headless import OutputOptions

    options = OutputOptions(
        arguments.output_format or "text", arguments.verbose, arguments.include_partial_messages
    )
    if arguments.json_schema is not None:
        from weebill.host.output import SchemaFormat

        options.schema = SchemaFormat(claude_flags.json_object(arguments.json_schema, "--json-schema"))
    return options


async def _serve_program(options: app.Options, arguments: Namespace) -> int:
    from weebill.frontends import control

    _collect_again()
    return await control.serve(
        options,
        _output_options(arguments),
        lambda host: open_session(host, arguments),
        answers_approvals=bool(arguments.permission_prompt_tool),
        mode=arguments.permission_mode or "",
        echo_prompts=arguments.replay_user_messages,
    )


def _refuse_unknown_flags(words: list[str], plugins: list[Plugin]) -> None:
    unknown = [word for word in words if word.startswith("-") and word != "-" and len(word.split()) == 1]
    if not unknown:
        return
    flag = unknown[0].partition("=")[0]
    lines = [f"Unknown flag {flag}. {claude_flags.UNSUPPORTED.get(flag, 'See `weebill --help`.')}"]
    for plugin in plugins:
        if plugin.failure:
            lines += plugin.warnings()
        elif plugin.setup is None:
            lines.append(f"If it belongs to {plugin.name}, run `weebill trust` first, or pass --trust.")
    raise ConfigError("\n".join(lines))


def _collect_again() -> None:
    gc.freeze()
    gc.enable()


async def _converse(options: app.Options, arguments: Namespace, words: list[str]) -> int:
    keyboard = bool(sys.stdin and sys.stdin.isatty())
    screen = keyboard and sys.stdout.isatty() and options.env.get("TERM") != "dumb"
    interface = "terminal" if screen else "plain"
    if arguments.print:
        interface = "headless"
    prompt = ""
    if words or arguments.print:
        prompt = await piped.with_piped_input(words)
        if not prompt.strip() and claude_flags.took_words(arguments):
            raise ConfigError(
                "There is no prompt. A list takes all the words after it, so put the prompt first."
            )
        if not prompt.strip():
            raise ConfigError(
                'There is no prompt. Give one, as in: weebill -p "explain main.py", or pipe it in.'
            )
    if keyboard and not arguments.print:
        host = await app.build_with_trust(options, interface, _confirm_trust)
    else:
        host = app.build(options, interface)
    try:
        await open_session(host, arguments)
        return await _run_interface(host, options, arguments, prompt)
    finally:
        await host.runner.close()


async def _confirm_trust(host: Host) -> bool:
    from weebill.frontends import plain

    return await plain.confirm_trust(host)


async def _run_interface(host: Host, options: app.Options, arguments: Namespace, prompt: str) -> int:
    first = ["/resume"] if arguments.resume == "" else []
    if host.interface.name == "headless":
        from weebill.frontends import headless

        work = headless.run(host, prompt, _output_options(arguments))
    elif host.interface.name == "terminal":
        from weebill.frontends import terminal, web

        if not prompt:
            web.add_command(host, options)
        work = terminal.run(host, first, prompt)
    else:
        from weebill.frontends import plain

        work = plain.run(host, first, prompt)
    _collect_again()
    return await work


async def _subcommand(
    options: app.Options, subcommand: Subcommand, words: list[str], literal: list[str], help: bool
) -> int:
    from weebill.frontends import plain

    name, *leading = subcommand.command.split()
    host = app.build(options, "subcommand")
    _collect_again()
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
