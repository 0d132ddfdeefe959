"""Times listing, opening and indexing the transcripts of Claude Code and Codex."""

import os
import random
import subprocess
import time

import psutil

from bench.transcript_corpus import LONGEST, SESSIONS, key_of
from tests.support.server import COMMAND, Server, history, private_environment, window
from tests.support.waiting import eventually

IDLE_SECONDS = 10
INDEX_SECONDS = 1800


def measure(corpus, folder, results, agentsview):
    places = "--claude-dir", corpus / ".claude", "--codex-dir", corpus / ".codex"
    results.add("Corpus, MB", sum(path.stat().st_size for path in corpus.rglob("*.jsonl")) / 1e6)
    _first_launch(corpus, folder("first"), places, results)
    indexed = folder("indexed")
    started = time.perf_counter()
    command = [*COMMAND, "index", "--data-dir", indexed / "data", *places]
    subprocess.run(command, env=private_environment(indexed), check=True, capture_output=True)
    results.add("First index, s", time.perf_counter() - started)
    if agentsview:
        folders = {"CLAUDE_PROJECTS_DIR": corpus / ".claude/projects", "CODEX_SESSIONS_DIR": corpus / ".codex/sessions"}
        variables = {"PATH": os.environ["PATH"], "HOME": folder("agentsview"), "AGENTSVIEW_TELEMETRY_ENABLED": "0"}
        started = time.perf_counter()
        subprocess.run([agentsview, "sync"], env=variables | folders, check=True, capture_output=True)
        results.add("First index, s", time.perf_counter() - started, product="agentsview")
    _later_launch(indexed, places, results)


def _first_launch(corpus, folder, places, results):
    started, long = time.perf_counter(), f"claude-{key_of(0)}"
    with Server(folder, *places) as server:
        eventually(lambda: server.http.get("/api/sessions").json()["sessions"])
        results.add("First launch, to the newest sessions, ms", (time.perf_counter() - started) * 1000)
        with results.timing(f"First opening of one of the {SESSIONS:,}"):
            server.http.get(f"/s/codex-{key_of(1502)}").raise_for_status()
        with results.timing(f"First opening of {LONGEST:,} messages"):
            server.http.get(f"/s/{long}").raise_for_status()
        results.add("Its size, MB", next(corpus.rglob(f"{key_of(0)}.jsonl")).stat().st_size / 1e6)


def _later_launch(folder, places, results):
    long = f"claude-{key_of(0)}"
    with Server(folder, *places) as server:
        with results.timing("Opening it after a restart"):
            server.http.get(f"/s/{long}").raise_for_status()
        entries = history(server.http, "outline", long)["entries"]
        for entry in random.Random(1).sample(entries, 20):
            with results.timing("The page at one of its messages"):
                server.http.get(f"/s/{long}/m/{entry['id']}").raise_for_status()
            with results.timing("A window of 200"):
                window(server.http, long, "around", entry["id"])
        eventually(lambda: server.http.get("/api/status").json()["index"]["ready"], INDEX_SECONDS)
        main = psutil.Process(server.process.pid)
        processes = [main, *main.children()]
        before = sum(sum(each.cpu_times()[:2]) for each in processes)
        time.sleep(IDLE_SECONDS)
        spent = sum(sum(each.cpu_times()[:2]) for each in processes) - before
        results.add("Server and indexer when idle, % of a core", spent / IDLE_SECONDS * 100)
        results.add("Server and indexer, MB", sum(each.memory_info().rss for each in processes) / 1e6)
