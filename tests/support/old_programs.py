"""Sessions of old releases. They ignore the switches that keep a program offline, so they run without a network.

To record the samples again: unshare -rn sh -c 'ip link set lo up; python -m tests.support.old_programs tests/samples'
"""

import json
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.databases import SAMPLES
from tests.support.opencode import TOOLS, script
from tests.support.programs import ProgramHome
from tests.support.recordings import PATCH, step

RELEASES = ("claude-1.0.0", "claude-1.0.68", "claude-2.0.60", "codex-0.34.0", "codex-0.55.0", "codex-0.120.0")
MAKERS_WORDS = ("instructions", "base_instructions", "developer_instructions", "collaboration_mode")


def record(release, home):
    """Has the release run a command, mend a file, and answer. It is then resumed for one more prompt, if it can be."""
    name = release.partition("-")[0]
    program = TOOLS / release / "node_modules" / ".bin" / name
    assert program.exists(), f"{release} is not installed: run scripts/install old-releases"
    (_record_claude if name == "claude" else _record_codex)(program, release, home)


def _record_claude(program, release, home):
    calc = str(home.project / "calc.py")
    task = {"description": "Count files", "subagent_type": "general-purpose"}
    prompt = script(
        step(["Read", {"file_path": calc}], ["Bash", {"command": "echo oldword; exit 3"}], reasoning="Hm."),
        step(["Edit", {"file_path": calc, "old_string": "def add", "new_string": "def plus"}], text="Mending it."),
        step(["Task", task | {"prompt": script({"text": "One file."}, text="Count")}]),
        step(["LS", {"path": str(home.project)}]),
        {"text": "Mended."},
        text="Mend it",
    )
    home.run(program, "-p", prompt, "--allowedTools", "Bash,Edit,Read,Task,LS")
    home.run(program, "-p", "Go on", "--continue")


def _record_codex(program, release, home):
    command = "echo oldword; exit 3"
    calls = ["shell", {"command": ["bash", "-lc", command]}], ["shell", {"command": ["apply_patch", PATCH]}]
    if release == "codex-0.120.0":
        calls = ["exec_command", {"cmd": command}], ["apply_patch", PATCH]
    prompt = script(
        step(calls[0], reasoning="Hm."),
        step(calls[1], text="Mending it."),
        step(["update_plan", {"plan": [{"step": "Look", "status": "completed"}]}]),
        {"text": "Mended."},
        text="Mend it",
    )
    run = program, "exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"
    home.run(*run, prompt)
    if release != "codex-0.34.0":
        home.run(*run, "resume", "--last", "Go on")


def restore(release, folder):
    with tarfile.open(SAMPLES / f"{release}.tar.gz") as sample:
        sample.extractall(folder, filter="data")


def _strip(transcript, folder):
    """Takes out the makers' system prompts, and the place of the recording."""
    kept = []
    for record in map(json.loads, transcript.read_text().replace(folder, "/work").splitlines()):
        payload = record.get("payload", {})
        for name in MAKERS_WORDS:
            payload.pop(name, None)
        if payload.get("role") != "developer":
            kept.append(json.dumps(record, separators=(",", ":")) + "\n")
    transcript.write_text("".join(kept))


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    for release in RELEASES:
        with tempfile.TemporaryDirectory() as folder, closing(ProgramHome(Path(folder))) as home:
            record(release, home)
            with tarfile.open(Path(sys.argv[1], f"{release}.tar.gz"), "w:gz") as sample:
                for transcript in (*home.claude_dir.glob("projects/*/*.jsonl"), *home.codex_dir.rglob("rollout-*")):
                    _strip(transcript, folder)
                    name = str(transcript.relative_to(home.path)).replace(transcript.parent.name, "-work-project")
                    is_claude = transcript.is_relative_to(home.claude_dir)
                    sample.add(
                        transcript, name if is_claude else transcript.relative_to(home.path), filter=_without_owner
                    )
