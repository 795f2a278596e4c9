"""Command lines that parse, but cannot be what was meant. They are refused before any request."""

import sys
from argparse import Namespace

from weebill.cli import claude_flags
from weebill.cli.arguments import PROMPT_WORDS, listed_subcommands, parser
from weebill.cli.shared_words import is_flag
from weebill.core.errors import ConfigError
from weebill.plugins import Plugin


def refuse_unknown_flags(words: list[str], plugins: list[Plugin]) -> None:
    unknown = list(filter(is_flag, words))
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


def refuse_near_subcommand(word: str, plugins: list[Plugin]) -> None:
    """A slip of the fingers should not cost a request."""
    if len(word.split()) != 1 or word in PROMPT_WORDS:
        return
    import difflib

    typed = word.lower()
    names = [
        name for name in listed_subcommands(plugins) if name[0] == typed[0] and len(typed) - len(name) < 3
    ]
    swapped = [name for name in names if sorted(name) == sorted(typed)]
    if near := swapped or difflib.get_close_matches(typed, names, 1, cutoff=0.75):
        raise ConfigError(
            f"There is no subcommand {word}. Did you mean `weebill {near[0]}`? "
            f"To send the word to the model, run `weebill -- {word}`."
        )


def refuse_session_flags(arguments: Namespace) -> None:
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


def check_output_flags(arguments: Namespace, words: list[str]) -> None:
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
            parser().error(f"{flag} goes with {other}")
    if streams_in and not streams_out:
        parser().error("--input-format stream-json goes with --output-format stream-json")
    if streams_in and any(words):
        parser().error("With --input-format stream-json, prompts come on standard input")
    if arguments.resume == "" and (arguments.print or not (sys.stdin and sys.stdin.isatty())):
        raise ConfigError("--resume needs a number or an id here. `weebill sessions` lists them.")
