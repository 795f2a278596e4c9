"""What is fuzzed, and how its cases are made."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.fuzz import mutate

LARGE_SHARE = 0.25
TARGETS = {}


@dataclass
class Target:
    """`check(text, rng)` raises if the parser fails in any way but its documented one, or is inconsistent."""

    name: str
    check: Callable
    seeds: list[str]
    found: list[str]  # Inputs that once failed. They are tried first.
    size: int  # Of the largest inputs, in characters.

    def case(self, seed, number, large=True):
        """The input and the randomness of one case, which depend on nothing but these numbers."""
        rng = random.Random(f"{self.name} {seed} {number}")
        if number < len(fixed := self.found + self.seeds):
            return fixed[number], rng
        if rng.random() < LARGE_SHARE and large:
            return mutate.enlarged(rng, self.seeds, self.size), rng
        return mutate.mutated(rng, self.seeds), rng


def target(seeds, found=(), size=100_000):
    def register(check):
        name = check.__name__.replace("_", "-")
        TARGETS[name] = Target(name, check, list(seeds), list(found), size)
        return check

    return register


def examples(name):
    """The texts of `seeds/NAME.txt`, between lines of `=====`."""
    return (Path(__file__).with_name("seeds") / f"{name}.txt").read_text("utf-8").split("=====\n")


def as_bytes(text):
    """A mutation's lone surrogate becomes a byte that is not UTF-8."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")


def as_decoded(text):
    """As it arrives through a decoder that replaces what is not UTF-8."""
    return as_bytes(text).decode(errors="replace")
