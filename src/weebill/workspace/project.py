"""What kind of project a folder holds. It looks at a bounded number of names, however large the tree is."""

import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from weebill.formats.printable import one_line
from weebill.formats.rebuildable import ALWAYS_REBUILT, BUILD_FOLDERS

MAX_TOP, MAX_SHOWN = 500, 30  # Names at the top that are looked at, and listed.
MAX_FOLDERS, MAX_PER_FOLDER = 20, 60  # Sampled for the languages.
MAX_BYTES = 100_000  # Read of a Makefile or a manifest.
_ENDINGS = {
    "Python": "py pyi", "JavaScript": "js jsx mjs cjs vue svelte", "TypeScript": "ts tsx mts cts", "Go": "go",
    "Rust": "rs", "Java": "java", "Kotlin": "kt", "C": "c h", "C++": "cc cpp cxx hpp", "C#": "cs",
    "Ruby": "rb", "PHP": "php", "Swift": "swift", "Scala": "scala", "Elixir": "ex exs", "Dart": "dart",
    "Zig": "zig", "Haskell": "hs", "Lua": "lua", "Perl": "pl pm", "R": "R", "Julia": "jl", "shell": "sh bash",
}  # fmt: skip
LANGUAGES = {f".{ending}": name for name, endings in _ENDINGS.items() for ending in endings.split()}
# For each kind of project, the first of these files that is there names the package manager.
_PYTHON = {
    "uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile": "pipenv",
    "requirements.txt": "pip", "pyproject.toml": "pip", "setup.py": "pip",
}  # fmt: skip
_NODE = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package.json": "npm",
}
# A file, its package manager and its test command.
_OTHERS = (
    ("Cargo.toml", "cargo", "cargo test"),
    ("go.mod", "go", "go test ./..."),
    ("pom.xml", "maven", "mvn test"),
    ("gradlew", "gradle", "./gradlew test"),
    ("mix.exs", "mix", "mix test"),
    ("Package.swift", "swift", "swift test"),
    ("deno.json", "deno", "deno test"),
    (".rspec", "", "bundle exec rspec"),
    ("Gemfile", "bundler", ""),
    ("composer.json", "composer", ""),
)


def describe(root: Path, may_show: Callable[[Path], bool]) -> str:
    """A few lines for the model's first request. Empty for an empty folder."""
    top = _listing(root, MAX_TOP)
    visible = sorted((name for name in top if name[0] != "."), key=lambda name: (not top[name], name))
    shown = list(islice((name for name in visible if may_show(root / name)), MAX_SHOWN + 1))
    names = [one_line(name, 60) + "/" * top[name] for name in shown[:MAX_SHOWN]]
    managers = [_first(_PYTHON, top), _first(_NODE, top), *(name for file, name, _ in _OTHERS if file in top)]
    facts = {
        "Top of the tree": ", ".join(names) + (", ..." if shown[MAX_SHOWN:] else ""),
        "Languages": ", ".join(_languages(root, top)),
        "Package manager": ", ".join(filter(None, managers)),
        "Virtual environment": _venv(root),
        "Test command": _test_command(root, top),
    }
    return "\n".join(f"{name}: {value}" for name, value in facts.items() if value)


def test_command(root: Path) -> str:
    """The evident way to run the project's tests, or nothing."""
    return _test_command(root, _listing(root, MAX_TOP))


def _test_command(root: Path, top: dict[str, bool]) -> str:
    if _holds(root / "package.json", r'"test"\s*:\s*"(?!echo \\"Error)'):
        return f"{_first(_NODE, top) or 'npm'} test".replace("bun", "bun run")
    for file, program in (("Makefile", "make"), ("justfile", "just")):
        if _holds(root / file, r"^test\s*:(?!=)"):
            return f"{program} test"
    for script in ("scripts/test", "script/test"):
        if os.path.isfile(root / script):
            return f"./{script}"
    return next((test for file, _, test in _OTHERS if file in top and test), "") or _python_tests(root, top)


def _python_tests(root: Path, top: dict[str, bool]) -> str:
    manager, venv = _first(_PYTHON, top), _venv(root)
    python = "python" if os.name == "nt" else "python3"
    if venv:
        python = f"{venv}/{'Scripts' if os.name == 'nt' else 'bin'}/python"
    elif manager not in ("", "pip"):
        python = f"{manager} run python"
    if "manage.py" in top and not any(
        "pytest" in _text(root / name) for name in ("pyproject.toml", "pytest.ini")
    ):
        return f"{python} manage.py test"
    folders = [root, *(root / name for name in ("tests", "test") if top.get(name))]
    pattern = re.compile(r"(test.*|.*_test|conftest)\.py")
    tests = [
        folder / n for folder in folders for n in sorted(_listing(folder, MAX_TOP)) if pattern.fullmatch(n)
    ]
    settings = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
    if any(_holds(root / name, r"^\[(tool[.:])?pytest\b") for name in settings):
        return f"{python} -m pytest"
    if not tests:
        return ""
    samples = [_text(test) for test in tests[:3]]
    if any("pytest" in text or re.search(r"^def test", text, re.MULTILINE) for text in samples):
        return f"{python} -m pytest"
    folder = tests[-1].parent
    if any("unittest" in text for text in samples):
        is_found = folder == root or (folder / "__init__.py").exists()
        return f"{python} -m unittest{'' if is_found else f' discover -s {folder.name}'}"
    is_script = len(tests) == 1 and re.fullmatch(r"[\w.-]+", tests[0].name) and "assert" in samples[0]
    return f"{python} {tests[0].relative_to(root).as_posix()}" if is_script else f"{python} -m pytest"


def _languages(root: Path, top: dict[str, bool]) -> list[str]:
    counts = Counter[str]()
    folders = [(root, top)]
    for folder, listing in folders:  # The list grows on the way.
        counts.update(filter(None, (LANGUAGES.get(os.path.splitext(name)[1]) for name in listing)))
        for name in sorted((n for n in listing if listing[n]), key=lambda n: (n not in ("src", "lib"), n))[
            :8
        ]:
            is_own = name[0] != "." and os.fsencode(name) not in ALWAYS_REBUILT | BUILD_FOLDERS
            if is_own and len(folders) <= MAX_FOLDERS:
                folders.append((folder / name, _listing(folder / name, MAX_PER_FOLDER)))
    return [name for name, count in counts.most_common(3) if count * 10 >= counts.total()]


def _venv(root: Path) -> str:
    return next((name for name in (".venv", "venv", "env") if os.path.isfile(root / name / "pyvenv.cfg")), "")


def _first(managers: dict[str, str], top: dict[str, bool]) -> str:
    return next((name for file, name in managers.items() if file in top), "")


def _listing(folder: Path, limit: int) -> dict[str, bool]:
    """Its first names, and whether each is a folder."""
    with suppress(OSError), os.scandir(folder) as entries:
        return {entry.name: entry.is_dir(follow_symlinks=False) for entry in islice(entries, limit)}
    return {}


def _holds(file: Path, pattern: str) -> bool:
    text = _text(file)
    return bool(text and re.search(pattern, text, re.MULTILINE))


def _text(file: Path) -> str:
    if os.path.isfile(file):
        with suppress(OSError), open(file, encoding="utf-8-sig", errors="replace") as stream:
            return stream.read(MAX_BYTES)
    return ""
