"""Review, Merge and Discard over real git, through the HTTP API."""

import re
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.harness import words_of
from tests.support.repositories import AWKWARD_SETTINGS, commit, git, numbered, on_disk, repository, write
from tests.support.server import application
from threadrail.checkouts import worktrees
from threadrail.delegation.spawn_store import Spawn, SpawnStore
from threadrail.state.database import StateDatabase

pytestmark = pytest.mark.parametrize("major", [2])


class Child:
    def __init__(self, http, parent, worktree, state):
        self.http, self.parent, self.folder, self.branch = http, parent, Path(worktree.path), worktree.branch
        self.state = state

    def review(self, **query):
        return self.http.get("/ui/s/ses_child/worktree", params=query).text

    def post(self, action, expect=200, **body):
        response = self.http.post(f"/api/sessions/ses_child/worktree/{action}", json=body)
        assert response.status_code == expect, response.text
        return response.json()

    def refusal(self, **body):
        before = on_disk(self.parent), git(self.parent, "rev-parse", "HEAD"), git(self.parent, "status", "--short")
        message = self.post("merge", 409, **body)["message"]
        assert (
            on_disk(self.parent),
            git(self.parent, "rev-parse", "HEAD"),
            git(self.parent, "status", "--short"),
        ) == before
        return message

    def hook(self, name, script):
        write(self.parent, {f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
        (self.parent / ".git/hooks" / name).chmod(0o755)


@pytest.fixture
def child(writer, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    files = {"b.txt": numbered(9), "link": "a file\n", ".gitignore": "results/\n.DS_Store\n*.local\n"}
    parent = repository(tmp_path / "parent", files, AWKWARD_SETTINGS)
    worktree = worktrees.create(str(parent), tmp_path / "data" / "worktrees")
    writer.session("ses_child", directory=worktree.directory)
    with closing(StateDatabase(tmp_path / "data" / "state.db")) as state:
        SpawnStore(state).add(Spawn("spawn:1", "", "ses_parent", None, "ses_child", None, worktree))
        with application(writer.path, tmp_path) as http:
            yield Child(http, parent, worktree, state)


def state_in(review):
    return re.search(r'data-state="(\w+)"', review)[1]


def test_review_lists_every_file_that_merge_takes(child):
    added = {"a.csv": numbered(240_000), "prod.env": "KEY=1\n", "z.bin": b"\0\1", "b.txt": numbered(10)}
    write(child.folder, added)
    (child.folder / "link").unlink()
    (child.folder / "link").symlink_to("b.txt")
    objects = on_disk(child.parent / ".git" / "objects")
    review = child.review()
    assert on_disk(child.parent / ".git" / "objects") == objects
    listed = [words_of(each) for each in re.findall(r"<summary>(.*?)</summary>", review)]
    assert listed == ["a.csv +240,000 −0", "b.txt +1 −0", "link +1 −1", "prod.env +1 −0", "z.bin binary"]
    assert "KEY=1" in child.review(path="prod.env")
    commit(child.parent, {"own.txt": "meanwhile"})
    merged = child.post("merge", state=state_in(review))
    assert (merged["branch"], merged["files"]) == ("main", ["a.csv", "b.txt", "link", "prod.env", "z.bin"])
    assert git(child.parent, "show", f"{merged['commit']}:prod.env") == "KEY=1"
    assert (git(child.parent, "rev-parse", "HEAD"), git(child.parent, "status", "-suall")) == (merged["commit"], "")


def test_merge_takes_only_what_was_reviewed(child):
    write(child.folder, {"seen": "1"})
    review = child.review()
    write(child.folder, {"unseen": "1"})
    assert "changed since the review" in child.refusal(state=state_in(review))
    child.hook("pre-commit", "echo 1 > slipped-in; git add slipped-in")
    assert "perhaps by a hook" in child.refusal()


def test_merge_checks_its_target(child):
    commit(child.folder, {"b.txt": "the child’s\n", "dev.local": "theirs"})
    git(child.parent, "switch", "--create", "other")
    assert "began on main, but the parent’s checkout is now on other" in child.refusal()
    assert "now on other" in child.review()
    commit(child.parent, {"b.txt": "other’s\n"})
    git(child.parent, "switch", "main")
    commit(child.parent, {"b.txt": "main’s\n"})
    assert "Both sides have changed b.txt" in child.refusal()
    git(child.parent, "rebase", "--strategy=recursive", "other", check=False)
    assert "middle of a rebase" in child.refusal()
    git(child.parent, "rebase", "--abort")
    git(child.folder, "add", "--force", "dev.local")
    write(child.parent, {"dev.local": "my only copy"})
    assert "would overwrite dev.local" in child.refusal()


def test_merge_checks_its_source_and_says_when_there_is_nothing_to_take(child):
    assert "no changes" in child.refusal()
    write(child.folder, {"b.txt": "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n"})
    assert "Conflict markers are left in b.txt" in child.refusal()
    write(child.folder, {"b.txt": "resolved\n"})
    child.post("merge")
    git(child.parent, "revert", "--no-edit", "HEAD")
    assert "revert that revert" in child.refusal()
    repository(child.folder / "vendored", {"lib": "1"})
    assert "none of the files in vendored" in child.refusal()


def test_a_hook_inherits_no_secret_and_its_refusal_is_named(child, monkeypatch):
    monkeypatch.setenv("THREADRAIL_TOKEN", "s3cr3t")
    monkeypatch.setenv("OPENCODE_PASSWORD", "s3cr3t")
    write(child.folder, {"new": "1"})
    child.hook("pre-commit", f"env > {child.parent}/.git/seen; exit 1")
    assert "a hook refuses without a word" in child.refusal()
    assert "s3cr3t" not in (child.parent / ".git/seen").read_text()


def test_discard_commits_nothing_and_can_be_taken_back(child, tmp_path):
    library = repository(tmp_path / "library", {"lib": "1"})
    git(child.folder, "-c", "protocol.file.allow=always", "submodule", "add", str(library), "sub")
    write(child.folder, {"id_rsa": "key", "results/run1.csv": "1", ".DS_Store": "1", "sub/notes": "1"})
    child.hook("pre-commit", "exit 1")
    before, status = on_disk(child.folder), git(child.folder, "status", "-suall")
    entry = child.post("discard")["binID"]
    assert not child.folder.exists()
    assert git(child.parent, "rev-parse", child.branch) == git(child.parent, "rev-parse", "main")
    assert len(git(child.parent, "worktree", "list").splitlines()) == 1
    assert child.http.post(f"/api/bin/{entry}/restore").json()["checkout"] == str(child.folder)
    assert (on_disk(child.folder), git(child.folder, "status", "-suall")) == (before, status)
    assert child.http.get("/api/bin").json()["entries"] == []


def test_a_worktree_that_another_merges_into_is_not_discarded(child, tmp_path):
    inner = worktrees.create(str(child.folder), tmp_path / "data" / "worktrees")
    SpawnStore(child.state).add(Spawn("spawn:2", "", "ses_child", None, "ses_gone", None, inner))
    assert f"{inner.branch} merges into this one" in child.post("discard", 409)["message"]
    assert f"The session of the worktree {inner.branch} was deleted" in words_of(child.http.get("/ui/bin").text)
    assert child.http.post("/api/sessions/ses_gone/worktree/discard").is_success
    child.post("discard")
