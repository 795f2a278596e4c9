"""A round of `weebill -p`: one session, with a process for each turn."""

import re
from concurrent.futures import ThreadPoolExecutor

from tests.soak import Broken, sessions
from tests.soak.model import Task, marks
from tests.soak.round import DISK_FULL, SIGNALS, Round
from tests.soak.work import AREAS, CHECK, NEED_SANDBOX

WEIGHTS = {"kill": 8, "interrupt": 4, "full disk": 4, "child killed": 1, "terminate": 1, "hang-up": 1}
MAX_STEPS = 6  # Before the fault.
CHECK_FLAGS = {
    "until": ["--until", CHECK, "--until-rounds=4"],
    "attempts": ["--until", CHECK, "--until-rounds=1", "--attempts=4"],
}


class HeadlessRound(Round):
    def play(self, turns):
        sandboxed = self.area in NEED_SANDBOX or self.random.random() < 0.7
        self.flags = ["--mode=auto" if sandboxed else "--auto-approve", *CHECK_FLAGS.get(self.area, ())]
        undo_after = self.random.randrange(turns)
        for number in range(turns):
            before = self.project.made()
            self.turn(self.choose(WEIGHTS))
            if number == undo_after:
                self.check_undo(self.project.made() - before)
        self.turn(None)
        self.check_at_end()

    def turn(self, fault):
        """`fault` strikes at a random point. With None, nothing does, and the turn must succeed."""
        cycles = 1 if not fault or self.area in CHECK_FLAGS else MAX_STEPS
        task = Task(self.model, AREAS[self.area], cycles, calm=not fault)
        task.cue.step = self.random.randint(0, MAX_STEPS)
        (self.home / "wanted").write_text(str(task.id))
        before, heard = self.project.made(), len(self.said)
        resume = ["--continue"] if self.logs() else []
        process = self.start(
            "-p", "--output-format=stream-json", *self.flags, *resume, task.prompt, stalls=bool(fault)
        )
        with ThreadPoolExecutor(1) as reader:
            reading = reader.submit(self.finish, process)
            if fault:
                self.strike(fault, process, task, reading)
            output = reading.result()
        self.ballast.unlink(missing_ok=True)
        said = self.said[heard:]
        self.model.recorded |= marks(output.replace("\\n", " "))
        self._count(fault, process.returncode, said)
        self.check(killed=fault == "kill")
        self._check_turn(task, process.returncode, said, before)

    def strike(self, fault, process, task, reading):
        if not task.cue.step:  # While it starts, resumes, and clears up after the last fault.
            task.cue.is_given.set()
        if not self.wait_for_moment(task, reading.done):
            return
        task.cycles = 1  # So that a turn which survives soon ends.
        if fault in SIGNALS:
            process.send_signal(SIGNALS[fault])
        elif fault == "full disk":
            self.fill_disk()
        else:
            self.kill_a_child()

    def _count(self, fault, code, said):
        has_ended = re.search(r'"subtype": ?"(success|error_check_failed)"', said)
        if (fault in SIGNALS and code in (-SIGNALS[fault], 128 + SIGNALS[fault]) and not has_ended) or (
            fault == "full disk" and DISK_FULL.search(said)
        ):
            self.count(fault)

    def _check_turn(self, task, code, said, before):
        if len(files := [file for file in self.data.glob("sessions/*/*.jsonl") if file.stat().st_size]) > 1:
            raise Broken(f"the session did not go on in its own file: {files}")
        if task.calm and code:
            raise Broken(f"the session does not work after its faults: exit {code}, {said[-1000:]}")
        if task.calm:
            sessions.check_calm(files, task.prompt)
        if self.area == "shell" and files:
            sessions.check_shell_state(files[0])
        if self.area in CHECK_FLAGS and code == 0 and str(task.id) not in self.project.made():
            raise Broken("it exited with 0, though the check does not pass")
        if "The files are as they were." in said and (left := self.project.made() - before):
            raise Broken(f"failed attempts have left files: {left}")
