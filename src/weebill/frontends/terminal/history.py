"""What the user has sent in this workspace, kept between runs."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import msgspec

from weebill.config.keys import MIN_SECRET
from weebill.core.errors import WeebillError
from weebill.core.session import encode
from weebill.system.paths import Paths
from weebill.system.storage import locked, owner_only, write_atomic

VERSION = 1
MAX_ENTRIES = 1000
MAX_ENTRY = 20_000  # Characters. A longer prompt lasts only for this run.
MAX_BYTES = 2_000_000  # Past this, the file is cut to its newest entries.
_KEY = re.compile(r"\bsk-[\w-]{20,}")  # Keys that the settings do not know have this form.


class _Entry(msgspec.Struct):
    version: int
    text: str


class History:
    """Earlier prompts, in a JSON Lines file for each workspace, with API keys masked."""

    def __init__(self, paths: Paths, secrets: Callable[[], set[str]]) -> None:
        self._paths, self._secrets = paths, secrets
        self._file = paths.data / "prompts" / f"{paths.workspace_key}.jsonl"

    @cached_property
    def entries(self) -> list[str]:
        """Oldest first."""
        found = []
        with suppress(OSError):
            for line in self._file.read_bytes().split(b"\n")[-MAX_ENTRIES - 1 :]:
                with suppress(ValueError):
                    if (entry := msgspec.json.decode(line, type=_Entry)).version == VERSION:
                        found.append(entry.text)
        return found

    def add(self, text: str) -> None:
        if self.entries[-1:] == [text]:
            return
        self.entries.append(text)
        del self.entries[:-MAX_ENTRIES]
        # A short key is a stand-in for a local server, and may well be an ordinary word.
        for secret in (secret for secret in self._secrets() if len(secret) >= MIN_SECRET):
            text = text.replace(secret, "[key]")
        if len(text) <= MAX_ENTRY:
            with suppress(OSError, WeebillError):  # A full disk must not stop the prompt itself.
                self._store(encode(_Entry(VERSION, _KEY.sub("[key]", text))) + b"\n")

    def _store(self, line: bytes) -> None:
        folder = self._paths.private("prompts")
        with open(self._file, "ab+", opener=owner_only) as file:
            if size := file.tell():
                file.seek(size - 1)
            file.write(line if file.read(1) in (b"", b"\n") else b"\n" + line)
        if size > MAX_BYTES:
            with locked(folder / "lock"):
                newest = self._file.read_bytes()[-MAX_BYTES // 2 :]
                write_atomic(self._file, newest.partition(b"\n")[2], 0o600)
