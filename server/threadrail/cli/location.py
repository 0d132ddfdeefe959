"""Decides which sessions a command works on, and where Threadrail keeps its own files for them."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from threadrail.cli.histories import Places, open_histories
from threadrail.domain.errors import Refusal
from threadrail.domain.history import History
from threadrail.domain.settings import APP_NAME, DEMO_FOLDER, Folders
from threadrail.sources import claude, codex, opencode
from threadrail.sources.opencode import discovery, sandbox


@dataclass(frozen=True)
class Location:
    places: Places
    folders: Folders
    demo_home: Path | None = None
    discovered: bool = False

    @classmethod
    def choose(
        cls, database: Path | None, claude_dir: Path | None, codex_dir: Path | None, data_dir: Path | None, demo: bool
    ) -> "Location":
        """Chooses the named places, else the programs' own, else the demo."""
        given = {opencode.NAME: database, claude.NAME: claude_dir, codex.NAME: codex_dir}
        named = {source: _typed(source, place) for source, place in given.items() if place}
        if named and not demo:
            first, *others = named.values()
            return cls(named, Folders.of(first, data_dir, others))
        if not demo:
            # The data is keyed by where OpenCode's database is or would be, so it stays put when a program is added.
            database = discovery.find_database(os.environ)
            found = _discover(database)
            if found:
                others = [place for place in found.values() if place != database]
                return cls(found, Folders.of(database, data_dir, others), discovered=True)
        home = (data_dir or platformdirs.user_data_path(APP_NAME, False)).absolute() / "demo"
        database = discovery.data_folder(sandbox.environment(home)) / discovery.MAIN_DATABASE
        places = {opencode.NAME: database} | {each.NAME: home / each.USUAL_FOLDER for each in (claude, codex)}
        return cls(places, Folders.of(database, data_dir), demo_home=home)

    @property
    def database(self) -> Path | None:
        return self.places.get(opencode.NAME)

    @property
    def named(self) -> bool:
        """Whether the user has named the places with options."""
        return not self.discovered and self.demo_home is None

    def other_databases(self) -> list[Path]:
        if not self.discovered:
            return []
        return [each for each in discovery.all_databases(os.environ) if each != self.database]

    def open(self) -> list[History]:
        """Opens each source's history. It fails at once if a named one, or the only one, cannot be read."""
        if self.demo_home:
            self._write_demo(self.demo_home)
        for source, place in self.places.items():
            if self.named and source != opencode.NAME and not place.is_dir():
                raise Refusal("unavailable", f"There is no folder {place}. Check --{source}-dir.")
        may_be_absent = self.discovered and bool(shutil.which("opencode"))
        histories = open_histories(self.places, self.folders.cache, may_be_absent=may_be_absent)
        if self.named or len(histories) == 1:
            for history in histories:
                history.find("")
        return histories

    def _write_demo(self, home: Path) -> None:
        if all(place.exists() for place in self.places.values()):
            return
        from threadrail.demo.project import write_demo
        from threadrail.demo.transcripts import write_transcripts

        self.folders.create()
        if not self.places[opencode.NAME].exists():
            write_demo(self.places[opencode.NAME], home / DEMO_FOLDER, self.folders.state)
        write_transcripts(self.places[claude.NAME], self.places[codex.NAME], home / DEMO_FOLDER)


def _typed(source: str, place: Path) -> Path:
    """People also name the folder of transcripts within a program's folder."""
    place = place.expanduser().absolute()
    inner = {claude.NAME: claude.TRANSCRIPTS, codex.NAME: codex.TRANSCRIPTS}.get(source)
    return place.parent if inner and place.name == inner and not (place / inner).exists() else place


def _discover(database: Path) -> Places:
    """Finds each program that has stored sessions or is installed."""
    found = {}
    if database.exists() or shutil.which("opencode") or "OPENCODE_DB" in os.environ:
        found[opencode.NAME] = database
    for program in (claude, codex):
        folder = Path(os.environ.get(program.FOLDER_VARIABLE) or Path.home() / program.USUAL_FOLDER).absolute()
        if os.path.isdir(folder / program.TRANSCRIPTS) or shutil.which(program.NAME):  # noqa: PTH112 - never raises
            found[program.NAME] = folder
    return found
