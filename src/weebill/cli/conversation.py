"""A run with a model: from the flags and the prompt to a host, its session and an interface."""

import re
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from weebill import app
from weebill.cli import claude_flags, importing, piped
from weebill.core.errors import ConfigError
from weebill.host import Host

if TYPE_CHECKING:
    from weebill.frontends.headless import OutputOptions

_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


async def with_user(options: app.Options, arguments: Namespace, words: list[str]) -> int:
    """The REPL, or one turn for the prompt that the words and any piped input make."""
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
        await _open_session(host, arguments)
        return await _run_interface(host, options, arguments, prompt)
    finally:
        await host.runner.close()


async def with_program(options: app.Options, arguments: Namespace) -> int:
    """For --input-format stream-json."""
    from weebill.frontends import control

    importing.finish()
    return await control.serve(
        options,
        _output_options(arguments),
        lambda host: _open_session(host, arguments),
        answers_approvals=bool(arguments.permission_prompt_tool),
        mode=arguments.permission_mode or "",
        echo_prompts=arguments.replay_user_messages,
    )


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
    importing.finish()
    return await work


def _output_options(arguments: Namespace) -> "OutputOptions":
    from weebill.frontends.headless import OutputOptions

    options = OutputOptions(
        arguments.output_format or "text", arguments.verbose, arguments.include_partial_messages
    )
    if arguments.json_schema is not None:
        from weebill.host.output import SchemaFormat

        options.schema = SchemaFormat(claude_flags.json_object(arguments.json_schema, "--json-schema"))
    return options


async def _open_session(host: Host, arguments: Namespace) -> None:
    """Before the host starts."""
    store, new_id = host.sessions, (arguments.session_id or "").lower()
    if arguments.fork_session and not arguments.resume:
        raise ConfigError("--fork-session goes with --continue, or with --resume and a number or an id.")
    if arguments.session_id is not None:
        if not re.fullmatch(_UUID, new_id):
            raise ConfigError("--session-id must be a UUID, such as `uuidgen` prints.")
        if arguments.resume is not None and not arguments.fork_session:
            raise ConfigError("--session-id names a new session. Add --fork-session, or leave it out.")
        if store.exists(new_id):
            raise ConfigError(f"The session {new_id} exists already. Go on with it with --resume.")
    store.persistent = not arguments.no_session_persistence
    if arguments.resume:
        await host.runner.resume(store.find(arguments.resume), arguments.fork_session, new_id)
    elif new_id or not store.persistent:
        await host.runner.switch(store.create(id=new_id), "startup")
