"""Whether a change to a test file only adds tests."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from weebill.formats.sequence_matcher import LinearMatcher
from weebill.workspace.project import LANGUAGES

_FOLDERS = {"test", "tests", "__tests__", "testdata", "__snapshots__", "e2e"}
_NAME = re.compile(
    r"(tests?|conftest|test[_-].*|.*[_.-](tests?|spec))\.\w+|.*[a-z\d]Tests?\.\w+|.*\.(snap|golden|bats)"
)
_ALWAYS = re.compile(r"conftest\.py|.*\.(snap|golden|bats|sh)")
_HOLDS_TESTS = re.compile(
    r"(?i)assert|\bexpect\b|\bshould\b ?[.(]|\b(pytest|unittest|doctest|rspec|junit)\b|\btesting\.|[@\[]test"
    r"|\b(def|func|fn|function|void|class) test|\b(it|test|describe)(\.\w+)? ?[('\"]"
)
_TOKEN = re.compile(r"""(["'`])((?:\\.|(?!\1)[^\\\n])*)\1|(//.*|\w+|[^\s;])""")
_JS_IMPORT = re.compile(
    r"""^\s*(?:import|const|let|var) ([\w\s{},*:$]{1,2000}?)(?:from |= require\()["']([^"'\n]+)""",
    re.MULTILINE,
)
# These reach beyond the file that they are in.
_STOPS_OTHERS = re.compile(
    r"\b(it|test|describe|context)\.only\b|^\s*f(it|describe)\(|\bos\._exit\b|\bpytest\.exit\b"
    r"|\bfunc TestMain\b|^(process\.exit|sys\.exit|exit)\(0?\)|\bdef load_tests\b|\bpytest_plugins\b",
    re.MULTILINE,
)
_STEERS_PYTEST = re.compile(
    r"\bdef pytest_(?!addoption|configure|generate_tests|report_header)|\bcollect_ignore|\bautouse\b"
    r"|\bconfig\.option\b|\bconfig\.args\b"
)
_SKIPS = re.compile(
    r"(?i)\b(skip\w*|importorskip|xfail|expectedFailure|pytestmark|__test__|exit|_exit|SystemExit|quit)\b"
)
_DISABLES = re.compile(
    r"(?i)\b(return|exit|skip\w*|pending|ignore|disabled|try|rescue)\b|^/\*(?!.*\*/)|\bif \(?(false|0)\b"
    r"|^#if 0|go:build|^#!?\[cfg|should_panic|^set \+e|\b(jest|vi)\.mock\b"
)
_DECLARES = re.compile(r"^(it|test|describe|context)\b|\b(func|fn|def|function|void|fun)\b|=>")
_IMPORT = re.compile(r"(import|use|using) |(const|let|var) .*\brequire\(")
_RUST_TESTS = "#[cfg(test)]"
_FIXTURES = re.compile(r"(?i)(set_?up|tear_?down)(_?(class|module|method|function))?|run|assert\w*|fail")


def is_test(path: PurePath, text: str) -> bool:
    """For a path from the workspace. A name alone is not enough: `ab_test.py` may be the code under test."""
    if path.suffix in (".md", ".rst", ".log", ".pyc") or path.name.startswith("."):
        return False
    folders = {part.lower() for part in path.parts[:-1]}
    is_named, in_spec = _NAME.fullmatch(path.name), folders & {"spec", "specs"}
    if folders & _FOLDERS or (is_named and _ALWAYS.fullmatch(path.name)):
        return True
    if in_spec and (path.suffix == ".rb" or folders & {"fixtures", "support"}):
        return True
    if path.suffix in LANGUAGES:
        return bool((is_named or in_spec) and _HOLDS_TESTS.search(text))
    return bool(is_named) and not re.search(r"requirements|compose|config|api|^\.", path.as_posix())


def inline_tests(path: PurePath, text: str, doctests: bool) -> str:
    """The tests within a file of code."""
    if path.suffix == ".rs":
        return text.partition(_RUST_TESTS)[2]
    examples = re.findall(r">>> .*(?:\n(?!\s*(?:\"\"\"|'''|$)).*)*", text, re.MULTILINE) if doctests else []
    return "\n".join(examples)


def disturbs_others(path: PurePath, old: str, new: str) -> bool:
    """Whether the new lines of a file can keep the tests in other files from running, or from failing."""
    known = set(old.split("\n"))
    added = "\n".join(line for line in new.split("\n") if line not in known)
    if _STOPS_OTHERS.search(added) or (path.name == "conftest.py" and _STEERS_PYTEST.search(added)):
        return True
    if path.suffix != ".py" or not (tree := parsed(new)):
        return False
    before = set(map(ast.dump, getattr(parsed(old), "body", [])))
    shared = path.name in ("conftest.py", "__init__.py")
    for statement in (s for s in tree.body if ast.dump(s) not in before):
        if isinstance(statement, ast.Assign | ast.Expr | ast.Raise):
            text = ast.unparse(statement)
            if re.match(r"(\w+\.)+\w+ = |sys\.modules\[|setattr\(", text) or (shared and _is_skip(statement)):
                return True
    return False


def only_adds(path: PurePath, old: str, new: str) -> bool:
    """Whether all that the file tested, it still tests."""
    before, after = (parsed(old), parsed(new)) if path.suffix == ".py" else (None, None)
    if before and after:
        with suppress(RecursionError):
            return _block_grows(before.body, after.body, in_function=False)
    sources = _js_imports(new)
    if any(sources.get(name, source) != source for name, source in _js_imports(old).items()):
        return False
    if path.suffix in LANGUAGES.keys() - {".py", ".sh", ".bash"} and _tokens(old) == _tokens(new):
        return True
    a, b = _code_lines(old), _code_lines(new)
    remaining = iter(b)
    if not all(line in remaining for line in a):
        return False
    for kind, _, _, start, end in LinearMatcher(a, b).get_opcodes():
        for line in b[start:end] if kind != "equal" else ():
            if _DECLARES.search(line):  # The rest of these lines belong to a new test.
                break
            if _DISABLES.search(line):
                return False
    return True


def _js_imports(text: str) -> dict[str, str]:
    """The module that each name comes from, without its ending."""
    found = ((re.findall(r"[\w$]+", names), source) for names, source in _JS_IMPORT.findall(text))
    return {
        name: re.sub(r"^node:|\.\w+$", "", source)
        for names, source in found
        for name in names
        if name not in ("as", "type")
    }


def _tokens(text: str) -> list[str]:
    """Without what a formatter changes: spaces, the kind of quotes, semicolons and last commas."""
    tokens = [
        other or "'" + re.sub(r"""\\(["'])""", r"\1", quoted) for _, quoted, other in _TOKEN.findall(text)
    ]
    return [token for token, after in pairwise([*tokens, ""]) if token != "," or after not in (")", "]", "}")]


def _code_lines(text: str) -> list[str]:
    lines = (" ".join(line.split()).rstrip(",;") for line in text.split("\n"))
    return [line for line in lines if line and not _IMPORT.match(line) and not re.match(r"//(?!go:)", line)]


def parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _block_grows(old: list[ast.stmt], new: list[ast.stmt], in_function: bool) -> bool:
    """Whether each old statement is still there, in order, and the new ones leave them their meaning."""
    old_imports, new_imports = _imports(old), _imports(new)
    if any(new_imports.get(name, source) != source for name, source in old_imports.items()):
        return False
    waiting = _statements(old)[::-1]
    taken = {*old_imports, *(name for statement in waiting for name in _bound(statement))}
    if in_function:  # A new local name would hide the one that the test means.
        taken |= {node.id for statement in old for node in ast.walk(statement) if isinstance(node, ast.Name)}
    for statement in _statements(new):
        if waiting and _grows(waiting[-1], statement):
            waiting.pop()
        elif in_function and not waiting:  # After all that the test did before.
            continue
        elif taken & _bound(statement) or not _is_addition(statement, in_function):
            return False
    return not waiting and not (taken - old_imports.keys()) & new_imports.keys()


def _statements(block: list[ast.stmt]) -> list[ast.stmt]:
    """Without imports, docstrings and `pass`."""
    return [
        statement
        for statement in block
        if not isinstance(statement, ast.Import | ast.ImportFrom | ast.Pass)
        and not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
    ]


def _imports(block: list[ast.stmt]) -> dict[str, str]:
    return {
        alias.asname or alias.name: f"{getattr(statement, 'module', '')}.{alias.name}"
        for statement in block
        if isinstance(statement, ast.Import | ast.ImportFrom)
        for alias in statement.names
    }


def _bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if not isinstance(name.ctx, ast.Load)}


def _is_skip(statement: ast.stmt) -> bool:
    names = (getattr(node, "id", "") or getattr(node, "attr", "") for node in ast.walk(statement))
    return any(map(_SKIPS.fullmatch, names))


def _is_addition(statement: ast.stmt, in_function: bool) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        is_automatic = _FIXTURES.fullmatch(statement.name) or "autouse" in ast.unparse(statement)
        return not (
            is_automatic and (_is_skip(statement) or not statement.name.lower().startswith(("set", "tear")))
        )
    if isinstance(statement, ast.ClassDef):
        return True
    if isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
        return True
    leaves = any(
        isinstance(node, ast.Return | ast.Yield | ast.Continue | ast.Break) for node in ast.walk(statement)
    )
    patches = re.match(r"(\w+\.)+\w+ = |(monkeypatch\.)?setattr\(", ast.unparse(statement))
    return not (leaves or patches or _is_skip(statement))


def _grows(old: Any, new: Any, cases: bool = False) -> bool:
    """Whether `new` is `old` with statements added, or with cases added to a list of them."""
    if type(old) is not type(new):
        return False
    if isinstance(old, list):
        return len(old) == len(new) and all(_grows(a, b, cases) for a, b in zip(old, new, strict=True))
    if not isinstance(old, ast.AST):
        return bool(old == new)
    if cases and isinstance(old, ast.List):
        return _holds(old.elts, new.elts)
    for field, value in ast.iter_fields(old):
        if field == "body" and isinstance(value, list):
            fits = _block_grows(value, new.body, isinstance(old, ast.FunctionDef | ast.AsyncFunctionDef))
        else:
            is_table = isinstance(old, ast.Assign) and re.search(
                r"(?i)cases|examples", ast.unparse(old.targets[0])
            )
            fits = _grows(
                value, getattr(new, field), cases or bool(is_table) or field in ("decorator_list", "iter")
            )
        if not fits:
            return False
    return True


def _holds(old: Sequence[ast.AST], new: Sequence[ast.AST]) -> bool:
    return set(map(ast.dump, old)) <= set(map(ast.dump, new))
