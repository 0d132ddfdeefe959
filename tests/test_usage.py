"""Cost, on sessions that real OpenCode has run and forked."""

import re
from datetime import date

import pytest

from tests.support.opencode import script
from tests.support.waiting import eventually

STEP_TOKENS = "1.2k"


def text(bench, path, **query):
    return " ".join(re.sub(r"<[^>]+>", " ", bench.http.get(path, params=query).text).split())


def test_descendants_count_and_a_forks_copies_do_not(own_bench):
    bench = own_bench
    parent = bench.finished(script({"tools": [bench.home.shell("true")]}))
    bench.finished(parentID=parent)
    fork = bench.post(f"/api/sessions/{parent}/fork")["id"]
    bench.follow_up(fork, "One more step, in the fork")
    bench.wait(fork)
    eventually(lambda: "$0.02 4.8k tokens" in text(bench, "/ui/usage"))
    assert "2.4k tokens With 1 descendant $0.02 3.6k tokens" in text(bench, f"/ui/s/{parent}/inspector/usage")
    assert f"This session <$0.01 {STEP_TOKENS} tokens" in text(bench, f"/ui/s/{fork}/inspector/usage").replace(
        "&lt;", "<"
    )
    eventually(lambda: text(bench, f"/ui/s/{fork}/inspector/prompts").count("tokens") == 1)
    assert "project 4.8k $0.02" in text(bench, "/ui/usage", by="project", days=7)
    eventually(lambda: [hit["sessionID"] for hit in bench.get("/api/search", q="tool:shell")["hits"]] == [parent])
    eventually(lambda: "Titles" not in text(bench, "/ui/usage"))


@pytest.mark.parametrize("major", [2])
def test_a_generated_title_counts_as_in_opencodes_own_total(own_bench):
    bench = own_bench
    request = bench.request(script({"tools": [bench.home.shell("true")]}))
    session_id = bench.post("/api/conversations", request | {"title": None}, 201)["session"]["id"]
    eventually(lambda: bench.sessions()[0]["cost"] == pytest.approx(0.018))
    eventually(lambda: "This session $0.02 3.6k tokens" in text(bench, f"/ui/s/{session_id}/inspector/usage"))
    eventually(lambda: "Titles and removed messages 1.2k" in text(bench, "/ui/usage", month="this"))
    assert f"In {date.today():%B %Y} $0.02 3.6k tokens Busiest day: $0.02" in text(bench, "/ui/usage", month="this")
    assert "Nothing was spent" in text(bench, "/ui/usage", month="last")
