"""What the demo's model does with a prompt that has no script."""

from threadrail.demo.model import Json

PACE = {"delay": 0.015}

TOUR = """I am the demo's **scripted model**. Real OpenCode runs me, but I only know a few tricks. Send a prompt with \
one of these words:

| Word | What happens |
|---|---|
| `run` | I run a shell command, and its output streams in |
| `clean` | I ask for your permission first |
| `ask` | I put a question to you |
| `write` | I write a file, which you can then undo |
| `delegate` | I start two child sessions, and their reports wake me |
"""

_QUESTION = {
    "question": "Which currency should new accounts use?",
    "header": "Currency",
    "options": [{"label": "EUR", "description": "Euro"}, {"label": "JPY", "description": "Yen"}],
}


def improvise(prompt: str, since: list[Json], tools: list[str]) -> Json:
    if prompt.startswith("[Report from"):
        return {"text": "A child has reported. Open its card above to read all of it."} | PACE
    if since:
        return {"text": "That is done."} | PACE
    shell, path = ("shell", "path") if "shell" in tools else ("bash", "filePath")
    findings = "\n".join(
        f"{number}. `total()` in module {number} rounds once, half to even." for number in range(1, 41)
    )
    report = {
        "title": "Review finished",
        "status": "success",
        "summary": findings,
        "abstract": "All 40 totals are exact.",
    }
    tasks = {
        "Review the totals": "Review how totals are rounded.",
        "Review the retries": "Review how retries are handled.",
    }
    tricks: dict[str, list[tuple[str, Json]]] = {
        "threadrail_post_report": [("threadrail_post_report", report)],
        "delegate": [("threadrail_spawn_session", {"title": title, "prompt": task}) for title, task in tasks.items()],
        "clean": [(shell, {"command": "rm -rf build", "description": "Clean"})],
        "run": [
            (shell, {"command": "for n in 1 2 3 4 5; do echo check $n passed; sleep 0.5; done", "description": "Check"})
        ],
        "ask": [("question", {"questions": [_QUESTION]})],
        "write": [("write", {path: "NOTES.md", "content": "# Notes\n\nTotals are exact.\n"})],
    }
    words = {word.strip(".,!?`").lower() for word in prompt.split()}
    calls = next((calls for word, calls in tricks.items() if word in words), None)
    return ({"reasoning": "I know this one.", "tools": calls} if calls else {"text": TOUR}) | PACE
