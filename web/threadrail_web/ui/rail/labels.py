"""The first words of the messages whose markers are in view. The outline has no text, so they come by themselves."""

from collections.abc import Callable, Sequence

from threadrail_shared.leaf import Entry
from threadrail_shared.limits import CAPTION_IDS
from threadrail_web.core.open_session import OpenSession
from threadrail_web.core.outline import Outline
from threadrail_web.ui.browser import client, dom

MAX_KEPT = 3000
WAIT_SECONDS = 0.06
WRITTEN_ENTRIES = 4  # at a session's end, whose words may not be stored yet


class Labels:
    def __init__(self, session: OpenSession, loaded: Callable[[], None]) -> None:
        self._session = session
        self._loaded = loaded
        self._words: dict[str, str] = {}  # by message
        self._current: set[Entry] = set()
        self._wanted: list[Entry] = []
        self._moved = False
        self._loading = dom.Repeatable(self._load)
        self._waiting = dom.Delayed(WAIT_SECONDS, self._load_once_still)

    def get(self, entry: Entry) -> str:
        return self._words.get(entry.id, "")

    def want(self, entries: Sequence[Entry]) -> None:
        missing = [entry for entry in entries if entry not in self._current][:CAPTION_IDS]
        # While the rail is dragged, nothing that was wanted a moment ago is in view any more.
        self._moved = bool(self._wanted and missing) and set(missing).isdisjoint(self._wanted)
        self._wanted = missing
        if missing:
            self._waiting.request()

    def distrust_end_of(self, outline: Outline) -> None:
        self._current -= {outline[index] for index in range(max(0, len(outline) - WRITTEN_ENTRIES), len(outline))}

    def _load_once_still(self) -> None:
        if self._moved:
            self._moved = False
            self._waiting.request()
        else:
            self._loading.request()

    async def _load(self) -> None:
        wanted, self._wanted = self._wanted, []
        if not wanted or self._session.id is None:
            return
        if len(self._words) > MAX_KEPT:
            self._words, self._current = {}, set()
        self._current.update(wanted)
        request = {"sessionID": self._session.id, "messageIDs": [entry.id for entry in wanted]}
        found = await client.attempt(client.post(dict[str, str], "/ui/labels", request))
        if found is None:
            self._current.difference_update(wanted)  # the next move asks again
        else:
            self._words |= found
            self._loaded()
