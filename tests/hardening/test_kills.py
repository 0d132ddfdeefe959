"""`kill -9` at random points, while a client keeps sending. THREADRAIL_KILLS sets how many for each generation."""

import json
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx2
import psutil
import pytest

from tests.support.mcp_client import call
from tests.support.server import BEARER
from tests.support.waiting import eventually

KILLS = int(os.environ.get("THREADRAIL_KILLS", 12))


def kill_indexer(bench):
    def indexer():
        with suppress(psutil.Error):
            children = psutil.Process(bench.server.process.pid).children()
            return next((each for each in children if "threadrail.cli.index_process" in each.cmdline()), None)

    with suppress(psutil.NoSuchProcess):
        eventually(indexer).kill()


def keep_sending(bench, talk, child, finished):
    """Gives the words of each acknowledged prompt, and the ID of each acknowledged report."""
    prompts, reports = [], []

    def post(path, body):
        with suppress(httpx2.HTTPError):
            response = httpx2.post(bench.server.url + path, json=body, headers=BEARER, timeout=90)
            assert response.status_code in (201, 502), response.text
            return response.status_code == 201 and response.json()
        return None

    for number in count():
        if finished.wait(0.5) and len(reports) >= 4:
            return prompts, reports
        words = f"kill{number}x"
        follow_up = f"/api/sessions/{talk}/prompts", {"messageID": words, "parts": [{"type": "text", "text": words}]}
        path, body = follow_up if number % 2 else ("/api/conversations", bench.request(words, title=words))
        prompts.append((eventually(lambda path=path, body=body: post(path, body), 120)["session"]["id"], words))
        if posted := post(f"/api/sessions/{child}/reports", {"title": words, "status": "success", "summary": "Done"}):
            reports.append(posted["reportId"])
    raise AssertionError


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_nothing_acknowledged_is_lost_or_doubled(own_bench):
    bench = own_bench
    talk, parent = bench.finished(), bench.finished()
    child = call(bench.server, parent, "spawn_session", prompt="Stand by")["threadId"]
    chance, finished = random.Random(bench.major), threading.Event()
    kills = type(bench).crash_and_restart, kill_indexer, type(bench).kill_opencode
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(keep_sending, bench, talk, child, finished)
        try:
            for kill in chance.choices(kills, (5, 4, 1), k=KILLS):
                time.sleep(chance.uniform(0, 0.9))
                kill(bench)
        finally:
            finished.set()
    prompts, acknowledged = sending.result()

    stored = [report["reportId"] for report in bench.get(f"/api/sessions/{child}/reports")["reports"]]
    assert set(acknowledged) <= set(stored)
    eventually(lambda: len(bench.messages(parent, "threadrailReport")) >= len(stored), 120)
    assert [len(bench.messages(parent, f"reportId: {key}")) for key in stored] == [1] * len(stored)
    for session_id, words in prompts:
        eventually(lambda session_id=session_id, words=words: words in json.dumps(bench.prompts(session_id)))
        assert json.dumps(bench.prompts(session_id)).count(words) == 1
        assert len(bench.sessions(q=words)) == (session_id != talk)
        assert len(eventually(lambda words=words: bench.get("/api/search", q=f"role:user {words}")["hits"])) == 1
