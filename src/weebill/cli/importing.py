"""Shortcuts for the imports of a start, which take most of its time. Only the command uses them."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader


class OwnModuleFinder:
    """Finds our modules by their file names, where Python would list and search each folder.

    That saves a seventh of the time that they take. Whatever it does not find is left to Python.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not (path and name.startswith("weebill.")):
            return None
        stem = path[0] + os.sep + name.rpartition(".")[2]
        for file, folders in ((f"{stem}.py", None), (f"{stem}{os.sep}__init__.py", [stem])):
            if os.access(file, os.F_OK):
                spec = ModuleSpec(name, SourceFileLoader(name, file), origin=file)
                spec.has_location, spec.submodule_search_locations = True, folders
                return spec
        return None


def prepare() -> None:
    """Call before anything else of ours is imported."""
    gc.disable()  # Imports make many objects and no garbage.
    if OwnModuleFinder not in sys.meta_path:
        sys.meta_path.insert(0, OwnModuleFinder)
    # msgspec prefers typing_extensions, which takes 4 ms, to `typing`, which has all that it needs.
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]  # Makes its import fail.
        try:
            import msgspec  # noqa: F401
        finally:
            del sys.modules["typing_extensions"]


def finish() -> None:
    """Call once the interface is imported. The garbage collector then passes over all that exists so far."""
    gc.freeze()
    gc.enable()
