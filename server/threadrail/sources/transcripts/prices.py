"""Estimates what a model call cost at list price.

Loading genai-prices takes a second and 100 MB. So another process looks each model up once, and we keep the answer.
"""

import subprocess
import sys
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from threadrail.domain.errors import Refusal
from threadrail.domain.processes import DETACHED
from threadrail.sources.transcripts import cache_files

IDLE_SECONDS = 10

Tiers = list[tuple[int, float]]  # dollars for one unit, from each size of the whole input on
PriceList = list[tuple[int, dict[str, Tiers]]]  # by unit, from each time on; empty for an unknown model


class Tariff(NamedTuple):
    provider: str
    model: str
    option: str = ""  # such as "speed=fast"


class Units(NamedTuple):
    """What a call has used. No token is in two of these, and their names are those of genai-prices."""

    input_mtok: int
    cache_read_mtok: int
    cache_write_mtok: int
    cache_write_1h_mtok: int
    output_mtok: int
    web_searches_kcount: int = 0


class Prices:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._lock = threading.RLock()
        self._lists: dict[Tariff, PriceList] = {}
        self._process: subprocess.Popen[bytes] | None = None
        self._idle: threading.Timer | None = None

    def estimate(self, tariff: Tariff, time: int, units: Units) -> float | None:
        """Gives None for a model that has no known price."""
        periods = self._lists.get(tariff)
        if periods is None:
            periods = self._look_up(tariff)
        if not periods:
            return None
        prices = next((prices for start, prices in reversed(periods) if start <= time), periods[0][1])
        whole_input, cost = sum(units[:4]), 0.0
        for unit, count in zip(Units._fields, units, strict=True):
            if count:
                cost += count * next(
                    price for start, price in reversed(prices[unit]) if start < whole_input or not start
                )
        return cost

    def close(self) -> None:
        with self._lock:
            if self._idle:
                self._idle.cancel()
            if self._process:
                self._process.kill()
                self._process.communicate()
                self._process = None

    @cached_property
    def _path(self) -> Path:
        from importlib.metadata import version

        return self._cache.with_name(f"{self._cache.name}-{version('genai-prices').replace('.', '-')}")

    def _look_up(self, tariff: Tariff) -> PriceList:
        with self._lock:
            self._lists.update(cache_files.load(self._path, dict[Tariff, PriceList]) or {})
            if tariff not in self._lists:
                self._lists[tariff] = self._ask(tariff)
                cache_files.save(self._path, self._lists)
            return self._lists[tariff]

    def _ask(self, tariff: Tariff) -> PriceList:
        if self._process is None:
            command = [sys.executable, "-P", "-m", "threadrail.sources.transcripts.price_process"]
            self._process = subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **DETACHED)
            self._idle = threading.Timer(IDLE_SECONDS, self.close)
            self._idle.daemon = True
            self._idle.start()
        assert self._process.stdin
        assert self._process.stdout
        with suppress(OSError, msgspec.DecodeError):
            self._process.stdin.write(msgspec.json.encode(tariff) + b"\n")
            return msgspec.json.decode(self._process.stdout.readline(), type=PriceList)
        self.close()
        raise Refusal("unavailable", "The list prices could not be read. Threadrail’s output shows why.")
