"""Times by the page's own clock: from navigation or an input event to the first frame that shows the result."""

import json
import math

from playwright.sync_api import TimeoutError as GaveUp

PATIENCE_MS = 60_000

SCRIPT = """
window.probe = {
  input: 0,
  // The last message can be taller than the window, so its first word may be above the top.
  shows(word, above = 0) {
    const found = document.evaluate(`//body//text()[contains(., "${word}")]`, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
    for (let index = 0; index < found.snapshotLength; index++) {
      const node = found.snapshotItem(index), range = new Range(), start = node.data.indexOf(word);
      range.setStart(node, start), range.setEnd(node, start + word.length);
      const box = range.getBoundingClientRect(), visible = node.parentElement.checkVisibility({opacityProperty: true, visibilityProperty: true});
      if (box.width && visible && box.top < innerHeight && box.bottom > -above && !node.parentElement.closest('#preview')) return true;
    }
  },
  watch(name, test) {
    this[name] = null;
    const tick = () => test() ? this[name] = performance.now() : requestAnimationFrame(tick);
    requestAnimationFrame(tick);
  },
  // For each frame: how long it took, the wheel's travel, and how far the text under the pointer moved.
  record(x, y) {
    const frames = this.frames = [];
    let last, wheel = 0, range, top;
    addEventListener('wheel', event => wheel -= event.deltaY, {capture: true, passive: true});
    const tick = () => {
      const now = performance.now(), box = range?.getBoundingClientRect();
      if (last) frames.push([now - last, wheel, box?.height ? box.top - top : 0]);
      last = now, wheel = 0, range = document.caretRangeFromPoint(x, y), top = range?.getBoundingClientRect().top;
      if (range?.startContainer.nodeType !== Node.TEXT_NODE) range = null;
      if (frames === this.frames) requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
  },
  stop() { const frames = this.frames; this.frames = null; return frames },
};
const instantiate = WebAssembly.instantiateStreaming;
WebAssembly.instantiateStreaming = async (source, imports) => {
  const made = await instantiate(source, imports);
  probe.memory = imports?.env?.memory ?? made.instance.exports.memory;
  return made;
};
for (const kind of ['pointerdown', 'input', 'pointermove']) addEventListener(kind, event => { if (kind !== 'pointermove' || probe.moves) probe.input = event.timeStamp }, true);
"""


def shows(word, *, tail=False):
    return f"probe.shows({json.dumps(word)}, {5000 if tail else 0})"


def moment(page, name="seen"):
    """Infinite for a product that never gets there."""
    try:
        return page.wait_for_function(f"() => probe.{name}", polling=50, timeout=PATIENCE_MS).json_value()
    except GaveUp:
        return math.inf


def visit(context, url, test):
    page = context.new_page()
    for earlier in context.pages[:-1]:
        earlier.close()
    ready = "document.documentElement?.hasAttribute('data-ready')"
    page.add_init_script(f"{SCRIPT}; probe.watch('seen', () => {test}); probe.watch('ready', () => {ready})")
    page.goto(url, wait_until="commit")
    return page, moment(page)


def reaction(page, act, test):
    page.evaluate(
        f"() => {{ const before = probe.input; probe.watch('seen', () => probe.input !== before && {test}) }}"
    )
    act()
    return moment(page) - page.evaluate("probe.input")


def largest_jump(frames):
    """Movement against the wheel, or beyond what the wheel has asked for so far and not yet got."""
    worst = owed = 0
    for index, (_, wheel, moved) in enumerate(frames):
        owed = min(owed + wheel, sum(frame[1] for frame in frames[max(0, index - 12) : index + 1]))
        upcoming = sum(frame[1] for frame in frames[index + 1 : index + 3])  # the event can trail the scroll
        worst = max(worst, -moved, moved - owed - upcoming)
        owed = max(0, owed - moved)
    return worst
