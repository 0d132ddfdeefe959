"""Says what was found, what is wrong, and how to mend it."""

import os
import shutil
from collections.abc import Iterator
from typing import Literal, NamedTuple

from threadrail.errors import Refusal
from threadrail.opencode import discovery
from threadrail.pages.assets import Assets
from threadrail.render.formats import counted
from threadrail.workplace import Workplace


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    text: str


def examine(workplace: Workplace) -> Iterator[Finding]:
    yield from _database(workplace)
    if program := shutil.which("opencode"):
        yield Finding("ok", f"OpenCode is {program}.")
    else:
        yield Finding("note", "No `opencode` is on PATH. Install it with: npm install -g @opencode/cli")
    yield Finding(
        "ok", f"Threadrail keeps its data in {workplace.folders.data} and its index in {workplace.folders.cache}."
    )
    yield _frontend()


def _database(workplace: Workplace) -> Iterator[Finding]:
    if workplace.demo_home:
        yield Finding(
            "note", f"This is the demo. OpenCode's own database would be in {discovery.data_folder(os.environ)}."
        )
    try:
        store = workplace.open()
        tables = " and ".join(f"{major}.x" for major in store.generations()) or "no"
        yield Finding("ok", f"{store.path} has {tables} tables and {counted(len(store.sessions()), 'session')}.")
    except Refusal as refusal:
        yield Finding("problem", f"{refusal.message} Name OpenCode's file with --db.")
    for other in discovery.database_candidates(os.environ)[1:] if workplace.discovered else ():
        yield Finding("note", f"There is an older database too. To read it: threadrail --db {other}")


def _frontend() -> Finding:
    assets = Assets()
    try:
        boot = assets.boot(assets.build)
    except FileNotFoundError:
        return Finding("problem", "The browser runtime is missing. Install Threadrail again.")
    if boot.snapshot is None:
        return Finding("note", "The page has no current snapshot and starts slowly. In a checkout, run scripts/start.")
    return Finding("ok", "The browser runtime and its snapshot are in place.")
