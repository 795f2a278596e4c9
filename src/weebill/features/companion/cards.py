"""The pictures that commands answer with: the card, bars, the chart and a bubble."""

import time

from weebill.core.views import Line, Span
from weebill.features.companion import care, mood, sprites
from weebill.features.companion.canvas import Canvas, bar, wrap
from weebill.features.companion.genes import RARITIES, Genes
from weebill.features.companion.state import MAX_TREATS, NEEDS, Pet, Sample
from weebill.formats import wording
from weebill.formats.width import text_width

CARD_WIDTH = 60
RARITY_STYLES = dict(zip(RARITIES, ("dim", "good", "#5b9bf0", "#b06fe0", "#e0a000"), strict=True))
_NEED_STYLES = dict(zip(NEEDS, ("#f09020", "#e8739e", "#5b9bf0", "#3fae5a"), strict=True))
_BLOCKS = " ▁▂▃▄▅▆▇█"
_CHART_ROWS = 3


def stars(genes: Genes) -> Span:
    return Span("★" * genes.stars, RARITY_STYLES[genes.rarity])


def card(pet: Pet, width: int, ascii: bool) -> list[Line]:
    genes = pet.genes
    width = max(30, min(width, CARD_WIDTH))
    style = RARITY_STYLES[genes.rarity]
    beside = width >= 50
    about = [[Span(row, "italic")] for row in wrap(pet.personality, width - 6, 6)]
    feeling = f"{mood.strongest(pet)} · {_age(pet)}" + (f" · level {pet.game.level}" if pet.game else "")
    about += [[Span(row, "dim")] for row in wrap(feeling, width - 6)]
    left, top = (22, 3) if beside else (3, 9)
    canvas = Canvas(width, top + 7 + len(about))
    canvas.box(0, 0, width, canvas.height, style)
    canvas.text(2, 0, f" {pet.name} ", "bold")
    canvas.text(width - genes.stars - 4, 0, f" {stars(genes).text} ", style)
    canvas.text(3, 1, f"✦ {genes.kind}" if genes.shiny else genes.kind, style)
    canvas.put(
        3 if beside else (width - sprites.WIDTH) // 2, 3, sprites.sprite(genes, 0, mood.eye(pet), ascii)
    )
    rows = [
        _gauge(stat, value, width - left - 3, sprites.color(genes)) for stat, value in genes.stats.items()
    ]
    canvas.put(left, top, rows)
    canvas.put(3, top + 6, about)
    return canvas.lines()


def status(pet: Pet, width: int) -> list[Line]:
    width, genes = min(width, 38), pet.genes
    treats = [Span("Treats    "), Span("●" * pet.treats, "#d9a400"), Span(" " if pet.treats else "")]
    lines = [
        [*_title(pet), Span(f" {genes.species} · {mood.strongest(pet)}", "dim")],
        *(_gauge(need.title(), round(getattr(pet, need)), width, _NEED_STYLES[need]) for need in NEEDS),
        [*treats, Span(f"{pet.treats}/{MAX_TREATS}", "dim")],
        [Span("Age       "), Span(_age(pet), "dim")],
    ]
    if urgent_need := care.urgent_need(pet):
        lines.append([Span(f"{pet.name} is {urgent_need}", "warn")])
    return lines


def moods(pet: Pet, width: int) -> list[Line]:
    strongest = mood.strongest(pet)
    gauges = [
        _gauge(name.title(), level, min(width, 38), "accent" if name == strongest else "dim")
        for name, level in mood.levels(pet).items()
    ]
    return [[*_title(pet), Span(f" is {strongest}")], *gauges]


def chart(pet: Pet, samples: list[Sample], width: int) -> list[Line]:
    """A column a sample, from 0 to 100. Too many for the width are thinned evenly."""
    room = max(2, min(width, 80) - 12)
    count = len(samples)
    shown = samples if count <= room else [samples[n * (count - 1) // (room - 1)] for n in range(room)]
    column_width = min(3, room // len(shown))
    since = time.strftime("%b %d %H:%M", time.localtime(max(0, samples[0].time)))
    lines = [[*_title(pet), Span(f" since {since}", "dim")]]
    for need in NEEDS:
        lines.append([])
        values = [getattr(sample, need) for sample in shown]
        eighths = [max(1, round(value * _CHART_ROWS * 8 / 100)) for value in values]
        labels = [Span(f"{need.title():10}"), Span(f"{values[-1]:<10.0f}", "bold"), Span(" " * 10)]
        for label, row in zip(labels, reversed(range(_CHART_ROWS)), strict=True):
            blocks = "".join(_BLOCKS[max(0, min(height - 8 * row, 8))] * column_width for height in eighths)
            lines.append([label, Span("│", "dim"), Span(blocks, _NEED_STYLES[need])])
    return lines


def bubble(text: str, width: int, style: str, rows: int | None = None) -> list[Line]:
    """At most this wide, with its tail on the left."""
    wrapped = wrap(text, width - 5, rows)
    canvas = Canvas(max(map(text_width, wrapped), default=0) + 5, len(wrapped) + 2)
    canvas.box(1, 0, canvas.width - 1, canvas.height, style)
    canvas.text(0, 1, "─┤", style)
    canvas.put(3, 1, [[Span(row)] for row in wrapped])
    return canvas.lines()


def speech(pet: Pet, text: str, width: int) -> list[Line]:
    """The pet's face, saying something."""
    face = sprites.face(pet.genes, mood.eye(pet))
    gap = Span(" " * len(face.text))
    rows = bubble(text, min(width, 72) - len(face.text) - 1, face.style)
    return [[face if number == 1 else gap, Span(" "), *row] for number, row in enumerate(rows)]


def _title(pet: Pet) -> Line:
    return [sprites.face(pet.genes, mood.eye(pet)), Span(f" {pet.name}", "bold")]


def _gauge(label: str, value: int, width: int, style: str) -> Line:
    return [Span(f"{label:10}"), *bar(value / 100, max(width - 14, 4), style), Span(f"{value:4}")]


def _age(pet: Pet) -> str:
    days = care.age(pet)
    count, unit = (int(days), "day") if days >= 1 else (int(days * 24), "hour")
    if not count:
        return "just hatched"
    return f"{wording.count(count, unit)} old"
