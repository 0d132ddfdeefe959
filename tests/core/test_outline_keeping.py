import json

import pytest

from tests.support.outlines import MemoryByteStore, Network, head, outline_of, page_of, settle
from threadrail_shared.leaf import Mark
from threadrail_web.core import restoration as limits
from threadrail_web.core.outline_loader import Change, OutlineLoader
from threadrail_web.core.previews import PreviewCache
from threadrail_web.core.restoration import MANIFEST_KEY, Restoration
from threadrail_web.core.sessions import RequestFailed

pytestmark = pytest.mark.anyio


def outline(entries=100, name="msg"):
    return outline_of([[Mark.ANSWER] * min(512, entries - start) for start in range(0, entries, 512)], name)


class Kept:
    def __init__(self, store=None):
        self.network, self.store, self.shown, self.failures = Network(), store or MemoryByteStore(), [], []
        self.restoration = Restoration(self.store, enabled=True, delay=0)
        self.loader = OutlineLoader(self.network, self.restoration, self.shown.append, self.failures.append)

    async def load(self, session_id="ses_a", entries=100):
        self.loader.show(head(session_id))
        self.loader.announce(session_id, Change("v1", "g1"))
        await self.network.answer(page_of(outline(entries, session_id).ranges))
        return self


async def test_an_unchanged_return_reads_nothing():
    kept = await (await Kept().load("ses_a")).load("ses_b", 7)
    kept.loader.show(head("ses_a"))
    assert len(kept.shown[-1]) == 100
    kept.loader.announce("ses_a", Change("v1", "g1"))
    await settle()
    assert len(kept.network.requests) == 2


async def test_new_messages_read_the_tail_and_anything_else_reads_all():
    kept = await Kept().load()
    kept.loader.announce("ses_a", Change("v2", "g1"))
    await settle()
    assert kept.network.requests[-1]["cursor"] == {"after": outline()[67].position}
    await kept.network.answer(page_of([], "v2"))
    causes = [
        lambda: kept.loader.announce("ses_a", Change("v2", "g2")),
        kept.loader.distrust_all,
        lambda: kept.loader.show(head(undo="msg_1")),
    ]
    for count, cause in enumerate(causes, 3):
        cause()
        await kept.network.answer(page_of(outline().ranges, "v2"))
        assert (len(kept.network.requests), kept.network.requests[-1]["cursor"]) == (count, None)
        assert kept.network.requests[-1]["known"]


async def test_a_failed_refresh_keeps_the_snapshot_and_can_be_retried():
    kept = await Kept().load()
    kept.loader.distrust_all()
    await kept.network.answer(RequestFailed("offline", "No answer"))
    assert (len(kept.shown[-1]), kept.failures[-1]) == (100, "No answer")
    kept.loader.resume()
    await kept.network.answer(page_of(outline(101).ranges))
    assert (len(kept.shown[-1]), kept.failures[-1]) == (101, None)


async def test_a_hidden_view_stops_but_keeps_its_pages():
    kept, (first, second) = Kept(), outline(600).ranges
    kept.loader.show(head())
    await kept.network.answer(page_of([first], cursor={"after": first.through}))
    kept.loader.set_hidden(True)
    kept.loader.announce("ses_a", Change("v1", "g1"))
    await settle()
    assert (kept.network.pending[-1].cancelled(), kept.shown) == (True, [None])
    kept.loader.set_hidden(False)
    await kept.network.answer(page_of([second]))
    assert (kept.network.requests[-1]["cursor"], len(kept.shown[-1])) == ({"after": first.through}, 600)


@pytest.mark.parametrize(("others", "entries", "retained"), [(15, 10, True), (16, 10, False), (1, 200_000, False)])
async def test_retention_is_bounded(others, entries, retained):
    kept = await Kept().load("ses_first")
    for number in range(others):
        await kept.load(f"ses_{number}", entries)
    assert len(kept.shown[-1]) == entries
    kept.loader.show(head("ses_first"))
    assert (kept.shown[-1] is not None) is retained


async def test_a_restored_outline_draws_at_once_and_is_then_revalidated():
    reloaded = Kept((await Kept().load(entries=600)).store)
    reloaded.loader.show(head())
    await settle()
    assert (len(reloaded.shown[-1]), len(reloaded.network.requests[0]["known"])) == (600, 2)
    for other in (head("ses_b"), head(directory="/moved"), head(undo="msg_1")):
        assert await reloaded.restoration.load(other) is None


async def test_a_corrupt_leaf_discards_its_index_alone():
    kept = await (await Kept().load("ses_a", 600)).load("ses_b")
    kept.store.items[outline(600, "ses_a").ranges[1].address] = b"rubbish"
    assert await kept.restoration.load(head("ses_a")) is None
    assert len(await kept.restoration.load(head("ses_b"))) == 100
    assert len(kept.store.items) == 2
    kept.store.items[MANIFEST_KEY] = b'[{"ranges": 3}]'
    assert await kept.restoration.load(head("ses_b")) is None


@pytest.mark.parametrize(
    ("limit", "value", "left"), [("MAX_INDEXES", 16, 16), ("MAX_ENTRIES", 250, 2), ("MAX_BYTES", 5000, 1)]
)
async def test_what_is_stored_is_bounded(monkeypatch, limit, value, left):
    monkeypatch.setattr(limits, limit, value)
    kept = Kept()
    for number in range(18):
        await kept.load(f"ses_{number}")
    stored = [index["identity"][0] for index in json.loads(kept.store.items[MANIFEST_KEY])]
    assert (stored, len(kept.store.items)) == ([f"ses_{17 - age}" for age in range(left)], left + 1)


async def test_turning_restoration_off_clears_it_and_no_storage_is_no_failure():
    kept = await Kept().load()
    await kept.restoration.set_enabled(False)
    await kept.load("ses_b")
    assert kept.store.items == {}
    denied = Kept()
    denied.store.broken = True
    assert len((await denied.load()).shown[-1]) == 100


def previews(request):
    return {"entries": [{"id": key, "html": f"<p>{key}"} for key in request["messageIDs"]]}


async def test_previews_come_in_batches_and_obsolete_requests_are_cancelled():
    network = Network()
    cache = PreviewCache(network, lambda: 0, lambda: None)
    cache.want(head(), [f"m{n}" for n in range(20)])
    await settle()
    cache.want(head(), ["m3", "m4"])
    await settle()
    assert [request["messageIDs"] for request in network.requests] == [[f"m{n}" for n in range(12)]]
    cache.want(head(), ["m90", "m3"])
    await settle()
    assert (network.pending[0].cancelled(), network.requests[1]["messageIDs"]) == (True, ["m90", "m3"])


async def test_previews_are_kept_up_to_512_and_revalidated_on_demand():
    now, requests = [0], []

    async def fetch(request):
        requests.append(request)
        return previews(request)

    cache = PreviewCache(fetch, lambda: now[0], lambda: None)
    for session, ids in (("ses_a", ["first", "second"]), ("ses_b", [f"m{n}" for n in range(511)])):
        cache.want(head(session), ids)
        await settle()
    assert (cache.get("ses_a", "first"), cache.get("ses_a", "second")) == ("", "<p>second")
    for now[0], expected in ((29, 0), (31, 1)):
        requests.clear()
        cache.want(head("ses_a"), ["second"])
        await settle()
        assert len(requests) == expected
