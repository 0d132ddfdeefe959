"""What needs real OpenCode: starting conversations, delegating, and streaming into the page."""

import json
import threading
import time
from contextlib import closing

from playwright.sync_api import sync_playwright

from bench import probe
from bench.browser import POINTER, add_frames, cold_profile
from bench.products import Threadrail
from tests.support.harness import Harness
from tests.support.mcp_client import with_client
from tests.support.opencode import PASSWORD, Home, OpenCode
from tests.support.server import Server, run_command
from threadrail.demo.model import CHUNK_CHARS

REPEATS = 20
DELTAS_PER_SECOND = 200
PARAGRAPH = (
    "An answer has **prose**, some `code`, and now and then a list. " * 4
    + "\n\n- one\n- two\n\n```python\nx = f(1)\n```\n\n"
)


def measure(folder, major, results):
    home = Home(folder, major)
    with closing(home.model), OpenCode(home) as opencode:
        opencode.create()
        with Server(
            folder, "--db", home.database, "--opencode-url", opencode.url, OPENCODE_PASSWORD=PASSWORD
        ) as server:
            bench = Harness(home, server)
            parent = bench.finished()
            _starts(bench, opencode, results)
            with_client(server, lambda client: _delegation(bench, client, results))
            with results.timing("`threadrail run`"):
                place = "--db", home.database, "--data-dir", server.data
                run_command(folder, "run", "Hello", "--directory", home.project, *place).check_returncode()
            with sync_playwright() as playwright:
                _streaming(playwright, bench, opencode, parent, results)


def _starts(bench, opencode, results):
    for _ in range(REPEATS):
        with results.timing("OpenCode’s own create and prompt, until stored"):
            session_id = opencode.create()
            opencode.send(session_id, "Hello")
            while bench.major == 1 and not any(each["parts"] for each in opencode.messages(session_id)):
                time.sleep(0.002)
        bench.wait(session_id)
        with results.timing("`POST /api/conversations`"):
            session_id = bench.start()
        bench.wait(session_id)
        with results.timing("`POST …/prompts`"):
            bench.follow_up(session_id, "Again")
        bench.wait(session_id)
        calls = {
            "`GET …/wait`, finished": lambda key=session_id: bench.wait(key),
            "`GET /api/models`": lambda: bench.get("/api/models", directory=str(bench.home.project)),
            "`GET /api/inbox`": lambda: bench.get("/api/inbox"),
            "`POST …/stop`": lambda key=session_id: bench.post(f"/api/sessions/{key}/stop"),
        }
        for name, call in calls.items():
            with results.timing(name):
                call()


async def _delegation(bench, client, results):
    for number in range(5):
        parent = bench.finished()

        async def call(name, caller=parent, **arguments):
            with results.timing(f"Tool `{name}`"):
                result = await client.call_tool(name, arguments, meta={"ai.opencode/sessionID": caller})
            assert not result.is_error, result
            return result.structured_content

        child = (await call("spawn_session", prompt=f"Task {number}"))["threadId"]
        bench.wait(child)
        await call("send_to_session", threadId=child, message="More")
        bench.wait(child)
        for name in ("read_session", "stop_session"):
            await call(name, threadId=child)


def _streaming(playwright, bench, opencode, session_id, results):
    """Paragraph n begins with its number, and the model sends it at a known time."""
    count = 50_000 // len(PARAGRAPH)
    paragraphs = [f"part{number:03}x {PARAGRAPH}" for number in range(count)]
    sent = []

    def answer(prompt, since):
        if "Write at length" not in prompt:  # a late report wakes another session
            return {"text": "Noted."}
        sent.append(time.time())
        return {"text": "".join(paragraphs), "delay": 1 / DELTAS_PER_SECOND}

    bench.model.improvise = answer
    with cold_profile(playwright, Threadrail(bench.server)) as context:
        page, _ = probe.visit(context, f"{bench.server.url}/s/{session_id}", "true")
        probe.moment(page, "ready")
        page.wait_for_timeout(2000)
        page.evaluate("""() => { probe.parts = []; const tick = () => {
          const stream = document.querySelector('.prose[data-stream]'), wanted = `part${String(probe.parts.length).padStart(3, 0)}x`;
          if (stream && [...stream.children].slice(-7).some(block => block.textContent.includes(wanted))) probe.parts.push(Date.now());
          requestAnimationFrame(tick) }; tick() }""")
        emitted = []
        threading.Thread(target=_note_deltas, args=(opencode, session_id, count, emitted), daemon=True).start()
        page.wait_for_timeout(500)
        bench.follow_up(session_id, "Write at length")
        page.wait_for_function("() => probe.parts.length")
        page.evaluate("point => probe.record(...point)", POINTER)
        assert bench.wait(session_id)["outcome"] == "succeeded"
        add_frames(results.add, "Streaming", page.evaluate("probe.stop()"))
        for number, shown in enumerate(page.evaluate("probe.parts")):
            results.add("Streaming: from OpenCode’s event to the frame, ms", shown - emitted[number] * 1000)
            delta = (number * len(paragraphs[0]) + len("part000x") - 1) // CHUNK_CHARS + 1
            results.add(
                "Streaming: from the model to the frame, ms", shown - (sent[-1] + delta / DELTAS_PER_SECOND) * 1000
            )


def _note_deltas(opencode, session_id, count, emitted):
    """When each paragraph's number leaves OpenCode, which gathers deltas for a while."""
    text = ""
    with opencode.http.sse("/api/event" if opencode.major == 2 else "/global/event") as events:
        for event in events:
            fields = json.loads(event.data) if session_id in event.data else {}
            text = text[-20:] + (fields.get("data") or fields.get("payload", {}).get("properties", {})).get("delta", "")
            while f"part{len(emitted):03}x" in text:
                emitted.append(time.time())
            if len(emitted) == count:
                return
