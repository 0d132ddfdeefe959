"""Tokens, turns, times and names, from stored rows."""

import json
import re

import pytest

from tests.support.databases import START_MS
from tests.support.harness import words_of
from threadrail.demo.rows import insert

TOKYO, LOS_ANGELES = ({"x-time-zone": name} for name in ("Asia/Tokyo", "America/Los_Angeles"))


def turn_ends(http):
    last = http.post("/ui/window", json={"sessionID": "ses_a"}).text.splitlines()[-1]
    return [key for key, _, _, html in json.loads(last)["rows"] if "turn-end" in html]


@pytest.mark.parametrize("major", [1])
@pytest.mark.parametrize(
    ("tokens", "steps", "shown"),
    [
        ({"total": 400, "input": 100, "output": 300, "reasoning": 200}, [], "400"),
        ({"total": 600, "input": 100, "output": 300, "reasoning": 200}, [], "600"),
        ({"input": 200, "output": 20}, [{"input": 100, "output": 10}, {"input": 200, "output": 20}], "330"),
    ],
)
def test_each_token_of_an_old_row_counts_once(writer, http, tokens, steps, shown):
    _, key = writer.session(messages=2)
    writer.set_raw(key, json.dumps({"role": "assistant", "time": {"completed": 1}, "modelID": "m", "tokens": tokens}))
    for number, step in enumerate(steps):
        data, times = {"type": "step-finish", "tokens": step}, {"time_created": 0, "time_updated": 0}
        insert(writer.db, "part", id=f"prt_z{number}", message_id=key, session_id="ses_a", data=data, **times)
    assert f"\n{shown} tokens" in http.get(f"/ui/s/ses_a/m/{key}/about").json()["caption"]


def test_a_turn_runs_from_a_prompt_to_the_next_whatever_is_delivered_meanwhile(writer, http):
    writer.session()
    first = writer.say("ses_a", "First question", "user", time=START_MS)
    writer.say("ses_a", "Delegated", time=START_MS + 1000)
    writer.deliver("ses_a", "rpt_gone", "A report", "success")
    edit = ("edit", {"path": "a.py", "oldString": "a", "newString": "b\nc"}, "")
    writer.say("ses_a", "", tools=[edit], time=START_MS + 9000)
    end = writer.say("ses_a", "Finished", time=START_MS + 72_000)
    second = writer.say("ses_a", "Second question", "user", time=START_MS + 80_000)
    writer.say("ses_a", "", tools=[("shell", {"command": "ls"}, "")], time=START_MS + 81_000)
    assert re.findall('data-prompt="(.*?)"', http.get("/ui/s/ses_a/inspector/prompts").text) == [first, second]
    assert turn_ends(http) == [end]
    last = writer.say("ses_a", "Listed", time=START_MS + 82_000)
    assert turn_ends(http) == [end, last]
    summaries = http.post("/ui/summaries", json={"sessionID": "ses_a", "messageIDs": [end, last]}).json()
    assert list(map(words_of, summaries.values())) == ["1 min 12 s a.py +2 −1", "2 s"]
    assert f'data-url="/ui/s/ses_a/m/{first}/changes"' in summaries[end]


@pytest.mark.parametrize("major", [2])
def test_a_command_of_the_users_leaves_the_turn_its_end(writer, http):
    _, answer = writer.session(messages=2)
    command = writer.say("ses_a", "", "shell")
    writer.set_raw(command, json.dumps({"command": "true", "status": "exited", "exit": 0}))
    assert turn_ends(http) == [answer, command]
    writer.say("ses_a", "The user ran a command", "synthetic")
    writer.say("ses_a", "Next", "user")
    assert turn_ends(http) == [answer, command]


def test_times_are_in_the_readers_zone(writer, http):
    writer.session(messages=2)  # at 14:13 UTC on 21 September 2026
    for zone, time in ((TOKYO, "21 Sep 2026, 23:13"), (LOS_ANGELES, "21 Sep 2026, 07:13")):
        assert time in http.get("/s/ses_a", headers=zone).text
        assert time in http.get("/api/sessions/ses_a/export", params={"timeZone": zone["x-time-zone"]}).text
    for zone, hits in ((TOKYO, 2), (LOS_ANGELES, 0)):
        query = {"q": "message after:2026-09-21T12:00", "sessionID": "ses_a"}
        assert len(http.get("/api/search", params=query, headers=zone).json()["hits"]) == hits
    assert http.get("/s/ses_a", headers={"x-time-zone": "../Nowhere"}).status_code == 200


def test_projects_of_one_name_are_told_apart_and_a_linked_session_is_listed(writer, http):
    for number, folder in enumerate(["/work/shop/api", "/work/blog/api", "/work/shop/web"] * 20):
        writer.session(f"ses_{number}", directory=folder, project_id="none", time_updated=START_MS - number)
    html = http.post("/ui/sessions", json={}).json()["html"]
    assert re.findall(r'<bdi class="clip" dir="ltr">(.*?)</bdi>', html) == ["shop/api", "blog/api", "web"]
    slab = http.post("/ui/sessions", json={"reveal": "ses_59", "limit": 10}).json()
    assert ('"ses_59"' in html, '"ses_59"' in slab["html"], slab["expanded"]) == (False, True, "/work/shop/web")


def test_a_family_keeps_its_order_while_it_runs(writer, http):
    def order():
        return re.findall('data-agent="(.*?)"', http.get("/ui/s/ses_a/inspector/agents").text)

    writer.session()
    for number in range(3):
        writer.session(f"ses_{number}", parent_id="ses_a", time_created=START_MS + number)
    before = order()
    writer.update("ses_1", time_updated=START_MS + 99)
    assert order() == before == ["ses_a", "ses_2", "ses_1", "ses_0"]
