"""Notices that read the same for every source."""

import msgspec

from threadrail.domain.model import Notice

EXCERPT_BYTES = 4096
STEERED = Notice("switch", "Sent during the run")
STOPPED = Notice("stopped", "Stopped")


def failure(cause: str) -> Notice:
    return Notice("error", "The run failed", cause)


def compacted(summary: str) -> Notice:
    return Notice("compaction", "Context compacted", summary)


def unknown(title: str, data: bytes | msgspec.Raw | None) -> Notice:
    stored = bytes(data or b"")
    text = stored[:EXCERPT_BYTES].decode(errors="replace")
    if len(stored) > EXCERPT_BYTES:
        text += f"\n… and {len(stored) - EXCERPT_BYTES:,} more bytes, which the JSON export has"
    return Notice("unknown", title, text)


def unreadable_record(data: bytes | None) -> Notice:
    return unknown("A record that Threadrail cannot read", data)


def cut_off() -> Notice:
    return Notice("cut", "The answer was cut off at the model’s limit")


def oversized(size: int) -> Notice:
    return Notice("oversized", f"This message is too large to show ({size / (1 << 20):,.0f} MiB)")
