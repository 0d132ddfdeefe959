"""Walks every route to check the rules of token, host and origin."""

import re
import time

import pytest
from starlette.routing import Route
from starlette.websockets import WebSocketDisconnect

from tests.support.server import BEARER, CREDENTIALS, TOKEN, application
from threadrail.domain.credentials import CODE_SECONDS, Credentials
from threadrail_shared import keys
from threadrail_shared.keys import KEY_HEADER

EARLIER_LAUNCH = Credentials(TOKEN, CREDENTIALS.origin)
OPEN_PATHS = ("/api/health", "/ui/launch")
SOCKET = "ws://127.0.0.1:4747/ui/live"
READING_POSTS = re.compile(r"/api/session-history/|/ui/(window|outline|sessions|find.*|labels|summaries|locate)$")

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


def opened(http, headers):
    """The routes that let these headers in. A page's empty shell does not count."""
    answers = {path: http.request(method, path, headers=headers) for method, path in requests(http)}
    return {path for path, answer in answers.items() if answer.status_code != 401 and 'id="sign-in"' not in answer.text}


def test_nothing_opens_without_a_current_secret(anonymous):
    cookies = [TOKEN, keys.derive(TOKEN, "cookie"), CREDENTIALS.page_key, CREDENTIALS.launch_key]
    bearers = ["", "wrong", CREDENTIALS.page_key, CREDENTIALS.launch_key, EARLIER_LAUNCH.agent_token]
    for headers in [
        {},
        {KEY_HEADER: EARLIER_LAUNCH.launch_key},
        *({"cookie": f"{CREDENTIALS.cookie_name}={cookie}"} for cookie in cookies),
        *({"authorization": f"Bearer {bearer}"} for bearer in bearers),
    ]:
        assert opened(anonymous, headers) == {*OPEN_PATHS}, headers
    assert anonymous.get(f"/api/sessions?token={TOKEN}").status_code == 401
    assert anonymous.get("/static/app.css").status_code == 200


def test_each_lesser_secret_opens_only_its_own_routes(anonymous):
    pages = {"/", "/s/1", "/s/1/m/1"}
    everything = {path for _, path in requests(anonymous)}
    assert opened(anonymous, {"authorization": f"Bearer {CREDENTIALS.agent_token}"}) == {"/mcp", *OPEN_PATHS}
    assert opened(anonymous, {KEY_HEADER: CREDENTIALS.page_key}) == {*pages, *OPEN_PATHS}
    assert opened(anonymous, {KEY_HEADER: CREDENTIALS.launch_key}) == everything - pages - {"/mcp"}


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


def test_the_socket_needs_the_key_of_this_launch(anonymous):
    for key in (CREDENTIALS.page_key, EARLIER_LAUNCH.launch_key):
        with pytest.raises(WebSocketDisconnect), anonymous.websocket_connect(SOCKET, ["threadrail", key]):
            pass
    with anonymous.websocket_connect(SOCKET, ["threadrail", CREDENTIALS.launch_key]) as socket:
        assert socket.accepted_subprotocol == "threadrail"
        assert socket.receive_json()["type"]


def test_signing_in_hands_over_the_key_and_leaves_a_cookie_that_shows_nothing(writer, anonymous):
    writer.session(messages=1, title="Private title")
    assert anonymous.get("/s/ses_a").status_code == 401
    response = anonymous.get(f"/s/ses_a?a=1&token={TOKEN}")
    # Browsers that were signed in by an earlier release hold this very key.
    key = "ae8f462c6d42699b6e87604962653dbc22806e4216844435ff9086ab9ed47cfa"
    assert (response.status_code, response.headers["location"]) == (303, f"/s/ses_a?a=1#key={key}")
    assert dict(response.cookies) == {CREDENTIALS.cookie_name: "signed-in"}
    shell = anonymous.get("/s/ses_a")
    assert (shell.status_code, "Private title" in shell.text) == (200, False)
    page = anonymous.get("/s/ses_a", headers={KEY_HEADER: key})
    assert "Private title" in page.text
    assert key not in page.text
    assert "script-src 'self' 'wasm-unsafe-eval';" in page.headers["content-security-policy"]


def test_a_code_signs_in_once_and_not_for_long(anonymous, monkeypatch):
    def status(code):
        anonymous.cookies.clear()
        return anonymous.get("/", params={"code": code}).status_code

    code, late = CREDENTIALS.new_code(), CREDENTIALS.new_code()
    assert [status(code), status(code), status(EARLIER_LAUNCH.new_code()), status("x.y")] == [303, 401, 401, 401]
    later = time.time() + CODE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert status(late) == 401


def test_a_signature_opens_one_address(writer, anonymous):
    writer.session("ses_a b", messages=1)
    writer.session("ses_b")
    url = keys.signed_url(CREDENTIALS.launch_key, "/api/sessions/ses_a%20b/export?format=md")
    assert "message 0" in anonymous.get(url).text
    assert keys.signed_url(CREDENTIALS.launch_key, url) == url
    earlier = keys.signed_url(EARLIER_LAUNCH.launch_key, url)
    for other in (url.replace("a%20b", "b"), url.replace("=md", "=json"), f"{url}&format=json", earlier):
        assert anonymous.get(other).status_code == 401, other
    assert anonymous.post(keys.signed_url(CREDENTIALS.launch_key, "/api/sessions/ses_b/delete")).status_code == 401


def test_a_launch_on_another_port_cannot_be_relayed(anonymous):
    answer = anonymous.get("/ui/launch?challenge=c").text
    assert keys.proven_key(CREDENTIALS.page_key, CREDENTIALS.origin, "c", answer) == CREDENTIALS.launch_key
    assert keys.proven_key(CREDENTIALS.page_key, CREDENTIALS.origin, "another", answer) is None
    assert keys.proven_key(CREDENTIALS.page_key, "http://127.0.0.1:4748", "c", answer) is None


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
