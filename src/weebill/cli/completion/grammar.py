"""What can be typed after `weebill`, gathered from the tables and parsers that define it."""

import argparse
import importlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

from msgspec import Struct

from weebill import app
from weebill.cli import arguments
from weebill.config.layers import Layer
from weebill.formats.printable import printable
from weebill.host import Command, Flag, Host
from weebill.plugins import Plugin

SHELLS = ("bash", "zsh", "fish")


class Value(Struct, frozen=True):
    """What to offer for one word. With neither field set, nothing is offered."""

    choices: tuple[str, ...] = ()
    paths: Literal["", "files", "folders"] = ""


class Option(Struct):
    names: list[str]
    help: str = ""
    value: Value | None = None  # None for a switch.
    value_is_optional: bool = False


class Syntax(Struct):
    """What may follow a subcommand's name."""

    help: str = ""
    options: list[Option] = []
    verbs: tuple[str, ...] = ()  # For its first word.
    takes_files: bool = False
    takes_main_options: bool = False


async def describe(plugins: Sequence[Plugin]) -> tuple[list[Option], dict[str, Syntax]]:
    """The program's own options, and its subcommands."""
    # Commands and the types of settings exist only on a host. One in an empty folder reads no user's files.
    with tempfile.TemporaryDirectory() as folder:
        flags = Layer("flags", "flags", {"offline": True})
        host = app.build(app.Options(workspace=Path(folder), env={"HOME": folder}, flags=flags), "subcommand")
        await host.runner.close()
    working = [plugin for plugin in plugins if not plugin.failure]
    choices = {flag.name: flag.choices or _choices(host, flag) for flag in arguments.flags(working)}
    return _options(arguments.parser(working, aliases=False), choices), _subcommands(host, working)


def _choices(host: Host, flag: Flag) -> tuple[str, ...]:
    """The values of the flag's setting, if its type is a `Literal` or an optional one."""
    section = host.settings.known.get(flag.key)
    kind = get_type_hints(section)[flag.key.rpartition(".")[2]] if section else None
    literals = [member for member in (kind, *get_args(kind)) if get_origin(member) is Literal]
    return tuple(value for literal in literals for value in get_args(literal))


def _options(parser: argparse.ArgumentParser, choices: dict[str, tuple[str, ...]]) -> list[Option]:
    options = []
    for action in parser._actions:
        if not action.option_strings:
            continue
        about = (action.help or "").replace("%(default)s", str(action.default))
        option = Option(list(action.option_strings), _one_line(about), value_is_optional=action.nargs == "?")
        if action.nargs != 0:
            listed = map(str, action.choices or choices.get(action.dest, ()))
            # Shells split and expand a list of choices, so only plain words go into one.
            plain = tuple(choice for choice in listed if re.fullmatch(r"[\w.+-]+", choice))
            option.value = Value(plain, _paths(str(action.metavar)))
        options.append(option)
    return options


def _paths(usage: str) -> Literal["", "files", "folders"]:
    return "files" if re.search(r"\b(PATH|FILE|REPO)\b", usage) else "folders" if usage == "DIR" else ""


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _subcommands(host: Host, plugins: Sequence[Plugin]) -> dict[str, Syntax]:
    found = {}
    for name, about in arguments.listed_subcommands(plugins).items():
        syntax = found[name] = Syntax(_one_line(about))
        if name in arguments.SERVERS:
            _add_parser(syntax, importlib.import_module(arguments.SERVERS[name][0]).parser())
        else:
            syntax.options.append(Option(["--help"], "show its arguments"))
            syntax.options.append(Option(["--json"], "print the data as JSON"))
        subcommand = arguments.subcommands(plugins).get(name)
        # A server's name may be a command's too, as with `mcp`.
        if command := host.commands.get(subcommand.command if subcommand else name):
            _add_command(syntax, command)
    found[arguments.HEADLESS_WORD] = Syntax("headless, as with -p", takes_files=True, takes_main_options=True)
    found[arguments.COMPLETION_WORD] = Syntax(arguments.COMPLETION_HELP, verbs=SHELLS)
    return found


def _add_parser(syntax: Syntax, parser: argparse.ArgumentParser) -> None:
    syntax.options += _options(parser, {})
    syntax.takes_main_options = True
    forms = re.findall(
        rf"{parser.prog} ([a-z|]+)", f"{parser.usage} {parser.epilog}"
    )  # As in "mcp add|list".
    syntax.verbs = tuple(verb for form in forms for verb in form.split("|"))


def _add_command(syntax: Syntax, command: Command) -> None:
    """Its flags are those of its hint, as in "[FILE] [--turn] [--scope SCOPE]"."""
    for name, metavar in re.findall(r"(--[a-z-]+)(?: ([A-Z]+))?", command.hint):
        syntax.options.append(Option([name], value=Value(paths=_paths(metavar)) if metavar else None))
    syntax.verbs = tuple(dict.fromkeys(syntax.verbs + command.choices))
    syntax.takes_files = bool(_paths(command.hint))


def all_options(syntax: Syntax, main: list[Option]) -> list[Option]:
    """A subcommand's own options, and those of the program that it takes and does not replace."""
    own = {name for option in syntax.options for name in option.names}
    return syntax.options + [o for o in main if syntax.takes_main_options and own.isdisjoint(o.names)]
