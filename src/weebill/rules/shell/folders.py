"""Which paths the words of a command name, given the `cd` commands before it."""

import glob
import itertools
import os
import re
from pathlib import Path

from weebill.rules.shell.syntax import CommandPart, Script, Word

MAX_MATCHES = 2_000  # Names that one pattern is expanded to.
MAX_FOLDERS = 16
_QUOTING_IN_BRACKETS = re.compile(r"""(?<!\\)\[([!^]?\](?=[^\[\]]*\]))?[^\[\]]*[\\'"]""")


class WorkingFolders:
    """The folders that a part may run in. Unless `known`, it may also run anywhere else.

    With `guesses`, an unsure word gives the paths that it probably names. Never allow by those.
    """

    def __init__(self, possible: list[Path], home: Path, known: bool = True, guesses: bool = False) -> None:
        self.possible, self.home, self.known, self.guesses = possible, home, known, guesses

    def expand_home(self, word: Word, text: str | None = None) -> str:
        """The word's text, or `text` in its place, with a leading `~` expanded."""
        text = word.text if text is None else text
        return str(self.home) + text[1:] if re.match(r"~(/|$)", word.raw) else text

    def paths(self, word: Word) -> list[Path] | None:
        """All that the word may name, or None if that cannot be told."""
        if word.dynamic or "\0" in word.text:
            return None
        text = self.expand_home(word)
        # In some shells `.*` matches `..`, and `[^a]` matches an a.
        is_odd = _has_bash_brackets(word) or re.search(r"\[\^|(^|/)\.[*?\[]", word.glob)
        if not self.guesses and (is_odd or not (self.known or os.path.isabs(text))):
            return None
        found = [folder / text for folder in self.possible]
        for folder in self.possible:
            names = self.matches(word, folder)
            if not self.guesses and (len(names) > MAX_MATCHES or any(name.startswith("-") for name in names)):
                return None  # A file named like an option would act as one.
            found += [folder / name for name in names]
        return list(dict.fromkeys(found))

    def matches(self, word: Word, folder: Path) -> list[str]:
        """The names that a pattern stands for, up to one more than the limit."""
        if not word.glob:
            return []
        pattern = self.expand_home(word, word.glob).replace("[^", "[!")
        if _has_bash_brackets(word):
            pattern = "/".join(map(_without_brackets, pattern.split("/")))
        return list(itertools.islice(glob.iglob(pattern, root_dir=folder), MAX_MATCHES + 1))

    def after(self, part: CommandPart) -> "WorkingFolders":
        if part.program not in ("cd", "pushd", "popd"):
            return self
        words = [word for word in part.words[1:] if word.text not in ("-L", "-P", "--")]
        target = words[0] if words else Word("~", "~")
        if target.text in ("$HOME", "${HOME}"):
            target = Word("~", "~")
        paths = self.paths(target)
        if not paths or part.program == "popd" or target.text[:1] in "-+" or len(self.possible) > MAX_FOLDERS:
            return WorkingFolders(self.possible, self.home, False)
        # `cd link/..` goes by the name, and other programs by where the link leads.
        reached = [Path(resolve(path)) for path in paths for resolve in (os.path.normpath, os.path.realpath)]
        certain = (
            part.runs_first and part.is_system_program and len(words) < 2 and all(map(_enterable, reached))
        )
        possible = list(dict.fromkeys(reached if certain else self.possible + reached))
        return WorkingFolders(possible, self.home, self.known)


def _has_bash_brackets(word: Word) -> bool:
    """Whether its pattern has a class such as `[[:alpha:]]` or quoting in brackets, which Python lacks."""
    return bool(word.glob and (re.search(r"\[[:=.]", word.glob) or _QUOTING_IN_BRACKETS.search(word.raw)))


def _without_brackets(name: str) -> str:
    """A wider pattern for one name."""
    return name.partition("[")[0] + "*" + name.rpartition("]")[2] if "[" in name and "]" in name else name


def _enterable(folder: Path) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.X_OK)


def track(script: Script, start: WorkingFolders) -> list[WorkingFolders]:
    """The folders before each part, and after the last."""
    cd_in_loop = any(part.may_repeat and part.program in ("cd", "pushd", "popd") for part in script.parts)
    start = WorkingFolders(start.possible, start.home, start.known and not cd_in_loop)
    return list(itertools.accumulate(script.parts, WorkingFolders.after, initial=start))
