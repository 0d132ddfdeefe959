"""What models write beyond CommonMark: maths, thoughts, breaks in cells, and emphasis beside CJK punctuation."""

import re
import unicodedata

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

MAX_FORMULA_LINES = 100

_CLOSERS = {"$$": "$$", "\\[": "\\]"}
# As in Pandoc, a dollar opens only before a character and closes only after one. It also closes before no name,
# so that prices and shell variables stay text.
_INLINE_MATHS = re.compile(
    r"(?<![/)])\\\((?P<round>.{1,1000}?)\\\)"
    r"|\\\[(?=[^\]]{0,200}(?:\\[a-zA-Z]|[=^]))(?P<square>.{1,1000}?)\\\]"
    r"|\$\$(?P<double>[^$`]{1,1000})\$\$"
    r"|(?<![A-Za-z0-9$])\$(?![\s({])(?P<single>[^$`\n]{1,1000})(?<![\s\\/:,(~–-])\$(?![A-Za-z0-9_{($])"
    r"|(?<![A-Za-z0-9$])\$(?P<bracketed>\([^$`\n]{1,1000})(?<=[\w)}])\$(?![A-Za-z0-9_{($])",
    re.DOTALL,
)
_WORD = re.compile(r"(?<![_{A-Za-z])(?!sin|cos|tan|log|exp|max|min|mod|lim)[A-Za-z]{3}")
_BREAK = re.compile(r"<br */?>", re.IGNORECASE)
_INTERRUPTS = ["paragraph", "reference", "blockquote", "list"]


def model_syntax(parser: MarkdownIt) -> None:
    parser.block.ruler.before("table", "maths", _maths_block, {"alt": _INTERRUPTS})
    parser.block.ruler.before("table", "thought", _thought)
    parser.inline.ruler.before("escape", "maths", _inline_maths)
    parser.inline.ruler.at("emphasis", _emphasis)
    parser.core.ruler.after("block", "surplus_cells", _keep_surplus_cells)
    parser.core.ruler.after("inline", "cell_breaks", _break_cells)


def _is_prose(tex: str) -> bool:
    """Tells a stretch of words between two dollars from a formula."""
    return " " in tex and "\\" not in tex and "=" not in tex and _WORD.search(tex) is not None


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()


def _maths_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    begins = state.bMarks[start] + state.tShift[start]
    opener = state.src[begins : begins + 2]
    if opener not in _CLOSERS or state.is_code_block(start):
        return False
    lines, closer = [], _CLOSERS[opener]
    for number in range(start, min(end, start + MAX_FORMULA_LINES)):
        lines.append(_line(state, number))
        tex, closed, rest = "\n".join(lines)[2:].partition(closer)
        if closed:
            break
    is_being_written = not closed and lines[0] == opener and start + len(lines) == end
    if not is_being_written and (not closed or rest or not tex.strip()):
        return False
    if not silent:
        token = state.push("maths_block", "math", 0)
        state.line = start + len(lines)
        token.content, token.info, token.map = tex if closed else "", "\n".join(lines), [start, state.line]
    return True


def _thought(state: StateBlock, start: int, end: int, _: bool) -> bool:
    """Reads the reasoning with which some models begin an answer. It may still be open."""
    if state.tokens or not _line(state, start).startswith("<think>"):
        return False
    last = next((number for number in range(start, end) if "</think>" in _line(state, number)), end - 1)
    source = state.getLines(start, last + 1, 0, False)
    thought, closed, rest = source.lstrip().removeprefix("<think>").partition("</think>")
    token = state.push("thought", "details", 0)
    token.content, token.meta, token.map = thought.strip(), {"is_open": not closed}, [start, last + 1]
    state.line = last + 1
    if rest.strip():  # the answer begins on the same line
        state.line = last
        state.bMarks[last], state.tShift[last], state.sCount[last] = state.eMarks[last] - len(rest.lstrip()), 0, 0
        state.md.block.tokenize(state, last, end)
    return True


def _inline_maths(state: StateInline, silent: bool) -> bool:
    found = state.src[state.pos] in "$\\" and _INLINE_MATHS.match(state.src, state.pos, state.posMax)
    if not found or _is_prose(found[found.lastgroup or 0]):
        return False
    if not silent:
        token = state.push("maths_inline", "math", 0)
        token.content, token.info = found[found.lastgroup or 0], found[0]
    state.pos = found.end()
    return True


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space between a word and emphasised punctuation. Chinese, Japanese and Korean have none."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.posMax][:1] or " "
    if state.src[start] == "*" and any(unicodedata.east_asian_width(each) in "WF" for each in before + after):
        for delimiter in state.delimiters[known:]:
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
    return True


def _keep_surplus_cells(state: StateCore) -> None:
    """Adds to a row's last cell what lies beyond the table's columns, as after a bar in code."""
    lines: list[str] = []
    cells: list[Token] = []
    for token in state.tokens:
        if token.type == "tr_open":
            cells = []
        elif token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close" and token.level == 2 and cells[0].map:
            lines = lines or state.src.split("\n")
            written = escapedSplit(lines[cells[0].map[0]].strip().removeprefix("|"))
            if "".join(written[len(cells) :]).strip():
                cells[-1].content = "|".join(written[len(cells) - 1 :]).removesuffix("|").strip()


def _break_cells(state: StateCore) -> None:
    for opening, inline in zip(state.tokens, state.tokens[1:], strict=False):
        if opening.type in ("td_open", "th_open") and _BREAK.search(inline.content):
            inline.children = [piece for child in inline.children or () for piece in _broken(child)]


def _broken(token: Token) -> list[Token]:
    if token.type != "text":
        return [token]
    pieces = []
    for text in _BREAK.split(token.content):
        pieces += [Token("hardbreak", "br", 0), Token("text", "", 0, content=text)]
    return pieces[1:]
