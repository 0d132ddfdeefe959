"""Typesets TeX as MathML, which browsers draw themselves."""

import re
from html import escape, unescape
from xml.etree.ElementTree import Element

MAX_TEX_CHARS = 4000

# TeX can also ask for links, styles and IDs.
_ATTRIBUTES = frozenset(
    """
    accent columnalign depth display displaystyle fence form height largeop linethickness lspace mathvariant maxsize
    minsize movablelimits notation rspace scriptlevel separator stretchy width
    """.split()  # noqa: SIM905
)
_ARGUMENTS = {"mfrac": 2, "mroot": 2, "msub": 2, "msup": 2, "mover": 2, "munder": 2, "msubsup": 3, "munderover": 3}
_ALIGNED = re.compile(r"\\(begin|end)\{(?:aligned|align|split|eqnarray\*?)\}")
_WRAPPER = re.compile(r"\\(?:begin|end)\{(?:equation|gather|gathered|displaymath)\*?\}")
_UNKNOWN_COMMAND = re.compile(r"\\[A-Za-z]")


class _NotUnderstood(Exception):
    pass


def mathml(tex: str, *, block: bool) -> str | None:
    """Gives None for a formula that cannot be drawn as it was meant."""
    from latex2mathml.converter import convert_to_element  # most sessions have no maths

    if not 0 < len(tex) <= MAX_TEX_CHARS:
        return None
    try:
        root = convert_to_element(_with_rows(tex), display="block" if block else "inline")
        return _html(root, f' alttext="{escape(tex)}"')
    except Exception:  # the converter's errors have no common base
        return None


def _with_rows(tex: str) -> str:
    """Puts several lines into a table, since browsers break a formula in no other way."""
    tex = _ALIGNED.sub(r"\\\1{align*}", _WRAPPER.sub("", tex)).strip()
    if "\\\\" not in tex or "\\begin" in tex:
        return tex
    table = "align*" if "&" in tex else "matrix"
    return f"\\begin{{{table}}}{tex}\\end{{{table}}}"


def _html(element: Element, attributes: str = "") -> str:
    text = unescape(element.text or "")
    is_stray_break = element.get("linebreak") or (element.tag == "mi" and text == "&")
    if is_stray_break or _UNKNOWN_COMMAND.search(text) or len(element) != _ARGUMENTS.get(element.tag, len(element)):
        raise _NotUnderstood
    for name, value in element.items():
        if name in _ATTRIBUTES:
            attributes += f' {name}="{escape(value)}"'
    return f"<{element.tag}{attributes}>{escape(text)}{''.join(map(_html, element))}</{element.tag}>"
