"""Starts the server for a terminal: once per database, with its address printed and its questions asked."""

import asyncio
import json
import os
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass

import click
from filelock import BaseFileLock, FileLock, Timeout

from threadrail.cli import serving
from threadrail.cli.location import Location
from threadrail.cli.running import RunningServer, find_running, recorded
from threadrail.domain.credentials import Credentials
from threadrail.domain.errors import Refusal
from threadrail.domain.history import History
from threadrail.domain.settings import Folders, Settings

MIGRATION_QUESTION = "OpenCode 2.x will add its tables to this 1.x database and copy its sessions. Start it?"
OTHER_LAUNCH_SECONDS = 15  # how long another launch may take to start, or to stop
LOCK_POLL_SECONDS = 0.1
BROWSER_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Options:
    host: str
    port: int | None
    public_url: str | None
    opencode_url: str | None
    no_browser: bool
    read_only: bool


def launch(location: Location, options: Options) -> None:
    # No program that we start, such as a browser or a git hook, is to inherit the token.
    given_token = os.environ.pop("THREADRAIL_TOKEN", "").strip()
    folders, sources = location.folders, location.open()
    folders.create()
    lock = FileLock(folders.lock)
    running = _lock_or_find_running(lock, folders)
    if running:
        _refer_to(running, location, options)
        return
    try:
        _serve(location, sources, options, given_token or folders.token())
    finally:
        for source in sources:
            source.close()
        lock.release()


def _lock_or_find_running(lock: BaseFileLock, folders: Folders) -> RunningServer | None:
    """Takes the lock and gives None, or gives the server that holds it, once that has answered."""
    deadline = time.monotonic() + OTHER_LAUNCH_SECONDS
    while time.monotonic() < deadline:
        with suppress(Timeout):
            lock.acquire(timeout=LOCK_POLL_SECONDS)
            return None
        running = find_running(folders)
        if running and _answers(running):
            return running
    raise Refusal("conflict", f"Another Threadrail is using {folders.data}, but does not answer. Stop it first.")


def _answers(server: RunningServer) -> bool:
    from threadrail.cli.remote import Remote

    with suppress(Refusal), closing(Remote(server)) as remote:
        remote.verify()
        return True
    return False


def _refer_to(running: RunningServer, location: Location, options: Options) -> None:
    """Gives the running server's link, unless that server would do something else than was asked for."""
    running.require_places(location.places)
    already = f"Threadrail is already running at {running.origin}"
    if options.read_only and not running.read_only:
        raise Refusal("conflict", f"{already}, without --read-only. Stop it first.")
    if options.opencode_url and options.opencode_url != running.opencode_url:
        raise Refusal("conflict", f"{already}, without this --opencode-url. Stop it first.")
    _announce("Threadrail is already running at", running)
    if running.read_only and not options.read_only:
        click.echo("It was started with --read-only.", err=True)
    for name, asked, actual in (
        ("--host", options.host, running.host),
        ("--port", options.port, running.port),
        ("--public-url", options.public_url, running.public_url),
    ):
        if asked and asked != actual:
            click.echo(f"Its {name} is {actual or 'not set'}. To change that, stop it first.", err=True)
    if not options.no_browser:
        _open_browser(running).join(BROWSER_SECONDS)


def _serve(location: Location, sources: Sequence[History], options: Options, token: str) -> None:
    from threadrail.app import create_app
    from threadrail.cli.connectors import make_connectors

    listener = serving.listen(options.host, options.port)
    credentials = Credentials(token, serving.local_origin(listener))
    settings = Settings(
        database=location.database,
        folders=location.folders,
        credentials=credentials,
        host=options.host,
        public_url=options.public_url,
        opencode_url=options.opencode_url,
        read_only=options.read_only,
        demo_home=location.demo_home,
        discovered=location.discovered,
        warnings=[] if location.demo_home else _new_warnings(sources, location.folders),
    )
    server = RunningServer(
        origin=credentials.origin,
        token=token,
        launch_id=credentials.launch_id,
        places={source: str(place.resolve()) for source, place in location.places.items()},
        read_only=options.read_only,
        host=options.host,
        port=listener.getsockname()[1],
        public_url=options.public_url,
        opencode_url=options.opencode_url,
    )
    connectors = make_connectors(settings, _Question(MIGRATION_QUESTION).answer)
    places = json.dumps(location.places, default=str), location.folders.data, location.folders.cache
    indexer_command = [sys.executable, "-P", "-m", "threadrail.cli.index_process", *map(str, places)]
    app = create_app(settings, sources, connectors, indexer_command)
    for source in sources:
        source.follow(at_once=True)

    def started() -> None:
        _announce("Threadrail (demo) is at" if location.demo_home else "Threadrail is at", server)
        _mention_other_data(location)
        for warning in settings.warnings:
            click.echo(warning, err=True)
        if not options.no_browser:
            _open_browser(server)

    def may_stop() -> bool:
        runs = app.state.runs_at_stake()
        if runs:
            click.echo(f"\n{runs} run(s) would end with Threadrail’s OpenCode. Press Ctrl+C again to stop anyway.")
        return not runs

    with recorded(location.folders, server), suppress(KeyboardInterrupt):
        serving.serve(app, listener, started, may_stop)


def _new_warnings(sources: Sequence[History], folders: Folders) -> list[str]:
    """Gives each source's warning at one launch only."""
    warnings = []
    for source in sources:
        warning, record = source.warning(), folders.data / f"warned-{source.name}"
        if warning and not record.exists():
            warnings.append(warning)
            with suppress(OSError):
                record.touch()
    return warnings


def _mention_other_data(location: Location) -> None:
    """Reports and worktrees are kept for each database, so those of another must not seem to be lost."""
    for other in location.other_databases():
        if Folders.of(other, None).state.exists():
            click.echo(f"Threadrail also has data for {other}. To open it, set OPENCODE_DB={other.name}.", err=True)


def _announce(lead: str, server: RunningServer) -> None:
    if _output_is_journal():
        click.echo(f"{lead} {server.origin}/")
        click.echo("For the link that signs a browser in, run threadrail again in a terminal.")
    else:
        click.echo(f"{lead} {serving.sign_in_url(server.origin, server.token)}")
        if server.public_url:
            _show_qr_code(serving.sign_in_url(server.public_url, server.token))


def _open_browser(server: RunningServer) -> threading.Thread:
    return serving.open_browser(f"{server.origin}/?code={server.credentials.new_code()}")


def _output_is_journal() -> bool:
    """Tells whether our output goes to systemd's journal. Its variable alone may have been inherited."""
    with suppress(OSError, ValueError):
        output = os.fstat(sys.stdout.fileno())
        return os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}"
    return False


def _show_qr_code(url: str) -> None:
    import segno

    click.echo(f"From another device: {url}")
    segno.make_qr(url, error="l").terminal(compact=True, border=2)


class _Question:
    """Asked at most once, and only where someone can answer. Nothing else waits for the answer."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._answer: Future[bool] | None = None

    async def answer(self) -> bool:
        if not sys.stdin.isatty():
            return False
        if self._answer is None:
            self._answer = Future()
            threading.Thread(target=self._ask, args=[self._answer], daemon=True).start()
        return await asyncio.shield(asyncio.wrap_future(self._answer))

    def _ask(self, answer: Future[bool]) -> None:
        try:
            answer.set_result(click.confirm(self._text))
        except click.Abort:
            answer.set_result(False)
