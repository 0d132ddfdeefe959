"""Decides who may reach what. The server can run commands as its user, so loopback is not trusted."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from threadrail.domain.credentials import Credentials
from threadrail.domain.errors import Refusal
from threadrail.domain.settings import READ_ONLY
from threadrail.http.endpoints import refusal_response
from threadrail.http.sign_in import SignIn
from threadrail_shared import keys

LOOPBACK_HOSTS = frozenset({"localhost", "127.0.0.1", "::1"})
OPEN_PATHS = frozenset({"/api/health", keys.LAUNCH_PATH})
POLICY_VIOLATION = 1008


def content_policy(*scripts: str) -> str:
    allowed = " ".join(["'self'", "'wasm-unsafe-eval'", *scripts])
    return (
        f"default-src 'self'; script-src {allowed}; img-src 'self' data:; "
        "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    )


RESPONSE_HEADERS = {
    "content-security-policy": content_policy(),
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class AccessControl:
    def __init__(
        self,
        app: ASGIApp,
        *,
        credentials: Credentials,
        shell: ASGIApp,
        host: str,
        public_url: str | None,
        read_only: bool,
        reading_posts: Collection[str],
    ) -> None:
        self._app = app
        self._credentials = credentials
        self._sign_in = SignIn(credentials)
        self._shell = shell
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
            elif message["type"] == "websocket.accept" and keys.SOCKET_PROTOCOL in scope.get("subprotocols", ()):
                message["subprotocol"] = keys.SOCKET_PROTOCOL
            await send(message)

        request = HTTPConnection(scope)
        try:
            app = self._admit(request)
        except Refusal as refusal:
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": POLICY_VIOLATION})
            app = refusal_response(refusal)
        return await app(scope, receive, send_hardened)

    def _admit(self, request: HTTPConnection) -> ASGIApp:
        path, method = request.scope["path"], request.scope.get("method")
        host = self._check_host(request)
        safe = method in ("GET", "HEAD")
        if not safe:
            self._check_origin(request, host)
        if path in OPEN_PATHS or path.startswith("/static/"):
            return self._app
        if safe and _is_page(path):
            return self._admit_to_page(request, host)

        if not self._is_authorised(request, safe):
            raise Refusal("unauthorized", "The access token is missing or wrong.")
        writes = not safe and method is not None and path not in self._reading_posts
        if writes and self._read_only:
            raise Refusal("forbidden", READ_ONLY)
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

    def _admit_to_page(self, request: HTTPConnection, host: str) -> ASGIApp:
        if self._sign_in.accept(request):
            secure = self._public.scheme == "https" and host == self._public.netloc
            return self._sign_in.redirect(request, secure=secure)
        if keys.matches(_bearer(request), self._credentials.token):
            return self._app
        key = request.headers.get(keys.KEY_HEADER)
        if key is None:
            return self._shell
        if not keys.matches(key, self._credentials.page_key):
            raise Refusal("unauthorized", "This browser is not signed in.")
        return self._app

    def _is_authorised(self, request: HTTPConnection, safe: bool) -> bool:
        """Checks the token, the key or the signature.

        No cookie counts, since a browser sends cookies to every port of a host.
        """
        path, bearer = request.scope["path"], _bearer(request)
        if keys.matches(bearer, self._credentials.token):
            return True
        if path == "/mcp":
            return keys.matches(bearer, self._credentials.agent_token)
        key = self._credentials.launch_key
        offered = [request.headers.get(keys.KEY_HEADER), *request.scope.get("subprotocols", ())]
        if any(keys.matches(each, key) for each in offered):
            return True
        signature = keys.signature(key, path, request.scope["query_string"].decode("latin-1"))
        return safe and keys.matches(request.query_params.get(keys.SIGNATURE_PARAMETER), signature)


def _bearer(request: HTTPConnection) -> str | None:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return None
    return value.strip()


def _is_page(path: str) -> bool:
    return path == "/" or path.startswith("/s/")
