"""Answers each line that names a tariff with its prices from genai-prices, which has them offline."""

import sys
from collections.abc import Iterator
from datetime import UTC, date, datetime, time

import genai_prices
import msgspec
from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices

from threadrail.sources.transcripts.prices import PriceList, Tariff, Tiers, Units

# A unit without a price of its own is billed as the wider one.
_WIDER = {"cache_read_mtok": "input_mtok", "cache_write_mtok": "input_mtok", "cache_write_1h_mtok": "cache_write_mtok"}


def price_list(tariff: Tariff) -> PriceList:
    try:
        model = genai_prices.calc_price(genai_prices.Usage(), tariff.model, provider_id=tariff.provider).model
    except LookupError:
        return []
    name, _, value = tariff.option.partition("=")
    periods = []
    for day in sorted({date(2000, 1, 1), *_days_of_change(model)}):
        start = datetime.combine(day, time(), UTC)
        prices = model.get_prices(start, {name: value} if name else None)
        periods.append((int(start.timestamp() * 1000), {unit: _tiers(prices, unit) for unit in Units._fields}))
    return periods


def _days_of_change(model: ModelInfo) -> Iterator[date]:
    conditional = [] if isinstance(model.prices, ModelPrice) else model.prices
    for constraint in (*(each.constraint for each in conditional), *(v.constraint for v in model.price_variants or ())):
        if isinstance(constraint, StartDateConstraint):
            yield constraint.start_date


def _tiers(prices: ModelPrice, unit: str) -> Tiers:
    price, per = getattr(prices, unit, None), 1000 if unit.endswith("kcount") else 1_000_000
    if price is None:
        return _tiers(prices, _WIDER[unit]) if unit in _WIDER else [(0, 0)]
    if isinstance(price, TieredPrices):
        return [(0, float(price.base) / per), *((tier.start, float(tier.price) / per) for tier in price.tiers)]
    return [(0, float(price) / per)]


if __name__ == "__main__":
    for line in sys.stdin:
        print(msgspec.json.encode(price_list(msgspec.json.decode(line, type=Tariff))).decode(), flush=True)
