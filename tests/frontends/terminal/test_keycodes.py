import pytest
from hypothesis import given
from hypothesis import strategies as st

from weebill.frontends.terminal.keycodes import Key, KeyDecoder

CODES = {
    "\x1b[A": "up", "\x1bOB": "down", "\x1b[1;5C": "c-right", "\x1b[1;3D": "alt-left",
    "\x1b[H": "home", "\x1b[4~": "end", "\x1b[3~": "delete", "\x1b[3;5~": "c-delete", "\x1b[Z": "s-tab",
    "\x1b[13;2u": "alt-enter", "\x1b[27;2;13~": "alt-enter", "\x1b\r": "alt-enter", "\x1bb": "alt-b",
    "\x1b\x7f": "alt-backspace", "\x7f": "backspace", "\r": "enter", "\n": "c-j", "\x1f": "c-_",
    "\x1b\x1b[D": "alt-left", "\x1b[I": "unknown", "\x1b[15~": "unknown", "\x1b[<0;3;4M": "unknown",
}  # fmt: skip
KEYS = {code: Key(name) for code, name in CODES.items()} | {
    "日": Key("text", "日"),
    "\x1b[200~a\r\x1b[A\x03\x1b[201~": Key("paste", "a\r\x1b[A\x03"),
    "\x1b]11;rgb:00/00/00\x07": Key("background", "rgb:00/00/00"),
    "\x1b]11;rgb:ff/ff/ff\x1b\\": Key("background", "rgb:ff/ff/ff"),
}


@given(st.permutations(list(KEYS)), st.integers(1, 40))
def test_keys_are_the_same_however_the_bytes_arrive(codes, step):
    text, decoder = "".join(codes), KeyDecoder()
    keys = [key for at in range(0, len(text), step) for key in decoder.feed(text[at : at + step])]
    assert keys == [KEYS[code] for code in codes]


def test_the_longest_colour_reply_may_arrive_in_pieces():
    decoder = KeyDecoder()
    keys = [key for character in f"\x1b]11;{'f' * 100}\x07" for key in decoder.feed(character)]
    assert keys == [Key("background", "f" * 100)]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("\x1b", [Key("escape")]),
        ("\x1b\x1b", [Key("escape")] * 2),
        ("\x1b[200~no end mark", [Key("paste", "no end mark")]),
    ],
)
def test_what_never_ends_is_given_up_on(text, keys):
    decoder = KeyDecoder()
    assert decoder.feed(text) == []
    assert decoder.feed("", final=True) == keys
    assert decoder.feed("x") == [Key("text", "x")]
