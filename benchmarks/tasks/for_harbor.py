"""A task in Harbor's format, so that Harbor runs, resumes and compares the benchmark."""

import json
from pathlib import Path

import tomlkit

from benchmarks.tasks.suite import _PRELUDE, JUDGE_SECONDS, Task

RESULT = "/logs/agent/result.json"  # Where WeebillAgent leaves the answer, which some judges read.
_GIVE_TO_JUDGE = f"""import json
try:
    answer = json.load(open({RESULT!r})).get("result") or ""
except (OSError, ValueError):
    answer = ""
print(json.dumps([answer, json.load(open("/tests/files.json"))]))
"""
_TEST = f"""#!/bin/bash
python3 -I /tests/given.py | timeout {JUDGE_SECONDS} python3 -B -S -c "$(cat /tests/judge.py)"
echo $(($? == 0)) >/logs/verifier/reward.txt
"""
_SOLVE = f"""#!/usr/bin/env python3
import json, os
solution, answer = json.load(open("/solution/reference.json"))
for name, text in solution.items():
    open(name, "w").write(text) if text else os.remove(name)
json.dump({{"result": answer}}, open({RESULT!r}, "w"))
"""


def write(task: Task, folder: Path, seconds: float, weebill: dict[str, object]) -> None:
    """`weebill` has settings, which the task carries as variables."""
    variables = {f"WEEBILL_{key.upper()}": str(value) for key, value in weebill.items()}
    settings = {
        "metadata": {"kind": task.kind},
        "agent": {"timeout_sec": seconds},
        "environment": {"docker_image": "python:3.12-slim", "workdir": "/app", "env": variables},
    }
    files = {
        "instruction.md": task.prompt,
        "task.toml": tomlkit.dumps(settings),
        **{f"environment/{name}": text for name, text in task.files.items()},
        "tests/test.sh": _TEST,
        "tests/given.py": _GIVE_TO_JUDGE,
        "tests/judge.py": _PRELUDE + task.judge,
        "tests/files.json": json.dumps(task.files),
        "solution/solve.sh": _SOLVE,  # For Harbor's `oracle` agent.
        "solution/reference.json": json.dumps([task.solution, task.answer]),
    }
    (folder / "environment").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
