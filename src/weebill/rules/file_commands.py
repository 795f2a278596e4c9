"""`mkdir`, `touch`, `cp` and `mv`, where they do no more than the file tools could do unasked."""

import os
import re
from functools import cache
from itertools import dropwhile, islice
from pathlib import Path

from weebill.rules import files
from weebill.rules.paths import path_patterns
from weebill.rules.rule_set import RuleSet
from weebill.rules.shell import expansion, tree
from weebill.rules.shell.folders import WorkingFolders
from weebill.rules.shell.syntax import CommandPart, Script, Word
from weebill.workspace.context import Access, Context

# Other options make links or backups, follow links, or name the target in another way.
_OPTIONS = {
    "mkdir": r"-[pv]+|--(parents|verbose)",
    "touch": r"-[acm]+",
    "cp": r"-[rRapfnv]+|--(recursive|archive|force|no-clobber|verbose)",
    "mv": r"-[fnv]+|--(force|no-clobber|verbose)",
}
MAX_FILES = 1_000  # In one folder that is copied or moved.
MAX_NAME = 1_000  # Characters.


def staged_parts(command: str, parts: list[CommandPart], has_redirects: bool) -> list[CommandPart]:
    """Of the parts that may write, those that could find other files than are there now."""
    changing = [part for part in parts if part.program != "mkdir"]  # A new folder holds nothing to copy.
    at_once = re.search(r"(?<![&|>])[&|](?![&|>])|[<>]\(", command)
    if has_redirects or (len(changing) > 1 and (at_once or changing[0].may_repeat)):
        return parts
    return parts[parts.index(changing[0]) + 1 :] if changing else []


class FileCommands:
    """Judges one part. `staged` says that another part may first change what this one finds."""

    def __init__(self, ctx: Context, rule_set: RuleSet, script: Script, staged: bool) -> None:
        self.ctx, self.rule_set, self.script, self.staged = ctx, rule_set, script, staged
        self.programs = set(map(os.path.realpath, os.get_exec_path(ctx.workspace.settings.env)))
        self.protected = files.protected_paths(ctx)
        self.real_folder = cache(os.path.realpath)

    def allow(self, part: CommandPart, cwd: WorkingFolders) -> bool:
        if not part.is_system_program or part.program not in _OPTIONS or not cwd.known:
            return False
        if part.started_by and not part.started_by.is_wrapper:  # That may start it in another folder.
            return False
        values_may_change = self.staged and any(word.glob for words in part.values.values() for word in words)
        variants = [part] if values_may_change else expansion.variants(part, self.script, cwd)
        self.staged |= part.may_repeat
        return all(self.only_edits(variant, cwd) for variant in variants)

    def only_edits(self, part: CommandPart, cwd: WorkingFolders) -> bool:
        operands = list(
            dropwhile(lambda word: re.fullmatch(_OPTIONS[part.program], word.text), part.words[1:])
        )
        operands = [plain for word in operands for plain in expansion.without_braces(word)]
        if not operands or not all(self.is_plain(word, cwd) for word in operands):
            return False
        if part.program in ("mkdir", "touch"):
            return all(self.may_create(path) for word in operands for path in cwd.paths(word) or ())
        *sources, target = operands
        recursive = any(re.match(r"-\w*[rRa]|--(rec|arc)", argument) for argument in part.arguments)
        # A folder may hold more by then, and a copy of that could write through a link.
        if not sources or target.glob or (recursive and self.staged):
            return False
        try:
            return all(
                self.may_transfer(part.program, source, destination, os.path.basename(word.text) == ".")
                for folder in (WorkingFolders([folder], cwd.home) for folder in cwd.possible)
                for word in sources
                for source in folder.paths(word) or ()
                for destination in folder.paths(target) or ()
            )
        except OSError:
            return False

    def is_plain(self, word: Word, cwd: WorkingFolders) -> bool:
        """Not an option, nor a file that could later be taken for one, nor a way back out of a new folder."""
        if len(word.text) > MAX_NAME:
            return False
        if re.search(r"^$|(^|/)-|[^./][^/]*/+(\./+)*\.\.(/|$)", word.text) or (word.glob and self.staged):
            return False
        return cwd.paths(word) is not None

    def may_transfer(self, program: str, source: Path, target: Path, content_only: bool) -> bool:
        """`content_only` is for `cp -r folder/. target`."""
        access: Access = "write" if program == "mv" else "read"
        # A link in a new place could lead a later part out of the workspace.
        if os.path.islink(source) or source.name == ".." or not self.allows(source, access):
            return False
        if str(self.ctx.files.resolve(source)) in self.ctx.agent.policy.roots:
            return False
        entries = list(islice(tree.entries(source), MAX_FILES + 1))
        if len(entries) > MAX_FILES or any(entry.is_symlink() for entry in entries):
            return False
        if not all(self.allows(Path(entry.path), access) for entry in entries):
            return False
        inner = [entry.path.removeprefix(os.path.join(source, "")) for entry in entries]
        is_folder = os.path.isdir(target)
        places = [] if is_folder and not (self.staged or content_only) else [target]
        if not content_only and (is_folder or len(self.script.parts) > 1):  # Another part may create it.
            places.append(target / source.name)
        if program == "mv" and self.staged and not os.path.isfile(source) and self.has_path_rules():
            return False
        return all(self.may_create(place / name) for place in places for name in ["", *inner])

    def may_create(self, path: Path) -> bool:
        """Not over a link, and nothing that a later read-only part would run: a program, or a repository."""
        if (
            os.path.islink(path)
            or path.name.upper() == "HEAD"
            or self.real_folder(os.path.dirname(path)) in self.programs
        ):
            return False
        return self.allows(path, "write")

    def has_path_rules(self) -> bool:
        policy = self.ctx.agent.policy
        return any(path_patterns(self.ctx, policy.deny + policy.ask, ("read", "edit"), True))

    def allows(self, path: Path, access: Access) -> bool:
        return (
            files.judge_path(self.ctx, self.rule_set, path, access, protected=self.protected).decision
            == "allow"
        )
