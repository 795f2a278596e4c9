"""What a small model's code block makes of a file. Nothing that it does not speak of may be lost."""

import pytest

from weebill.features.models.small_models import code

F, G = "def f(x):\n    return 1\n", "def f(x):\n    return 2\n"
M, N = "def m(self):\n    return 1\n", "def m(self):\n    return 2\n"


def inside(head, *members):
    return head + "\n" + "".join(f"    {line}\n" for text in members for line in text.splitlines())


A, B = inside("class A:", M), inside("class B:", M)
OVERLOADS = "@overload\ndef f(x: int): ...\n@overload\ndef f(x: str): ...\n"
INT, STR = (f"@f.register\ndef _(x: {kind}):\n    return 1\n" for kind in ("int", "str"))
GETTER, SETTER = f"@property\n{M}", "@m.setter\ndef m(self, value):\n    pass\n"
TEXT = 'def m(self):\n    return 1, """a\nb\n    """\n'
MAIN = 'if __name__ == "__main__":\n    f(1)\n'
PRODUCT = "def f(x):\n    return (\n        x\n        * 2\n        // 3\n    )\n"

# The file, the block, and the new file, or None if the block is refused.
PARTS = {
    "fields": (
        inside("class A(Base):", "x = 1", M),
        inside("class A:", N),
        inside("class A(Base):", "x = 1", N),
    ),
    "field": (
        inside("class A:", "x = 1", M),
        "class A:\n    x = 2\n    y = 3\n",
        inside("class A:", "x = 2", "y = 3", M),
    ),
    "base": (A, inside("class A(Base):", M), inside("class A(Base):", M)),
    "nested class": (
        inside("class A:", "class Meta:\n    x = 1\n    y = 2", M),
        inside("class A:", "class Meta:\n    x = 1", N),
        inside("class A:", "class Meta:\n    x = 1\n    y = 2", N),
    ),
    "placeholder": (
        inside("class A:", "def k(self):\n    return 0", M),
        inside("class A:", "def k(self): ...", N),
        inside("class A:", "def k(self):\n    return 0", N),
    ),
    "either class": (A + inside("class C:", M), N, None),
    "named class": (A + B, N, A + inside("class B:", N)),
    "new method": (A + F, "def k(self):\n    return 0\n", A + "\n    def k(self):\n        return 0\n" + F),
    "no method": (A, "def m(x):\n    return 2\n", A + "\n\ndef m(x):\n    return 2\n"),
    "both new": (A, F + M.replace("m(", "k("), A + inside("", M.replace("m(", "k(")) + "\n\n" + F),
    "twice": (A, M + N, inside("class A:", N)),
    "overloads": (OVERLOADS + F, OVERLOADS + G, OVERLOADS + G),
    "registered": (INT + STR, INT.replace("1", "2"), INT.replace("1", "2") + STR),
    "new setter": (inside("class A:", GETTER), SETTER, inside("class A:", GETTER) + inside("", SETTER)),
    "bare setter": (
        inside("class A:", GETTER, SETTER),
        "def m(self, value):\n    self.x = 1\n",
        inside("class A:", GETTER, SETTER.replace("pass", "self.x = 1")),
    ),
    "async": (f"@cache\nasync {F}", f"async {G}", f"@cache\nasync {G}"),
    "one line": ("def f(x): return 1\n", G, G),
    "string": (A, TEXT, 'class A:\n    def m(self):\n        return 1, """a\nb\n    """\n'),
    "moved string": (
        inside("class A:", TEXT),
        TEXT.replace("1", "2"),
        inside("class A:", TEXT.replace("1", "2")),
    ),
    "indented, with a string": (
        A,
        '    def m(self):\n        return """a\nb"""\n',
        'class A:\n    def m(self):\n        return """a\nb"""\n',
    ),
    "tabs": (A.replace("    ", "\t"), N, inside("class A:", N).replace("    ", "\t")),
    "form feed": (f"import os\n\f\n{F}", G, f"import os\n\f\n{G}"),
    "carriage return": (f"# a\r# b\n{F}", G, None),
    "future": (
        f"#!/bin/x\nimport os\n{F}",
        f"from __future__ import annotations\n{G}",
        f"#!/bin/x\nfrom __future__ import annotations\nimport os\n{G}",
    ),
    "long import": (
        f"from a import (\n    b,\n)\n{F}",
        f"from a import (\n    c,\n)\n{G}",
        f"from a import (\n    b,\n)\nfrom a import (\n    c,\n)\n{G}",
    ),
    "example": (f"N = 1  # Cents.\n{F}", f"N = 1\n{G}from a import f\nN = f(1)\n", f"N = 1  # Cents.\n{G}"),
    "new constant": (f"N = 1\n{F}", f"K = N\n{G}", f"N = 1\nK = N\n{G}"),
    "semicolon": (f"N = 1; K = 2\n{F}", f"N = 3\n{G}", None),
    "operator": (
        PRODUCT,
        PRODUCT.replace("        * 2\n        // 3\n", ""),
        PRODUCT.replace("        * 2\n        // 3\n", ""),
    ),
    "heading": (
        'def f(x):\n    return """\n# A\nb\n"""\n',
        'def f(x):\n    return """\nb\n"""\n',
        'def f(x):\n    return """\nb\n"""\n',
    ),
}


@pytest.mark.parametrize("name", PARTS)
def test_functions_go_to_their_places(name):
    old, block, expected = PARTS[name]
    assert code.new_version("a.py", old, block, "Fix B.m and f", is_part=True) == expected


@pytest.mark.parametrize(
    ("path", "asked", "old", "block", "expected"),
    [
        ("a.py", "Return 2", f"import os\n{F}{MAIN}", G, f"import os\n{G}{MAIN}"),
        ("a.py", "Return 2", A + F, inside("class A:", "def m(self): ...") + G, A + G),
        ("a.py", "Remove the TODO", f"# TODO\n{F}", F, F),
        ("a.c", "Set it", "a();\n# define X\n* p = 1;\nb();\n", "a();\nb();\n", "a();\nb();\n"),
        ("a.js", "Turn b on", "a()\n/*\nb()\n*/\n", "a()\nb()\n", "a()\nb()\n"),
        (
            "a.js",
            "Call c",
            "/**\n * A.\n */\na()\n// B.\nb()\n",
            "a()\nb()\nc()\n",
            "/**\n * A.\n */\na()\n// B.\nb()\nc()\n",
        ),
    ],
)
def test_a_whole_file_keeps_what_was_left_out_and_no_more(path, asked, old, block, expected):
    assert code.new_version(path, old, block, asked, is_part=False) == expected
    assert code.significant_lines(path, old, asked) != code.significant_lines(path, expected, asked)


def test_an_edit_among_equal_lines_changes_the_right_one():
    old, new = "a\n" * 4, "a\na\nb\na\n"
    edit = code.edit(old, new)
    assert old.replace(edit["old_string"], edit["new_string"], 1) == new
