"""What a person feels in the page."""

import random
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from bench import probe
from bench.corpus import mark
from bench.products import resident_mb
from bench.results import OURS, p95
from e2e.conftest import launch_options

POINTER = 720, 400
SETTLE_MS = 1200
JUMPS = 200


@contextmanager
def cold_profile(playwright, product):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        context = playwright.chromium.launch_persistent_context(
            profile, viewport={"width": 1440, "height": 900}, **launch_options()
        )
        try:
            product.sign_in(context)
            time.sleep(1)  # the browser's own start-up
            yield context
        finally:
            context.close()


def tab_mb(page):
    page.context.new_cdp_session(page).send("HeapProfiler.collectGarbage")
    sizes = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "--type=renderer" in " ".join(process.cmdline()):
                sizes.append(process.memory_info().rss / 1e6)
    return max(sizes)


def heaps_mb(page):
    """Python's, JavaScript's and the DOM's. The process also holds the answers that DevTools keeps for Playwright."""
    page.wait_for_timeout(SETTLE_MS)
    devtools = page.context.new_cdp_session(page)
    devtools.send("HeapProfiler.collectGarbage")
    usage = devtools.send("Runtime.getHeapUsage")
    sizes = usage["usedSize"], usage["embedderHeapUsedSize"], usage["backingStorageSize"]
    return (sum(sizes) + page.evaluate("probe.memory.buffer.byteLength")) / 1e6


def add_frames(add, name, frames):
    add(f"{name}: p95 frame, ms", p95([frame[0] for frame in frames]))
    add(f"{name}: longest frame, ms", max(frame[0] for frame in frames))


def measure(playwright, product, size, other_size, results):
    add = partial(results.add, size=size, product=product.name)
    with cold_profile(playwright, product) as context:
        page, opened = _open(context, product, size)
        add("Open, cold profile, to the last message, ms", opened)
        add("Open, to handling input, ms", probe.moment(page, "ready") if product.name == OURS else opened)
        add("Tab after opening, MB", tab_mb(page))
        _wheel(page, add)
        if product.counter:
            _find(page, product, size, add)
        if product.name == OURS:
            _rail(page, add)
            _typing(page, add)
        add("Server, MB", resident_mb(product.pid))
    if other_size:
        with cold_profile(playwright, product) as context:
            page, _ = _open(context, product, other_size)
            add("Switch session, first time, ms", _switch(page, product, size))
            _switch(page, product, other_size)
            add("Switch session, again, ms", _switch(page, product, size))
    if product.link:
        with cold_profile(playwright, product) as context:
            middle = size // 2 + random.randrange(200)
            add(
                "Link to the middle, cold profile, ms",
                probe.visit(context, product.link(size, middle), probe.shows(mark(middle)))[1],
            )


def measure_endurance(playwright, product, size, results):
    with cold_profile(playwright, product) as context:
        page, _ = _open(context, product, size)
        for jumps in (JUMPS, JUMPS * 2):
            for _ in range(JUMPS):
                jump(page)
            results.add(f"Tab’s heaps after {jumps} jumps, MB", heaps_mb(page), size)
            results.add(f"Tab’s process after {jumps} jumps, MB", tab_mb(page), size)
            results.add(f"Server and indexer after {jumps} jumps, MB", resident_mb(product.pid), size)


def jump(page):
    """Browses the rail to a random place, and clicks a marker. Gives the milliseconds to its message."""
    page.mouse.move(*POINTER)
    x, y, index = _browse_rail(page)
    return probe.reaction(page, lambda: page.mouse.click(x, y), probe.shows(mark(index)))


def _browse_rail(page):
    page.wait_for_selector("[data-testid=rail][data-total]")
    return page.get_by_test_id("rail").evaluate(
        """async rail => {
          rail.scrollTop = Math.random() * rail.scrollHeight;
          for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
          const middle = marker => marker.getBoundingClientRect().top + 9, box = rail.getBoundingClientRect();
          const marker = [...rail.querySelectorAll('.marker')].find(marker => Math.abs(middle(marker) - 400) < 20);
          return [box.left + 15, middle(marker), +marker.dataset.markerId.slice(-7)];
        }"""
    )


def _open(context, product, size):
    page, opened = probe.visit(context, product.address(size), probe.shows(mark(size - 1), tail=True))
    page.wait_for_timeout(SETTLE_MS)
    return page, opened


def _wheel(page, add):
    """Up, far enough to cross the edges of several windows."""
    page.mouse.move(*POINTER)
    page.evaluate("point => probe.record(...point)", POINTER)
    started = time.monotonic()
    for tick in range(1, 126):
        page.mouse.wheel(0, -300)
        time.sleep(max(0, started + tick * 0.04 - time.monotonic()))
    frames = page.evaluate("probe.stop()")
    add_frames(add, "Wheel", frames)
    add("Wheel: largest jump of the text, px", probe.largest_jump(frames))


def _find(page, product, size, add):
    page.keyboard.press("Control+f")
    words = (
        ("first", mark(size // 2), r"\b1$"),
        ("common", "object", r"\d\d\+?$"),
        ("rare", mark(size // 3), r"\b1$"),
    )
    for name, word, count in words:
        page.wait_for_timeout(500)
        page.keyboard.press("Control+a")
        counted = f"/{count}/.test(document.querySelector('{product.counter}')?.textContent.trim())"
        add(
            f"Find a {name} word, to the count, ms",
            probe.reaction(page, partial(page.keyboard.insert_text, word), counted),
        )
    page.keyboard.press("Escape")


def _rail(page, add):
    for _ in range(8):
        page.wait_for_timeout(600)
        add("Rail click, to the message, ms", jump(page))
    x, y, index = _browse_rail(page)
    page.mouse.move(x, y)
    page.wait_for_timeout(700)
    page.evaluate("probe.moves = true")
    previewed = f"/mark({index + 1}|{index + 2})x/.test(document.getElementById('preview').textContent)"
    add("Prefetched preview, ms", probe.reaction(page, lambda: page.mouse.move(x, y + 42 - 14), previewed))
    page.evaluate("probe.moves = false")
    box = page.get_by_test_id("rail").evaluate("rail => (rail.scrollTop = 0, rail.getBoundingClientRect().toJSON())")
    page.mouse.move(box["right"] - 6, box["top"] + 26)
    page.mouse.down()
    page.evaluate("point => probe.record(...point)", POINTER)
    page.mouse.move(box["right"] - 6, box["bottom"] - 30, steps=120)
    add_frames(add, "Rail drag", page.evaluate("probe.stop()"))
    page.mouse.up()


def _typing(page, add):
    page.get_by_test_id("composer").focus()
    for letter in "keystroke":
        add("Keystroke in the composer, ms", probe.reaction(page, partial(page.keyboard.press, letter), "true"))


def _switch(page, product, size):
    product.entry(page, size).hover()
    taken = probe.reaction(page, lambda: (page.mouse.down(), page.mouse.up()), probe.shows(mark(size - 1), tail=True))
    page.wait_for_timeout(SETTLE_MS)
    return taken
