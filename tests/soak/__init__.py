"""A seeded soak: the real program on messy projects, under a mix of faults, on all four API formats.

    python -m tests.soak [--faults N] [--seed N] [--results FILE]

Each round takes a new project and one area of the product, and strikes turn after turn. It checks that
nothing is lost, that no session is stuck and that nothing is left behind. A fault counts only once it is seen
to have struck. The seed fixes the choices, but not the instant at which a fault lands.

It needs Linux and bubblewrap. It runs in namespaces of its own: on a small disk that can really fill, with
loopback as its only network, and where every process is one of ours.
"""

import os

PATIENCE = float(os.environ.get("SOAK_PATIENCE", 120))  # Seconds until something counts as stuck.


class Broken(Exception):
    """A check has failed."""
