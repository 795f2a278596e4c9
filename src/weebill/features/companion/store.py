"""The state file, which the terminal, a subcommand and the MCP server may all change at once."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from weebill.core.errors import WeebillError
from weebill.features.companion.state import VERSION, Collection
from weebill.system.storage import locked, write_atomic

MAX_BYTES = 16_000_000
T = TypeVar("T")


class _Versioned(msgspec.Struct):
    version: int


class Store:
    """Reads and writes pets.json under a lock. Its methods block, so they run in a thread."""

    def __init__(self, path: Path, report: Callable[[str], object]) -> None:
        self.path, self._report = path, report

    def read(self) -> Collection:
        """Needs no lock, since a write replaces the file whole."""
        try:
            return self._decode()
        except ValueError:
            return self.change(lambda collection: None)[0]

    def change(self, change: Callable[[Collection], T]) -> tuple[Collection, T]:
        """Read, change and write as one step. If `change` raises, nothing is written."""
        with locked(self.path.with_suffix(".lock")):
            try:
                collection = self._decode()
            except ValueError as error:
                aside = self.path.with_name(f"damaged-{os.urandom(4).hex()}.json")
                self.path.rename(aside)
                self._report(
                    f"The companion's file is damaged ({error}). It is kept as {aside}. "
                    f"Mend it and move it back to {self.path.name}, or hatch again with /buddy."
                )
                collection = Collection(VERSION)
            result = change(collection)
            if collection.pets:
                write_atomic(self.path, msgspec.json.encode(collection), 0o600)
            return collection, result

    def _decode(self) -> Collection:
        try:
            if self.path.stat().st_size > MAX_BYTES:
                raise ValueError(f"it is over {MAX_BYTES:,} bytes")
            text = self.path.read_text("utf-8-sig")
            if msgspec.json.decode(text, type=_Versioned).version > VERSION:
                raise WeebillError(f"{self.path} is from a newer Weebill. Upgrade to see your companion.")
            return msgspec.json.decode(text, type=Collection)
        except FileNotFoundError:
            return Collection(VERSION)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
