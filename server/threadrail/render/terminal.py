"""Text that was written for a terminal."""

import re

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f]")
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069]")


def strip_terminal_codes(output: str) -> str:
    return _TERMINAL_CODES.sub("", output)


def show_control_characters(text: str) -> str:
    """Escapes invisible characters, so that nothing can hide or reorder text that the user is to approve."""
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
