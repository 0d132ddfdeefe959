"""The browser's address and history, and the links that stay within the page."""

from collections.abc import Callable

import js

from threadrail_shared.places import Place
from threadrail_web.core.routing import Router
from threadrail_web.ui.browser import dom, storage


class BrowserAddressBar:
    def __init__(self) -> None:
        js.history.scrollRestoration = "manual"

    @property
    def path(self) -> str:
        return js.location.pathname

    @property
    def key(self) -> str | None:
        return js.history.state or None

    def push(self, key: str, path: str) -> None:
        js.history.pushState(key, "", path)

    def replace(self, key: str, path: str) -> None:
        js.history.replaceState(key, "", path)


def make_router(here: Callable[[], Place | None], visit: Callable[[Place | None, bool], None]) -> Router:
    """Makes the page's router. `visit` gets a place, or None for the start page, and whether that is a new entry."""
    was_reloaded = js.performance.getEntriesByType("navigation")[0].type == "reload"
    router = Router(BrowserAddressBar(), storage, here, was_reloaded=was_reloaded)

    def on_link(link: dom.Element, event: dom.Event) -> None:
        opens_elsewhere = event.ctrlKey or event.metaKey or event.shiftKey or event.altKey or link.target
        is_ours = link.origin == js.location.origin and (link.pathname == "/" or Place.parse(link.pathname))
        if is_ours and not opens_elsewhere:
            event.preventDefault()
            visit(router.resolve(link.pathname), True)

    dom.listen(js.window, "popstate", lambda _: visit(router.went_back_or_forward(), False))
    dom.listen(js.window, "pagehide beforeunload", lambda _: router.remember())
    dom.delegate(js.document.body, "click", "a[href]", on_link)
    return router
