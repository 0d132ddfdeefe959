"""A message as Markdown."""

import re

from threadrail.domain.model import Attachment, Message, Notice, Part, Reasoning, ReportNotice, Text, Tool
from threadrail.render.cards import pretty_json, tool_line
from threadrail.render.markdown import closed
from threadrail.render.terminal import strip_terminal_codes
from threadrail_shared.fences import fenced


def as_markdown(message: Message, directory: str) -> str:
    return "\n\n".join(filter(None, (_part(part, directory) for part in message.parts)))


def literal(text: str) -> str:
    """One line that a Markdown reader shows as it is."""
    return re.sub(r"([\\`*_\[\]<>#|&~])", r"\\\1", " ".join(text.split()))


def _part(part: Part, directory: str) -> str:
    match part:
        case Text():
            return closed(part.text)  # or a cut-off block would swallow all that follows
        case Reasoning():
            return _quotation("*Reasoning*", part.text) if part.text else ""
        case Attachment():
            return f"*Attached: {literal(part.name)}*"
        case ReportNotice():
            return _quotation(f"**Report: {literal(part.title)}**", part.whole.summary if part.whole else part.text)
        case Notice():
            return "" if part.kind == "done" else _quotation(f"*{literal(part.title)}*", part.text)
        case Tool():
            return _tool(part, directory)


def _tool(tool: Tool, directory: str) -> str:
    line = tool_line(tool, directory)
    blocks = [f"**{literal(line.verb)}** {literal(line.target)}".rstrip()]
    if tool.changes:
        blocks += [fenced(change.patch, "diff") for change in tool.changes]
    elif tool.kind == "shell":
        blocks.append(fenced(tool.target, "sh"))
    elif tool.input and list(tool.input.values()) != [tool.target]:
        blocks.append(fenced(pretty_json(tool.input), "json"))
    blocks += [fenced(strip_terminal_codes(text)) for text in dict.fromkeys((tool.output, tool.error)) if text]
    return "\n\n".join(blocks)


def _quotation(title: str, text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in f"{title}\n\n{text}".strip().splitlines())
