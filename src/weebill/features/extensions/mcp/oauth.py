"""Signing in to a server. A browser opens only when the user asks for it or agrees."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from mcp.client.oauth import (
    AuthContext,
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)

from weebill.core.events import YES_NO, Question, is_yes
from weebill.features.extensions.mcp.entry import OAuthConfig
from weebill.system.browser import open_browser

if TYPE_CHECKING:
    from weebill.features.extensions.mcp.server import Server

FOLDER = "mcp-oauth-v1"


class SignIn:
    """One server's OAuth: its stored tokens, and the browser flow that gets new ones."""

    def __init__(self, server: Server, url: str, config: OAuthConfig | None) -> None:
        self._server, self._config = server, config or OAuthConfig()
        self._challenge: Challenge | None = None  # The newest refusal, which names the scopes to ask for.
        store = FileOAuthStore(server.host.paths.private(FOLDER), encryption_key=None)
        app = partial(OAuthApp, "Weebill", store=store)
        self._discovery = app().auth(url, user_id="local")
        self.auth = app(
            authorization_handler=self._on_refusal,
            client_metadata_url=self._config.client_metadata_url or None,
            server_settings=self._settings,
        ).auth(url, user_id="local")

    async def login(self) -> None:
        await authorize_in_browser(self.auth, self._challenge, open_url=self._open)

    async def _on_refusal(self, auth: UserAuth, challenge: Challenge | None) -> None:
        self._challenge = challenge
        server = self._server
        if server.status == "connected" and server.open_requests:
            title = f"The MCP server {server.name} needs you to sign in again. Open the browser?"
            scopes = f"It asks for: {' '.join(challenge.scopes)}" if challenge and challenge.scopes else ""
            answer = await server.ask(Question("approval", title, YES_NO, reason=scopes))
            if is_yes(answer):
                return await self.login()
        raise AuthorizationRequiredError

    async def _open(self, url: str) -> None:
        host = self._server.host
        host.notice(f"To sign in to {self._server.name}, open {url}")
        open_browser(url, host.settings.child_env())

    async def _settings(self, context: AuthContext) -> ServerSettings:
        config = self._config
        client = None
        if config.client_id and not config.issuer:
            found = (await self._discovery.discover()).authorization_server.issuer
            if config.client_secret:  # The server must not get to choose who is sent the secret.
                raise OAuthError(f"a client secret needs `oauth.issuer`. The server names {found}")
            config.issuer = found
        if config.client_id:
            secret = config.client_secret or None
            client = RegisteredClient(issuer=config.issuer, client_id=config.client_id, client_secret=secret)
        return ServerSettings(
            client=client,
            issuer=config.issuer or None,
            scopes=config.scopes.split() if isinstance(config.scopes, str) else config.scopes,
            # A registered client's address is fixed. This is the one that Claude Code uses.
            redirect_uri=f"http://localhost:{config.callback_port}/callback"
            if config.callback_port
            else None,
            allow_fixed_redirect_uri=bool(config.callback_port),
        )
