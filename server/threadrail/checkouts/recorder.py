"""Records what changes in a checkout while the sessions that Threadrail has prompted run there.

A snapshot is taken before each prompt, after each tool call, at the end of each run, and often in between. What differs
from the snapshot before is stored under the message whose call has the best claim to it, if any call was running.
"""

import asyncio
import hashlib
import logging
import os
import shutil
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from threadrail.checkouts.authors import LOOK_BACK_MESSAGES, Call, OtherSessions, calls_in, claimed_change, likeliest
from threadrail.checkouts.changes import Change, ChangeStore, change_of_call, fields_of_difference
from threadrail.checkouts.contents import KEPT_SECONDS, Contents
from threadrail.checkouts.files import as_private, is_private
from threadrail.checkouts.git import checkout_of, printable
from threadrail.checkouts.snapshots import Snapshot, Snapshots
from threadrail.domain.errors import Refusal
from threadrail.domain.model import Session
from threadrail.domain.settings import Folders
from threadrail.history.histories import Histories
from threadrail.history.walk import batches
from threadrail_shared.leaf import Position

SNAPSHOT_SECONDS = 10  # a prompt waits no longer for one
PAUSE_SECONDS = 600  # before another try in a checkout where that was not enough
WATCH_SECONDS = 0.25  # between snapshots during a run, which tell the user's saves from the agent's next call
WATCH_PAUSE_FACTOR = 10  # they take at most about a tenth of the time
MAX_CACHE_BYTES = 256 << 20  # for each checkout
NOT_IN_GIT = "This folder is not in a git repository."
TOO_SLOW = f"A snapshot of this checkout takes over {SNAPSHOT_SECONDS} seconds."

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class _Run:
    session: Session
    after: Position  # its messages are the ones after this
    sending: int = 0


@dataclass
class _Checkout:
    path: Path
    snapshots: Snapshots
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    runs: dict[str, _Run] = field(default_factory=dict)
    latest: Snapshot | None = None
    latest_at: int = 0
    look_is_due: bool = False
    is_watched: bool = False
    private: set[str] = field(default_factory=set)  # the files that not everyone may read
    problem: str | None = None
    paused_until: float = 0


class Recorder:
    def __init__(
        self,
        histories: Histories,
        changes: ChangeStore,
        contents: Contents,
        other_sessions: OtherSessions,
        folders: Folders,
        is_busy: Callable[[str], bool],
        calls_awaiting_permission: Callable[[], Collection[str]],
    ) -> None:
        self.on_change: list[Callable[[], None]] = []
        self._histories = histories
        self._changes = changes
        self._contents = contents
        self._other_sessions = other_sessions
        self._folders = folders
        self._is_busy = is_busy
        self._calls_awaiting_permission = calls_awaiting_permission
        self._checkouts: dict[Path, _Checkout] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def recording_after(self, session_id: str) -> Position | None:
        """Where the session's run began, for as long as its changes are not all stored."""
        runs = (checkout.runs.get(session_id) for checkout in list(self._checkouts.values()))
        return next((run.after for run in runs if run), None)

    def problem(self, directory: str) -> str | None:
        """Why no snapshots are taken there."""
        path = checkout_of(directory)
        if path is None:
            return NOT_IN_GIT
        return self._checkouts[path].problem if path in self._checkouts else None

    @asynccontextmanager
    async def recording(self, session: Session) -> AsyncIterator[None]:
        """Records the changes of a prompt that is sent inside this, until its session is idle again."""
        path = await asyncio.to_thread(checkout_of, session.directory)
        run = await self._begin(self._checkout_at(path), session) if path else None
        try:
            yield
        finally:
            if run:
                run.sending -= 1
                self.note_activity()

    @asynccontextmanager
    async def exclusive(self, path: Path) -> AsyncIterator[set[str]]:
        """Holds the checkout while we change its files. Those added to the set count as no session's work."""
        checkout = self._checkout_at(path)
        written: set[str] = set()
        async with checkout.lock:
            if checkout.runs:
                await self._look(checkout)
            try:
                yield written
            finally:
                if checkout.runs:
                    await self._look(checkout, ignoring=written)

    async def left_out(self, path: Path) -> list[str]:
        """What the checkout's snapshots leave out at present."""
        checkout = self._checkout_at(path)
        async with checkout.lock:
            if time.time() > checkout.paused_until:
                await self._look(checkout)
        return sorted(checkout.latest.left_out) if checkout.latest else []

    async def catch_up(self, session_id: str) -> None:
        """Takes a snapshot before a waiting call goes on or is stopped. What has changed so far is not its work."""
        for checkout in list(self._checkouts.values()):
            if session_id in checkout.runs:
                async with checkout.lock:
                    await self._look(checkout)

    def note_activity(self) -> None:
        for checkout in self._checkouts.values():
            if self._ended_runs(checkout):
                self._look_soon(checkout)

    def note_tool_end(self, session_id: str) -> None:
        for checkout in self._checkouts.values():
            if session_id in checkout.runs:
                self._look_soon(checkout)

    async def prune(self) -> None:
        """Drops the repositories of snapshots that have grown too large or have long been unused."""
        for folder in await asyncio.to_thread(lambda: list(filter(_is_stale, self._folders.snapshots.glob("*")))):
            in_use = [each for each in self._checkouts.values() if self._folder_for(each.path) == folder]
            if not in_use:
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
            for checkout in in_use:
                async with checkout.lock:
                    if not checkout.runs:
                        await asyncio.to_thread(checkout.snapshots.forget)

    def _checkout_at(self, path: Path) -> _Checkout:
        if path not in self._checkouts:
            snapshots = Snapshots(path, self._folder_for(path), (self._folders.data, self._folders.cache))
            self._checkouts[path] = _Checkout(path, snapshots)
        return self._checkouts[path]

    def _folder_for(self, path: Path) -> Path:
        return self._folders.snapshots / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]

    async def _begin(self, checkout: _Checkout, session: Session) -> _Run | None:
        if time.time() < checkout.paused_until:
            return None
        if session.id in checkout.runs:  # its end must not be taken for the end of this prompt's run
            checkout.runs[session.id].sending += 1
            return checkout.runs[session.id]
        run = _Run(session, await asyncio.to_thread(self._last_position, session.id), sending=1)
        is_awaited = True

        async def join() -> None:
            async with checkout.lock:
                await self._look(checkout)
                if checkout.latest and is_awaited and checkout.runs.setdefault(session.id, run) is not run:
                    checkout.runs[session.id].sending += 1

        _, unfinished = await asyncio.wait([self._start(join())], timeout=SNAPSHOT_SECONDS)
        is_awaited = False
        if unfinished:
            checkout.problem, checkout.paused_until = TOO_SLOW, time.time() + PAUSE_SECONDS
            return None
        if not checkout.is_watched:
            checkout.is_watched = True
            self._start(self._watch(checkout))
        return checkout.runs.get(session.id)

    async def _watch(self, checkout: _Checkout) -> None:
        try:
            with suppress(Refusal):
                checkout.private = await asyncio.to_thread(checkout.snapshots.private_files)
            pause = WATCH_SECONDS
            while checkout.runs:
                await asyncio.sleep(pause)
                async with checkout.lock:
                    started = time.monotonic()
                    if checkout.runs and not await asyncio.to_thread(self._has_running_call, checkout):
                        await self._look(checkout)
                pause = max(WATCH_SECONDS, (time.monotonic() - started) * WATCH_PAUSE_FACTOR)
        finally:
            checkout.is_watched = False

    def _has_running_call(self, checkout: _Checkout) -> bool:
        """Tells whether a call is running. Changes then count as its work, and the snapshot at its end has them all."""
        waiting = self._calls_awaiting_permission()
        calls = (call for run in list(checkout.runs.values()) for call in self._calls_of(run))
        return any(call.ended is None and call.id not in waiting for call in calls)

    def _last_position(self, session_id: str) -> Position:
        with self._histories.open(session_id) as log:
            return log.last

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _ended_runs(self, checkout: _Checkout) -> list[_Run]:
        return [run for run in checkout.runs.values() if not run.sending and not self._is_busy(run.session.id)]

    def _look_soon(self, checkout: _Checkout) -> None:
        async def look() -> None:
            async with checkout.lock:
                checkout.look_is_due = False
                await self._look(checkout)

        if not checkout.look_is_due:
            checkout.look_is_due = True
            self._start(look())

    async def _look(self, checkout: _Checkout, ignoring: Collection[str] = ()) -> None:
        """Takes a snapshot, and stores what has changed. The caller holds the lock."""
        runs, ended = list(checkout.runs.values()), self._ended_runs(checkout)
        earlier = checkout.latest
        try:
            await asyncio.to_thread(self._record, checkout, runs, ended, ignoring)
        except Exception as error:
            if not isinstance(error, Refusal):
                logger.exception("A snapshot failed")
            checkout.problem = error.message if isinstance(error, Refusal) else "The last snapshot failed."
            checkout.latest = None
            checkout.runs.clear()  # their messages stay unobserved, so the agent's own snapshots serve
        else:
            checkout.problem, checkout.paused_until = None, 0
            for run in self._ended_runs(checkout):
                if run in ended:
                    del checkout.runs[run.session.id]
        if ended or (runs and checkout.latest != earlier):
            for listener in self.on_change:
                listener()

    def _record(self, checkout: _Checkout, runs: list[_Run], ended: list[_Run], ignoring: Collection[str]) -> None:
        earlier, since, now = checkout.latest, checkout.latest_at, int(time.time() * 1000)
        snapshot = checkout.latest = checkout.snapshots.take()
        checkout.latest_at = now
        if earlier and runs:
            found = [each for each in _differences(checkout, earlier, snapshot) if each["path"] not in ignoring]
            if found:
                found = [_with_privacy(checkout, each) for each in found]
                self._store_changes(checkout, list(self._attributed(checkout.path, runs, found, since)))
        for run in ended:
            with suppress(Refusal):  # the session may have been deleted
                self._close(checkout.path, snapshot, run)

    def _attributed(self, path: Path, runs: list[_Run], found: list[dict[str, Any]], since: int) -> Iterator[Change]:
        own = [call for run in runs for call in self._calls_of(run)]
        recorded = {run.session.id for run in runs}
        others = self._other_sessions.calls(path, since, int(time.time() * 1000), own)
        calls = own + [call for call in others if call.session_id not in recorded]
        waiting = self._calls_awaiting_permission()
        calls = [call for call in calls if call.id not in waiting]
        for fields in found:
            claims = likeliest(path / fields["path"], calls, since)
            for call in (each for each in claims.values() if each.session_id in recorded):
                yield claimed_change(call, claims, path, fields)

    def _calls_of(self, run: _Run) -> list[Call]:
        with suppress(Refusal), self._histories.open(run.session.id) as log:
            headers = log.headers(run.after, limit=LOOK_BACK_MESSAGES, newest=True)
            return calls_in(run.session, map(log.message, headers))
        return []

    def _store_changes(self, checkout: _Checkout, changes: list[Change]) -> None:
        blobs = [version.split()[1] for change in changes for version in (change.old, change.new) if version]
        self._contents.add(checkout.snapshots.read(blobs))
        self._changes.add(changes)

    def _close(self, path: Path, snapshot: Snapshot, run: _Run) -> None:
        """Marks the run's messages as observed, and adds their edits of files that no snapshot holds."""
        known = {(each.message_id, each.path) for each in self._changes.of_session(run.session.id)}
        for messages in batches(self._histories, run.session.id, lambda log, header: log.message(header), run.after):
            edits = [
                change_of_call(run.session, message, path, call)
                for message in messages
                for call in message.changes(run.session.directory)
            ]
            unseen = [each for each in edits if Path(each.path).is_absolute() or snapshot.leaves_out(each.path)]
            new = [each for each in unseen if (each.message_id, each.path) not in known]
            self._changes.mark_observed(run.session.id, [message.id for message in messages], new)


def _differences(checkout: _Checkout, old: Snapshot, new: Snapshot) -> Iterator[dict[str, Any]]:
    """Lists what has changed between two snapshots.

    A file that only one of the snapshots holds has not been made or deleted, as git would have it.
    """
    held = set()
    for found in checkout.snapshots.differences(old, new):
        if not old.leaves_out(found.path) and not new.leaves_out(found.old_path):
            held |= {found.path, found.old_path}
            yield fields_of_difference(found)
    for path in sorted({path for path, _ in old.left_out.items() ^ new.left_out.items()}):
        if path not in held:
            yield {"path": printable(path), "old_path": printable(path), "basis": "timestamp"}


def _with_privacy(checkout: _Checkout, fields: dict[str, Any]) -> dict[str, Any]:
    """Marks the versions that not everyone could read, so that a file never comes back more open than it was."""
    if fields["basis"] != "snapshot":
        return fields
    if fields["old"] and fields["old_path"] in checkout.private:
        fields["old"] = as_private(fields["old"])
    if is_private(checkout.path / fields["path"]):
        fields["new"] = as_private(fields["new"])
        checkout.private.add(fields["path"])
    else:
        checkout.private.discard(fields["path"])
    return fields


def _is_stale(folder: Path) -> bool:
    with suppress(OSError):
        is_old = (folder / "HEAD").stat().st_mtime < time.time() - KEPT_SECONDS
        return is_old or sum(file.lstat().st_size for file in folder.rglob("*")) > MAX_CACHE_BYTES
    return False
