"""Starts the server for a terminal: once per database, with its address printed and its questions asked."""

import asyncio
import os
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress

import click
from filelock import FileLock, Timeout

from threadrail import serving
from threadrail.app import create_app
from threadrail.settings import Settings, write_private
from threadrail.workplace import Workplace

MIGRATION_QUESTION = "OpenCode 2.x will add its tables to this 1.x database and copy its sessions. Start it?"


def launch(
    workplace: Workplace,
    *,
    host: str,
    port: int | None,
    public_url: str | None,
    opencode_url: str | None,
    no_browser: bool,
    read_only: bool,
) -> None:
    def announce(lead: str, url: str) -> None:
        click.echo(f"{lead} {url}")
        if not no_browser:
            serving.open_browser(url)

    folders, store = workplace.folders, workplace.open()
    folders.create()
    lock = FileLock(folders.lock, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        announce("Threadrail is already running at", folders.address.read_text())
        return
    token = os.environ.get("THREADRAIL_TOKEN") or folders.token()
    listener = serving.listen(host, port)
    settings = Settings(
        database=workplace.database,
        folders=folders,
        token=token,
        host=host,
        origin=serving.local_origin(listener),
        public_url=public_url,
        opencode_url=opencode_url,
        read_only=read_only,
        demo_home=workplace.demo_home,
        discovered=workplace.discovered,
    )
    url = serving.sign_in_url(settings.origin, token)
    write_private(folders.address, url)
    app = create_app(settings, store, _Question(MIGRATION_QUESTION).answer)

    def started() -> None:
        announce("Threadrail (demo) is at" if workplace.demo_home else "Threadrail is at", url)
        if public_url:
            _show_code(serving.sign_in_url(public_url, token))

    def may_stop() -> bool:
        if runs := app.state.runs_at_stake():
            click.echo(f"\n{runs} run(s) would end with Threadrail’s OpenCode. Press Ctrl+C again to stop anyway.")
        return not runs

    with lock, suppress(KeyboardInterrupt):
        serving.serve(app, listener, started, may_stop)


def _show_code(url: str) -> None:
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
