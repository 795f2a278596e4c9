import argparse
import itertools
import json
import random
import resource
import shutil
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests import soak
from tests.harness import APIS
from tests.soak import Broken, machine
from tests.soak.headless import HeadlessRound
from tests.soak.web import WebRound
from tests.soak.work import AREAS

ROUNDS = dict.fromkeys(AREAS, HeadlessRound) | {"web": WebRound}


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def play_round(number, arguments, totals):
    """Its record: the faults that struck, and what broke if anything did."""
    area = arguments.areas[number % len(arguments.areas)]
    api = APIS[(number + number // len(ROUNDS)) % len(APIS)]
    rng, folder = random.Random(f"{arguments.seed}-{number}"), arguments.disk / "round"
    record, began = {"seed": arguments.seed, "round": number, "area": area, "api": api}, cpu_seconds()
    with ROUNDS[area](folder, area, api, rng, totals) as played:
        try:
            played.play(arguments.turns)
        except Broken as error:
            record["broken"] = str(error)
    if "broken" in record and arguments.keep:
        kept = arguments.keep / f"{arguments.seed}-{number}"
        machine.copy(folder, kept)
    machine.clear(folder)
    return record | {"cpu_seconds": round(cpu_seconds() - began, 1), "faults": played.faults}


def run(arguments):
    for number in (signal.SIGINT, signal.SIGHUP):  # Under `&` or nohup, the product would ignore them too.
        signal.signal(number, signal.SIG_DFL)
    totals, by_area, broken = Counter(), Counter(), 0
    for count, number in enumerate(itertools.count(arguments.first), 1):
        record = play_round(number, arguments, totals)
        totals.update(record["faults"])
        by_area[record["area"]] += record["faults"].total()
        if arguments.results:
            with arguments.results.open("a") as file:
                print(json.dumps(record), file=file)
        if "broken" in record:
            broken += 1
            print("Seed {seed}, round {round}, {area}, {api}: {broken}".format(**record), file=sys.stderr)
        if (broken and not arguments.keep) or (
            totals.total() >= arguments.faults and count >= len(arguments.areas)
        ):
            break
    print(f"{totals.total()} faults in {count} rounds, and {broken or 'none'} broke a check.")
    for title, counts in (("By kind", totals), ("By area", by_area)):
        print(f"{title}:", ", ".join(f"{count} {name}" for name, count in counts.most_common()))
    return bool(broken)


def main():
    parser = argparse.ArgumentParser(description=soak.__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=1000, help="go on until this many have struck")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first round")
    parser.add_argument("--turns", type=int, default=6, help="struck turns in a round")
    parser.add_argument("--areas", nargs="+", choices=ROUNDS, default=list(ROUNDS), metavar="AREA")
    parser.add_argument("--results", type=Path, help="append a line of JSON for each round")
    parser.add_argument("--keep", type=Path, help="copy a broken round into this folder, and go on")
    parser.add_argument("--disk", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.disk:
        return run(arguments)
    if missing := [name for name in machine.PROGRAMS if not shutil.which(name)]:
        parser.error(f"it needs {', '.join(missing)}")
    with tempfile.TemporaryDirectory() as disk:
        return machine.run_inside([sys.executable, "-m", "tests.soak", *sys.argv[1:], "--disk", disk], disk)


if __name__ == "__main__":
    sys.exit(main())
