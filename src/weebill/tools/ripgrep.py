"""One question to ripgrep, or to its stand-in."""

import json
from pathlib import Path
from typing import Literal

from msgspec import Struct, structs

from weebill.core.errors import ToolError
from weebill.formats.file_walk import in_repository
from weebill.system.process import run_program, run_script
from weebill.system.programs import find_program
from weebill.workspace.context import Context

SECONDS = 60
MAX_BYTES = 64_000_000
_FALLBACK = Path(__file__).with_name("ripgrep_fallback.py")


class Query(Struct):
    """What to ask ripgrep for.

    Each row of the answer is a path and a NUL. "count" adds a number; "show", LINE:COLUMN:TEXT or LINE-TEXT.
    """

    job: Literal["list", "count", "show"]
    pattern: str = ""
    ignore_case: bool = False
    name: str = ""  # A glob that file names must fit.
    files: list[str] = []  # Instead of a walk; each starts with "./". These are searched even if binary.
    before: int = 0  # Lines of context.
    after: int = 0
    most: int = 0  # Matches to show in one file.
    multiline: bool = False  # A match may span lines, and "count" counts matches.
    with_ignored: bool = False
    top: str = ""  # A folder, if the ignore files outside it do not count.


class TimedOut(ToolError):
    """A search took too long."""


async def ask(ctx: Context, query: Query, base: Path, seconds: float = SECONDS) -> tuple[bytes, bool]:
    """The rows, and whether they were cut short."""
    env = ctx.workspace.settings.child_env()
    done = None
    # ripgrep cannot leave out only some of the folders above, and its versions show a long match differently.
    suits = query.top in ("", str(base)) and not (query.multiline and query.job == "show")
    if suits and (program := find_program("rg", env)):
        done = await run_program(
            [program, *_options(query, base)], base, env, timeout=seconds, limit=MAX_BYTES
        )
    # What ripgrep refuses (look-around, back-references, a bare `{`) goes to Python, so both take the same.
    if done is None or (done.code == 2 and done.stderr and not done.stdout):
        request = json.dumps(structs.asdict(query))
        done = await run_script(_FALLBACK, base, env, input=request, timeout=seconds, limit=MAX_BYTES)
        if done.code == 2:
            raise ToolError(f"Bad regular expression: {done.err.strip()}. Escape ( [ and the like with \\.")
    if done.timed_out:
        raise TimedOut(f"The search was stopped after {seconds} s. Narrow the path or simplify the pattern.")
    if not done.cut and (done.code > 2 or (done.code == 1 and done.stderr)):
        raise ToolError(f"The search failed with exit code {done.code}. {done.err[-500:]}")
    return done.stdout, done.cut


def _options(query: Query, base: Path) -> list[str]:
    options = ["--no-config", "--no-messages", "--no-ignore-messages", "--null", "--path-separator=/"]
    if query.files:
        options += ["--text", "--threads=1"]
    else:
        options += ["--hidden", "--glob=!.git"]
        if not in_repository(base):
            options.append("--no-require-git")
        if query.with_ignored:
            options.append("--no-ignore")
        elif query.top:
            options += ["--no-ignore-parent", "--no-ignore-global"]
    if query.name:  # As a type, since --glob would override the ignore files.
        options += [f"--type-add=wanted:{query.name}", "--type=wanted"]
    if query.job == "list":
        return [*options, "--files", "./"]
    options += ["--with-filename", "--crlf"]
    if query.ignore_case:
        options.append("--ignore-case")
    if query.multiline:
        options += ["--multiline", "--multiline-dotall", "--count-matches"]
    elif query.job == "count":
        options.append("--count")
    else:
        options += ["--line-number", "--column", f"--max-count={query.most}"]
        options += [f"--before-context={query.before}", f"--after-context={query.after}"]
    return [*options, "--regexp", query.pattern, "--", *(query.files or ["./"])]
