"""Decides who may reach what. The server can run commands as its user, so loopback is not trusted."""

import hmac
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from threadrail.api import refusal_response
from threadrail.errors import Refusal
from threadrail.render.templating import page_response

LOOPBACK_HOSTS = frozenset({"localhost", "127.0.0.1", "::1"})
KEY_HEADER = "x-threadrail-key"
KEY_COOKIE = "threadrail_key"
KEY_COOKIE_SECONDS = 60
SIGN_IN_SECONDS = 400 * 24 * 3600
POLICY_VIOLATION = 1008

RESPONSE_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' data:; "
        "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


@dataclass(frozen=True, repr=False)
class Credentials:
    """The access token, and the lesser secrets that follow from it but do not reveal it."""

    token: str

    def derive(self, purpose: str) -> str:
        return hmac.new(self.token.encode(), purpose.encode(), "sha256").hexdigest()

    @property
    def cookie_name(self) -> str:
        """Servers on other ports share the cookie jar, so each has a name of its own."""
        return f"threadrail_{self.derive('name')[:8]}"

    @property
    def cookie(self) -> str:
        return self.derive("cookie")

    @property
    def page_key(self) -> str:
        return self.derive("page")

    @property
    def agent_token(self) -> str:
        return self.derive("agent")


def _matches(given: str | None, secret: str) -> bool:
    return given is not None and hmac.compare_digest(given.encode(), secret.encode())


class AccessControl:
    def __init__(
        self,
        app: ASGIApp,
        *,
        credentials: Credentials,
        host: str,
        public_url: str | None,
        read_only: bool,
        reading_posts: Collection[str],
    ) -> None:
        self._app = app
        self._credentials = credentials
        self._public = urlsplit(public_url or "")
        self._hosts = LOOPBACK_HOSTS | {host, self._public.hostname or host}
        self._read_only = read_only
        self._reading_posts = reading_posts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in RESPONSE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = HTTPConnection(scope)
        try:
            app = self._admit(request)
        except Refusal as refusal:
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": POLICY_VIOLATION})
            wants_page = refusal.reason == "unauthorized" and _is_page(scope["path"])
            app = page_response("signed_out.html", status=401) if wants_page else refusal_response(refusal)
        return await app(scope, receive, send_hardened)

    def _admit(self, request: HTTPConnection) -> ASGIApp:
        path, method = request.scope["path"], request.scope.get("method")
        host = self._check_host(request)
        safe = method in ("GET", "HEAD")
        if not safe:
            self._check_origin(request, host)
        if path == "/api/health" or path.startswith("/static/"):
            return self._app
        if safe and _is_page(path) and _matches(request.query_params.get("token"), self._credentials.token):
            return self._sign_in(request, host)

        writes = not safe and method is not None and path not in self._reading_posts
        self._check_credentials(request, writes)
        if writes and self._read_only:
            raise Refusal("forbidden", "Threadrail was started with --read-only.")
        return self._app

    def _check_host(self, request: HTTPConnection) -> str:
        host = request.headers.get("host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in self._hosts:
            raise Refusal("forbidden", "This host name is not allowed. Name it in --public-url.")
        return host

    def _check_origin(self, request: HTTPConnection, host: str) -> None:
        own = {f"{scheme}://{host}" for scheme in ("http", "https")}
        if self._public.netloc:
            own.add(f"{self._public.scheme}://{self._public.netloc}")
        origin = request.headers.get("origin")
        foreign_site = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if foreign_site or (origin is not None and origin not in own):
            raise Refusal("forbidden", "Requests from another origin are not allowed.")

    def _check_credentials(self, request: HTTPConnection, writes: bool) -> None:
        secrets = self._credentials
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        for_agents = request.scope["path"] == "/mcp"
        if scheme.lower() == "bearer":
            if _matches(bearer.strip(), secrets.token) or (for_agents and _matches(bearer, secrets.agent_token)):
                return
        elif not for_agents and _matches(request.cookies.get(secrets.cookie_name), secrets.cookie):
            # Cookies reach every port of this host; the page's own storage does not.
            if writes and not _matches(request.headers.get(KEY_HEADER), secrets.page_key):
                raise Refusal("forbidden", "This browser may only read. Open the link that threadrail printed.")
            return
        raise Refusal("unauthorized", "The access token is missing or wrong.")

    def _sign_in(self, request: HTTPConnection, host: str) -> Response:
        query = urlencode([item for item in request.query_params.multi_items() if item[0] != "token"])
        response = RedirectResponse(quote(request.scope["path"]) + (query and f"?{query}"), 303)
        secrets, secure = self._credentials, self._public.scheme == "https" and host == self._public.netloc
        response.set_cookie(secrets.cookie_name, secrets.cookie, SIGN_IN_SECONDS, httponly=True, secure=secure)
        # The loader moves this one into the page's storage and deletes it.
        response.set_cookie(KEY_COOKIE, secrets.page_key, KEY_COOKIE_SECONDS, secure=secure)
        return response


def _is_page(path: str) -> bool:
    return path == "/" or path.startswith("/s/")
