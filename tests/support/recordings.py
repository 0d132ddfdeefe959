"""Sessions that today's Claude Code and Codex make, with each kind of thing that can happen in one."""

import base64
import uuid
from types import SimpleNamespace

from tests.support.opencode import QUESTION, SLOW, script

PICTURE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
PATCH = """*** Begin Patch
*** Add File: notes.md
+# Notes
*** Update File: calc.py
@@
-def add(a, b):
+def plus(a, b):
*** End Patch
"""


def step(*tools, **fields):
    return {"tools": tools} | fields


def record_claude(home):
    """Gives the IDs of the sessions, and what Claude Code said that the main one's first process has cost."""
    main, rewound, calc = str(uuid.uuid4()), str(uuid.uuid4()), str(home.project / "calc.py")
    options = [each | {"description": "A colour"} for each in QUESTION["options"]]
    task = {"description": "Count files", "subagent_type": "general-purpose", "run_in_background": False}
    picture = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(PICTURE).decode()}
    with home.claude("--session-id", main) as claude:
        claude.send(
            script(
                step(["Read", {"file_path": calc}], ["Bash", {"command": "echo claudeword; exit 3"}], reasoning="Hm."),
                step(
                    ["Edit", {"file_path": calc, "old_string": "a - b", "new_string": "a + b"}],
                    ["Write", {"file_path": str(home.project / "new.txt"), "content": "new\n"}],
                    ["Bash", {"command": "touch forbidden"}],
                    text="Mending it.",
                ),
                step(["Bash", {"command": "seq 100001 140000"}]),
                {"text": "Fixed **add**."},
                text="Fix add",
            )
        )
        asked = QUESTION | {"multiSelect": False, "options": options}
        claude.send(script(step(["AskUserQuestion", {"questions": [asked]}]), text="Ask"))
        claude.send(
            script(step(["Agent", task | {"prompt": script({"text": "One file."}, text="Count")}]), text="Share")
        )
        claude.send(script(step(["EnterPlanMode", {}]), step(["ExitPlanMode", {"plan": "# A plan"}]), text="Plan"))
        claude.send([{"type": "image", "source": picture}, {"type": "text", "text": "Look"}])
        claude.send(script(step(["Bash", {"command": "sleep 1"}]), text="Wait"), until="assistant")
        claude.send("Steer this way")
        cost = claude.send(script({"http_error": 400}, text="Fail"))["total_cost_usd"]
    with home.claude("--resume", main, "--fork-session") as claude:
        fork = claude.send("In the fork")["session_id"]
    with home.claude("--session-id", rewound) as claude:
        kept = claude.send("Keep this", until="assistant")["uuid"]
        claude.until(type="result")
        claude.send("Later taken back")
    with home.claude("--resume", rewound, "--resume-session-at", kept) as claude:
        claude.send("After the rewind")
        claude.send("/compact")
        claude.control("rename_session", title="Rewound")
        claude.send(script(SLOW, text="Slow"), until="stream_event")
        claude.control("interrupt")
    return SimpleNamespace(main=f"claude-{main}", fork=f"claude-{fork}", rewound=f"claude-{rewound}", cost=cost)


def record_codex(home):
    """Gives the IDs of the sessions, and the items that Codex lists for each."""
    (home.project / "dot.png").write_bytes(PICTURE)
    plan = {"plan": [{"step": "Look", "status": "completed"}, {"step": "Mend", "status": "in_progress"}]}
    with home.codex() as codex:
        main = codex.start_thread()
        notes = script(
            step(["exec_command", {"cmd": "echo codexword; exit 3"}], ["update_plan", plan], reasoning="Hm."),
            step(["apply_patch", PATCH], text="Mending it."),
            step(["exec_command", {"cmd": "touch forbidden"}]),
            {"text": "Noted it."},
            text="Take notes",
        )
        codex.send(main, notes)
        turn = codex.send(main, script(SLOW, text="Slow"), until="item/agentMessage/delta")
        codex.call("turn/interrupt", threadId=main, turnId=turn)
        codex.until(method="turn/completed")
        codex.send(main, script({"http_error": 400}, text="Fail"))
        codex.call("thread/revert", threadId=main, beforeTurnId=codex.send(main, "Later taken back"))
        codex.send(main, "After the revert", {"type": "localImage", "path": str(home.project / "dot.png")})
        codex.call("thread/compact/start", threadId=main)
        codex.until(method="turn/completed")
        codex.call("thread/name/set", threadId=main, name="Notes")
        fork = codex.call("thread/fork", threadId=main, excludeTurns=True)["thread"]["id"]
        codex.send(fork, "In the fork")
        items = {
            f"codex-{key}": codex.call("thread/items/list", threadId=key, limit=100)["data"] for key in (main, fork)
        }
    return SimpleNamespace(main=f"codex-{main}", fork=f"codex-{fork}", items=items)
