"""Reading Claude Code's JSON files. Imported only when one exists."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from weebill.config.layers import read_text
from weebill.core.errors import ConfigError

_STRING = r'"(?>(?:[^"\\\n]++|\\.)*)"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)\*/|(/\*(?s:.*))")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")


def read(file: Path) -> dict[str, Any]:
    """A settings file. One that cannot be read stops the start, since it may hold deny rules."""
    return parse(file, invalid)


def _broken(file: Path, problem: str, line: int) -> ConfigError:
    return ConfigError(f"{file}, line {line}: {problem}")


def parse(
    file: Path, error_for: Callable[[Path, str, int], ConfigError] = _broken, text: str = ""
) -> dict[str, Any]:
    """Comments, trailing commas and repeated keys are accepted. Anything else raises, naming the line."""
    text = text or read_text(file)
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(_blank, text)
    try:
        data = json.loads(text.rstrip() or "{}", object_pairs_hook=merged)
        if re.search(r"\\u[dD]", text):  # JSON can spell half a character, which nothing else can encode.
            data = json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(data, ensure_ascii=False)))
    except json.JSONDecodeError as error:
        raise error_for(file, f"it is not valid JSON: {error.msg}.", error.lineno) from None
    except (ValueError, RecursionError) as error:
        raise error_for(file, f"it is not valid JSON: {error}.", 1) from None
    if not isinstance(data, dict):
        raise error_for(file, "it must hold one JSON object.", 1)
    return data


def invalid(file: Path, problem: str, line: int = 1) -> ConfigError:
    return ConfigError(
        f"{file}, line {line}: {problem} Fix that and start again: Weebill does not run without its rules."
    )


def line_of(file: Path, text: str) -> int:
    """The first line that holds this key or string, else 1."""
    content = read_text(file).lower() if file.is_file() else ""  # --settings may give JSON in place of one.
    found = content.find(json.dumps(text, ensure_ascii=False).lower())
    return content.count("\n", 0, max(found, 0)) + 1


def _blank(match: re.Match[str]) -> str:
    """Spaces for what is dropped, so that lines keep their numbers. What a group matched stays."""
    return match[0] if match.lastindex else re.sub(r"[^\n]", " ", match[0])


def merged(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A second `deny` adds to the first. In plain JSON it would replace it."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        earlier = table.get(key)
        if isinstance(earlier, list) and isinstance(value, list):
            earlier.extend(value)
        elif isinstance(earlier, dict) and isinstance(value, dict):
            table[key] = merged([*earlier.items(), *value.items()])
        else:
            table[key] = value
    return table
