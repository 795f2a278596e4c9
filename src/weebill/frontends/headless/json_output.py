"""The `json` and `stream-json` output formats, with the field names of Claude Code's."""

import sys
import time
from typing import Any

from weebill import __version__
from weebill.core import events
from weebill.core.messages import Message, Usage
from weebill.frontends.headless import claude_json
from weebill.frontends.headless.partial import PartialMessages
from weebill.host import Host
from weebill.rules import claude_modes

# The Claude Agent SDK warns unless it is told a version of Claude Code. This is the oldest that it supports.
PROTOCOL_VERSION = "2.0.0"
_SUBTYPES = {
    "done": "success",
    "max_turns": "error_max_turns",
    "max_cost": "error_max_budget_usd",
    "check_failed": "error_check_failed",
}


class JsonOutput:
    """Writes each prompt's result to stdout as one JSON line, and with `stream` each message before it."""

    def __init__(self, host: Host, stream: bool, partial: bool = False, structured: bool = False) -> None:
        self._host = host
        self._out = sys.stdout.buffer
        self._stream, self._structured = stream, structured
        self._partial = partial
        self.unknown_cost: float | None = None  # What stands for a cost whose price is unknown.
        self._began = time.monotonic()
        self._parent_calls: dict[str, str | None] = {}  # The call that made each agent.
        self._replies: dict[str, PartialMessages] = {}  # What each agent's model is writing.
        self._spent: dict[str, Usage] = {}  # By model, for this run alone.
        self._counted = dict(host.agent.session.spent)
        self._init_written = False
        host.bus.subscribe(self._on_event)

    def begin(self) -> None:
        """Start the output of a prompt."""
        if self._init_written:  # The first prompt's time includes the start.
            self._began = time.monotonic()
        if self._stream:
            self._write_init()

    def finish(self, result: events.Result) -> None:
        now = self._host.agent.session.spent
        added = {model: _usage_since(usage, self._counted.get(model)) for model, usage in now.items()}
        added = {model: usage for model, usage in added.items() if usage.prompt or usage.output}
        self._counted = dict(now)
        for model, usage in added.items():
            self._spent[model] = self._spent.get(model, Usage(cost=0.0)) + usage
        costs = {model: self._cost(usage) for model, usage in self._spent.items()}
        done = result.outcome == "done"
        self.write(
            "result",
            subtype=self._subtype(result),
            is_error=not done,
            **({"result": result.text} if done else {"errors": [_error(result)]}),
            **({"structured_output": result.output} if done and self._structured else {}),
            duration_ms=round((time.monotonic() - self._began) * 1000),
            duration_api_ms=round(result.model_seconds * 1000),
            num_turns=result.steps,
            stop_reason=claude_json.stop_reason(result.stop_reason),
            total_cost_usd=None if None in costs.values() else sum(filter(None, costs.values()), 0.0),
            unpriced_models=[model for model, usage in self._spent.items() if usage.cost is None],
            usage=claude_json.usage(sum(added.values(), Usage())),
            modelUsage={model: _model_usage(usage, costs[model]) for model, usage in self._spent.items()},
            permission_denials=[
                {"tool_name": call.name, "tool_use_id": call.id, "tool_input": call.arguments}
                for call in result.denials
            ],
            **({"check": result.check} if result.check else {}),
        )

    def write(self, kind: str, **fields: Any) -> None:
        if self._stream and not self._init_written:
            self._write_init()
        record = {"type": kind, **fields, "session_id": self._host.agent.session.id}
        record.setdefault("uuid", claude_json.new_uuid())
        try:
            claude_json.write_line(self._out, record)
        except BrokenPipeError:  # The reader has gone, so stop spending tokens.
            if not self._host.runner.interrupt():
                raise

    def _cost(self, usage: Usage) -> float | None:
        return self.unknown_cost if usage.cost is None else usage.cost

    def _subtype(self, result: events.Result) -> str:
        if self._structured and result.outcome == "error":
            from weebill.host.output import MISFIT

            if result.error.startswith(MISFIT):
                return "error_max_structured_output_retries"
        return _SUBTYPES.get(result.outcome, "error_during_execution")

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.SessionOpened):  # What it had cost before is not this run's.
            self._counted = dict(self._host.agent.session.spent)
        if not self._stream:
            return
        match event:
            case events.TurnStarted():
                self._parent_calls[event.agent] = event.call_id
            case events.RequestStarted():
                self._replies[event.agent] = PartialMessages(event.model)
            case events.TextDelta() | events.ThinkingDelta() if (
                event.agent in self._replies and self._partial
            ):
                self._write_partial(event.agent, self._replies[event.agent].delta(event))
            case events.MessageAdded(message=message) if message.role != "user":
                self._write_message(event.agent, message)
            case events.Retrying():
                if event.agent in self._replies:
                    self._replies[event.agent] = PartialMessages(self._replies[event.agent].model)
                self.write(
                    "system",
                    subtype="api_retry",
                    attempt=event.attempt,
                    max_retries=event.attempts,
                    retry_delay_ms=round(event.delay * 1000),
                    error_status=event.status,
                    error=event.reason,
                )
            case events.Compacted():
                metadata = {"trigger": event.trigger, "pre_tokens": event.tokens_before}
                self.write("system", subtype="compact_boundary", compact_metadata=metadata)

    def _write_message(self, agent: str, message: Message) -> None:
        role = "assistant" if message.role == "assistant" else "user"
        body: dict[str, Any] = {
            "role": role,
            "content": [claude_json.block_of(block) for block in message.content],
        }
        if role == "assistant":
            model = message.origin.partition(":")[2]
            reply = self._replies.pop(agent, None) or PartialMessages(model)
            body |= {"id": reply.id, "type": "message", "model": model}
            body["stop_reason"] = claude_json.stop_reason(message.stop_reason)
            body["usage"] = claude_json.usage(message.usage or Usage())
            if self._partial:
                self._write_partial(agent, reply.end(message))
        self.write(role, message=body, parent_tool_use_id=self._parent_calls.get(agent))

    def _write_partial(self, agent: str, stream_events: list[dict[str, Any]]) -> None:
        for event in stream_events:
            self.write("stream_event", event=event, parent_tool_use_id=self._parent_calls.get(agent))

    def _write_init(self) -> None:
        host = self._host
        self._init_written = True
        sources = [
            where for key, where in host.settings.sources.items() if key.endswith(("api_key", "auth_token"))
        ]
        self.write(
            "system",
            subtype="init",
            cwd=host.agent.policy.roots[0],
            model=host.agent.provider.model,
            tools=[tool.name for tool in host.agent.offered()],
            mcp_servers=host.status.mcp_servers(),
            permissionMode=claude_modes.name_of(host.agent.policy),
            slash_commands=sorted(host.commands),
            skills=host.status.skills(),
            agents=host.status.agent_types(),
            plugins=[
                {"name": plugin.origin.plugin, "path": str(plugin.origin.path)}
                for plugin in host.settings.setups.plugins
            ],
            apiKeySource=sources[0] if sources else "none",
            weebill_version=__version__,
            claude_code_version=PROTOCOL_VERSION,
        )


def _error(result: events.Result) -> str:
    return result.error or result.text or ("Interrupted." if result.outcome == "interrupted" else "")


def _usage_since(now: Usage, then: Usage | None) -> Usage:
    if then is None:
        return now
    cost = None if then.cost is None else -then.cost
    return now + Usage(-then.input, -then.output, -then.cache_read, -then.cache_write, cost)


def _model_usage(usage: Usage, cost: float | None) -> dict[str, Any]:
    return {
        "inputTokens": usage.input,
        "outputTokens": usage.output,
        "cacheReadInputTokens": usage.cache_read,
        "cacheCreationInputTokens": usage.cache_write,
        "costUSD": cost,
    }
