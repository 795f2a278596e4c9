"""Fuzzing of the parsers that Weebill has written itself: `python -m tests.fuzz --help`."""
