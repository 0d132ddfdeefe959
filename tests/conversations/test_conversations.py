"""Starting and continuing conversations on real OpenCode."""

import base64
import json
import socket
from concurrent.futures import ThreadPoolExecutor

from tests.support.harness import MODEL, environment_with_opencode
from tests.support.opencode import QUESTION, SLOW, OpenCode, script
from tests.support.server import TOKEN, message_id, run_command
from tests.support.waiting import eventually
from threadrail.demo.highlights import latency_chart


def test_fifty_identical_posts_make_one_session_one_prompt_and_one_turn(bench):
    request = bench.request("Fifty at once", title="Fifty")
    with ThreadPoolExecutor(50) as pool:
        results = list(pool.map(lambda _: bench.post("/api/conversations", request, 201), range(50)))
    ((session_id, stored_id),) = {(result["session"]["id"], result["storedMessageID"]) for result in results}
    assert (results[0]["ok"], results[0]["messageID"]) == (True, request["messageID"])
    waited = bench.wait(session_id)
    assert (waited["outcome"], waited["answer"], waited["cost"] > 0) == ("succeeded", "Noted.", True)
    assert [message_id(prompt) for prompt in bench.prompts(session_id)] == [stored_id]
    assert (len(bench.sessions(q="Fifty")), len(bench.model.turns("Fifty at once"))) == (1, 1)
    assert bench.post("/api/conversations", request | {"title": "Other"}, 409)["phase"] == "conflict"


def test_unknown_choices_are_refused_before_anything_is_made(bench):
    before = len(bench.sessions())
    faults = {
        "model": {"model": MODEL | {"modelID": "nope"}},
        "variant": {"variant": "nope"},
        "agent": {"agent": "nope"},
        "directory": {"directory": "/no/such/folder"},
        "parentID": {"parentID": "ses_nope"},
    }
    for name, fields in faults.items():
        (error,) = bench.post("/api/conversations", bench.request(messageID="reused", **fields), 400)["errors"]
        assert error.startswith(name)
    assert len(bench.sessions()) == before
    bench.finished(messageID="reused")
    assert bench.follow_up("ses_nope", "Hello", expect=404)["ok"] is False


def test_files_agents_metadata_and_a_parent_arrive(bench):
    image = f"data:image/png;base64,{base64.b64encode(latency_chart()).decode()}"
    parts = [
        {"type": "text", "text": "With parts"},
        {"type": "file", "mime": "image/png", "url": image, "filename": "chart.png"},
        {"type": "file", "mime": "text/plain", "url": (bench.home.project / "README.md").as_uri()},
        {"type": "agent", "name": "explore"},
    ]
    parent = bench.finished()
    session_id = bench.finished(parts=parts, parentID=parent, metadata={"origin": "test"}, variant="high")
    assert [session["id"] for session in bench.sessions(parentID=parent)] == [session_id]
    stored = json.dumps(bench.prompts(session_id))
    assert all(word in stored for word in ("chart.png", "README.md", "explore"))
    assert "image_url" in json.dumps(bench.model.turns("With parts")[0])


def test_a_follow_up_is_sent_once_and_keeps_the_agent(bench):
    session_id = bench.finished(agent="plan")
    for _ in range(2):
        bench.follow_up(session_id, "Still planning", messageID="follow-up")
    bench.follow_up(session_id, "Something else", messageID="follow-up", expect=409)
    bench.wait(session_id)
    bench.follow_up(session_id, "Now build", agent="build", model=MODEL | {"modelID": "scripted-mini"})
    bench.wait(session_id)
    answers = [each.get("info", each) for each in bench.messages(session_id, "Noted.")]
    assert [answer["agent"] for answer in answers] == ["plan", "plan", "build"]
    assert bench.model.turns("Now build")[0]["model"] == "scripted-mini"


def test_an_admitted_prompt_is_never_sent_again(bench):
    request = bench.request("Deleted later")
    session_id = bench.post("/api/conversations", request)["session"]["id"]
    bench.wait(session_id)
    bench.post(f"/api/sessions/{session_id}/delete")
    bench.crash_and_restart()
    assert bench.post("/api/conversations", request, 201)["session"] == {"id": session_id}
    assert len(bench.model.turns("Deleted later")) == 1


def test_a_script_can_answer_a_permission_and_a_question(bench):
    steps = [
        {"tools": [bench.home.shell("rm -f junk")]},
        {"tools": [["question", {"questions": [QUESTION]}]]},
        {"text": "All done"},
    ]
    session_id = bench.start(script(*steps))
    waited = bench.wait(session_id)
    assert (waited["outcome"], waited["pending"]["resources"]) == ("waiting", ["rm -f junk"])
    bench.crash_and_restart()
    assert bench.get("/api/inbox")["requests"] == [waited["pending"]]
    permission = f"/api/inbox/{waited['pending']['id']}"
    bench.post(permission, {}, 400)
    bench.post(permission, {"decision": "once"})
    bench.post(permission, {"decision": "once"}, 404)
    pending = bench.wait(session_id)["pending"]
    assert pending["questions"][0]["text"] == "Which colour?"
    bench.post(f"/api/inbox/{pending['id']}", {"answers": [["Blue"]]})
    assert bench.wait(session_id)["answer"] == "All done"
    assert bench.messages(session_id, '[["Blue"]]')


def test_stopping_and_failing(bench):
    session_id = bench.start(script(SLOW))
    assert bench.get(f"/api/sessions/{session_id}/wait", timeout=0.5)["outcome"] == "running"
    eventually(lambda: len(bench.messages(session_id)) > 1)
    assert bench.post(f"/api/sessions/{session_id}/stop")["stopped"] == [session_id]
    assert bench.wait(session_id)["outcome"] == "interrupted"
    bench.follow_up(session_id, script({"http_error": 400}))
    waited = bench.wait(session_id)
    assert (waited["outcome"], "scripted failure" in waited["error"]) == ("failed", True)
    bench.follow_up(session_id, script({"tools": [bench.home.shell("rm -f junk")]}))
    assert bench.wait(session_id)["outcome"] == "waiting"
    bench.post(f"/api/sessions/{session_id}/stop")
    eventually(lambda: bench.get("/api/inbox")["requests"] == [])


def test_a_session_that_another_process_runs_is_watch_only(bench):
    with OpenCode(bench.home) as other:
        session_id = other.create("Elsewhere")
        other.send(session_id, script(SLOW))
        eventually(lambda: len(bench.messages(session_id)) > 1)
        assert "Another OpenCode process" in bench.follow_up(session_id, "Me too", expect=409)["error"]
        assert "Another OpenCode process" in bench.get(f"/ui/s/{session_id}/panel")["problem"]
        bench.finished()
        other.process.kill()
    bench.follow_up(session_id, "Mine now")
    assert bench.wait(session_id)["outcome"] == "succeeded"


def test_no_secret_reaches_an_answer_or_an_agents_shell(bench):
    offer = bench.get("/api/models", directory=str(bench.home.project))
    assert (offer["models"][0]["modelID"], offer["agents"][0]["name"]) == ("scripted", "build")
    session_id = bench.finished(script({"tools": [bench.home.shell("env | grep -E 'THREADRAIL_|PASSWORD=.|^HOME'")]}))
    output = next(m["content"] for m in bench.model.turns("env | grep")[-1]["messages"] if m["role"] == "tool")
    assert [line.partition("=")[0] for line in output.split()] == ["HOME"], session_id


def test_a_body_over_50_mb_is_refused_before_it_is_sent(bench):
    with socket.create_connection(("127.0.0.1", bench.server.port)) as connection:
        headers = f"host: localhost\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {51 << 20}"
        connection.sendall(f"POST /api/conversations HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")
    padded = bench.request(agent="nope", metadata={"padding": "x" * (49 << 20)})
    assert bench.post("/api/conversations", padded, 400)["errors"][0].startswith("agent")


def test_the_run_command(bench):
    def run(*arguments, **options):
        common = ["--data-dir", bench.server.data, "--directory", bench.home.project]
        return run_command(
            bench.server.folder, "run", *arguments, *common, **options, **environment_with_opencode(bench.home)
        )

    done = run("-", "--wait", "--id", "once", stdin=script({"text": "From the command line"}))
    assert (done.returncode, done.stdout) == (0, "From the command line\n")
    again = json.loads(run(script({"text": "From the command line"}), "--id", "once", "--json").stdout)
    assert len(bench.prompts(again["session"]["id"])) == 1
    assert run("Another", "--id", "once").returncode == 2
    assert "demo/scripted" in run("Hello", "--model", "nope").stderr
    assert run(script({"http_error": 400}), "--wait", "--model", "scripted-mini").returncode == 1
    assert run(script({"tools": [bench.home.shell("rm -f junk")]}), "--wait").returncode == 3
