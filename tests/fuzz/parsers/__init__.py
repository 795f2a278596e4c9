"""Importing these registers their targets."""

from tests.fuzz.parsers import files, model, network, permissions, terminal
from tests.fuzz.target import TARGETS

__all__ = ["TARGETS", "files", "model", "network", "permissions", "terminal"]
