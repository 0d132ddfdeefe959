"""Walks every route to check the rules of token, host and origin."""

import re

import pytest
from starlette.routing import Route
from starlette.websockets import WebSocketDisconnect

from tests.support.server import BEARER, TOKEN, application
from threadrail.security import KEY_COOKIE, KEY_HEADER, Credentials

SECRETS = Credentials(TOKEN)
COOKIE = {"cookie": f"{SECRETS.cookie_name}={SECRETS.cookie}"}
SOCKET = "ws://127.0.0.1:4747/ui/live"
READING_POSTS = re.compile(r"/api/session-history/|/ui/(window|outline|sessions|find|locate)$")

pytestmark = pytest.mark.parametrize("major", [2])


@pytest.fixture
def anonymous(http):
    del http.headers["authorization"]
    return http


def requests(http):
    routes = [route for route in http.app.routes if isinstance(route, Route) and not route.path.startswith("/static/")]
    assert len(routes) > 10
    for route in routes:
        for method in (route.methods or {"POST"}) - {"HEAD"}:
            yield method, re.sub(r"\{.*?\}", "1", route.path)


def writes(http):
    return [path for method, path in requests(http) if method == "POST" and not READING_POSTS.match(path)]


def test_every_route_but_health_needs_the_token(anonymous):
    wrong = [{}, {"authorization": "Bearer wrong"}, {"cookie": f"{SECRETS.cookie_name}={TOKEN}"}]
    wrong += [{"authorization": f"Bearer {secret}"} for secret in (SECRETS.cookie, SECRETS.page_key)]
    for method, path in requests(anonymous):
        for headers in wrong:
            expected = 200 if path == "/api/health" else 401
            assert anonymous.request(method, path, headers=headers).status_code == expected, path
    assert anonymous.get(f"/api/sessions?token={TOKEN}").status_code == 401
    assert anonymous.get("/static/app.css").status_code == 200


def test_the_agents_token_opens_mcp_alone(anonymous):
    headers = {"authorization": f"Bearer {SECRETS.agent_token}"}
    for method, path in requests(anonymous):
        refused = anonymous.request(method, path, headers=headers).status_code == 401
        assert refused is (path not in ("/mcp", "/api/health")), path


def test_every_route_refuses_a_foreign_host(http):
    for method, path in [*requests(http), ("GET", "/static/app.css")]:
        assert http.request(method, path, headers={"host": "evil.example:4747"}).status_code == 403, path
    assert http.get("/api/sessions", headers={"host": "[::1]:9"}).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://127.0.0.1:4748"},
        {"origin": "null"},
        {"origin": "https://evil.example"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_unsafe_methods_and_the_socket_must_be_same_origin(http, headers):
    for method, path in requests(http):
        if method == "POST":
            assert http.post(path, headers=headers).status_code == 403, path
    with pytest.raises(WebSocketDisconnect), http.websocket_connect(SOCKET, headers=dict(headers)):
        pass


def test_the_socket_needs_the_cookie(anonymous):
    own = {"origin": "http://127.0.0.1:4747"}
    with pytest.raises(WebSocketDisconnect), anonymous.websocket_connect(SOCKET, headers=dict(own)):
        pass
    with anonymous.websocket_connect(SOCKET, headers=own | COOKIE) as socket:
        assert socket.receive_json()["type"]


def test_signing_in_sets_a_cookie_that_is_not_the_token(anonymous):
    response = anonymous.get(f"/s/ses_a?a=1&token={TOKEN}")
    assert (response.status_code, response.headers["location"]) == (303, "/s/ses_a?a=1")
    assert TOKEN not in str(response.headers)
    assert "HttpOnly" in response.headers.get_list("set-cookie")[0]
    assert response.cookies[KEY_COOKIE] == SECRETS.page_key
    page = anonymous.get("/")
    assert page.status_code == 200
    assert SECRETS.page_key not in page.text
    assert "script-src 'self' 'wasm-unsafe-eval';" in page.headers["content-security-policy"]


def test_the_cookie_alone_reads_but_changes_nothing(anonymous):
    assert anonymous.post("/ui/sessions", headers=COOKIE).status_code == 200
    for path in writes(anonymous):
        assert anonymous.post(path, headers=COOKIE).status_code in (401, 403), path
        if path != "/mcp":
            assert anonymous.post(path, headers=COOKIE | {KEY_HEADER: SECRETS.page_key}).status_code not in (401, 403)


def test_read_only_refuses_every_write(writer, tmp_path):
    with application(writer.path, tmp_path, read_only=True) as http:
        assert http.post("/ui/sessions").status_code == 200
        for path in writes(http):
            assert "--read-only" in http.post(path).json()["message"], path


def test_a_public_url_allows_its_host_and_origin(writer, tmp_path):
    with application(writer.path, tmp_path, public_url="https://box.example") as http:
        proxied = BEARER | {"host": "box.example", "origin": "https://box.example"}
        assert http.post("/ui/sessions", headers=proxied).status_code == 200
        assert "Secure" in http.get(f"/?token={TOKEN}", headers={"host": "box.example"}).headers["set-cookie"]


def test_bad_bodies_get_a_clear_refusal(http):
    for body, status in ((b"{", 400), (b"[]", 400), (b"\xff", 400), (b"[" * 100_000, 400), (b" " * (2 << 20), 413)):
        response = http.post("/api/session-history/window", content=body)
        assert (response.status_code, response.json()["status"]) == (status, "blocked")
