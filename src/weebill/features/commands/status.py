"""/status: the session at a glance."""

from weebill import providers
from weebill.core.views import Table
from weebill.host import Host, Invocation, Reply
from weebill.host.status import session_cost


def setup(host: Host) -> None:
    @host.command("status", "Show the model, mode, folder, sandbox and cost", anytime=True)
    async def status(invocation: Invocation) -> Reply:
        await providers.learn_limits(host.agent.provider, host.agent.emit)
        facts = _facts(host)
        rows = [[name.capitalize(), value] for name, value in facts.items() if value]
        reply = Reply([Table(["", ""], rows)], {"session": facts})
        for hook in host.hooks.status:
            if more := await hook():
                reply.views += more.views
                reply.data |= more.data or {}
        return reply


def _facts(host: Host) -> dict[str, str]:
    agent = host.agent
    policy, cost = agent.granted, session_cost(agent.session)
    servers = host.status.mcp_servers()
    return {
        "session": f"{agent.session.id} {agent.session.header.title}".strip(),
        "model": agent.provider.model or "not known until the server answers",
        "provider": agent.provider.name,
        "effort": host.status.effort(),
        "mode": policy.mode + (", auto-approve" if policy.auto_approve else ""),
        "folder": ", ".join(policy.roots),
        "sandbox": host.status.sandbox(),
        "context": _context(host),
        "cost": f"${cost.dollars:,.4f}" + ("" if cost.complete else ", plus a model with no known price"),
        "servers": ", ".join(f"{server.name} ({server.status})" for server in servers),
    }


def _context(host: Host) -> str:
    context, limits = host.status.context(), host.agent.provider.limits
    if not context or not limits.window:  # With no model, or before an embedded one is loaded.
        return ""
    text = f"{context.used:,} of {context.limit:,} tokens before compaction"
    return text if limits.window_known else f"{text} (a guess: the model's window is not known)"
