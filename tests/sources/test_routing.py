"""Two sources side by side. The second is another database, with a prefix of its own and no connector."""

from contextlib import closing

import pytest

from tests.support.databases import Writer
from tests.support.indexing import Searcher
from tests.support.server import application, message_id, walk
from threadrail.domain.events import LiveState, RunStarted, UserRequest
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.hub import Hub
from threadrail.sources.opencode.history import OpenCodeHistory
from threadrail.state.database import StateDatabase

pytestmark = pytest.mark.parametrize("major", [2])
OTHER = "second-1"


class SecondHistory(OpenCodeHistory):
    name, label, id_prefix = "second", "Second", "second-"
    listings = 0

    def sessions(self):
        self.listings += 1
        return super().sessions()


@pytest.fixture
def other(tmp_path):
    with closing(Writer.empty(tmp_path / "second.db")) as writer:
        writer.session(OTHER)
        writer.say(OTHER, "needle of the second", message_id="msg_second")
        yield writer


def test_each_session_is_read_from_its_own_source(writer, other, tmp_path):
    own, second = writer.session(messages=1), SecondHistory(other.path)
    with application(writer.path, tmp_path, [second]) as http:
        assert [message_id(each) for key in ("ses_a", OTHER) for each in walk(http, key)] == [*own, "msg_second"]
        for _ in range(2):
            writer.say("ses_a", "More")
            assert {each["id"] for each in http.get("/api/sessions").json()["sessions"]} == {"ses_a", OTHER}
        assert second.listings == 1
        refused = http.post(f"/api/sessions/{OTHER}/rename", json={"title": "New"}).json()
        assert refused["message"] == "Sessions of Second can only be read."


def test_one_search_covers_both_and_follows_each(writer, other):
    writer.session()
    own = writer.say("ses_a", "needle of the first")
    with closing(Searcher(writer.path, [SecondHistory(other.path)])) as searcher:
        assert searcher.catch_up().ids("needle") == [own, "msg_second"]
        other.delete("msg_second")
        assert searcher.catch_up().ids("needle") == [own]


@pytest.mark.anyio
async def test_reconnecting_to_one_source_leaves_the_others_runs_alone(writer, other, tmp_path):
    class IdleDriver:
        async def live_state(self, recent):
            return LiveState(set(), [])

    writer.session()
    histories = Histories([OpenCodeHistory(writer.path), SecondHistory(other.path)])
    with closing(StateDatabase(tmp_path / "state.db")) as state:
        activity = Activity(histories, Catalog(histories), state, Hub())
        for session_id in ("ses_a", OTHER):
            activity.apply(RunStarted(session_id))
            activity.apply(UserRequest(id=f"for {session_id}", session_id=session_id, directory="/"))
        await activity.read_again("opencode", IdleDriver())
        assert (activity.running, list(activity.requests)) == ({OTHER}, [f"for {OTHER}"])
    for history in histories:
        history.close()
