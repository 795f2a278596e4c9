"""Reading instruction files, and following their imports."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from weebill.config.layers import read_text
from weebill.config.trust import Claim
from weebill.core.agent import Agent
from weebill.core.errors import ConfigError
from weebill.features.context.instructions.repeats import Repeats
from weebill.features.context.instructions.sources import MAX_FILES, Sources
from weebill.host import Host
from weebill.workspace.context import context_for

MAX_IMPORT_DEPTH = 4
MAX_WHEN = 300  # Characters that the model is told of a rule that it may choose to read.
MAX_IMPORTS = 500  # Words with an @ that are looked at in one file.


class Loader:
    """Reads an agent's instruction files and their `@` imports. One loader gives no text twice."""

    def __init__(self, host: Host, agent: Agent) -> None:
        self._paths, self._trust = host.paths, host.trust
        self._files = context_for(agent).files
        self.problems: list[str] = []
        self.sources = Sources(host, Path(agent.policy.roots[0]), self.problems)
        self._seen: set[Path] = set()
        self._texts: dict[str, str] = {}
        self._repeats = Repeats()
        self._nested = False  # Whether the files that are being read hold only for some paths.

    def always_loaded(self) -> dict[str, str]:
        """The texts that always apply, by the name to show: the user's, then the root's and down."""
        for each in self.sources.always():
            if each.text is None:
                self._add(each.origin.path, not each.origin.project, each.origin.path, 0)
            else:
                self._keep(each.origin.path, each.text.strip())
        lines = []
        for rule in self.sources.on_request():
            file = rule.origin.path
            with suppress(ConfigError):
                self._check_allowed(file, Path(os.path.realpath(file)), not rule.origin.project, file, 0)
                lines.append(f"- {self.display_name(file)}: {(rule.when or '')[:MAX_WHEN]}")
        if lines:
            self._texts["Further rules"] = "\n".join(
                ["Read one of these files when it fits the task.", *lines]
            )
        return dict(self._texts)

    def nested(self, files: Iterable[Path]) -> dict[str, str]:
        before, self._nested = len(self._texts), True
        for file in files:
            self._add(file, self.sources.is_users(file), file, 0)
        return dict(list(self._texts.items())[before:])

    def has_all_of(self, file: Path) -> bool:
        """Whether what is loaded says all that this file does."""
        if Path(os.path.realpath(file)) in self._seen:
            return True
        try:
            return not self._repeats.without(
                re.sub(r"(?m)^@\S*(AGENTS|CLAUDE)\.md$", "", self._read(file)).strip()
            )
        except ConfigError:
            return False

    def _read(self, file: Path) -> str:
        text = read_text(file).strip()
        if not self.sources.has_header(file):
            return text
        from weebill.config import frontmatter

        return frontmatter.parse(text, str(file)).body

    def _add(self, file: Path, is_users: bool, source: Path, depth: int) -> None:
        if not os.path.isfile(file) or (real := Path(os.path.realpath(file))) in self._seen:
            return
        try:
            self._check_allowed(file, real, is_users, source, depth)
            self._seen.add(real)
            text = self._read(file)
        except ConfigError as error:
            self.problems.append(f"Skipped the instructions in {self.display_name(file)}: {error}")
            return
        self._keep(file, text)
        for word in islice(_imports(text), MAX_IMPORTS):
            target = self._paths.expand(word) if word.startswith("~/") else real.parent / word
            self._add(Path(os.path.normpath(target)), is_users, file, depth + 1)

    def _keep(self, file: Path, text: str) -> None:
        if new := self._repeats.without(text):
            self._texts[self.display_name(file)] = new
            self._repeats.add(text, everywhere=not self._nested)

    def _check_allowed(self, file: Path, real: Path, is_users: bool, source: Path, depth: int) -> None:
        """Raise ConfigError if a limit, a deny rule or missing trust keeps the file out."""
        if depth > MAX_IMPORT_DEPTH:
            raise ConfigError(f"imports nest at most {MAX_IMPORT_DEPTH} deep.")
        if len(self._seen) >= MAX_FILES:
            raise ConfigError(f"at most {MAX_FILES} files are loaded.")
        if reason := self._files.refusal(real, "read") or self._files.refusal(file, "read"):
            raise ConfigError(reason)
        if not (
            is_users
            or any(map(real.is_relative_to, (self.sources.root, self.sources.main_root)))
            or self._files.inside(real)
        ):
            claim = Claim(self.display_name(source), f"send {real}, from outside the project, to the model")
            if not self._trust.allows(claim):
                raise ConfigError("it is outside the project, and not trusted.")

    def display_name(self, file: Path) -> str:
        if file.is_relative_to(self.sources.root):
            return Path(os.path.relpath(file, self.sources.workspace)).as_posix()
        home = self._paths.home
        return f"~/{file.relative_to(home).as_posix()}" if file.is_relative_to(home) else str(file)


def fit(texts: dict[str, str], limit: int, problems: list[str]) -> dict[str, str]:
    """The texts cut to `limit` characters in all. The longest are cut first, so none crowds out the rest."""
    fitted = dict(texts)
    for done, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        text = texts[name]
        share = limit // (len(texts) - done)
        if len(text) > share:
            cut = f"the first {share:,} of {len(text):,} characters"
            fitted[name] = f"{text[:share]}\n[These are {cut}. Read the file for the rest.]"
            problems.append(f"{name} is too long: the model is given {cut}. Shorten it.")
        limit -= min(len(text), share)
    return fitted


def _imports(text: str) -> Iterator[str]:
    fence = ""
    for line in text.split("\n") if "@" in text else ():
        if (mark := line.lstrip()[:3]) in ("```", "~~~") and fence in ("", mark):
            fence = "" if fence else mark
        elif not fence and "@" in line:
            for word in re.findall(r"(?<![^\s(])@((?:\\ |[^\s\0])+)", re.sub(r"`[^`]*`", "", line)):
                yield word.rstrip(".,;:!?)").replace("\\ ", " ")
