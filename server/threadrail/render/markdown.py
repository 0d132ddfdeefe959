"""Markdown as models write it. Raw HTML stays text, and nothing is ever fetched."""

import re
import threading
import time
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote

from cachetools import LRUCache, cached
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.tasklists import tasklists_plugin

from threadrail.render import code, diagrams
from threadrail.render.budget import Budget, OverBudget
from threadrail.render.direction import direction, has_right_to_left
from threadrail.render.markdown_syntax import model_syntax
from threadrail.render.maths import mathml

MAX_MARKDOWN_CHARS = 200_000
MAX_LINKIFIED_CHARS = 20_000  # the search for bare links is quadratic at worst, and cannot be stopped
MAX_TABLE_CELLS = 20_000
MAX_NESTING = 38
MAX_DIAGRAM_SECONDS = 3  # for one text; diagrams after that stay as their source
CACHE_CHARS = 1_200_000

_LIVE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_PROSE_BLOCKS = ("paragraph", "heading", "bullet_list", "ordered_list", "blockquote", "table", "footnote_reference")
_LANGUAGE_ALONE = re.compile(r"\s*[\w+#-]*\s*")
_CODE_BLOCK = Markup(
    '<div class="code" dir="ltr"><button class="copy" type="button" data-action="copy-code" aria-label="Copy">'
    '</button><pre tabindex="0"><code>{}</code></pre></div>'
)
_DIAGRAM = Markup(
    '<figure class="diagram"><img src="{0.url}" width="{0.width}" height="{0.height}" alt="Diagram">'
    '<details><summary aria-label="Source"></summary>{1}</details></figure>'
)
_THOUGHT = Markup('<details class="thought"{}><summary aria-label="Reasoning"></summary>{}</details>')

Environment = dict[str, Any]


def render_afresh(text: str, *, highlight: bool = True) -> Markup:
    """Renders Markdown without the cache. Text past a bound of size or time is shown plain.

    Without `highlight`, code has no colours and diagrams are not drawn.
    """
    if len(text) <= MAX_MARKDOWN_CHARS and text.count("|") <= MAX_TABLE_CELLS:
        try:
            # Looking for bare links doubles the time of parsing, and none can lack these characters.
            linkify = "://" in text and len(text) <= MAX_LINKIFIED_CHARS
            parser = _parser(linkify, threading.get_ident())
            draw_until = time.monotonic() + MAX_DIAGRAM_SECONDS
            environment = {"budget": Budget(len(text)), "highlight": highlight, "draw_until": draw_until}
            return Markup(parser.render(text, environment))
        except (OverBudget, RecursionError):
            pass
    return Markup('<p class="plain" dir="auto">{}</p>').format(text)


render_markdown = cached(LRUCache(CACHE_CHARS, lambda html: len(html) + 200), lock=threading.Lock())(render_afresh)


def parse_blocks(text: str) -> list[Token]:
    """The block structure alone, for callers that need to know where fences are."""
    return _block_parser().parse(text)


def open_fence(text: str) -> Token | None:
    """Finds the code block, if any, inside which a text ends."""
    fences = [token for token in parse_blocks(f"{text}\n") if token.type == "fence"]
    if not fences or fences[-1].map is None:
        return None
    first_line, end_line = fences[-1].map
    reaches_end = end_line > text.count("\n")
    has_closing_line = end_line - first_line == fences[-1].content.count("\n") + 2
    return fences[-1] if reaches_end and not has_closing_line else None


def closed(text: str) -> str:
    """Closes the code block in which a text was cut off, also inside a list or a quotation."""
    if "```" not in text and "~~~" not in text:
        return text
    fence = open_fence(text)
    if fence is None or fence.map is None:
        return text
    opening = re.split(r"\r\n?|\n", text)[fence.map[0]]
    indent = re.sub(r"[^>\t]", " ", opening.partition(fence.markup)[0])
    return f"{text}\n{indent}{fence.markup}"


@cache
def _block_parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("table").use(model_syntax).disable("inline")


@lru_cache(maxsize=64)
def _parser(linkify: bool, _thread: int) -> MarkdownIt:
    """Makes a parser for each thread, since the link finder keeps state."""
    options = {"html": False, "linkify": linkify, "maxNesting": MAX_NESTING + 3, "inline_definitions": True}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    parser.use(model_syntax).use(tasklists_plugin).use(footnote_plugin, inline=False, move_to_end=False)
    parser.validateLink = lambda url: True  # type: ignore[method-assign]  # `_anchor` decides what a link may do
    parser.core.ruler.push("directions", _set_directions)
    if linkify and parser.linkify:
        parser.enable("linkify")
        parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # or main.py would be a Paraguayan site
    parser.block.ruler.before("maths", "budget", _check_budget)
    parser.inline.ruler.after("text", "budget", _check_budget)
    rules: dict[str, Any] = {
        "fence": _code,
        "code_block": _code,
        "link_open": _link,
        "image": _image,
        "html_inline": _checkbox,
        "maths_inline": _maths,
        "maths_block": _maths,
        "thought": _thought,
        "definition": _definition,
        "footnote_ref": _footnote_mark,
        "footnote_reference_open": _footnote,
        "footnote_reference_close": lambda *_: "</div>\n",
        "table_open": _table,
        "table_close": lambda *_: "</table></div>\n",
        "th_open": _cell,
        "td_open": _cell,
    }
    for name, rule in rules.items():
        parser.add_render_rule(name, rule)
    return parser


def _check_budget(state: Any, *_: object) -> bool:
    state.env["budget"].check()
    if state.level > MAX_NESTING:  # the parser would drop what lies deeper
        raise OverBudget
    return False


def _set_directions(state: StateCore) -> None:
    """Gives each block the direction of all the prose in it."""
    is_mixed = has_right_to_left(state.src)
    blocks: list[tuple[Token, int]] = []  # those that are open, and where their texts begin
    texts: list[str] = []
    for token in state.tokens:
        if token.type == "inline":
            texts.append(token.content)
        elif token.nesting == 1:
            blocks.append((token, len(texts)))
        elif token.nesting == -1:
            opening, start = blocks.pop()
            if opening.type.removesuffix("_open") in _PROSE_BLOCKS:
                opening.attrs["dir"] = direction(" ".join(texts[start:])) if is_mixed else "auto"


def _table(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    return f'<div class="table" dir="{tokens[index].attrs["dir"]}" tabindex="0"><table>'


def _cell(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    token = tokens[index]
    alignment = str(token.attrs.get("style", "")).removeprefix("text-align:")  # the page allows no inline style
    return f'<{token.tag} class="align-{alignment}">' if alignment else f"<{token.tag}>"


def _checkbox(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    """Renders a task's box, which is the only inline HTML that there is."""
    state = 'aria-label="Done" checked' if "checked" in tokens[index].content else 'aria-label="To do"'
    return f'<input type="checkbox" {state} disabled>'


def _code(_: RendererHTML, tokens: Sequence[Token], index: int, __: Any, env: Environment) -> str:
    token = tokens[index]
    language = next(iter(token.info.split()), "") if env["highlight"] else ""
    block = _CODE_BLOCK.format(code.highlight(token.content.removesuffix("\n"), language, env["budget"]))
    if language.lower() == "mermaid" and time.monotonic() < env["draw_until"]:
        picture = diagrams.picture(token.content)
        if picture:
            block = _DIAGRAM.format(picture, block)
    if not _LANGUAGE_ALONE.fullmatch(token.info):  # it may name a file
        block = Markup('<p class="caption" dir="ltr">{}</p>').format(token.info) + block
    return f"{block}\n"


def _maths(_: RendererHTML, tokens: Sequence[Token], index: int, __: Any, env: Environment) -> str:
    token = tokens[index]
    env["budget"].check_now()
    drawn = mathml(token.content, block=token.block)
    if token.block:
        source = str(_CODE_BLOCK.format(token.info))
        return f'<div class="maths" dir="ltr" tabindex="0">{drawn}</div>\n' if drawn else source
    return drawn or str(Markup.escape(token.info))


def _thought(_: RendererHTML, tokens: Sequence[Token], index: int, __: Any, env: Environment) -> str:
    token = tokens[index]
    inner = render_afresh(re.sub("^<", "&lt;", token.content), highlight=env["highlight"])
    return str(_THOUGHT.format(" open" if token.meta["is_open"] else "", inner))


def _definition(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    """Shows a link's definition, which is often a list of sources, or no definition at all: `[TODO]: soon`."""
    meta = tokens[index].meta
    label, url, title = (Markup.escape(unquote(meta[name])) for name in ("label", "url", "title"))
    return f'<p class="footnote" dir="auto">[{label}]: {_anchor(meta["url"])}{url}</a> {title}</p>\n'


def _footnote_mark(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    return str(Markup("<sup>{}</sup>").format(tokens[index].meta["label"]))


def _footnote(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    token = tokens[index]
    return str(Markup('<div class="footnote" dir="{}"><sup>{}</sup>').format(token.attrs["dir"], token.meta["label"]))


def _link(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    return _anchor(str(tokens[index].attrs["href"]))


def _image(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    token = tokens[index]
    return f"{_anchor(str(token.attrs['src']))}{Markup.escape(token.content or 'image')}</a>"


def _anchor(url: str) -> str:
    """Opens a link. A relative link would point into Threadrail itself, so it only shows its target."""
    if _LIVE_LINK.match(url):
        return str(Markup('<a href="{}" target="_blank" rel="noopener noreferrer">').format(url))
    return str(Markup('<a title="{}">').format(unquote(url)))
