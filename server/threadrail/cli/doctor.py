"""Says what was found, what is wrong, and how to mend it."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any, Literal, NamedTuple

from threadrail.cli.location import Location
from threadrail.cli.running import find_running
from threadrail.domain.errors import NoDriver, Refusal
from threadrail.index.file import IndexFile
from threadrail.pages.assets import Assets
from threadrail.render.formats import counted
from threadrail.sources.opencode import discovery, releases, start_environment
from threadrail.sources.opencode.api.plugin import PLUGIN_FILE
from threadrail.sources.opencode.history import OpenCodeHistory
from threadrail.sources.transcripts.history import TranscriptHistory
from threadrail.state.database import StateDatabase

ANSWER_SECONDS = 5
NAME_THE_FILE = "Name OpenCode's file with --db."


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    text: str


def examine(location: Location) -> Iterator[Finding]:
    yield from _sources(location)
    if location.database:
        yield _program()
    yield Finding(
        "ok", f"Threadrail keeps its data in {location.folders.data} and its index in {location.folders.cache}."
    )
    yield from _own_data(location)
    yield _frontend()
    yield from _server(location)
    if location.database:
        yield from _agent_tools(location)


def _sources(location: Location) -> Iterator[Finding]:
    if location.demo_home:
        yield Finding(
            "note", f"This is the demo. OpenCode's own database would be in {discovery.data_folder(os.environ)}."
        )
    try:
        histories = location.open()
    except Refusal as refusal:
        histories = []
        yield Finding("problem", f"{refusal.message} {NAME_THE_FILE if location.database else ''}".strip())
    for history in histories:
        if isinstance(history, OpenCodeHistory):
            yield _database(history)
        elif isinstance(history, TranscriptHistory):
            yield from _transcripts(history, is_demo=location.demo_home is not None)
    for other in location.other_databases():
        yield Finding("note", f"There is another database too. To read it: threadrail --db {other}")


def _database(history: OpenCodeHistory) -> Finding:
    try:
        tables = " and ".join(f"{major}.x" for major in history.generations()) or "no"
        return Finding("ok", f"{history.path} has {tables} tables and {counted(len(history.sessions()), 'session')}.")
    except Refusal as refusal:
        return Finding("problem", f"{refusal.message} {NAME_THE_FILE}")


def _transcripts(history: TranscriptHistory[Any], is_demo: bool) -> Iterator[Finding]:
    formats = Counter(history.formats())
    yield Finding("ok", f"{history.folder} has {counted(formats.total(), 'session')} of {history.label}.")
    for name, count in formats.items():
        if name:
            yield Finding("note", f"{history.label} has {counted(count, 'session')} in an older format: {name}")
    yield from (Finding("problem", problem) for problem in history.problems())
    warning = history.warning()
    if warning and not is_demo:
        yield Finding("note", warning)


def _program() -> Finding:
    program = discovery.find_program(os.environ)
    if program is None:
        return Finding("note", "No `opencode` is on PATH. Install it with: npm install -g @opencode/cli")
    try:
        release = releases.examine(program, start_environment.inherited(os.environ))
        releases.require_driven(release.version)
    except NoDriver as problem:
        return Finding("problem", str(problem))
    return Finding("ok", f"OpenCode is {program}, version {release.version}.")


def _own_data(location: Location) -> Iterator[Finding]:
    if not location.folders.state.exists():
        return
    try:
        with closing(StateDatabase(location.folders.state)) as state:
            state.check()
    except Refusal as refusal:
        yield Finding("problem", refusal.message)
        return
    if state.damage:
        yield Finding("problem", state.damage)


def _tasks(tasks: list[dict[str, Any]]) -> Iterator[Finding]:
    for task in tasks:
        failed = f"has failed {counted(task['failures'], 'time')} ({task['error']})"
        text = f"The background task “{task['name']}” {failed}. See the server’s output."
        if task["state"] == "restarting":
            yield Finding("problem", text)
        elif task["failures"]:
            yield Finding("note", f"{text} It has been started again.")


def _server(location: Location) -> Iterator[Finding]:
    folders, status = location.folders, None
    server = find_running(folders)
    if server:
        from threadrail.cli.remote import Remote

        with suppress(Refusal), closing(Remote(server)) as remote:
            status = remote.call("GET", "/api/status", timeout=ANSWER_SECONDS)
    if status is None:
        yield Finding("note", "Threadrail is not running for this database.")
    elif status["agent"]["problem"]:
        problem = status["agent"]["problem"]
        yield Finding("note", f"Threadrail is running at {remote.origin}, but cannot send prompts. {problem}")
    else:
        yield Finding("ok", f"Threadrail is running at {remote.origin}, and is connected to OpenCode.")
    if status:
        yield from _tasks(status["tasks"])
    index = IndexFile(folders.index).progress()
    if index.ready:
        yield Finding("ok", f"The search index has {counted(index.done, 'document')}.")
    else:
        yield Finding("note", "The search index is not complete. The server builds it, and so does `threadrail index`.")


def _agent_tools(location: Location) -> Iterator[Finding]:
    yield Finding("ok", "OpenCode 2.x, and a 1.x that Threadrail starts, get the agents' tools by themselves.")
    setting = json.dumps({"plugin": [(location.folders.data / PLUGIN_FILE).as_uri()]})
    configuration = discovery.config_folder(os.environ) / "opencode.json"
    yield Finding("note", f"For a 1.x that you start, run Threadrail once, then add this to {configuration}: {setting}")


def _frontend() -> Finding:
    assets = Assets()
    try:
        boot = assets.boot(assets.build)
    except FileNotFoundError:
        return Finding("problem", "The browser runtime is missing. Install Threadrail again.")
    if boot.snapshot is None:
        return Finding("note", "The page has no current snapshot and starts slowly. In a checkout, run scripts/start.")
    return Finding("ok", "The browser runtime and its snapshot are in place.")
