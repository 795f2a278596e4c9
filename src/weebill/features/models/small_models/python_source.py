"""What a Python file defines and documents, and how its statements lie on its lines."""

import ast
import warnings
from collections.abc import Container, Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Change = tuple[slice, list[str]]  # Lines of a file, and what takes their place.


def parse(source: str) -> list[ast.stmt]:
    """Its statements, or none if it is no valid Python."""
    if "\r" in source:  # Python would end a line there, and its line numbers would not be ours.
        return []
    try:
        with warnings.catch_warnings(action="ignore"):  # Of an unknown escape, say.
            return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def function_names(source: str) -> set[str]:
    """Those of its functions and methods."""
    return {node.name for _, node in definitions(parse(source)) if isinstance(node, Function)}


def is_program(text: str) -> bool:
    """A word or two of English can be a valid expression."""
    return any(not isinstance(node, ast.Expr) or isinstance(node.value, ast.Call) for node in parse(text))


def lines_in_strings(source: str) -> set[int]:
    """The index of each line that begins inside a string."""
    return {at for statement in parse(source) for node in _strings(statement) for at in _later_lines(node)}


def definitions(body: list[ast.stmt], owner: str = "") -> Iterator[tuple[str, Definition]]:
    """Functions, classes and their members, each with the name of its class. Overloads are left out."""
    for node in body:
        if isinstance(node, Definition) and not is_overload(node):
            yield owner, node
            if isinstance(node, ast.ClassDef):
                yield from definitions(node.body, f"{owner}.{node.name}".lstrip("."))


def is_overload(node: Definition) -> bool:
    return any(each.rpartition(".")[2] == "overload" for each in decorators(node))


def decorators(node: Definition) -> list[str]:
    return [ast.unparse(each) for each in node.decorator_list]


def role(node: Definition) -> str:
    """What tells it from others of its name: a setter from its getter, or one registered `_` from another."""
    marks = [each for each in decorators(node) if each.endswith((".setter", ".deleter"))]
    if node.name == "_" and isinstance(node, Function):
        marks = [*decorators(node), ast.unparse(node.args)]
    return " ".join(marks)


def with_docstrings(old: str, new: str) -> str:
    """The new version of a file, with the docstrings that the old one had."""
    old_nodes, new_nodes = parse(old), parse(new)
    old_lines, lines = old.split("\n"), new.split("\n")
    before, after = (
        {(owner, node.name, role(node)): node.body for owner, node in definitions(nodes)}
        for nodes in (old_nodes, new_nodes)
    )
    changes = []
    for was, now in [(old_nodes, new_nodes), *((body, after.get(key, [])) for key, body in before.items())]:
        if not (was and now and is_docstring(was[0])):
            continue
        if not (stands_alone(was[0], old_lines) and not indent(now[0], lines).strip()):
            continue
        place = span(now[0])
        if not is_docstring(now[0]):
            start = place.start
            while start and _comes_after_docstring(lines[start - 1], old_lines[: was[0].lineno]):
                start -= 1
            place = slice(start, start)
        elif not stands_alone(now[0], lines):
            continue
        changes.append((place, moved(was[0], old_lines, indent(now[0], lines))))
    restored = apply(lines, changes)
    return restored if parse(restored) else new


def _comes_after_docstring(line: str, before_docstring: list[str]) -> bool:
    return not line.strip() or (line.lstrip().startswith("#") and line not in before_docstring)


def is_docstring(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Constant(str())):
            return True
    return False


def span(node: ast.stmt) -> slice:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return slice(first - 1, node.end_lineno)


def indent(node: ast.stmt, lines: list[str]) -> str:
    """What comes before it on its first line."""
    return lines[node.lineno - 1][: node.col_offset].lstrip("\f")


def stands_alone(node: ast.stmt, lines: list[str]) -> bool:
    """Whether its lines hold no other statement."""
    rest = lines[span(node).stop - 1].encode()[node.end_col_offset :].lstrip(b" \t;")
    return not indent(node, lines).strip() and rest[:1] in (b"", b"#")


def moved(
    node: ast.stmt, lines: list[str], depth: str, step: tuple[str, str] = ("", ""), known: Container[str] = ()
) -> list[str]:
    """Its lines at another depth, and with `step[1]` for each further indent of `step[0]`.

    The spaces within a string are part of its value, so a line there moves only to where it is `known`.
    """
    own, result = indent(node, lines), []
    in_strings = {at for each in _strings(node, docstrings=False) for at in _later_lines(each)}
    for at, line in enumerate(lines[span(node)], span(node).start):
        code, new = line[len(own) :].lstrip(" \t"), line
        if not line.strip():
            new = line if is_docstring(node) else ""
        elif line.startswith(own):
            new = depth + line[len(own) : len(line) - len(code)].replace(*step) + code
        stays = at in in_strings and (line in known or new not in known or not code)
        result.append(line if stays else new)
    return result


def _strings(statement: ast.stmt, docstrings: bool = True) -> Iterator[ast.expr]:
    nodes = list(ast.walk(statement))
    skipped = set() if docstrings else {n.value for n in nodes if isinstance(n, ast.Expr) and is_docstring(n)}
    return (n for n in nodes if isinstance(n, ast.Constant | ast.JoinedStr) and n not in skipped)


def _later_lines(node: ast.expr) -> range:
    return range(node.lineno, node.end_lineno or 0)


def apply(lines: list[str], changes: list[Change]) -> str:
    lines = list(lines)
    in_order = sorted(changes, key=lambda change: (change[0].start, change[0].stop))
    for place, text in reversed(in_order):
        lines[place] = text
    return "\n".join(lines)
