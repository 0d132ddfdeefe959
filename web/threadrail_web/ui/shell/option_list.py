"""A list of options that is worked from a text field, which keeps the focus."""

from collections.abc import Callable

from threadrail_web.ui.browser import dom

IME_KEY_CODE = 229  # Safari sends the Enter that ends a composition with this, and not as composing


def is_composing(event: dom.Event) -> bool:
    return bool(event.isComposing) or event.keyCode == IME_KEY_CODE


def option(text: str, hint: str = "", *, key: bool = False) -> dom.Element:
    row = dom.create("div", "option", role="option")
    row.append(dom.create("span", "clip", text, dir="auto"))
    if hint:
        row.append(dom.create("kbd" if key else "span", "" if key else "hint clip", hint))
    return row


class OptionList:
    def __init__(self, element: dom.Element, choose: Callable[[int, dom.Element], None]) -> None:
        self.element = element
        self._choose = choose
        self._options: list[dom.Element] = []
        self._index = 0
        self._field: dom.Element | None = None
        dom.delegate(element, "mousedown", "[role=option]", lambda _, event: event.preventDefault())
        dom.delegate(element, "click", "[role=option]", lambda row, _: choose(self._options.index(row), row))

    @property
    def is_shown(self) -> bool:
        return bool(self._options)

    def show(self, field: dom.Element, *rows: dom.Element, selected: int = 0) -> None:
        self.element.replaceChildren(*rows)
        self._field, self._options = field, dom.find_all("[role=option]", self.element)
        self.element.hidden = not self._options
        for index, row in enumerate(self._options):
            row.id = f"{self.element.id}-{index}"
        self._select(selected)

    def hide(self) -> None:
        if self._field and self._options:
            self.show(self._field)

    def choose_selected(self) -> None:
        if 0 <= self._index < len(self._options):
            self._choose(self._index, self._options[self._index])

    def handle_key(self, event: dom.Event) -> bool:
        if not self._options or is_composing(event):
            return False
        if event.key in ("ArrowDown", "ArrowUp"):
            self._select((self._index + (1 if event.key == "ArrowDown" else -1)) % len(self._options))
        elif event.key == "Enter" and self._index >= 0:
            self.choose_selected()
        else:
            return False
        event.preventDefault()
        return True

    def _select(self, index: int) -> None:
        self._index = index
        for position, row in enumerate(self._options):
            row.setAttribute("aria-selected", "true" if position == index else "false")
        if self._field and 0 <= index < len(self._options):
            self._field.setAttribute("aria-activedescendant", self._options[index].id)
            self._options[index].scrollIntoView(dom.options(block="nearest"))
        elif self._field:
            self._field.removeAttribute("aria-activedescendant")
