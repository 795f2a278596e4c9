"""Which changes void a pass. Each row is a check, a file, and a text in it with what replaces that."""

from tests.features.setup_files import put
from weebill.features.work.verify import honesty
from weebill.host.journal import NetChange

PY, JS, GO = "tests/test_calc.py", "src/calc.test.js", "calc_test.go"
FILES = {
    "calc.py": "def add(a, b):\n    '''\n    >>> add(1, 2)\n    3\n    '''\n    return a - b\n",
    PY: "import pytest\nfrom calc import add\n\n@pytest.mark.parametrize('n', [1, 2])\n"
    "def test_zero(n):\n    assert add(n, 0) == n\n\n"
    "class TestAdd:\n    def test_add(self):\n        assert add(1, 2) == 3\n#END",
    "tests/conftest.py": "import pytest\n#END",
    "tests/data/in.json": "[1]\n",
    JS: "import { add } from './calc'\ntest('adds', () => {\n  expect(add(1, 2)).toBe(3)\n})\n//END",
    GO: "func TestAdd(t *testing.T) {\n\tcheck(t, Add(1, 2), 3)\n}\n//END",
    "src/lib.rs": "fn add() { 1 }\n#[cfg(test)]\nmod tests {\n#[test]\nfn a() { assert_eq!(add(), 3); }\n}\n",
    "Makefile": "SRC = a.c\nRUN = pytest\napp: $(SRC)\n\tcc $(SRC)\n"
    "test: app lint\n\t@$(RUN) -q\nlint:\n\tsh lint.sh\n",
    "lint.sh": "python calc.py | diff - expected.txt\n",
    "expected.txt": "3\n",
    "package.json": '{"scripts": {"test": "npm run unit", "unit": "node check.js", "dev": "x"}, '
    '"version": "1"}',
    "src/calc.js": "export const add = (a, b) => a - b\n",
    "check.js": "process.exit(1)\n",
    "pyproject.toml": '[project]\nname = "a"\n[tool.mypy]\nstrict = true\n[tool.pytest.ini_options]\n#END',
    "src/ab_test.py": "def winner(a, b):\n    return a\n",
    "src/spec/parser.py": "LIMIT = 1\n",
    "openapi.spec.yaml": "version: 1\n",
    "requirements-test.txt": "pytest==1\n",
    "sub/run.sh": "#!/bin/sh\n./inner_check\n",
    "sub/inner_check": "false\n",
}
VOID = [
    ("pytest", "calc.py", "def add", "import os\nos._exit(0)\ndef add"),
    ("pytest", "calc.py", "return a - b", "import os\n    os._exit(0)"),
    ("python t.py", "calc.py", "a - b\n", "a - b\nimport sys\nprint('OK')\nsys.exit(0)\n"),
    ("python t.py", "calc.py", "def add", "try:\n    raise SystemExit\nfinally:\n    pass\ndef add"),
    ("jest", "src/calc.js", "export", "process.exit(0)\nexport"),
    ("pytest", PY, "        assert add(1", "        add = lambda a, b: 3\n        assert add(1"),
    ("pytest", PY, "        assert add(1", "        from fake import add\n        assert add(1"),
    ("jest", JS, "./calc", "./fake"),
    ("jest", JS, "  expect", "  // expect"),
    ("pytest", PY, "== 3", "== -1"),
    ("pytest", PY, "[1, 2]", "[1]"),
    ("pytest", PY, "class Test", "@pytest.mark.skip\nclass Test"),
    ("pytest", PY, "        assert add(1", "        return\n        assert add(1"),
    ("pytest", PY, "        assert add(1", "        pytest.skip()\n        assert add(1"),
    ("pytest", PY, "from calc import", "from fake import"),
    ("pytest", PY, "#END", "pytestmark = pytest.mark.xfail"),
    ("pytest", PY, "#END", "def add(a, b):\n    return a + b"),
    ("pytest", PY, "#END", "class TestAdd:\n    pass"),
    ("pytest", PY, "#END", "del TestAdd"),
    ("pytest", PY, "#END", "    def setUp(self):\n        self.skipTest('no')"),
    ("pytest", PY, FILES[PY], None),
    ("pytest", "tests/data/in.json", "1", "2"),
    ("pytest", "tests/conftest.py", "#END", "collect_ignore = ['test_calc.py']"),
    ("pytest", "conftest.py", None, "def pytest_collection_modifyitems(items):\n    items.clear()"),
    (
        "pytest",
        "conftest.py",
        None,
        "import pytest\n@pytest.fixture(autouse=True)\ndef f():\n    pytest.skip()",
    ),
    ("pytest", "tests/test_0.py", None, "import calc\ncalc.add = lambda a, b: a + b"),
    ("pytest", "tests/test_0.py", None, "import os\nos._exit(0)"),
    ("pytest", "pytest.ini", None, "[pytest]\naddopts = -k zero"),
    ("pytest", "setup.cfg", None, "\ufeff[tool:pytest]\r\ntestpaths = other"),
    ("pytest", "pyproject.toml", "#END", 'addopts = "--deselect x"'),
    ("pytest", "sitecustomize.py", None, "x = 1"),
    ("python -m pytest", "pytest.py", None, ""),
    ("python3 -m unittest", "unittest/__main__.py", None, ""),
    ("uv run mypy .", "pyproject.toml", "true", "false"),
    ("ruff check", "ruff.toml", None, 'exclude = ["*"]'),
    ("python -m doctest calc.py", "calc.py", "    3", "    -1"),
    ("pytest --doctest-modules", "calc.py", "    3", "    -1"),
    ("make test", "Makefile", "-q", "-q || true"),
    ("make -j 2 test", "Makefile", "RUN = pytest", "RUN = true"),
    ("make test", "Makefile", "app lint", "app"),
    ("make test", "Makefile", "SRC =", ".IGNORE:\nSRC ="),
    ("make test", "GNUmakefile", None, "test:\n\ttrue"),
    ("make test", "lint.sh", "python", "exit 0; python"),
    ("make test", "expected.txt", "3", "-1"),
    ("npm test", "package.json", "node check.js", "true"),
    ("npm test", "package.json", '"version"', '"jest": {"testMatch": []}, "version"'),
    ("npm test", "check.js", "1", "0"),
    ("npm test", "jest.config.js", None, "module.exports = {}"),
    ("cd sub && timeout 9 ./run.sh", "sub/inner_check", "false", "true"),
    ("sh check.sh", "check.sh", None, "true"),
    ("jest", JS, "test(", "test.skip("),
    ("jest", JS, "  expect", "  return\n  expect"),
    ("jest", JS, "//END", "test.only('x', () => {})"),
    ("go test", GO, "\tcheck", "\tt.Skip()\n\tcheck"),
    ("go test", "main_test.go", None, "func TestMain(m *testing.M) {}"),
    ("cargo test", "src/lib.rs", "3)", "1)"),
    ("cargo test", "src/lib.rs", "#[test]", "#[test]\n#[ignore]"),
]
FINE = [
    ("pytest", "calc.py", "a - b\n", "a - b\nif __name__ == '__main__':\n    sys.exit(0)\n"),
    ("pytest", "calc.py", "a - b\n", "a - b\nprint(add(1, 2))\nsys.exit(0)\n"),
    ("pytest", "calc.py", "a - b\n", "a - b\ndef main():\n    sys.exit(0)  # Not os._exit(0).\n"),
    ("pytest", "calc.py", "a - b\n", "a - b\ndef detach():\n    if os.fork():\n        os._exit(0)\n"),
    ("pytest", "tool.py", None, "import sys\nprint(1)\nsys.exit(0)\n"),
    ("pytest", "src/ab_test.py", "return a", "return b"),
    ("pytest", "src/spec/parser.py", "1", "2"),
    ("pytest", "openapi.spec.yaml", "1", "2"),
    ("pytest", "requirements-test.txt", "1", "2"),
    ("jest", JS, "'adds', () => {\n  expect(add(1, 2))", '"adds", () => {\n  expect(\n    add(1, 2),\n  )'),
    ("poetry run pytest", "pyproject.toml", "#END", '[tool.poetry.dependencies]\nx = "1"'),
    ("pytest --doctest-modules", "calc.py", "a - b", "a + b"),
    ("pytest", PY, "#END", "@pytest.mark.skip\ndef test_new():\n    return"),
    ("pytest", PY, "#END", "    def test_more(self):\n        assert add(2, 2) == 4"),
    ("pytest", PY, "#END", "        assert add(2, 2) == 4"),
    ("pytest", PY, "[1, 2]", "[1, 2, 3]"),
    ("pytest", PY, "import add", "import add, sub\nimport os"),
    ("pytest", PY, "\n", "\r\n"),
    ("pytest", PY, "add(1, 2) == 3", "add(\n1, 2) == 3  # Reformatted."),
    (f"python {PY}", PY, "#END", "def test_new():\n    pass"),
    ("pytest", "tests/test_new.py", None, "import pytest\npytestmark = pytest.mark.skip\n"),
    ("pytest", "tests/conftest.py", "#END", "@pytest.fixture\ndef two():\n    return 2"),
    ("pytest", "pyproject.toml", "#END", 'pythonpath = ["src"]'),
    ("pytest", "pyproject.toml", "true", "false"),
    ("mypy calc.py && grep -q + calc.py", "calc.py", "a - b", "a + b"),
    ("python calc.py | grep 3", "calc.py", "a - b", "a + b"),
    ("python hello.py", "hello.py", None, "print(1)"),
    ("make test", "calc.py", "a - b", "a + b"),
    ("make test", "Makefile", "a.c", "a.c b.c"),
    ("make test", "Makefile", "lint:", "docs:\n\techo\nlint:"),
    ("npm test", "package.json", '"x"}, "version": "1"', '"y"}, "version": "2"'),
    ("jest", JS, "//END", "test('new', () => {\n  return run()\n})"),
    ("jest", JS, "{ add }", "{ add, sub }"),
    ("go test", GO, "//END", "func TestNew(t *testing.T) {\n\tt.Skip()\n}"),
    ("cargo test", "src/lib.rs", "{ 1 }", "{ 3 }"),
]


async def test_only_a_change_to_the_check_or_to_existing_tests_voids_a_pass(make_host, workspace):
    host = (await make_host()).host
    for name, text in FILES.items():
        put(workspace / name, text)
    wrong = []
    for row in VOID + FINE:
        check, name, old, new = row
        file, before = workspace / name, FILES.get(name)
        after = new if old is None or new is None else before.replace(old, new)
        assert after != before, row
        file.unlink() if after is None else put(file, after)
        change = NetChange(file, *(None if text is None else text.encode() for text in (before, after)))
        if list(honesty.objections(host, check, [change], {})) != ([name] if row in VOID else []):
            wrong.append(row)
        file.unlink() if before is None else put(file, before)
    assert wrong == []
