"""Every route, command and tool that needs no OpenCode, and the index."""

import random
import subprocess
import time
from contextlib import closing

import psutil
from filelock import FileLock

from bench.corpus import mark, message_id, session_id
from bench.products import wait_for_index
from tests.support.databases import Writer
from tests.support.mcp_client import with_client
from tests.support.server import COMMAND, Server, private_environment
from threadrail_web.core.outline import Outline, Scan

REPEATS = 20
QUERIES = (
    "object", "the", "self", "return value", '"the object"', "import os", "exception -raise", "Traceback", "dict",
    "isinstance", "__init__", "getattr(self", "--verbose", "changed:class", "file:argparse.py", "tool:shell error",
    "role:user function", "ValueError invalid", "namesp", "tests/test_typing.py", "attr", "class after:2026-12-01",
)  # fmt: skip


def warm(database):
    """Into the system's file cache, so that the disk is not what is measured."""
    with database.open("rb") as file:
        while file.read(1 << 24):
            pass


def measure_index(database, folder, results):
    def index():
        command = [*COMMAND, "index", "--db", database, "--data-dir", folder / "data"]
        process, peak = psutil.Popen(command, env=private_environment(folder), stdout=subprocess.DEVNULL), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        assert process.returncode == 0
        return peak

    warm(database)
    started = time.perf_counter()
    results.add("`threadrail index` from nothing: peak memory, MB", index() / 1e6)
    results.add("`threadrail index` from nothing, s", time.perf_counter() - started)
    results.add(
        "Index file, % of the database", 100 * (folder / "data" / "index.db").stat().st_size / database.stat().st_size
    )
    with results.timing("`threadrail index`, unchanged"):
        index()


def measure_unindexed(database, folder, sizes, results):
    (folder / "data").mkdir()
    with FileLock(folder / "data" / "index.lock"):  # keeps the indexer waiting
        for _ in range(3):
            warm(database)
            with results.timing("Command to first page, no index"):
                server = Server(folder, "--db", database)
                server.http.get(f"/s/{session_id(sizes[0])}").raise_for_status()
            time.sleep(1)
            for size in sizes:
                with results.timing("Whole rail, never seen", size):
                    _read_outline(server, size)
            server.stop()
    with Server(folder, "--db", database) as server:
        time.sleep(1)
        for size in sizes:
            for _ in range(REPEATS):
                with results.timing("Rendered window, while indexing", size):
                    _window(server, "/ui/window", size, random.randrange(size))


def measure_routes(database, folder, sizes, results):
    for attempt in range(3):
        with results.timing("Command to index ready, unchanged"):
            server = Server(folder, "--db", database)
            wait_for_index(server)
        with server:
            for size in sizes:
                with results.timing("Whole rail, indexed", size):
                    known = _read_outline(server, size)
                with results.timing("Whole rail, revalidated", size):
                    _read_outline(server, size, known)
            if attempt == 0:
                _measure_global_routes(server, results)
                for size in sizes:
                    _measure_session_routes(server, size, results)
                    with_client(server, lambda client, size=size: _measure_tools(client, size, results))
    commands = {"search": ["search", "object"], "doctor": ["doctor"]}
    for name, arguments in commands.items():
        with results.timing(f"`threadrail {name}`"):
            _run(database, folder, *arguments)
    for size in sizes:
        for kind in ("md", "json", "html"):
            with results.timing(f"`threadrail export --format {kind}`", size):
                _run(database, folder, "export", session_id(size), "--format", kind)


def measure_freshness(folder, results):
    """From a message's commit to its first hit, among many sessions."""
    with closing(Writer.empty(folder / "opencode.db")) as writer:
        with writer.db:
            for number in range(3000):
                writer.session(f"ses_{number}", messages=11_000 if number == 0 else 4)
        with Server(folder, "--db", writer.path) as server:
            wait_for_index(server)
            for number in range(REPEATS):
                time.sleep(random.random())
                writer.say(f"ses_{number % 2 * number}", mark(number))
                with results.timing("A new message, until search finds it"):
                    while not server.http.get("/api/search", params={"q": mark(number)}).json()["hits"]:
                        time.sleep(0.02)


def _run(database, folder, *arguments):
    command = [*COMMAND, *arguments, "--db", database, "--data-dir", folder / "data"]
    subprocess.run(command, env=private_environment(folder), stdout=subprocess.DEVNULL, check=True)


def _read_outline(server, size, base=None):
    scan, outline = Scan(base or Outline()), None
    while outline is None:
        outline = scan.accept(
            server.http.post("/ui/outline", json={"sessionID": session_id(size)} | scan.request()).content
        )
    assert len(outline) == size
    return outline


def _window(server, path, size, index):
    target = {"kind": "around", "messageID": message_id(size, index)}
    return server.http.post(path, json={"sessionID": session_id(size), "target": target})


def _measure_global_routes(server, results):
    for query in QUERIES * 3:
        with results.timing("`GET /api/search`, 22 mixed queries"):
            server.http.get("/api/search", params={"q": query}).raise_for_status()
    for query in QUERIES:
        with results.timing("Search box, the same queries"):
            server.http.get("/ui/search", params={"q": query, "limit": 30}).raise_for_status()
    routes = {
        "`GET /api/search`, a pasted line": "/api/search?q=pytest -q tests/test_typing.py -xzf",
        "`GET /api/search`, partial matches": "/api/search?q=why did we decide to round half to even zebra",
        "`GET /api/search`, a common word": "/api/search?q=object",
        "`GET /api/search`, a rare word": f"/api/search?q={mark(1234)}",
        "`GET /api/status`": "/api/status",
        "`GET /api/sessions`": "/api/sessions",
        "`GET /api/sessions?q=`": "/api/sessions?q=object",
        "`GET /api/openapi.json`": "/api/openapi.json",
        "Start page": "/",
        "Usage chart of a year": "/ui/usage?days=365",
    }
    for name, path in routes.items():
        for _ in range(REPEATS):
            with results.timing(name):
                server.http.get(path).raise_for_status()


def _measure_session_routes(server, size, results):
    http, key = server.http, session_id(size)
    calls = {
        "Page at a message": lambda at: http.get(f"/s/{key}/m/{message_id(size, at)}"),
        "Rendered window": lambda at: _window(server, "/ui/window", size, at),
        "`POST …/window`": lambda at: _window(server, "/api/session-history/window", size, at),
        "`POST …/outline`, one page": lambda _: http.post("/api/session-history/outline", json={"sessionID": key}),
        "`POST …/outlinePreview`": lambda at: http.post(
            "/api/session-history/outlinePreview",
            json={"sessionID": key, "messageIDs": [message_id(size, (at + n) % size) for n in range(12)]},
        ),
        "`GET /api/search` in a session": lambda at: http.get(
            "/api/search", params={"q": QUERIES[at % 22], "sessionID": key}
        ),
        "Find in a session, once it has been read": lambda at: http.post(
            "/ui/find", json={"q": QUERIES[at % 22], "sessionID": key}
        ),
        "Prompts tab": lambda at: http.get(f"/ui/s/{key}/inspector/prompts?around={message_id(size, at)}"),
        "Changes tab": lambda _: http.get(f"/ui/s/{key}/inspector/changes"),
        "Usage tab": lambda _: http.get(f"/ui/s/{key}/inspector/usage"),
        "A turn’s changes": lambda at: http.get(f"/ui/s/{key}/m/{message_id(size, at)}/changes"),
        "Composer’s state": lambda _: http.get(f"/ui/s/{key}/panel"),
    }
    with results.timing("Find in a session, reading it first", size):
        http.post("/ui/find", json={"q": "object", "sessionID": key}).raise_for_status()
    for name, call in calls.items():
        for _ in range(REPEATS):
            with results.timing(name, size):
                status = call(random.randrange(size)).status_code
            assert status in (200, 413), (name, status)


async def _measure_tools(client, size, results):
    key = session_id(size)
    tools = {
        "search_history": {"query": "object"},
        "post_report": {"title": "Report", "status": "success", "summary": "word " * 20_000},
        "read_report": {"threadId": key},
        "list_sessions": {},
    }
    for name, arguments in tools.items():
        for _ in range(REPEATS):
            with results.timing(f"Tool `{name}`", size):
                assert not (await client.call_tool(name, arguments, meta={"ai.opencode/sessionID": key})).is_error
