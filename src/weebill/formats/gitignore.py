"""Ignore files as git reads them, and where git keeps them. It needs no git."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from weebill.formats.globs import GlobSet

MAX_FILE = 1_000_000  # Bytes. The rest of a file is not read.
MAX_LINE = 4096  # A longer line is skipped.
_CLASS = r"\[:(?:alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit):\]"
_MEMBER = rf"{_CLASS}|(?!\[:[^\]]*:\])(\\.|[^\\])(?:-(?!\])(\\.|[^\\]))?"  # Of a set: a class, `a` or `a-z`.
_SET = rf"(?P<opening>\[[!^]?+)(?P<members>(?>{_MEMBER})(?>(?:(?!\])(?:{_MEMBER}))*))\]"
_PIECE = re.compile(rf"{_SET}|\*+|\\?.", re.DOTALL)

# From a line, without its `!` and its closing `/`, to the globs it stands for. ValueError skips the line.
Dialect = Callable[[str], list[str]]


def git_globs(line: str) -> list[str]:
    """Git's reading, where it is not wcmatch's: of slashes, runs of stars, sets and malformed patterns."""
    glob = ""
    for piece in _PIECE.finditer(line):
        if piece[0] in ("[", "\\"):
            raise ValueError("unclosed set or escape")
        if piece["members"]:
            # No name holds a NUL. It keeps the set from being empty.
            glob += piece["opening"] + re.sub(_MEMBER, _spell_out, piece["members"]) + "\0]"
        else:
            glob += piece[0][:2]  # `***` is `**`.
    if "//" in glob or glob.endswith("/"):
        raise ValueError("empty name")
    if "/" in line and not glob.startswith(("/", "**/")):
        glob = f"/{glob}"
    return [glob]


def _spell_out(member: re.Match[str]) -> str:
    """To git, a backward range such as `a-Z` holds its first character, and no set holds `/`."""
    if not member[1]:
        return member[0]
    low, high = ord(member[1][-1]), ord((member[2] or member[1])[-1])
    return "".join(f"\\{chr(code)}" for code in range(low, max(low, high) + 1) if chr(code) != "/")


class IgnoreRules:
    """The lines of one ignore file. They match bytes: `?` is one byte, and a name may have any encoding."""

    def __init__(self, content: bytes, dialect: Dialect, ignore_case: bool) -> None:
        self._ignore_case = ignore_case
        lines = self._text(content.removeprefix(b"\xef\xbb\xbf")).split("\n")
        lines = [_trimmed(line) for line in lines if len(line) <= MAX_LINE and not line.startswith("#")]
        # The last line that matches decides, so neighbours that decide alike can be tested together.
        self._groups: list[tuple[bool, GlobSet, GlobSet]] = []
        for negated, group in groupby(filter(None, reversed(lines)), lambda line: line.startswith("!")):
            for_all: list[str] = []
            for_folders: list[str] = []
            for line in group:
                globs = for_folders if line.endswith("/") else for_all
                with suppress(ValueError):
                    globs += dialect(line.removeprefix("!").removesuffix("/"))
            self._groups.append((not negated, GlobSet(for_all), GlobSet(for_folders)))

    def __bool__(self) -> bool:
        return bool(self._groups)

    def ignores(self, path: bytes, is_folder: bool) -> bool | None:
        """None if no line matches this relative path. The folders above it are not looked at."""
        text = self._text(path).replace(os.sep, "/")
        for ignored, for_all, for_folders in self._groups:
            if for_all.matches(text) or (is_folder and for_folders.matches(text)):
                return ignored
        return None

    def _text(self, data: bytes) -> str:
        return (data.lower() if self._ignore_case else data).decode("latin-1")


def _trimmed(line: str) -> str:
    """Without its carriage return and its closing spaces, but for an escaped one."""
    line = line.removesuffix("\r")
    trimmed = line.rstrip(" ")
    backslashes = len(trimmed) - len(trimmed.rstrip("\\"))
    return line[: len(trimmed) + backslashes % 2]


_parse = lru_cache(maxsize=512)(IgnoreRules)


def read_rules(file: Path, dialect: Dialect = git_globs, ignore_case: bool = False) -> IgnoreRules:
    """A file that is missing or unreadable has no rules."""
    return _parse(_read(file), dialect, ignore_case)


def git_folder(top: Path) -> Path:
    """Where the repository at `top` keeps `config` and `info/exclude`. A worktree shares its repository's."""
    link = os.fsdecode(_read(top / ".git")).removeprefix("gitdir:").strip()
    if not link:
        return top / ".git"
    return top / link / os.fsdecode(_read(top / link / "commondir")).strip()


def core_settings(top: Path | None = None) -> dict[str, str]:
    """The `[core]` section of the user's git config and the repository's. Includes are not followed."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
    files = [folder / "config", Path.home() / ".gitconfig"]
    if top:
        files.append(git_folder(top) / "config")
    settings = {"excludesfile": str(folder / "ignore")}
    for file in files:
        text = os.fsdecode(_read(file).removeprefix(b"\xef\xbb\xbf"))
        for section in re.findall(r"(?ims)^[ \t]*\[core\](.*?)(?=^[ \t]*\[|\Z)", text):
            for key, value in re.findall(r'(?m)^[ \t]*(\w+)[ \t]*=((?:"[^"\n]*"|[^"#;\n])*)', section):
                settings[key.lower()] = os.path.expanduser(value.strip().replace('"', ""))
    return settings


def _read(file: Path) -> bytes:
    with suppress(OSError, ValueError):
        if file.is_file():  # Opening a pipe would block.
            with file.open("rb") as stream:
                return stream.read(MAX_FILE)
    return b""
