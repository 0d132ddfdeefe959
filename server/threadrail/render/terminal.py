"""Text that was written for a terminal."""

import re

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f]")


def strip_terminal_codes(output: str) -> str:
    return _TERMINAL_CODES.sub("", output)
