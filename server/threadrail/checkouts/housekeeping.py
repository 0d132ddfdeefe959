"""Holds the bin, the kept contents and the snapshots to their bounds."""

import asyncio

from threadrail.checkouts.bin import Bin
from threadrail.checkouts.contents import Contents
from threadrail.checkouts.recorder import Recorder

PAUSE_SECONDS = 3600


async def keep_within_bounds(bin_: Bin, contents: Contents, recorder: Recorder) -> None:
    while True:
        await asyncio.to_thread(bin_.prune)
        await asyncio.to_thread(contents.prune)
        await recorder.prune()
        await asyncio.sleep(PAUSE_SECONDS)
