"""The status around the conversation: model, mode, cost, context, and what features put on screen."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

from weebill.core.views import Line
from weebill.host import Host
from weebill.host.status import session_cost
from weebill.providers.no_provider import NoProvider

T = TypeVar("T")
# The page draws these from their data, not from their lines.
_WIDGETS = ("todos", "agents", "companion", "worktree")


def summary(host: Host) -> dict[str, Any]:
    agent, session = host.agent, host.agent.session
    cost = session_cost(session)
    return {
        "workspace": str(host.paths.workspace),
        "session": session.id,
        "title": session.header.title,
        "worktree": {"name": own.name, "state": own.state} if (own := host.worktree) and own.name else None,
        "model": ""
        if isinstance(agent.provider, NoProvider)
        else agent.provider.model or agent.provider.name,
        "mode": agent.granted.mode,
        "auto_approve": agent.granted.auto_approve,
        "busy": host.runner.busy,
        "running": agent.running,
        "cost": cost.dollars,
        "unpriced": not cost.complete,
        "context": _try_draw(host.status.context),
        "segments": [
            line
            for name, draw in host.ui.segments.items()
            if name not in _WIDGETS and (line := _try_draw(draw))
        ],
    }


def panels(host: Host, columns: int) -> dict[str, list[Line]]:
    drawn = {
        name: _try_draw(panel, columns) for name, panel in host.ui.panels.items() if name not in _WIDGETS
    }
    return {name: lines for name, lines in drawn.items() if lines}


def widgets(host: Host) -> dict[str, Any]:
    return {
        "todos": _try_draw(host.status.todos) or [],
        "workers": _try_draw(host.status.workers) or [],
        "companion": _try_draw(host.status.companion),
    }


def _try_draw(draw: Callable[..., T], *arguments: object) -> T | None:
    try:
        return draw(*arguments)
    except Exception:  # A plugin's broken panel must not take the page with it.
        logging.getLogger("weebill").debug("Could not draw %r", draw, exc_info=True)
        return None
