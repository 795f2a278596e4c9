"""`weebill -p`: the answer on stdout, everything else on stderr, and no questions."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from weebill.core.errors import WeebillError
from weebill.core.events import Result
from weebill.core.messages import Block
from weebill.core.session import encode
from weebill.formats.printable import printable
from weebill.frontends import stderr
from weebill.host import Host

if TYPE_CHECKING:
    from weebill.frontends.headless.json_output import JsonOutput
    from weebill.host.output import OutputFormat


class OutputOptions(Struct):
    """What the flags say of the output."""

    format: str = "text"
    verbose: bool = False
    partial: bool = False
    schema: OutputFormat | None = None

    def json_output(self, host: Host) -> JsonOutput:
        from weebill.frontends.headless.json_output import JsonOutput

        return JsonOutput(host, self.format == "stream-json", self.partial, self.schema is not None)


async def answer(host: Host, options: OutputOptions, text: str, attachments: Sequence[Block] = ()) -> Result:
    """Run one prompt or command to its end."""
    if not options.schema:
        return await host.runner.submit_and_wait(text, attachments)
    from weebill.host.output import MISFIT

    try:
        result = await options.schema.run(host, text, attachments)
    except WeebillError as error:
        host.notice(str(error), "error")
        return Result("error", error=str(error), exit_code=error.exit_code)
    if result.error.startswith(MISFIT):
        host.notice(result.error, "error")
    result.text = encode(result.output).decode() if result.outcome == "done" else ""
    return result


async def run(host: Host, prompt: str, options: OutputOptions) -> int:
    host.bus.subscribe(lambda event: stderr.report_event(event, tools=options.verbose))
    json_output = None if options.format == "text" else options.json_output(host)
    try:
        await host.runner.start(prompt)
        if json_output:
            json_output.begin()
        result = await answer(host, options, prompt)
    except asyncio.CancelledError:
        if json_output:
            json_output.finish(Result("interrupted", error="Interrupted."))
        raise
    if result.denials and not host.agent.policy.auto_approve:
        stderr.print_line(
            "weebill: calls that only need approval can be let through with --allow RULE or --auto-approve."
        )
    if json_output:
        json_output.finish(result)
    elif result.text:
        # A program at the other end of a pipe gets the text as it is; a terminal would obey it.
        text = printable(result.text) if sys.stdout.isatty() else result.text
        print(text, end="" if text.endswith("\n") else "\n", flush=True)
    return result.exit_code
