"""The one way in which undo, redo and rewind change files: plan, preview, ask, restore, report."""

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from weebill.core.errors import ConfigError
from weebill.core.events import FilesRestored, Option, Question
from weebill.core.messages import Message, note
from weebill.core.views import Plain, View
from weebill.features.safety.undo import names, planner, show
from weebill.features.safety.undo.history import History
from weebill.features.safety.undo.plan import Plan
from weebill.features.safety.undo.recorder import Recorder
from weebill.features.safety.undo.restore import Reversal, restore
from weebill.features.safety.undo.states import Change
from weebill.formats import wording
from weebill.formats.printable import visible
from weebill.host import Host, Reply
from weebill.host.journal import Obstacle, RestoredFile, UndoReport

SWITCHES = ("--yes", "--skip", "--force")
SKIP_ADVICE = "Adding --skip passes over it."
_CHOICES = "--skip leaves those files and does the rest; --force overwrites them, and keeps a copy."


class Choices(Struct):
    """How the user wants it done."""

    yes: bool = False
    skip: bool = False
    force: bool = False
    dry_run: bool = False

    @classmethod
    def of(cls, switches: set[str]) -> "Choices":
        if {"--skip", "--force"} <= switches:
            raise ConfigError("Give --skip or --force, not both.")
        return cls("--yes" in switches, "--skip" in switches, "--force" in switches)


class Outcome(Struct):
    """What happened, for programs and for people."""

    report: UndoReport
    views: list[View]

    def reply(self) -> Reply:
        views = [*self.views, Plain(self.report.message)] if self.report.message else self.views
        return Reply(
            views, to_builtins(self.report), failed=not self.report.done or bool(self.report.not_restored)
        )


async def reverse(
    recorder: Recorder,
    history: History,
    reversal: Reversal,
    choices: Choices,
    remarks: list[View],
    ask: bool = False,
) -> Outcome:
    """Take the changes back. With `ask`, a user who is there is asked even if no file would change."""
    host, journal = recorder.host, recorder.journal
    compared = {c.path for c in reversal.changes if history.steps[c.step].may_be_users(c.path)}

    def look() -> tuple[Plan, list[View], list[View]]:
        with journal.current():
            plan = planner.make(journal, history, reversal.changes, choices.force)
            files = [move for move in plan.outcome if not show.is_folder(move)]
            diffs = [] if choices.yes else show.differences(journal, files[: show.MAX_PREVIEWED])
            return plan, show.preview(journal, plan, compared), diffs

    plan, rows, diffs = await recorder.run(look)
    if compared:
        remarks = remarks + await recorder.run(show.uncovered, journal)
    remarks = remarks + [Plain(gap, "warn") for gap in recorder.gaps()]
    obstacles = show.obstacles(journal, plan, {})

    def outcome(views: list[View], message: str, done: bool, failed: dict[bytes, str]) -> Outcome:
        files = [
            RestoredFile(names.name(journal, move.path), show.verb(move), move.path in compared)
            for move in plan.outcome
            if move.path not in failed
        ]
        for folder, part in sorted(plan.repositories.items()):
            if folder not in failed:
                files.append(
                    RestoredFile(names.name(journal, folder), show.history_verb(part), folder in compared)
                )
        conflicts, not_restored = (
            [Obstacle(names.name(journal, path), why) for path, why in reasons.items()]
            for reasons in (plan.conflicts, plan.impossible | failed)
        )
        return Outcome(UndoReport(done, message, files, conflicts, not_restored), views)

    attended = host.bus.attended and not choices.dry_run
    if plan.conflicts and not choices.skip and (choices.yes or not attended or not plan.has_work):
        return outcome(obstacles, f"Nothing was changed. {_CHOICES}", False, {})
    title = reversal.question or f"{'Redo' if reversal.redoing else 'Undo'} {reversal.what}"
    preview = [*diffs, *rows, *obstacles, *remarks]
    if choices.dry_run or (plan.has_work and not choices.yes and not attended):
        return outcome(
            [Plain(f"{title}:", "bold"), *preview], "Nothing was changed. Add --yes to go ahead.", False, {}
        )
    if (plan.has_work or ask) and attended and not choices.yes:
        yes = Option("y", "Yes, and leave the files in conflict as they are" if plan.conflicts else "Yes")
        options = [yes, Option("n", "No")]
        if plan.conflicts and not choices.force:
            options.append(Option("o", "Overwrite them too, and keep a copy"))
        answer = await host.agent.ask(Question("approval", f"{title}?", options, preview))
        if answer and answer.key == "o":
            return await reverse(
                recorder, history, reversal, replace(choices, skip=False, force=True), [], ask
            )
        if not answer or answer.key != "y":
            return outcome([], "Nothing was changed.", False, {})
        rows, remarks = [], []
    session = host.agent.session.id
    failed = await recorder.run(
        restore, journal, history, reversal, plan, choices.force, choices.skip, session
    )
    message = _announce(recorder, reversal, plan, failed, choices)
    if any(reason in planner.DOUBTS.values() for reason in plan.impossible.values()):
        message += " To restore a file that something else changed, name it and add --force."
    return outcome([*rows, *show.obstacles(journal, plan, failed), *remarks], message, True, failed)


def _announce(
    recorder: Recorder, reversal: Reversal, plan: Plan, failed: dict[bytes, str], choices: Choices
) -> str:
    """Tell the model and the interfaces what changed, and return the user's message."""
    host, journal = recorder.host, recorder.journal
    moved = [move for move in plan.outcome if move.path not in failed]
    repositories = {
        folder: part for folder, part in sorted(plan.repositories.items()) if folder not in failed
    }
    if moved or repositories:
        files = [move for move in moved if not show.is_folder(move)] or moved
        labels = [
            f"{names.label(journal, folder)} ({visible(part.summary)})"
            for folder, part in repositories.items()
        ]
        listed = wording.listed(
            labels + [names.label(journal, move.path, show.is_folder(move)) for move in files]
        )
        verb = "Redid" if reversal.redoing else "Undid"
        tell(host, f"The user {verb.lower()} changes to: {listed}. Read before you edit.")
        host.bus.emit(FilesRestored())
        sentences = [f"{verb} {reversal.what}: {listed}."]
        sentences += [visible(remark) for part in repositories.values() for remark in part.remarks]
        if not reversal.redoing:
            sentences.append(f"{command(host, 'redo')} reverses this.")
        return " ".join(sentences)
    if not reversal.changes:
        return ""
    message = "The files are already as they were, so nothing was changed."
    if plan.conflicts or plan.impossible or failed or plan.occupied:
        message = "Nothing was restored."
    if plan.waiting and not choices.skip and not reversal.conversation:
        message += f" It can be tried again. {SKIP_ADVICE}"
    return message


def command(host: Host, words: str) -> str:
    """As the user would type it here."""
    return f"/{words}" if host.interface.slash_commands else f"`weebill {words}`"


def tell(host: Host, text: str) -> None:
    if host.agent.session.messages:
        host.agent.add(Message("user", [note("undo", text)]))


def left_out(recorder: Recorder, history: History, between: list[Change], began: float) -> list[View]:
    """What taking back all since `began` cannot include."""
    views: list[View] = []
    if between:
        listed = names.listed_paths(recorder.journal, (change.path for change in between))
        how = command(recorder.host, "undo --background")
        text = f"Left alone, as it changed between calls while a background command ran: {listed}. See {how}."
        views.append(Plain(text, "warn"))
    if history.forgotten >= began:
        text = f"Changes up to {names.when(history.forgotten)} were dropped from the journal, and stay."
        views.append(Plain(text, "warn"))
    return views
