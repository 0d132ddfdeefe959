from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from threadrail.delegation.permissions import confined
from threadrail.domain import units
from threadrail.domain.prompts import Rule
from threadrail.domain.report import Report, Submission
from threadrail.reports.envelope import delivery_text, envelope_of, opening_of


def envelope(summary, abstract=None):
    return envelope_of(Report("rpt_1", "ses_child", "agent", Submission("Title", "success", summary, abstract)))


@given(st.text(st.sampled_from("a語😀𝒳\n")) | st.text(), st.integers(1, 9))
def test_walking_any_text_at_any_page_size_rebuilds_it(text, size):
    pages, offset = [], 0
    while offset < units.length(text):
        page = units.take(text, offset, size)
        assert page.start == offset < page.end == offset + units.length(page.text) <= offset + max(size, 2)
        pages.append(page.text)
        offset = page.end
    assert "".join(pages) == text


@pytest.mark.parametrize(
    ("offset", "size", "expected"),
    [
        (0, 2, ("a", 0, 1)),
        (2, 3, ("😀b", 1, 4)),
        (1, 1, ("😀", 1, 3)),
        (2, 1, ("😀", 1, 3)),
        (4, 5, ("", 4, 4)),
        (99, 5, ("", 4, 4)),
    ],
)
def test_the_edges_of_a_pair(offset, size, expected):
    assert units.take("a😀b", offset, size)[:3] == expected


def test_a_page_of_nothing_is_refused():
    with pytest.raises(ValueError, match="at least 1"):
        units.take("text", 0, 0)


def test_up_to_1024_units_travel_whole():
    whole, long = envelope("😀" * 512, "ignored"), envelope("😀" * 512 + "x", "The gist")
    assert (whole.abstract, whole.truncated, whole.summary_chars) == ("😀" * 512, False, 1024)
    assert (long.abstract, long.truncated, long.summary_chars) == ("The gist", True, 1025)
    assert "read_report" not in delivery_text(whole)
    assert all(word in delivery_text(long) for word in ("read_report", "rpt_1", "ses_child", "1025", "not the user's"))
    assert envelope("x" + "😀" * 600, " ").abstract == "x" + "😀" * 249 + "…"


@pytest.mark.parametrize(
    ("summary", "ending"),
    [
        ("Intro\n\n```py\n" + "code\n" * 300, "Intro\n\n…"),
        ("````\n```\n" + "code\n" * 300, "\n````\n\n…"),
        ("~~~\n" + "code\n" * 300, "\n~~~\n\n…"),
        ("> ```\n" + "> code\n" * 300, "\n> ```\n\n…"),
        ("Use ``` for fences. " + "word " * 300, "word…"),
        ("```\ndone\n```\n" + "word " * 300, "…"),
    ],
)
def test_the_fallback_abstract_minds_fences(summary, ending):
    assert opening_of(summary).endswith(ending)
    assert ("word" in opening_of(summary)) is ("word" in summary)


@given(
    st.lists(
        st.sampled_from(["```", "````", "~~~", "```py", "`", "\n", "\n", "\r\n", "> ", "- ", "  ", "😀", "x" * 90]),
        min_size=8,
        max_size=60,
    )
)
@settings(max_examples=300)
def test_an_abstract_never_ends_in_an_open_fence(pieces):
    abstract = opening_of("".join(pieces) + "y" * 1100)
    assert units.length(abstract) <= 1024
    assert "…" not in "".join(token.content for token in MarkdownIt().parse(abstract) if token.type == "fence")


RULES = st.lists(
    st.builds(
        Rule,
        st.sampled_from(["*", "edit", "shell", "e*"]),
        st.sampled_from(["*", "*.md", "a.md", "a*", "b", "git *", "git tag *", "* -f*", "g?t*"]),
        st.sampled_from(["allow", "ask", "deny"]),
    ),
    max_size=6,
)


def matches(text, pattern):
    return fnmatchcase(text, pattern) or (pattern.endswith(" *") and fnmatchcase(text, pattern[:-2]))


def freedom(rules, action, resource):
    matching = [rule.effect for rule in rules if matches(action, rule.action) and matches(resource, rule.resource)]
    return ["deny", "ask", "allow"].index(matching[-1] if matching else "ask")


@given(RULES, RULES)
@settings(max_examples=300)
def test_a_child_gets_the_stricter_of_its_own_rights_and_its_parents(own, ceiling):
    effective = [*own, *confined(own, ceiling)]
    for action in ("edit", "shell", "execute"):
        for resource in (
            "a.md",
            "b.md",
            "ab",
            "b",
            "git",
            "git tag",
            "git tag v1",
            "git tag -f a.md",
            "git log",
            "a -f",
        ):
            stricter = min(freedom(own, action, resource), freedom(ceiling, action, resource))
            assert freedom(effective, action, resource) == stricter


def test_a_stricter_child_stays_strict():
    rules = confined([Rule("*", "*", "deny"), Rule("read", "*", "allow")], [Rule("*", "*", "allow")])
    assert (freedom(rules, "edit", "a"), freedom(rules, "read", "a")) == (0, 2)
