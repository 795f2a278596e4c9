"""A session as a document, as a trajectory, or as a file that /load takes back."""

from collections.abc import Callable
from pathlib import Path

from weebill import __version__
from weebill.core.entries import MessageEntry, ReplacementEntry
from weebill.core.errors import ConfigError, WeebillError
from weebill.core.events import YES_NO, Question, is_yes
from weebill.core.messages import Image, ToolResult
from weebill.core.session import Session
from weebill.core.views import Diff
from weebill.formats.wording import backticks
from weebill.host import Host
from weebill.workspace.trajectory import as_atif


async def save(host: Host, file: Path) -> str:
    session = host.agent.session
    formats: dict[str, Callable[[], bytes]] = {
        ".md": lambda: as_markdown(session, outputs=True).encode(),
        ".jsonl": lambda: b"".join(session.log.read()),
        ".atif.json": lambda: as_atif(session, host.sessions, host.sessions.folder.parent, __version__),
    }
    export = next((formats[suffix] for suffix in formats if file.name.lower().endswith(suffix)), None)
    if export is None:
        raise ConfigError(
            "The name must end in .md (to read), .jsonl (to load again) or .atif.json (a trajectory)."
        )
    if not session.stored:
        raise WeebillError("There is nothing to save yet.")
    if file.exists():
        if not host.bus.attended:
            raise WeebillError(f"{file} exists. Choose another name.")
        answer = await host.agent.ask(Question("approval", f"Replace {file}?", YES_NO))
        if not is_yes(answer):
            return "Not saved."
    await host.context().files.write(file, export())
    return f"Saved to {file}."


def as_markdown(session: Session, outputs: bool) -> str:
    """The whole branch, also what compaction has since taken from the model's view."""
    parts = []
    speaker = ""
    for entry in session.history():
        if isinstance(entry, ReplacementEntry):
            parts.append(f"*The model's view of the above was rewritten here: {entry.reason}.*")
        if not isinstance(entry, MessageEntry):
            continue
        message = entry.message
        paragraphs = [message.text] if message.text else []
        paragraphs += ["*(an image)*" for block in message.content if isinstance(block, Image)]
        paragraphs += [_result(result, outputs) for result in message.results]
        name = "You" if message.role == "user" else "Weebill"
        if paragraphs and speaker != name:
            speaker = name
            parts.append(f"## {name}")
        parts += paragraphs
    return "\n\n".join(parts or ["Nothing has been said yet."]) + "\n"


def _result(result: ToolResult, outputs: bool) -> str:
    title = " ".join(result.title.split())
    ticks = backticks(title, 1)
    outcome = result.summary if result.status == "ok" else result.status.replace("_", " ")
    line = f"{ticks} {title} {ticks} {outcome}"
    if not outputs:
        return line.rstrip()
    language, body = ("diff", result.view.patch) if isinstance(result.view, Diff) else ("", result.text)
    fence = backticks(body)
    return f"{line.rstrip()}\n\n{fence}{language}\n{body.rstrip()}\n{fence}"
