"""Whom TLS trusts, for models, fetches, MCP servers and the user's proxy alike."""

import ssl
import sys
from collections.abc import Callable, Mapping

CA_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")


def tls_context(env: Mapping[str, str], warn: Callable[[str], None] = lambda text: None) -> ssl.SSLContext:
    """Trusts the system's authorities, and those that the usual variables name."""
    context = _trusting_the_system()
    for name in filter(env.get, (*CA_FILES, "SSL_CERT_DIR")):
        path = env[name]
        try:
            if name in CA_FILES:
                context.load_verify_locations(cafile=path)
            else:
                context.load_verify_locations(capath=path)
        except OSError as error:  # Often left over from another program. Going on trusts less, never more.
            cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            warn(f"{name}: cannot load {path} ({cause}), so it is ignored. Correct it, or unset it.")
    return context


def _trusting_the_system() -> ssl.SSLContext:
    if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
        # truststore would load the same file again for each connection, and block the loop for 30 ms.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_default_verify_paths()
        return context
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
