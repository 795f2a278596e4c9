"""Which files a search looks at: a folder, a glob, a type, the ignore files and the path rules."""

import os
import re
import time
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from weebill.core.errors import ToolError
from weebill.formats.file_walk import is_wholly_ignored
from weebill.formats.globs import GlobSet, search_globs
from weebill.formats.printable import visible
from weebill.system.file_names import composed
from weebill.tools import file_types, ripgrep
from weebill.tools.ripgrep import Query
from weebill.workspace.context import Context

MAX_COUNTED = 1000  # Files. Totals stop here, since each must pass the path rules before it counts.


class SearchScope:
    """The folder to search and the files wanted there. Names are bytes, relative to `base`."""

    def __init__(self, ctx: Context, path: str, glob: str, type: str = "") -> None:
        self.ctx, self.file, self.began = ctx, "", time.monotonic()
        self.base, self.named = ctx.files.check(path, "read"), ctx.files.named(path)
        if not self.base.is_dir():
            self.file, glob, type = ctx.files.regular(path).name, "", ""
            self.base = self.named = self.base.parent
        negated, glob = glob.startswith("!"), glob.removeprefix("!")
        if "\0" in glob or len(glob) > 1000:
            raise ToolError("The glob is too long, or holds a NUL character.")
        if glob.endswith("/"):
            glob += "**"
        folders = re.match(r"[^*?{\\]*/", glob)
        if folders and "[" in folders[0] and not os.path.isdir(self.named / folders[0]):
            folders = re.match(r"[^*?\[{\\]*/", glob)  # A set of letters, not a folder such as app/[id].
        if folders and not negated:
            self._descend(folders[0])
            glob = "/" + glob[folders.end() :]
        try:
            self._globs = search_globs(composed(glob) or "*")
        except ValueError as error:
            raise ToolError(f"The glob {glob} {error}.") from None
        last = glob.rpartition("/")[2]
        # The engine can test such a name as it walks. Not one with `?`, which ripgrep takes for one byte,
        # nor one with an accent, which can be stored in two ways.
        simple = not negated and re.fullmatch(r"(?a)[\w.*-]*(\{[\w.*-]+(,[\w.*-]+)*\}[\w.*-]*)?", last)
        self.name = last if simple and last.strip("*") and "**" not in last else ""
        # Whether the search engine's own test of names is all that is needed.
        self._name_suffices = not negated and re.sub(r"^/?\*\*/", "", glob) in (self.name, "*", "**")
        self._negated = negated
        self._type = file_types.glob_for(type) if type.strip() else ""
        self.name = self.name or self._type

    def _descend(self, folders: str) -> None:
        """Start the walk in the plain folders that a glob begins with."""
        named = self.ctx.files.named(folders) if folders.startswith("~/") else self.named / folders
        base = self.ctx.files.check(named, "read")
        if not (base.is_relative_to(self.base) or self.ctx.files.inside(base)):
            raise ToolError(f"The glob leads out of the workspace. Give {base} as `path` instead.")
        self.base, self.named = base, named

    async def ask(self, query: Query, seconds: float = ripgrep.SECONDS) -> tuple[bytes, bool]:
        if not self.base.is_dir():  # The glob begins with a folder that does not exist.
            return b"", False
        query = query if query.files else replace(query, top=self._top)
        return await ripgrep.ask(self.ctx, query, self.base, seconds)

    @cached_property
    def _top(self) -> str:
        """The folder where the ignore files begin to count, if those above it would hide everything."""
        roots = map(Path, self.ctx.agent.policy.roots)
        root = next((root for root in roots if self.base.is_relative_to(root)), self.base)
        return str(root) if is_wholly_ignored(root) else ""

    def matching(self, names: Iterable[bytes]) -> list[bytes]:
        if self._type and self._type != self.name:
            is_of_type = GlobSet(search_globs(self._type)).matches
            names = (name for name in names if is_of_type(os.fsdecode(name)))
        if self._name_suffices:
            return list(names)
        matches = GlobSet(self._globs).matches
        return [name for name in names if matches(composed(os.fsdecode(name))) != self._negated]

    def readable(self, names: Iterable[bytes]) -> list[bytes]:
        """The first of these that no rule closes: one more than are counted, if there are that many."""
        refusal, folders = self.ctx.files.refusal, {self.base, self.named}
        names = (n for n in names if not any(refusal(f / os.fsdecode(n), "read") for f in folders))
        return list(islice(names, MAX_COUNTED + 1))

    @cached_property
    def _shown_prefix(self) -> str:
        folder = self.ctx.files.shown(self.base)
        return "" if folder == "." else folder.rstrip("/") + "/"

    def shown(self, name: bytes) -> str:
        return visible(self._shown_prefix + name.decode(errors="backslashreplace")).replace("\n", "\\n")
