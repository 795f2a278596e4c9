"""The profile that the macOS back end writes, and its check at the start. Seatbelt itself is not run."""

import re
from pathlib import Path

import pytest

from weebill.features.safety.sandbox.backend import Confinement, SandboxUnavailable
from weebill.features.safety.sandbox.seatbelt import Seatbelt, profile
from weebill.features.safety.sandbox.temp import SharedTemp

TEMP = SharedTemp(Path("/private/tmp"), frozenset({"theirs"}))
WORK = Path('/Users/me/a "b" \\c')


def decision(text, operation, path):
    """By the last rule that names the operation and a path that matches."""
    decided = "allow" if operation == "file-read*" else "deny"
    for verdict, operations, filters in re.findall(r"(?m)^\((allow|deny) ([^(\n]+) (\(.*\))\)$", text):
        for kind, quoted in re.findall(r'\((subpath|literal) "((?:[^"\\]|\\.)*)"\)', filters):
            named = Path(re.sub(r"\\(.)", r"\1", quoted))
            applies = any(operation.startswith(name.rstrip("*")) for name in operations.split())
            if applies and (Path(path) == named or (kind == "subpath" and named in Path(path).parents)):
                decided = verdict
    return decided


def test_the_profile_has_the_same_rules():
    hidden = [Path("/Users/me/.ssh"), WORK / "app/.env"]
    text = profile(Confinement([WORK], [WORK / ".git/hooks"], hidden, ports=[3128]), Path("/own"), TEMP)
    assert text.startswith("(version 1)\n(deny default)\n")
    writable = [WORK / "a", WORK / ".git/index", "/own/a", "/private/tmp/new"]
    closed = ["/Users/me/a", WORK / ".git/hooks/pre-commit", WORK / "app/.env", "/private/tmp/theirs/a"]
    assert [
        path for path in writable + closed if decision(text, "file-write-data", path) == "allow"
    ] == writable
    assert [decision(text, "file-read*", path) for path in ("/Users/me/.ssh/id", "/etc")] == ["deny", "allow"]
    assert decision(text, "file-write-unlink", WORK / "app") == "deny"
    assert re.findall(r'remote ip "(.*?)"', text) == ["localhost:3128"]


def test_a_read_only_command_gets_no_rule_without_a_filter():
    text = profile(Confinement(isolated=True), Path("/own"), TEMP)
    assert " ip " not in text and not re.search(r"\((allow (file-write|network)|deny file)[^(]*\)", text)
    assert decision(text, "file-write-data", "/private/tmp/new") == "deny"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('shift 3; exec "$@"', "could write outside, read a hidden file, connect to a closed port"),
        ("echo 'unbound variable' >&2; exit 65", "unbound variable"),
        ("true", "could not write its own folder"),
    ],
)
async def test_it_is_not_used_unless_it_proves_that_it_confines(
    make_host, stub_bwrap, tmp_path, script, said
):
    stub_bwrap(script, name="sandbox-exec")
    backend = Seatbelt((await make_host()).host.settings, str(tmp_path / "stubs/sandbox-exec"))
    with pytest.raises(SandboxUnavailable, match=said):
        await backend.start()
    await backend.close()
