"""`weebill acp`: the agent in an editor, over the Agent Client Protocol on standard input and output."""

import argparse
import os
import stat
import sys
from contextlib import redirect_stdout

from weebill.app import Options
from weebill.core.errors import ConfigError


def parser() -> argparse.ArgumentParser:
    about = "Serve an editor over the Agent Client Protocol. Flags such as --model hold for every session."
    made = argparse.ArgumentParser("weebill acp", description=about)
    made.add_argument("--setup", action="store_true", help="choose a model in this terminal, and exit")
    return made


async def serve(options: Options, arguments: list[str]) -> int:
    parser().parse_args(arguments)
    if not all(stat.S_IFMT(os.fstat(fd).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for fd in (0, 1)):
        raise ConfigError("An editor starts this and talks to it through pipes. Add it there as an agent.")
    from acp import stdio_streams  # The SDK takes most of a second to import.

    from weebill.frontends.acp.agent import EditorAgent

    reader, writer = await stdio_streams()
    with redirect_stdout(sys.stderr):  # A plugin's `print` must not mix with the protocol.
        await EditorAgent(options).run(writer, reader)
    return 0
