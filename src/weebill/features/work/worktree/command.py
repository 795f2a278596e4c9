"""/worktree: the review, and what the user can choose after it."""

from weebill.core.errors import ConfigError, WeebillError
from weebill.core.events import YES_NO, Option, Question, is_yes
from weebill.core.messages import user
from weebill.core.views import Plain, View
from weebill.features.work.worktree.isolation import Isolation
from weebill.formats.wording import count
from weebill.host import Host, Invocation, Reply
from weebill.host.worktree import Review
from weebill.system.storage import uninterrupted
from weebill.workspace.worktree.worktree import listed

_CHOICES = {
    "merge": "Merge into the workspace",
    "resolve": "Have the agent resolve the conflicts",
    "keep": "Keep as a branch",
    "discard": "Discard",
}
_AFRESH = "The next prompt starts from the workspace as it is then."


async def run(host: Host, isolation: Isolation, invocation: Invocation) -> Reply | str:
    words, switches = invocation.split("--yes")
    action = " ".join(words).lower()
    if action not in ("", "diff", *_CHOICES):
        raise ConfigError(f"/worktree takes one of: diff, {', '.join(_CHOICES)}.")
    await isolation.follow_undo()
    if isolation.state == "undone":
        await isolation.enter()
    if isolation.state != "open":
        others = f" This folder has: {', '.join(names)}." if (names := isolation.existing()) else ""
        text = f"This session has no worktree now. `weebill --worktree NAME` works in one.{others}"
        return Reply([Plain(text)], failed=bool(action))
    if action in ("", "diff"):
        review = await isolation.review()
        if action or not host.bus.attended or not (review.changes or review.left_out):
            return Reply(_views(review))
        if not (action := await _choose(host, isolation.name, review)):
            return "The worktree stays as it is."
    if action == "discard" and not switches and not await _confirm_discard(host, isolation):
        return "The worktree stays as it is."
    return await uninterrupted(_resolve(isolation) if action == "resolve" else _end(host, isolation, action))


def _views(review: Review) -> list[View]:
    views = list(review.changes) or [Plain("No file has changed in the worktree.")]
    if review.conflicts:
        views.append(Plain(f"In conflict with the workspace: {listed(review.conflicts)}.", "warn"))
    if review.left_out:
        views.append(Plain(f"Not part of a merge or a branch: {listed(review.left_out)}.", "warn"))
    return [*views, Plain(f"In {review.folder}", "dim")]


async def _choose(host: Host, name: str, review: Review) -> str:
    offered = [key for key in _CHOICES if key != ("merge" if review.conflicts else "resolve")]
    options = [Option(key, _CHOICES[key]) for key in offered]
    question = Question("choice", f"What becomes of the worktree {name}?", options, _views(review))
    answer = await host.agent.ask(question)
    return answer.key if answer else ""


async def _confirm_discard(host: Host, isolation: Isolation) -> bool:
    if not host.bus.attended:
        raise ConfigError("Nobody is here to confirm it. Use /worktree discard --yes.")
    review = await isolation.review()
    files = count(len(review.changes), "file")
    reason = f"Its changes to {files} are not merged, and would be dropped." if review.changes else ""
    if review.left_out:
        reason = f"{reason} These would be gone for good: {listed(review.left_out)}.".lstrip()
    title = f"Discard the work in the worktree {isolation.name}?"
    answer = await host.agent.ask(Question("approval", title, YES_NO, reason=reason))
    return is_yes(answer)


async def _resolve(isolation: Isolation) -> Reply | str:
    marked = (await isolation.review()).conflicts  # Some may be left from an earlier try.
    async with isolation.from_workspace() as worktree:
        worktree.remark = ""
        await worktree.enter(from_branch=False)
    if not (conflicts := sorted({*marked, *worktree.conflicts})):
        return "The worktree now has the workspace's changes too, with no conflict."
    return Reply(
        prompt=user(
            "The project changed while you worked, and those changes are now in your files. "
            f"Resolve the conflicts in {listed(conflicts)}: keep what both sides meant, "
            f"and leave no conflict markers.{worktree.remark}"
        )
    )


async def _end(host: Host, isolation: Isolation, action: str) -> str:
    agent, name, merged = host.agent, isolation.name, ""
    title = agent.session.header.title or name
    agent.turn = agent.turn or agent.session.head  # So that /undo takes the merge for this session's work.
    async with isolation.from_workspace() as worktree:
        if action == "keep":
            report = await worktree.keep(title, f"weebill/{name}")
        elif action == "discard":
            report = await worktree.discard(title)
        else:
            try:
                merged, report = await worktree.merge(isolation.merge_title)
            except WeebillError as error:
                if "conflict" not in str(error):
                    raise
                raise WeebillError(f"{error} /worktree resolve has the agent resolve it.") from None
        isolation.leave(merged)
    agent.tell("worktree ended", f"The user chose to {action} your worktree. {report}")
    return f"{report} /undo takes the merge back." if merged else f"{report} {_AFRESH}"
