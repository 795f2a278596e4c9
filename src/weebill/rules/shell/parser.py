"""Parsing a command line with tree-sitter. Where Bash could read it differently, that is recorded."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from itertools import pairwise

import tree_sitter_bash
from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Language, Node

from weebill.formats import syntax_tree
from weebill.rules.shell import heredocs
from weebill.rules.shell.nodes import REDIRECTS, is_chain, pipes_after_heredoc, read_word, trailing_arguments
from weebill.rules.shell.syntax import CommandPart, Redirect, Script, Word
from weebill.rules.shell.wrappers import unwrap

MAX_BYTES = 200_000
MAX_DEPTH = 100  # Of the syntax tree. A chain of commands counts as one level.
MAX_WRAP_DEPTH = 8
MAX_PARTS = 1_000
MAX_PATTERN_DEPTH = 100  # Python's glob recurses for each folder.

_LOOPS = ("for_statement", "c_style_for_statement", "while_statement", "function_definition")
_QUOTED = ("string", "translated_string", "heredoc_body", "expansion")
_LONE_DASH = re.compile(rb"(?<= )-(?= +\d*[<>])")  # tree-sitter drops it before some redirects.
_ESCAPED = re.compile(r"\\.", re.DOTALL)
_VARIABLE = re.compile(r"\$\{?#?([A-Za-z_]\w*)")
_SUBSTITUTION = re.compile(r"`([^`]*)`|[$<>]\(([^()]*)")
# The other forms evaluate a variable's content, or assign.
_PLAIN_EXPANSION = re.compile(
    r"\$\{#?(\w+|[?@*#$!])(\[(\d+|[@*])\])?((:?[-+?]|[#%/^,]).*|:[\d :-]+)?\}", re.S
)


class TooComplex(Exception):
    """The message names the limit that was passed."""


class _Scope(Struct, frozen=True):
    """What the surroundings of a node pass on to the commands in it."""

    started_by: CommandPart | None = None
    output_used_by: CommandPart | None = None
    piped_from: CommandPart | None = None
    function: str = ""
    may_repeat: bool = False
    runs_first: bool = False
    wrap_depth: int = 0
    values: dict[str, list[Word]] = {}


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


@lru_cache(maxsize=8)
def parse(command: str) -> Script:
    """Every part of the command, those in substitutions and behind wrappers too. Do not change the result."""
    script = Script()
    _ScriptBuilder(script, command).read(_Scope(runs_first=True))
    return script


def _tree(code: bytes) -> Node:
    try:
        return syntax_tree.parse(_language(), code)
    except TimeoutError:
        raise TooComplex("it takes too long to parse") from None


class _ScriptBuilder:
    """Walks the syntax tree of one piece of shell code, and adds what it finds to the script."""

    def __init__(self, script: Script, code: str) -> None:
        self.script = script
        self.code = code.encode(errors="replace")
        self.masked = self.code  # What tree-sitter is given. It has the same offsets as the code.
        self.heredocs: dict[int, heredocs.Heredoc] = {}
        self.trailing_redirects: dict[int, list[Node]] = {}  # The redirects that follow a command's node.

    def read(self, scope: _Scope) -> None:
        if len(self.code) > MAX_BYTES:
            raise TooComplex(f"it is longer than {MAX_BYTES:,} bytes")
        if scope.wrap_depth > MAX_WRAP_DEPTH:
            raise TooComplex(f"it wraps commands more than {MAX_WRAP_DEPTH} deep")
        root = self.syntax_tree()
        if root.has_error or b"\0" in self.code:
            self.mark_uncertain("it could not be parsed")
        self.check_gap(self.masked[: root.start_byte] + b" " + self.masked[root.end_byte :])
        self.walk(
            root, replace(scope, runs_first=scope.runs_first and all(c.type != "&" for c in root.children)), 0
        )

    def syntax_tree(self) -> Node:
        masked, found = heredocs.mask(self.code)
        masked = _LONE_DASH.sub(b"_", masked)
        if masked != self.code:
            root = _tree(masked)
            operators = (root.descendant_for_byte_range(at, at + 1) for at in found)
            if not root.has_error and all(
                o and o.parent and o.parent.type == "file_redirect" for o in operators
            ):
                self.masked, self.heredocs = masked, found
                return root
        return _tree(self.code)

    def heredoc(self, redirect: Node) -> heredocs.Heredoc | None:
        """The here-document that was masked as this redirect."""
        starts = (child.start_byte for child in redirect.children if child.type == "<")
        return self.heredocs.get(next(starts, -1))

    def mark_uncertain(self, why: str) -> None:
        self.script.uncertainty = self.script.uncertainty or why

    def text(self, node: Node) -> str:
        return self.code[node.start_byte : node.end_byte].decode(errors="replace")

    def word(self, *nodes: Node) -> Word:
        word = read_word(nodes, self.text)
        if word.glob.count("/") > MAX_PATTERN_DEPTH:
            raise TooComplex(f"it has a pattern more than {MAX_PATTERN_DEPTH} folders deep")
        return word

    def check_gap(self, skipped: bytes) -> None:
        """The parser takes a few things for space that Bash takes for part of a word."""
        if not skipped or re.fullmatch(rb"[ \t\n]+", skipped.replace(b"\\\n", b"")):
            return
        if re.search(rb"[\\\x00-\x08\x0b-\x1f]", skipped):
            self.mark_uncertain("a backslash or control character in it could be read in two ways")
        self.mark_uncertain("it could not be parsed")

    def walk(self, node: Node, scope: _Scope, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise TooComplex(f"it nests more than {MAX_DEPTH} deep")
        kind, children = node.type, node.children
        while kind == "list" and children[0].type == "list":
            children = children[0].children + children[1:]
        if kind not in _QUOTED:
            for left, right in pairwise(children):
                self.check_gap(self.masked[left.end_byte : right.start_byte])
        if kind not in ("program", "list", "command"):
            scope = replace(scope, runs_first=False, may_repeat=scope.may_repeat or kind in _LOOPS)
        if kind in ("command", "declaration_command", "unset_command", "test_command"):
            scope = replace(
                scope, output_used_by=self.add_command(node, scope), runs_first=False, piped_from=None
            )
        elif not self.inspect(node, scope):
            return
        if kind == "function_definition":
            scope = replace(scope, function=self.text(node.child_by_field_name("name") or node))
        for child in children:
            count = len(self.script.parts)
            if kind == "for_statement" and child.type == "do_group":
                scope = self.with_values(scope, node, "variable")
            self.walk(child, scope, depth + 1)
            if assignment := self.certain_assignment(child, node):
                scope = self.with_values(scope, assignment, "name")
            if len(self.script.parts) > count:
                piped = kind == "pipeline" or (kind == "redirected_statement" and pipes_after_heredoc(node))
                scope = replace(
                    scope,
                    runs_first=False,
                    piped_from=self.script.parts[count] if piped else scope.piped_from,
                )

    def certain_assignment(self, node: Node, parent: Node) -> Node | None:
        """The assignment that starts this statement, if what follows in the parent is sure to see it."""
        in_order = parent.type == "program" or (is_chain(parent) and node.start_byte == parent.start_byte)
        if not in_order or (node.next_sibling and node.next_sibling.type == "&"):
            return None
        while is_chain(node):
            node = node.children[0]
        plain = node.type == "variable_assignment" and re.match(r"\w+=[^(*?[~]*$", self.text(node))
        return node if plain else None

    def with_values(self, scope: _Scope, node: Node, name_field: str) -> _Scope:
        """The scope in which this loop's or assignment's variable has its values."""
        name = self.text(node.child_by_field_name(name_field) or node)
        words = [self.word(value) for value in node.children_by_field_name("value")]
        if not re.fullmatch(r"for\s.*|\w+=.*", self.text(node), re.DOTALL) or any(
            left.end_byte == right.start_byte
            for left, right in pairwise(node.children_by_field_name("value"))
        ):
            words = []  # It is a `select`, or the parser split one word.
        return replace(scope, values={**scope.values, name: words})

    def inspect(self, node: Node, scope: _Scope) -> bool:
        """Note what a node other than a command does. False if its children are dealt with."""
        kind = node.type
        if kind in ("simple_expansion", "expansion"):
            self.script.expanded.update(_VARIABLE.findall(self.text(node)))
        if kind == "redirected_statement":
            last = node.child_by_field_name("body")
            while last and last.type in ("list", "pipeline", "negated_command"):
                last = last.children[-1]
            redirects = [child for child in node.children if child.type in REDIRECTS]
            if last and last.type == "command":
                self.trailing_redirects[last.id] = redirects
            elif any(map(trailing_arguments, redirects)):
                self.mark_uncertain("it could not be parsed")
        elif kind == "file_redirect" and (heredoc := self.heredoc(node)):
            if heredoc.expands:
                self.read_expanding(heredoc.text, scope)
        elif kind == "file_redirect":
            self.add_redirect(node, scope)
        elif kind == "heredoc_body":
            self.read_heredoc(node, scope)
            return False
        elif kind == "variable_assignment":
            if node.parent and node.parent.type not in ("command", "declaration_command"):
                # An array's subscripts are evaluated.
                plain = re.match(r"(\w+)\+?=(?!\()", self.text(node))
                self.add_part(CommandPart([], [self.text(node)], assigns=[plain[1]] if plain else []), scope)
        elif kind == "for_statement":
            name = self.text(node.child_by_field_name("variable") or node)
            if len(name) > 1 and (not name.islower() or name.endswith("_proxy")):  # It could be PATH.
                self.add_part(CommandPart([], [f"{name}=..."], assigns=[name]), scope)
            else:
                self.script.assigned.append(name)
        elif kind == "function_definition":
            self.mark_uncertain("it defines a function")
        elif kind in ("arithmetic_expansion", "c_style_for_statement") or self.starts_with(node, b"(("):
            if re.search(r"[A-Za-z_`]|\$(?![(\[])", self.text(node)):
                self.mark_uncertain("its arithmetic evaluates variables")
        elif kind == "expansion":
            if not _PLAIN_EXPANSION.fullmatch(self.text(node).strip()):
                self.mark_uncertain("one of its expansions evaluates or sets a variable")
        elif kind == "command_substitution":
            if (text := self.text(node).strip()).startswith("`") and ("\\" in text or "`" in text[1:-1]):
                self.mark_uncertain("it has backslashes or backticks between backticks")
                self.read_nested(re.sub(r"\\([`\\$])", r"\1", text[1:-1]), scope)
                return False
        elif kind in ("raw_string", "ansi_c_string"):
            if node.parent and node.parent.type in ("expansion", "subscript"):  # No quotes, within "${...}".
                self.find_substitutions(self.text(node), scope)
        elif node.is_named and not node.children and kind != "comment":
            text = self.text(node)
            self.find_substitutions(
                text.replace("<(", "").replace(">(", "") if kind == "string_content" else text, scope
            )
            if kind == "word" and "\n" in _ESCAPED.sub("", text):
                self.mark_uncertain("a line of it starts with a backslash")
                self.read_nested(self.code[node.start_byte :].decode(errors="replace").lstrip(), scope)
        return True

    def starts_with(self, node: Node, prefix: bytes) -> bool:
        return node.type == "compound_statement" and self.code.startswith(prefix, node.start_byte)

    def find_substitutions(self, text: str, scope: _Scope) -> None:
        """Look for substitutions in what the parser took for plain text."""
        for match in _SUBSTITUTION.finditer(_ESCAPED.sub("", text)):
            self.mark_uncertain("a substitution in it could not be parsed")
            self.read_nested(match[1] or match[2] or "", scope)

    def read_nested(self, code: str, scope: _Scope) -> None:
        _ScriptBuilder(self.script, code).read(
            replace(scope, runs_first=False, wrap_depth=scope.wrap_depth + 1, values={})
        )

    def read_heredoc(self, body: Node, scope: _Scope) -> None:
        start = (
            next((c for c in body.parent.children if c.type == "heredoc_start"), None)
            if body.parent
            else None
        )
        delimiter = self.text(start) if start else ""
        if not re.fullmatch(r"""\\?[\w.-]+|'[\w. -]+'|"[\w. -]+\"""", delimiter):
            self.mark_uncertain("the end of its here-document is unclear")
        end = body.next_sibling
        if end and start:  # The parser ends it at any line that starts with the word, indented or not.
            line = self.code[self.code.rfind(b"\n", 0, end.start_byte) + 1 :].partition(b"\n")[0]
            tabs = b"\t" if start.prev_sibling and start.prev_sibling.type == "<<-" else b""
            if line.lstrip(tabs).removesuffix(b')"').removesuffix(b")") != delimiter.strip("\\'\"").encode():
                self.mark_uncertain("the end of its here-document is unclear")
        if delimiter[:1] not in ("'", '"', "\\"):
            self.read_expanding(self.text(body), scope)

    def read_expanding(self, text: str, scope: _Scope) -> None:
        """The text of a here-document in which the shell expands variables and substitutions."""
        self.script.expanded.update(_VARIABLE.findall(text))
        self.find_substitutions(text.replace("<(", "").replace(">(", ""), scope)
        if "\\\n" in text or re.search(r"\$(\[|\{(?!\w+\}))", _ESCAPED.sub("", text)):
            self.mark_uncertain("its here-document has expansions or joined lines")

    def add_redirect(self, node: Node, scope: _Scope) -> None:
        operator = "".join(self.text(c) for c in node.children if not c.is_named or c.type == "ERROR")
        targets = node.children_by_field_name("destination")
        if not targets or operator.endswith("-") or targets[0].type == "process_substitution":
            return
        target = self.word(targets[0])
        if not (operator.endswith("&") and re.fullmatch(r"\d+-?|-", target.text)):
            self.script.redirects.append(
                Redirect(target, ">" in operator, len(self.script.parts), scope.values)
            )

    def add_command(self, node: Node, scope: _Scope) -> CommandPart:
        part = CommandPart([])
        nodes = []
        redirects = self.trailing_redirects.get(node.id, [])
        for child in self.operands(node) if node.type == "test_command" else node.children:
            if child.type in REDIRECTS:
                redirects = [*redirects, child]
            elif child.type == "variable_assignment" and node.type == "command":
                part.variables.append(self.text(child))
            elif child.type != "comment":
                nodes.append(child.children[0] if child.type == "command_name" and child.children else child)
        for redirect in redirects:
            nodes += trailing_arguments(redirect)
            if redirect.type == "herestring_redirect":
                part.stdin = self.word(redirect.children[-1]).text
            if heredoc := self.heredoc(redirect):
                part.stdin = heredoc.text
            for child in redirect.children:
                if child.type == "heredoc_body":
                    part.stdin = self.text(child)
        nodes.sort(key=lambda child: child.start_byte)
        words: list[list[Node]] = []
        for child in nodes:
            if words and words[-1][-1].end_byte == child.start_byte:  # One word, which the parser split.
                words[-1].append(child)
            else:
                words.append([child])
        part.words += [self.word(*pieces) for pieces in words]
        self.add_part(part, scope)
        return part

    def operands(self, node: Node) -> list[Node]:
        """The words of `[ ... ]`, which the parser builds into an expression."""
        found, pending = [], [node]
        while pending:
            child = pending.pop()
            if child is node or child.type.endswith("_expression"):
                pending += reversed(child.children)
            else:
                found.append(child)
        if found[0].type == "[" and any(
            word.type in (">", ">>", "<", "&&", "||", "|", "&") for word in found
        ):
            self.mark_uncertain("it has an operator between [ and ]")
        return found

    def add_part(self, part: CommandPart, scope: _Scope) -> None:
        if len(self.script.parts) >= MAX_PARTS:
            raise TooComplex(f"it has more than {MAX_PARTS:,} parts")
        if scope.wrap_depth > MAX_WRAP_DEPTH:
            raise TooComplex(f"it wraps commands more than {MAX_WRAP_DEPTH} deep")
        part.started_by = scope.started_by
        if scope.started_by:
            scope.started_by.starts.append(part)
        part.output_used_by = scope.output_used_by
        part.piped_from = scope.piped_from
        part.function = scope.function
        part.may_repeat = scope.may_repeat
        part.runs_first = scope.runs_first
        part.values = scope.values
        if part.program == "read":
            part.assigns = [name for name in part.arguments if not name.startswith("-")] or ["REPLY"]
        self.script.assigned += part.assigns
        self.script.parts.append(part)
        scope = replace(scope, started_by=part, runs_first=False)
        for inner in unwrap(part):
            if isinstance(inner, str):
                self.read_nested(inner, scope)
            elif inner.words:
                self.add_part(inner, replace(scope, wrap_depth=scope.wrap_depth + 1))
