"""Runs git. Every call goes through `git`, so that no secret reaches a hook and no variable redirects a command."""

import os
import re
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from threadrail.domain.errors import Refusal

GIT_SECONDS = 120
MAX_COMPLAINT_CHARS = 1000
ABSENT_MODE = "000000"
SUBMODULE_MODE = "160000"

NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
FALLBACK_IDENTITY = ("-c", "user.name=Threadrail", "-c", "user.email=threadrail@localhost")

_WITHHELD = re.compile(r"THREADRAIL_|OPENCODE_.*PASSWORD|GIT_(?!CONFIG_|AUTHOR_|COMMITTER_|EXEC_PATH)")


class GitError(Refusal):
    def __init__(self, command: str, complaint: str) -> None:
        cause = complaint[-MAX_COMPLAINT_CHARS:] or "it gave no cause, as when a hook refuses without a word."
        super().__init__("conflict", f"git {command} failed: {cause}")


class Difference(NamedTuple):
    """One file between two trees. A binary file has no line counts."""

    path: str
    old_path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str
    additions: int | None
    deletions: int | None


def git(
    directory: str | Path,
    *arguments: str,
    stdin: bytes = b"",
    variables: Mapping[str, str] = {},
    accepted: Collection[int] = (0,),
) -> bytes:
    """Gives the command's output, or raises `GitError` if its exit code is not among the `accepted`."""
    inherited = {name: value for name, value in os.environ.items() if not _WITHHELD.match(name)}
    try:
        done = subprocess.run(
            ["git", "-C", directory, "-c", "core.fsmonitor=false", *arguments],
            env={**inherited, "GIT_LITERAL_PATHSPECS": "1", "GIT_NO_LAZY_FETCH": "1", **variables},
            input=stdin,
            capture_output=True,
            timeout=GIT_SECONDS,
        )
    except FileNotFoundError:
        raise Refusal("unavailable", "git is not installed.") from None
    except subprocess.TimeoutExpired:
        raise Refusal("unavailable", f"git did not finish within {GIT_SECONDS} seconds.") from None
    if done.returncode not in accepted:
        command = next(word for word in arguments if not word.startswith("-") and "=" not in word)
        raise GitError(command, (done.stderr or done.stdout).decode(errors="replace").strip())
    return done.stdout


def line(output: bytes) -> str:
    return os.fsdecode(output).removesuffix("\n")


def names(output: bytes) -> list[str]:
    """The items of an answer to a command with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def listed(items: Iterable[str]) -> bytes:
    """The input for a command with `-z`."""
    return os.fsencode("".join(f"{item}\0" for item in items))


def printable(path: str) -> str:
    """Makes a name that is not UTF-8 fit to be shown, stored and sent."""
    return os.fsencode(path).decode(errors="replace")


def checkout_of(directory: str) -> Path | None:
    """The top folder of the checkout that holds a directory."""
    folder = Path(directory).resolve()
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def git_path(checkout: str | Path, name: str) -> Path:
    """Where git keeps one of a checkout's own files, such as `index`."""
    return Path(checkout, line(git(checkout, "rev-parse", "--git-path", name)))


def differences(directory: str | Path, old: str, new: str, variables: Mapping[str, str] = {}) -> list[Difference]:
    """What differs between two trees, with moved files paired."""
    options = ("-r", "-z", "--raw", "--numstat", "--find-renames", "--no-abbrev", "--ignore-submodules=none")
    fields = iter(names(git(directory, "diff-tree", *options, old, new, variables=variables)))
    entries, counts = [], []
    for field in fields:
        if field.startswith(":"):
            entries.append(_raw_entry(field, fields))
        else:
            counts.append(_line_counts(field, fields))
    return [Difference(*entry, *count) for entry, count in zip(entries, counts, strict=True)]


def _raw_entry(field: str, following: Iterator[str]) -> tuple[str, str, str, str, str, str]:
    old_mode, new_mode, old_blob, new_blob, status = field[1:].split()
    path = old_path = next(following)
    if status.startswith("R"):
        path = next(following)
    return path, old_path, old_mode, new_mode, old_blob, new_blob


def _line_counts(field: str, following: Iterator[str]) -> tuple[int | None, int | None]:
    additions, deletions, path = field.split("\t", 2)
    if not path:  # a move, whose two names follow
        next(following)
        next(following)
    if additions == "-":
        return None, None
    return int(additions), int(deletions)


def read_blobs(directory: str | Path, blobs: Iterable[str], variables: Mapping[str, str] = {}) -> dict[str, bytes]:
    """The contents of those that git still has."""
    wanted = "".join(f"{blob}\n" for blob in set(blobs)).encode()
    output = git(directory, "cat-file", "--batch", stdin=wanted, variables=variables)
    contents, start = {}, 0
    while start < len(output):
        header_end = output.index(b"\n", start)
        blob, kind, *size = output[start:header_end].decode().split()
        start = header_end + 1
        if kind != "missing":
            end = start + int(size[0])
            contents[blob] = output[start:end]
            start = end + 1
    return contents
