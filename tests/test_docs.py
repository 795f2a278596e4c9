"""The manual is held to the code."""

import re
from pathlib import Path

from scripts import api_reference, keywords, reference
from weebill.api.keywords import AgentSettings

ROOT = Path(__file__).parent.parent
INDEX = ROOT / "docs/README.md"
MANUAL = sorted(ROOT.glob("docs/*/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), INDEX, *MANUAL]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.render(), "python -m scripts.reference"


def test_the_api_reference_is_current():
    written = reference.API_PAGE.read_text(encoding="utf-8")
    assert written == api_reference.render(), "python -m scripts.reference"


def test_the_keywords_of_agent_are_the_settings():
    known = reference.built_host().settings.known
    written = reference.KEYWORDS.read_text(encoding="utf-8")
    assert written == keywords.render(known), "python -m scripts.reference"
    assert set(AgentSettings.__annotations__) == {key.partition(".")[0] for key in known}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            titles = re.findall(r"^#+ (.*)", prose(target), re.M) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_index_names_every_page():
    index = prose(INDEX)
    assert [page for page in MANUAL if f"({page.parent.name}/{page.name})" not in index] == []


def test_the_pages_that_messages_name_exist():
    sources = "\n".join(file.read_text(encoding="utf-8") for file in ROOT.glob("src/weebill/**/*.py"))
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", sources))
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_first_pages_use_only_flags_and_commands_that_exist():
    known = set(re.findall(r"(?<![\w.])(?:--|/)[A-Za-z][\w-]*", reference.PAGE.read_text(encoding="utf-8")))
    used = set()
    for page in [ROOT / "README.md", *ROOT.glob("docs/learn/*.md"), *ROOT.glob("docs/guides/*.md")]:
        text = page.read_text(encoding="utf-8").replace("\\\n", "")
        used.update(re.findall(r"(?:`|› )(/[a-z-]+)[` \n]", text))
        for command in re.findall(r"\bweebill [^`|\n]*", text):
            used.update(re.findall(r"(?<= )--[A-Za-z][\w-]*", command))
    assert {"--until", "/undo"} <= used
    # Claude Code's command, that of the guide's own plugin, and one that only the terminal has.
    assert used - known == {"/export", "/largest", "/exit"}
