"""What the model is told when a command's output looks as if the sandbox stopped something."""

import re
from pathlib import Path

from weebill.features.safety.sandbox import notes
from weebill.features.safety.sandbox.backend import Confinement
from weebill.features.safety.sandbox.config import SandboxConfig
from weebill.features.safety.sandbox.credentials import ALLOW_ENV, ALLOW_READ, Credentials
from weebill.features.safety.sandbox.places import resolved, within
from weebill.workspace.context import Context

MAX_LINES = 20  # Of errors, that are searched for paths.
_FILE_ERROR = re.compile(
    r"read-only file system|permission denied|resource busy|operation not permitted|EROFS|EACCES|EBUSY"
    r"|ENOENT.*mkdir.*/\.\w|attempt to write a readonly database"
    r"|unsupported file type|can only add regular files",  # Git, of a hidden file.
    re.IGNORECASE,
)
_LEFT_BY_GIT = re.compile(
    r"unable to unlink (?:old )?'([^'\n]{1,200})': (?:Device or resource busy|Read-only file)"
)
_GIT_CONFIG = re.compile(r"could not (write|commit) config file|unable to write upstream branch config")
_NO_VERSIONS = "from versions: none"
_NETWORK_ERROR = re.compile(
    r"network is unreachable|resolve host|name resolution|connection refused|(failed to|couldn't|not) connect"
    rf"|ENETUNREACH|EAI_AGAIN|ECONNREFUSED|dns error|{_NO_VERSIONS}",
    re.IGNORECASE,
)
_LOGIN_ERROR = re.compile(
    r"could not read (Username|Password)|Permission denied \(publickey|Could not read from remote repository"
    r"|gpg failed to sign|Couldn't load public key|Unable to locate credentials|code (E401|ENEEDAUTH)"
    r"|401 (Client Error|Unauthorized)|User for \S+:|connect to the Docker daemon"
)
_PATH = re.compile(r"""['"‘`]([^'"’`\n]{1,300})['"’`]|([^\s'"‘’`:]{1,300})""")


class Hints:
    """Explains one sandboxed command's failure. `credentials` is None where they are not hidden."""

    def __init__(
        self,
        ctx: Context,
        config: SandboxConfig,
        confinement: Confinement,
        cwd: Path,
        credentials: Credentials | None,
    ) -> None:
        self.ctx = ctx
        self.config = config
        self.confinement = confinement
        self.credentials = credentials
        self.cwd = cwd
        self.blocked = ""  # In a few words, for the user, if it is clear what was blocked.

    def explain(self, output: str, failed: bool, network_limits: str) -> str:
        """A sentence or two, or nothing."""
        file_errors = [line for line in output.splitlines() if _FILE_ERROR.search(line)][:MAX_LINES]
        if self.ctx.sandbox == "read-only":
            stopped = file_errors or _NETWORK_ERROR.search(output)
            return "The sandbox may be the cause: you are read-only now, with no network." if stopped else ""
        # Git goes on without the file, and a later `commit -a` would take the old content for an edit.
        if left := _LEFT_BY_GIT.search(output):
            self.blocked = f"a change to {left[1]}"
            return (
                f"In the sandbox, git could not replace the protected {left[1]}, so it now shows as "
                "modified. Do not commit it. Tell the user, who can put that right outside."
            )
        limit = self._git_config(output) or self._named_file(file_errors)
        if not limit and failed:
            limit = self._login(output)
        if not limit and file_errors:
            limit = "files outside the workspace, or that configure the agent or git, are read-only"
            if self.ctx.agent.policy.deny:
                limit += ", and those that a deny rule covers are closed"
        if not limit and _NETWORK_ERROR.search(output):
            limit = network_limits
        if not limit:
            return ""
        hint = (
            f"The sandbox may be the cause: {limit}. If the task needs that, {notes.next_step(self.config)}."
        )
        if _NO_VERSIONS in output:
            return f"Check the name first: pip says the same of a package that does not exist. {hint}"
        return hint

    def _git_config(self, output: str) -> str:
        if not (self.config.auto and _GIT_CONFIG.search(output)):
            return ""
        self.blocked = "a change to git's config"
        return (
            "git's config takes only branches, remotes and other settings that run no program, "
            "and only from a git command that stands in the command line or in a script that it names"
        )

    def _login(self, output: str) -> str:
        if not self.credentials:
            return ""
        named = self.credentials.variables_in(f"{self.ctx.call.arguments}\n{output}")
        if names := [name for name in named if not name.lower().endswith("_proxy")]:  # We log in there.
            return f"the credential in ${names[0]} is kept from commands, unless {ALLOW_ENV} names it"
        if _LOGIN_ERROR.search(output):
            return f"the user's credentials are out of reach, unless {ALLOW_READ} or {ALLOW_ENV} opens one"
        return ""

    def _named_file(self, errors: list[str]) -> str:
        """The limit on the first path in these errors that has one."""
        for line in errors:
            for quoted, bare in _PATH.findall(line[:2000]):
                path = resolved(self.cwd / (quoted or bare).replace("\0", ""))
                if limit := self._limit_on(path, line.lower()):
                    return limit
        return ""

    def _limit_on(self, path: Path, error: str) -> str:
        files, confinement = self.ctx.files, self.confinement
        if self.credentials and self.credentials.covers(path):
            self.blocked = f"reading {path}"
            return f"{path} holds credentials, and is closed unless {ALLOW_READ} names it"
        closed = [*confinement.hidden, *confinement.read_only]
        if within(path, closed):
            self.blocked = f"access to {files.shown(path)}"
            return self._why_closed(path)
        if "busy" in error or "not permitted" in error:
            held = next((one for one in closed if path in one.parents), None)
            if held and path not in confinement.writable and within(path, confinement.writable):
                self.blocked = f"moving {files.shown(path)}"
                return (
                    f"{files.shown(path)} cannot be moved or removed, since {self._why_closed(held)}. "
                    "The other files in it can be moved one by one"
                )
        if "read-only" in error and not within(path, confinement.writable):
            self.blocked = f"writing {path}"
            return f"{path} is outside the workspace, and not in sandbox.filesystem.allow_write"
        return ""

    def _why_closed(self, path: Path) -> str:
        if reason := self.ctx.files.refusal(path, "write"):
            return reason.rstrip(".")
        return f"{self.ctx.files.shown(path)} configures the agent or git, and is protected"
