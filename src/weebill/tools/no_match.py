"""Telling the model why its text was not found in a file, and what comes nearest."""

import difflib
import re
from collections import Counter, defaultdict
from itertools import accumulate

from weebill.formats import notebook
from weebill.formats.printable import visible
from weebill.formats.text_file import TextFile
from weebill.workspace.sessions import HIDDEN_KEY


def explain(what: str, name: str, document: TextFile, old: str, new: str, room: int) -> str:
    text = document.plain
    message = f"{what} was not found in {name}."
    if document.encoding != "utf-8":
        message += f" The file is not UTF-8 and was read as {document.encoding}, which may be a wrong guess."
    if all(re.match(r" *\d+[|\t→]", line) for line in old.strip("\n").split("\n")):
        message += " Leave out the line numbers."
        old = re.sub(r"(?m)^ *\d+[|\t→]", "", old)
    elif isinstance(document, notebook.Notebook) and re.search(r"(?m)^ *> ", old):
        message += " Leave out the outputs, which are no part of a cell's text."
    elif HIDDEN_KEY in old:
        message += f" {HIDDEN_KEY} stands for a key that you are not shown. Match the text around it."
    elif len(new.strip()) > 10 and new in text:
        replacement = "new_string" if what == "old_string" else "Its new text"
        message += f" {replacement} is there, so this edit may be done already."
    if near := _nearest(text, old, room):
        legend = " (→ is a tab, · a trailing space)" if "→" in near or "·" in near else ""
        return f"{message} The nearest lines{legend}:\n{visible(near)}"
    return f"{message} Nothing is close; Read the file."


def _nearest(text: str, old: str, room: int) -> str:
    """The lines most like `old`, numbered, with tabs and trailing spaces made visible."""
    lines, wanted = text.removesuffix("\n").split("\n"), old.strip("\n").split("\n")[:200]
    offsets = defaultdict(list)
    for offset, line in enumerate(wanted):
        offsets[line.strip()].append(offset)
    votes = Counter[int]()
    for number, line in enumerate(lines):
        key = line.strip()
        for offset in offsets.get(key, ())[:3]:
            votes[number - offset] += len(key)
    offset, longest = max(enumerate(line.strip()[:200] for line in wanted), key=lambda pair: len(pair[1]))
    if not votes or max(votes.values()) < len(longest) / 2:
        words = set(re.findall(r"\w+", longest))
        shared = Counter(
            {n: sum(len(w) for w in words if w in line) for n, line in enumerate(lines[:100_000])}
        )
        for number, _ in shared.most_common(100):
            likeness = difflib.SequenceMatcher(None, longest, lines[number].strip()[:200]).ratio()
            if likeness > 0.5:
                votes[number - offset] += round(likeness * len(longest))
    if not any(votes.values()):
        return ""
    start = votes.most_common(1)[0][0]
    first = max(start - 1, 0)
    rows = []
    for number, line in enumerate(lines[first : start + min(len(wanted), 40) + 1], first + 1):
        body = line[:300].rstrip(" ")
        rows.append(f"{number}|{body}{'·' * (len(line[:300]) - len(body))}".replace("\t", "→"))
    return "\n".join(row for row, size in zip(rows, accumulate(map(len, rows)), strict=True) if size < room)
