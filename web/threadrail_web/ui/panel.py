"""The state of the open session's run, as the server tells it."""

from collections.abc import Callable
from contextlib import suppress

from threadrail_web.core.sessions import Json, RequestFailed, SessionHead
from threadrail_web.ui import client, dom
from threadrail_web.ui.live import Live

REFRESH_SECONDS = 0.05
RECHECK_SECONDS = 1  # another process's run can end without a write, and a retry is counted down


class Panel:
    def __init__(self, live: Live) -> None:
        self.session: SessionHead | None = None
        self.state: Json = {}
        self.agent: Json = {"state": "connecting", "problem": None}
        self.on_change: list[Callable[[], None]] = []
        self._element = dom.find("#panel")
        self._html = ""
        self._loading = dom.Repeatable(self.load)
        self._refresh = dom.Delayed(REFRESH_SECONDS, self._loading.request)
        self._recheck = dom.Delayed(RECHECK_SECONDS, self._loading.request)
        live.on("agent", self._on_agent)
        for kind in ("session", "activity", "sessions"):
            live.on(kind, lambda _: self._refresh.request())

    @property
    def problem(self) -> str | None:
        problem: str | None = self.agent["problem"] or self.state.get("problem")
        return problem

    @property
    def can_write(self) -> bool:
        return self.session is not None and not self.problem

    @property
    def is_busy(self) -> bool:
        return bool(self.state.get("busy"))

    @property
    def can_stop(self) -> bool:
        return self.can_write and (self.is_busy or bool(self.state.get("busyDescendants")))

    def set_session(self, session: SessionHead | None) -> None:
        moved = (session and session.id) != (self.session and self.session.id)
        self.session = session
        self._show({} if moved else self.state)
        self._refresh.request()

    def _on_agent(self, message: Json) -> None:
        self.agent = message
        self._show(self.state and self.state | {"problem": None})
        self._refresh.request()

    async def load(self) -> None:
        if session := self.session:
            with suppress(RequestFailed):
                state = await client.get(f"/ui/s/{client.segment(session.id)}/panel")
                if self.session and self.session.id == session.id:
                    self._show(state)
                    if state["run"] == "retrying" or (state["problem"] and not self.agent["problem"]):
                        self._recheck.request()

    def _show(self, state: Json) -> None:
        self.state = state
        if state.get("html", "") != self._html:
            self._html = self._element.innerHTML = state.get("html", "")
        for listener in self.on_change:
            listener()
