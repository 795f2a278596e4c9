"""`weebill batch`: one prompt over many repositories, each in a trial of Harbor's."""

import argparse
import math
import sys
from contextlib import suppress

from weebill import app
from weebill.core.errors import ConfigError
from weebill.harbor import require_harbor
from weebill.harbor.batch import report, sources
from weebill.harbor.batch.apply import apply
from weebill.harbor.batch.plan import Plan
from weebill.harbor.batch.store import Batch
from weebill.system.paths import Paths

USAGE = """weebill batch PROMPT --repos FILE|DIR|URL... [--until CHECK] [--max-cost USD] [flags]
       weebill batch show [ID] [--json]
       weebill batch apply [ID] [--branch NAME] [--json]"""
ABOUT = """Run one prompt in a copy of each repository, and get a patch for each. The same command resumes.
`apply` commits each passing patch on a new branch. Without an ID, it and `show` take the newest batch.

  --until CHECK   a repository passes only once this command does
  --max-cost USD  the budget of the whole batch

Other flags of `weebill --help`, such as --model and --max-turns, hold for each repository."""


async def serve(options: app.Options, words: list[str]) -> int:
    given = parser().parse_args(words)
    if not "".join(given.words).strip():
        raise ConfigError('Give a prompt first, as in: weebill batch "Add a licence" --repos ~/src/*/')
    paths = Paths(options.workspace, options.env)
    verb, *rest = given.words
    if verb in ("apply", "show") and not given.repos and len(rest) <= 1:
        batch = Batch.find(paths, *rest)
        if verb == "show":
            return report.summary(batch, given.json)
        return report.applied(await apply(batch, given.branch, options.env), given.json)
    if not given.repos:
        raise ConfigError(
            "Name the repositories, as in --repos ~/src/*/ or --repos list.txt. "
            "To resume a batch, run its command again."
        )
    require_harbor()
    from weebill.harbor.batch.trials import choose_environment, run_trials

    repositories = sources.read(given.repos, paths)
    plan = await Plan.make(options, given)
    environment = choose_environment(given, paths)
    with Batch.open(paths, plan, repositories, given.fresh) as batch:
        try:
            await run_trials(batch, plan, repositories, environment)
        except BaseException:
            with suppress(OSError):  # The terminal may be gone.
                print("\nStopped. The same command goes on from here.", file=sys.stderr)
            raise
    return report.summary(batch, given.json)


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        "weebill batch",
        USAGE,
        ABOUT,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = made.add_argument
    add("words", nargs="*", help=argparse.SUPPRESS)
    add(
        "--repos",
        nargs="+",
        action="extend",
        metavar="REPO",
        help="folders, git URLs, or files that list them",
    )
    add("--env", default="local", metavar="NAME", help="local (the default), docker, or another of Harbor's")
    add("--jobs", type=_count, default=4, metavar="N", help="repositories at a time (default: 4)")
    add("--timeout", type=_seconds, default=3600, metavar="SECONDS", help="for each (default: 3600)")
    add("--image", default="python:3.12-bookworm", help="for other than local (default: %(default)s)")
    add("--mount", action="append", default=[], metavar="DIR", help="a further folder to see, read-only")
    add("--env-option", action="append", default=[], metavar="KEY=VALUE", help="for the back end")
    add("--fresh", action="store_true", help="forget this batch's results, and start again")
    add("--branch", metavar="NAME", help="with apply: the new branch")
    add("--json", action="store_true", help="print the result as JSON")
    return made


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 1000:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 1000")
    return int(text)


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
