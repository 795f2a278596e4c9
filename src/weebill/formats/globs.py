"""The one glob engine, for tools, permission rules and ignore files. wcmatch does the matching.

The libraries are imported on first use, so a plain name such as `.env` costs no start-up time.
"""

import re
from collections.abc import Iterable

MAX_ALTERNATIVES = 256
# An escaped character or a [set]. Braces and commas inside these are plain text.
_QUOTED = r"\\.|\[[!^]?+\]?+[^\]]*+\]"
_SPECIAL = re.compile(r"[*?[\\]")


class GlobSet:
    """Tests a relative path, written with `/`, against some globs. Braces must be expanded first.

    As in .gitignore, a glob with no `/` matches a name at any depth, and wildcards match hidden files.
    """

    def __init__(self, globs: Iterable[str]) -> None:
        self._plain_names: set[str] = set()
        name_globs, path_globs = [], []
        for glob in globs:
            name = glob.removeprefix("**/")
            if "/" in name:
                path_globs.append(glob.removeprefix("/"))
            elif _SPECIAL.search(name):
                name_globs.append(name)
            else:
                self._plain_names.add(name)
        self._names = _compile_names(name_globs) if name_globs else None
        self._paths = _compile_paths(path_globs) if path_globs else None

    def matches(self, path: str) -> bool:
        # Not `match`: wcmatch 13.0 ends a pattern with `$`, which lets a closing newline pass.
        name = path.rpartition("/")[2]
        if name in self._plain_names or (self._names and self._names.fullmatch(name)):
            return True
        return bool(self._paths and self._paths.fullmatch(path))


def _compile_names(globs: list[str]) -> re.Pattern[str]:
    from wcmatch import fnmatch

    expressions, _ = fnmatch.translate(globs, flags=fnmatch.DOTMATCH | fnmatch.FORCEUNIX, limit=0)
    return re.compile("|".join(expressions))


def _compile_paths(globs: list[str]) -> re.Pattern[str]:
    from wcmatch import glob

    expressions, _ = glob.translate(globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX, limit=0)
    return re.compile("|".join(expressions))


def expand_braces(glob: str) -> list[str]:
    """The globs that `{a,b}` stands for. Braces with no comma are plain text. ValueError past the limit."""
    if "{" not in glob or "," not in glob:
        return [glob]
    import bracex

    # bracex reads braces as a shell does. Hide from it what a glob reads otherwise: sets, `${` and `{1..9}`.
    hidden: list[str] = []

    def hide(match: re.Match[str]) -> str:
        hidden.append(match[0])
        return f"\0{len(hidden) - 1}\0"

    masked = re.sub(rf"{_QUOTED}|\.\.|[$\0]|^\{{\}}", hide, glob, flags=re.DOTALL)
    try:
        expanded = bracex.expand(masked, keep_escapes=True, limit=MAX_ALTERNATIVES)
    except (bracex.ExpansionLimitException, RecursionError):
        raise ValueError(f"has braces that stand for over {MAX_ALTERNATIVES} patterns") from None
    return [re.sub(r"\0(\d+)\0", lambda match: hidden[int(match[1])], text) for text in expanded]


def search_globs(glob: str) -> list[str]:
    """A glob as ripgrep reads it, for a `GlobSet`. ValueError says what is wrong with it.

    Here `{a}` is `a`, and a `/` in one alternative ties all of them to the top folder.
    """
    pieces = re.findall(rf"{_QUOTED}|.", glob, re.DOTALL)
    if pieces.count("{") > pieces.count("}"):
        raise ValueError("has an unclosed {")
    if pieces[-1:] == ["\\"]:
        raise ValueError("ends in a backslash")
    for piece in pieces:
        if any(low > high for low, high in re.findall(r"(.)-(.)", piece[1:-1].lstrip("!^"))):
            raise ValueError("has a bad range in [ ]")
    glob = re.sub(rf"({_QUOTED})|\{{([^{{}},]*)\}}", r"\1\2", glob)
    if "/" not in glob:
        return expand_braces(glob)
    # wcmatch takes `[^/]` for plain text. A NUL, which no name holds either, keeps it a set.
    glob = re.sub(_QUOTED, lambda quoted: quoted[0].replace("/", "\0"), glob.replace("\\/", "/"))
    globs = expand_braces(glob.removeprefix("./").removeprefix("/"))
    return [text if text.startswith("**/") else f"/{text}" for text in globs]
