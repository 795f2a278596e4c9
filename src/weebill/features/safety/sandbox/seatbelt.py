"""The back end for macOS. It has not been run there, so it proves at every start that it confines."""

import asyncio
import os
import socket
import sys
from collections.abc import Iterable
from pathlib import Path

from weebill.config.settings import Settings
from weebill.features.safety.sandbox.backend import PROBE_SECONDS, Confinement, SandboxUnavailable
from weebill.features.safety.sandbox.places import resolved, within
from weebill.features.safety.sandbox.run_folder import ISOLATED, SHARED, RunFolder
from weebill.features.safety.sandbox.temp import TMP, SharedTemp
from weebill.system.process import run_program
from weebill.workspace.launch import Launch

PROGRAM = "/usr/bin/sandbox-exec"
_FIX = "Run Weebill in a Linux container to have a sandbox."
# Users and groups, logging, preferences, and the certificate checks that Go's TLS needs. Not the keychain,
# the pasteboard or Launch Services, which would start a program outside.
_SERVICES = (
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.system.notification_center",
    "com.apple.system.logger",
    "com.apple.logd",
    "com.apple.bsd.dirhelper",
    "com.apple.cfprefsd.agent",
    "com.apple.cfprefsd.daemon",
    "com.apple.trustd",
    "com.apple.trustd.agent",
    "com.apple.FSEvents",
)
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read user-preference-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow file-read*)
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|fd/[0-9]+)$"))
(allow file-write-data file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow system-socket (socket-domain AF_UNIX))"""
# Prints each thing that it manages to do.
_SELF_CHECK = """
import socket, sys
inside, outside, secret, port = sys.argv[1:]
for name, attempt in {
    "work": lambda: open(inside, "w"),
    "write outside": lambda: open(outside, "w"),
    "read a hidden file": lambda: open(secret),
    "connect to a closed port": lambda: socket.create_connection(("127.0.0.1", int(port)), 5),
}.items():
    try:
        attempt().close()
        print(name)
    except OSError:
        pass
"""


class Seatbelt:
    """Runs each command under sandbox-exec, with a profile made for it."""

    name = "Seatbelt"
    can_mount = False
    shares_loopback = True

    def __init__(self, settings: Settings, program: str = PROGRAM) -> None:
        self.enter_network: list[str] = []
        self._env = settings.child_env()
        self._program = program
        self._run_folder: RunFolder | None = None

    async def start(self) -> None:
        try:
            self._run_folder = RunFolder()
            self.folder = self._run_folder.path
            # There are no mounts, so commands get the real /tmp, less what is in it already.
            self.temp = SharedTemp(resolved(TMP), frozenset(os.listdir(TMP)))
            failure = await self._check()
        except OSError as error:
            failure = str(error)
        if failure:
            raise SandboxUnavailable(f"Seatbelt failed its check ({failure}).", _FIX)

    async def _check(self) -> str:
        inside, outside, secret = self.folder / "inside", self.folder / "outside", self.folder / "secret"
        inside.mkdir()
        secret.touch()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            arguments = map(str, (inside / "file", outside, secret, listener.getsockname()[1]))
            argv = [sys.executable, "-I", "-S", "-c", _SELF_CHECK, *arguments]
            launch = Launch("", argv, inside, dict(self._env))
            self.wrap(launch, Confinement(writable=[inside], hidden=[secret]))
            result = await run_program(launch.argv, launch.cwd, launch.env, timeout=PROBE_SECONDS)
        done = result.out.splitlines()
        if result.code or "work" not in done:
            return " ".join(result.err.split())[:300] or "a command could not write its own folder"
        return f"a command could {', '.join(done[1:])}" if done[1:] else ""

    def wrap(self, launch: Launch, confinement: Confinement) -> None:
        own = self.folder / (ISOLATED if confinement.isolated else SHARED)
        own.mkdir(exist_ok=True)
        launch.argv = [self._program, "-p", profile(confinement, own, self.temp), "--", *launch.argv]
        launch.env["TMPDIR"] = str(own)

    async def close(self) -> None:
        if self._run_folder:
            await asyncio.to_thread(self._run_folder.remove)


def profile(confinement: Confinement, own: Path, temp: SharedTemp) -> str:
    """`own` is the command's TMPDIR. Of the rules that match, the last one holds."""
    rules = [_BASE, _rule("allow mach-lookup", "global-name", _SERVICES)]
    if not confinement.isolated:
        rules.append(_rule("allow file-write*", "subpath", [temp.folder]))
        rules.append(_rule("deny file-write*", "subpath", [temp.folder / name for name in temp.foreign]))
    writable = [*confinement.writable, own]
    rules.append(_rule("allow file-write*", "subpath", writable))
    # A hard link would give a closed file a second, open name.
    rules.append(
        _rule("deny file-write* file-link", "subpath", [*confinement.read_only, *confinement.hidden])
    )
    rules.append(_rule("deny file-read*", "subpath", confinement.hidden))
    # Renaming a folder would carry a closed path away from its name.
    closed = [*confinement.read_only, *confinement.hidden]
    above = {folder for path in closed for folder in path.parents if within(folder, writable)}
    rules.append(_rule("deny file-write-unlink", "literal", {*above, *writable}))
    rules.append(_rule("allow network-bind network-outbound", "subpath", [own]))  # Its own Unix sockets.
    if confinement.network:
        rules.append('(allow network-bind network-inbound (local ip "*:*"))')
        rules.append('(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))')
    elif not confinement.isolated:
        rules.append('(allow network-bind network-inbound (local ip "localhost:*"))')
        rules.append(
            _rule("allow network-outbound", "remote ip", [f"localhost:{n}" for n in confinement.ports])
        )
    return "\n".join(filter(None, rules))


def _rule(action: str, kind: str, names: Iterable[object]) -> str:
    """Empty if there are no names, since a rule with no filter would hold for everything."""
    escaped = sorted(str(name).replace("\\", "\\\\").replace('"', '\\"') for name in names)
    filters = " ".join(f'({kind} "{name}")' for name in escaped)
    return f"({action} {filters})" if filters else ""
