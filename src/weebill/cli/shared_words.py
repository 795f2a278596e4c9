"""Subcommands whose names may also begin a prompt, as in `weebill plugin loading is broken`.

The first release sent these words to the model. So each is a subcommand only before its own arguments.
"""

import os
import re

_PLUGIN_VERBS = ("list", "add", "install", "remove", "uninstall")
# Claude Code has these too. They get our usage, not a model's guess.
_OTHER_PLUGIN_VERBS = ("update", "enable", "disable", "validate")


def begins_prompt(words: list[str]) -> bool:
    """Given the words of a command line, without the program's own flags."""
    if any(map(is_flag, words)):  # No prompt has one.
        return False
    match words:
        case ["attempts", *rest]:
            return not re.fullmatch(r"\d*", " ".join(rest))
        case ["batch", "show" | "apply", *rest]:
            return len(rest) > 1
        case ["batch", *rest]:  # A prompt in quotes is a batch that lacks its --repos.
            return len(rest) > 1 or len("".join(rest).split()) == 1
        case ["plugin", "marketplace", *rest] | ["plugin", *rest]:
            return not _is_plugin_action(rest)
    return False


def is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-" and len(word.split()) == 1


def _is_plugin_action(words: list[str]) -> bool:
    match words:
        case ["add" | "install", source, _, *_]:  # With the names of a marketplace's plugins.
            return bool(re.search(r"[/\\@:]", source)) or os.path.isdir(source)
        case [verb, *rest]:
            return verb in _PLUGIN_VERBS + _OTHER_PLUGIN_VERBS and len(rest) <= 1
    return True
