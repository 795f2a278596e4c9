"""Puts the functions that a model wrote into the Python file that they belong to."""

import ast
import re

from weebill.features.models.small_models import python_source
from weebill.features.models.small_models.python_source import (
    Change,
    Definition,
    Function,
    decorators,
    definitions,
    indent,
    is_docstring,
    parse,
    role,
    span,
)

_Import = ast.Import | ast.ImportFrom


class _Unclear(Exception):
    """There is no safe place for some of the new code."""


def merge(old: str, part: str, request: str) -> str | None:
    """The file with each definition of `part` in its place, or None if that is unclear or no valid Python.

    Imports and constants are taken too. Other statements are not: they are a model's examples of use.
    """
    old_nodes, new_nodes = parse(old), parse(part)
    if not new_nodes:  # A method may come with its indent.
        part = f"if True:\n{part}"
        if (nodes := parse(part)) and isinstance(nodes[0], ast.If):
            new_nodes = nodes[0].body + nodes[1:]
    if not old_nodes or not new_nodes:
        return None
    try:
        merged = _Merge(old, old_nodes, part, new_nodes, request).result()
    except (_Unclear, RecursionError):
        return None
    return merged if parse(merged) else None


def is_part(old: str, new: str) -> bool:
    """Whether what should be a whole file holds just some of its kinds of statements, or empty functions."""
    old_nodes, new_nodes = parse(old), parse(new)
    before = {(owner, node.name): node for owner, node in definitions(old_nodes)}
    pairs = [(before[key], n) for owner, n in definitions(new_nodes) if (key := (owner, n.name)) in before]
    had, has = ({_kind(n) for n in nodes if not is_docstring(n)} for nodes in (old_nodes, new_nodes))
    lacks_the_rest = bool(pairs and had - has) and "other" not in has
    return lacks_the_rest or any(_is_empty(now) and not _is_empty(was) for was, now in pairs)


class _Merge:
    def __init__(
        self, old: str, old_nodes: list[ast.stmt], part: str, new_nodes: list[ast.stmt], request: str
    ) -> None:
        self.old, self.new = old_nodes, new_nodes
        self.lines, self.new_lines = f"{old.rstrip()}\n".split("\n"), part.split("\n")
        self.known = set(self.lines)
        self.words = set(re.findall(r"\w+", request))
        steps = _step(new_nodes, self.new_lines), _step(old_nodes, self.lines)
        self.step = steps if all(steps) and steps.count("\t") == 1 else ("", "")
        self.replaced: dict[ast.stmt, Change] = {}  # Of two new versions, the later one counts.
        self.added: list[tuple[str, Change]] = []  # Each with its depth.

    def result(self) -> str:
        self._imports_and_constants()
        known = list(definitions(self.old))
        found = {n: self._counterpart(n, known) for n in self.new if isinstance(n, Definition)}
        classes = [node for _, node in known if isinstance(node, ast.ClassDef)]
        changed = [each for each in classes if any(target in each.body for target in found.values())]
        for node, target in found.items():
            body = self.old
            if target is None and _takes_self(node):  # A new method, given without its class.
                owners = changed or [each for each in classes if each.name in self.words] or classes
                if len(owners) > 1:
                    raise _Unclear
                body = owners[0].body if owners else body
            self._put(node, target, body)
        # At the end of a class, a new method has to come before a new function.
        added = (change for _, change in sorted(self.added, key=lambda each: -len(each[0])))
        return python_source.apply(self.lines, [*added, *self.replaced.values()])

    def _imports_and_constants(self) -> None:
        old, names = self.old, {node.name for node in self.old if isinstance(node, Definition)}
        first = next((at for at, node in enumerate(old) if isinstance(node, Definition)), len(old))

        def after(*kinds: str) -> int:
            found = [node for node in old[:first] if _kind(node) in kinds]
            found += filter(is_docstring, old[:1])
            return int(max((span(node).stop for node in found), default=span(old[0]).start))

        present = {ast.dump(node) for node in old if not isinstance(node, Definition)}
        constants = {_assigned(node): node for node in old if _kind(node) == "constant"}
        functions = [node for node in self.new if isinstance(node, Definition)]
        used = {each.id for node in functions for each in ast.walk(node) if isinstance(each, ast.Name)}
        for node in (node for node in self.new if ast.dump(node) not in present):
            if isinstance(node, _Import) and names.isdisjoint(a.asname or a.name for a in node.names):
                self._add(node, after() if getattr(node, "module", "") == "__future__" else after("import"))
            elif _kind(node) == "constant":
                name = _assigned(node)
                if functions and node.lineno > functions[-1].lineno and name not in used:
                    continue  # It belongs to an example.
                if name in constants:
                    self._replace(constants[name], node)
                else:
                    self._add(node, after("import", "constant"))

    def _counterpart(self, node: Definition, known: list[tuple[str, Definition]]) -> Definition | None:
        """What the node is a new version of. A method is often given without its class."""
        ranks = {}
        for owner, each in known:
            if _may_replace(node, each):
                ranks[owner, each] = (
                    bool(node.decorator_list) and decorators(each) == decorators(node),
                    owner.rpartition(".")[2] in self.words,
                    _parameters(each) == _parameters(node),
                    role(each) == role(node),
                    not owner,
                )
        best = [key for key, rank in ranks.items() if rank == max(ranks.values())]
        if len({owner for owner, _ in best}) > 1:  # Several classes have such a method.
            raise _Unclear
        return best[-1][1] if best else None

    def _put(self, node: Definition, target: Definition | None, body: list[ast.stmt]) -> None:
        """In the place of `target`, or else after the last definition of `body`."""
        if target is None:
            last = next((each for each in reversed(body) if isinstance(each, Definition)), body[-1])
            depth = self._depth(last)
            self._add(node, span(last).stop, depth, [""] if depth else ["", ""])
        elif python_source.is_overload(node) or (_is_empty(node) and node.name not in self.words):
            return  # Neither is a new version of the code.
        elif isinstance(target, ast.ClassDef) and isinstance(node, ast.ClassDef) and not _is_empty(target):
            self._merge_class(node, target)
        else:
            self._replace(target, node)

    def _merge_class(self, node: ast.ClassDef, target: ast.ClassDef) -> None:
        """Member by member, since a model leaves out those that stay."""
        heads = [self.new_lines[node.lineno - 1], self.lines[target.lineno - 1]]
        if (node.bases or not target.bases) and all(head.rstrip().endswith(":") for head in heads):
            start = span(target).start if node.decorator_list else target.lineno - 1
            text = self._text(node, self._depth(target))[: node.lineno - span(node).start]
            self.replaced[target] = slice(start, target.lineno), text
        members = [("", each) for owner, each in definitions(target.body) if not owner]
        fields = {_assigned(each): each for each in target.body if _assigned(each)}
        for member in node.body:
            if isinstance(member, Definition):
                self._put(member, self._counterpart(member, members), target.body)
            elif (name := _assigned(member)) in fields:
                if ast.dump(member) != ast.dump(fields[name]):
                    self._replace(fields[name], member)
            elif name:
                earlier = [*filter(is_docstring, target.body[:1]), *fields.values()]
                at = span(earlier[-1]).stop if earlier else span(target.body[0]).start
                self._add(member, at, self._depth(target.body[0]))

    def _replace(self, target: ast.stmt, node: ast.stmt) -> None:
        place = span(target)
        if not python_source.stands_alone(target, self.lines):
            raise _Unclear
        if not getattr(node, "decorator_list", None):  # A model that is asked for a function leaves them out.
            place = slice(target.lineno - 1, place.stop)
        self.replaced[target] = place, self._text(node, self._depth(target))

    def _add(self, node: ast.stmt, at: int, depth: str = "", gap: list[str] | None = None) -> None:
        self.added.append((depth, (slice(at, at), [*(gap or ()), *self._text(node, depth)])))

    def _text(self, node: ast.stmt, depth: str) -> list[str]:
        return python_source.moved(node, self.new_lines, depth, self.step, self.known)

    def _depth(self, node: ast.stmt) -> str:
        if (depth := indent(node, self.lines)).strip():  # As in `class Point: x = 0`.
            raise _Unclear
        return depth


def _may_replace(node: Definition, old: Definition) -> bool:
    """A setter may come without its decorator, but with it, it never stands for the getter."""
    return (
        node.name == old.name
        and isinstance(node, ast.ClassDef) == isinstance(old, ast.ClassDef)
        and _takes_self(node) == _takes_self(old)
        and role(node) in ("", role(old))
    )


def _step(nodes: list[ast.stmt], lines: list[str]) -> str:
    """One level of indentation."""
    steps = (indent(n.body[0], lines).removeprefix(indent(n, lines)) for _, n in definitions(nodes))
    return next((step for step in steps if step.isspace()), "")


def _kind(node: ast.stmt) -> str:
    if isinstance(node, Definition):
        return "definition"
    if isinstance(node, _Import):
        return "import"
    return "constant" if _assigned(node).isupper() else "other"


def _assigned(node: ast.stmt) -> str:
    match node:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
    return ""


def _parameters(node: Definition) -> list[str]:
    return [each.arg for each in node.args.posonlyargs + node.args.args] if isinstance(node, Function) else []


def _takes_self(node: Definition) -> bool:
    return _parameters(node)[:1] in (["self"], ["cls"])


def _is_empty(node: Definition) -> bool:
    """As in `def total(self): ...`, which a model writes for code that stays."""
    return all(
        isinstance(each, ast.Pass) or (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
        for each in node.body
    )
