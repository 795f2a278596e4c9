"""The server: its threads, its script and its record of what it saw."""

import contextlib
import re
import socket
import threading
import time
import traceback
from collections import deque

from . import catalog
from .chat_rules import DIALECTS
from .connection import Connection
from .delivery import APIS, deliver
from .rules import Rejected, parse_body, require
from .script import as_reply
from .seen import Seen

CAPABILITIES = ("completion", "tools", "thinking", "vision")
# A gateway may put anything in front of these.
ROUTES = {
    "/v1/messages": "anthropic",
    "/v1/chat/completions": "chat",
    "/openai/chat/completions": "chat",
    "/v1/responses": "responses",
    "/api/chat": "ollama",
}
OLLAMA_LISTING = re.compile(r"/api/(show|tags|ps|version)$")


class ModelServer:
    """The package's docstring explains the options."""

    def __init__(
        self,
        *,
        key=None,
        models=None,
        window=None,
        advertised=None,
        overflow=None,
        capabilities=CAPABILITIES,
        dialect=None,
        loading=0,
        keep=True,
        port=0,
    ):
        if dialect not in DIALECTS:
            raise ValueError(f"dialect is one of {list(DIALECTS)}, not {dialect!r}")
        self.key, self.models, self.capabilities, self.dialect = key, models, capabilities, dialect
        self.window, self.advertised, self.overflow = window, advertised, overflow
        self.loading, self.keep, self.port = loading, keep, port
        self.respond = None
        self.parameter_size = "30B"  # As Ollama tells it
        self.requests, self.rejections, self.refused, self.probes = [], [], [], []
        self.connections = 0
        self.loaded = {}  # Ollama's running models, and the window of each
        self._queue, self._kept, self._sockets = deque(), deque(), set()
        self._changed = threading.Condition()
        self._stopped = threading.Event()

    def start(self):
        self._listener = socket.create_server(("127.0.0.1", self.port), backlog=128)
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._stopped.clear()
        self._acceptor = threading.Thread(target=self._accept, name="modelserver", daemon=True)
        self._acceptor.start()
        return self

    def stop(self):
        if self._stopped.is_set():
            return
        self._stopped.set()
        # A connection is the one way to wake accept() on every system.
        with socket.socket() as waker:
            waker.connect(("127.0.0.1", self.port))
            self._acceptor.join()
        self._listener.close()
        for sock in list(self._sockets):
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    def script(self, *items):
        self._queue.extend([item if callable(item) else as_reply(item) for item in items])

    @property
    def pending(self):
        return len(self._queue)

    def wait_for(self, count, timeout=30):
        with self._changed:
            if not self._changed.wait_for(lambda: len(self.requests) >= count, timeout):
                raise TimeoutError(f"{len(self.requests)} of {count} requests; rejections: {self.rejections}")
            return self.requests[count - 1] if count else None

    def capabilities_of(self, model):
        if not isinstance(self.capabilities, dict):
            return self.capabilities
        by_name = {name.removesuffix(":latest"): able for name, able in self.capabilities.items()}
        return by_name.get(model.removesuffix(":latest"), CAPABILITIES)

    def _accept(self):
        while True:
            try:
                sock, _ = self._listener.accept()
            except ConnectionError:
                continue
            if self._stopped.is_set():
                sock.close()
                return
            self.connections += 1
            self._sockets.add(sock)
            threading.Thread(target=self._serve, args=(sock,), name="modelserver-client", daemon=True).start()

    def _serve(self, sock):
        # A ValueError is a client that does not speak HTTP, such as one that starts TLS.
        with (
            sock,
            contextlib.suppress(OSError, ValueError),
            contextlib.closing(Connection(sock, self._stopped)) as connection,
        ):
            while connection.reusable:
                self._route(connection, *connection.request())
        self._sockets.discard(sock)

    def _route(self, connection, method, path, headers, raw):
        arrived = time.perf_counter()
        api = next((api for end, api in ROUTES.items() if path.endswith(end)), None)
        if path == "/chat/completions" and self.dialect in ("deepseek", "llamacpp"):
            api = "chat"
        if api and method == "POST" and "/v1/v1/" not in path and "/v1/api/" not in path:
            self._exchange(connection, Seen(api, path, headers, raw, arrived))
            return
        self.probes.append(f"{method} {path}")
        api = "anthropic" if "anthropic-version" in headers else "chat"
        api = "ollama" if OLLAMA_LISTING.search(path) else api
        try:
            self._admit(api, headers)
            expected = "POST" if path.endswith("/api/show") else "GET"
            require(method == expected, f"Not found: {method} {path}", status=404)
            connection.whole(200, catalog.describe(self, api, path, parse_body(raw) if raw else {}))
        except Rejected as problem:
            self._refuse(connection, api, problem)
        connection.flush()

    def _admit(self, api, headers):
        with self._changed:
            if self.loading:
                self.loading -= 1
                raise Rejected("Loading model", 503, extra={"type": "unavailable_error"})
        given = headers.get("authorization", "").partition("Bearer ")[2]
        if api == "anthropic":
            given = headers.get("x-api-key", given)
        wording = {"anthropic": "invalid x-api-key", "ollama": "unauthorized"}
        require(self.key in (None, given), wording.get(api, "Incorrect API key provided."), status=401)

    def _refuse(self, connection, api, problem):
        if problem.status in (400, 413):
            self.rejections.append(f"{api}: {problem.message}")
        connection.whole(problem.status, APIS[api].error(self, problem))

    def _exchange(self, connection, seen):
        try:
            try:
                self._check(seen)
                self._answer(connection, seen)
            except Rejected as problem:
                self._refuse(connection, seen.api, problem)
            self._trim(seen)
            # Stamped first: the client can be well into its next step before this thread runs again.
            seen.done = time.perf_counter()
            connection.flush()
        except OSError:
            seen.aborted = True
            raise
        finally:
            seen.ended.set()

    def _check(self, seen):
        try:
            self._admit(seen.api, seen.headers)
            seen.body = parse_body(seen.raw)
            seen.model = seen.body["model"]
            require(seen.model and isinstance(seen.model, str), "model: Field required")
            catalog.check_model(self, seen.api, seen.model)
            APIS[seen.api].read(self, seen)
        except (Rejected, KeyError, TypeError, AttributeError) as error:
            self.refused.append(seen)
            if isinstance(error, Rejected):
                raise
            # The rules index into the body freely, so a missing or mistyped field ends up here.
            line = traceback.extract_tb(error.__traceback__)[-1].line
            cause = (
                f"{error.args[0]}: Field required" if isinstance(error, KeyError) else f"Wrong type: {error}"
            )
            raise Rejected(f"{cause} (in `{line}`)") from None

    def _answer(self, connection, seen):
        with self._changed:
            item = self._queue.popleft() if self._queue else self.respond
            self.requests.append(seen)
            number = len(self.requests)
            self._changed.notify_all()
        require(item is not None, f"The script has no reply for request {number}: {seen.text[-200:]!r}")
        try:
            while callable(item):
                item = item(seen)
            reply = as_reply(item)
        except BaseException:  # pytest.fail() raises no Exception, and this thread has no one else to tell
            raise Rejected(f"The script failed on request {number}:\n{traceback.format_exc()}") from None
        deliver(self, connection, seen, reply)

    def _trim(self, seen):
        if self.keep is not True:
            with self._changed:
                self._kept.append(seen)
                while len(self._kept) > self.keep:
                    self._kept.popleft().forget()
