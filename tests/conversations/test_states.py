"""A run's state where the agent has said more than it has stored, or cannot be reached."""

import json
from types import SimpleNamespace

import pytest

from tests.support.opencode import free_port
from tests.support.server import application
from threadrail.conversations.states import RunStates
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.live.activity import Activity
from threadrail.live.hub import Hub
from threadrail.sources.opencode.api import events_v1
from threadrail.sources.opencode.history import OpenCodeHistory
from threadrail.state.database import StateDatabase


@pytest.mark.anyio
@pytest.mark.parametrize("major", [1])
async def test_a_failure_counts_from_when_it_is_said_though_it_is_stored_later(writer, tmp_path):
    async def runs_elsewhere(session):
        return False

    step = writer.session(messages=2)[-1]
    writer.set_raw(step, json.dumps({"role": "assistant", "time": {"created": 1}}))
    histories, state = Histories([OpenCodeHistory(writer.path)]), StateDatabase(tmp_path / "state.db")
    activity = Activity(histories, Catalog(histories), state, Hub())
    nobody_else, not_recording = (
        SimpleNamespace(runs_elsewhere=runs_elsewhere),
        SimpleNamespace(recording_after=lambda _: None),
    )
    states = RunStates(
        histories,
        SimpleNamespace(of=lambda _: SimpleNamespace(state="connected")),
        activity,
        nobody_else,
        not_recording,
    )
    assert (await states.of(histories.session("ses_a"))).kind == "unfinished"
    error = {"sessionID": "ses_a", "error": {"name": "APIError", "data": {"message": "No credit\n    at run (x.js)"}}}
    for event in events_v1.translate({"payload": {"type": "session.error", "properties": error}}):
        activity.apply(event)
    assert (await states.of(histories.session("ses_a")))[:2] == ("failed", "No credit")
    histories.default.close()
    state.close()


def test_an_ended_run_has_its_outcome_while_opencode_is_down(writer, tmp_path):
    writer.session(messages=2)
    with application(writer.path, tmp_path, opencode_url=f"http://127.0.0.1:{free_port()}") as http:
        assert http.get("/api/status").json()["agent"]["state"] == "connecting"
        assert http.get("/api/sessions/ses_a/wait", params={"timeout": 5}).json()["outcome"] == "succeeded"
