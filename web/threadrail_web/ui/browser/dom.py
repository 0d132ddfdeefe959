"""The few crossings between Python and the DOM that need care: proxies, nulls, frames and tasks.

The frontend is imported into a memory snapshot, so no module may touch `js` until `main` runs.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

import js
from pyodide.ffi import create_once_callable, create_proxy, to_js

if TYPE_CHECKING:
    from js import Element as Element
    from js import Event as Event
else:
    Element = Event = object

_tasks: set[asyncio.Task[Any]] = set()


def find(selector: str, within: Element | None = None) -> Element:
    """Finds an element that the page always has."""
    element = (within or js.document).querySelector(selector)
    if not element:
        raise LookupError(selector)
    return element


def required(element: "Element | js.Null") -> Element:
    """Narrows a lookup that cannot fail, given how the page is built."""
    if not element:
        raise LookupError("An element is missing.")
    return element


def find_all(selector: str, within: Element | None = None) -> list[Element]:
    return list((within or js.document).querySelectorAll(selector))


def data(element: Element, name: str) -> str:
    return element.getAttribute(f"data-{name}") or ""


def with_data(name: str, value: str) -> str:
    """A selector that is safe for any value."""
    return f'[data-{name}="{js.CSS.escape(value)}"]'


def options(**fields: object) -> Any:
    return to_js(fields, dict_converter=js.Object.fromEntries)


def parse(html: str) -> Element:
    """An inert fragment: nothing in it loads until it joins the page."""
    template = js.document.createElement("template")
    template.innerHTML = html
    return template.content


def create(tag: str, class_name: str = "", text: str = "", **attributes: str) -> Element:
    element = js.document.createElement(tag)
    element.className, element.textContent = class_name, text
    for name, value in attributes.items():
        element.setAttribute(name.replace("_", "-"), value)
    return element


def set_text(element: Element, text: str) -> None:
    """Sets an element's text unless it is the same, which would cost a layout."""
    if element.textContent != text:
        element.textContent = text


def set_children(parent: Element, wanted: list[Element]) -> None:
    """Sets an element's children. Those already in place keep their focus, selection and presses."""
    kept = js.Set.new(to_js(wanted))
    for child in list(parent.children):
        if not kept.has(child):
            child.remove()
    for index, child in enumerate(wanted):
        occupant = parent.children.item(index)
        if not occupant:
            parent.append(child)
        elif occupant != child:
            occupant.before(child)


def refill(parent: Element, content: Element) -> None:
    """Replaces all of the content. The focus goes to the control that takes the place of the one that had it."""
    controls = "a, button"
    focused = next((n for n, each in enumerate(find_all(controls, parent)) if each == js.document.activeElement), None)
    parent.replaceChildren(content)
    if focused is not None:
        successor = parent.querySelectorAll(controls).item(focused)
        if not successor or successor.hasAttribute("disabled"):
            successor = parent
        successor.focus(options(preventScroll=True))


def units(text: str) -> int:
    """Counts UTF-16 code units, as the DOM's offsets do."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def is_narrow() -> bool:
    return bool(find("#narrow-probe").offsetWidth)


async def painted() -> None:
    """Waits until the next frame is on the screen."""
    due = asyncio.Event()
    js.requestAnimationFrame(create_once_callable(lambda _: due.set()))
    await due.wait()


def listen(target: "js.EventTarget", kinds: str, handler: Callable[[Event], object], **flags: bool) -> None:
    """Adds a listener for the life of the page. Elements that come and go are served by delegation."""

    def call(event: Event) -> None:
        handler(event)

    proxy = create_proxy(call)
    for kind in kinds.split():
        target.addEventListener(kind, proxy, options(**flags))


def delegate(root: Element, kinds: str, selector: str, handler: Callable[[Element, Event], object]) -> None:
    def dispatch(event: Event) -> None:
        element = event.target.closest(selector)
        if element:
            handler(element, event)

    listen(root, kinds, dispatch)


def resize_observer(resized: Callable[[], None]) -> Any:
    return js.ResizeObserver.new(create_proxy(lambda *_: resized()))


def nearness_observer(root: Element, margin_px: int, changed: Callable[[Element, bool], None]) -> Any:
    """Tells when an observed element comes near the view of a scroller, and when it leaves."""

    def report(entries: Any, _: object) -> None:
        for entry in entries:
            changed(entry.target, entry.isIntersecting)

    return js.IntersectionObserver.new(create_proxy(report), options(root=root, rootMargin=f"{margin_px}px"))


def spawn(work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
    """Starts at once. After input, the browser runs several frames before a task that was merely scheduled."""
    task = asyncio.Task(work, loop=asyncio.get_event_loop(), eager_start=True)  # type: ignore[call-arg]  # Python 3.12
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
    return task


class Latest:
    """Runs one task at a time; a new one cancels the one before."""

    def __init__(self) -> None:
        self._task: asyncio.Task[Any] | None = None

    def run(self, work: Coroutine[Any, Any, Any]) -> None:
        self.cancel()
        self._task = spawn(work)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    @property
    def is_running(self) -> bool:
        return self._task is not None and not self._task.done()

    async def finished(self) -> None:
        while self._task and self.is_running:
            await asyncio.wait([self._task])


class Repeatable:
    """Runs a task to its end, and once more if it was asked for meanwhile."""

    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._work = work
        self._wanted = self._running = False

    def request(self) -> None:
        self._wanted = True
        if not self._running:
            self._running = True
            spawn(self._run())

    async def _run(self) -> None:
        try:
            while self._wanted:
                self._wanted = False
                await self._work()
        finally:
            self._running = False


class Frame:
    """Calls a function in the next animation frame, however often it is asked to."""

    def __init__(self, draw: Callable[[], None]) -> None:
        self._draw = draw
        self._requested = False
        self._proxy = create_proxy(self._run)

    def request(self) -> None:
        if not self._requested:
            self._requested = True
            js.requestAnimationFrame(self._proxy)

    def _run(self, _: float) -> None:
        self._requested = False
        self._draw()


class Delayed:
    """Calls a function a while after the first request; requests made meanwhile add nothing."""

    def __init__(self, seconds: float, call: Callable[[], object]) -> None:
        self._seconds = seconds
        self._call = call
        self._timer: asyncio.TimerHandle | None = None

    def request(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_event_loop().call_later(self._seconds, self._run)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _run(self) -> None:
        self._timer = None
        self._call()
