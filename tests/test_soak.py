import subprocess
import sys
from pathlib import Path

from tests.harness import needs
from tests.soak.machine import PROGRAMS
from tests.soak.work import AREAS

pytestmark = [needs(program) for program in PROGRAMS]


def test_a_short_soak_strikes_in_every_area():
    argv = [sys.executable, "-m", "tests.soak", "--faults=1", "--turns=1"]
    done = subprocess.run(argv, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    _, by_kind, by_area = done.stdout.splitlines()
    kinds = ["kill", "interrupt", "cut stream", "expired token", "refused host", "download cut", "stop"]
    assert [kind for kind in kinds if f" {kind}" not in by_kind] == []
    assert [area for area in [*AREAS, "web"] if f" {area}" not in by_area] == []
