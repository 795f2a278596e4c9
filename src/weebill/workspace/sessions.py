"""Session files: where they are, who holds them, and how they are found, forked and imported."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from weebill.config.keys import MIN_SECRET
from weebill.core.entries import VERSION, Header, MessageEntry, Origin
from weebill.core.errors import ConfigError, WeebillError
from weebill.core.session import Log, Session, as_title, encode, new_header
from weebill.system.paths import Paths
from weebill.system.storage import try_lock, write_atomic

HIDDEN_KEY = "[API key hidden]"
MAX_ORIGINS = 100  # Keeps the header short.
_decode_header = msgspec.json.Decoder(Header).decode


class SessionLocked(WeebillError):
    """Another process has the session open."""


class ScrubbedLog(Log):
    """A log in memory that hides the model keys."""

    def __init__(self, secrets: set[str]) -> None:
        super().__init__()
        self._secrets = secrets  # The store's own set, so that a key which is entered later counts too.

    def scrub(self, line: bytes) -> bytes:
        for secret in self._secrets:
            if len(secret) >= MIN_SECRET:
                line = line.replace(encode(secret)[1:-1], HIDDEN_KEY.encode())
        return line


class SessionFile(ScrubbedLog):
    """Held by one process, from its first write until it is closed."""

    def __init__(self, file: Path, paths: Paths, secrets: set[str]) -> None:
        super().__init__(secrets)
        self.path, self._file, self._paths = str(file), file, paths
        self._unlock: Callable[[], None] | None = None
        self._fd: int | None = None
        self._torn = False

    def hold(self) -> int:
        if self._fd is None:
            self._paths.private(*self._file.parent.relative_to(self._paths.data).parts)
            self._unlock = self._unlock or try_lock(self._paths.private("locks") / self._file.stem)
            if not self._unlock:
                raise SessionLocked(f"Session {self._file.stem} is open in another process.")
            flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
            self._fd = os.open(self._file, flags, 0o600)
            if os.fstat(self._fd).st_size:
                os.lseek(self._fd, -1, os.SEEK_END)
                self._torn = os.read(self._fd, 1) != b"\n"
        return self._fd

    def write(self, lines: list[bytes]) -> None:
        try:
            fd = self.hold()
            data = memoryview(b"\n" * self._torn + b"\n".join(lines) + b"\n")
            self._torn = True
            while data:
                data = data[os.write(fd, data) :]
            self._torn = False
        except OSError as error:
            raise WeebillError(
                f"Cannot save to {self._file.parent}: {error.strerror}. Earlier messages are intact. "
                "Make room there, or set WEEBILL_HOME to another folder, then go on with --continue."
            ) from None

    def replace_header(self, header: Header) -> None:
        """The one change that is no append. Lists read only this line, so the title has to be in it."""
        descriptor = self.hold()
        entries = (line for line in self.read() if not _is_header(line))
        data = b"".join([self.scrub(encode(header)), b"\n", *entries])
        os.close(descriptor)
        self._fd = None
        write_atomic(self._file, data, 0o600)

    def read(self) -> Iterator[bytes]:
        with suppress(FileNotFoundError, NotADirectoryError), open(self._file, "rb") as file:
            yield from file

    def close(self) -> None:
        if self._fd is not None:
            with suppress(OSError):
                os.fsync(self._fd)
            os.close(self._fd)
            self._fd = None
        if self._unlock:
            self._unlock()
            self._unlock = None


class SessionSummary(msgspec.Struct):
    """A session, as lists show it."""

    number: int  # Its place in the list, the newest being 1.
    id: str
    title: str
    workspace: str
    updated: float
    path: str


class SessionStore:
    """`host.sessions`: creates, lists, opens and forks the stored sessions."""

    def __init__(self, paths: Paths, secrets: set[str] | None = None) -> None:
        self._paths = paths
        self.secrets = set() if secrets is None else secrets  # Not copied: keys are added as they come.
        self.folder = paths.data / "sessions" / paths.workspace_key
        self.persistent = True  # Otherwise the sessions that it creates and opens live in memory alone.

    def hide_keys(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, HIDDEN_KEY) if len(secret) >= MIN_SECRET else text
        return text

    def _log(self, file: Path) -> SessionFile:
        return SessionFile(file, self._paths, self.secrets)

    def create(self, parent: Session | None = None, id: str = "") -> Session:
        """A new session. A child agent's goes in a folder named after its parent's, and is not listed."""
        header = new_header(str(self._paths.workspace))
        header.id = id or header.id
        return Session(header, self._new_log(header, parent))

    def exists(self, id: str) -> bool:
        """In any workspace."""
        return any(Path(path).stem == id for _, path in self._files(everywhere=True))

    def _new_log(self, header: Header, parent: Session | None) -> Log:
        if not self.persistent:
            return ScrubbedLog(self.secrets)
        return self._log((self.folder / parent.id if parent else self.folder) / f"{header.id}.jsonl")

    def open(self, path: str | Path) -> Session:
        """The stored session, or a fork of it if another process holds it."""
        header, log = self._stored(Path(path))
        if not self.persistent:
            return self._copy(header, log.read(), id=header.id)
        try:
            log.hold()
        except SessionLocked:
            return self._copy(header, log.read())
        return Session(header, log)

    def peek(self, path: Path) -> Session:
        """The stored session, to read only. Another process may hold it."""
        return Session(*self._stored(path))

    def _stored(self, file: Path) -> tuple[Header, SessionFile]:
        header = self._header(file)
        _check_version(header, file)
        return header, self._log(file)

    def rename(self, session: Session, title: str) -> None:
        session.header.title = as_title(title)
        if session.stored and isinstance(session.log, SessionFile):
            session.log.replace_header(session.header)

    def fork(self, session: Session, parent: Session | None = None, id: str = "") -> Session:
        if not session.stored:
            raise WeebillError("There is nothing to fork yet.")
        return self._copy(session.header, session.log.read(), parent, id)

    def load(self, file: Path) -> Session:
        """Import an exported session as a new one of this workspace."""
        if not file.is_file():
            raise WeebillError(f"There is no file {file}.")
        with open(file, "rb") as stream:
            lines = (line for line in stream if line.strip())
            try:
                header = _decode_header(next(lines, b"").removeprefix(codecs.BOM_UTF8))
            except (ValueError, RecursionError):
                raise WeebillError(
                    f"{file} is not a session. /load takes UTF-8 from /save FILE.jsonl."
                ) from None
            _check_version(header, file)
            return self._copy(header, lines)

    def _copy(
        self, source: Header, lines: Iterable[bytes], parent: Session | None = None, id: str = ""
    ) -> Session:
        header = new_header(str(self._paths.workspace))
        header.id = id or header.id
        header.title, header.forked_from = source.title, source.id
        header.origins = [Origin(source.id, source.workspace, header.created), *source.origins][:MAX_ORIGINS]
        log = self._new_log(header, parent)
        log.write([encode(header)])
        for line in lines:
            if not _is_header(line):
                log.write([log.scrub(line.rstrip(b"\r\n"))])
        return Session(header, log)

    def _header(self, file: Path | str) -> Header:
        name = os.path.basename(file).removesuffix(".jsonl")
        try:
            with open(file, "rb", buffering=1024) as stream:
                header = _decode_header(stream.readline(100_000).removeprefix(codecs.BOM_UTF8))
        except (ValueError, RecursionError):  # The entries may still be good.
            header = Header(VERSION, name, str(self._paths.workspace), 0.0, "(damaged first line)")
        header.id = name
        return header

    def _files(self, everywhere: bool) -> list[tuple[float, str]]:
        found = []
        for folder in self.folder.parent.glob("*") if everywhere else [self.folder]:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
                stats = ((e.stat(), e.path) for e in entries if e.name.endswith(".jsonl"))
                found += [(stat.st_mtime, path) for stat, path in stats if stat.st_size]
        return sorted(found, reverse=True)

    def list(self, search: str = "", everywhere: bool = False) -> Iterator[SessionSummary]:
        """Sessions, newest first; with `search`, those that hold all of its words."""
        words = set(search.casefold().split())
        for number, (updated, path) in enumerate(self._files(everywhere), 1):
            with suppress(OSError):
                header = self._header(path)
                missing = {word for word in words if word not in header.title.casefold()}
                if missing and not _holds(path, missing):
                    continue
                yield SessionSummary(number, header.id, header.title, header.workspace, updated, path)

    def find(self, name: str) -> str:
        """The file of a number or a title in this workspace's list, or of an id prefix from any workspace."""
        name = name.strip().lower()
        if name.isdecimal() and len(name) < 10:
            files = self._files(everywhere=False)
            if not 1 <= int(name) <= len(files):
                which = f"{name}: this workspace has {len(files)}" if files else "in this workspace yet"
                raise ConfigError(
                    f"There is no session {which}. `weebill sessions --all` lists those of every folder."
                )
            return files[int(name) - 1][1]
        matches = [path for _, path in self._files(True) if os.path.basename(path).startswith(name)]
        if not matches:
            matches = [found.path for found in self.list() if found.title.lower() == name][:1]
        if len(matches) != 1:
            problem = f"{len(matches)} session ids start" if matches else "No session id starts"
            raise ConfigError(f"{problem} with {name!r}. `weebill sessions --all` lists them.")
        return matches[0]


def _is_header(line: bytes) -> bool:
    return line.removeprefix(codecs.BOM_UTF8).startswith(b'{"kind":"session"')


def _holds(path: str, words: set[str]) -> bool:
    """Whether each word is in a prompt, a reply or a call's title. Most lines are ruled out unparsed."""
    missing = {word: encode(word).decode()[1:-1] for word in words}  # As JSON spells them.
    with open(path, "rb") as lines:
        for line in (line for line in lines if line.startswith(b'{"kind":"said"')):
            raw = line.decode(errors="replace").casefold()
            if not any(spelled in raw for spelled in missing.values()):
                continue
            with suppress(ValueError, RecursionError):
                message = msgspec.json.decode(line, type=MessageEntry).message
                text = "\n".join([message.text, *(result.title for result in message.results)]).casefold()
                missing = {word: spelled for word, spelled in missing.items() if word not in text}
            if not missing:
                return True
    return False


def _check_version(header: Header, file: Path) -> None:
    if header.version > VERSION:
        raise WeebillError(f"{file} was written by a newer Weebill. Update to open it.")
