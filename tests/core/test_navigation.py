import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.outlines import Network, head, settle
from threadrail_shared.limits import MAX_RESIDENT
from threadrail_shared.places import Place
from threadrail_web.core.navigation import Navigator
from threadrail_web.core.sessions import RequestFailed
from threadrail_web.core.windows import Window

pytestmark = pytest.mark.anyio


def answer(start, stop, total=1000, session="ses_a", version="v1", html="<p>"):
    start, stop = max(0, start), min(stop, total)
    rows = [[f"m{n}", n, "stamp", html] for n in range(start, stop)]
    return {
        "session": vars(head(session)),
        "rows": rows,
        "hasOlder": start > 0,
        "hasNewer": stop < total,
        "version": version,
    }


class View:
    following = False

    def __init__(self):
        self.landed, self.failures, self.window = [], [], None

    def land(self, window, place):
        self.landed.append(place.message_id)
        self.window = window

    def update(self, window):
        self.window = window

    def set_loading(self, loading):
        self.loading = loading

    def show_failure(self, failure, retry):
        self.failures.append((failure.reason, retry))


@pytest.fixture
async def parts():
    network, view = Network(), View()
    navigator = Navigator(network.lines, view)
    navigator.go(Place("ses_a"))
    await network.answer(answer(800, 1000))
    view.landed.clear()
    return navigator, network, view


@given(st.integers(1, 1500), st.integers(0, 1499), st.lists(st.sampled_from(["older", "newer"]), max_size=12))
def test_paging_keeps_a_bounded_run_without_gaps(total, start, directions):
    start %= total
    window = Window.decode(answer(start - 80, start + 120, total))
    for direction in directions:
        if cursor := window.cursor(direction):
            anchor = int(cursor["messageID"][1:])
            first = anchor - (184 if cursor["kind"] == "before" else 15)
            window = window.joined(Window.decode(answer(first, first + 200, total)), direction)
            assert cursor["messageID"] in window.indexes
        positions = [row.position for row in window.rows]
        assert positions == list(range(positions[0], positions[-1] + 1))
        assert len(positions) <= MAX_RESIDENT
        assert (window.has_older, window.has_newer) == (positions[0] > 0, positions[-1] < total - 1)


@given(st.text(min_size=1), st.none() | st.text(min_size=1))
def test_a_place_survives_its_address(session_id, message_id):
    assert Place.parse(Place(session_id, message_id).path) == Place(session_id, message_id)


@pytest.mark.parametrize("newer", ["m500", "m900"])
async def test_a_newer_target_wins_even_if_it_is_resident(parts, newer):
    navigator, network, view = parts
    navigator.go(Place("ses_a", "m100"))
    await settle()
    navigator.go(Place("ses_a", newer))
    if newer == "m500":
        await network.answer(answer(420, 620))
    await network.answer(answer(20, 220), index=1)
    assert (view.landed, view.loading) == ([newer], False)


@pytest.mark.parametrize("way_out", ["interrupt", "leave"])
async def test_scrolling_or_leaving_rejects_a_late_answer(parts, way_out):
    navigator, network, view = parts
    navigator.go(Place("ses_a", "m100"))
    await settle()
    getattr(navigator, way_out)()
    await network.answer(answer(20, 220))
    assert view.landed == []


@pytest.mark.parametrize("direction", ["older", "newer"])
def test_a_page_of_a_session_that_has_moved_brings_its_new_address(direction):
    moved = head(directory="/elsewhere")
    neighbour = Window.decode(answer(400, 600) | {"session": vars(moved)})
    assert Window.decode(answer(450, 550)).joined(neighbour, direction).session == moved


async def test_a_failed_jump_keeps_the_page_and_retries_its_destination(parts):
    navigator, network, view = parts
    navigator.go(Place("ses_a", "m100"))
    await network.answer(RequestFailed("offline", "No answer"))
    assert navigator.window.rows[0].id == "m800"
    view.failures[0][1]()
    await network.answer(answer(20, 220))
    assert view.landed == ["m100"]


async def test_a_vanished_anchor_is_recovered_only_if_it_was_saved(parts):
    navigator, network, view = parts
    navigator.go(Place("ses_b", "gone", saved=True))
    await network.answer(RequestFailed("anchor_missing", "Gone"))
    assert network.requests[-1]["target"] == {"kind": "latest"}
    await network.answer(answer(0, 5, 5, "ses_b"))
    navigator.go(Place("ses_b", "gone"))
    await network.answer(RequestFailed("anchor_missing", "Gone"))
    assert (view.landed, [reason for reason, _ in view.failures]) == ([None], ["anchor_missing"])


async def test_only_a_window_at_the_end_asks_for_arrivals(parts):
    navigator, network, view = parts
    navigator.announce("ses_a", "v1")
    await settle()
    assert len(network.requests) == 1
    navigator.announce("ses_a", "v2")
    await network.answer(answer(800, 1000, version="v2", html=""))
    assert (network.requests[-1]["span"]["last"], view.window.rows[0].html) == (None, "<p>")
    navigator.go(Place("ses_a", "m100"))
    await network.answer(answer(20, 220, version="v2"))
    navigator.announce("ses_a", "v3")
    await settle()
    assert network.requests[-1]["span"]["last"] == 219


async def test_a_change_during_a_jump_is_caught_up_with(parts):
    navigator, network, _ = parts
    navigator.go(Place("ses_a", "m100"))
    navigator.announce("ses_a", "v2")
    await network.answer(answer(20, 220, version="v1"))
    assert "span" in network.requests[-1]


async def test_returning_to_a_session_needs_no_request(parts):
    navigator, network, view = parts
    navigator.go(Place("ses_b"))
    await network.answer(answer(0, 5, 5, "ses_b"))
    navigator.go(Place("ses_a", "m900"))
    assert (view.landed, len(network.requests)) == ([None, "m900"], 2)


async def test_a_jump_lands_on_its_first_stage_and_grows_with_its_second(parts):
    navigator, network, view = parts
    rest = asyncio.get_running_loop().create_future()
    navigator.go(Place("ses_a", "m100"))
    await network.answer([answer(97, 120, html="<p>first"), rest])
    navigator.announce("ses_a", "v2")
    await settle()
    assert (view.landed, view.loading, len(network.requests)) == (["m100"], False, 2)
    whole = answer(20, 220)
    whole["rows"][80][3] = ""
    rest.set_result(whole)
    await settle()
    assert (view.landed, len(view.window.rows), view.window.rows[80].html) == (["m100"], 200, "<p>first")
    assert "span" in network.requests[2]
