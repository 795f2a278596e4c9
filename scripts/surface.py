"""Lists what the installed Weebill offers to programs and scripts, as JSON.

tests/samples/surface-0.1.0.json is its output for that release, so it uses only what that release had.
tests/release/ runs it there again.
"""

import asyncio
import inspect
import json
import re
import tempfile
from pathlib import Path

import weebill
from weebill import app
from weebill.cli import arguments
from weebill.core import events, gate, messages, views
from weebill.frontends import web
from weebill.frontends.web import routes
from weebill.host import Check, Command, Flag, Invocation, Mention, Reply, Subcommand


def members(value):
    return [name for name in dir(value) if not name.startswith("_")]


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [p.name for p in listed if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and p.name != "self"]


def required(function):
    listed = inspect.signature(function).parameters
    return [name for name in parameters(function) if listed[name].default is inspect.Parameter.empty]


def objects(host):
    """What a plugin or a program holds in its hands, by the name that it would give each."""
    ctx = host.context()
    return {
        "Agent": weebill.Agent(),
        "Invocation": Invocation(""),
        "Tool": host.agent.tools["Read"],
        "ctx": ctx,
        "ctx.files": ctx.files,
        "ctx.seen": ctx.seen,
        "host": host,
        "host.agent": host.agent,
        "host.agent.policy": host.agent.policy,
        "host.agent.session": host.agent.session,
        "host.bus": host.bus,
        "host.hooks": host.hooks,
        "host.hooks.gate": host.hooks.gate,
        "host.paths": host.paths,
        "host.sessions": host.sessions,
        "host.settings": host.settings,
        "host.trust": host.trust,
        "host.workspace": host.workspace,
    }


def fields():
    """Of each record, in order, since they can be given by position."""
    found = [value for module in (events, messages, views) for value in vars(module).values()]
    found += [gate.Verdict, gate.Grant, Check, Command, Flag, Mention, Reply, Subcommand]
    records = [value for value in found if inspect.isclass(value) and getattr(value, "__struct_fields__", ())]
    # A field that is keyword-only is listed last, wherever later ones are added.
    return {cls.__name__: list(cls.__match_args__) for cls in records if not cls.__name__.startswith("_")}


def offered(host):
    """Lists of names. A later release may add to each."""
    # These two are internal, and their parameters differ between releases. No request is served here.
    web.add_command(host, *[None] * (len(required(web.add_command)) - 1))
    served = routes.build(*[None] * len(required(routes.build))).routes
    flags = {name: action for action in arguments.parser()._actions for name in action.option_strings}
    return {
        "__all__": weebill.__all__,
        "flags": [
            name + {0: "", "?": " [VALUE]"}.get(action.nargs, " VALUE") for name, action in flags.items()
        ],
        "subcommands": [*arguments.subcommands(), *arguments.SERVERS],
        "commands": [name for command in host.commands.values() for name in (command.name, *command.aliases)],
        "settings": list(host.settings.known),
        "routes": [f"{method} {r.path}" for r in served for method in getattr(r, "methods", ["WEBSOCKET"])],
        "tools": [
            f"{name}({parameter})"
            for name, tool in host.agent.tools.items()
            for parameter in ["", *tool.spec.parameters["properties"]]
        ],
        "events": [cls.__name__ for cls in events.Event.__subclasses__()],
        "facts": list(host.facts),
        "Agent()": parameters(weebill.Agent.__init__),
        "Tool()": parameters(weebill.Tool.__init__),
    }


def methods(value, describe):
    found = {name: getattr(value, name) for name in members(value)}
    return {name: describe(member) for name, member in found.items() if inspect.ismethod(member)}


def survey(host):
    held = objects(host)
    return {
        "names": {kind: sorted(names) for kind, names in offered(host).items()},
        "members": {name: members(value) for name, value in held.items()},
        "parameters": {name: methods(value, parameters) for name, value in held.items()},
        "required": {name: methods(value, required) for name, value in held.items()},
        "fields": fields(),
    }


async def main():
    with tempfile.TemporaryDirectory() as folder:
        host = app.build(app.Options(workspace=Path(folder), env={"HOME": folder}), "terminal")
        text = json.dumps(survey(host), indent=1)
        print(
            re.sub(r"(?s)\[\n.*?\n *\]", lambda found: json.dumps(json.loads(found[0])), text)
        )  # A list a line.
        await host.close()


if __name__ == "__main__":
    asyncio.run(main())
