import tomllib

import pytest

from weebill.formats.toml import parse_toml


@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "[[{}]]", "a = {{{} = 1}}", 'a."=#".{} = 1'])
def test_a_key_of_very_many_parts_is_refused(line):
    assert "a" in parse_toml(line.format("a." * 400 + "a"))
    with pytest.raises(ValueError, match="over 500 parts"):
        parse_toml(line.format("a." * 100_000 + "a"))


def test_a_value_may_hold_many_dots():
    assert parse_toml(f'a = "{"." * 1000}"') == {"a": "." * 1000}


@pytest.mark.parametrize("text", ["# {}\na = 1", 'a = """\n\\""" "" {}\n"""', "a = '''\n'' {}\n'''"])
def test_so_may_a_comment_and_a_string_of_several_lines(text):
    text = text.format("Go on. " * 1000)
    assert parse_toml(text) == tomllib.loads(text)
