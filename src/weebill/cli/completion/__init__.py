"""`weebill completion SHELL`: a script that teaches the shell our flags and subcommands."""

from collections.abc import Sequence

from weebill.cli.completion import bash, fish, zsh
from weebill.cli.completion.grammar import SHELLS, describe
from weebill.core.errors import ConfigError
from weebill.plugins import Plugin

WRITERS = {"bash": bash.script, "zsh": zsh.script, "fish": fish.script}
# A shell would run whatever a model answered to these, so they are refused rather than taken for a prompt.
_OTHER_SHELLS = ("sh", "ksh", "csh", "tcsh", "powershell", "pwsh", "nu", "nushell", "elvish", "xonsh")
USAGE = """\
usage: weebill completion bash|zsh|fish

Print a script that completes flags and subcommands. To use it:

  bash  in ~/.bashrc:                    eval "$(weebill completion bash)"
  zsh   in ~/.zshrc, after compinit:     eval "$(weebill completion zsh)"
  fish  in ~/.config/fish/config.fish:   weebill completion fish | source"""


def is_asked_for(words: list[str]) -> bool:
    """Given the words after `completion`. Any others make a prompt, as in `weebill completion is broken`."""
    return not words or (len(words) == 1 and words[0].lower() in (*SHELLS, *_OTHER_SHELLS))


async def text(words: list[str], plugins: Sequence[Plugin], help: bool) -> str:
    if help:
        return USAGE
    shell = "".join(words).lower()
    if shell not in SHELLS:
        raise ConfigError("Name bash, zsh or fish, as in `weebill completion bash`. --help says more.")
    return WRITERS[shell](*await describe(plugins))
