"""What the server says of the open session's run and of its source, and the strips above the composer."""

from collections.abc import Callable

from threadrail_shared.places import segment
from threadrail_shared.replies import Capability, ConnectionState, PanelState, SourceDetails, SourceStates
from threadrail_web.core.open_session import OpenSession
from threadrail_web.ui.browser import client, dom
from threadrail_web.ui.browser.live import Live

REFRESH_SECONDS = 0.05
RECHECK_SECONDS = 1  # another process's run can end without a write, and a retry is counted down


class Panel:
    def __init__(self, live: Live, session: OpenSession, default_source: str) -> None:
        self.state: PanelState | None = None  # None until it has been read
        self.on_change: list[Callable[[], None]] = []
        self._session = session
        self._default_source = default_source
        self._sources: dict[str, SourceDetails] = {}
        self._element = dom.find("#panel")
        self._html = ""
        self._loading = dom.Repeatable(self.load)
        self._refresh = dom.Delayed(REFRESH_SECONDS, self._loading.request)
        self._recheck = dom.Delayed(RECHECK_SECONDS, self._loading.request)
        session.on_switch.append(self._forget)
        session.on_change.append(self._show_and_refresh)
        live.on("sources", self._on_sources)
        for kind in ("session", "activity", "sessions"):
            live.on(kind, lambda _: self._refresh.request())

    @property
    def source(self) -> str:
        """The source to which a prompt would go."""
        head = self._session.head
        return head.source if head else self._default_source

    @property
    def connection(self) -> ConnectionState:
        details = self._sources.get(self.source)
        return details["state"] if details else "connecting"

    @property
    def problem(self) -> str | None:
        """Why nothing can be sent."""
        return self._source_problem or (self.state["problem"] if self.state else None)

    @property
    def can_write(self) -> bool:
        return self._session.head is not None and not self.problem

    @property
    def is_busy(self) -> bool:
        return self.state is not None and self.state["busy"]

    @property
    def busy_descendants(self) -> int:
        return self.state["busyDescendants"] if self.state else 0

    @property
    def is_archived(self) -> bool:
        return self.state is not None and self.state["archived"]

    @property
    def can_stop(self) -> bool:
        return self.can_write and (self.is_busy or self.busy_descendants > 0)

    def can(self, capability: Capability) -> bool:
        """Tells whether to offer an action. Until the source's capabilities are known, the server decides."""
        details = self._sources.get(self.source)
        return self.can_write and (details is None or capability in details["capabilities"])

    async def load(self) -> None:
        session_id = self._session.id
        if session_id is None:
            return
        state = await client.attempt(client.get(PanelState, f"/ui/s/{segment(session_id)}/panel"))
        if state and session_id == self._session.id:
            self.state = state
            self._show()
            if state["run"] == "retrying" or (state["problem"] and not self._source_problem):
                self._recheck.request()

    @property
    def _source_problem(self) -> str | None:
        details = self._sources.get(self.source)
        return details["problem"] if details else None

    def _forget(self) -> None:
        self.state = None

    def _on_sources(self, states: SourceStates) -> None:
        self._sources = states["sources"]
        if self.state:
            self.state["problem"] = None  # it may have been the source's
        self._show_and_refresh()

    def _show_and_refresh(self) -> None:
        self._show()
        self._refresh.request()

    def _show(self) -> None:
        html = self.state["html"] if self.state else ""
        if html != self._html:
            self._html = self._element.innerHTML = html
        for listener in self.on_change:
            listener()
