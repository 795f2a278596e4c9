"""A messy project, with a user who edits it and a program that writes to its database meanwhile."""

import itertools
import os
import random
import re
import sqlite3
import subprocess
import threading
from contextlib import closing, suppress
from pathlib import Path

from tests.soak import Broken

IGNORE_RULES = [
    "*.log\n!keep.log\n.env\n/data/\n",
    "\ufeff# Saved on Windows\r\n.env\r\ndata/*\r\n!data/app.db\r\n\\#*\r\n**/*.lo[g]\r\n",
    "*\n!*/\n!*.txt\n!*.md\n!.gitignore\n!.gitmodules\ndata/ \n",
]
USER_FILES = ["notes.md", "staged.md", "not tracked é.md", ".env", "logs/keep.log", "vendor/lib/lib.md"]
SHARED_FILES = [f"shared{slot}.txt" for slot in range(4)]  # The agent changes the top, and the user the end.
DATABASE = "data/app.db"
_SET_UP = """
git init -q ../lib && echo lib > ../lib/lib.md && git -C ../lib add . && git -C ../lib commit -qm lib
git init -q && git -c protocol.file.allow=always submodule -q add -f ../lib vendor/lib
git add . && git commit -qm first
echo staged > staged.md && git add staged.md && echo changed >> staged.md
git init -q scratch && echo nested > scratch/nested.md && ln -s nowhere dangling && mkfifo logs/pipe
"""


def content(number):
    return f"begin {number}\n" + f"{number} is a line of this file\n" * 12 + f"end {number}\n"


class Project:
    """While `paused` is held, nobody but the agent writes."""

    def __init__(self, root, env, rng):
        self.root, self.env = root, env
        self.random = random.Random(rng.random())
        self.saved, self.rows = [], []  # What the user has saved, and what the program has committed.
        self.paused, self._done = threading.RLock(), threading.Event()
        self._numbers = itertools.count(1)
        files = dict.fromkeys(SHARED_FILES, "top\n" + "a line between\n" * 8)
        files |= {
            ".gitignore": rng.choice(IGNORE_RULES),
            "notes.md": "notes\n",
            "logs/.gitignore": "!*.log\n",
        }
        for folder in ("data", "logs"):
            (root / folder).mkdir(parents=True)
        for name, text in files.items():
            (root / name).write_text(text)
        self._database = sqlite3.connect(root / DATABASE, isolation_level=None, check_same_thread=False)
        self._database.execute(f"pragma journal_mode = {rng.choice(['wal', 'delete'])}")
        self._database.execute("create table rows (id integer primary key, filler)")
        subprocess.run(["sh", "-ec", _SET_UP], cwd=root, env=env, check=True)
        self._git_state = self.git_state()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self):
        self._done.set()
        self._thread.join()
        self._database.close()

    def git(self, *words):
        return subprocess.run(
            ["git", *words], cwd=self.root, env=self.env, capture_output=True, text=True
        ).stdout

    def git_state(self):
        return self.git("rev-parse", "HEAD"), self.git("ls-files", "--stage")

    def _work(self):
        while not self._done.wait(self.random.uniform(0, 0.3)):
            self.edit(self.random.choice(USER_FILES))
            with self.paused, suppress(sqlite3.OperationalError):  # The disk may be full.
                number = next(self._numbers)
                self._database.execute("insert into rows values (?, randomblob(200))", [number])
                self.rows.append(number)

    def edit(self, name):
        """Add a line, in place or by a rename, as editors do. On a full disk it is not saved."""
        path, line = self.root / name, f"user-{next(self._numbers)}-\n"
        with self.paused, suppress(OSError):
            if self.random.random() < 0.5:
                with open(path, "a") as file:
                    file.write(line)
            else:
                (draft := self.root.with_name("draft")).write_text(text_of(path) + line)
                os.replace(draft, path)
            self.saved.append((name, line))

    def check(self, copies):
        """`copies` is the folder in which --attempts keeps a file that it took back from a command."""
        with self.paused:
            texts = {name: text_of(self.root / name) for name in (*USER_FILES, *SHARED_FILES)}
            if lost := [(name, line) for name, line in self.saved if line not in texts[name]]:
                kept = "".join(text_of(path) for path in copies.glob("*/*/*/**/*") if path.is_file())
                if lost := [(name, line) for name, line in lost if line not in kept]:
                    raise Broken(f"the user's edits are lost: {lost}")
            self._check_database()
        for path in self.root.glob("made/*.txt"):
            if path.read_text() != content(path.stem):
                raise Broken(f"{path.name} is half written, or should not be there")

    def _check_database(self):
        try:
            with closing(sqlite3.connect(self.root / DATABASE)) as database:
                verdict = database.execute("pragma integrity_check").fetchall()
                lost = set(self.rows) - {row[0] for row in database.execute("select id from rows")}
        except sqlite3.Error as error:
            raise Broken(f"the database is damaged: {error}") from None
        if lost or verdict != [("ok",)]:
            raise Broken(f"the database has lost rows: {sorted(lost)}, {verdict}")

    def check_git(self):
        if self.git_state() != self._git_state:
            raise Broken("the user's HEAD or index has changed")

    def made(self):
        """The agent's files, by number."""
        return {path.stem for path in self.root.glob("made/*.txt")}

    def files(self):
        """Reading the database's files would drop this process's locks on them."""
        found = {}
        for folder, inner, names in os.walk(self.root):
            inner[:] = set(inner) - {".git"}
            for path in (Path(folder, name) for name in names):
                name = str(path.relative_to(self.root))
                if path.is_file() and not re.match(rf"{DATABASE}|.*\.tmp$", name):
                    found[name] = path.read_bytes()
        return found


def text_of(path):
    return path.read_text(errors="replace") if path.exists() else ""
