"""Renders Markdown that is still being written, at a cost per delta that does not grow with the text."""

from threadrail.render.markdown import open_fence, parse_blocks, render_afresh

MAX_OPEN_CHARS = 2000


class GrowingMarkdown:
    """Blocks that can no longer change are rendered once. Only the open one is rendered again."""

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.tail = ""
        self._open = ""
        self._arrived: list[str] = []

    def add(self, text: str) -> None:
        self._arrived.append(text)

    def render(self) -> None:
        if not self._arrived:
            return
        self._open += "".join(self._arrived).replace("\r", "")
        self._arrived.clear()
        self._close_finished_blocks()
        if len(self._open) > MAX_OPEN_CHARS:
            self._split_open_block()
        self.tail = str(render_afresh(self._open, highlight=False))

    def _close_finished_blocks(self) -> None:
        lines = self._open.split("\n")
        # The last line is left out: half of a line can look like the start of another kind of block.
        starts = [token.map[0] for token in parse_blocks("\n".join(lines[:-1])) if token.level == 0 and token.map]
        if len(starts) > 1:
            self.blocks.append(str(render_afresh("\n".join(lines[: starts[-1]]))))
            self._open = "\n".join(lines[starts[-1] :])

    def _split_open_block(self) -> None:
        """Closes the first half of a very long block, which shows in pieces until its part ends."""
        half = len(self._open) // 2
        cut = self._open.rfind("\n", half) + 1 or self._open.rfind(" ", half) + 1 or len(self._open)
        done, rest = self._open[:cut], self._open[cut:]
        self.blocks.append(str(render_afresh(done)))
        fence = open_fence(done)
        self._open = f"{fence.markup}{fence.info}\n{rest}" if fence else rest
