"""Puts the functions that a model wrote into the Python file that they belong to."""

import ast
import textwrap
from collections.abc import Iterator

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef
_Import = ast.Import | ast.ImportFrom
_Change = tuple[slice, list[str]]  # Lines of a file, and what takes their place.


def function_names(source: str) -> set[str]:
    """Those of its functions and methods."""
    return {node.name for node in _definitions(_parse(source)).values() if isinstance(node, _Function)}


def is_program(text: str) -> bool:
    """A word or two of English can be a valid expression."""
    return any(not isinstance(node, ast.Expr) or isinstance(node.value, ast.Call) for node in _parse(text))


def merge(old: str, part: str) -> str | None:
    """The file with each definition of `part` in its place, or None if that is no valid Python.

    Imports and constants are taken too. Other statements are not: they are a model's examples of use.
    """
    part = textwrap.dedent(part)
    old_nodes, new_nodes = _parse(old), _parse(part)
    if not old_nodes or not new_nodes:
        return None
    lines, new_lines = f"{old.rstrip()}\n".split("\n"), part.split("\n")
    changes = [*_header_changes(old_nodes, new_nodes, lines, new_lines)]
    changes += _definition_changes(old_nodes, new_nodes, lines, new_lines)
    merged = _apply(lines, changes)
    return merged if _parse(merged) else None


def with_docstrings(old: str, new: str) -> str:
    """The new version of a file, with the docstrings that the old one had."""
    old_nodes, new_nodes = _parse(old), _parse(new)
    old_lines, lines = old.split("\n"), new.split("\n")
    after = _definitions(new_nodes)
    bodies = [(node.body, after[key].body) for key, node in _definitions(old_nodes).items() if key in after]
    changes = []
    for was, now in [(old_nodes, new_nodes), *bodies]:
        if not (was and now and _is_docstring(was[0])):
            continue
        if not (_starts_line(was[0], old_lines) and _starts_line(now[0], lines)):
            continue
        place = _span(now[0])
        if not _is_docstring(now[0]):
            start = place.start
            while start and _comes_after_docstring(lines[start - 1], old_lines[: was[0].lineno]):
                start -= 1
            place = slice(start, start)
        changes.append((place, _moved(was[0], old_lines, _indent(now[0], lines))))
    restored = _apply(lines, changes)
    return restored if _parse(restored) else new


def _comes_after_docstring(line: str, before_docstring: list[str]) -> bool:
    return not line.strip() or (line.lstrip().startswith("#") and line not in before_docstring)


def _header_changes(
    old: list[ast.stmt], new: list[ast.stmt], lines: list[str], new_lines: list[str]
) -> Iterator[_Change]:
    constants = {name: node for node in old if (name := _constant(node))}
    header = [node for node in old[:1] if _is_docstring(node)] + [n for n in old if isinstance(n, _Import)]
    first = next((_span(node).start for node in old if isinstance(node, _Definition)), len(lines))
    top = max((_span(node).stop for node in header if _span(node).stop <= first), default=0)
    top = top or _span(old[0]).start
    for node in new:
        text = new_lines[_span(node)]
        if (name := _constant(node)) in constants:
            yield _span(constants.pop(name)), text
        elif name or (isinstance(node, _Import) and text[0] not in lines):
            yield slice(top, top), text


def _definition_changes(
    old: list[ast.stmt], new: list[ast.stmt], lines: list[str], new_lines: list[str]
) -> Iterator[_Change]:
    """For the body of a module or a class."""
    known = _definitions(old)
    last = next((node for node in reversed(old) if isinstance(node, _Definition)), old[-1])
    for node in (node for node in new if isinstance(node, _Definition)):
        target = _counterpart(node, known)
        if target is None:
            end, indent = _span(last).stop, _indent(last, lines)
            gap = [""] if indent else ["", ""]
            yield slice(end, end), [*gap, *_moved(node, new_lines, indent)]
        elif isinstance(target, ast.ClassDef) and _definitions(target.body).keys() - _definitions(node.body):
            yield from _definition_changes(target.body, node.body, lines, new_lines)  # Only some methods.
        else:
            place = _span(target)
            if not node.decorator_list:  # A model that is asked for a function leaves them out.
                place = slice(target.lineno - 1, place.stop)
            yield place, _moved(node, new_lines, _indent(target, lines))


def _counterpart(node: _Definition, known: dict[tuple[str, ...], _Definition]) -> _Definition | None:
    """What the node is a new version of. A method is often given without its class."""
    named = [key for key in known if key[-1].partition("@")[0] == node.name]
    exact = [key for key in named if key[-1] == _key(node)] or named
    is_method = isinstance(node, _Function) and [a.arg for a in node.args.args[:1]] in (["self"], ["cls"])
    fitting = [key for key in exact if (len(key) > 1) == is_method] or exact
    return known.pop(fitting[0]) if fitting else None


def _definitions(body: list[ast.stmt]) -> dict[tuple[str, ...], _Definition]:
    """Functions, classes and their members, by the names that lead to them."""
    found: dict[tuple[str, ...], _Definition] = {}
    for node in (node for node in body if isinstance(node, _Definition)):
        found[(_key(node),)] = node
        if isinstance(node, ast.ClassDef):
            found |= {(node.name, *key): member for key, member in _definitions(node.body).items()}
    return found


def _key(node: _Definition) -> str:
    """A property's setter has the name of its getter."""
    roles = (each.attr for each in node.decorator_list if isinstance(each, ast.Attribute))
    return "@".join([node.name, *(role for role in roles if role in ("setter", "deleter"))])


def _constant(node: ast.stmt) -> str:
    match node:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)) if name.isupper():
            return name
    return ""


def _parse(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return []


def _is_docstring(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Constant(str())):
            return True
    return False


def _span(node: ast.stmt) -> slice:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return slice(first - 1, node.end_lineno)


def _indent(node: ast.stmt, lines: list[str]) -> str:
    return lines[node.lineno - 1][: node.col_offset]


def _starts_line(node: ast.stmt, lines: list[str]) -> bool:
    return not _indent(node, lines).strip()


def _moved(node: ast.stmt, lines: list[str], indent: str) -> list[str]:
    """Its lines, at another depth."""
    own = _indent(node, lines)
    return [
        indent + line[len(own) :] if line and line.startswith(own) else line for line in lines[_span(node)]
    ]


def _apply(lines: list[str], changes: list[_Change]) -> str:
    lines = list(lines)
    changes.sort(key=lambda change: (change[0].start, change[0].stop))
    for span, text in reversed(changes):
        lines[span] = text
    return "\n".join(lines)
