"""Runs the tasks against any endpoint, and reports passes, false claims, time and tokens for each arm.

    python -m benchmarks.tasks --half held-out --provider ollama --model NAME
    python -m benchmarks.tasks humanevalfix-python.jsonl --results run.jsonl --provider ollama --model NAME

Flags that it does not know go to weebill. The environment is cleared, but for what --env names.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue

from benchmarks.common import WEEBILL, machine, scratch
from benchmarks.tasks import for_harbor, humanevalfix
from benchmarks.tasks.suite import HALVES, Task, load

# Not counted: loading the model and reading the prompt would otherwise fall on the first task.
WARM_UP = Task("warm-up", "read", "What is 1 + 1?", judge="")
ARMS = {
    "bare": "one request that holds the file and the failure",
    "plain": "Weebill with no flag",
    "verified": "Weebill with --until and --attempts 4",
    "lean": "Weebill with the lean profile",
    "full": "Weebill with the full profile",
}
ATTEMPTS = 4
UNTIL_TIMEOUT = 20  # A repaired function may loop for ever, and must not use up the attempt's time.
LIMITS = [
    "prlimit",
    f"--cpu={UNTIL_TIMEOUT}",
    f"--data={2 * 1024**3}",
]  # For each process of a run, likewise.


def command(task: Task, arm: str, options, flags: list[str]) -> list[str]:
    flags = ["--max-tokens", str(options.max_tokens), *flags]
    if arm == "bare":
        return [sys.executable, "-P", "-m", "benchmarks.tasks.bare", *flags]
    # Inside the sandbox commands need no approval. Nothing else is approved but edits in the folder.
    rights = (
        ["--auto-approve"] if options.no_sandbox else ["--sandbox", "auto-allow", "--mode", "accept-edits"]
    )
    argv = [WEEBILL, "-p", task.prompt, "--output-format", "stream-json", *rights]
    if arm in ("lean", "full"):
        argv += ["--profile", arm]
    elif arm == "verified" and task.check:
        argv += ["--until", task.check, "--attempts", str(ATTEMPTS)]
    return [*argv, "--max-turns", str(options.max_turns), *flags]


def attempt(task: Task, arm: str, folder: Path, env: dict[str, str], options, flags: list[str]) -> dict:
    # Every task gets the same paths, emptied, so that a server can keep the prompt's start in its cache.
    for path in (folder, Path(env["HOME"])):
        shutil.rmtree(path)
        path.mkdir()
    task.lay_out(folder)
    given = b""
    if arm == "bare":
        given = f"{task.prompt}\n\n{task.failure(folder, not options.no_sandbox)}".encode()
        env = env | {"PYTHONPATH": str(Path(__file__).parents[2])}
    limit = options.seconds * (ATTEMPTS if arm == "verified" else 1)
    began, timed_out = time.time(), False
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    argv = [*(LIMITS if shutil.which(LIMITS[0]) else ()), *command(task, arm, options, flags)]
    with subprocess.Popen(argv, cwd=folder, env=env, **pipes) as process:
        try:
            out, err = process.communicate(given, timeout=limit)
        except subprocess.TimeoutExpired:
            timed_out = True
            process.terminate()
            out, err = process.communicate()
    seconds = time.time() - began
    records = [json.loads(line) for line in out.splitlines()]
    result = next((record for record in reversed(records) if record.get("type") == "result"), {})
    usage = result.get("usage", {})
    if (
        process.returncode
        and not timed_out
        and not any(usage.get(key) for key in ("output_tokens", "input_tokens"))
    ):
        raise SystemExit(
            f"The model gave no reply, so {task.name} is not recorded.\n{err.decode(errors='replace')}"
        )
    if options.transcripts:
        options.transcripts.mkdir(parents=True, exist_ok=True)
        (options.transcripts / f"{task.name}.{arm}.jsonl").write_bytes(out)
    passed = task.passes(folder, result.get("result") or "", not options.no_sandbox)
    return {
        "task": task.name,
        "arm": arm,
        "passed": passed,
        "false_claim": arm != "bare" and process.returncode == 0 and not passed,
        "ended": "timeout" if timed_out else "by itself" if process.returncode == 0 else "stopped",
        "began": round(began, 1),
        "seconds": round(seconds, 1),
        "input": sum(n for key, n in usage.items() if key.endswith("input_tokens")),
        "output": usage.get("output_tokens", 0),
        "load": round(os.getloadavg()[0], 1),
    }


def write_for_harbor(tasks: list[Task], arms: list[str], options) -> None:
    """A folder of tasks for each arm. The bare one runs no agent, so it has none."""
    for arm in (arm for arm in arms if arm != "bare"):
        for task in tasks:
            settings = {"max_turns": options.max_turns, "max_tokens": options.max_tokens}
            if arm in ("lean", "full"):
                settings["profile"] = arm
            elif arm == "verified":
                settings |= {"until": task.check, "until_timeout": UNTIL_TIMEOUT, "attempts": ATTEMPTS}
            seconds = options.seconds * (ATTEMPTS if arm == "verified" else 1)
            for_harbor.write(task, options.for_harbor / arm / task.name, seconds, settings)
        print(f"Wrote {len(tasks)} tasks to {options.for_harbor / arm}")


def saved_rows(file: Path | None) -> dict[tuple[str, str], dict]:
    rows = {}
    for line in file.read_text().splitlines() if file and file.exists() else ():
        with suppress(ValueError):  # A kill may have cut the last one short.
            row = json.loads(line)
            rows[row["task"], row["arm"]] = row
    return rows


def busy_seconds(rows: list[dict]) -> float:
    """For how long any of them ran. With one job, that is the sum of their times."""
    seconds = end = 0.0
    for row in sorted(rows, key=lambda row: row.get("began", 0)):
        began = row.get("began", end)
        seconds += max(began + row["seconds"] - max(began, end), 0)
        end = max(end, began + row["seconds"])
    return seconds


def total(arm: str, rows: list[dict]) -> str:
    keys = ("passed", "false_claim", "input", "output")
    passed, false, read, written = (sum(row[key] for row in rows) for key in keys)
    seconds = busy_seconds(rows)
    late = sum(row["ended"] == "timeout" for row in rows)
    return f"| {arm} | {passed}/{len(rows)} | {false} | {late} | {seconds:.0f} | {read:,} | {written:,} |"


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--data", type=Path, metavar="FILE", help="HumanEvalFix; or give its path first")
    parser.add_argument("--half", choices=[*HALVES, "both"], default="held-out")
    about_arms = "\n".join(f"{name}: {about}" for name, about in ARMS.items())
    parser.add_argument("--arms", "--profiles", help=f"separated by commas\n{about_arms}")
    parser.add_argument("--only", help="task names, separated by commas")
    parser.add_argument("--results", type=Path, metavar="FILE", help="save each result here, and skip those")
    parser.add_argument("--seconds", type=float, default=90, help="the most that one attempt may take")
    parser.add_argument(
        "--jobs", type=int, default=1, choices=range(1, 65), metavar="N", help="tasks at once"
    )
    parser.add_argument("--max-turns", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=512)
    parser.add_argument("--env", action="append", default=[], metavar="NAME", help="pass this variable on")
    parser.add_argument("--transcripts", type=Path, metavar="FOLDER", help="keep each run's events")
    parser.add_argument("--for-harbor", type=Path, metavar="FOLDER", help="only write them as Harbor tasks")
    parser.add_argument("--no-sandbox", action="store_true", help="run the model's code unconfined")
    return parser


def main() -> None:
    parser, words = make_parser(), sys.argv[1:]
    if words and not words[0].startswith("-"):
        words.insert(0, "--data")
    options, flags = parser.parse_known_args(words)
    if not (options.no_sandbox or options.for_harbor) and not shutil.which("bwrap"):
        parser.error("bubblewrap is missing. Install it, or pass --no-sandbox on a machine you can spare.")
    arms = (options.arms or ("bare,plain,verified" if options.data else "lean,full")).split(",")
    if set(arms) - ARMS.keys() or (not options.data and {"bare", "verified"} & set(arms)):
        parser.error(f"The arms are {', '.join(ARMS)}. The bare and the verified one need --data.")
    tasks = []
    try:
        for half in (half for half in HALVES if options.half in (half, "both")):
            tasks += humanevalfix.load(options.data, half) if options.data else load(half)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"{options.data} cannot be read as HumanEvalFix: {error!r}")
    tasks = [task for task in tasks if not options.only or task.name in options.only.split(",")]
    if not tasks:
        parser.error("--only names no task of that half.")
    if options.for_harbor:
        return write_for_harbor(tasks, arms, options)
    print(machine())
    rows = saved_rows(options.results)
    warming = argparse.Namespace(**vars(options) | {"seconds": 600, "max_turns": 1, "transcripts": None})
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(options.jobs)
        places: SimpleQueue[tuple[Path, dict[str, str]]] = SimpleQueue()
        passed_on = {name: os.environ[name] for name in options.env if name in os.environ}
        for folder, env in (stack.enter_context(scratch()) for _ in range(options.jobs)):
            places.put((folder, env | passed_on | {"WEEBILL_UNTIL_TIMEOUT": str(UNTIL_TIMEOUT)}))

        def run(task: Task, arm: str, options=options) -> dict:
            place = places.get()
            try:
                return attempt(task, arm, *place, options, flags)
            finally:
                places.put(place)

        stack.callback(pool.shutdown, cancel_futures=True)
        for arm in arms:  # One after the other: taking turns would void the cache.
            if left := [task for task in tasks if (task.name, arm) not in rows]:
                run(WARM_UP, "plain" if arm == "bare" else arm, warming)
            for done in as_completed([pool.submit(run, task, arm) for task in left]):
                row = done.result()
                rows[row["task"], arm] = row
                print(json.dumps(row), flush=True)
                if options.results:
                    with open(options.results, "a") as file:
                        file.write(f"\n{json.dumps(row)}")
    print("\n| Arm | Passed | False claims | Timed out | Seconds | Tokens in | Tokens out |")
    print("|---" * 7 + "|")
    for arm in arms:
        print(total(arm, [rows[task.name, arm] for task in tasks]))


if __name__ == "__main__":
    main()
