"""The back end for Linux."""

import asyncio
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from weebill.config.settings import Settings
from weebill.features.safety.sandbox.backend import PROBE_SECONDS, Confinement, SandboxUnavailable
from weebill.features.safety.sandbox.places import find_trusted_program, resolved, within
from weebill.features.safety.sandbox.run_folder import ISOLATED, SHARED, RunFolder
from weebill.features.safety.sandbox.spare import Spares
from weebill.features.safety.sandbox.temp import TMP, SharedTemp
from weebill.system.process import run_program
from weebill.workspace.launch import Launch

_CAP_SYS_ADMIN = 1 << 21
_RUN = Path("/run")
_CLOSED = "closed"  # An empty folder beside the temporary ones, which covers each hidden folder.
_REPLACED = (TMP, _RUN, Path("/dev"), Path("/proc"))
# Root keeps its capabilities unless they are dropped, and could mount everything writable again.
_ISOLATION = ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
# All that a command started ends with process 1. When it is stopped, the pause lets them clean up first.
_FIRST_PROCESS = ["--as-pid-1", "--", "/bin/sh", "-c", 'trap "sleep 0.3" TERM; "$@"; exit $?', "sandbox"]
_FIX_INSTALL = "Install it with your package manager, as in `apt install bubblewrap`."
_FIX_APPARMOR = (
    "On Ubuntu 24.04, AppArmor must have a profile for /usr/bin/bwrap. Install apparmor-profiles, "
    "copy /usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d/, and load it with "
    "`apparmor_parser -r`."
)
_FIX_NAMESPACES = "It needs bubblewrap 0.5 or later, and a kernel or container that allows user namespaces."


class Bubblewrap:
    """Runs each command under bwrap, with its own mounts and processes, and a private network."""

    name = "bubblewrap"
    can_mount = True

    def __init__(self, settings: Settings) -> None:
        self._workspace = settings.paths.workspace
        self._env = settings.child_env()
        self._program = find_trusted_program("bwrap", self._env, self._workspace)
        # A process that can mount needs no user namespace, and in one a container refuses a new /proc.
        self._user_namespace = [] if _can_mount() else ["--unshare-user"]
        self._run_folder: RunFolder | None = None
        self._namespaces: list[int] = []
        self._spares = Spares(self._env)
        self.enter_network: list[str] = []

    @property
    def shares_loopback(self) -> bool:
        return bool(self.enter_network)

    async def start(self) -> None:
        if not self._program:
            raise SandboxUnavailable("bubblewrap (bwrap) is not installed.", _FIX_INSTALL)
        try:
            self._run_folder = RunFolder()
            self.folder = self._run_folder.path
            self.temp = SharedTemp(self.folder / SHARED)
            self.temp.folder.mkdir()
            (self.folder / _CLOSED).mkdir(mode=0)
            with suppress(OSError, ValueError):
                await self._make_network()
            if self.enter_network and not await self._probe():
                return
            self.enter_network = []  # Each command gets a network of its own.
            failure = await self._probe()
        except OSError as error:
            failure = str(error)
        if failure:
            apparmor = "RTM_NEWADDR" in failure or "uid map" in failure
            raise SandboxUnavailable(
                f"bubblewrap cannot start ({failure}).", _FIX_APPARMOR if apparmor else _FIX_NAMESPACES
            )

    async def _make_network(self) -> None:
        """A namespace with only a loopback. It lasts as long as we hold it open, so it needs no process."""
        if not (nsenter := find_trusted_program("nsenter", self._env, self._workspace)):
            return
        argv = [self._program, *self._user_namespace, "--unshare-net", "--ro-bind", "/", "/", "--"]
        kinds = ["user", "net"] if self._user_namespace else ["net"]
        pipe = asyncio.subprocess.PIPE
        holder = await asyncio.create_subprocess_exec(
            *argv, "/bin/sh", "-c", "echo $$; read _", stdin=pipe, stdout=pipe, stderr=pipe, env=self._env
        )
        assert holder.stdout
        try:
            pid = int(await asyncio.wait_for(holder.stdout.readline(), PROBE_SECONDS))
            for kind in kinds:
                self._namespaces.append(os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY))
        except TimeoutError:
            holder.kill()
            raise
        finally:
            await holder.communicate(b"\n")
        held = zip(kinds, self._namespaces, strict=True)
        self.enter_network = [
            nsenter,
            "--preserve-credentials",
            *(f"--{k}=/proc/{os.getpid()}/fd/{n}" for k, n in held),
        ]

    async def _probe(self) -> str:
        """What goes wrong with the flags that a real command gets."""
        launch = Launch("", ["/bin/sh", "-c", ":"], Path("/"), dict(self._env))
        self.wrap(launch, Confinement(hidden=[Path("/etc")]))
        result = await run_program(launch.argv, launch.cwd, launch.env, timeout=PROBE_SECONDS)
        if result.timed_out:
            return f"no answer in {PROBE_SECONDS} s"
        if not result.code:
            return ""
        return " ".join(result.err.split())[:300] or f"exit code {result.code}"

    def wrap(self, launch: Launch, confinement: Confinement) -> None:
        temp = self.folder / ISOLATED if confinement.isolated else self.temp.folder
        temp.mkdir(parents=True, exist_ok=True)
        if within(self.folder, confinement.writable):
            # Or a command could swap what the next one gets as /tmp.
            confinement.read_only.append(self.folder)
        argv = [self._program, *self._user_namespace, *_ISOLATION]
        if not confinement.network:
            argv = (
                [*self.enter_network, *argv]
                if self.enter_network and not confinement.isolated
                else [*argv, "--unshare-net"]
            )
        programs = (Path(os.path.normpath(folder)) for folder in os.get_exec_path(launch.env))
        needed = [*confinement.keep_readable, *confinement.writable, *programs]
        restored = _paths_to_restore(needed)
        if not confinement.isolated:
            self.temp.mounted.update(path.name for path in restored if path.parent == TMP)
        layout = [*_mounts(confinement, temp, needed, restored), "--chdir", str(launch.cwd)]
        wrapper = [*argv, *layout, *_FIRST_PROCESS]
        launch.argv = [*wrapper, *launch.argv]
        launch.take_spare = partial(self._spares.take, wrapper, sorted(set(filter(os.path.isabs, layout))))
        launch.env["TMPDIR"] = str(TMP)

    async def close(self) -> None:
        await self._spares.close()
        while self._namespaces:
            os.close(self._namespaces.pop())
        if self._run_folder:
            await asyncio.to_thread(self._run_folder.remove)


def _can_mount() -> bool:
    with suppress(OSError):
        if found := re.search(rb"CapEff:\s*(\w+)", Path("/proc/self/status").read_bytes()):
            return bool(int(found[1], 16) & _CAP_SYS_ADMIN)
    return False


def _mounts(confinement: Confinement, temp: Path, needed: list[Path], restored: list[Path]) -> list[str]:
    """A later mount covers an earlier one."""
    writable = confinement.writable
    restricted = [*confinement.read_only, *confinement.hidden]

    def visible(path: Path) -> bool:
        return within(path, [*restored, *writable]) or not within(path, _REPLACED)

    def bind(option: str, paths: Iterable[Path]) -> list[str]:
        return [word for path in paths for word in (option, str(path), str(path))]

    system_mounts = ["--dev", "/dev", "--proc", "/proc", "--tmpfs", str(_RUN)]
    argv = ["--ro-bind", "/", "/", *system_mounts]
    argv += ["--bind", str(temp), str(TMP), *bind("--ro-bind", restored)]
    for place, own in confinement.caches.items():
        argv += ["--bind", str(own), str(place)]
    covered = {path for path in needed if within(path, confinement.caches) and path not in confinement.caches}
    argv += bind("--ro-bind", sorted(filter(os.path.exists, covered)))
    # Renaming a folder would carry a closed path away from its name, and a mount point cannot be renamed.
    # The writable mounts then cover these, so that files still move in and out as on one file system.
    inner = [path for path in restricted if within(path, writable)]
    above = {folder for path in inner for folder in path.parents if within(folder.parent, writable)}
    argv += bind("--ro-bind", sorted(above))
    for path in sorted({*writable, *confinement.read_only}):
        argv += bind("--ro-bind" if path in confinement.read_only else "--bind", [path])
        if path == Path("/"):
            argv += system_mounts
    for file, copy in confinement.redacted.items():
        if visible(file):
            argv += ["--ro-bind", str(copy), str(file)]
    hidden = {*confinement.hidden, *_sockets()}
    for path in sorted(path for path in hidden if visible(path) and not within(path.parent, hidden)):
        # Unreadable and not empty, or git would record a masked file as emptied or deleted.
        if path.is_dir():
            argv += ["--ro-bind", str(temp.with_name(_CLOSED)), str(path)]
        else:
            argv += ["--ro-bind", os.devnull, str(path)]
    return argv


def _paths_to_restore(needed: list[Path]) -> list[Path]:
    """What to bring back from the machine's /tmp and /run. From /tmp it is the whole folder at the top."""
    restored = set()
    for path in (*needed, resolved("/etc/resolv.conf")):
        if str(path).startswith(f"{TMP}/"):
            restored.add(TMP / path.parts[2])
        elif str(path).startswith(f"{_RUN}/"):
            restored.add(path)
    return sorted(path for path in restored if os.path.exists(path) and not within(path.parent, restored))


def _sockets() -> set[Path]:
    """The machine's listening sockets. A read-only mount does not stop a connection to one."""
    names = set(re.findall(rb"(?m)^\w+:(?: +\w+){6} (/.*)$", Path("/proc/net/unix").read_bytes()))
    return {resolved(os.fsdecode(name)) for name in names if _is_socket(name)}


def _is_socket(name: bytes) -> bool:
    try:
        return Path(os.fsdecode(name)).is_socket()
    except OSError:
        return False
