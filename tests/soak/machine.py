"""The soak's own small machine: its namespaces, its disk, and the processes and sockets on it."""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.soak import PATIENCE, Broken

PROGRAMS = ("bwrap", "unshare", "nsenter", "mount", "git", "curl")
DISK_BYTES = 64 * 2**20
# Process 1 is a shell, which reaps orphans. Once the disk is mounted, the soak goes on as an ordinary user.
_INIT = """
mount -t tmpfs -o size=$1 soak "$2" && "$3" -m tests.soak.machine && shift 2 &&
unshare --map-user=1000 --map-group=1000 "$@"; exit $?
"""
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def run_inside(argv, disk):
    """Not under bubblewrap, whose /proc would keep the product's own sandbox from starting."""
    walls = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    return subprocess.run([*walls, "sh", "-c", _INIT, "init", str(DISK_BYTES), disk, *argv]).returncode


def fill_disk(ballast, spare):
    """Leaves `spare` bytes, so that the first write to fail is not always the next one."""
    with open(ballast, "wb") as file:
        for _ in range(3):  # Others write and delete meanwhile.
            status = os.fstatvfs(file.fileno())
            with suppress(OSError):
                return os.posix_fallocate(file.fileno(), 0, status.f_bavail * status.f_frsize - spare)


def processes():
    """The command line of each process but the soak and its init, by id."""
    found = {}
    for pid in set(map(int, filter(str.isdigit, os.listdir("/proc")))) - {1, os.getpid()}:
        with suppress(OSError):
            if words := Path(f"/proc/{pid}/cmdline").read_text(errors="replace"):
                found[pid] = words.replace("\0", " ")[:300]
    return found


def sockets_of(pid):
    """The local and remote port of each of its TCP sockets. Both are 0 for one in a sandbox's network."""
    known = {}
    for table in ("tcp", "tcp6"):
        with suppress(FileNotFoundError):
            for line in Path("/proc/net", table).read_text().splitlines()[1:]:
                fields = line.split()
                known[f"socket:[{fields[9]}]"] = [int(end.split(":")[1], 16) for end in fields[1:3]]
    found = []
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            if os.getxattr(descriptor, "system.sockprotoname").startswith(b"TCP"):
                found.append(known.get(os.readlink(descriptor), [0, 0]))
    return found


def wait_for_none(what, find):
    """What ends after the program does gets some time to."""
    deadline, pause = time.monotonic() + PATIENCE / 4, 0.005
    while left := find():
        if time.monotonic() > deadline:
            raise Broken(f"{what} are left: {left}")
        time.sleep(pause := min(pause * 2, 0.2))


def copy(folder, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", folder, target], stderr=subprocess.DEVNULL)


def clear(folder):
    """Remove a round's folder, and end what a broken round has left running."""
    for pid in processes():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    subprocess.run(["sh", "-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', folder], check=True)


if __name__ == "__main__":  # A new network's loopback is down.
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
