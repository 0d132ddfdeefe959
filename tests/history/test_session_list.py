import re

from tests.support.databases import START_MS


def listed(http, **query):
    return [session["id"] for session in http.get("/api/sessions", params=query).json()["sessions"]]


def sidebar(http, **request):
    html = http.post("/ui/sessions", json=request).json()["html"]
    return re.findall(r'data-session-id="(\w+)"(?: data-depth="(\d)")?', html)


def test_paging_reaches_every_session_newest_first(writer, http):
    for number in range(250):
        writer.session(f"ses_{number:03}", time_updated=START_MS + number // 2)
    found, query = [], {"limit": 60}
    while True:
        page = http.get("/api/sessions", params=query).json()
        found += [session["id"] for session in page["sessions"]]
        if not page["cursor"]:
            break
        query["cursor"] = page["cursor"]
    assert sorted(found) == [f"ses_{number:03}" for number in range(250)]
    assert found[:3] == ["ses_248", "ses_249", "ses_246"]
    assert listed(http, q="ses_000") == ["ses_000"]


def test_titles_are_found_as_people_type_them(writer, http):
    writer.session("ses_a", title="Réparer le CAFÉ: 100% done")
    writer.session("ses_b", title="Other")
    for typed in ("cafe", "  CAFÉ   reparer ", "100%", "ｃａｆｅ"):
        assert listed(http, q=typed) == ["ses_a"]
    assert listed(http, q="_") == []


def test_filters(writer, http):
    writer.session("ses_a", directory="/one")
    writer.session("ses_b", directory="/two", parent_id="ses_a")
    writer.session("ses_c", directory="/two", time_archived=5)
    assert listed(http, directory="/two/") == ["ses_b", "ses_c"]
    assert listed(http, parentID="ses_a") == ["ses_b"]
    assert listed(http, archived="true") == ["ses_c"]
    assert listed(http, archived="false") == ["ses_a", "ses_b"]
    for bad in ({"limit": 0}, {"limit": "many"}, {"cursor": "x"}, {"q": "x" * 2001}):
        assert http.get("/api/sessions", params=bad).json()["reason"] == "invalid"


def test_children_stand_under_their_parent_and_orphans_stay_listed(writer, http):
    writer.session("ses_parent")
    writer.session("ses_other", time_updated=START_MS + 1)
    writer.session("ses_child", parent_id="ses_parent", time_updated=START_MS + 2)
    writer.session("ses_grandchild", parent_id="ses_child")
    writer.session("ses_orphan", parent_id="ses_gone", time_updated=START_MS - 1)
    rows = [("ses_other", ""), ("ses_parent", ""), ("ses_child", "1"), ("ses_grandchild", "2"), ("ses_orphan", "")]
    assert sidebar(http) == rows
    assert sidebar(http, q="grand") == [("ses_grandchild", "")]
    writer.update("ses_child", time_archived=1)
    assert sorted(sidebar(http)) == [("ses_grandchild", ""), ("ses_orphan", ""), ("ses_other", ""), ("ses_parent", "")]
