"""Search as a tool for agents."""

from typing import Annotated

from msgspec import Meta

from threadrail.delegation.tools import AgentTool
from threadrail.domain.model import Session
from threadrail.domain.wire import Camel
from threadrail.render.formats import moment
from threadrail.search.hits import Hit
from threadrail.search.service import Search, SearchRequest

RECALLED_CHARS = 600


class RecallRequest(Camel):
    query: Annotated[str, Meta(pattern=r"\S", max_length=2000)]
    limit: Annotated[int, Meta(ge=1, le=20)] = 8


class Recalled(Camel):
    message_id: str | None
    source: str
    time: str
    snippet: str


class Recollection(Camel):
    hits: list[Recalled]
    has_more: bool
    partial: list[Recalled]


def search_tool(search: Search) -> AgentTool:
    def search_history(caller: Session, request: RecallRequest) -> Recollection:
        """Search all of your own session, including what a compaction has dropped from your context.

        It covers prompts, answers, reasoning, and the input and output of tools. All words must occur in one message.
        If none has them all, `partial` has those with the most.
        You can use "phrases", -exclusions, and role:user, tool:shell, file:path or changed:word.
        """
        asked = SearchRequest(request.query, caller.id, limit=request.limit)
        results = search.run(asked, RECALLED_CHARS, _is_no_search, max_misses=None)
        return Recollection(_recalled(results.hits), results.cursor is not None, _recalled(results.partial))

    return search_history


def _is_no_search(hit: Hit) -> bool:
    return not hit.source.endswith("search_history")


def _recalled(hits: list[Hit]) -> list[Recalled]:
    return [Recalled(hit.message_id, hit.source, moment(hit.created), hit.snippet) for hit in hits]
