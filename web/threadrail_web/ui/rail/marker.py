"""One marker of the rail. Markers are recycled, and written to only where they differ."""

from threadrail_shared.leaf import Entry, Mark
from threadrail_web.ui.browser import dom

_LOOKS = {
    Mark.PROMPT: ("Prompt", "prompt"),
    Mark.ANSWER: ("Answer", "answer"),
    Mark.TOOL: ("Tool call", ""),
    Mark.EDIT: ("Edit", ""),
    Mark.FAILED_TOOL: ("Failed tool call", ""),
    Mark.ERROR: ("Error", "error"),
    Mark.IDLE: ("End of a run", "clock"),
    Mark.COMPACTION: ("Compaction", "compaction"),
    Mark.REPORT: ("Report", "report"),
    Mark.NOTICE: ("Notice", "context"),
}


class MarkerNode:
    def __init__(self, template: dom.Element, slot: int) -> None:
        self.element = template.cloneNode(True)
        self.element.id = f"marker-{slot}"
        self._style = self.element.style
        self._icon, self._count = dom.find("use", self.element), dom.find(".count", self.element)
        self._label, self._day = dom.find(".label", self.element), dom.find(".day", self.element)
        self._entry: Entry | None = None
        self._words: str | None = None
        self._states, self._top, self._date = "", 0.0, ""

    def draw(self, entry: Entry, top: float, states: str, words: str | None, date: str) -> None:
        """`words` is None where there is no room for a label."""
        element = self.element
        name, icon = _LOOKS[Mark(entry.mark)]
        if entry != self._entry:
            element.setAttribute("data-marker-id", entry.id)
            element.setAttribute("data-mark", chr(entry.mark))
            self._icon.setAttribute("href", f"#i-{icon or entry.tool_kind}")
            self._count.textContent = str(entry.tools) if entry.tools > 1 else ""
        if entry != self._entry or words != self._words:
            self._label.textContent = "" if words is None else words or name
            element.setAttribute("aria-description", f"{name}: {entry.tool_name}" if entry.tools else name)
            if words is None:
                element.setAttribute("aria-label", f"{name} {entry.tools}" if entry.tools > 1 else name)
            else:
                element.removeAttribute("aria-label")
        if date != self._date:
            self._day.textContent = date
        if states != self._states:
            element.className = f"marker {states}"
            element.setAttribute("aria-selected", "true" if "active" in states else "false")
        if top != self._top or self._entry is None:
            self._style.top = f"{top}px"
        self._entry, self._states, self._top, self._words, self._date = entry, states, top, words, date
