"""Waits on the network: a loopback TLS server behind a relay with 100 ms of delay a round trip.

    python -m benchmarks.network [--runs N] [--round-trip MS] [--program 'NAME=PATH']...

A request on an open connection reaches the server in half a round trip. A new connection adds two: TCP's
handshake, which the relay imitates by passing nothing on for the first round trip, and that of TLS 1.3.
There is no DNS. `--program` adds another copy of Weebill, such as an earlier release.
"""

import argparse
import os
import pty
import select
import subprocess
import threading
import time
import zlib
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.common import WEEBILL, machine, medians, scratch, served
from tests.modelserver import ModelServer, Reply, call
from tests.modelserver.distant import Distant, make_certificate

PAGE_SECONDS = 0.3  # How long the site takes over a page.
TYPING_SECONDS = 0.6


class Setting:
    def __init__(self, workspace, env, round_trip):
        self.workspace, self.round_trip = workspace, round_trip
        self.certificate = make_certificate(workspace.parent / "both.pem")
        self.env = env | {"NODE_EXTRA_CA_CERTS": str(self.certificate), "TERM": "xterm"}

    @contextmanager
    def running(self, argv, *script, **streams):
        """The program, against a server with this script. Yields the server and its distant front."""
        home = self.workspace.with_name(f"home{zlib.crc32(argv[0].encode())}")  # Releases store differently.
        home.mkdir(exist_ok=True)
        with ModelServer() as server, Distant(server, self.certificate, self.round_trip) as front:
            server.script(*script)
            streams = streams or {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            env = served(self.env, front) | {"HOME": str(home)}
            self.began = time.perf_counter()
            with subprocess.Popen(argv, cwd=self.workspace, env=env, **streams) as program:
                try:
                    yield server, front
                finally:
                    program.terminate()
        if server.rejections:
            raise SystemExit(f"The server rejected a request: {server.rejections}")


def start(setting, program):
    with setting.running([program, "-p", "Go."], "Done.") as (server, _):
        return server.wait_for(1).time - setting.began


def typed(setting, program):
    ours, theirs = pty.openpty()

    def watch(seconds):
        screen, end = b"", time.monotonic() + seconds
        while select.select([ours], [], [], max(0, end - time.monotonic()))[0]:
            screen += os.read(ours, 65_536)
        return screen

    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    with setting.running([program], "Done.", **terminal) as (server, _):
        while b"\x1b[?2004h" not in watch(0.02):  # It has taken over the keyboard.
            pass
        for key in b"Go on":
            os.write(ours, bytes([key]))
            watch(TYPING_SECONDS / 5)
        entered = time.perf_counter()
        os.write(ours, b"\r")
        seconds = server.wait_for(1).time - entered
    os.close(ours)
    os.close(theirs)
    return seconds


def after_long_call(setting, program):
    pipe = setting.workspace.parent / "pipe"
    os.mkfifo(pipe)
    script = call("Bash", command=f"cat {pipe}"), "Done."
    with setting.running([program, "-p", "--auto-approve", "Go."], *script) as (server, front):
        server.wait_for(1)
        with open(pipe, "w"):  # The command runs for as long as this is open.
            front.hang_up()
            time.sleep(0.5 + 3 * setting.round_trip)
        ended = time.perf_counter()
        pipe.unlink()
        return server.wait_for(2).time - ended


class SlowSite(BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(PAGE_SECONDS)
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/plain\r\n\r\nA page.")


def after_fetches(setting, program):
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowSite) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        fetch = call("WebFetch", url=f"http://127.0.0.1:{site.server_port}/")
        write = call("Write", file_path=f"notes{time.time_ns()}.txt", content="A line of notes.\n" * 100)
        reply = Reply(calls=[fetch, write], chunk=60, delay=0.025)  # It streams for about 0.8 s.
        try:
            with setting.running([program, "-p", "--auto-approve", "Go."], reply, "Done.") as (server, _):
                second = server.wait_for(2)
        finally:
            site.shutdown()
    if second.results[0] != "A page.":
        raise SystemExit(f"The fetch failed: {second.results}")
    return second.time - server.requests[0].done


CASES = {
    "start": ("spawn to first request, -p", start),
    "typed": ("Enter to request, in the REPL", typed),
    "long": ("end of a call to request, connection closed", after_long_call),
    "fetch": ("end of a reply to request, fetch and write", after_fetches),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--round-trip", type=float, default=100, metavar="MS")
    parser.add_argument("--program", action="append", default=[], metavar="NAME=PATH")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    programs = {"weebill": WEEBILL} | dict(given.split("=", 1) for given in arguments.program)
    print(f"{machine()}; {arguments.round_trip:g} ms a round trip; medians of {arguments.runs} runs\n")
    print(f"{'ms, as the server sees it':46}" + "".join(f"{name:>10}" for name in programs))
    with scratch() as (workspace, env):
        setting = Setting(workspace, env, arguments.round_trip / 1000)
        for label, case in map(CASES.get, arguments.cases):
            found = medians(
                {name: partial(case, setting, path) for name, path in programs.items()}, arguments.runs
            )
            print(
                f"{label:46}" + "".join(f"{seconds * 1000:10.0f}" for seconds in found.values()), flush=True
            )


if __name__ == "__main__":
    main()
