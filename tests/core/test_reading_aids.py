"""Stepping through occurrences, counting what is new, and the rail's dates."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support.outlines import MemoryValueStore
from threadrail_shared.leaf import Entry, Mark, pack
from threadrail_web.core.days import Calendar
from threadrail_web.core.matches import Match, Matches
from threadrail_web.core.outline import Outline, Range
from threadrail_web.core.unseen import Unseen

NOON = 29_849_040  # in UTC, on 2 October 2026


def outline_of(*marks):
    entries = [Entry(mark, f"m{n}", 2 * n, "", minute=NOON + n) for n, mark in enumerate(marks)]
    return Outline([Range(-1, entries[-1].position, "", pack(entries))])


@given(st.lists(st.integers(0, 3), min_size=2, max_size=12).filter(any), st.sampled_from([1, -1]))
def test_stepping_visits_each_occurrence_in_turn(counts, direction):
    matches = Matches()
    matches.add({"stretches": [(1, counts[1:])], "done": len(counts) - 1, "total": len(counts)})
    matches.add({"stretches": [(0, counts[:1])], "done": len(counts), "total": len(counts)})
    every = [Match(entry, number) for entry, count in enumerate(counts) for number in range(count)]
    assert (matches.total, matches.progress, matches.nearest(0)) == (len(every), 1, every[0])
    for index, match in enumerate(every):
        assert (matches.rank(match), matches.following(match, direction)) == (
            index + 1,
            every[(index + direction) % len(every)],
        )


def test_a_prompt_and_its_answer_are_two_new_messages_also_after_a_reload():
    store, turn = MemoryValueStore(), (Mark.PROMPT, Mark.ANSWER, Mark.IDLE)
    assert Unseen(store).count("a", outline_of(*turn), is_at_end=True) == 0
    for _ in range(2):
        assert Unseen(store).count("a", outline_of(*turn, *turn), is_at_end=False) == 2
    assert Unseen(store).count("a", outline_of(*turn, *turn), is_at_end=True) == 0
    assert Unseen(store).count("b", outline_of(*turn), is_at_end=False) == 0


def test_the_strip_is_divided_by_the_finest_unit_that_fits():
    tokyo = Calendar(lambda minute: 540, now=lambda: NOON * 60)
    assert (tokyo.moment(NOON), tokyo.moment(NOON - 365 * 1440)) == ("2 Oct, 21:00", "2 Oct 2025, 21:00")
    hours = [NOON + 30 * n for n in range(10)]
    assert tokyo.periods(hours, 5) == {0: "2 Oct", 2: "22:00", 4: "23:00", 6: "3 Oct", 8: "01:00"}
    assert tokyo.periods(hours, 4) == {0: "2 Oct", 6: "3 Oct"}
    assert tokyo.periods([NOON + 14_400 * n for n in range(5)], 4) == {0: "Oct 26", 3: "Nov 26"}
    assert outline_of(Mark.PROMPT, Mark.ANSWER).minute_at(1) == NOON + 1
