"""Markdown's code fences."""

import re


def fenced(code: str, language: str = "") -> str:
    """Wraps code in a fence that is longer than any run of backticks inside it."""
    fence = "`" + max(re.findall("```+", code), key=len, default="``")
    return "\n".join([fence + language, code.strip("\n"), fence])
