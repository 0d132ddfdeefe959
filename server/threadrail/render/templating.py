"""The template environment, with escaping on."""

import zlib
from functools import cache
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse

from threadrail.domain.model import Part
from threadrail.render import cards, code, formats, sections, terminal
from threadrail.render.diff import diff_blocks
from threadrail.render.direction import direction
from threadrail.render.markdown import render_markdown
from threadrail.render.typed import typed
from threadrail_shared.places import segment
from threadrail_shared.words import some

SOURCE_LABELS = {"opencode": "OpenCode", "claude": "Claude Code", "codex": "Codex"}
INLINE_TEXT_CHARS = 64_000  # a window sends no more of one text until it is opened

_FILTERS = (
    formats.age,
    formats.basename,
    formats.compact,
    formats.counted,
    formats.duration,
    formats.from_home,
    formats.moment,
    formats.money,
    formats.price,
    formats.relative,
    segment,
    formats.short_path,
    some,
    cards.pretty_json,
    cards.tool_line,
    code.highlight,
    code.language_of,
    terminal.show_control_characters,
    sections.has_title,
    sections.sections_of,
    sections.report_sections,
    direction,
    typed,
    diff_blocks,
)


def _checksum(part: Part) -> str:
    """Lets the browser keep the elements of parts that have not changed."""
    return format(zlib.crc32(msgspec.json.encode(part)), "x")


@cache
def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader("threadrail.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    jinja.filters |= {function.__name__: function for function in _FILTERS}
    jinja.filters |= {"markdown": render_markdown, "checksum": _checksum, "kind": lambda part: type(part).__name__}
    jinja.filters["terminal"] = terminal.as_html
    jinja.globals |= {
        "INLINE_TEXT_CHARS": INLINE_TEXT_CHARS,
        "LINE_NUMBER": sections.LINE_NUMBER,
        "SOURCE_LABELS": SOURCE_LABELS,
    }
    return jinja


def render(template: str, /, **context: Any) -> str:
    return environment().get_template(template).render(context)


@cache
def macros(template: str, **variables: object) -> Any:
    """A template's macros, as functions."""
    return environment().get_template(template).make_module(variables)


def warm_up() -> None:
    """Does now what would otherwise delay the first page."""
    for name in environment().list_templates():
        environment().get_template(name)
    render_markdown("```python\nx = 1\n```")


def fragment(template: str, macro: str, *arguments: object) -> HTMLResponse:
    return HTMLResponse(getattr(macros(template), macro)(*arguments))


def page_response(template: str, /, *, status: int = 200, **context: Any) -> HTMLResponse:
    return HTMLResponse(render(template, **context), status)
