"""Spending by day, split by model or by project, laid out for a chart."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from threadrail.domain import zone
from threadrail.index.totals import Spending

MAX_SERIES = 6  # what colours can tell apart
OTHERS = "Others"


class Series(NamedTuple):
    name: str
    cost: float
    tokens: float
    estimated: bool = False
    unpriced: float = 0
    colour: int = 0


class Segment(NamedTuple):
    series: Series
    bottom: float  # as fractions of the tallest bar
    height: float
    value: float


class Chart(NamedTuple):
    series: list[Series]
    bars: list[tuple[date, list[Segment]]]
    peak: float


def grouped(spending: Iterable[Spending], name_of: Callable[[Spending], str]) -> dict[str, list[Spending]]:
    groups = defaultdict(list)
    for each in spending:
        groups[name_of(each)].append(each)
    return groups


def total(name: str, spending: Sequence[Spending]) -> Series:
    cost, tokens = sum(each.cost for each in spending), sum(each.tokens for each in spending)
    return Series(name, cost, tokens, any(each.estimated for each in spending), sum(each.unpriced for each in spending))


def totals_by(spending: Iterable[Spending], name_of: Callable[[Spending], str]) -> list[Series]:
    """Sums up spending by name, the largest first."""
    totals = [total(name, group) for name, group in grouped(spending, name_of).items()]
    totals.sort(key=lambda each: (-each.cost, -each.tokens, each.name))
    return [each._replace(colour=min(rank, MAX_SERIES - 1)) for rank, each in enumerate(totals)]


def model_of(spending: Spending) -> str:
    return spending.model or "Unknown model"


def chart(spending: list[Spending], name_of: Callable[[Spending], str], first: date, days: int, measure: str) -> Chart:
    series = totals_by(spending, name_of)
    drawn = series
    if len(series) > MAX_SERIES:
        drawn = [*series[: MAX_SERIES - 1], Series(OTHERS, 0, 0, colour=MAX_SERIES - 1)]
    colours = {each.name: each.colour for each in series}
    values = {first + timedelta(offset): [0.0] * len(drawn) for offset in range(days)}
    for each in spending:
        stack = values.get(zone.local(each.time).date())
        if stack:
            stack[colours[name_of(each)]] += getattr(each, measure)
    peak = max(map(sum, values.values()))
    bars = [
        (day, [Segment(drawn[n], sum(stack[:n]) / peak, value / peak, value) for n, value in enumerate(stack) if value])
        for day, stack in values.items()
    ]
    return Chart(series, bars, peak)
