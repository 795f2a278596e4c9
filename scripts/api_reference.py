"""The text of docs/reference/api.md, from the source of the public names."""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import weebill
from weebill.config.settings import Settings
from weebill.config.trust import Trust
from weebill.core.call import ToolContext
from weebill.core.events import Bus
from weebill.core.hooks import Hook, Hooks
from weebill.core.policy import Policy
from weebill.core.session import Session
from weebill.host.hooks import HostHooks
from weebill.host.models import ModelPool
from weebill.host.status import Status
from weebill.host.ui import UI, Interface
from weebill.workspace.context import Workspace
from weebill.workspace.files import Files

INTRODUCTION = """# API and events

Every public name, made from the code by `scripts/reference.py`. Start with [From Python](python.md) or
[Plugins](plugins.md). Names that are not listed here may change. In a hook's type, `Agent` is
`weebill.hooks.RunningAgent`.
"""
# Classes that also serve Weebill itself show only these members.
MEMBERS = {
    "Bus": "subscribe",
    "Context": "author root cwd files room changing run",
    "Files": "read write delete rename resolve inside shown",
    "Hook": "add",
    "ModelPool": "get use",
    "RunningAgent": "id name parent inbox session policy spawn ask tell consult run",
    "Session": "set",
    "Settings": "read save",
    "Trust": "allows",
    "Stream": "result aclose",
    "Tool": "__init__ spec",
    "ToolContext": "agent call tool arguments effects changes progress",
    "Workspace": "path_rules around_write around_file_change launchers around_change",
}
# These members of the others are only for Weebill's own features.
INTERNAL = {
    "Host": "user_hooks listings skipped warn_once",
    "Hooks": "approval",
    "HostHooks": "choose_model",
    "Status": "skill_text wait_for_mcp",
}
CONSTRUCTED = {"Agent", "Halt", "ModelError", "Tool"}  # The others show attributes, not a constructor.
REACHED = {
    "ctx.files": [Files],
    "host.hooks": [Hooks, HostHooks, Hook],
    "host.workspace": [Workspace],
    "host.settings": [Settings],
    "host.trust": [Trust],
    "host.agent.session": [Session],
    "host.bus": [Bus],
    "host.ui": [UI],
    "host.interface": [Interface],
    "host.models": [ModelPool],
    "host.status": [Status],
    "host.agent.policy": [Policy],
}


def with_comments(lines, node, last):
    """The node's lines up to `last`, with the comments right above it."""
    first = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", []))]) - 1
    while first and lines[first - 1].lstrip().startswith("#"):
        first -= 1
    return textwrap.dedent("\n".join(lines[first:last]))


def signature(lines, function):
    has_docstring = ast.get_docstring(function) is not None
    head = next(
        n for n in range(function.lineno, len(lines) + 1) if re.match(r"[^#]*:( \.\.\.)?$", lines[n - 1])
    )
    text = with_comments(lines, function, function.body[0].end_lineno if has_docstring else head)
    return text if has_docstring or text.endswith("...") else f"{text} ..."


def outline(value, title):
    """A class or function without its code: fields, attributes, signatures, and what is said of them."""
    lines = inspect.getsource(value).splitlines()
    (node,) = ast.parse("\n".join(lines)).body
    if not isinstance(node, ast.ClassDef):
        return signature(lines, node)
    only = MEMBERS.get(title)

    def listed(name):
        if name in INTERNAL.get(title, "").split():
            return False
        return name in only.split() if only else name == "__init__" or not name.startswith("_")

    parts = []
    for member in node.body:
        if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
            is_overload = any(ast.unparse(decorator) == "overload" for decorator in member.decorator_list)
            made_for_you = member.name == "__init__" and title not in CONSTRUCTED
            if listed(member.name) and not is_overload and not made_for_you:
                parts.append(signature(lines, member))
            if made_for_you:
                parts += attributes(lines, member, listed)
        elif isinstance(member, ast.AnnAssign | ast.Assign):
            target = member.target if isinstance(member, ast.AnnAssign) else member.targets[0]
            if listed(target.id):
                parts.append(with_comments(lines, member, member.end_lineno))
        elif isinstance(member, ast.Expr):
            parts.append(with_comments(lines, member, member.end_lineno))
    bases = [
        ast.unparse(base)
        for base in node.bases
        if not re.match(r"Struct|msgspec|ModelKeys|_", ast.unparse(base))
    ]
    head = f"class {title}({', '.join(bases)}):" if bases else f"class {title}:"
    return head + "\n" + textwrap.indent("\n".join(parts) or "...", "    ")


def attributes(lines, initializer, listed):
    """What `__init__` sets: each name, with its type and its comments."""
    given = {parameter.arg: parameter.annotation for parameter in initializer.args.args}
    found = []
    for statement in initializer.body:
        if not isinstance(statement, ast.AnnAssign | ast.Assign):
            continue
        target = statement.target if isinstance(statement, ast.AnnAssign) else statement.targets[0]
        names = [name for name in re.findall(r"self\.(\w+)", ast.unparse(target)) if listed(name)]
        source = with_comments(lines, statement, statement.end_lineno)
        for name in names:
            hint = getattr(statement, "annotation", None) or given.get(name)
            if hint is None and isinstance(statement.value, ast.Call):
                hint = statement.value.func
            behind = "".join(re.findall(r"  # .*", source.splitlines()[-1]))
            found += re.findall(r"^# .*", source, re.M)
            found.append(f"{name}: {ast.unparse(hint)}{behind}" if hint else f"{name}{behind}")
    return found


def definition(module, name):
    value = getattr(module, name)
    if inspect.isclass(value) or inspect.isfunction(value):
        return outline(value, name)
    return f"{name} = " + re.sub(r"\b(?:weebill|typing|collections)(?:\.[a-z_]+)*\.", "", repr(value))


def block(title, about, definitions):
    code = "\n\n".join(definitions)
    return "\n\n".join(filter(None, [f"## {title}", about, f"```python\n{code}\n```\n"]))


def render():
    modules = [name for name in weebill.__all__ if inspect.ismodule(getattr(weebill, name))]
    own = [definition(weebill, name) for name in weebill.__all__ if name not in modules]
    own.insert(weebill.__all__.index("Context"), outline(ToolContext, "ToolContext"))
    blocks = [block("weebill", "", own)]
    for module in (getattr(weebill, name) for name in modules):
        names = [name for name in module.__all__ if name not in weebill.__all__]
        about = module.__doc__
        if shared := [f"`{name}`" for name in module.__all__ if name not in names]:
            about += f" It also has {', '.join(shared)}."
        blocks.append(block(module.__name__, about, [definition(module, name) for name in names]))
    for title, classes in REACHED.items():
        blocks.append(block(title, "", [outline(cls, cls.__name__) for cls in classes]))
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "docs/reference/api.md"]
    page = "\n".join([INTRODUCTION, *blocks])
    return subprocess.check_output(formatter, input=page, encoding="utf-8", cwd=Path(__file__).parents[1])
