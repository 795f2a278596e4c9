"""Writes the reference pages and the keywords of `weebill.Agent`: `.venv/bin/python -m scripts.reference`."""

import asyncio
import inspect
import json
import re
import tempfile
from pathlib import Path

from scripts import api_reference, keywords
from weebill import app
from weebill.cli import arguments
from weebill.frontends import web

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/reference/options.md"
API_PAGE = ROOT / "docs/reference/api.md"
KEYWORDS = ROOT / "src/weebill/api/keywords.py"
INTRODUCTION = """# Flags, commands and settings

<!-- Made from the code by scripts/reference.py. Do not edit. -->

[Flags](#flags) and [subcommands](#subcommands) go on the command line, and
[commands](#commands) at Weebill's prompt. [Settings](#settings) go in [a config file](settings.md).
"""


def table(title, columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    cells = ("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
    return f"## {title}\n\n" + "\n".join(cells) + "\n"


def comment(section, key):
    """A setting is documented where it is declared: above its line, or behind it."""
    source = next(inspect.getsource(c) for c in section.__mro__ if key in inspect.get_annotations(c))
    above, behind = re.search(
        rf"((?:^ *#.*\n)*)^    {key}:(.*(?:\n {{5,}}.*|\n    [\])].*)*)", source, re.M
    ).groups()
    return " ".join(re.findall(r"(?:^| )# (.*)", above + behind, re.M))


def settings_rows(known):
    places = {}
    for dotted, section in known.items():
        prefix, _, key = dotted.rpartition(".")
        places.setdefault((section, key), []).append(prefix)
    rows = []
    for (section, key), tables in places.items():
        if section is None:
            rows.append([f"`[{key}]`", "", "", "A table of its own; see its page."])
            continue
        default = getattr(section(), key)
        shown = "" if default in (None, "", [], {}) else f"`{json.dumps(default)}`"
        where = "top, or a provider's" if len(tables) > 1 else f"`[{tables[0]}]`" if tables[0] else "top"
        rows.append([f"`{key}`", where, shown, comment(section, key)])
    return sorted(rows, key=lambda row: (not row[1].startswith("top"), row[1] != "top", row[1]))


def built_host():
    with tempfile.TemporaryDirectory() as folder:
        host = app.build(options := app.Options(workspace=Path(folder), env={"HOME": folder}), "terminal")
        web.add_command(host, options)
        asyncio.run(host.runner.close())
    return host


def render():
    host = built_host()
    flags = [
        [f"`{', '.join(a.option_strings)}{f' {a.metavar}' if a.metavar else ''}`", a.help]
        for a in arguments.parser()._actions
    ]
    subcommands = [[f"`{s.name}`", s.help, f"`/{s.command}`"] for s in arguments.subcommands().values()]
    subcommands += [[f"`{name}`", about, ""] for name, (_, about) in arguments.SERVERS.items()]
    subcommands.append([f"`{arguments.COMPLETION_WORD}`", arguments.COMPLETION_HELP, ""])
    commands = [
        [f"`{f'/{c.name} {c.hint}'.strip()}`" + "".join(f", `/{a}`" for a in c.aliases), c.help]
        for _, c in sorted(host.commands.items())
    ]
    return "\n".join([
        INTRODUCTION,
        table("Flags", ["Flag", "Does"], flags),
        table("Subcommands", ["`weebill ...`", "Does", "Same as"], subcommands),
        table("Commands", ["Command", "Does"], commands),
        table("Settings", ["Key", "Table", "Default", "Meaning"], settings_rows(host.settings.known)),
    ])  # fmt: skip


if __name__ == "__main__":
    KEYWORDS.write_text(keywords.render(built_host().settings.known), encoding="utf-8")
    PAGE.write_text(render(), encoding="utf-8")
    API_PAGE.write_text(api_reference.render(), encoding="utf-8")
