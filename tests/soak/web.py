"""A round of `weebill web`: several sessions at once in one server, one of them in a worktree."""

import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import wait as wait_for_all
from http.client import HTTPConnection, HTTPException

from tests.soak import PATIENCE, Broken, internet, machine, sessions
from tests.soak.model import Task, marks
from tests.soak.round import DISK_FULL, SIGNALS, Round
from tests.soak.work import AREAS

SESSION_FAULTS = {"stop": 5, "session closed": 2, "tab dropped": 1}
SERVER_FAULTS = {"kill": 3, "interrupt": 1, "full disk": 2}
OTHER_AREAS = ["files", "network", "ports", "shell", "terminal", "patch", "worktree"]
MAX_STEPS = 4  # Before a fault.


class Gone(Broken):
    """The server does not answer, or refuses. Only one that has been struck may."""


class WebRound(Round):
    attended = True

    def play(self, turns):
        self.areas = ["patch", *self.random.sample(OTHER_AREAS, 2)]  # By slot. The first has the worktree.
        self.ids = [None] * len(self.areas)
        for _ in range(max(1, turns // 3)):
            self.struck_run(self.choose(SERVER_FAULTS), min(turns, 3))
        self.calm_run()
        self.check_at_end()
        self.check_undo()

    def serve(self, stalls):
        process = self.start("web", "--no-open", "--port=0", stalls=stalls)
        if not (link := re.search(r":(\d+)/\?token=(.+)", process.stdout.readline())):
            raise Broken(f"the server does not start: {self.finish(process)} {self.said[-1000:]}")
        self.port, self.token = int(link[1]), link[2]
        return process

    def ask(self, path, **body):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            headers = {"authorization": f"Bearer {self.token}", "content-type": "application/json"}
            connection.request(
                "POST" if body else "GET", f"/api/{path}", json.dumps(body) if body else None, headers
            )
            answer = connection.getresponse()
            text = answer.read().decode()
        except TimeoutError:
            raise Broken(f"the server is stuck at {path} {body}") from None
        except (OSError, HTTPException) as error:
            raise Gone(f"the server does not answer: {error!r}") from None
        finally:
            connection.close()
        if answer.status != 200:
            self.said += text
            raise Gone(f"the server refuses {path}: {text}")
        return json.loads(text)

    def state(self, slot):
        return next((one["state"] for one in self.ask("open") if one["id"] == self.ids[slot]), "closed")

    def open(self, slot):
        which = {"session": self.ids[slot]} if self.ids[slot] else {"worktree": slot == 0}
        opened = self.ask("open", **which)["id"]
        if self.ids[slot] not in (None, opened):
            raise Broken(f"session {self.ids[slot]} did not go on in its own file")
        self.ids[slot] = opened
        self.ask("mode", session=opened, mode="auto")

    def wait(self, slot):
        """Until it is idle, and then note what the page shows. A question is answered with Stop."""
        deadline = time.monotonic() + PATIENCE
        while (state := self.state(slot)) != "idle":
            if state == "waiting":
                self.ask("stop", session=self.ids[slot])
            if time.monotonic() > deadline:
                raise Broken(f"session {self.ids[slot]} is stuck, {state}: {machine.processes()}")
            time.sleep(0.1)
        items = self.ask(f"items?session={self.ids[slot]}")["items"]
        self.said += (shown := "\n".join(item.get("text", "") for item in items))
        self.model.recorded |= marks(shown)
        return items

    def send(self, slot, cycles, calm):
        task = Task(self.model, AREAS[self.areas[slot]], cycles, calm, slot)
        task.cue.step = task.random.randint(1, MAX_STEPS)
        self.ask("send", session=self.ids[slot], text=task.prompt)
        return task

    def struck_run(self, fault, turns):
        """Each session's turns are struck one by one. In the first one's last, so is the server."""
        process, heard = self.serve(stalls=fault != "full disk"), len(self.said)
        self.is_struck = False
        with ThreadPoolExecutor(len(self.ids)) as pool:
            others = [pool.submit(self._struck_turns, slot, 3 * turns) for slot in range(1, len(self.ids))]
            try:
                self._struck_turns(0, turns - 1)
                while not self.met("stop") and wait_for_all(others, 0.05).not_done:
                    pass  # A short run must meet this fault before the server goes.
                task = self.send(0, MAX_STEPS, calm=False)
                self.wait_for_moment(task, lambda: self.state(0) != "working")
                was_working = any(one["state"] == "working" for one in self.ask("open"))
                self.is_struck = True
                if fault == "full disk":
                    self.fill_disk()
                    self.wait(0)
                    wait_for_all(others)
                    self._go_on_with_room()
            finally:
                self.is_struck = True
                process.send_signal(SIGNALS.get(fault, SIGNALS["interrupt"]))
                self.finish(process)
            for other in others:
                other.result()
        self.ballast.unlink(missing_ok=True)
        if was_working and (fault in SIGNALS or DISK_FULL.search(self.said[heard:])):
            self.count(fault)
        self.check(killed=fault == "kill")

    def _go_on_with_room(self):
        """The same server must work again once the user has made room."""
        self.ballast.unlink()
        self.calm_turns()

    def _struck_turns(self, slot, turns):
        try:
            self.open(slot)
            for _ in range(turns):
                if self.is_struck:
                    break
                task = self.send(slot, MAX_STEPS, calm=False)
                if self.wait_for_moment(task, lambda: self.state(slot) != "working"):
                    task.cycles = 1
                    self._strike_session(slot, self.choose(SESSION_FAULTS))
                self.wait(slot)
        except Gone:
            if not self.is_struck:
                raise

    def _strike_session(self, slot, fault):
        if fault == "tab dropped":
            self._drop_tab(slot)
        else:
            self.ask("stop" if fault == "stop" else "close", session=self.ids[slot])
            self.open(slot)
        if fault != "stop" or any(item.get("text") == "Stopped." for item in self.wait(slot)[-3:]):
            self.count(fault)

    def _drop_tab(self, slot):
        lines = [f"GET /api/live?session={self.ids[slot]} HTTP/1.1", f"Host: 127.0.0.1:{self.port}"]
        lines += [f"Authorization: Bearer {self.token}", "Connection: Upgrade", "Upgrade: websocket"]
        lines += ["Sec-WebSocket-Version: 13", f"Sec-WebSocket-Key: {'A' * 22}==", "", ""]
        try:
            tab = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
            tab.sendall("\r\n".join(lines).encode())
            answer = tab.recv(12)
            internet.reset(tab)
        except OSError as error:
            raise Gone(f"the server does not answer: {error!r}") from None
        if answer != b"HTTP/1.1 101":
            raise Gone(f"the server refuses a tab: {answer}")

    def calm_turns(self):
        for slot in range(len(self.ids)):
            self.open(slot)
            self.wait(slot)
        self.model.expire_token()
        tasks = [self.send(slot, 1, calm=True) for slot in range(len(self.ids))]
        for slot, task in enumerate(tasks):
            self.wait(slot)
            sessions.check_calm(self.logs(), task.prompt)

    def calm_run(self):
        """Every session finishes a turn. Once they are closed, the server holds nothing of theirs."""
        process = self.serve(stalls=False)
        self.calm_turns()
        self.ask("command", session=self.ids[0], name="worktree", words=["merge"])
        self.wait(0)
        for id in self.ids:
            self.ask("close", session=id)
        self._check_idle_server(process)
        process.send_signal(SIGNALS["interrupt"])
        self.finish(process)
        self.check()

    def _check_idle_server(self, process):
        own = re.compile(r".*unix_processes|.* -m weebill ")  # The server and its watchdog.
        machine.wait_for_none(
            "processes", lambda: [p for p in machine.processes().values() if not own.match(p)]
        )
        ports = {self.port, self.model.server.port}
        machine.wait_for_none(
            "sockets", lambda: [s for s in machine.sockets_of(process.pid) if ports.isdisjoint(s)]
        )
        if left := set(self.temp.iterdir()) - self.abandoned:
            raise Broken(f"temporary folders are left: {left}")
