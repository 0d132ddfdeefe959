"""Keeps the keys where the eye is: Tab visits only the controls in view, and Escape returns to the transcript."""

import js

from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.browser import dom
from threadrail_web.ui.reading.transcript import Transcript

_CONTROLS = "summary, button, a[href]:not(.permalink), [tabindex='0']"


def add_focus_keys(session: OpenSession, transcript: Transcript) -> None:
    scroller, end = transcript.scroller, dom.find("#transcript-end")
    is_leaving = False

    def controls_in_view() -> list[dom.Element]:
        view, found = scroller.element.getBoundingClientRect(), []
        for _, message in transcript.in_view():
            for control in dom.find_all(_CONTROLS, message):
                box = control.getBoundingClientRect()
                if control.checkVisibility() and box.bottom > view.top and box.top < view.bottom:
                    found.append(control)
        return found

    def on_tab(event: dom.Event) -> None:
        nonlocal is_leaving
        if event.key != "Tab" or (event.shiftKey and event.target == scroller.element):
            return
        stops = [scroller.element, *controls_in_view()]
        index = (stops.index(event.target) if event.target in stops else 0) + (-1 if event.shiftKey else 1)
        if index < len(stops):
            event.preventDefault()
            stops[max(0, index)].focus(dom.options(preventScroll=True))
        else:  # the browser goes on from there
            is_leaving = True
            end.focus()
            is_leaving = False

    def on_return(_: dom.Event) -> None:
        if not is_leaving:
            scroller.focus()

    def on_escape(event: dom.Event) -> None:
        is_taken = event.defaultPrevented or js.document.querySelector("dialog[open], :popover-open")
        if (
            getattr(event, "key", "") == "Escape"
            and session.head
            and not is_taken
            and not event.target.closest("#dock")
        ):
            for overlay in ("drawer-open", "rail-open"):
                dom.find("#app").classList.remove(overlay)
            scroller.focus()

    dom.listen(scroller.element, "keydown", on_tab)
    dom.listen(end, "focus", on_return)
    dom.listen(js.document, "keydown", on_escape)
