"""What was spent, for scripts: `GET /api/usage` and `threadrail usage`."""

from collections.abc import Callable, Sequence
from typing import Annotated

from msgspec import Meta

from threadrail.domain import zone
from threadrail.domain.errors import Refusal
from threadrail.domain.wire import Identifier, SourceName, Wire
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.http.endpoints import Endpoints
from threadrail.index.totals import Spending, Totals
from threadrail.render.formats import moment
from threadrail.review.usage import grouped, model_of, total

TimeText = Annotated[str, Meta(max_length=100)]

MIN_TIMESTAMP_DIGITS = 5  # fewer are a year
MAX_TIMESTAMP_DIGITS = 18


class UsageQuery(Wire):
    session_id: Identifier | None = None
    source: SourceName | None = None
    after: TimeText | None = None
    before: TimeText | None = None


class TokenCounts(Wire):
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache_read: int = 0
    cache_write: int = 0


class Spent(Wire):
    cost: float
    estimated: bool  # some of the cost is an estimate at list price
    tokens: TokenCounts
    unpriced_tokens: int  # of models without a known price, which the cost leaves out


class UsageRow(Spent):
    name: str


class UsageReport(Spent):
    days: list[UsageRow]
    models: list[UsageRow]
    projects: list[UsageRow]
    complete: bool  # False while the index is being built


def report_usage(
    histories: Histories, catalog: Catalog, totals: Totals, query: UsageQuery, complete: bool
) -> UsageReport:
    """A session's usage includes that of its subagents and children."""
    listing = catalog.listing()
    sessions = listing.newest_first
    if query.session_id:
        sessions = [histories.session(query.session_id), *(each for each, _ in listing.descendants(query.session_id))]
    chosen = {each.id: each for each in sessions if query.source in (None, each.source)}
    span = _time("after", query.after, 0), _time("before", query.before, zone.FOREVER_MS)
    spent = totals.over_time(*span, chosen.values(), by_kind=True)

    def rows(name_of: Callable[[Spending], str]) -> list[UsageRow]:
        named = (UsageRow(*_sums(group), name) for name, group in grouped(spent, name_of).items())
        return sorted(named, key=lambda row: (-row.cost, row.name))

    days = sorted(rows(lambda each: moment(each.time, "%Y-%m-%d")), key=lambda row: row.name)
    return UsageReport(
        *_sums(spent), days, rows(model_of), rows(lambda each: chosen[each.session_id].project_root), complete
    )


def _sums(spent: Sequence[Spending]) -> tuple[float, bool, TokenCounts, int]:
    summed = total("", spent)
    kinds = (int(sum(column)) for column in zip(*(each.kinds for each in spent), strict=True))
    return round(summed.cost, 9), summed.estimated, TokenCounts(*kinds), int(summed.unpriced)


def _time(name: str, text: str | None, default: int) -> int:
    text = (text or "").strip()
    if not text:
        return default
    is_timestamp = text.isdecimal() and (MIN_TIMESTAMP_DIGITS <= len(text) <= MAX_TIMESTAMP_DIGITS or text == "0")
    time = int(text) if is_timestamp else zone.read_time(text)
    if time is None:
        raise Refusal("invalid", f"{name} must be a day such as 2026-09-30, an age such as 7d, or milliseconds.")
    return time


def usage_endpoints(histories: Histories, catalog: Catalog, totals: Totals, is_ready: Callable[[], bool]) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/api/usage")
    def usage(query: UsageQuery) -> UsageReport:
        """Cost and tokens, in all and by day, model and project. Each call of a model counts once."""
        return report_usage(histories, catalog, totals, query, is_ready())

    return endpoints
