"""Fuzz each parser in a process of its own, under a cap on CPU time for each case and on memory."""

import argparse
import itertools
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from tests.fuzz.parsers import TARGETS
from tests.fuzz.target import as_bytes

MEMORY_BYTES = 1 << 30
MAX_FAILURES = 8  # Of different kinds, for one parser.


class TooSlow(BaseException):
    """Not an Exception, so that no parser can take it for bad input."""


def interrupt(number, frame):
    raise TooSlow("over the cap on CPU time")


def attempt(target, text, rng, cap):
    # The hard limit ends the process if a case is stuck in C code, where no signal handler runs.
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10 * cap, -1))
    signal.setitimer(signal.ITIMER_PROF, cap)
    try:
        target.check(text, rng)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def save(folder, target, given, number):
    text = target.case(given.seed, number)[0]
    (file := folder / f"{target.name}-{number}").write_bytes(as_bytes(text))
    again = f"python -m tests.fuzz {target.name} --seed {given.seed} --case {number}"
    return f"  {len(text):,} characters, in {file}: {text[:150]!a}\n  Again: {again}"


def fuzz(target, given, folder, current):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGPROF, interrupt)
    kinds, cases, large, slowest = set(), 0, 0, 0
    for number in itertools.count() if given.case is None else [given.case]:
        mutations = number - len(target.found + target.seeds)
        if mutations <= 0 or given.case is not None:  # The time counts from the first mutation.
            deadline = time.process_time() + given.seconds
        elif mutations >= given.cases if given.cases else time.process_time() > deadline:
            break
        if len(kinds) >= MAX_FAILURES:
            break
        current.value = number
        text, rng = target.case(given.seed, number)
        cases, large, began = cases + 1, large + (len(text) > 10_000), time.process_time()
        try:
            attempt(target, text, rng, given.cap)
        except (Exception, TooSlow) as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = ([frame for frame in frames if "/weebill/" in frame.filename] or frames)[-1]
            if (kind := (type(error).__name__, Path(place.filename).name, place.lineno)) not in kinds:
                kinds.add(kind)
                print("FAILED {}: {} at {}:{}: {!a}".format(target.name, *kind, str(error)[:200]))
                print(
                    traceback.format_exc() if given.case is not None else save(folder, target, given, number)
                )
        slowest = max(slowest, time.process_time() - began)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    print(f"{target.name:<16}{cases:>9,} cases{large:>7,} large   slowest {slowest:.2f} s   {megabytes} MB")
    sys.exit(bool(kinds))


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PARSER", help=f"of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=25, help="of CPU for each parser (default: 25)")
    parser.add_argument("--cases", type=int, help="this many mutations for each parser, whatever they take")
    parser.add_argument("--cap", type=int, default=2, help="seconds of CPU for one case (default: 2)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", type=int, help="run only this case, and show its traceback")
    given = parser.parse_args()
    if unknown := set(given.names) - set(TARGETS):
        parser.error(f"there is no parser {min(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    failures, processes, failed = (
        Path(tempfile.mkdtemp(prefix="fuzz-")),
        multiprocessing.get_context("fork"),
        False,
    )
    with tempfile.TemporaryDirectory() as home:
        os.environ.clear()
        os.environ.update(HOME=home, PATH=os.defpath, LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
        for target in map(TARGETS.get, given.names or TARGETS):
            current = processes.Value("q", lock=False)
            process = processes.Process(target=fuzz, args=(target, given, failures, current))
            process.start()
            process.join()
            failed |= bool(process.exitcode)
            if process.exitcode < 0:
                print(f"FAILED {target.name}: ended by {signal.Signals(-process.exitcode).name}")
                print(save(failures, target, given, current.value))
    if not any(failures.iterdir()):
        failures.rmdir()
    return failed


if __name__ == "__main__":
    sys.exit(main())
