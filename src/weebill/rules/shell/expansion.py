"""The commands that a part stands for, once the script's own variables are filled in."""

import glob
import itertools
import math
import re

from msgspec.structs import replace

from weebill.formats.globs import expand_braces
from weebill.rules.shell.folders import WorkingFolders
from weebill.rules.shell.syntax import CommandPart, Script, Word
from weebill.rules.shell.variables import is_free_name

MAX_CHECKS = 2_000  # Values times parts, for one script.
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})")
_UNSPLIT = re.compile(r"[\w@%+=:,./-]+")  # The shell neither splits this nor matches it against files.


def variants(part: CommandPart, script: Script, cwd: WorkingFolders) -> list[CommandPart]:
    """One part for each value of its variables, or just the part itself if those are not known."""
    used = {a or b for word in part.words if word.dynamic for a, b in _VARIABLE.findall(word.raw)}
    if not used or not used <= part.values.keys() or script.may_set_other_variables:
        return [part]
    if "IFS" in script.assigned or not all(script.assigned.count(n) == 1 and is_free_name(n) for n in used):
        return [part]
    values = {name: _values(part.values[name], cwd) for name in used}
    if not 0 < math.prod(map(len, values.values())) <= MAX_CHECKS // len(script.parts):
        return [part]
    choices = (dict(zip(values, chosen, strict=True)) for chosen in itertools.product(*values.values()))
    return [replace(part, words=[_filled(word, choice) for word in part.words]) for choice in choices]


def without_braces(word: Word) -> list[Word]:
    """The words that `src/{a,b}` stands for. Any other word stays as it is."""
    if not re.fullmatch(r"([\w./-]|\{[\w./-]*(,[\w./-]*)+\}){1,1000}", word.raw) or ".." in word.raw:
        return [word]
    try:
        return [Word(text, text) for text in expand_braces(word.raw)]
    except ValueError:
        return [word]


def _values(words: list[Word], cwd: WorkingFolders) -> list[str]:
    """Empty if they cannot be told."""
    values = []
    for word in words:
        if cwd.paths(word) is None:
            return []
        values.append(cwd.expand_home(word))  # A pattern that matches nothing stays as it is.
        values += [name for folder in cwd.possible for name in cwd.matches(word, folder)]
    return list(dict.fromkeys(values))


def _filled(word: Word, values: dict[str, str]) -> Word:
    if not word.dynamic or re.search(r"""['\\`~{}$]""", _VARIABLE.sub("", word.raw)):
        return word
    pieces = [
        _VARIABLE.sub(lambda match: values[match[1] or match[2]], piece) for piece in word.raw.split('"')
    ]
    text = "".join(pieces)
    unquoted = "".join(pieces[::2])
    if not text or (unquoted and not _UNSPLIT.fullmatch(unquoted.replace("*", "_"))):
        return word
    pattern = "".join(glob.escape(piece) if index % 2 else piece for index, piece in enumerate(pieces))
    return Word(f'"{text}"', text, glob=pattern if "*" in unquoted else "")
