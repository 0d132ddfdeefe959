"""Finds OpenCode's files by OpenCode's own rules, which are the same on every system."""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from threadrail.domain.errors import NoDriver
from threadrail.sources.opencode import releases, start_environment

Environment = Mapping[str, str]

MAIN_DATABASE = "opencode.db"
HOME_VARIABLE = "USERPROFILE" if os.name == "nt" else "HOME"

# By generation. A build of any other channel keeps a database of its own.
_CHANNELS_OF_MAIN_DATABASE = {1: ("latest", "beta", "prod"), 2: ("latest", "beta", "prod", "dev", "next")}


def _folder(environment: Environment, variable: str, default: str) -> Path:
    home = Path(environment.get(HOME_VARIABLE) or Path.home())
    return Path(environment.get(variable) or home / default) / "opencode"


def data_folder(environment: Environment) -> Path:
    return _folder(environment, "XDG_DATA_HOME", ".local/share")


def state_folder(environment: Environment) -> Path:
    return _folder(environment, "XDG_STATE_HOME", ".local/state")


def config_folder(environment: Environment) -> Path:
    return _folder(environment, "XDG_CONFIG_HOME", ".config")


def find_program(environment: Environment, name: str = "opencode") -> str | None:
    found = shutil.which(name, path=environment.get("PATH"))
    return found and str(Path(found).absolute())


def all_databases(environment: Environment) -> list[Path]:
    """Every file in OpenCode's folder that is named like a database of its own, the main one first."""
    folder = data_folder(environment)
    return [*folder.glob(MAIN_DATABASE), *sorted(folder.glob("opencode-*.db"))]


def find_database(environment: Environment) -> Path:
    """The database of the OpenCode on PATH, which chooses by its channel and never by age."""
    folder = data_folder(environment)
    override = environment.get("OPENCODE_DB")
    if override:
        return folder / override
    main, found = folder / MAIN_DATABASE, all_databases(environment)
    if found in ([], [main]) or environment.get("OPENCODE_DISABLE_CHANNEL_DB") in ("1", "true"):
        return main  # asking the program takes half a second
    program = find_program(environment)
    if program:
        with suppress(NoDriver):
            return folder / _database_name(releases.examine(program, start_environment.inherited(environment)))
    return found[0]


def _database_name(release: releases.Release) -> str:
    if release.channel in _CHANNELS_OF_MAIN_DATABASE.get(release.generation, ("latest",)):
        return MAIN_DATABASE
    return f"opencode-{re.sub(r'[^a-zA-Z0-9._-]', '-', release.channel)}.db"
