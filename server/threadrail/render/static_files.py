"""Where the static files are, in a wheel and in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
STATIC = _PACKAGE / "static" if (_PACKAGE / "static").is_dir() else _PACKAGE.parents[1] / "static"


def stylesheet() -> str:
    """Joins the style sheets, for the page and for an exported file."""
    return "\n".join(sheet.read_text("utf-8") for sheet in sorted((STATIC / "css").glob("*.css")))
