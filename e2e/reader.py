"""What a person does in the page, and what they would see."""

import math
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.server import TOKEN

LONG = "ses_demo_long"
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}

# Measures after each frame's layout and observers, which is what gets painted.
WATCH_FRAMES = """() => {
  const scroller = document.querySelector('[data-testid=transcript]');
  const edge = () => scroller.getBoundingClientRect().top;
  const first = () => [...scroller.querySelectorAll('[data-message-id]')].find(m => m.getBoundingClientRect().bottom > edge() + 1);
  const state = window.watched = {anchor: first(), moves: [], running: true}, probe = document.createElement('div');
  const top = () => state.anchor.isConnected ? state.anchor.getBoundingClientRect().top - edge() : 1e6, start = top();
  document.body.append(probe); probe.style.position = 'fixed';
  new ResizeObserver(() => state.running && state.moves.push(top() - start)).observe(probe);
  const tick = () => { probe.style.width = `${state.moves.length % 2 + 1}px`; if (state.running) requestAnimationFrame(tick) };
  requestAnimationFrame(tick);
}"""


def nth(index):
    return f"msg_demo_long_{index:07d}"


class Top(tuple):
    """The first message in view and its offset, which equals any other that describes the same view.

    A browser scrolls by whole pixels and lays text out by fractions. So the same view is within one pixel, and may
    begin with a sliver of the message before.
    """

    __hash__ = None

    def __new__(cls, first, offsets):
        top = super().__new__(cls, (first, offsets[first]))
        top.offsets = offsets
        return top

    def __eq__(self, other):
        key, offset = other
        return abs(self.offsets.get(key, math.inf) - offset) < 1

    def __ne__(self, other):
        return not self == other


class Reader:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.errors, self.requests = [], []
        self.transcript, self.rail = page.get_by_test_id("transcript"), page.get_by_test_id("rail")
        self.preview, self.notice = page.get_by_test_id("preview"), page.locator("#notice")
        self.composer = page.get_by_test_id("composer")
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._on_console)
        page.on("request", self._on_request)

    def _on_console(self, message):
        expected = ("Failed to load resource", "WebSocket connection")  # refusals and faults that tests bring about
        if message.type in ("error", "warning") and not message.text.startswith(expected):
            self.errors.append(message.text)

    def _on_request(self, request):
        self.requests.append(request)
        if not request.url.startswith((self.server.url, "data:", "blob:")):
            self.errors.append(f"A request left for {request.url}")

    def open(self, path):
        self.page.goto(f"{self.server.url}{path}?token={TOKEN}")
        return self.ready()

    def follow(self, path):
        """Clicks a link within the page, which spares a start of Python."""
        self.page.evaluate(
            "href => { const a = Object.assign(document.createElement('a'), {href}); document.body.append(a); a.click(); a.remove() }",
            path,
        )
        return self.settled()

    def ready(self):
        self.page.wait_for_selector("html[data-ready]", state="attached", timeout=60_000)
        return self

    def reload(self):
        self.page.reload()
        return self.ready()

    def with_rail(self, total=None):
        self.page.wait_for_selector(
            f"[data-testid=rail][data-total{f'={str(total)!r}' if total else ''}]", state="attached", timeout=90_000
        )
        return self.settled()

    def settled(self, while_loading=False):
        """Until the page has not changed its messages or scrolled for a while."""
        self.page.evaluate(
            """whileLoading => new Promise(done => {
          const scrollers = [...document.querySelectorAll('[data-testid=transcript], [data-testid=rail]')];
          let last, calm = 0;
          const tick = () => {
            const now = scrollers.map(s => [s.scrollTop, s.scrollHeight]).join() + document.getElementById('bar').className;
            calm = now === last && (whileLoading || !now.includes('waiting')) ? calm + 1 : 0; last = now;
            calm > 15 ? done() : requestAnimationFrame(tick);
          };
          tick();
        })""",
            while_loading,
        )
        return self

    def until(self, check):
        """Unlike a sleep, this lets Playwright deliver its events."""
        for _ in range(600):
            if result := check():
                return result
            self.page.wait_for_timeout(30)
        raise AssertionError(f"never true: line {check.__code__.co_firstlineno}")

    def asked(self, path):
        return [request.post_data_json for request in self.requests if urlsplit(request.url).path == path]

    @property
    def session_id(self):
        return urlsplit(self.page.url).path.split("/")[2]

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def send(self, text):
        expect(self.page.locator("#model")).to_be_visible()
        self.composer.fill(text)
        self.composer.press("Enter")
        expect(self.composer).to_have_value("")

    def expect_idle(self, last_words):
        expect(self.transcript.locator(".assistant .prose").last).to_have_text(last_words)
        expect(self.button("Stop")).to_be_hidden()

    def press(self, key):
        """With the focus in no field."""
        self.page.evaluate("document.activeElement.blur()")
        self.page.keyboard.press(key)

    def command(self, words):
        self.page.keyboard.press("Control+Shift+P")
        self.page.keyboard.type(words)
        self.page.keyboard.press("Enter")

    def from_menu_of(self, message, label):
        message.hover()
        self.button("Message menu").click()
        self.button(label).click()

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def highlighted(self):
        """The text of the current match, if it is in view."""
        return self.page.evaluate("""() => {
          const [range] = CSS.highlights.get('current-match') ?? [], box = range?.getClientRects()[0];
          const top = box && document.elementFromPoint(box.left + 2, box.top + box.height / 2);
          return top?.contains(range.startContainer) ? range.toString() : null;
        }""")

    def message(self, key):
        return self.page.locator(f'[data-message-id="{key}"]')

    def marker(self, key):
        return self.page.locator(f'[data-marker-id="{key}"]')

    def ids(self):
        return self.page.eval_on_selector_all("[data-message-id]", "all => all.map(m => m.dataset.messageId)")

    def top(self):
        first, offsets = self.transcript.evaluate("""scroller => {
          const edge = scroller.getBoundingClientRect().top, all = [...scroller.querySelectorAll('[data-message-id]')];
          const at = all.findIndex(m => m.getBoundingClientRect().bottom > edge + 1), near = all.slice(Math.max(0, at - 1), at + 2);
          return [all[at].dataset.messageId, Object.fromEntries(near.map(m => [m.dataset.messageId, m.getBoundingClientRect().top - edge]))];
        }""")
        return Top(first, offsets)

    def expect_at(self, key):
        expect(self.message(key)).to_be_in_viewport()
        assert self.settled().top() == (key, 0)

    def scroll_top(self, scroller):
        return scroller.evaluate("s => s.scrollTop")

    def wheel(self, over, pixels):
        box = over.bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2 - 8, box["y"] + box["height"] / 2)
        self.page.mouse.wheel(0, pixels)

    def swipe(self, over, start, end):
        """Moves a finger between two shares of an element's height."""
        box, devtools = over.bounding_box(), self.page.context.new_cdp_session(self.page)
        for step in range(21 if start != end else 1):
            share = start + (end - start) * step / 20
            finger = {
                "x": box["x"] + box["width"] / 2,
                "y": box["y"] + share * box["height"],
                "radiusX": 12,
                "radiusY": 12,
            }
            kind = "touchMove" if step else "touchStart"
            devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def line_at_top(self):
        """The first characters of the transcript's first whole line."""
        return self.transcript.evaluate("""scroller => {
          const box = scroller.getBoundingClientRect(), caret = document.caretPositionFromPoint(box.left + box.width / 2, box.top + 14);
          const text = caret.offsetNode.textContent;
          return text.slice(text.lastIndexOf('\\n', caret.offset - 1) + 1).split('\\n')[0];
        }""")

    def highlighted_line(self):
        """The line of code or the paragraph that holds the current match, if that is in view."""
        return self.highlighted() and self.page.evaluate("""() => {
          const [match] = CSS.highlights.get('current-match'), block = match.startContainer.parentElement.closest('[data-said]');
          const before = new Range();
          before.setStart(block, 0); before.setEnd(match.startContainer, match.startOffset);
          return block.textContent.split('\\n')[before.toString().split('\\n').length - 1];
        }""")

    def markers_in_view(self):
        return self.rail.evaluate("""rail => {
          const box = rail.getBoundingClientRect(), top = m => m.getBoundingClientRect().top;
          return [...rail.querySelectorAll('[data-marker-id]')].filter(m => top(m) >= box.top && top(m) < box.bottom - 20)
            .sort((a, b) => top(a) - top(b)).map(m => m.dataset.markerId);
        }""")

    def browse_rail(self, fraction):
        """Gives the marker in the middle of the rail."""
        self.drag_thumb(self.rail, fraction)
        self.page.mouse.up()
        markers = self.settled(while_loading=True).markers_in_view()
        return markers[len(markers) // 2]

    def drag_thumb(self, scroller, fraction):
        """Leaves the button held."""
        box = scroller.bounding_box()
        at, rtl, thumb = scroller.evaluate("""s => [s.scrollTop / (s.scrollHeight - s.clientHeight),
            getComputedStyle(s).direction === 'rtl', s.clientHeight / s.scrollHeight]""")
        arrows = 18
        fraction = {0: -0.05, 1: 1.05}.get(fraction, fraction)  # people overshoot an end
        track = box["height"] - 2 * arrows
        thumb = max(18, thumb * track)
        x = box["x"] + (6 if rtl else box["width"] - 6)
        self.page.mouse.move(x, box["y"] + arrows + thumb / 2 + at * (track - thumb))
        self.page.mouse.down()
        self.page.mouse.move(x, box["y"] + arrows + thumb / 2 + fraction * (track - thumb), steps=12)

    def hold(self, pattern):
        """Keeps matching requests from being answered until the test lets each go."""
        held = []
        self.page.route(pattern, lambda route: held.append(route))
        return held

    @contextmanager
    def text_held_still(self):
        self.page.evaluate(WATCH_FRAMES)
        yield
        self.settled()
        moves = self.page.evaluate("watched.running = false, watched.moves")
        assert len(moves) > 10
        assert max(map(abs, moves)) <= 1, moves
