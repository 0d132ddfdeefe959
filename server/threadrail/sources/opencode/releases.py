"""Tells which OpenCode a program is, and whether Threadrail can drive it."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from threadrail.domain.errors import NoDriver

INSTALL_HINT = "Install it with “npm install -g @opencode/cli”, then start Threadrail again."
OLDEST_DRIVEN = (1, 17, 9)  # older ones cannot make a session with a chosen ID, which sending exactly once needs
ANSWER_SECONDS = 60

_NUMBERS = re.compile(r"(\d+)\.(\d+)\.(\d+)")
_PREVIEW = re.compile(r"0\.0\.0-(.+)-[\d.]+$")


class Release(NamedTuple):
    version: str
    generation: int

    @property
    def channel(self) -> str:
        """A preview names its channel in its version. A build from source is "local" in both."""
        preview = _PREVIEW.match(self.version)
        if preview:
            return preview[1]
        if _numbers(self.version):
            return "latest"
        return self.version


def examine(program: str, environment: Mapping[str, str]) -> Release:
    words = _run([program, "--version"], environment).stdout.split()
    if not words:
        raise NoDriver(f"{program} does not run. {INSTALL_HINT}")
    version = words[-1].removeprefix("v")
    numbers = _numbers(version)
    if numbers:
        return Release(version, numbers[0])
    # A preview's version does not tell its generation. In doubt it counts as 2.x, which is not started unasked.
    usage = _run([program, "serve", "--help"], environment)
    options = usage.stdout + usage.stderr
    if "--mdns" in options and "--service" not in options:
        return Release(version, 1)
    return Release(version, 2)


def require_driven(version: str) -> None:
    numbers = _numbers(version)
    if numbers and numbers < OLDEST_DRIVEN:
        oldest = ".".join(map(str, OLDEST_DRIVEN))
        raise NoDriver(
            f"OpenCode {version} is too old to send prompts through, so sessions can only be read. "
            f"Upgrade it to {oldest} or later."
        )


def _numbers(version: str) -> tuple[int, ...] | None:
    """Gives the numbers of a version, or None for a build that is no numbered release."""
    found = _NUMBERS.match(version)
    if found is None or found[0] == "0.0.0":
        return None
    return tuple(map(int, found.groups()))


def _run(command: list[str], environment: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            env=environment,
            cwd=Path(command[0]).parent,  # ours may have been deleted
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        raise NoDriver(f"{command[0]} does not run. {INSTALL_HINT}") from None
