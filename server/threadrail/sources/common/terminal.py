"""Commands for the user to paste into a terminal."""

import shlex

from threadrail.domain.paths import is_windows_path


def command_in_folder(directory: str, command: str, argument: str) -> str:
    """Writes it for a POSIX shell, or for PowerShell where the folder is on Windows."""
    if is_windows_path(directory):
        folder, argument = (text.replace("'", "''") for text in (directory, argument))
        return f"Set-Location -LiteralPath '{folder}'; {command} '{argument}'"
    return f"cd {shlex.quote(directory)} && {command} {shlex.quote(argument)}"
