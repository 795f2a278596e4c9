"""The `weebill` command."""

import gc
import sys

from weebill.cli import importing


def main(argv: list[str] | None = None) -> int:
    try:
        importing.prepare()
        from weebill.cli.run import run

        return run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return 130
    finally:
        gc.enable()
