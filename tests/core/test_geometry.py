from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from tests.support.outlines import outline_of
from threadrail_shared.leaf import Mark
from threadrail_web.core.anchor import Drift, Viewport
from threadrail_web.core.geometry import MAX_SPACER_PX, Marker, Metrics, RailLayout, ScrollMap, densities
from threadrail_web.core.previews import popup_corner

BLOCKS = st.lists(st.lists(st.sampled_from(Mark), max_size=12), max_size=8)
QUARTERS = st.integers(0, 80).map(lambda quarters: quarters / 4)
METRICS = st.builds(Metrics, QUARTERS.map(lambda height: height + 1), QUARTERS, QUARTERS)


def naive_markers(blocks, shown, metrics):
    markers, top = [], 0
    for entry, mark in enumerate(mark for block in blocks for mark in block):
        if mark in shown:
            top += metrics.group_gap * (mark == Mark.PROMPT)
            markers.append(Marker(entry, top))
            top += metrics.height + metrics.gap
    return markers, top


@given(BLOCKS, st.sets(st.sampled_from(Mark)), METRICS, st.integers(-50, 2000), st.integers(1, 500))
def test_the_layout_equals_a_naive_one(blocks, shown, metrics, top, height):
    layout = RailLayout(outline_of(blocks), shown, metrics)
    markers, extent = naive_markers(blocks, shown, metrics)
    assert ([layout[row] for row in range(len(layout))], layout.extent) == (markers, extent)
    visible = [row for row, marker in enumerate(markers) if top - metrics.height <= marker.top < top + height]
    assert list(layout.rows_between(top, top + height)) == visible
    for entry in range(len(layout.outline) + 1 if markers else 0):
        assert layout.row_of(entry) == max(0, sum(marker.entry <= entry for marker in markers) - 1)


@given(BLOCKS)
def test_a_position_finds_its_entry_or_the_next(blocks):
    outline = outline_of(blocks)
    for index in range(len(outline)):
        assert outline.index_at(outline[index].position) == outline.index_at(outline[index].position - 1) == index
    assert outline.index_at(10**9) == len(outline)


@given(st.integers(0, 40_000_000), st.integers(100, 2000), st.floats(0, 1))
def test_a_capped_spacer_reaches_every_offset(extent, viewport, fraction):
    scroll = ScrollMap(extent, viewport)
    limit = max(0, extent - viewport)
    assert scroll.spacer <= MAX_SPACER_PX
    assert (scroll.offset_at(0), scroll.offset_at(max(0, scroll.spacer - viewport))) == (0, limit)
    assert abs(scroll.offset_at(scroll.scroll_top_at(fraction * limit)) - fraction * limit) <= scroll.scale
    top = fraction * max(0, extent - 18)
    offset = scroll.revealing(limit / 2, top, top + 18, 30)
    assert offset <= top + 1e-6 <= offset + viewport - 18 + 1e-3


@given(st.lists(st.sampled_from([Mark.PROMPT, Mark.TOOL]), min_size=1, max_size=200), st.integers(1, 50))
def test_the_minimap_shows_how_densely_each_band_holds_a_mark(marks, count):
    found = Counter(index * count // len(marks) for index, mark in enumerate(marks) if mark == Mark.PROMPT)
    assert densities(bytes(marks), Mark.PROMPT, count) == {band: n / max(found.values()) for band, n in found.items()}


@given(st.lists(st.floats(-40, 40), max_size=200))
def test_rounded_corrections_do_not_add_up(shifts):
    drift, top = Drift(), 50_000.0
    drift.wrote(top, top)
    for shift in shifts:
        wanted = drift.wanted(Viewport(top, 800, 100_000), shift)
        top = round(wanted * 1.25) / 1.25
        drift.wrote(wanted, top)
    assert abs(top - 50_000 - sum(shifts)) <= 0.41


def test_a_clamp_is_not_taken_for_the_reader():
    drift = Drift()
    drift.wrote(900, 900)
    after_trim = Viewport(top=500, height=500, content=1000)
    assert (drift.scrolled_by(after_trim), drift.wanted(after_trim, -600)) == (0, 300)
    assert drift.wanted(Viewport(top=850, height=500, content=2000), 100) == 950


@given(st.integers(0, 950), st.integers(-20, 720), st.integers(50, 400), st.integers(20, 680))
def test_a_preview_stays_in_the_viewport(left, middle, width, height):
    x, y = popup_corner((left, left + 50, middle), (width, height), (1000, 700))
    assert 0 < x <= 1000 - width
    assert 0 < y <= 700 - height
    assert x + width <= left or x >= left + 50
