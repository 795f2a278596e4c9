"""The permissions in one of Claude Code's settings files. Imported only when such a file exists."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weebill.config import claude_files
from weebill.config.dialects.found import Entries
from weebill.config.settings import absolute
from weebill.config.trust import Claim
from weebill.core.errors import ConfigError
from weebill.core.policy import Mode
from weebill.rules import language
from weebill.rules.paths import path_specifier

if TYPE_CHECKING:
    from weebill.rules.rule_set import RuleKind, RuleSet

_KINDS: tuple[RuleKind, ...] = ("deny", "ask", "allow")
_MODES: dict[str, Mode] = {
    "default": "default",
    "manual": "default",
    "plan": "plan",
    "acceptEdits": "accept-edits",
}
_OTHER_MODES = {
    "bypassPermissions": "To skip the questions here too, set `auto_approve = true` in Weebill's config.",
    "auto": 'Weebill\'s auto mode works by a sandbox. To use it, set `mode = "auto"` in its config.',
    "dontAsk": "With -p, whatever would ask is refused.",
}
_KEYS = (*_KINDS, "additionaldirectories", "defaultmode")


def load_all(rule_set: RuleSet) -> None:
    for entries in rule_set.settings.setups.permissions:
        _load(rule_set, entries)
    # A plugin's texts send the model to its other files.
    for origin in (plugin.origin for plugin in rule_set.settings.setups.plugins):
        if not origin.project:
            rule = f"Read({path_specifier(origin.path.resolve())}/**)"
            rule_set.add("allow", rule, f"the plugin {origin.plugin}")


def _load(rule_set: RuleSet, entries: Entries) -> None:
    """Put one file's rules, folders and mode in effect. Raises ConfigError if a restriction is not valid."""
    paths, agent, setups = rule_set.paths, rule_set.agent, rule_set.settings.setups
    origin, table = entries.origin, list(entries.table.items())
    file, base = origin.path, origin.project or paths.workspace
    source, is_users = rule_set.shown(file), not origin.project

    def trusted(key: str, value: str) -> bool:
        claim = Claim(source, f"permissions.{key} = {json.dumps(value)}")
        return is_users or rule_set.settings.trust.allows(claim)

    def report(key: str, problem: str, near: str) -> None:
        """Going on without a rule that restricts would loosen the rules."""
        line = claude_files.line_of(file, near)
        if key in ("deny", "ask"):
            raise claude_files.invalid(file, problem, line)
        setups.unused(origin, f"`{near[:60]}`", f"Line {line}: {problem}")

    def strings(key: str) -> list[str]:
        found = []
        for value in _values(table, key):
            items = value if isinstance(value, list) else [value]
            if all(isinstance(item, str) for item in items):
                found += items
            else:
                report(key, f"permissions.{key} must be a list of strings.", key)
        return found

    for kind in _KINDS:
        for text in strings(kind):
            try:
                rule = language.parse(text)
            except ConfigError as error:
                report(kind, f"permissions.{kind}: {error}", text)
                continue
            if is_users:
                rule_set.add(kind, _below(rule, file.parent, paths.home), source)
            elif kind != "allow" or trusted(kind, text):
                rule_set.add_from(base, kind, text, source)

    for name in strings("additionalDirectories"):
        folder = paths.expand(name if is_users else absolute(name, base))
        if os.path.isdir(folder) and trusted("additionalDirectories", name):
            agent.grant(roots=tuple(dict.fromkeys([*agent.granted.roots, os.path.realpath(folder)])))

    if unknown := [f"`permissions.{key[:60]}`" for key, _ in table if key.lower() not in _KEYS]:
        setups.unused(
            origin, ", ".join(unknown), "Weebill has no such setting. See docs/reference/permissions.md."
        )
    wanted = str(next(iter(_values(table, "defaultMode")), ""))
    mode = _MODES.get(wanted)
    if wanted and not mode:
        remedy = _OTHER_MODES.get(wanted, f"The modes here are {', '.join(_MODES)}.")
        setups.unused(origin, f"the `defaultMode` {wanted[:40]}", remedy)
    if not mode or rule_set.mode_chosen:
        return
    if mode != "accept-edits" or trusted("defaultMode", "acceptEdits"):
        rule_set.mode_chosen = True
        agent.grant(mode=mode)


def _below(rule: language.Rule, folder: Path, home: Path) -> str:
    """In the user's own file, a path that starts with one "/" is below that file's folder."""
    if rule.tool not in ("read", "edit"):
        return rule.text
    rooted = rule.specifier.startswith("/") and not rule.specifier.startswith("//")
    start = "~/.claude" if folder == home / ".claude" else path_specifier(folder)
    return rule.text.replace("(", f"({start}", 1) if rooted else rule.text


def _values(pairs: Iterable[tuple[str, Any]], key: str) -> list[Any]:
    """What is set under this key, in any letter case."""
    return [value for name, value in pairs if name.lower() == key.lower() and value]
