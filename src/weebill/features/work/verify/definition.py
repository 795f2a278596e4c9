"""What a check consists of: its scripts, make targets and package scripts, and their settings."""

import configparser
import json
import os
import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

from weebill.formats.toml import parse_toml
from weebill.rules.shell.parser import parse
from weebill.rules.shell.syntax import CommandPart

MAX_COMMANDS = 200  # That one check is followed through.
_SHELLS = ("sh", "bash", "zsh", "dash", "source", ".")
_INTERPRETER = re.compile(r"python[\d.]*|pypy3?|node|tsx|ts-node|ruby|perl|php|lua|pwsh|bats")
_RUNS_THE_REST = {"uv", "poetry", "pdm", "hatch", "pipenv", "bundle", "npx", "bunx", "uvx"}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_RULE_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}
_CHECK_NAME = re.compile(r"test|check|verif|valid|spec|lint|grade|expect|golden|\bci\b", re.IGNORECASE)
_EXPECTED = re.compile(r"expect|golden", re.IGNORECASE)
_TEST_RUNNERS = {"pytest", "jest", "vitest", "mocha", "ava", "rspec", "phpunit", "nextest", "playwright"}
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini")
_HARMLESS_KEYS = ("pythonpath", "markers", "asyncio_mode")  # New tests may need these.


class Definition:
    """Follows a command through the files that it names. `read` gives a file's text, or "" if it has none."""

    def __init__(self, command: str, root: Path, read: Callable[[Path], str]) -> None:
        self._read = read
        self.parts: dict[Path, list[str]] = {}  # By file: the text in it that is part of the check.
        self.programs: set[str] = set()  # The names of the programs and Python modules that it runs.
        self.modules: set[Path] = set()  # A new file here would run in place of an installed module.
        self._seen: set[tuple[str, Path]] = set()
        self._follow(command, root, nested=False)
        texts = [*(text for text, _ in self._seen), *(read(root / name) for name in _PYTEST_SETTINGS)]
        self.runs_doctests = any(re.search(r"-m doctest|--doctest-modules", text) for text in texts)

    def _follow(self, command: str, folder: Path, nested: bool = True) -> None:
        if (command, folder) in self._seen or len(self._seen) >= MAX_COMMANDS:
            return
        self._seen.add((command, folder))
        script = parse(command)
        compares = any(part.program in ("grep", "diff", "cmp", "test", "[") for part in script.parts)
        for part in script.parts:
            if part.program == "cd" and part.arguments and not part.words[1].dynamic:
                folder = _joined(folder, part.arguments[-1])
            elif part.words:
                self._follow_part(part, folder, nested or compares)

    def _follow_part(self, part: CommandPart, folder: Path, nested: bool) -> None:
        program, arguments = part.program, part.arguments
        operands = [word for word in arguments if not word.startswith("-")]
        self.programs.add(program)
        for word in filter(_EXPECTED.search, operands):
            self._add_file(_joined(folder, word))
        if "/" in part.words[0].text:
            self._add_script(_joined(folder, part.words[0].text), folder, nested)
        if program in _RUNS_THE_REST:
            start = next(
                (at for at, word in enumerate(arguments) if word in operands and word not in ("run", "exec")),
                None,
            )
            if start is not None:
                self._follow_part(CommandPart(part.words[start + 1 :]), folder, nested)
        elif program in _RULE_FILES:
            self._add_rules(program, arguments, folder)
        elif program in _PACKAGE_MANAGERS:
            self._add_package_script(operands, _joined(folder, _option(arguments, "--prefix", "--cwd", "-C")))
        elif program in _SHELLS and operands and "-c" not in arguments:
            self._follow(self._add_file(_joined(folder, operands[0])), folder)
        elif _INTERPRETER.fullmatch(program) and (module := _option(arguments, "-m")):
            self.programs.add(module)
            base = _joined(folder, module.replace(".", "/"))
            for file in (Path(f"{base}.py"), base / "__main__.py"):
                self._add_script(file, folder, nested)
                self.modules.add(file)
        elif _INTERPRETER.fullmatch(program) and operands and not {"-c", "-e"} & set(arguments):
            self._add_script(_joined(folder, operands[0]), folder, nested)

    def _add_file(self, file: Path) -> str:
        text = self._read(file)
        self.parts[file] = [text]
        return text

    def _add_script(self, file: Path, folder: Path, nested: bool) -> None:
        """A program that a check starts, or whose output it compares, is as a rule what is being tested."""
        if not nested or _CHECK_NAME.search(file.name) or file.parent.name in ("scripts", "ci", ".ci"):
            text = self._add_file(file)
            if file.suffix == ".sh" or re.match(r"#!.*\b(ba|z|da)?sh\b", text):
                self._follow(text, folder)

    def _add_package_script(self, operands: list[str], folder: Path) -> None:
        file = folder / "package.json"
        scripts = _loaded(file.name, self._read(file)).get("scripts")
        names = [{"t": "test", "tst": "test"}.get(word, word) for word in operands]
        self.programs.update(["npm"], set(names) - set(scripts if isinstance(scripts, dict) else ()))
        for name in (prefix + name for name in names for prefix in ("pre", "", "post")):
            if isinstance(scripts, dict) and name in scripts:
                self.parts.setdefault(file, []).append(f"{name}: {scripts[name]}")
                self._follow(str(scripts[name]), folder)

    def _add_rules(self, program: str, arguments: list[str], folder: Path) -> None:
        """The targets' recipes, those of the checks that they depend on, and the variables that they use."""
        directory, named = _option(arguments, "-C"), _option(arguments, "-f", "--file")
        folder = _joined(folder, directory)
        files = [_joined(folder, name) for name in ([named] if named else _RULE_FILES[program])]
        file = next((file for file in files if self._read(file)), files[-1])
        text = self._read(file).replace("\\\n", " ")
        rules = re.findall(r"^([^\s#:=][^\n:=]*):(?!:?=)(.*)((?:\n(?:[ \t].*|#.*|))*)", text, re.MULTILINE)
        targets = [word for word in arguments if re.fullmatch(r"[A-Za-z][\w:./-]*", word)]
        targets = [word for word in targets if word not in (directory, named)]
        targets = targets or [names.split()[0] for names, _, _ in rules if names[0] != "."][:1]
        kept = re.findall(
            r"^(?:\.IGNORE|\.SHELLFLAGS|\.DEFAULT_GOAL|SHELL|MAKEFLAGS|export|-?include)\b.*",
            text,
            re.MULTILINE,
        )
        for target in targets:  # The list grows on the way.
            for _, needs, recipe in (rule for rule in rules if target in rule[0].split()):
                lines = [line.strip() for line in recipe.split("\n") if line.strip()[:1] not in ("", "#")]
                checks = [n for n in needs.partition("#")[0].split() if _CHECK_NAME.search(n) or not lines]
                targets += [name for name in checks if name not in targets]
                kept += [f"{target}: {' '.join(checks)} {needs.partition(';')[2]}", *lines]
                for line in lines:
                    for name in re.findall(r"\$[({](\w+)[)}]", line):
                        values = re.findall(rf"^(?:override )?{name}\s*[:?+]*=\s*(.*)", text, re.MULTILINE)
                        kept += values
                        value = values[-1] if values else name.lower()  # $(MAKE) is make.
                        line = line.replace(f"$({name})", value).replace(f"${{{name}}}", value)
                    self._follow(line.lstrip("@-+"), folder)
        self.parts.setdefault(file, []).extend(kept)

    def settings_in(self, name: str, text: str) -> object:
        """What a file of this name says to the check's programs and to test runners. Empty if nothing."""
        tools = (self.programs | _TEST_RUNNERS) - {*_RUNS_THE_REST, *_PACKAGE_MANAGERS, "env", "git"}
        if name in _PYTEST_SETTINGS or name == "package.json":
            data = _loaded(name, text)
            tables = data.get("tool") if name == "pyproject.toml" else data
            tables = tables if isinstance(tables, dict) else {}
            if name == "tox.ini" and "tox" in tools:
                return data
            found = {
                key: _without_harmless(table)
                for key, table in tables.items()
                if tools & set(re.split("[:-]", key))
            }
            return {key: table for key, table in found.items() if table}
        own = re.fullmatch(
            r"\.?([a-z\d]+?)(rc(\.\w+)?|\.conf(ig)?\.\w+|\.(ini|toml|cfg|xml(\.dist)?)|ignore|file\.py)|\.(\w+)",
            name,
        )
        tool = own and (own[1] or own[7])
        is_own = tool in tools or (tool == "npm" and name == ".npmrc" and tool in self.programs)
        return text.split() if is_own or (name == "tsconfig.json" and "tsc" in tools) else []


def _joined(folder: Path, name: str) -> Path:
    name = re.sub(r"^\$\(dirname [^)]*\)/", "", name)
    return Path(os.path.realpath(folder / name.replace("\0", "")))


def _option(arguments: list[str], *names: str) -> str:
    return next((value for name, value in pairwise(arguments) if name in names), "")


def _loaded(name: str, text: str) -> dict[str, Any]:
    try:
        if name.endswith((".json", ".toml")):
            data = json.loads(text) if name.endswith(".json") else parse_toml(text)
            return data if isinstance(data, dict) else {}
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    except (ValueError, RecursionError, configparser.Error):
        return {}


def _without_harmless(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    kept = {key: _without_harmless(value) for key, value in table.items() if key not in _HARMLESS_KEYS}
    return {key: value for key, value in kept.items() if value != {}}
