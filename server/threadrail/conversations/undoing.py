"""Undo and redo: the agent hides and shows the messages, and we move the files."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from threadrail.checkouts.authors import OtherSessions
from threadrail.checkouts.bin import Bin, Overwriting, Written
from threadrail.checkouts.changes import Change
from threadrail.checkouts.file_history import FileHistory
from threadrail.checkouts.git import checkout_of, printable
from threadrail.checkouts.recorder import Recorder
from threadrail.checkouts.reversal import BY_CHILD, NOT_IN_SNAPSHOTS, Reversal, Reverser, changed_since
from threadrail.conversations.ownership import Ownership
from threadrail.conversations.states import RunStates
from threadrail.domain.driver import CanUndo, unsupported
from threadrail.domain.errors import Refusal
from threadrail.domain.history import SourceSnapshots
from threadrail.domain.model import Message, Session
from threadrail.history.histories import Histories
from threadrail.history.walk import batches, read_without_text
from threadrail.history.windows import anchor
from threadrail_shared.leaf import precedes
from threadrail_shared.replies import Moved, Staying
from threadrail_shared.words import some

MAX_NAMED_OVERLAPS = 20


class UndoPlan(NamedTuple):
    """For a redo too. `first` is the earliest message that goes or comes back."""

    session: Session
    checkout: Path
    first: Message
    messages: list[Message]  # from the first on, hidden ones included, without their text
    changes: list[Change]
    files: Reversal

    @property
    def state(self) -> str:
        """The same for as long as the plan is."""
        subject = self.session.id, self.session.undo, [each.id for each in self.messages], self.files.moves
        return hashlib.sha256(repr(subject).encode()).hexdigest()[:16]


class Undoing:
    def __init__(
        self,
        histories: Histories,
        ownership: Ownership,
        states: RunStates,
        recorder: Recorder,
        file_history: FileHistory,
        other_sessions: OtherSessions,
        bin_: Bin,
    ) -> None:
        self._histories = histories
        self._ownership = ownership
        self._states = states
        self._recorder = recorder
        self._file_history = file_history
        self._other_sessions = other_sessions
        self._reverser = Reverser(file_history, other_sessions)
        self._bin = bin_

    async def preview_undo(self, session_id: str, message_id: str) -> UndoPlan:
        plan = await asyncio.to_thread(self._plan_undo, await self._idle(session_id), message_id)
        return await self._with_all_that_stays(plan)

    async def preview_redo(self, session_id: str) -> UndoPlan:
        session = await self._idle(session_id)
        if not session.undo:
            raise Refusal("conflict", "Nothing is undone in this session.")
        return await asyncio.to_thread(self._plan_redo, session)

    async def undo(self, session_id: str, message_id: str, *, files: bool, overwrite: bool, state: str | None) -> Moved:
        driver, _ = await self._ownership.writable(session_id)
        if not isinstance(driver, CanUndo):
            raise unsupported(driver, "undo messages")
        if not driver.can_undo_within_turn:
            message_id = await asyncio.to_thread(self._prompt_before, session_id, message_id)
        preview = await self.preview_undo(session_id, message_id)
        async with self._recorder.exclusive(preview.checkout) as ours:
            session = await self._idle(session_id)
            plan = await asyncio.to_thread(self._plan_undo, session, message_id)
            _check(plan, state, may_overlap=overwrite or not files)
            plan = plan._replace(
                files=plan.files._replace(staying=preview.files.staying) if files else Reversal([], {})
            )
            written = await self._carry_out(plan, "an undo", partial(driver.undo, session, plan.first.id), ours)
            result = _result(plan, written)
            await asyncio.to_thread(self._note_undone, plan, result if files else None)
        return result

    async def redo(self, session_id: str, *, overwrite: bool, state: str | None) -> Moved:
        driver, session = await self._ownership.writable(session_id)
        if not isinstance(driver, CanUndo):
            raise unsupported(driver, "redo messages")
        async with self._recorder.exclusive(_checkout(session)) as ours:
            session = await self._idle(session_id)
            if not session.undo:
                return Moved(ok=True, files=[], staying=[], binID=None)
            plan = await asyncio.to_thread(self._plan_redo, session)
            _check(plan, state, may_overlap=overwrite)
            written = await self._carry_out(plan, "a redo", partial(driver.redo, session), ours)
            await asyncio.to_thread(self._note_redone, plan)
        return _result(plan, written)

    def undone_files(self, session: Session) -> list[str]:
        """Those that the staged undo has taken back."""
        noted = [change for change in self._file_history.stored.of_session(session.id) if change.state != "applied"]
        with self._histories.open(session.id, with_undone=True) as log:
            hidden = [change for change in noted if log.find(change.message_id)]
        if hidden:
            return sorted({change.name_in(session.directory) for change in hidden if change.state == "undone"})
        # The source itself has staged it, or we had nothing to take back.
        named = self._snapshots(session).undone_files(session)
        if session.undo_message_id not in self._file_history.stored.observed(session.id):
            return named
        own = {change.path for change in self._file_history.stored.of_session(session.id)}
        return [path for path in named if path in own]

    def _snapshots(self, session: Session) -> SourceSnapshots:
        return self._histories.of(session.id).snapshots

    async def _idle(self, session_id: str) -> Session:
        if not await self._states.comes_to_rest(session_id):
            raise Refusal("conflict", "The session is running. Stop the run first.")
        return await asyncio.to_thread(self._histories.session, session_id)

    def _prompt_before(self, session_id: str, message_id: str) -> str:
        """Finds the last message that no step has written: a prompt, a report or the note of a command."""
        with self._histories.open(session_id) as log:
            header = anchor(log, message_id)
            while log.message(header).role == "assistant":
                earlier, *_ = log.headers(through=header.position, limit=2, newest=True)
                if earlier == header:
                    return message_id
                header = earlier
        return header.id

    def _plan_undo(self, session: Session, message_id: str) -> UndoPlan:
        with self._histories.open(session.id) as log:
            header, last_shown = anchor(log, message_id), log.last
        first, messages = self._messages_from(session, header.id)
        shown = {each.id for each in messages if not precedes(last_shown, each.header.position)}
        in_force = self._in_force(session)
        changes = self._file_history.of_messages(session, messages)
        changes = [change for change in changes if change.message_id in shown or in_force(change)]
        files = self._reverser.plan(_checkout(session), changes, backwards=True)
        return UndoPlan(session, _checkout(session), first, messages, changes, files)

    def _plan_redo(self, session: Session) -> UndoPlan:
        first, messages = self._messages_from(session, session.undo_message_id or "")
        changes, in_force = self._file_history.of_messages(session, messages), self._in_force(session)
        undone = [change for change in changes if not in_force(change)]
        files = self._reverser.plan(_checkout(session), undone, backwards=False)
        return UndoPlan(session, _checkout(session), first, messages, changes, files)

    def _in_force(self, session: Session) -> Callable[[Change], bool]:
        """Tells whether a hidden message's change is still in its file. Only our own undo notes that."""
        agent_took_files = bool(session.undo and self._snapshots(session).undone_files(session))
        return lambda change: change.state == "kept" or (change.state == "applied" and not agent_took_files)

    def _messages_from(self, session: Session, message_id: str) -> tuple[Message, list[Message]]:
        with self._histories.open(session.id, with_undone=True) as log:
            first = log.message(anchor(log, message_id))
        later = batches(self._histories, session.id, read_without_text, first.header.position, with_undone=True)
        return first, [first, *(message for batch in later for message in batch)]

    async def _with_all_that_stays(self, plan: UndoPlan) -> UndoPlan:
        """Adds what children have changed, and what commands wrote in ignored folders, as the files' times show."""
        if checkout_of(plan.session.directory) is None or not any(message.tools for message in plan.messages):
            return plan
        left_out = await self._recorder.left_out(plan.checkout)
        found = await asyncio.to_thread(lambda: list(changed_since(plan.checkout, left_out, plan.first.created)))
        by_children = await asyncio.to_thread(self._changed_by_children, plan)
        named = dict.fromkeys(by_children, BY_CHILD) | plan.files.staying | dict.fromkeys(found, NOT_IN_SNAPSHOTS)
        folders_of_named = {f"{parent}/" for path in named for parent in Path(path).parents}
        staying = {path: named[path] for path in sorted(named) if path not in folders_of_named}
        return plan._replace(files=plan.files._replace(staying=staying))

    def _changed_by_children(self, plan: UndoPlan) -> set[str]:
        children = {tool.child_id for message in plan.messages for tool in message.tools if tool.child_id}
        changes = [change for child_id in children for change in self._file_history.stored.of_session(child_id)]
        paths = {each.path for each in changes if each.checkout == str(plan.checkout) and each.state != "undone"}
        return paths - {move.path for move in plan.files.moves}

    async def _carry_out(
        self, plan: UndoPlan, action: str, ask_agent: Callable[[], Awaitable[None]], ours: set[str]
    ) -> Written:
        await self._check_other_sessions(plan)
        at_risk = await asyncio.to_thread(
            self._snapshots(plan.session).files_at_risk, plan.session, plan.checkout, plan.messages
        )
        wanted = {move.path: move.wanted for move in plan.files.moves}
        ours |= at_risk | wanted.keys()
        cause = f"Overwritten by {action} in “{plan.session.title[:100]}”"
        overwriting = await asyncio.to_thread(Overwriting, self._bin, cause, plan.checkout, ours)
        try:
            await ask_agent()
            after = await asyncio.to_thread(self._histories.session, plan.session.id)
            if after.undo == plan.session.undo:
                label = self._histories.of(plan.session.id).label
                raise Refusal("upstream", f"{label} left the messages as they were, so no file was changed.")
        except BaseException:
            await asyncio.to_thread(overwriting.finish, {})
            raise
        access = {move.path: 0o600 for move in plan.files.moves if move.is_private}
        return await asyncio.to_thread(overwriting.finish, wanted, access)

    async def _check_other_sessions(self, plan: UndoPlan) -> None:
        if self._snapshots(plan.session).rewrites_every_file(plan.session):
            for other in await asyncio.to_thread(self._other_sessions.writing_in, plan.checkout):
                if not self._states.waits_for_user(other.id):
                    label = self._histories.of(plan.session.id).label
                    cause = f"{label} rewrites every file for this, and “{other.title[:100]}” is changing files."
                    raise Refusal("conflict", f"{cause} Wait for it, or stop it.")

    def _note_undone(self, plan: UndoPlan, result: Moved | None) -> None:
        """Stores which changes were undone and which were kept. Without a result, all were kept."""
        staying = {each["path"] for each in result["staying"]} | plan.files.already if result else set()
        undone = [each for each in plan.changes if result and each.basis == "snapshot" and each.path not in staying]
        self._file_history.stored.set_state(undone, "undone")
        self._file_history.stored.set_state(list(set(plan.changes) - set(undone)), "kept")

    def _note_redone(self, plan: UndoPlan) -> None:
        self._file_history.stored.set_state([each for each in plan.changes if each.number is not None], "applied")


def _checkout(session: Session) -> Path:
    return checkout_of(session.directory) or Path(session.directory)


def _check(plan: UndoPlan, state: str | None, *, may_overlap: bool) -> None:
    if state not in (None, plan.state):
        raise Refusal(
            "conflict", "The session or its files have changed since you looked. Nothing was changed; try again."
        )
    overlaps = plan.files.overlaps
    if overlaps and not may_overlap:
        named = some([f"{move.path} (changed by {move.overlap})" for move in overlaps], MAX_NAMED_OVERLAPS)
        raise Refusal(
            "conflict", f"This would overwrite other work in {named}. Nothing was changed; to insist, set overwrite."
        )


def _result(plan: UndoPlan, written: Written) -> Moved:
    staying = plan.files.staying | dict.fromkeys(map(printable, written.failed), "it could not be written")
    return Moved(
        ok=True,
        files=list(map(printable, written.changed)),
        staying=[Staying(path=path, reason=reason) for path, reason in staying.items()],
        binID=written.copies.id if written.copies else None,
    )
