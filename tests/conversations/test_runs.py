"""What a run is sent, what it may do, and what state it is said to be in, on real OpenCode."""

import base64
import json
import secrets
from contextlib import contextmanager

import pytest

from tests.support import tool_server
from tests.support.harness import words_of
from tests.support.mcp_client import call, refusal
from tests.support.opencode import QUESTION, SLOW, script, tool
from tests.support.repositories import repository
from tests.support.server import run_command
from tests.support.waiting import eventually

MINI = {"providerID": "demo", "modelID": "scripted-mini"}
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"
PROGRESS = tool("post_report", title="So far", status="partial", summary="Half done")


def file_part(name, mime, content):
    url = f"data:{mime};base64,{base64.b64encode(content).decode()}"
    return {"type": "file", "mime": mime, "filename": name, "url": url}


@contextmanager
def answering(bench, *steps):
    """The model's next calls get these steps, whatever they ask."""
    waiting, usual = list(steps), bench.model.answer
    bench.model.answer = lambda request: waiting.pop(0) if waiting else usual(request)
    try:
        yield
    finally:
        del bench.model.answer


def pending(bench, session_id):
    request = bench.wait(session_id)["pending"]
    (item,) = (each for each in bench.get("/ui/inbox") if each["id"] == request["id"])
    return request, words_of(item["html"])


def held_until_told(bench):
    """A step that runs until the file that comes with it is made."""
    signal = bench.home.project / ".git" / secrets.token_hex(4)
    return {"tools": [bench.home.shell(f"until [ -e {signal} ]; do sleep 0.05; done")]}, signal


def running(bench, session_id):
    eventually(lambda: bench.messages(session_id, '"status": "running"'))


def ways_of(bench, session_id):
    """The agent and the model of each step."""
    infos = [each.get("info", each) for each in bench.messages(session_id)]
    steps = [info for info in infos if "assistant" in (info.get("role"), info.get("type"))]
    return [(step["agent"], step.get("modelID") or step["model"]["id"]) for step in steps]


def test_a_rate_limit_shows_its_cause_and_its_time_and_is_got_over(bench):
    limit = {"http_error": 429, "message": "Slow down", "headers": {"retry-after": "2"}}
    with answering(bench, limit):
        session_id = bench.start()
        waited = eventually(
            lambda: (seen := bench.get(f"/api/sessions/{session_id}/wait", timeout=0))["state"] == "retrying" and seen
        )
    assert (waited["outcome"], waited["error"], waited["retryAt"] > 0) == ("running", "Slow down", True)
    assert "The provider said: Slow down" in bench.panel(session_id)
    assert (bench.wait(session_id)["state"], bench.panel(session_id)) == ("succeeded", "")


def test_a_stop_between_tries_is_a_stop(bench):
    session_id = bench.start(script({"http_error": 429, "headers": {"retry-after": "20"}}))
    eventually(lambda: "Trying again" in bench.panel(session_id))
    bench.post(f"/api/sessions/{session_id}/stop")
    assert bench.wait(session_id)["state"] == "stopped"


def test_a_cut_off_answer_says_so_and_cached_tokens_count_once(bench):
    usage = {"prompt_tokens_details": {"cached_tokens": 800}}
    session_id = bench.start(script({"text": "Half of it", "finish": "length"}))
    waited = bench.wait(session_id)
    assert "cut off at the model’s limit" in bench.transcript(session_id)
    if bench.major == 1:  # 2.x has the model go on by itself
        assert (waited["outcome"], waited["state"], waited["answer"]) == ("succeeded", "cut_off", "Half of it")
        assert bench.panel(session_id) == "The last answer was cut off. Continue"
    bench.follow_up(session_id, script({"text": "Cached", "usage": usage}))
    bench.wait(session_id)
    assert bench.get(f"/ui/s/{session_id}/panel")["contextTokens"] == 1200
    assert bench.messages(session_id, '"read": 800')


def test_a_compaction_lowers_the_meter_and_a_failed_one_is_a_failure(bench):
    session_id = bench.finished("The first words")
    with answering(bench, {"http_error": 400}):
        bench.post(f"/api/sessions/{session_id}/compact")
        assert bench.wait(session_id)["outcome"] == "failed"
    shown = bench.transcript(session_id)
    assert ("The compaction failed" in shown, "Context compacted" in shown) == (True, False)
    assert bench.panel(session_id) == "The compaction failed. Retry"
    bench.post(f"/api/sessions/{session_id}/compact")
    assert bench.wait(session_id)["outcome"] == "succeeded"
    assert bench.get(f"/ui/s/{session_id}/panel")["contextTokens"] == 200
    bench.turn(session_id)
    assert "A scripted summary" in str(bench.model.requests[-1])


def test_an_overflow_that_a_compaction_gets_over_is_a_success(bench):
    session_id = bench.finished()
    with answering(bench, {"http_error": 400, "message": "This model's maximum context length is 10 tokens"}):
        bench.follow_up(session_id, "Too much")
        assert bench.wait(session_id)["outcome"] == "succeeded"
    assert "Context compacted" in bench.transcript(session_id)
    assert "dot failed" not in bench.post("/ui/sessions", {"limit": 2})["html"]


def test_a_failure_is_one_card_and_a_redo_adds_none(bench):
    session_id = bench.finished()
    prompt = bench.follow_up(session_id, script({"http_error": 400}))["storedMessageID"]
    assert bench.wait(session_id)["error"] == "scripted failure"
    eventually(lambda: "The run failed" in bench.transcript(session_id))
    shown = bench.transcript(session_id)
    bench.post(f"/api/sessions/{session_id}/undo", {"messageID": prompt})
    bench.post(f"/api/sessions/{session_id}/redo")
    bench.wait(session_id)
    assert (shown.count("The run failed"), bench.transcript(session_id).count("Done")) == (1, shown.count("Done"))
    assert bench.panel(session_id) == "The last run failed. Retry"


def test_a_permission_shows_the_whole_call_and_how_far_always_reaches(bench):
    session_id = bench.start(script({"tools": [bench.home.shell("cd backups && rm *.sql # \x1b[2K")]}))
    request, shown = pending(bench, session_id)
    assert (request["input"]["command"][:22], request["always"]) == ("cd backups && rm *.sql", ["rm *"])
    assert "cd backups && rm *.sql # \\x1b[2K" in shown
    assert "Always allow rm *" in shown
    assert ("this project, for good" if bench.major == 2 else "until OpenCode restarts") in shown
    bench.post(f"/api/inbox/{request['id']}", {"decision": "reject", "message": "Use the bin"})
    bench.wait(session_id)
    assert "rejected: Use the bin" in bench.transcript(session_id)
    bench.follow_up(session_id, script({"tools": [bench.home.shell("rm x")]}))
    bench.post(f"/api/inbox/{pending(bench, session_id)[0]['id']}", {"decision": "reject"})
    assert (bench.wait(session_id)["state"], bench.transcript(session_id).count("rejected")) == ("stopped", 2)


def test_a_question_is_not_answered_with_nothing(bench):
    session_id = bench.start(script({"tools": [["question", {"questions": [QUESTION]}]]}))
    path = f"/api/inbox/{pending(bench, session_id)[0]['id']}"
    assert bench.post(path, {"answers": [[]]}, 400)["message"] == "“Which colour?” needs an answer."
    bench.post(path, {"answers": ["Red"]})


def test_only_a_post_starts_a_folders_programs_and_they_can_ask_the_user(bench, tmp_path):
    folder = repository(tmp_path / "c", {"opencode.json": json.dumps(tool_server.configuration(bench.major))})
    assert bench.get("/api/models", directory=str(folder))["directory"] is None
    assert bench.http.get("/ui/suggestions", params={"kind": "/", "directory": str(folder)}).status_code == 405
    bench.finished()
    assert not (folder / "started").exists()
    session_id = bench.finished(directory=str(folder))
    eventually(lambda: bench.turn(session_id) and "ops_deploy" in str(bench.model.requests[-1]["tools"]))
    assert (folder / "started").exists()
    assert bench.get("/api/models", directory=str(folder))["directory"] == str(folder)
    asked = {"production": ("Which region? Region", [["eu"], []]), "a page": ("example.org/ok", ["I have done that"])}
    for target, (words, answers) in asked.items():
        bench.follow_up(session_id, script({"tools": [["ops_deploy", {"to": target}]]}))
        request, shown = pending(bench, session_id)
        assert (request["input"], f"to {target}" in shown) == ({"to": target}, True)
        bench.post(f"/api/inbox/{request['id']}", {"decision": "once"})
        if bench.major == 2:
            request, shown = pending(bench, session_id)
            assert words in shown
            bench.post(f"/api/inbox/{request['id']}", {"answers": answers})
        assert bench.wait(session_id)["outcome"] == "succeeded"
    assert bench.major == 1 or bench.messages(session_id, 'region\\": \\"eu')


def test_a_patch_that_moves_a_file_names_both_places(bench, tmp_path):
    rules = {"permissions": [{"action": "edit", "resource": "*", "effect": "ask"}]}
    models = {"providers" if bench.major == 2 else "provider": {"demo": {"models": {"gpt-5": {}}}}}
    settings = models | (rules if bench.major == 2 else {"permission": {"edit": "ask"}})
    folder = repository(tmp_path / "c", {"opencode.json": json.dumps(settings), "old.md": "hello\n"})
    text = "*** Begin Patch\n*** Update File: old.md\n*** Move to: docs/new.md\n@@\n-hello\n+hi\n*** End Patch"
    step = {"tools": [["patch" if bench.major == 2 else "apply_patch", {"patchText": text}]]}
    session_id = bench.start(script(step), directory=str(folder), model={"providerID": "demo", "modelID": "gpt-5"})
    request, shown = pending(bench, session_id)
    assert ("old.md → docs/new.md" if bench.major == 1 else "old.md , docs/new.md") in shown
    bench.post(f"/api/inbox/{request['id']}", {"decision": "once"})
    bench.wait(session_id)
    assert "Edited old.md → docs/new.md" in bench.transcript(session_id)


def test_a_command_goes_with_what_was_chosen(bench):
    session_id = bench.finished()
    note = file_part("note.txt", "text/plain", b"From the note")
    bench.command(session_id, "/greet Ada", agent="plan", model=MINI, variant="high", parts=[note])
    bench.wait(session_id)
    assert ways_of(bench, session_id)[-1] == ("plan", "scripted-mini")
    assert ("Greet Ada" in str(bench.model.requests[-1]), "From the note" in str(bench.model.requests[-1])) == (
        True,
        True,
    )
    assert bench.get(f"/ui/s/{session_id}/panel")["choices"]["variant"] == "high"
    assert "cannot take attached files" in bench.command(session_id, "!ls", 400, parts=[note])["message"]


def test_the_users_command_has_a_true_state_and_can_be_stopped(bench):
    session_id = bench.finished()
    calls = len(bench.model.requests)
    bench.command(session_id, "!ls")
    assert (bench.wait(session_id)["state"], bench.panel(session_id)) == ("succeeded", "")
    bench.command(session_id, "!echo begun; sleep 60")
    assert bench.get(f"/ui/s/{session_id}/panel")["busy"]
    assert bench.post(f"/api/sessions/{session_id}/stop")["stopped"] == [session_id]
    assert (bench.wait(session_id)["state"], bench.panel(session_id)) == ("stopped", "")
    assert "Run echo begun; sleep 60 stopped" in bench.transcript(session_id)
    assert len(bench.model.requests) == calls


def test_a_queued_prompt_leaves_the_run_alone_and_keeps_its_choices(bench):
    if bench.major == 1:
        pytest.skip("1.x has no queue")
    step, signal = held_until_told(bench)
    session_id = bench.start(script(step))
    running(bench, session_id)
    withdrawn = bench.follow_up(session_id, "Withdrawn", delivery="queue", agent="plan", messageID="withdrawn")
    bench.command(session_id, "/greet Ada", delivery="queue", agent="plan", model=MINI)
    bench.crash_and_restart()
    bench.post(f"/api/sessions/{session_id}/queue/{withdrawn['storedMessageID']}/cancel")
    bench.follow_up(session_id, "Withdrawn", delivery="queue", agent="plan", messageID="withdrawn")
    assert bench.panel(session_id) == "Queued /greet Ada Send now"
    signal.touch()
    assert bench.wait(session_id)["outcome"] == "succeeded"
    assert ways_of(bench, session_id) == [("build", "scripted")] * 2 + [("plan", "scripted-mini")]
    assert not bench.messages(session_id, "Withdrawn")


def test_after_a_stop_what_was_waiting_can_be_sent_or_withdrawn(bench):
    if bench.major == 1:
        pytest.skip("1.x has no queue, and stores a steering prompt at once")
    session_id = bench.start(script(held_until_told(bench)[0]))
    running(bench, session_id)
    steer, queued = (
        bench.follow_up(session_id, f"To {way}", delivery=way)["storedMessageID"] for way in ("steer", "queue")
    )
    assert bench.panel(session_id) == "Steering To steer Queued To queue Send now"
    bench.post(f"/api/sessions/{session_id}/stop")
    assert (bench.wait(session_id)["state"], bench.panel(session_id).count("Not sent")) == ("stopped", 2)
    bench.post(f"/api/sessions/{session_id}/queue/{steer}/cancel")
    prompt = bench.turn(session_id)
    assert not bench.messages(session_id, "To ")
    bench.post(f"/api/sessions/{session_id}/undo", {"messageID": prompt})
    bench.post(f"/api/sessions/{session_id}/queue/{queued}/send", expect=409)
    bench.post(f"/api/sessions/{session_id}/queue/{queued}/send", {"finalUndo": True})
    bench.wait(session_id)
    assert (len(bench.messages(session_id, "To queue")), bench.panel(session_id)) == (1, "")


def test_an_attachment_reaches_the_model_or_is_refused(bench):
    files = [
        file_part("dot.png", "image/png", PNG),
        file_part("paper.pdf", "application/pdf", PDF),
        file_part("logo.svg", "image/svg+xml", "<svg>é</svg>".encode()),
    ]
    session_id = bench.finished(parts=[{"type": "text", "text": "See"}, *files])
    received = json.dumps(bench.model.requests[-1]["messages"][-1], ensure_ascii=False)
    assert [each in received for each in (files[0]["url"], files[1]["url"], "<svg>é</svg>")] == [True] * 3
    for part, words in (
        (file_part("latin.csv", "text/csv", "café".encode("latin-1")), "not UTF-8 text"),
        (file_part("all.zip", "text/plain", b"PK\3\4\0\0"), "would not reach the model"),
        (file_part("talk.mp3", "audio/mpeg", b"\xff\xfb\0"), "cannot read audio"),
        ({"type": "file", "mime": "text/plain", "url": f"file://{bench.home.project}/absent"}, "There is no file"),
    ):
        assert words in bench.follow_up(session_id, "", 400, parts=[part])["errors"][0]


@pytest.mark.parametrize("name", ["my%20app", "notes'"])
def test_the_agent_works_in_the_folder_that_was_named_or_in_none(bench, tmp_path, name):
    for each in (name, "my app", "notes"):
        (tmp_path / each).mkdir()
    request = bench.request(script({"tools": [bench.home.shell("touch here")]}), directory=str(tmp_path / name))
    result = bench.http.post("/api/conversations", json=request).json()
    if bench.major == 1 and "%" in name:
        assert f"would work in {tmp_path}/my app instead" in result["errors"][0]
    else:
        bench.wait(result["session"]["id"])
        assert list(tmp_path.glob("*/here")) == [tmp_path / name / "here"]


def test_an_overlong_title_is_refused_in_plain_words(bench):
    answer = bench.post(f"/api/sessions/{bench.finished()}/rename", {"title": "x" * 600}, 400)
    assert answer["message"] == "The title is over the limit of 500 characters."


def test_a_parent_hears_how_a_child_ended_also_after_a_report(bench):
    parent = bench.finished()
    step, signal = held_until_told(bench)
    failing = script({"tools": [PROGRESS]}, {"http_error": 400, "message": "No credit"})
    failed = call(bench.server, parent, "spawn_session", prompt=failing)["threadId"]
    crossed = call(bench.server, parent, "spawn_session", prompt=script({"tools": [PROGRESS, *step["tools"]]}))[
        "threadId"
    ]
    eventually(lambda: bench.get(f"/api/sessions/{crossed}/reports")["reports"])
    bench.follow_up(crossed, "And one more thing")
    signal.touch()
    assert bench.wait(parent, descendants=True)["outcome"] == "succeeded"
    last = [bench.get(f"/api/sessions/{child}/reports")["reports"][0] for child in (failed, crossed)]
    assert [(each["origin"], each["abstract"].split("\n")[0]) for each in last] == [
        ("system", "The session failed: No credit"),
        ("system", "The session finished without a report."),
    ]
    assert len(bench.messages(parent, "threadrailReport")) == 4


def test_the_run_command_waits_for_the_whole_family(bench):
    child = script({"tools": [bench.home.shell("sleep 1")]}, {"tools": [PROGRESS]})
    prompt = script({"tools": [tool("spawn_session", prompt=child)]}, {"text": "Started"})
    arguments = "run", prompt, "--wait", "--directory", bench.home.project, "--data-dir", bench.server.data
    result = run_command(bench.server.folder, *arguments, "--db", bench.home.database)
    assert (result.returncode, result.stdout) == (0, "Noted.\n")


def test_a_childs_rights_follow_its_parents_whenever_it_is_instructed(bench):
    home, parent = bench.home, bench.finished()
    child = call(bench.server, parent, "spawn_session", prompt="Wait")["threadId"]
    for agent, may_write in (("plan", False), ("build", True)):
        bench.wait(child)
        bench.turn(parent, agent=agent)
        message = script({"tools": [home.write("instructed.txt", "1")]})
        call(bench.server, parent, "send_to_session", threadId=child, message=message)
        bench.wait(child)
        assert (home.project / "instructed.txt").exists() == may_write
    bench.turn(child, home.write("as-plan.txt", "1"), agent="plan")
    assert not (home.project / "as-plan.txt").exists()


def test_an_instruction_does_not_make_a_ninth_live_child(bench):
    parent = bench.finished()
    idle = bench.finished(parentID=parent)
    for _ in range(8):
        bench.start(script(SLOW), parentID=parent)
    assert "8 live children" in refusal(bench.server, parent, "send_to_session", threadId=idle, message="Go")
    bench.post(f"/api/sessions/{parent}/stop", {"descendants": True})


def test_a_child_keeps_its_own_agents_denials(bench, tmp_path):
    def rules(pattern, effect):
        if bench.major == 2:
            return {"permissions": [{"action": "shell", "resource": pattern, "effect": effect}]}
        return {"permission": {"bash": {pattern: effect}}}

    agents = {"agents" if bench.major == 2 else "agent": {"reviewer": rules("git tag *", "deny")}}
    folder = repository(tmp_path / "c", {"opencode.json": json.dumps(rules("git *", "allow") | agents)})
    parent = bench.finished(directory=str(folder))
    steps = ({"tools": [bench.home.shell(command)]} for command in ("git tag v1", "git branch allowed"))
    bench.wait(call(bench.server, parent, "spawn_session", prompt=script(*steps), agent="reviewer")["threadId"])
    assert [(folder / ".git/refs" / name).exists() for name in ("tags/v1", "heads/allowed")] == [False, True]
