"""Who may read which report, through a real MCP client."""

from contextlib import closing

import pytest

from tests.support.databases import Writer
from tests.support.mcp_client import attempt, call, refusal, with_client
from tests.support.server import Server

FAMILY = {
    "parent": None,
    "child": "parent",
    "sibling": "parent",
    "silent": "parent",
    "archived": "parent",
    "grandchild": "child",
    "stranger": None,
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("family")
    with closing(Writer.empty(folder / "opencode.db")) as writer:
        for name, parent in FAMILY.items():
            writer.session(
                f"ses_{name}", 3, parent_id=parent and f"ses_{parent}", time_archived=(name == "archived") or None
            )
    with Server(folder, "--db", folder / "opencode.db") as running:
        running.reports = {
            name: call(running, f"ses_{name}", "post_report", title=name, status="success", summary=f"By {name}")[
                "reportId"
            ]
            for name in FAMILY.keys() - {"silent"}
        }
        yield running


@pytest.mark.parametrize(
    ("reader", "author"), [("child", "child"), ("parent", "child"), ("sibling", "child"), ("parent", "parent")]
)
def test_own_childrens_and_siblings_reports_can_be_read(server, reader, author):
    for target in ({"reportId": server.reports[author]}, {"threadId": f"ses_{author}"}):
        assert call(server, f"ses_{reader}", "read_report", **target)["body"] == f"By {author}"


def test_every_denial_is_the_same_and_names_nothing(server):
    reports = server.reports
    attempts = [
        ("child", {"reportId": "rpt_unknown"}),
        ("child", {"threadId": "ses_unknown"}),
        ("child", {"threadId": "ses_silent"}),
    ]
    attempts += [("parent", {"reportId": reports["child"], "threadId": "ses_sibling"})]
    for reader, author in (
        ("child", "parent"),
        ("parent", "stranger"),
        ("parent", "archived"),
        ("parent", "grandchild"),
        ("stranger", "child"),
    ):
        attempts += [(reader, {"reportId": reports[author]}), (reader, {"threadId": f"ses_{author}"})]
    (denial,) = {
        attempt(server, f"ses_{reader}", "read_report", **target).model_dump_json() for reader, target in attempts
    }
    assert ('"is_error":true' in denial, "ses_" in denial, "rpt_" in denial) == (True, False, False)
    over_http = {
        server.http.get(f"/api/reports/{key}", params={"as": "ses_child"}) for key in (reports["parent"], "rpt_x")
    }
    assert len({(response.status_code, response.content) for response in over_http}) == 1
    assert over_http.pop().status_code == 404


@pytest.mark.parametrize(
    ("tool", "extra"), [("read_session", {}), ("stop_session", {}), ("send_to_session", {"message": "Hi"})]
)
def test_the_session_tools_reach_children_only(server, tool, extra):
    targets = [
        ("child", "sibling"),
        ("child", "parent"),
        ("child", "child"),
        ("parent", "archived"),
        ("parent", "unknown"),
        ("parent", "grandchild"),
    ]
    (denial,) = {
        refusal(server, f"ses_{caller}", tool, threadId=f"ses_{target}", **extra) for caller, target in targets
    }
    assert "ses_" not in denial


def test_the_caller_never_comes_from_the_model(server):
    forged = {"threadId": "ses_child", "_caller": {"sessionID": "ses_parent"}}
    for caller in (None, "ses_unknown"):
        assert "could not be identified" in refusal(server, caller, "read_report", **forged)
    assert "not accessible" in refusal(server, "ses_stranger", "read_report", **forged)
    stamped = with_client(
        server, lambda client: client.call_tool("read_report", forged), **{"x-threadrail-plugin": "1"}
    )
    assert stamped.structured_content["body"] == "By child"


def test_bad_arguments_are_refused(server):
    for arguments in ({"maxChars": 0}, {"maxChars": -1}, {"maxChars": 16_385}, {"offset": -1}):
        assert next(iter(arguments)) in refusal(server, "ses_child", "read_report", threadId="ses_child", **arguments)
        assert server.http.get(f"/api/reports/{server.reports['child']}", params=arguments).status_code == 400
    assert refusal(server, "ses_child", "read_report") == "Pass reportId or threadId."
    report = {"title": "T", "status": "success", "summary": "S"}
    for fault in (
        {"summary": "😀" * 500_001},
        {"abstract": "😀" * 513},
        {"status": "fine"},
        {"artifacts": [{"kind": "k", "value": "v"}] * 17},
    ):
        assert next(iter(fault)) in refusal(server, "ses_stranger", "post_report", **report | fault)


def test_the_largest_report_is_stored_listed_and_paged(server):
    report = {
        "title": "Big",
        "status": "partial",
        "summary": "😀" * 500_000,
        "artifacts": [{"kind": "file", "value": "a.py"}],
    }
    response = server.http.post("/api/sessions/ses_grandchild/reports", json=report)
    posted = response.json()
    assert (response.status_code, posted["summaryChars"], posted["origin"]) == (201, 1_000_000, "agent")
    assert [each["title"] for each in server.http.get("/api/sessions/ses_grandchild/reports").json()["reports"]] == [
        "Big",
        "grandchild",
    ]
    seen = call(server, "ses_child", "read_session", threadId="ses_grandchild", messageLimit=2)
    assert (seen["report"], [each["text"] for each in seen["messages"]]) == (posted, ["message 1", "message 2"])
    page = call(server, "ses_child", "read_report", threadId="ses_grandchild", offset=999_997)
    assert (page["body"], page["offset"], page["nextOffset"], page["hasMore"]) == ("😀😀", 999_996, 1_000_000, False)


def test_relatives_are_listed_with_their_latest_report(server):
    siblings = call(server, "ses_child", "list_sessions", scope="siblings")["sessions"]
    assert {each["threadId"]: each["reportId"] for each in siblings} == {
        "ses_sibling": server.reports["sibling"],
        "ses_silent": None,
    }
    assert call(server, "ses_parent", "list_sessions", scope="siblings")["sessions"] == []


def test_every_tool_has_a_plain_typed_schema_and_a_description(server):
    tools = with_client(server, lambda client: client.list_tools()).tools
    assert {
        "spawn_session",
        "send_to_session",
        "stop_session",
        "list_sessions",
        "read_session",
        "post_report",
        "read_report",
    } <= {t.name for t in tools}
    for tool in tools:
        assert len(tool.description) > 60
        assert tool.input_schema["properties"]
        assert all("type" in field for field in tool.input_schema["properties"].values())
        assert "$ref" not in str(tool.input_schema)
