"""The agents that are running: starting, steering and stopping them, and delivering their reports."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

from weebill.core import events
from weebill.core.effects import Effect
from weebill.core.errors import ToolError, explain
from weebill.core.messages import Text, ToolResult, user
from weebill.core.session import Session
from weebill.core.tool import FileChange
from weebill.core.verdict import Verdict
from weebill.features.work.agents.agent_types import AgentType, missing_tools
from weebill.features.work.agents.record import WorkerRecord, records
from weebill.features.work.agents.session_state import RECORD_PREFIX
from weebill.features.work.agents.status import WorkerStatus
from weebill.features.work.agents.worker import Worker, finish_worktree, worktree_of
from weebill.formats.printable import one_line
from weebill.formats.wording import count
from weebill.host import Host
from weebill.rules.tool_limits import enforce_limits
from weebill.system.storage import uninterrupted
from weebill.workspace.context import Context
from weebill.workspace.worktree import guard

MAX_RUNNING = 32


class WorkerPool:
    """The sub-agents of one host. Their records are in the main session, and outlast the pool."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.running: dict[str, Worker] = {}
        self._git_lock = asyncio.Lock()
        WorkerStatus(host, self.running)
        host.bus.subscribe(self._on_event)
        enforce_limits(host.hooks, self._limits)
        host.hooks.effect_gate.add(self._keep_in_worktree)
        host.workspace.around_file_change.add(self._note_written)

    @property
    def session(self) -> Session:
        return self.host.agent.session

    def find(self, name: str) -> WorkerRecord:
        known = records(self.session) | {key: worker.record for key, worker in self.running.items()}
        for record in known.values():
            if name.strip().lower() in (record.id.lower(), record.id.rpartition("-")[2]):
                return record
        listed = f"The ids are: {', '.join(list(known)[-50:])}." if known else "None has been started."
        raise ToolError(f"There is no agent {name} in this session. {listed}")

    async def start(
        self,
        ctx: Context,
        agent_type: AgentType,
        description: str,
        prompt: str,
        background: bool,
        worktree: bool,
    ) -> ToolResult:
        if missing_tools(agent_type, ctx.agent.tools):
            await self.host.status.wait_for_mcp()
            if problem := missing_tools(agent_type, ctx.agent.tools):
                raise ToolError(f"The agent {agent_type.name} cannot run. {problem}")
        taken = {key.rpartition("-")[2] for key in (*self.running, *self.session.state)}
        number = next(n for n in itertools.count(1) if str(n) not in taken)
        session = self.host.sessions.create(self.session)
        description = one_line(description, 200)[:60]
        record = WorkerRecord(
            f"{agent_type.name.replace(':', '-')}-{number}",
            agent_type.name,
            description,
            self.session.id,
            session.id,
        )
        # A child has no later turn to hear a report in, and shares whatever worktree it is in.
        record.background = background and not ctx.agent.parent
        record.worktree = worktree and not (
            ctx.agent.parent or agent_type.read_only or ctx.agent.policy.read_only
        )
        return await self._run(ctx, agent_type, record, session, prompt)

    async def send(
        self, ctx: Context, to: str, message: str, find_type: Callable[[str], AgentType]
    ) -> ToolResult:
        _require_main_agent(ctx)
        record = self.find(to)
        while worker := self.running.get(record.id):
            if not worker.ending:
                worker.agent.inbox.append(user(message))
                return ToolResult(f"{record.id} reads it at its next step.", summary="sent")
            await asyncio.wait([worker.task])
        agent_type, file = find_type(record.agent_type), record.file(self.host.paths)
        if file is None:
            raise ToolError(f"{record.id} left no transcript. Start a new agent.")
        # In a fork the transcript is copied, so that the two sessions go their own ways.
        store = self.host.sessions
        session = store.open(file) if self._owns(record) else store.fork(store.peek(file), self.session)
        record.kept = record.kept and self._owns(record)
        record.session, record.transcript = self.session.id, session.id
        record.status, record.background = "running", True
        return await self._run(ctx, agent_type, record, session, message)

    async def _run(
        self, ctx: Context, agent_type: AgentType, record: WorkerRecord, session: Session, prompt: str
    ) -> ToolResult:
        try:
            if len(self.running) >= MAX_RUNNING:
                raise ToolError(f"At most {MAX_RUNNING} agents run at once. Wait for one to end.")
            worker = Worker(self.host, ctx, agent_type, record, session, self._git_lock)
            record.save(self.session)
        except BaseException:
            session.log.close()
            raise
        self.running[record.id] = worker
        worker.must_announce = record.background
        worker.task = self.host.background(self._work(worker, prompt), wait=True)
        self.host.ui.refresh("agents")
        if record.background:
            text = f"Started {record.id}. Its report will arrive as a <task-notification>; do not poll."
            return ToolResult(text, summary=f"{record.id} in the background")
        try:
            await asyncio.wait([worker.task])
        except asyncio.CancelledError:
            await self.stop([worker], "It was interrupted.")
            ctx.tail = record.report
            raise
        return _result(worker)

    async def _work(self, worker: Worker, prompt: str) -> None:
        record = worker.record
        try:
            await worker.run(prompt)
        finally:
            del self.running[record.id]
            self.host.ui.refresh("agents")
        record.save(self.session, with_report=worker.must_announce)
        if record.background or worker.remarks:
            text = " ".join([f"{record.name} {record.status}.", *worker.remarks])
            worktree_stays = worker.worktree and worker.worktree.folder.exists()
            needs_attention = record.kept or worktree_stays or record.status == "failed"
            self.host.notice(text, "warning" if needs_attention else "info")
        if worker.must_announce and not (worker.stopped_because or worker.task.cancelling()):
            self.host.wake(record.notification())
        elif worker.must_announce:  # Being stopped is no reason to spend a turn.
            self.host.agent.inbox.append(record.notification())

    async def stop(self, workers: list[Worker], because: str) -> None:
        for worker in workers:
            worker.stop(because)
        if workers:
            await uninterrupted(asyncio.wait([worker.task for worker in workers]))

    async def stop_all(self, because: str) -> None:
        await self.stop(list(self.running.values()), because)

    async def stop_for_model(self, ctx: Context, name: str) -> ToolResult:
        """The TaskStop tool. Its result is the report, so no notification follows."""
        _require_main_agent(ctx)
        record = self.find(name)
        if not (worker := self.running.get(record.id)):
            return ToolResult(f"{record.id} is not running: it {record.status}.", summary="not running")
        worker.must_announce = False
        await self.stop([worker], "You stopped it.")
        return ToolResult(f"{record.id} {record.status}. {record.report}", summary=record.status)

    async def recover(self) -> None:
        """On opening a session: close the agents that a kill cut off, and deliver the missed reports."""
        for record in records(self.session).values():
            if record.status == "running":
                record.status, record.report = "stopped", "It was still running when this session was left."
                if record.worktree and self._owns(record):
                    record.report = f"{record.report} {await self._save_worktree(record)}".rstrip()
                self.host.notice(f"{record.name}: {record.report}", "warning")
                record.save(self.session, with_report=True)
            if record.report:
                self.host.agent.inbox.append(record.notification())

    async def _save_worktree(self, record: WorkerRecord) -> str:
        worktree = worktree_of(self.host, record)
        try:
            await worktree.locate()
            await worktree.clear_remains()
            if worktree.folder.exists():
                await worktree.reopen(record.base)
        except (ToolError, OSError) as error:
            if worktree.folder.exists():
                return f"{explain(error)} Its files are in {worktree.folder}."
        if not worktree.folder.exists():
            gone = f"Its worktree is gone. If it was not merged, it is on the branch {record.branch}."
            return gone if record.base else ""
        return await uninterrupted(finish_worktree(worktree, record))

    def _owns(self, record: WorkerRecord) -> bool:
        return record.session == self.session.id

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.MessageAdded) and event.agent == events.MAIN:
            for block in event.message.content:
                if isinstance(block, Text) and block.topic.startswith(RECORD_PREFIX):
                    self.find(block.topic.removeprefix(RECORD_PREFIX)).save(self.session)

    def _workers_of(self, ctx: Context) -> list[Worker]:
        """The worker that makes this call, and those that started it."""
        lineage = ctx.agent.lineage
        return [worker for worker in self.running.values() if worker.agent in lineage]

    def _limits(self, ctx: Context) -> list[tuple[str, list[str]]]:
        return [
            (f"the agent type {worker.agent_type.name}", worker.agent_type.allowed_tools)
            for worker in self._workers_of(ctx)
        ]

    async def _keep_in_worktree(self, ctx: Context, effect: Effect) -> Verdict | None:
        for worktree in filter(None, (worker.worktree for worker in self._workers_of(ctx))):
            if verdict := guard.judge(ctx, effect, worktree.ctx.root, worktree.folder):
                return verdict
        return None

    async def _note_written(
        self, ctx: Context, make: Callable[[FileChange], Awaitable[None]], change: FileChange
    ) -> None:
        for worker in self._workers_of(ctx):
            if worker.worktree and change.path.is_relative_to(worker.worktree.folder):
                worker.worktree.note_written([change.path])
        await make(change)


def _require_main_agent(ctx: Context) -> None:
    if ctx.agent.parent:
        raise ToolError("Only the main agent can reach other agents. Put it in your report.")


def _result(worker: Worker) -> ToolResult:
    record = worker.record
    if record.status == "completed":
        return ToolResult(record.report, summary=f"{record.id}, {count(worker.calls, 'call')}")
    return ToolResult(f"{record.id} {record.status}. {record.report}", "error", summary=record.status)
