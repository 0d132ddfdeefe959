"""Validation, fingerprints and the registry, which need no OpenCode."""

import asyncio

import pytest

from threadrail.conversations.failures import PromptFailure
from threadrail.conversations.registry import MAX_ENTRIES, Registry
from threadrail.conversations.requests import StartRequest, fingerprint, parse
from threadrail.domain.errors import UpstreamError

PARTS = [
    {"type": "text", "text": "hello"},
    {"type": "file", "mime": "text/plain", "url": "file:///a"},
    {"type": "agent", "name": "explore"},
]
VALID = {
    "input": {"type": "prompt"},
    "directory": "/repo",
    "messageID": "m",
    "model": {"providerID": "p", "modelID": "m"},
    "parts": PARTS,
}


def digest(**changes):
    return fingerprint(parse(VALID | changes, StartRequest))


@pytest.mark.parametrize("major", [2])
def test_every_fault_is_listed(http):
    parts = [
        {"type": "text", "text": " "},
        {"type": "file"},
        {"type": "subtask"},
        {"type": "agent", "name": "a", "id": 1},
        7,
    ]
    body = {
        "input": {"type": "shell"},
        "model": {"providerID": 3},
        "parts": parts,
        "delivery": "queue",
        "format": {},
        "metadata": [],
    }
    response = http.post("/api/conversations", json=body)
    result = response.json()
    assert (response.status_code, result["ok"], result["phase"]) == (400, False, "validate")
    assert sorted(error.split()[0].rstrip(":") for error in result["errors"]) == [
        "delivery", "directory", "format", "input.type", "messageID", "metadata", "model.modelID", "model.providerID",
        "parts[0].text", "parts[1].mime", "parts[1].url", "parts[2].type", "parts[3].id", "parts[4].type",
    ]  # fmt: skip
    assert http.post("/api/openchamber/conversations", json=VALID | {"parts": []}).json()["errors"] == [
        "parts must not be empty"
    ]
    for raw in (b"[]", b"{", b'{"metadata":' + b"[" * 5000 + b"]" * 5000 + b"}"):
        assert http.post("/api/conversations", content=raw).json()["phase"] == "validate"


@pytest.mark.parametrize("major", [2])
def test_without_opencode_the_answer_says_what_to_do(http):
    response = http.post("/api/conversations", json=VALID)
    assert (response.status_code, response.json()["phase"]) == (502, "create")
    assert "--opencode-url" in response.json()["error"]


def test_the_fingerprint_ignores_key_order_and_nulls_but_not_part_order():
    assert digest(metadata={"a": 1, "b": {"c": 2, "d": None}}, title=None) == digest(metadata={"b": {"c": 2}, "a": 1})
    assert digest(directory=' "/repo/" ') == digest()
    assert (
        len({digest(), digest(parts=PARTS[::-1]), digest(title="x"), digest(metadata={"a": 1}), digest(variant="high")})
        == 5
    )


def test_the_ambiguity_rule():
    assert [status for status in range(400, 500) if UpstreamError("OpenCode", status).ambiguous] == [408, 429, 499]
    assert all(UpstreamError("OpenCode", status).ambiguous for status in (None, 500, 503))


class Work:
    def __init__(self):
        self.calls, self.gate = 0, asyncio.Event()

    async def __call__(self):
        self.calls += 1
        await self.gate.wait()
        return self.calls


@pytest.mark.anyio
async def test_work_is_shared_outlives_its_caller_and_is_cached_for_five_minutes():
    now, work = [0], Work()
    registry = Registry(lambda: now[0])
    first, second = (asyncio.create_task(registry.run("key", "a", work)) for _ in range(2))
    await asyncio.sleep(0)
    with pytest.raises(PromptFailure) as conflict:
        await registry.run("key", "b", work)
    assert conflict.value.reason == "conflict"
    first.cancel()
    work.gate.set()
    assert await second == 1
    for now[0], expected in ((299, 1), (301, 2)):
        assert await registry.run("key", "a", work) == expected


@pytest.mark.anyio
async def test_only_completed_entries_are_evicted():
    registry, slow, quick = Registry(), Work(), Work()
    quick.gate.set()
    await registry.run("done", "", quick)
    waiting = [asyncio.create_task(registry.run(str(number), "", slow)) for number in range(MAX_ENTRIES)]
    await asyncio.sleep(0)
    with pytest.raises(PromptFailure) as full:
        await registry.run("done", "", quick)
    assert (full.value.reason, full.value.result.phase) == ("unavailable", "unavailable")
    slow.gate.set()
    await asyncio.gather(*waiting)
    assert await registry.run("done", "", quick) == 2


@pytest.mark.anyio
async def test_a_failure_frees_its_key():
    async def fail():
        raise RuntimeError

    registry, work = Registry(), Work()
    work.gate.set()
    with pytest.raises(RuntimeError):
        await registry.run("key", "a", fail)
    assert await registry.run("key", "b", work) == 1
