"""Checks on the stored sessions, read here without the product's code."""

import json
import re
from contextlib import suppress

from tests.soak import Broken
from tests.soak.model import marks


def entries(file):
    for line in file.read_bytes().split(b"\n"):
        with suppress(ValueError):  # A full disk leaves half a line.
            yield json.loads(line)


def blocks(entry, kind):
    return [block for block in entry.get("message", {}).get("content", ()) if block["type"] == kind]


def results(files, after=""):
    """Of every call, or of those that follow this prompt."""
    for file in files:
        wanted = not after
        for entry in entries(file):
            wanted = wanted or any(after in block["text"] for block in blocks(entry, "text"))
            yield from blocks(entry, "tool_result") if wanted else ()


def check_recorded(files, recorded):
    stored = marks(
        json.dumps([entry for file in files for entry in entries(file)], indent=0).replace("\\n", " ")
    )
    if lost := recorded - stored:
        raise Broken(f"recorded messages are lost: {lost}")
    if wrong := [result for result in results(files) if re.search(r"wrong-\d+-", result["text"])]:
        raise Broken(f"a command saw the product do wrong: {wrong[0]}")


def check_calm(files, prompt):
    """With no fault, every call works."""
    found = list(results(files, prompt))
    failed = [one for one in found if one.get("status", "ok") != "ok" or "failed-0-" in one["text"]]
    if failed or not found:
        raise Broken(f"the session does not work after its faults: {failed[:1] or 'no call ran'}")


def check_shell_state(file):
    """A command gets the state of the last one that ended, or of one that was cut short since."""
    possible = {"0"}
    for entry in entries(file):
        if "from before the resume are gone" in json.dumps(entry):  # After a full disk.
            possible.add("0")
        for block in blocks(entry, "tool_call"):
            possible.update(re.findall(r"export STEP=(\d+)", str(block["arguments"])))
        for result in blocks(entry, "tool_result"):
            if found := re.search(r"state-(\d+)-(\d+)-to-(\d+)-", result["text"]):
                variable, function, new = found.groups()
                if variable != function or variable not in possible:
                    raise Broken(f"the shell's state is lost: {found[0]}, after {sorted(possible)}")
                if result.get("status", "ok") == "ok" and "ran-" in result["text"]:
                    possible = {new}


def written(files):
    """The numbers of the files that Write and patches have reported as made."""
    made = (one for one in results(files) if one["name"] in ("Write", "apply_patch") and "status" not in one)
    return {name for result in made for name in re.findall(r"made/(\w+)\.txt", result["text"])}
