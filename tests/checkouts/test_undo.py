"""Undo, redo and what a turn changed, with real OpenCode in real repositories."""

import os
import random
import secrets
import time
from pathlib import Path

import pytest

from tests.support.harness import is_alive
from tests.support.mcp_client import call, refusal
from tests.support.opencode import SLOW, OpenCode, script, tool
from tests.support.repositories import AWKWARD_SETTINGS, commit, git, numbered, on_disk, repository, write
from tests.support.server import message_id
from tests.support.waiting import eventually

ROUNDS = int(os.environ.get("THREADRAIL_FILE_ROUNDS", 30))
SEED = int(os.environ.get("THREADRAIL_SEED", 1))


def undo(bench, session_id, message_id, expect=200, **fields):
    return bench.post(f"/api/sessions/{session_id}/undo", {"messageID": message_id} | fields, expect)


def redo(bench, session_id, expect=200, **fields):
    return bench.post(f"/api/sessions/{session_id}/redo", fields, expect)


def change_line(path, old, new):
    path.write_text(path.read_text().replace(f"{old}\n", f"{new}\n"))


def lines_of(path):
    return [line for line in path.read_text().splitlines() if not line.startswith("line")]


def changes_tab(bench, session_id, words):
    return eventually(lambda: words in (tab := bench.text_of(f"/ui/s/{session_id}/inspector/changes")) and tab)


def test_later_edits_survive_undo_redo_and_undoing_further(bench):
    home, project, session_id = bench.home, bench.home.project, bench.finished()
    commit(project, {"hand.txt": "committed\n", "shared.txt": numbered(12)})
    first = bench.turn(session_id, home.write("w.txt", "1\n"))
    second = bench.turn(session_id, home.edit("shared.txt", "line 1\n", "A\n"))
    bench.turn(bench.finished(), home.edit("shared.txt", "line 5\n", "B\n"))
    change_line(project / "shared.txt", "line 9", "mine")
    assert undo(bench, session_id, second)["files"] == ["shared.txt"]
    assert lines_of(project / "shared.txt") == ["B", "mine"]
    write(project, {"hand.txt": "by hand\n"})
    change_line(project / "shared.txt", "line 11", "mine too")
    assert undo(bench, session_id, first)["files"] == ["w.txt"]
    assert "shared.txt, w.txt" in bench.panel(session_id)
    git(project, "gc", "--prune=now")
    assert redo(bench, session_id)["files"] == ["shared.txt", "w.txt"]
    assert lines_of(project / "shared.txt") == ["A", "B", "mine", "mine too"]
    assert (project / "hand.txt").read_text() == "by hand\n"


def test_an_overlap_is_refused_with_its_author_until_the_user_insists(bench):
    home, file, session_id = bench.home, bench.home.project / "overlap.txt", bench.finished()
    file.write_text(numbered(9))
    prompt = bench.turn(session_id, home.edit(file.name, "line 1\n", "A\n"))
    bench.turn(bench.finished(title="Second"), home.shell(f"sed -i s/^A$/B/ {file.name}"))
    assert "overlap.txt (changed by the session “Second”)" in undo(bench, session_id, prompt, 409)["message"]
    shown = bench.get(f"/ui/s/{session_id}/m/{prompt}/undo")
    change_line(file, "line 7", "mine")
    assert (
        "changed since you looked"
        in undo(bench, session_id, prompt, 409, overwrite=True, state=shown["state"])["message"]
    )
    assert (lines_of(file), "undone" in bench.panel(session_id)) == (["B", "mine"], False)
    entry = undo(bench, session_id, prompt, overwrite=True)["binID"]
    assert lines_of(file) == ["mine"]
    assert bench.post(f"/api/bin/{entry}/restore")["files"] == [file.name]
    assert lines_of(file) == ["B", "mine"]
    change_line(file, "B", "by hand")
    assert "overlap.txt (changed by" in redo(bench, session_id, 409)["message"]


def test_sessions_that_run_at_once_each_undo_their_own(bench):
    home, project = bench.home, bench.home.project
    slow, quick = bench.finished(title="Slow"), bench.finished(title="Quick")
    waiting = home.shell("until [ -e .git/go ]; do sleep 0.05; done; echo 1 > slow-late.txt")
    prompt = bench.follow_up(slow, script({"tools": [home.write("slow.txt", "1")]}, {"tools": [waiting]}))
    eventually(
        lambda: (
            bench.messages(slow, '"running"')
            and (project / "slow.txt").exists()
            and len(bench.messages(slow, "slow-late")) > 1
        )
    )
    bench.turn(quick, home.write("quick.txt", "1"), home.shell("echo 1 > quick-shell.txt"))
    unsure = bench.turn(quick, home.shell("echo 1 > un$(echo sure)"))
    (project / ".git/go").touch()
    bench.wait(slow)
    assert "unsure (changed by this session or the session “Slow”" in undo(bench, quick, unsure, 409)["message"]
    assert undo(bench, slow, prompt["storedMessageID"], overwrite=True)["files"] == [
        "slow-late.txt",
        "slow.txt",
        "unsure",
    ]


def test_a_command_is_undone_too_and_what_stays_is_listed(bench):
    home, project, session_id = bench.home, bench.home.project, bench.finished()
    write(project, {".git/info/exclude": ".env\nbuild/\n", "build/old.txt": "1"})
    calls = home.write(".env", "KEY=1"), home.write("build/out.txt", "1"), home.shell("echo 1 > build/shell.txt")
    prompt = bench.turn(session_id, *calls)
    bench.command(session_id, "!echo b > b.txt")
    assert bench.wait(session_id)["state"] == "succeeded"
    dialog = bench.text_of(f"/ui/s/{session_id}/m/{prompt}/undo")
    moved = undo(bench, session_id, prompt)
    assert (moved["files"], (project / "b.txt").exists()) == (["b.txt"], False)
    assert [each["path"] for each in moved["staying"]] == [".env", "build/out.txt", "build/shell.txt"]
    assert "b.txt is removed These stay as they are: .env" in dialog
    calls_before = len(bench.model.requests)
    redo(bench, session_id)
    assert (bench.wait(session_id)["state"], bench.panel(session_id)) == ("succeeded", "")
    assert (len(bench.model.requests), (project / "b.txt").read_text()) == (calls_before, "b\n")
    bench.turn(session_id)
    assert str(bench.model.requests[-1]).count("echo b > b.txt") >= 1


def test_a_file_that_is_no_longer_ignored_is_not_taken_for_a_new_one(bench, tmp_path):
    folder = repository(tmp_path / "c", {".gitignore": "secret\n", "secret": "only copy"})
    session_id = bench.finished(directory=str(folder))
    moved = undo(bench, session_id, bench.turn(session_id, bench.home.shell(": > .gitignore")))
    assert (moved["files"], (folder / "secret").read_text()) == ([".gitignore"], "only copy")


def test_what_the_user_saves_during_a_run_is_the_users(bench, tmp_path):
    folder = repository(tmp_path / "c", {"n.txt": numbered(30)})
    home, session_id = bench.home, bench.finished(directory=str(folder))
    thinking = {"text": "Thinking " * 20, "delay": 0.06, "tools": [home.edit("n.txt", "line 3\n", "agent\n")]}
    steps = {"tools": [home.shell("ls")]}, thinking, {"tools": [home.shell("rm -f junk")]}
    prompt = bench.follow_up(session_id, script(*steps))["storedMessageID"]
    eventually(lambda: len(bench.model.turns("Thinking")) == 2)
    time.sleep(0.3)  # past the snapshot that follows `ls`
    change_line(folder / "n.txt", "line 25", "while it wrote")
    assert bench.wait(session_id)["outcome"] == "waiting"
    write(folder, {"essay.txt": "while it asked\n"})
    bench.post(f"/api/sessions/{session_id}/stop")
    assert undo(bench, session_id, prompt)["files"] == ["n.txt"]
    assert (lines_of(folder / "n.txt"), lines_of(folder / "essay.txt")) == (["while it wrote"], ["while it asked"])
    assert "with the changes to n.txt ." in bench.panel(session_id)


def test_no_file_comes_out_with_other_line_endings_or_more_readers(bench, tmp_path):
    folder = repository(tmp_path / "c", {".gitattributes": "* text=auto\n*.bat eol=crlf\n", "dos.txt": b"a\r\n"})
    write(folder, {"new.csv": b"a\r\n", "run.bat": b"a\n"} | dict.fromkeys(("key", "edited", "deleted"), "secret\n"))
    for name in ("key", "edited", "deleted"):
        (folder / name).chmod(0o600)

    def state():
        return {each.name: (each.read_bytes(), each.stat().st_mode) for each in folder.iterdir() if each.is_file()}

    before, session_id = state(), bench.finished(directory=str(folder))
    prompt = bench.turn(
        session_id, bench.home.shell("rm=rm; $rm deleted; echo more >> edited; umask 77; echo 1 > made")
    )
    after = state()
    undo(bench, session_id, prompt)
    assert state() == before
    redo(bench, session_id)
    assert state() == after


def test_a_fork_undoes_as_its_own_and_a_redo_brings_back_only_what_was_undone(bench, tmp_path):
    folder = repository(tmp_path / "c", {"a": "1"})
    session_id = bench.finished(directory=str(folder))
    bench.turn(session_id, bench.home.shell("echo 1 > s.txt"), bench.home.write("w.txt", "1"))
    fork = bench.post(f"/api/sessions/{session_id}/fork")["id"]
    (folder / "w.txt").unlink()
    assert undo(bench, fork, message_id(bench.prompts(fork)[-1]))["files"] == ["s.txt"]
    assert redo(bench, fork)["files"] == ["s.txt"]


def test_what_a_child_has_changed_is_listed_as_staying(bench, tmp_path):
    session_id = bench.finished(directory=str(repository(tmp_path / "c", {"a": "1"})))
    prompt = bench.turn(session_id, tool("spawn_session", prompt=script({"tools": [bench.home.write("kid.txt", "1")]})))
    bench.wait(session_id, descendants=True)
    assert [each["path"] for each in undo(bench, session_id, prompt)["staying"]] == ["kid.txt"]


def test_outside_git_the_page_says_that_files_stay(bench, tmp_path):
    write(tmp_path, {"plain/long.txt": numbered(100)})
    session_id = bench.finished(directory=str(tmp_path / "plain"))
    prompt = bench.turn(session_id, bench.home.write("long.txt", "line 0\n"))
    assert "not in a git repository" in bench.text_of(f"/ui/s/{session_id}/m/{prompt}/undo")
    assert "long.txt replaced" in bench.text_of(f"/ui/s/{session_id}/m/{prompt}/changes")
    assert [each["path"] for each in undo(bench, session_id, prompt)["staying"]] == ["long.txt"]
    assert "not in a git repository" in changes_tab(bench, session_id, "long.txt replaced")


@pytest.mark.parametrize("seen", [True, False], ids=["seen", "run elsewhere"])
def test_a_turns_changes_agree_with_git(bench, tmp_path, seen):
    home, names = bench.home, ("long.txt", "old.txt", "sed.txt", "twice.txt")
    folder = repository(tmp_path / "c", {name: numbered(100).replace("line", name) for name in names})
    session_id, at_start = bench.finished(directory=str(folder)), on_disk(folder)
    steps = (
        [home.write("long.txt", "long.txt 0\n")],
        [home.shell("mv old.txt moved.txt; sed -i 1d sed.txt")],
        [home.write("./new.txt", "a\n")],
        [home.edit("new.txt", "a", "b")],
        [home.edit("twice.txt", "txt 10\n", "x\n"), home.edit("twice.txt", "txt 50\n", "y\n")],
    )
    text = script(*({"tools": calls} for calls in steps))
    if seen:
        bench.follow_up(session_id, text)
    else:
        with OpenCode(home) as other:
            other.converse(session_id, text)
    bench.wait(session_id)
    prompt = bench.prompts(session_id)[-1]
    prompt = prompt.get("info", prompt)["id"]
    turn = bench.text_of(f"/ui/s/{session_id}/m/{prompt}/changes")
    git(folder, "add", "--all")
    by_git = [line.split("\t") for line in git(folder, "diff", "--cached", "--numstat").splitlines()]
    assert [f"{name.replace('=>', '→')} +{added} −{removed}" in turn for added, removed, name in by_git] == [True] * 5
    tab = changes_tab(bench, session_id, "twice.txt 2 edits")
    assert ("5 files" in tab, "long.txt +0 −99" in tab, "new.txt 2 edits" in tab) == (True, True, True)
    assert "+3 −102" in bench.text_of(f"/ui/s/{session_id}/inspector/prompts")
    before = on_disk(folder)
    undo(bench, session_id, prompt, files=False)
    assert on_disk(folder) == before
    assert "sed.txt +0 −1" in bench.text_of(f"/ui/s/{session_id}/inspector/changes")
    redo(bench, session_id)
    undo(bench, session_id, prompt)
    assert on_disk(folder) == at_start


def test_an_undo_that_opencode_has_staged_is_redone_without_loss(bench, tmp_path):
    folder = repository(tmp_path / "c", {"a.txt": numbered(9), "hand.txt": "1\n"})
    session_id = bench.finished(directory=str(folder))
    prompt = bench.turn(session_id, bench.home.edit("a.txt", "line 1\n", "A\n"))
    with OpenCode(bench.home) as other:
        path = f"/api/session/{session_id}/revert/stage" if bench.major == 2 else f"/session/{session_id}/revert"
        other.call("POST", path, {"messageID": prompt})
    change_line(folder / "a.txt", "line 7", "mine")
    write(folder, {"hand.txt": "2\n"})
    assert redo(bench, session_id)["files"] == ["a.txt"]
    assert (lines_of(folder / "a.txt"), (folder / "hand.txt").read_text()) == (["A", "mine"], "2\n")


def test_nothing_makes_an_undo_final_unasked(bench):
    parent = bench.finished()
    child = bench.finished(parentID=parent)
    prompt = bench.turn(child, bench.home.shell("true"))
    undo(bench, child, prompt)
    bench.post(f"/api/sessions/{child}/compact", expect=409)
    bench.command(child, "!true", 409)
    bench.command(child, "/greet", 409)
    bench.follow_up(child, "Not sure", 409, finalUndo=False)
    assert "delete them for good" in refusal(bench.server, parent, "send_to_session", threadId=child, message="Go on")
    redo(bench, child)
    assert bench.messages(child, prompt)
    undo(bench, child, prompt)
    bench.command(child, "!echo agreed", finalUndo=True)
    bench.wait(child)
    assert (bench.messages(child, prompt), "echo agreed" in bench.transcript(child)) == ([], True)


def test_deleting_stops_the_run_and_strands_nothing(bench):
    home, parent = bench.home, bench.finished()
    report = tool("post_report", title="So far", status="partial", summary="Private")
    steps = {"tools": [report]}, {"tools": [home.shell("echo $$ > pid; sleep 60")]}
    child = call(bench.server, parent, "spawn_session", prompt=script(*steps), isolation="worktree")
    child_id, folder = child["threadId"], Path(child["directory"])
    pid = int(eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))
    (posted,) = bench.get(f"/api/sessions/{child_id}/reports")["reports"]
    grandchild = call(bench.server, child_id, "spawn_session", prompt=script(SLOW), title="Below")["threadId"]
    plan = bench.text_of(f"/ui/s/{child_id}/delete")
    assert ("with 1 report" in plan, "2 runs will be stopped" in plan, "moves to the bin" in plan) == (True, True, True)
    bench.post(f"/api/sessions/{child_id}/stop")
    assert "“Below” is still working" in bench.post(f"/api/sessions/{child_id}/worktree/discard", expect=409)["message"]
    bench.follow_up(child_id, script({"tools": [home.shell("rm -r pid")]}))
    eventually(lambda: bench.get("/api/inbox")["requests"])
    deleted = bench.post(f"/api/sessions/{child_id}/delete")
    assert (sorted(deleted["deleted"]), bench.get("/api/inbox")["requests"]) == (sorted([child_id, grandchild]), [])
    assert (is_alive(pid), bench.http.get(f"/api/reports/{posted['reportId']}").status_code) == (False, 404)
    bench.post(f"/api/bin/{deleted['binID']}/restore")
    assert (folder / "pid").exists()
    assert "The session was deleted" in eventually(lambda: "deleted" in (seen := bench.transcript(parent)) and seen)


class Workshop:
    """Two sessions, a worktree child and the user, all at work on a few files. Every edit leaves a word of its own."""

    NAMES = ("a.txt", "ü b.txt", "deep/c.txt")

    def __init__(self, bench, folder, chance):
        self.bench, self.chance = bench, chance
        self.folder = repository(folder, {name: numbered(12) for name in self.NAMES}, AWKWARD_SETTINGS)
        self.sessions = [bench.finished(directory=str(self.folder)) for _ in range(2)]
        self.shown = {session_id: [] for session_id in self.sessions}  # each turn's prompt and word
        self.hidden = {session_id: [] for session_id in self.sessions}
        self.child = None

    def words(self):
        return {
            word for content in on_disk(self.folder).values() for word in content.decode().split() if word[0] == "w"
        }

    def edit(self):
        word = f"w{secrets.token_hex(3)}"
        name, line = self.chance.choice(self.NAMES), self.chance.choice((1, 2, 6, 11))
        commands = [f"sed -i '{line}s/$/ {word}/' '{name}'"] * 3 + [f"echo {word} >> new{line}.txt"]
        return word, self.chance.choice(commands)

    def agent_edits(self):
        session_id, (word, command) = self.chance.choice(self.sessions), self.edit()
        self.shown[session_id].append((self.bench.turn(session_id, self.bench.home.shell(command)), word))
        self.hidden[session_id] = []

    def user_edits(self):
        git(self.folder, "-c", f"alias.edit=!{self.edit()[1]}", "edit")

    def user_commits(self):
        git(self.folder, "add", "--all")
        git(self.folder, "commit", "--message", "Mine", check=False)

    def act(self, path, body):
        """Checks that the answer is what happened, and that nothing is beyond recovery. None for a refusal."""
        before, response = on_disk(self.folder), self.bench.http.post(path, json=body)
        after = on_disk(self.folder)
        changed = sorted(name for name in before | after if before.get(name) != after.get(name))
        if response.status_code == 409:
            assert changed == []
            return None
        answer = response.json()
        assert (answer["files"], answer.get("staying", [])) == (changed, [])
        entries = {entry["id"]: Path(entry["folder"]) for entry in self.bench.get("/api/bin")["entries"]}
        for name in set(changed) & set(before):
            if "commit" in answer:
                assert git(self.folder, "show", f"HEAD@{{1}}:{name}") == before[name].decode().strip()
            else:
                assert (entries[answer["binID"]] / "files" / name).read_bytes() == before[name]
        return answer

    def undoes(self):
        candidates = [each for each in self.sessions if self.shown[each]]
        if not candidates:
            return self.agent_edits()
        session_id = self.chance.choice(candidates)
        first = self.chance.randrange(len(self.shown[session_id]))
        turns, before, insists = self.shown[session_id][first:], self.words(), self.chance.random() < 0.3
        if self.act(f"/api/sessions/{session_id}/undo", {"messageID": turns[0][0], "overwrite": insists}):
            own = {word for _, word in turns}
            assert not own & self.words()
            assert insists or self.words() >= before - own
            self.hidden[session_id] = turns + self.hidden[session_id]
            del self.shown[session_id][first:]
        else:
            assert not insists
        return None

    def redoes(self):
        candidates = [each for each in self.sessions if self.hidden[each]]
        if not candidates:
            return self.undoes()
        session_id, before, insists = self.chance.choice(candidates), self.words(), self.chance.random() < 0.3
        if self.act(f"/api/sessions/{session_id}/redo", {"overwrite": insists}):
            assert self.hidden[session_id][-1][1] in self.words()
            assert insists or self.words() >= before
            self.shown[session_id] += self.hidden[session_id]
            self.hidden[session_id] = []
        return None

    def child_edits(self):
        if self.child is None:
            parent = self.bench.finished(directory=str(self.folder))
            self.child = call(self.bench.server, parent, "spawn_session", prompt="Wait", isolation="worktree")
            self.bench.wait(self.child["threadId"])
        self.bench.turn(self.child["threadId"], self.bench.home.shell(self.edit()[1]))

    def merges(self):
        self.child_edits()
        if self.chance.random() < 0.7:
            self.user_commits()
        if self.act(f"/api/sessions/{self.child['threadId']}/worktree/merge", {}):
            head = git(self.child["directory"], "rev-parse", "HEAD")
            assert git(self.child["directory"], "status", "-suall") == git(self.folder, "log", f"HEAD..{head}") == ""

    def discards(self):
        self.child_edits()
        before = on_disk(Path(self.child["directory"]))
        entry = self.bench.post(f"/api/sessions/{self.child['threadId']}/worktree/discard")["binID"]
        self.bench.post(f"/api/bin/{entry}/restore")
        assert on_disk(Path(self.child["directory"])) == before


@pytest.mark.slow_on_1x
def test_in_any_order_nothing_is_lost_and_each_answer_is_what_happened(bench, tmp_path):
    chance = random.Random(SEED + bench.major)
    shop = Workshop(bench, tmp_path / "c", chance)
    weights = {shop.agent_edits: 6, shop.user_edits: 4, shop.undoes: 5, shop.redoes: 4, shop.merges: 2}
    weights |= {shop.user_commits: 1, shop.discards: 1}
    deck = [action for action, weight in weights.items() for _ in range(weight)]
    for number in range(ROUNDS):
        if number % len(deck) == 0:
            chance.shuffle(deck)
        deck[number % len(deck)]()
