"""The tabs of the panel beside a session, and the usage chart."""

from collections.abc import Callable
from datetime import date, timedelta
from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta
from starlette.responses import Response

from threadrail.checkouts.recorder import Recorder
from threadrail.delegation.removal import Removal
from threadrail.domain import zone
from threadrail.domain.wire import Identifier, SessionAddress, Wire
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.http.endpoints import Endpoints
from threadrail.index.totals import Spending, Totals
from threadrail.live.activity import Activity
from threadrail.render.formats import from_home
from threadrail.render.templating import fragment
from threadrail.reports.store import ReportStore
from threadrail.review import usage
from threadrail.review.diffs import by_file
from threadrail.review.edits import Edits
from threadrail.review.turns import headline

PROMPTS_EACH_WAY = 40
MAX_LISTED = 1000


class PromptsQuery(SessionAddress):
    around: Identifier | None = None


class ChartQuery(Wire):
    days: Annotated[int, Meta(ge=1, le=366)] = 30
    month: Literal["", "this", "last"] = ""  # of the calendar, in place of `days`
    by: Literal["model", "project", "source"] = "model"
    measure: Literal["cost", "tokens"] = "cost"


def inspector_endpoints(
    histories: Histories,
    catalog: Catalog,
    totals: Totals,
    edits: Edits,
    recorder: Recorder,
    activity: Activity,
    removal: Removal,
    reports: ReportStore,
    is_ready: Callable[[], bool],
) -> Endpoints:
    endpoints = Endpoints()

    @endpoints.get("/ui/s/{sessionID}/inspector/prompts")
    def prompts(query: PromptsQuery) -> Response:
        with histories.open(query.session_id) as log:
            found = log.find(query.around) if query.around else None
            middle = found.position if found else log.last
            before = log.prompts(through=middle, limit=PROMPTS_EACH_WAY + 1, newest=True)
            after = log.prompts(middle, limit=PROMPTS_EACH_WAY + 1)
            shown = [log.message(header) for header in before[-PROMPTS_EACH_WAY:] + after[:PROMPTS_EACH_WAY]]
            has_later = len(after) > PROMPTS_EACH_WAY
            edges = [*(each.header.position for each in shown), after[-1].position if has_later else log.last]
        spent, changed = totals.of_turns(query.session_id, list(pairwise(edges))), edits.of_turns(log.session, edges)
        turns = zip(shown, map(headline, shown), spent, changed, strict=True)
        return fragment(
            "inspector.html", "prompts", log.session, list(turns), len(before) > PROMPTS_EACH_WAY, has_later
        )

    @endpoints.get("/ui/s/{sessionID}/inspector/changes")
    def changes(address: SessionAddress) -> Response:
        session = histories.session(address.session_id)
        steps, is_complete = edits.steps(session)
        files, worktree = by_file(step.file for step in steps), removal.worktree_of(session.id)
        problem = recorder.problem(session.directory)
        return fragment(
            "inspector.html", "changes", session, files, MAX_LISTED, worktree, is_ready(), is_complete, problem
        )

    @endpoints.get("/ui/s/{sessionID}/inspector/agents")
    def agents(address: SessionAddress) -> Response:
        session, listing = histories.session(address.session_id), catalog.listing()
        root = (listing.ancestors(session.id) or [session])[-1]
        family = [(root, 0), *listing.descendants(root.id)][:MAX_LISTED]
        spent = totals.of_sessions([each for each, _ in family])
        shares = usage.grouped(spent, lambda each: each.session_id)
        rows = [
            (each, depth, activity.condition(each), shares.get(each.id, []), reports.headings(each.id))
            for each, depth in family
        ]
        return fragment("inspector.html", "agents", session, rows, spent)

    @endpoints.get("/ui/s/{sessionID}/inspector/usage")
    def session_usage(address: SessionAddress) -> Response:
        session = histories.session(address.session_id)
        descendants = [each for each, _ in catalog.listing().descendants(session.id)]
        spent = totals.of_sessions([session, *descendants])
        own = [each for each in spent if each.session_id == session.id]
        return fragment(
            "inspector.html", "usage", own, spent, len(descendants), usage.totals_by(spent, usage.model_of), is_ready()
        )

    @endpoints.get("/ui/usage")
    def usage_chart(query: ChartQuery) -> Response:
        (first, last), listing = _days_of(query), catalog.listing()
        sessions = listing.by_id

        def project_of(spending: Spending) -> str:
            return from_home(sessions[spending.session_id].project_root)

        spent = totals.over_time(zone.start_of(first), zone.start_of(last + timedelta(1)), listing.newest_first)

        def source_of(spending: Spending) -> str:
            return histories.of(spending.session_id).label

        name_of = {"model": usage.model_of, "project": project_of, "source": source_of}[query.by]
        chart = usage.chart(spent, name_of, first, (last - first).days + 1, query.measure)
        return fragment("usage.html", "chart", chart, query, is_ready())

    return endpoints


def _days_of(query: ChartQuery) -> tuple[date, date]:
    """Gives the first and the last day of a chart."""
    today = zone.now().date()
    if not query.month:
        return today - timedelta(query.days - 1), today
    last = today if query.month == "this" else today.replace(day=1) - timedelta(1)
    return last.replace(day=1), last
