"""Agents that delegate, on real OpenCode."""

import json
import re
import secrets
import subprocess
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from tests.support.mcp_client import call, refusal
from tests.support.opencode import SLOW, script, tool
from tests.support.server import message_id
from tests.support.waiting import eventually
from threadrail.demo.model import text_of

REPORT = {"title": "Result", "status": "success", "summary": "Short and whole"}
MARK = "threadrailReport"


def spawn(bench, parent, *steps, **arguments):
    return call(bench.server, parent, "spawn_session", prompt=script(*steps, text=secrets.token_hex(4)), **arguments)


def reports(bench, session_id):
    return bench.get(f"/api/sessions/{session_id}/reports")["reports"]


def delivered(bench, parent, count):
    eventually(lambda: len(bench.messages(parent, MARK)) >= count, 90)
    bench.wait(parent)
    found = bench.messages(parent, MARK)
    assert len(found) == count
    return found


def awaits_delivery(bench, parent):
    with closing(apsw.Connection(str(bench.server.data / "state.db"), flags=apsw.SQLITE_OPEN_READONLY)) as state:
        return state.execute("select count(*) from delivery where parent_id = ?", (parent,)).get


@pytest.mark.slow_on_1x
def test_three_waves_of_a_worker_a_reviewer_and_a_crash(bench):
    summary = "".join(f"Line {number} 😀 of the findings.\n" for number in range(3200))
    assert len(summary.encode()) > 100_000
    read_back = {}

    def improvise(prompt, since):
        results = [json.loads(text_of(message)) for message in since if message["role"] == "tool"]
        if prompt.startswith("Work") and not results:
            return {"tools": [tool("post_report", title="Findings", status="success", summary=summary)]}
        if prompt.startswith("Review") and not any("abstract" in result for result in results):
            worker = prompt.split()[1]
            if not results or results[-1]["hasMore"]:
                return {
                    "tools": [tool("read_report", threadId=worker, offset=results[-1]["nextOffset"] if results else 0)]
                }
            read_back[worker] = "".join(result["body"] for result in results)
            return {"tools": [tool("post_report", title="Reviewed", status="success", summary="It holds.")]}
        if "Title: Findings" in prompt and not results:
            worker = re.search(r"threadId: (\S+)", prompt)[1]
            return {
                "tools": [
                    tool("spawn_session", prompt=f"Review {worker} now"),
                    tool("spawn_session", prompt=script({"http_error": 400}, text=worker)),
                ]
            }
        return {"text": "Noted."}

    bench.model.improvise = improvise
    parent = bench.finished(agent="plan", title="Lead")
    for wave in (1, 2, 3):
        bench.follow_up(
            parent,
            script({"tools": [tool("spawn_session", prompt=f"Work on wave {wave}")]}, text=f"Wave {wave} begins"),
        )
        deliveries = delivered(bench, parent, 3 * wave)
        before, woken = bench.model.turns(f"Wave {wave} begins")[-1], bench.model.turns("Title: Findings")
        woken = next(request for request in woken if f"Wave {wave} begins" in json.dumps(request))
        assert (
            0
            < len(json.dumps(woken, ensure_ascii=False).encode()) - len(json.dumps(before, ensure_ascii=False).encode())
            < 2000
        )
        assert sum("scripted failure" in json.dumps(each) for each in deliveries) == wave
        assert bench.messages(parent)[-1] not in deliveries
    assert list(read_back.values()) == [summary] * 3
    assert {each.get("info", each)["agent"] for each in bench.messages(parent, "Noted.")} == {"plan"}
    assert "threadrail_post_report" in text_of(bench.model.turns("Work on wave 1\n")[0]["messages"][-1])


def test_a_silent_child_and_a_stopped_one_are_spoken_for_but_a_waiting_one_is_not(bench):
    parent = bench.finished()
    asking = spawn(bench, parent, {"tools": [bench.home.shell("rm -f junk")]})["threadId"]
    middle = spawn(bench, parent, {"tools": [tool("spawn_session", prompt=script(SLOW))]}, {"text": "I wait."})[
        "threadId"
    ]
    eventually(
        lambda: (
            bench.messages(middle, "I wait.")
            and bench.get("/api/inbox")["requests"]
            and bench.sessions(parentID=middle)
        )
    )
    silent = spawn(bench, parent, {"text": "My last words"})["threadId"]
    (report,) = eventually(lambda: reports(bench, silent))
    assert (report["origin"], report["status"], "My last words" in report["abstract"]) == ("system", "partial", True)
    assert reports(bench, asking) == reports(bench, middle) == []
    assert bench.wait(parent)["pending"]["sessionID"] == asking

    assert call(bench.server, parent, "stop_session", threadId=asking)["stopped"] == [asking]
    assert eventually(lambda: reports(bench, asking))[0]["title"] == "The session was stopped"
    sent = call(
        bench.server,
        parent,
        "send_to_session",
        threadId=silent,
        message=script({"tools": [tool("post_report", **REPORT)]}),
    )
    assert sent["delivery"] == "started"
    assert "Short and whole" in json.dumps(delivered(bench, parent, 3))
    bench.post(f"/api/sessions/{middle}/stop", {"descendants": True})


@pytest.mark.slow_on_1x
def test_delivery_is_once_across_kills_and_to_a_busy_parent(bench):
    parent = bench.finished()
    child = spawn(bench, parent, SLOW)["threadId"]
    bench.follow_up(parent, script({"tools": [bench.home.shell("sleep 2")]}))
    bench.post(f"/api/sessions/{child}/reports", REPORT | {"title": "First"})
    bench.crash_and_restart()
    delivered(bench, parent, 1)
    other = spawn(bench, parent, SLOW)["threadId"]
    eventually(lambda: len(bench.messages(other)) > 1)
    bench.post(f"/api/sessions/{child}/reports", REPORT | {"title": "Second"})
    bench.kill_opencode()
    text = json.dumps(delivered(bench, parent, 4))
    assert [text.count(f"Title: {title}") for title in ("First", "Second", "The session")] == [1, 1, 2]
    bench.follow_up(parent, script({"tools": [tool("list_sessions")]}))
    bench.wait(parent)
    assert bench.messages(parent, '\\"sessions\\":')


def test_delivery_waits_for_a_staged_undo_and_is_dropped_if_the_spawn_is_undone(bench):
    parent = bench.finished()
    spawning = bench.follow_up(parent, script({"tools": [tool("spawn_session", prompt=script(SLOW))]}))[
        "storedMessageID"
    ]
    bench.wait(parent)
    child = bench.sessions(parentID=parent)[0]["id"]
    other_parent = bench.finished()
    other_child = bench.finished(parentID=other_parent)
    for count, (title, ending) in enumerate((("Waited", "redo"), ("Dropped", "prompt")), 1):
        bench.post(f"/api/sessions/{parent}/undo", {"messageID": spawning})
        posted = bench.post(f"/api/sessions/{child}/reports", REPORT | {"title": title})
        bench.post(f"/api/sessions/{other_child}/reports", REPORT)
        delivered(bench, other_parent, count)  # a later report has had its turn
        assert awaits_delivery(bench, parent) == 1
        assert "undone" in bench.get(f"/ui/s/{parent}/panel")["html"]
        if ending == "redo":
            bench.post(f"/api/sessions/{parent}/redo")
            delivered(bench, parent, 1)
        else:
            bench.follow_up(parent, "This makes the undo final")
    later = spawn(bench, parent, {"tools": [tool("post_report", **REPORT)]})["threadId"]
    (only,) = delivered(bench, parent, 1)
    assert later in json.dumps(only)
    assert spawning not in map(message_id, bench.messages(parent))
    assert bench.get(f"/api/reports/{posted['reportId']}")["title"] == "Dropped"
    bench.post(f"/api/sessions/{child}/stop")


@pytest.mark.slow_on_1x
def test_repeats_limits_and_stopping_a_family(bench):
    parent = bench.start(script(SLOW, text="Head of the family"))
    request = {"prompt": script(SLOW), "title": "Twin"}
    first = call(bench.server, parent, "spawn_session", **request)
    assert call(bench.server, parent, "spawn_session", **request) == first
    assert first == {"threadId": first["threadId"], "title": "Twin", "directory": str(bench.home.project)}
    assert "agent nope" in refusal(bench.server, parent, "spawn_session", prompt="x", agent="nope")
    line = [first["threadId"]]
    for _ in range(2):
        line.append(spawn(bench, line[-1], SLOW)["threadId"])
    assert "3 deep" in refusal(bench.server, line[-1], "spawn_session", prompt="Deeper")
    children = [first["threadId"], *(spawn(bench, parent, SLOW)["threadId"] for _ in range(7))]
    assert "8 live children" in refusal(bench.server, parent, "spawn_session", prompt="One more")
    eventually(lambda: all(len(bench.messages(child)) > 1 for child in children))
    assert len(bench.post(f"/api/sessions/{parent}/stop", {"descendants": True})["stopped"]) == 11
    assert bench.wait(parent)["state"] == "stopped"

    def all_delivered():
        assert bench.get(f"/api/sessions/{parent}/wait", timeout=0)["state"] == "stopped"
        return all(reports(bench, child) for child in children) and not awaits_delivery(bench, parent)

    eventually(all_delivered, 60)
    assert bench.wait(parent)["state"] == "stopped"
    assert not [request for request in bench.model.turns("[Report from") if "Head of the family" in json.dumps(request)]


@pytest.mark.parametrize("isolation", ["shared", "worktree"])
def test_a_plan_session_gains_no_write_access_by_spawning(bench, isolation):
    parent = bench.finished(agent="plan")
    steps = {"tools": [bench.home.write("forbidden.txt", "x")]}, {"tools": [tool("post_report", **REPORT)]}
    child = spawn(bench, parent, *steps, agent="build", isolation=isolation)
    assert eventually(lambda: reports(bench, child["threadId"]))[0]["origin"] == "agent"
    assert not Path(child["directory"], "forbidden.txt").exists()


def test_a_worktree_childs_edits_land_in_its_worktree(bench):
    parent = bench.finished()
    child = spawn(
        bench,
        parent,
        {"tools": [bench.home.write("made.txt", "mine\n")]},
        {"tools": [tool("post_report", **REPORT)]},
        isolation="worktree",
    )
    delivered(bench, parent, 1)
    assert Path(child["directory"], "made.txt").read_text() == "mine\n"
    assert not (bench.home.project / "made.txt").exists()
    assert subprocess.check_output(["git", "branch", "--show-current"], cwd=child["directory"], text=True).startswith(
        "threadrail/"
    )
    assert [session["id"] for session in bench.sessions(parentID=parent)] == [child["threadId"]]
    assert call(bench.server, parent, "read_report", threadId=child["threadId"])["body"] == "Short and whole"
