"""Signs the addresses of images and downloads, which cannot carry the page's key in a header.

A template writes `<a download href=…>` or `<a data-signed href=…>`, and in a message `<img data-src=…>`.
"""

import js

from threadrail_web.ui.browser import dom
from threadrail_web.ui.browser.access import access
from threadrail_web.ui.browser.live import Live

LINKS = "a[download][href^='/'], a[data-signed]"


def add_signed_links(live: Live) -> None:
    # A link is signed just before each use, so that it outlasts a restart of the server.
    dom.delegate(js.document.body, "pointerdown focusin click", LINKS, lambda link, _: _sign_link(link))
    live.on("reconnected", lambda _: load_images(js.document.body))


def load_images(within: dom.Element) -> None:
    """Gives a current address to each image that has not been loaded."""
    for image in dom.find_all("img[data-src]", within):
        if not image.naturalWidth:
            image.setAttribute("src", access.signed(dom.data(image, "src")))


def _sign_link(link: dom.Element) -> None:
    link.setAttribute("href", access.signed(link.getAttribute("href") or ""))
