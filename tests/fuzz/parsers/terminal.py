"""What the terminal reads and draws."""

import re

from tests.fuzz.mutate import chunks
from tests.fuzz.target import as_decoded, examples, target
from weebill.frontends.terminal import markdown as drawing
from weebill.frontends.terminal.keycodes import KeyDecoder

KEYS = [
    "ab\x1b[A\x1bOB\x1b[1;5C\x1b\x1b[D\x1b[3~\x1bb\x7f\t\r\x1b[13;2u\x1b[27;2;13~\x1b",
    "\x1b[200~one\r\ntwo\x1b[A\x1b[201~x\x1b]11;rgb:1111/2222/3333\x1b\\\x1b]11;rgb:0/0/0\x07\x03",
]


def keys_from(pieces):
    decoder = KeyDecoder()
    found = [key for piece in pieces for key in decoder.feed(piece)] + decoder.feed("", final=True)
    return [each for key in found for each in (key.text if key.name == "text" else [key])]


@target(KEYS)
def keys(text, rng):
    assert keys_from([text]) == keys_from(chunks(rng, text)), "chunks matter"


@target(examples("markdown"), size=20_000)
def markdown(text, rng):
    stream, lines = drawing.Stream(rng.choice([20, 80])), []
    for piece in chunks(rng, as_decoded(text)):
        lines += stream.feed(piece)
    lines += stream.preview() + stream.close()
    shown = "".join(span.text for line in lines for span in line)
    assert not re.search("[\0-\x1f\x7f-\x9f]", shown), "a control character would reach the terminal"
