"""What a search lists, in which order, and where a hit lands."""

from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.databases import Writer
from tests.support.indexing import Searcher
from threadrail.render.sections import sections_of
from threadrail.search import service
from threadrail.search.query import parse
from threadrail.search.service import SearchRequest
from threadrail.search.snippets import Sought, occurrence_of, passage_in
from threadrail.search.variety import repeat_key, varied_search
from threadrail_shared.words import flatten, starts_of

PIECES = [
    *(
        "tar",
        "-xzf",
        "-lssl",
        "--force",
        "-",
        "file:a.toml",
        "role:user",
        "after:7d",
        "session:x",
        "NOT",
        "a*",
        "7",
        "70",
    ),
    *(
        '"',
        '-"a b"',
        "(",
        ");",
        "==",
        "}",
        "\t",
        "  ",
        "getUserName",
        "Straße",
        "結果",
        "결제를",
        "الفاتورة",
        "✅",
        "±",
    ),
]
LINES = st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " "])).map("".join), min_size=1, max_size=6)
OUTPUTS = st.lists(LINES.map("".join).filter(str.strip), min_size=1, max_size=8)


@pytest.fixture
def searcher(writer):
    with closing(Searcher(writer.path)) as opened:
        yield opened


def landing(searcher, hit, query):
    """The line in which the page finds the hit's occurrence."""
    with searcher.histories.open(hit.session_id) as log:
        message, sought = log.message(log.find(hit.message_id)), Sought(query, parse(query))
    spot = occurrence_of(passage_in(message, "", sought), sought)
    shown = "\0".join(section.shown for section in sections_of(message.parts[spot["part"]], message, ""))
    start = list(starts_of(spot["text"], shown, overlapping=True))[spot["number"]]
    return shown.replace("\0", "\n").split("\n")[shown.replace("\0", "\n").count("\n", 0, start)]


@given(st.lists(OUTPUTS, min_size=1, max_size=3), st.data())
def test_any_line_of_any_output_finds_its_message_and_lands_on_it(tmp_path_factory, outputs, data):
    with closing(Writer.empty(tmp_path_factory.mktemp("lines") / "opencode.db")) as writer:
        writer.session()
        keys = [writer.say("ses_a", "", tools=[("shell", {"command": "x"}, "\n".join(lines))]) for lines in outputs]
        with closing(Searcher(writer.path)) as searcher:
            scope = data.draw(st.sampled_from([{}, {"sort": "time"}, {"session_id": "ses_a"}]))
            if "session_id" not in scope:
                searcher.catch_up()
            for key, lines in zip(keys, outputs, strict=True):
                for line in lines:
                    (hit,) = [each for each in searcher.hits(line, **scope) if each.message_id == key]
                    assert flatten(landing(searcher, hit, line)).split() == flatten(line).split()


def test_a_hit_shows_and_lands_on_the_line_with_the_most_words(writer, searcher):
    writer.session()
    log = [f"worker {n % 9} {'failed' if n % 9 == 3 else 'started'}" for n in range(300)]
    log[240] = "worker 7 has failed"
    numbered = "\n".join(f"{number}: {line}" for number, line in enumerate(log, 1))
    writer.say("ses_a", "", tools=[("shell", {"command": "cat"}, "\n".join(log))])
    writer.say("ses_a", "", tools=[("read", {"path": "/work/project/logs/run.log"}, numbered)])
    writer.say("ses_a", "\n\n".join(f"- **{line}**" for line in log))
    hits = searcher.catch_up().hits("failed worker 7", sort="time")
    assert [hit.snippet for hit in hits] == [
        "- **worker 7 has failed**",
        "241: worker 7 has failed",
        "worker 7 has failed",
    ]
    assert [hit.file for hit in hits] == [None, "logs/run.log", None]
    assert [landing(searcher, hit, "failed worker 7") for hit in hits] == [log[240]] * 3


def test_overwritten_output_is_found_as_it_was_left(writer, searcher):
    writer.session()
    key = writer.say("ses_a", "", tools=[("shell", {"command": "make"}, "\x1b[33mworking\r\x1b[32mfinished\x1b[0m")])
    assert (searcher.catch_up().ids("finished"), searcher.ids("working")) == ([key], [])


def test_the_very_text_comes_first_and_is_listed_once(writer, searcher):
    writer.session()
    pasted = writer.say("ses_a", "", tools=[("read", {"path": "a.toml"}, "1: load file:a.toml")])
    ordered = writer.say("ses_a", "we load the settings, " + "and much more " * 50)
    scattered = writer.say("ses_a", "settings: the load", tools=[("read", {"path": "a.toml"}, "")])
    assert [hit.message_id for hit in searcher.catch_up().hits("load file:a.toml")] == [pasted, scattered]
    assert [hit.message_id for hit in searcher.hits("load the settings")] == [ordered, scattered]


def test_a_text_without_words_is_sought_in_bounded_steps(writer, searcher):
    writer.session()
    key = writer.say("ses_a", "if a !== b")
    for _ in range(service.MAX_MISSES):
        writer.say("ses_a", "nothing")
    first = searcher.catch_up().service.run(SearchRequest("!=="))
    assert (first.hits, first.cursor is None, searcher.ids("!==")) == ([], False, [key])


def test_without_a_hit_the_best_partial_matches_are_offered_as_such(writer, searcher):
    writer.session()
    wanted = writer.say("ses_a", "Totals round half to even, as the auditors decided.")
    for number in range(60):
        writer.say("ses_a", f"Why did we go to step {number}?" if number % 2 else f"round({number})")
    results = searcher.catch_up().service.run(SearchRequest("why did we decide to round half to even"))
    assert (results.hits, results.partial[0].message_id) == ([], wanted)
    assert searcher.service.run(SearchRequest("round half")).partial == []
    assert searcher.service.run(SearchRequest("round half zebra role:user")).partial == []


def test_repeats_fold_and_no_session_fills_the_list(writer, searcher):
    for name in ("old", "busy"):
        writer.session(f"ses_{name}")
    writer.say("ses_old", "We round once.", time=1000)
    for number in range(700):
        line = f"1: return round(total{number})" if number % 2 else "1: return round(total)"
        writer.say("ses_busy", "", tools=[("read", {"path": "tax.py"}, line)])
    results, repeats, crowded = varied_search(searcher.catch_up().service, SearchRequest("round"), None)
    assert ([hit.session_id for hit in results.hits], crowded) == (["ses_busy"] * 4 + ["ses_old"], {"ses_busy"})
    assert len({hit.snippet for hit in results.hits}) == 5
    assert max(repeats[repeat_key(hit)] for hit in results.hits) > 1
    within = varied_search(searcher.service, SearchRequest("round", "ses_busy"), None)
    assert len({hit.snippet for hit in within.results.hits}) == 20
    assert len(searcher.ids("round")) == 701


def test_of_two_lines_the_one_in_the_same_case_is_chosen():
    assert Sought("error: boom", parse("error: boom")).as_typed_in("Error: Boom\nerror: boom")[1] == 12
