"""Collects samples, and prints them as Markdown."""

import time
from collections import defaultdict
from contextlib import contextmanager
from statistics import median

OURS = "Threadrail"


def p95(values):
    return sorted(values)[min(len(values) - 1, int(len(values) * 0.95))]


def figure(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


class Results:
    def __init__(self):
        self.samples = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))

    def add(self, measure, value, size="", product=OURS):
        self.samples[measure][product][size].append(value)

    @contextmanager
    def timing(self, measure, size=""):
        started = time.perf_counter()
        yield
        self.add(f"{measure}, ms", (time.perf_counter() - started) * 1000, size)

    def print(self, title):
        """A cell is the median, with the 95th percentile where there are 20 samples or more."""
        sizes = sorted({size for products in self.samples.values() for row in products.values() for size in row} - {""})
        print(
            f"\n### {title}\n\n| | {' | '.join(f'{size:,}' for size in sizes) or 'Figure'} |\n|---|{'--:|' * (len(sizes) or 1)}"
        )
        for measure, products in self.samples.items():
            for product, row in products.items():
                columns = [""] if "" in row else sizes
                cells = [
                    _cell(row.get(size), None if product == OURS else products.get(OURS, {}).get(size))
                    for size in columns
                ]
                print(
                    f"| {measure if product == OURS else f'{measure}: {product}'} | {' | '.join(cells)} |", flush=True
                )


def _cell(values, ours):
    if not values:
        return ""
    spread = f" (p95 {figure(p95(values))})" if len(values) >= 20 else ""
    ratio = f" (**{median(values) / median(ours):.1f}×**)" if ours and median(ours) >= 1 else ""
    return figure(median(values)) + spread + ratio
