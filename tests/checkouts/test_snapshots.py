"""Snapshots hold the bytes that are on disk, and leave the user's repository alone."""

import os

import pytest

from tests.support.repositories import AWKWARD_SETTINGS, commit, git, on_disk, repository, write
from threadrail.checkouts import bin as bins
from threadrail.checkouts import contents, snapshots
from threadrail.checkouts.snapshots import Snapshots
from threadrail.domain.errors import Refusal


def changed(taker, old, new):
    found = taker.differences(old, new)
    blobs = taker.read(blob for each in found for blob in (each.old_blob, each.new_blob))
    return {each.path: (blobs.get(each.old_blob), blobs.get(each.new_blob)) for each in found}


@pytest.mark.parametrize("settings", [{}, AWKWARD_SETTINGS], ids=["plain", "awkward"])
def test_no_setting_filter_or_flag_changes_what_a_snapshot_holds(tmp_path, settings):
    files = {
        "crlf.txt": "a\r\nb\r\n",
        "book.nb": "code\noutput\n",
        "assumed": "1",
        'ü\n"x".txt': "1",
        "forced.log": "1",
    }
    checkout = repository(tmp_path / "c", {".gitattributes": "*.txt text\n*.nb filter=strip\n"}, settings)
    git(checkout, "config", "filter.strip.clean", "grep -v output")
    commit(checkout, files)
    commit(checkout, {".gitignore": "*.log\n"})
    git(checkout, "update-index", "--assume-unchanged", "assumed")
    own = on_disk(checkout / ".git")
    taker = Snapshots(checkout, tmp_path / "snapshots")
    before = taker.take()
    write(checkout, dict.fromkeys(files, "new\r\n") | {"untracked": "u", "ignored.log": "i"})
    after = taker.take()
    expected = {name: (content.encode(), b"new\r\n") for name, content in files.items()}
    assert changed(taker, before, after) == expected | {"untracked": (None, b"u")}
    assert list(after.left_out) == ["ignored.log"]
    assert on_disk(checkout / ".git") == own


def test_what_is_past_a_bound_is_named_as_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 10)
    checkout = repository(tmp_path / "c", {"grows": "small"})
    repository(checkout / "nested", {"inner": "1"})
    taker = Snapshots(checkout, checkout / "data" / "snapshots", [checkout / "data"])
    taker.take()
    write(checkout, {"grows": "x" * 11, os.fsdecode(b"caf\xe9"): "1"})
    assert set(taker.take().left_out) == {"grows", "nested/", os.fsdecode(b"caf\xe9")}
    monkeypatch.setattr(snapshots, "MAX_NEW_FILES", 2)
    write(checkout, dict.fromkeys("abc", "1"))
    with pytest.raises(Refusal, match="neither tracks nor ignores"):
        taker.take()


def test_snapshots_go_on_after_git_has_dropped_what_they_borrowed(tmp_path):
    checkout = repository(tmp_path / "c", {"a": "1"})
    taker = Snapshots(checkout, tmp_path / "snapshots")
    taker.take()
    write(checkout, {"a": "2"})
    git(checkout, "commit", "--all", "--amend", "--no-edit")
    git(checkout, "reflog", "expire", "--expire=now", "--all")
    git(checkout, "gc", "--prune=now")
    (tmp_path / "snapshots" / "index.lock").touch()
    before = taker.take()
    write(checkout, {"a": "3"})
    assert changed(taker, before, taker.take()) == {"a": (b"2", b"3")}


def test_the_bin_and_the_contents_keep_to_their_bounds(tmp_path, monkeypatch):
    write(tmp_path, {"c/a": "1"})
    bin_, kept = bins.Bin(tmp_path / "bin"), contents.Contents(tmp_path / "contents")
    bin_.add("Test", str(tmp_path / "c"), ["a"])
    kept.add({"old": b"1", "large": os.urandom(2000), "new": b"3"})
    os.utime(tmp_path / "contents" / "old", (0, 0))
    os.utime(tmp_path / "contents" / "large", (0, (tmp_path / "contents" / "new").stat().st_mtime - 1))
    monkeypatch.setattr(contents, "MAX_TOTAL_BYTES", 1000)
    kept.prune()
    bin_.prune()
    assert (os.listdir(tmp_path / "contents"), len(bin_.entries())) == (["new"], 1)  # noqa: PTH208
    monkeypatch.setattr(bins, "KEPT_DAYS", 0)
    bin_.prune()
    assert not list((tmp_path / "bin").iterdir())
