"""A few small cases for each parser. `python -m tests.fuzz` runs many, and large ones under its caps."""

import pytest

from tests.fuzz.parsers import TARGETS

CASES = 25


@pytest.mark.parametrize("name", TARGETS)
def test_the_parser_survives(name):
    target = TARGETS[name]
    first_mutation = len(target.found + target.seeds)
    for number in [*range(len(target.found)), *range(first_mutation, first_mutation + CASES)]:
        text, rng = target.case(0, number, large=False)
        if len(text) < 10_000:
            target.check(text, rng)
