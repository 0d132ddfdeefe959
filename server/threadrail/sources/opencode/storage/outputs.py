"""Takes off what OpenCode wraps around a tool's output for the model, and counts what the tool has found."""

import re

from threadrail.domain.model import Amount
from threadrail_shared.leaf import ToolKind

PRUNED = "[Old tool result content cleared]"  # what 2.x copies in place of an output that 1.x no longer sent

_READ = re.compile(r"(?:<path>.*</path>\n<type>\w+</type>\n)?<(content|entries|file)>\n")
_OLD_LINE_NUMBER = re.compile(r"^0*(\d+)\| ?", re.MULTILINE)
_NUMBERED_LINE = re.compile(r"\n\d+:")
_TOTAL_LINES = re.compile(r"^\((?:Showing lines \d+-\d+ of|End of file - total) (\d{1,12})", re.MULTILINE)
_ENTRIES = re.compile(r"\ARead directory .*, entries (\d{1,9})-(\d{1,9})$|^\((\d{1,9}) entries\)$", re.MULTILINE)
_MATCHES = re.compile(r"Found (\d{1,9}) match")
_RESULT = re.compile(
    r"(?:<task [^>]*>\n|task_id: .*\n\n)?<task_result>\n?((?s:.*?))\n?</task_result>(?:\n</task>)?\s*"
    r"|<subagent [^>]*>\n((?s:.*))\n</subagent>\s*"
)


def unwrapped(kind: ToolKind, output: str) -> str:
    opening = _READ.match(output) if kind == "read" else None
    if opening:
        content, closing, rest = output[opening.end() :].rpartition(f"\n</{opening[1]}>")
        inner = content + rest if closing else rest
        return _OLD_LINE_NUMBER.sub(r"\1: ", inner) if opening[1] == "file" else inner
    result = _RESULT.fullmatch(output) if kind == "subagent" else None
    if result:
        return result[1] or result[2] or ""
    return output


def amount_of(kind: ToolKind, output: str, *, is_cut: bool) -> Amount | None:
    """Counts in an output that has been unwrapped."""
    is_nothing = output.startswith(("No files found", "No matches found"))
    if kind == "read":
        return _read(output, is_cut)
    if kind == "glob":
        listed = output.partition("\n\n(")[0].strip()
        return Amount(0 if is_nothing or not listed else listed.count("\n") + 1, "file", has_more=is_cut)
    if kind == "grep":
        found = _MATCHES.match(output)
        if found or is_nothing:
            return Amount(int(found[1]) if found else 0, "match", has_more=is_cut)
    if kind in ("edit", "write") and "\nERROR [" in output:
        return Amount(output.count("\nERROR ["), "error")
    return None


def _read(output: str, is_cut: bool) -> Amount | None:
    lines = len(_NUMBERED_LINE.findall(f"\n{output}"))
    total = _TOTAL_LINES.search(output[-300:]) if "(" in output[-300:] else None
    if lines or total:
        return Amount(lines, "line", int(total[1]) if total else None, has_more=is_cut)
    entries = _ENTRIES.search(output)
    if entries:
        return Amount(int(entries[3] or int(entries[2]) - int(entries[1]) + 1), "entry", has_more=is_cut)
    return None
