"""Stored paths, which may be of another system than this one."""

import posixpath
import re
from pathlib import PureWindowsPath

_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def is_windows_path(path: str) -> bool:
    return _WINDOWS_PATH.match(path) is not None


def normal_path(path: str) -> str:
    """Gives one spelling of a Windows path, which may be stored with either kind of slash."""
    if is_windows_path(path):
        return str(PureWindowsPath(path[0].upper() + path[1:]))
    return path


def relative(path: str, folder: str) -> str:
    """Gives a path from within a folder, with forward slashes. Anything else comes back as it is."""
    if not is_windows_path(folder):
        return path.removeprefix(f"{folder}/")
    stored = PureWindowsPath(path)
    if stored.is_relative_to(folder) and stored != PureWindowsPath(folder):
        return stored.relative_to(folder).as_posix()
    return path


def name_within(path: str, folder: str) -> str:
    """Gives the one name of a file that tools call `a.txt`, `./a.txt` or by its whole path."""
    if not path or is_windows_path(folder):
        return relative(path, folder).removeprefix("./")
    return relative(posixpath.normpath(posixpath.join(folder, path)), folder)
