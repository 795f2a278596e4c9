"""What the rounds of every interface share: the set-up, the faults from outside, and the checks."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.harness import api_settings
from tests.soak import PATIENCE, Broken, machine, sessions
from tests.soak.internet import ALLOWED, DENIED, Internet
from tests.soak.model import WINDOW, Model
from tests.soak.project import Project
from tests.soak.work import PATCH_FILES

SIGNALS = {
    "kill": signal.SIGKILL,
    "interrupt": signal.SIGINT,
    "terminate": signal.SIGTERM,
    "hang-up": signal.SIGHUP,
}
DISK_FULL = re.compile("No space left|disk is full")
IN_MAIN = re.compile(r"weebill/cli/\S+ line \d+, in (?!<module>)")
KEPT_WORKTREE = re.compile(r"(?:files are in|kept in its worktree|The folder) \S*/worktrees/([\w-]+)")
CONFIG = """
profile = "full"
max_tokens = 2000
retries = 12
retry_delay = 0
find_ollama = false
max_turns = 1000

[providers.{provider}]
base_url = "{base_url}"
context_window = {window}
api_key_command = "cat ~/token"

[sandbox.network]
allowed_domains = ["{allowed}"]
denied_domains = ["{denied}"]
"""


class Round:
    """One project and its sessions. `faults` counts what has struck, and `earlier` what did before."""

    attended = False

    def __init__(self, folder, area, api, rng, earlier):
        self.folder, self.area, self.api, self.random, self.earlier = folder, area, api, rng, earlier
        self.home, self.temp, self.ballast = folder / "home", folder / "temp", folder / "ballast"
        self.data = self.home / ".local/share/weebill"
        self.faults, self._counting = Counter(), threading.Lock()
        self.said = ""  # All that the product has printed or shown.
        self.torn_patches, self.abandoned = set(), set()  # What kills have cut short, and left behind.

    def __enter__(self):
        programs, config = self.folder / "bin", self.home / ".config/weebill"
        for folder in (self.temp, programs, config):
            folder.mkdir(parents=True)
        for name in (
            "pip",
            "uv",
            "npm",
            "cargo",
            "go",
        ):  # The real ones take a second to name registries.
            (programs / name).symlink_to("/bin/true")
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
        path = f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.env = {"HOME": str(self.home), "TMPDIR": str(self.temp), "PATH": path, "LANG": "C.UTF-8"}
        self.env |= {name: os.environ[name] for name in os.environ.keys() & {"PYTHONPATH"}}
        self._open = ExitStack()
        self.project = Project(self.folder / "work", self.env, self.random)
        self._open.callback(self.project.close)
        self.internet = self._open.enter_context(Internet(self.count))
        self.model = Model(
            self.project, self.home / "token", self.random, self.count, self.met, self.attended
        )
        settings = api_settings(self.api, self._open.enter_context(self.model.server))
        (config / "config.toml").write_text(
            CONFIG.format(**settings, window=WINDOW, allowed=ALLOWED, denied=DENIED)
        )
        self.env |= {
            f"WEEBILL_{key.upper()}": settings[key] for key in settings.keys() & {"provider", "model", "api"}
        }
        proxy = f"http://127.0.0.1:{self.internet.port}"
        self.env |= {"http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1"}
        return self

    def __exit__(self, *_):
        self._open.close()
        self.ballast.unlink(missing_ok=True)
        (self.folder / "said.txt").write_text(self.said)
        refused = {
            mark for one in sessions.results(self.logs()) for mark in re.findall(r"refused-\d+-", one["text"])
        }
        self.faults += Counter(
            {"expired token": len(self.model.server.refused), "refused host": len(refused)}
        )

    def count(self, kind):
        with self._counting:
            self.faults[kind] += 1

    def met(self, kind):
        return self.earlier[kind] + self.faults[kind]

    def choose(self, weights):
        """A kind that has not struck yet comes first, so that a short run meets them all."""
        new = [kind for kind in weights if not self.met(kind)]
        return new[0] if new else self.random.choices(list(weights), list(weights.values()))[0]

    def start(self, *arguments, stalls=False):
        """With `stalls`, it waits so briefly for the model that a busy machine alone can fail a turn."""
        self.model.stalls = stalls
        env = self.env | {"WEEBILL_STALL_TIMEOUT": str(1 if stalls else PATIENCE)}
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = [sys.executable, "-m", "weebill", *arguments]
        return subprocess.Popen(argv, cwd=self.project.root, env=env, text=True, **pipes)

    def finish(self, process):
        """Its output, once it has exited."""
        try:
            output, errors = process.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            raise Broken(f"it is stuck, with these processes: {machine.processes()}") from None
        self.said += output + errors
        if errors.endswith("KeyboardInterrupt\n") and not IN_MAIN.search(errors):
            return output  # Python was still starting, and no handler of the product's could be in place.
        if found := re.search("Traceback|Unexpected |never retrieved|never awaited", output + errors):
            raise Broken(f"it crashed: {(output + errors)[max(0, found.start() - 200) :][:3000]}")
        return output

    def wait_for_moment(self, task, has_ended):
        """Until some point within the task's chosen step. False if it has ended before that."""
        deadline = time.monotonic() + PATIENCE
        while not task.cue.is_given.wait(0.1):
            if has_ended():
                return False
            if time.monotonic() > deadline:
                raise Broken(f"it is stuck at step {task.steps}, with these processes: {machine.processes()}")
        time.sleep(min(task.cue.seconds, 5) * task.random.random())
        return not has_ended()

    def fill_disk(self):
        machine.fill_disk(self.ballast, self.random.choice([0, 0, 8192, 40_960]))

    def kill_a_child(self):
        """As when memory runs out. A killed git leaves its locks, and the watchdog is not the point."""
        spared = re.compile(r"\S*git |.*unix_processes|.* -m weebill ")
        if others := [pid for pid, words in machine.processes().items() if not spared.match(words)]:
            with suppress(ProcessLookupError):
                os.kill(self.random.choice(others), signal.SIGKILL)
                self.count("child killed")

    def logs(self):
        """The sessions' files, and their sub-agents'."""
        return [file for file in self.data.glob("sessions/**/*.jsonl") if file.stat().st_size]

    def made_anywhere(self):
        return self.project.made() | {path.stem for path in self.data.glob("worktrees/*/made/*.txt")}

    def check(self, killed=False):
        """After the program has ended."""
        machine.wait_for_none("processes", machine.processes)
        folders = {*self.temp.iterdir(), *self.data.glob("output/*")}
        if killed:  # A later run removes the sandbox's folder, and saved output when it is two days old.
            self.abandoned |= folders
        if left := folders - self.abandoned:
            raise Broken(f"temporary folders are left: {left}")
        if problems := self.model.server.rejections + self.model.problems:
            raise Broken(f"the model met a problem: {problems}")
        if reached := set(self.internet.seen) - {ALLOWED}:
            raise Broken(f"a refused host was reached: {reached}")
        sessions.check_recorded(self.logs(), self.model.recorded)
        self.project.check(self.data / "attempts")
        sizes = Counter(name.split("_")[0] for name in self.made_anywhere() if "_" in name)
        torn = {patch for patch, size in sizes.items() if size != PATCH_FILES} - self.torn_patches
        if torn and not killed:
            raise Broken(f"a patch is applied in part: {torn}")
        self.torn_patches |= torn

    def check_at_end(self):
        """After a turn without faults, which has cleared up after the others."""
        self.project.check_git()
        root = self.project.root
        if left := [*root.rglob("*.tmp"), *root.glob(".git/**/*.lock"), *self.temp.iterdir()]:
            raise Broken(f"temporary files are left: {left}")
        listed = re.findall(r"(?m)^worktree (.*)", self.project.git("worktree", "list", "--porcelain"))[1:]
        folders = {*listed, *map(str, self.data.glob("worktrees/*/"))}
        stored = "".join(file.read_text(errors="replace") for file in self.logs())
        told = set(KEPT_WORKTREE.findall(self.said + stored))
        if left := [folder for folder in folders if Path(folder).name.lstrip(".") not in told]:
            raise Broken(f"worktrees are left, and nobody was told: {left}")
        if self.area != "attempts":
            on_branches = re.findall(r"made/(\w+)", self.project.git("log", "--branches", "--name-only"))
            if lost := sessions.written(self.logs()) - self.made_anywhere() - set(on_branches):
                raise Broken(f"files that the agent made are lost: {lost}")

    def check_undo(self, made=()):
        """Undo the last turn, which made these files, and redo it. Each must do what it reports."""
        with self.project.paused:
            before = self.project.files()
            report = self._reverse("undo", "--turn")
            named = [one["path"] for one in report.get("not_restored", []) + report.get("conflicts", [])]
            if left := {name for name in self.project.made() & set(made) if f"made/{name}.txt" not in named}:
                raise Broken(f"undo left files of the turn: {left}, {report}")
            if report.get("files"):
                self._reverse("redo")
            if changed := _differing(before, self.project.files()):
                raise Broken(f"redo did not bring back {changed}")
        self.check()

    def _reverse(self, *command):
        before = self.project.files()
        report = json.loads(self.finish(self.start(*command, "--yes", "--skip", "--json")) or "{}")
        after = self.project.files()
        said = {one["path"]: one["action"] for one in report.get("files", ()) if report["done"]}
        for name in _differing(before, after) | (said.keys() & {*before, *after}):
            action = "remove" if name not in after else "restore" if name in before else "bring back"
            if said.get(name) != action or before.get(name) == after.get(name):
                raise Broken(f"{command[0]} did not do what it reported to {name}: {report}")
        return report


def _differing(before, after):
    return {name for name in {*before, *after} if before.get(name) != after.get(name)}
