"""Package caches for auto mode.

Each project has its own, in the data folder. The user's caches, and other projects', are never written, so
nothing that a command puts in one is run outside the sandbox or installed elsewhere.
"""

import os
import re
import time
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from msgspec import Struct

from weebill.config.project import project_root
from weebill.features.safety.sandbox.backend import Confinement
from weebill.features.safety.sandbox.places import resolved, within
from weebill.system.paths import Paths, folder_key
from weebill.system.storage import remove_tree
from weebill.workspace.launch import Launch

FOLDER = "sandbox-caches"
UNUSED_DAYS = 30


class Cache(Struct):
    """Where a program keeps what it has downloaded or built."""

    name: str
    variable: str  # Moves the folder.
    default: str = ""  # The folder, from the home. Without one it lies in ~/.cache, unless it is moved.
    parts: tuple[str, ...] = ("",)  # What is replaced in it. The rest is settings and installed programs.
    made_for: str | None = None  # A pattern for the commands that get the folder made if it is missing.


_PNPM = Cache("pnpm", "PNPM_HOME", ".local/share/pnpm", ("store", ".tools"))
CACHES = (
    Cache("cache", "XDG_CACHE_HOME", ".cache", made_for=""),
    Cache("npm", "npm_config_cache", ".npm"),
    _PNPM,
    Cache("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry"),
    Cache("bun", "BUN_INSTALL_CACHE_DIR", ".bun/install/cache"),
    Cache("cargo", "CARGO_HOME", ".cargo", ("registry", "git")),
    Cache("go", "GOPATH", "go", ("pkg",)),
    Cache("gradle", "GRADLE_USER_HOME", ".gradle"),
    Cache("maven", "", ".m2", ("repository", "wrapper"), made_for=r"\bmvnw?\b"),
    Cache("nuget", "NUGET_PACKAGES", ".nuget/packages"),
    Cache("dart", "PUB_CACHE", ".pub-cache"),
    Cache("pip", "PIP_CACHE_DIR"),
    Cache("uv", "UV_CACHE_DIR"),
    Cache("poetry", "POETRY_CACHE_DIR"),
    Cache("yarn-classic", "YARN_CACHE_FOLDER"),
    Cache("go-build", "GOCACHE"),
    Cache("go-modules", "GOMODCACHE"),
    Cache("deno", "DENO_DIR"),
    Cache("composer", "COMPOSER_CACHE_DIR"),
)
# What commands still need of the user's own folders, read-only: settings, and browsers for tests.
_KEPT = {
    "cache": ("ms-playwright", "puppeteer", "Cypress"),
    "gradle": ("init.d", "init.gradle", "init.gradle.kts", "gradle.properties"),
}


class Caches:
    """One project's caches. Its subfolders share them."""

    def __init__(self, paths: Paths) -> None:
        self._home = resolved(paths.home)
        project = project_root(paths.workspace, paths.home)
        self.folder = resolved(paths.private(FOLDER, folder_key(project)))
        self.folder.touch()

    def provide(self, launch: Launch, confinement: Confinement, can_mount: bool) -> None:
        """Mount each where its program looks. Where there is nothing to mount on, set its variable."""
        # What is mounted lies beside `moved`. Inside it, a command could swap it for a link.
        moved = self.folder / "moved"
        for cache in CACHES:
            chosen = launch.env.get(cache.variable) or launch.env.get(cache.variable.upper(), "")
            if can_mount and not (chosen or cache.default):
                continue
            if chosen and not os.path.isabs(chosen):  # In the workspace, or a word such as `off`.
                continue
            place = os.path.join(self._home, chosen.partition(os.pathsep)[0] or cache.default)
            if can_mount and self._mount(cache, place, launch.command, confinement):
                continue
            if cache.variable and not (chosen and within(Path(place), confinement.writable)):
                launch.env.pop(cache.variable.upper(), None)
                launch.env[cache.variable] = os.path.join(moved, cache.name)
        moved.mkdir(parents=True, exist_ok=True)
        confinement.writable.append(moved)
        self._place_pnpm_store(launch)
        # uvx takes a lock there. A mount would cover the tools that the user has installed.
        launch.env["UV_TOOL_DIR"] = os.path.join(moved, "uv-tools")
        if can_mount:  # No hard link crosses a mount, and uv would warn of that at each install.
            launch.env["UV_LINK_MODE"] = "copy"

    def _place_pnpm_store(self, launch: Launch) -> None:
        """Unless it is told where, pnpm puts a store that it cannot hard-link from into the project."""
        store = os.path.join(launch.env.get("PNPM_HOME") or self._home / _PNPM.default, "store")
        launch.env["pnpm_config_store_dir"] = store
        if "pnpm" in launch.command or os.path.exists(launch.cwd / "pnpm-lock.yaml"):
            launch.env["npm_config_store_dir"] = store  # Before pnpm 11. npm warns of this name.

    def _mount(self, cache: Cache, place: str, command: str, confinement: Confinement) -> bool:
        """Whether the program can now write in its usual place."""
        if not os.path.isdir(place) and (cache.made_for is None or not re.search(cache.made_for, command)):
            return False
        for part in cache.parts:
            target = resolved(os.path.join(place, part))
            if within(target, [*confinement.writable, *confinement.caches]):
                continue
            if self._home.is_relative_to(target):
                return False
            own = self.folder / f"{cache.name}-{part}".rstrip("-")
            try:
                for folder in filterfalse(os.path.isdir, (target, own)):
                    folder.mkdir(parents=True, exist_ok=True)
            except OSError:
                return False
            confinement.caches[target] = own
            kept = (target / name for name in _KEPT.get(cache.name, ()))
            confinement.keep_readable += filter(os.path.exists, kept)
        return True

    def remove_unused(self) -> None:
        """Delete the caches of projects where auto mode has not run a command for a while."""
        with suppress(OSError):
            for folder in self.folder.parent.iterdir():
                if time.time() - folder.stat().st_mtime > UNUSED_DAYS * 86_400:
                    remove_tree(folder)
