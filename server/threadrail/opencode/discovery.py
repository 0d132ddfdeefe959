"""Finds OpenCode's files by OpenCode's own rules, which are the same on every system."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from threadrail.model import Session

Environment = Mapping[str, str]


def _folder(environment: Environment, variable: str, default: str) -> Path:
    home = Path(environment.get("HOME") or Path.home())
    return Path(environment.get(variable) or home / default) / "opencode"


def data_folder(environment: Environment) -> Path:
    return _folder(environment, "XDG_DATA_HOME", ".local/share")


def state_folder(environment: Environment) -> Path:
    return _folder(environment, "XDG_STATE_HOME", ".local/state")


def config_folder(environment: Environment) -> Path:
    return _folder(environment, "XDG_CONFIG_HOME", ".config")


def database_candidates(environment: Environment) -> list[Path]:
    """The databases that an OpenCode could be using, the one written last first."""
    folder = data_folder(environment)
    if override := environment.get("OPENCODE_DB"):
        return [folder / override]
    found = list(folder.glob("opencode.db"))
    if environment.get("OPENCODE_DISABLE_CHANNEL_DB", "").lower() not in ("1", "true"):
        found += folder.glob("opencode-*.db")  # builds outside the release channels each keep their own
    return sorted(found, key=_last_written, reverse=True) or [folder / "opencode.db"]


def resume_command(session: Session) -> str:
    return f"cd {shlex.quote(session.directory)} && opencode --session {shlex.quote(session.stored_id)}"


def can_restore_files(session: Session) -> bool:
    """OpenCode takes its snapshots only inside a git repository."""
    folder = Path(session.directory)
    return any((each / ".git").exists() for each in (folder, *folder.parents))


def _last_written(database: Path) -> float:
    # A reader creates an empty log, so only one with content tells of a write.
    log = database.with_name(f"{database.name}-wal")
    return max(path.stat().st_mtime for path in (database, log) if path == database or _has_content(path))


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0
