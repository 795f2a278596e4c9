"""Which shell runs commands, and how it tells us the folder and the state that a command ended with."""

import base64
import os
import re
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from weebill.core.errors import ToolError
from weebill.system.programs import find_program

# Nobody is there to page, edit or type a password.
UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # Takes the message that git proposes, so `rebase --continue` works.
    "GIT_SEQUENCE_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "WEEBILL": "1",
}

# The command's two streams share stdout, which keeps their order. That frees our stderr pipe for reports,
# with no file or extra descriptor that a sandbox would have to let through. The trap covers `exit`, and the
# last call covers a command that sets a trap of its own.
# It waits for a line first, which comes once the watchdog knows of it: a kill before that leaves no orphan.
# It is all one line, so that the shell has read it before any alias exists.
_POSIX = (
    "read -r __go || exit; {read_prelude}{stdin}; "
    "exec {fd}>&2 2>&1; __command=$1; shift; __finish() {{ return; }}; "
    "__report() {{ {builtin}set +eux; "
    "{{ __finish; {builtin}printf '\\0cwd:'; {builtin}{pwd}; {builtin}printf '\\0'; }} >&{fd}; }}; "
    "trap '{{ __report; }} 2>/dev/null' EXIT; "
    '{run_prelude}{builtin}eval "$__command"; '
    '{{ __code=$?; __report; {builtin}trap - EXIT; }} 2>/dev/null; {builtin}exit "$__code"'
)
REPORT_FD = 87  # In bash. A plain sh counts only to 9.
# Without -N, which macOS's bash 3.2 lacks, a pipe is read a byte at a time.
_READ_PRELUDE = "read -rN 99999999 __prelude 2>/dev/null || [ $? = 1 ] || IFS= read -rd '' __prelude; "
# A terminal hangs up when its first process exits, which would end what the command started with `&`.
_STDIN_TERMINAL = "trap '' HUP; exec <&1"
# Makes stdout the controlling terminal, for Ctrl+C and /dev/tty. It runs inside any sandbox, so that the
# keys' signals do not reach the sandbox's own processes.
_TAKE_TERMINAL = """\
import fcntl, os, signal, sys, termios
if os.getsid(0) != os.getpid():
    os.setsid()
fcntl.ioctl(1, termios.TIOCSCTTY, 0)
for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""
MAX_SENT_LATER = 30_000  # Characters of a command. Any such would also fit in an argument.
MAX_REPORT = 4_000_000  # Bytes. A longer one is dropped.
MAX_REPORTS = 20  # Different names.
_POWERSHELL = (
    "[Console]::OutputEncoding = [Text.UTF8Encoding]::new(); $ProgressPreference = 'SilentlyContinue'\n"
    "try {{\n{command}\n$__ok = $? }} finally {{ {report} }}\n"
    "if (-not $__ok) {{ if ($LASTEXITCODE) {{ exit $LASTEXITCODE }}; exit 1 }}"
)


@lru_cache(maxsize=8)
def _find_shell(search_path: str | None) -> str:
    env: Mapping[str, str] = os.environ if search_path is None else {"PATH": search_path}
    if sys.platform == "win32":  # The `bash` on the path there is WSL's, which sees other files.
        git = find_program("git", env)
        found = [str(folder / "bin" / "bash.exe") for folder in (Path(git).parents[:3] if git else ())]
        names = [*found, "pwsh", "powershell"]
    else:
        names = ["bash", "/bin/bash", "sh", "/bin/sh"]
    for name in names:
        if program := find_program(name, env):
            return program
    raise ToolError("No shell was found. Install bash (on Windows, Git for Windows) and put it on the PATH.")


def shell_name(env: Mapping[str, str]) -> str:
    """One of "bash", "sh" and "powershell"."""
    return Path(_find_shell(env.get("PATH"))).stem.lower().replace("pwsh", "powershell")


def describe_shell(env: Mapping[str, str]) -> str:
    """For a model, which expects bash."""
    program = Path(_find_shell(env.get("PATH"))).stem.lower()
    if program == "bash":
        return "Git Bash" if sys.platform == "win32" else "bash"
    name = {"pwsh": "PowerShell 7", "powershell": "Windows PowerShell 5.1 (no && or ||)"}.get(
        program, "POSIX sh"
    )
    return f"{name}, not bash. Write commands for it. Only the folder carries over between calls."


def plain_argv(command: str, env: Mapping[str, str]) -> list[str]:
    if shell_name(env) == "powershell":
        return _powershell(command, "", env)
    return [_find_shell(env.get("PATH")), "-c", command]


def reporting_argv(command: str, env: Mapping[str, str], terminal: bool = False) -> list[str]:
    """After a line on stdin it runs the command, and then writes its folder to stderr for `Reports`.

    bash first runs the rest of stdin, the prelude. That may define `__finish` to add reports of its own.
    With `terminal`, stdout must be one, and the command also reads from it.
    """
    name = shell_name(env)
    if name == "powershell":
        return _powershell(command, '[Console]::Error.Write("`0cwd:$PWD`0")', env)
    is_bash = name == "bash"
    script = _POSIX.format(
        fd=REPORT_FD if is_bash else 7,
        pwd="pwd -W" if sys.platform == "win32" else "pwd -P",
        stdin=_STDIN_TERMINAL if terminal else "exec </dev/null",
        builtin="builtin " if is_bash else "",  # The command may define a function of the same name.
        read_prelude=_READ_PRELUDE if is_bash else "",
        run_prelude='eval "unset __prelude; $__prelude" 2>/dev/null; ' if is_bash else "",
    )
    argv = [_find_shell(env.get("PATH")), "-c", script, name, command]
    return [sys.executable, "-I", "-S", "-c", _TAKE_TERMINAL, *argv] if terminal else argv


def can_send_later(command: str, env: Mapping[str, str], shell_env: Mapping[str, str]) -> bool:
    """Whether it makes no difference if the shell starts before the command, with `shell_env`."""
    fits = len(command) <= MAX_SENT_LATER and not re.search("[\0\ud800-\udfff]", command)
    return fits and shell_name(env) == "bash" and "BASH_ENV" not in shell_env


def reporting_input(prelude: str, command: str | None = None) -> bytes:
    """The stdin for `reporting_argv`. `command` is for a shell that was started without its own."""
    if command is not None:  # In ASCII, which bash reads the same in every locale.
        escaped = re.sub(rb"[^\w ./-]", lambda byte: b"\\x%02x" % ord(byte[0]), os.fsencode(command))
        prelude = f"SECONDS=0 __command=$'{escaped.decode()}'\n{prelude}"
    return os.fsencode(f"\n{prelude}")


class Reports:
    """Takes the reports, each NUL NAME:VALUE NUL, out of a stream. The last of each name counts."""

    def __init__(self) -> None:
        self.values: dict[str, bytes] = {}
        self._open: bytearray | None = None  # The report that has begun.

    @property
    def folder(self) -> str | None:
        """Where the command ended. It comes last, so with it the other reports are complete."""
        return os.fsdecode(self.values.get("cwd", b"").removesuffix(b"\n").removesuffix(b"\r")) or None

    def feed(self, data: bytes) -> bytes:
        """Returns whatever is not part of a report."""
        other = []
        for index, piece in enumerate(data.split(b"\0")):
            if index:
                self._begin_or_end()
            if self._open is None:
                other.append(piece)
            elif len(self._open) <= MAX_REPORT:
                self._open += piece
        return b"".join(other)

    def _begin_or_end(self) -> None:
        if self._open is None:
            self._open = bytearray()
            return
        if len(self._open) <= MAX_REPORT and len(self.values) < MAX_REPORTS:
            name, _, value = bytes(self._open).partition(b":")
            self.values[os.fsdecode(name)] = value
        self._open = None


def _powershell(command: str, report: str, env: Mapping[str, str]) -> list[str]:
    script = base64.b64encode(_POWERSHELL.format(command=command, report=report).encode("utf-16-le")).decode()
    options = ["-NoProfile", "-NonInteractive", "-OutputFormat", "Text", "-EncodedCommand"]
    return [_find_shell(env.get("PATH")), *options, script]
