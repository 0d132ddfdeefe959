"""One line of feedback at a time: a failure with its retry, or a confirmation."""

from collections.abc import Callable

from threadrail_web.ui.browser import dom
from threadrail_web.ui.browser.access import NO_ANSWER, OTHER_SERVER

CONFIRMATION_SECONDS = 4


class Notices:
    def __init__(self) -> None:
        self._element = dom.find("#notice")
        self._message = ""  # while it shows
        self._retry: Callable[[], object] | None = None
        self._fade = dom.Delayed(CONFIRMATION_SECONDS, self.dismiss)
        dom.listen(dom.find(".retry", self._element), "click", lambda _: self._try_again())
        dom.listen(dom.find(".icon-button", self._element), "click", lambda _: self.dismiss())

    def show(self, message: str, retry: Callable[[], object] | None = None) -> None:
        self._fade.cancel()
        self._message, self._retry = message, retry
        dom.find("span", self._element).textContent = message
        dom.find(".retry", self._element).hidden = retry is None
        self._element.hidden = False

    def confirm(self, message: str) -> None:
        self.show(message)
        self._fade.request()

    def dismiss(self) -> None:
        self._message, self._element.hidden = "", True

    def show_offline(self, cause: str) -> None:
        banner = dom.find("#offline")
        dom.set_text(banner, f"{cause} Trying again…")
        banner.hidden = False

    def show_online(self) -> None:
        """Takes back all that says that the server is away, and repeats what had failed for that."""
        dom.find("#offline").hidden = True
        if self._message in (NO_ANSWER, OTHER_SERVER):
            self._try_again()

    def _try_again(self) -> None:
        self.dismiss()
        if self._retry:
            self._retry()
