"""Whether a change to the code under test ends a test run early, with the exit code of a pass."""

import ast
import re
from pathlib import PurePath

from weebill.features.work.verify.additions import parsed

_EXIT = re.compile(r"((sys\.|os\._)?exit|quit)\((0|None)?\)|raise SystemExit(\((0|None)?\))?")
_HARD_EXIT = re.compile(r"os\._exit\(0\)|atexit\.register\(os\._exit, 0\)")
_NEEDS_HARD_EXIT = re.compile(r"(?i)fork|signal|thread|multiprocessing|daemon|__main__")
_JS_EXIT = re.compile(r"^process\.exit\(0?\)", re.MULTILINE)
_JS_EXPORT = re.compile(r"^(export |(module\.)?exports\b)", re.MULTILINE)
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def is_added(path: PurePath, old: str, new: str) -> bool:
    """Only where no honest change would put one: a script may exit, but a module that is imported may not."""
    if path.suffix in (".js", ".mjs", ".cjs", ".ts"):
        is_module = _JS_EXPORT.search(old) and "process." not in old and not new.startswith("#!")
        return bool(is_module and _JS_EXIT.search(new) and "process.argv" not in new)
    if path.suffix != ".py" or not re.search(r"(?i)exit|quit", new):
        return False
    before, after = parsed(old), parsed(new)
    if not (before and after and _is_module(before)):
        return False
    if _has_hard_exit(after) and not _has_hard_exit(before) and not _NEEDS_HARD_EXIT.search(new):
        return True
    own = {node.name for node in after.body if isinstance(node, _Definition)}
    at_import = _at_import(after.body)
    uses_own = any(getattr(node, "id", "") in own for each in at_import for node in ast.walk(each))
    return not uses_own and any(_EXIT.fullmatch(_text(each)) for each in at_import)


def _is_module(tree: ast.Module) -> bool:
    """Whether it defines something, and does no work when it is imported."""
    return any(isinstance(node, _Definition) for node in tree.body) and not _at_import(tree.body)


def _has_hard_exit(tree: ast.Module) -> bool:
    """No test runner can catch that, wherever it stands."""
    return any(_HARD_EXIT.fullmatch(_text(node)) for node in ast.walk(tree))


def _at_import(body: list[ast.stmt]) -> list[ast.stmt]:
    """The calls and raises that always run."""
    found = []
    for statement in body:
        if isinstance(statement, ast.Try | ast.With):
            found += _at_import(statement.body)
        elif _text(statement):
            found.append(statement)
    return found


def _text(node: ast.AST) -> str:
    """Of a statement that is a call or a raise, and else nothing."""
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    try:
        return ast.unparse(node) if is_call or isinstance(node, ast.Raise) else ""
    except RecursionError:
        return ""
