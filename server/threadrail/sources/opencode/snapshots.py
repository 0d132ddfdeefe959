"""OpenCode's own snapshots of a checkout, and the files that it rewrites from them. They are only read."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from threadrail.checkouts import files
from threadrail.checkouts.git import NO_SETTINGS, GitError, git, names
from threadrail.domain.errors import Refusal
from threadrail.domain.history import SourceSnapshots
from threadrail.domain.model import Message, Session
from threadrail.sources.opencode import discovery
from threadrail.sources.opencode.storage.sessions import V1, StagedUndo


class OpenCodeSnapshots(SourceSnapshots):
    def __init__(self, database_folder: Path, staged_undo: Callable[[Session], StagedUndo]) -> None:
        self._database_folder = database_folder
        self._staged_undo = staged_undo

    def undone_files(self, session: Session) -> list[str]:
        return self._staged_undo(session).files

    def repository(self, checkout: Path) -> Path | None:
        name = hashlib.sha1(os.fsencode(checkout)).hexdigest()
        homes = (self._database_folder, discovery.data_folder(os.environ))
        found = (folder for home in homes for folder in home.glob(f"snapshot/*/{name}"))
        return max(found, key=lambda folder: folder.stat().st_mtime, default=None)

    def rewrites_every_file(self, session: Session) -> bool:
        return session.layout == V1 and bool(session.undo)

    def files_at_risk(self, session: Session, checkout: Path, undone: Iterable[Message]) -> set[str]:
        staged = self._staged_undo(session)
        if session.layout != V1:
            return set(staged.files)
        patched = {Path(file) for message in undone if message.snapshots for file in message.snapshots.files}
        at_risk = {file.relative_to(checkout).as_posix() for file in patched if file.is_relative_to(checkout)}
        return at_risk | set(self._differing(checkout, staged.tree) if staged.tree else ())

    def _differing(self, checkout: Path, tree: str) -> list[str]:
        repository = self.repository(checkout)
        if repository is None:
            raise Refusal("conflict", "OpenCode’s snapshots were not found, so it is unknown what it would overwrite.")
        with tempfile.TemporaryDirectory() as scratch, suppress(GitError):  # nor can OpenCode read a lost tree
            places = {"GIT_DIR": str(repository), "GIT_WORK_TREE": str(checkout), "GIT_INDEX_FILE": f"{scratch}/index"}
            git(checkout, "read-tree", tree, variables=NO_SETTINGS | places)
            git(checkout, "update-index", "-q", "--refresh", variables=NO_SETTINGS | places)
            differing = names(git(checkout, "diff-files", "-z", "--name-only", variables=NO_SETTINGS | places))
            return [*differing, *_altered_by_checkout(checkout, Path(scratch), NO_SETTINGS | places)]
        return []


def _altered_by_checkout(checkout: Path, scratch: Path, variables: dict[str, str]) -> Iterator[str]:
    """Lists the files that git takes for unchanged, but would write with other bytes or permissions."""
    (scratch / "new").touch(0o777)
    usual = files.permissions(scratch / "new") or 0
    for entry in names(git(checkout, "ls-files", "-z", "--eol", variables=variables)):
        endings, _, path = entry.partition("\t")
        stored, present, attributes = endings.split(maxsplit=2)
        written = "crlf" if "eol=crlf" in attributes else stored.removeprefix("i/")
        if present != f"w/{written}" or files.permissions(checkout / path) not in (None, usual, usual & 0o666):
            yield path
    plain = ":(exclude,attr:!filter !ident !working-tree-encoding)"
    yield from names(git(checkout, "ls-files", "-z", plain, variables=variables | {"GIT_LITERAL_PATHSPECS": "0"}))
