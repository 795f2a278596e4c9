"""Files that users, projects and earlier runs wrote."""

from contextlib import suppress
from pathlib import Path

from tests.fuzz.target import as_bytes, as_decoded, examples, target
from weebill.config import frontmatter
from weebill.core.entries import MessageEntry
from weebill.core.errors import ConfigError, ToolError
from weebill.core.messages import user
from weebill.core.session import Log, Session, new_header
from weebill.formats import globs, notebook, text_file
from weebill.formats.gitignore import IgnoreRules, git_globs

SAMPLES = Path(__file__).parents[2] / "samples"
LOGS = [(SAMPLES / f"{name}-v1.jsonl").read_text("utf-8") for name in ("session", "compacted", "workers")]
PATHS = ["src/a.py", "build", "docs/é/.env", "a" * 200, "a/" * 60 + "a"]


@target(examples("front-matter"))
def front_matter(text, rng):
    with suppress(ConfigError):
        document = frontmatter.parse(as_decoded(text), "file")
        for name in ("name", "description", "allowed-tools", "paths", "hooks", "user-invocable"):
            document.text(name)
            document.items(name)
        document.flag("user-invocable")
        if "hooks" in document:
            document.table("hooks")


@target(examples("ignore"), size=30_000)
def ignore_file(text, rng):
    content = as_bytes(text)
    rules = IgnoreRules(content + b"\n!kept\n", git_globs, ignore_case=rng.random() < 0.2)
    for path in PATHS:
        rules.ignores(path.encode(), rng.random() < 0.5)
    assert rules.ignores(b"kept", False) is False, "a line changed the meaning of the next"


@target(["**/*.{py,pyi}", "src/**/[a-c]?[!x]*", r"./{a,b/{c,d}}/\*.*", "*a*/**/a/*b"], size=4000)
def glob(text, rng):
    try:
        alternatives = globs.search_globs(as_decoded(text))
    except ValueError:
        return
    matcher = globs.GlobSet(alternatives)
    for path in PATHS:
        matcher.matches(path)


@target(LOGS, found=['{"kind": "said", "message": {"role": "user", "content": []}, "id": 1}'])
def session_log(text, rng):
    """However a log is damaged, it opens, and what is added to it is there at the next resume."""
    log = Log()
    log.write(as_bytes(text).split(b"\n"))
    session = Session(new_header("/"), log)
    list(session.history())
    session.append(MessageEntry(user("Go on.")))
    assert Session(session.header, log).messages == session.messages, "a resume would differ"


@target(examples("notebook"))
def notebook_file(text, rng):
    document = text_file.decode(as_decoded(text).encode())
    if document and isinstance(opened := notebook.opened(Path("a.ipynb"), document), notebook.Notebook):
        with suppress(ToolError):
            opened.rewritten(opened.plain + "more\n")
