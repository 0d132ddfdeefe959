"""A message as Markdown."""

import re

from threadrail.domain.model import Attachment, Message, Notice, Part, Reasoning, ReportNotice, Text, Tool
from threadrail.render.cards import tool_line
from threadrail.render.code import language_of
from threadrail.render.markdown import closed
from threadrail.render.sections import Section, has_title, sections_of
from threadrail_shared.fences import fenced

MAX_HEADING_CHARS = 200

_PLAIN_LINE = re.compile(r"[^\W\d_][^\\`*_\[\]<>#|&~$\n]*")  # no Markdown reader changes it


def as_markdown(message: Message, directory: str) -> str:
    return "\n\n".join(filter(None, (_part(part, message, directory) for part in message.parts)))


def literal(text: str) -> str:
    """One line that a Markdown reader shows as it is."""
    return re.sub(r"([\\`*_\[\]<>#|&~$])", r"\\\1", " ".join(text.split()))


def _part(part: Part, message: Message, directory: str) -> str:
    sections = sections_of(part, message, directory)
    body = "\n\n".join(_section(section) for section in sections if section.kind != "title")
    match part:
        case Text():
            return body
        case Reasoning():
            return body and _quotation("*Reasoning*", body)
        case Attachment():
            return f"*Attached: {literal(part.name)}*"
        case ReportNotice():
            return _quotation(f"**Report: {literal(part.title)}** ({literal(part.status)})", body)
        case Notice():
            return _quotation(f"*{literal(part.title)}*", body) if sections else ""
        case Tool():
            return f"{_heading(part, directory)}\n\n{body}".rstrip()


def _heading(tool: Tool, directory: str) -> str:
    line = tool_line(tool, directory)
    target = line.target if has_title(tool) or len(line.target) <= MAX_HEADING_CHARS else ""  # the body has it
    result = f" ({literal(line.result)})" if line.result else ""
    return f"**{literal(line.verb)}** {literal(target)}".rstrip() + result


def _section(section: Section) -> str:
    kind, text, label = section
    caption = f"{literal(label)}:\n\n" if label else ""
    match kind:
        case "prose":
            return caption + closed(text)  # or a cut-off block would swallow all that follows
        case "typed" if _PLAIN_LINE.fullmatch(text):
            return text
        case "command":
            return fenced(text, "sh")
        case "source":
            return fenced(text, re.sub(r"\W", "", language_of(label)))
        case "diff":
            return caption + fenced(text, "diff")
        case "todo":
            return f"- [{'x' if label == 'completed' else ' '}] {literal(text)}"
        case "note":
            return literal(text)
        case "value" if " ".join(text.split()) == text:
            return f"{literal(label)}: {literal(text)}"
    return caption + fenced(section.readable)


def _quotation(title: str, text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in f"{title}\n\n{text}".strip().split("\n"))
