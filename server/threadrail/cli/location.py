"""Decides which sessions a command works on, and where Threadrail keeps its own files for them."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from threadrail.cli.histories import open_histories
from threadrail.domain.history import History
from threadrail.domain.settings import APP_NAME, DEMO_FOLDER, Folders
from threadrail.sources.opencode import discovery, sandbox


@dataclass(frozen=True)
class Location:
    database: Path
    folders: Folders
    demo_home: Path | None = None
    discovered: bool = False

    @classmethod
    def choose(cls, database: Path | None, data_dir: Path | None, demo: bool) -> "Location":
        """Chooses the named file, else OpenCode's own, else the demo."""
        if database and not demo:
            database = database.expanduser().absolute()
            return cls(database, Folders.of(database, data_dir))
        if not demo:
            found = discovery.find_database(os.environ)
            if found.exists() or shutil.which("opencode") or "OPENCODE_DB" in os.environ:
                return cls(found, Folders.of(found, data_dir), discovered=True)
        home = (data_dir or platformdirs.user_data_path(APP_NAME, False)).absolute() / "demo"
        database = discovery.data_folder(sandbox.environment(home)) / discovery.MAIN_DATABASE
        return cls(database, Folders.of(database, data_dir), demo_home=home)

    @property
    def named(self) -> bool:
        """Whether the user has named the database with --db."""
        return not self.discovered and self.demo_home is None

    def other_databases(self) -> list[Path]:
        if not self.discovered:
            return []
        return [each for each in discovery.all_databases(os.environ) if each != self.database]

    def open(self) -> list[History]:
        """Opens each source's history. It fails at once, with the cause, if one cannot be read."""
        if self.demo_home and not self.database.exists():
            from threadrail.demo.project import write_demo

            self.folders.create()
            write_demo(self.database, self.demo_home / DEMO_FOLDER, self.folders.state)
        histories = open_histories(self.database, may_be_absent=self.discovered and bool(shutil.which("opencode")))
        for history in histories:
            history.find("")
        return histories
