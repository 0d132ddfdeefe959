"""Runs the benchmarks, and prints their tables as Markdown."""

import os
import tempfile
from functools import partial
from pathlib import Path

import click
from playwright.sync_api import sync_playwright

from bench import browser, conversing, serving, snapshots, soak, transcripts
from bench.corpus import SHAPES, write_corpus
from bench.products import AgentsView, OpenCodeApp, Threadrail
from bench.results import OURS, Results
from bench.transcript_corpus import write_transcripts
from e2e.conftest import BROWSERS

KEPT = Path(__file__).parent.parent / ".tools" / "corpora"
PARTS = ("index", "server", "browser", "agent", "snapshots", "transcripts", "soak")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--shape", type=click.Choice(list(SHAPES)), default="reference", show_default=True)
@click.option("--db", type=click.Path(exists=True, path_type=Path), help="A corpus of that shape, made elsewhere.")
@click.option("--runs", default=3, show_default=True, help="Of each browser measurement.")
@click.option("--alone", is_flag=True, help="Leave out OpenCode's web app.")
@click.option("--agentsview", type=click.Path(exists=True), help="Its program, to measure it too.")
def main(parts, shape, db, runs, alone, agentsview):
    """Runs the named parts; by default, all but the ten-minute soak."""
    os.environ["PLAYWRIGHT_BROWSERS_PATH"] = str(BROWSERS)
    parts, sizes = parts or PARTS[:-1], SHAPES[shape].sizes
    with tempfile.TemporaryDirectory() as scratch:

        def folder(name):
            (path := Path(scratch, name)).mkdir(exist_ok=True)
            return path

        database = (db or _corpus(shape)) if {"index", "server", "browser"} & set(parts) else None
        if {"index", "server"} & set(parts):
            results = Results()
            serving.measure_index(database, folder(OURS), results)
            serving.measure_unindexed(database, folder("unindexed"), sizes, results)
            if "server" in parts:
                serving.measure_routes(database, folder(OURS), sizes, results)
                serving.measure_freshness(folder("freshness"), results)
            results.print(f"Server: {shape}")
        if "browser" in parts:
            products = {OURS: Threadrail.serve} | (
                {} if alone or SHAPES[shape].major == 1 else {"opencode": OpenCodeApp.serve}
            )
            products |= {"agentsview": partial(AgentsView.serve, program=agentsview)} if agentsview else {}
            results = Results()
            for name, serve in products.items():
                with serve(database, folder(name)) as product, sync_playwright() as playwright:
                    for size in sizes * runs:
                        browser.measure(playwright, product, size, next((n for n in sizes if n != size), None), results)
                    if name == OURS and shape == "reference":
                        browser.measure_endurance(playwright, product, sizes[-1], results)
            results.print(f"Browser: {shape}")
        for major in (2, 1) if "agent" in parts else ():
            results = Results()
            conversing.measure(folder(f"opencode-{major}"), major, results)
            results.print(f"With OpenCode {major}.x")
        if "snapshots" in parts:
            results = Results()
            snapshots.measure(folder("snapshots"), results)
            results.print("Prompts, by the files in the checkout")
        if "transcripts" in parts:
            results = Results()
            if not (KEPT / "transcripts").exists():
                write_transcripts(KEPT / "transcripts")
            transcripts.measure(KEPT / "transcripts", folder, results, agentsview)
            results.print("Claude Code and Codex")
        if "soak" in parts:
            soak.run(folder("soak"))


def _corpus(shape):
    path, project = KEPT / f"{shape}.db", KEPT / "project"
    if not path.exists():
        project.mkdir(parents=True, exist_ok=True)
        write_corpus(path, SHAPES[shape], project)
    return path


if __name__ == "__main__":
    main()
