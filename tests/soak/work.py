"""What the model does in each area. An area is one cycle of steps, and a step is the calls of one reply.

A command ends by printing `ran-N-`, spelled so that the mark is in its result and not in its call. One that
sees the product do wrong prints `wrong-N-`.
"""

import re
import shlex
import sys

from tests.modelserver import call
from tests.soak import PATIENCE, internet
from tests.soak.internet import ALLOWED, BODY_BYTES, DENIED, UNKNOWN
from tests.soak.project import content

PATCH_FILES = 8
CHECK = "sleep 0.02; test -e made/$(cat ~/wanted).txt"  # For --until.
SERVER = """
import contextlib, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("ready", flush=True)
clients = []
while True:
    clients.append(listener.accept()[0])
    with contextlib.suppress(OSError):
        clients[-1].sendall(bytes(30_000))
"""


def bash(task, command, **options):
    number = task.number()
    command = command.replace("WRONG", f"echo wrong-$(({number}))-")
    return call("Bash", command=f"{command}; echo ran-$(({number}))-", **options)


def write(number):
    return call("Write", file_path=f"made/{number}.txt", content=content(number))


def read_after_user(task):
    """The user has just changed the shared file, and the model does not always look again."""
    task.user_edits()
    return [call("Read", file_path=task.shared)] if task.calm or task.random.random() < 0.8 else []


def job_id(task):
    return int([1, *re.findall(r"(?i)job (\d+)", "\n".join(task.results))][-1])


def files(task):
    number = task.number()
    yield [write(task.number()), call("Grep", pattern=f"begin {number}|user-"), bash(task, "seq 1500")]
    edit = call("Edit", file_path=task.shared, old_string="top\n", new_string=f"line {number}\ntop\n")
    yield [*read_after_user(task), edit]
    text = shlex.quote(content(number))
    draft = f"{number}.draft"  # On a full disk it stays empty, and must not be moved.
    yield [bash(task, f"mkdir -p made; printf %s {text} > {draft} && mv {draft} made/{number}.txt")]
    yield [bash(task, "sleep 500 & sleep 0.05"), bash(task, "seq 20000")]


def network(task):
    def curl(host, how):
        route = task.random.choice(["", "--proxytunnel", "--proxy socks5h://${http_proxy#*//}"])
        return f"curl -fs {route} http://{host}/{how}"

    whole = f'[ "$({curl(ALLOWED, "whole")} | wc -c)" = {BODY_BYTES} ] || echo failed-$((0))-'
    cuts = [f"{curl(ALLOWED, how)} >/dev/null && WRONG" for how in ("closed", "reset", "silent")]
    yield [bash(task, "; ".join([*cuts, whole]))]
    hosts = [DENIED] if task.attended else [DENIED, UNKNOWN]
    refusals = [f"{curl(host, 'whole')} && WRONG || echo refused-$(({task.number()}))-" for host in hosts]
    yield [bash(task, "; ".join([*refusals, whole]))]
    yield [bash(task, f"{curl(ALLOWED, 'endless')} | wc -c", background=True)]
    yield [call("Job", id=job_id(task), stop=True), bash(task, f"{curl(ALLOWED, 'endless')} -m 0.1 | wc -c")]


def ports(task):
    port = 10_000 + task.number() % 20_000
    yield [bash(task, f"{sys.executable} -IS -c {shlex.quote(SERVER)} {port}", background=True)]
    job = job_id(task)
    yield [bash(task, "true")]
    for _ in range(3):
        if not (connection := internet.visit(port, PATIENCE / 4 if task.calm else 1)):
            task.problem(f"port {port} was not forwarded")
            break
        internet.reset(connection)
        task.count("forwarded connection cut")
    still_open = internet.visit(port, 0.1)
    yield [bash(task, f"curl -s --http0.9 -m 0.05 localhost:{port} | wc -c")]
    yield [call("Job", id=job, stop=True)]
    if still_open:
        still_open.close()


def shell(task):
    """Each command prints what the variable and the function held, and sets both to its own number."""
    for pause in ("true", "sleep 0.05", "true"):
        number = task.number()
        report = f'echo "state-${{STEP:-0}}-$(step 2>/dev/null || echo 0)-to-$(({number}))-"'
        yield [bash(task, f"{report}; export STEP={number}; {pause}; step() {{ echo {number}; }}")]


def terminal(task):
    program = task.random.choice(["sh", "bash --norc", "sh -c 'trap \"\" HUP; sh'"])
    yield [call("Bash", command=f"PS1='$ ' {program}", tty=True)]
    job = job_id(task)
    yield [call("Job", id=job, input=f"sleep 500 & echo ran-$(({task.number()}))-", until=r"ran-\d+-")]
    yield [call("Job", id=job, input="echo begun-$((1)); sleep 500", until="begun-1")]
    yield [call("Job", id=job, input="^C")]
    yield [call("Job", id=job, stop=True)]


def patch(task):
    number = task.number()
    lines = ["*** Begin Patch"]
    for name in (f"{number}_{part}" for part in range(PATCH_FILES)):
        lines += [f"*** Add File: made/{name}.txt", *(f"+{line}" for line in content(name).splitlines())]
    lines += [f"*** Update File: {task.shared}", "@@", f"+line {number}", " top", "*** End Patch"]
    yield [*read_after_user(task), call("apply_patch", patch="\n".join(lines))]


def until(task):
    """Some cycles make the check pass."""
    yield [write(task.number()), bash(task, "mkdir -p made; sleep 0.05")]
    yield from patch(task)
    yield [write(task.id if task.calm or task.random.random() < 0.25 else task.number())]


def worktree(task):
    child = task.child(lambda child: iter([[write(child.number())], [bash(child, "sleep 0.02")]]))
    yield [call("Agent", description="Work on a copy", prompt=child.prompt, worktree=True)]


AREAS = {area.__name__: area for area in (files, network, ports, shell, terminal, patch, until, worktree)}
AREAS["attempts"] = until
NEED_SANDBOX = ("network", "ports")
