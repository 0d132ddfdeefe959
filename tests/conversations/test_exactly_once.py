"""One session and one prompt, whatever is lost on the way and wherever the server is killed."""

import re
import threading

import httpx2
import pytest

from tests.support.harness import proxied
from tests.support.opencode import PASSWORD, script
from tests.support.server import application
from tests.support.waiting import eventually
from threadrail.conversations import service
from threadrail.live import connections
from threadrail.live.activity import Activity
from threadrail.sources.opencode.api import client

STEPS = {"create": re.compile(r"(/api)?/session$"), "prompt": re.compile(r".*/prompt(_async)?$")}


@pytest.fixture(
    scope="module",
    params=[pytest.param(m, id=f"{m}.x", marks=pytest.mark.xdist_group(f"proxied-{m}")) for m in (2, 1)],
)
def bench(request, tmp_path_factory):
    with proxied(tmp_path_factory.mktemp("proxied"), request.param) as running:
        yield running


def once_at(bench, step, fault):
    def at_step(method, path, forward):
        if method == "POST" and STEPS[step].match(path):
            bench.proxy.fault = None
            return fault(forward)
        return None

    bench.proxy.fault = at_step


def assert_once(bench, request):
    result = bench.post("/api/conversations", request, 201)
    assert bench.wait(result["session"]["id"])["outcome"] == "succeeded"
    assert [session["id"] for session in bench.sessions(q=request["title"])] == [result["session"]["id"]]
    (prompt,) = bench.prompts(result["session"]["id"])
    assert str(prompt).count(request["title"]) == 1
    assert len(bench.model.turns(request["title"])) == 1
    bench.post("/api/conversations", request | {"title": "Another"}, 409)


def unique(bench, **fields):
    request = bench.request(**fields)
    return request | {"title": request["messageID"], "parts": [{"type": "text", "text": request["messageID"]}]}


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("arrives", [False, True], ids=["before", "after"])
def test_killed_at_each_step(bench, step, arrives):
    def crash(forward):
        if arrives:
            forward()
        bench.server.process.kill()
        return "drop"

    request, before = unique(bench), len(bench.sessions())
    once_at(bench, step, crash)
    with pytest.raises(httpx2.HTTPError):
        bench.http.post("/api/conversations", json=request)
    bench.crash_and_restart()
    bench.post("/api/conversations", request | {"title": "Another"}, 409)
    assert_once(bench, request)
    assert len(bench.sessions()) == before + 1


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("fault", ["reply dropped", "error after the effect", "late request"])
def test_a_502_is_settled_by_looking(bench, step, fault):
    faults = {
        "reply dropped": lambda forward: forward() and "drop",
        "error after the effect": lambda forward: forward() and 503,
        "late request": lambda forward: threading.Timer(1, forward).start() or "drop",
    }
    parent = bench.finished()
    request = unique(bench, parentID=parent)
    once_at(bench, step, faults[fault])
    failed = bench.post("/api/conversations", request, 502)
    assert (failed["phase"], failed.get("ambiguous"), "session" in failed) == (
        step,
        step == "prompt" or None,
        step == "prompt",
    )
    assert_once(bench, request)
    assert len(bench.sessions(parentID=parent)) == 1


@pytest.mark.parametrize("step", STEPS)
def test_a_rejection_is_generic_and_frees_the_key(bench, step):
    request = unique(bench)
    once_at(bench, step, lambda forward: 422)
    failed = bench.post("/api/conversations", request, 400)
    assert (failed["phase"], failed.get("ambiguous")) == (step, None if step == "create" else False)
    assert f"phase={step} status=422 ambiguous=False" in bench.server.log
    logged = bench.server.log.split("\n", 1)[1]
    for private in ("secret", str(bench.proxy.server_port), str(bench.home.project), request["title"]):
        assert private not in failed["error"] + logged
    assert_once(bench, request)


def test_a_disconnect_does_not_abort(bench):
    request, released = unique(bench), threading.Event()
    once_at(bench, "create", lambda forward: released.wait() and None)
    with pytest.raises(httpx2.TimeoutException):
        bench.http.post("/api/conversations", json=request, timeout=0.5)
    released.set()
    eventually(lambda: bench.model.turns(request["title"]))
    assert_once(bench, request)


@pytest.fixture
def impatient(bench, tmp_path, monkeypatch):
    """A second Threadrail, in this process, whose waits are short."""
    monkeypatch.setenv("OPENCODE_PASSWORD", PASSWORD)
    bench.finished()
    with application(bench.home.database, tmp_path, opencode_url=bench.proxy.url) as http:
        eventually(lambda: http.get("/api/status").json()["agent"]["state"] == "connected")
        yield http


@pytest.mark.parametrize("step", STEPS)
def test_silence_is_a_502_after_the_timeout(bench, impatient, monkeypatch, step):
    request, released = unique(bench), threading.Event()
    impatient.get("/api/models", params={"directory": request["directory"]})
    once_at(bench, step, lambda forward: released.wait() and "drop")
    with monkeypatch.context() as patch:
        patch.setattr(service, f"{step.upper()}_SECONDS", 0.5)
        failed = impatient.post("/api/conversations", json=request)
    released.set()
    assert (failed.status_code, failed.json()["phase"]) == (502, step)
    assert impatient.post("/api/conversations", json=request).status_code == 201


def test_a_failure_to_mark_the_session_is_logged_and_swallowed(bench, impatient, monkeypatch, caplog):
    monkeypatch.setattr(Activity, "mark_prompted", lambda *_: 1 / 0)
    assert impatient.post("/api/conversations", json=unique(bench)).status_code == 201
    assert "could not be marked as prompted" in caplog.text


def test_a_stalled_event_stream_is_replaced_and_the_state_read_again(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENCODE_PASSWORD", PASSWORD)
    monkeypatch.setattr(client, "STALL_SECONDS", 0.5)
    monkeypatch.setattr(connections, "READY_SECONDS", 0.1)
    released = threading.Event()
    session_id = bench.start(script({"tools": [bench.home.shell("rm -f junk")]}))
    pending = bench.wait(session_id)["pending"]
    bench.proxy.fault = lambda method, path, forward: path.endswith("/event") and released.wait() and "drop"
    with application(bench.home.database, tmp_path, opencode_url=bench.proxy.url) as http:
        assert http.post("/api/conversations", json=unique(bench)).status_code == 502
        bench.proxy.fault = None
        assert eventually(lambda: http.get("/api/inbox").json()["requests"]) == [pending]
    released.set()
    bench.post(f"/api/sessions/{session_id}/stop")


def test_a_204_alone_does_not_count_as_accepted(bench, impatient, monkeypatch):
    if bench.major == 2:  # it answers once the prompt is stored, under an ID of ours and not the client's
        result = impatient.post("/api/conversations", json=unique(bench, messageID="msg_000")).json()
        assert re.fullmatch("msg_[0-9a-f]{26}", result["storedMessageID"])
        return
    monkeypatch.setattr(service, "PROMPT_SECONDS", 0.5)
    once_at(bench, "prompt", lambda forward: 204)
    assert impatient.post("/api/conversations", json=unique(bench)).json()["ambiguous"] is True


def test_interrupted_services_are_started_again_in_1x(bench):
    asked = []

    def interrupted(method, path, forward):
        asked.append(path)
        return path == "/config/providers" and "/instance/dispose" not in asked and 499

    bench.proxy.fault = interrupted
    assert bench.post("/api/models", {"directory": str(bench.home.project)})["models"]
    bench.proxy.fault = None
    assert ("/instance/dispose" in asked) == (bench.major == 1)
    bench.finished()


def test_a_report_that_is_refused_for_good_is_shown_and_holds_up_no_other(bench):
    parent = bench.finished()
    child = bench.finished(parentID=parent)

    def post(title):
        return bench.post(f"/api/sessions/{child}/reports", {"title": title, "status": "success", "summary": "Text"})

    bench.proxy.fault = lambda method, path, forward: path.endswith(("/synthetic", "/prompt_async")) and 400
    refused = post("Refused")["reportId"]
    eventually(lambda: "has not been delivered. OpenCode rejected the prompt. Read Try again" in bench.panel(parent))
    bench.proxy.fault = None
    post("Later")
    eventually(lambda: bench.messages(parent, "Title: Later"))
    assert not bench.messages(parent, "Title: Refused")
    bench.post(f"/ui/deliveries/{refused}/retry")
    eventually(lambda: bench.messages(parent, "Title: Refused"))


def test_a_request_that_was_called_off_never_arrives(bench):
    request = bench.request("Called off")
    assert bench.post("/ui/call-off", {"messageID": request["messageID"]})["arrivedIn"] is None
    bench.post("/api/conversations", request, 409)
    request = bench.request("Arrived")
    session_id = bench.post("/api/conversations", request)["session"]["id"]
    assert bench.post("/ui/call-off", {"messageID": request["messageID"]})["arrivedIn"] == session_id
