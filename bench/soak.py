"""Ten minutes of streaming, jumping, switching and searching, to show whether memory stays flat."""

import time
from contextlib import closing

from playwright.sync_api import sync_playwright

from bench import browser, probe
from bench.corpus import Shape, mark, session_id, write_corpus
from bench.products import Threadrail, resident_mb, wait_for_index
from tests.support.harness import Harness
from tests.support.opencode import PASSWORD, Home, OpenCode, script
from tests.support.server import Server

MINUTES = 10
SIZES = 1500, 11_000
ANSWER = {"text": "A paragraph with `code` in it.\n\n", "repeat": 100, "delay": 0.005}


def run(folder):
    home = Home(folder, 2)
    home.database.parent.mkdir(parents=True, exist_ok=True)
    write_corpus(home.database, Shape(SIZES, 100), home.project)
    with (
        closing(home.model),
        OpenCode(home) as opencode,
        Server(folder, "--db", home.database, "--opencode-url", opencode.url, OPENCODE_PASSWORD=PASSWORD) as server,
        sync_playwright() as playwright,
        browser.cold_profile(playwright, product := Threadrail(server)) as context,
    ):
        bench = Harness(home, server)
        talking = bench.finished()
        wait_for_index(server)
        page, _ = probe.visit(context, product.address(SIZES[0]), "true")
        probe.moment(page, "ready")
        print(
            "\n### Soak\n\n| Minute | Rounds | Server and indexer, MB | Tab’s heaps, MB | DOM nodes |\n|--:|--:|--:|--:|--:|"
        )
        started, rounds = time.monotonic(), 0
        for minute in range(1, MINUTES + 1):
            while time.monotonic() < started + minute * 60:
                _round(page, bench, talking, rounds := rounds + 1)
            tab = browser.heaps_mb(page)
            nodes = context.new_cdp_session(page).send("Memory.getDOMCounters")["nodes"]
            print(f"| {minute} | {rounds} | {resident_mb(product.pid):.0f} | {tab:.0f} | {nodes:,} |", flush=True)


def _round(page, bench, talking, number):
    page.locator(f"[data-session-id={talking}]").click()
    bench.follow_up(talking, script(ANSWER))
    assert bench.wait(talking)["outcome"] == "succeeded"
    for size in SIZES:
        page.locator(f"[data-session-id={session_id(size)}]").click()
        page.wait_for_selector(f"[data-total='{size}']")
        for _ in range(5):
            browser.jump(page)
    page.keyboard.press("Control+f")
    probe.reaction(page, lambda: page.keyboard.insert_text(mark(number * 37)), probe.shows(mark(number * 37)))
    page.keyboard.press("Escape")
