"""Makes inputs from a parser's valid examples: by words and lines, by JSON values, and by sheer size."""

import json
import re

TOKEN = re.compile(r"\w+|\s|.", re.DOTALL)
ODD_TEXT = [
    *"\0\t\n\r\x0b\x1b\x7f\x85\xa0\u2028\ufeff\u0301\u202e\\\"'`$#%&*?!,:;|~^-/.=@()[]{}<> ",
    *(
        "\r\n",
        "é",
        "İ",
        "²",
        "٣",
        "😀",
        "\udc80",
        "\\ud800",
        "\\u0000",
        "..",
        "**",
        "-1",
        "1e999",
        "9" * 5000,
    ),
]
ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 10**30, float("inf"), float("nan")),
    *("", " ", "\0", "\ud800", "~nobody-here/x", "*", "(", "${", "x" * 5000),
    *([], [None], [[]], [{}], [1], ["x"], {}, {"": None}, {"x": {}}, {"\0": "\0"}),
]
BRACKETS = [
    *("()", "[]", "{}", '""', ("$(", ")"), ("${a:-", "}"), ("{ ", "; }"), ("{a,", "}"), ('{"a":', "}")),
    *(("{a=", "}"), ("> ", ""), ("- ", ""), ("*", "*"), ("[", "](x)")),
]


def mutated(rng, seeds):
    text = rng.choice(seeds)
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 6])):
        changed = _with_json_changed(rng, text) if rng.random() < 0.5 else None
        text = changed or _with_pieces_changed(rng, text, rng.choice(seeds))
    return text


def enlarged(rng, seeds, size):
    """About `size` characters, of which nearly all repeat or nest. That is what quadratic time needs."""
    text = mutated(rng, seeds) if rng.random() < 0.3 else rng.choice(seeds)
    pieces = _pieces(rng, text)
    start = rng.randrange(len(pieces))
    end = start + rng.choice([1, 1, 1, 2, 2, 3, 4, 8])
    before, middle, after = "".join(pieces[:start]), "".join(pieces[start:end]), "".join(pieces[end:])
    size //= rng.choice([1, 1, 1, 6, 25, 100, 1000])  # Also below the limits that refuse the largest at once.
    after = rng.choice(
        [after, after, "", "!" + after]
    )  # Backtracking begins where the expected end is missing.
    if rng.random() < 0.2:
        opening, closing = rng.choice(BRACKETS)
        depth = size // len(opening + closing)
        return before + opening * depth + middle + closing * depth * rng.randrange(2) + after
    unit = rng.choice([middle, middle, middle, middle + "a", " ", "\n", rng.choice(ODD_TEXT)]) or " "
    if rng.random() < 0.15:  # Repeats that differ, so that no set or table folds them into one.
        numbered = re.sub(r"\w+", "\\g<0>\1", unit, count=1)
        return (
            before + "".join(numbered.replace("\1", str(n)) for n in range(size // (len(unit) + 4))) + after
        )
    return before + unit * (size // len(unit)) + middle + after


def chunks(rng, data):
    """The data in pieces, as a network or a terminal might deliver it."""
    longest, at = rng.choice([1, 3, 20, 300] if len(data) < 5000 else [50, 300]), 0
    while at < len(data):
        yield data[at : (at := at + rng.randint(1, longest))]


def _pieces(rng, text):
    return (text.splitlines(keepends=True) if rng.random() < 0.25 else TOKEN.findall(text)) or [""]


def _with_pieces_changed(rng, text, other):
    pieces, foreign = _pieces(rng, text), _pieces(rng, other)
    start, taken = rng.randrange(len(pieces)), rng.randrange(len(foreign))
    end = start + rng.choice([0, 1, 1, 2, 5])
    own, borrowed = pieces[start:end], foreign[taken : taken + rng.randint(1, 6)]
    if rng.random() < 0.05:
        return "".join(pieces[:start])
    odd = [rng.choice(ODD_TEXT)]
    pieces[start:end] = rng.choice(
        [[], own * 2, own[::-1], ["".join(own).upper()], borrowed, borrowed, odd, odd]
    )
    return "".join(pieces)


def _with_json_changed(rng, text):
    """With one value of one JSON object in the text replaced, or None if no object was found."""
    starts = [found.end() - 1 for found in re.finditer(r"(?m)^[^{\n]*\{", text)]
    if not starts:
        return None
    start = rng.choice(starts)
    try:
        value, end = json.JSONDecoder().raw_decode(text, start)
    except ValueError:
        return None
    if not (places := list(_places(value))):
        return None
    (holder, key), (other, other_key) = rng.choice(places), rng.choice(places)
    old = holder[key]
    if rng.random() < 0.15:
        del holder[key]
    elif isinstance(old, str) and rng.random() < 0.3:
        holder[key] = _with_pieces_changed(rng, old, old)
    else:
        sibling = json.loads(json.dumps(other[other_key]))
        holder[key] = rng.choice([sibling, [old], *rng.sample(ODD_VALUES, 6)])
    return text[:start] + json.dumps(value) + text[end:]


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])
