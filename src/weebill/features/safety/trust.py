"""`weebill trust`: see, accept or take back what the workspace's own files ask for."""

from weebill.core.events import Option, Question, is_yes
from weebill.core.views import Plain, Table
from weebill.formats.printable import visible
from weebill.host import Host, Invocation, Reply, Subcommand

SUBCOMMANDS = [Subcommand("trust", "trust", "review and trust what this folder's files would run or grant")]


def setup(host: Host) -> None:
    @host.command(
        "trust", "Review what this workspace's files would run or grant", hint="[--yes|--list|--revoke]"
    )
    async def trust(invocation: Invocation) -> Reply:
        _, switches = invocation.split("--yes", "--list", "--revoke")
        restart_hint = (
            "" if host.interface.single_command else " Start Weebill again for this to take full effect."
        )
        if "--revoke" in switches:
            host.trust.revoke()
            return _report(host, "Nothing in this workspace is trusted now." + restart_hint)
        if not host.trust.claims:
            return _report(host, "This workspace's files ask for nothing that needs trust.")
        if "--list" in switches or not (host.trust.pending or host.trust.everything):
            return _report(host, "")
        if "--yes" not in switches:
            options = [Option("y", "Yes, trust it"), Option("n", "No")]
            reason = "Say yes only if you trust the authors of these files."
            answer = await host.agent.ask(
                Question("approval", "Trust this workspace?", options, [_table(host)], reason)
            )
            if not is_yes(answer):
                reply = _report(host, "Nothing changed. `weebill trust --yes` accepts all of this.")
                reply.failed = True
                return reply
        host.trust.accept(list(host.trust.claims), keep_others=False)
        return _report(host, "Trusted. You will be asked again if any of it changes." + restart_hint)


def _table(host: Host) -> Table:
    rows = [
        [visible(c.source), "yes" if ok else "no", visible(c.summary)] for c, ok in host.trust.claims.items()
    ]
    return Table(["file", "trusted", "asks for"], rows)


def _report(host: Host, text: str) -> Reply:
    data = [{"source": c.source, "summary": c.summary, "trusted": ok} for c, ok in host.trust.claims.items()]
    reply = Reply([_table(host)] if data else [], data)
    if text:
        reply.views.append(Plain(text))
    return reply
