"""The slash commands: from words and switches to a reply."""

from msgspec import to_builtins

from weebill.core.errors import Remedy
from weebill.core.views import Diff, Plain
from weebill.features.safety.undo import listing
from weebill.features.safety.undo import undo as undoing
from weebill.features.safety.undo.planner import DOUBTS
from weebill.features.safety.undo.recorder import Recorder
from weebill.features.safety.undo.reversal import SKIP_ADVICE, SWITCHES, Choices
from weebill.features.safety.undo.rewind import rewind
from weebill.host import Invocation, Reply

MAX_OFFERED = 15  # Files that one Overwrite names.


async def changes(recorder: Recorder, call: Invocation) -> Reply:
    words, switches = call.split("--turn", "--all", "--diff")
    if "--diff" in switches:
        return await diff(recorder, Invocation("", [word for word in call.words if word != "--diff"]))
    entries, views = await listing.changes(recorder, words, "--turn" in switches, "--all" in switches)
    return Reply(views, to_builtins(entries))


async def diff(recorder: Recorder, call: Invocation) -> Reply:
    words, switches = call.split("--turn", "--all")
    views = await listing.diff(recorder, words, "--turn" in switches, "--all" in switches)
    data = [{"path": view.path, "patch": view.patch} for view in views if isinstance(view, Diff)]
    return Reply(views or [Plain("No changes to show.")], data)


async def undo(recorder: Recorder, call: Invocation) -> Reply:
    words, switches = call.split("--turn", "--background", *SWITCHES)
    turn, background = "--turn" in switches, "--background" in switches
    return (await undoing.undo(recorder, words, Choices.of(switches), turn, background)).reply()


async def redo(recorder: Recorder, call: Invocation) -> Reply:
    words, switches = call.split(*SWITCHES)
    return (await undoing.redo(recorder, words, Choices.of(switches))).reply()


HANDLERS = {"changes": changes, "diff": diff, "undo": undo, "redo": redo, "rewind": rewind}


async def run(name: str, recorder: Recorder, call: Invocation) -> Reply:
    """A command that stops at a conflict offers itself again, with each of the switches that get past it."""
    reply = await HANDLERS[name](recorder, call)
    if not isinstance(report := reply.data, dict):
        return reply
    again = name, *(word for word in call.words if word not in SWITCHES)
    if SKIP_ADVICE in report.get("message", ""):
        reply.remedies = [Remedy("skip", (*again, "--skip"))]
    if report.get("conflicts") and not report.get("done"):
        reply.remedies = [Remedy("skip", (*again, "--skip")), Remedy("overwrite", (*again, "--force"))]
    elif name != "redo":
        left = report.get("not_restored", ())
        if doubted := [file["path"] for file in left if file["reason"] in DOUBTS.values()]:
            reply.remedies.append(Remedy("overwrite", ("undo", *doubted[:MAX_OFFERED], "--force")))
    return reply
