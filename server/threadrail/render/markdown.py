"""Markdown as models write it. Raw HTML stays text, and nothing is ever fetched."""

import re
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from cachetools import LRUCache, cached
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.tasklists import tasklists_plugin

from threadrail.render import code
from threadrail.render.budget import Budget, OverBudget

MAX_MARKDOWN_CHARS = 200_000
MAX_LINKIFIED_CHARS = 20_000  # the search for bare links is quadratic at worst, and cannot be stopped
MAX_TABLE_CELLS = 20_000
MAX_NESTING = 38
CACHE_CHARS = 1_200_000

_LIVE_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_PROSE_BLOCKS = ("paragraph", "heading", "bullet_list", "ordered_list", "blockquote", "table", "th", "td")
_CODE_BLOCK = Markup(
    '<div class="code" dir="ltr"><button class="copy" type="button" data-action="copy-code">Copy</button>'
    '<pre tabindex="0"><code>{}</code></pre></div>'
)

Environment = dict[str, Any]


def render_afresh(text: str, *, highlight: bool = True, keep_breaks: bool = False) -> Markup:
    """Renders Markdown without the cache. Text past a bound of size or time is shown plain."""
    if len(text) <= MAX_MARKDOWN_CHARS and text.count("|") <= MAX_TABLE_CELLS:
        try:
            # Looking for bare links doubles the time of parsing, and none can lack these characters.
            linkify = "://" in text and len(text) <= MAX_LINKIFIED_CHARS
            parser = _parser(linkify, keep_breaks, threading.get_ident())
            return Markup(parser.render(text, {"budget": Budget(len(text)), "highlight": highlight}))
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
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")


@lru_cache(maxsize=64)
def _parser(linkify: bool, breaks: bool, _thread: int) -> MarkdownIt:
    """Makes a parser for each thread, since the link finder keeps state."""
    parser = MarkdownIt(
        "commonmark", {"html": False, "linkify": linkify, "breaks": breaks, "maxNesting": MAX_NESTING + 3}
    )
    parser.enable(["table", "strikethrough"]).use(tasklists_plugin)
    if linkify and parser.linkify:
        parser.enable("linkify")
        parser.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # or main.py would be a Paraguayan site
    parser.block.ruler.before("table", "budget", _check_budget)
    parser.inline.ruler.after("text", "budget", _check_budget)
    rules: dict[str, Any] = {
        "fence": _code,
        "code_block": _code,
        "link_open": _link,
        "image": _image,
        "html_inline": _checkbox,
    }
    rules |= {f"{block}_open": _directed for block in _PROSE_BLOCKS} | {"table_close": _table_close}
    for name, rule in rules.items():
        parser.add_render_rule(name, rule)
    return parser


def _check_budget(state: Any, *_: object) -> bool:
    state.env["budget"].check()
    if state.level > MAX_NESTING:  # the parser would drop what lies deeper
        raise OverBudget
    return False


def _directed(renderer: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: Environment) -> str:
    token = tokens[index]
    token.attrs["dir"] = "auto"
    if token.type in ("th_open", "td_open"):
        # A cell takes its table's direction, which a cell with one of its own would give no text to decide by.
        del token.attrs["dir"]
    alignment = token.attrs.pop("style", None)
    if alignment:  # the page allows no inline style
        token.attrs["class"] = str(alignment).replace("text-align:", "align-")
    wrapper = '<div class="table" tabindex="0">' if token.type == "table_open" else ""
    return wrapper + renderer.renderToken(tokens, index, options, env)


def _checkbox(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    """Renders a task's box, which is the only inline HTML that there is."""
    state = 'aria-label="Done" checked' if "checked" in tokens[index].content else 'aria-label="To do"'
    return f'<input type="checkbox" {state} disabled>'


def _table_close(*_: object) -> str:
    return "</table></div>"


def _code(_: RendererHTML, tokens: Sequence[Token], index: int, __: Any, env: Environment) -> str:
    token = tokens[index]
    language = next(iter(token.info.split()), "") if env["highlight"] else ""
    return str(_CODE_BLOCK.format(code.highlight(token.content.removesuffix("\n"), language, env["budget"])))


def _link(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    return _anchor(str(tokens[index].attrs["href"]))


def _image(_: RendererHTML, tokens: Sequence[Token], index: int, *__: object) -> str:
    token = tokens[index]
    return f"{_anchor(str(token.attrs['src']))}{Markup.escape(token.content or 'image')}</a>"


def _anchor(url: str) -> str:
    """Opens a link. A relative link would point into Threadrail itself, so it only shows its target."""
    if _LIVE_LINK.match(url):
        return str(Markup('<a href="{}" target="_blank" rel="noopener noreferrer">').format(url))
    return str(Markup('<a title="{}">').format(url[:200]))
