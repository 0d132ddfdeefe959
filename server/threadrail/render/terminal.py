"""Shows text that was written for a terminal as a terminal would leave it."""

import re
from io import BytesIO, StringIO
from unicodedata import east_asian_width

from markupsafe import Markup

from threadrail.render.styled import Run, html_of

MAX_MOVE = 500  # columns or rows, so that a few bytes cannot ask for a huge screen

_SECOND_HALF = "\x01"  # of a character that takes two cells
_COLOURS = re.compile(r"\x1b\[[0-9;:]*m")
_CONTROL = re.compile(
    r"\x1b\[(?P<arguments>[0-?]*)[ -/]*(?P<command>[@-~])"
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[()][0-9A-Z]|\x1b[78=>]|[\x00-\x08\x0a-\x1f]"
)
_SAME_STYLE = re.compile(rb"(.)\1*+", re.DOTALL)
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069]")

# A style is one byte: the colour's number plus one in the low bits, and a bit for each emphasis.
# The pen has a background too, in its next byte, which is written as the inverse of that colour.
_COLOUR_BITS, _BOLD, _DIM, _UNDERLINED, _INVERSE = 15, 16, 32, 64, 128
_EMPHASES = {1: _BOLD, 2: _DIM, 4: _UNDERLINED, 7: _INVERSE}
_RESETS = {0: -1, 22: _BOLD | _DIM, 24: _UNDERLINED, 27: _INVERSE, 39: _COLOUR_BITS, 49: _COLOUR_BITS << 8}


def as_plain(output: str) -> str:
    if "\x1b" in output:
        output = _COLOURS.sub("", output)
    output = output.replace("\r\n", "\n")
    if "\r" in output or "\x1b" in output or "\b" in output:
        return _Screen(output).text()
    return output


def as_html(output: str) -> Markup:
    if not _INVISIBLE.search(output):
        return Markup.escape(output)
    return Markup(html_of(_Screen(output).runs()))


def show_control_characters(text: str) -> str:
    """Escapes invisible characters, so that nothing can hide or reorder text that the user is to approve."""
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _Line:
    def __init__(self) -> None:
        self.characters, self.styles = StringIO(), BytesIO()

    def write(self, column: int, text: str, style: int) -> None:
        self.characters.seek(column)
        self.characters.write(text)
        self.styles.seek(column)
        self.styles.write(bytes([style]) * len(text))

    def erase_from(self, column: int) -> None:
        self.characters.truncate(column)
        self.styles.truncate(column)

    def text(self) -> str:
        return self.characters.getvalue().replace("\0", " ")  # where the cursor has skipped


class _Screen:
    """A terminal without edges. Clearing it erases nothing, as the text would stay in its scrollback."""

    def __init__(self, output: str) -> None:
        self._lines = [_Line()]
        self._row = self._column = self._style = 0
        start = 0
        for control in _CONTROL.finditer(output):
            self._write(output[start : control.start()])
            self._obey(control)
            start = control.end()
        self._write(output[start:])

    def text(self) -> str:
        return self._cells().replace(_SECOND_HALF, "")

    def runs(self) -> list[Run]:
        cells, styles = self._cells(), b"\0".join(line.styles.getvalue() for line in self._lines)
        runs = ((same[0][0], cells[same.start() : same.end()]) for same in _SAME_STYLE.finditer(styles))
        return [(_classes(style), text.replace(_SECOND_HALF, "")) for style, text in runs]

    def _cells(self) -> str:
        return "\n".join(line.text() for line in self._lines)

    def _write(self, text: str) -> None:
        if not text.isascii():
            text = "".join(char + _SECOND_HALF * (east_asian_width(char) in "WF") for char in text)
        if text:
            background, style = divmod(self._style, 256)
            style = style & ~_COLOUR_BITS | background | _INVERSE if background else style
            self._lines[self._row].write(self._column, text, style)
            self._column += len(text)

    def _obey(self, control: re.Match[str]) -> None:
        numbers = [int(each[:4] or 0) for each in re.split(r"::|\D", control["arguments"] or "")]
        count = min(numbers[0] or 1, MAX_MOVE)
        match control["command"] or control[0]:
            case "\n":
                self._row, self._column = self._row + 1, 0
                if self._row == len(self._lines):
                    self._lines.append(_Line())
            case "\r":
                self._column = 0
            case "\b" | "D":
                self._column = max(0, self._column - count)
            case "C":
                self._column = max(self._column, min(self._column + count, MAX_MOVE))
            case "G":
                self._column = count - 1
            case "A":
                self._row = max(0, self._row - count)
            case "F":
                self._row, self._column = max(0, self._row - count), 0
            case "B":
                self._row = min(self._row + count, len(self._lines) - 1)
            case "K" if numbers[0] != 1:
                self._column = min(self._column, MAX_MOVE) if numbers[0] else self._column
                self._lines[self._row].erase_from(0 if numbers[0] else self._column)
            case "J" if numbers[0] == 0:
                self._lines[self._row].erase_from(self._column)
                del self._lines[self._row + 1 :]
            case "m":
                self._style = _restyled(self._style, numbers)


def _restyled(style: int, numbers: list[int]) -> int:
    codes = iter(numbers)
    for code in codes:
        colour = None
        if code in (38, 48):
            count = 3 if next(codes, 0) == 2 else 1
            arguments = [next(codes, 0) for _ in range(count)]
            colour = _nearest_colour(arguments)
        elif code // 10 in (3, 4, 9, 10) and code % 10 < 8:
            colour = code % 10
        if colour is not None:
            shift = 8 if code // 10 in (4, 10) else 0
            style = style & ~(_COLOUR_BITS << shift) | colour + 1 << shift
        style = style & ~_RESETS.get(code, 0) | _EMPHASES.get(code, 0)
    return style


def _nearest_colour(arguments: list[int]) -> int:
    """Maps one of 256 colours, or red, green and blue, to the eight that the page's themes have."""
    if len(arguments) == 1:
        (number,) = arguments
        if not 16 <= number < 232:
            return number % 8 if number < 16 else 0
        arguments = [(number - 16) // 36, (number - 16) // 6 % 6, (number - 16) % 6]
    middle = (min(arguments) + max(arguments)) / 2
    return sum(1 << bit for bit, level in enumerate(arguments) if level > middle)


def _classes(style: int) -> str:
    emphases = {"bold": _BOLD, "dim": _DIM, "underlined": _UNDERLINED, "inverse": _INVERSE}
    names = [name for name, bit in emphases.items() if style & bit]
    if style & _COLOUR_BITS:
        names.append(f"ansi-{(style & _COLOUR_BITS) - 1}")
    return " ".join(names)
