"""Opens the history of each source. Commands and the indexer need no more of a source than this."""

from collections.abc import Mapping
from pathlib import Path

from threadrail.domain.history import History

Places = Mapping[str, Path]  # by source: OpenCode's database, and the other programs' folders


def open_histories(places: Places, cache: Path, *, may_be_absent: bool = False) -> list[History]:
    """The first is the default source. Only the code of the sources in use is loaded."""
    histories: list[History] = []
    if "opencode" in places:
        from threadrail.sources.opencode.history import OpenCodeHistory

        histories.append(OpenCodeHistory(places["opencode"], may_be_absent=may_be_absent))
    if "claude" in places:
        from threadrail.sources.claude.history import ClaudeHistory

        histories.append(ClaudeHistory(places["claude"], cache / "claude"))
    if "codex" in places:
        from threadrail.sources.codex.history import CodexHistory

        histories.append(CodexHistory(places["codex"], cache / "codex"))
    return histories
