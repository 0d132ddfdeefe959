"""`threadrail usage`, which works with or without a running server."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

import click
import msgspec
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from threadrail.cli.indexing import bring_up_to_date
from threadrail.cli.location import Location
from threadrail.delegation.spawn_store import SpawnStore
from threadrail.history.catalog import Catalog
from threadrail.history.histories import Histories
from threadrail.index.file import IndexFile
from threadrail.index.totals import Totals
from threadrail.render.formats import compact, from_home, price
from threadrail.render.terminal import show_control_characters
from threadrail.review.usage_report import Spent, UsageQuery, UsageRow, report_usage
from threadrail.state.database import StateDatabase

HEADINGS = ("Input", "Output", "Reasoning", "Cache read", "Cache write", "Cost")
PIPED_COLUMNS = 200


class _Cost(NamedTuple):
    cost: float
    estimated: bool
    unpriced: float


def print_usage(location: Location, fields: dict[str, Any], as_json: bool) -> None:
    sources, index = location.open(), IndexFile(location.folders.index)
    bring_up_to_date(sources, location.folders)
    with closing(StateDatabase(location.folders.state)) as state:
        histories = Histories(sources)
        catalog = Catalog(histories, SpawnStore(state).parents)
        report = report_usage(histories, catalog, Totals(index), UsageQuery(**fields), index.progress().ready)
    if as_json:
        click.echo(msgspec.json.encode(report))
        return
    if not report.models:
        click.echo("Nothing was spent.")
        return
    console = Console() if Console().is_terminal else Console(width=PIPED_COLUMNS)
    for heading, rows in (("Day", report.days), ("Model", report.models), ("Project", report.projects)):
        console.print(_table(heading, rows, report), "")
    if report.estimated:
        click.echo("Claude Code’s and Codex’s costs are estimates at list price. A subscription is billed otherwise.")
    if report.unpriced_tokens:
        click.echo(f"{report.unpriced_tokens:,} tokens are of models without a known price, and are in no cost.")


def _table(heading: str, rows: Sequence[UsageRow], total: Spent) -> Table:
    columns = (Column(each, justify="right") for each in HEADINGS)
    table = Table(Column(heading, overflow="fold"), *columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(Text(show_control_characters(from_home(row.name) if row.name else "Unknown")), *_cells(row))
    table.add_row("Total", *_cells(total), style="bold")
    return table


def _cells(spent: Spent) -> list[str]:
    cost = _Cost(spent.cost, spent.estimated, spent.unpriced_tokens)
    return [*map(compact, msgspec.structs.astuple(spent.tokens)), price([cost])]
