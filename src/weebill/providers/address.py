"""Parsing base URLs."""

import ipaddress
import re
from urllib.parse import quote, unquote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from weebill.config.services import SERVICES
from weebill.core.errors import ConfigError

OFFICIAL_HOSTS = {"anthropic": "api.anthropic.com", "openai": "api.openai.com"}
OLLAMA_PORT = 11434
ROUTE = r"/(messages|chat/completions|responses)$"  # What may have been pasted with a base URL.


class Address(Struct, frozen=True):
    """The parsed base URL of a model server or a proxy."""

    tls: bool
    host: str
    port: int
    path: str = ""  # What goes before `/messages`, `/chat/completions` or `/api/chat`.
    query: str = ""
    login: str = ""  # `user:password`, which is never shown.
    official: bool = False  # Whether this is Anthropic's or OpenAI's own API.
    path_as_given: str | None = None  # Set when `/v1` was appended to the user's path.

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def netloc(self) -> str:
        return self.authority.removesuffix(":443" if self.tls else ":80")

    @property
    def origin(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.netloc}"

    @property
    def is_loopback(self) -> bool:
        ip = _ip(self.host)
        return ip.is_loopback if ip else f".{self.host}".endswith(".localhost")

    @property
    def is_private(self) -> bool:
        """On this machine or its network, where a model may take minutes over a prompt."""
        ip = _ip(self.host)
        names = (".local", ".localhost", ".internal", ".lan", ".ts.net")
        if ip:
            return not ip.is_global
        return "." not in self.host or self.host.endswith(names)

    def __str__(self) -> str:
        return self.origin + self.path


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def parse_url(url: str, source: str, bare_port: int | None = None) -> Address:
    """`bare_port` is for a URL with neither scheme nor port. With a scheme, no port means 80 or 443."""
    bare = "://" not in url
    if ":" in url and _ip(url):  # An IPv6 address without its brackets.
        url = f"[{url}]"
    try:
        parts = urlsplit(f"//{url}" if bare else url)
        host, port = (parts.hostname or ("127.0.0.1" if bare else "")), parts.port
        host = host if host.isascii() else host.encode("idna").decode()
        if not re.fullmatch(r"[\w.:%-]+", host) or parts.scheme not in ("", "http", "https"):
            raise ValueError
    except ValueError:
        raise ConfigError(f"{source} is not an http or https URL. Write it as http://HOST:PORT.") from None
    # OLLAMA_HOST also sets the server's listen address, so it may hold a wildcard.
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    tls = parts.scheme == "https"
    if bare:
        port = port or bare_port
        tls = port == 443 or (port is None and not Address(False, host, 80).is_private)
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else ""
    path, query = (
        quote(part, "/%:@=&+,", errors="replace") for part in (parts.path.rstrip("/"), parts.query)
    )
    return Address(tls, host, port or (443 if tls else 80), path, query, login)


def parse_address(name: str, url: str, source: str, messages: bool = False) -> Address:
    """The base URL of provider `name`, without a route that was pasted with it. Errors name `source`."""
    url = url.strip().strip("\"'")
    if name in ("ollama", "local"):
        given = parse_url(url, source, OLLAMA_PORT)
        return replace(given, path=re.sub(r"/(v1|api|api/chat)$", "", given.path))
    own, suffix = (SERVICES[name].url, SERVICES[name].suffix) if name in SERVICES else ("", "/v1")
    given = parse_url(url or own, source)
    path = re.sub(ROUTE, "", given.path)
    official = name in OFFICIAL_HOSTS and f".{given.host}".endswith(f".{OFFICIAL_HOSTS[name]}")
    address = replace(given, path=path, official=official)
    if path != given.path:
        return address
    if own and (own + "/").startswith(f"{given.origin}{path}/"):  # The service's own, perhaps cut short.
        return replace(address, path=urlsplit(own).path)
    if suffix != "/v1" and path.endswith(first := suffix.rpartition("/")[0]):
        return replace(address, path=path.removesuffix(first) + suffix)
    # Gemini's `/v1beta/openai` and the like are complete as they are.
    if re.search(r"/v1$" if messages or name == "anthropic" else r"/v\d[^/]*(/|$)", path):
        return address
    return replace(address, path=path + suffix, path_as_given=None if name == "anthropic" else path)
