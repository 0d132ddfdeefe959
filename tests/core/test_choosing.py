"""The agent, model and variant that a prompt goes with."""

import pytest

from tests.support.outlines import MemoryValueStore
from threadrail_web.core.choosing import Chooser

OFFER = {
    "models": [
        {"providerID": "p", "modelID": "big", "name": "Big", "variants": ["high"], "contextTokens": 100},
        {"providerID": "p", "modelID": "small", "name": "Small", "variants": [], "contextTokens": 10},
    ],
    "agents": [{"name": name, "mode": mode} for name, mode in (("build", "all"), ("plan", "all"), ("x", "subagent"))],
}


@pytest.fixture
def store():
    return MemoryValueStore()


def chooser_of(store, session_id=None, own=None):
    chooser = Chooser(store)
    chooser.set_offer(OFFER)
    chooser.set_session(session_id, own)
    return chooser


def shown(chooser):
    return [picker.value for picker in chooser.pickers().values()]


def test_a_new_conversation_starts_from_the_defaults_and_keeps_what_is_picked(store):
    chooser = chooser_of(store)
    assert chooser.fields() == {"agent": "build", "model": {"providerID": "p", "modelID": "big"}, "variant": None}
    assert [value for value, _ in chooser.pickers()["agent"].options] == ["build", "plan"]
    chooser.pick("variant", "high")
    assert shown(chooser_of(store)) == ["build", "p/big", "high"]
    chooser.pick("model", "p/small")
    assert (shown(chooser), chooser.context_limit()) == (["build", "p/small", ""], 10)


def test_a_pick_belongs_to_its_session_until_the_session_has_it(store):
    own = {"agent": "build", "model": "p/big", "variant": ""}
    chooser_of(store, "a", own).pick("agent", "plan")
    assert (shown(chooser_of(store, "a", own))[0], shown(chooser_of(store, "b", own))[0]) == ("plan", "build")
    chooser_of(store, "a", own | {"agent": "plan"})
    assert shown(chooser_of(store, "a", own))[0] == "build"


def test_nothing_is_made_up_while_a_sessions_own_choices_are_unknown(store):
    assert chooser_of(store, "a").fields() == {}
    chooser_of(store, "a", {}).pick("agent", "plan")
    assert (shown(chooser_of(store, "a")), chooser_of(store, "a").fields()) == (["", "", ""], {"agent": "plan"})


def test_a_model_that_is_no_longer_offered_stays_with_its_session_only(store):
    assert shown(chooser_of(store, "a", {"model": "p/gone"}))[1] == "p/gone"
    store.save("choices", {"model": "p/gone"})
    assert shown(chooser_of(store))[1] == "p/big"
