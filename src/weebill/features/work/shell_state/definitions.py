"""A shell's variables, functions and aliases: how bash lists them, and the code that defines them again."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from shlex import quote
from typing import Literal, NamedTuple

from weebill.formats.secrets import SECRET_NAME, SECRET_VALUE, SWITCHES

Kind = Literal["variable", "array", "function", "alias"]

# Defines `__list NAME`, which prints four reports. In bash 3.2 a bare `declare -p` has another format.
LIST_FUNCTION = r"""__list() {
  builtin printf '\0%s-variables:' "$1"
  if ((BASH_VERSINFO > 3)); then builtin declare -p; else builtin declare -p $(builtin compgen -v); fi
  builtin printf '\0\0%s-names:' "$1"; builtin declare -F
  builtin printf '\0\0%s-functions:' "$1"; builtin declare -f
  builtin printf '\0\0%s-aliases:' "$1"; builtin alias -p
  builtin printf '\0'
}
"""
_DECLARATION = re.compile(
    r"""^declare -(\S+) ([A-Za-z_]\w*)="""
    r"""((?>(?:"(?>(?:[^"\\]++|\\.)*)"|\$'(?>(?:[^'\\]++|\\.)*)'|'[^']*+'|[^\n"'])*))$""",
    re.MULTILINE | re.DOTALL | re.ASCII,
)
_ALIAS = re.compile(r"^alias (?:-- )?([^\s=]+)=((?>(?:'[^']*+'|\\')+))$", re.MULTILINE)
# What the shell keeps for itself, and what changes how it reads a command, which the rules cannot know of.
_SHELLS_OWN = re.compile(
    r"_|__(go|command|code|prelude)|BASH(_\w+|OPTS|PID)?|COMP_\w+|HIST\w+|PS\d|PROMPT_COMMAND|(OLD)?PWD|SHLVL"
    r"|S?RANDOM|SECONDS|EPOCH\w+|LINENO|FUNCNAME|PIPESTATUS|DIRSTACK|GROUPS|E?UID|PPID|OPT(IND|ARG|ERR)|REPLY"
    r"|SHELLOPTS|IFS|CDPATH|GLOBIGNORE|POSIXLY_CORRECT|LINES|COLUMNS|MAILCHECK|TMOUT"
)
# Wider than the usual signs, since a wrong guess here costs only a variable that must be set again.
_MAYBE_SECRET_NAME = re.compile(
    r"(?i)TOKEN|SECRET|PASSW|CREDENTIAL|COOKIE|KEY$|(^|_)(KEYS?|PASS|PWD?|PAT|AUTH|DSN|PRIVATE|SALT)(_|$)"
)
_MAYBE_SECRET_VALUE = re.compile(
    r"""(?i:token|secret|password|api_?key|;pwd)\w*=["']?[\w+/-]{8}|://[^/\s@$]+@|Bearer [\w.-]{8}"""
    r"|\b(sk-|gh[pousr]_|github_pat_|glpat-|xox[abp]-|AKIA|eyJ)[\w-]{12}"
)
_WORD = re.compile(r"""[^\s;&|()<>"'`$={}\\]+""")


class Definition(NamedTuple):
    kind: Kind
    name: str
    value: str | None  # None if it was removed. For an array or a function, bash's own code for it.
    exported: bool = False

    @property
    def key(self) -> str:
        """Each kind has names of its own, except that an array is a variable."""
        return f"{'variable' if self.kind == 'array' else self.kind} {self.name}"

    @property
    def is_variable(self) -> bool:
        return self.kind in ("variable", "array")

    @property
    def looks_secret(self) -> bool:
        if self.value is None or self.value.lower() in SWITCHES:
            return False
        if self.is_variable and (SECRET_NAME.search(self.name) or _MAYBE_SECRET_NAME.search(self.name)):
            return True
        return bool(SECRET_VALUE.search(self.value) or _MAYBE_SECRET_VALUE.search(self.value))

    @property
    def code(self) -> str:
        name = quote(self.name)
        if self.kind == "alias":
            return f"unalias -- {name}" if self.value is None else f"alias -- {name}={quote(self.value)}"
        if self.value is None:
            return f"unset {'-f' if self.kind == 'function' else '-v'} {name}"
        if self.kind == "variable":
            return f"declare {'-x' if self.exported else '+x'} {name}={quote(self.value)}"
        # By itself, so that one that cannot be read does not take the rest with it.
        code = f"builtin eval {quote(self.value)}"
        return f"{code}; builtin export -f {name}" if self.exported else code


Definitions = dict[str, Definition]  # By key.


def by_key(definitions: Iterable[Definition]) -> Definitions:
    return {definition.key: definition for definition in definitions}


def words(text: str) -> set[str]:
    """Whatever in a command could be the name of a function, an alias or a variable."""
    return {*_WORD.findall(text), *re.findall(r"\$\{?[#!]?(\w+)", text)}


def as_code(definitions: Iterable[Definition]) -> str:
    """Aliases come last, or they would change the functions' code."""
    listed = list(definitions)
    lines = [d.code for d in listed if d.is_variable]
    if functions := [d.code for d in listed if d.kind == "function"]:
        lines += ["shopt -s extglob", *functions, "builtin shopt -u extglob"]  # Or some cannot be read.
    if aliases := [f"builtin {d.code}" for d in listed if d.kind == "alias"]:
        lines += [*aliases, "builtin shopt -s expand_aliases"]
    return "".join(f"{line}\n" for line in lines)


def changes(reports: Mapping[str, bytes]) -> list[Definition] | None:
    """What differs between `__list before` and `__list after`. None if a report is missing."""
    found = []
    for names, read in (
        (["variables"], _variables),
        (["names", "functions"], _functions),
        (["aliases"], _aliases),
    ):
        try:
            before, after = ([os.fsdecode(reports[f"{when}-{n}"]) for n in names] for when in _MOMENTS)
        except KeyError:
            return None
        if before != after:
            old, new = map(by_key, read(before, after))
            found += [definition for key, definition in new.items() if old.get(key) != definition]
            found += [Definition(d.kind, d.name, None) for key, d in old.items() if key not in new]
    return found


_MOMENTS = ("before", "after")
_Pair = Iterator[list[Definition]]  # Those from before, and those from after.


def _variables(before: list[str], after: list[str]) -> _Pair:
    old, new = set(_DECLARATION.findall(before[0])), set(_DECLARATION.findall(after[0]))
    for declarations in (old - new, new - old):
        yield [_variable(*one) for one in sorted(declarations) if not _SHELLS_OWN.fullmatch(one[1])]


def _variable(flags: str, name: str, quoted: str) -> Definition:
    if array_flag := next((flag for flag in "aA" if flag in flags), None):
        return Definition("array", name, f"declare -{array_flag} {name}={quoted}")
    if quoted.startswith("$'"):
        escaped = re.sub(r"\\(.)", lambda m: "\x1b" if m[1] == "E" else m[0], quoted[2:-1])
        value = os.fsdecode(codecs.escape_decode(os.fsencode(escaped), "replace")[0])
    else:
        value = re.sub(r"""\\([\\"$`])""", r"\1", quoted[1:-1])
    return Definition("variable", name, value.replace("\0", ""), "x" in flags)


def _functions(*moments: list[str]) -> _Pair:
    for names, code in moments:
        listed = re.findall(r"^declare -(\w+) (\S+)$", names, re.MULTILINE)
        starts = []
        text, at = f"\n{code}", 0
        for _, name in listed:  # Both are in the same order.
            at = max(at, text.find(f"\n{name} () \n{{", at))
            starts.append(at)
        bodies = (text[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=False))
        yield [
            Definition("function", name, re.sub(r"\ndeclare -f\w* \S+\Z", "", body), "x" in flags)
            for (flags, name), body in zip(listed, bodies, strict=True)
            if name not in ("__list", "__finish", "__report")
        ]


def _aliases(*moments: list[str]) -> _Pair:
    for (text,) in moments:
        yield [
            Definition("alias", name, re.sub(r"'([^']*)'|\\(')", lambda m: m[2] or m[1], quoted))
            for name, quoted in _ALIAS.findall(text)
        ]
