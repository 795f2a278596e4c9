"""What each running agent is doing, for the interfaces."""

from weebill.core import events
from weebill.core.views import Line, Span
from weebill.features.work.agents.worker import Worker
from weebill.formats.printable import one_line
from weebill.host import Host
from weebill.host.status import WorkerInfo

PANEL_LINES = 6
_ASKING = "waiting for you"


class WorkerStatus:
    """Follows the workers' events, and shows each one's current step in a panel and in the status."""

    def __init__(self, host: Host, running: dict[str, Worker]) -> None:
        self._host, self._running = host, running
        host.bus.subscribe(self._on_event)
        host.ui.panels["agents"] = self._panel
        host.status.workers = self._workers

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.RequestStarted():
                step = "thinking"
            case events.ToolStarted(title=title):
                step = title
            case events.Retrying(reason=reason):
                step = f"retrying: {reason}"
            case events.Asked(question=question):
                step = f"{_ASKING}: {question.title}"
            case _:
                return
        for worker in self._running.values():
            if worker.agent.id == event.agent:
                worker.step = one_line(step, 300)
                if isinstance(event, events.ToolStarted):
                    worker.calls += 1
                self._host.ui.refresh("agents")

    def _workers(self) -> list[WorkerInfo]:
        infos = []
        for worker in self._running.values():
            record = worker.record
            infos.append(
                WorkerInfo(
                    record.id,
                    record.description,
                    record.agent_type,
                    record.status,
                    worker.step,
                    record.background,
                )
            )
        return infos

    def _panel(self, width: int) -> list[Line]:
        workers = sorted(self._running.values(), key=lambda worker: not worker.step.startswith(_ASKING))
        lines = [
            [
                Span(worker.record.id, "accent"),
                Span(f" {worker.record.description[: width // 3]}  "),
                Span(worker.step, "warn" if worker.step.startswith(_ASKING) else "dim"),
            ]
            for worker in workers[:PANEL_LINES]
        ]
        if more := len(workers) - len(lines):
            lines.append([Span(f"and {more} more; /agents shows all", "dim")])
        return lines
