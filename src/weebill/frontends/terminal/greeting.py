"""What a new session begins with."""

import weebill
from weebill.core.views import Line, Span
from weebill.formats.printable import one_line
from weebill.frontends.terminal.cells import fit
from weebill.system.paths import Paths

_BIRD = ("    ▄█▀█▄ ", "▀▄▄█████  ", "  ▀█▀█▀   ")
_FEATHERS = "#b5ab3c"


def greeting(paths: Paths, width: int, ascii: bool) -> list[Line]:
    folder = str(paths.workspace)
    if paths.workspace.is_relative_to(paths.home):
        folder = "/".join(["~", *paths.workspace.relative_to(paths.home).parts])
    bird = ("",) * 3 if ascii or width < 40 else _BIRD
    room = width - len(bird[0]) - 1
    folder = one_line(folder)
    if len(folder) > room:  # The end of a path says the most.
        folder = "…" + folder[1 - room :]
    lines = [
        [Span("Weebill", "bold"), Span(f" {weebill.__version__}", "dim")],
        [Span(folder, "dim")],
        [Span("/help", "accent"), Span(" lists the commands", "dim")],
    ]
    return [
        fit([Span(f"{art} " if art else "", _FEATHERS), *line], width)
        for art, line in zip(bird, lines, strict=True)
    ]
