"""Cost, on sessions that real OpenCode has run and forked."""

import re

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
    assert text(bench, f"/ui/s/{fork}/inspector/prompts").count("tokens") == 1
    assert "project 4.8k $0.02" in text(bench, "/ui/usage", by="project", days=7)
    assert [hit["sessionID"] for hit in bench.get("/api/search", q="tool:shell")["hits"]] == [parent]
