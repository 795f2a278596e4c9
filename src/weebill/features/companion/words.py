"""Names, personalities and remarks from words.toml, for when no model speaks."""

import random
from functools import cache
from pathlib import Path

import msgspec

from weebill.features.companion import sprites
from weebill.features.companion.dice import Dice, fnv1a
from weebill.features.companion.genes import generate
from weebill.features.companion.state import MAX_NAME, Pet
from weebill.formats.printable import one_line


class _Words(msgspec.Struct):
    """The tables of words.toml."""

    names: list[str]
    quirks: list[str]
    natures: dict[str, list[str]]
    lines: dict[str, list[str]]
    done: dict[str, str]


@cache
def _words() -> _Words:
    return msgspec.toml.decode(Path(__file__).with_name("words.toml").read_bytes(), type=_Words)


def default_identity(seed: str, taken: set[str]) -> tuple[str, str]:
    """A name and a personality, the same for the same seed."""
    words, dice = _words(), Dice(fnv1a(seed))
    name = dice.pick([name for name in words.names if name not in taken] or words.names)
    return name, f"{dice.pick(words.natures[generate(seed).strongest])} {dice.pick(words.quirks)}"


def canned_remark(pet: Pet, occasion: str) -> str:
    """A remark for the occasion, or if it has none, one that suits the pet's strongest stat."""
    lines, genes = _words().lines, pet.genes
    return random.choice(lines.get(occasion) or lines[genes.strongest]).format(cry=sprites.species(genes).cry)


def care_message(pet: Pet, action: str) -> str:
    return _words().done[action].format(name=pet.name)


def short_line(text: str, limit: int) -> str:
    """Outside text as one short line."""
    text = one_line(text, limit * 10)
    return text if len(text) <= limit else text[: limit - 3].rsplit(" ", 1)[0] + "..."


def is_name(text: str) -> bool:
    """It must be something that can be typed at the start of a prompt, and not be taken for a number."""
    return (
        0 < len(text) <= MAX_NAME
        and text[0].isalpha()
        and text.isprintable()
        and not set(text) & set(',:!?<>{}"`\\/')
    )
