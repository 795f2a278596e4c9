"""Variables and files of settings, without the secrets in them."""

import os
import re
import stat
from functools import lru_cache
from pathlib import Path

from weebill.formats.secrets import SECRET_NAME, SECRET_VALUE, SWITCHES

MAX_SETTINGS_BYTES = 1_000_000  # A larger file of settings is hidden whole.
_LOGIN_IN_URL = re.compile(r"""(?<=://)[^\s/@:"']*:[^\s/"']*@|(?:(?<=https://)|(?<=http://))[^\s/"']+@""")
_KEY = re.compile(r"""(?<![\w.-])([\w.-]+)["']?[ \t]*(?:=[ \t]*|:[ \t]+)""")
_VALUE = re.compile(r"""'[^'\n]*'|"[^"\n]*"|[^\r\n;]*""")
_XML_SECRET = re.compile(r"<(password|passphrase)>[^<]+</\1>")


@lru_cache(maxsize=1024)
def redacted_variable(name: str, value: str) -> str | None:
    """The value without a login in it, or None if all of it is a secret."""
    if value.lower() not in SWITCHES and (SECRET_NAME.search(name) or SECRET_VALUE.match(value)):
        return None
    if name.startswith("GIT_CONFIG_VALUE_") and value.lower().startswith("authorization"):
        return ""  # Git fails if one of its numbered variables is missing.
    return _LOGIN_IN_URL.sub("", value)


def redacted_file(file: str) -> bytes | None:
    """The file without its secrets, or None if it has none."""
    try:
        found = os.stat(file)
        if not stat.S_ISREG(found.st_mode):
            return None
        return b"" if found.st_size > MAX_SETTINGS_BYTES else _redact(Path(file).read_bytes())
    except OSError:
        return None


@lru_cache(maxsize=64)
def _redact(data: bytes) -> bytes | None:
    text = _XML_SECRET.sub(r"<\1></\1>", _LOGIN_IN_URL.sub("", os.fsdecode(data)))
    pieces, copied = [], 0
    for key in _KEY.finditer(text):
        if key.start() < copied or not SECRET_NAME.search(key[1]):
            continue
        value = _VALUE.match(text, key.end())
        if value and value[0].strip().lower() not in SWITCHES:
            pieces.append(f'{text[copied : key.end()]}""')
            copied = value.end()
    cleaned = os.fsencode(SECRET_VALUE.sub("", "".join(pieces) + text[copied:]))
    return None if cleaned == data else cleaned
