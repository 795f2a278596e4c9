"""Reading a table of hooks, in Claude Code's format."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from weebill.config.dialects.found import Entries, Origin
from weebill.config.project import script_digests
from weebill.config.trust import Claim
from weebill.core.errors import ConfigError
from weebill.host import Host
from weebill.rules import language
from weebill.rules.claude_names import RENAMED_AGENTS, RENAMED_TOOLS

EVENTS = (
    "SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse",
    "PostToolUseFailure", "Stop", "SubagentStart", "SubagentStop", "PreCompact", "Notification", "SessionEnd",
)  # fmt: skip
MAX_HOOKS = 200  # In one file.
# Each type of hook, and the field that it needs.
_TYPES = {"command": "command", "http": "url", "prompt": "prompt", "callback": "function"}
_Text = Annotated[str, msgspec.Meta(max_length=20_000)]
_THEIR_NAMES = {
    "condition": "if",
    "detached": "async",
    "on_failure": "onFailure",
    "allowed_variables": "allowedEnvVars",
}


class HookConfig(msgspec.Struct, rename=_THEIR_NAMES):
    """One hook from a config file: what it does, and the event and matcher that make it run."""

    type: str = "command"
    command: _Text = ""
    args: list[str] | None = None  # With these, `command` is a program and no shell is used.
    url: _Text = ""
    headers: dict[str, str] = {}
    allowed_variables: list[str] = []  # Those that a header may name.
    prompt: _Text = ""
    model: str = ""
    function: Any = None  # From a program: an async function from the hook's input to its JSON answer.
    matcher: str = ""
    condition: str = ""  # A permission rule that the call must match.
    timeout: Annotated[float, msgspec.Meta(gt=0, le=86_400)] | None = None
    detached: bool = False
    once: bool = False  # In front matter: it runs one time in a session.
    on_failure: str = ""
    # These come from where it was found, whatever the file says.
    event: str = ""
    source: str = ""
    origin: Origin | None = None
    scoped: bool = False  # It holds only while its file, a skill or an agent, is in use.
    folder: str = ""  # Where it runs.

    @property
    def action(self) -> str:
        """What it does, in a line."""
        if self.type == "command":
            return " ".join([self.command, *(json.dumps(arg, ensure_ascii=False) for arg in self.args or ())])
        if self.type == "callback":
            return f"a program's function {id(self.function):x}"
        return f"POST {self.url}" if self.type == "http" else f"ask a model: {self.prompt}"

    @property
    def variables(self) -> dict[str, str]:
        return dict(self.origin.variables if self.origin else ()) | {"CLAUDE_PROJECT_DIR": self.folder}

    @property
    def identity(self) -> tuple[str, ...]:
        """Hooks that are the same in this run once. Two plugins' `${CLAUDE_PLUGIN_ROOT}/x` are not."""
        return (self.action, self.origin.plugin if self.origin else "", json.dumps(self.headers))

    def matches(self, subject: str | None) -> bool:
        """Plain names are an exact list; anything else is a regular expression."""
        if subject is None or self.matcher in ("", "*"):
            return True
        renamed = RENAMED_AGENTS if self.event.startswith("Subagent") else RENAMED_TOOLS
        names = [subject, *(theirs for theirs, ours in renamed.items() if ours == subject)]
        if re.fullmatch(r"[\w\s|,-]+", self.matcher):
            return not {name.lower() for name in names}.isdisjoint(re.split(r"[\s|,]+", self.matcher.lower()))
        return any(re.search(self.matcher, name) for name in names)

    def trusted(self, host: Host) -> bool:
        """Asked before each run too, since a script can change during a session."""
        if not (self.origin and self.origin.project):
            return True
        when = " ".join(filter(None, [self.event, self.matcher, self.condition]))
        if self.type == "command":
            scripts = script_digests(self.action, Path(self.folder), self.variables)
            return host.trust.allows(Claim(self.source, f"on {when}, run: {self.action}", scripts))
        details = [f"{name}: {value}" for name, value in self.headers.items()]
        details += [f"${name}" for name in self.allowed_variables] + ([self.model] if self.model else [])
        summary = f"on {when}, {self.action}" + (f", with {', '.join(details)}" if details else "")
        return host.trust.allows(Claim(self.source, summary))

    def row(self, host: Host) -> list[str]:
        status = "not trusted" if not self.trusted(host) else "when in use" if self.scoped else "on"
        return [self.event, self.matcher, self.action, self.source, status]


def load(host: Host, entries: Entries, scoped: bool, handlers: list[HookConfig]) -> None:
    """Add the table's hooks to `handlers`. A scoped file's replace those that it had before a reload."""
    origin = entries.origin
    # A folder can turn off its own hooks, but not the user's or its repository's, which may be guards.
    if not host.settings.setups.hooks_off.isdisjoint((None, origin.project)):
        return
    if scoped:
        handlers[:] = [handler for handler in handlers if handler.origin != origin]
    known = {_key(handler) for handler in handlers}
    problems: list[tuple[str, str]] = []
    for handler in _parse_hooks(entries.table or {}, problems):
        handler.source = host.trust.source(origin.path) if origin.project else str(origin.path)
        handler.origin, handler.scoped = origin, scoped
        handler.folder = str(origin.project or host.paths.workspace)
        if (key := _key(handler)) not in known:
            known.add(key)
            handlers.append(handler)
            handler.trusted(host)  # Checking registers its claim, so that the user is asked at the start.
    for what, why in list(dict.fromkeys(problems))[:20]:
        host.skipped(origin, what, why)


def _key(handler: HookConfig) -> tuple[str, ...]:
    scope = handler.source if handler.scoped else ""
    return (handler.event, handler.matcher, handler.condition, handler.folder, scope, *handler.identity)


def _parse_hooks(table: Any, problems: list[tuple[str, str]]) -> Iterator[HookConfig]:
    if not isinstance(table, dict):
        problems.append(("`hooks`", "It must map events to lists."))
        return
    count = 0
    for name, groups in table.items():
        event = next((e for e in EVENTS if e.lower() == re.sub("[-_]", "", str(name)).lower()), None)
        if not event:
            if groups:
                problems.append(
                    (f"the {name} hooks", "Weebill has no such event; docs/reference/hooks.md lists them.")
                )
            continue
        for group in _as_list(groups):
            # A group with no `hooks` of its own is one hook, which is shorter to write in TOML.
            for entry in _as_list(group.get("hooks", group)) if isinstance(group, dict) else [group]:
                count += 1
                if count > MAX_HOOKS:
                    problems.append((f"all hooks after the first {MAX_HOOKS}", "Remove some."))
                    return
                try:
                    yield _parse_hook(event, group, entry)
                except (ValueError, ConfigError, re.error, RecursionError, OverflowError) as error:
                    why = "its matcher is no regular expression: " if isinstance(error, re.error) else ""
                    problems.append((f"a {event} hook ({why}{error})", "Correct or remove it."))


def _parse_hook(event: str, group: Any, entry: Any) -> HookConfig:
    if not isinstance(entry, dict):
        raise ValueError("it must be a table with a `command`")
    kind = str(entry.get("type", "command")).lower()
    if kind not in _TYPES or (kind == "callback" and not callable(entry.get("function"))):
        raise ValueError(f"its type is `{kind}`, and only `command`, `http` and `prompt` are supported")
    fields = {**entry, "type": kind, "matcher": group.get("matcher") or "", "event": event, "origin": None}
    handler = msgspec.convert(fields, HookConfig, strict=False)
    handler.detached = handler.detached or entry.get("asyncRewake") is True
    if not getattr(handler, _TYPES[kind]):
        raise ValueError(f"it needs a `{_TYPES[kind]}`")
    if kind == "http" and not re.match(r"(?i)https?://[^/\s]", handler.url):
        raise ValueError("its `url` must begin with http:// or https://")
    if event == "Notification" and handler.matcher in ("idle_prompt", "auth_success"):
        raise ValueError(f"Weebill never sends `{handler.matcher}`; a Stop hook runs when a turn ends")
    handler.matches("")  # Raises if the matcher is no regular expression.
    if handler.condition:
        language.parse(handler.condition)
    return handler


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
