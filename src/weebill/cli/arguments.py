"""Flags and subcommands: the program's own, and those that features and plugins declare."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import NoReturn

from weebill import __version__, features
from weebill.app import Options
from weebill.cli import claude_flags, shared_words
from weebill.config.layers import Layer
from weebill.config.services import SERVICES
from weebill.config.trust import Trust
from weebill.core.errors import ConfigError
from weebill.host import Flag, Subcommand
from weebill.plugins import Plugin, PluginLoader
from weebill.system.paths import Paths

FLAGS = [
    Flag(
        "--provider",
        "provider",
        "anthropic, openai, ollama, local, or another that doctor lists",
        "NAME",
        choices=tuple(SERVICES),
    ),
    Flag("--model", "model", "the model to use", "NAME"),
    Flag("--base-url", "base_url", "the provider's address", "URL"),
    Flag("--api-key", "api_key", "the provider's key", "KEY"),
    Flag("--max-tokens", "max_tokens", "the most tokens in one reply (default: follows the model)", "N"),
    Flag("--effort", "effort", "how hard the model thinks: low, medium, high, ...", "LEVEL"),
    Flag("--context-window", "context_window", "the model's window in tokens", "N"),
    Flag("--auto-approve", "auto_approve", "say yes to every approval; deny rules still hold"),
    Flag("--mode", "mode", "default, accept-edits, plan or auto", "MODE"),
    Flag(
        "--allow",
        "permissions.allow",
        "run this without asking, as in 'Bash(git log *)'",
        "RULE",
        repeat=True,
    ),
    Flag("--deny", "permissions.deny", "refuse this, as in 'Read(.env)'", "RULE", repeat=True),
    Flag("--add-dir", "add_dir", "a further folder to work in", "DIR", repeat=True),
    Flag("--max-turns", "max_turns", "stop a turn after this many model replies", "N"),
    Flag("--settings", "claude_settings", "further settings, as in Claude Code's settings.json", "JSON|PATH"),
    Flag("--setting-sources", "setting_sources", "which set-ups to read, of user,project,local", "LIST"),
    Flag("--offline", "offline", "start with no model, for the direct commands"),
]
# Interfaces that take over the process. Each module has `async def serve(options, arguments) -> int`,
# and a `parser()` of those arguments.
SERVERS = {
    "web": ("weebill.frontends.web", "use the agent in a browser"),
    "acp": ("weebill.frontends.acp", "serve an editor over the Agent Client Protocol"),
    "batch": ("weebill.harbor.batch", "run one prompt over many repositories, and apply the patches"),
    "mcp": (
        "weebill.frontends.mcp_server",
        "add, list or remove MCP servers; alone, serve this folder's files over MCP",
    ),
}
PROMPT_WORDS = ("run", "chat")  # Other agents need one of these before a prompt.
HEADLESS_WORD = "exec"  # Codex's spelling of -p.
COMPLETION_WORD = "completion"  # A subcommand only before a shell's name, so a prompt may begin with it.
COMPLETION_HELP = "print a script that completes flags and subcommands in bash, zsh or fish"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def flags(plugins: Sequence[Plugin] = ()) -> list[Flag]:
    of_features = [flag for module in features.modules() for flag in getattr(module, "FLAGS", ())]
    return FLAGS + of_features + [flag for plugin in plugins for flag in plugin.flags]


def subcommands(plugins: Sequence[Plugin] = ()) -> dict[str, Subcommand]:
    found = [sub for module in features.modules() for sub in getattr(module, "SUBCOMMANDS", ())]
    found += [sub for plugin in plugins for sub in plugin.subcommands]
    return {sub.name: sub for sub in found}


def listed_subcommands(plugins: Sequence[Plugin] = ()) -> dict[str, str]:
    """Those that --help shows, with what it says of each."""
    listed = {name: sub.help for name, sub in subcommands(plugins).items() if sub.help}
    return listed | {name: about for name, (_, about) in SERVERS.items()}


def parser(plugins: Sequence[Plugin] = (), aliases: bool = True) -> Parser:
    made = Parser(
        prog="weebill",
        # With a width, argparse need not import shutil for each flag that is added.
        formatter_class=partial(argparse.HelpFormatter, width=100),
        add_help=False,
        allow_abbrev=False,
    )
    add = made.add_argument
    switch = partial(add, action="store_true")
    several = partial(add, nargs="+", action="append")
    switch("-h", "--help", help="show this, or a subcommand's arguments")
    add("--version", action="version", version=f"weebill {__version__}", help="show the version")
    switch("-p", "--print", help="headless: the answer on stdout, and no questions")
    add("--output-format", choices=["text", "json", "stream-json"], metavar="FORMAT",
        help="with -p: text, json or stream-json")  # fmt: skip
    add("--input-format", choices=["text", "stream-json"], metavar="FORMAT",
        help="stream-json takes prompts and control requests as JSON lines")  # fmt: skip
    add("--json-schema", metavar="JSON|PATH", help="with -p: the answer is JSON that fits this schema")
    switch("--include-partial-messages", help="with stream-json: also each piece of a reply")
    switch("--verbose", help="with -p: also report each tool call on stderr")
    add("-c", "--continue", dest="resume", action="store_const", const="1",
        help="go on with the newest session")  # fmt: skip
    add("-r", "--resume", nargs="?", const="", metavar="N|ID", help="go on with a session, or pick one")
    switch("--fork-session", help="with -c or -r: go on in a copy of the session")
    add("--session-id", metavar="UUID", help="the id of the new session")
    switch("--no-session-persistence", help="do not store the conversation")
    add("--config", metavar="PATH", help="read this file instead of both config files")
    switch("--trust", help="trust this workspace's own settings for one run")
    several("--tools", metavar="NAMES", help='the only built-in tools, as in "Read,Grep"; "" for none')
    several("--mcp-config", metavar="JSON|PATH", help="further MCP servers, as in .mcp.json")
    add("--agents", metavar="JSON|PATH", help="further agent types, each with a description and a prompt")
    for flag in flags(plugins):
        if flag.metavar:
            action = "append" if flag.repeat else "store"
            made_flag = add(flag.name, dest=flag.name, metavar=flag.metavar, action=action)
        else:
            made_flag = add(flag.name, dest=flag.name, action="store_const", const=flag.const)
        made_flag.help = flag.help  # Not given to argparse, which would take a % in it for a format.
    if aliases:
        claude_flags.add_aliases(made)
    return made


def _without_exec(argv: list[str]) -> list[str]:
    """A command line for `codex exec` as one of ours. It changes to the folder that -C names."""
    from weebill.cli import codex_flags

    at = argv.index(HEADLESS_WORD)
    rest, folder = codex_flags.translate(argv[at + 1 :])
    try:
        os.chdir(os.path.expanduser(folder) or ".")
    except OSError as error:
        raise ConfigError(f"-C: cannot change to {folder}: {error.strerror}.") from None
    return [*argv[:at], "--print", *rest]


class CommandLine:
    """The parsed arguments. Plugins are imported only if some word is left that may be theirs."""

    def __init__(self, argv: list[str]) -> None:
        if argv == ["-v"]:  # As a flag, it would also take a prompt that starts with these letters.
            argv = ["--version"]
        cut = argv.index("--") if "--" in argv else len(argv)
        self.literal = argv[cut + 1 :]  # After `--`, words can only be a prompt.
        self.plugins: list[Plugin] = []
        own = parser()
        own_subcommands = {*subcommands(), *SERVERS}
        reserved = {*own._option_string_actions, "--json", *own_subcommands, *PROMPT_WORDS, HEADLESS_WORD}
        self._loader = PluginLoader(frozenset(reserved))
        for index in range(cut - 1):  # `mcp add` is followed by another program's flags, and its own `--`.
            if argv[index] == "mcp" and argv[index + 1] in ("add", "add-json"):
                self._parse(own, argv[: index + 2])
                if self.first_word == "mcp":
                    self.literal = argv[index + 2 :]
                    return
        argv = argv[:cut]
        self._parse(own, argv)
        if self._is_exec(argv):
            argv = _without_exec(argv)
            self._parse(own, argv)
        # What follows a built-in subcommand is its own, such as `--force`, which a plugin must not take.
        if self.first_word in own_subcommands or not (self.words or self.arguments.help):
            return
        paths = Paths(self.options.workspace, self.options.env)
        with redirect_stdout(sys.stderr):  # Standard output may turn out to carry a protocol.
            self.plugins = self._loader.load(paths, Trust(paths, self.options.trust))
        if any(plugin.flags for plugin in self.plugins):
            self._parse(parser(self.plugins), argv)
        for plugin in self.plugins:
            given = [flag.name for flag in plugin.flags if getattr(self.arguments, flag.name) is not None]
            given += [sub.name for sub in plugin.subcommands if sub.name == self.first_word]
            plugin.needed_for = given[0] if given else ""

    @property
    def first_word(self) -> str:
        """The word that may name a subcommand. With -p it starts the prompt, unless `--repos` follows."""
        if shared_words.begins_prompt(self.words + self.literal) and not self.arguments.help:
            return ""
        is_batch = self.words[:1] == ["batch"] and any(word.startswith("--repos") for word in self.words)
        return self.words[0] if self.words and (is_batch or not self.arguments.print) else ""

    def _is_exec(self, argv: list[str]) -> bool:
        """Codex takes its prompt as one word, so `weebill exec the migration` is a prompt of ours."""
        if self.words[:1] != [HEADLESS_WORD] or (argv[0] != HEADLESS_WORD and self.arguments.print):
            return False
        following = argv[argv.index(HEADLESS_WORD) + 1 :][:2]
        if len(following) < 2 or following[0] == "resume":
            return True
        return any(map(shared_words.is_flag, following + self.words))

    def _parse(self, parser: Parser, argv: list[str]) -> None:
        arguments, words = parser.parse_known_args(argv)
        if arguments.resume and len(arguments.resume.split()) > 1:  # `--resume "fix it"` names no session.
            words, arguments.resume = [arguments.resume, *words], ""
        arguments.print |= arguments.input_format == "stream-json"
        self.arguments, self.words = arguments, words or claude_flags.take_prompt(arguments)
        layer = Layer("flags", "flags", {})
        for flag in flags(self.plugins):
            if (value := getattr(arguments, flag.name)) is not None:
                layer.put(flag.key, value, flag.name)
        claude_flags.apply(arguments, layer)
        try:
            workspace = Path.cwd()
        except FileNotFoundError:
            raise ConfigError("The current folder no longer exists. Change to one that does.") from None
        self.options = Options(
            workspace=workspace,
            env=dict(os.environ),
            flags=layer,
            config=Path(arguments.config).expanduser().absolute() if arguments.config else None,
            trust=arguments.trust,
            plugin_loader=self._loader,
        )
