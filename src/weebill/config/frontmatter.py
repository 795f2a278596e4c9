"""Markdown files with a header of fields, as skills, commands, rules and agents are written.

The header looks like YAML but often is not (`description: Use when: ...`), and importing a YAML parser
would cost a start more than all features together. So each field is read by itself, as text.
"""

import json
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from weebill.config.layers import read_text
from weebill.core.errors import ConfigError

MAX_HEADER = 20_000  # Characters.
_FIELD = re.compile(r"""(\s*)["']?(\w[\w-]*)["']?[ \t]*:""")
_START = re.compile(r"\s*---[^\S\n]*(?=\n|\Z)")
_END = re.compile(r"\n---[ \t]*$", re.MULTILINE)
_QUOTED = re.compile(r"""('(?>(?:[^']++|'')*)'|"(?>(?:[^"\\]++|\\.)*)")(\s+#.*)?""")


class FrontMatter:
    """A file's header fields and its body.

    Field names match whatever their case and separators: `allowed-tools` is `allowedTools`.
    """

    def __init__(self, fields: dict[str, list[str]], body: str, source: str) -> None:
        self._fields, self.body, self.source = fields, body, source

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._fields

    def text(self, name: str, default: str = "") -> str:
        """The field without its quotes and comments."""
        if not (lines := self._fields.get(_key(name))):
            return default
        first, *rest = lines
        if first[:1] in ("|", ">") and re.fullmatch(r".[-+\d]{0,2}(\s+#.*)?", first):
            return ("\n" if first[0] == "|" else " ").join(line.strip() for line in rest).strip() or default
        return _scalar(lines) or default

    def flag(self, name: str, default: bool = False) -> bool:
        if not (value := self.text(name).lower()):
            return default
        if value not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
            raise ConfigError(f"{self.source}: `{name}` must be true or false, not {value[:40]!r}.")
        return value in ("true", "yes", "on", "1")

    def items(self, name: str) -> list[str]:
        """A list in any spelling: `a, b`, `a b`, `[a, "b"]` or lines of `- a`. `Bash(git add *)` is one."""
        if not (lines := self._fields.get(_key(name))):
            return []
        lines = [line for line in map(str.strip, lines) if line and line[0] != "#"]
        if lines and lines[0].startswith("- "):
            entries = "\n".join(["", *lines]).split("\n- ")[1:]
            return [item for entry in entries if (item := _scalar(entry.split("\n")))]
        text = self.text(name)
        if "#" in text and re.fullmatch(r"\[\s*\]\s*#.*", text):
            return []
        in_brackets = text.startswith("[") and text.endswith("]")
        return split_list(text[1:-1] if in_brackets else text)

    def table(self, name: str) -> Any:
        """A field with a structure of its own, which is real YAML. Its values are all text."""
        import yaml

        try:
            return yaml.load("field: " + "\n".join(self._fields[_key(name)]), yaml.BaseLoader)["field"]
        except (yaml.YAMLError, RecursionError) as error:
            problem = getattr(error, "problem", "") or error
            raise ConfigError(f"{self.source}: `{name}` is not valid YAML: {problem}.") from None


def read(path: Path) -> FrontMatter:
    return parse(read_text(path), str(path))


def from_values(values: dict[str, Any], body: str, source: str) -> FrontMatter:
    """For fields that come as JSON, not in a file."""
    fields = {_key(name): [json.dumps(v, ensure_ascii=False)] for name, v in values.items() if v is not None}
    return FrontMatter(fields, body, source)


def parse(text: str, source: str) -> FrontMatter:
    """Text with no header is all body. `source` names the file in errors."""
    if not (start := _START.match(text)):
        return FrontMatter({}, text.strip(), source)
    end = _END.search(text, start.end(), start.end() + MAX_HEADER)
    if not end:
        raise ConfigError(
            f"{source}: the front matter does not end within {MAX_HEADER:,} characters. "
            "Close it with a line of `---`."
        )
    fields: dict[str, list[str]] = {}
    lines: list[str] = []
    margin = 0
    for line in text[start.end() : end.start()].split("\n")[1:]:
        indent = len(line) - len(line.lstrip())
        match = _FIELD.match(line)
        if match and (indent <= margin or not fields):
            margin = indent
            lines = [line[match.end() :].strip()]
            fields[_key(match[2])] = lines
        elif indent > margin or not line.lstrip().startswith("#"):
            if line.strip() and not fields:
                raise ConfigError(f"{source}: front matter is `name: value` lines, not {line[:40]!r}.")
            lines.append(line)
    return FrontMatter(fields, text[end.end() :].strip(), source)


@lru_cache(maxsize=256)
def _key(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def _scalar(lines: list[str]) -> str:
    text = " ".join(filter(None, map(str.strip, lines)))
    if quoted := _QUOTED.fullmatch(text):
        inner = quoted[1][1:-1]
        if text[0] == "'":
            return inner.replace("''", "'")
        if "\\" not in inner.replace('\\"', ""):
            return inner.replace('\\"', '"')
        if not any(map(str.strip, lines[1:])):
            with suppress(ValueError):  # JSON has the usual escapes too, and is a hundred times as fast.
                return str(json.loads(quoted[1]))
        import yaml

        try:
            return str(yaml.load("\n".join(lines).strip(), yaml.BaseLoader))
        except (yaml.YAMLError, ValueError, OverflowError):  # As in "C:\Users", which is meant as it stands.
            return inner
    if "#" in text:  # "Fixes issue #12" has no comment in it, whatever YAML says.
        bare = (re.split(r"(?:^|\s)#(?:\s|$)", line, maxsplit=1)[0].strip() for line in lines)
        text = " ".join(filter(None, bare))
    return "" if text in ("null", "~") else text


def split_list(text: str) -> list[str]:
    """At commas and spaces, but not inside quotes or brackets."""
    if re.fullmatch(r"[\w\s,]*", text):  # The usual case, at a tenth of the cost.
        return [item for item in text.replace(",", " ").split() if item != "null"]
    items = []
    start = depth = 0
    quote = ""
    for index, char in enumerate(text):
        if quote:
            quote = "" if char == quote else quote
        elif char in "'\"" and index == start:
            quote = char
        elif char in "({":
            depth += 1
        elif char in ")}":
            depth = max(0, depth - 1)
        elif not depth and (char == "," or char.isspace()):
            items.append(text[start:index])
            start = index + 1
    return [value for item in (*items, text[start:]) if (value := _scalar([item]))]
